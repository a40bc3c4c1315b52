"""Times one `warpwheel build` for several Pythons, cold, beside `pip wheel` in a loop.

Both sides get the same interpreters, torch, sources, toolkit and architectures. Their environments
are made before any timing, from PyPI, and kept in the output folder. The exit status is 1 if a
build fails or kernels differ; a missed speed target is only reported.
"""

import argparse
import subprocess
import sys
from importlib.metadata import version
from pathlib import Path

import kernels
from builders import WARPWHEEL, BuildFailed, Timing, Workshop, compile_torch_modules, markdown_table
from builds import describe_machine
from projects import EXTENSION, PLAIN, ROOT, Project

TARGET = 15
TORCH = version("torch").partition("+")[0]
# Has the examples' build requirements, and nothing to compile.
EMPTY_PROJECT = """\
[build-system]
requires = ["warpwheel"]
build-backend = "warpwheel"

[project]
name = "empty"
version = "1.0"
"""


def tag_of(python: str) -> str:
    return "cp" + python.replace(".", "")


class MatrixRun:
    def __init__(self, folder: Path, arch: str, project: Project, pythons: list[str]):
        self.shop = Workshop(folder, arch)
        self.project, self.pythons = project, pythons
        self.home = folder / "home"
        self.shop.env |= {
            "WARPWHEEL_HOME": str(self.home),
            "WARPWHEEL_MIRROR_PYTORCH": str(folder / "no-mirror"),
        }

    def peer_python(self, python: str) -> Path:
        return self.shop.folder / "peer-environments" / python / "bin" / "python"

    def prepare(self, python: str) -> None:
        def run(*command: object) -> None:
            online = self.shop.env | {"WARPWHEEL_OFFLINE": "0"}
            subprocess.run(list(map(str, command)), env=online, check=True, stdout=sys.stderr)

        empty = self.shop.work / "empty"
        (empty / "empty").mkdir(parents=True, exist_ok=True)
        (empty / "empty" / "__init__.py").touch()
        (empty / "pyproject.toml").write_text(EMPTY_PROJECT)
        run(WARPWHEEL, "build", empty, "--python", python, "--torch", TORCH)

        peer = self.peer_python(python)
        if not peer.exists():
            ours = max(self.home.glob(f"environments/{tag_of(python)}-torch-*/bin/python"))
            run(ours, "-m", "venv", "--without-pip", peer.parents[1])
        packages = [f"torch=={TORCH}", "ninja", "numpy", "pip", "setuptools", "wheel"]
        run("uv", "pip", "install", "--quiet", "--python", peer, *packages)
        compile_torch_modules(peer)

    def pip_loop(self, name: str, env: dict[str, str] | None = None) -> list[Timing]:
        """Each build is of a fresh copy at the same path, which is sccache's best case."""
        return [
            self.shop.pip(
                f"{name}-{python}",
                self.shop.checkout(self.project, name),
                env,
                self.peer_python(python),
            )
            for python in self.pythons
        ]

    def sccache_loop(self) -> tuple[list[Timing], str]:
        with self.shop.sccache("sccache") as env:
            timings = self.pip_loop("sccache", env)
            hits, others = self.shop.take_sccache_counts(env)
        if not hits + others:
            raise BuildFailed("no compile went through sccache")
        return timings, f"sccache {version('sccache')} had {hits} hits and {others} other compiles."

    def warpwheel(self) -> Timing:
        source = self.shop.checkout(self.project, "warpwheel", table=True)
        return self.shop.warpwheel(
            "warpwheel", source, "cold", "--torch", TORCH, python=",".join(self.pythons)
        )

    def compare_kernels(self, ours: Timing, peers: list[Timing]) -> list[tuple[bool, str]]:
        verdicts = []
        for python, peer in zip(self.pythons, peers, strict=True):
            (wheel,) = Path(ours.wheel).parent.glob(f"*-{tag_of(python)}-[!c]*.whl")
            verdicts.append(kernels.compare(Path(peer.wheel), wheel))
        return verdicts

    def report(self, ours: Timing, peers: list[Timing], cached: list[Timing], same: str) -> str:
        seconds = sum(timing.seconds for timing in peers)
        ratio = seconds / ours.seconds
        row = {
            "Project": self.project.name,
            "Pythons": ", ".join(self.pythons),
            "pip loop (s)": f"{seconds:.1f}",
            "pip loop + sccache (s)": f"{sum(t.seconds for t in cached):.1f}" if cached else "",
            "warpwheel (s)": f"{ours.seconds:.2f}",
            "Speed-up": f"{ratio:.2f}x",
            "Target": f"{TARGET}x{' MISSED' * (ratio < TARGET)}" * (self.project == EXTENSION),
            "Kernels in each wheel": same,
        }
        return markdown_table([row])


def measure(run: MatrixRun, machine: str, with_sccache: bool) -> bool:
    """Saves the table as soon as it has a speed-up, since the last column takes long."""

    def save(cached: list[Timing], note: str) -> None:
        same = "; ".join(dict.fromkeys(text for _, text in verdicts))
        text = f"{machine}\n\n{run.report(ours, peers, cached, same)}\n{note}\n"
        (run.shop.folder / "results.md").write_text(text)
        print(f"\n{text}", flush=True)

    ours, peers = run.warpwheel(), run.pip_loop("pip")
    verdicts = run.compare_kernels(ours, peers)
    save([], "")
    if with_sccache:
        save(*run.sccache_loop())
    return all(same for same, _ in verdicts)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--pythons", default="3.10,3.11,3.12,3.13")
    parser.add_argument("--arch", default="8.0;9.0;10.0")
    parser.add_argument("--out", type=Path, default=ROOT / "build" / "bench-matrix")
    parser.add_argument("--plain", action="store_true", help="build the plain CUDA example: quick")
    parser.add_argument("--sccache", action="store_true", help="also time the loop with sccache")
    parser.add_argument("--prepare", action="store_true", help="only make the environments")
    args = parser.parse_args()

    project = PLAIN if args.plain else EXTENSION
    run = MatrixRun(args.out.absolute(), args.arch, project, args.pythons.split(","))
    for python in run.pythons:
        run.prepare(python)
    if args.prepare:
        return 0
    try:
        return 0 if measure(run, describe_machine(args.arch), args.sccache) else 1
    except BuildFailed as error:
        print(f"FAILED: {error}", file=sys.stderr)
        return 1


if __name__ == "__main__":
    sys.exit(main())
