"""`repair`, judged by installing and loading what it makes."""

import json
import os
import re
import shutil
import sys
import zipfile
from pathlib import Path

import pytest
from elftools.elf.elffile import ELFFile
from support import cuobjdump, only_wheel, run, write_files
from support.extensions import demo
from support.wheels import compressed_bytes, dynamic, link, make_wheel, read_wheel

ANSWER = "int answer(void) { return 42; }"
CALLER = "int answer(void); int call(void) { return answer(); }"
EXTENSION = "demo/ext.so"
TORCH_CXX_SYMBOL = "_ZN3c106detail14torchCheckFailEv"


@pytest.fixture
def repair(warpwheel, tmp_path):
    """Repairs a wheel, or one made of {member: content}, and gives the result's path."""

    def repair_wheel(wheel, *options, env=None, **changes):
        if isinstance(wheel, dict):
            wheel = make_wheel(tmp_path / "raw", wheel, **changes)
        result = warpwheel("repair", wheel, "-o", tmp_path / "out", *options, env=env)
        return Path(result.stdout.strip())

    return repair_wheel


@pytest.fixture
def outside(tmp_path):
    """A folder of libraries that only the build machine has."""
    return tmp_path / "outside it's $é"


@pytest.fixture
def load(venv, outside):
    """Installs a wheel, removes the outside libraries, and gives the result of `call`."""
    environment = venv()

    def install_and_call(wheel, member=EXTENSION, **options):
        environment.install(wheel)
        shutil.rmtree(outside, ignore_errors=True)
        path = str(environment.site_packages / member)
        return environment.run(f"import ctypes; print(ctypes.CDLL({path!r}).call())", **options)

    install_and_call.environment = environment
    return install_and_call


def caller(tmp_path, *libraries, name="ext.so", flags=()):
    rpaths = [f"-Wl,-rpath,{library.parent}" for library in libraries]
    return link(tmp_path / "built" / name, CALLER, *libraries, *rpaths, *flags)


def stand_ins(outside, *sonames):
    return [link(outside / soname, "") for soname in sonames]


def bundled(members):
    return sorted(re.sub(r"-[0-9a-f]{8}\.", "-HASH.", m) for m in members if ".libs/" in m)


def requirements(wheel):
    (metadata,) = (data for name, data in read_wheel(wheel).items() if name.endswith("/METADATA"))
    return re.findall(r"Requires-Dist: (.*)", metadata.decode())


def test_bundles_libraries_and_what_they_need(repair, load, outside, tmp_path):
    script = write_files(tmp_path, {"versions": "DEEP_1 { global: deep; };"}) / "versions"
    deep_source = "int deep(void) { return 42; }"
    deep = link(outside / "deep/libdeep.so.2", deep_source, f"-Wl,--version-script={script}")
    source = "int deep(void); int answer(void) { return deep(); }"
    library = link(outside / "libx.so.1", source, deep, "-Wl,-rpath,$ORIGIN/deep")
    files = {EXTENSION: caller(tmp_path, library), "demo/data.txt": "warp " * 9999}
    wheel = repair(files)

    members = read_wheel(wheel)
    assert bundled(members) == ["demo.libs/libdeep-HASH.so.2", "demo.libs/libx-HASH.so.1"]
    assert dynamic(members[EXTENSION])["rpath"] == ["$ORIGIN/../demo.libs"]
    assert bytes(outside) not in members[EXTENSION]
    raw = only_wheel(tmp_path / "raw")
    assert compressed_bytes(wheel, "demo/data.txt") == compressed_bytes(raw, "demo/data.txt")
    run("twine", "check", "--strict", wheel)

    decoys = tmp_path / "decoys"
    for name in ["libx.so.1", *(Path(member).name for member in members if ".libs/" in member)]:
        link(decoys / name, "int answer(void) { return 0; } int deep(void) { return 0; }")
    assert load(wheel, env={"LD_LIBRARY_PATH": decoys}) == "42"

    before = wheel.read_bytes()
    assert repair(wheel, env={"PATH": "/nowhere"}).read_bytes() == before


