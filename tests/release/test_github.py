"""`plan --format github`. No test reaches GitHub: see support/workflow.py."""

import json
import re
import shutil
import sys

import pytest
import yaml
from conftest import registry_access
from support import ROOT, gpu_images, only_wheel, run, wheel_names
from support.extensions import answer_of, cuda_demo, demo, unpack
from support.releases import AWKWARD, commit, matrix, wheels_in, workspace
from support.workflow import Actions, expand

RELEASE = """
    cuda = ["12.9", "13.0"]
    platforms = ["linux-64", "linux-aarch64", "win-64"]
    merge = true
    install-from = "https://example.com/wheels/"
    runners.linux-64 = ["self-hosted", "x64"]
"""
SCCACHE = '[tool.warpwheel]\nlauncher = "sccache"\n'
NATIVE = ("--manylinux", "none")
EVERYTHING = """
    test = { command = "python -c \\"import demo; open('ran', 'w')\\"", artifacts = ["ran"] }
    [tool.warpwheel.matrix.github]
    publish = true
    sdist = true
    split-by-python = true
    secrets = ["TOKEN", "GITHUB_TOKEN"]
    ignore = ["description-missing"]
    test-runners.linux-64 = ["self-hosted", "x64"]
    before-build = "echo '#define ANSWER 7' >csrc/answer.h"
    after-build = [{ name = "Say", run = 'echo "$WHO"', env = { WHO = "${{ matrix.group }}!" } }]
    before-test = "echo about to test"
    after-test = [{ run = "echo one\\necho two", timeout-minutes = 5 }]
"""
AWKWARD_KEYS = f"""
    install-from = {json.dumps("./" + AWKWARD, ensure_ascii=False)}
    github.publish = true
    github.environment = {json.dumps(AWKWARD, ensure_ascii=False)}
    github.repository-url = {json.dumps(AWKWARD, ensure_ascii=False)}
    github.secrets = ["NO"]
"""


@pytest.fixture
def plan(warpwheel):
    return lambda *arguments, **options: warpwheel(
        "plan", "--format", "github", *arguments, **options
    )


@pytest.fixture(scope="module")
def pip_finds(own_wheels, tmp_path_factory, closed_url):
    """Variables with which the install step needs no network."""
    folder = tmp_path_factory.mktemp("uv")
    run(
        sys.executable, "-m", "pip", "download", "-d", folder, "uv", env=registry_access(closed_url)
    )
    return {"PIP_FIND_LINKS": f"{folder} {own_wheels}"}


def load(result):
    return yaml.safe_load(result.stdout)


def rows(workflow, job):
    return workflow["jobs"][job]["strategy"]["matrix"]["include"]


def uses(workflow, job, action):
    return [step for step in workflow["jobs"][job]["steps"] if action in step.get("uses", "")]


def assert_passed(jobs):
    assert not any(job.failed for job in jobs), "\n".join(job.log for job in jobs if job.failed)


def test_cells_that_share_objects_share_a_runner(plan, project):
    workflow = load(plan(project(cuda_demo(before=matrix(RELEASE))), "--python", "3.12,3.13,3.14t"))
    runners = {
        "linux-64": ["self-hosted", "x64"],
        "linux-aarch64": "ubuntu-24.04-arm",
        "win-64": "windows-2022",
    }
    assert [(row["platform"], row["runner"], row["group"]) for row in rows(workflow, "build")] == [
        (*pair, group) for pair in runners.items() for group in ("cu12.9", "cu13.0")
    ]
    assert {row["platform"]: row["runner"] for row in rows(workflow, "merge")} == runners
    assert list(workflow["jobs"]) == ["build", "merge"]
    assert all(job["strategy"]["fail-fast"] is False for job in workflow["jobs"].values())
    assert not uses(workflow, "build", "sccache")


