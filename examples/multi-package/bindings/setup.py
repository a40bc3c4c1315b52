import os

from Cython.Build import cythonize
from setuptools import Extension, setup

runtime = Extension(
    "minicuda.bindings.runtime",
    ["minicuda/bindings/runtime.pyx"],
    include_dirs=[os.path.join(os.environ["CUDA_HOME"], "include")],
    library_dirs=[os.path.join(os.environ["CUDA_HOME"], "lib64")],
    libraries=["cudart_static", "dl", "pthread", "rt"],
)
setup(
    version=f"{os.environ['MINICUDA_MAJOR']}.0",
    ext_modules=cythonize(runtime, build_dir="build"),
)
