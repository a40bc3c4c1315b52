"""The setup.py that examples/torch-extension would have without warpwheel."""

from setuptools import setup
from torch.utils.cpp_extension import BuildExtension, CUDAExtension

setup(
    name="fusedops",
    version="1.0",
    packages=["fusedops"],
    install_requires=["torch"],
    ext_modules=[
        CUDAExtension(
            "fusedops._C",
            ["csrc/bindings.cpp", "csrc/rms_norm.cu", "csrc/rotary.cu"],
            extra_compile_args={"cxx": ["-O3"], "nvcc": ["-O3"]},
        )
    ],
    cmdclass={"build_ext": BuildExtension},
)
