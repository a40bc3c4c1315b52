"""`check` on libraries and symbols. Where it can, the real loader gives a second opinion."""

import struct
import sys
import sysconfig
import zipfile
from pathlib import Path

import pytest
from elftools.elf.elffile import ELFFile
from support import only_wheel, run
from support.specimens import MACHINE, PYTHON, Checked, inspected, library, pack, windows_library

USER = "int helper(void); int PyInit__C(void) { return helper(); }"
HELPER = "int helper(void) { return 1; }"
TORCH_LIB = Path(sysconfig.get_path("platlib")) / "torch" / "lib"


def linked_to(folder, soname, *flags):
    """A module that needs `soname`, and that library."""
    needed = library(folder / soname, HELPER, f"-Wl,-soname,{soname}")
    return library(folder / "_C.so", USER, needed, *flags), needed


def load_error(path):
    return run(sys.executable, "-c", f"import ctypes; ctypes.CDLL({str(path)!r})", status=1).stderr


def test_a_library_that_nothing_provides(warpwheel, tmp_path):
    module, _ = linked_to(tmp_path, "libhelper.so.1")
    wheel = pack(tmp_path, {"demo/_C.so": module})
    assert "`libhelper.so.1`" in Checked(warpwheel, wheel).says("library-missing")
    assert Checked(warpwheel, wheel, "--python", sys.executable).errors == {"library-not-found"}


@pytest.mark.parametrize(
    ("search", "place", "codes"),
    [
        ("$ORIGIN/../demo.libs", "demo.libs", set()),
        ("${ORIGIN}/lib", "demo-1.0.data/platlib/demo/lib", set()),
        ("$ORIGIN/../../../../lib", "demo-1.0.data/data/lib", set()),
        ("$ORIGIN", "demo.libs", {"library-unreachable"}),
        ("$ORIGIN:/home/me/build", "demo", {"build-path"}),
        ("$ORIGIN:", "demo", {"build-path"}),
    ],
)
def test_search_paths_follow_where_files_are_installed(warpwheel, tmp_path, search, place, codes):
    module, needed = linked_to(tmp_path, "libhelper.so.1", f"-Wl,-rpath,{search}")
    wheel = pack(tmp_path, {"demo/_C.so": module, f"{place}/{needed.name}": needed})
    assert Checked(warpwheel, wheel, "--python", sys.executable).codes == codes


@pytest.mark.parametrize(
    ("soname", "package", "code"),
    [
        ("librmm.so", "librmm-cu12", "library-elsewhere"),
        ("librapids_logger.so", "rapids-logger", "library-elsewhere"),
        ("libhelper.so.6", "acme-libhelper-cu12", "library-elsewhere"),
        ("libucp.so.0", "libucx", "library-elsewhere"),
        ("libucp.so.0", "libucx; extra == 'test'", "library-missing"),
        ("libops.so", "acme-cu12", "library-elsewhere"),
        ("libops.so", "demo-core", "library-elsewhere"),
        ("libops.so", "nvidia-cublas-cu12", "library-missing"),
        ("libgomp.so.1", "torch", "library-elsewhere"),
        ("libgomp.so.1", "numpy", "library-missing"),
        ("libarrow_python.so", "pyarrow", "library-elsewhere"),
        ("libnvinfer.so.10", "tensorrt", "library-elsewhere"),
    ],
)
def test_a_library_that_a_required_package_loads(warpwheel, tmp_path, soname, package, code):
    module, _ = linked_to(tmp_path, soname)
    wheel = pack(tmp_path, {"demo/_C.so": module}, fields=f"Requires-Dist: {package}\n")
    assert Checked(warpwheel, wheel).codes == {code}


def test_a_library_needed_by_its_build_path(warpwheel, tmp_path):
    module = library(tmp_path / "_C.so", USER, library(tmp_path / "libnameless.so", HELPER))
    assert Checked(warpwheel, pack(tmp_path, {"demo/_C.so": module})).codes == {"library-path"}


