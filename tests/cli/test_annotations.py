"""What warpwheel tells GitHub Actions when it runs there."""

import json
import re
from urllib.parse import unquote

import pytest
from support.extensions import cuda_demo, demo
from support.releases import matrix, workspace
from support.wheels import make_wheel


@pytest.fixture
def in_actions(warpwheel, tmp_path):
    env = {
        "GITHUB_ACTIONS": "true",
        "GITHUB_WORKSPACE": tmp_path,
        "GITHUB_STEP_SUMMARY": tmp_path / "summary.md",
    }
    return lambda *arguments, **options: warpwheel(*arguments, env=env, **options)


def commands(result):
    """The lines that the runner would act on, each as its properties, `command` and `message`."""
    assert "##[" not in re.sub(r"(?m)^::error .*", "", result.stderr)
    found = []
    for name, properties, message in re.findall(r"(?m)^\s*::([\w-]+) ?(.*?)::(.*)", result.stderr):
        pairs = [pair.split("=", 1) for pair in properties.split(",") if pair]
        values = {key: unquote(value) for key, value in pairs}
        found.append({"command": name, "message": unquote(message), **values})
    return found


def places(result):
    return [(each["file"], each["line"]) for each in commands(result) if "file" in each]


def test_a_bad_key_is_shown_at_its_place_with_the_hint(in_actions, warpwheel, project):
    folder = project(demo("defnes = []"), name="100%, a:b")
    (error,) = commands(in_actions("build", folder, status=2))
    line = (folder / "pyproject.toml").read_text().splitlines().index("defnes = []") + 1
    assert (error["file"], error["line"]) == ("100%, a:b/pyproject.toml", str(line))
    assert error["message"].endswith("\nhint: did you mean `defines`?")
    assert commands(warpwheel("build", folder, status=2)) == []


def test_users_text_is_no_command(in_actions, project):
    folder = project(demo('"x\\n  ::add-mask::y\\r::group::z ##[group]" = 1'))
    assert [each["command"] for each in commands(in_actions("build", folder, status=2))] == [
        "error"
    ]


def test_compilers_errors_are_shown_at_their_lines(in_actions, project):
    files = {
        "csrc/kernel.cu": "int a;\nint b = c;\n",
        "csrc/other.c": "#warning mild\n#error bad\n",
    }
    for name, kept in (("kernel.cu", "other.c"), ("other.c", "kernel.cu")):
        folder = project(cuda_demo(files={**files, f"csrc/{kept}": ""}))
        result = in_actions("build", folder, "--arch", "8.0;9.0", status=1)
        assert places(result) == [(f"project/csrc/{name}", "2")]


def test_a_failed_check_is_an_annotation_and_the_json_stays_clean(in_actions, tmp_path):
    wheel = make_wheel(tmp_path, {"demo.py": ""}, tag="py3-none-any", record=lambda text: "")
    result = in_actions("check", "--json", wheel, status=1)
    finding = json.loads(result.stdout)["wheels"][0]["findings"][0]
    assert commands(result)[0]["title"] == wheel.name
    assert commands(result)[0]["message"].startswith(finding["code"])


def test_the_result_table_is_added_to_the_summary(in_actions, project, tmp_path):
    (tmp_path / "summary.md").write_text("Earlier words\n")
    files = workspace() | {"demo/csrc/answer.c": "#error a | <b>\n"}
    result = in_actions("build", project(files), status=1)
    assert places(result) == [("project/demo/csrc/answer.c", "1")]
    assert all(each["title"].startswith("demo-cp3") for each in commands(result)[:2])

    earlier, *lines = (tmp_path / "summary.md").read_text().splitlines()
    table = [re.split(r"(?<!\\)\|", line)[1:-1] for line in lines if line.startswith("|")]
    assert earlier == "Earlier words"
    assert len({len(row) for row in table}) == 1
    assert [row[2].strip() for row in table[2:]] == ["built", "failed"]


def test_a_summary_that_cannot_be_written_does_not_fail_the_build(in_actions, project, tmp_path):
    (tmp_path / "summary.md").mkdir()
    assert "summary was not written" in in_actions("build", project(demo(before=matrix()))).stderr
