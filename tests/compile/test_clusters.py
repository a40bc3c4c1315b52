"""`--remote` on a real Slurm and a real sccache-dist, each with two nodes on loopback."""

import contextlib
import os
import re
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import pytest
from support import only_wheel, run, write_files
from support.extensions import MODULE_C, answer_of
from support.processes import compilers_below
from support.sccache_dist import DistCluster
from support.slurm import NODES, Cluster, daemon

pytestmark = pytest.mark.slow

SETUP = """
    import glob, os, subprocess
    from setuptools import Extension, setup
    from setuptools.command.build_ext import build_ext

    CUDA = os.path.exists("kernel.cu")

    class Build(build_ext):
        def run(self):
            if CUDA:
                flags = ["-arch=sm_90", "-Xcompiler=-fPIC"]
                subprocess.check_call(["nvcc", *flags, "-c", "kernel.cu", "-o", "kernel.o"])
            super().run()

    core = Extension("demo._core", ["module.c", *sorted(glob.glob("*.cpp"))])
    if CUDA:
        core.extra_objects, core.libraries = ["kernel.o"], ["cudart_static"]
    commands = {"build_ext": Build}
    setup(name="demo", version="1", packages=["demo"], ext_modules=[core], cmdclass=commands)
"""
# Enough PTX for ptxas to be worth sending.
KERNEL = """
    __global__ void mix(float *x) {
    #pragma unroll
        for (int i = 0; i < 600; i++)
            x[i] = x[i + 1] * x[i + 2] + i;
    }
"""
SLOW = """
    constexpr unsigned long spin(unsigned long x) {{
        for (int i = 0; i < 500; i++)
            for (int j = 0; j < 1000; j++)
                x = x * 3 + 1;
        return x;
    }}
    constexpr unsigned long spun = spin({number});
    extern "C" long {name}(void) {{ return spun ? 42 : 0; }}
"""
# Its array can be made to take the compiler most of a gigabyte, and hold that for seconds.
HUNGRY = """
    #define FIVE(...) __VA_ARGS__ __VA_ARGS__ __VA_ARGS__ __VA_ARGS__ __VA_ARGS__
    #define TEN(...) FIVE(__VA_ARGS__ __VA_ARGS__)
    #define MILLION TEN(TEN(TEN(TEN(TEN(TEN(1,))))))
    static const char array[] = {0};
    static_assert(spin(11) && spin(12) && spin(13), "");
"""


def sources(count=4, settings=""):
    names = ["answer", *(f"other{number}" for number in range(1, count))]
    slow = {f"{name}.cpp": SLOW.format(number=n, name=name) for n, name in enumerate(names)}
    files = {"setup.py": SETUP, "module.c": MODULE_C, "pyproject.toml": settings}
    return {**files, **slow, "demo/__init__.py": "from demo._core import answer\n"}


def wait_until(condition):
    deadline = time.monotonic() + 600
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


class Site:
    """A cluster, and a workstation that builds on it."""

    def __init__(self, program, folder, kind, cluster):
        self.program, self.folder, self.kind, self.cluster = program, folder, kind, cluster
        self.project = folder / "project"

    def command(self, remote, *flags):
        words = [self.program, "build", self.project, "--python", sys.executable]
        return [*words, "-v", "--remote", remote, "-o", self.folder / remote, *flags]

    @contextlib.contextmanager
    def building(self, files, *flags, before=()):
        """Gives the process of a remote build. Its words are then in `log`."""
        write_files(self.project, files)
        merged = {**os.environ, **self.cluster.env, "PRIVATE_WORD": "hush"}
        env = {name: str(value) for name, value in merged.items() if value is not None}
        with open(self.folder / "log", "w") as log:
            command = [*before, *self.command(self.kind, *flags)]
            process = subprocess.Popen(command, env=env, stdout=log, stderr=log)
        try:
            yield process
            process.wait(1200)
        finally:
            process.kill()
            self.log = (self.folder / "log").read_text()

    def build(self, files, *flags, before=(), meanwhile=lambda: None):
        """Builds remotely, and holds the wheel against a local build's. Gives the log."""
        with self.building(files, *flags, before=before) as process:
            self.process = process
            meanwhile()
        assert process.returncode == 0, self.log
        local = ["--build-dir", self.folder / "local"]
        run(*self.command("none", *local), env={"WARPWHEEL_CACHE_DIR": self.folder / "empty"})
        wheel = only_wheel(self.folder / self.kind)
        assert wheel.read_bytes() == only_wheel(self.folder / "none").read_bytes()
        assert answer_of(wheel) == 42
        return self.log

    def await_compiler(self, node, process=None):
        """Gives the process id of a compiler on the node, once there is one."""
        found = {}

        def look():
            assert (process or self.process).poll() is None, (self.folder / "log").read_text()
            found.update(compilers_below(self.cluster.nodes[node].pid))
            return found

        wait_until(look)
        return next(iter(found))

    def jobs(self):
        return self.cluster.ask("squeue", "--noheader", "--format=%i").split()