def test_an_outside_chain_of_links_is_bundled_once(repair, load, outside, tmp_path):
    users = {}
    for number, name in enumerate(["libx.so", "libx.so.0", "libx.so.0.0.0"]):
        library = link(outside / name, ANSWER)
        users[f"demo/{number}.so"] = caller(tmp_path, library, name=f"{number}.so")
    for name, target in [("libx.so", "libx.so.0"), ("libx.so.0", "libx.so.0.0.0")]:
        (outside / name).unlink()
        (outside / name).symlink_to(target)
    wheel = repair(users)
    assert bundled(read_wheel(wheel)) == ["demo.libs/libx-HASH.so.0.0.0"]
    assert [load(wheel, member) for member in users] == ["42"] * 3


@pytest.mark.parametrize(("code", "kept"), [("", "libx.so.0"), ('CDLL("libx.so")', "libx.so")])
def test_a_chain_in_the_wheel_keeps_the_name_in_use(repair, load, outside, tmp_path, code, kept):
    library = link(outside / "libx.so.0", ANSWER)
    files = {f"demo/lib/libx.so{ending}": library for ending in ["", ".0", ".0.0.0"]}
    wheel = repair({**files, EXTENSION: caller(tmp_path, library), "demo/load.py": code})
    assert [name for name in read_wheel(wheel) if "libx" in name] == [f"demo/lib/{kept}"]
    assert load(wheel) == "42"


@pytest.mark.parametrize(
    ("source", "code", "kept"),
    [
        (ANSWER, "", [".0"]),
        (ANSWER, 'CDLL(f"libx.so.{major}")', [".0", ".0.0.0"]),
        (ANSWER, 'CDLL("libx.so.0.0.0")', [".0.0.0"]),
        (ANSWER, "# Loads libx.so.\n", [""]),
        ("void PyInit_libx(void) {}", "", [""]),
    ],
)
def test_a_chain_that_no_binary_needs(repair, outside, source, code, kept):
    library = link(outside / "libx.so.0", source)
    files = {f"demo/libx.so{ending}": library for ending in ["", ".0", ".0.0.0"]}
    members = read_wheel(repair({**files, "demo/load.py": code}))
    assert [name for name in members if "libx" in name] == [f"demo/libx.so{end}" for end in kept]


def test_a_link_in_the_zip_is_followed(repair, load, outside, tmp_path):
    library = link(outside / "libx.so.0", ANSWER)
    files = {"demo/libx.so.0.1": library, EXTENSION: caller(tmp_path, library)}
    raw = make_wheel(tmp_path, files)
    with zipfile.ZipFile(raw, "a") as archive:
        entry = zipfile.ZipInfo("demo/libx.so.0")
        entry.external_attr = 0o120777 << 16
        archive.writestr(entry, "libx.so.0.1")
    assert load(repair(raw)) == "42"


def test_own_libraries_keep_their_names_and_bytes(repair, load, outside, tmp_path):
    hook = link(outside / "libhook.so", ANSWER)
    wheel = repair({"demo/libhook.so": hook, EXTENSION: caller(tmp_path, hook)})
    members = read_wheel(wheel)
    assert members["demo/libhook.so"] == hook.read_bytes()
    assert not bundled(members)
    assert dynamic(members[EXTENSION])["rpath"] == ["$ORIGIN"]
    assert load(wheel) == "42"


def test_namesakes_resolve_to_the_nearest(repair, load, outside, tmp_path):
    files = {}
    for major in (12, 13):
        library = link(outside / f"{major}/libx.so", ANSWER.replace("42", str(major)))
        files[f"demo/cu{major}/lib/libx.so"] = library
        files[f"demo/cu{major}/ext.so"] = caller(tmp_path, library, name=f"{major}.so")
    wheel = repair(files)
    assert [load(wheel, f"demo/cu{major}/ext.so") for major in (12, 13)] == ["12", "13"]


