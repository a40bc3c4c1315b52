"""Builds on a machine with no CUDA. The slow tests fetch real toolkits."""

import os
import re
import shutil
import textwrap
from pathlib import Path

import pytest
from support import copy_example, find_program, gpu_images, only_wheel, run, write_files
from support.machine import TORCH_HEADERS, nvcc_script
from support.mirror import cuda_components
from support.narrowing import BALLAST, INCLUDES
from support.specimens import gencodes, inspected


@pytest.fixture
def online(machine, mirror):
    """The bare machine with curl, and a mirror of stand-in toolkits."""
    for label in ("12.8.1", "12.9.1", "13.0.2", "13.1.1", "20.0.0"):
        components = cuda_components(label)
        nvcc = textwrap.dedent(nvcc_script(label)).encode()
        components["cuda_nvcc"] |= {"bin/nvcc": nvcc, "bin/nvcc.profile": b""}
        mirror.add_cuda(label, components)
    (machine.bin / "curl").symlink_to(shutil.which("curl"))
    machine.env["WARPWHEEL_OFFLINE"] = None
    return machine


def toolkit_root(flags):
    return Path(flags["compile"]["cuda"]["compiler"]).parents[1]


@pytest.mark.parametrize(
    ("arguments", "release"),
    [
        ("cuda --cuda 12.8", "12.8.1"),
        ("cuda>=12,<13", "12.9.1"),
        ("cuda", "13.1.1"),
        ("cuda>=20", "20.0.0"),
    ],
)
def test_a_missing_toolkit_is_announced_and_fetched_once(online, mirror, arguments, release):
    first = online.flags(*arguments.split())
    assert first["said"].split()[0] == "Fetching"
    assert release in toolkit_root(first).name
    mirror.requests.clear()
    assert toolkit_root(online.flags(*arguments.split())) == toolkit_root(first)
    assert mirror.requests == []


def test_torch_gets_its_own_release_and_the_headers_that_it_includes(online):
    online.cuda("13.0.88")
    online.torch("2.11.0+cu128", cuda="12.8")
    flags = online.flags("torch", "cuda")
    assert "Fetching cuda@12.8, because torch was built with CUDA 12.8" in flags["said"]
    assert all((toolkit_root(flags) / "include" / name).exists() for name in TORCH_HEADERS)


def test_a_stored_toolkit_gains_what_a_build_needs(online):
    online.run("toolkit", "install", "cuda@13.0")
    online.torch("2.11.0+cu130", cuda="13.0")
    flags = online.flags("torch", "cuda:cublas")
    assert "cublas" in flags["libraries"]
    assert (toolkit_root(flags) / "include/cusolverDn.h").exists()


def test_offline_and_a_cpu_fallback_fetch_nothing(online, mirror, tmp_path):
    example = copy_example("cuda-extension", tmp_path / "example")
    stderr = online.run("build", example, "--cuda", "12.9", "--offline", status=1).stderr
    assert "`--offline` forbids" in stderr
    assert "warpwheel toolkit install cuda@12.9" in stderr

    with (example / "pyproject.toml").open("a") as table:
        table.write('if = "cuda"\n[tool.warpwheel]\nbackends = ["cuda", "none"]\n')
    assert "without a GPU" in online.run("build", example).stderr
    assert mirror.requests == []


# There was no 12.7, and PyPI has no nvcc before 13.
CUDA_12 = ("12.4", "12.5", "12.6", "12.8", "12.9")
CUDA_13 = ("13.0", "13.1", "13.2", "13.3", "13.4", "13.5")
RELEASES = [
    *((version, "conda-forge") for version in (*CUDA_12, *CUDA_13)),
    *((version, "pypi") for version in CUDA_13),
]
CLIENTS = {"conda-forge": "micromamba", "pypi": "pip"}
# Only files that read torch's headers are narrowed. These stand in, and bring the toolkit's.
TORCH_STAND_IN = {
    "include/c10/macros/Macros.h": BALLAST,
    "include/torch/library.h": "#include <cuda_fp16.h>\n#include <cuda/std/limits>\n",
}


@pytest.fixture
def fetching(machine, registries):
    """fetching(source) gives the bare machine, with only that source's client."""

    def with_client(source):
        for name in (CLIENTS[source], "curl", "patchelf", "ccache"):
            assert find_program(name), f"{name} is missing; `make test-all` installs it"
            (machine.bin / name).symlink_to(find_program(name))
        # The client needs the user's own settings to reach its registry.
        del machine.env["HOME"]
        machine.env |= {"WARPWHEEL_OFFLINE": None, "CCACHE_DIR": machine.folder / "ccache"}
        return machine

    yield with_client
    shutil.rmtree(Path(os.environ["WARPWHEEL_HOME"]), ignore_errors=True)


