"""Have setuptools compile several files, and build several extensions, at once.

Its own `--parallel` is not safe: extensions that share a source write the same object with
different flags, and torch keeps its state in one compiler object and one build.ninja. Here each
extension gets a process and a temporary folder of its own. That happens only while all the code
involved is setuptools' or torch's, and no extension refers to another's files.
"""

from __future__ import annotations

import functools
import importlib
import os
import sys
import time
import traceback
import warnings
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any

KNOWN_MODULES = (
    "setuptools.",
    "distutils.",
    "torch.utils.cpp_extension.",
    # These two become a part of `build_ext` by merely being installed.
    "Cython.Distutils.",
    "scikit_build_core.setuptools.",
)
PLAIN_SOURCES = (".c", ".cc", ".cpp", ".cxx", ".cu", ".hip")
POLL_SECONDS = 0.01


def is_known(function: Any) -> bool:
    return f"{getattr(function, '__module__', '')}.".startswith(KNOWN_MODULES)


def has_stock_compiler(command: Any) -> bool:
    compiler = command.compiler
    methods = ("compile", "_compile", "link", "link_shared_object", "spawn")
    return compiler.compiler_type == "unix" and all(
        is_known(getattr(compiler, name, None)) for name in methods
    )


def refers_to_build_output(command: Any, extension: Any) -> bool:
    """Whether it may need what the build of another extension leaves behind."""
    paths = [
        *extension.sources,
        *extension.depends,
        *extension.extra_objects,
        *extension.library_dirs,
        *extension.extra_link_args,
        *command.library_dirs,
    ]
    folders = [os.path.normpath(folder) for folder in (command.build_temp, command.build_lib)]
    if any(folder in str(path) for folder in folders for path in paths):
        return True
    if not all(os.path.exists(path) for path in [*extension.sources, *extension.extra_objects]):
        return True
    linked = {name.lstrip(":").split(".")[0] for name in extension.libraries}
    linked |= {flag[2:].lstrip(":").split(".")[0] for flag in extension.extra_link_args}
    siblings = {other.name.rpartition(".")[2] for other in command.extensions}
    return any(name in siblings or f"lib{name}" in siblings for name in linked)


def are_independent(command: Any) -> bool:
    extensions = command.extensions
    # A project's own `run` or `build_extensions` may go on to use the objects where they were.
    steps = ("run", "build_extensions", "build_extension", "swig_sources")
    layers = [vars(owner) for owner in (command, *type(command).__mro__)]
    return (
        all(is_known(layer[step]) for layer in layers for step in steps if step in layer)
        and len({extension.name for extension in extensions}) == len(extensions)
        and all(type(extension).__name__ != "Library" for extension in extensions)
        and all(str(path).endswith(PLAIN_SOURCES) for one in extensions for path in one.sources)
        and not any(refers_to_build_output(command, extension) for extension in extensions)
    )


def compile_files_at_once(compiler: Any, jobs: int) -> None:
    """Collect the commands that one `compile` would run in turn, and run them together."""
    errors = importlib.import_module("distutils.errors")
    compile_in_turn = compiler.compile

    def compile_at_once(*arguments: Any, **options: Any) -> Any:
        spawn = compiler.spawn
        commands: list[Callable[[], None]] = []
        compiler.spawn = lambda *words, **more: commands.append(
            functools.partial(spawn, *words, **more)
        )
        try:
            objects = compile_in_turn(*arguments, **options)
        finally:
            compiler.spawn = spawn
        try:
            with ThreadPoolExecutor(jobs) as pool:
                list(pool.map(lambda run: run(), commands))
        except errors.DistutilsExecError as error:
            raise errors.CompileError(error) from error
        return objects

    compiler.compile = compile_at_once


def uses_cython_options(command: Any) -> bool:
    """This one also decides how plain sources are linked."""
    return any(getattr(owner, "cython_cplus", 0) for owner in (command, *command.extensions))


def pass_over_cython() -> None:
    """Cython's `build_ext` would load its compiler, for a third of a second, to find no work."""
    module = sys.modules.get("Cython.Distutils.build_ext")
    if module and "build_extension" in vars(module.build_ext):
        del module.build_ext.build_extension


def build_in_child(command: Any, extension: Any) -> int:
    sys.stdout.flush()
    sys.stderr.flush()
    with warnings.catch_warnings():
        # Python warns of torch's idle threads; the child only starts compilers.
        warnings.simplefilter("ignore", DeprecationWarning)
        child = os.fork()
    if child:
        return child
    status = 1
    try:
        command.build_temp = os.path.join(command.build_temp, extension.name)
        os.environ["WARPWHEEL_EXTENSION_DIR"] = os.path.realpath(command.build_temp)
        with command._filter_build_errors(extension):
            command.build_extension(extension)
        status = 0
    except BaseException as error:
        if is_known(type(error)) or isinstance(error, RuntimeError):
            print(f"error: {extension.name}: {error}", file=sys.stderr)
        else:
            traceback.print_exc()
    finally:
        sys.stdout.flush()
        sys.stderr.flush()
        os._exit(status)


def reap_one(running: dict[int, str], failed: list[str]) -> None:
    """Waits only for our own children, since the project's script may have others."""
    while True:
        for child in running:
            ended, status = os.waitpid(child, os.WNOHANG)
            if ended:
                name = running.pop(child)
                if status:
                    failed.append(name)
                return
        time.sleep(POLL_SECONDS)


def likely_cost(extension: Any) -> tuple[int, int]:
    device_sources = sum(str(path).endswith((".cu", ".hip")) for path in extension.sources)
    return device_sources, len(extension.sources)


def build_extensions_at_once(command: Any, jobs: int) -> None:
    running: dict[int, str] = {}
    failed: list[str] = []
    for extension in sorted(command.extensions, key=likely_cost, reverse=True):
        # More than `jobs`, because some only wait for an object that another is compiling.
        if len(running) > jobs + 1:
            reap_one(running, failed)
        if failed:
            break
        running[build_in_child(command, extension)] = extension.name
    while running:
        reap_one(running, failed)
    if failed:
        errors = importlib.import_module("distutils.errors")
        raise errors.CompileError(f"cannot build {', '.join(failed)}")


def install(jobs: int) -> None:
    """Does nothing unless the backend is built on setuptools."""
    if jobs == 1 or "setuptools" not in sys.modules or not hasattr(os, "fork"):
        return
    build_ext = importlib.import_module("distutils.command.build_ext").build_ext
    build_in_turn = getattr(build_ext, "_build_extensions_serial", None)
    if not build_in_turn:
        return

    def build_extensions(command: Any) -> None:
        if not has_stock_compiler(command):
            build_in_turn(command)
            return
        compile_files_at_once(command.compiler, jobs + 2)
        is_plain = are_independent(command)
        if is_plain and not uses_cython_options(command):
            pass_over_cython()
        if is_plain and len(command.extensions) > 1:
            build_extensions_at_once(command, jobs)
        else:
            build_in_turn(command)

    build_ext._build_extensions_serial = build_extensions
