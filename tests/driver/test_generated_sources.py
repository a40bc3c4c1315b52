"""Sources that a build makes itself: by a project's generators, and by Cython."""

import re
import socket
import sys
import tarfile
from pathlib import Path

import pytest
from support import gpu_images, run, warpwheel_program, wheel_names, write_files
from support.extensions import (
    KERNEL_CU,
    answer_from,
    answer_of,
    built_sources,
    call_hook,
    demo,
    module_of,
    pyproject,
    unpack,
)

GENERATOR = """
    [[tool.warpwheel.generate]]
    command = "{python} tools/gen.py {generated}"
    inputs = ["terms/*.txt"]
    outputs = ["{generated}/terms/*.c", "{generated}/sum.h"]
"""
SCRIPT = """
    import os, sys
    from pathlib import Path
    from factor import FACTOR
    out, terms = Path(sys.argv[1]), sorted(Path("terms").glob("*.txt"))
    for term in terms:
        value = int(term.read_text()) * FACTOR + int(os.environ.get("EXTRA", 0))
        (out / f"terms/{term.stem}.c").write_text(f"long {term.stem} = {value};")
    names = [term.stem for term in terms]
    (out / "sum.h").write_text(f"extern long {','.join(names)};\\n#define SUM {'+'.join(names)}\\n")
"""


def generating(generator=GENERATOR, files=None):
    extension = """
        [[tool.warpwheel.extension]]
        name = "demo._core"
        sources = ["csrc/*.c", "{generated}/**/*.c*"]
    """
    own = {
        "pyproject.toml": pyproject(generator, extension),
        "csrc/answer.c": '#include "sum.h"\nlong answer(void) { return SUM; }\n',
        "tools/gen.py": SCRIPT,
        "tools/factor.py": "FACTOR = 1\n",
        "terms/a.txt": "40",
        "terms/b.txt": "2",
    }
    return demo(files={**own, **(files or {})})


@pytest.fixture
def build(warpwheel):
    def built(folder, *flags, **options):
        result = warpwheel("build", folder, "--python", sys.executable, *flags, **options)
        result.wheel = Path(result.stdout.strip())
        result.generated = re.findall(r"Generated (.*)", result.stderr)
        return result

    return built


def test_a_generator_runs_again_for_any_change_and_only_then(build, project):
    folder = project(generating(), name="my [1] project")
    assert answer_of(build(folder).wheel) == 42
    again = build(folder)
    assert (again.generated, built_sources(again)) == ([], [])

    edited = build(write_files(folder, {"terms/b.txt": "3"}))
    assert answer_of(edited.wheel) == 43
    assert [Path(source).name for source in built_sources(edited)] == ["b.c"]
    assert answer_of(build(write_files(folder, {"terms/c.txt": "7"})).wheel) == 50
    (folder / "terms/a.txt").unlink()
    assert answer_of(build(folder).wheel) == 10
    assert not list(folder.glob("build/**/a.c"))

    # Neither this module nor this variable is declared.
    assert answer_of(build(write_files(folder, {"tools/factor.py": "FACTOR = 2\n"})).wheel) == 20
    assert answer_of(build(folder, env={"EXTRA": "1"}).wheel) == 22
    assert answer_of(build(folder).wheel) == 20
    next(folder.glob("build/**/c.c")).write_text("long c = 0;")
    assert answer_of(build(folder).wheel) == 20
    assert build(folder, "--no-cache").generated == ["`terms/*.c`, `sum.h`"]
    assert not (folder / "tools/__pycache__").exists()


