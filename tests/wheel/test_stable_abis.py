"""The stable ABIs of Python and torch: what `check` refuses, and the floor that `repair` pins."""

import re
import sys
import sysconfig
from pathlib import Path

import pytest
from support import ROOT, only_wheel, run
from support.specimens import MACHINE, Checked, pack, windows_library
from support.wheels import link, read_wheel

TORCH = Path(sysconfig.get_path("platlib")) / "torch"
NEW_IN_2_10, NEW_IN_2_11 = "torch_call_dispatcher", "torch_from_blob"


def user_of(folder, *symbols, libraries=()):
    code = "".join(f"void {symbol}(void);" for symbol in symbols)
    code += "void PyInit__C(void) {" + "".join(f"{symbol}();" for symbol in symbols) + "}"
    return link(folder / "_C.so", code, *libraries, "-Wl,-rpath,$ORIGIN")


def abi3_wheel(folder, files, python="cp310"):
    return pack(folder, files, tag=f"{python}-abi3-linux_{MACHINE}")


def table(name):
    """{symbol: (major, minor)}"""
    text = (ROOT / f"data/stable_abi/{name}.txt").read_text()
    sections = re.findall(r"(?m)^(\d+)\.(\d+)\n((?:[^\d\n].*\n)+)", text)
    return {symbol: (int(x), int(y)) for x, y, symbols in sections for symbol in symbols.split()}


@pytest.mark.parametrize(
    ("symbol", "python", "fault"),
    [
        ("PyType_GetName", "cp310", "that of 3.11 does"),
        ("PyType_GetName", "cp311.cp39", "Python 3.9 does not have"),
        ("PyType_GetName", "cp311", None),
        ("_PyObject_GetDictPtr", "cp313", "`_PyObject_GetDictPtr`"),
        ("PyCode_Addr2Line", "cp313", "`PyCode_Addr2Line`"),
        ("_Py_Dealloc", "cp39", None),
        ("Pyramid_new", "cp39", None),
    ],
)
def test_abi3_is_audited_against_the_tags_python(warpwheel, tmp_path, symbol, python, fault):
    wheel = abi3_wheel(tmp_path, {"demo/_C.abi3.so": user_of(tmp_path, symbol)}, python)
    checked = Checked(warpwheel, wheel)
    assert checked.errors == ({"abi3-symbol"} if fault else set())
    assert not fault or fault in checked.says("abi3-symbol")


def test_the_libraries_of_an_abi3_wheel_are_audited_too(warpwheel, tmp_path):
    code = "void PyCell_New(void); void PyDemo_Make(void) { PyCell_New(); }"
    helper = link(tmp_path / "libhelper.so", code)
    module = user_of(tmp_path, "PyDemo_Make", libraries=[helper])
    wheel = abi3_wheel(tmp_path, {"demo/_C.abi3.so": module, "demo/libhelper.so": helper})
    text = Checked(warpwheel, wheel).says("abi3-symbol")
    assert "libhelper.so it needs `PyCell_New`" in text
    assert "PyDemo_Make" not in text


def test_another_package_may_have_names_like_pythons(warpwheel, tmp_path):
    other = link(tmp_path / "libother.so", "void PyOther_Make(void) {}")
    module = user_of(tmp_path, "PyOther_Make", "PyUnicode_AsUTF8", libraries=[other])
    text = Checked(warpwheel, abi3_wheel(tmp_path, {"demo/_C.so": module})).says("abi3-symbol")
    assert "PyUnicode_AsUTF8" in text
    assert "PyOther_Make" not in text


def test_a_python_beyond_the_table_is_not_judged(warpwheel, tmp_path):
    wheel = abi3_wheel(tmp_path, {"demo/_C.so": user_of(tmp_path, "PyList_Novel")}, "cp399")
    assert Checked(warpwheel, wheel).codes == {"not-judged"}


@pytest.mark.parametrize(("dll", "errors"), [("python3", set()), ("python312", {"abi3-symbol"})])
def test_abi3_on_windows_needs_the_unversioned_dll(warpwheel, tmp_path, dll, errors):
    windows_library(tmp_path, f"{dll}.dll", "__declspec(dllexport) void Py_IncRef(void) {}")
    code = "void Py_IncRef(void); __declspec(dllexport) void PyInit__C(void) { Py_IncRef(); }"
    module = windows_library(tmp_path, "_C.pyd", code, f"{dll}.lib")
    wheel = pack(tmp_path, {"demo/_C.pyd": module}, tag="cp310-abi3-win_amd64")
    assert Checked(warpwheel, wheel).errors == errors


