"""A typo ends a narrowed compile at once, and no other failure reaches the user from one."""

import platform
import re

import pytest
from support import find_program, run, write_files
from support.narrowing import FLAGS, lay_out
from support.specimens import NVCC

LIBRARY = """
    namespace lib { struct Box { int row; }; struct Unused { int spare; }; }
    struct Namesake { template <class T> T lib(); friend struct lib::Unused; };
    namespace ops { struct row {}; struct twice {}; }
    template <class Own> struct Holder {};
    inline int twice(int count) { return 2 * count; }"""
TYPOS = {
    "name": "return cuont;",
    "name that is a library's parameter": "return count;",
    "member": "lib::Box().rwo++;\nreturn lib::Box().rwo;",
    "member of a namespace": "return lib::twcie(1);",
    "type": "Boxx box; return 1;",
    "semicolon": "lib::Box box\nreturn 1;",
    "after names that unused classes have": "using Own = int;\nOwn n = twice(lib::Box().row)\nn++;",
    "operand": "return twice(1) + ;",
}
# Only the attribute's text names `target`, and narrowing does not read strings.
UNSEEN = 'extern "C" { static int target() { return 4; } }'
NEEDS_UNSEEN = 'int answer() __attribute__((alias("target")));'


class Compiler:
    """Notes each compile that fails, so each level that was tried in vain."""

    def __init__(self, warpwheel, folder, name="g++"):
        self.warpwheel, self.folder, self.name = warpwheel, folder, name
        note = f'echo failed >> "{folder}/failures"'
        script = f'#!/bin/sh\n"{find_program(name)}" "$@" || {{ {note}; exit 1; }}\n'
        write_files(folder, {f"bin/{name}": script})

    def run(self, library, program, *flags, status=1):
        lay_out(self.folder, library, program)
        (self.folder / "failures").write_text("")
        command = (self.folder / "bin" / self.name, *FLAGS, *flags, "-c", "main.cpp")
        return self.warpwheel("cc", "-v", "--", *command, cwd=self.folder, status=status).stderr

    @property
    def failures(self):
        return len((self.folder / "failures").read_text().split())

    def plain_errors(self):
        return errors(run(self.name, *FLAGS, "-c", "main.cpp", cwd=self.folder, status=1).stderr)


def errors(messages):
    """Without the guesses at what was meant, which come from the names that are left."""
    return re.findall(r"(?m)^(\S+?[:(]\d+)\S* error: (.*?)(?:; did you mean .*)?$", messages)


@pytest.mark.parametrize("name", ["g++", "clang++"])
@pytest.mark.parametrize("typo", TYPOS)
def test_a_typo_is_shown_from_the_first_level(warpwheel, tmp_path, name, typo):
    compiler = Compiler(warpwheel, tmp_path, name)
    shown = errors(compiler.run(LIBRARY, f"int answer() {{\n{TYPOS[typo]}\n}}"))
    assert compiler.failures == 1
    assert shown[0] == compiler.plain_errors()[0]


@pytest.mark.parametrize("head", ["", "template <class T = int>"])
@pytest.mark.parametrize("body", ["*out = cuont;", "*out = 1\nreturn;"])
def test_a_typo_in_a_kernel_is_shown_from_the_first_level(warpwheel, tmp_path, head, body):
    program = f"{head} __global__ void k(int *out) {{\n{body}\n}}\n"
    program += "int answer() { k<<<1, 1>>>(nullptr); return 1; }"
    lay_out(
        tmp_path, f"{LIBRARY}\n__device__ inline int idle() {{ return unseen; }}", program, "k.cu"
    )
    said = warpwheel("cc", "--", NVCC, *FLAGS, "-c", "k.cu", cwd=tmp_path, status=2).stderr
    assert errors(said)[0][0].startswith("k.cu(")
    assert "unseen" not in said


def test_coloured_errors_are_read_too(warpwheel, tmp_path):
    compiler = Compiler(warpwheel, tmp_path)
    assert "cuont" in compiler.run("", "int answer() { return cuont; }", "-fdiagnostics-color")
    assert compiler.failures == 1


@pytest.mark.skipif(platform.machine() != "x86_64", reason="gcc preprocesses on Arm")
@pytest.mark.parametrize(
    ("body", "line", "error"),
    [
        ("return twice((1);", 4, "this `(` is never closed"),
        ("if (1) {\nreturn 1;", 3, "this `{` is never closed"),
        ("return 1; }", 5, "this `}` closes nothing"),
    ],
)
def test_unpaired_brackets_need_no_compiler(warpwheel, tmp_path, body, line, error):
    compiler = Compiler(warpwheel, tmp_path)
    said = compiler.run(LIBRARY, f"int answer() {{\n{body}\n}}")
    assert errors(said) == [(f"main.cpp:{line}", error)]
    assert compiler.failures == 0
    assert compiler.plain_errors()


