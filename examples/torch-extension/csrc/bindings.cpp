#include <torch/extension.h>

#include "ops.h"

PYBIND11_MODULE(TORCH_EXTENSION_NAME, m) {
    m.def("rms_norm_forward", &rms_norm_forward, "RMS normalisation of each row", py::arg("input"),
          py::arg("weight"), py::arg("eps"));
    m.def("rms_norm_backward", &rms_norm_backward, "Gradients of RMS normalisation",
          py::arg("grad_output"), py::arg("input"), py::arg("weight"), py::arg("inverse_rms"));
    m.def("rotary_tables", &rotary_tables, "Cosines and sines of the rotary embedding",
          py::arg("like"), py::arg("length"), py::arg("head_size"), py::arg("base"));
    m.def("rotary_apply", &rotary_apply, "Rotary position embedding", py::arg("input"),
          py::arg("cosines"), py::arg("sines"), py::arg("interleaved"), py::arg("inverse"));
}
