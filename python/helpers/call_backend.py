"""Call one PEP 517 hook in the current folder, and write its answer to a file, an item a line."""

from __future__ import annotations

import argparse
import atexit
import functools
import gc
import importlib
import os
import sys
from typing import Any

import announce_sources
import fetch_data
import note_probes
import note_reads
import parallel_setuptools

YOUNG_OBJECTS = 100_000


def parse_settings(pairs: list[str]) -> dict[str, str | list[str]]:
    """As pip does: a key that is given several times has a list."""
    values: dict[str, list[str]] = {}
    for pair in pairs:
        key, _, value = pair.partition("=")
        values.setdefault(key, []).append(value)
    return {key: items[0] if len(items) == 1 else items for key, items in values.items()}


def load_backend(name: str, backend_path: list[str]) -> Any:
    own_folder = os.path.dirname(os.path.abspath(__file__))
    others = [folder for folder in sys.path if folder != own_folder]
    sys.path[:] = [os.path.abspath(folder) for folder in backend_path] + others
    module, _, attributes = name.partition(":")
    try:
        backend = importlib.import_module(module)
    except ModuleNotFoundError as error:
        sys.exit(f"cannot import `{module}`: {error}; is it in `build-system.requires`?")
    return functools.reduce(getattr, filter(None, attributes.split(".")), backend)


def always_replace_modules_in_place() -> None:
    """setuptools would keep one that is not older, by whole seconds, than the one it has built."""
    build_ext = importlib.import_module("setuptools.command.build_ext").build_ext
    copy_if_newer = build_ext.copy_extensions_to_source

    def copy(command: Any) -> None:
        command.force = True
        copy_if_newer(command)

    build_ext.copy_extensions_to_source = copy


def cancel_pythons_debug_flag() -> None:
    """setuptools reuses Python's own flags, whose `-g` takes a third of a compile.

    A `-g` of the project's or the user's comes later, and so wins. Python's own stays in the list,
    since some scripts remove it without looking.
    """
    variables = importlib.import_module("distutils.sysconfig").get_config_vars()
    if "-g" in variables.get("CFLAGS", "").split() and not variables.get("Py_DEBUG"):
        variables["CFLAGS"] += " -g0"


def exit_at_once() -> None:
    """Taking torch's modules apart would cost half a second."""
    atexit._run_exitfuncs()
    sys.stdout.flush()
    sys.stderr.flush()
    os._exit(0)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("backend")
    parser.add_argument("hook")
    parser.add_argument("answer_file")
    parser.add_argument("--out-dir", help="for a hook that builds")
    parser.add_argument("--jobs", type=int, default=1)
    parser.add_argument("--backend-path", action="append", default=[])
    parser.add_argument("--setting", action="append", default=[])
    parser.add_argument("--reads-file", required=True)
    parser.add_argument("--left-out-file", required=True)
    parser.add_argument("--progress-file", required=True)
    parser.add_argument("--note-packages", action="store_true")
    options = parser.parse_args()
    del sys.argv[1:]

    # Importing torch makes many objects and no garbage, so collections would only cost time.
    gc.set_threshold(YOUNG_OBJECTS)
    # torch imports NumPy, whose idle threads would each spin for a tenth of a second.
    os.environ.setdefault("OPENBLAS_THREAD_TIMEOUT", "4")
    note_reads.install(options.reads_file, options.note_packages)
    note_probes.install(options.reads_file)
    fetch_data.install(options.left_out_file)
    backend = load_backend(options.backend, options.backend_path)
    settings = parse_settings(options.setting) or None
    if not hasattr(backend, options.hook):
        if options.hook.startswith("build_"):
            sys.exit(f"`{options.backend}` has no hook `{options.hook}`")
        answer = []
    elif options.out_dir:
        if options.hook == "build_editable" and "setuptools" in sys.modules:
            always_replace_modules_in_place()
        if options.hook == "build_wheel" and "setuptools" in sys.modules:
            cancel_pythons_debug_flag()
        announce_sources.install(options.progress_file)
        parallel_setuptools.install(options.jobs)
        answer = [getattr(backend, options.hook)(options.out_dir, settings)]
    else:
        answer = getattr(backend, options.hook)(settings)
    with open(options.answer_file, "w", encoding="utf-8") as file:
        file.writelines(f"{item}\n" for item in answer)


if __name__ == "__main__":
    main()
    exit_at_once()