def test_source_paths_in_strings(warpwheel, tmp_path):
    code = 'const char *paths[] = {"/proc/self/maps", "/usr/include/x.h", __FILE__};'
    wheel = pack(tmp_path, {"demo/libx.so": library(tmp_path / "libx.so", code)})
    stored = tmp_path / "stored" / wheel.name
    stored.parent.mkdir()
    with zipfile.ZipFile(wheel) as source, zipfile.ZipFile(stored, "w") as copy:
        for name in source.namelist():
            copy.writestr(name, source.read(name))
    for path in (wheel, stored):
        checked = Checked(warpwheel, path, "--strict")
        assert checked.passed
        assert f"`{tmp_path}/libx.so.c`" in checked.says("source-path")

    mapped = library(tmp_path / "libx.so", code, f"-ffile-prefix-map={tmp_path}=.")
    assert Checked(warpwheel, pack(tmp_path, {"demo/libx.so": mapped})).codes == set()


def test_copies_of_one_library(warpwheel, tmp_path):
    needed = library(tmp_path / "libx.so.0", HELPER, "-Wl,-soname,libx.so.0")
    files = {f"demo/libx.so{ending}": needed for ending in ("", ".0", ".0.0.0")}
    assert "`libx.so.0`" in Checked(warpwheel, pack(tmp_path, files)).says("library-duplicate")


def test_the_driver_need_not_be_present_and_must_not_be_bundled(warpwheel, tmp_path):
    stub = library(tmp_path / "libcuda.so.1", "void cuInit(void) {}", "-Wl,-soname,libcuda.so.1")
    module = library(tmp_path / "_C.so", "void cuInit(void); void PyInit__C() { cuInit(); }", stub)
    wheel = pack(tmp_path, {"demo/_C.so": module})
    assert Checked(warpwheel, wheel, "--python", sys.executable).codes == set()
    wheel = pack(tmp_path, {"demo/_C.so": module, "demo/libcuda.so.1": stub})
    assert Checked(warpwheel, wheel).errors == {"driver-bundled"}


def test_nvidia_libraries_come_from_their_packages(warpwheel, tmp_path, venv):
    module, _ = linked_to(tmp_path, "libcublas.so.12", "-Wl,-rpath,$ORIGIN/../nvidia/cublas/lib")
    wheel = pack(tmp_path, {"demo/_C.so": module})
    assert "nvidia-cublas-cu12" in Checked(warpwheel, wheel).says("dependency-missing")
    assert Checked(warpwheel, wheel, "--driver", "520").errors == {"driver-too-old"}
    assert Checked(warpwheel, wheel, "--driver", "525").passed
    assert inspected(warpwheel, wheel)["binaries"][0]["cuda_major"] == 12

    wheel = pack(tmp_path, {"demo/_C.so": module}, fields="Requires-Dist: nvidia-cublas-cu12\n")
    assert Checked(warpwheel, wheel).codes == set()
    environment = venv()
    library(environment.site_packages / "nvidia/cublas/lib/libcublas.so.12", "int other;")
    text = Checked(warpwheel, wheel, "--python", environment.python).says("symbol-missing")
    assert "helper" in text


def test_an_nvidia_library_without_a_search_path(warpwheel, tmp_path):
    module, _ = linked_to(tmp_path, "libcudart.so.13")
    wheel = pack(tmp_path, {"demo/_C.so": module}, fields="Requires-Dist: nvidia-cuda-runtime\n")
    assert Checked(warpwheel, wheel).codes == {"library-unreachable"}
    warpwheel("repair", wheel, "-o", tmp_path / "out")
    assert Checked(warpwheel, only_wheel(tmp_path / "out"), "--strict").passed


