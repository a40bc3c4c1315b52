"""sccache and ccache beneath `warpwheel cc`. Both are real, and so is sccache's Redis."""

import itertools
import json
import re
import shutil
import socket
import subprocess
import tempfile
import time

import pytest
from support import find_program, only_wheel, run, write_files
from support.extensions import answer_of, cuda_demo, demo
from support.specimens import NVCC

LAUNCHER = '[tool.warpwheel]\nlauncher = "sccache"\narch = "8.0+PTX"\n'
# One of the kernel's steps each, and the two sources' objects.
STEPS = 5
ODD_NAME = "a b'c$d#é;(x)&"


class Redis:
    def __init__(self, folder):
        with socket.socket() as probe:
            probe.bind(("127.0.0.1", 0))
            self.port = probe.getsockname()[1]
        words = ["redis-server", "--bind", "127.0.0.1", "--port", str(self.port), "--save", ""]
        self.process = subprocess.Popen(words, cwd=folder, stdout=subprocess.PIPE, text=True)
        assert any("Ready to accept" in line for line in self.process.stdout), "Redis did not start"

    def size(self):
        return int(run("redis-cli", "-h", "127.0.0.1", "-p", self.port, "dbsize").stdout)

    def stop(self):
        self.process.kill()
        self.process.communicate()


@pytest.fixture
def redis(tmp_path):
    assert find_program("redis-server"), "redis-server is missing; `make setup` installs it"
    server = Redis(tmp_path)
    yield server
    server.stop()


@pytest.fixture
def sccache(redis, tmp_path, monkeypatch):
    """Its server starts at first use. `sccache.move()` stands for going to another machine."""
    sockets = tempfile.mkdtemp()  # a socket's path must be short
    monkeypatch.setenv("SCCACHE_SERVER_UDS", f"{sockets}/socket")
    monkeypatch.setenv("SCCACHE_CONF", str(tmp_path / "no-config"))
    monkeypatch.setenv("SCCACHE_DIR", str(tmp_path / "unused"))
    monkeypatch.setenv("SCCACHE_REDIS_ENDPOINT", f"redis://127.0.0.1:{redis.port}")
    machines = itertools.count()

    def ask(*words):
        return run("sccache", *words, status=None).stdout

    def move():
        time.sleep(0.3)  # it stores an entry after it has answered
        ask("--stop-server")
        monkeypatch.setenv("SCCACHE_SERVER_UDS", f"{sockets}/{next(machines)}")
        monkeypatch.setenv("WARPWHEEL_CACHE_DIR", tempfile.mkdtemp(dir=tmp_path))

    ask.move = move
    yield ask
    ask("--stop-server")
    shutil.rmtree(sockets)


@pytest.fixture
def ccache(tmp_path, monkeypatch):
    monkeypatch.setenv("CCACHE_DIR", str(tmp_path / "ccache"))
    monkeypatch.setenv("CCACHE_CONFIGPATH", str(tmp_path / "no-config"))


def statistics(result):
    found = re.search(r"Launcher \w+(?: \(.*\))?: (\d+) hits?, (\d+) miss(?:es)?\n", result.stderr)
    assert found and "failed" not in result.stderr, result.stderr
    return int(found[1]), int(found[2])


def test_a_second_checkout_hits_sccaches_redis(warpwheel, project, sccache, redis):
    files = cuda_demo(before=LAUNCHER)
    first, second = project(files, "first"), project(files, f"deeper/{ODD_NAME}")
    assert statistics(warpwheel("build", first)) == (0, STEPS)
    sccache.move()
    assert redis.size() >= STEPS
    built = warpwheel("build", second)
    assert statistics(built) == (STEPS, 0) and "(redis)" in built.stderr
    hits = json.loads(sccache("--show-stats", "--stats-format=json"))["stats"]["cache_hits"]
    assert hits["counts"].keys() >= {"CUDA (Device code)", "PTX", "CUBIN", "C/C++"}

    warpwheel("build", first, "--no-cache", "-o", first / "plain")
    assert only_wheel(second / "dist").read_bytes() == only_wheel(first / "plain").read_bytes()
    assert answer_of(only_wheel(second / "dist")) == 42


def test_ccache_covers_the_gpu_steps_too(warpwheel, project, ccache, tmp_path):
    files = cuda_demo(before=LAUNCHER)
    first, second = project(files, "first"), project(files, ODD_NAME)
    assert statistics(warpwheel("build", first, "--launcher", "ccache")) == (0, STEPS)
    env = {"WARPWHEEL_CACHE_DIR": tmp_path / "empty", "WARPWHEEL_LAUNCHER": "ccache"}
    built = warpwheel("build", second, env=env)
    assert statistics(built) == (STEPS, 0) and "overrides `launcher`" in built.stderr
    warpwheel("build", first, "--no-cache", "-o", first / "plain")
    assert only_wheel(second / "dist").read_bytes() == only_wheel(first / "plain").read_bytes()