@pytest.fixture
def site(warpwheel, tmp_path):
    """site("slurm" or "sccache") starts a cluster, whose nodes cannot see the test's folder."""
    with contextlib.ExitStack() as stack:

        def start(kind, node2=(), **options):
            if not shutil.which("bwrap") or not daemon("slurmd") or os.geteuid():
                pytest.skip(
                    "needs root, and the Slurm and bubblewrap that `make test-all` installs"
                )
            folder = stack.enter_context(tempfile.TemporaryDirectory())
            hidden = ["--tmpfs", tmp_path]
            mounts = {"node1": hidden, "node2": [*node2, *hidden]}
            cluster = Cluster(folder, mounts, **options) if kind == "slurm" else DistCluster(folder)
            stack.callback(cluster.stop)
            cluster.start()
            return Site(warpwheel.path, tmp_path, kind, cluster)

        yield start


def holders_of(cluster):
    """The processes of salloc that talk to this cluster."""
    found = []
    for process in Path("/proc").glob("[0-9]*"):
        with contextlib.suppress(OSError):
            is_salloc = (process / "comm").read_text() == "salloc\n"
            if is_salloc and bytes(cluster.folder) in (process / "environ").read_bytes():
                found.append(process)
    return found


def steps_by_node(log):
    summary = re.search(r"Remote \w+ ran .*", log)[0]
    return {node: int(count) for node, count in re.findall(r"(node\d) \((\d+)\)", summary)}


def programs_sent(site):
    (ledger,) = site.project.glob("build/warpwheel/*/session/remote/steps.jsonl")
    return set(re.findall(r'"program":"([^"]+)","node"', ledger.read_text()))


@pytest.mark.parametrize("kind", ["slurm", "sccache"])
def test_a_setup_py_is_built_on_both_nodes(site, kind):
    here = site(kind)
    files = {**sources(), "kernel.cu": KERNEL}
    log = here.build(files)
    assert steps_by_node(log).keys() == set(NODES) and "ran here:" not in log, log
    assert programs_sent(here) > {"cudafe++", "cicc", "ptxas"}
    if kind == "slurm":
        wait_until(lambda: not here.jobs())
    else:
        assert here.cluster.token not in log
        assert sum(here.cluster.statistics()["dist_compiles"].values()) == sum(
            steps_by_node(log).values()
        )

    shutil.rmtree(here.project / "build")
    with here.building(files):
        pass
    assert "0 compiled" in here.log and "Remote" not in here.log
    assert kind != "slurm" or len(here.cluster.finished_jobs()) == 1


@pytest.mark.parametrize("kind", ["slurm", "sccache"])
def test_a_node_is_lost_in_mid_build(site, kind):
    here = site(kind)

    def lose_node():
        here.await_compiler("node2")
        here.cluster.lose("node2")

    log = here.build(sources(), meanwhile=lose_node)
    assert "needed a retry" in log and steps_by_node(log)["node1"] >= 2, log
    assert kind != "slurm" or "the node `node2` was left out" in log


def test_a_node_that_slurm_still_takes_for_idle_is_left_out(site):
    here = site("slurm")
    here.cluster.lose("node2")
    log = here.build(sources(3))
    assert "the node `node2` was left out" in log and steps_by_node(log) == {"node1": 3}, log


@pytest.mark.parametrize("kind", ["slurm", "sccache"])
def test_the_scheduler_dies_in_mid_build(site, kind):
    here = site(kind)

    def kill_scheduler():
        here.await_compiler("node1")
        here.cluster.controller.kill()

    log = here.build(sources(), meanwhile=kill_scheduler)
    assert re.search(f"meant for {kind} ran here: no .* cluster answers", log), log
    wait_until(lambda: not holders_of(here.cluster))
    with here.building(sources()) as process:
        pass
    assert process.returncode == 1 and "cluster answers" in here.log


def test_sccache_never_compiles_here_and_gets_no_secret(site):
    """The scheduler takes two jobs for each core, and refuses the rest."""
    here = site("sccache")
    count = 2 * len(os.sched_getaffinity(0)) + 4
    strays = {}

    def watch():
        environment = Path(f"/proc/{here.await_compiler('node1')}/environ")
        while here.process.poll() is None:
            with contextlib.suppress(OSError):
                assert b"hush" not in environment.read_bytes()
            strays.update(compilers_below(here.cluster.client.pid))
            time.sleep(0.05)

    here.build(sources(count), "--remote-jobs", str(count), "-j", str(count), meanwhile=watch)
    assert here.cluster.statistics()["compile_fails"] and not strays


