"""Merging Windows wheels: which DLL folders are registered. Windows' loader is stood in for."""

import sys

import pytest
from support import run
from support.specimens import Checked
from support.variants import Builds

TAG = "py3-none-win_amd64"
# Imports PACKAGE from the unpacked wheel as if on Windows, and prints the registered folders.
PROBE = """if 1:
    import glob, importlib.util, os, sys
    folders, sys.platform = set(), "win32"
    os.add_dll_directory = lambda path: folders.add(os.path.relpath(path, {site!r}))
    sys.path.insert(0, {site!r})
    import {package}
    print(*(folder for folder in folders if not folder.startswith("..")))
"""


@pytest.fixture
def builds(tmp_path, warpwheel):
    return Builds(tmp_path, warpwheel)


def dll(builds, major, name, function, *needs):
    """`needs` are pairs of a DLL's stem and a function of it."""
    folder = builds.folder / f"windows{major}"
    folder.mkdir(exist_ok=True)
    declarations = "".join(f"int {called}(void);" for _, called in needs)
    calls = "".join(f" + {called}()" for _, called in needs)
    code = f"{declarations} __declspec(dllexport) int {function}(void) {{ return {major}{calls}; }}"
    (folder / "source.c").write_text(code)
    run("clang", "--target=x86_64-windows-msvc", "-c", "source.c", "-o", "a.obj", cwd=folder)
    libraries = [f"{stem}.lib" for stem, _ in needs]
    run("lld-link", "/dll", "/noentry", f"/out:{name}", "a.obj", *libraries, cwd=folder)
    return folder / name


def binaries(builds, major, package):
    dll(builds, major, f"cudart64_{major}.dll", "cudaFree")
    needs = [(f"cudart64_{major}", "cudaFree"), ("kernels", "kernel"), ("bundled", "help")]
    return {
        f"{package}/bin/kernels.dll": dll(builds, major, "kernels.dll", "kernel"),
        "demo.libs/bundled.dll": dll(builds, major, "bundled.dll", "help"),
        f"{package}/_C.pyd": dll(builds, major, "_C.pyd", "PyInit__C", *needs),
    }


def registered(builds, package, major):
    site = builds.folder / "site"
    builds.warpwheel("unpack", builds.path, "-o", site)
    (site / "demo-1.0/nvidia/cuda_runtime/bin").mkdir(parents=True, exist_ok=True)
    code = PROBE.format(site=str(site / "demo-1.0"), package=package)
    env = {"WARPWHEEL_SELECT_CUDA": major, "CUDA_PATH": None}
    return set(run(sys.executable, "-IS", "-c", code, env=env).stdout.split())


def repaired(builds, wheels):
    return [
        builds.warpwheel("repair", wheel, "-o", wheel.parent / "repaired").stdout.strip()
        for wheel in wheels
    ]


@pytest.mark.parametrize("repair", ["never", "before", "after"])
@pytest.mark.parametrize("is_overlay", [False, True])
def test_only_the_chosen_variant_s_folders_are_registered(builds, is_overlay, repair):
    def files(major):
        package = f"space/core/cu{major}" if is_overlay else "space/core"
        return {"space/core/__init__.py": "", **binaries(builds, major, package)}

    wheels = builds.each(files, tag=TAG, file_name=None)
    builds.merge(repaired(builds, wheels) if repair == "before" else wheels)
    if repair == "after":
        (builds.path,) = repaired(builds, [builds.path])
    assert builds.report["majors"] == [12, 13]
    assert Checked(builds.warpwheel, builds.path).passed
    for major in (12, 13):
        package = f"space.core.cu{major}" if is_overlay else "space.core"
        own = {f"space/core/cu{major}/bin", f"demo.libs/cu{major}"}
        assert registered(builds, package, major) == {*own, "nvidia/cuda_runtime/bin"}


def test_a_lone_module_gets_a_selector_in_place_of_repair_s_loader(builds):
    def files(major):
        dll(builds, major, f"cudart64_{major}.dll", "cudaFree")
        return {
            "_C.pyd": dll(builds, major, "_C.pyd", "PyInit__C", (f"cudart64_{major}", "cudaFree"))
        }

    builds.merge(repaired(builds, builds.each(files, tag=TAG, file_name=None)))
    assert {"_C/cu12/__init__.pyd", "_C/cu13/__init__.pyd"} < set(builds.members)
    assert registered(builds, "_C", 12) == {"nvidia/cuda_runtime/bin"}
    assert Checked(builds.warpwheel, builds.path).passed


def test_check_does_not_lend_one_variant_another_s_dll(builds):
    files = {major: binaries(builds, major, f"demo/cu{major}") for major in (12, 13)}
    del files[13]["demo/cu13/bin/kernels.dll"]
    builds.merge(builds.each(files.get, tag=TAG))
    assert "demo/cu13/_C.pyd" in Checked(builds.warpwheel, builds.path).says("library-missing")