def test_another_backend_hits_too(warpwheel, project, sccache):
    script = "from setuptools import Extension, setup\n"
    script += "sources = ['csrc/module.c', 'csrc/answer.c']\n"
    script += (
        "setup(name='demo', packages=['demo'], ext_modules=[Extension('demo._core', sources)])"
    )
    files = demo(files={"pyproject.toml": None, "setup.py": script})
    env = {"WARPWHEEL_LAUNCHER": "sccache"}
    assert statistics(warpwheel("build", project(files, "first"), env=env)) == (0, 2)
    sccache.move()
    second = project(files, "second")
    assert statistics(warpwheel("build", second, env=env)) == (2, 0)
    assert answer_of(only_wheel(second / "dist")) == 42


def test_a_workspace_has_one_line_of_statistics(warpwheel, project, ccache):
    files = {"pyproject.toml": '[tool.warpwheel]\nlauncher = "ccache"\nworkspace.members = ["*"]\n'}
    for number, name in enumerate(["one", "two"]):
        member = demo(files={"csrc/answer.h": f"#define ANSWER {number}\n"})
        member["pyproject.toml"] = member["pyproject.toml"].replace('"demo"', f'"{name}"')
        member["pyproject.toml"] += '[tool.warpwheel]\npackages = ["demo"]\n'
        files |= {f"{name}/{path}": text for path, text in member.items()}
    built = warpwheel("build", project(files))
    assert statistics(built) == (0, 3) and built.stderr.count("Launcher") == 1


def cc(warpwheel, folder, *command, launcher="sccache", **options):
    words = ["-v", "--base-dir", folder, "--launcher", launcher, "--", *command, "-c", "-o", "a.o"]
    said = warpwheel("cc", *words, cwd=folder, **options).stderr
    return (folder / "a.o").read_bytes(), said


def hit_count(sccache):
    stats = json.loads(sccache("--show-stats", "--stats-format=json"))["stats"]
    return sum(stats["cache_hits"]["counts"].values())


NARROWED = {
    "inc/c10/macros/Macros.h": "".join(f"inline int b{n}() {{ return 0; }}\n" for n in range(2000)),
    "inc/torch/library.h": """
        #ifdef __clang__ // which maps no path for the built-in
        #define __builtin_FILE() __FILE__
        #endif
        inline const char *file() { return __builtin_FILE(); }
    """,
    "a.cpp": """
        #include <c10/macros/Macros.h>
        #include <torch/library.h>
        const char *where() { int unused; return file(); }
    """,
}
KERNEL = {
    "inc/twice.cuh": "__device__ __noinline__ int twice(int x) { return 2 * x; }\n",
    "a.cu": """
        #include <twice.cuh>
        namespace { __global__ void k(int *x) { int unused; *x = twice(*x); } }
        void launch(int *x) { k<<<1, 1>>>(x); }
    """,
}


@pytest.mark.parametrize(
    ("files", "command", "steps"),
    [
        (NARROWED, "g++ -g -Wall a.cpp", 1),
        (NARROWED, "clang++ -g -Wall a.cpp", 1),
        (KERNEL, "nvcc -O2 -arch=sm_80 -lineinfo -g a.cu", 4),
        (KERNEL, "nvcc -O2 -arch=sm_80 -rdc=true a.cu", 4),
    ],
)
def test_objects_and_warnings_name_the_checkout_that_asked(
    warpwheel, project, sccache, files, command, steps
):
    compiler, *flags, source = command.split()
    compiler = NVCC if compiler == "nvcc" else find_program(compiler)

    def compile_in(folder, **options):
        words = [compiler, *flags, f"-I{folder}/inc", folder / source]
        return cc(warpwheel, folder, *words, **options)

    first, second = project(files, "first"), project(files, "second-é")
    compile_in(first)
    sccache.move()
    hit, said = compile_in(second)
    assert hit_count(sccache) == steps
    assert f"{second / source}" in said and "unused" in said and "failed" not in said
    assert ("narrowed to" in said) == (files is NARROWED)
    sccache.move()
    assert not re.search(rb"warpwheel-root|/first|/second|launch-\d", hit)
    (second / "a.o").rename(second / "hit.o")
    compile_in(second, launcher="none")
    if files is KERNEL:  # the columns of nvcc's generated code differ
        run("strip", "-g", "a.o", "hit.o", cwd=second)
    assert (second / "hit.o").read_bytes() == (second / "a.o").read_bytes()


