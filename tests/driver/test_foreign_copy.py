"""The copy in which another backend runs gives pip's wheel, and leaves the user's files alone."""

import os
import shutil
import sys
import tarfile
import zipfile

import pytest
from support import only_wheel, run, write_files
from support.releases import commit, matrix

LARGE = 3 << 20


def setup_py(before="", keys="packages=['pkg']"):
    return (
        "import glob, os, pathlib, subprocess\nfrom setuptools import Extension, setup\n"
        f"{before}\nsetup(name='pkg', version='1', {keys})\n"
    )


def contents(folder):
    with zipfile.ZipFile(only_wheel(folder)) as wheel:
        return {name: wheel.read(name) for name in wheel.namelist() if ".dist-info/" not in name}


@pytest.fixture
def build(warpwheel, tmp_path):
    def build_with(folder):
        shutil.rmtree(tmp_path / "ours", ignore_errors=True)
        warpwheel("build", folder, "--python", sys.executable, "-o", tmp_path / "ours")
        return contents(tmp_path / "ours")

    return build_with


@pytest.fixture
def pip_wheel(tmp_path):
    def build_with(folder):
        flags = ("--no-build-isolation", "--no-deps", "-w", tmp_path / "theirs")
        run(sys.executable, "-m", "pip", "wheel", *flags, folder)
        return contents(tmp_path / "theirs")

    return build_with


SKBUILD = {
    "pyproject.toml": """
        [build-system]
        requires = ["scikit-build-core"]
        build-backend = "scikit_build_core.build"
        [project]
        name = "pkg"
        version = "1"
        [tool.scikit-build]
        wheel.cmake = false
    """
}
SETUPTOOLS = {"setup.py": setup_py(keys="packages=['pkg'], package_data={'': ['**/*']}")}


@pytest.mark.parametrize("backend", [SETUPTOOLS, SKBUILD])
def test_the_wheel_holds_what_pips_does(project, build, pip_wheel, backend):
    tracked = {"pkg/__init__.py": "", "pkg/t/pyvenv.cfg": "a", "pkg/t/CMakeCache.txt": "b"}
    files = {f"python/{name}": text for name, text in {**backend, **tracked}.items()}
    top = commit(project({**files, ".gitignore": "*.bin\n_version.py"}))
    folder = write_files(top / "python", {"pkg/w.bin": b"w" * LARGE, "pkg/_version.py": "v"})
    outside = project({"a.txt": "a", "deep/b.txt": "b"}, "outside")
    (folder / "pkg/a.txt").symlink_to(outside / "a.txt")
    (folder / "pkg/linked").symlink_to("../../../outside/deep")
    ours = build(folder)
    assert ours == pip_wheel(folder)
    assert {*tracked, "pkg/a.txt", "pkg/linked/b.txt"} <= set(ours)


def test_a_prebuilt_module_is_packed_and_an_old_one_is_built_again(project, build, tmp_path):
    extension = "Extension('pkg.own', ['own.c'], py_limited_api=True)"
    keys = f"packages=['pkg'], package_data={{'': ['*.so']}}, ext_modules=[{extension}]"
    source = "char text[] = 'TEXT'; void *PyInit_own(void) { return text; }".replace("'", '"')
    files = {"setup.py": setup_py(keys=keys), "pkg/__init__.py": "", "own.c": source}
    folder = project({**files, "old.c": source.replace("TEXT", "STALE")})
    run("cc", "-shared", "-fPIC", "old.c", "-o", "pkg/own.abi3.so", cwd=folder)
    run(
        "cc",
        "-shared",
        "-fPIC",
        "old.c",
        "-DPyInit_own=PyInit_given",
        "-o",
        "pkg/given.abi3.so",
        cwd=folder,
    )
    ours = build(folder)
    assert b"STALE" in ours["pkg/given.abi3.so"]
    assert b"STALE" not in ours["pkg/own.abi3.so"]


def test_large_ignored_data_takes_no_room(project, build, monkeypatch):
    measure = """
files = (os.path.join(d, f) for d, _, names in os.walk(os.environ['TMPDIR']) for f in names)
open('pkg/size.py', 'w').write(str(sum(os.lstat(f).st_size for f in files)))
"""
    monkeypatch.setenv("TMPDIR", str(project({"empty": ""}, "tmp")))
    keys = "packages=__import__('setuptools').find_packages(exclude=['data']), description='a data'"
    files = {
        "setup.py": setup_py(measure, keys),
        "pkg/__init__.py": "",
        ".gitignore": "data\n*.pt\nsets",
    }
    folder = commit(project(files))
    write_files(folder, {f"data/{number}": b"0" * 500_000 for number in range(60)})
    write_files(folder, {"model.pt": b"0" * 4 * LARGE, "train.py": "load('model.pt')"})
    (folder / "sets").symlink_to(project({"all.csv": b"0" * 4 * LARGE}, "datasets"))
    assert int(build(folder)["pkg/size.py"]) < 10_000_000


