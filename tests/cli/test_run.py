"""`run`, `env` and `warpwheel.jit`: any command's compiles go through `cc`."""

import os
import shutil
import signal
import sys
import tarfile
from pathlib import Path

import pytest
from support import ROOT, gpu_images, run, write_files

MAIN_C = "#include <stdio.h>\nint main(void) { puts(__FILE__); return 0; }\n"
KERNEL = "__global__ void fill(int *out) { *out = 42; }\n"
TWO_GPUS = ["-gencode=arch=compute_80,code=sm_80", "-gencode=arch=compute_90,code=sm_90"]
CMAKE_LISTS = "cmake_minimum_required(VERSION 3.18)\nproject(p C)\nadd_executable(main main.c)\n"
IN_SHELL = 'eval "$("$0" env)" && eval "$("$0" env)" && exec "$@"'
LOAD_INLINE = """
from torch.utils.cpp_extension import load_inline
{prelude}
kernel = "__global__ void fill(int *out) {{ *out = 42; }} int answer() {{ return 42; }}"
binding = '''#include <Python.h>
int answer();
static PyModuleDef module = {{PyModuleDef_HEAD_INIT, "demo"}};
PyMODINIT_FUNC PyInit_demo() {{
    PyObject *made = PyModule_Create(&module);
    PyModule_AddIntConstant(made, "answer", answer());
    return made;
}}'''
print(load_inline("demo", binding, kernel, no_implicit_headers=True).answer)
"""


class Spy:
    """A `cc`, `c++` and `gcc` on `PATH` that note each object that they really compile."""

    def __init__(self, folder):
        self.log = folder / "compiles"
        for name in ("cc", "c++", "gcc"):
            script = (
                f'#!/bin/sh\ncase " $* " in *" -### "*) ;; *" -c "*) echo >>"{self.log}" ;; esac\n'
                f'exec {shutil.which(name)} "$@"\n'
            )
            write_files(folder, {name: script})

    def take_count(self):
        count = len(self.log.read_text()) if self.log.exists() else 0
        self.log.unlink(missing_ok=True)
        return count


@pytest.fixture
def spy(tmp_path, monkeypatch):
    made = Spy(tmp_path / "spy")
    monkeypatch.setenv("PATH", str(tmp_path / "spy"), prepend=os.pathsep)
    return made


def mentions_of_us(warpwheel, folder):
    ours = [os.environ["WARPWHEEL_HOME"], os.environ["WARPWHEEL_CACHE_DIR"], str(warpwheel.path)]
    files = (path for path in Path(folder).rglob("*") if path.is_file())
    return [path for path in files if any(text.encode() in path.read_bytes() for text in ours)]


def test_the_status_the_streams_and_the_signals_are_the_commands(warpwheel):
    script = 'cat; echo "$1" >&2; exit 7'
    result = warpwheel("run", "--", "sh", "-c", script, "sh", "--help", input="in", status=7)
    assert (result.stdout, result.stderr) == ("in", "--help\n")
    warpwheel("run", "sh", "-c", "kill -INT $$; sleep 5", status=-signal.SIGINT)


def test_a_command_that_cannot_start(warpwheel, tmp_path):
    assert "no program `nonesuch`" in warpwheel("run", "nonesuch", status=127).stderr
    warpwheel("run", write_files(tmp_path, {"notes": "text"}) / "notes", status=126)
    assert "`--arch`" in warpwheel("run", "--arch", "8.x", "true", status=2).stderr


def test_a_script_without_a_first_line_runs_as_under_a_shell(warpwheel, tmp_path):
    script = tmp_path / "script"
    script.write_text("echo ran\n")
    script.chmod(0o755)
    assert warpwheel("run", "--", script).stdout == "ran\n"


def test_a_broken_toolkit_does_not_stop_a_command(warpwheel, tmp_path):
    assert warpwheel("run", "echo", "hi", env={"CUDA_HOME": tmp_path}).stdout == "hi\n"


