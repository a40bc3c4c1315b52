"""setuptools' backend, which also asks for the bindings of the CUDA major that is being built."""

import os

from setuptools.build_meta import build_sdist, build_wheel

__all__ = ["build_sdist", "build_wheel", "get_requires_for_build_wheel"]


def get_requires_for_build_wheel(config_settings: object = None) -> list[str]:
    return [f"minicuda-bindings=={os.environ['MINICUDA_MAJOR']}.*"]
