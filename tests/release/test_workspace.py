"""Several projects from one command."""

import json
import sys

import pytest
from support import write_files
from support.extensions import cuda_demo, demo
from support.matrices import names_in, scripted, seen_in, stand_in_toolkits
from support.packages import TAG, VERSION, package, reporter

MATRIX = "[tool.warpwheel.matrix]\n"
FLIT = '[build-system]\nrequires = []\nbuild-backend = "flit_core.buildapi"\n[project]\n'


@pytest.fixture
def workspace(project):
    def write(members, table=""):
        root = f"[tool.warpwheel.workspace]\nmembers = {json.dumps(list(members))}\n{table}"
        folder = project({"pyproject.toml": root})
        for name, files in members.items():
            write_files(folder / name, files)
        return folder

    return write


def pure(name, *dependencies):
    table = f'name = "{name}"\nversion = "1"\ndependencies = {json.dumps(dependencies)}\n'
    return {"pyproject.toml": FLIT + table}


def test_members_are_ordered_and_inherit_the_matrix(builder, workspace):
    members = {
        "meta": pure("meta", "Part.Core"),
        "core": scripted(MATRIX + "merge = true", name="part-core", requires=["part_bindings"]),
        "bindings": scripted(MATRIX + 'cuda = ["13.1"]', name="part-bindings"),
    }
    folder = workspace(members, MATRIX + 'python = ["3.12"]\ncuda = ["12.9", "13.0"]')
    cells = builder.cells(folder)
    assert [(name, cell["group"], cell["sees"]) for name, cell in cells.items()] == [
        ("part-bindings-cp312-cu13.1", "cu13.1", []),
        ("part-core-cp312-cu12.9", "cu12.9", []),
        ("part-core-cp312-cu13.0", "cu13.0", ["part-bindings-cp312-cu13.1"]),
        ("meta-cp312", "cu13.0", ["part-core-cp312-cu13.0", "part-bindings-cp312-cu13.1"]),
    ]


def test_a_member_drops_the_axes_that_it_has_no_use_for(builder, workspace):
    root = MATRIX + 'cuda = ["12.9", "13.0"]\nmerge = true'
    assert list(builder.cells(workspace({"a": demo()}, root))) == ["demo"]
    assert list(builder.cells(workspace({"b": cuda_demo()}, root))) == [
        "demo-cu12.9",
        "demo-cu13.0",
    ]


def test_only_a_cycle_of_build_requirements_is_an_error(builder, warpwheel, workspace):
    folder = workspace({"a": pure("a", "b"), "b": pure("b", "a")})
    assert builder.plan(folder)["members"] == ["a", "b"]
    folder = workspace(
        {"a": scripted(name="a", requires=["b"]), "b": scripted(name="b", requires=["a"])}
    )
    assert "`a` needs `b`" in warpwheel("plan", folder, status=2).stderr


@pytest.mark.parametrize(
    ("table", "message"),
    [
        ('members = ["absent"]', "pyproject.toml:2:12: `absent` names no folder"),
        ('member = ["a"]', "did you mean `members`?"),
        ("", "needs `members`"),
        ('members = ["*"]', "are both named `same`"),
    ],
)
def test_a_fault_in_the_table(warpwheel, project, table, message):
    folder = project({"pyproject.toml": "[tool.warpwheel.workspace]\n" + table})
    for name in "ab":
        write_files(folder / name, pure("same"))
    assert message in warpwheel("build", folder, status=2).stderr


@pytest.mark.parametrize("python", [VERSION, sys.executable])
def test_a_member_is_built_against_the_fresh_wheel(builder, workspace, python):
    members = {
        "b": scripted(name="partb", requires=["parta"]),
        "a": scripted(name="parta", kind="pure"),
        "c": scripted(name="partc", asks=["partb"]),
    }
    folder = workspace(members)
    for edition in ("EDITION = 1\n", "EDITION = 2\n"):
        (folder / "a/module.py").write_text(edition)
        builder(folder, "--python", python)
        assert seen_in(builder.wheels[1])["packages"]["parta"].startswith(edition)
        assert "partb" in seen_in(builder.wheels[2])["packages"]
    assert set(builder(folder, "--python", python).values()) == {"up to date"}
    assert builder.ran == []


def test_the_previous_major_comes_from_what_before_fetches(builder, workspace, tmp_path):
    package(tmp_path / "branch", "partbindings", "ready-made")
    old, new = json.loads(stand_in_toolkits(tmp_path, "12.9", "13.0"))
    core = f"""
        [tool.warpwheel]
        local-version = "cu{{cuda.major}}"
        [tool.warpwheel.matrix]
        cuda = {json.dumps([old, new])}
        before = "test {{cuda.major}} = 13 || cp -r ../../branch ../cu{{cuda.major}}"
        find-links = ["../cu{{cuda.major}}"]
    """
    members = {
        "bindings": scripted(name="partbindings"),
        "core": scripted(core, name="core", requires=["partbindings"]),
    }
    root = f'{MATRIX}python = ["{VERSION}"]\ncuda = ["{new}"]\nenv.TOLD_MAJOR = "{{cuda.major}}"'
    builder(workspace(members, root), "--arch", "8.0")
    previous, current = (seen_in(wheel) for wheel in builder.wheels[1:])
    assert "ready-made" in previous["packages"]["partbindings"]
    assert previous["env"] == {"TOLD_MAJOR": "12"}
    assert "MAJOR = '13'" in current["packages"]["partbindings"]