@pytest.mark.parametrize(
    ("keys", "manifest"),
    [
        ("data_files=[('share', glob.glob('sets/*'))]", ""),
        ("data_files=[('share', glob.glob('*/*.pt'))]", ""),
        ("data_files=[('share', [f for f in glob.glob('*/*') if f.endswith('.pt')])]", ""),
        ("package_data={'': ['*/*']}", ""),
        ("include_package_data=True", "graft pkg"),
    ],
)
def test_large_ignored_data_that_pip_packs_is_packed(project, build, pip_wheel, keys, manifest):
    script = setup_py(keys=f"packages=['pkg'], {keys}")
    files = {"setup.py": script, "pkg/__init__.py": "", "MANIFEST.in": manifest}
    folder = commit(project({**files, ".gitignore": "sets"}))
    write_files(folder, {"sets/w.pt": b"w" * LARGE})
    if "data_files" not in keys:
        (folder / "pkg/linked").symlink_to("../sets")
    ours = build(folder)
    assert ours == pip_wheel(folder)
    assert b"w" * LARGE in ours.values()


@pytest.mark.parametrize(
    "statement",
    [
        "shutil.copy(FILE, 'pkg/w')",
        "os.path.exists(FILE) and shutil.copy(FILE, 'pkg/w')",
        "[shutil.copy(f, 'pkg/w') for f in glob.glob(os.path.abspath(DIR) + '/*/*')]",
        "[shutil.copy(f, 'pkg/w') for f in pathlib.Path(DIR).rglob('w*')]",
        "[shutil.copy(f, 'pkg/w') for f in pathlib.Path(FILE).parent.iterdir()]",
        "[shutil.copy(d + '/' + f, 'pkg/w') for d, _, names in os.walk(DIR) for f in names]",
        "[shutil.copy(f.path, 'pkg/w') for f in os.scandir(os.path.dirname(FILE))]",
        "subprocess.run(['find', DIR, '-type', 'f', '-exec', 'cp', '{}', 'pkg/w', ';'])",
    ],
)
def test_large_ignored_data_that_a_script_works_out_is_there(project, build, statement):
    names = (
        "import shutil\nDIR = 'stes'[::-1]\nFILE = DIR + '/' + 'peed'[::-1] + '/' + 'tp.1w'[::-1]"
    )
    script = setup_py(f"{names}\n{statement}", "packages=['pkg'], package_data={'pkg': ['w']}")
    folder = commit(project({"setup.py": script, "pkg/__init__.py": "", ".gitignore": "sets"}))
    write_files(folder, {"sets/deep/w1.pt": b"w" * LARGE})
    assert build(folder)["pkg/w"] == b"w" * LARGE


def test_no_write_reaches_the_users_files(project, build, tmp_path):
    writes = """
targets = 'pkg/v.py linked/a linked/new gone data/n* ???????/*/*'
subprocess.run(f'for f in {targets}; do echo made >$f; done', shell=True)
for name in glob.glob('data/?.pt') + glob.glob('linked/*.pt') + ['alias']:
    with open(name, 'ab') as file:
        file.write(b'more')
    assert os.path.getsize(name) > 1 << 20
"""
    large = dict.fromkeys(("data/a.pt", "data/other.pt", "data/named.pt"), b"0" * LARGE)
    large["unnamed/deep/file"] = b"0" * LARGE
    files = {"setup.py": setup_py(writes), "pkg/__init__.py": "", ".gitignore": "data\nunnamed"}
    folder = commit(project({**files, **large}))
    outside = project({"v.py": "mine", "folder/a": "mine", "folder/b.pt": b"0" * LARGE}, "outside")
    links = {
        "pkg/v.py": "../../outside/v.py",
        "linked": outside / "folder",
        "alias": "data/other.pt",
    }
    for name, target in {**links, "gone": outside / "gone", "pkg/up": ".."}.items():
        (folder / name).symlink_to(target)

    def snapshot():
        paths = [*outside.rglob("*"), *folder.glob("data/*"), folder / "unnamed/deep/file"]
        return {path: path.read_bytes() for path in paths if path.is_file()}

    before = snapshot()
    assert build(folder)["pkg/v.py"] == b"made\n"
    assert snapshot() == before


