"""Native builds with device code. No GPU is needed: cuobjdump and readelf are the judges."""

import json
import os
import shutil
import sys
import sysconfig
import tarfile
from pathlib import Path

import pytest
from support import gpu_images, run, write_files
from support.extensions import (
    KERNEL_CU,
    answer_of,
    built_sources,
    cuda_demo,
    demo,
    module_of,
    needed,
    stand_in_torch,
)

needs_hipcc = pytest.mark.skipif(not shutil.which("hipcc"), reason="hipcc is not installed")


@pytest.fixture
def build(warpwheel):
    def run_build(folder, *flags, arch="8.0", **options):
        result = warpwheel("build", folder, *(["--arch", arch] if arch else []), *flags, **options)
        result.wheel = Path(result.stdout.strip())
        return result

    return run_build


def test_the_same_bytes_from_a_folder_with_an_odd_name(build, project):
    files = cuda_demo(files={"csrc/kernel.cu": KERNEL_CU + "const char *where = __FILE__;\n"})
    plain = project(files)
    odd = project(files, name='deeper/it\'s a "$HOME" café')
    first = build(plain, arch="8.0;9.0a").wheel
    second = build(odd, "--no-cache", arch="8.0;9.0a").wheel
    assert first.read_bytes() == second.read_bytes()
    assert built_sources(build(odd, arch="8.0;9.0a")) == []

    module = module_of(first)
    assert gpu_images(module) == {"sm_80", "sm_90a"}
    assert str(plain).encode() not in module.read_bytes()
    assert not [name for name in needed(module) if "cuda" in name]
    assert answer_of(first) == 42


def test_a_ptx_only_target_builds_and_caches(build, project):
    first = build(project(cuda_demo()), arch="80-virtual")
    assert gpu_images(module_of(first.wheel)) == {"compute_80"}
    clone = build(project(cuda_demo(), name="clone"), arch="80-virtual")
    assert "0 compiled, 2 reused from the cache" in clone.stderr
    assert clone.wheel.read_bytes() == first.wheel.read_bytes()


def test_architectures_by_precedence(build, project):
    folder = project(cuda_demo(before='[tool.warpwheel]\narch = "7.5"'))
    overridden = build(folder, "--json", arch=None, env={"TORCH_CUDA_ARCH_LIST": "8.0"})
    assert json.loads(overridden.stdout)["arch"] == "8.0"
    assert "TORCH_CUDA_ARCH_LIST" in overridden.stderr
    by_flag = build(folder, "--json", "-C", "arch=8.6", env={"TORCH_CUDA_ARCH_LIST": "9.0"})
    assert json.loads(by_flag.stdout)["arch"] == "8.0"


def test_a_module_that_lacks_an_architecture_fails(build, project):
    # The linker script moves the GPU code to where no tool looks, as a careless one can.
    script = "SECTIONS { .other : { *(.nv_fatbin) } } INSERT AFTER .rodata;\n"
    folder = project(cuda_demo('link-flags = ["-Wl,-T,hide.ld"]', {"hide.ld": script}))
    assert "lacks GPU code for sm_80" in build(folder, status=1).stderr
    assert not list(folder.glob("dist/*"))


def test_a_flag_for_the_host_compiler_is_not_taken_for_nvccs(build, project):
    keys = 'nvcc-flags = ["-Xcompiler", "-std=c++17", "--use_fast_math"]'
    assert answer_of(build(project(cuda_demo(keys))).wheel) == 42


def test_an_extension_may_name_its_own_architectures(build, project):
    keys = r"""
        nvcc-flags = ["-gencode", "arch=compute_90a,code=sm_90a", "-O2", "-std=c++20"]
        defines = ['PAIR=1, 2', 'TEXT="a,b $c\n\"`d`"']
    """
    checks = r"""
        constexpr int pair[] = {PAIR};
        static_assert(pair[1] == 2 && sizeof(TEXT) == sizeof("a,b $c\n\"`d`"));
        extern "C" long answer(void) { return 0; }
    """
    result = build(project(cuda_demo(keys, {"csrc/kernel.cu": checks})))
    assert gpu_images(module_of(result.wheel)) == {"sm_90a"}
    assert "redefinition" not in result.stderr


