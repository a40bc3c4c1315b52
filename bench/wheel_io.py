"""Times pack, unpack, repair and inspect beside `wheel` and `auditwheel`, on NVIDIA's libraries.

The tree is about 300 MB of CUDA libraries and headers from PyPI, and one small module that needs
a library from outside. Unpack, repair and inspect read the wheel that the peer packed. The exit
status is 1 if a command fails or an output is wrong; a missed target is only reported.
"""

import argparse
import filecmp
import os
import re
import shutil
import subprocess
import sys
import time
import zipfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
PACKAGES = [
    "nvidia-cuda-cccl==13.0.85",
    "nvidia-cuda-runtime==13.0.96",
    "nvidia-curand==10.4.0.35",
    "nvidia-cusparse==12.6.3.3",
]
LIBRARIES = "nvidia/cu13/lib"
TIMES_AS_FAST = {"pack": 4.5, "unpack": 2, "repair": 12, "inspect": 3}
MOST_GROWTH, MOST_MEGABYTES, SCALE, MOST_SLOWDOWN = 0.01, 150, 10, 12
TABLE_HEAD = [
    "| Job | Peer | warpwheel | As fast | Target | CPU, peer | CPU | Peak, peer | Peak "
    f"| Under {MOST_MEGABYTES} MB |",
    "|---|--:|--:|--:|---|--:|--:|--:|--:|---|",
]

Command = list[str | Path]


@dataclass(frozen=True)
class Timing:
    seconds: float
    cpu_seconds: float
    megabytes: float


def verdict(met: bool) -> str:
    return "met" if met else "**MISSED**"


def table_row(job: str, peer: Timing, own: Timing, target: float) -> str:
    ratio = peer.seconds / own.seconds
    return (
        f"| {job} | {peer.seconds:.2f} s | {own.seconds:.2f} s | {ratio:.1f}x "
        f"| {target}x {verdict(ratio >= target)} "
        f"| {peer.cpu_seconds:.2f} s | {own.cpu_seconds:.2f} s "
        f"| {peer.megabytes:.0f} MB | {own.megabytes:.0f} MB "
        f"| {verdict(own.megabytes < MOST_MEGABYTES)} |"
    )


def only_wheel(folder: Path) -> Path:
    (wheel,) = folder.glob("*.whl")
    return wheel


def files_in(folder: Path) -> list[Path]:
    return sorted(path.relative_to(folder) for path in folder.rglob("*") if path.is_file())


def megabytes_in(folder: Path) -> float:
    return sum((folder / path).stat().st_size for path in files_in(folder)) / 1e6


def expect(condition: bool, complaint: str) -> None:
    if not condition:
        sys.exit(f"error: {complaint}")


def use_recent_patchelf(folder: Path) -> None:
    """auditwheel refuses Debian 12's, which the tests keep using. Both sides get this one."""
    pip = [sys.executable, "-m", "pip", "install", "--quiet", "--target", str(folder)]
    subprocess.run([*pip, "patchelf>=0.14.5"], check=True)
    os.environ["PATH"] = os.pathsep.join([str(folder / "bin"), os.environ["PATH"]])


def make_tree(downloads: Path, tree: Path, outside: Path) -> None:
    pip = [sys.executable, "-m", "pip", "download", "--quiet", "--no-deps", "--dest"]
    subprocess.run([*pip, str(downloads), *PACKAGES], check=True)
    for wheel in downloads.glob("*.whl"):
        with zipfile.ZipFile(wheel) as archive:
            archive.extractall(tree, [n for n in archive.namelist() if ".dist-info/" not in n])

    def link(library: Path, source: str, *flags: str) -> None:
        library.parent.mkdir(parents=True, exist_ok=True)
        command = ["cc", "-shared", "-fPIC", "-xc", "-", "-o", str(library), *flags]
        subprocess.run(command, input=source, text=True, check=True)

    link(outside / "libhelper.so", "int help(void) { return 1; }")
    module = "int help(void); int call(void) { return help(); }"
    link(tree / "sample/module.so", module, f"-L{outside}", "-lhelper", f"-Wl,-rpath,{outside}")
    add_dist_info(tree)


