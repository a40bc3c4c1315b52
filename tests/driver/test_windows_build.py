"""Builds by the Windows program under Wine, which are then imported in a Windows Python."""

import json
import shutil
import tarfile

import pytest
from support import only_wheel, run, wheel_names, write_files
from support.extensions import built_sources
from support.msvc import archive, dll, torch_files
from support.windows import MODULE, windows_demo
from support.wine import windows_program

pytestmark = pytest.mark.slow

LINKS_ONE = 'libraries = ["one"]\nlibrary-dirs = ["x/lib"]\n'


def add_library_one(folder):
    """In `x/bin`, with another DLL that it needs. Its function returns 2."""
    one = dll(folder / "x/bin/one.dll", ["one"], dll(folder / "x/bin/two.dll", ["two"]))
    (folder / "x/lib").mkdir()
    one.with_suffix(".lib").rename(folder / "x/lib/one.lib")


def test_a_module_builds_imports_and_rebuilds(windows, project):
    windows.compilers("14.39.33519", "14.44.35207")
    keys = LINKS_ONE + 'defines = [\'TEXT="a \\"b\\" $c %PATH% ^&"\']\n'
    folder = project(windows_demo(keys, "one"), name="a $b é & (c)")
    add_library_one(folder)

    said = windows.warpwheel("build", folder).stderr
    assert "including file" not in said and "warning" not in said
    wheel = only_wheel(folder / "dist")
    assert wheel.name == "demo-1.0-cp312-cp312-win_amd64.whl"
    assert "demo/_core.cp312-win_amd64.pyd" in wheel_names(wheel)
    assert any(name.startswith("demo.libs/two-") for name in wheel_names(wheel))
    windows.install(wheel)
    assert windows.answer() == '14.44.35207|a "b" $c %PATH% ^&|42'

    again = windows.warpwheel("build", folder)
    assert built_sources(again) == [] and "Linked" not in again.stderr
    shutil.rmtree(folder / "build")
    assert "2 reused" in windows.warpwheel("build", folder).stderr
    write_files(folder, {"csrc/text.h": '#undef TEXT\n#define TEXT "new"\n'})
    archive(folder / "x/lib/one.lib", "int one(void) { return 5; }")
    assert built_sources(windows.warpwheel("build", folder)) == ["csrc/module.c"]
    windows.install(wheel)
    assert windows.answer() == "14.44.35207|new|45"


def test_a_namespace_module_finds_the_dlls_of_other_packages(windows, project):
    """With the stable ABI, and with a flag that makes the compiles run unchanged."""
    windows.compilers("14.44.35207")
    keys = """
        abi3 = "3.10"
        c-flags = ["-clang:-fno-common"]
        libraries = ["c10", "cublas64_13"]
        library-dirs = ["x"]
    """
    folder = project(windows_demo(keys, "c10", "cublas", files={"demo/__init__.py": None}))
    c10 = dll(folder / "x/c10.dll", ["c10"])
    cublas = dll(folder / "x/cublas64_13.dll", ["cublas"])
    windows.warpwheel("build", folder)
    assert "Linked" not in windows.warpwheel("build", folder).stderr
    write_files(folder, {"csrc/text.h": '#define TEXT "new"\n'})
    windows.warpwheel("build", folder)
    wheel = only_wheel(folder / "dist")
    assert wheel.name == "demo-1.0-cp310-abi3-win_amd64.whl"
    assert "demo/_core.pyd" in wheel_names(wheel) and "demo/__init__.py" not in wheel_names(wheel)

    windows.install(wheel)
    write_files(windows.site, {"torch/lib/c10.dll": c10.read_bytes()})
    assert "DLL load failed" in windows.answer("demo._core", status=1)
    toolkit = write_files(windows.root / "toolkit", {f"bin/x64/{cublas.name}": cublas.read_bytes()})
    assert windows.answer("demo._core", env={"CUDA_PATH": toolkit}) == "14.44.35207|new|42"
    write_files(windows.site, {f"nvidia/cu13/bin/x86_64/{cublas.name}": cublas.read_bytes()})
    assert windows.answer("demo._core") == "14.44.35207|new|42"