def test_sccache_gets_the_actions_cache(plan, project):
    workflow = load(plan(project(cuda_demo(before=SCCACHE + matrix(RELEASE)))))
    steps = workflow["jobs"]["build"]["steps"]
    (install,) = uses(workflow, "build", "mozilla-actions/sccache-action@")
    (build,) = [step for step in steps if step.get("name") == "Build"]
    assert steps.index(install) < steps.index(build)
    assert build["env"]["SCCACHE_GHA_ENABLED"] == "on"


def test_only_the_publishing_job_may_sign_in(plan, project):
    result = plan(project(cuda_demo(before=matrix(RELEASE))), "--publish")
    jobs = load(result)["jobs"]
    assert [name for name in jobs if "permissions" in jobs[name]] == ["publish"]
    assert jobs["publish"]["permissions"] == {"id-token": "write"}
    assert jobs["publish"]["needs"] == ["build", "merge"]
    assert "github.ref_type == 'tag'" in jobs["publish"]["if"]
    assert "warpwheel check --pypi --strict " in result.stdout


def test_actions_are_pinned_by_commit(plan, project):
    keys = RELEASE + f'github.actions."actions/checkout" = "{"a" * 40}"'
    text = plan(project(cuda_demo(before=SCCACHE + matrix(keys))), "--publish").stdout
    used = re.findall(r"uses: (\S+)", text)
    assert len(set(used)) == 10 and all(re.search(r"@[0-9a-f]{40}$", name) for name in used)
    assert f"actions/checkout@{'a' * 40}" in used


@pytest.mark.parametrize(
    ("tables", "flags", "policy", "fetches"),
    [
        (matrix(), [], "2_28", True),
        ('[tool.warpwheel]\nmanylinux = "2_34"\n' + matrix(), [], "", True),
        (matrix(), NATIVE, "", False),
        (matrix('container = "example.com/builder"'), [], "", False),
        (matrix('platforms = ["osx-arm64"]'), [], "", False),
    ],
)
def test_manylinux_unless_the_project_chooses(plan, project, tables, flags, policy, fetches):
    workflow = load(plan(project(demo(before=tables)), *flags))
    (row,) = rows(workflow, "build")
    assert (row["manylinux"], "micromamba" in row) == (policy, fetches)
    assert bool(uses(workflow, "build", "setup-micromamba")) == fetches


def test_jobs_split_by_python_and_have_runners_of_their_own(plan, project):
    keys = RELEASE + 'github.split-by-python = true\nwhen."cuda>=13 & windows".runners = "new"'
    folder = project(cuda_demo('abi3 = "3.12"', before=matrix(keys)))
    workflow = load(plan(folder, "--python", "3.12,3.13,3.14t", "--platform", "win-64"))
    assert [(row["cells"], row["runner"]) for row in rows(workflow, "build")] == [
        ("cp312-cu12.9,cp313-cu12.9", "windows-2022"),
        ("cp314t-cu12.9", "windows-2022"),
        ("cp312-cu13.0,cp313-cu13.0", "new"),
        ("cp314t-cu13.0", "new"),
    ]


def test_other_workflows_can_call_it(plan, project):
    keys = 'github = { events = ["workflow_call"], secrets = ["TOKEN", "GITHUB_TOKEN"] }'
    events = load(plan(project(demo(before=matrix(keys)))))[True]  # YAML 1.1 reads `on` so
    assert events == {"workflow_call": {"secrets": {"TOKEN": {"required": False}}}}


def test_check_tells_when_the_file_is_out_of_date(plan, project, tmp_path):
    folder, file = project(cuda_demo(before=matrix(RELEASE))), tmp_path / "wheels.yml"
    file.write_text(plan(folder).stdout, encoding="utf-8-sig", newline="\r\n")
    assert plan(folder, "--check", file).stdout == ""
    said = plan(folder, "--check", file, "--cuda", "12.9,13.1", status=1).stderr
    assert re.search(
        r'out of date, from line \d+ on:\n *- *group: "cu13.0"\n *\+ *group: "cu13.1"', said
    )
    file.write_text(plan(folder).stdout + "more: 1\n")
    assert "more: 1" in plan(folder, "--check", file, status=1).stderr
    file.write_text(re.sub("(actions/checkout@)\\w+", r"\1v99", plan(folder).stdout))
    assert "`github.actions`" in plan(folder, "--check", file, status=1).stderr
    file.write_text(plan(folder).stdout, encoding="utf-16")
    assert "UTF-16" in plan(folder, "--check", file, status=1).stderr
    assert "missing.yml" in plan(folder, "--check", tmp_path / "missing.yml", status=1).stderr


