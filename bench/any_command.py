"""Times `load_inline` and `pip install` under `warpwheel run`, and `check` on this environment.

The exit status is 1 if a command fails; a missed target is only reported.
"""

import argparse
import re
import sys
from pathlib import Path

from builders import WARPWHEEL, BuildFailed, Workshop, markdown_table
from builds import describe_machine, median
from projects import CAUSAL_CONV1D, PLAIN, ROOT

LEAST_COLD_GAIN = 4
LEAST_WARM_GAIN = 20
MOST_RATIO_TO_BUILD = 1.1
MOST_CHECK_SECONDS = 2
PROJECTS = {"causal-conv1d": CAUSAL_CONV1D, "plain": PLAIN}


def row(what: str, peer: str, ours: float, result: str, *, is_met: bool) -> dict[str, str]:
    verdict = result if is_met else f"{result} MISSED"
    return {"What": what, "Peer (CPU s)": peer, "Ours (CPU s)": f"{ours:.2f}", "Result": verdict}


def private_folders(shop: Workshop, cache: str) -> dict[str, str]:
    return {
        "WARPWHEEL_CACHE_DIR": str(shop.work / "caches" / cache),
        "WARPWHEEL_HOME": str(shop.work / "home"),
    }


def load_inline_rows(shop: Workshop, _: argparse.Namespace) -> list[dict[str, str]]:
    def seconds(name: str, *prefix: object) -> float:
        env = private_folders(shop, "jit") | {"TORCH_EXTENSIONS_DIR": str(shop.work / name)}
        shop.time(name, [*prefix, sys.executable, ROOT / "bench" / "load_inline.py"], env)
        log = (shop.folder / "logs" / f"{name}.log").read_text()
        return float(re.findall(r"took ([\d.]+) CPU seconds", log)[0])

    peer, rows = seconds("load-inline-plain"), []
    for kind, least in (("cold", LEAST_COLD_GAIN), ("warm", LEAST_WARM_GAIN)):
        ours = seconds(f"load-inline-{kind}", WARPWHEEL, "run", "--")
        what, gain = f"load_inline in a new folder, {kind} cache", peer / ours
        rows.append(row(what, f"{peer:.2f}", ours, f"{gain:.1f}x as fast", is_met=gain >= least))
    return rows


def pip_rows(shop: Workshop, args: argparse.Namespace) -> list[dict[str, str]]:
    project = PROJECTS[args.project]
    source = (
        shop.checkout(project, "source") if project is PLAIN else project.download(shop.downloads)
    )
    built = shop.warpwheel("build", source, "build").cpu_seconds
    options = ["--no-build-isolation", "--no-deps", "--no-index", "--no-cache-dir"]
    pip = [sys.executable, "-m", "pip", "install", *options, "--target", shop.work / "site", source]
    command = [WARPWHEEL, "run", "--", *pip]
    ours = shop.time("run-pip-install", command, private_folders(shop, "pip")).cpu_seconds
    what, ratio = f"run -- pip install {args.project}, beside build", ours / built
    is_met = ratio <= MOST_RATIO_TO_BUILD
    return [row(what, f"{built:.2f}", ours, f"{ratio:.2f}x the time", is_met=is_met)]


def check_rows(shop: Workshop, _: argparse.Namespace) -> list[dict[str, str]]:
    command = [WARPWHEEL, "check", "--python", sys.executable, "--gpu", "9.0"]
    timing = median(lambda _: shop.time("check", command, private_folders(shop, "check")))
    is_met = max(timing.seconds, timing.cpu_seconds) < MOST_CHECK_SECONDS
    result = f"{timing.seconds:.2f} s of wall time"
    return [row("check --python", "", timing.cpu_seconds, result, is_met=is_met)]


CASES = {"check": check_rows, "load-inline": load_inline_rows, "pip": pip_rows}


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cases", nargs="+", choices=CASES, default=["check", "load-inline"])
    parser.add_argument("--project", choices=PROJECTS, default="causal-conv1d", help="for pip")
    parser.add_argument("--arch", default="9.0")
    parser.add_argument("--out", type=Path, default=ROOT / "build" / "bench-any-command")
    args = parser.parse_args()

    shop, rows = Workshop(args.out.absolute(), args.arch), []
    try:
        for case in args.cases:
            rows += CASES[case](shop, args)
    except BuildFailed as error:
        print(f"FAILED: {error}", file=sys.stderr)
        return 1
    report = f"{describe_machine(args.arch)}\n\n{markdown_table(rows)}"
    (shop.folder / "results.md").write_text(report)
    print(f"\n{report}")
    return 0


if __name__ == "__main__":
    sys.exit(main())
