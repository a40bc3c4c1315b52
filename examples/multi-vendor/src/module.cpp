#include <pybind11/pybind11.h>
#include <pybind11/stl.h>

#include "backend.h"
#ifdef GPUINFO_WITH_JSON
#include "optional/json.h"
#endif

static DeviceCounts devices() {
    DeviceCounts counts;
    for (const auto &[name, count_devices] : Backend::all())
        counts[name] = count_devices();
    return counts;
}

PYBIND11_MODULE(_core, m) {
    m.def("devices", &devices, "The number of devices for each back end in this build");
#ifdef GPUINFO_WITH_JSON
    m.def("as_json", [] { return to_json(devices()); });
#endif
}
