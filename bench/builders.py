"""Runs and times one build: by pip with PyTorch's builder, with sccache too, or by warpwheel."""

import contextlib
import json
import os
import re
import shlex
import shutil
import subprocess
import sys
import sysconfig
import tempfile
import threading
import time
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

from generated import Generated
from projects import FROM_SOURCE, ROOT, Project
from samples import Sample

WARPWHEEL = Path(os.environ.get("WARPWHEEL") or ROOT / "build" / "warpwheel").absolute()
DOWNLOADS = ROOT / "build" / "bench" / "downloads"


class BuildFailed(Exception):
    pass


@dataclass
class Timing:
    seconds: float
    cpu_seconds: float
    peak_mib: int  # of the largest process
    wheel: str = ""
    own_peak_mib: float = 0  # of the command's own process


class PeakWatcher(threading.Thread):
    """Follows one process's peak memory, which `wait4` gives only with that of its children."""

    def __init__(self, pid: int):
        super().__init__(daemon=True)
        self.status = Path(f"/proc/{pid}/status")
        self.mib = 0.0

    def run(self) -> None:
        with contextlib.suppress(OSError):
            while found := re.search(r"VmHWM:\s*(\d+)", self.status.read_text()):
                self.mib = int(found[1]) / 1024
                time.sleep(0.02)


def cuda_home() -> Path:
    if os.environ.get("CUDA_HOME"):
        return Path(os.environ["CUDA_HOME"])
    return Path(shutil.which("nvcc") or "/usr/local/cuda/bin/nvcc").resolve().parents[1]


def markdown_table(rows: list[dict[str, str]]) -> str:
    """Each row maps the columns' titles to its cells."""
    lines = [rows[0], ["---"] * len(rows[0]), *(row.values() for row in rows)]
    return "".join(f"| {' | '.join(line)} |\n" for line in lines)


def python_with_torch(release: str) -> Path:
    """An environment with that torch from PyPI, which is made on first use and then kept."""
    folder = ROOT / "build" / "bench" / "environments" / f"torch-{release}"
    python, uv = folder / "bin/python", [sys.executable, "-m", "uv", "--quiet"]
    if not python.exists():
        subprocess.run([*uv, "venv", "--python", sys.executable, folder], check=True)
    packages = [f"torch=={release}", "ninja", "numpy", "packaging", "pip", "setuptools", "wheel"]
    subprocess.run([*uv, "pip", "install", "--python", python, *packages], check=True)
    compile_torch_modules(python)
    return python


def compile_torch_modules(python: object) -> None:
    """Python does it now, so that no timed build pays for it."""
    for module in ("pip._internal.commands.wheel", "torch.utils.cpp_extension"):
        # They are imported apart, since setuptools fails an assertion when pip came first.
        subprocess.run([str(python), "-c", f"import {module}"], check=True)


def write_wrapper(path: Path, *command: object) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(f'#!/bin/sh\nexec {shlex.join(map(str, command))} "$@"\n')
    path.chmod(0o755)


