"""Checks on a GPU the wheels that bench/kernel_builds.py left: ours beside pip's.

Results must be equal bit for bit, and the kernels together at most 3% slower. causal-conv1d's own
tests for half input, the type in the sample, must pass wherever pip's wheel passes them.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import zipfile
from pathlib import Path
from xml.etree import ElementTree

import torch

HERE = Path(__file__).resolve().parent
PACKAGES = ["causal-conv1d", "flash-attn"]
MOST_SLOWDOWN = 1.03
ROUNDS = 2
HALF_INPUT = "itype1"  # pytest's name for the second of the tests' types


def unpack(wheels: Path, site: Path) -> Path:
    with zipfile.ZipFile(min(wheels.glob("*.whl"))) as wheel:
        wheel.extractall(site)
    return site


def run_python(site: Path, *words: object, check: bool) -> None:
    path = os.pathsep.join(filter(None, [str(site), os.environ.get("PYTHONPATH")]))
    env = os.environ | {"PYTHONPATH": path}
    subprocess.run([sys.executable, *map(str, words)], env=env, cwd=site, check=check)


def measure(package: str, site: Path) -> tuple[list[torch.Tensor], dict[object, float]]:
    run_python(site, HERE / "workloads.py", package, "measured.pt", check=True)
    return torch.load(site / "measured.pt")


def compare(package: str, plain: Path, ours: Path) -> bool:
    # In turns, so that a GPU that warms up favours neither.
    runs = [measure(package, site) for site in (plain, ours) * ROUNDS]
    pairs = list(zip(runs[0][0], runs[1][0], strict=True))
    equal = sum(torch.equal(left, right) for left, right in pairs)
    theirs, own = (
        [min(times[kernel] for _, times in runs[side::2]) for kernel in runs[0][1]]
        for side in (0, 1)
    )
    ratios = [mine / other for mine, other in zip(own, theirs, strict=True)]
    print(
        f"{package}: {equal} of {len(pairs)} results are equal bit for bit; {len(ratios)} launches "
        f"take {sum(own):.0f} us, and pip's {sum(theirs):.0f} us "
        f"(each {min(ratios):.3f} to {max(ratios):.3f} times as long)",
        flush=True,
    )
    return equal == len(pairs) and sum(own) <= MOST_SLOWDOWN * sum(theirs)


def run_tests(site: Path, tests: Path, names: list[str]) -> dict[str, bool]:
    """Whether each test that ran has passed: those named, or else all for half input."""
    report = site / "report.xml"
    chosen = [f"{tests}::{name}" for name in names] or [tests, "-k", HALF_INPUT]
    workers = min(8, len(os.sched_getaffinity(0)))
    options = ["-qq", "--tb=no", "-p", "no:cacheprovider", f"-n{workers}", f"--junitxml={report}"]
    run_python(site, "-m", "pytest", *options, *chosen, check=False)
    return {
        case.attrib["name"]: case.find("failure") is None and case.find("error") is None
        for case in ElementTree.parse(report).iter("testcase")
        if case.find("skipped") is None
    }


def check_own_tests(source: Path, plain: Path, ours: Path) -> bool:
    # A copy, so that neither the project's settings nor its sources are on pytest's way.
    tests = ours.parent / "test_causal_conv1d.py"
    tests.write_text((source / "tests" / tests.name).read_text())
    outcomes = run_tests(ours, tests, [])
    failed = [name for name, passed in outcomes.items() if not passed]
    with_plain = run_tests(plain, tests, failed) if failed else {}
    only_ours = [name for name in failed if with_plain.get(name, True)]
    print(
        f"causal-conv1d's tests for half input: {len(outcomes) - len(failed)} of {len(outcomes)} "
        f"pass; {len(failed) - len(only_ours)} of the others fail with pip's wheel too",
        flush=True,
    )
    return len(failed) < len(outcomes) and not only_ours


def check(package: str, folder: Path) -> bool:
    with tempfile.TemporaryDirectory() as scratch:
        plain, ours = (unpack(folder / "wheels" / n, Path(scratch, n)) for n in ("pip", "cold"))
        passed = compare(package, plain, ours)
        if package == "causal-conv1d":
            passed &= check_own_tests(folder / "work/sources/pip", plain, ours)
    print("PASS" if passed else "FAIL", package, flush=True)
    return passed


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("packages", nargs="*", metavar="PACKAGE", help=", ".join(PACKAGES))
    parser.add_argument("--out", type=Path, default=HERE.parents[1] / "build/bench/kernels")
    args = parser.parse_args()
    if unknown := set(args.packages) - set(PACKAGES):
        parser.error(f"unknown packages: {', '.join(sorted(unknown))}")
    print(torch.cuda.get_device_name(), flush=True)
    verdicts = [check(name, args.out.absolute() / name) for name in args.packages or PACKAGES]
    return 0 if all(verdicts) else 1


if __name__ == "__main__":
    sys.exit(main())