@pytest.mark.parametrize("init", ["from demo._core import answer", None], ids=["package", "space"])
def test_a_merged_wheel_imports(windows, project, tmp_path, init):
    windows.compilers("14.44.35207")
    add_library_one(tmp_path / "project")
    for major, place in ((12, "cuda_runtime/bin"), (13, "cu13/bin/x86_64")):
        keys = f"""
            defines = ['TEXT="cu{major}"']
            libraries = ["cudart64_{major}", "one"]
            library-dirs = ["x/lib"]
        """
        folder = project(windows_demo(keys, "cudart", "one", files={"demo/__init__.py": init}))
        runtime = dll(folder / f"x/lib/cudart64_{major}.dll", ["cudart"])
        write_files(windows.site, {f"nvidia/{place}/{runtime.name}": runtime.read_bytes()})
        windows.warpwheel("build", folder, "-o", tmp_path / f"cu{major}")
    windows.warpwheel("merge", *sorted(tmp_path.glob("cu1?/*.whl")), "-o", tmp_path / "merged")
    windows.install(only_wheel(tmp_path / "merged"))
    for major in (12, 13):
        answer = windows.answer("demo._core", env={"WARPWHEEL_SELECT_CUDA": major})
        assert answer == f"14.44.35207|cu{major}|43"


def test_an_entry_point_is_exported_only_where_there_is_one(windows, project):
    windows.compilers("14.44.35207")
    folder = project(windows_demo())
    bare = MODULE.replace("PyMODINIT_FUNC", "PyObject *")

    def link_for(source):
        write_files(folder, {"csrc/module.c": source})
        said = windows.warpwheel("build", folder, "-v").stderr
        windows.install(only_wheel(folder / "dist"))
        return said

    link_for(bare)
    assert windows.answer() == "14.44.35207|plain|40"
    assert "Linked" not in link_for(bare)
    assert "-EXPORT" not in link_for(MODULE)
    assert "-EXPORT" not in link_for('const char *only_a_text = "PyInit__core";')


def test_a_changed_library_is_linked_however_it_was_named(windows, project):
    windows.compilers("14.44.35207")
    keys = 'link-flags = ["/libpath:a", "one.lib", "/DEFAULTLIB:b/two"]\n'
    pragma = {"csrc/pragma.c": '#pragma comment(lib, "three")\n'}
    folder = project(windows_demo(keys, "one", "two", "three", files=pragma))
    libraries = {"one": "a", "two": "b", "three": "c"}

    def write_library(name, value):
        (folder / libraries[name]).mkdir(exist_ok=True)
        archive(folder / libraries[name] / f"{name}.lib", f"int {name}(void) {{ return {value}; }}")

    def build():
        windows.warpwheel("build", folder, env={"LDFLAGS": "/LIBPATH:c"})
        windows.install(only_wheel(folder / "dist"))

    for name in libraries:
        write_library(name, 0)
    build()
    for count, name in enumerate(libraries, 1):
        write_library(name, 1)
        build()
        assert windows.answer() == f"14.44.35207|plain|{40 + count}"


def test_flags_are_spelled_for_cl(windows, project):
    windows.compilers("14.44.35207")
    keys = 'c-flags = ["-std=gnu11", "/Zi"]\ncxx-flags = ["-std=c++2a"]\n'
    modern = "static_assert(__cplusplus == 202002L);\n"
    folder = project(windows_demo(keys, files={"csrc/a.c++": modern, "csrc/b.C": modern}))
    assert "cannot be cached" not in windows.warpwheel("build", folder, "-v").stderr
    database = json.loads((folder / "build/warpwheel/compile_commands.json").read_text())
    commands = {entry["file"]: set(entry["arguments"]) for entry in database}
    assert {"-std:c11", "/Z7", "-FS"} <= commands["csrc/module.c"]
    assert {"-std:c++20", "-TP"} <= commands["csrc/a.c++"]
    assert any(folder.glob("build/**/module.pdb"))


def test_a_project_stays_on_the_drive_that_it_was_named_by(windows, project):
    """Wine takes the second drive for a view of the first, as Windows does one made by `subst`."""
    windows.compilers("14.44.35207")
    folder = project(windows_demo(), name="drive/project")
    drives = [windows.wine.prefix / "dosdevices" / name for name in ("s:", "t:")]
    try:
        for drive in drives:
            drive.symlink_to(folder.parent)
        windows.warpwheel("build", "T:\\project")
    finally:
        for drive in drives:
            drive.unlink(missing_ok=True)
    database = json.loads((folder / "build/warpwheel/compile_commands.json").read_text())
    assert database[0]["directory"] == "T:/project"


def test_commands_too_long_for_one_line(windows, project):
    windows.compilers("14.44.35207")
    folders = [f"x/{number} é {'long' * 30}" for number in range(300)]
    keys = f'libraries = ["one"]\nlibrary-dirs = {[*folders, "x/lib"]}\n'
    keys += f"include-dirs = {folders}\n"
    folder = project(windows_demo(keys, "one", files={f"{name}/empty": "" for name in folders}))
    add_library_one(folder)
    windows.warpwheel("build", folder)
    windows.install(only_wheel(folder / "dist"))
    assert windows.answer() == "14.44.35207|plain|42"


