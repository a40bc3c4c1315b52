"""`container`, with stand-ins for docker and podman: see support/engine.py."""

import json
import os
import re
from pathlib import Path

import pytest
from support import only_wheel
from support.engine import Engines
from support.extensions import answer_of, demo
from support.releases import commit, matrix, wheels_in, workspace

SECRET = "not-for-anyone's-eyes"


@pytest.fixture(autouse=True)
def engines(isolated_test, tmp_path, monkeypatch):
    stand_ins = Engines(tmp_path / "engines")
    monkeypatch.setenv("PATH", str(stand_ins.folder), prepend=os.pathsep)
    return stand_ins


def in_container(keys='container = "builder:1"', **options):
    return demo(before=matrix(keys), **options)


def test_a_cell_runs_in_the_image_as_the_user(warpwheel, project, engines, tmp_path):
    folder = project(in_container(), name='repository, "quoted"/python')
    top = commit(folder.parent)
    warpwheel("build", folder)
    assert answer_of(only_wheel(folder / "dist")) == 42
    (started,) = engines.runs()
    assert (started.engine, started.image) == ("docker", "builder:1")
    assert started.user == f"{os.geteuid()}:{os.getegid()}"
    assert (started.cpus, started.memory) == ("6", "18432m")
    kept = [os.environ[name] for name in ("WARPWHEEL_HOME", "WARPWHEEL_CACHE_DIR")]
    assert started.mounts == {path: path for path in (str(top), *kept)}
    assert Path(started.command[0]).read_bytes() == warpwheel.path.read_bytes()


def test_the_wheels_are_those_of_a_plain_build(warpwheel, project, engines, tmp_path):
    folder = project(workspace('container = "builder"\ntest = "python -c \\"import base\\""'))
    warpwheel("build", folder, "-j2", "--memory=2G", "--build-dir", tmp_path / "elsewhere")
    assert len(engines.runs()) >= 3
    assert {(started.cpus, started.memory) for started in engines.runs()} == {("2", "3072m")}

    (engines.folder / "runs.jsonl").unlink()
    warpwheel("build", folder, "-o", tmp_path / "plain", env={"WARPWHEEL_NO_CONTAINER": 1})
    assert engines.runs() == []
    assert wheels_in(folder / "dist") == wheels_in(tmp_path / "plain") != {}


def test_a_rerun_is_fresh_until_the_image_changes(warpwheel, project):
    def results(image):
        folder = project(in_container(f'container = "{image}"\ntest = "python -c pass"'))
        steps = json.loads(warpwheel("build", "--json", folder).stdout)["steps"]
        return [step["result"] for step in steps]

    assert results("builder:1") == ["built", "passed"]
    assert results("builder:1") == ["up to date", "up to date"]
    assert results("builder:2")[1] == "passed"


def test_an_image_may_serve_one_cuda_major(warpwheel, project, engines):
    keys = """
        cuda = ["12.1", "13.99"]
        merge = true
        container.cu13 = "cuda:{cuda.version}"
        container.win-64.cu13 = "windows"
    """
    result = warpwheel("build", project(workspace(keys, cuda=True)), status=1)
    (started,) = engines.runs()
    assert started.image == "cuda:13.99"
    assert "cu13.99" in " ".join(started.command)
    assert "cu12.1\n" in result.stderr and "cu13.99 in cuda:13.99\n" in result.stderr


def test_variables_go_by_name_and_only_the_chosen(warpwheel, project, engines):
    keys = 'container = { image = "builder", pass-env = ["TOKEN", "STORE_*", "UNSET"] }'
    options = '[tool.warpwheel.options]\nfast = { default = false, env = "DEMO_FAST" }\n'
    folder = project(demo('when.fast.defines = ["ANSWER=7"]', before=options + matrix(keys)))
    env = {"TOKEN": SECRET, "STORE_KEY": SECRET, "OTHER": SECRET, "DEMO_FAST": 1}
    result = warpwheel("build", "-v", folder, env=env)
    assert answer_of(only_wheel(folder / "dist")) == 7
    (started,) = engines.runs()
    assert [name for name, value in started.variables.items() if value == SECRET] == [
        "STORE_KEY",
        "TOKEN",
    ]
    assert SECRET not in " ".join([*started.arguments, result.stdout, result.stderr])
    assert not [log for log in folder.rglob("*.log") if SECRET in log.read_text()]


def test_podman_serves_when_docker_does_not_answer(warpwheel, project, engines, tmp_path):
    engines.define("docker", None)
    (tmp_path / "data").mkdir()
    keys = 'container = { image = "builder", mounts = ["../data"], options = ["--network=none"] }'
    warpwheel("build", project(in_container(keys)))
    (started,) = engines.runs()
    assert (started.engine, started.user, started.cpus) == ("podman", "0:0", "3")
    assert started.network == "none"
    assert str(tmp_path / "data") in started.mounts


def test_the_engine_is_asked_before_anything_is_built(warpwheel, project, engines):
    engines.define("podman", None)
    files = workspace()
    files["demo/pyproject.toml"] += '[tool.warpwheel.matrix.container]\nimage = "builder"\n'
    files["demo/pyproject.toml"] += 'engine = "podman"\n'
    folder = project(files)
    said = warpwheel("build", folder, status=1).stderr
    assert "`podman` does not answer" in said and "stand-in's daemon" in said
    assert not list(folder.rglob("*.whl"))
    warpwheel("build", folder, env={"WARPWHEEL_CONTAINER_ENGINE": "docker"})
    assert [started.engine for started in engines.runs()] == ["docker"]


def test_a_machine_without_an_engine_is_told_so(machine, project):
    said = machine.run("build", project(in_container()), status=1).stderr
    assert "needs docker or podman" in said and "WARPWHEEL_NO_CONTAINER" in said


def test_inside_a_container_mounts_have_the_hosts_paths(warpwheel, project, engines, tmp_path):
    folder = project(in_container(), name="workspace/project")
    (tmp_path / "host").symlink_to(folder.parent)
    env = {"HOST_WORKSPACE": tmp_path / "host", "CONTAINER_WORKSPACE": folder.parent}
    warpwheel("build", folder, env=env)
    assert answer_of(only_wheel(folder / "dist")) == 42
    (started,) = engines.runs()
    assert started.mounts == {str(folder): str(tmp_path / "host/project")}

    outside = project(in_container(), name="outside")
    assert "the host does not have it" in warpwheel("build", outside, env=env, status=None).stderr
    half = env | {"HOST_WORKSPACE": None}
    assert "`HOST_WORKSPACE` is not set" in warpwheel("build", outside, env=half, status=2).stderr


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ('container = "--privileged"', r"toml:\d+:13: `--privileged` is not an image's name"),
        ('container = "a:{cuda.mayor}"', r"toml:\d+:13: .*cuda.mayor"),
        ("container.win-64.cu13 = true", "`cu13` must be a string"),
        ('container.pass_env = "A"', "did you mean `pass-env`"),
        (f'container.pass-env = ["TOKEN={SECRET}"]', "names of variables, and no values"),
    ],
)
def test_bad_settings_are_refused(warpwheel, project, keys, message):
    said = warpwheel("plan", project(in_container(keys)), status=2).stderr
    assert re.search(message, said) and SECRET not in said