def test_every_job_and_the_projects_own_steps(plan, project, own_wheels, pip_finds, tmp_path):
    repository = commit(project(demo(before=matrix(EVERYTHING))))
    workflow = load(plan(repository, "--install-from", own_wheels, *NATIVE))
    assert workflow["jobs"]["publish"]["needs"] == ["build", "merge", "test", "sdist"]
    assert "repo.fork" in workflow["jobs"]["test"]["if"]
    actions = Actions(tmp_path / "actions", repository, pip_finds)
    build, merge, test, *_ = jobs = actions.run(workflow, tag=True)
    assert_passed(jobs)
    assert re.search(r"^default-cp3\d+!$", build.log, re.M)
    for words in ("about to test\n", "one\ntwo\n", "Testing"):
        assert words in test.log and words not in merge.log
    assert test.row["runner"] == ["self-hosted", "x64"]
    wheel, sdist = actions.published
    assert answer_of(wheel) == 7 and sdist.name == "demo-1.0.tar.gz"
    assert list((actions.artifacts / "tests-linux-64").rglob("ran"))
    assert list((actions.artifacts / "records-linux-64").rglob("build-record.json"))


@pytest.mark.parametrize(
    ("keys", "cure", "message"),
    [
        ('github.events = ["workflow_call"]', "--no-upload", "nothing will be published"),
        ('github.test-runners = "gpu"', "test = true", "no job runs on `test-runners`"),
        ('rocm = ["7.2"]', 'when.rocm.runners = "amd"', "-rocm7.2` on linux-64"),
        ('rocm = ["7.2"]', 'container = "rocm"', "lack the SDK"),
        ('backends = ["ascend"]', 'github.before-build = "ci/cann.sh"', "lack the SDK"),
    ],
)
def test_a_job_that_cannot_work_is_warned_of(plan, project, keys, cure, message):
    keys += "\ngithub.publish = true\n"
    assert message in plan(project(demo(before=matrix(keys)))).stderr
    flags, more = ([cure], "") if cure.startswith("--") else ([], cure)
    cured = project(demo(before=matrix(keys + more)), name="cured")
    assert message not in plan(cured, *flags).stderr


def test_gaps_are_warned_of(plan, project):
    said = plan(project(demo()), "--publish", "--local-version", "mine").stderr
    for words in ("WARPWHEEL_INSTALL_FROM", "bare Python", "PyPI refuses local versions"):
        assert words in said


@pytest.mark.parametrize(
    ("keys", "flags", "message"),
    [
        ('install-from = "warpwheel"', [], r"toml:\d+:16: `warpwheel` is not a place.*not on PyPI"),
        ("", ["--install-from=--pre/"], "`--pre/` is not a place"),
        ('runners = { linux64 = "big" }', [], "did you mean `linux-64`"),
        ('runners = "big"\nplatforms = ["linux-64", "win-64"]', [], "cannot serve all"),
        ("runners = []", [], "needs a label"),
        ("github = { publsh = true }", [], "did you mean `publish`"),
        ('github.secrets = ["A }} ${{ B"]', [], "names of a repository's secrets"),
        ("github = { publish = true, upload = false }", [], "cannot publish"),
        ("", ["--publish", "--no-upload"], "cannot publish"),
        ("github.sdist = true", ["--no-upload"], "cannot build an sdist"),
        ('github.before-build = [{ name = "x" }]', [], "either `run` or `uses`"),
        ('github.after-test = [{ runs = "x" }]', [], "did you mean `run`"),
        ('github.ignore = ["gpu-coverge"]', [], "did you mean `gpu-coverage`"),
        ('github.events = ["pull"]', [], "not an event"),
        ('github.actions."actions/chekout" = "v7"', [], "did you mean `actions/checkout`"),
        ('github.actions."actions/checkout" = "v7\\nrun: x"', [], "not a commit"),
    ],
)
def test_bad_settings_are_refused(plan, project, keys, flags, message):
    result = plan(project(demo(before=matrix(keys))), *flags, status=2)
    assert re.search(message, result.stderr, re.DOTALL)
    assert result.stdout == ""


