"""Times warpwheel beside `pip wheel --no-build-isolation` with PyTorch's builder.

Every builder gets the same sources, toolkit, architectures and cores. The table is printed and
saved after each case. The exit status is 1 if a build fails or kernels differ; a missed speed
target is only reported.
"""

import argparse
import json
import os
import platform
import re
import subprocess
import sys
from collections.abc import Callable
from dataclasses import asdict, dataclass, field
from importlib.metadata import version
from pathlib import Path

import kernels
from builders import BuildFailed, Timing, Workshop, cuda_home
from projects import EXTENSION, PLAIN, ROOT, SCATTER, Project

SHORT_BUILD_REPEATS = 3


@dataclass(frozen=True)
class Case:
    title: str
    project: Project
    table: bool
    # How many times as fast as the peer each kind of build should be.
    targets: dict[str, float] = field(default_factory=dict)


CASES = {
    "table": Case(
        "Two-file extension, table", EXTENSION, True, {"cold": 2, "no change": 20, "clone": 25}
    ),
    "setup-py": Case("Two-file extension, setup.py", EXTENSION, False, {"cold": 1.8, "clone": 12}),
    "scatter": Case("torch-scatter, unedited", SCATTER, False, {"cold": 2.5}),
    "scatter-table": Case("torch-scatter, table", SCATTER, True),
    "plain": Case("Plain CUDA extension, table", PLAIN, True),
    "plain-setup-py": Case("Plain CUDA extension, setup.py", PLAIN, False),
}
DEFAULT_CASES = [name for name, case in CASES.items() if case.project != PLAIN]
KINDS = {"cold": "cold", "clone": "fresh clone, warm cache", "no change": "nothing to do"}


@dataclass
class Row:
    case: Case
    kind: str
    peer: Timing
    ours: Timing
    kernels: str