def test_a_build_fails_outside_its_stable_abi(warpwheel, project):
    folder = project(
        {
            "pyproject.toml": '[project]\nname = "m"\nversion = "1"\n[[tool.warpwheel.extension]]\n'
            'name = "m"\nsources = ["m.c"]\nabi3 = "3.9"\n',
            "m.c": "void *PyType_GetName(int); void *PyInit_m(void) { return PyType_GetName(0); }",
        }
    )
    result = warpwheel("build", folder, "--python", sys.executable, status=1)
    assert "`PyType_GetName`" in result.stderr
    assert "[abi3-symbol]" in result.stderr


def test_the_table_for_torch_agrees_with_the_installed_one():
    listing = run("nm", "-D", "--defined-only", TORCH / "lib/libtorch_cpu.so").stdout
    exported = set(re.findall(r"(?m) ((?:aoti_)?torch_\w+)$", listing))
    since = table("torch")
    assert max(since[name] for name in exported) == (2, 11)
    header = (TORCH / "include/torch/csrc/stable/c/shim.h").read_text()
    blocks = re.findall(r"(?s)#if [^\n]*TORCH_VERSION_2_(\d+)_0(.*?)#endif // TORCH_FEA", header)
    assert blocks
    for minor, block in blocks:
        names = re.findall(r"AOTI_TORCH_EXPORT[^(]*?(\w+)\(", block)
        assert {since[name] for name in names} == {(2, int(minor))}


def torch_wheel(folder, symbols, stated):
    torch = link(folder / "torch/libtorch_cpu.so", "")
    fields = "".join(f"Requires-Dist: {line}\n" for line in stated)
    return pack(folder, {"demo/_C.so": user_of(folder, *symbols, libraries=[torch])}, fields=fields)


def pinned(warpwheel, wheel, *options):
    warpwheel("repair", wheel, "--pin", "-o", wheel.parent / "out", *options)
    repaired = only_wheel(wheel.parent / "out")
    metadata = read_wheel(repaired)["demo-1.0.dist-info/METADATA"].decode()
    return repaired, re.findall(r"(?m)^Requires-Dist: (.*)$", metadata)


@pytest.mark.parametrize(
    ("symbols", "stated", "expected"),
    [
        ([NEW_IN_2_10], [], ["torch>=2.10"]),
        ([NEW_IN_2_10, "aoti_torch_get_dim"], ["torch"], ["torch>=2.10"]),
        ([NEW_IN_2_10, NEW_IN_2_11], ["Torch>=2.10,<3"], ["Torch>=2.10,<3", "torch>=2.11"]),
        ([NEW_IN_2_10], ["torch>2.9"], ["torch>2.9", "torch>=2.10"]),
        ([NEW_IN_2_10], ["torch~=2.11"], ["torch~=2.11"]),
        ([NEW_IN_2_10], ['torch; extra == "a"'], ['torch>=2.10; extra == "a"']),
        ([NEW_IN_2_10], ['torch; extra == "a"', "torch"], ['torch; extra == "a"', "torch>=2.10"]),
        (["_ZN3c106detail14torchCheckFailEv"], ["torch>=2.4"], ["torch>=2.4", "torch==2.11.*"]),
    ],
)
def test_torch_is_pinned_as_check_asks(warpwheel, tmp_path, symbols, stated, expected):
    wheel = torch_wheel(tmp_path, symbols, stated)
    assert Checked(warpwheel, wheel, "--strict").passed == (stated == expected)
    repaired, lines = pinned(warpwheel, wheel, "--torch", "2.11.0+cu130")
    assert lines == expected
    assert Checked(warpwheel, repaired).codes == set()


def test_an_unknown_function_of_torch_gives_a_high_floor(warpwheel, tmp_path):
    major, minor = max(table("torch").values())
    floor = f"torch>={major}.{minor + 1}"
    wheel = torch_wheel(tmp_path, [NEW_IN_2_10, "torch_novel"], ["torch"])
    assert floor in Checked(warpwheel, wheel).says("torch-floor")
    assert pinned(warpwheel, wheel)[1] == [floor]
    assert pinned(warpwheel, wheel, "--torch", "3.4.1")[1] == ["torch>=3.4"]


def test_a_function_of_the_wheel_gives_no_floor(warpwheel, tmp_path):
    torch = link(tmp_path / "torch/libtorch_cpu.so", "")
    own = link(tmp_path / "libown.so", "void torch_own(void) {}")
    module = user_of(tmp_path, "torch_own", NEW_IN_2_10, libraries=[own, torch])
    wheel = pack(tmp_path, {"demo/_C.so": module, "demo/libown.so": own})
    assert pinned(warpwheel, wheel)[1] == ["torch>=2.10"]


def test_a_range_that_ends_below_the_floor_is_an_error(warpwheel, tmp_path):
    wheel = torch_wheel(tmp_path, [NEW_IN_2_10], ["torch==2.9.*"])
    result = warpwheel("repair", wheel, "--pin", "-o", tmp_path / "out", status=1)
    assert f"`{NEW_IN_2_10}`, which came with torch 2.10" in result.stderr