def test_a_library_renamed_in_one_table_only(warpwheel, tmp_path):
    needed = versioned(tmp_path / "libv.so.1", "V_1")
    flags = ("-Wl,-soname,libw.so.1", "-Wl,-rpath,$ORIGIN")
    module = library(tmp_path / "_C.so", USER, needed, *flags)
    with module.open("rb") as file:
        dynamic = ELFFile(file).get_section_by_name(".dynamic")
        tags = list(dynamic.iter_tags())
    place = next(i for i, tag in enumerate(tags) if getattr(tag, "needed", "") == "libv.so.1")
    new_name = next(tag["d_val"] for tag in tags if tag["d_tag"] == "DT_SONAME")
    data = bytearray(module.read_bytes())
    struct.pack_into("<Q", data, dynamic["sh_offset"] + place * 16 + 8, new_name)
    wheel = pack(tmp_path, {"demo/_C.so": bytes(data)})
    assert "`libv.so.1`" in Checked(warpwheel, wheel).says("loader-refuses")


def versioned(path, version):
    script = path.parent / "versions.map"
    script.parent.mkdir(exist_ok=True)
    script.write_text(f"{version} {{ global: helper; }};")
    return library(path, HELPER, "-Wl,-soname,libv.so.1", f"-Wl,--version-script={script}")


def test_a_bundled_library_that_lacks_a_symbol_version(warpwheel, tmp_path):
    new = versioned(tmp_path / "new" / "libv.so.1", "V_2")
    old = versioned(tmp_path / "libv.so.1", "V_1")
    module = library(tmp_path / "_C.so", USER, new, "-Wl,-rpath,$ORIGIN")
    assert "V_2' not found" in load_error(module)
    checked = Checked(warpwheel, pack(tmp_path, {"demo/_C.so": module, "demo/libv.so.1": old}))
    assert "`V_2`" in checked.says("library-version")


@pytest.mark.parametrize(
    ("flag", "code"),
    [
        ("-Wl,-z,execstack", "executable-stack"),
        pytest.param(
            "-Wl,-z,x86-64-v3",
            "cpu-level",
            marks=pytest.mark.skipif(MACHINE != "x86_64", reason="a note of x86-64 only"),
        ),
    ],
)
def test_link_flags_that_some_machines_refuse(warpwheel, tmp_path, flag, code):
    module = library(tmp_path / "libdemo.so", HELPER, flag)
    assert Checked(warpwheel, pack(tmp_path, {"demo/libdemo.so": module})).codes == {code}


@pytest.mark.parametrize("cause", ["-march=native", "x86-64-v3"])
def test_code_for_some_processors_is_not_manylinux(warpwheel, tmp_path, cause):
    if cause == "-march=native":
        module = library(tmp_path / "libdemo.so", HELPER)
        run("objcopy", f"--add-section=.warpwheel.native={module}.c", module)
    elif MACHINE == "x86_64":
        module = library(tmp_path / "libdemo.so", HELPER, f"-Wl,-z,{cause}")
    else:
        pytest.skip("a note of x86-64 only")
    manylinux = f"manylinux_2_28_{MACHINE}"
    wheel = pack(tmp_path, {"demo/libdemo.so": module}, tag=f"py3-none-{manylinux}")
    assert cause in Checked(warpwheel, wheel).says("tag-too-low")
    assert cause in warpwheel("repair", wheel, "--plat", manylinux, cwd=tmp_path, status=1).stderr
    assert cause in warpwheel("repair", wheel, "-o", tmp_path / "out").stderr
    assert only_wheel(tmp_path / "out").name.endswith(f"-linux_{MACHINE}.whl")
    assert Checked(warpwheel, only_wheel(tmp_path / "out")).passed


def test_an_empty_or_cut_off_binary(warpwheel, tmp_path):
    whole = library(tmp_path / "_C.so", "void PyInit__C(void) {}").read_bytes()
    sizes = [0, 1, 4, 7, 8, 19, 63, 64, *range(500, len(whole), 1500), len(whole) - 1]
    files = {f"demo/cut{size}/_C.so": whole[:size] for size in sizes}
    files |= {
        f"demo/zeroed{size}/_C.so": whole[:size].ljust(len(whole), b"\0") for size in (0, 4096)
    }
    files |= {"demo/libx.so.1.2": b"", "demo/_C.pyd": b"MZ" + bytes(30), "demo/x.dylib": b""}
    harmless = {"demo/libx.so": "INPUT(libx.so.1.2)", "demo/libx.so.1.hmac": b""}
    findings = Checked(warpwheel, pack(tmp_path, files | harmless)).findings
    assert {f["file"] for f in findings if f["severity"] == "error"} == set(files)