def test_a_member_with_a_version_for_each_major_stays_unmerged(builder, workspace, tmp_path):
    bindings = scripted(name="partbindings", version="MAJOR.0")
    bindings["pyproject.toml"] = scripted(name="partbindings", version=None)["pyproject.toml"]
    roots = stand_in_toolkits(tmp_path, "12.9", "13.0")
    root = f'{MATRIX}cuda = {roots}\nenv.TOLD_MAJOR = "{{cuda.major}}"'
    folder = workspace({"bindings": bindings, "core": scripted(name="core")}, root)
    builder(folder, "--merge")
    assert [name.split("-cp")[0] for name in names_in(folder / "dist")] == [
        "core-1.0",
        "partbindings-12.0",
        "partbindings-13.0",
    ]


def test_a_failure_stops_only_those_that_need_it(builder, workspace):
    members = {
        "a": scripted(name="parta"),
        "b": scripted(name="partb", requires=["parta"]),
        "c": scripted(name="partc"),
    }
    builder.switch_for("parta").touch()
    assert builder(workspace(members), status=1) == {
        "build parta": "failed",
        "build partb": "skipped",
        "build partc": "built",
    }


def chain(first):
    """`c` requires `b`, which requires `a`, by their wheels alone. `d` stands apart."""
    return {
        "a": first,
        "b": reporter(name="partb", headers="Requires-Dist: parta\n"),
        "c": reporter(name="partc", headers="Requires-Dist: PartB>=1\n"),
        "d": reporter(name="partd"),
    }


def projects_in(folder):
    return [name.split("-")[0] for name in names_in(folder / "dist")]


def test_a_failed_test_holds_back_the_members_that_depend_on_it(builder, workspace):
    test = MATRIX + "test = \"python -c 'import parta; assert parta.EDITION == 1'\""
    members = chain(scripted(test, name="parta"))
    folder = workspace(members | {"e": scripted(name="parte", requires=["parta"])})
    builder(folder)
    assert projects_in(folder) == ["parta", "partb", "partc", "partd", "parte"]

    (folder / "a/module.py").write_text("EDITION = 2\n")
    results = builder(folder, status=1)
    assert projects_in(folder) == ["partd"]
    assert [step for step, result in results.items() if result in ("failed", "skipped")] == [
        "test parta",
        "output partb",
        "output partc",
        "output parte",
    ]
    assert "output partc: it needs partb, whose wheel is held back" in builder.said
    assert builder.steps["output partc"]["wheel"] in builder.said

    (folder / "a/module.py").write_text("EDITION = 1\n")
    builder(folder)
    assert len(projects_in(folder)) == 5


FAILS = MATRIX + "test = \"python -c 'exit(1)'\""


def test_a_failed_test_holds_back_members_that_were_built_earlier(builder, workspace):
    members = dict(reversed(chain(scripted(FAILS, name="parta")).items()))
    for files in members.values():  # so that only the wheels tell who requires whom
        script = files["backend.py"]
        files["backend.py"] = script.replace("parta\\n", "pa' 'rta\\n").replace("PartB", "Pa' 'rtB")
    folder = workspace(members)
    assert builder.plan(folder)["members"] == ["partd", "partc", "partb", "parta"]
    builder(folder, status=1)
    assert projects_in(folder) == ["partd"]


def test_a_failed_test_under_one_major_holds_back_a_member_for_all(builder, workspace, tmp_path):
    core = f"""
        [tool.warpwheel]
        local-version = "cu{{cuda.major}}"
        [tool.warpwheel.matrix]
        cuda = {stand_in_toolkits(tmp_path, "12.9", "13.0")}
        test = "python -c 'assert {{cuda.major}} == 13'"
    """
    members = chain(scripted(core, name="parta"))
    folder = workspace(members)
    assert builder(folder, status=1)["test parta-cu13.0"] == "passed"
    assert projects_in(folder) == ["parta", "partd"]


def test_only_lets_out_no_member_that_was_held_back(builder, workspace):
    folder = workspace(chain(scripted(FAILS, name="parta")))
    builder(folder, status=1)
    assert builder(folder, "--only", "partb", status=1)["output partb"] == "skipped"
    assert projects_in(folder) == ["partd"]


def test_a_failed_build_holds_back_the_members_that_run_with_it(builder, workspace):
    folder = workspace(chain(scripted(name="parta")))
    builder.switch_for("parta").touch()
    builder(folder, status=1)
    assert projects_in(folder) == ["partd"]


def test_a_member_comes_after_one_that_its_backend_asks_for(builder, workspace):
    core = reporter(name="part-core", asks=["part.bindings==1.*"])
    members = {"meta": pure("part", "part-core"), "core": core, "bindings": pure("part-bindings")}
    assert builder.plan(workspace(members))["members"] == ["part-bindings", "part-core", "part"]


def test_only_builds_what_a_cell_needs_and_leaves_it_out_of_the_output(builder, workspace):
    members = {name: scripted(name=f"part{name}") for name in "abc"}
    folder = workspace(members, f'{MATRIX}python = ["{VERSION}"]')
    builder(folder, "--only", "partb")
    assert builder.ran == [f"parta-{TAG}", f"partb-{TAG}"]
    assert projects_in(folder) == ["partb"]


def test_each_member_gives_an_sdist(warpwheel, workspace):
    other = demo()
    other["pyproject.toml"] = other["pyproject.toml"].replace('name = "demo"', 'name = "other"')
    folder = workspace({"a": demo(), "b": other | {"other/__init__.py": ""}})
    assert warpwheel("build", folder, "--sdist").stdout.split() == [
        str(folder / "dist" / name) for name in ("demo-1.0.tar.gz", "other-1.0.tar.gz")
    ]
