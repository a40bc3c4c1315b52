"""`--remote`, with stand-ins for srun and scontrol. test_clusters.py has the real clusters."""

import contextlib
import importlib.util
import itertools
import os
import pty
import random
import re
import signal
import subprocess
import sys
import tempfile

import pytest
from support import only_wheel, run, write_files
from support.extensions import KERNEL_CU, answer_of, demo
from support.specimens import NVCC

# It runs the task here. `before` and `after` are a test's own lines, if it has written them.
SRUN = """
    #!/bin/sh
    here=${0%/*}
    while [ "$1" != /bin/sh ]; do options="$options $1" && shift; done
    echo "$options" >>"$here/calls"
    touch "$here/before" && . "$here/before"
    env -i SLURMD_NODENAME=far "$@" | sh "$here/after"
"""
SCONTROL = """
    #!/bin/sh
    [ "$1" = ping ] && exec echo "Slurmctld(primary) at head is UP"
    echo "JobId=7 JobState=RUNNING NumNodes=2 NumCPUs=40 TRES=cpu=40,mem=100G,node=2"
"""
SOURCES = {
    "src/a.cpp": """
        #include <cassert>
        #include <cstdio>
        #include "../b.h"
        namespace { struct Early { Early() {   puts(__FILE__); } } early; }
        int   f(int   x) {   /* columns */ assert(x  > LEAST);   return   TWICE(x)  + g(x); }
    """,
    "b.h": "#define TWICE(x)  ((x)  * 2)\ninline  int  g(int  y) { return  y ? TWICE(y) : 3; }\n",
    "src/k.cu": '#include "../k.cuh"\n',
    "k.cuh": KERNEL_CU,
}
ANSWER_CPP = {"csrc/answer.c": None, "csrc/answer.cpp": 'extern "C" long answer() { return 42; }'}


@pytest.fixture
def slurm(tmp_path, monkeypatch):
    """Puts the test inside an allocation, and gives the stand-ins' folder."""
    files = {"srun": SRUN, "scontrol": SCONTROL, "after": "cat", "calls": ""}
    folder = write_files(tmp_path / "bin", files)
    monkeypatch.setenv("PATH", str(folder), prepend=os.pathsep)
    monkeypatch.setenv("SLURM_JOB_ID", "7")
    return folder


def calls(slurm):
    return (slurm / "calls").read_text().splitlines()


@pytest.fixture
def compile_both(warpwheel, slurm, tmp_path):
    """Compiles here and remotely, with empty caches. Gives the remote run if the objects agree."""
    caches = (tmp_path / f"cache{number}" for number in itertools.count())

    def compile_twice(folder, *command, status=0):
        results = {}
        for name in ("none", "slurm"):
            env = {"WARPWHEEL_CACHE_DIR": next(caches), "WARPWHEEL_REMOTE": name}
            words = ["cc", "-v", "--base-dir", folder, "--", *command, "-o", f"{name}.o"]
            results[name] = warpwheel(*words, cwd=folder, env=env, status=status)
        if status:
            assert results["slurm"].stderr == results["none"].stderr
        else:
            assert (folder / "slurm.o").read_bytes() == (folder / "none.o").read_bytes()
        return results["slurm"]

    return compile_twice


def sent(result):
    return re.findall(r"`(\S+)` ran on far", result.stderr)


@pytest.mark.parametrize(
    ("command", "goes_out"),
    [
        ("g++ -g -O0", True),
        ("g++ -g -O2 -fopenmp -include cstddef -ffile-prefix-map=src=elsewhere", True),
        ("clang++ -O0 -include cstddef", True),
        ("clang++ -g", False),
        ("g++ -march=native", False),
        ("g++ -g3", False),
        ("g++ -Wall -Werror -Wno-error=misleading-indentation", True),
    ],
)
def test_a_host_step_gives_the_local_bytes(compile_both, project, command, goes_out):
    words = [*command.split(), "-DLEAST=1", "-c", "src/a.cpp"]
    result = compile_both(project(SOURCES, "a b'c$d"), *words)
    assert sent(result) == [words[0]] * goes_out and "warning" not in result.stderr


def test_nvccs_steps_give_the_local_bytes(compile_both, project):
    result = compile_both(project(SOURCES), NVCC, "-g", "-lineinfo", "-c", "src/k.cu")
    assert sorted(sent(result)) == ["cicc", "cudafe++", "gcc"]


def noise(count):
    """Numbers that take eight bytes each, however they are compressed."""
    numbers = random.Random(1)
    return [f"{numbers.getrandbits(64)}ul" for _ in range(count)]