def test_users_text_stays_text(plan, project, tmp_path):
    folder = project(demo(before=matrix(AWKWARD_KEYS)), name=f"repository/{AWKWARD}")
    commit(tmp_path / "repository")
    setting = f"defaults.include-dirs={AWKWARD.replace('{', '{{').replace('}', '}}')}"
    result = plan(folder, "-C", setting)
    assert result.stdout.isascii()
    workflow = load(result)
    # With no context, any expression but a literal would raise.
    publish = workflow["jobs"]["publish"]
    assert expand(publish["environment"], {}) == AWKWARD
    assert expand(publish["steps"][-1]["with"]["repository-url"], {}) == AWKWARD
    assert expand(rows(workflow, "build")[0]["install-from"], {}) == "./" + AWKWARD

    (build,) = [step for step in workflow["jobs"]["build"]["steps"] if step.get("name") == "Build"]
    assert build["env"]["NO"] == "${{ secrets.NO }}"
    script = "warpwheel() { printf '%s\\0' \"$@\"; }\n" + expand(build["run"], {})
    words = run("bash", "-c", script, cwd=tmp_path).stdout.split("\0")
    assert words[:2] == ["build", f"./{AWKWARD}"]
    assert any(word.endswith(setting) for word in words)


def test_the_libraries_for_compiling_warpwheel_are_the_projects_own(plan, project):
    (listed,) = set(re.findall(r"libraries=\((.*)\)", plan(project(demo())).stdout))
    section = (ROOT / "setup/apt.txt").read_text().split("[build]")[1].split("[")[0]
    assert listed.split() == [name for name in section.split() if name.endswith("-dev")]


@pytest.mark.slow
def test_a_workspace_is_built_published_and_cached(plan, project, own_wheels, pip_finds, tmp_path):
    keys = "test = { command = \"python -c \\\"import base; open('ran', 'w')\\\"\""
    keys += f', artifacts = ["ran"] }}\ninstall-from = "{own_wheels}"'
    keys += '\ngithub.ignore = ["description-missing"]'
    files = {f"python/{name}": text for name, text in workspace(keys).items()}
    for name in ("python/base/pyproject.toml", "python/demo/pyproject.toml"):
        files[name] = (
            files[name].replace('version = "1.0"', 'dynamic = ["version"]')
            + "\n[tool.warpwheel.version]\ngit = true\n"
        )
    repository = commit(project(files), tag="v2.5")
    workflow = load(plan(repository / "python", "--publish", *NATIVE))
    actions = Actions(tmp_path / "actions", repository, pip_finds)

    jobs = actions.run(workflow, tag=True)
    assert_passed(jobs)
    pure, binary = actions.published
    assert (pure.name, binary.name[:9]) == ("base-2.5-py3-none-any.whl", "demo-2.5-")
    assert answer_of(binary) == 42
    assert list((actions.artifacts / "tests-linux-64").rglob("ran"))
    assert binary.name.replace("_", "\\_") in jobs[-2].summary

    again = actions.run(workflow)
    assert_passed(again)
    assert actions.published == []
    for job, words in ((jobs[0], "2 compiled"), (again[0], "0 compiled, 2 reused")):
        (log,) = job.folder.glob("temp/warpwheel/build/matrix/demo-*/build.log")
        assert words in log.read_text()


