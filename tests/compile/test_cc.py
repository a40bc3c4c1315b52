"""`warpwheel cc` and its cache, judged against the compilers run by themselves."""

import os
import re
import shutil
import sys
import zipfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from support import cuobjdump, find_program, only_wheel, run, write_files
from support.extensions import answer_of, demo
from support.specimens import NVCC

needs_nvcc = pytest.mark.skipif(not NVCC.exists(), reason="needs nvcc")
both_compilers = pytest.mark.parametrize("compiler", ["gcc", "clang"])

VALUE = '#include "v.h"\nint value(void) { return V; }\n'
KERNEL = """#include "v.h"
namespace { __global__ void fill(int *out) { out[threadIdx.x] = V; } }
void launch(int *out) { fill<<<1, 32>>>(out); }
"""
ODD_NAME = "a b'c$d#é;(x)&"


def define(value):
    return f"#define V {value}\n"


def script(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(f"#!/bin/sh\n{text}\n")
    path.chmod(0o755)
    return path


def listed(depfile):
    text = depfile.read_text().replace("\\\n", " ").replace(" :", ":")
    return {os.path.normpath(word) for word in re.findall(r"(?:\\.|\S)+", text)}


class Checkout:
    def __init__(self, warpwheel, folder):
        self.warpwheel, self.dir = warpwheel, folder

    def write(self, files):
        write_files(self.dir, files)

    def cc(self, *command, options=(), out="out.o", **settings):
        words = ("-v", "--base-dir", self.dir, *options, "--", *command, "-c", "-o", out)
        return self.warpwheel("cc", *words, cwd=self.dir, **settings).stderr

    def compiles(self, *command, because="", **settings):
        said = self.cc(*command, **settings)
        assert "was compiled" in said and because in said, said
        assert ("cannot be cached" in said) == ("cannot be cached" in because), said
        return self.object()

    def reuses(self, *command, **settings):
        said = self.cc(*command, **settings)
        assert "came from the cache" in said, said
        return self.object()

    def plain(self, *command, **settings):
        return run(*command, "-c", "-o", "plain.o", cwd=self.dir, **settings).stderr

    def object(self, name="out.o"):
        return (self.dir / name).read_bytes()

    def notices(self, change, *command, because="", **settings):
        """After the change, the object is a new one, and what the compiler alone makes."""
        self.cc(*command, **settings)
        before = self.reuses(*command, **settings)
        change() if callable(change) else self.write(change)
        after = self.compiles(*command, because=because, **settings)
        self.plain(*command, **settings)
        assert before != after == self.object("plain.o")


@pytest.fixture
def checkout(warpwheel, project):
    return lambda files, name="project": Checkout(warpwheel, project(files, name))


@pytest.fixture
def simple(checkout):
    return checkout({"a.c": VALUE, "v.h": define(1)})


@both_compilers
@pytest.mark.parametrize("name", ["second", ODD_NAME])
def test_another_checkout_hits_and_would_make_the_same_bytes(checkout, compiler, name):
    files = {"a.c": VALUE, "inc/v.h": define(1) + "const char *file = __FILE__;\n"}
    first, second = checkout(files, "first"), checkout(files, name)

    def command(where):
        return compiler, "-g", "-MD", f"-I{where.dir}/inc", where.dir / "a.c"

    made = first.compiles(*command(first))
    assert second.reuses(*command(second)) == made
    replayed = listed(second.dir / "out.d")
    run(*command(second), "-c", "-o", "out.o", cwd=second.dir)
    assert replayed == listed(second.dir / "out.d")
    assert second.compiles(*command(second), options=["--no-cache"]) == made


@pytest.mark.parametrize("pragma", ["pack(push, N)", "clang loop unroll_count(N)"])
def test_a_define_that_only_a_pragma_uses(checkout, pragma):
    source = f"""
        int sum(const volatile int *items, int count) {{
            int total = 0;
            #pragma {pragma}
            for (int i = 0; i < count; i++) total += items[i];
            struct record {{ char tag; long value; }};
            return total + sizeof(struct record);
        }}
    """
    folder = checkout({"a.c": source})
    first = folder.compiles("clang", "-O2", "-DN=2", "a.c")
    second = folder.compiles("clang", "-O2", "-DN=4", "a.c")
    folder.plain("clang", "-O2", "-DN=4", "a.c")
    assert first != second == folder.object("plain.o")


def test_a_pragma_with_only_numbers_is_cached(checkout):
    folder = checkout({"a.c": "#pragma pack(push, 2)\nint one = 1;\n#pragma pack(pop)\n"})
    assert folder.compiles("clang", "a.c") == folder.reuses("clang", "-DUNUSED", "a.c")


def test_a_copied_cache_folder_hits(simple, tmp_path):
    made = simple.compiles("gcc", "a.c")
    copy = shutil.copytree(os.environ["WARPWHEEL_CACHE_DIR"], tmp_path / "copy")
    assert simple.reuses("gcc", "a.c", env={"WARPWHEEL_CACHE_DIR": copy}) == made


@both_compilers
def test_an_edited_header_with_the_same_size_and_time(simple, compiler):
    def edit():
        stat = (simple.dir / "v.h").stat()
        simple.write({"v.h": define(2)})
        os.utime(simple.dir / "v.h", ns=(stat.st_atime_ns, stat.st_mtime_ns))

    simple.notices(edit, compiler, "a.c", because="`v.h` changed")


@both_compilers
@pytest.mark.parametrize(
    ("line", "flags", "new"),
    [
        ('#include "v.h"', [], "src/v.h"),
        ('\ufeff#include "v.h"', [], "src/v.h"),
        ("#include <v.h>", [], "early/v.h"),
        ("#include <v.h>", [], "missing/v.h"),
        ("#include <sub/v.h>", [], "early/sub/v.h"),
        ('#define H "v.h"\n#include H', [], "src/v.h"),
        ('#define H "v.h"\n#include H\n#if 0\n#include <v.h>\n#endif', [], "src/v.h"),
        ("", ["-include", "v.h"], "v.h"),
        ("", ["-include", "v.h"], "early/v.h"),
    ],
)
def test_a_new_header_that_hides_another(checkout, compiler, line, flags, new):
    source = f"{line}\nint value(void) {{ return V; }}\n"
    where = checkout(
        {"src/a.c": source, "late/v.h": define(1), "late/sub/v.h": define(1), "early/x": ""}
    )
    command = (compiler, "-Imissing", "-Iearly", "-I./late/", *flags, "src/a.c")
    where.notices({new: define(2)}, *command, because="is new")


@both_compilers
def test_has_include_that_failed_and_then_does_not(checkout, compiler):
    source = "#if __has_include(<v.h>)\nint with;\n#else\nint without;\n#endif\n"
    where = checkout({"a.c": source, "inc/x": ""})
    where.notices({"inc/v.h": ""}, compiler, "-Iinc", "a.c")
    (where.dir / "inc/v.h").unlink()
    where.cc(compiler, "-Iinc", "a.c")
    assert b"without" in where.object()


def test_a_link_to_system_headers_that_is_pointed_elsewhere(checkout):
    where = checkout({"a.c": VALUE, "1/v.h": define(1), "2/v.h": define(2)})
    link = where.dir / "the-current-release"
    link.symlink_to("1")

    def repoint():
        link.unlink()
        link.symlink_to("2")

    where.notices(repoint, "gcc", "-isystem", link, "a.c")


def test_an_absolute_include_does_not_move_with_the_checkout(checkout, tmp_path):
    files = {"a.c": VALUE.replace("v.h", f"{tmp_path}/first/v.h"), "v.h": define(1)}
    first, second = checkout(files, "first"), checkout(files, "second")
    before = first.compiles("gcc", "a.c")
    first.write({"v.h": define(2)})
    assert second.compiles("gcc", "a.c") != before


def test_flags_and_variables(checkout):
    where = checkout({"a.c": VALUE, "1/v.h": define(1), "2/v.h": define(2)})
    one = where.compiles("gcc", "a.c", env={"CPATH": "1"}, because="not made before")
    two = where.compiles("gcc", "a.c", env={"CPATH": "2"}, because="a flag or a variable")
    fast = where.compiles("gcc", "-O2", "a.c", env={"CPATH": "2"}, because="a flag or a variable")
    assert len({one, two, fast}) == 3
    assert where.reuses("gcc", "-DUNUSED", "-Iunused", "a.c", env={"CPATH": "1"}) == one


def test_a_define_that_holds_the_checkouts_path(checkout):
    for name in ("first", "second"):
        where = checkout({"a.c": "const char *home = HOME;\n"}, name)
        assert os.fsencode(where.dir) in where.compiles("gcc", f'-DHOME="{where.dir}"', "a.c")


def test_a_replaced_compiler_also_behind_a_wrapper(simple, tmp_path):
    inner = script(tmp_path / "inner", 'exec gcc "$@"')
    outer = script(tmp_path / "bin" / "gcc", f'exec {inner} "$@"')
    simple.notices(lambda: script(inner, 'exec gcc -O2 "$@"'), outer, "a.c")
    simple.notices(
        lambda: script(inner, 'exec clang "$@"'), outer, "a.c", because="the compiler changed"
    )


@pytest.mark.parametrize("how", ["replaced", "hidden"])
def test_a_library_that_the_compiler_loads(simple, tmp_path, how):
    """This assembler hands over to the real one, with a flag that its library names."""
    source = f"""#include <unistd.h>
        extern char flag[];
        int main(int n, char **w) {{ w[1] = flag; return execv("{find_program("as")}", w); }}"""
    write_files(tmp_path, {"as.c": source, "first/empty": "", "tools/empty": ""})

    def make_library(folder, value):
        write_files(tmp_path, {"flag.c": f'char flag[] = "--defsym=mark={value}";'})
        run("gcc", "-shared", "-fPIC", "flag.c", "-o", f"{folder}/libflag.so", cwd=tmp_path)

    make_library("tools", 1)
    run("gcc", "as.c", "-Ltools", "-lflag", "-Wl,-rpath,$ORIGIN", "-o", "tools/as", cwd=tmp_path)
    env = {"COMPILER_PATH": tmp_path / "tools", "LD_LIBRARY_PATH": tmp_path / "first"}
    folder = "tools" if how == "replaced" else "first"
    simple.notices(
        lambda: make_library(folder, 2), "gcc", "a.c", because="the compiler changed", env=env
    )


@pytest.mark.skipif(not find_program("ccache"), reason="needs ccache")
def test_a_ccache_link_as_the_compiler(simple, tmp_path):
    link = tmp_path / "gcc"
    link.symlink_to(find_program("ccache"))
    simple.notices({"v.h": define(2)}, link, "a.c", env={"CCACHE_DIR": tmp_path / "ccache"})


@pytest.mark.parametrize(
    ("source", "flags", "because"),
    [("__TIME__", [], "the date or the time"), ("NOW", ["-DNOW=__TIME__"], "cannot be cached")],
)
def test_the_time_is_never_stale(checkout, source, flags, because):
    where = checkout({"a.c": f"const char *now = {source};\n"})
    for seconds in (1, 2):
        made = where.compiles(
            "gcc", *flags, "a.c", env={"SOURCE_DATE_EPOCH": seconds}, because=because
        )
        assert b"00:00:0%d" % seconds in made


EMBEDDINGS = {
    "plain": 'asm(".incbin \\"blob\\"");',
    "upper case": '__asm__ (".INCBIN \\"blob\\"");',
    "pieces": 'void f(void) { __asm__ volatile(".inc"\n"bin \\"blob\\""); }',
    "escapes": 'asm("\\x2e" "in\\143bin \\"blob\\"");',
    "pasted": '#define S(x) #x\n#define J(a, b) S(a##b)\nasm("." J(inc, bin) " \\"blob\\"");',
    "assembler macro": 'asm(".irp x,bin\\n.inc\\\\x \\"blob\\"\\n.endr");',
    "included": 'asm("\\t.inclu" "de \\"blob.s\\"");',
}


@pytest.mark.parametrize("source", EMBEDDINGS.values(), ids=EMBEDDINGS)
def test_an_embedded_file_is_never_stale(checkout, source):
    where = checkout({"a.c": f"{source}\n", "blob.s": '.incbin "blob"\n'})
    for text in ("first blob", "other blob"):
        where.write({"blob": text})
        assert text.encode() in where.compiles("gcc", "a.c", because="embeds a file")


def test_a_file_that_a_flag_gives_the_assembler_is_never_stale(checkout):
    where = checkout({"a.c": "int x;\n"})
    for text in ("first blob", "other blob"):
        where.write({"more.s": f'.ascii "{text}"\n'})
        assert text.encode() in where.compiles(
            "gcc", "-Wa,more.s", "a.c", because="cannot be cached"
        )


def test_plain_assembly_is_cached(checkout):
    where = checkout({"a.c": 'const char *word = "include"; void f(void) { asm("nop"); }\n'})
    assert where.compiles("gcc", "a.c") == where.reuses("gcc", "a.c")


def test_an_outdated_precompiled_header_stays_out_of_the_cache(simple):
    run("gcc", "-x", "c-header", "v.h", cwd=simple.dir)
    simple.write({"v.h": define(2)})
    outdated = simple.compiles("gcc", "a.c", because="precompiled header")
    (simple.dir / "v.h.gch").unlink()
    assert simple.compiles("gcc", "a.c") != outdated


def test_a_precompiled_header_that_appears_later_is_used(simple):
    without = simple.compiles("gcc", "a.c")
    simple.write({"other.h": define(2)})
    run("gcc", "-x", "c-header", "other.h", "-o", "v.h.gch", cwd=simple.dir)
    assert simple.compiles("gcc", "a.c", because="precompiled header") != without


@pytest.mark.parametrize("edited", ["late/v.h", "v.h"])
def test_a_file_written_during_the_compile(checkout, tmp_path, edited):
    where = checkout({"a.c": VALUE, "late/v.h": define(1), "next": define(2)})
    edit = f'case "$*" in *"-c -x c a.c"*) [ -f next ] && mv next {edited};; esac'
    compiler = script(tmp_path / "bin" / "gcc", f'{edit}\nexec gcc "$@"')
    raced = where.compiles(compiler, "-Ilate", "a.c", because="changed while")
    (where.dir / edited).unlink()
    where.write({"late/v.h": define(1)})
    assert where.compiles(compiler, "-Ilate", "a.c") != raced


@both_compilers
@pytest.mark.parametrize("flags", [["-MD"], ["-MMD", "-MP", "-MT", "x y", "-MQ", "$z"]])
def test_warnings_and_depfiles_are_the_compilers(checkout, warpwheel, compiler, flags):
    source = '#include <stdio.h>\n#include "my v.h"\n#warning look\nvoid f(void) { int idle; }\n'
    where = checkout({"a.c": source, "my v.h": ""})
    command = (compiler, "-Wall", *flags, "-MF", "a.d", "-c", "a.c")
    expected = run(*command, cwd=where.dir).stderr, listed(where.dir / "a.d")
    assert "idle" in expected[0]
    for _ in range(2):
        (where.dir / "a.d").unlink()
        said = warpwheel("cc", "--", *command, cwd=where.dir).stderr
        assert (said, listed(where.dir / "a.d")) == expected


def test_the_folders_in_cythons_opening_comment_do_not_count(checkout):
    def source(metadata, gap=""):
        return {
            "a.c": "/* Generated by Cython 3.1.0 */\n\n/* BEGIN: Cython Metadata\n"
            f"{metadata}\nEND: Cython Metadata */\n{gap}int line(void) {{ return __LINE__; }}\n"
        }

    where = checkout(source('"/one/include"'))
    where.compiles("gcc", "-g", "a.c")
    where.compiles("clang", "-g", "a.c")
    where.write(source('"/another/include"'))
    where.plain("gcc", "-g", f"-fdebug-prefix-map={where.dir}=.", "a.c")
    assert where.reuses("gcc", "-g", "a.c") == where.object("plain.o")
    where.compiles("clang", "-g", "a.c")
    for changed in (source("a\nb"), source("a", "/**/"), source("*/ int x; /*")):
        where.write(changed)
        where.compiles("gcc", "-g", "a.c")


def test_a_comment_that_decides_a_warning(checkout):
    source = (
        "int f(int x) { switch (x) { case 0: x++; /* fall through */ case 1: x++; } return x; }"
    )
    where = checkout({"a.c": source})
    where.compiles("gcc", "-Wextra", "-Werror", "a.c")
    where.write({"a.c": source.replace("fall through", "nothing here")})
    assert "may fall through" in where.cc("gcc", "-Wextra", "-Werror", "a.c", status=1)


@pytest.mark.parametrize("source", ['#include "absent.h"\n', "int broken(\n"])
def test_errors_are_the_compilers(checkout, warpwheel, source):
    where = checkout({"a.c": source})
    expected = run("gcc", "-c", "a.c", cwd=where.dir, status=1).stderr
    assert warpwheel("cc", "--", "gcc", "-c", "a.c", cwd=where.dir, status=1).stderr == expected
    assert not (where.dir / "a.o").exists()


@pytest.mark.parametrize(
    ("flag", "extra"),
    [("--coverage", "out.gcno"), ("-save-temps", "out.s"), ("-Wp,-DX,-MD,x.d", "x.d")],
)
def test_a_command_that_is_not_understood_runs_unchanged(simple, flag, extra):
    for _ in range(2):
        simple.compiles("gcc", flag, "a.c", because="cannot be cached")
        (simple.dir / extra).unlink()


def test_links_and_pipes_are_handed_over(warpwheel, tmp_path):
    command = ("cc", "--", "gcc", "-x", "c", "-", "-o", tmp_path / "seven")
    warpwheel(*command, input="int main(void) { return 7; }")
    run(tmp_path / "seven", status=7)


def test_a_source_named_as_the_output_survives(warpwheel, tmp_path):
    write_files(tmp_path, {"a.c": "int a;\n"})
    warpwheel("cc", "--", "gcc", "-c", "a.c", "-o", "./a.c", cwd=tmp_path, status=1)
    assert (tmp_path / "a.c").read_text() == "int a;\n"


@pytest.mark.parametrize(
    "damage", [lambda data: data[: len(data) // 2], lambda data: data[:-9] + b"x" * 9]
)
def test_damaged_entries_are_misses(simple, damage):
    made = simple.compiles("gcc", "a.c")
    for path in Path(os.environ["WARPWHEEL_CACHE_DIR"]).rglob("*"):
        if path.is_file():
            path.write_bytes(damage(path.read_bytes()))
    assert simple.compiles("gcc", "a.c") == made == simple.reuses("gcc", "a.c")


def test_concurrent_runs_compile_once(simple):
    with ThreadPoolExecutor(6) as pool:
        said = list(pool.map(lambda n: simple.cc("gcc", "a.c", out=f"{n}.o"), range(6)))
    assert sum("was compiled" in text for text in said) == 1
    assert len({simple.object(f"{n}.o") for n in range(6)}) == 1


def test_no_cache_neither_stores_nor_reads(simple):
    simple.compiles("gcc", "a.c", options=["--no-cache"])
    simple.compiles("gcc", "a.c")
    simple.compiles("gcc", "a.c", options=["--no-cache"], because="turned off")


def table_project():
    module = """#include <Python.h>
static struct PyModuleDef module = {PyModuleDef_HEAD_INIT, "%s"};
PyMODINIT_FUNC PyInit_%s(void) { return PyModule_Create(&module); }
"""
    files = {"pyproject.toml": '[project]\nname = "pair"\nversion = "1"\n'}
    for name in ("one", "two"):
        files[f"csrc/{name}.c"] = module % (name, name)
        files["pyproject.toml"] += (
            f'[[tool.warpwheel.extension]]\nname = "pair.{name}"\n'
            f'sources = ["csrc/{name}.c", "csrc/shared.c"]\n'
        )
    return {**files, "pair/__init__.py": "", "csrc/shared.c": VALUE, "csrc/v.h": define(1)}


def test_builds_share_among_extensions_and_checkouts(warpwheel, project):
    contents = []
    for name, summary in (("first", "3 compiled"), (ODD_NAME, "0 compiled")):
        folder = project(table_project(), name)
        assert summary in warpwheel("build", "--python", sys.executable, cwd=folder).stderr
        with zipfile.ZipFile(only_wheel(folder / "dist")) as wheel:
            contents.append({name: wheel.read(name) for name in wheel.namelist()})
    assert contents[0] == contents[1]
    write_files(folder, {"csrc/v.h": define(2)})
    said = warpwheel("build", "-v", "--python", sys.executable, cwd=folder).stderr
    assert "1 compiled" in said and "`csrc/v.h` changed" in said


def test_another_python_compiles_only_what_reads_its_headers(warpwheel, project):
    pattern = ".pyenv/versions/3.*/bin/python"
    ours = f"3.{sys.version_info.minor}."
    others = [p for p in Path.home().glob(pattern) if re.match(r"3\.1\d\.", p.parts[-3])]
    others = [p for p in others if not p.parts[-3].startswith(ours)]
    if not others:
        pytest.skip("needs a second Python from pyenv")
    folder = project(table_project())
    warpwheel("build", "--python", sys.executable, cwd=folder)
    assert "2 compiled" in warpwheel("build", "--python", others[0], cwd=folder).stderr


def gpu_code(path):
    """Each image's architecture, and its machine code or PTX instructions."""
    text = cuobjdump("-elf", "-ptx", path)
    code = re.findall(r"^(?:\.text\..*\n.*lmem=.*\n(?:0x.*\n)+|\t?[a-z][\w.]+\s.*;)", text, re.M)
    assert code, text
    return re.findall(r"^(?:Fatbin .*|arch = .*)", text, re.M), code


@needs_nvcc
@pytest.mark.parametrize(
    "flags",
    [
        "-gencode arch=compute_80,code=sm_80 -gencode arch=compute_90,code=[sm_90,compute_90]",
        "-dc -Xptxas -v",
        pytest.param("-lineinfo", marks=pytest.mark.slow),
        pytest.param("-G", marks=pytest.mark.slow),
        pytest.param("-dw", marks=pytest.mark.slow),
        pytest.param("-gencode arch=compute_80,code=compute_80", marks=pytest.mark.slow),
        pytest.param("-dc -gencode arch=compute_80,code=[lto_80,sm_80]", marks=pytest.mark.slow),
        pytest.param("--options-file flags", marks=pytest.mark.slow),
        pytest.param("-ccbin clang++", marks=pytest.mark.slow),
    ],
)
def test_the_gpu_code_is_nvccs(checkout, flags):
    source = "__global__ void fill(int *out) { int idle; out[threadIdx.x] = 7; }\n"
    where = checkout({"k.cu": source, "flags": "-arch=sm_86 -O3"})
    command = (NVCC, *flags.split(), "-MD", "-MF", "k.d", "-MT", "k.o", "k.cu")
    assert "idle" in where.plain(*command)
    headers = listed(where.dir / "k.d")
    where.compiles(*command, because="idle")
    assert "idle" in where.cc(*command)
    assert gpu_code(where.dir / "out.o") == gpu_code(where.dir / "plain.o")
    assert listed(where.dir / "k.d") == headers


@needs_nvcc
def test_nvcc_sees_what_only_one_pass_reads_and_its_variables(checkout):
    source = '#ifdef __CUDA_ARCH__\n#include "v.h"\n__global__ void f(int *p) { *p = V; }\n#else\n'
    source += "__global__ void f(int *p) {}\n#endif\n"
    where = checkout({"k.cu": source, "v.h": define(1), "flags": "-O1"})
    command = (NVCC, "-optf", "flags", "k.cu")
    first = where.compiles(*command)
    where.write({"v.h": define(2)})
    second = where.compiles(*command, because="`v.h` changed")
    assert where.reuses(*command, "-DUNUSED") == second
    third = where.compiles(*command, env={"NVCC_PREPEND_FLAGS": "-arch=sm_90"})
    where.write({"flags": "-arch=sm_86"})
    assert len({first, second, third, where.compiles(*command)}) == 4


@needs_nvcc
def test_nvcc_makes_the_same_bytes_in_another_folder(checkout):
    files = {"k.cu": KERNEL, "inc/v.h": define(1)}
    first, second = checkout(files, "first"), checkout(files, "a b'é")
    os.utime(second.dir / "k.cu", (1000, 1000))

    def command(where):
        return NVCC, "-g", "-lineinfo", f"-I{where.dir}/inc", where.dir / "k.cu"

    made = first.compiles(*command(first))
    assert second.reuses(*command(second)) == made
    assert second.compiles(*command(second), options=["--no-cache"]) == made


@needs_nvcc
@pytest.mark.slow
def test_gpu_debug_information_names_its_own_checkout(checkout):
    for name in ("first", "second"):
        where = checkout({"k.cu": KERNEL, "v.h": define(1)}, name)
        where.compiles(NVCC, "-G", "k.cu")
        assert str(where.dir) in cuobjdump("-elf", where.dir / "out.o")


@needs_nvcc
@pytest.mark.parametrize("phase", ["-c", "-dc"])
def test_two_builds_of_one_source_keep_their_anonymous_namespaces_apart(warpwheel, project, phase):
    # With no plain function in it, nvcc has only the seed to name the namespace after.
    source = """namespace { struct A { __attribute__((noinline)) int get() { return N; } }; }
        template <int> int value() { return A().get(); }
        template int value<N>();"""
    main = "template <int> int value(); int main() { return value<1>() * 10 + value<2>(); }"
    folder = project({"k.cu": source, "main.cc": main})
    for n in "12":
        command = (NVCC, f"-DN={n}", "-arch=sm_90", phase, "k.cu", "-o", f"{n}.o")
        warpwheel("cc", "--", *command, cwd=folder)
    run(NVCC, "-arch=sm_90", "main.cc", "1.o", "2.o", "-o", "program", cwd=folder)
    run(folder / "program", status=12)


def test_a_small_c_file_goes_straight_to_the_compiler_and_is_still_shared(warpwheel, project):
    logger = '#!/bin/sh\ncase "$*" in *answer.c*) echo "$*" >>calls;; esac\nexec gcc "$@"\n'
    folder = project(demo(files={"log-gcc": logger}))

    def build(flags):
        (folder / "calls").write_text("")
        warpwheel("build", folder, env={"CC": folder / "log-gcc", "CFLAGS": flags})
        calls = [line.split() for line in (folder / "calls").read_text().splitlines()]
        return ["-E" if "-E" in call else "-c" for call in calls], answer_of(only_wheel(dist))

    dist = folder / "dist"
    assert build("") == (["-c"], 42)
    assert build("-DUNUSED") == (["-E", "-E"], 42)
    assert build("-DANSWER=7") == (["-E", "-E", "-c"], 7)


@pytest.mark.parametrize("flags", ["", "-pipe -O0 -fstack-protector-all -Wa,--noexecstack", "-g"])
def test_a_small_c_file_compiles_the_same_without_gccs_driver(warpwheel, project, flags):
    # Behind a wrapper, the driver does run.
    logger = f'#!/bin/sh\necho "by:$COLLECT_GCC" >>"$0.log"\nexec {shutil.which("as")} "$@"\n'
    programs = project({"wrapped-gcc": '#!/bin/sh\nexec gcc "$@"\n', "as": logger}, "programs")
    for program in programs.iterdir():
        program.chmod(0o755)
    env = {"CFLAGS": flags, "PATH": f"{programs}{os.pathsep}{os.environ['PATH']}"}
    source = "#warning take care\nlong answer(void) { return sizeof __FILE__; }"
    folder, objects = project(demo(files={"csrc/answer.c": source})), []
    for compiler in ("gcc", "wrapped-gcc"):
        shutil.rmtree(folder / "build", ignore_errors=True)
        result = warpwheel("build", folder, env={**env, "CC": compiler})
        assert "csrc/answer.c:1:2: warning: #warning take care" in result.stderr
        assert "2 compiled" in result.stderr
        objects.append(
            [path.read_bytes() for path in sorted(folder.glob("build/**/modules/**/*.o"))]
        )
    assert (programs / "as.log").read_text().split() == ["by:", "by:", "by:gcc", "by:gcc"]
    assert len(objects[0]) == 2
    assert objects[0] == objects[1]


def test_each_file_notices_a_header_that_hides_one_which_a_library_includes(warpwheel, project):
    # All but the first learn what <stdio.h> includes from an excerpt.
    part = "#include <stdio.h>\n#ifndef HIDDEN\n#define HIDDEN 0\n#endif\nlong p%d = HIDDEN;\n"
    files = {f"csrc/p{n}.c": part % n for n in range(6)} | {"include/empty.h": ""}
    files["csrc/answer.c"] = """extern long p0, p1, p2, p3, p4, p5;
        long answer(void) { return p0 + p1 + p2 + p3 + p4 + p5; }"""
    folder = project(demo('include-dirs = ["include"]', files))
    warpwheel("build", folder, "-j", "1")
    assert answer_of(only_wheel(folder / "dist")) == 0
    write_files(folder, {"include/features.h": "#define HIDDEN 1\n#include_next <features.h>\n"})
    warpwheel("build", folder)
    assert answer_of(only_wheel(folder / "dist")) == 6


@pytest.mark.parametrize("flags", [[], ["-flto"], ["-g3"]], ids=["plain", "lto", "uncached"])
def test_a_table_notices_what_only_the_assembler_reads(warpwheel, project, flags):
    source = """asm(".data\\n.globl blob\\nblob: .INC" "BIN \\"blob\\"\\n.text");
        extern char blob[];
        long answer(void) { return blob[0]; }"""
    folder = project(demo(f"c-flags = {flags}", {"csrc/answer.c": source}))
    for text in "ABC":
        (folder / "blob").write_text(text)
        warpwheel("build", folder)
        assert answer_of(only_wheel(folder / "dist")) == ord(text)
