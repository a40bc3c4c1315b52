"""A relocated package finds its files by their paths, as it did before the merge."""

import random

import pytest
from support import run
from support.variants import Builds

HERE = "import ctypes, glob, os, pkgutil\nHERE = os.path.dirname(__file__)\n"
LOADS = HERE + "ctypes.CDLL(os.path.join(HERE, '_C.so'))\n"
UNRELATED = {"demo/other/__init__.py": "", "demo/other/plain.py": "", "demo/other/big.bin": ""}


@pytest.fixture
def builds(tmp_path, warpwheel):
    return Builds(tmp_path, warpwheel)


def merge(builds, files, *flags):
    """`@` in a file stands for the major."""

    def files_of(major):
        texts = {f"demo/{name}": text.replace("@", str(major)) for name, text in files.items()}
        return {"demo/__init__.py": "", "demo/_C.so": builds.module(major), **UNRELATED, **texts}

    builds.merge(builds.each(files_of), *flags)


def in_variant(builds):
    return {name[len("demo/cu12/") :] for name in builds.members if name.startswith("demo/cu12/")}


CASES = {
    "sources beside a module": (
        {
            "__init__.py": LOADS + "from .ops import FOUND",
            "ops/__init__.py": HERE + "FOUND = sorted(glob.glob('*.py', root_dir=HERE))",
            "ops/a.py": "",
        },
        "['__init__.py', 'a.py']",
    ),
    "plugins of which one differs": (
        {
            "__init__.py": "from .ops import FOUND",
            "ops/__init__.py": HERE + "FOUND = [m.name for m in pkgutil.iter_modules([HERE])]",
            "ops/a.py": "",
            "ops/b.py": "@",
            "ops/c/__init__.py": "",
        },
        "['a', 'b', 'c']",
    ),
    "a package that is listed": (
        {
            "__init__.py": HERE + "FOUND = sorted(os.listdir(HERE + '/ops'))",
            "ops/__init__.py": "",
            "ops/b.py": "@",
        },
        "['__init__.py', 'b.py']",
    ),
    "a shared source": (
        {
            "__init__.py": LOADS + "FOUND = open(os.path.join(HERE, 'jit', 'kernel.py')).read()",
            "jit/kernel.py": "text",
        },
        "text",
    ),
    "a source that differs": (
        {"__init__.py": HERE + "FOUND = open(HERE + '/_build.py').read()", "_build.py": "@"},
        "@",
    ),
    "data beside an extension, and beside the package": (
        {
            "__init__.py": HERE + "from . import _C as native\n"
            "places = HERE, os.path.dirname(native.__file__)\n"
            "FOUND = [open(place + '/data.json').read() for place in places]",
            "data.json": "1",
        },
        "['1', '1']",
    ),
    "data beside another module": (
        {
            "__init__.py": LOADS + "from . import ops\n"
            "FOUND = open(os.path.dirname(ops.__file__) + '/data.json').read()",
            "ops/__init__.py": "",
            "ops/data.json": "1",
        },
        "1",
    ),
}


@pytest.mark.parametrize("case", CASES)
def test_files_are_found_through_file(builds, case):
    files, found = CASES[case]
    merge(builds, files)
    assert {"demo/other/plain.py", "demo/other/big.bin"} <= set(builds.members)
    assert not {"other/plain.py", "other/big.bin"} & in_variant(builds)
    builds.unpack()
    printed = builds.under_each("import demo; print(demo.FOUND)")
    assert printed == [found.replace("@", major) for major in ("12", "13")]


def test_moving_everything_serves_code_that_cannot_be_read(builds):
    init = HERE + "FOUND = open(os.path.join(HERE, 'eman'[::-1])).read()"
    merge(builds, {"__init__.py": init, "name": "text"}, "--move", "**")
    builds.unpack()
    assert builds.under_each("import demo; print(demo.FOUND)") == ["text", "text"]


def test_an_ordinary_package_is_still_stored_once(builds):
    files = {
        "__init__.py": HERE + "CONFIGS = glob.glob(os.path.join(HERE, 'configs', '*.json'))\n"
        "MODULES = list(pkgutil.iter_modules(__path__))",
        "tools.py": "def is_source(name): return name.endswith('.py') and name != '__init__.py'",
        "version.py": "@",
        "configs/a.json": "",
    }
    merge(builds, files)
    assert in_variant(builds) == {"_C.so", "version.py"}


HEADERS = {"include/demo/api.h": '#include "detail/config.h"', "include/demo/detail/config.h": "@"}


@pytest.mark.parametrize(
    "folder", ["resources.files('demo') / 'include'", "pathlib.Path(__file__).parent / 'include'"]
)
def test_a_compiler_gets_all_headers_in_one_folder(builds, folder):
    init = f"import pathlib\nfrom importlib import resources\ndef get_include(): return {folder}"
    merge(builds, {"__init__.py": init, **HEADERS})
    builds.unpack()
    for major in ("12", "13"):
        include = builds.run("import demo; print(demo.get_include())", major)
        flags = ("-E", "-P", "-xc", f"-I{include}", "-include", "demo/api.h", "/dev/null")
        assert run("cc", *flags).stdout.strip() == major


def test_a_large_or_kept_folder_is_not_repeated(builds):
    large = {**HEADERS, "include/table.inc": random.Random(1).randbytes(5 << 20).hex()}
    merge(builds, large)
    assert "--move include" in builds.messages
    assert in_variant(builds) == {"_C.so", "include/demo/detail/config.h"}
    merge(builds, HEADERS, "--keep", "include/demo/api.h")
    assert in_variant(builds) == {"_C.so", "include/demo/detail/config.h"}


def test_another_wheel_finds_the_libraries_that_moved(builds):
    def files(major):
        inner = builds.library(major, "libinner.so", f"int inner(void) {{ return {major}; }}")
        code = "int inner(void); int helper(void) { return inner(); }"
        plugin = "__attribute__((constructor)) void start(void) { __builtin_trap(); }"
        return {
            "demo/__init__.py": "",
            "demo/lib/libinner.so": inner,
            "demo/lib/libbase.so": builds.library(major, "libbase.so", code, inner),
            "demo/lib/libplugin.so": builds.library(
                major, "libplugin.so", plugin + f"int m{major};"
            ),
        }

    builds.merge(builds.each(files))
    assert "`demo/lib/libinner.so` and 2 more moved" in builds.messages
    builds.unpack()
    flags = builds.folder / "built13/libbase.so", "-Wl,--disable-new-dtags,-rpath,$ORIGIN/demo/lib"
    builds.add("user.so", builds.module(13, *flags, name="user", value="helper()").read_bytes())
    by_path = "ctypes.CDLL(importlib.util.find_spec('user').origin).helper()"
    for call in ("__import__('user').major()", by_path):
        code = f"import ctypes, importlib.util, demo; print({call})"
        assert builds.under_each(code) == ["12", "13"]

    (builds.venv.site_packages / "demo/cu12/lib/libinner.so").unlink()
    assert "cannot open shared object file" in builds.failure("import demo, user", 12)


def test_a_moved_library_that_cannot_be_supplied_is_named(builds):
    def files(major):
        library = builds.folder / f"libbase{major}.so"
        run("cc", "-shared", "-xc", "-", "-o", library, input=f"int major = {major};")
        return {"demo/__init__.py": "", "demo/libbase.so": library}

    builds.merge(builds.each(files))
    assert "warning: `demo/libbase.so` moved" in builds.messages
