"""Builds with the ROCm of Debian's stable and testing suites, each in a root of its own."""

import os
import re
import shutil

import pytest
from support import find_program, only_wheel, run, write_files
from support.specimens import inspected

PACKAGES = ("hipcc", "libamdhip64-dev", "g++", "patchelf", "python3-dev")
PROJECT = {
    "pyproject.toml": """
        [project]
        name = "demo"
        version = "1.0"
        [[tool.warpwheel.extension]]
        name = "demo._C"
        sources = ["module.c", "fill.hip"]
    """,
    "demo/__init__.py": "",
    "module.c": """
        #include <Python.h>
        static struct PyModuleDef definition = {PyModuleDef_HEAD_INIT, "_C"};
        PyMODINIT_FUNC PyInit__C(void) { return PyModule_Create(&definition); }
    """,
    "fill.hip": """
        #include <hip/hip_runtime.h>
        __global__ void fill(float *out) { out[threadIdx.x] = sinf(out[0]); }
        void launch(float *out) { fill<<<1, 32>>>(out); }
    """,
}
# Debian has no `amdclang++`, which is ROCm's name for its clang. So this lays out a ROCm without
# hipcc around the clang that Debian's hipcc runs.
WITHOUT_HIPCC = """
    set -e
    plan=$(hipcc -### -c -x hip --offload-arch=gfx90a /dev/null 2>&1)
    clang=$(echo "$plan" | awk '/"-cc1"/ { print $1; exit }')
    mkdir -p /opt/rocm/bin /opt/rocm/include /opt/rocm/lib /opt/rocm/share/hip
    printf '#!/bin/sh\\nexec %s --driver-mode=g++ "$@"\\n' "$clang" > /opt/rocm/bin/amdclang++
    chmod +x /opt/rocm/bin/amdclang++
    ln -s "$(find /usr/lib -type d -name amdgcn | head -1)" /opt/rocm/amdgcn
    cp -r /usr/include/hip /opt/rocm/include
    awk '/define HIP_VERSION_(MAJOR|MINOR|PATCH) / { print $2 "=" $3 }' \\
        /usr/include/hip/hip_version.h > /opt/rocm/share/hip/version
    ln -s /usr/lib/*/libamdhip64.so* /opt/rocm/lib
"""

pytestmark = [
    pytest.mark.slow,
    pytest.mark.skipif(os.geteuid() != 0, reason="debootstrap needs root"),
]


@pytest.fixture(params=["stable", "testing"])
def inside(request, registries, warpwheel, tmp_path):
    """inside(*command) runs in a fresh Debian that has ROCm, whose folder is `inside.root`."""
    assert find_program("debootstrap"), "debootstrap is missing; `make test-all` installs it"
    root = tmp_path / "debian"

    def run_inside(*command, **options):
        unshare = ("unshare", "--fork", "--pid", "--mount-proc", f"--root={root}")
        bare = ("env", "-i", "PATH=/usr/sbin:/usr/bin", "HOME=/root")
        proxies = [f"{name}={value}" for name, value in os.environ.items() if "_proxy" in name]
        return run(*unshare, *bare, *proxies, *command, **options)

    run("debootstrap", "--variant=minbase", request.param, root, timeout=1200)
    # The new root reaches the same mirror, so its apt gets this machine's settings for that.
    settings = run("apt-config", "dump", "--no-empty", "Acquire").stdout.splitlines()
    kept = [line for line in settings if re.match(r"Acquire::(Check-|https?::)", line)]
    write_files(root, {"etc/apt/apt.conf.d/99host": "\n".join([*kept, ""])})
    run_inside("apt-get", "update")
    run_inside("apt-get", "install", "-y", "--no-install-recommends", *PACKAGES, timeout=1200)
    shutil.copy(warpwheel.path, root / "usr/bin/warpwheel")
    run_inside.root = root
    yield run_inside
    shutil.rmtree(root)


def test_a_wheel_from_hipcc_and_from_clang(warpwheel, inside):
    def build(name, *variables):
        folder = write_files(inside.root / name, PROJECT)
        words = ("warpwheel", "build", f"/{name}", "--arch", "gfx90a;gfx942", "-v")
        said = inside("env", *variables, *words).stderr
        wheel = only_wheel(folder / "dist")
        assert inspected(warpwheel, wheel)["binaries"][0]["hip"] == ["gfx90a", "gfx942"]
        shutil.unpack_archive(wheel, folder / "site", "zip")
        inside("env", f"PYTHONPATH=/{name}/site", "python3", "-c", "import demo._C")
        return said

    assert "/usr/bin/hipcc -x hip" in build("first")
    inside("sh", "-c", WITHOUT_HIPCC)
    assert "/opt/rocm/bin/amdclang++ --hip-path=" in build("second", "ROCM_PATH=/opt/rocm")