def keep_reply_sizes(slurm):
    (slurm / "after").write_text('cat >"$0.$$"; wc -c <"$0.$$" >>"$0.sizes"; cat "$0.$$"')
    return lambda: [int(size) for size in (slurm / "after.sizes").read_text().split()]


def test_ciccs_c_source_stays_on_the_node(compile_both, project, slurm):
    """The numbers are in that C, and in no other result. Only cudafe++ has a large one."""
    source = f"""
        __global__ void fill(int *x) {{
        #ifdef __CUDA_ARCH__
            unsigned long unused[] = {{{", ".join(noise(4000))}}};
            *x = unused[0];
        #endif
        }}
    """
    sizes = keep_reply_sizes(slurm)
    result = compile_both(project({"k.cu": source}), NVCC, "-c", "k.cu")
    assert sorted(sent(result)) == ["cicc", "cudafe++", "gcc"]
    assert sorted(sizes())[1] < 4000 * 8


@pytest.mark.parametrize("flags", [[], ["-lineinfo"]], ids=["plain", "lineinfo"])
def test_a_nodes_summary_of_the_c_serves_a_local_build(warpwheel, project, slurm, tmp_path, flags):
    """After an edit of host code, equal fingerprints spare the run of cicc."""
    folder = project(SOURCES)

    def compile_on(remote, *options):
        words = ["cc", "-v", "--base-dir", folder, "--remote", remote, *options, "--", NVCC, *flags]
        said = warpwheel(*words, "-c", "k.cu", "-o", "k.o", cwd=folder / "src")
        return (folder / "src/k.o").read_bytes(), said

    assert "cicc" in sent(compile_on("slurm")[1])
    (folder / "src/k.cu").write_text("int added() { return 1; }\n" + SOURCES["src/k.cu"])
    edited, said = compile_on("none")
    assert "1 run of cicc saved" in said.stderr
    assert edited == compile_on("none", "--no-cache")[0]


@pytest.mark.parametrize(
    ("flags", "travels"), [([], False), (["-rdc=true"], True), (["-g"], True)], ids=str
)
def test_gpu_code_does_not_travel_with_the_host_step(compile_both, project, slurm, flags, travels):
    source = f"""
        alignas(64) extern const char padded[] = "aligned after the GPU code";
        #ifdef __CUDA_ARCH__
        __device__ unsigned long table[] = {{{", ".join(noise(2001))}}};
        #else
        __device__ unsigned long table[2001];
        #endif
    """
    sizes = keep_reply_sizes(slurm)
    result = compile_both(project({"k.cu": source}), NVCC, *flags, "-c", "k.cu")
    assert sent(result).count("gcc") == 1
    assert (sizes()[-1] > 2001 * 8) == travels


@pytest.mark.parametrize("host", ["g++", "clang++"])
def test_an_anonymous_namespace_has_its_local_name(compile_both, project, host):
    source = """
        namespace { template <class T> __global__ void fill(T *x) { *x = 1; } }
        void start(int *x) { fill<<<1, 1>>>(x); }
    """
    folder = project({"k.cu": source})
    result = compile_both(folder, NVCC, "-ccbin", host, "-c", "k.cu")
    assert {"cudafe++", "cicc"} < set(sent(result)) and len(sent(result)) == 3
    assert re.search(r"_GLOBAL__N_\w+_k_cu_\w{8}_\w{16}", run("nm", folder / "slurm.o").stdout)


def test_a_source_that_inlining_would_change_is_compiled_here(compile_both, project):
    source = 'int depth() { return\n#include "depth.h"\n; }\n'
    header = (
        '#define N 1\n_Pragma("push_macro(\\"N\\")")\n#undef N\n_Pragma("pop_macro(\\"N\\")")\n'
        "#ifdef N\n1\n#else\n2\n#endif\n"
    )
    result = compile_both(project({"a.cpp": source, "depth.h": header}), "g++", "-c", "a.cpp")
    assert not sent(result) and "means something else" in result.stderr


def test_an_error_reads_as_a_local_one(compile_both, project, slurm):
    result = compile_both(
        project({"a.cpp": "int f() { return x; }"}), "g++", "-c", "a.cpp", status=1
    )
    assert result.stderr.count("error:") == 1 and len(calls(slurm)) == 1


@pytest.mark.parametrize("flags", ["-Wall -Werror", "-Werror=misleading-indentation"])
def test_misleading_indentation_fails_as_it_does_here(compile_both, project, flags):
    source = "void g();\nvoid f(int x) {\n  if (x)\n    g();\n    g();\n}\n"
    result = compile_both(
        project({"a.cpp": source}), "g++", *flags.split(), "-c", "a.cpp", status=1
    )
    assert "misleading-indentation" in result.stderr