@pytest.mark.parametrize("launcher", ["sccache", "ccache"])
def test_what_the_launcher_would_not_notice_still_misses(
    warpwheel, project, sccache, ccache, tmp_path, launcher
):
    """It hashes the driver that it is given, and not what that goes on to run."""
    folder = project({"a.c": "int twice(int x) { return 2 * x; }\n"})
    wrapper = '#!/bin/sh\nexec gcc $(cat "$0.flags") "$@"\n'
    write_files(tmp_path, {"bin/gcc": wrapper})
    objects = []
    for level in ("-O0", "-O2"):
        (tmp_path / "bin/gcc.flags").write_text(level)
        objects.append(cc(warpwheel, folder, tmp_path / "bin/gcc", "a.c", launcher=launcher)[0])
        run("gcc", level, "-c", "a.c", "-o", "plain.o", cwd=folder)
        assert objects[-1] == (folder / "plain.o").read_bytes()
    assert objects[0] != objects[1]


def test_an_embedded_file_is_always_read(warpwheel, project, sccache):
    folder = project({"a.c": '__asm__(".incbin \\"blob\\"");\n', "blob": "first words"})
    assert b"first words" in cc(warpwheel, folder, "gcc", "a.c")[0]
    (folder / "blob").write_text("other words")
    assert b"other words" in cc(warpwheel, folder, "gcc", "a.c")[0]


def test_the_preprocessors_warnings_and_the_compilers_errors_are_shown_once(
    warpwheel, project, sccache
):
    folder = project({"a.c": "#warning look\nint a;\n", "b.c": "int b = nothing;\n"})
    assert cc(warpwheel, folder, "gcc", "a.c")[1].count("warning: #warning look") == 1
    said = warpwheel("cc", "--launcher=sccache", "gcc", "-c", "b.c", cwd=folder, status=1).stderr
    assert said == run("gcc", "-c", "b.c", cwd=folder, status=1).stderr


def test_a_store_that_is_down_leaves_the_plain_compiler(warpwheel, project, sccache, closed_url):
    folder = project(demo(before=LAUNCHER))
    env = {"SCCACHE_REDIS_ENDPOINT": closed_url.replace("http", "redis")}
    assert "`sccache` failed, so 2 steps ran" in warpwheel("build", folder, env=env).stderr
    assert answer_of(only_wheel(folder / "dist")) == 42


@pytest.mark.parametrize("script", ["exit 0", "echo broken; exit 2", "kill -9 $$"])
def test_a_broken_launcher_is_given_up(warpwheel, project, script):
    files = {f"csrc/more{n}.c": f"int more{n};\n" for n in range(20)}
    files["tools/sccache"] = f'#!/bin/sh\necho "$1" >>"$0.calls"\n{script}\n'
    folder = project(demo(files=files, before='[tool.warpwheel]\nlauncher = "tools/sccache"\n'))
    assert "the rest of the build ran without it" in warpwheel("build", folder, "-j1").stderr
    assert answer_of(only_wheel(folder / "dist")) == 42
    calls = (folder / "tools/sccache.calls").read_text().split()
    # The two compiles that may be waiting for room at the third fault still try it.
    assert 3 <= len([call for call in calls if not call.startswith("--")]) <= 5


def test_a_missing_launcher_warns_and_an_unknown_one_is_refused(warpwheel, project, tmp_path):
    folder = project(demo())
    built = warpwheel("build", folder, "-C", f"launcher={tmp_path}/sccache")
    assert built.stderr.count("is not installed") == 1
    assert "not a launcher" in warpwheel("build", folder, "--launcher=distcc", status=2).stderr
    refused = project(demo(before='[tool.warpwheel]\nlauncher = "distcc"\n'), "refused")
    assert re.search(r"pyproject.toml:\d+:\d+", warpwheel("build", refused, status=2).stderr)


def test_no_made_up_folder_gets_into_an_object(warpwheel, project, ccache):
    folder = project({"a.c": "const char *file(void) { return __builtin_FILE(); }"})
    command = ["cc", "--base-dir", folder, "--", "clang", "-c", folder / "a.c", "-o", "a.o"]
    warpwheel(*command, cwd=folder, env={"WARPWHEEL_LAUNCHER": "ccache"})
    made = (folder / "a.o").read_bytes()
    assert b"a.c" in made and b"warpwheel-root" not in made
