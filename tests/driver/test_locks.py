"""`build-constraints`, under pip and uv, and the record of what a build used."""

import hashlib
import json
import sys
from pathlib import Path

import pytest
from support import run, write_files
from support.extensions import demo
from support.packages import TAG, VERSION, package, reporter, seen_by
from support.wheels import make_wheel

KEY = '[tool.warpwheel]\nbuild-constraints = "{}"\n'


@pytest.fixture
def links(tmp_path, monkeypatch):
    """Two releases each of `alpha`, and of `beta`, which its extra requires."""
    folder = tmp_path / "the links"
    for name in ("UV_FIND_LINKS", "PIP_FIND_LINKS"):
        monkeypatch.setenv(name, folder.as_uri())
    for version in ("1.0", "2.0"):
        make_wheel(
            folder,
            {"alpha/__init__.py": f"VALUE = '{version}'"},
            name=f"alpha-{version}",
            tag="py3-none-any",
            metadata="Provides-Extra: more\nRequires-Dist: beta; extra == 'more'\n",
        )
        package(folder, "beta", version, version=version)
    return folder


@pytest.fixture(params=["uv", "pip"])
def installer(request, monkeypatch):
    monkeypatch.setenv("WARPWHEEL_INSTALLER", request.param)


def pin(links, name, version="1.0"):
    digest = hashlib.sha256(next(links.glob(f"{name}-{version}-*")).read_bytes()).hexdigest()
    return f"{name}=={version} \\\n    --hash=sha256:{digest}\n    # via something\n"


def locked(project, text, requires=("alpha[more]",), file="lock.txt", **options):
    return project({**reporter(requires=requires, tables=KEY.format(file), **options), file: text})


def versions(folder):
    return {name: value for name, value in seen_by(folder).items() if name in ("alpha", "beta")}


def test_hashes_choose_what_is_needed_and_no_more(warpwheel, project, links, installer):
    unneeded = "gamma==1 --hash=sha256:00\nbeta==9 ; os_name == 'none' --hash=sha256:00\n"
    text = unneeded + pin(links, "alpha") + pin(links, "beta")
    folder = locked(project, text, requires=["alpha"], asks=["alpha[more]"])
    result = json.loads(warpwheel("build", folder, "--python", VERSION, "--json").stdout)
    assert versions(folder) == {"alpha": "1.0", "beta": "1.0"}
    record = json.loads(Path(result["record"]).read_text())
    assert record["packages"] == versions(folder) and record["constraints"] == "lock.txt"

    write_files(folder, {"lock.txt": pin(links, "alpha") + pin(links, "beta", "2.0")})
    warpwheel("build", folder, "--python", VERSION)
    assert versions(folder) == {"alpha": "1.0", "beta": "2.0"}


def test_a_changed_file_is_refused(warpwheel, project, links, installer):
    folder = locked(project, pin(links, "alpha") + pin(links, "beta"))
    package(links, "beta", "changed")
    said = warpwheel("build", folder, "--python", VERSION, status=1).stderr
    assert "beta" in said and "hash" in said.lower() and not (folder / "dist").exists()
    assert "failed: Using Python" not in said


def test_a_lock_that_is_out_of_date_is_refused(warpwheel, project, links, installer):
    folder = locked(project, pin(links, "alpha"))
    said = warpwheel("build", folder, "--python", VERSION, status=1).stderr
    assert "needs `beta`" in said and "has no hash for it" in said
    folder = locked(project, pin(links, "alpha"), requires=["alpha>=2"])
    said = warpwheel("build", folder, "--python", VERSION, status=1).stderr
    assert "needs `alpha>=2`" in said and "gives it 1.0" in said


@pytest.mark.parametrize("has_hashes", [False, True])
def test_it_beats_the_users_own_packages(warpwheel, project, venv, links, installer, has_hashes):
    environment = venv()
    environment.pip("install", "alpha[more]")
    text = pin(links, "alpha", "2.0") + pin(links, "beta") if has_hashes else "beta<2"
    folder = locked(project, text)
    warpwheel("build", folder, "--python", environment.python)
    assert versions(folder) == {"alpha": "2.0", "beta": "1.0"}
    warpwheel("build", folder, "--python", environment.python, "--build-constraints", "none")
    assert versions(folder) == {"alpha": "2.0", "beta": "2.0"}