@pytest.mark.parametrize("tag", ["py3-none", "cp{0}{1}-cp{0}{1}".format(*sys.version_info)])
def test_search_paths_follow_where_data_is_installed(repair, load, outside, tmp_path, tag):
    own = caller(tmp_path, link(outside / "libx.so.1", ANSWER), name="libown.so")
    main = "int call(void); int main(void) { return call(); }"
    files = {
        "demo-1.0.data/data/lib/libown.so": own,
        "demo-1.0.data/platlib/demo/deep/ext.so": link(tmp_path / "ext.so", "", own),
        "demo-1.0.data/scripts/tool": link(tmp_path / "tool", main, own, shared=False),
    }
    assert load(repair(files, tag=f"{tag}-linux_x86_64"), "demo/deep/ext.so") == "42"
    run(load.environment.bin / "tool", status=42)


@pytest.mark.parametrize(
    ("sonames", "folders", "pins"),
    [
        (
            ["libcudart.so.13", "libcufft.so.12", "libcudnn.so.9"],
            ["nvidia/cu13/lib", "nvidia/cudnn/lib"],
            ["nvidia-cuda-runtime==13.*", "nvidia-cufft==12.*", "nvidia-cudnn-cu13"],
        ),
        (
            ["libcurand.so.10", "libcublas.so.12", "libcublasLt.so.12"],
            ["nvidia/curand/lib", "nvidia/cublas/lib"],
            ["nvidia-curand-cu12", "nvidia-cublas-cu12"],
        ),
        (["libc10.so", "libgomp.so.1"], ["torch/lib"], ["torch"]),
        (["libcuda.so.1", "libnvidia-ml.so.1", "libamdhip64.so.6"], [], []),
    ],
)
def test_leaves_libraries_to_their_providers(repair, outside, tmp_path, sonames, folders, pins):
    files = {EXTENSION: caller(tmp_path, *stand_ins(outside, *sonames))}
    assert requirements(repair(files)) == []
    shutil.rmtree(outside)
    wheel = repair(files, "--pin")
    members = read_wheel(wheel)
    entries = dynamic(members[EXTENSION])
    assert not bundled(members)
    assert entries["needed"][: len(sonames)] == sonames
    assert entries["rpath"] + entries["runpath"] == [f"$ORIGIN/../{f}" for f in folders]
    assert bytes(outside) not in members[EXTENSION]
    assert requirements(wheel) == pins


def torch_user(tmp_path, symbol):
    source = f"void {symbol}(void); void call(void) {{ {symbol}(); }}"
    torch = stand_ins(tmp_path / "torch", "libtorch_cpu.so")
    return {EXTENSION: link(tmp_path / "built/ext.so", source, *torch)}


@pytest.mark.parametrize(
    ("symbol", "stated", "expected"),
    [
        (TORCH_CXX_SYMBOL, "torch", ["torch==2.11.*"]),
        (TORCH_CXX_SYMBOL, "torch>=2.4", ["torch>=2.4", "torch==2.11.*"]),
        (TORCH_CXX_SYMBOL, "torch==2.11.*", ["torch==2.11.*"]),
        ("aoti_torch_get_dim", "torch>=2.9", ["torch>=2.9"]),
    ],
)
def test_pins_torch_unless_the_abi_is_stable(repair, tmp_path, symbol, stated, expected):
    options = ["--torch", "2.11.0+cu130", "--local-version", "cu130"]
    wheel = repair(torch_user(tmp_path, symbol), *options, metadata=f"Requires-Dist: {stated}\n")
    assert wheel.name.startswith("demo-1.0+cu130-")
    assert requirements(wheel) == expected


def test_a_pin_that_nothing_could_meet_is_an_error(warpwheel, tmp_path):
    files = torch_user(tmp_path, TORCH_CXX_SYMBOL)
    raw = make_wheel(tmp_path, files, metadata="Requires-Dist: torch<2.9\n")
    result = warpwheel("repair", raw, "--torch", "2.11.0", cwd=tmp_path, status=1)
    assert "requires `torch<2.9`" in result.stderr