@pytest.mark.parametrize("way", ["run", "nested", "env"])
@pytest.mark.parametrize("rule", ["", "main.o: main.c\n\tgcc -c $(CURDIR)/main.c\n"])
def test_make_gets_the_cache_and_the_compilers_own_paths(warpwheel, project, spy, way, rule):
    folder = project({"main.c": MAIN_C, "Makefile": f"main: main.o\n{rule}"})
    command = {
        "run": [warpwheel.path, "run"],
        "nested": [warpwheel.path, "run", warpwheel.path, "run"],
        "env": ["sh", "-c", IN_SHELL, warpwheel.path],
    }[way]
    for compiles in (1, 0):
        run(*command, "make", "-B", cwd=folder)
        assert spy.take_count() == compiles
    assert run(folder / "main").stdout.strip() == str(folder / "main.c" if rule else "main.c")


def test_a_home_that_a_command_line_would_split(warpwheel, project, spy, tmp_path):
    folder = project({"main.c": MAIN_C, "Makefile": "main: main.o\n"})
    env = {"WARPWHEEL_HOME": tmp_path / "my home", "TMPDIR": tmp_path}
    warpwheel("run", "make", cwd=folder, env=env)
    assert spy.take_count() == 1


def test_env_gives_the_same_each_time_and_build_sees_past_it(warpwheel):
    again = run("sh", "-c", IN_SHELL, warpwheel.path, warpwheel.path, "env").stdout
    assert "export CC=" in again
    assert set(again.splitlines()) <= set(warpwheel("env").stdout.splitlines())
    doctor = run("sh", "-c", IN_SHELL, warpwheel.path, warpwheel.path, "doctor").stdout
    assert f"{os.environ['WARPWHEEL_HOME']}/wrappers" not in doctor


@pytest.mark.parametrize("generator", ["Ninja", "Unix Makefiles"])
@pytest.mark.parametrize("through", [[], ["sh", "-c", 'exec "$@"', "sh"]])
def test_a_cmake_cache_gets_no_path_of_ours(warpwheel, project, spy, generator, through):
    folder = project({"main.c": MAIN_C, "CMakeLists.txt": CMAKE_LISTS})
    build = ["cmake", "--build", "b", "--clean-first"]
    warpwheel("run", *through, "cmake", "-B", "b", "-G", generator, cwd=folder)
    spy.take_count()
    for compiles in (1, 0):
        warpwheel("run", *through, *build, cwd=folder)
        assert spy.take_count() == compiles
    assert not mentions_of_us(warpwheel, folder)
    shutil.rmtree(os.environ["WARPWHEEL_HOME"])
    run(*build, cwd=folder)
    assert spy.take_count() == 1


def test_a_remembered_wrapper_outlives_the_program(warpwheel, project, tmp_path):
    program = shutil.copy(warpwheel.path, tmp_path / "warpwheel")
    compiler = run(program, "run", "printenv", "CC").stdout.strip()
    os.remove(program)
    run(compiler, "-c", "main.c", cwd=project({"main.c": MAIN_C}))


@pytest.mark.parametrize(
    ("flags", "ambient", "inner", "kept"),
    [
        ([], None, [], {"sm_80", "sm_90"}),
        (["--arch=9.0"], None, ["TORCH_CUDA_ARCH_LIST=8.0"], {"sm_90"}),
        ([], "9.0", [], {"sm_90"}),
        ([], "9.0", ["TORCH_CUDA_ARCH_LIST=8.0;9.0"], {"sm_80", "sm_90"}),
        (["--arch=script"], "9.0", [], {"sm_80", "sm_90"}),
    ],
)
def test_architectures_are_filtered_only_when_named(
    warpwheel, project, flags, ambient, inner, kept
):
    folder = project({"k.cu": KERNEL})
    command = ["env", *inner, "nvcc", *TWO_GPUS, "-c", "k.cu"]
    warpwheel("run", *flags, *command, cwd=folder, env={"TORCH_CUDA_ARCH_LIST": ambient})
    assert set(gpu_images(folder / "k.o")) == kept


