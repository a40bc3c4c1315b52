"""Times `merge` beside `wheel unpack`, a copy and `wheel pack`, on two wheels of about 150 MB.

Each wheel holds libraries of NVIDIA's for its CUDA major and some 1,800 headers that both share,
and was packed by `wheel`. In the relocating case every library has a search path out of the
package, as after a repair, and so must be edited. The exit status is 1 if a command fails or an
output is wrong; a missed target is only reported.
"""

import argparse
import filecmp
import os
import shutil
import subprocess
import sys
import zipfile
from importlib.metadata import version
from pathlib import Path

from wheel_io import ROOT, TABLE_HEAD, Bench, add_dist_info, bench_in, expect, files_in, table_row

TIMES_AS_FAST = 15
HEADERS = "nvidia-cuda-cccl==13.0.85"
LIBRARIES = {12: "nvidia-cusolver-cu12==11.7.1.2", 13: "nvidia-cusparse==12.6.3.3"}
# What release scripts do. Arguments: a folder, whether the inputs are flat, and the two wheels.
PEER = """
import shutil, subprocess, sys
from pathlib import Path
out, relocates, *wheels = sys.argv[1:]
trees = [Path(out, str(major), "sample-1.0") for major in (12, 13)]
for wheel, tree in zip(wheels, trees):
    subprocess.run([sys.executable, "-m", "wheel", "unpack", wheel, "-d", tree.parent], check=True)
if relocates:
    (trees[0] / "sample/cu12").mkdir()
    (trees[0] / "sample/lib").rename(trees[0] / "sample/cu12/lib")
    shutil.copytree(trees[1] / "sample/lib", trees[0] / "sample/cu13/lib")
else:
    shutil.copytree(trees[1] / "sample/cu13", trees[0] / "sample/cu13")
subprocess.run([sys.executable, "-m", "wheel", "pack", trees[0], "-d", out], check=True)
"""


def extract(downloads: Path, package: str, wanted: str, folder: Path) -> None:
    """The members of a package whose names hold `wanted`, from that part on."""
    own = downloads / package.partition("==")[0]
    pip = [sys.executable, "-m", "pip", "download", "--quiet", "--no-deps", "--dest", str(own)]
    subprocess.run([*pip, package], check=True)
    (wheel,) = own.glob(f"*-{package.partition('==')[2]}-*.whl")
    with zipfile.ZipFile(wheel) as archive:
        for name in archive.namelist():
            if wanted in name and not name.endswith(("/", ".py")):
                path = folder / name[name.index(wanted) + 1 :]
                path.parent.mkdir(parents=True, exist_ok=True)
                path.write_bytes(archive.read(name))


def make_input(downloads: Path, folder: Path, major: int, lib_parent: str) -> Path:
    tree = folder / "tree"
    extract(downloads, HEADERS, "/include/", tree / "sample")
    extract(downloads, LIBRARIES[major], "/lib/", tree / lib_parent)
    for library in (tree / "sample/lib").glob("*"):
        subprocess.run(["patchelf", "--set-rpath", "$ORIGIN/../../nvidia/lib", library], check=True)
    (tree / "sample/__init__.py").touch()
    add_dist_info(tree)
    pack = [sys.executable, "-m", "wheel", "pack", tree, "-d", folder]
    subprocess.run(pack, check=True, stdout=subprocess.DEVNULL)
    return next(folder.glob("*.whl"))


def device_code(library: Path) -> bytes:
    section = ["objcopy", "-O", "binary", "--only-section=.nv_fatbin", library, "/dev/stdout"]
    return subprocess.check_output(section)


def count_edits(bench: Bench, wheels: list[Path], relocates: bool) -> int:
    """After comparing the result with the inputs. `wheel unpack` also verifies RECORD."""
    merged = bench.keep_wheel("merged")
    bench.time_once([sys.executable, "-m", "wheel", "unpack", merged, "-d", bench.out])
    shutil.rmtree(merged.parent)
    edits = 0
    for major, wheel in zip(LIBRARIES, wheels, strict=True):
        package = wheel.parent / "tree/sample"
        for name in files_in(package):
            moves = relocates and name.parts[0] == "lib"
            copy = bench.out / "sample-1.0/sample" / (f"cu{major}" if moves else "") / name
            if name.name == "__init__.py" or filecmp.cmp(package / name, copy, shallow=False):
                continue
            expect(moves and device_code(copy) == device_code(package / name), f"{copy} differs")
            edits += 1
    return edits


def compare(bench: Bench, downloads: Path, relocates: bool) -> tuple[str, list[Path]]:
    wheels = [
        make_input(
            downloads,
            bench.work / f"input-{relocates}-{major}",
            major,
            "sample" if relocates else f"sample/cu{major}",
        )
        for major in LIBRARIES
    ]
    script = bench.work / "peer.py"
    script.write_text(PEER)
    peer = bench.time([sys.executable, script, bench.out, "yes" * relocates, *wheels])
    own = bench.time([bench.program, "merge", *wheels, "-o", bench.out])
    edits = count_edits(bench, wheels, relocates)
    job = f"relocating, {edits} libraries edited" if relocates else "overlay"
    return table_row(job, peer, own, TIMES_AS_FAST), wheels


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--folder", type=Path, default=ROOT / "build/bench/wheel-io")
    options = parser.parse_args()
    with bench_in(options.folder / "merge-work", options.repeats) as bench:
        downloads = options.folder.absolute() / "merge-downloads"
        rows, inputs = zip(*(compare(bench, downloads, way) for way in (False, True)), strict=True)
        sizes = " and ".join(f"{wheel.stat().st_size / 1e6:.0f} MB" for wheel in inputs[0])
        print(
            f"Wheels of {sizes}; {len(os.sched_getaffinity(0))} cores; wheel {version('wheel')}; "
            f"median of {options.repeats}. The peer does not fix search paths.",
            "",
            *TABLE_HEAD,
            *rows,
            sep="\n",
        )


if __name__ == "__main__":
    main()
