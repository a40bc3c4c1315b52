"""`warpwheel repair` of Windows wheels. test_windows_build.py imports such wheels under Wine."""

import ast
import re
import sys

import pytest
from support import only_wheel, run, write_files
from support.msvc import coff_object, dll
from support.specimens import Checked
from support.wheels import make_wheel, read_wheel

TAG = "cp312-cp312-win_amd64"
MODULE = "_C.cp312-win_amd64.pyd"


@pytest.fixture
def repair(warpwheel, tmp_path):
    def repair_files(files, *flags):
        wheel = make_wheel(tmp_path / "in", files, tag=TAG)
        warpwheel("repair", wheel, "-o", tmp_path / "out", *flags)
        return read_wheel(only_wheel(tmp_path / "out"))

    return repair_files


def module(tmp_path, *needs):
    return dll(tmp_path / "module/_C.pyd", ["PyInit__C"], *needs)


def named(tmp_path, name, *needs):
    return dll(tmp_path / "bin" / f"{name}.dll", [name.lower()], *needs)


def folders(source):
    return set(re.findall(r'^    b"(.*)",$', source.decode("latin-1"), re.M))


def test_bundles_only_what_nothing_provides(warpwheel, repair, tmp_path):
    provided = ("KERNEL32", "python312", "nvcuda", "cublas64_12", "c10", "Theirs")
    outer = named(tmp_path, "outer", named(tmp_path, "Inner"))
    built = module(tmp_path, outer, *(named(tmp_path, name) for name in provided))
    (tmp_path / "bin/Inner.dll").rename(tmp_path / "bin/inner.DLL")
    flags = ("-L", tmp_path / "bin", "--exclude", "theirs.dll", "--pin")
    members = repair({"demo/__init__.py": "", f"demo/{MODULE}": built}, *flags)
    bundled = {name for name in members if name.startswith("demo.libs/")}
    first, *others = imports(tmp_path, members[f"demo/{MODULE}"])
    (second,) = imports(tmp_path, members[f"demo.libs/{first}"])
    assert re.fullmatch(r"outer-[0-9a-f]{8}\.dll Inner-[0-9a-f]{8}\.dll", f"{first} {second}")
    assert bundled == {f"demo.libs/{first}", f"demo.libs/{second}"}
    assert others == [f"{name}.dll" for name in provided]
    assert folders(members["demo/__init__.py"]) >= {"demo.libs", "torch/lib", "nvidia/*/bin"}
    assert b"Requires-Dist: nvidia-cublas-cu12" in members["demo-1.0.dist-info/METADATA"]
    once = only_wheel(tmp_path / "out")
    warpwheel("repair", once, "-o", tmp_path / "again", *flags)
    assert only_wheel(tmp_path / "again").read_bytes() == once.read_bytes()


def test_a_missing_dll_is_named(warpwheel, tmp_path):
    files = {f"demo/{MODULE}": module(tmp_path, named(tmp_path, "lost"))}
    write_files(tmp_path, {"bin/lost.dll": "not a library"})
    wheel = make_wheel(tmp_path, files, tag=TAG)
    said = warpwheel("repair", wheel, "-L", tmp_path / "bin", "-o", tmp_path / "out", status=1)
    assert "needs `lost.dll`" in said.stderr and "--exclude lost.dll" in said.stderr
    assert not list(tmp_path.glob("out/*"))


def test_a_dll_beside_its_module_needs_no_hook(repair, tmp_path):
    helper = named(tmp_path, "helper")
    files = {"demo/__init__.py": "x = 1\n", f"demo/{MODULE}": module(tmp_path, helper)}
    assert repair({**files, "demo/helper.dll": helper})["demo/__init__.py"] == b"x = 1\n"


def test_each_copy_of_a_module_keeps_to_its_own_dlls(repair, tmp_path):
    helper = named(tmp_path, "helper")
    parts = {"__init__.py": "", MODULE: module(tmp_path, helper), "lib/helper.dll": helper}
    files = {f"demo/{side}/{name}": data for side in "ab" for name, data in parts.items()}
    members = repair({"demo/__init__.py": "", **files})
    assert [folders(members[f"demo/{side}/__init__.py"]) for side in "ab"] == [
        {"demo/a/lib"},
        {"demo/b/lib"},
    ]
    assert members["demo/__init__.py"] == b""


