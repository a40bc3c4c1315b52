"""Builds a sample on a cluster of two nodes on loopback, and replays flash-attn on larger ones.

`measure` gives the share of the CPU seconds that was spent remotely and the overhead of a step, and
keeps the build's steps. `replay` takes those of flash-attn's sample, gives each of the package's 72
kernel files the steps of the recorded file that is most like it, and runs them through the engine's
scheduler with sleeps in place of programs (replay.c). A missed target is only reported.
"""

import argparse
import contextlib
import itertools
import json
import os
import re
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

from builders import WARPWHEEL, BuildFailed, Workshop, cuda_home, markdown_table
from builds import describe_machine
from projects import PLAIN, ROOT
from samples import SAMPLES, cut_flash_attn, substitute

sys.path.insert(0, str(ROOT / "tests"))
from support.sccache_dist import DistCluster
from support.slurm import Cluster

Step = dict[str, Any]

LEAST_REMOTE_SHARE, MOST_OVERHEAD_SECONDS, LEAST_USE_OF_64 = 0.9, 1.0, 0.8
FLASH_KINDS, FLASH_HEADS = ("fwd", "bwd", "fwd_split"), (32, 64, 96, 128, 192, 256)
FLASH_VARIANTS = 4  # two types, causal or not
# It has enough PTX for ptxas to go out as well.
FIRST_KERNEL = """
__global__ void mix(float *x) {
#pragma unroll
    for (int i = 0; i < 600; i++)
        x[i] = x[i + 1] * x[i + 2] + i;
}
"""


def cut_flash_attn_with_split(folder: Path) -> None:
    """The usual sample lacks the third kind of kernel file."""
    cut_flash_attn(folder)
    line = r'^( *"csrc/flash_attn/src/flash_fwd)(_hdim64\w+\.cu",\n)'
    substitute(folder / "setup.py", line, r"\1\2\1_split\2")


PACKAGES = {
    "causal-conv1d": SAMPLES["causal-conv1d"],
    "flash-attn": replace(SAMPLES["flash-attn"], cut=cut_flash_attn_with_split),
    "flash-attn-whole": replace(SAMPLES["flash-attn"], cut=None),
    "plain": PLAIN,
}


