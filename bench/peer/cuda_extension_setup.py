"""The setup.py that examples/cuda-extension would have with PyTorch's builder."""

from setuptools import setup
from torch.utils.cpp_extension import BuildExtension, CUDAExtension

setup(
    name="saxpy",
    version="1.0",
    packages=["saxpy"],
    ext_modules=[CUDAExtension("saxpy._core", ["csrc/module.c", "csrc/saxpy.cu"])],
    cmdclass={"build_ext": BuildExtension},
)
