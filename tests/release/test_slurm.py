"""`plan --format slurm`. The slow tests run Slurm itself; the others a stand-in for sbatch."""

import json
import os
import re
import tempfile

import pytest
from support import only_wheel, run, wheel_names, write_files
from support.extensions import answer_of, demo
from support.releases import AWKWARD, matrix, wheels_in, workspace
from support.slurm import NODES, Cluster, daemon

SBATCH = """
    #!/bin/sh
    printf '%s\\0' "$@" >>"${0%/*}/calls" && echo >>"${0%/*}/calls"
    echo "17;cluster"
"""
ON_A_NODE = {"SLURMD_NODENAME": "node", "SLURM_CPUS_PER_TASK": 1, "SLURM_ARRAY_TASK_ID": 0}


@pytest.fixture
def script(warpwheel, tmp_path):
    def write_script(*arguments):
        path = tmp_path / "release.sh"
        path.write_text(warpwheel("plan", "--format", "slurm", *arguments).stdout)
        run("shellcheck", path)
        return path

    return write_script


@pytest.fixture
def submit(tmp_path):
    """Runs a script with a stand-in for sbatch, and gives the arguments of each call."""
    folder = write_files(tmp_path / "bin", {"sbatch": SBATCH})

    def run_script(*arguments):
        env = {"PATH": f"{folder}:{os.environ['PATH']}", "WARPWHEEL_CACHE_DIR": None}
        run("bash", *arguments, env=env, cwd=tmp_path)
        return [call.split("\0") for call in (folder / "calls").read_text().split("\0\n")[:-1]]

    return run_script


@pytest.fixture
def cluster():
    if not daemon("slurmd"):
        pytest.skip("needs Slurm, which `make test-all` installs on Debian and Ubuntu")
    with tempfile.TemporaryDirectory() as folder:
        nodes = Cluster(folder)
        try:
            nodes.start()
            yield nodes
        finally:
            nodes.stop()


def test_an_array_and_a_dependent_job_are_submitted(script, submit, project):
    keys = """
        cuda = ["12.9", "13.0"]
        merge = true
        slurm = { cpus = 8, time = 02:00:00, partition = "big", merge-options = ["--gpus=1"] }
    """
    array, merge = submit(script(project(workspace(keys, cuda=True))), "--qos=low", "--wait")
    requests = {"--cpus-per-task=8", "--mem=32768M", "--time=02:00:00", "--partition=big"}
    for call in (array, merge):
        assert requests | {"--qos=low"} <= set(call)
    assert {"--dependency=afterany:17", "--gpus=1", "--wait"} <= set(merge) - set(array)
    assert "--array=0-1" in array


def test_users_text_stays_text(script, submit, project, tmp_path):
    text = json.dumps(AWKWARD, ensure_ascii=False)
    keys = f"slurm = {{ account = {text}, shared-dir = '../shared $x' }}"
    folder = project(demo(before=matrix(keys)), name="it's $HOME `x`, é")
    array, _ = submit(script(folder, "-C", "defaults.defines=ANSWER='(6 * 9)'"))
    assert f"--account={AWKWARD}" in array

    (jobs,) = folder.glob("build/warpwheel/slurm-*/run-*")
    for job in ("build.sh", "merge.sh"):
        run("bash", jobs / job, env=ON_A_NODE, cwd=tmp_path)
    assert answer_of(only_wheel(folder / "dist")) == 54
    assert list((tmp_path / "shared $x/cache").iterdir())
    assert not list(tmp_path.rglob("x"))


@pytest.mark.parametrize(
    ("keys", "flags", "message"),
    [
        ("slurm.cpus = 0", [], r"toml:\d+:14: `cpus` must be"),
        ("slurm.memory = 16", [], "a size such as `16G`"),
        ("slurm.cpu = 2", [], "did you mean `cpus`"),
        ("", ["--platform", "win-64"], "cannot build for `win-64`"),
        ("", ["--publish"], "goes with `--format github`"),
    ],
)
def test_bad_settings_are_refused(warpwheel, project, keys, flags, message):
    folder = project(demo(before=matrix(keys)))
    assert re.search(message, warpwheel("plan", folder, "--format=slurm", *flags, status=2).stderr)


@pytest.mark.slow
def test_two_nodes_give_the_wheels_of_a_local_run(
    script, warpwheel, project, cluster, two_toolkits, tmp_path
):
    keys = 'cuda = ["12.9", "13.0"]\nmerge = true\nslurm = { cpus = 1, memory = "3G" }'
    files = workspace(keys, cuda=True)
    shared, local = project(files, name="shared"), project(files, name="local")
    run("bash", script(shared), "--wait", env=cluster.env | two_toolkits)
    own_cache = {"WARPWHEEL_CACHE_DIR": tmp_path / "cache"}
    warpwheel("build", local, env=two_toolkits | own_cache)

    assert wheels_in(shared / "dist") == wheels_in(local / "dist")
    (merged,) = (shared / "dist").glob("demo-*.whl")
    assert {name.split("/")[1] for name in wheel_names(merged) if ".so" in name} == {"cu12", "cu13"}
    *builds, merge = cluster.finished_jobs()
    assert {job["NodeList"] for job in builds} == set(NODES)
    assert {job["JobState"] for job in [*builds, merge]} == {"COMPLETED"}
    assert merge["Name"] == "shared-merge" and "mem=3G" in merge["Tres"]


@pytest.mark.slow
def test_a_failed_group_fails_the_run(script, project, cluster):
    files = demo(files={"csrc/answer.c": "#error broken\n"}, before=matrix())
    folder = project(files)
    result = run("bash", script(folder, "-j1", "--memory=1G"), "--wait", env=cluster.env, status=1)
    assert "cp3" in result.stderr
    assert [job["JobState"] for job in cluster.finished_jobs()] == ["FAILED", "FAILED"]
    assert not list(folder.glob("dist/*.whl"))
