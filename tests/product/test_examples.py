"""Each example is built, installed and run as its user would."""

import json
import os
import re
import zipfile

import pytest
from elftools.elf.elffile import ELFFile
from support import ROOT, copy_example, find_program, gpu_images, only_wheel, run, write_files

ARCH = ("--arch", "9.0")
MOST_PERCENT_KEPT = 30  # of torch's headers, in a source of the torch example


@pytest.fixture
def build(warpwheel, tmp_path):
    """Builds a copy of an example in a folder of the test, and gives the wheel."""

    def build_example(name, *options, folder="source", env=None):
        source = copy_example(name, tmp_path / folder)
        warpwheel("build", source, *ARCH, *options, env=env)
        return only_wheel(source / "dist")

    return build_example


def run_own_tests(environment, example, **options):
    """Runs the example's own tests on the installed wheel, and gives how many passed."""
    tests = ROOT / "examples" / example / "tests"
    pytest_command = ["-m", "pytest", "-q", "-p", "no:cacheprovider", tests]
    summary = run(environment.python, *pytest_command, **options).stdout
    return int(re.search(r"(\d+) passed", summary)[1])


def assert_no_trace_of(folder, wheel):
    with zipfile.ZipFile(wheel) as archive:
        assert not [n for n in archive.namelist() if os.fsencode(folder) in archive.read(n)]


def dynamic_entries(library, kind):
    with open(library, "rb") as file:
        tags = ELFFile(file).get_section_by_name(".dynamic").iter_tags(f"DT_{kind.upper()}")
        return [part for tag in tags for part in getattr(tag, kind).split(":")]


def test_cuda_extension(build, venv, tmp_path):
    wheel = build("cuda-extension")
    environment = venv(torch=True)  # for pytest
    environment.install(wheel)

    assert run_own_tests(environment, "cuda-extension") >= 1
    (module,) = environment.site_packages.glob("saxpy/_core*.so")
    assert gpu_images(module) == {"sm_90"}
    assert_no_trace_of(tmp_path, wheel)


def assert_narrowed_and_verified(said):
    """The tight level is tried first, so a source that ends there was compiled only once."""
    found = re.findall(r"`csrc/(\S+)` was compiled, narrowed to (\d+)% on the tight level", said)
    kept = {source: int(percent) for source, percent in found}
    assert kept.keys() == {"bindings.cpp", "rms_norm.cu", "rotary.cu"}, said
    assert max(kept.values()) <= MOST_PERCENT_KEPT, kept
    assert "Verified 3 sources" in said


def test_torch_extension(warpwheel, build, venv, tmp_path):
    source = copy_example("torch-extension", tmp_path / "source")
    assert_narrowed_and_verified(warpwheel("build", source, *ARCH, "-v", "--verify").stderr)
    wheel = only_wheel(source / "dist")
    environment = venv(torch=True)
    environment.install(wheel)

    assert run_own_tests(environment, "torch-extension") >= 1
    (module,) = environment.site_packages.glob("fusedops/_C*.so")
    assert gpu_images(module) == {"sm_90"}
    # Its own search paths find torch's libraries, even before torch is imported.
    environment.run(f"import ctypes; ctypes.CDLL({str(module)!r})")
    assert_no_trace_of(tmp_path, wheel)
    assert_no_trace_of((environment.site_packages / "torch").resolve(), wheel)

    elsewhere = build("torch-extension", "--no-cache", folder="another folder/deeper")
    assert elsewhere.read_bytes() == wheel.read_bytes()


STAND_IN_DRIVER = """
    #include <stdlib.h>
    #include <string.h>
    int cuInit(unsigned flags) { return 0; }
    int cuDevicePrimaryCtxRetain(void **context, int device) { return 0; }
    int cuCtxSetCurrent(void *context) { return 0; }
    int cuMemAlloc_v2(void **pointer, size_t size) { return !(*pointer = malloc(size)); }
    int cuMemFree_v2(void *pointer) { free(pointer); return 0; }
    int cuMemcpyHtoD_v2(void *to, void *from, size_t size) { return !memcpy(to, from, size); }
    int cuMemcpyDtoH_v2(void *to, void *from, size_t size) { return !memcpy(to, from, size); }
"""


