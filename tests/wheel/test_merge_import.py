"""Importing from a relocated wheel: which variant is chosen, and how the package then behaves."""

import os
import shutil
import textwrap
from pathlib import Path

import pytest
from support import run
from support.specimens import MACHINE
from support.variants import Builds

# No machine has these, so its own toolkit and driver do not sway a test.
MAJORS = (21, 22, 23)
WHICH = "import demo; print(demo._C.major())"


def flat(builds, major, **options):
    return {"demo/__init__.py": "from . import _C\n", "demo/_C.so": builds.module(major, **options)}


@pytest.fixture
def builds(tmp_path, warpwheel):
    return Builds(tmp_path, warpwheel)


def installed(builds, *flags):
    field = "Requires-Dist: runtime=={}\n"
    wheels = [builds.wheel(m, flat(builds, m), metadata=field.format(m)) for m in MAJORS]
    builds.merge(wheels, *flags)
    builds.install()


def driver(builds, major):
    """The variable that puts a stand-in for the driver in reach."""
    code = f"int cuDriverGetVersion(int *version) {{ *version = {major}040; return 0; }}"
    return {"LD_LIBRARY_PATH": builds.library(f"-driver{major}", "libcuda.so.1", code).parent}


def add_runtime(builds, major):
    builds.add(f"nvidia/cu{major}/lib/libcudart.so.{major}", "")


def add_torch(builds, cuda):
    builds.add("torch/__init__.py", "raise SystemExit('torch was imported')")
    builds.add("torch/version.py", f"__version__ = '2.11.0'\ncuda = {cuda!r}\n")


def test_the_order_of_choice(builds):
    installed(builds, "--select-by", "torch")
    assert builds.run(WHICH, **driver(builds, 22)) == "22"
    newer = driver(builds, 24)
    assert builds.run(WHICH, **newer) == "23"
    add_runtime(builds, 21)
    assert builds.run(WHICH, **newer) == "21"
    add_torch(builds, None)
    assert builds.run(WHICH, **newer) == "21"
    add_torch(builds, "22.1")
    assert builds.run(WHICH, **newer) == "22"
    assert [builds.run(WHICH, forced, **newer) for forced in ("23", "cu21", "21.8", "")] == [
        *("23", "21", "21", "22")
    ]


def test_among_runtimes_the_driver_decides(builds, tmp_path):
    installed(builds)
    toolkit = tmp_path / "toolkit"
    (toolkit / "lib64").mkdir(parents=True)
    (toolkit / "lib64/libcudart.so.22").touch()
    assert builds.run(WHICH, CUDA_HOME=toolkit) == "22"
    add_runtime(builds, 21)
    add_runtime(builds, 23)
    assert builds.run(WHICH, CUDA_HOME=toolkit, **driver(builds, 22)) == "21"
    assert builds.run(WHICH, **driver(builds, 23)) == "23"
    loaded = f"import ctypes; ctypes.CDLL('{builds.runtime(22)}'); {WHICH}"
    assert builds.run(loaded) == "22"


def test_a_package_s_major_decides(builds):
    installed(builds, "--select-by", "cuda.bindings")
    add_runtime(builds, 23)
    assert builds.run(WHICH) == "23"
    builds.add("cuda/bindings/__init__.py", "__version__ = '21.9.1'")
    assert builds.run(WHICH) == "21"
    builds.add("cuda/bindings/__init__.py", "raise SystemExit('imported')")
    builds.add("cuda_bindings-22.0.dist-info/METADATA", "Name: cuda-bindings\nVersion: 22.0\n")
    assert builds.run(WHICH) == "22"


@pytest.mark.parametrize(
    ("marker", "leader"),
    [
        ("", "cuda.bindings"),
        ("; os_name == 'posix'", "cuda.bindings"),
        ("; extra == 'cu12'", "cuda.bindings"),
        ("; extra == 'test'", None),
        ("; extra == 'test-cu12'", None),
        ("; os_name == 'posix' and 'cupy' == extra", None),
    ],
)
def test_an_optional_requirement_does_not_decide(builds, marker, leader):
    field = f"Requires-Dist: cuda-bindings{marker}\n"
    builds.merge(builds.each(lambda m: {"demo/__init__.py": f"# {m}"}, metadata=field))
    assert builds.report["select_by"] == leader


