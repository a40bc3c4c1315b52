"""Times packages whose time is kernels, beside `pip wheel --no-build-isolation`.

Both builders get the same sample of a package (see samples.py), toolkit and cores. The table is
saved after each case. The exit status is 1 if a build or an import fails, or if fewer than 99% of
the kernels have pip's machine code; a missed speed target is only reported.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import threading
import zipfile
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

import kernels
from builders import (
    DOWNLOADS,
    BuildFailed,
    Timing,
    Workshop,
    compile_torch_modules,
    markdown_table,
    python_with_torch,
)
from builds import describe_machine
from projects import ROOT
from samples import EDIT_MARK, SAMPLES, Sample, edit_causal_conv1d

LEAST_SAME = 0.99
UPGRADED_TORCH = "2.12.1"
# By path, since a package's own modules import much that its extension does not need.
IMPORT = """
import importlib.util, pathlib, sys, torch
(path,) = pathlib.Path(sys.argv[1]).rglob("*.so")
spec = importlib.util.spec_from_file_location(path.name.partition(".")[0], path)
importlib.util.module_from_spec(spec)
"""


def check_import(timing: Timing, python: str) -> None:
    with tempfile.TemporaryDirectory() as folder, zipfile.ZipFile(timing.wheel) as wheel:
        wheel.extractall(folder)
        if subprocess.run([python, "-c", IMPORT, folder], check=False).returncode:
            raise BuildFailed(f"the module of {timing.wheel} cannot be imported")


class Package:
    """The builds of one package. Each cold build is made once, for all the cases that need it."""

    def __init__(self, name: str, sample: Sample, args: argparse.Namespace):
        self.sample = sample
        self.upgraded_python = args.upgraded_python
        self.shop = Workshop(args.out / name, sample.archs, args.sdists)

    def build(self, name: str, source: Path, cache: str, *options: str, python: str = "") -> Timing:
        python = python or sys.executable
        timing = self.shop.warpwheel(name, source, cache, *options, python=python)
        check_import(timing, python)
        return timing

    @cached_property
    def peer(self) -> Timing:
        # flash-attn's script would start few files, each with four compiles of several GB.
        cores = len(os.sched_getaffinity(0))
        jobs = {"MAX_JOBS": str(cores), "NVCC_THREADS": str(min(4, (cores + 1) // 2))}
        return self.shop.pip("pip", self.shop.checkout(self.sample, "pip"), jobs)

    @cached_property
    def source(self) -> Path:
        return self.shop.checkout(self.sample, "cold")

    @cached_property
    def cold(self) -> Timing:
        return self.build("cold", self.source, "cold")

    def same_work(self) -> tuple[Timing, Timing]:
        return self.peer, self.cold

    def one_gpu(self) -> tuple[Timing, Timing]:
        source = self.shop.checkout(self.sample, "one-gpu")
        return self.peer, self.build("one-gpu", source, "one-gpu", "--arch", "9.0")

    def host_edit(self) -> tuple[Timing, Timing]:
        cold = self.cold
        edit_causal_conv1d(self.source)
        edited = self.build("host-edit", self.source, "cold")
        with zipfile.ZipFile(edited.wheel) as wheel:
            if not any(EDIT_MARK.encode() in wheel.read(name) for name in wheel.namelist()):
                raise BuildFailed(f"{edited.wheel} lacks the edit")
        return cold, edited

    def torch_upgrade(self) -> tuple[Timing, Timing]:
        cold = self.cold
        source = self.shop.checkout(self.sample, "cold")
        return cold, self.build("torch-upgrade", source, "cold", python=self.upgraded_python)


@dataclass(frozen=True)
class Case:
    package: str
    title: str
    against: str
    run: Callable[[Package], tuple[Timing, Timing]]
    targets: tuple[float, float] | None = None  # the least speed-up, and the goal
    only_arch: str = ""


def same_work(package: str, targets: tuple[float, float] | None = None) -> Case:
    return Case(package, "default architectures", "pip", Package.same_work, targets)


def conv_cases(ending: str) -> dict[str, Case]:
    conv, ours = f"causal-conv1d{ending}", "our cold build"
    one_gpu = "`--arch 9.0`: work not done", "pip, for nine", Package.one_gpu, (8, 10), "sm_90"
    edit = "after an edit of host code", ours, Package.host_edit, (5, 20)
    upgrade = "after a torch upgrade", ours, Package.torch_upgrade, (4, 10)
    return {
        f"one-gpu{ending}": Case(conv, *one_gpu),
        conv: same_work(conv, (1.4, 2)),
        f"host-edit{ending}": Case(conv, *edit),
        f"torch-upgrade{ending}": Case(conv, *upgrade),
    }


UPGRADES = {"torch-upgrade", "torch-upgrade-third"}
CASES = {
    **conv_cases(""),
    **conv_cases("-third"),
    "flash-attn": same_work("flash-attn", (1.5, 2)),
    **{package: same_work(package) for package in ("mamba-ssm", "gsplat", "grouped-gemm")},
}
DEFAULT_CASES = [*conv_cases("-third"), "flash-attn", "gsplat"]


def cells(case: Case, theirs: Timing, ours: Timing, same: int, total: int) -> dict[str, str]:
    ratio = theirs.cpu_seconds / ours.cpu_seconds
    target = ""
    if case.targets:
        least, goal = case.targets
        target = f"{least}x, {goal}x{'' if ratio >= least else ' MISSED'}"
    return {
        "Case": f"{case.package}, {case.title}",
        "Against": case.against,
        "CPU s, that / ours": f"{theirs.cpu_seconds:.0f} / {ours.cpu_seconds:.1f}",
        "As fast, CPU": f"{ratio:.2f}x",
        "Least, goal": target,
        "Wall s, that / ours": f"{theirs.seconds:.0f} / {ours.seconds:.1f}",
        "As fast, wall": f"{theirs.seconds / ours.seconds:.2f}x",
        "Cores": str(len(os.sched_getaffinity(0))),
        "Kernels with pip's code": f"{same} of {total} ({same / total:.2%})",
    }


class Run:
    def __init__(self, args: argparse.Namespace):
        self.args = args
        self.machine = describe_machine("as stated below")
        self.rows: dict[str, dict[str, str]] = {}
        self.notes: list[str] = []
        self.failures: list[str] = []
        self.lock = threading.Lock()

    def prepare(self, name: str) -> Package:
        sample = SAMPLES[name]
        if self.args.whole:
            sample = replace(sample, statement="all of it", cut=None)
        sample.sdist.download(self.args.sdists)
        archs = sample.archs or "its script's architectures"
        self.notes.append(f"{name} {sample.sdist.version}: {sample.statement}; for {archs}.")
        return Package(name, sample, self.args)

    def time_case(self, name: str, package: Package) -> None:
        case = CASES[name]
        theirs, ours = case.run(package)
        same, total = kernels.count_same(Path(package.peer.wheel), Path(ours.wheel), case.only_arch)
        if not total:
            raise BuildFailed(f"{ours.wheel} has no kernels")
        self.rows[name] = cells(case, theirs, ours, same, total)
        if same < LEAST_SAME * total:
            raise BuildFailed(f"{name}: too few kernels have pip's machine code")

    def time_package(self, name: str, package: Package, cores: list[int]) -> None:
        os.sched_setaffinity(0, cores)  # of this thread, and so of the builds that it starts
        for case in CASES:
            if case in self.args.cases and CASES[case].package == name:
                try:
                    self.time_case(case, package)
                except BuildFailed as error:
                    self.failures.append(f"FAILED: {error}")
                with self.lock:
                    report = self.report()
                    (self.args.out / "results.md").write_text(report)
                    print(f"\n{report}", flush=True)

    def report(self) -> str:
        rows = [self.rows[name] for name in CASES if name in self.rows]
        notes = "".join(f"- {note}\n" for note in self.notes + self.failures)
        return f"{self.machine}\n\n{markdown_table(rows) if rows else ''}\n{notes}"


def parse_arguments() -> argparse.Namespace:
    def path(text: str) -> Path:
        return Path(text).absolute()

    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("cases", nargs="*", metavar="CASE", help=", ".join(CASES))
    add("--out", type=path, default=ROOT / "build/bench/kernels")
    add(
        "--sdists",
        type=path,
        default=DOWNLOADS,
        help="a folder of NAME-VERSION/*.tar.gz; only what it lacks is downloaded",
    )
    add("--upgraded-python", type=path, help=f"for torch-upgrade; default: torch {UPGRADED_TORCH}")
    add("--whole", action="store_true", help="build whole packages, which takes hours")
    add("--side-by-side", action="store_true", help="give each package its own part of the cores")
    args = parser.parse_args()
    if unknown := set(args.cases) - CASES.keys():
        parser.error(f"unknown cases: {', '.join(sorted(unknown))}")
    args.cases = args.cases or DEFAULT_CASES
    args.packages = list(dict.fromkeys(CASES[case].package for case in args.cases))
    if args.side_by_side and len(args.packages) > len(os.sched_getaffinity(0)):
        parser.error("--side-by-side needs a core for each package")
    return args


def torch_version(python: object) -> str:
    script = "from importlib.metadata import version; print(version('torch'))"
    return subprocess.check_output([str(python), "-c", script], text=True).strip()


def main() -> int:
    args = parse_arguments()
    run = Run(args)
    compile_torch_modules(sys.executable)
    if UPGRADES.intersection(args.cases):
        args.upgraded_python = args.upgraded_python or python_with_torch(UPGRADED_TORCH)
        releases = " to ".join(map(torch_version, (sys.executable, args.upgraded_python)))
        run.notes.append(f"The upgrade: torch {releases}.")
    packages = {name: run.prepare(name) for name in args.packages}

    cores = sorted(os.sched_getaffinity(0))
    lanes = len(packages) if args.side_by_side else 1
    each = len(cores) // lanes
    with ThreadPoolExecutor(lanes) as pool:
        timed = [
            pool.submit(run.time_package, name, package, cores[number % lanes * each :][:each])
            for number, (name, package) in enumerate(packages.items())
        ]
    for future in timed:
        future.result()
    return 1 if run.failures else 0


if __name__ == "__main__":
    sys.exit(main())
