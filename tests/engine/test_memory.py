"""The governor, watched from outside while real compilers run."""

import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest
from support import only_wheel, wheel_names
from support.processes import compilers_below
from support.specimens import NVCC, gencodes

# More than a compiler holds when it is only asked about itself.
WORKING = 30 << 20

SETUP_PY = """
    from setuptools import Extension, setup
    setup(name="hungry", version="1.0", ext_modules=[
        Extension(name, [name + ".cpp"], extra_compile_args=["-g0", "-O0"]) for name in "abc"])
"""


def hungry_source(name):
    """gcc needs about 100 MiB for it: each term is a node of the syntax tree."""
    macros = "".join(f"#define M{level + 1} M{level} M{level}\n" for level in range(18))
    function = f"template <int x> void {name}() {{ int v[] = {{M18}}; }}\n"
    return f"#define M0 x,\n{macros}{function}"


@pytest.fixture
def watched_build(warpwheel, project, tmp_path):
    """Yields the compilers that run, again and again until the build has succeeded."""
    folder = project({"setup.py": SETUP_PY, **{f"{n}.cpp": hungry_source(n) for n in "abc"}})

    def watch(*arguments):
        command = [warpwheel.path, "build", folder, "--python", sys.executable, "--no-cache"]
        log = tmp_path / "log"
        # A queue of its own keeps other builds on this machine out of the picture.
        env = {**os.environ, "TMPDIR": str(tmp_path)}
        with (
            log.open("w") as output,
            subprocess.Popen(
                [*command, *arguments], stdout=output, stderr=output, env=env
            ) as build,
        ):
            while build.poll() is None:
                yield compilers_below(build.pid)
                time.sleep(0.01)
        assert build.returncode == 0, log.read_text()
        assert sum(name.endswith(".so") for name in wheel_names(only_wheel(folder / "dist"))) == 3

    return watch


def test_a_budget_too_small_for_two_compiles_is_kept(watched_build, warpwheel):
    free = list(watched_build("-j", "3", "--memory", "16G"))
    one_compile = max(size for sample in free for size in sample.values())
    budget = one_compile * 5 // 4
    assert max(sum(sample.values()) for sample in free) > budget

    def peak():
        samples = watched_build("-j", "3", "--memory", str(budget))
        return max(sum(sample.values()) for sample in samples)

    assert one_compile // 2 < peak() <= budget, "with each file's peak remembered"
    warpwheel("cache", "clear")
    assert one_compile // 2 < peak() <= budget, "with nothing known of the files"


def command_line(process):
    try:
        return Path(f"/proc/{process}/cmdline").read_text()
    except (FileNotFoundError, ProcessLookupError):
        return ""


def test_a_killed_compile_runs_again_alone(watched_build):
    victim, retry, company_of_retry = None, None, []
    for sample in watched_build("-j", "3", "--memory", "16G"):
        for process, size in sample.items():
            if "a.cpp" not in command_line(process) or process == victim:
                continue
            if victim:
                retry = retry or process
            elif size > WORKING and len(sample) > 1:
                victim = process
                os.kill(victim, signal.SIGKILL)
        if retry in sample:
            company_of_retry.append(
                sum(sample[other] > WORKING for other in sample if other != retry)
            )
    assert company_of_retry
    assert max(company_of_retry) == 0


def test_every_front_end_runs_before_ptxas(warpwheel, project):
    """The first failure ends a compile, so its message tells which step came first."""
    source = """
        static_assert(ARCH != 900, "the second front end");
        __global__ void kernel() { asm("refused_by_ptxas;"); }
    """
    arch = "#ifdef __CUDA_ARCH__\n#define ARCH __CUDA_ARCH__\n#else\n#define ARCH 0\n#endif\n"
    folder = project({"k.cu": source, "arch.h": arch})
    for second, first_failure in (("sm_86", "refused_by_ptxas"), ("sm_90", "second front end")):
        command = (NVCC, *gencodes("sm_80", second), "-include", "arch.h", "-c", "k.cu")
        result = warpwheel("cc", "--", *command, cwd=folder, env={"NVCC_THREADS": "1"}, status=None)
        assert first_failure in result.stderr