def test_an_sdist_is_made_and_built(windows, project, tmp_path):
    windows.compilers("14.44.35207")
    name = "demo/" + "long/" * 25 + "é日.txt"
    folder = project(windows_demo(files={name: "text"}))
    windows.warpwheel("build", "--sdist", folder)
    sdist = folder / "dist/demo-1.0.tar.gz"
    with tarfile.open(sdist) as members:
        assert f"demo-1.0/{name}" in members.getnames()
    windows.warpwheel("build", sdist, "-o", tmp_path / "out")
    windows.install(only_wheel(tmp_path / "out"))
    assert windows.answer() == "14.44.35207|plain|40"
    assert (windows.site / name).read_text() == "text"


def test_pip_makes_an_editable_install(windows, project, tmp_path):
    windows.compilers("14.44.35207")
    folder = project(windows_demo(LINKS_ONE, "one"))
    add_library_one(folder)
    windows.install_tool("pip")
    windows.python("-m", "venv", "--without-pip", tmp_path / "venv")
    python = tmp_path / "venv/Scripts/python.exe"
    links = ("-f", windows_program().parent, "-f", windows.conda / "wheels")
    env = {"WARPWHEEL_SYSTEM_ROOT": windows.root}
    windows.python("-m", "pip", "--python", python, "install", *links, "-e", folder, env=env)
    result = windows.wine.run(python, "-c", "import demo; print(demo.answer())")
    assert result.stdout.strip() == "14.44.35207|plain|42"


def test_a_cmake_step(windows, project):
    windows.compilers("14.44.35207")
    step = """
        [[tool.warpwheel.cmake]]
        name = "core"
        source = "core"
        install-to = "demo"
        define.CMAKE_TRY_COMPILE_TARGET_TYPE = "STATIC_LIBRARY"
        define.CMAKE_C_STANDARD_LIBRARIES = ""
        define.CMAKE_SHARED_LINKER_FLAGS = "/MANIFEST:NO"
    """
    lists = """
        cmake_minimum_required(VERSION 3.20)
        project(core C)
        add_library(one SHARED one.c)
        install(TARGETS one)
    """
    core = {"core/CMakeLists.txt": lists, "core/one.c": '#include "one.h"\n'}
    folder = project(windows_demo('uses = ["step:core/one"]', "one", files=core, before=step))
    for value in (1, 2):
        code = f"__declspec(dllexport) int one(void) {{ return {value}; }}\n"
        write_files(folder, {"core/one.h": code})
        windows.warpwheel("build", folder)
        windows.install(only_wheel(folder / "dist"))
        assert windows.answer() == f"14.44.35207|plain|{40 + value}"


def test_a_setup_py_gets_the_toolset(windows, project):
    windows.compilers("14.44.35207")
    windows.install_tool("setuptools")
    setup = """
        from setuptools import Extension, setup
        module = Extension("demo._core", ["csrc/module.c", "csrc/number.cpp"])
        setup(name="demo", version="1.0", packages=["demo"], ext_modules=[module])
    """
    folder = project(windows_demo(files={"setup.py": setup, "pyproject.toml": None}))
    windows.warpwheel("build", folder)
    windows.install(only_wheel(folder / "dist"))
    assert windows.answer() == "14.44.35207|plain|40"


def test_a_crates_shim(windows, project, tmp_path):
    windows.compilers("14.44.35207")
    manifest = '[package]\nname = "demo"\n[package.metadata.warpwheel]\ntorch = "2.11"\n'
    files = {"shim.cpp": '#include "a.h"\n', "a.h": 'extern "C" int shim() { return 1; }\n'}
    folder = project({"Cargo.toml": manifest + 'sources = ["shim.cpp", "*.obj"]\n', **files})
    run("clang", "--target=x86_64-windows-msvc", "-c", "-xc", "/dev/null", "-o", tmp_path / "empty")
    for number in range(300):  # more than a command line holds
        shutil.copy(tmp_path / "empty", folder / f"{number}{'long' * 15}.obj")
    env = {
        "CARGO_MANIFEST_DIR": folder,
        "CARGO_PKG_NAME": "demo",
        "OUT_DIR": tmp_path / "out",
        "TARGET": "x86_64-pc-windows-msvc",
        "LIBTORCH": torch_files(tmp_path / "libtorch", "2.11.0+cu128", "12.8"),
    }
    lines = windows.warpwheel("cargo", env=env).stdout.splitlines()
    assert "cargo:rustc-link-lib=static=demo_shim" in lines
    assert "cargo:rustc-link-arg=-INCLUDE:?warp_size@cuda@at@@YAHXZ" in lines
    assert any(line.startswith("cargo:rerun-if-changed=") and "a.h" in line for line in lines)
    library = tmp_path / "out/warpwheel/demo_shim.lib"
    assert " T shim" in run("nm", library).stdout
    assert len(run("ar", "t", library).stdout.splitlines()) == 301
