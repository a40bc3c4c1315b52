"""`warpwheel doctor`."""

import pytest
from support import write_files
from support.machine import TORCH_HEADERS, ascend, rocm

HEADERS = [f"include/{name}" for name in TORCH_HEADERS]


def problems(report):
    return {f["code"]: f for f in report["findings"] if f["level"] == "problem"}


@pytest.fixture
def healthy(machine):
    machine.cuda("13.0.88", extra=HEADERS, max_gcc=40)
    machine.torch("2.11.0+cu130", cuda="13.0")
    machine.gpus("NVIDIA H100 80GB HBM3, 9.0, 580.65.06")
    return machine


def test_a_machine_with_nothing_is_no_failure(machine):
    env = {"PATH": machine.folder / "empty", "VIRTUAL_ENV": None}
    assert "No problems found" in machine.run("doctor", "--strict", env=env).stdout
    findings = machine.doctor(env=env)["findings"]
    assert {"no-python", "no-cuda", "no-compiler"} <= {finding["code"] for finding in findings}
    assert all(finding["fix"] for finding in findings)


def test_everything_is_listed_with_the_choice_and_its_reason(healthy):
    healthy.cuda("12.8.93")
    rocm(healthy.root / "opt/rocm", "6.4.1")
    ascend(healthy.root / "usr/local/Ascend/cann", "8.1.RC1")
    node = {"1/properties": "simd_count 4\ngfx_target_version 90010\n"}
    write_files(healthy.root / "sys/class/kfd/kfd/topology/nodes", node)
    report = healthy.doctor()
    assert problems(report) == {}
    details = [gpu["details"] for gpu in report["gpus"]]
    assert details == ["compute capability 9.0, driver 580.65.06", "gfx90a"]
    assert [(c["version"], c["used"]) for c in report["cuda"]] == [
        ("13.0.88", True),
        ("12.8.93", False),
    ]
    assert "torch was built with CUDA 13.0" in report["cuda"][1]["reason"]
    assert [(s["name"], s["version"]) for s in report["sdks"]] == [
        ("ROCm", "6.4.1"),
        ("Ascend", "8.1"),
    ]
    assert "also for nvcc" in report["compilers"][0]["reason"]
    result = healthy.run("doctor", "--strict")
    assert "* CUDA 13.0.88" in result.stdout
    assert result.stderr == ""


PROJECT = """
    [project]
    name = "demo"
    version = "1.0"

    [tool.warpwheel]
    backends = ["cuda>=12,<13"]

    [[tool.warpwheel.extension]]
    name = "demo._core"
    sources = ["kernel.cu"]
"""


def test_a_project_is_examined_with_its_own_demands(healthy):
    folder = write_files(healthy.folder / "demo", {"pyproject.toml": PROJECT, "kernel.cu": ""})
    assert list(problems(healthy.doctor(folder))) == ["project"]

    healthy.cuda("12.8.93", max_gcc=40)
    report = healthy.doctor(cwd=folder)
    assert problems(report) == {}
    assert "cuda 12.8.93" in report["project"][0]["details"]
    assert sorted(path.name for path in folder.iterdir()) == ["kernel.cu", "pyproject.toml"]

    write_files(folder, {"pyproject.toml": PROJECT.replace("sources", "sourcse")})
    assert "sourcse" in problems(healthy.doctor(folder))["project"]["message"]


def overlap(m):
    m.package("nvidia-cudnn-cu12", "9.1")
    m.package("nvidia-cudnn-cu13", "9.2")


def shadow(m):
    write_files(m.site, {"nvidia/cudnn/lib/libcudnn.so.9": "torch's"})
    m.env["LD_LIBRARY_PATH"] = write_files(m.folder / "lib", {"libcudnn.so.9": "another build"})


def stub(m):
    m.env["LD_LIBRARY_PATH"] = write_files(m.folder / "stubs", {"libcuda.so.1": ""})


def new_gcc(m):
    m.gcc("c++", 41)
    m.gcc("g++", 41)


CLASHES = {
    "driver-too-old": (lambda m: m.gpus("H100, 9.0, 550.54.14"), "update the driver"),
    "driver-broken": (lambda m: m.program("nvidia-smi", "echo mismatch; exit 18"), "reboot"),
    "gpu-unsupported": (lambda m: m.gpus("Tesla V100, 7.0, 580.65.06"), "--cuda 12.9"),
    "gpu-not-covered": (lambda m: m.env.update(TORCH_CUDA_ARCH_LIST="8.0"), "ARCH_LIST=9.0"),
    "bad-architectures": (lambda m: m.env.update(TORCH_CUDA_ARCH_LIST="10.1"), "11.0"),
    "torch-without-cuda": (lambda m: m.torch("2.11.0+cpu"), "--reinstall torch"),
    "torch-broken": (lambda m: (m.site / "torch/lib/libc10.so").unlink(), "reinstall torch"),
    "cuda-mismatch": (lambda m: m.torch("2.9.0+cu128", cuda="12.8"), "install cuda@12.8"),
    "cuda-broken": (lambda m: m.env.update(CUDA_HOME=m.folder), "`CUDA_HOME`"),
    "cuda-incomplete": (lambda m: next(m.root.rglob("cusparse.h")).unlink(), "nvidia-cusparse"),
    "host-compiler": (new_gcc, "g++-40"),
    "compiler-too-old": (lambda m: m.gcc("c++", 8), "`CXX`"),
    "packages-overlap": (overlap, "pip install nvidia-cudnn-cu13==9.2"),
    "library-shadowed": (shadow, "LD_LIBRARY_PATH"),
    "stub-on-loader-path": (stub, "LD_LIBRARY_PATH"),
    "bad-variable": (lambda m: m.env.update(MAX_JOBS="four"), "unset MAX_JOBS"),
    "rocm": (lambda m: m.env.update(ROCM_PATH=m.folder), "`ROCM_PATH`"),
}


@pytest.mark.parametrize("code", CLASHES)
def test_each_clash_comes_with_its_fix(healthy, code):
    spoil, fix = CLASHES[code]
    spoil(healthy)
    found = problems(healthy.doctor())
    assert list(found) == [code]
    assert fix in found[code]["fix"]


def test_only_strict_fails_and_variables_cannot_drive_the_terminal(machine):
    env = {"CUDA_HOME": "\x1b[2J\udcff"}
    assert "\x1b" not in machine.run("doctor", env=env).stdout
    assert "cuda-broken" in problems(machine.doctor(env=env))
    machine.run("doctor", "--strict", env=env, status=1)
