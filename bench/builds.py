"""Times warpwheel beside `pip wheel --no-build-isolation` with PyTorch's builder.

Every builder gets the same sources, toolkit, architectures and cores. The table is printed and
saved after each case. The exit status is 1 if a build fails or kernels differ; a missed speed
target is only reported.

The cases of the group `headers`, which is the default, are for sm_90 alone, and are judged by CPU
time. The others are judged by wall time.
"""

import argparse
import json
import os
import re
import subprocess
import sys
from collections.abc import Callable
from dataclasses import asdict, dataclass, field
from importlib.metadata import version
from pathlib import Path
from statistics import geometric_mean

import kernels
from builders import (
    BuildFailed,
    Timing,
    Workshop,
    compile_torch_modules,
    cuda_home,
    python_with_torch,
)
from projects import EXTENSION, PLAIN, ROOT, SCATTER, Project
from samples import FIRST_CHOSEN, HEADER_SAMPLES, HELD_OUT, Sample, substitute

SHORT_BUILD_REPEATS = 3
ONE_GPU = "9.0"
EDIT_LOOP_TORCH = "2.16.0"
LEAST_MEAN, LEAST_EACH = 5, 3
EDITED_FILE, EDITED_TEXT = "csrc/rms_norm.cu", r"squares \+= .*;"


@dataclass(frozen=True)
class Case:
    title: str
    project: Project | Sample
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
HEADER_CASES = {
    "edit-loop": Case(
        "Two-file extension, table", EXTENSION, True, {"cold": 6, "edit": 20, "typo": 30}
    ),
    **{
        name: Case(name + ", held out" * (name in HELD_OUT), sample, False, {"cold": LEAST_EACH})
        for name, sample in HEADER_SAMPLES.items()
    },
}
CASES |= HEADER_CASES
KINDS = {
    "cold": "cold",
    "clone": "fresh clone, warm cache",
    "no change": "nothing to do",
    "edit": "after an edit of a kernel",
    "typo": "after a typo, until the error",
}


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


def describe_machine(arch: str, python: str = sys.executable) -> str:
    def first_match(pattern: str, *command: object) -> str:
        found = re.search(pattern, subprocess.check_output(list(map(str, command)), text=True))
        return found[1] if found else "unknown"

    cpu = first_match(r"Model name:\s*(.*)", "lscpu")
    nvcc = first_match(r", V([\d.]+)", cuda_home() / "bin" / "nvcc", "--version")
    gcc = first_match(r"(.+)", "g++", "-dumpfullversion")
    ask = "from importlib.metadata import version; print(version('torch'))"
    torch, release = first_match(r"(.+)", python, "-c", ask), first_match(r" (.+)", python, "-V")
    return (
        f"{len(os.sched_getaffinity(0))} cores of {cpu}; nvcc {nvcc}, gcc {gcc}, "
        f"torch {torch}, Python {release}; architectures {arch}"
    )