def test_a_damaged_reply_is_not_taken(compile_both, project, slurm):
    (slurm / "after").write_text('[ -e "$0.done" ] && exec cat; touch "$0.done"; head -c -1')
    result = compile_both(project({"a.cpp": "int f() { return 1; }"}), "g++", "-c", "a.cpp")
    assert sent(result) == ["g++"] and len(calls(slurm)) == 2


@pytest.mark.slow
def test_a_node_is_not_lost_while_its_parcel_is_on_the_way(compile_both, project, slurm):
    """The link is so slow that the parcel takes longer than a node may be silent."""
    (slurm / "before").write_text(
        'cat >"$here/parcel"; mkfifo "$here/link"\n'
        '{ sleep 33; cat "$here/parcel"; } >"$here/link" & exec <"$here/link"'
    )
    result = compile_both(project({"a.cpp": "int f() { return 1; }"}), "g++", "-c", "a.cpp")
    assert sent(result) == ["g++"] and len(calls(slurm)) == 1


def test_a_step_that_is_killed_asks_for_more_and_then_runs_here(compile_both, project, slurm):
    (slurm / "before").write_text("echo 'srun: error: far: task 0: Out Of Memory' >&2; exit 1")
    result = compile_both(project({"a.cpp": "int f() { return 1; }"}), "g++", "-c", "a.cpp")
    asked = [int(re.search(r"--mem=(\d+)M", call)[1]) for call in calls(slurm)]
    assert asked == sorted(set(asked)) and len(asked) > 1
    assert not sent(result) and "Out Of Memory" in result.stderr


def test_steps_that_are_always_refused_take_turns_here(warpwheel, project, slurm):
    (slurm / "before").write_text("echo 'srun: error: Access denied' >&2; exit 1")
    folder = project(demo(files={**ANSWER_CPP, "csrc/more.cpp": "int more() { return 1; }"}))
    built = warpwheel("build", folder, "--remote", "slurm", "-j", "1")
    assert "slurm ran 0 steps" in built.stderr and built.stderr.count("Access denied") == 1
    assert answer_of(only_wheel(folder / "dist")) == 42


def test_a_file_that_reads_no_torch_goes_out_beside_it(compile_both, project):
    """Its pass comes from our own preprocessor, whose text the worker's check must accept."""
    torch = importlib.util.find_spec("torch").submodule_search_locations[0]
    words = ["g++", "-g", f"-I{torch}/include", "-DLEAST=1", "-c", "src/a.cpp"]
    assert sent(compile_both(project(SOURCES), *words)) == ["g++"]


def test_cheap_steps_stay_here(warpwheel, project, slurm):
    many = {f"csrc/f{n}.cpp": f"int f{n}() {{ return {n}; }}" for n in range(12)}
    folder = project(demo(files=many, before='[tool.warpwheel]\nremote = "slurm"\nremote-jobs = 1'))
    built = warpwheel("build", folder, "-j", "1")
    assert 0 < len(calls(slurm)) < 9
    assert f"slurm ran {len(calls(slurm))} steps on far" in built.stderr
    assert answer_of(only_wheel(folder / "dist")) == 42


def test_another_backend_starts_enough_compiles(warpwheel, project, slurm):
    script = """
        import os, setuptools
        print("told to start", os.environ["MAX_JOBS"])
        setuptools.setup(name="demo", version="1")
    """
    words = ["build", project({"setup.py": script}), "--python", sys.executable, "-v", "-j", "2"]
    assert "told to start 44" in warpwheel(*words, "--remote", "slurm").stderr
    env = {"WARPWHEEL_REMOTE": "slurm", "WARPWHEEL_REMOTE_JOBS": 10}
    assert "told to start 14" in warpwheel(*words, env=env).stderr


def test_run_lends_its_cluster_to_the_command(warpwheel, project, slurm):
    script = 'c++ -c csrc/answer.cpp && echo "$MAX_JOBS $WARPWHEEL_JOBS" && exit 3'
    words = ["run", "--remote", "slurm", "-j", "2", "--", "sh", "-c", script]
    result = warpwheel(*words, cwd=project(demo(files=ANSWER_CPP)), status=3)
    assert result.stdout == "42 2\n" and "slurm ran 1 step on far" in result.stderr


