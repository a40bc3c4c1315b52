"""Runs the fuzz targets one after another, and prints a table of the work done.

Corpora, logs and the inputs that broke something are kept beside the program.
"""

import argparse
import os
import random
import re
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from fuzz.seeds import SEEDS
from support import differential, warpwheel_program

DIFFERENTIAL = "narrow_differential"
TARGETS = [*SEEDS, DIFFERENTIAL]


def write_seeds(name, corpus):
    with tempfile.TemporaryDirectory() as folder:
        seeds = list(SEEDS[name](Path(folder)))
    corpus.mkdir(parents=True)
    for number, seed in enumerate(seeds):
        (corpus / f"seed-{number}").write_bytes(seed)


def fuzz(program, name, seconds):
    """Print the target's row, and say whether nothing broke."""
    corpus, found = program.parent / "corpus" / name, program.parent / "found"
    log = program.parent / f"{name}.log"
    found.mkdir(exist_ok=True)
    if not corpus.exists():
        write_seeds(name, corpus)
    limits = [f"-max_total_time={seconds}", "-timeout=120", "-rss_limit_mb=2048"]
    reports = ["-print_final_stats=1", f"-artifact_prefix={found}/{name}-"]
    with tempfile.TemporaryDirectory() as scratch, log.open("w") as output:
        command = [program, f"--target={name}", f"--scratch={scratch}", *limits, *reports, corpus]
        started, before = time.monotonic(), os.times()
        status = subprocess.run(command, stdout=output, stderr=output).returncode
        wall, after = time.monotonic() - started, os.times()
    cpu = sum(after[2:4]) - sum(before[2:4])  # the children's user and system time
    runs = re.search(r"executed_units: (\d+)", log.read_text(errors="replace"))
    result = f"FAILED: see {log}" if status else "ok"
    print(f"| {name} | {wall:.0f} | {cpu:.0f} | {runs[1] if runs else 0} | {result} |", flush=True)
    return status == 0


def fuzz_differentially(program, name, seconds):
    """The same for random programs, which are built with and without narrowing."""
    started, before, runs, result = time.monotonic(), os.times(), 0, "ok"
    while result == "ok" and time.monotonic() - started < seconds:
        seed, compiler = random.randrange(1 << 32), random.choice(differential.COMPILERS)
        folder = program.parent / "found" / f"{name}-{compiler}-{seed}"
        try:
            differential.check(warpwheel_program(), folder, compiler, seed)
            shutil.rmtree(folder)
        except AssertionError as error:
            (folder / "log").write_text(str(error))
            result = f"FAILED: see {folder}"
        runs += 1
    wall, cpu = time.monotonic() - started, sum(os.times()[2:4]) - sum(before[2:4])
    print(f"| {name} | {wall:.0f} | {cpu:.0f} | {runs} | {result} |", flush=True)
    return result == "ok"


def main():
    parser = argparse.ArgumentParser(prog="fuzz", description=__doc__)
    parser.add_argument("program", type=Path)
    parser.add_argument("targets", nargs="*", help=f"default: {' '.join(TARGETS)}")
    parser.add_argument("--seconds", type=int, default=300, help="for each target")
    arguments = parser.parse_args()
    if unknown := set(arguments.targets) - set(TARGETS):
        parser.error(f"no target is named {', '.join(sorted(unknown))}")
    print("| Target | Wall s | CPU s | Inputs | Result |\n|---|--:|--:|--:|---|", flush=True)
    program = arguments.program.absolute()
    passed = [
        (fuzz_differentially if name == DIFFERENTIAL else fuzz)(program, name, arguments.seconds)
        for name in arguments.targets or TARGETS
    ]
    return 0 if all(passed) else 1


sys.exit(main())
