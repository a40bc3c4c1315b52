"""First inputs for the fuzzers: the repository's own files, and specimens that compilers make.

Each function gives one target's seeds, and may write in the folder that it is given.
"""

import struct
import zipfile
import zlib

from support import ROOT, narrowing, preprocessing, run, warpwheel_program
from support.specimens import (
    HIP_KERNEL,
    SPILLING_KERNELS,
    concatenated,
    cuda_object,
    elf_sections,
    gencodes,
    library,
    mac_library,
    nvcc,
    pack,
    windows_library,
)
from support.wheels import make_wheel

SMALL_LINK = ("-s", "-Wl,-z,noseparate-code,-z,norelro")


def section(path, name):
    out = path.with_suffix(".section")
    run("objcopy", "-O", "binary", f"--only-section={name}", path, out)
    return out.read_bytes()


def kernel_object(folder):
    path = folder / "kernel.o"
    flags = (*gencodes("sm_90a", "compute_90"), "--compress-mode=speed")
    return path if path.exists() else cuda_object(folder, "kernel", *flags)


def hip_object(folder):
    (folder / "fill.hip").write_text(HIP_KERNEL)
    flags = ("-nogpuinc", "-nogpulib", "--offload-arch=gfx90a:xnack+")
    run("clang", "-c", *flags, "fill.hip", cwd=folder)
    return folder / "fill.o"


def toml(folder):
    yield from (path.read_bytes() for path in ROOT.glob("examples/*/*.toml"))
    yield rb"""
        a.b = [0x1F, 1_000, -inf, 3.10, 1e3, true, 1979-05-27T07:32:00.5-07:00, 07:32:00]
        "\u00e9" = { c = 'x', d = '''y''' }
        [[tool.warpwheel.extension]]
        name = "a._C"
        sources = "{project}/a.c"
        defines = { A = 1, B = "{cuda.major}" }
        when."cuda>=12.8 & !(linux | none)".nvcc-flags = "-a 'b c'"
    """


def zip_archive(folder):
    module = library(folder / "libsmall.so", "int one;", "-nostdlib", *SMALL_LINK)
    yield pack(folder, {"demo/libsmall.so": module}).read_bytes()
    yield make_wheel(folder, {"demo/é": "warp " * 9000, "demo/a/": ""}, zip64=True).read_bytes()
    with zipfile.ZipFile(folder / "stored.zip", "w") as archive:
        archive.writestr("a/b", "text")
        archive.comment = b"comment"
    plain = (folder / "stored.zip").read_bytes()
    yield plain
    end = plain.rindex(b"PK\5\6")
    size, offset = struct.unpack_from("<II", plain, end + 12)
    end64 = struct.pack("<4sQHHIIQQQQ", b"PK\6\6", 44, 45, 45, 0, 0, 1, 1, size, offset)
    yield plain[:end] + end64 + struct.pack("<4sIQI", b"PK\6\7", 0, end, 1) + plain[end:]


def dist_info(folder):
    fields = "License-Expression: (MIT OR Apache-2.0 WITH LLVM-exception)\nLicense: a\n  b\r\n"
    with zipfile.ZipFile(pack(folder, {'demo/a, "b"': ""}, fields=fields)) as archive:
        yield from (archive.read(name) for name in archive.namelist() if "dist-info" in name)


def elf(folder):
    (folder / "versions").write_text("V_1 { global: PyInit_a; };")
    code = 'int puts(const char *); void PyInit_a(void) { puts(""); }'
    flags = (*SMALL_LINK, f"-Wl,--version-script={folder / 'versions'},-rpath,$ORIGIN,-soname,a")
    for style in ("gnu", "sysv"):
        data = library(folder / "a.so", code, *flags, f"-Wl,--hash-style={style}").read_bytes()
        yield data
        yield data[:40] + bytes(8) + data[48:]  # without its table of sections
    yield kernel_object(folder).read_bytes()
    yield hip_object(folder).read_bytes()


def pe(folder):
    windows_library(folder, "cudart64_12.dll", "__declspec(dllexport) void cudaFree(void) {}")
    code = """
        __asm__(".section .nv_fatb,\\"dr\\"\\n.long 0xBA55ED50, 0x100001, 0, 0\\n.text");
        void cudaFree(void);
        __declspec(dllexport) void PyInit__C(void) { cudaFree(); }
    """
    yield windows_library(folder, "_C.pyd", code, "cudart64_12.lib").read_bytes()


def coff(folder):
    windows_library(folder, "a.dll", "__declspec(dllexport) void PyInit_a_long_name(void) {}")
    yield (folder / "a.obj").read_bytes()
    run("objcopy", "-O", "pe-bigobj-x86-64", "a.obj", "big.obj", cwd=folder)
    yield (folder / "big.obj").read_bytes()