def test_a_node_with_another_assembler_is_named_and_left_out(site, tmp_path):
    assembler = Path(shutil.which("as")).resolve()
    other = Path(shutil.copy(assembler, tmp_path / "as"))
    other.write_bytes(assembler.read_bytes() + b"\0")
    log = site("slurm", node2=["--ro-bind", other, assembler]).build(sources(3))
    assert re.search(r"`node2` was left out: its `\S+/as` differs from ours", log), log
    assert steps_by_node(log) == {"node1": 3}


def test_a_node_whose_assembler_loads_another_library_is_left_out(site, tmp_path):
    library = Path(re.search(r"=> (\S+libbfd\S+)", run("ldd", shutil.which("as")).stdout)[1])
    other = Path(shutil.copy(library, tmp_path / "library"))
    other.write_bytes(library.read_bytes() + b"\0")
    log = site("slurm", node2=["--ro-bind", other, library.resolve()]).build(sources(3))
    assert f"`node2` was left out: its `{library.name}`, which" in log, log
    assert steps_by_node(log) == {"node1": 3}


@pytest.mark.parametrize("inside", [[], ["srun", "--ntasks=1"]], ids=["job", "step"])
def test_an_allocation_that_exists_is_used(site, inside):
    here = site("slurm")
    # The build itself runs on a node, which must then see the sources.
    here.folder = here.cluster.folder
    here.project = here.folder / "project"
    log = here.build(sources(2), before=["salloc", "--ntasks=2", "--mem-per-cpu=800M", *inside])
    assert "2 steps at once may go" in log and sum(steps_by_node(log).values()) == 2, log
    wait_until(lambda: not here.jobs())
    assert len(here.cluster.finished_jobs()) == 1


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGKILL])
def test_the_allocation_is_given_back_after_a_signal(site, number):
    here = site("slurm")
    settings = '[tool.warpwheel.matrix]\nslurm = { cpus = 1, memory = "3G", time = "0:30:00" }'
    with here.building(sources(settings=settings)) as process:
        here.await_compiler("node1", process)
        assert here.cluster.ask("squeue", "-h", "-o", "%C %m %l").split() == ["1", "3G", "30:00"]
        process.send_signal(number)
    wait_until(lambda: not here.jobs())


def test_a_time_limit_costs_another_allocation(site):
    here = site("slurm")

    def end_job():
        """The controller looks at time limits only twice a minute, so the step is held for it."""
        while not stop(here.await_compiler("node1")):
            pass
        here.cluster.ask("scontrol", "update", f"JobId={here.jobs()[0]}", "EndTime=now")

    def stop(compiler):
        with contextlib.suppress(OSError):
            os.kill(compiler, signal.SIGSTOP)
            return Path(f"/proc/{compiler}/cmdline").read_bytes()

    log = here.build(sources(2), "--remote-jobs", "1", meanwhile=end_job)
    assert "needed a retry" in log and sum(steps_by_node(log).values()) == 2, log
    wait_until(lambda: not here.jobs())
    states = [job["JobState"] for job in here.cluster.finished_jobs()]
    assert len(states) == 2 and "TIMEOUT" in states


def test_a_step_that_outgrows_its_memory_asks_for_more(site):
    """Its last run needed little. Slurm measures each second, and ends a step that has too much."""
    limits = "JobAcctGatherType=jobacct_gather/linux\nJobAcctGatherFrequency=1\n"
    here = site("slurm", more=limits + "JobAcctGatherParams=OverMemoryKill")
    files = sources(1)
    light = files["answer.cpp"] + HUNGRY
    with here.building({**files, "answer.cpp": light}):
        pass
    log = here.build({**files, "answer.cpp": light.replace("{0}", "{FIVE(MILLION)}")})
    assert "1 needed a retry" in log and sum(steps_by_node(log).values()) == 1, log
    assert "left out" not in log


def test_a_refused_allocation_costs_only_a_warning(site):
    settings = '[tool.warpwheel.matrix]\nslurm = { options = ["--constraint=absent"] }'
    log = site("slurm").build(sources(1, settings))
    assert "it refused the allocation" in log and "Invalid feature" in log, log


def test_a_build_goes_on_while_its_allocation_is_pending(site):
    here = site("slurm")
    log = here.build(sources(1, '[tool.warpwheel.matrix]\nslurm = { options = ["--hold"] }'))
    assert "not granted in time" in log and not here.jobs(), log
