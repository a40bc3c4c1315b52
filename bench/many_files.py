"""Times a generated project of many C files, as a table and as a CMake step, beside plain Ninja.

Ninja runs the commands of warpwheel's compile_commands.json, and one link. warpwheel's times also
hold configuring, checking and packing. The exit status is 1 if a build fails or the modules give
different results; a missed target is only reported.
"""

import argparse
import json
import os
import shlex
import subprocess
import sys
import tempfile
import zipfile
from pathlib import Path

from builders import BuildFailed, Timing, Workshop, markdown_table
from builds import describe_machine, median
from generated import Generated, part_path, part_text
from projects import ROOT

MOST_CPU_RATIO = 1.1
MOST_NO_OP_SECONDS = 1
MOST_MIB = 200e6 / 2**20
DATABASES = {
    "table": "build/warpwheel/compile_commands.json",
    "cmake": "build/warpwheel/*/cmake/*/compile_commands.json",
}
RULES = """\
rule compile
  command = $line -MD -MF $out.d -o $out
  depfile = $out.d
  deps = gcc
rule link
  command = cc -shared @$out.rsp -o $out
  rspfile = $out.rsp
  rspfile_content = $in
"""


def prepare_ninja(database: Path, folder: Path) -> list[str]:
    """Gives Ninja's command. All that it writes is in `folder`, where warpwheel does not look."""

    def escaped(path: object) -> str:
        return str(path).replace("$", "$$").replace(" ", "$ ").replace(":", "$:")

    entries = json.loads(database.read_text())
    (directory,) = {entry["directory"] for entry in entries}
    objects = [escaped(folder / f"{number}.o") for number in range(len(entries))]
    lines = [f"builddir = {escaped(folder)}", RULES]
    for entry, output in zip(entries, objects, strict=True):
        words = entry.get("arguments") or shlex.split(entry["command"])
        for option in {"-o", "-MF", "-MT"}.intersection(words):
            del words[words.index(option) : words.index(option) + 2]
        lines.append(f"build {output}: compile {escaped(entry['file'])}")
        lines.append(f"  line = {escaped(shlex.join(words))}")
    lines.append(f"build $builddir/_core.so: link {' '.join(objects)}\n")
    folder.mkdir(parents=True)
    (folder / "build.ninja").write_text("\n".join(lines))
    return ["ninja", "-C", directory, "-f", str(folder / "build.ninja")]


def total_in(folder: Path) -> int:
    code = "import _core; print(_core.total())"
    return int(subprocess.check_output([sys.executable, "-c", code], cwd=folder))


def total_of_wheel(timing: Timing) -> int:
    with tempfile.TemporaryDirectory() as folder, zipfile.ZipFile(timing.wheel) as wheel:
        wheel.extractall(folder)
        return total_in(Path(folder, "many"))


def measure(shop: Workshop, driver: str, files: int) -> dict[str, tuple[Timing, Timing]]:
    """Ninja's timing and ours, for each kind of build."""
    name = f"{driver}-{files}"
    source = shop.checkout(Generated(files), name, table=driver == "table")
    peer_folder = shop.work / "ninja" / name
    jobs = str(len(os.sched_getaffinity(0)))

    def ours(kind: str) -> Timing:
        return shop.warpwheel(f"{name}-{kind}", source, name, "-j", jobs)

    def ninja(kind: str) -> Timing:
        return shop.time(f"{name}-{kind}-ninja", [*peer, "-j", jobs], {})

    cold = ours("cold")
    (database,) = source.glob(DATABASES[driver])
    peer = prepare_ninja(database, peer_folder)
    timings = {"cold": (ninja("cold"), cold)}
    if "no work to do" not in subprocess.check_output([*peer, "-n"], env=shop.env, text=True):
        raise BuildFailed(f"Ninja would compile {name} again")
    timings["no-op"] = median(lambda _: ninja("no-op")), median(lambda _: ours("no-op"))
    before = total_in(peer_folder)
    (source / part_path(0)).write_text(part_text(0, offset=1))
    timings["edit"] = ninja("edit"), ours("edit")

    totals = [total_of_wheel(timing) for _, timing in timings.values()]
    if totals != [before, before, total_in(peer_folder)] or totals[-1] == before:
        raise BuildFailed(f"the modules of {name} give other results than Ninja's")
    return timings


def row(driver: str, files: int, kind: str, peer: Timing, ours: Timing) -> dict[str, str]:
    def missed(has_missed: bool) -> str:
        return " MISSED" if has_missed else ""

    ratio = ours.cpu_seconds / peer.cpu_seconds if kind == "cold" else 0
    is_slow = kind == "no-op" and ours.seconds >= MOST_NO_OP_SECONDS
    return {
        "Driver": driver,
        "Files": str(files),
        "Build": kind,
        "Ninja (s)": f"{peer.seconds:.2f}",
        "warpwheel (s)": f"{ours.seconds:.2f}{missed(is_slow)}",
        "CPU s, Ninja / ours": f"{peer.cpu_seconds:.2f} / {ours.cpu_seconds:.2f}",
        "CPU ratio": f"{ratio:.2f}x{missed(ratio > MOST_CPU_RATIO)}" if ratio else "",
        "Our CPU ms a file": f"{1000 * ours.cpu_seconds / files:.2f}",
        "warpwheel itself, MiB": f"{ours.own_peak_mib:.0f}{missed(ours.own_peak_mib > MOST_MIB)}",
        "Largest process, MiB": str(ours.peak_mib),
    }


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--files", type=int, nargs="+", default=[500, 5000], metavar="N")
    parser.add_argument("--drivers", nargs="+", choices=DATABASES, default=list(DATABASES))
    parser.add_argument("--out", type=Path, default=ROOT / "build" / "bench-many-files")
    args = parser.parse_args()
    if min(args.files) < 2:
        parser.error("--files must be at least 2: the module's own file, and one to edit")

    shop, machine = Workshop(args.out.absolute(), arch=""), describe_machine("none")
    rows = []
    for driver in args.drivers:
        for files in args.files:
            try:
                timings = measure(shop, driver, files)
            except BuildFailed as error:
                print(f"FAILED: {error}", file=sys.stderr)
                return 1
            rows += [row(driver, files, kind, *pair) for kind, pair in timings.items()]
            report = f"{machine}\n\n{markdown_table(rows)}"
            (shop.folder / "results.md").write_text(report)
            print(f"\n{report}", flush=True)
    return 0


if __name__ == "__main__":
    sys.exit(main())
