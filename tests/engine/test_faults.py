"""Kills, full disks and neighbours. Each job's output has the same bytes in every run, so any file
that has a final name is compared with that of an undisturbed run."""

import os
import random
import re
import shutil
import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

import pytest
from support import run, write_files
from support.extensions import demo
from support.mirror import cuda_components, noise
from support.wheels import link, make_wheel

TRIALS = 25  # for each of the four jobs
BALLAST = noise(3 << 20)
CALLER = "int answer(void); int call(void) { return answer(); }"


def building(inputs, work, mirror):
    write_files(inputs, demo(files={"demo/ballast.bin": BALLAST}))
    return ["build", inputs, "--build-dir", work / "build", "-o", work / "out"]


def repairing(inputs, work, mirror):
    outside = link(inputs / "libanswer.so", "int answer(void) { return 42; }")
    module = link(inputs / "ext.so", CALLER, outside, f"-Wl,-rpath,{inputs}")
    wheel = make_wheel(inputs, {"demo/ext.so": module, "demo/ballast.bin": BALLAST})
    return ["repair", wheel, "-o", work / "out"]


def merging(inputs, work, mirror):
    def wheel_for(major):
        runtime = link(inputs / f"libcudart.so.{major}", "int answer(void) { return 42; }")
        files = {
            "demo/__init__.py": "",
            f"demo/cu{major}/ext.so": link(inputs / "ext.so", CALLER, runtime),
            f"demo/cu{major}/ballast.bin": BALLAST[major:],
        }
        return make_wheel(inputs / str(major), files)

    return ["merge", wheel_for(12), wheel_for(13), "-o", work / "out"]


def installing(inputs, work, mirror):
    components = cuda_components("12.9.1")
    components["cuda_nvcc"]["bin/nvlink"] = BALLAST[: 1 << 20]
    mirror.add_cuda("12.9.1", components)
    return ["toolkit", "install", "cuda@12.9", "--from", "nvidia"]


def contents(folder):
    return {str(p.relative_to(folder)): p.read_bytes() for p in folder.rglob("*") if p.is_file()}


def outputs(work):
    """What has a final name: wheels, and the files of toolkits."""
    found = {**contents(work / "out"), **contents(work / "home/toolkits")}
    return {name: data for name, data in found.items() if not name.startswith(".")}


class Job:
    """A command that writes only below `work`, and what it must leave there."""

    def __init__(self, warpwheel, prepare, folder, mirror):
        self.inputs, self.work = folder / "inputs", folder / "work"
        self.command = [warpwheel.path, *prepare(self.inputs, self.work, mirror)]
        self.env = {
            "WARPWHEEL_CACHE_DIR": str(self.work / "cache"),
            "WARPWHEEL_HOME": str(self.work / "home"),
            "TMPDIR": str(self.work),
        }
        self.given = contents(self.inputs)
        self.seconds = min(self.time_afresh() for _ in range(2))
        self.expected = outputs(self.work)
        assert self.expected

    def reset(self):
        shutil.rmtree(self.work, ignore_errors=True)
        self.work.mkdir()

    def time_afresh(self):
        self.reset()
        started = time.monotonic()
        self.run()
        return time.monotonic() - started

    def run(self):
        run(*self.command, env=self.env)

    def state(self, work=None):
        """Of the outputs: none, whole or broken. The inputs must be as they were."""
        assert contents(self.inputs) == self.given
        found = outputs(work or self.work)
        return "whole" if found == self.expected else "broken" if found else "none"


@pytest.fixture(params=[building, merging, repairing, installing])
def job(request, warpwheel, tmp_path, mirror):
    return Job(warpwheel, request.param, tmp_path, mirror)


def flushes_and_renames(job):
    """The files that the job flushed before it moved them, by their last names; and all flushes."""
    job.reset()
    log = job.work.parent / "calls"
    calls = "trace=fsync,rename,renameat,renameat2"
    run("strace", "-f", "-y", "-s4096", "-e", calls, "-o", log, *job.command, env=job.env)
    flushed, count = set(), 0
    for line in log.read_text().splitlines():
        if found := re.search(r"fsync\(\d+<([^>]*)>", line):
            flushed.add(found[1])
            count += 1
        elif found := re.search(r'rename.*?"(.*?)", .*?"(.*?)"', line):
            old, new = found.groups()
            flushed = {re.sub(f"^{re.escape(old)}(?=/|$)", new, path) for path in flushed}
    return flushed, count


def test_an_output_is_on_the_disk_before_it_has_its_name(job):
    flushed, _ = flushes_and_renames(job)
    for name in job.expected:
        places = [job.work / "out" / name, job.work / "home/toolkits" / name]
        assert any(str(place.resolve()) in flushed for place in places), name


def test_a_large_wheel_is_sent_to_the_disk_while_it_is_written(warpwheel, tmp_path):
    """Otherwise the flush waits for all of it, once the cores have nothing left to do."""
    wheel = make_wheel(tmp_path / "in", {"demo/noise": noise(13 << 20)})
    log, out = tmp_path / "calls", tmp_path / "out"
    retag = [warpwheel.path, "retag", wheel, "--build", "1", "-o", out]
    run("strace", "-f", "-e", "trace=sync_file_range", "-o", log, *retag)
    sent = re.findall(r"sync_file_range\(\d+, \d+, (\d+)", log.read_text())
    assert sum(map(int, sent)) == 12 << 20