def test_a_template_kernel_launched_from_another_file(build, project):
    files = {
        "csrc/define.cu": """
            template <class T> __global__ void fill(T *out) { *out = 1; }
            template __global__ void fill<float>(float *);
        """,
        "csrc/kernel.cu": """
            template <class T> __global__ void fill(T *out);
            void launch(float *out) { fill<float><<<1, 1>>>(out); }
            extern "C" long answer(void) { return 42; }
        """,
    }
    result = build(project(cuda_demo(files=files)), status=None)
    if ", CUDA 12." in result.stderr:
        pytest.skip("only CUDA 13 hides a template kernel's stub")
    assert "cannot link `demo._core`" in result.stderr
    assert "-static-global-template-stub=false" in result.stderr.split("hint:")[1]


def test_relocatable_device_code(build, project):
    files = {
        "csrc/twice.cu": "__device__ long twice(long x) { return 2 * x; }\n",
        "csrc/kernel.cu": """
            __device__ long twice(long x);
            __global__ void fill(long *out) { *out = twice(21); }
            extern "C" long answer(void) { return 42; }
        """,
    }
    assert "`rdc = true`" in build(project(cuda_demo(files=files)), status=1).stderr
    first = build(project(cuda_demo("rdc = true", files), name="one")).wheel
    second = build(project(cuda_demo("rdc = true", files), name="two"), "--no-cache").wheel
    assert "sm_80" in gpu_images(module_of(first))
    assert b"-L /" not in module_of(first).read_bytes()
    assert answer_of(first) == 42
    assert first.read_bytes() == second.read_bytes()


def test_an_sdist_needs_no_cuda(build, project, tmp_path):
    files = {"csrc/kernel.cu": '#include "parts/k.cuh"\n', "include/parts/k.cuh": KERNEL_CU}
    folder = project(cuda_demo('include-dirs = ["include"]', files))
    bare = dict.fromkeys(("PATH", "CUDA_HOME", "WARPWHEEL_SYSTEM_ROOT"), tmp_path / "nothing")
    sdist = build(folder, "--sdist", env=bare).wheel
    with tarfile.open(sdist) as archive:
        assert "demo-1.0/include/parts/k.cuh" in archive.getnames()
    assert gpu_images(module_of(build(sdist, "-o", tmp_path / "out").wheel)) == {"sm_80"}


def test_a_source_for_a_back_end_that_is_off(build, project):
    table = '[tool.warpwheel]\nbackends = ["cuda", "none"]\nenv-prefix = "DEMO"'
    off = {"DEMO_CUDA": "0"}
    assert "when.cuda.sources" in build(project(cuda_demo(before=table)), env=off, status=2).stderr

    keys = 'when.cuda.sources = ["gpu/*.cu"]\nwhen.cuda.defines = ["ANSWER={cuda.major}"]'
    folder = project(demo(keys, {"gpu/k.cu": "__global__ void k() {}\n"}, before=table), "fixed")
    assert answer_of(build(folder, env=off).wheel) == 42
    result = json.loads(build(folder, "--json").stdout)
    assert answer_of(result["wheel"]) == int(result["cuda"].split(".")[0])


@pytest.mark.slow
@needs_hipcc
@pytest.mark.parametrize("keys", ["", "rdc = true"])
def test_hip_sources(build, project, keys):
    source = """
        #include <hip/hip_runtime.h>
        __global__ void fill(long *out) { *out = 42; }
        extern "C" long answer(void) { return 42; }
    """
    folder = project(demo(keys, {"csrc/answer.c": None, "csrc/kernel.hip": source}))
    # Debian's hipcc takes the default lld, which may be too old for its own clang's bitcode.
    linkers = sorted(Path("/usr/lib").glob("llvm-*/bin/lld"))
    variables = {"LDFLAGS": f"-B{linkers[-1].parent}"} if keys and linkers else {}
    wheel = build(folder, arch="gfx90a;gfx1030", env=variables).wheel
    code = module_of(wheel).read_bytes()
    assert b"amdhsa--gfx90a" in code
    assert b"amdhsa--gfx1030" in code
    assert answer_of(wheel) == 42