def macho(folder):
    intel = mac_library(folder, "x86_64-apple-macos10.13")[:1024]
    arm = mac_library(folder, "arm64-apple-macos13")[:1024]
    yield from (intel, arm)
    slices = struct.pack(">10I", 0x1000007, 3, 48, 1024, 0, 0x100000C, 0, 48 + 1024, 1024, 0)
    yield struct.pack(">II", 0xCAFEBABE, 2) + slices + intel + arm


def fatbin(folder):
    yield section(kernel_object(folder), ".nv_fatbin")
    flags = (*gencodes("sm_80"), "--compress-mode=size", "-Xfatbin=-compress-all")
    yield section(cuda_object(folder, "packed", *flags), ".nv_fatbin")
    plain = cuda_object(folder, "plain", *gencodes("sm_80", "sm_86"))
    yield concatenated(section(plain, ".nv_fatbin"))


INLINED_CALL = """__device__ int twice(int n) { return 2 * n; }
__global__ void k(int *p) {
    p[0] = twice(p[1]);
}
"""


def cubin(folder):
    (folder / "spill.cu").write_text(SPILLING_KERNELS)
    nvcc("-cubin", "-arch=sm_90", folder / "spill.cu", "-o", folder / "spill.cubin")
    yield (folder / "spill.cubin").read_bytes()


def cubin_lines(folder):
    (folder / "lines.cu").write_text(INLINED_CALL)
    for arch in ("sm_75", "sm_100"):
        nvcc("-cubin", "-lineinfo", f"-arch={arch}", folder / "lines.cu", "-o", folder / arch)
        yield (folder / arch).read_bytes()
        yield elf_sections((folder / arch).read_bytes())[".debug_line"]


def ptx_lines(folder):
    source = folder / "lines.cu"
    source.write_text(INLINED_CALL)
    ptx = nvcc("-ptx", "-lineinfo", source, "-o", "/dev/stdout").stdout
    yield f'{ptx}\0# 1 "{source}"\n{INLINED_CALL}'.encode()


def hip_bundle(folder):
    plain = section(hip_object(folder), ".hip_fatbin")
    packed = zlib.compress(plain)
    # A zstd frame of one stored block.
    frame = b"\x28\xb5\x2f\xfd\x00\x58" + (len(plain) << 3 | 1).to_bytes(3, "little") + plain
    yield plain
    yield struct.pack("<4sHHIQ", b"CCOB", 1, 0, len(plain), 0) + packed
    yield struct.pack("<4sHHIIQ", b"CCOB", 2, 0, 24 + len(packed), len(plain), 0) + packed
    yield struct.pack("<4sHHQQQ", b"CCOB", 3, 1, 32 + len(frame), len(plain), 0) + frame


def requirement(folder):
    yield from (ROOT / "setup/pip.txt").read_bytes().splitlines()
    yield b"v1!2.0-rc.1.post2.dev3+cu130.a"
    yield b"a[x, y] (~=1.0, !=1.2.*, ===z); (os.name == 'a' or 'b' not in extra) and extra=='c'"
    yield b"a @ file:///b ; python_full_version <= '3.12.*'"


def lock(folder):
    yield b"-f links\n--pre\na[b]==1 ; os_name == 'nt' \\\n --hash=sha256:0a # via c\n-c more.txt\n"
    yield b"""lock-version = "1.0"
        [[packages]]
        name = "a"
        version = "1"
        marker = "os_name == 'nt'"
        index = "https://example.org/simple"
        wheels = [{ path = "a.whl", hashes = { sha256 = "0a" } }]
        [[packages]]
        name = "b"
        archive = { url = "file:///b.zip", hashes = { sha512 = "0b" } }
    """


def arch(folder):
    yield b"8.0;9.0a+PTX 10.0f,12"
    yield b"sm_86 compute_90 75-real 120-virtual gfx942"
    yield b"Ampere Blackwell+Tegra all-major"
    yield b"all default"


def cmake_edges(folder):
    (folder / "a b.c").write_text("")
    (folder / "CMakeLists.txt").write_text('project(p C)\nadd_library(a SHARED "a b.c")\n')
    run("cmake", "-G", "Ninja", "-S", folder, "-B", folder / "build")
    yield (folder / "build/build.ninja").read_bytes()


def depfile(folder):
    (folder / "a $#.h").write_text("#include <stddef.h>\n")
    (folder / "b.c").write_text('#include "a $#.h"\n')
    yield run("cc", "-M", "-MP", "b.c", cwd=folder).stdout.encode()


def excerpts(folder):
    yield b"%016x\0%064x\0#include <a.h>\n\0\n" % (1, 2) * 2


def memo(folder):
    heading = f"warpwheel memo 1 {run(warpwheel_program(), '--version').stdout.split()[1]}\n"
    yield f"{heading}N  ab 0 a flag\nFo=absent 1f /a b.h\n.3\nkey".encode()


def reply(folder):
    yield b"node\nfar\nmessages\nwarning\nfigures\n0 0 4096 12 15\n/a/k.ptx\n.version 9.0\n"


