"""`warpwheel cache --environments`, on environments that real builds made."""

import json
import os
from pathlib import Path

import pytest
from support import write_files
from support.packages import VERSION, package, reporter, seen_by


@pytest.fixture
def home():
    return Path(os.environ["WARPWHEEL_HOME"])


@pytest.fixture
def cache(warpwheel):
    return lambda *words: json.loads(warpwheel("cache", *words, "--environments", "--json").stdout)


@pytest.fixture
def build_with(warpwheel, project, tmp_path, monkeypatch):
    """Builds a project that requires a package, and gives the environment that it was built in."""
    monkeypatch.setenv("UV_FIND_LINKS", (tmp_path / "links").as_uri())

    def build(name):
        package(tmp_path / "links", name, name)
        folder = project(reporter(requires=[name]), name)
        warpwheel("build", folder, "--python", VERSION)
        assert seen_by(folder)[name] == name
        return Path(seen_by(folder)["prefix"])

    return build


def let_years_pass(home):
    for path in home.glob("*/*"):
        os.utime(path, (0, 0))


def test_prune_takes_what_was_not_used_lately(cache, build_with, home):
    alpha, beta = build_with("alpha"), build_with("beta")
    assert cache("prune")["removed"]["entries"] == 0
    let_years_pass(home)
    build_with("alpha")
    before, result = cache("info"), cache("prune")
    assert (alpha.exists(), beta.exists()) == (True, False)
    assert result["removed"]["entries"] == 1
    assert result["removed"]["bytes"] + result["kept"]["bytes"] == before["bytes"]
    assert build_with("beta") == beta


def test_a_size_takes_the_least_recently_used_first(cache, build_with):
    alpha, beta = build_with("alpha"), build_with("beta")
    size = cache("info")["bytes"]
    assert cache("prune", "--size", size)["removed"]["entries"] == 0
    cache("prune", "--size", size - 1)
    assert (alpha.exists(), beta.exists()) == (False, True)


def test_clear_takes_all_that_is_ours_and_nothing_else(cache, build_with, home, warpwheel):
    build_with("alpha")
    others = ["environments/mine/notes.txt", "toolkits/cuda-0123456789abcdef/file"]
    ours = [
        "environments/.warpwheel-0123456789abcdef/env/left-by-a-killed-test",
        "build-requirements/cp312-0123456789abcdef/file",
    ]
    write_files(home, dict.fromkeys(others + ours, ""))
    warpwheel("cache", "clear")
    assert "Entries: 3\n" in warpwheel("cache", "info", "--environments").stdout
    assert cache("clear")["kept"] == {"entries": 0, "bytes": 0}
    left = sorted(str(path.relative_to(home)) for path in home.rglob("*") if not path.is_dir())
    assert left == ["environments/in-use.lock", *others]


@pytest.mark.parametrize("step", ["build", "test"])
def test_nothing_is_removed_under_a_running_build(warpwheel, project, cache, step):
    clear = f"{warpwheel.path} cache clear --environments"
    test = f"[tool.warpwheel.matrix]\ntest = {clear!r}"
    files = reporter(tables=test if step == "test" else "")
    if step == "build":
        files["backend.py"] += f"import subprocess; subprocess.check_call({clear.split()})"
    said = warpwheel("build", project(files), "--python", VERSION, status=1).stderr
    assert "a build is using the environments" in said
    assert cache("clear")["removed"]["entries"] == 1
