"""Chooses which of this package's CUDA builds is imported. Written by `warpwheel merge`.

The package lies in two trees: its own folder has the files that all builds share, and `cuN/` has
those of one build. Modules of both are imported under their ordinary names, and under no other.
"""

from __future__ import annotations

import io
import os
import sys
from importlib import import_module, machinery

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Iterable, Iterator, Sequence
    from pathlib import Path
    from types import ModuleType
    from typing import IO, Any

WHEEL: dict[str, Any] = {}

PACKAGE = __name__.rpartition(".")[0]
TOP = os.path.dirname(os.path.abspath(__file__))
SITE = os.path.normpath(os.path.join(TOP, *[os.pardir] * len(PACKAGE.split("."))))
VARIABLE = "WARPWHEEL_SELECT_CUDA"
WINDOWS = os.name == "nt"
BUILDS: dict[int, dict[str, list[str]]] = {
    int(major): build for major, build in WHEEL["builds"].items()
}

choice: tuple[int, str] | None = None  # the major, and why

# Choosing


def major_in(version: object) -> int | None:
    """12 for `12.9.1`, `cu12` and `2.11.0+cu129`."""
    text = str(version).strip().lower().rpartition("cu")[2]
    digits = text[: len(text) - len(text.lstrip("0123456789"))]
    return int(digits[:2] if len(digits) == 3 else digits) if digits else None


def either(words: Iterable[object], joint: str = "or") -> str:
    *first, last = map(str, words)
    return f"{', '.join(first)} {joint} {last}" if first else last


def how_to_install(majors: Iterable[int]) -> str:
    def requirement(major: int) -> str:
        if WHEEL["extras"]:
            return f"{WHEEL['project']}[cu{major}]"
        return f"nvidia-cuda-runtime=={major}.*" if major > 12 else f"nvidia-cuda-runtime-cu{major}"

    return either(f'`pip install "{requirement(major)}"`' for major in majors)


def refusal(found: list[str], advice: str) -> ImportError:
    lines = [f"{PACKAGE} has builds for CUDA {either(BUILDS, 'and')}, and none fits here:"]
    lines += [f"  - {fact}" for fact in found]
    return ImportError("\n".join([*lines, advice]), name=PACKAGE)


def torch_version() -> dict[str, Any]:
    """What `torch.version` holds, without the seconds that importing torch takes."""
    from importlib.util import find_spec

    if "torch" in sys.modules:
        loaded = getattr(sys.modules["torch"], "version", None)
        return vars(loaded) if loaded else {}
    facts: dict[str, Any] = {}
    spec = find_spec("torch")
    path = os.path.join(os.path.dirname(spec.origin), "version.py") if spec and spec.origin else ""
    if os.path.isfile(path):
        with open(path, "rb") as file:
            exec(file.read(), facts)
    return facts


def torch_cuda() -> tuple[int | None, str]:
    facts = torch_version()
    if not facts:
        return None, "torch is not installed"
    name, cuda = f"torch {facts.get('__version__', '')}".strip(), facts.get("cuda")
    return (major_in(cuda), f"{name} is for CUDA {cuda}") if cuda else (None, f"{name} has no CUDA")


def package_cuda(name: str) -> tuple[int | None, str]:
    """By its version. It is imported only if its metadata does not settle the matter."""
    version = getattr(sys.modules.get(name), "__version__", None)
    if version is None:
        from importlib import metadata

        for spelling in (name, name.replace(".", "-")):
            try:
                version = metadata.version(spelling)
            except metadata.PackageNotFoundError:
                continue
    if major_in(version) not in BUILDS:
        try:
            module = import_module(name.replace("-", "_"))
        except Exception:  # without a driver, it may fail in any way
            module = None
        merged = getattr(module, "__cuda_major__", None)
        if merged:
            return merged, f"{name} runs on CUDA {merged}"
        version = version or getattr(module, "__version__", None)
    if version is None:
        return None, f"{name} is not installed"
    return major_in(version), f"{name} {version} is installed"