def test_a_cut_off_windows_module(warpwheel, tmp_path):
    code = "__declspec(dllexport) void PyInit__C(void) {} __declspec(dllexport) int d[999] = {1};"
    whole = windows_library(tmp_path, "_C.pyd", code).read_bytes()
    files = {f"demo/cut{size}/_C.pyd": whole[:size] for size in range(0, len(whole), 300)}
    wheel = pack(tmp_path, {**files, "demo/_C.pyd": whole}, tag="cp312-cp312-win_amd64")
    assert {finding["file"] for finding in Checked(warpwheel, wheel).findings} == set(files)


def test_a_misaligned_segment(warpwheel, tmp_path):
    module = library(tmp_path / "libdemo.so", HELPER)
    data = bytearray(module.read_bytes())
    second_segment_offset = 64 + 56 + 8
    data[second_segment_offset] += 8
    module.write_bytes(data)
    assert "aligned" in load_error(module)
    assert "loader-refuses" in Checked(warpwheel, pack(tmp_path, {"demo/x.so": module})).errors


@pytest.mark.parametrize(
    ("libc", "right", "wrong"),
    [
        ("libc.so.6", "manylinux_2_28", "musllinux_1_2"),
        (f"libc.musl-{MACHINE}.so.1", "musllinux_1_2", "manylinux_2_28"),
    ],
)
def test_the_tag_names_the_c_library_that_is_linked(warpwheel, tmp_path, libc, right, wrong):
    module, _ = linked_to(tmp_path, libc, "-nostdlib")
    for platform, errors in [(right, set()), (wrong, {"tag-platform"})]:
        wheel = pack(tmp_path, {"demo/_C.so": module}, tag=f"{PYTHON}-abi3-{platform}_{MACHINE}")
        assert Checked(warpwheel, wheel).errors == errors


def test_glibc_floors_name_their_symbol(warpwheel, tmp_path):
    code = "#include <sys/random.h>\nlong f(void *p) { return getrandom(p, 1, 0); }"
    files = {"demo/libdemo.so": library(tmp_path / "libdemo.so", code)}
    wheel = pack(tmp_path, files, tag=f"py3-none-manylinux2014_{MACHINE}")
    assert "GLIBC_2.25 (for `getrandom`)" in Checked(warpwheel, wheel).says("tag-too-low")
    wheel = pack(tmp_path, files, tag=f"py3-none-manylinux_2_25_{MACHINE}")
    assert Checked(warpwheel, wheel).codes == set()
    wheel = pack(tmp_path, files, tag=f"py3-none-manylinux_2_28_{MACHINE}")
    assert Checked(warpwheel, wheel, "--glibc", "2.28").codes == set()
    assert "installers" in Checked(warpwheel, wheel, "--glibc", "2.27").says("glibc-too-old")
    assert "getrandom" in Checked(warpwheel, wheel, "--glibc", "2.17").says("glibc-too-old")


@pytest.fixture(scope="module")
def torch_user(tmp_path_factory):
    """Links against the real libc10, but declares its functions by hand to stay quick."""

    def build(declaration, call, *flags):
        code = f"""
            #include <string>
            namespace c10::detail {{ {declaration}; }}
            extern "C" void PyInit__C() {{ c10::detail::{call}; }}
        """
        folder = tmp_path_factory.mktemp("torch-user")
        flags = ("-std=c++17", f"-L{TORCH_LIB}", "-Wl,--no-as-needed", "-lc10", *flags)
        return library(folder / "_C.so", code, *flags, compiler="c++", suffix=".cpp")

    return build


FAIL = "void torchCheckFail(const char *, const char *, unsigned, const std::string &)"
CALL = 'torchCheckFail("", "", 1, "")'