def test_a_namespace_stays_one(repair, tmp_path):
    built = module(tmp_path, named(tmp_path, "c10"))
    shared = b"__path__ = __import__('pkgutil').extend_path(__path__, __name__)\n"
    files = {f"{folder}{MODULE}": built for folder in ("", "ns/", "old/", "ns/pkg/")}
    members = repair({**files, "old/__init__.py": shared, "ns/pkg/__init__.py": ""})
    hooked = {name for name, data in members.items() if name.endswith(".py") and folders(data)}
    assert hooked == {f"{folder}/__init__.py" for folder in ("_C", "ns/_C", "old/_C", "ns/pkg")}
    assert "ns/__init__.py" not in members


@pytest.mark.parametrize(
    "source",
    [
        b'"""Doc.\n\nimport x\n"""\nfrom __future__ import (\n    annotations,  # )\n)\nx = 1\n',
        b"\xef\xbb\xbf# a comment\r\nr'''Doc.'''\r\nfrom __future__ import \\\r\n annotations\r\n",
        b"#!python\n# coding: latin-1\n('caf\xe9'\n ' \\' ')\nfrom __future__ import division",
        b"\xef\xbb\xbfimport os\n",
        b"# no code",
    ],
)
def test_the_hook_leaves_a_file_its_meaning(repair, tmp_path, source):
    built = module(tmp_path, named(tmp_path, "c10"))
    hooked = repair({"demo/__init__.py": source, f"demo/{MODULE}": built})["demo/__init__.py"]
    assert folders(hooked) == {"torch/lib"}
    assert ast.get_docstring(ast.parse(hooked)) == ast.get_docstring(ast.parse(source))
    write_files(tmp_path, {"before.py": source, "after.py": hooked})
    same = "import before, after; assert vars(before).keys() == vars(after).keys()"
    run(sys.executable, "-c", same, cwd=tmp_path)


def imports(tmp_path, data):
    (tmp_path / "read.dll").write_bytes(data)
    listed = run("llvm-readobj", "--coff-imports", "--coff-basereloc", tmp_path / "read.dll").stdout
    return re.findall(r"Name: (.*)", listed)


def with_linker(path, minor):
    data = bytearray(path.read_bytes())
    data[int.from_bytes(data[60:64], "little") + 27] = minor
    path.write_bytes(data)
    return path


def runtime_user(tmp_path):
    """A module, which returns 7, and the DLLs below it."""
    runtime = named(tmp_path, "MSVCP140")
    parts = named(tmp_path, "msvcp140_1", runtime), named(tmp_path, "helper", runtime)
    return module(tmp_path, runtime, *parts, named(tmp_path, "vcruntime140"))


def test_the_cxx_runtime_is_bundled_under_a_name_of_its_own(warpwheel, repair, tmp_path):
    files = {"demo/__init__.py": "", f"demo/{MODULE}": runtime_user(tmp_path)}
    members = repair(files, "-L", tmp_path / "bin")
    runtime, addition, helper, other = imports(tmp_path, members[f"demo/{MODULE}"])
    assert re.fullmatch(r"msvcp140-[0-9a-f]{8}\.dll", runtime)
    assert other == "vcruntime140.dll"
    assert members[f"demo.libs/{runtime}"] == (tmp_path / "bin/MSVCP140.dll").read_bytes()
    for user in (addition, helper):
        assert imports(tmp_path, members[f"demo.libs/{user}"]) == [runtime]
    assert folders(members["demo/__init__.py"]) == {"demo.libs"}
    once = only_wheel(tmp_path / "out")
    assert not Checked(warpwheel, once).findings
    assert "Redistributable" in Checked(warpwheel, only_wheel(tmp_path / "in")).says(
        "library-elsewhere"
    )
    warpwheel("repair", once, "-L", tmp_path / "bin", "-o", tmp_path / "again")
    assert only_wheel(tmp_path / "again").read_bytes() == once.read_bytes()


def program(path, library):
    """Exits with what the module's function returns."""
    text = "int PyInit__C(void); int start(void) { return PyInit__C(); }"
    code = coff_object(path.with_suffix(".obj"), text)
    flags = ("/entry:start", "/subsystem:console", f"/out:{path}")
    run("lld-link", *flags, code, library.with_suffix(".lib"))
    return path


@pytest.mark.slow
def test_wine_loads_the_edited_binaries(repair, tmp_path, wine):
    built = runtime_user(tmp_path)
    members = repair({"demo/__init__.py": "", "demo/_C.pyd": built}, "-L", tmp_path / "bin")
    files = {name.rpartition("/")[2]: data for name, data in members.items()}
    files["vcruntime140.dll"] = (tmp_path / "bin/vcruntime140.dll").read_bytes()
    folder = write_files(tmp_path / "run", files)
    wine.run(
        program(folder / "main.exe", built), env={"WINEDLLOVERRIDES": "vcruntime140=n"}, status=7
    )