def test_it_also_beats_one_that_the_build_does_not_require(warpwheel, project, venv, links):
    environment = venv()
    environment.pip("install", "beta")
    folder = locked(project, pin(links, "alpha") + pin(links, "beta"), requires=[])
    warpwheel("build", folder, "--python", environment.python)
    assert versions(folder) == {"beta": "1.0"}


def test_a_pylock_that_uv_wrote(warpwheel, project, links, installer, monkeypatch):
    folder = locked(project, "", file="pylock.toml")
    (folder / "pylock.toml").unlink()
    run(
        "uv",
        "pip",
        "compile",
        "--no-index",
        "-",
        "-o",
        "pylock.toml",
        "--python",
        sys.executable,
        input="alpha[more]<2",
        cwd=folder,
    )
    for name in ("UV_FIND_LINKS", "PIP_FIND_LINKS"):
        monkeypatch.delenv(name)
    warpwheel("build", folder, "--python", VERSION)
    assert versions(folder) == {"alpha": "1.0", "beta": "2.0"}


def test_a_workspaces_lock_leaves_its_own_wheels_alone(warpwheel, project, links, tmp_path):
    root = f"""{KEY.format("lock.txt")}
        [tool.warpwheel.workspace]
        members = ["alpha", "probe"]
        [tool.warpwheel.matrix]
        python = ["{VERSION}"]
    """
    members = {
        "alpha": reporter(name="alpha", module="VALUE = 'own'", headers="Requires-Dist: beta\n"),
        "probe": reporter(requires=["alpha"]),
    }
    files = {f"{name}/{path}": text for name in members for path, text in members[name].items()}
    text = pin(links, "alpha", "2.0") + pin(links, "beta")
    folder = project({**files, "pyproject.toml": root, "lock.txt": text})
    warpwheel("build", folder)
    assert versions(folder) == {"alpha": "own", "beta": "1.0"}
    warpwheel("build", folder, "--cells-to", tmp_path / "cells")
    record = json.loads((tmp_path / f"cells/probe-{TAG}/build-record.json").read_text())
    assert record["packages"] == {"alpha": "1.0", "beta": "1.0"}


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_the_flag_takes_a_file_as_windows_saves_it(warpwheel, project, links, tmp_path, encoding):
    text = (pin(links, "alpha") + "-c more/beta.txt").replace("\n", "\r\n")
    write_files(tmp_path, {"c.txt": text.encode(encoding), "more/beta.txt": pin(links, "beta")})
    folder = project(reporter(requires=["alpha[more]"]))
    warpwheel("build", folder, "--python", VERSION, "--build-constraints", "c.txt", cwd=tmp_path)
    assert versions(folder) == {"alpha": "1.0", "beta": "1.0"}


@pytest.mark.parametrize(
    ("file", "text", "message"),
    [
        ("lock.txt", "", "locks no package"),
        ("lock.txt", None, "there is no file"),
        ("lock.txt", "# one\nalpha=1", "lock.txt:2:1: "),
        ("lock.txt", "alpha==1 --hash=md5:00", "is not a hash"),
        ("lock.txt", "-e .", "cannot have `-e`"),
        ("lock.txt", "alpha==1".encode("utf-16-be"), "save it as UTF-8"),
        ("uv.toml", "version = 1", "no `lock-version`"),
        ("pylock.toml", 'lock-version = "1.0"\n[[packages]]\nname = "a"', "needs a `name` and a"),
    ],
)
def test_a_bad_file_is_named(warpwheel, project, file, text, message):
    folder = project(demo(files={file: text}, before=KEY.format(file)))
    assert message in warpwheel("build", folder, status=2).stderr


def test_the_users_torch_must_be_the_locked_one(warpwheel, project):
    folder = locked(project, "torch==1.13.0", requires=[])
    said = warpwheel("build", folder, "--python", sys.executable, status=1).stderr
    assert "has `torch==1.13.0`" in said


def test_a_build_records_its_tools(warpwheel, project):
    result = json.loads(warpwheel("build", project(demo()), "--json").stdout)
    record = json.loads(Path(result["record"]).read_text())
    assert record["wheel"] == Path(result["wheel"]).name
    assert record["tools"]["cc"].endswith(run("cc", "-dumpfullversion").stdout.strip())
    assert record["packages"]["pytest"] == pytest.__version__