def test_a_module_built_for_this_torch(warpwheel, tmp_path, torch_user):
    files = {"demo/_C.so": torch_user(FAIL, CALL)}
    wheel = pack(tmp_path, files, fields="Requires-Dist: torch>=2\n")
    checked = Checked(warpwheel, wheel, "--python", sys.executable)
    assert checked.codes == {"import-order", "torch-unpinned"}
    (binary,) = inspected(warpwheel, wheel)["binaries"]
    assert (binary["torch_abi"], binary["string_abi"]) == ("versioned", "cxx11")
    wheel = pack(tmp_path, files, fields="Requires-Dist: torch==2.11.*\n")
    assert Checked(warpwheel, wheel, "--strict", "--python", sys.executable).passed


def test_the_old_string_abi_is_named_as_the_cause(warpwheel, tmp_path, torch_user):
    module = torch_user(FAIL, CALL, "-D_GLIBCXX_USE_CXX11_ABI=0", f"-Wl,-rpath,{TORCH_LIB}")
    assert "undefined symbol: _ZN3c106detail14torchCheckFail" in load_error(module)
    wheel = pack(tmp_path, {"demo/_C.so": module})
    text = Checked(warpwheel, wheel, "--python", sys.executable).says("symbol-missing")
    assert "c10::detail::torchCheckFail(char const*, char const*, unsigned int, std::string" in text
    assert "old string ABI" in text
    assert "-D_GLIBCXX_USE_CXX11_ABI=1" in text


def test_another_torch_is_named_as_the_cause(warpwheel, tmp_path, torch_user, venv):
    wheel = pack(tmp_path, {"demo/_C.so": torch_user("void retired(int)", "retired(1)")})
    text = Checked(warpwheel, wheel, "--python", sys.executable).says("symbol-missing")
    assert "c10::detail::retired(int)" in text
    assert "another torch than torch 2.11" in text
    without_torch = Checked(warpwheel, wheel, "--python", venv().python)
    assert "install `torch`" in without_torch.says("library-not-found")


def test_the_stable_abi_needs_no_pin(warpwheel, tmp_path):
    code = "int aoti_torch_dtype_int8(void); int PyInit__C() { return aoti_torch_dtype_int8(); }"
    module = library(tmp_path / "_C.so", code, f"-L{TORCH_LIB}", "-ltorch_cpu")
    wheel = pack(tmp_path, {"demo/_C.so": module}, fields="Requires-Dist: torch>=2.9\n")
    assert inspected(warpwheel, wheel)["binaries"][0]["torch_abi"] == "stable"
    assert Checked(warpwheel, wheel, "--strict", "--python", sys.executable).passed


def test_pythons_own_symbols_are_resolved(warpwheel, tmp_path):
    code = "void Py_IncRef(void *), Py_Gone(void); void PyInit__C() { Py_IncRef(0); Py_Gone(); }"
    files = {"demo/_C.so": library(tmp_path / "_C.so", code)}
    wheel = pack(tmp_path, files, tag=f"{PYTHON}-abi3-linux_{MACHINE}")
    text = Checked(warpwheel, wheel, "--python", sys.executable).says("symbol-missing")
    assert "Py_Gone" in text
    assert "Py_IncRef" not in text


def test_only_what_this_environment_would_load_is_resolved(warpwheel, tmp_path):
    absent, _ = linked_to(tmp_path / "outside", "libamdhip64.so.7")
    code = "void Py_Novel(void); void PyInit__C(void) { Py_Novel(); }"
    files = {
        f"demo/_C.cpython-3{sys.version_info.minor + 1}-x.so": library(tmp_path / "new.so", code),
        "demo/libx_rocm70.so": absent,
    }
    tag, flags = f"py3-none-linux_{MACHINE}", ("--python", sys.executable)
    checked = Checked(warpwheel, pack(tmp_path, files, tag=tag), *flags)
    assert checked.errors == {"tag-python", "symbol-missing", "library-not-found"}
    files[f"demo/_C.cpython-{PYTHON[2:]}-x.so"] = library(tmp_path / "m.so", "int PyInit__C;")
    files["demo/libx_cuda130.so"] = library(tmp_path / "x.so", HELPER)
    assert Checked(warpwheel, pack(tmp_path, files, tag=tag), *flags).passed