@contextlib.contextmanager
def prompting(warpwheel):
    """Gives `run --remote` on a terminal of its own, and that terminal, once its command asks."""
    script = """if True:
        import signal
        def once(*_):
            signal.signal(signal.SIGINT, signal.SIG_DFL)
            print("caught", flush=True)
        signal.signal(signal.SIGINT, once)
        print("name?", flush=True)
        print("hello", open("/dev/tty").readline())
    """
    keys, terminal = pty.openpty()
    words = [warpwheel.path, "run", "--remote", "slurm", "--", sys.executable, "-c", script]
    with subprocess.Popen(
        ["setsid", "--ctty", *words], stdin=terminal, stdout=subprocess.PIPE, text=True
    ) as process:
        try:
            assert process.stdout.readline() == "name?\n"
            yield process, keys
        finally:
            process.kill()
            os.close(keys)
            os.close(terminal)


@pytest.mark.parametrize(
    ("typed", "said", "status"), [(b"you\n", "hello you", 0), (b"\3", "", -signal.SIGINT)]
)
def test_the_command_of_run_has_the_terminal(warpwheel, slurm, typed, said, status):
    with prompting(warpwheel) as (process, keys):
        os.write(keys, b"\3")
        assert process.stdout.readline() == "caught\n"
        os.write(keys, typed)
        assert (process.stdout.read().strip(), process.wait()) == (said, status)


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_a_command_on_the_terminal_ends_with_run(warpwheel, slurm, number):
    with prompting(warpwheel) as (process, _):
        process.send_signal(number)
        assert (process.stdout.read(), process.wait()) == ("", -number)


def test_install_builds_on_the_cluster(warpwheel, project, slurm, venv):
    folder, environment = project(demo(files=ANSWER_CPP)), venv()
    result = warpwheel("install", "--remote", "slurm", "--python", environment.python, folder)
    assert "slurm ran 1 step on far" in result.stderr
    assert run(environment.python, "-c", "import demo; print(demo.answer())").stdout == "42\n"


def test_a_matrix_reports_its_cells_together(warpwheel, project, slurm):
    keys = '[tool.warpwheel]\nremote = "slurm"\nmatrix = { slurm = { cpus = 2 } }'
    built = warpwheel("build", project(demo(files=ANSWER_CPP, before=keys)))
    assert built.stderr.count("slurm ran 1 step on far") == len(calls(slurm)) == 1


def test_a_flag_beats_the_variable(warpwheel, project, slurm):
    folder = project(demo(files=ANSWER_CPP))
    warpwheel("build", folder, "--remote", "none", env={"WARPWHEEL_REMOTE": "slurm"})
    assert not calls(slurm)


def test_the_key_does_not_follow_an_sdist(warpwheel, project, slurm, tmp_path):
    folder = project(demo(files=ANSWER_CPP, before='[tool.warpwheel]\nremote = "slurm"'))
    warpwheel("build", "--sdist", folder)
    warpwheel("build", *(folder / "dist").iterdir(), "-o", tmp_path / "wheels")
    assert not calls(slurm)


def test_no_slurm_is_an_error(warpwheel, project, slurm):
    (slurm / "scontrol").write_text("#!/bin/sh\necho 'Unable to contact' >&2; exit 1")
    folder = project(demo())
    for words in (["build"], ["cc"]):
        rest = ["--", "cc", "-c", "csrc/answer.c"] * (words == ["cc"])
        result = warpwheel(*words, "--remote", "slurm", *rest, cwd=folder, status=1)
        assert "no Slurm cluster answers" in result.stderr and "Unable to contact" in result.stderr


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ("", "knows of no scheduler"),
        (
            'dist = { scheduler_url = "URL", auth = { type = "token", token = "hush" } }',
            "not answer",
        ),
        ('dist = { auth = "hush" }', "does not start"),
    ],
)
def test_no_scheduler_is_an_error(warpwheel, project, tmp_path, closed_url, settings, words):
    (tmp_path / "config").write_text(settings.replace("URL", closed_url))
    with tempfile.TemporaryDirectory() as short:
        env = {"SCCACHE_CONF": tmp_path / "config", "SCCACHE_SERVER_UDS": f"{short}/socket"}
        env |= {"SCCACHE_DIR": tmp_path / "store", "XDG_CACHE_HOME": tmp_path}
        try:
            result = warpwheel(
                "build", project(demo()), "--remote=sccache", "-v", env=env, status=1
            )
        finally:
            run("sccache", "--stop-server", env=env, status=None)
    assert words in result.stderr and "hush" not in result.stderr


@pytest.mark.parametrize("key", ['remote = "pbs"', "remote-jobs = 0", 'remote-jobs = "many"'])
def test_bad_keys_are_refused(warpwheel, project, key):
    result = warpwheel("build", project(demo(before=f"[tool.warpwheel]\n{key}")), status=2)
    assert "pyproject.toml" in result.stderr and key.split()[-1].strip('"') in result.stderr