def test_a_missing_library_can_be_found_or_excluded(warpwheel, repair, outside, tmp_path):
    library = link(outside / "libx.so.1", ANSWER)
    raw = make_wheel(tmp_path, {EXTENSION: link(tmp_path / "ext.so", CALLER, library)})
    failed = warpwheel("repair", raw, "-o", tmp_path / "out", status=1)
    assert "`demo/ext.so` needs `libx.so.1`" in failed.stderr
    assert not list(tmp_path.glob("out/*"))
    assert bundled(read_wheel(repair(raw, "-L", outside)))
    assert bundled(read_wheel(repair(raw, env={"LD_LIBRARY_PATH": outside})))
    for pattern in ("libx.so*", "libx.so", "libx.so.[0-9]", f"{outside}/*", f"*/{outside.name}/*"):
        assert not bundled(read_wheel(repair(raw, "-L", outside, "--exclude", pattern)))
    for pattern in ("libx", "libx.so.2", "/elsewhere/*"):
        assert bundled(read_wheel(repair(raw, "-L", outside, "--exclude", pattern)))


def test_libpython_is_unlinked(repair, outside, tmp_path):
    wheel = repair({EXTENSION: caller(tmp_path, *stand_ins(outside, "libpython3.12.so.1.0"))})
    assert dynamic(read_wheel(wheel)[EXTENSION])["needed"] == ["libc.so.6"]


@pytest.mark.parametrize(
    ("symbol", "tag"),
    [("puts", "2_5"), ("memcpy", "2_17"), ("getrandom", "2_26"), ("pthread_create", "2_34")],
)
def test_the_tag_is_the_lowest_and_agrees_with_auditwheel(warpwheel, tmp_path, symbol, tag):
    source = f"void {symbol}(void); void call(void) {{ {symbol}(); }}"
    extension = link(tmp_path / "ext.so", source, "-fno-builtin")
    raw = make_wheel(tmp_path, {EXTENSION: extension}, tag="py3-none-any")
    (result,) = json.loads(warpwheel("repair", raw, "--json", cwd=tmp_path).stdout)
    wheel = tmp_path / result["path"]
    assert wheel.name.endswith(f"manylinux_{tag}_x86_64.whl")
    assert b"Root-Is-Purelib: false" in read_wheel(wheel)["demo-1.0.dist-info/WHEEL"]
    assert f'"manylinux_{tag}_x86_64"' in run("auditwheel", "show", wheel).stdout
    assert tag == "2_5" or f"`{symbol}`" in result["platform_reason"]


def test_plat_is_given_only_when_it_holds(warpwheel, repair, tmp_path):
    source = "void getrandom(void); void call(void) { getrandom(); }"
    raw = make_wheel(tmp_path, {EXTENSION: link(tmp_path / "ext.so", source)})
    wheel = repair(raw, "--plat", "manylinux_2_28_x86_64")
    assert wheel.name == "demo-1.0-py3-none-manylinux_2_28_x86_64.whl"
    for plat, status, text in [
        ("manylinux2014_x86_64", 1, "GLIBC_2.25 (for `getrandom`)"),
        ("manylinux_2_28_aarch64", 1, "are for x86_64"),
        ("manylinux", 2, "not a Linux platform tag"),
    ]:
        assert text in warpwheel("repair", raw, "--plat", plat, cwd=tmp_path, status=status).stderr


def test_musl_binaries_get_no_manylinux_tag(warpwheel, tmp_path):
    musl = link(tmp_path / "libc.musl-x86_64.so.1", "", "-nostdlib")
    raw = make_wheel(tmp_path, {EXTENSION: link(tmp_path / "ext.so", ANSWER, musl, "-nostdlib")})
    result = warpwheel("repair", raw, "--plat", "manylinux_2_28_x86_64", cwd=tmp_path, status=1)
    assert "link musl" in result.stderr


def test_strip(repair, load, outside, tmp_path):
    library = link(outside / "libx.so", ANSWER, "-g")
    wheel = repair({EXTENSION: caller(tmp_path, library, flags=["-g"])}, "--strip")
    binaries = [data for name, data in read_wheel(wheel).items() if name.endswith(".so")]
    assert [b".debug_info" in data for data in binaries] == [False, False]
    assert load(wheel) == "42"