def add_dist_info(tree: Path) -> None:
    info = tree / "sample-1.0.dist-info"
    info.mkdir()
    (info / "METADATA").write_text("Metadata-Version: 2.1\nName: sample\nVersion: 1.0\n")
    (info / "WHEEL").write_text(
        "Wheel-Version: 1.0\nRoot-Is-Purelib: false\nTag: py3-none-linux_x86_64\n"
    )


def link_tree(tree: Path, copy: Path, names: Callable[[Path], list[Path]]) -> Path:
    """A tree of hard links, in which each of NVIDIA's files has the given names."""
    for path in files_in(tree):
        for name in names(path) if path.parts[0] == "nvidia" else [path]:
            (copy / name).parent.mkdir(parents=True, exist_ok=True)
            os.link(tree / path, copy / name)
    return copy


class Bench:
    def __init__(self, work: Path, program: Path, repeats: int):
        self.work, self.program, self.repeats = work, program, repeats
        self.out = work / "out"

    def time_once(self, command: Command) -> Timing:
        """GNU time reads the peak, because a direct child would inherit this script's."""
        shutil.rmtree(self.out, ignore_errors=True)
        self.out.mkdir()
        os.sync()
        usage = self.work / "usage"
        measured = ["time", "-f", "%U %S %M", "-o", usage, *command]
        start = time.perf_counter()
        result = subprocess.run(list(map(str, measured)), capture_output=True, text=True)
        seconds = time.perf_counter() - start
        expect(result.returncode == 0, f"{command} failed:\n{result.stderr}")
        user, system, kibibytes = map(float, usage.read_text().split())
        return Timing(seconds, user + system, kibibytes * 1024 / 1e6)

    def time(self, command: Command) -> Timing:
        """The run with the median time, and the highest peak of all."""
        print("timing", *command[:4], file=sys.stderr)
        runs = sorted(
            (self.time_once(command) for _ in range(self.repeats)), key=lambda t: t.seconds
        )
        middle = runs[len(runs) // 2]
        return Timing(middle.seconds, middle.cpu_seconds, max(run.megabytes for run in runs))

    def ours(self, job: str, source: Path) -> Timing:
        output: Command = [] if job == "inspect" else ["-o", self.out]
        return self.time([self.program, job, source, *output])

    def peer(self, job: str, source: Path) -> Timing:
        # cuSPARSE needs nvJitLink, which has a package of its own.
        repair: Command = ["--exclude", "libnvJitLink.so.13", "-w", self.out]
        commands: dict[str, Command] = {
            "pack": ["wheel", "pack", source, "-d", self.out],
            "unpack": ["wheel", "unpack", source, "-d", self.out],
            "repair": ["auditwheel", "repair", source, *repair],
            "inspect": ["auditwheel", "show", source],
        }
        return self.time([sys.executable, "-m", *commands[job]])

    def keep_wheel(self, name: str) -> Path:
        return only_wheel(self.out.rename(self.work / name))

    def expect_contents(self, unpacked: Path, tree: Path) -> None:
        names = [name for name in files_in(tree) if name.parts[0] == "nvidia"]
        same, _, _ = filecmp.cmpfiles(tree, unpacked, names, shallow=False)
        expect(len(same) == len(names), f"{unpacked} differs from {tree}")

    def expect_wheel_holds(self, wheel: Path, tree: Path) -> None:
        """`wheel unpack` also verifies RECORD."""
        self.time_once([sys.executable, "-m", "wheel", "unpack", wheel, "-d", self.out])
        self.expect_contents(self.out / "sample-1.0", tree)


@contextmanager
def bench_in(work: Path, repeats: int) -> Iterator[Bench]:
    program = Path(os.environ.get("WARPWHEEL") or ROOT / "build/warpwheel").absolute()
    expect(program.is_file(), f"{program} is missing; run `make`, or set WARPWHEEL")
    expect(bool(shutil.which("time")), "GNU time is missing; install the package `time`")
    shutil.rmtree(work, ignore_errors=True)
    try:
        yield Bench(work.absolute(), program, repeats)
    finally:
        shutil.rmtree(work, ignore_errors=True)


def compare_with_peers(bench: Bench, tree: Path) -> list[str]:
    peers = {"pack": bench.peer("pack", tree)}
    source = bench.keep_wheel("peer-packed")
    ours = {"pack": bench.ours("pack", tree)}
    packed = bench.keep_wheel("packed")
    bench.expect_wheel_holds(packed, tree)
    for job in ("unpack", "repair", "inspect"):
        peers[job], ours[job] = bench.peer(job, source), bench.ours(job, source)
        if job == "unpack":
            bench.expect_contents(bench.out / "sample-1.0", tree)
        if job == "repair":
            bench.expect_wheel_holds(bench.keep_wheel("repaired"), tree)

    rows = [table_row(job, peers[job], ours[job], target) for job, target in TIMES_AS_FAST.items()]
    size, peer_size = packed.stat().st_size, source.stat().st_size
    growth = size / peer_size - 1
    return [
        *TABLE_HEAD,
        *rows,
        "",
        f"The packed wheel has {size / 1e6:.1f} MB against {peer_size / 1e6:.1f} MB: "
        f"{growth:+.2%} (at most {MOST_GROWTH:+.0%}: {verdict(growth <= MOST_GROWTH)}).",
        "",
        repair_with_large_edit(bench, tree),
    ]


def repair_with_large_edit(bench: Bench, tree: Path) -> str:
    """Away from NVIDIA's folder, cuSPARSE needs a search path, so it cannot just be copied."""
    moved = link_tree(tree, bench.work / "moved", lambda path: [Path("sample", *path.parts[1:])])
    bench.time_once([bench.program, "pack", moved, "-o", bench.out])
    timing = bench.ours("repair", bench.keep_wheel("moved-packed"))
    size = (tree / LIBRARIES / "libcusparse.so.12").stat().st_size
    return (
        "In the table, repair edits only the small module and its library. When a library of "
        f"{size / 1e6:.0f} MB needs a new search path too, it takes {timing.seconds:.2f} s, "
        f"and patchelf peaks at {timing.megabytes:.0f} MB."
    )


def compare_sizes(bench: Bench, tree: Path) -> list[str]:
    def time_jobs(source: Path) -> dict[str, Timing]:
        timings = {"pack": bench.ours("pack", source)}
        wheel = bench.keep_wheel("scaling")
        timings |= {job: bench.ours(job, wheel) for job in ("unpack", "repair", "inspect")}
        shutil.rmtree(wheel.parent)
        return timings

    def copies(path: Path) -> list[Path]:
        return [path.with_name(f"{number or ''}{path.name}") for number in range(SCALE)]

    large_tree = link_tree(tree, bench.work / "large", copies)
    small, large = time_jobs(tree), time_jobs(large_tree)
    lines = [
        f"| Job | {megabytes_in(tree):.0f} MB | {megabytes_in(large_tree):.0f} MB | As long "
        f"| At most {MOST_SLOWDOWN}x | Peak | Under {MOST_MEGABYTES} MB |",
        "|---|--:|--:|--:|---|--:|---|",
    ]
    for job, timing in large.items():
        ratio = timing.seconds / small[job].seconds
        lines.append(
            f"| {job} | {small[job].seconds:.2f} s | {timing.seconds:.2f} s | {ratio:.1f}x "
            f"| {verdict(ratio <= MOST_SLOWDOWN)} | {timing.megabytes:.0f} MB "
            f"| {verdict(timing.megabytes < MOST_MEGABYTES)} |"
        )
    return lines


def describe(tree: Path, repeats: int) -> str:
    cpu = re.search(r"Model name:\s*(.*)", subprocess.check_output(["lscpu"], text=True))
    return (
        f"{megabytes_in(tree):.0f} MB in {len(files_in(tree))} files; "
        f"{len(os.sched_getaffinity(0))} cores of {cpu[1] if cpu else 'an unknown CPU'}; "
        f"wheel {version('wheel')}, auditwheel {version('auditwheel')}; median of {repeats}."
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--ten-times",
        action="store_true",
        help="time warpwheel alone, on the tree and on ten times the tree (needs 6 GB of disk)",
    )
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--folder", type=Path, default=ROOT / "build/bench/wheel-io")
    options = parser.parse_args()
    folder = options.folder.absolute()
    with bench_in(folder / "wheel-io-work", options.repeats) as bench:
        use_recent_patchelf(bench.work / "tools")
        tree = bench.work / "tree"
        make_tree(folder / "downloads", tree, bench.work / "outside")
        compare = compare_sizes if options.ten_times else compare_with_peers
        lines = compare(bench, tree)
        print(describe(tree, options.repeats), "", *lines, sep="\n")


if __name__ == "__main__":
    main()