@contextlib.contextmanager
def cluster_of(kind: str) -> Iterator[Any]:
    cpus = max(1, len(os.sched_getaffinity(0)) // 2)
    megabytes = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") >> 21
    with tempfile.TemporaryDirectory() as folder:
        slurm = Cluster(folder, cpus=cpus, megabytes=megabytes)
        cluster = slurm if kind == "slurm" else DistCluster(folder)
        try:
            cluster.start()
            yield cluster
        finally:
            cluster.stop()


def cpu_seconds_of(pid: int) -> float:
    fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    return sum(map(int, fields[11:15])) / os.sysconf("SC_CLK_TCK")


def send_toolchains(shop: Workshop) -> None:
    """sccache packs each compiler once, for all later builds, so that is timed by itself."""
    source = shop.work / "first.cu"
    source.write_text(FIRST_KERNEL)
    nvcc = [cuda_home() / "bin" / "nvcc", "-ccbin", "c++", "-c", source, "-o", f"{source}.o"]
    env = {"WARPWHEEL_CACHE_DIR": str(shop.work / "caches" / "first")}
    shop.time("toolchains", [WARPWHEEL, "cc", "--remote", "sccache", "--", *nvcc], env)


def record(shop: Workshop, package: str, kind: str, flags: list[str]) -> dict[str, Any]:
    """The nodes are not the build's children, so its own CPU seconds are the local ones."""
    source = shop.checkout(PACKAGES[package], kind)
    with cluster_of(kind) as cluster:
        kept = {name: value for name, value in shop.env.items() if name not in cluster.env}
        shop.env = kept | {name: str(value) for name, value in cluster.env.items() if value}
        if kind == "sccache":
            send_toolchains(shop)
        before = cpu_seconds_of(cluster.client.pid) if kind == "sccache" else 0
        timing = shop.warpwheel(kind, source, kind, "--remote", kind, *flags)
        daemon = cpu_seconds_of(cluster.client.pid) - before if kind == "sccache" else 0
    (ledger,) = source.glob("build/warpwheel/*/session/remote/steps.jsonl")
    steps = [json.loads(line) for line in ledger.read_text().splitlines()]
    return {"steps": steps, "local": timing.cpu_seconds + daemon, "wall": timing.seconds}


def missed(is_met: bool) -> str:
    return "" if is_met else " MISSED"


def measure(args: argparse.Namespace) -> list[dict[str, str]]:
    print(describe_machine(args.arch or "as the package names them"), end="\n\n", flush=True)
    rows = []
    for kind in args.clusters:
        shop = Workshop(args.out / args.package / kind, "", args.sdists)
        build = record(shop, args.package, kind, ["--arch", args.arch] if args.arch else [])
        (args.out / f"{args.package}-{kind}.json").write_text(json.dumps(build))
        sent = [step for step in build["steps"] if "node" in step]
        if not sent:
            raise BuildFailed(f"no step went to {kind}; see {shop.folder / 'logs'}")
        remote = sum(step["cpu"] for step in sent)
        share = remote / (remote + build["local"])
        overheads = [step["overhead"] for step in sent]
        mean, most = statistics.mean(overheads), max(overheads)
        rows.append(
            {
                "Cluster": kind,
                "Steps sent": f"{len(sent)} of {len(build['steps'])}",
                "CPU seconds there / here": f"{remote:.0f} / {build['local']:.0f}",
                "Remote share": f"{share:.0%}{missed(share >= LEAST_REMOTE_SHARE)}",
                "Mean, median overhead": f"{mean:.2f}, {statistics.median(overheads):.2f} s",
                "Most overhead": f"{most:.2f} s{missed(most < MOST_OVERHEAD_SECONDS)}",
            }
        )
    return rows


def steps_by_file(build: dict[str, Any], serial_seconds: float) -> dict[str, list[Step]]:
    """Local work that is no step, such as narrowing and hashing, is added to the files' passes."""
    steps = sorted(build["steps"], key=lambda step: step["round"])
    passes = [step for step in steps if step["round"] == 1]
    unseen = build["local"] - serial_seconds - sum(s["cpu"] for s in steps if "node" not in s)
    for step in passes:
        step["cpu"] += max(unseen, 0) / len(passes)
    files: dict[str, list[Step]] = {}
    for step in steps:
        files.setdefault(Path(step["source"]).name, []).append(step)
    return files


def all_of_flash_attn(recorded: dict[str, list[Step]]) -> list[list[Step]]:
    """In the order of its setup.py."""
    kernels = {name: re.match(r"flash_(\w+)_hdim(\d+)", name) for name in recorded}
    files = [steps for name, steps in recorded.items() if not kernels[name]]
    for kind, head in itertools.product(FLASH_KINDS, FLASH_HEADS):
        distances = {n: abs(int(m[2]) - head) for n, m in kernels.items() if m and m[1] == kind}
        nearest = [name for name in distances if distances[name] == min(distances.values())]
        files += [recorded[nearest[n % len(nearest)]] for n in range(FLASH_VARIANTS)]
    return files


def replay(args: argparse.Namespace) -> list[dict[str, str]]:
    build = json.loads(args.steps.read_text())
    files = all_of_flash_attn(steps_by_file(build, args.serial_seconds))
    remote = sum(step["cpu"] for steps in files for step in steps if "node" in step)
    path = args.out / "replay.json"
    path.write_text(json.dumps(files))
    building = ["cmake", "--build", WARPWHEEL.parent, "--target", "replay"]
    subprocess.run(building, check=True, stdout=sys.stderr)
    rows = []
    for cores in args.cores:
        command = [WARPWHEEL.parent / "replay", path, args.local_cores, cores, args.speed_up]
        wall = float(subprocess.check_output([str(word) for word in command])) + args.serial_seconds
        use = remote / (wall * cores)
        rows.append(
            {
                "Remote cores": str(cores),
                "Simulated wall time": f"{wall:.0f} s",
                "Use of those cores": f"{use:.0%}{missed(cores != 64 or use >= LEAST_USE_OF_64)}",
            }
        )
    return rows


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--out", type=Path, default=ROOT / "build" / "bench-remote")
    commands = parser.add_subparsers(required=True)

    measuring = commands.add_parser("measure")
    measuring.set_defaults(run=measure)
    measuring.add_argument("package", choices=PACKAGES, nargs="?", default="flash-attn")
    kinds = ["slurm", "sccache"]
    measuring.add_argument("--clusters", nargs="+", choices=kinds, default=kinds)
    measuring.add_argument("--arch", help="default: the package's own list")
    measuring.add_argument("--sdists", type=Path, help="where sdists are kept, to work offline")

    replaying = commands.add_parser("replay")
    replaying.set_defaults(run=replay)
    replaying.add_argument("steps", type=Path, help="the file that `measure flash-attn` left")
    replaying.add_argument("--cores", type=int, nargs="+", default=[16, 64, 256])
    replaying.add_argument("--local-cores", type=int, default=16, help="of the workstation")
    replaying.add_argument(
        "--serial-seconds", type=float, default=15, help="of the script, the link and the wheel"
    )
    replaying.add_argument("--speed-up", type=int, default=8, help="of the sleeps")

    args = parser.parse_args()
    args.out = args.out.absolute()
    args.out.mkdir(parents=True, exist_ok=True)
    print(markdown_table(args.run(args)))


if __name__ == "__main__":
    main()