def test_writes_a_clean_record(repair):
    def spoil(record):
        padded = re.sub(r"(,\d+)$", r"=\1", record.splitlines()[0])
        return f"demo/,,\n{padded}\n{record}"

    wheel = repair({"demo/x.py": "x = 1\n"}, tag="py3-none-any", record=spoil)
    assert wheel.name == "demo-1.0-py3-none-any.whl"
    assert read_wheel(wheel)["demo/x.py"] == b"x = 1\n"


def test_a_symbol_that_ends_the_old_search_path_survives(repair, load, outside, tmp_path):
    library = link(outside / "call/libx.so", ANSWER)
    assert load(repair({EXTENSION: caller(tmp_path, library)})) == "42"


def test_a_patchelf_that_does_not_do_its_job_is_caught(warpwheel, outside, tmp_path):
    raw = make_wheel(tmp_path, {EXTENSION: caller(tmp_path, link(outside / "libx.so", ANSWER))})
    folder = write_files(tmp_path / "bin", {"patchelf": "#!/bin/sh\n"})
    program = shutil.copy(warpwheel.path, folder)
    result = run(program, "repair", raw, cwd=tmp_path, status=1)
    assert "wrong needed libraries" in result.stderr
    (folder / "patchelf").unlink()
    result = run(program, "repair", raw, cwd=tmp_path, env={"PATH": folder}, status=1)
    assert "pip install patchelf" in result.stderr
    assert not list(tmp_path.glob("wheelhouse/*"))


def test_build_bundles_tags_and_checks(warpwheel, project, venv, outside):
    link(outside / "libx.so", "long answer(void) { return 42; }")
    keys = f'libraries = ["x"]\nlibrary-dirs = ["{outside}"]'
    folder = project(demo(keys, {"csrc/answer.c": None}))
    result = warpwheel("build", folder, "--python", sys.executable, "-o", folder / "dist")
    (wheel,) = (folder / "dist").iterdir()
    assert "manylinux" in wheel.name
    assert "Linux, glibc 2." in result.stderr
    assert bundled(read_wheel(wheel)) == ["demo.libs/libx-HASH.so"]
    shutil.rmtree(outside)
    environment = venv()
    environment.install(wheel)
    assert environment.run("import demo; print(demo.answer())") == "42"


def nvcc(*arguments, cwd):
    home = os.environ.get("CUDA_HOME")
    program = f"{home}/bin/nvcc" if home else shutil.which("nvcc") or "/usr/local/cuda/bin/nvcc"
    run(program, f"-L{Path(program).parents[1]}/lib", "-arch=sm_80", *arguments, cwd=cwd)


def fatbin(path):
    with path.open("rb") as file:
        return ELFFile(file).get_section_by_name(".nv_fatbin").data()


@pytest.mark.parametrize("padding", [0, pytest.param(700 << 20, marks=pytest.mark.slow)])
def test_an_aligned_or_huge_cuda_library_still_loads(repair, load, outside, tmp_path, padding):
    kernel = """
        extern "C" int answer(void);
        extern "C" int call(void) { return answer(); }
        __global__ void twice(float *x) { x[threadIdx.x] *= 2; }
    """
    filler = f'asm(".section .rodata; .fill {padding // 8}, 8, 0x01020304; .previous");'
    built = write_files(tmp_path / "built", {"kernel.cu": kernel, "filler.c": filler})
    shutil.copy(link(outside / "libx.so", ANSWER), built)
    flags = ["-shared", "-Xcompiler=-fPIC", "-Xlinker=-zmax-page-size=0x200000", "-L.", "-lx"]
    nvcc("kernel.cu", "filler.c", *flags, "-o", "ext.so", cwd=built)

    assert load(repair({EXTENSION: built / "ext.so"}, "-L", outside)) == "42"
    installed = load.environment.site_packages / EXTENSION
    assert fatbin(installed) == fatbin(built / "ext.so")
    assert "sm_80" in cuobjdump("-lelf", installed)
    installed.unlink()
    shutil.rmtree(built)