def compile_library(path, source):
    write_files(path.parent, {"library.c": source})
    run("cc", "-shared", "-fPIC", f"-Wl,-soname,{path.name}", path.parent / "library.c", "-o", path)


@pytest.fixture
def boost(registries, tmp_path):
    installer = next(filter(None, map(find_program, ("micromamba", "mamba", "conda"))), None)
    if not installer:
        pytest.skip("needs micromamba, mamba or conda, to install Boost")
    prefix = tmp_path / "boost"
    channel = ("--override-channels", "-c", "conda-forge")
    run(installer, "create", "-q", "-y", "-p", prefix, *channel, "libboost-devel=1.83")
    return prefix


@pytest.mark.slow
def test_preloaded_library(build, venv, boost, tmp_path):
    wheel = build("preloaded-library", env={"CMAKE_PREFIX_PATH": boost, "ALLOCWATCH_DEBUG": "1"})
    boost.rename(tmp_path / "boost-is-gone")
    environment = venv(torch=True)
    environment.install(wheel)

    hook = environment.site_packages / "allocwatch" / "liballocwatch_hook.so"
    (module,) = hook.parent.glob("_C*.so")
    assert not [name for name in dynamic_entries(hook, "needed") if name.startswith("libcuda")]
    assert {hook.name, "libcuda.so.1"} <= set(dynamic_entries(module, "needed"))
    assert not list(environment.site_packages.glob("allocwatch*/libcuda*"))
    for library in (hook, module):
        paths = dynamic_entries(library, "rpath") + dynamic_entries(library, "runpath")
        assert all(path.startswith("$ORIGIN") for path in paths)

    compile_library(tmp_path / "driver" / "libcuda.so.1", STAND_IN_DRIVER)
    with_driver = {"LD_LIBRARY_PATH": tmp_path / "driver"}
    assert run_own_tests(environment, "preloaded-library", env=with_driver) == 1
    assert environment.run("import allocwatch; print(allocwatch.DEBUG)", env=with_driver) == "True"


def describe_gpuinfo(environment, **options):
    code = "import gpuinfo as g, json; print(json.dumps([g.devices(), hasattr(g, 'as_json')]))"
    return json.loads(environment.run(code, **options))


def test_multi_vendor_takes_the_first_sdk_found(build, venv):
    environment = venv()
    environment.install(build("multi-vendor"))

    devices, has_json = describe_gpuinfo(environment)
    assert (list(devices), has_json) == (["cuda"], True)
    assert run(environment.bin / "gpuinfo").stdout == f"cuda: {devices['cuda']}\n"
    (module,) = environment.site_packages.glob("gpuinfo/_core*.so")
    assert gpu_images(module) == {"sm_90"}


@pytest.mark.slow
def test_multi_vendor_with_everything_off(build, venv):
    environment = venv()
    environment.install(build("multi-vendor", env={"GPUINFO_AUTO": "off", "GPUINFO_JSON": "0"}))
    assert describe_gpuinfo(environment) == [{}, False]


@pytest.mark.slow
def test_multi_vendor_with_two_back_ends_forced(build, venv, tmp_path):
    header = """
        #include <stdint.h>
        #define ACL_SUCCESS 0
        extern "C" int aclrtGetDeviceCount(uint32_t *count);
    """
    ascend = write_files(tmp_path / "ascend", {"include/acl/acl.h": header})
    runtime = "int aclrtGetDeviceCount(unsigned *count) { *count = 3; return 0; }"
    compile_library(ascend / "lib64" / "libascendcl.so", runtime)

    switches = {"GPUINFO_CUDA": "Yes", "GPUINFO_ASCEND": "1", "ASCEND_HOME": ascend}
    environment = venv()
    environment.install(build("multi-vendor", env=switches))
    devices, _ = describe_gpuinfo(environment, env={"LD_LIBRARY_PATH": ascend / "lib64"})
    assert sorted(devices) == ["ascend", "cuda"]
    assert devices["ascend"] == 3
