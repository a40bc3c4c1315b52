"""Settings for some cells alone, and the axes of ROCm and macOS."""

import json

import pytest
from support import only_wheel, wheel_names
from support.extensions import answer_of, demo
from support.machine import rocm
from support.matrices import scripted, seen_in, stand_in_toolkits
from support.packages import VERSION
from support.wheels import link

MATRIX = "[tool.warpwheel.matrix]\n"
LOCAL = '[tool.warpwheel]\nlocal-version = "cu{cuda.major}"\n'


def test_when_changes_the_cells_that_meet_it(builder, project, tmp_path):
    table = f"""
        cuda = {stand_in_toolkits(tmp_path, "12.9", "13.0")}
        env = {{ TOLD_KEPT = "all", TOLD_WHO = "all", TOLD_GONE = "all" }}
        before = "touch {tmp_path}/all-{{cuda.major}}"
        test = {{ command = "python -c 'raise SystemExit(1)'", artifacts = ["made"] }}
        when.windows.env.TOLD_KEPT = "windows"
        when."cuda<13".test = false
        [tool.warpwheel.matrix.when."linux & cuda>=13"]
        env = {{ TOLD_WHO = "new", TOLD_GONE = false }}
        config-settings.level = "{{cuda.major}}"
        before = "touch {tmp_path}/new"
        test.command = "python -c 'open(\\"made\\", \\"w\\")'"
    """
    results = builder(project(scripted(LOCAL + MATRIX + table)))
    assert results == {"build cu12.9": "built", "build cu13.0": "built", "test cu13.0": "passed"}
    old, new = map(seen_in, builder.wheels)
    assert old["env"] == {"TOLD_KEPT": "all", "TOLD_WHO": "all", "TOLD_GONE": "all"}
    assert new["env"] == {"TOLD_KEPT": "all", "TOLD_WHO": "new"}
    assert (old["settings"] or {}, new["settings"]) == ({}, {"level": "13"})
    assert [path.name for path in sorted(tmp_path.glob("[an][le]*"))] == ["all-12", "new"]
    assert builder.steps["test cu13.0"]["artifacts"][0].endswith("made")


def test_no_test_leaves_the_tests_out(builder, project):
    folder = project(scripted(MATRIX + 'test = "false"'))
    assert builder(folder, "--no-test") == {"build default": "built"}


def test_a_member_beats_the_workspaces_when(builder, project):
    root = f"""
        [tool.warpwheel.workspace]
        members = ["a", "b"]
        {MATRIX}
        when.linux.env = {{ TOLD_ONE = "root", TOLD_TWO = "root" }}
    """
    files = {"pyproject.toml": root}
    for name, table in (("a", ""), ("b", MATRIX + 'env.TOLD_ONE = "own"')):
        files |= {f"{name}/{path}": text for path, text in scripted(table, name=name).items()}
    builder(project(files))
    assert [seen_in(wheel)["env"] for wheel in builder.wheels] == [
        {"TOLD_ONE": "root", "TOLD_TWO": "root"},
        {"TOLD_ONE": "own", "TOLD_TWO": "root"},
    ]


def test_merging_follows_the_platform_and_the_python(builder, project):
    table = """
        python = ["3.14", "3.14t"]
        cuda = ["12.9", "13.0"]
        platforms = ["linux-64", "win-64"]
        merge = true
        when."windows | free-threaded".merge = false
    """
    cells = builder.plan(project(demo(before=LOCAL + MATRIX + table)))["cells"]
    merged = {(cell["platform"], cell["python"]) for cell in cells if cell["merged_into"]}
    assert merged == {("linux-64", "3.14")}