@pytest.mark.parametrize(
    "command",
    [
        "sh tools/gen.sh",
        "{python} gen.py",
    ],
)
def test_a_generator_follows_what_its_programs_read(command, build, project):
    generator = f"""
        [[tool.warpwheel.generate]]
        command = '''{command} {{generated}}/sum.h'''
        inputs = "terms/a.txt"
        outputs = "{{generated}}/sum.h"
    """
    files = {
        "tools/gen.sh": 'echo "#define SUM $(cat terms/a.txt ../more/*)" | tr "\\n" " " > "$1"',
        "gen.py": "import subprocess, sys; subprocess.run(['sh', 'tools/gen.sh', sys.argv[1]])",
        "../more/one": "+1",
    }
    folder = project(generating(generator, files))
    assert answer_of(build(folder).wheel) == 41
    assert build(folder).generated == []
    assert answer_of(build(write_files(folder, {"../more/one": "+2"})).wheel) == 42
    assert answer_of(build(write_files(folder, {"../more/two": "+5"})).wheel) == 47


def test_a_generator_that_asks_a_server_runs_each_time(build, project):
    with socket.create_server(("127.0.0.1", 0)) as server:
        ask = f"import socket; socket.create_connection({server.getsockname()})\n"
        folder = project(generating(files={"tools/factor.py": ask + "FACTOR = 1\n"}))
        build(folder)
        again = build(folder)
    assert (len(again.generated), built_sources(again)) == (1, [])


def test_a_generator_that_asks_a_local_server_runs_each_time(build, project):
    ask = "import socket; socket.socket(socket.AF_UNIX).connect_ex('daemon')\n"
    folder = project(generating(files={"tools/factor.py": ask + "FACTOR = 1\n"}))
    build(folder)
    assert len(build(folder).generated) == 1


def test_a_generator_that_cannot_be_traced_runs_each_time(project):
    """A process has one tracer at most."""
    folder = project(generating())
    command = ["strace", "-fqq", "-etrace=none", "-esignal=none", warpwheel_program(), "build"]
    for _ in range(2):
        assert "Generated" in run(*command, folder, "--python", sys.executable).stderr


def test_a_generator_may_write_in_the_project(build, project):
    generator = """
        [[tool.warpwheel.generate]]
        command = ["sh", "tools/gen.sh", "{generated}/sum.h"]
        outputs = "{generated}/sum.h"
    """
    script = 'echo ran >> runs.txt; echo "#define SUM $(cat terms/a.txt)" > "$1"'
    folder = project(generating(generator, {"tools/gen.sh": script}))
    assert answer_of(build(folder).wheel) == 40
    assert build(folder).generated == []
    assert answer_of(build(write_files(folder, {"terms/a.txt": "41"})).wheel) == 41


def test_generators_feed_each_other_and_one_that_is_off_leaves_nothing(build, project):
    generators = """
        [tool.warpwheel.options]
        extra = true
        [[tool.warpwheel.generate]]
        command = ["sh", "tools/slow.sh", "{generated}/first.txt"]
        outputs = "{generated}/first.txt"
        [[tool.warpwheel.generate]]
        command = ["cp", "{generated}/first.txt", "{generated}/sum.h"]
        inputs = "{generated}/first.txt"
        outputs = "{generated}/sum.h"
        [[tool.warpwheel.generate]]
        if = "extra"
        command = ["sh", "-c", "echo 'long extra = 2;' > $0", "{generated}/extra.c"]
        outputs = "{generated}/extra.c"
    """
    script = 'sleep 0.2; printf "long extra __attribute__((weak));\\n#define SUM {}+extra\\n" > $1'
    folder = project(generating(generators, {"tools/slow.sh": script.format(40)}))
    assert answer_of(build(folder, "-j", "2").wheel) == 42
    assert answer_of(build(folder, "-C", "extra=off").wheel) == 40
    assert answer_of(build(write_files(folder, {"tools/slow.sh": script.format(5)})).wheel) == 7


def test_the_sdist_has_a_generators_inputs_and_not_its_outputs(build, project):
    excluding = '[tool.warpwheel]\nexclude = ["*.txt", "gen.py"]\n' + GENERATOR
    folder = project(generating(excluding, {".gitignore": "/terms/\n"}))
    first = build(folder).wheel.read_bytes()
    sdist = build(folder, "--sdist").wheel
    with tarfile.open(sdist) as archive:
        names = {name.partition("/")[2] for name in archive.getnames()}
    assert {"terms/a.txt", "terms/b.txt", "tools/gen.py"} <= names
    assert not [name for name in names if "sum.h" in name or "generated" in name]
    assert build(sdist, "-o", folder / "again").wheel.read_bytes() == first