def median(build: Callable[[int], Timing]) -> Timing:
    timings = sorted(map(build, range(SHORT_BUILD_REPEATS)), key=lambda timing: timing.seconds)
    return timings[len(timings) // 2]


def describe_machine(arch: str) -> str:
    def first_match(pattern: str, *command: object) -> str:
        found = re.search(pattern, subprocess.check_output(list(map(str, command)), text=True))
        return found[1] if found else "unknown"

    cpu = first_match(r"Model name:\s*(.*)", "lscpu")
    nvcc = first_match(r", V([\d.]+)", cuda_home() / "bin" / "nvcc", "--version")
    gcc = first_match(r"(.+)", "g++", "-dumpfullversion")
    return (
        f"{len(os.sched_getaffinity(0))} cores of {cpu}; nvcc {nvcc}, gcc {gcc}, "
        f"torch {version('torch')}, Python {platform.python_version()}; architectures {arch}"
    )


class Run:
    def __init__(self, folder: Path, arch: str, reuse_peer: bool):
        self.shop = Workshop(folder, arch)
        self.machine = describe_machine(arch)
        self.reuse_peer = reuse_peer
        self.peers: dict[Project, dict[str, Timing]] = {}
        self.sccache: dict[Project, tuple[Timing, Timing]] = {}
        self.rows: list[Row] = []
        self.notes: list[str] = []
        self.failed = False

    def peer(self, project: Project) -> dict[str, Timing]:
        """One cold build, and repeats in the same folder, serve all of a project's rows."""
        if project not in self.peers:
            self.peers[project] = self._saved_peer(project) or self._build_peer(project)
        return self.peers[project]

    def _peer_file(self, project: Project) -> Path:
        return self.shop.folder / f"{project.name}-peer.json"

    def _saved_peer(self, project: Project) -> dict[str, Timing] | None:
        if not (self.reuse_peer and self._peer_file(project).exists()):
            return None
        saved = json.loads(self._peer_file(project).read_text())
        if saved["machine"] != self.machine:
            return None
        self.notes.append(f"{project.name}: the peer's times are from an earlier run.")
        return {kind: Timing(**timing) for kind, timing in saved["timings"].items()}

    def _build_peer(self, project: Project) -> dict[str, Timing]:
        name = f"{project.name}-peer"
        source = self.shop.checkout(project, name)
        timings = {"cold": self.shop.pip(name, source)}
        if project in (EXTENSION, PLAIN):
            timings["no change"] = median(lambda _: self.shop.pip(f"{name}-again", source))
        saved = {"machine": self.machine, "timings": {k: asdict(t) for k, t in timings.items()}}
        self._peer_file(project).write_text(json.dumps(saved, indent=2))
        return timings

    def time_case(self, name: str) -> None:
        case, shop = CASES[name], self.shop
        peer = self.peer(case.project)

        def record(kind: str, ours: Timing) -> None:
            # The peer has no cache, so a fresh clone costs it a cold build.
            theirs = peer.get(kind, peer["cold"])
            same, verdict = kernels.compare(Path(theirs.wheel), Path(ours.wheel))
            self.failed |= not same
            self.rows.append(Row(case, kind, theirs, ours, verdict))

        def build_clone(number: int) -> Timing:
            clone = shop.checkout(case.project, f"{name}-clone{number}", table=case.table)
            return shop.warpwheel(f"{name}-clone", clone, name)

        source = shop.checkout(case.project, name, table=case.table)
        record("cold", shop.warpwheel(name, source, name))
        if case.table and "no change" in peer:
            record("no change", median(lambda _: shop.warpwheel(f"{name}-again", source, name)))
        record("clone", median(build_clone))

    def time_sccache(self, project: Project) -> None:
        """The warm build is a fresh copy at the same path, which is sccache's best case."""
        name, shop = f"{project.name}-sccache", self.shop
        with shop.sccache(name) as env:
            cold = shop.pip(name, shop.checkout(project, name), env)
            shop.take_sccache_counts(env)
            warm = shop.pip(f"{name}-warm", shop.checkout(project, name), env)
            hits, others = shop.take_sccache_counts(env)
        if not hits:
            raise BuildFailed(f"sccache cached nothing of {project.name}")
        self.sccache[project] = cold, warm
        self.notes.append(
            f"{project.name}: sccache {version('sccache')}, warm, had {hits} hits and {others} "
            "other compiles."
        )

    def verify(self, name: str) -> None:
        case = CASES[name]
        source = self.shop.checkout(case.project, f"{name}-verify", table=case.table)
        self.shop.warpwheel(f"{name}-verify", source, name, "--verify")
        self.notes.append(f"{case.title}: `--verify` passes.")

    def attempt(self, step: Callable[..., None], subject: object) -> None:
        try:
            step(subject)
        except BuildFailed as error:
            self.failed = True
            self.notes.append(f"FAILED: {error}")
        report = self.report()
        (self.shop.folder / "results.md").write_text(report)
        print(f"\n{report}", flush=True)

    def cells(self, row: Row) -> list[str]:
        ratio = row.peer.seconds / row.ours.seconds
        target = row.case.targets.get(row.kind)
        cached = self.sccache.get(row.case.project) if row.kind != "no change" else None
        return [
            row.case.title,
            KINDS[row.kind],
            f"{row.peer.seconds:.1f}",
            f"{cached[row.kind == 'clone'].seconds:.1f}" if cached else "",
            f"{row.ours.seconds:.2f}",
            f"{ratio:.2f}x",
            f"{target}x{'' if ratio >= target else ' MISSED'}" if target else "",
            f"{row.peer.cpu_seconds:.0f} / {row.ours.cpu_seconds:.1f}",
            f"{row.peer.peak_mib} / {row.ours.peak_mib}",
            row.kernels,
        ]

    def report(self) -> str:
        head = ["Project", "Build", "pip (s)", "pip + sccache (s)", "warpwheel (s)", "Speed-up"]
        head += ["Target", "CPU s, pip / ours", "Largest process, MiB", "Kernels"]
        lines = [head, ["---"] * len(head), *map(self.cells, self.rows)]
        table = "".join(f"| {' | '.join(line)} |\n" for line in lines)
        return f"{self.machine}\n\n{table}\n" + "".join(f"- {note}\n" for note in self.notes)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", metavar="CASE", help=", ".join(CASES))
    parser.add_argument("--arch", default="8.0;9.0;10.0")
    parser.add_argument("--out", type=Path, default=ROOT / "build" / "bench")
    parser.add_argument(
        "--sccache", nargs="*", metavar="CASE", help="time sccache only for these (default: all)"
    )
    parser.add_argument("--verify", action="store_true", help="end with a `--verify` build of each")
    parser.add_argument(
        "--reuse-peer", action="store_true", help="while tuning: take pip's times from the last run"
    )
    args = parser.parse_args()
    names = args.cases or DEFAULT_CASES
    with_sccache = names if args.sccache is None else args.sccache
    if unknown := {*names, *with_sccache} - CASES.keys():
        parser.error(f"unknown cases: {', '.join(sorted(unknown))}")

    run = Run(args.out.absolute(), args.arch, args.reuse_peer)
    # Download now, and let Python compile torch's modules, so that no timed build pays for it.
    for name in names:
        run.shop.checkout(CASES[name].project, name)
    subprocess.run([sys.executable, "-c", "import torch.utils.cpp_extension"], check=True)

    for name in names:
        run.attempt(run.time_case, name)
    for project in dict.fromkeys(CASES[name].project for name in with_sccache):
        run.attempt(run.time_sccache, project)
    for name in names if args.verify else ():
        run.attempt(run.verify, name)
    return 1 if run.failed else 0


if __name__ == "__main__":
    sys.exit(main())