class Run:
    def __init__(
        self, folder: Path, arch: str, python: Path, args: argparse.Namespace, *, by_cpu: bool
    ):
        self.shop = Workshop(folder, arch, args.sdists)
        self.python = str(python)
        compile_torch_modules(python)
        self.machine = describe_machine(arch, self.python)
        self.reuse_peer = args.reuse_peer
        self.by_cpu = by_cpu
        self.peers: dict[Project | Sample, dict[str, Timing]] = {}
        self.sccache: dict[Project, tuple[Timing, Timing]] = {}
        self.rows: list[Row] = []
        self.notes: list[str] = []
        self.failed = False

    def pip(self, name: str, source: Path, env: dict[str, str] | None = None) -> Timing:
        return self.shop.pip(name, source, env, Path(self.python))

    def build(self, name: str, source: Path, cache: str, *options: str) -> Timing:
        return self.shop.warpwheel(name, source, cache, *options, python=self.python)

    def peer(self, project: Project | Sample) -> dict[str, Timing]:
        """One cold build, and repeats in the same folder, serve all of a project's rows."""
        if project not in self.peers:
            self.peers[project] = self._saved_peer(project) or self._build_peer(project)
        return self.peers[project]

    def _peer_file(self, project: Project | Sample) -> Path:
        return self.shop.folder / f"{project.name}-peer.json"

    def _saved_peer(self, project: Project | Sample) -> dict[str, Timing] | None:
        if not (self.reuse_peer and self._peer_file(project).exists()):
            return None
        saved = json.loads(self._peer_file(project).read_text())
        if saved["machine"] != self.machine:
            return None
        self.notes.append(f"{project.name}: the peer's times are from an earlier run.")
        return {kind: Timing(**timing) for kind, timing in saved["timings"].items()}

    def _build_peer(self, project: Project | Sample) -> dict[str, Timing]:
        name = f"{project.name}-peer"
        source = self.shop.checkout(project, name)
        timings = {"cold": self.pip(name, source)}
        if project in (EXTENSION, PLAIN) and not self.by_cpu:
            timings["no change"] = median(lambda _: self.pip(f"{name}-again", source))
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
            return self.build(f"{name}-clone", clone, name)

        source = shop.checkout(case.project, name, table=case.table)
        record("cold", self.build(name, source, name))
        if case.table and "no change" in peer:
            record("no change", median(lambda _: self.build(f"{name}-again", source, name)))
        if "edit" in case.targets:
            self.time_edits(name, source, peer["cold"])
        if not self.by_cpu:
            record("clone", median(build_clone))

    def time_edits(self, name: str, source: Path, peer: Timing) -> None:
        """Each edit is one that the cache has not seen."""

        def edit(number: int) -> Timing:
            substitute(source / EDITED_FILE, EDITED_TEXT, f"squares += x * x * {number + 3};")
            return self.build(f"{name}-edit{number}", source, name)

        def typo(number: int) -> Timing:
            word = f"sqaures{number}"
            substitute(source / EDITED_FILE, EDITED_TEXT, f"squares += {word};")
            return self.shop.warpwheel_failing(f"{name}-typo", source, name, word, self.python)

        edited = median(edit)
        same, total = kernels.count_same(Path(peer.wheel), Path(edited.wheel))
        if not 0 < same < total:
            raise BuildFailed(f"the edit changed {total - same} of {total} kernels")
        verdict = f"{same} identical, {total - same} edited"
        self.rows.append(Row(CASES[name], "edit", peer, edited, verdict))
        self.rows.append(Row(CASES[name], "typo", peer, median(typo), ""))

    def time_sccache(self, project: Project | Sample) -> None:
        """The warm build is a fresh copy at the same path, which is sccache's best case."""
        name, shop = f"{project.name}-sccache", self.shop
        with shop.sccache(name) as env:
            cold = self.pip(name, shop.checkout(project, name), env)
            shop.take_sccache_counts(env)
            warm = self.pip(f"{name}-warm", shop.checkout(project, name), env)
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
        self.build(f"{name}-verify", source, name, "--verify")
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

    def ratio(self, row: Row) -> float:
        if self.by_cpu:
            return row.peer.cpu_seconds / row.ours.cpu_seconds
        return row.peer.seconds / row.ours.seconds

    def sample_notes(self) -> list[str]:
        rows = {r.case.project: r for r in self.rows if isinstance(r.case.project, Sample)}
        notes = [f"{s.name} {s.sdist.version}: {s.statement}." for s in rows]
        groups = {"chosen first": FIRST_CHOSEN, "held out": HELD_OUT}
        for title, names in groups.items():
            ratios = [self.ratio(row) for sample, row in rows.items() if sample.name in names]
            if len(ratios) == len(names):
                mean = geometric_mean(ratios)
                target = f"{LEAST_MEAN}x{'' if mean >= LEAST_MEAN else ' MISSED'}"
                notes.append(f"Geometric mean of the {len(names)} {title}: {mean:.2f}x ({target}).")
        return notes

    def cells(self, row: Row) -> list[str]:
        ratio = self.ratio(row)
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
        head = ["Project", "Build", "pip (s)", "pip + sccache (s)", "warpwheel (s)"]
        head += ["Speed-up, CPU" if self.by_cpu else "Speed-up"]
        head += ["Target", "CPU s, pip / ours", "Largest process, MiB", "Kernels"]
        lines = [head, ["---"] * len(head), *map(self.cells, self.rows)]
        table = "".join(f"| {' | '.join(line)} |\n" for line in lines)
        notes = "".join(f"- {note}\n" for note in self.sample_notes() + self.notes)
        return f"{self.machine}\n\n{table}\n{notes}"

    def time_all(self, names: list[str], with_sccache: list[str], verifies: bool) -> None:
        # Download now, so that no timed build pays for it.
        for name in names:
            self.shop.checkout(CASES[name].project, name)
        for name in names:
            self.attempt(self.time_case, name)
        for project in dict.fromkeys(CASES[name].project for name in with_sccache):
            self.attempt(self.time_sccache, project)
        for name in names if verifies else ():
            self.attempt(self.verify, name)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", metavar="CASE", help=", ".join(["headers", *CASES]))
    parser.add_argument("--arch", default="8.0;9.0;10.0")
    parser.add_argument("--out", type=Path, default=ROOT / "build" / "bench")
    parser.add_argument(
        "--sccache", nargs="*", metavar="CASE", help="time sccache only for these (default: all)"
    )
    parser.add_argument("--verify", action="store_true", help="end with a `--verify` build of each")
    parser.add_argument(
        "--reuse-peer", action="store_true", help="while tuning: take pip's times from the last run"
    )
    parser.add_argument(
        "--python",
        type=Path,
        help=f"for both builders; the edit loop defaults to torch {EDIT_LOOP_TORCH}",
    )
    parser.add_argument("--sdists", type=Path, help="a folder of NAME-VERSION/*.tar.gz")
    args = parser.parse_args()
    asked = args.cases or ["headers"]
    names = [name for word in asked for name in (HEADER_CASES if word == "headers" else [word])]
    if unknown := {*names, *(args.sccache or ())} - CASES.keys():
        parser.error(f"unknown cases: {', '.join(sorted(unknown))}")
    out, python = args.out.absolute(), Path(args.python or sys.executable).absolute()
    args.sdists = args.sdists and args.sdists.absolute()

    runs = []
    if chosen := [name for name in names if name not in HEADER_CASES]:
        runs.append(Run(out, args.arch, python, args, by_cpu=False))
        runs[-1].time_all(chosen, chosen if args.sccache is None else args.sccache, args.verify)
    if chosen := [name for name in names if name in HEADER_SAMPLES]:
        runs.append(Run(out / "headers", ONE_GPU, python, args, by_cpu=True))
        runs[-1].time_all(chosen, [], args.verify)
    if "edit-loop" in names:
        python = python if args.python else python_with_torch(EDIT_LOOP_TORCH)
        runs.append(Run(out / "edit-loop", ONE_GPU, python, args, by_cpu=True))
        runs[-1].time_all(["edit-loop"], [], args.verify)
    return 1 if any(run.failed for run in runs) else 0


if __name__ == "__main__":
    sys.exit(main())