class Workshop:
    """The folder of a run: sources and caches in work/, and what is kept in logs/ and wheels/."""

    def __init__(self, folder: Path, arch: str, downloads: Path | None = None):
        self.folder = folder
        self.downloads = downloads or DOWNLOADS
        self.work = folder / "work"
        shutil.rmtree(self.work, ignore_errors=True)
        (folder / "logs").mkdir(parents=True, exist_ok=True)
        inherited = {k: v for k, v in os.environ.items() if not k.startswith("SCCACHE_")}
        self.env = inherited | FROM_SOURCE
        self.env |= {
            "CUDA_HOME": str(cuda_home()),
            "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}",
            "TORCH_CUDA_ARCH_LIST": arch,
            # A recent torch would give the peer the machine's ccache, so no build would be cold.
            "TORCH_NO_COMPILER_WRAPPER": "1",
            "WARPWHEEL_OFFLINE": "1",
        }

    def checkout(
        self, project: Project | Generated | Sample, name: str, *, table: bool = False
    ) -> Path:
        source = self.work / "sources" / name
        shutil.rmtree(source, ignore_errors=True)
        project.write(source, self.downloads, table=table)
        return source

    def pip(
        self,
        name: str,
        source: Path,
        env: dict[str, str] | None = None,
        python: Path = Path(sys.executable),
    ) -> Timing:
        options = ["--no-build-isolation", "--no-deps", "--no-index", "--no-cache-dir", "-v"]
        command = [python, "-m", "pip", "wheel", *options, source, "-w"]
        return self._build(name, command, env or {})

    def warpwheel(
        self, name: str, source: Path, cache: str, *options: str, python: str = sys.executable
    ) -> Timing:
        """`python` may list several versions; the timing then names the first of the wheels."""
        command = [WARPWHEEL, "build", source, "--python", python, *options, "-o"]
        return self._build(name, command, self._cache_variable(cache))

    def warpwheel_failing(
        self, name: str, source: Path, cache: str, word: str, python: str
    ) -> Timing:
        """A build that must fail, with an error that has `word` in it."""
        command = [WARPWHEEL, "build", source, "--python", python, "-o", self.work / "unused"]
        return self.time(name, command, self._cache_variable(cache), error=word)

    def _cache_variable(self, cache: str) -> dict[str, str]:
        return {"WARPWHEEL_CACHE_DIR": str(self.work / "caches" / cache)}

    def _build(self, name: str, command: list[object], env: dict[str, str]) -> Timing:
        """The command's last option gets the output folder."""
        out = self.folder / "wheels" / name
        shutil.rmtree(out, ignore_errors=True)
        timing = self.time(name, [*command, out], env)
        return replace(timing, wheel=str(min(out.glob("*.whl"))))

    def time(
        self, name: str, command: list[object], env: dict[str, str], error: str = ""
    ) -> Timing:
        log = self.folder / "logs" / f"{name}.log"
        print(f"{name} ...", end=" ", file=sys.stderr, flush=True)
        with log.open("w") as output:
            started = time.monotonic()
            words = [str(word) for word in command]
            child = subprocess.Popen(words, env=self.env | env, stdout=output, stderr=output)
            watcher = PeakWatcher(child.pid)
            watcher.start()
            _, status, usage = os.wait4(child.pid, 0)
            seconds = time.monotonic() - started
        watcher.join()
        print(f"{seconds:.2f} s", file=sys.stderr)
        if error and not (status and re.search(f"error.*{error}", log.read_text())):
            raise BuildFailed(f"{name} did not fail on `{error}`; see {log}")
        if status and not error:
            raise BuildFailed(f"{name} failed; see {log}")
        cpu_seconds = usage.ru_utime + usage.ru_stime
        return Timing(seconds, cpu_seconds, usage.ru_maxrss // 1024, own_peak_mib=watcher.mib)

    @contextlib.contextmanager
    def sccache(self, name: str) -> Iterator[dict[str, str]]:
        """A private server with an empty cache. Gives the variables that send compiles to it."""
        folder = self.work / "sccache" / name
        # Without Ninja, torch runs $CUDA_HOME/bin/nvcc and nothing else, so wrap that.
        toolkit = folder / "cuda"
        unwrapped = ("env", f"PATH={self.env['PATH']}")  # so nvcc finds the real host compiler
        write_wrapper(toolkit / "bin" / "nvcc", *unwrapped, "sccache", cuda_home() / "bin" / "nvcc")
        for entry in cuda_home().iterdir():
            if entry.name != "bin":
                (toolkit / entry.name).symlink_to(entry)
        write_wrapper(folder / "g++", "sccache", shutil.which("g++"))
        # An older setuptools then compiles C++ with Python's C compiler, not CXX. A wrapper named
        # in CC would become nvcc's host compiler too, so it goes on PATH.
        cc = shlex.split(sysconfig.get_config_var("CC"))[0]
        write_wrapper(folder / "bin" / Path(cc).name, *unwrapped, "sccache", shutil.which(cc))
        (folder / "config").touch()

        # A socket's path must be short, which the run's folder may not be.
        with tempfile.TemporaryDirectory() as socket_folder:
            env = {
                "CUDA_HOME": str(toolkit),
                "CXX": str(folder / "g++"),
                "PATH": f"{folder / 'bin'}{os.pathsep}{self.env['PATH']}",
                "SCCACHE_CONF": str(folder / "config"),
                "SCCACHE_DIR": str(folder / "cache"),
                "SCCACHE_IDLE_TIMEOUT": "0",
                "SCCACHE_SERVER_UDS": f"{socket_folder}/socket",
                "TORCH_EXTENSION_SKIP_NVCC_GEN_DEPENDENCIES": "1",  # torch's advice for sccache
            }
            self._ask_sccache(env, "--start-server")
            try:
                yield env
            finally:
                self._ask_sccache(env, "--stop-server")

    def take_sccache_counts(self, env: dict[str, str]) -> tuple[int, int]:
        """The hits, and the compiles that were not hits, since the last call."""
        stats = json.loads(self._ask_sccache(env, "--show-stats", "--stats-format=json"))["stats"]
        self._ask_sccache(env, "--zero-stats")
        hits, misses = (
            sum(stats[key]["counts"].values()) for key in ("cache_hits", "cache_misses")
        )
        return hits, misses + stats["requests_not_cacheable"]

    def _ask_sccache(self, env: dict[str, str], *options: str) -> str:
        return subprocess.check_output(["sccache", *options], env=self.env | env, text=True)