def test_a_generated_kernel_implies_cuda(build, project):
    generator = """
        [[tool.warpwheel.generate]]
        command = "cp kernel.in {generated}/kernel.cu"
        outputs = "{generated}/kernel.cu"
    """
    folder = project(generating(generator, {"kernel.in": KERNEL_CU, "csrc/answer.c": None}))
    wheel = build(folder, "--arch", "8.0").wheel
    assert answer_of(wheel) == 42
    assert gpu_images(module_of(wheel)) == {"sm_80"}


@pytest.mark.parametrize(
    ("keys", "status", "said"),
    [
        ('outputs = "{generated}/a"', 2, "needs a `command`"),
        ('command = "true"', 2, "needs `outputs`"),
        ('command = "true"\noutputs = "csrc/a.c"', 2, "declare `{generated}/a.c`"),
        ('command = "true"\noutputs = "{generated}/../a"', 2, "is not in `{generated}`"),
        ('command = "echo > x"\noutputs = "{generated}/a"', 2, "no shell runs it"),
        ('command = "true"\noutput = "{generated}/a"', 2, "did you mean `outputs`?"),
        ('command = "true"\ninputs = "typo"\noutputs = "{generated}/a"', 2, "the input `typo`"),
        ('command = "true"\ninputs = "{generated}/*"\noutputs = "{generated}/a"', 2, "above it"),
        ('command = "no-such"\noutputs = "{generated}/a"', 1, "no program `no-such`"),
        ('command = "true"\noutputs = "{generated}/a"', 1, "did not write `build/"),
        ('command = "{python} -m nothing"\noutputs = "{generated}/a"', 1, "No module named"),
        (
            'command = "touch {generated}/a {generated}/b"\noutputs = "{generated}/a"',
            2,
            "wrote `b`",
        ),
        (
            'command = "true"\noutputs = "{generated}/a.c"\n[[tool.warpwheel.generate]]\n'
            'command = "true"\noutputs = "{generated}/*.c"',
            2,
            "declares one of these outputs too",
        ),
    ],
)
def test_a_faulty_generator_is_explained_each_time(build, project, keys, status, said):
    folder = project(demo(before=f"[[tool.warpwheel.generate]]\n{keys}"))
    for _ in range(2):
        assert said in build(folder, status=status).stderr


def cython_demo(source, keys="", files=None, before=""):
    extension = '[[tool.warpwheel.extension]]\nname = "demo._core"\nsources = ["demo/*.pyx"]'
    return {
        "pyproject.toml": pyproject(before, extension, keys, 'when.linux.c-flags = ["-O0"]'),
        "demo/__init__.py": "from demo._core import answer\n",
        "demo/_core.pyx": source,
        **(files or {}),
    }


def test_cython_sees_each_change_of_what_it_reads(build, project):
    source = """
        from terms cimport TERM
        cdef extern from "near.h":
            int NEAR
        def answer():
            return TERM + NEAR
    """
    files = {"late/terms.pxd": "cdef enum:\n    TERM = 40\n", "demo/near.h": "#define NEAR 2\n"}
    keys, before = (
        'include-dirs = ["early", "late"]',
        '[tool.warpwheel]\nexclude = ["*.px?", "*.pyx"]',
    )
    folder = project(cython_demo(source, keys, files, before))
    build(folder, "--inplace")
    assert answer_from(folder) == 42
    again = build(folder, "--inplace")
    assert (again.generated, built_sources(again)) == ([], [])
    build(write_files(folder, {"late/terms.pxd": "cdef enum:\n    TERM = 50\n"}), "--inplace")
    assert answer_from(folder) == 52
    build(write_files(folder, {"early/terms.pxd": "cdef enum:\n    TERM = 60\n"}), "--inplace")
    assert answer_from(folder) == 62

    wheel = build(build(folder, "--sdist").wheel, "-o", folder / "wheels").wheel
    assert answer_of(wheel) == 62
    assert not [name for name in wheel_names(wheel) if name.endswith((".c", ".pyx"))]
    assert b"/warpwheel" not in module_of(wheel).read_bytes()


