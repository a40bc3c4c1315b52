#include <torch/extension.h>

#include <boost/filesystem.hpp>
#include <boost/json.hpp>
#include <cuda.h>
#include <dlfcn.h>

#include <fstream>

#include "hook.h"

#define CHECK_DRIVER(call)                                                       \
    do {                                                                         \
        const CUresult result = (call);                                          \
        TORCH_CHECK(result == CUDA_SUCCESS, #call " failed with ", int(result)); \
    } while (0)

namespace {

// Memory on the first GPU, straight from the driver.
struct DeviceBuffer {
    CUdeviceptr pointer = 0;

    explicit DeviceBuffer(size_t size) {
        CUcontext context;
        CHECK_DRIVER(cuInit(0));
        CHECK_DRIVER(cuDevicePrimaryCtxRetain(&context, 0));
        CHECK_DRIVER(cuCtxSetCurrent(context));
        CHECK_DRIVER(cuMemAlloc(&pointer, size));
    }
    DeviceBuffer(const DeviceBuffer &) = delete;
    ~DeviceBuffer() {
        cuMemFree(pointer);
    }
};

torch::Tensor round_trip(const torch::Tensor &tensor) {
    TORCH_CHECK(tensor.is_cpu() && tensor.is_contiguous(), "a contiguous CPU tensor is needed");
    auto copy = torch::empty_like(tensor);
    const DeviceBuffer buffer(tensor.nbytes());
    CHECK_DRIVER(cuMemcpyHtoD(buffer.pointer, tensor.data_ptr(), tensor.nbytes()));
    CHECK_DRIVER(cuMemcpyDtoH(copy.data_ptr(), buffer.pointer, tensor.nbytes()));
    return copy;
}

// The main program's handle searches what was preloaded, but not what this module links.
bool is_preloaded() {
    Dl_info owner;
    void *function = dlsym(dlopen(nullptr, RTLD_LAZY), "cuMemAlloc_v2");
    return function && dladdr(function, &owner) &&
           boost::filesystem::path(owner.dli_fname).filename() == "liballocwatch_hook.so";
}

void save_report(const std::string &path) {
    boost::filesystem::create_directories(boost::filesystem::absolute(path).parent_path());
    const boost::json::object report{
        {"sizes", boost::json::value_from(allocwatch::recorded_sizes())}};
    std::ofstream file(path);
    TORCH_CHECK(file << report << std::endl, "cannot write ", path);
}

#ifdef ALLOCWATCH_DEBUG
constexpr bool kDebug = true;
#else
constexpr bool kDebug = false;
#endif

} // namespace

PYBIND11_MODULE(TORCH_EXTENSION_NAME, m) {
    m.def("round_trip", &round_trip, "Copy a CPU tensor to the GPU and back, through the driver");
    m.def("is_preloaded", &is_preloaded, "Whether the hook sees every call in this process");
    m.def("sizes", &allocwatch::recorded_sizes, "The sizes allocated so far");
    m.def("save_report", &save_report, "Write the sizes as JSON");
    m.attr("DEBUG") = kDebug;
}
