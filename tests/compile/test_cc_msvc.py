"""`warpwheel cc` with cl's command lines, judged with clang-cl."""

import re

import pytest
from support import find_program, run, write_files

SOURCE = '#include "v.h"\nint value(void) { return V; }\n'
TORCH = {
    "torch/c10/macros/Macros.h": """
        #pragma once
        #define PUSH __pragma(pack(push, 1))
        #define POP __pragma(pack(pop))
        namespace c10 {
        PUSH struct Packed { char a; int b; };
        POP struct Idle { char a; int b; };
        struct Padded { char a; int b; };
        __declspec(dllimport) int __cdecl used(__int64);
        __forceinline int idle() { return used(1) + 2; }
        }
    """,
    "op.cpp": """
        #include <c10/macros/Macros.h>
        int op() { return c10::used(sizeof(c10::Packed) * 100 + sizeof(c10::Padded)); }
    """,
}
# The lines of a dry run on Windows, around programs that only pass their input on.
NVCC = r"""#!/bin/sh
here=$(dirname "$0")
case "$*" in *--dryrun*) ;; *) echo "nvcc itself ran"; exit 0 ;; esac
s=C:/warpwheel-scratch
cat <<END
#$ PATH=$here:$PATH
#$ CICC_PATH=$here
k.cu
#$ cl.exe > "$s/k.cpp4.ii" -nologo -E -TP -D__CUDACC__ "-Itorch" -EHsc "k.cu"
#$ cudafe++ --orig_src_file_name "k.cu" "$s/k.cudafe1.cpp" "$s/k.cpp4.ii"
#$ cl.exe > "$s/k.cpp1.ii" -D__CUDA_ARCH__=800 -nologo -E -TP "-Itorch" -EHsc "k.cu"
#$ ""%CICC_PATH%\cicc" "$s/k.cpp1.ii" -o "$s/k.ptx""
$MORE
#$ cl.exe -Fo"$s/object.o" -nologo -c -TP -O2 -EHsc "C:\warpwheel-scratch\k.cudafe1.cpp"
END
"""


@pytest.fixture(params=["clang-cl", "cl.exe"])
def cl(request, tmp_path):
    """As `cl.exe`, it writes `#line` markers as Microsoft's compiler does."""
    flags = "/clang:-fuse-line-directives" if request.param == "cl.exe" else ""
    script = f'#!/bin/sh\nexec {find_program("clang")} --driver-mode=cl {flags} "$@"\n'
    return write_files(tmp_path / "bin", {request.param: script}) / request.param


@pytest.fixture
def cc(warpwheel, tmp_path):
    def compile_in(*command, folder=tmp_path, options=(), **settings):
        words = ("cc", "-v", "--base-dir", folder, *options, "--", *command)
        return warpwheel(*words, cwd=folder, **settings)

    return compile_in


def code_of(path):
    return run("objdump", "-dr", path).stdout.split("Disassembly", 1)[1]


def test_an_object_is_the_compilers_own_and_is_cached(cc, cl, tmp_path):
    write_files(tmp_path, {"a b.c": SOURCE, "in c/v.h": "#define V 1\n"})
    command = (cl, "/nologo", "/O2", "/MD", "/Iin c", "/showIncludes", "/c", "a b.c")
    run(*command, "/Foplain.obj", cwd=tmp_path)
    for outcome in ("was compiled", "came from the cache"):
        result = cc(*command, "/Foa.obj")
        assert outcome in result.stderr and "cannot be cached" not in result.stderr
        assert result.stdout == "Note: including file: in c/v.h\n"
        assert code_of(tmp_path / "a.obj") == code_of(tmp_path / "plain.obj")
        (tmp_path / "a.obj").unlink()


@pytest.mark.parametrize("header", ["last/v.h", "first/v.h", "outer/v.h", "variable/v.h"])
def test_a_header_that_changes_or_hides_another(cc, cl, tmp_path, header):
    """cl looks beside every file that is still open, and `INCLUDE` comes last."""
    files = {"a.c": '#include "outer/o.h"\n', "outer/o.h": "#include <i.h>\n", "lib/i.h": SOURCE}
    write_files(tmp_path, {**files, "last/v.h": "#define V 1\n"})
    command = (cl, "-w", "-O2", "-Ilib", "-Ifirst", "-c", "a.c")
    cc(*command, env={"INCLUDE": "variable;last"})
    write_files(tmp_path, {header: "#define V 77\n"})
    cc(*command, env={"INCLUDE": "variable;last"})
    assert "$0x4d" in code_of(tmp_path / "a.obj")