@pytest.mark.parametrize(
    ("requirements", "core_uses_torch", "leader"),
    [
        (["cuda-bindings"], False, "cuda.bindings"),
        (["cuda-bindings", "torch; extra == 'torch'"], True, "cuda.bindings"),
        (["cuda-python"], False, "cuda.bindings"),
        (["cuda-bindings", "torch"], False, "torch"),
        (["torch; extra == 'torch'"], False, None),
        ([], False, None),
        ([], True, "torch"),
    ],
)
def test_torch_decides_only_where_it_is_not_optional(builds, requirements, core_uses_torch, leader):
    shim = "int aoti_torch_get_dim(void); int dim(void) { return aoti_torch_get_dim(); }"

    def files(major):
        code = f"int major = {major}; {shim if core_uses_torch else ''}"
        return {
            "demo/__init__.py": "",
            "demo/core.so": builds.library(major, "core.so", code),
            "demo/bridge.so": builds.library(major, "bridge.so", shim),
        }

    builds.merge(
        builds.each(files, metadata="".join(f"Requires-Dist: {r}\n" for r in requirements))
    )
    assert builds.report["select_by"] == leader


def test_a_missing_package_that_the_extras_bring_is_named(builds):
    installed(builds, "--select-by", "runtime")
    add_runtime(builds, 22)
    assert builds.run(WHICH) == "22"
    assert 'pip install "demo[cu22]"' in run(builds.venv.python, "-c", WHICH).stderr


def test_errors_say_what_was_found_and_what_to_do(builds):
    installed(builds, "--select-by", "torch")
    add_runtime(builds, 19)
    message = builds.failure("import demo", **driver(builds, 20))
    for text in (
        "21, 22 and 23",
        "torch is not installed",
        "libcudart.so.19",
        "up to 20",
        "Update",
    ):
        assert text in message
    broken = builds.library(0, "libcuda.so.1", "int cuDriverGetVersion(int *v) { return 35; }")
    assert 'pip install "demo[cu21]"' in builds.failure(
        "import demo", LD_LIBRARY_PATH=broken.parent
    )
    assert "WARPWHEEL_SELECT_CUDA is 'x'" in builds.failure("import demo", "x")
    add_runtime(builds, 21)
    add_torch(builds, "20.8")
    message = builds.failure("import demo")
    assert "torch 2.11.0 is for CUDA 20.8" in message and "torch for CUDA 21, 22 or 23" in message


def test_a_variant_that_does_not_load_says_why_it_was_taken(builds):
    def files(major):
        return {"demo/__init__.py": "from . import _C", "demo/_C.so": builds.linked_module(major)}

    builds.merge(builds.each(files, MAJORS))
    builds.install(21)
    assert builds.run(WHICH) == "21"
    message = builds.failure("import demo", 22)
    for text in ("libcudart.so.22", "because WARPWHEEL_SELECT_CUDA is 22", "nvidia-cuda-runtime"):
        assert text in message


def rich_package(builds, major, init_differs):
    return {
        "demo/__init__.py": '"""The docstring."""\nfrom __future__ import annotations\n'
        "import builtins\nbuiltins.runs = getattr(builtins, 'runs', 0) + 1\n"
        "from demo.ops.kinds import Kind\n" + f"# {major}\n" * init_differs,
        "demo/ops/__init__.py": "",
        "demo/ops/_C.so": builds.module(major),
        "demo/ops/kinds.py": f"from .base import Base\nclass Kind(Base): major = {major}\n",
        "demo/ops/_C.py": "raise SystemExit('the compiled module comes first')",
        "demo/ops/base.py": "class Base: pass\n",
        "demo/own/__init__.py": f"from .shared import *\nMAJOR = {major}\n",
        "demo/own/shared.py": "",
        "demo/loose/module.py": f"MAJOR = {major}\n",
        "demo/data/same.txt": "same",
        "demo/data/major.txt": str(major),
        "demo/__main__.py": "from demo.ops import _C\nprint(_C.major())\n",
    }