def driver_major() -> int | None:
    """The newest CUDA that the driver runs. Asking does not initialise it, so forks stay safe."""
    try:
        import ctypes

        version = ctypes.c_int()
        driver = ctypes.CDLL("nvcuda.dll" if WINDOWS else "libcuda.so.1")
        failed = driver.cuDriverGetVersion(ctypes.byref(version))
    except (ImportError, OSError, AttributeError):
        return None
    return None if failed else version.value // 1000 or None


def loaded_files() -> list[str]:
    try:
        with open("/proc/self/maps", errors="replace") as maps:
            return [line[line.find("/") :].rstrip() for line in maps if ".so" in line]
    except OSError:
        return []


def files_in(roots: Iterable[str], *folders: str) -> list[str]:
    from glob import escape, glob

    names = "*.dll" if WINDOWS else "lib[cn]*.so.*"
    places = (os.path.join(escape(root), folder) for root in roots if root for folder in folders)
    return [path for place in places for path in sorted(glob(os.path.join(place, names)))]


def runtime_places() -> Iterator[tuple[list[str], bool]]:
    """The libraries of each place, the most telling first, and whether the user set it up."""
    folders = ("bin", "bin/*", "Library/bin", "Library/bin/*") if WINDOWS else ("lib", "lib64")
    yield loaded_files(), True
    packages = files_in(sys.path, "torch/lib", *(f"nvidia/*/{folder}" for folder in folders))
    yield packages + files_in([sys.prefix], *folders), True
    named = [os.environ.get(name, "") for name in ("CUDA_HOME", "CUDA_PATH")]
    yield files_in(named, *folders), True
    searched = os.environ.get("PATH" if WINDOWS else "LD_LIBRARY_PATH", "")
    yield files_in(searched.split(os.pathsep), ""), True
    if WINDOWS:
        toolkits = [root for name, root in os.environ.items() if name.startswith("CUDA_PATH_V")]
        yield files_in(sorted(toolkits, reverse=True), *folders), False
    else:
        yield files_in(["/usr"], "local/cuda*/lib64", "lib/*-linux-gnu", "lib64", "lib"), False


def runtimes_among(paths: list[str]) -> dict[int, str]:
    """For each major, a file that is its runtime, or a library that only its build needs."""
    found: dict[int, str] = {}
    for path in paths:
        name = os.path.basename(path).lower()
        for prefix in ("libcudart.so.", "cudart64_", "libnvrtc.so.", "nvrtc64_"):
            major = major_in(name[len(prefix) :]) if name.startswith(prefix) else None
            if major:
                found.setdefault(major, path)
        for major, build in BUILDS.items():
            if any(f"{name}.".startswith(f"{own.lower()}.") for own in build["libraries"]):
                found.setdefault(major, path)
    return found


def choose_by_machine(found: list[str]) -> tuple[int, str]:
    unusable: dict[int, str] = {}
    for paths, is_deliberate in runtime_places():
        runtimes = runtimes_among(paths)
        held = [major for major in runtimes if major in BUILDS]
        if len(held) > 1 or (held and not is_deliberate):
            driver = driver_major()
            runnable = [major for major in held if not driver or major <= driver]
            held = runnable or ([min(held)] if is_deliberate else [])
        if held:
            return max(held), f"{runtimes[max(held)]} is installed"
        unusable = {**runtimes, **unusable}
    found += [f"CUDA {major} is installed ({path})" for major, path in sorted(unusable.items())]
    if not unusable:
        found.append("no CUDA runtime is installed")

    driver = driver_major()
    found.append(f"the driver runs CUDA up to {driver}" if driver else "there is no NVIDIA driver")
    if driver and driver >= min(BUILDS):
        return max(major for major in BUILDS if major <= driver), found[-1]
    advice = f"Update the NVIDIA driver to one for CUDA {min(BUILDS)} or later"
    if not driver:
        advice = f"Install NVIDIA's driver, or a runtime with {how_to_install(BUILDS)}"
    raise refusal(found, f"{advice}. Setting {VARIABLE} to {either(BUILDS)} forces a build.")