def assembly(folder):
    yield rb"""__asm__ volatile("\x2e" "a\142\n" R"x(.i{)x" : "=r"(v)); section("s") asm((e))"""


def arch_filter(folder):
    yield b"nvcc -gencode arch=compute_80,code=[sm_80,compute_80] -arch=sm_90a -Xptxas -v -c"
    yield b"hipcc --offload-arch=gfx90a:xnack+,gfx1100 --offload-arch gfx9-4-generic"


def command_line(folder):
    yield b"g++ -c -O3 -DA='b c' -I x -isystem y -include z.h -MD -MF a.d -MT t -x c++ a.cc -o a.o"
    yield b'nvcc -dc -t4 -Xcompiler -fPIC -gencode=arch=compute_90,code=sm_90 "k.cu" -MMD -o=k.o'
    yield b"clang -E -g -Wp,-DA,-MD,x -Wa,-a --sysroot /s -MQ 'a b' @more a.c"
    yield b"cl.exe /nologo /c /showIncludes /DA /I x /FIz.h /std:c++17 /Foa.obj /Tp a.cpp"
    yield b"hipcc -c --offload-arch=gfx942 a.hip"


def windows_line(folder):
    line = r'cl.exe /c "/IC:\a b\\" /DA=\"é\" "/DB=""c""" /Foa.obj a.cpp'
    yield from (line.encode(), line.encode("utf-8-sig"), f"{line} /D😀".encode("utf-16"))
    yield from command_line(folder)


def include_notes(folder):
    yield b"a.cpp\r\nNote: including file: C:\\a.h\r\nNote: including file:  b c.h\r\n"
    yield b"Hinweis: Einlesen der Datei: a.h\r\na.cpp(1): warning C4101: 'b': unused\r\n"


def secrets(folder):
    yield b"pip install 'a @ git+https://me:pass/word@host:8/a.git@v1?token=t&b=c#egg=a'"
    yield b"`https://[::1]:8/t/ab-0123456789abcdef/channel` ssh://git@host"


def gitignore(folder):
    yield b"# note\n*.pem \n!/a/keep.pem\r\nbuild/\n\\#b\\ \n**/[a-c]?\n"


def mentions(folder):
    yield b'#include "../a b.h"\nfile(GLOB all ${HERE}/src/*.cu)\nROOT = Path(__file__).parents[2]'


def listing(folder):
    source = 'int f(const char *); static int n = f("a"), zero; int *g() { return n ? &zero : &n; }'
    (folder / "a.cpp").write_text(source)
    yield run("g++", "-S", "a.cpp", "-o", "-", cwd=folder).stdout.encode()


def narrow(folder):
    for _, header, program, _, flags in narrowing.read_cases():
        narrowing.lay_out(folder, header, program, ballast="")
        text = run("g++", "-E", *narrowing.FLAGS, *flags, "main.cpp", cwd=folder).stdout
        if len(text) < 8000:  # those that read the standard library would only slow the search
            yield text.encode()
            yield f'# 1 "main.cpp"\n{header}\n{program}\n'.encode()


def complaints(folder):
    (folder / "a.cpp").write_text("template <class T> int f(T t) { return t.a }\nint b = f(c);")
    yield run("g++", "-fdiagnostics-color", "-c", "a.cpp", cwd=folder, status=1).stderr.encode()
    yield b'k.cu(2): error #20: identifier "a" is undefined\n  of "f" at line 3 of k.h\n'


def preprocess(folder):
    yield (ROOT / "data/preprocessor_sample.txt").read_bytes().replace(b"sample.cpp", b"main.cpp")
    for seed in range(20):
        yield from (text.encode() for text in preprocessing.Generator(seed).project().values())


def recorded_macros(folder):
    """`#define F(x) x`, and `#undef G`."""
    yield b"\1F\0\1\1\0\0\1\1\2x,\0\1x\0\12\0\0\0\1G\0\0"


# By the names in targets.h.
SEEDS = {
    "toml": toml,
    "toml_merge": toml,
    "zip": zip_archive,
    "dist_info": dist_info,
    "elf": elf,
    "pe": pe,
    "coff": coff,
    "macho": macho,
    "fatbin": fatbin,
    "cubin": cubin,
    "cubin_lines": cubin_lines,
    "ptx_lines": ptx_lines,
    "hip_bundle": hip_bundle,
    "requirement": requirement,
    "arch": arch,
    "depfile": depfile,
    "excerpts": excerpts,
    "cmake_edges": cmake_edges,
    "command_line": command_line,
    "narrow": narrow,
    "preprocess": preprocess,
    "recorded_macros": recorded_macros,
    "complaints": complaints,
    "same_program": narrow,
    "listing": listing,
    "secrets": secrets,
    "gitignore": gitignore,
    "mentions": mentions,
    "windows_line": windows_line,
    "include_notes": include_notes,
    "assembly": assembly,
    "memo": memo,
    "lock": lock,
    "reply": reply,
    "arch_filter": arch_filter,
}