BEHAVES_AS_ONE_PACKAGE = textwrap.dedent("""
    import builtins, importlib, importlib.resources, inspect, os, pickle, pkgutil, sys
    import demo.ops._C, demo.own, demo.loose.module
    major = demo.__cuda_major__
    assert demo.ops._C.major() == demo.own.MAJOR == demo.loose.module.MAJOR == major
    assert (demo.__doc__, builtins.runs) == ("The docstring.", 1)
    assert demo.Kind.__module__ == "demo.ops.kinds" and "class Kind" in inspect.getsource(demo.Kind)
    assert pickle.loads(pickle.dumps(demo.ops._C.major)) is demo.ops._C.major

    found = {module.name for module in pkgutil.walk_packages(demo.__path__, "demo.")}
    names = "__main__ ops ops._C ops.base ops.kinds own own.shared".split()
    assert found == {"demo." + name for name in names}, found
    for name in ("demo.cu12", "demo.cu13.ops._C", "demo.cu12.ops.kinds"):
        try:
            importlib.import_module(name)
        except ModuleNotFoundError:
            continue
        raise AssertionError(name)
    assert not any("cu1" in name for name in sys.modules)
    mapped = {line.split()[-1] for line in open("/proc/self/maps") if "/demo/" in line}
    assert len(mapped) == 1

    data = importlib.resources.files("demo") / "data"
    assert {entry.name: entry.read_text() for entry in data.iterdir()} == {
        "same.txt": "same", "major.txt": str(major)}
    assert len(list(data.glob("*.txt"))) == 2
    with importlib.resources.as_file(data / "major.txt") as path:
        assert open(path).read() == str(major)
    assert importlib.resources.files("demo.ops").joinpath("_C.so").is_file()
    assert pkgutil.get_data("demo", "data/major.txt") == str(major).encode()
    assert open(os.path.join(os.path.dirname(demo.__file__), "data/same.txt")).read() == "same"

    importlib.reload(demo)
    assert builtins.runs == 2 and demo.Kind.major == major
    print(major)
""")


@pytest.mark.parametrize("init_differs", [False, True])
def test_the_two_trees_behave_as_one_package(builds, tmp_path, init_differs):
    builds.merge(builds.each(lambda major: rich_package(builds, major, init_differs)))
    venv = builds.install()
    assert builds.under_each(BEHAVES_AS_ONE_PACKAGE) == ["12", "13"]
    saved = tmp_path / "saved"
    builds.run(f"import demo, pickle; pickle.dump(demo.Kind(), open('{saved}', 'wb'))", 12)
    assert builds.run(f"import pickle; print(pickle.load(open('{saved}', 'rb')).major)", 13) == "13"
    assert run(venv.python, "-m", "demo", env={"WARPWHEEL_SELECT_CUDA": 12}).stdout == "12\n"
    venv.pip("uninstall", "--yes", "demo")
    assert not any(venv.site_packages.iterdir())


@pytest.mark.parametrize(
    "parent",
    [{}, {"space/__init__.py": "__path__ = __import__('pkgutil').extend_path(__path__, __name__)"}],
)
def test_a_package_inside_a_namespace(builds, parent):
    def files(major):
        module = builds.linked_module(major, "../..")
        return {**parent, "space/core/__init__.py": "", "space/core/_C.so": module}

    builds.merge(builds.each(files))
    assert builds.report["packages"] == ["space.core"]
    builds.install(12, 13)
    builds.add("space/other.py", "")
    code = "import space.other, space.core._C as c; print(c.major())"
    assert builds.under_each(code) == ["12", "13"]