def choose() -> tuple[int, str]:
    for package in WHEEL["packages"]:
        sibling = sys.modules.get(package + __name__[len(PACKAGE) :])
        made: tuple[int, str] | None = getattr(sibling, "choice", None)
        if made:
            return made

    forced = os.environ.get(VARIABLE, "").strip()
    if forced:
        major = major_in(forced)
        if major not in BUILDS:
            advice = f"Set it to {either(BUILDS)}, or unset it."
            raise refusal([f"{VARIABLE} is {forced!r}"], advice)
        return major, f"{VARIABLE} is {forced}"

    found = []
    leader = WHEEL["select_by"]
    if leader:
        major, fact = torch_cuda() if leader == "torch" else package_cuda(leader)
        if major in BUILDS:
            return major, fact
        if major is not None:
            extra = f": {how_to_install(BUILDS)}" if WHEEL["extras"] and leader != "torch" else ""
            raise refusal([fact], f"Install a {leader} for CUDA {either(BUILDS)}{extra}.")
        if WHEEL["extras_bring_leader"]:
            from warnings import warn

            warn(f"{PACKAGE}: {fact}; run {how_to_install(BUILDS)}", RuntimeWarning, stacklevel=1)
        found.append(fact)
    return choose_by_machine(found)


# Importing from two trees


def chosen() -> tuple[int, str]:
    global choice
    if choice is None:
        choice = choose()
    return choice


def build_tree() -> str:
    return os.path.join(TOP, f"cu{chosen()[0]}")


def places_of(relative: str) -> list[str]:
    """A path of the package in both trees. The one that `__file__` lies in comes first."""
    trees = [TOP, build_tree()]
    ordered = reversed(trees) if WHEEL["file_in_variant"] else trees
    return [os.path.normpath(os.path.join(tree, relative)) for tree in ordered]


def in_package(path: str) -> str:
    relative = os.path.relpath(path, TOP).replace(os.sep, "/")
    first, _, rest = relative.partition("/")
    return rest or "." if first == f"cu{chosen()[0]}" else relative


def is_build(name: str) -> bool:
    return any(name == f"cu{major}" for major in BUILDS)


def is_whole_in_build(relative: str) -> bool:
    path = os.path.normpath(relative).replace(os.sep, "/")
    return any(f"{path}/".startswith(f"{folder}/") for folder in WHEEL["whole_folders"])


class Folder:
    """A folder that is in both trees, for `importlib.resources`."""

    def __init__(self, relative: str):
        self.relative = relative
        self.name = os.path.basename(os.path.normpath(os.path.join(TOP, relative)))

    @classmethod
    def at(cls, relative: str) -> Folder | Path:
        from pathlib import Path

        if is_whole_in_build(relative):
            return Path(os.path.normpath(os.path.join(build_tree(), relative)))
        places = [Path(place) for place in places_of(relative)]
        present = [place for place in places if place.exists()]
        if len(present) > 1 and present[0].is_dir():
            return cls(relative)
        return (present or places)[0]

    def __fspath__(self) -> str:
        return places_of(self.relative)[0]

    __str__ = __fspath__

    def __getattr__(self, name: str) -> Any:
        from pathlib import Path

        return getattr(Path(self), name)

    def joinpath(self, *names: str) -> Folder | Path:
        return self.at(os.path.join(self.relative, *names))

    __truediv__ = joinpath

    def iterdir(self) -> Iterator[Folder | Path]:
        names = {name for place in places_of(self.relative) for name in os.listdir(place)}
        is_top = os.path.normpath(self.relative) == "."
        return (self / name for name in sorted(names) if not (is_top and is_build(name)))

    def glob(self, pattern: str) -> Iterator[Folder | Path]:
        from pathlib import Path

        matches = (path for place in places_of(self.relative) for path in Path(place).glob(pattern))
        names = sorted({in_package(str(path)) for path in matches})
        return (self.at(name) for name in names if not is_build(name.partition("/")[0]))

    def rglob(self, pattern: str) -> Iterator[Folder | Path]:
        return self.glob(f"**/{pattern}")


