"""Written by warpwheel: names the folders of DLLs, and gives way to the module of this name."""


def _load() -> None:
    import importlib.machinery
    import importlib.util
    import os
    import sys

    stem = os.path.dirname(__file__)
    for suffix in importlib.machinery.EXTENSION_SUFFIXES:
        spec = importlib.util.spec_from_file_location(__name__, stem + suffix)
        if spec and spec.loader and os.path.isfile(stem + suffix):
            sys.modules[__name__] = module = importlib.util.module_from_spec(spec)
            spec.loader.exec_module(module)
            return
    raise ImportError(f"{__name__} was not built for this Python", name=__name__)


_load()