def test_make_compiles_again_for_other_architectures(warpwheel, project):
    rules = f"k.o: k.cu\n\tnvcc {' '.join(TWO_GPUS)} -MD -MF k.d -c k.cu -o k.o\n-include k.d\n"
    folder = project({"k.cu": KERNEL, "Makefile": rules})
    for arch in ("80", "90", "80"):
        warpwheel("run", "--arch", arch, "make", cwd=folder)
        assert set(gpu_images(folder / "k.o")) == {f"sm_{arch}"}
    warpwheel("run", "--arch", "80", "make", "--question", cwd=folder)
    shutil.rmtree(os.environ["WARPWHEEL_HOME"])
    run("make", "--dry-run", cwd=folder)


def test_unnamed_architectures_are_left_to_the_command(warpwheel):
    names = {line.partition("=")[0] for line in warpwheel("run", "env").stdout.splitlines()}
    assert not names & {"TORCH_CUDA_ARCH_LIST", "CUDAARCHS", "FORCE_CUDA"}


def test_a_search_path_into_the_toolkit_names_the_real_one(warpwheel, project):
    folder = project({"main.c": MAIN_C})
    flags = '-L"$CUDA_HOME/lib64" -Wl,-rpath,"$CUDA_HOME/lib64" -Wl,--no-as-needed -lcudart'
    warpwheel("run", "sh", "-c", f"$CC main.c {flags} -o main", cwd=folder)
    assert not mentions_of_us(warpwheel, folder)
    assert "libcudart" in run("ldd", folder / "main").stdout
    run(folder / "main")


@pytest.mark.parametrize("installer", ["pip", "uv"])
def test_an_sdist_that_is_installed_again_comes_from_the_cache(
    warpwheel, project, venv, spy, tmp_path, installer
):
    script = (
        "from setuptools import *\nsetup(name='demo', ext_modules=[Extension('demo', ['m.c'])])"
    )
    folder = project({"setup.py": script, "m.c": "const char *PyInit_demo() { return __FILE__; }"})
    with tarfile.open(tmp_path / "demo-0.0.0.tar.gz", "w:gz") as archive:
        archive.add(folder, "demo-0.0.0")
    tool = [sys.executable, "-m", "pip"] if installer == "pip" else ["uv", "pip"]
    for compiles in (1, 0):
        environment = venv(torch=True)
        where = ["--python", environment.python]
        words = [*where, "install"] if installer == "pip" else ["install", *where]
        flags = ["--no-build-isolation", "--no-cache-dir"]
        warpwheel("run", *tool, *words, *flags, archive.name)
        assert spy.take_count() == compiles
        (module,) = environment.site_packages.glob("demo.*.so")
        assert os.environ["WARPWHEEL_HOME"].encode() not in module.read_bytes()


@pytest.mark.parametrize("way", ["run", "enable"])
def test_load_inline(warpwheel, spy, tmp_path, way):
    if way == "run":
        command, prelude = [warpwheel.path, "run", "--arch=9.0"], ""
    else:
        command, prelude = [], "import warpwheel.jit; warpwheel.jit.enable(arch='9.0')"
    env = {"PYTHONPATH": ROOT / "python", "PATH": f"{os.environ['PATH']}:{warpwheel.path.parent}"}
    for folder, compiles in (("first", 2), ("second", 0)):
        env["TORCH_EXTENSIONS_DIR"] = tmp_path / folder
        result = run(*command, sys.executable, "-c", LOAD_INLINE.format(prelude=prelude), env=env)
        assert (result.stdout, spy.take_count()) == ("42\n", compiles)
        assert "compiler" not in result.stderr
        assert set(gpu_images(tmp_path / folder / "demo/demo.so")) == {"sm_90"}
