"""A pyproject.toml as people really save it, and names that must stay text wherever they go."""

import json
import textwrap
from pathlib import Path

import pytest
from support import run, write_files
from support.extensions import answer_of, demo, pyproject
from support.wheels import link, make_wheel, read_wheel

CLEAN = textwrap.dedent('''\
    [build-system]
    requires = ["warpwheel"]
    build-backend = "warpwheel"

    [project]
    name = "demo"
    version = "1.10"
    description = "Café opérations"
    readme = { content-type = "text/plain", text = """one
    two""" }
    requires-python = ">=3.10"
    dependencies = ["numpy"]

    [[tool.warpwheel.extension]]
    name = "demo._core"
    sources = ["csrc/*.c"]
    abi3 = "3.10"
    c-flags = ["-DANSWER=7", "-O1"]
''')
# What a shell, Ninja, CMake or a terminal would act on.
ACTIVE = "$(touch hit) `touch hit` ${HOME} $in 'a' \"b\" ]] ]=] #c &d |e %s é"


@pytest.fixture
def build_from(warpwheel, project):
    def build(saved, **options):
        return warpwheel("build", project(demo(files={"pyproject.toml": saved})), **options)

    return build


def test_other_spellings_give_the_same_wheel(build_from):
    def wheel(text):
        path = Path(build_from(text.encode()).stdout.strip())
        return path.name, path.read_bytes()

    expected = wheel(CLEAN)
    spellings = {
        "a byte-order mark": "\ufeff" + CLEAN,
        "CRLF": CLEAN.replace("\n", "\r\n"),
        "both, and no last newline": "\ufeff" + CLEAN.strip().replace("\n", "\r\n"),
        "tabs": CLEAN.replace(" = ", "\t=\t").replace("\nname", "\n\tname"),
        "accents in comments": "# Ångström, 速い\n" + CLEAN.replace("é", "\\u00e9"),
        "bare numbers": CLEAN.replace('"3.10"', "3.10").replace('"1.10"', "1.10"),
        "strings for lists": CLEAN.replace('", "-O1', " -O1").replace('["', '"').replace('"]', '"'),
    }
    assert [how for how, text in spellings.items() if wheel(text) != expected] == []


@pytest.mark.parametrize(
    ("saved", "cause"),
    [
        (CLEAN.encode("utf-16"), "UTF-16"),
        (CLEAN.encode("cp1252"), "pyproject.toml:8:1: this line is not UTF-8"),
        (CLEAN.replace("c-flags", "c_flags"), "did you mean `c-flags`"),
        (CLEAN.replace("requires-python", "requires_python"), "did you mean `requires-python`"),
        (CLEAN.replace("build-backend", "build_backend"), "did you mean `build-backend`"),
        (CLEAN.replace("build-system", "build_system"), "did you mean `build-system`"),
        (CLEAN + 'defines = "A=1, B=2"', 'make a list: `["A=1", "B=2"]`'),
        (CLEAN.replace("numpy", f"a; {'(' * 65}os_name == 'nt'{')' * 65}"), "limit of 64"),
        (CLEAN.replace("content-type", "content_type"), "did you mean `content-type`"),
        (CLEAN.replace('">=3.10"', "3.10"), ">=3.10"),
        (CLEAN.replace('"demo"', "“demo”"), "typographic quote"),
        (CLEAN.replace("abi3 =", "abi3\u00a0="), "U+00A0"),
        (CLEAN.replace("\n", "\r"), "carriage return"),
        (CLEAN.replace("csrc/*.c", "csrc\\module.c"), "for a backslash"),
    ],
    ids=lambda value: value if len(value) < 50 else "",
)
def test_the_cause_is_named(build_from, saved, cause):
    assert (
        cause in build_from(saved if isinstance(saved, bytes) else saved.encode(), status=2).stderr
    )


def literal(text):
    """As a string of TOML or C."""
    return json.dumps(text, ensure_ascii=False)


@pytest.mark.parametrize(
    ("key", "text", "items"),
    [
        ("sdist-exclude", "*.key, *.txt", ["*.key", "*.txt"]),
        ("exclude", "*.key,*.txt", ["*.key", "*.txt"]),
        ("exclude", "*.key absent", ["*.key", "absent"]),
        ("exclude", "a.key b.txt", ["a.key", "b.txt"]),
        ("exclude", "csrc demo", ["csrc", "demo"]),
        ("exclude", "my notes, other", ["my notes", "other"]),
        ("exclude", "  *.key\n  my notes\n", ["*.key", "my notes"]),
        ("include", "*.json *.txt", ["*.json", "*.txt"]),
        ("matrix.test.artifacts", "*.xml, *.log", ["*.xml", "*.log"]),
        ("matrix.exclude", "cp310-*, cp312-*-cu12.8", ["cp310-*", "cp312-*-cu12.8"]),
        ("matrix.github.branches", "main dev", ["main", "dev"]),
        ("matrix.runners", "self-hosted, big", ["self-hosted", "big"]),
        ("matrix.python", "3.10 3.12", ["3.10", "3.12"]),
    ],
)
def test_several_items_in_one_string_are_refused(warpwheel, project, key, text, items):
    folder = project(demo(before=f"[tool.warpwheel]\n{key} = {literal(text)}"))
    assert f"make a list: `{literal(items)}`" in warpwheel("plan", folder, status=2).stderr