def test_more_sources_cost_no_more_flushes(warpwheel, tmp_path):
    job = Job(warpwheel, building, tmp_path, None)
    _, few = flushes_and_renames(job)
    write_files(job.inputs, {f"csrc/more{n}.c": f"int more{n};" for n in range(10)})
    assert flushes_and_renames(job)[1] == few


def living_in_session(session):
    names = []
    for path in Path("/proc").glob("[0-9]*/stat"):
        with suppress(OSError):
            name, _, rest = path.read_text().rpartition(")")
            state, _, _, its_session = rest.split()[:4]
            if int(its_session) == session and state != "Z":
                names.append(name)
    return names


def start_in_session(command, env):
    return subprocess.Popen(
        command,
        env={**os.environ, **env},
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        start_new_session=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    )


def survivors_of(process):
    """What is left of its session, given time to end."""
    deadline = time.monotonic() + 30
    while (survivors := living_in_session(process.pid)) and time.monotonic() < deadline:
        time.sleep(0.02)
    return survivors


def test_a_kill_at_any_moment(job):
    rng, interrupted = random.Random(7), 0
    for trial in range(TRIALS):
        job.reset()
        number = rng.choice([signal.SIGKILL, signal.SIGKILL, signal.SIGTERM, signal.SIGINT])
        process = start_in_session(job.command, job.env)
        time.sleep(rng.random() * job.seconds)
        process.send_signal(number)
        interrupted += process.wait() != 0
        assert not survivors_of(process), trial
        assert job.state() in (("none", "whole") if process.returncode else ("whole",)), trial
        job.run()
        assert job.state() == "whole", trial
    assert interrupted >= TRIALS // 5


# It would outlast the test, which the compiles above are too short to do.
HELD_COMPILER = """
    #!/bin/sh
    case "$*" in *answer.c*) touch "$STARTED"; sleep 120;; esac
    exec cc "$@"
"""
# As torch's builder does it: Python, then Ninja, then the compiler.
WITH_ITS_OWN_NINJA = {
    "setup.py": """
        import subprocess, sys
        from setuptools import setup
        if "bdist_wheel" in sys.argv:
            subprocess.check_call(["ninja"])
        setup(name="demo", version="1.0", py_modules=[])
    """,
    "build.ninja": "rule cc\n  command = ./held-cc -c $in\nbuild answer.o: cc answer.c\n",
    "answer.c": "int answer;",
}


@pytest.mark.parametrize("number", [signal.SIGKILL, signal.SIGTERM], ids=["kill", "term"])
@pytest.mark.parametrize("files", [demo(), WITH_ITS_OWN_NINJA], ids=["table", "setup.py"])
def test_a_long_compile_ends_with_the_build(warpwheel, project, tmp_path, files, number):
    folder, started = project({**files, "held-cc": HELD_COMPILER}), tmp_path / "started"
    env = {"CC": str(folder / "held-cc"), "STARTED": str(started)}
    process = start_in_session([warpwheel.path, "build", folder, "--python", sys.executable], env)
    while not started.exists():
        assert process.poll() is None
        time.sleep(0.02)
    process.send_signal(number)
    process.wait()
    assert not survivors_of(process)


# Runs a command on a small disk, then again with room, and keeps what each run left.
ON_A_SMALL_DISK = """
    disk=$1 size=$2; shift 2
    mount -t tmpfs -o "size=$size" tmpfs "$disk" || exit
    "$@" >/dev/null; echo $?
    cp -a "$disk" "$disk.first"
    mount -o remount,size=200m "$disk"
    "$@" >/dev/null && cp -a "$disk" "$disk.second"
"""


def test_a_full_disk(job):
    private = ("unshare", "--map-root-user", "--mount")
    if not shutil.which("unshare") or run(*private, "true", status=None).returncode:
        pytest.skip("this system does not let a test mount a small disk")
    first, second = (job.work.with_suffix(suffix) for suffix in (".first", ".second"))
    for size in ("4k", "24k", "64k", "200k", "1m"):
        job.reset()
        script = ("sh", "-c", ON_A_SMALL_DISK, "sh", job.work, size)
        result = run(*private, *script, *job.command, env=job.env)
        assert result.stdout == "1\n", result.stderr
        assert "disk is full" in result.stderr or "No space left" in result.stderr, result.stderr
        assert (job.state(first), job.state(second)) == ("none", "whole"), size
        shutil.rmtree(first)
        shutil.rmtree(second)


def test_several_at_once(job):
    job.reset()
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda _: job.run(), range(4)))
    assert job.state() == "whole"


def test_checkouts_share_a_cache_that_is_being_emptied(warpwheel, project):
    def wheel_of(name, value):
        folder = project(demo(f'defines = ["ANSWER={value}"]'), name=name)
        return Path(warpwheel("build", folder).stdout.strip()).read_bytes()

    expected = [wheel_of(f"alone{value}", value) for value in range(2)]
    assert expected[0] != expected[1]
    with ThreadPoolExecutor(6) as pool:
        builds = [pool.submit(wheel_of, f"checkout{n}", n % 2) for n in range(6)]
        while not all(build.done() for build in builds):
            warpwheel("cache", "clear")
            time.sleep(0.05)
    assert [build.result() == expected[n % 2] for n, build in enumerate(builds)] == [True] * 6
