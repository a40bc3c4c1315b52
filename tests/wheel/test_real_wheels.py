"""`inspect` and `check` on published wheels, against cuobjdump and auditwheel."""

import os
import re
import sys
import zipfile
from pathlib import Path

import pytest
from support import cuobjdump, gpu_images, run
from support.specimens import Checked, inspected

pytestmark = pytest.mark.slow

CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "warpwheel-tests/wheels"
X86, ARM, WINDOWS = "x86_64", "aarch64", "win_amd64"
WHEELS = [
    ("torch", "2.11.0", X86),
    ("torchvision", "0.26.0", X86),
    ("torchvision", "0.26.0", ARM),
    ("cupy_cuda13x", "14.2.0", X86),
    ("cupy_cuda13x", "14.2.0", WINDOWS),
    ("cuda_core", "1.3.1", X86),
    ("cuda_bindings", "13.5.1", X86),
    ("nvidia_curand", "10.4.5.76", X86),
    ("nvidia_nvjpeg", "13.3.2.43", WINDOWS),
    ("nvidia_nvjpeg_cu12", "12.4.0.76", X86),
    ("nvidia_cuda_runtime_cu12", "12.9.79", X86),
    ("rmm_cu12", "26.10.0", X86),
    ("nvidia_nvcomp_cu12", "6.1.0.15", X86),
    ("numpy", "2.5.5", X86),
]
# cuobjdump prints all the code of a file to show its suffixes, which takes minutes beyond this.
LARGEST_FULL_DUMP = 9 << 20


@pytest.fixture(params=WHEELS, ids="-".join)
def wheel(request, registries):
    name, version, machine = request.param
    pattern = f"{name}-{version}-*{machine}.whl"
    if not any(CACHE.glob(pattern)):
        linux = [f"manylinux_2_{minor}_{machine}" for minor in range(17, 29)]
        tags = [machine] if machine == WINDOWS else [*linux, f"manylinux2014_{machine}"]
        flags = ["--no-deps", "--python-version=3.12", *(f"--platform={tag}" for tag in tags)]
        run(sys.executable, "-m", "pip", "download", "-d", CACHE, *flags, f"{name}=={version}")
    (path,) = CACHE.glob(pattern)
    return path


def listed_images(path):
    """From cuobjdump's quick listing, whose names drop the suffix `f`."""
    listing = cuobjdump("-lelf", "-lptx", path, status=None)
    found = re.findall(r"\.sm_(\w+)\.(cubin|ptx)$", listing, re.MULTILINE)
    return {("sm_" if kind == "cubin" else "compute_") + arch for arch, kind in found}


def fatbin_of_dll(path):
    """cuobjdump for Linux reads no PE file, but does read the section that objcopy cuts out."""
    if ".nv_fatb" not in run("objdump", "-h", path).stdout:
        return None
    run("objcopy", "-O", "binary", "--only-section=.nv_fatb", path, path.with_suffix(".raw"))
    section = ".data=.nv_fatbin,alloc,load,readonly,data,contents"
    wrapped = path.with_suffix(".o")
    flags = ("-I", "binary", "-O", "elf64-x86-64", "--rename-section", section)
    run("objcopy", *flags, path.with_suffix(".raw"), wrapped)
    return wrapped


def test_targets_agree_with_cuobjdump(warpwheel, wheel, tmp_path):
    ours = {binary["path"]: binary for binary in inspected(warpwheel, wheel)["binaries"]}
    with zipfile.ZipFile(wheel) as archive:
        names = [name for name in archive.namelist() if re.search(r"\.(so[.\d]*|pyd|dll)$", name)]
        assert names
        for name in names:
            extracted = Path(archive.extract(name, tmp_path))
            path = fatbin_of_dll(extracted) if ours[name]["format"] == "pe" else extracted
            targets = {*ours[name]["sass"], *ours[name]["ptx"]}
            listed = listed_images(path) if path else set()
            assert {target.rstrip("f") for target in targets} == listed, name
            if listed and path.stat().st_size <= LARGEST_FULL_DUMP:
                assert targets == gpu_images(path), name
            extracted.unlink()


def auditwheel_floor(wheel, empty_folder):
    """The glibc minor of the lowest policy that the symbol versions allow, by auditwheel."""
    # Left to search this machine, it would count the needs of a toolkit's libraries too.
    command = (sys.executable, "-m", "auditwheel", "show", f"--ldpaths={empty_folder}", wheel)
    shown = " ".join(run(*command).stdout.split())
    tags = re.findall(r'(?:platform tag:|constrains the platform tag to) "manylinux_2_(\d+)', shown)
    return int(tags[-1])


def test_tags_agree_with_auditwheel_and_no_error_is_false(warpwheel, wheel, tmp_path):
    real_faults = set()
    if "manylinux" in wheel.name:
        floor = auditwheel_floor(wheel, tmp_path)
        assert f"manylinux_2_{floor}_" in inspected(warpwheel, wheel)["lowest_tag"]
        claims = re.findall(r"manylinux_2_(\d+)", wheel.name.replace("2014", "_2_17"))
        if min(map(int, claims)) < floor:
            real_faults.add("tag-too-low")
    with zipfile.ZipFile(wheel) as archive:
        (info,) = (name for name in archive.namelist() if re.fullmatch(r"[^/]+/WHEEL", name))
        listed = set(re.findall(r"(?m)^Tag: \w+-\w+-(\w+)", archive.read(info).decode()))
    if listed != set(wheel.stem.split("-")[-1].split(".")):
        real_faults.add("tag-mismatch")
    checked = Checked(warpwheel, wheel, "--pypi", "--ignore", "pypi-size", "--gpu", "9.0")
    assert checked.errors == real_faults, checked.findings