def test_cython_finds_the_declarations_of_a_module_in_a_namespace_package(build, project):
    table = """
        [tool.warpwheel]
        packages = ["space"]
        [[tool.warpwheel.extension]]
        name = "space.demo._core"
        sources = ["space/demo/_core.pyx"]
        when.linux.c-flags = ["-O0"]
    """
    files = {
        "pyproject.toml": pyproject(table),
        "space/demo/__init__.py": "",
        "space/demo/_core.pxd": "ctypedef int number\n",
        "space/demo/_core.pyx": "cdef number value = 42\ndef answer(): return value\n",
    }
    folder = project(files)
    build(folder, "--inplace")
    code = "from space.demo._core import answer; print(answer())"
    assert run(sys.executable, "-c", code, cwd=folder).stdout == "42\n"

    too_deep = files["pyproject.toml"].replace('["space"]', '["space/demo"]')
    said = build(write_files(folder, {"pyproject.toml": too_deep})).stderr
    assert "to keep its namespace, list `space`" in said


def test_cython_follows_a_generated_file_that_it_includes(build, project):
    generator = """
        [[tool.warpwheel.generate]]
        command = "cp value.in {generated}/value.pxi"
        outputs = "{generated}/value.pxi"
    """
    source = 'include "value.pxi"\ndef answer(): return VALUE\n'
    folder = project(cython_demo(source, files={"value.in": "VALUE = 1\n"}, before=generator))
    assert answer_of(build(folder).wheel) == 1
    assert answer_of(build(write_files(folder, {"value.in": "VALUE = 2\n"})).wheel) == 2


def test_cython_makes_cxx_and_takes_flags(build, project):
    source = """
        # distutils: language = c++
        from libcpp.vector cimport vector
        def answer():
            cdef vector[int] values = [-85, 2]
            return -(values[0] // values[1])
    """
    keys = 'cython-flags = "-X cdivision=True"\ncxx-flags = "-O0"\nstubs = true'
    wheel = build(project(cython_demo(source, keys))).wheel
    assert answer_of(wheel) == 42
    assert "def answer(" in (unpack(wheel, wheel.parent / "x") / "demo/_core.pyi").read_text()


def test_faults_of_cython_sources(warpwheel, build, project, venv):
    folder = project(cython_demo("def answer(:\n"))
    said = build(folder, status=1).stderr
    assert "demo/_core.pyx:1:11" in said
    assert "cannot generate the C of `demo/_core.pyx`" in said

    bare = venv().python
    assert "pip install cython" in warpwheel("build", folder, "--python", bare, status=1).stderr
    assert (
        "cython>=3" in call_hook(warpwheel, bare, folder, "get_requires_for_build_wheel()").stdout
    )

    write_files(folder, {"demo/other.pyx": ""})
    assert "`demo/other.pyx` is a second Cython source" in build(folder, status=2).stderr


def test_assembly_goes_to_the_c_compiler(build, project):
    files = {
        "csrc/answer.c": "extern int one, two; long answer(void) { return one + two; }",
        "csrc/one.S": '#include "answer.h"\n.data\n.globl one\none: .long ANSWER\n',
        "csrc/two.s": '.data\n.globl two\ntwo: .incbin "two.bin"\n',
    }
    folder = project(demo(files=files))
    (folder / "two.bin").write_bytes(bytes(4))
    assert answer_of(build(folder).wheel) == 42
    assert "csrc/one.S" not in built_sources(build(folder))
    (folder / "two.bin").write_bytes((1).to_bytes(4, sys.byteorder))
    assert answer_of(build(folder).wheel) == 43
    assert answer_of(build(write_files(folder, {"csrc/answer.h": "#define ANSWER 1\n"})).wheel) == 2
