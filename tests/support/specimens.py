"""Small binaries, and wheels put together without warpwheel, for `inspect` and `check` to judge."""

import json
import os
import platform
import re
import struct
import sys
from pathlib import Path

from support.programs import find_program, run
from support.wheels import make_wheel

PYTHON = f"cp{sys.version_info.major}{sys.version_info.minor}"
MACHINE = platform.machine()
LOCAL_TAG = f"{PYTHON}-{PYTHON}-linux_{MACHINE}"
NVCC = find_program("nvcc") or Path("/usr/local/cuda/bin/nvcc")
DESCRIPTION = "Description-Content-Type: text/markdown\n\n# demo\n"
HIP_KERNEL = """
#define __global__ __attribute__((global))
struct dim3 { unsigned x, y, z; };
extern "C" int hipLaunchKernel(const void *, dim3, dim3, void **, unsigned long, void *);
__global__ void fill(int *out) { *out = 42; }
"""


def pack(folder, files=(), *, tag=LOCAL_TAG, version="1.0", fields="", metadata=None, record=str):
    """A wheel whose METADATA is the text `metadata`, or a sound one with `fields` added."""
    head = f"Metadata-Version: 2.4\nName: demo\nVersion: {version}\n"
    return make_wheel(
        folder,
        {"demo/__init__.py": "", **dict(files)},
        name=f"demo-{version}",
        tag=tag,
        whole_metadata=metadata or head + fields + DESCRIPTION,
        record=record,
    )


def library(path, code, *flags, compiler="cc", suffix=".c"):
    """Compile `code` into a shared library."""
    path.parent.mkdir(parents=True, exist_ok=True)
    source = path.with_name(path.name + suffix)
    source.write_text(code)
    run(compiler, "-shared", "-fPIC", "-o", path, source, *flags)
    return path


def windows_library(folder, name, code, *libraries):
    """Compile `code` into a DLL, and its import library beside it."""
    (folder / "source.c").write_text(code)
    run("clang", "--target=x86_64-windows-msvc", "-c", "source.c", "-o", "a.obj", cwd=folder)
    run("lld-link", "/dll", "/noentry", f"/out:{name}", "a.obj", *libraries, cwd=folder)
    return folder / name


def mac_library(folder, target):
    path = folder / target
    flags = ["-fuse-ld=lld", "-nostdlib", "-mlinker-version=600", "-dynamiclib", "-o", path]
    run("clang", f"--target={target}", *flags, "-x", "c", "-", input="int one = 1;")
    return path.read_bytes()


def nvcc(*arguments):
    home = os.environ.get("CUDA_HOME")
    return run(Path(home, "bin", "nvcc") if home else NVCC, *arguments)


def nvcc_is_measured():
    return bool(re.search(r"release (12\.8|13\.[05]),", run(NVCC, "--version").stdout))


def traced_programs(*command, cwd):
    """The sorted names of NVIDIA's costly programs that ran. cicc's front end alone is not one."""
    trace = (
        "-f",
        "--seccomp-bpf",
        "-qq",
        "-s500",
        "-e",
        "trace=execve",
        "-e",
        "status=successful",
        "-otrace",
    )
    run("strace", *trace, *command, cwd=cwd)
    pattern = r'execve\("[^"]*/(cicc|ptxas)"(?!.*"-lto")'
    return sorted(re.findall(pattern, (cwd / "trace").read_text()))


def gencodes(*targets):
    """nvcc's flags for exactly these images, such as `sm_90a` and `compute_80`."""
    return [f"-gencode=arch=compute_{target.split('_')[1]},code={target}" for target in targets]


SPILLING_KERNELS = """
template <class T, int N> __global__ void __launch_bounds__(1024, 1) heavy(T *p, int n) {
    T v[N];
    _Pragma("unroll") for (int i = 0; i < N; i++) v[i] = p[i * n + threadIdx.x];
    _Pragma("unroll 1") for (int j = 0; j < n; j++) {
        _Pragma("unroll") for (int i = 0; i < N; i++) v[i] = v[i] * v[(i + 7) % N] + p[j];
    }
    _Pragma("unroll") for (int i = 0; i < N; i++) p[i * n] = v[i];
}
template __global__ void heavy<float, 80>(float *, int);
template __global__ void heavy<double, 40>(double *, int);
__global__ void tile(float *p) {
    __shared__ float s[300];
    s[threadIdx.x] = p[0];
    __syncthreads();
    p[1] = s[7];
}
extern "C" __global__ void indexed(int *p, int n) {
    int a[500];
    for (int i = 0; i < n; i++) a[p[i]] = i;
    p[0] = a[p[1]];
}
"""


def cuda_object(folder, name, *flags, code=None):
    source = Path(folder) / f"{name}.cu"
    source.write_text(code or f"__global__ void {name}(int *out) {{ *out = 42; }}\n")
    nvcc("-c", "-Xcompiler=-fPIC", *flags, source, "-o", source.with_suffix(".o"))
    return source.with_suffix(".o")


def elf_sections(image):
    """The bytes of each section, by name. objcopy does not read a cubin."""
    (table,) = struct.unpack_from("<Q", image, 40)
    count, names = struct.unpack_from("<HH", image, 60)
    rows = [struct.unpack_from("<I20xQQ", image, table + 64 * i) for i in range(count)]
    text = image[rows[names][1] :]
    return {text[at : text.index(0, at)].decode(): image[o : o + size] for at, o, size in rows}


def concatenated(fatbin):
    """A fatbin with its plain entries in one, laid out as by `nvcc --concat` of CUDA 13.4 but not
    compressed. Entries must have headers of 64 bytes."""
    headers, payload, at = b"", b"", 16
    while at < len(fatbin):
        (size,) = struct.unpack_from("<Q", fatbin, at + 8)
        headers += fatbin[at : at + 4] + struct.pack("<I", len(payload)) + fatbin[at + 8 : at + 64]
        payload += fatbin[at + 64 : at + 64 + size]
        at += 64 + size
    listed = struct.pack("<II", len(headers) // 64, 8 + len(headers)) + headers
    entry = struct.pack("<HHIQ48x", 0x100, 0x101, 64 + len(listed), len(payload)) + listed + payload
    return fatbin[:8] + struct.pack("<Q", len(entry)) + entry


def link(path, *objects):
    """Link with the host compiler, which adds no device code of its own."""
    run("cc", "-shared", "-o", path, *objects)
    return path


def inspected(warpwheel, path):
    return json.loads(warpwheel("inspect", "--json", path).stdout)


class Checked:
    """What `warpwheel check` says of one wheel."""

    def __init__(self, warpwheel, wheel, *flags, **options):
        result = warpwheel("check", "--json", wheel, *flags, status=None, **options)
        assert result.returncode in (0, 1), result.stderr
        (report,) = json.loads(result.stdout)["wheels"]
        assert report["passed"] == (result.returncode == 0)
        self.passed = report["passed"]
        self.findings = report["findings"]
        self.runs = {verdict["gpu"]: verdict["runs"] for verdict in report["gpus"]}
        self.codes = {finding["code"] for finding in self.findings}
        self.errors = {f["code"] for f in self.findings if f["severity"] == "error"}
        assert all(finding["cause"] and finding["fix"] for finding in self.findings)

    def says(self, code):
        """The file, cause and fix of every finding with that code."""
        texts = [f"{f['file']} {f['cause']} {f['fix']}" for f in self.findings if f["code"] == code]
        assert texts, f"no `{code}` among {self.findings}"
        return "\n".join(texts)