def test_repair_has_its_own_when(warpwheel, builder, project, tmp_path):
    for name in ("a", "b"):
        link(tmp_path / f"lib/lib{name}.so", f"int {name};")
    keys = f'''
        link-flags = "-Wl,--no-as-needed -L{tmp_path}/lib -la -lb"
        library-dirs = ["{tmp_path}/lib"]
    '''
    repair = """
        [tool.warpwheel.repair]
        when."linux & !free-threaded".exclude = ["liba.so"]
        when.windows.exclude = ["libb.so"]
    """
    folder = project(demo(keys, before=repair + MATRIX + f'python = ["{VERSION}"]'))
    warpwheel("build", folder, "--cells-to", tmp_path / "cells")
    builder(folder, "--cells-from", tmp_path / "cells")
    bundled = [name for name in wheel_names(only_wheel(folder / "dist")) if ".libs/" in name]
    assert [name[:14] for name in bundled] == ["demo.libs/libb"]


@pytest.mark.parametrize(
    ("table", "message"),
    [
        (MATRIX + 'when.linux.cuda = ["13"]', "`cuda` cannot be set under `when`"),
        (MATRIX + 'when.windows.python = ["3.13"]', "drop cells with `exclude`"),
        (MATRIX + "when.linus.test = false", "did you mean `linux`"),
        (MATRIX + "when.windows.tset = false", "did you mean `test`"),
        (MATRIX + 'when.windows.before = "{cuda.mayor}"', "did you mean `{cuda.major}`"),
        (MATRIX + 'rocm = ["/opt/rocm"]', "not a ROCm version"),
        ("[tool.warpwheel]\nwhen.linux.repair.enabled = false", "`repair.when.CONDITION.KEY`"),
    ],
)
def test_a_fault_is_found_on_any_platform(warpwheel, project, table, message):
    assert message in warpwheel("plan", project(demo(before=table)), status=2).stderr


def test_each_platform_gets_the_vendors_that_it_has(builder, project):
    table = """
        [tool.warpwheel]
        when.rocm.local-version = "rocm{rocm.major}.{rocm.minor}"
        [tool.warpwheel.matrix]
        torch = ["2.11"]
        cuda = ["13.0"]
        rocm = ["6.4", "7.1", "7.2"]
        backends = ["metal"]
        platforms = ["linux-64", "osx-arm64"]
    """
    plan = builder.plan(project(demo(before=table)))
    assert [(cell["platform"], cell["group"], cell["local_version"]) for cell in plan["cells"]] == [
        ("linux-64", "torch2.11-cu13.0", None),
        ("linux-64", "torch2.11-rocm7.1", "rocm7.1"),
        ("linux-64", "torch2.11-rocm7.2", "rocm7.2"),
        ("osx-arm64", "torch2.11-metal", None),
    ]
    reasons = {(cell["platform"], cell["name"]): cell["reason"] for cell in plan["omitted"]}
    assert "not 6.4" in reasons["linux-64", "torch2.11-rocm6.4"]
    assert "macOS has no `cuda`" in reasons["osx-arm64", "torch2.11-cu13.0"]


def test_each_rocm_cell_finds_its_own(warpwheel, project, tmp_path):
    for version in ("6.4.1", "7.1.0"):
        rocm(tmp_path / f"root/opt/rocm-{version}", version)
    keys = 'defines = ["ANSWER={rocm.major}{rocm.minor}"]'
    table = MATRIX + 'rocm = ["6.4", "7.1"]'
    said = warpwheel("plan", project(demo(keys, before=table), "clash"), status=2).stderr
    line = next(line for line in said.splitlines() if "local-version =" in line)
    folder = project(demo(keys, before=f"[tool.warpwheel]\n{line}\n{table}"))
    result = warpwheel("build", folder, "--json", env={"WARPWHEEL_SYSTEM_ROOT": tmp_path / "root"})
    wheels = json.loads(result.stdout)["wheels"]
    assert {wheel.split("-")[-4]: answer_of(wheel) for wheel in wheels} == {
        "1.0+rocm6.4": 64,
        "1.0+rocm7.1": 71,
    }