def test_modules_outside_any_package_follow_the_same_choice(builds):
    def files(major):
        return {
            **flat(builds, major),
            "kernels.so": builds.linked_module(major, ".", name="kernels"),
            "space/inner.so": builds.module(major, name="inner"),
        }

    builds.merge(builds.each(files))
    builds.install(12, 13)
    code = """if 1:
        import os, demo
        os.environ["WARPWHEEL_SELECT_CUDA"] = "13"
        import kernels, pickle
        from space import inner
        assert pickle.loads(pickle.dumps(kernels.major)) is kernels.major
        print(demo._C.major(), kernels.major(), inner.major(), inner.__name__)"""
    assert builds.run(code, 12) == "12 12 12 space.inner"


def test_what_a_build_lacks_is_not_found(builds):
    def files(major):
        own = {"fp4/__init__.py": "", "fast.so": builds.module(major, name="fast")}
        return {
            f"_k{major}.so": builds.module(major, name=f"_k{major}"),
            "fast.py": "def major(): return 'plain'",
            **(own if major == 13 else {}),
        }

    builds.merge(builds.each(files))
    builds.unpack()
    code = """if 1:
        import fast
        for name in ("_k13", "_k13", "fp4", "_k12"):
            try:
                print(__import__(name).__name__, end=" ")
            except ModuleNotFoundError as error:
                assert error.name == name
        print(fast.major())"""
    assert builds.under_each(code) == ["_k12 plain", "_k13 _k13 fp4 13"]
    assert "WARPWHEEL_SELECT_CUDA to 13" in builds.failure("import fp4.kernels", 12)


def test_code_that_opens_its_library_by_path(builds):
    loader = textwrap.dedent("""
        import ctypes, os
        HERE = os.path.dirname(__file__)
        major = ctypes.CDLL(os.path.join(HERE, "..", "lib", "libk.so")).major()
        setting = open(os.path.join(HERE, "..", "configs", "a" + ".cfg")).read()
    """)

    def files(major):
        return {
            "demo/__init__.py": "import pathlib\nLIB = pathlib.Path(__file__).parent / 'lib'\n",
            "demo/utils/loader.py": loader,
            "demo/lib/libk.so": builds.library(
                major, "k", f"int major(void) {{ return {major}; }}"
            ),
            "demo/configs/a.cfg": "setting",
            "demo/unnamed.bin": "stored once",
            "demo/computed.dat": "moved on request",
        }

    builds.merge(builds.each(files), "--move", "*.dat")
    assert {"demo/unnamed.bin", "demo/cu12/computed.dat"} <= set(builds.members)
    assert "demo/cu12/__init__.py" not in builds.members
    builds.install()
    code = "import demo.utils.loader as m, demo; print(m.major, m.setting, *demo.LIB.iterdir())"
    for major, printed in zip((12, 13), builds.under_each(code), strict=True):
        assert printed.startswith(f"{major} setting") and printed.endswith(f"{major}/lib/libk.so")


@pytest.mark.slow
@pytest.mark.parametrize("spec", ["python=3.10", "python-freethreading=3.14"])
def test_other_pythons(tmp_path, warpwheel, registries, spec):
    if not shutil.which("micromamba"):
        pytest.skip("needs micromamba")
    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "warpwheel-tests"
    prefix = cache / spec.replace("=", "-")
    if not (prefix / "bin/python").exists():
        run(
            "micromamba",
            "create",
            "-qy",
            "-p",
            prefix,
            "--override-channels",
            "-c",
            "conda-forge",
            spec,
        )
    builds = Builds(tmp_path, warpwheel, prefix / "bin/python")
    tag = f"py3-none-linux_{MACHINE}"
    builds.merge(builds.each(lambda major: rich_package(builds, major, True), tag=tag))
    builds.install()
    assert builds.under_each(BEHAVES_AS_ONE_PACKAGE) == ["12", "13"]
    threads = """if 1:
        import sys
        from concurrent.futures import ThreadPoolExecutor
        def use(_):
            import demo
            from demo.ops import _C
            return _C.major(), demo.Kind
        ((major, _),) = set(ThreadPoolExecutor(16).map(use, range(64)))
        print(major, getattr(sys, "_is_gil_enabled", lambda: True)())"""
    assert builds.run(threads, 12) == f"12 {'freethreading' not in spec}"