def test_without_uploads_one_job_does_it_all(plan, project, own_wheels, pip_finds, tmp_path):
    repository = commit(project(demo(before=matrix("github.upload = false"))))
    result = plan(repository, *NATIVE)
    assert "artifact" not in result.stdout
    (wheel,) = own_wheels.glob("warpwheel-*")
    context = {"vars.WARPWHEEL_INSTALL_FROM": wheel}
    (job,) = Actions(tmp_path / "actions", repository, pip_finds, context).run(load(result))
    assert_passed([job])
    assert answer_of(only_wheel(job.folder / "temp/warpwheel/dist")) == 42


@pytest.mark.slow
def test_a_failed_group_fails_the_merge_and_publishes_nothing(
    plan, project, own_wheels, pip_finds, tmp_path
):
    files = workspace(f'install-from = "{own_wheels}"')
    files["demo/csrc/answer.c"] = "#error broken\n"
    repository = commit(project(files))
    actions = Actions(tmp_path / "actions", repository, pip_finds)
    jobs = actions.run(load(plan(repository, "--publish", *NATIVE)), tag=True)
    assert jobs[-1].name == "merge" and jobs[-1].failed
    assert actions.published == []
    assert "file=demo/csrc/answer.c,line=1" in "".join(job.log for job in jobs)
    assert re.search(r"::group::demo-cp3\d+/build.log\n(\| .*\n)*\| .*broken", jobs[0].log)


@pytest.mark.slow
def test_actionlint_accepts_every_form(plan, project, registries, tmp_path):
    actionlint = shutil.which("actionlint") or tmp_path / "tools/bin/actionlint"
    if not shutil.which("actionlint"):
        if not shutil.which("micromamba"):
            pytest.skip("needs actionlint, or micromamba to install it")
        channel = ("--override-channels", "-c", "conda-forge")
        run("micromamba", "create", "-y", "-p", tmp_path / "tools", *channel, "actionlint")
    assert shutil.which("shellcheck"), "actionlint needs shellcheck for the scripts"

    release = project(cuda_demo(before=SCCACHE + matrix(RELEASE)), name="release")
    tested = 'test = { command = "pytest", artifacts = ["*.xml"] }\n' + RELEASE
    awkward = project(demo(before=matrix(AWKWARD_KEYS)), name=f"repository/{AWKWARD}")
    commit(tmp_path / "repository")
    forms = [
        [release],
        [release, "--publish", "--python", "3.12,3.14t", "--arch", "8.0;9.0+PTX"],
        [release, "--no-upload"],
        [project(demo(), name="bare")],
        [project(workspace(tested.replace("    ", ""), cuda=True), name="workspace")],
        [project(demo(before=matrix(RELEASE + EVERYTHING)), name="everything")],
        [awkward],
    ]
    for arguments in forms:
        text = plan(*arguments).stdout
        run(actionlint, "-", input=text)
    unquoted = text.replace('"$GROUP"', "$GROUP")
    assert "SC2086" in run(actionlint, "-", input=unquoted, status=1).stdout


@pytest.mark.slow
def test_the_steps_make_the_merged_wheel(
    plan, warpwheel, project, own_wheels, pip_finds, two_toolkits, tmp_path
):
    keys = f'cuda = ["12.9", "13.0"]\nmerge = true\ninstall-from = "{own_wheels}/"'
    repository = commit(project(workspace(keys, cuda=True)))
    actions = Actions(tmp_path / "actions", repository, pip_finds | two_toolkits)
    jobs = actions.run(load(plan(repository, *NATIVE)))
    assert_passed(jobs)

    made = actions.artifacts / "wheels-linux-64"
    (merged,) = made.glob("demo-*.whl")
    assert {name.split("/")[1] for name in wheel_names(merged) if ".so" in name} == {"cu12", "cu13"}
    for module in unpack(merged, tmp_path / "merged").rglob("*.so"):
        assert gpu_images(module) >= {"sm_80"}
    warpwheel("build", repository, env=two_toolkits)
    assert wheels_in(made) == wheels_in(repository / "dist")