class Resources:
    def __init__(self, folder: Folder | Path):
        self.folder = folder

    def files(self) -> Folder | Path:
        return self.folder

    def open_resource(self, name: str) -> IO[bytes]:
        return open(self.folder / name, "rb")

    def resource_path(self, name: str) -> str:
        return str(self.folder / name)

    def is_resource(self, name: str) -> bool:
        return os.path.isfile(self.folder / name)

    def contents(self) -> list[str]:
        return [entry.name for entry in self.folder.iterdir()]


class BothTrees:
    """What makes a loader find resources in either tree."""

    path: str

    def get_resource_reader(self, name: str | None = None) -> Any:
        return Resources(Folder.at(in_package(os.path.dirname(self.path))))

    def get_data(self, path: str) -> bytes:
        is_resource = str(path).startswith(TOP + os.sep) and "__pycache__" not in str(path)
        if is_resource and not os.path.exists(path):
            path = str(Folder.at(in_package(path)))
        with io.open_code(str(path)) as file:
            return file.read()


class SourceLoader(BothTrees, machinery.SourceFileLoader):  # type: ignore[misc, unused-ignore]
    pass


class ExtensionLoader(BothTrees, machinery.ExtensionFileLoader):
    def create_module(self, spec: machinery.ModuleSpec) -> ModuleType:
        try:
            return super().create_module(spec)
        except ImportError as error:
            if error.path != self.path:  # not the system loader's complaint
                raise
            major, reason = chosen()
            raise ImportError(
                f"{error}\n{PACKAGE} took its CUDA {major} build, because {reason}. If a CUDA "
                f"library is missing, run {how_to_install([major])}. Setting {VARIABLE} to "
                f"{either(other for other in BUILDS if other != major)} takes another build.",
                name=error.name,
                path=error.path,
            ) from None


def adapt(spec: machinery.ModuleSpec, is_package: bool) -> machinery.ModuleSpec:
    """Makes a module that was found in one tree see both."""
    path = str(spec.origin)
    if type(spec.loader) is machinery.SourceFileLoader:
        spec.loader = SourceLoader(spec.name, path)
    elif type(spec.loader) is machinery.ExtensionFileLoader:
        spec.loader = ExtensionLoader(spec.name, path)
    relative = in_package(path)
    if is_package:
        places = places_of(os.path.dirname(relative))
        spec.submodule_search_locations = [place for place in places if os.path.isdir(place)]
    if relative in WHEEL["uses_file"]:
        spec.origin = places_of(relative)[0]
    return spec


class Finder:
    @staticmethod
    def find_spec(
        name: str, path: Sequence[str] | None = None, target: ModuleType | None = None
    ) -> machinery.ModuleSpec | None:
        if not name.startswith(PACKAGE + ".") or name == __name__:
            return None
        if is_build(name[len(PACKAGE) + 1 :]):
            raise ModuleNotFoundError(
                f"{name} is not a module: import {PACKAGE}, whose build {VARIABLE} selects",
                name=name,
            )
        # A build's compiled module beats the shared source that it was made from.
        build = os.path.join(build_tree(), "")
        places = sorted(path or (), key=lambda place: not os.path.join(place, "").startswith(build))
        spec = machinery.PathFinder.find_spec(name, places, target)
        if not spec or not spec.origin or not spec.origin.startswith(TOP + os.sep):
            return spec
        return adapt(spec, spec.submodule_search_locations is not None)


class TopFinder:
    """The finder of the package's own folder. It shows `pkgutil` neither the builds nor us."""

    def __init__(self) -> None:
        self.plain = machinery.FileFinder(
            TOP,
            (machinery.ExtensionFileLoader, machinery.EXTENSION_SUFFIXES),
            (machinery.SourceFileLoader, machinery.SOURCE_SUFFIXES),
            (machinery.SourcelessFileLoader, machinery.BYTECODE_SUFFIXES),
        )

    def __getattr__(self, name: str) -> Any:
        return getattr(self.plain, name)

    def iter_modules(self, prefix: str = "") -> Iterator[tuple[str, bool]]:
        import pkgutil

        for name, is_package in pkgutil.iter_importer_modules(self.plain):  # type: ignore
            if not is_build(name) and f"{PACKAGE}.{name}" != __name__:
                yield prefix + name, is_package