@pytest.mark.parametrize("body", ["return lib::Box().spare;", "return twice(lib::Box());"])
def test_an_error_that_a_library_could_mend_comes_from_the_untouched_text(
    warpwheel, tmp_path, body
):
    compiler = Compiler(warpwheel, tmp_path)
    said = compiler.run(LIBRARY, f"int answer() {{\n{body}\n}}")
    assert compiler.failures > 1
    assert errors(said) == compiler.plain_errors()


def test_a_missing_name_in_a_librarys_template_proves_nothing(warpwheel, tmp_path):
    compiler = Compiler(warpwheel, tmp_path)
    library = "template <class T> int ask(T thing) {\nreturn thing.hook();\n}"
    said = compiler.run(library, "struct Own {};\nint answer() { return ask(Own()); }")
    assert compiler.failures > 1
    assert errors(said) == compiler.plain_errors()


@pytest.mark.parametrize(
    "declaration",
    [
        "void take(struct Handle *);",
        "auto make() -> class Handle *;",
        "template <class> struct Of {}; void take(Of<union Handle>);",
        "struct Box { void take(struct Handle *); };",
    ],
)
@pytest.mark.parametrize("use", ["Handle *none;", "struct Own { Own(\nHandle *none); };"])
def test_a_class_that_is_declared_in_passing_is_no_typo(warpwheel, tmp_path, declaration, use):
    program = f"namespace lib {{\n{use}\n}}\nint answer() {{ return 1; }}"
    Compiler(warpwheel, tmp_path).run(f"namespace lib {{ {declaration} }}", program, status=0)
    run("g++", "main.o", "-o", "main", cwd=tmp_path)
    assert run(tmp_path / "main").stdout == "1"


@pytest.mark.parametrize("name", ["g++", "clang++"])
@pytest.mark.parametrize(
    ("library", "program", "lost"),
    [
        pytest.param(
            "struct Box {\nint fresh;\n};",
            """template <class T> int use(T box) {
            if constexpr (requires { box.fresh; }) return 1;
            else return box.retired; }
            int answer() { return use(Box()); }""",
            "int fresh;",
            id="branch for an older library",
        ),
        pytest.param(
            "struct Box {\nfriend int area(Box) { return 1; }\n};",
            "inline int answer() {\nreturn area(Box());\n}",
            "friend int area.*",
            id="hidden friend",
        ),
        pytest.param(
            'extern "C" { extern int first(int)\n, abs(int)\n; }',
            "int answer() {\nreturn abs(-1);\n}",
            ", abs(int)",
            id="second declarator",
        ),
        pytest.param(
            "struct Base {\nusing Tag = int;\n};\nnamespace far { using Tag = char; }\nint Tag;",
            "far::Tag other;\nstruct Own : Base { void f() {\nTag x;\n} };\nint answer();",
            "using Tag = int;",
            id="type that hides a variable",
        ),
        pytest.param(
            "struct Base {\nusing Tag = int;\n};\nnamespace far { using Tag = char; }",
            "far::Tag other;\nstruct Own : Base { Own(\nTag *none); };\nint answer();",
            "using Tag = int;",
            id="type with a namesake",
        ),
    ],
)
def test_a_fault_of_narrowing_is_no_typo(warpwheel, tmp_path, name, library, program, lost):
    """The compiler stands in for that fault: it takes one line out of narrowed text."""
    compiler = Compiler(warpwheel, tmp_path, name)
    script = tmp_path / "bin" / name
    spoil = f"""for word; do case $word in *.ii)
        [ ! -f "$word" ] || grep -q ballast999 "$word" || sed -i 's/^{lost}$//' "$word"
        esac; done"""
    script.write_text(script.read_text().replace("\n", f"\n{spoil}\n", 1))
    compiler.run(library, program, status=0)
    assert compiler.failures


def test_a_name_that_clang_predefines_is_no_typo(warpwheel, tmp_path):
    program = "#undef linux\nstatic int same(int first,\nint linux) { return 1; }\nint answer();"
    Compiler(warpwheel, tmp_path, "clang++").run("", program, "-std=gnu++20", status=0)


def test_errors_after_a_typo_are_held_back_if_narrowing_may_have_caused_them(warpwheel, tmp_path):
    program = "int first() { return cuont; }\nint answer() { return twice(lib::Box()); }"
    said = Compiler(warpwheel, tmp_path).run(LIBRARY, program)
    assert len(errors(said)) == 1
    assert "more errors may show" in said


def test_a_failed_level_is_tried_again_only_when_its_cause_may_be_gone(warpwheel, tmp_path):
    compiler = Compiler(warpwheel, tmp_path)
    compiler.run(UNSEEN, f"int edited() {{ return 1; }}\n{NEEDS_UNSEEN}", status=0)
    assert compiler.failures
    said = compiler.run(UNSEEN, f"int edited() {{\nreturn 2; }}\n{NEEDS_UNSEEN}", status=0)
    assert not compiler.failures
    assert "could not be narrowed" in said
    said = compiler.run(UNSEEN, "int edited() { return 2; }\nint answer() { return 4; }", status=0)
    assert "on the tight level" in said