@pytest.mark.parametrize(
    "line",
    [
        'exclude = "my notes.txt"',
        'exclude = "* copy.txt"',
        'exclude = "v1.2 notes/"',
        'exclude = "a, b.txt"',
        'exclude = ["c, d.txt"]',
        'exclude = "*[, ]*.txt"',
        'defaults.include-dirs = "C:/Program Files/Some.Kit 2/include"',
        'defaults.link-flags = "-Wl,a,b -Wl,c"',
        "defaults.defines = \"LIST=1,2 COMMA=, 'PAIR=1, 2' LAST\"",
        'matrix.runners = "big machine"',
    ],
)
def test_one_item_may_hold_spaces_and_commas(warpwheel, project, line):
    files = {"demo/a, b.txt": ""}
    warpwheel("plan", project(demo(files=files, before=f"[tool.warpwheel]\n{line}")))


def test_names_and_defines_pass_through_ninja(warpwheel, project, tmp_path):
    name = "$(touch hit) `touch hit`; $in 'a' #c &d |e %s é"
    code = f"long answer(void) {{ return !__builtin_strcmp(TEXT, {literal(ACTIVE)}); }}"
    files = {"csrc/answer.c": None, f"csrc/{name}.c": code}
    folder = project(demo(f"defines = [{literal('TEXT=' + literal(ACTIVE))}]", files), name=name)
    assert answer_of(warpwheel("build", folder).stdout.strip()) == 1
    assert not list(tmp_path.rglob("hit"))


def test_values_pass_through_cmake(warpwheel, project, tmp_path):
    script = """
        cmake_minimum_required(VERSION 3.18)
        project(demo NONE)
        file(WRITE ${CMAKE_BINARY_DIR}/value.txt "${VALUE}")
        install(FILES ${CMAKE_BINARY_DIR}/value.txt DESTINATION demo)
    """
    table = f"[[tool.warpwheel.cmake]]\ndefine.VALUE = {literal(ACTIVE + '; x')}"
    files = {"pyproject.toml": pyproject(table), "CMakeLists.txt": script, "demo/__init__.py": ""}
    members = read_wheel(warpwheel("build", project(files)).stdout.strip())
    assert members["demo/value.txt"].decode() == ACTIVE + "; x"
    assert not list(tmp_path.rglob("hit"))


def test_a_path_passes_through_shell_output(warpwheel, venv, tmp_path):
    environment = venv()
    site = write_files(tmp_path / ACTIVE, {"pybind11/include/pybind11/pybind11.h": ""})
    write_files(site, {"pybind11/__init__.py": ""})
    (environment.site_packages / "odd.pth").write_text(f"{site}\n")
    printed = warpwheel("flags", "pybind11", "--python", environment.python).stdout
    script = 'eval "$1"; eval "set -- $WARPWHEEL_CXXFLAGS"; printf "%s\\n" "$@"'
    words = run("sh", "-c", script, "sh", printed, cwd=tmp_path).stdout.splitlines()
    assert any(word.endswith(f"{site}/pybind11/include") for word in words)
    assert not list(tmp_path.rglob("hit"))


@pytest.mark.parametrize("command", ["inspect", "check", "repair", "unpack", "retag"])
def test_a_wheel_cannot_drive_the_terminal(warpwheel, tmp_path, command):
    escape = "\x1b]0;title\x07\x1b[2J\u009b31m"
    needed = link(tmp_path / f"lib{escape}.so", "")
    files = {f"demo/{escape}.so": link(tmp_path / "a.so", "", needed, f"-Wl,-rpath,/{escape}")}
    metadata = f"Summary: {escape}\nRequires-Dist: {escape}\n"
    wheel = make_wheel(tmp_path, files, metadata=metadata, record=lambda r: r.split("\n", 1)[1])
    result = warpwheel(command, wheel, "-v", status=None, cwd=tmp_path)
    shown = result.stdout + result.stderr
    assert "\\x1b" in shown
    assert not set(shown) & set("\x1b\x07\u009b")


@pytest.mark.parametrize(
    "key",
    ["description = {}", "keywords = [{}]", "urls.a = {}", 'urls.{} = "a"', "classifiers = {}"],
)
def test_metadata_cannot_add_a_field(warpwheel, project, key):
    text = pyproject(key.format(literal("a\nRequires-Dist: b")))
    assert "one line" in warpwheel("build", project({"pyproject.toml": text}), status=2).stderr