@pytest.mark.parametrize("cl", ["cl.exe"], indirect=True)
@pytest.mark.parametrize(
    ("flags", "env"),
    [
        (["/Ifirst"], {}),
        (["-external:I", "first"], {}),
        (["@more"], {}),
        ([], {"CL": "/Ifirst"}),
        ([], {"INCLUDE": "first;last"}),
    ],
)
def test_a_header_hides_another_from_a_command_that_runs_unchanged(cc, cl, tmp_path, flags, env):
    write_files(tmp_path, {"a.c": SOURCE, "last/v.h": "#define V 1\n", "more": "/Ifirst"})
    command = (cl, "-O2", "-clang:-fno-common", *flags, "-showIncludes", "-c", "a.c")
    session = write_files(tmp_path / "session", {"settings": "warpwheel session 3\n0 1 0\n\n"})
    env = {"INCLUDE": "last", "WARPWHEEL_SESSION": session, **env}
    cc(*command, options=["--in-graph"], env=env)
    assert "up to date" in cc(*command, options=["--in-graph"], env=env).stderr
    write_files(tmp_path, {"first/v.h": "#define V 77\n"})
    cc(*command, options=["--in-graph"], env=env)
    assert "$0x4d" in code_of(tmp_path / "a.obj")


@pytest.mark.parametrize("cl", ["cl.exe"], indirect=True)
def test_microsofts_compiler_is_known_by_its_dlls(cc, cl, tmp_path):
    parts = ("c1.dll", "c1xx.dll", "c2.dll")
    write_files(cl.parent, {name: name for name in parts})
    write_files(tmp_path, {"a.c": SOURCE, "v.h": "#define V 1\n"})
    cc(cl, "-c", "a.c")
    for name in parts:
        assert "came from the cache" in cc(cl, "-c", "a.c").stderr
        write_files(cl.parent, {name: f"a newer {name}"})
        assert "was compiled" in cc(cl, "-c", "a.c").stderr


def test_another_checkout_gets_its_own_paths(cc, cl, tmp_path):
    for name in ("one", "two"):
        folder = write_files(tmp_path / name, {"a.cpp": "const char *f = __builtin_FILE();\n"})
        cc(cl, "-c", "--", folder / "a.cpp", folder=folder)
        assert f"{name}/a.cpp".encode() in (folder / "a.obj").read_bytes()


@pytest.mark.parametrize(
    ("flags", "env", "made"),
    [(["/FA"], {}, "a.asm"), (["@more"], {}, "a.obj"), ([], {"CL": "/DV=1"}, "a.obj")],
)
def test_what_is_not_understood_runs_unchanged(cc, cl, tmp_path, flags, env, made):
    write_files(tmp_path, {"a.c": SOURCE, "v.h": "#define V 1\n", "more": "/O2"})
    for _ in range(2):
        assert "cannot be cached" in cc(cl, "/c", *flags, "a.c", env=env).stderr
        (tmp_path / made).unlink()


def test_errors_are_the_compilers(cc, cl, tmp_path):
    write_files(tmp_path, {"a.c": "int f(void) { return missing; }\n", "b.c": SOURCE})
    assert "a.c(1,22): error" in cc(cl, "/c", "a.c", status=1).stderr
    assert "'v.h' file not found" in cc(cl, "/c", "b.c", status=1).stderr


def test_narrowing_keeps_the_code_and_the_packing(cc, cl, tmp_path):
    write_files(tmp_path, TORCH)
    command = (cl, "-O2", "-EHsc", "-Itorch", "-c", "op.cpp")
    run(*command, "-Foplain.obj", cwd=tmp_path)
    assert re.search(r"narrowed to \d\d?%", cc(*command).stderr)
    assert code_of(tmp_path / "op.obj") == code_of(tmp_path / "plain.obj")
    assert f"${508:#x}" in code_of(tmp_path / "op.obj")
    assert "could not be narrowed" in cc(*command, options=["--verify"]).stderr


@pytest.mark.parametrize("cl", ["cl.exe"], indirect=True)
def test_the_steps_of_nvcc_for_windows(cc, cl, tmp_path):
    tools = {"cudafe++": '#!/bin/sh\ncp "$4" "$3"\n', "cicc": '#!/bin/sh\ncp "$1" "$3"\n'}
    write_files(cl.parent, {"nvcc.exe": NVCC, **tools})
    source = TORCH["op.cpp"] + '#ifdef __CUDA_ARCH__\n#include "gpu.h"\n#endif\n'
    write_files(tmp_path, {**TORCH, "k.cu": source, "gpu.h": ""})
    command = (cl.parent / "nvcc.exe", "-MD", "-MF", "k.d", "-c", "k.cu")
    assert re.search(r"narrowed to \d\d?%", cc(*command).stderr)
    assert f"${508:#x}" in code_of(tmp_path / "k.obj")
    assert "gpu.h" in (tmp_path / "k.d").read_text()
    assert "came from the cache" in cc(*command).stderr
    write_files(tmp_path, {"gpu.h": "int more;\n"})
    assert "was compiled" in cc(*command).stderr
    for step in ('#$ cl.exe @"k.res" > "k.ii"', '#$ "C:/VS/vcvars64.bat"', "#$ cicc none x none"):
        assert "nvcc itself ran" in cc(*command, env={"MORE": step}).stdout
