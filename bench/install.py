"""Times `warpwheel install` of the causal-conv1d sample beside `warpwheel build` of the same sdist.

The first run installs torch from PyPI into an environment of its own, untimed. The exit status is 1
if a command fails or the package cannot be imported; a missed target is only reported.
"""

import argparse
import subprocess
import sys
from importlib.metadata import version
from pathlib import Path

from builders import WARPWHEEL, BuildFailed, Timing, Workshop, markdown_table, python_with_torch
from builds import describe_machine, median
from projects import ROOT
from samples import SAMPLES

NAME = "causal-conv1d"
MOST_CPU_RATIO = 1.1
MOST_NO_OP_SECONDS = 0.5


def uninstall(python: Path) -> None:
    command = [python, "-m", "pip", "uninstall", "--yes", NAME]
    subprocess.run(command, check=True, capture_output=True)


def measure(shop: Workshop, python: Path, sdist: Path, installer: str) -> dict[str, Timing]:
    env = {
        "WARPWHEEL_CACHE_DIR": str(shop.work / "caches" / installer),
        "WARPWHEEL_INSTALLER": installer,
        "WARPWHEEL_OFFLINE": "",
    }
    command = [WARPWHEEL, "install", NAME, "--python", python, "--no-index", "-f", sdist.parent]

    def install(kind: str) -> Timing:
        return shop.time(f"{installer}-{kind}", command, env)

    uninstall(python)
    timings = {"cold": install("cold"), "nothing to do": median(lambda _: install("no-op"))}
    uninstall(python)
    timings["kept wheel"] = install("kept")
    shop.time(f"{installer}-import", [python, "-I", "-c", "import causal_conv1d"], {})
    return timings


def row(command: str, kind: str, timing: Timing, build: Timing) -> dict[str, str]:
    ratio = timing.cpu_seconds / build.cpu_seconds
    is_slow = kind == "nothing to do" and timing.seconds >= MOST_NO_OP_SECONDS
    beside_build = f"{ratio:.2f}x{' MISSED' if ratio > MOST_CPU_RATIO else ''}"
    return {
        "Command": command,
        "State": kind,
        "Seconds": f"{timing.seconds:.2f}{' MISSED' if is_slow else ''}",
        "CPU seconds": f"{timing.cpu_seconds:.2f}",
        "CPU beside `build`": beside_build if kind == "cold" else "",
    }


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--arch", default="9.0")
    parser.add_argument("--installers", nargs="+", choices=["uv", "pip"], default=["uv", "pip"])
    parser.add_argument("--sdists", type=Path, help="the folder that keeps downloaded sdists")
    parser.add_argument("--out", type=Path, default=ROOT / "build" / "bench-install")
    args = parser.parse_args()

    shop = Workshop(args.out.absolute(), args.arch, args.sdists)
    python = python_with_torch(version("torch"))
    sdist = SAMPLES[NAME].write_sdist(shop.work / "links", shop.downloads)
    try:
        build = shop.warpwheel("build", sdist, "build", python=str(python))
        rows = [row("`build`", "cold", build, build)]
        for installer in args.installers:
            timings = measure(shop, python, sdist, installer)
            rows += [row(f"`install`, {installer}", *pair, build) for pair in timings.items()]
    except BuildFailed as error:
        print(f"FAILED: {error}", file=sys.stderr)
        return 1
    report = f"{describe_machine(args.arch)}\n\n{markdown_table(rows)}"
    (shop.folder / "results.md").write_text(report)
    print(f"\n{report}")
    return 0


if __name__ == "__main__":
    sys.exit(main())