def register_dll_folders(major: int) -> None:
    """Those of the chosen build alone: another's DLLs may have the same names."""
    if sys.platform == "win32":
        for folder in BUILDS[major]["dll_folders"]:
            os.add_dll_directory(os.path.normpath(os.path.join(SITE, folder)))
        for paths, _ in runtime_places() if BUILDS[major]["libraries"] else ():
            runtime = runtimes_among(paths).get(major)
            if runtime:
                os.add_dll_directory(os.path.dirname(os.path.abspath(runtime)))
                break


def supply_moved_libraries(major: int) -> None:
    """Another wheel's search path leads to where our libraries lay before the merge.

    When the system's loader misses one of them, the chosen build's is loaded, which then answers
    to its soname, and the load is tried again. Loading them all now would run code unasked.
    """
    paths = {os.path.basename(path): path for path in BUILDS[major]["moved_libraries"]}
    if not paths:
        return
    try:
        import ctypes
    except ImportError:
        return
    from functools import wraps

    def retrying(load: Callable[..., Any]) -> Callable[..., Any]:
        @wraps(load)
        def load_with_our_libraries(*arguments: Any, **options: Any) -> Any:
            untried = dict(paths)
            while True:
                try:
                    return load(*arguments, **options)
                except (ImportError, OSError) as error:
                    # glibc names a library by its path once it has found it. The words after the
                    # name depend on the locale.
                    name = str(error).partition(": ")[0]
                    if name not in untried:
                        raise
                    try:
                        ctypes.CDLL(os.path.join(SITE, untried.pop(name)))
                    except OSError as cause:
                        raise error from cause

        return load_with_our_libraries

    for owner, method in (
        (machinery.ExtensionFileLoader, "create_module"),
        (ctypes.CDLL, "__init__"),
    ):
        setattr(owner, method, retrying(getattr(owner, method)))


def own_init(major: int) -> machinery.ModuleSpec:
    """The project's `__init__`: the build's if it has one, else the file that called us."""
    from importlib.util import spec_from_file_location

    suffixes = [*machinery.EXTENSION_SUFFIXES, ".py", ".pyc"]
    paths = [os.path.join(TOP, f"cu{major}", "__init__" + suffix) for suffix in suffixes]
    path = next(filter(os.path.isfile, paths), os.path.join(TOP, "__init__.py"))
    spec = spec_from_file_location(PACKAGE, path)
    assert spec
    return adapt(spec, is_package=True)


def activate() -> None:
    """The first thing that the package's `__init__.py` does."""
    major, reason = chosen()
    if major not in WHEEL["present_in"]:
        raise ModuleNotFoundError(
            f"No module named {PACKAGE!r} in {WHEEL['project']}'s build for CUDA {major}, which "
            f"was taken because {reason}. Setting {VARIABLE} to {either(WHEEL['present_in'])} "
            "takes one that has it.",
            name=PACKAGE,
        )
    register_dll_folders(major)
    supply_moved_libraries(major)
    finders: list[Any] = sys.meta_path
    if Finder not in finders:
        standard = machinery.PathFinder
        finders.insert(finders.index(standard) if standard in finders else 0, Finder)
    sys.path_importer_cache[TOP] = TopFinder()

    # The spec that is being imported stays, as other threads watch it to see the import end.
    package, own = sys.modules[PACKAGE], own_init(major)
    spec: Any = package.__spec__
    spec.loader, spec.origin = own.loader, own.origin
    spec.submodule_search_locations = vars(package)["__path__"] = own.submodule_search_locations
    if isinstance(spec.loader, ExtensionLoader):
        package = sys.modules[PACKAGE] = spec.loader.create_module(spec)
    vars(package).update(
        __spec__=spec,
        __loader__=spec.loader,
        __file__=spec.origin,
        __path__=spec.submodule_search_locations,
        __package__=PACKAGE,
        __cuda_major__=major,
    )
    if spec.loader.path != os.path.join(TOP, "__init__.py"):
        spec.loader.exec_module(package)
