import os
import subprocess

from Cython.Build import cythonize
from setuptools import Extension, setup
from setuptools.command.build_ext import build_ext


class BuildWithNvcc(build_ext):
    def build_extension(self, extension: Extension) -> None:
        os.makedirs(self.build_temp, exist_ok=True)
        kernels = os.path.join(self.build_temp, "kernels.o")
        nvcc = ["nvcc", "-O3", "-Xcompiler", "-fPIC", "-c", "csrc/kernels.cu", "-o", kernels]
        subprocess.run(nvcc, check=True)
        extension.extra_objects = [kernels]
        super().build_extension(extension)


launch = Extension(
    "minicuda.core._launch",
    ["minicuda/core/_launch.pyx"],
    include_dirs=["csrc"],
    library_dirs=[os.path.join(os.environ["CUDA_HOME"], "lib64")],
    libraries=["cudart_static", "dl", "pthread", "rt", "stdc++"],
)
setup(
    install_requires=[f"minicuda-bindings=={os.environ['MINICUDA_MAJOR']}.*"],
    ext_modules=cythonize(launch, build_dir="build"),
    cmdclass={"build_ext": BuildWithNvcc},
)