def conda_forge_has(version, prefix):
    words = (
        "create",
        "--dry-run",
        "--json",
        "-p",
        prefix,
        "--override-channels",
        "-c",
        "conda-forge",
    )
    solved = run(find_program("micromamba"), *words, f"cuda-nvcc-impl={version}", status=None)
    assert solved.returncode == 0 or "solver_problems" in solved.stdout, solved.stderr
    return solved.returncode == 0


def narrowable_example(folder):
    example = write_files(copy_example("cuda-extension", folder), TORCH_STAND_IN)
    kernel = example / "csrc/saxpy.cu"
    kernel.write_text(INCLUDES + kernel.read_text())
    with (example / "pyproject.toml").open("a") as table:
        table.write('include-dirs = ["include"]\n')
    return example


@pytest.mark.slow
@pytest.mark.parametrize(("version", "source"), RELEASES)
def test_the_example_builds_with_a_real_fetched_toolkit(fetching, tmp_path, version, source):
    machine = fetching(source)
    if source == "conda-forge" and not conda_forge_has(version, tmp_path / "unused"):
        pytest.skip("micromamba cannot install the nvcc of this release")
    found = machine.flags("cuda", "--cuda", version)
    assert found["said"].index(f"Fetching cuda@{version}") < found["said"].index(f"from {source}")
    machine.env["PATH"] = f"{machine.bin}:{os.defpath}"

    def build(name, *flags, cache="cache"):
        example = narrowable_example(tmp_path / name)
        words = ("build", example, "--cuda", toolkit_root(found), "--arch", "8.0;9.0", "-v", *flags)
        said = machine.run(*words, env={"WARPWHEEL_CACHE_DIR": tmp_path / cache}).stderr
        return said, only_wheel(example / "dist")

    said, wheel = build("first", "--launcher", "ccache")
    assert "narrowed to" in said
    assert "could not be narrowed" not in said
    misses = re.search(r"Launcher ccache: 0 hits, (\d+) misses\n", said)
    assert misses, said

    said, cached = build("second", "--launcher", "ccache")
    assert "0 compiled, 2 reused from the cache" in said
    said, launched = build("third", "--launcher", "ccache", cache="empty")
    assert f"Launcher ccache: {misses[1]} hits, 0 misses" in said
    assert wheel.read_bytes() == cached.read_bytes() == launched.read_bytes()
    build("fourth", "--verify", cache="for verifying")

    machine.run("check", wheel, "--gpu", "H100")
    machine.venv.install(wheel)
    (module,) = machine.site.glob("saxpy/_core*.so")
    assert gpu_images(module) == {"sm_80", "sm_90"}
    assert inspected(machine.run, module)["binaries"][0]["cuda_version"] == version
    assert run(machine.venv.python, "-m", "saxpy").stdout


@pytest.mark.slow
def test_what_the_newest_nvcc_can_write(fetching, tmp_path):
    machine = fetching("pypi")
    words = ("cuda@13.5", "--from", "pypi", "--components", "cuobjdump,tileiras")
    programs = Path(machine.run("toolkit", "install", *words).stdout.strip()) / "bin"
    write_files(tmp_path, {"k.cu": "__global__ void k(float *p) { *p *= 2; }"})

    def compiled(*flags):
        run(programs / "nvcc", *flags, "k.cu", "-o", "k.o", cwd=tmp_path)
        return inspected(machine.run, tmp_path / "k.o")

    images = ("sm_80", "sm_90a", "sm_100f", "compute_80", "compute_90")
    report = compiled("-c", "--concat", "-lineinfo", *gencodes(*images))
    (binary,) = report["binaries"]
    assert (*binary["sass"], *binary["ptx"]) == images
    assert len(run(programs / "cuobjdump", "-lelf", tmp_path / "k.o").stdout.splitlines()) == 3
    rows = {row["gpu"]: (row["runs"], row["driver"]) for row in report["gpus"]}
    assert rows["12.0"] == ("jit", "620")

    compiled("-arch=sm_90", "-dlto", "-dc")
    run(programs / "nvcc", "-arch=sm_90", "-dlto", "-dlink", "k.o", "-o", "linked.o", cwd=tmp_path)
    run(programs / "tileiras", "--version")