def test_a_runtime_older_than_the_linker_is_passed_over(warpwheel, repair, tmp_path):
    old = with_linker(named(tmp_path, "msvcp140"), 39)
    new = with_linker(named(tmp_path / "new", "msvcp140"), 40)
    files = {"demo/__init__.py": "", f"demo/{MODULE}": with_linker(module(tmp_path, old), 44)}
    assert new.read_bytes() in repair(files, "-L", old.parent, "-L", new.parent).values()
    wheel = only_wheel(tmp_path / "in")
    said = warpwheel("repair", wheel, "-L", old.parent, "-o", tmp_path / "none").stderr
    assert "must install the Visual C++ Redistributable" in said and "Bundled" not in said


def test_a_program_keeps_the_systems_runtime(repair, tmp_path):
    built = module(tmp_path, named(tmp_path, "msvcp140"))
    files = {"demo/_C.pyd": built, "demo/tool.exe": program(tmp_path / "tool.exe", built)}
    members = repair({"demo/__init__.py": "", **files}, "-L", tmp_path / "bin")
    assert members["demo/_C.pyd"] == built.read_bytes()


def test_torchs_runtimes_are_shared_with_it(warpwheel, repair, tmp_path):
    helper = named(tmp_path, "helper", named(tmp_path, "libiomp5md"))
    built = module(tmp_path, helper, named(tmp_path, "c10"), named(tmp_path, "msvcp140"))
    files = {"demo/__init__.py": "", f"demo/{MODULE}": built, "demo/helper.dll": helper}
    members = repair(files, "-L", tmp_path / "bin")
    assert not [name for name in members if name.startswith("demo.libs/")]
    assert folders(members["demo/__init__.py"]) == {"torch/lib"}
    assert Checked(warpwheel, only_wheel(tmp_path / "out")).passed


def test_rocms_folders_are_registered(repair, tmp_path):
    built = module(tmp_path, named(tmp_path, "hipblas"), named(tmp_path, "rocfft"))
    hook = repair({"demo/__init__.py": "", f"demo/{MODULE}": built})["demo/__init__.py"]
    assert folders(hook) == {"_rocm_sdk_*/bin"} and b"HIP_PATH" in hook


def checked(warpwheel, tmp_path, need, tag=TAG, file="_C.pyd"):
    needed = dll(tmp_path / "bin" / need, ["function"])
    return Checked(warpwheel, make_wheel(tmp_path, {file: module(tmp_path, needed)}, tag=tag))


@pytest.mark.parametrize(
    "need", ["WLDAP32.dll", "dxcore.dll", "WINSPOOL.DRV", "vcruntime140_1.dll"]
)
def test_check_knows_what_windows_and_python_bring(warpwheel, tmp_path, need):
    assert not checked(warpwheel, tmp_path, need).findings


@pytest.mark.parametrize(
    "need", ["MSVCP140D.dll", "vcruntime140_1d.dll", "ucrtbased.dll", "libomp140.x86_64.dll"]
)
def test_a_developers_dll_is_neither_passed_nor_bundled(warpwheel, tmp_path, need):
    assert "developer's tools" in checked(warpwheel, tmp_path, need).says("library-missing")
    said = warpwheel("repair", only_wheel(tmp_path), "-L", tmp_path / "bin", status=1).stderr
    assert "developer's tools" in said


@pytest.mark.parametrize(
    ("tag", "file", "need", "passes"),
    [
        ("cp312-cp312", "_C.pyd", "python312.dll", True),
        ("cp312-cp312", MODULE, "python3.dll", True),
        ("cp310-abi3", "_C.pyd", "python3.dll", True),
        ("cp314-cp314t", "_C.cp314t-win_amd64.pyd", "python314t.dll", True),
        ("cp315-abi3.abi3t", "_C.pyd", "python3t.dll", True),
        ("cp312-cp312", MODULE, "PYTHON311.dll", False),
        ("cp312-cp312", "_C.pyd", "python312_d.dll", False),
        ("cp312-abi3", "_C.pyd", "python312.dll", False),
        ("cp314-cp314t", "_C.pyd", "python314.dll", False),
        ("cp314-cp314t", "_C.pyd", "python3.dll", False),
        ("py3-none", "_C.pyd", "python312.dll", False),
    ],
)
def test_pythons_dll_must_be_the_tags(warpwheel, tmp_path, tag, file, need, passes):
    result = checked(warpwheel, tmp_path, need, f"{tag}-win_amd64", file)
    assert result.errors == (
        set() if passes else {"abi3-symbol" if "abi3" in tag else "tag-python"}
    )