@pytest.mark.slow
@needs_hipcc
def test_cuda_sources_on_a_rocm_torch(build, project, venv):
    environment = venv()
    torch = stand_in_torch(environment.site_packages, "2.11.0", hip="5.2")
    hipify = Path(sysconfig.get_path("platlib"), "torch/utils/hipify")
    shutil.copytree(hipify, torch / "utils/hipify")
    source = """
        #include <cuda_runtime.h>
        __global__ void fill(long *out) { *out = 42; }
        extern "C" long answer(void) { return cudaSuccess + WHICH; }
    """
    keys = 'uses = ["torch", "cuda"]\nhip-flags = ["-DWHICH=2"]\nnvcc-flags = ["-DWHICH=1"]'
    folder = project(cuda_demo(keys, {"csrc/kernel.cu": source}))
    before = sorted(os.listdir(folder / "csrc"))
    wheel = build(folder, "--python", environment.python, arch="gfx90a").wheel
    assert sorted(os.listdir(folder / "csrc")) == before
    assert b"amdhsa--gfx90a" in module_of(wheel).read_bytes()
    environment.install(wheel)
    assert environment.run("import demo; print(demo.answer())") == "2"


def test_metal_sources_with_a_stand_in_xcrun(build, project, tmp_path):
    xcrun = f"""
        #!/bin/sh
        shift 2
        case "$1" in
        --show-sdk-path) echo {tmp_path}/sdk ;;
        --show-sdk-version) echo 15.0 ;;
        metal) shift; [ "$1" = --version ] || exec cc -x c "$@" ;;
        metallib) for last; do :; done; echo "MTLB $#" > "$last" ;;
        esac
    """
    # GNU tools know neither Objective-C++ nor frameworks.
    compiler = f"""
        #!{sys.executable}
        import os, re, sys
        line = "\\0".join(sys.argv[1:])
        open("{tmp_path}/c++.log", "a").write(" ".join(sys.argv) + "\\n")
        line = re.sub(r"\\0(-Wl,-framework,\\w+|-fobjc-arc)", "", line)
        language = ["-xc++"] if ".mm\\0" in line + "\\0" else []
        os.execvp("c++", ["c++", *language, *line.split("\\0")])
    """
    framework = "sdk/System/Library/Frameworks/Metal.framework/Metal.tbd"
    write_files(tmp_path, {"bin/xcrun": xcrun, "bin/apple-c++": compiler, framework: ""})
    files = {
        "csrc/answer.c": None,
        "csrc/host.mm": 'extern "C" long answer(void) { return 9; }\n',
        "csrc/a.metal": "int a;\n",
        "csrc/b.metal": "int b;\n",
    }
    variables = {"PATH": f"{tmp_path}/bin:{os.environ['PATH']}", "CXX": "apple-c++"}
    wheel = build(project(demo(files=files)), arch=None, env=variables).wheel
    assert (module_of(wheel).parent / "_core.metallib").read_text() == "MTLB 5\n"
    assert "-framework,Metal" in (tmp_path / "c++.log").read_text()
    assert answer_of(wheel) == 9


def test_ascend_sources_with_a_stand_in_toolkit(build, project, tmp_path):
    bisheng = f'#!/bin/sh\necho "$1" >> {tmp_path}/targets\nshift\nexec c++ -x c++ "$@"\n'
    cann = write_files(
        tmp_path / "cann",
        {"bin/bisheng": bisheng, "include/acl/acl.h": "#define FROM_ACL 11\n", "lib64/empty.c": ""},
    )
    run("cc", "-shared", "empty.c", "-o", "libascendcl.so", cwd=cann / "lib64")
    source = '#include <acl/acl.h>\nextern "C" long answer(void) { return FROM_ACL; }\n'
    files = demo(files={"csrc/answer.c": None, "csrc/kernel.asc": source})
    wheel = build(project(files), arch="dav-3510", env={"ASCEND_HOME_PATH": cann}).wheel
    assert "--npu-arch=dav-3510" in (tmp_path / "targets").read_text()
    assert answer_of(wheel) == 11
