"""Our preprocessor gives what gcc's gives, or leaves the pass to gcc.

PREPROCESS_GCC may name another g++ to compare with.
"""

import os
import platform
import re
import shutil
import sysconfig
import time
from importlib.util import find_spec
from pathlib import Path

import pytest
from support import ROOT, find_program, run, write_files
from support.narrowing import FLAGS, lay_out
from support.preprocessing import Generator, compare, preprocess

pytestmark = pytest.mark.skipif(platform.machine() != "x86_64", reason="gcc preprocesses on Arm")
GCC = os.environ.get("PREPROCESS_GCC", "g++")


def write_verbatim(folder, files):
    write_files(folder, {name: text.encode() for name, text in files.items()})


def is_taken(folder, seed):
    generator = Generator(seed)
    write_verbatim(folder, generator.project())
    doubt = compare(folder, GCC, *generator.flags())
    shutil.rmtree(folder)
    return doubt is None


@pytest.mark.parametrize("count", [150, pytest.param(3000, marks=pytest.mark.slow)])
def test_random_sources_come_out_as_from_gcc(tmp_path, count):
    taken = sum(is_taken(tmp_path / str(seed), seed) for seed in range(count))
    assert taken > count / 3


def outcome(folder, cache, *flags):
    """The text and the inputs, or the doubt; and whether a recording served."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("WARPWHEEL_CACHE_DIR", str(cache))
        result = preprocess(folder, GCC, *flags)
    assert not result.stderr
    text = None if result.returncode else (folder / "ours.ii").read_bytes()
    return (text, result.stdout.removeprefix("replayed\n")), result.stdout.startswith("replayed")


@pytest.mark.parametrize("count", [30, pytest.param(600, marks=pytest.mark.slow)])
def test_recordings_change_nothing_while_random_sources_are_edited(tmp_path, count):
    """A cache that is a plain file keeps nothing."""
    cache, no_cache, replays = tmp_path / "cache", tmp_path / "no-cache", 0
    no_cache.touch()
    for seed in range(count):
        generator = Generator(seed)
        files, flags = generator.project(), ["-ffreestanding", *generator.flags()]
        for edit in range(4):
            folder = tmp_path / f"{seed}-{edit}"
            write_verbatim(folder, files)
            ours, was_replayed = outcome(folder, cache, *flags)
            if was_replayed:
                assert outcome(folder, no_cache, *flags) == (ours, False), folder
            replays += was_replayed
            shutil.rmtree(folder)
            generator.edit(files)
    assert replays > count / 2


LIBRARY = {
    "system/outer.h": "#pragma once\n#include <inner.h>\n#define LEFT(x) #x SETTING\nouter\n",
    "system/inner.h": "#pragma once\ninner SETTING __FILE__ __COUNTER__\n",
    "main.cpp": "#include <outer.h>\nLEFT(a) __COUNTER__\n#include <inner.h>\n",
}
# The flags and files of a second pass, and whether the first one's recording serves it.
SECOND_PASSES = {
    "unused macro": (["-DUNUSED"], {}, True),
    "another source": ([], {"main.cpp": "own\n\n#include <outer.h>\nLEFT(b)\n"}, True),
    "another folder to search": (["-Iown"], {"own/other.h": ""}, True),
    "used macro": (["-DSETTING=2"], {}, False),
    "reserved macro": (["-D__OTHER"], {}, False),
    "counter": ([], {"main.cpp": "__COUNTER__\n#include <outer.h>\n"}, False),
    "prefix map": (["-ffile-prefix-map=system=library"], {}, False),
    "edited header": ([], {"system/inner.h": "#pragma once\nedited\n"}, False),
    "hidden header": (["-Iown"], {"own/inner.h": LIBRARY["system/inner.h"]}, False),
    "copy of a header": (
        [],
        {"copy.h": LIBRARY["system/inner.h"], "main.cpp": '#include "copy.h"\n#include <outer.h>'},
        False,
    ),
    "pushed macro": ([], {"main.cpp": '#pragma push_macro("A")\n#include <outer.h>\n'}, False),
}


@pytest.mark.parametrize("name", SECOND_PASSES)
def test_a_recording_serves_only_where_it_holds(tmp_path, name):
    flags, files, serves = SECOND_PASSES[name]
    flags = ["-ffreestanding", "-isystem", "system", *flags]  # It has no `stdc-predef.h` to record.
    write_files(tmp_path, LIBRARY)
    assert not outcome(tmp_path, tmp_path / "cache", *flags[:3])[1]
    write_files(tmp_path, files)
    ours, was_replayed = outcome(tmp_path, tmp_path / "cache", *flags)
    assert was_replayed == serves
    assert compare(tmp_path, GCC, *flags) is None
    assert ours[0] == (tmp_path / "ours.ii").read_bytes()


def test_a_recording_sees_an_edit_that_keeps_a_headers_size_and_time(tmp_path):
    header, flags = tmp_path / "system/inner.h", ["-ffreestanding", "-isystem", "system"]
    write_files(tmp_path, LIBRARY)
    time.sleep(2.1)  # Only then is a file known by its signature.
    first, _ = outcome(tmp_path, tmp_path / "cache", *flags)
    assert outcome(tmp_path, tmp_path / "cache", *flags) == (first, True)
    before = header.stat()
    header.write_text(header.read_text().replace("inner", "INNER"))
    os.utime(header, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert b"INNER" in outcome(tmp_path, tmp_path / "cache", *flags)[0][0]


def test_a_recording_serves_a_copy_of_the_library_in_another_folder(tmp_path):
    for name, serves in ("first", False), ("second", True):
        write_files(tmp_path / name, LIBRARY)
        shutil.copy(tmp_path / name / "main.cpp", tmp_path)
        flags = ["-ffreestanding", "-isystem", f"{name}/system", f"-ffile-prefix-map={name}=x"]
        (text, _), was_replayed = outcome(tmp_path, tmp_path / "cache", *flags)
        assert was_replayed == serves
        assert compare(tmp_path, GCC, *flags) is None
        assert text == (tmp_path / "ours.ii").read_bytes()


def test_torchs_headers_come_out_as_from_gcc(tmp_path):
    torch = Path(find_spec("torch").origin).parent / "include"
    folders = torch, torch / "torch/csrc/api/include", sysconfig.get_path("include")
    flags = "-std=c++20", "-Wall", "-Wextra", "-fopenmp", *(f"-I{folder}" for folder in folders)
    source = ROOT / "examples/torch-extension/csrc/bindings.cpp"
    flags += ("-isystem", torch / "torch/csrc/api/include")
    assert compare(tmp_path, GCC, *flags, source=source) is None
    recorded = (tmp_path / "ours.ii").read_bytes()
    assert preprocess(tmp_path, GCC, *flags, source=source).stdout.startswith("replayed")
    assert (tmp_path / "ours.ii").read_bytes() == recorded


def test_a_target_changes_macros_as_in_this_gcc(tmp_path):
    """From gcc 14 on it does."""
    start, end = '#pragma GCC push_options\n#pragma GCC target("{}")\n', "#pragma GCC pop_options\n"
    names = "__SSE2__ __AVX__ __AVX2__ __BMI__\n"
    parts = start.format("avx2"), start.format("general-regs-only"), start.format("bmi"), *[end] * 3
    header = "#pragma GCC system_header\n" + "".join(part + names for part in parts)
    write_files(tmp_path, {"main.cpp": f'#include "targets.h"\n{names}', "targets.h": header})
    assert compare(tmp_path, GCC) is None


COMPLAINTS = {
    "redefinition": "#define A 1\n#define A 2",
    "redefined spacing": "#define A(x) x##x\n#define A(x) x ## x",
    "reserved macro": "#undef __STDC_HOSTED__",
    "built-in macro": "#undef __FILE__",
    "warning": "#warning old",
    "pragma warning": '#pragma GCC warning "old"',
    "poison": "#pragma GCC poison a\na",
    "once in the source": "#pragma once",
    "words after endif": "#if 1\n#endif A",
    "words after include": "#include <stddef.h> a",
    "missing header": '#include "missing.h"',
    "open condition": "#if 1",
    "second else": "#if 0\n#if 1\n#else\n#else\n#endif\n#endif",
    "apostrophe in skipped text": "#if 0\ndon't\n#endif",
    "curly quote in skipped text": "#if 0\nsay \u201cno\u201d\n#endif",
    "universal name in skipped text": "#if 0\nsay \\ud800\n#endif",
    "no raw string in skipped text": '#if 0\n$R"(\n)"\n#endif',
    "nested comment": "/* /* */",
    "continued comment": "// a \\\nb",
    "open comment": "/* a",
    "blank after backslash": "#define A \\ \n1",
    "trigraph": '"what??!"',
    "direction mark": "// \u202e",
    "macro as suffix": '#define PRI "d"\n"%"PRI',
    "bad paste": "#define P(a, b) a##b\nP(+, /)",
    "argument count": "#define F(a) a\nF(1, 2)",
    "open call": "#define F(a) a\nF(1",
    "overflow": "#if 9223372036854775807 + 1\n#endif",
    "division": "#if 1 / 0\n#endif",
    "sign": "#if -1 < 1u\n#endif",
    "expanded defined": "#define D defined A\n#if D\n#endif",
    "variadic name": "__VA_ARGS__",
    "no blank after a name": "#define A+1",
    "null": "a \0 b",
    "-Wundef": "#if A\n#endif",
    "-Wunused-macros": "#define A",
    "-Wpedantic": "#define A(rest...) rest",
    "-Wdate-time": "__DATE__",
    "-Wsystem-headers": '#include "system.h"',
}


@pytest.mark.parametrize("name", COMPLAINTS)
def test_what_gcc_complains_of_is_left_to_it(tmp_path, name):
    system = "#pragma GCC system_header\n#define A 1\n#define A 2\n"
    write_verbatim(tmp_path, {"main.cpp": COMPLAINTS[name] + "\n", "system.h": system})
    flags = ["-std=c++17", "-Wall", "-Wextra", *[name] * name.startswith("-")]
    assert run(GCC, "-E", *flags, "main.cpp", cwd=tmp_path, status=None).stderr
    assert compare(tmp_path, GCC, *flags)


@pytest.mark.parametrize(
    ("encoding", "newline", "is_ours"),
    [("utf-8-sig", "\n", True), ("utf-8", "\r\n", True), ("latin-1", "\n", True)]
    + [("utf-8", "\r", False), ("utf-16", "\n", False)],
)
def test_a_file_as_editors_save_it(tmp_path, encoding, newline, is_ours):
    text = '#define A \\\n  "é" // é\n\tA R"(\n)" __LINE__'
    (tmp_path / "main.cpp").write_bytes(text.replace("\n", newline).encode(encoding))
    assert (compare(tmp_path, GCC) is None) == is_ours


def test_a_misspelt_guard_is_left_to_a_gcc_that_warns_of_it(tmp_path):
    """From gcc 15 on, `-Wall` does."""
    header = "#ifndef KERNELS_H\n#define KERNEL_H\n#endif\n"
    write_files(tmp_path, {"main.cpp": '#include "kernels.h"\n', "kernels.h": header})
    said = run(GCC, "-E", "-Wall", "main.cpp", cwd=tmp_path).stderr
    assert bool(compare(tmp_path, GCC, "-Wall")) == bool(said)


def test_openmp_expands_macros_also_without_its_own(tmp_path):
    source = '#include "system.h"\n#define N 4\n#pragma omp parallel num_threads(N)\n'
    system = "#pragma GCC system_header\n#undef _OPENMP\n"
    write_files(tmp_path, {"main.cpp": source, "system.h": system})
    assert "a macro in a pragma" in compare(tmp_path, GCC, "-fopenmp")


@pytest.mark.parametrize("mark", ["", "\ufeff"])
@pytest.mark.parametrize("age", [0, 5])
def test_a_copy_of_a_once_only_header_counts_by_its_time(tmp_path, age, mark):
    files = {"a.h": "#pragma once\nonce\n", "b.h": f"{mark}#pragma once\nonce\n"}
    write_files(tmp_path, files | {"main.cpp": '#include "a.h"\n#include "b.h"\n#include "c.h"\n'})
    (tmp_path / "c.h").symlink_to("a.h")
    os.utime(tmp_path / "a.h", (100, 100))
    os.utime(tmp_path / "b.h", (100 + age, 100 + age))
    assert compare(tmp_path, GCC) is None
    assert (tmp_path / "ours.ii").read_text().count("once") == 1 + bool(age)


class Project:
    """A program beside a stand-in for torch, and a g++ that notes its arguments."""

    def __init__(self, warpwheel, folder):
        self.warpwheel, self.folder = warpwheel, folder
        self.wrap("")

    def wrap(self, flags):
        note, start = (
            f'echo "$@" >> "{self.folder}/log"',
            f'exec {find_program("g++")} {flags} "$@"',
        )
        write_files(self.folder, {"bin/g++": f"#!/bin/sh\n{note}\n{start}\n"})

    def compile(self, *flags, options=(), status=0):
        (self.folder / "log").write_text("")
        command = (self.folder / "bin/g++", *flags, *FLAGS, "-c", "main.cpp", "-o", "main.o")
        return self.warpwheel("cc", "-v", *options, "--", *command, cwd=self.folder, status=status)

    def answer(self, *flags, options=()):
        self.compile(*flags, options=options)
        run("g++", "main.o", "-o", "main", cwd=self.folder)
        return run(self.folder / "main").stdout

    @property
    def gcc_preprocessed(self):
        return bool(re.search(r" -E .*main\.cpp", (self.folder / "log").read_text()))


@pytest.fixture
def project(warpwheel, tmp_path):
    lay_out(tmp_path, "#define ANSWER 1", "int answer() { return ANSWER; }")
    return Project(warpwheel, tmp_path)


def test_gcc_preprocesses_nothing_unless_narrowing_is_off(project):
    assert project.answer() == "1"
    assert not project.gcc_preprocessed
    project.compile(options=["--no-narrow"])
    assert project.gcc_preprocessed


def test_another_checkout_is_not_preprocessed_again(warpwheel, project):
    log = project.folder / "log"
    for name, is_preprocessed in (("first", True), ("second", False)):
        checkout = project.folder / name
        lay_out(checkout, "#define ANSWER 1", "int answer() { return ANSWER; }")
        log.write_text("")
        command = (project.folder / "bin/g++", *FLAGS, "-c", checkout / "main.cpp", "-o", "main.o")
        warpwheel("cc", "--base-dir", checkout, "--", *command, cwd=checkout)
        assert ("-E" in log.read_text().split()) == is_preprocessed


def test_a_doubt_brings_gccs_own_warning(project):
    lay_out(project.folder, "#warning old\n#define ANSWER 1", "int answer() { return ANSWER; }")
    said = project.compile().stderr
    assert "gcc preprocesses `main.cpp`, because include/torch/library.h:1 has `#warning`" in said
    assert "warning: #warning old" in said


@pytest.mark.parametrize("ending", ["\\", "\\ "])
def test_a_define_that_ends_in_a_backslash_leaves_the_next_alone(project, ending):
    program = "int answer() {\n#ifdef NEXT\nreturn 2;\n#endif\nreturn 1; }"
    lay_out(project.folder, "", program)
    assert project.answer(f"-DFOLDER=C:{ending}", "-DNEXT") == "2"


def test_a_header_that_a_wrapper_forces_in_is_read(project):
    lay_out(project.folder, "", "int answer() { return ANSWER; }")
    write_files(project.folder, {"forced.h": "#define ANSWER 7\n"})
    project.wrap("-include forced.h")
    assert project.answer() == "7"


@pytest.mark.parametrize("folder", ["early", "missing"])
def test_a_new_header_that_hides_another_is_seen(project, folder):
    write_files(project.folder, {"early/other.h": ""})
    assert project.answer("-Iearly", "-Imissing") == "1"
    write_files(project.folder, {f"{folder}/torch/library.h": "#define ANSWER 2\n"})
    assert project.answer("-Iearly", "-Imissing") == "2"


@pytest.mark.parametrize("options", [[], ["--no-narrow"]], ids=["ours", "gcc"])
@pytest.mark.parametrize("case", ["folder", "file", "duplicate"])
def test_a_link_that_is_pointed_elsewhere_is_seen(project, case, options):
    """The header that is named is the same in both releases, and gcc calls it by its real path."""
    folder, link = project.folder, project.folder / "the-current-release"
    lay_out(folder, "#include <lib/all.h>", "int answer() { return ANSWER; }")
    for release in "12":
        files = {"all.h": '#include "part.h"\n', "part.h": f"#define ANSWER {release}\n"}
        write_files(folder / release / "lib", files)
    write_files(folder, {"farm-of-links/lib/other.h": ""})
    (folder / "farm-of-links/lib/all.h").symlink_to(link / "lib/all.h")
    flags = {
        "folder": ["-isystem", link],
        "file": ["-isystem", folder / "farm-of-links"],
        "duplicate": [f"-I{link}", "-isystem", "1"],
    }[case]
    for release in "12":
        link.unlink(missing_ok=True)
        link.symlink_to(release)
        assert project.answer(*flags, options=options) == release


def test_a_header_that_was_only_tested_for_is_watched(project):
    library = "#if __has_include(<extra.h>)\n#define ANSWER 2\n#else\n#define ANSWER 1\n#endif"
    lay_out(project.folder, library, "int answer() { return ANSWER; }")
    assert project.answer() == "1"
    write_files(project.folder, {"include/extra.h": ""})
    assert project.answer() == "2"
    (project.folder / "include/extra.h").unlink()
    assert project.answer() == "1"


def test_headers_named_by_absolute_path_stay_put_in_another_checkout(warpwheel, tmp_path):
    first, second = tmp_path / "first", tmp_path / "second"
    project = Project(warpwheel, tmp_path)

    def compile_in(folder):
        """Whether a pass was made, and the answer."""
        (tmp_path / "log").write_text("")
        command = (tmp_path / "bin/g++", f"-I{folder}/include", "-c", folder / "main.cpp")
        warpwheel("cc", "--base-dir", folder, "--", *command, cwd=folder)
        run("g++", "main.o", "-o", "main", cwd=folder)
        return "sample.cpp" in (project.folder / "log").read_text(), run(folder / "main").stdout

    for folder in first, second:
        lay_out(folder, f'#include "{first}/outer.h"', "int answer() { return ANSWER; }")
        write_files(folder, {"outer.h": '#include "inner.h"\n', "inner.h": "#define ANSWER 1\n"})
    assert compile_in(first) == (True, "1")
    assert compile_in(second) == (False, "1")
    write_files(first, {"inner.h": "#define ANSWER 2\n"})
    assert compile_in(second) == (True, "2")


def test_the_depfile_is_gccs(project):
    lay_out(project.folder, "#include <stdint.h>", "int answer() { return 1; }")
    for flag in "-MD", "-MMD":
        project.compile(flag, "-MF", "ours.d")
        run("g++", *FLAGS, flag, "-MF", "gcc.d", "-c", "main.cpp", cwd=project.folder)
        ours, gccs = ((project.folder / name).read_text().split() for name in ("ours.d", "gcc.d"))
        assert set(ours) - {"\\"} == set(gccs) - {"\\"}


def test_verify_holds_the_text_against_gccs(project):
    lay_out(project.folder, "", "#ifdef SECRET\nint secret;\n#endif\nint answer() { return 1; }")
    project.compile(options=["--verify"])
    project.wrap('$(case "$*" in *main.cpp*) echo -DSECRET;; esac)')
    said = project.compile(options=["--verify"], status=1).stderr
    assert "gcc preprocesses it otherwise" in said
    assert "int secret;" in said