@pytest.mark.parametrize("in_git", [False, True])
@pytest.mark.parametrize(
    "source",
    [
        "path = '../../src/a.c'",
        "path = os.path.join(os.pardir, os.pardir, 'src', 'a.c')",
        "path = str(pathlib.Path(__file__).resolve().parents[2] / 'src' / 'a.c')",
        "here = os.path.dirname(os.path.abspath(__file__))\n"
        "root = os.path.dirname(os.path.dirname(here))\npath = f'{root}/src/a.c'",
        "path = 'linked/a.c'",
    ],
)
def test_sources_above_the_project_are_found(project, build, source, in_git):
    script = setup_py(source, "ext_modules=[Extension('m', [path])], packages=[]")
    top = project({"bindings/py/setup.py": script})
    (top / "bindings/py/linked").symlink_to("../../src")
    if in_git:
        commit(top)
    module = '#include "../include/a.h"\nchar text[] = TEXT; void *PyInit_m(void) { return text; }'
    write_files(top, {"src/a.c": module, "include/a.h": '#define TEXT "from above"'})
    (binary,) = build(top / "bindings/py").values()
    assert b"from above" in binary


def test_neighbours_that_nothing_names_are_not_copied(project, build):
    script = setup_py(
        "open('pkg/seen.py', 'w').write(' '.join(sorted(os.listdir('..'))))  # 'near'"
    )
    top = project({"py/setup.py": script, "py/pkg/__init__.py": "", "near/a": "", "far/a": ""})
    assert build(top / "py")["pkg/seen.py"] == b"near py"


def test_a_matrix_notices_a_change_behind_a_link(project, warpwheel):
    files = {"setup.py": setup_py(), "pkg/__init__.py": "", "pyproject.toml": matrix()}
    folder = project(files)
    (folder / "pkg/v.py").symlink_to("../../outside/v.py")
    for text in ("one", "two"):
        project({"v.py": text}, "outside")
        warpwheel("build", folder, "--python", sys.executable)
        assert contents(folder / "dist")["pkg/v.py"] == text.encode()


@pytest.mark.parametrize(
    ("name", "source", "command"),
    [
        ("a.c", '#include "OUTSIDE"', "$CC -shared a.c"),
        ("a.c", '#include "OUTSIDE"', "gcc -c a.c"),
        ("a.c", '#include "OUTSIDE"', "/usr/bin/cc -c a.c"),
        ("a.s", '.incbin "OUTSIDE"', "as a.s"),
        ("a.in", '.incbin "OUTSIDE"', "cp a.in made.S && $CC -c made.S"),
    ],
)
def test_a_matrix_notices_what_any_compile_reads(
    project, warpwheel, tmp_path, name, source, command
):
    before = f"assert not os.system('{command} -o out && strings out >pkg/seen.py')"
    script = setup_py(before, f"packages=['pkg'], has_ext_modules=lambda: {command[0] == '/'}")
    files = {"setup.py": script, "pkg/__init__.py": "", "pyproject.toml": matrix()}
    folder = project({**files, name: source.replace("OUTSIDE", f"{tmp_path}/outside/v.h") + "\n"})
    for text in ("first", "second"):
        project({"v.h": f'char text[] = "{text}";'}, "outside")
        warpwheel("build", folder, "--python", sys.executable)
        assert text.encode() in contents(folder / "dist")["pkg/seen.py"]


@pytest.mark.parametrize(
    "read",
    [
        "open('OUTSIDE' + '/v.py').read()",
        "__import__('v').TEXT",
        "os.popen('cat OUTSIDE/v.py').read()",
    ],
)
def test_a_matrix_notices_what_the_script_reads(project, warpwheel, tmp_path, read):
    before = f"os.sys.path.append('OUTSIDE'); open('pkg/seen.py', 'w').write({read})"
    script = setup_py(before.replace("OUTSIDE", str(tmp_path / "outside")))
    folder = project({"setup.py": script, "pkg/__init__.py": "", "pyproject.toml": matrix()})
    for text in ("first", "second"):
        project({"v.py": f"TEXT = '{text}'"}, "outside")
        warpwheel("build", folder, "--python", sys.executable)
        assert text.encode() in contents(folder / "dist")["pkg/seen.py"]
    assert "Reusing" in warpwheel("build", folder, "--python", sys.executable).stderr


def test_an_sdist_holds_linked_data_as_a_file(project, warpwheel):
    files = {"setup.py": setup_py(), "pkg/__init__.py": "", ".gitignore": "*.bin"}
    folder = commit(project({**files, "MANIFEST.in": "graft pkg", "pkg/w.bin": os.urandom(LARGE)}))
    warpwheel("build", folder, "--sdist", "--python", sys.executable)
    with tarfile.open(folder / "dist/pkg-1.tar.gz") as archive:
        assert archive.getmember("pkg-1/pkg/w.bin").size == LARGE
