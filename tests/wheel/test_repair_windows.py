"""`warpwheel repair` of Windows wheels. test_windows_build.py imports such wheels under Wine."""

import ast
import re
import sys

import pytest
from support import only_wheel, run, write_files
from support.msvc import dll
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
    assert bundled == {"demo.libs/outer.dll", "demo.libs/Inner.dll"}
    assert members[f"demo/{MODULE}"] == built.read_bytes()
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
