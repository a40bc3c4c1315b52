"""The matrix's `test` step."""

import os
import textwrap
from pathlib import Path

import pytest
from support import write_files
from support.extensions import demo
from support.packages import VERSION, package, reporter, seen_by

EXTRA = 'Provides-Extra: more\nRequires-Dist: alpha; extra == "more"\n'
# Prints the packages that are installed where it runs.
LISTING = """
    import importlib.metadata, probe
    assert "site-packages" in probe.__file__
    print("installed:", *sorted(d.name for d in importlib.metadata.distributions()), end=".\\n")
"""


@pytest.fixture
def check(warpwheel, project, tmp_path):
    """Builds a project with these lines in its matrix table. Gives the messages and the logs."""
    for name in ("alpha", "beta", "gamma"):
        package(tmp_path / "links", name, name)

    def build_and_test(lines, files=None, *, status=0, env=None):
        table = f'[tool.warpwheel.matrix]\npython = ["{VERSION}"]\nfind-links = ["../links"]\n'
        own = reporter(headers=EXTRA, tables=table + textwrap.dedent(lines))
        decoy = {"probe/__init__.py": "raise SystemExit('the sources were imported')"}
        folder = project({**own, **decoy, "tests/list.py": LISTING, **(files or {})}, "a project")
        said = warpwheel("build", folder, status=status, env=env).stderr
        return said + "".join(log.read_text() for log in folder.glob("build/**/*.log"))

    build_and_test.folder = tmp_path / "a project"
    return build_and_test


@pytest.mark.parametrize("installer", ["uv", "pip"])
def test_the_environment_has_the_wheel_and_what_is_named(check, installer):
    lines = """
        test = { command = "python tests/list.py", extras = ["more"], groups = ["Test_Tools"] }
        [dependency-groups]
        test-tools = ["beta", { include-group = "base" }]
        base = ["gamma", "absent; python_version < '3'"]
        unused = [1]
    """
    said = check(lines, env={"WARPWHEEL_INSTALLER": installer})
    assert "installed: alpha beta gamma probe." in said


def test_the_environment_is_clean_and_is_removed(check):
    lines = """test = ["python -c 'import probe'", "python {project}/tests/list.py"]"""
    assert "installed: probe." in check(lines, env={"PYTHONPATH": check.folder})
    assert not list(Path(os.environ["WARPWHEEL_HOME"]).glob("environments/.*"))


def test_a_failing_command_fails_the_build_and_stops_the_rest(check):
    lines = """test = ["python -c 'raise SystemExit(6 * 7)'", "python tests/list.py"]"""
    said = check(lines, status=1)
    assert "exited with status 42" in said
    assert "installed:" not in said


def test_a_command_that_names_what_the_cell_lacks_is_left_out(check):
    said = check("""backends = ["none"]\ntest = ["false {cuda.major}", "python tests/list.py"]""")
    assert "not running `false {cuda.major}`" in said
    assert "installed: probe." in said


def test_a_pytest_from_another_environment_is_not_taken(check):
    said = check('test = "pytest tests"', {"tests/test_x.py": "def test_x(): pass"}, status=1)
    assert "the test environment has no `pytest`" in said


def test_extensions_are_built_against_the_wheel_and_left(check):
    extension = reporter(name="client", requires=["probe", "beta"])
    files = {f"tests/client/{name}": text for name, text in extension.items()}
    files |= {f"tests/native/{name}": text for name, text in demo().items()}
    files["tests/run.py"] = """
        import client, demo, os, sys
        os.mkdir("out")
        open("out/report.txt", "w").write(f"{demo.answer()} {os.path.basename(sys.argv[1])}")
    """
    lines = """
        [tool.warpwheel.matrix.test]
        command = "python tests/run.py {wheel}"
        extensions = ["tests/client", "tests/native"]
        artifacts = ["out/*.txt"]
    """
    check(lines, files)
    (report,) = check.folder.glob("dist/**/out/report.txt")
    assert report.read_text() == "42 probe-1.0-py3-none-any.whl"
    left = report.parents[1]
    assert sorted(path.name.split("-")[0] for path in left.glob("*.whl")) == ["client", "demo"]
    client = next(left.glob("client-*.whl"))
    copy = write_files(check.folder / "copy", {f"dist/{client.name}": client.read_bytes()})
    assert seen_by(copy, "client")["beta"] == "beta"


@pytest.mark.parametrize(
    ("lines", "message"),
    [
        ('test = { artifacts = ["*.xml"] }', "`*.xml` in `artifacts` matches no file"),
        ('test = { sources = ["checks"] }', "`checks` in `sources` matches no file"),
        ('test = { extras = ["moor"] }', "the wheel has no extra `moor`"),
        ('test = { groups = ["x"] }', "there is no dependency group `x`"),
        (
            'test = { groups = ["a"] }\n[dependency-groups]\n'
            'a = [{ include-group = "b" }]\nb = [{ include-group = "A" }]',
            "include each other: a -> b -> a",
        ),
    ],
)
def test_what_is_missing_is_named(check, lines, message):
    assert message in check(lines, status=1)


@pytest.mark.parametrize(
    ("lines", "message"),
    [
        ('test = "a && b"', "`&&` needs a shell"),
        ('test = "a \'b"', "unclosed quote"),
        ('test = "a {whele}"', "did you mean `{wheel}`?"),
        ('test = { commands = "a" }', "did you mean `command`?"),
        ('test = { artifacts = ["../x"] }', "leads out of its folder"),
        ('test = { requires = ["--index-url=x"] }', "--index-url=x"),
    ],
)
def test_a_bad_table_is_refused_before_building(check, lines, message):
    said = check(lines, status=2)
    assert message in said and "pyproject.toml:" in said
    assert not (check.folder / "dist").exists()
