"""Which files of a checkout reach a wheel and an sdist, with git as the judge."""

import os
import random
import shutil
import tarfile

import pytest
from support import only_wheel, run, wheel_names, write_files
from support.engine import Engines
from support.releases import commit, matrix

PROJECT = """
[build-system]
requires = ["warpwheel"]
build-backend = "warpwheel"
[project]
name = "ops"
version = "1.0"
[tool.warpwheel]
"""
BASE = {"pyproject.toml": PROJECT, "ops/__init__.py": ""}


@pytest.fixture(autouse=True)
def own_git_settings(tmp_path, monkeypatch):
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", str(tmp_path / "gitconfig"))
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path / "config"))


def empty(names):
    return dict.fromkeys(names.split(), "")


def git(folder, *words):
    identity = ("-c", "user.name=a", "-c", "user.email=a@b", "-c", "protocol.file.allow=always")
    return run("git", *identity, *words, cwd=folder).stdout


@pytest.fixture
def packed(warpwheel, tmp_path):
    class Packed:
        def build(self, source, *flags):
            shutil.rmtree(tmp_path / "wheels", ignore_errors=True)
            self.said = warpwheel("build", source, "-o", tmp_path / "wheels", *flags).stderr

        def wheel(self, source):
            self.build(source)
            names = wheel_names(only_wheel(tmp_path / "wheels"))
            return {name for name in names if ".dist-info/" not in name or "licenses" in name}

        def sdist(self, source):
            self.build(source, "--sdist")
            self.archive = shutil.copy(tmp_path / "wheels/ops-1.0.tar.gz", tmp_path)
            with tarfile.open(self.archive) as archive:
                names = {name.partition("/")[2] for name in archive.getnames()}
            return names - {"PKG-INFO", "pyproject.toml", ".gitignore"}

        def everywhere(self, folder):
            """The wheel's files, which a wheel from the sdist must have too."""
            self.in_sdist = self.sdist(folder)
            from_sdist = self.wheel(self.archive)
            assert self.wheel(folder) == from_sdist
            return from_sdist

    return Packed()


@pytest.mark.parametrize("rules", [".gitignore", ".git/info/exclude", "../config/git/ignore"])
@pytest.mark.parametrize("place", [".", "bindings/python"])
def test_ignored_files_stay_out(project, packed, rules, place):
    top = commit(project({f"{place}/{name}": text for name, text in BASE.items()}))
    write_files(top, {rules: "*.key\nlocal/\n"})
    folder = write_files(top / place, empty("ops/a.key ops/local/b.py ops/new.py LICENSE.key"))
    (folder / "ops/link.txt").symlink_to("a.key")
    assert packed.everywhere(folder) == packed.in_sdist == {"ops/__init__.py", "ops/new.py"}
    assert "`ops/a.key`, `ops/link.txt`, `ops/local`" in packed.said


def test_each_repository_has_its_own_rules(project, packed, tmp_path):
    inner = {".gitignore": "*.key", "a.json": ""}
    folder = commit(project({**BASE, ".gitignore": "*.json"}))
    git(folder, "submodule", "add", commit(project(inner, "library")), "ops/sub")
    git(folder, "commit", "-m", "second")
    tree = tmp_path / "tree"
    git(folder, "worktree", "add", tree)
    git(tree, "submodule", "update", "--init")
    commit(write_files(tree / "ops/nested", inner))
    write_files(tree, empty("ops/sub/b.key ops/nested/b.key ops/c.json"))
    wanted = {f"ops/{where}/{name}" for where in ("sub", "nested") for name in inner}
    assert packed.everywhere(tree) == {"ops/__init__.py", *wanted}


def test_tracked_files_are_packed_whatever_their_names(project, packed):
    tracked = empty("ops/a.pdb ops/k.cu ops/.data/a ops/node_modules/a.js ops/b.orig ops/c.log")
    folder = commit(project({**BASE, **tracked}))
    write_files(folder, {".gitignore": "*.log", **empty("ops/new.cu ops/.data/b ops/_C.so")})
    assert packed.everywhere(folder) == {"ops/__init__.py", *tracked}

    first = packed.in_sdist
    run("tar", "xf", packed.archive, cwd=folder)
    write_files(folder, {"ops-1.0/ops/_C.so": "from a build in place"})
    for rules in ("*.log", "ops-1.0/"):
        write_files(folder, {".gitignore": rules})
        assert packed.wheel(folder / "ops-1.0") == {"ops/__init__.py", *tracked}
        assert packed.sdist(folder / "ops-1.0") == first


def test_a_setting_names_a_file_or_an_ignored_folder(project, packed):
    keys = 'include = ["ops/*.bin", "ops/made", "assets", "more/**"]\nsdist-include = "ops/v.py"'
    kept = empty("ops/__init__.py assets/a more/b")
    files = {**kept, "pyproject.toml": PROJECT + keys, ".gitignore": "*.bin\n*.key\nmade\nv.py"}
    named = empty("ops/a.bin ops/made/deep/a.py ops/v.py")
    folder = commit(project({**files, **named, **empty("assets/a.key more/deep/b.key")}))
    assert packed.everywhere(folder) == packed.in_sdist == {*kept, *named}


STEP = """
    cmake_minimum_required(VERSION 3.20)
    project(ops NONE)
    file(CONFIGURE OUTPUT ${CMAKE_SOURCE_DIR}/ops/made.py CONTENT "")
    install(FILES CMakeLists.txt DESTINATION ops RENAME staged.txt)
"""


@pytest.mark.parametrize(
    "keys", ["[[tool.warpwheel.cmake]]", matrix('before = "touch ops/made.py"')]
)
def test_what_the_build_made_is_packed(project, packed, keys):
    files = {"pyproject.toml": PROJECT + keys, "CMakeLists.txt": STEP, "ops/a.key": ""}
    folder = commit(project({**BASE, **files, ".gitignore": "made.py\n*.key"}))
    for _ in range(2):
        assert packed.wheel(folder) - {"ops/staged.txt"} == {"ops/__init__.py", "ops/made.py"}


def test_a_container_knows_the_users_own_rules(project, packed, tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(Engines(tmp_path / "engines").folder), prepend=os.pathsep)
    folder = commit(project({**BASE, "pyproject.toml": PROJECT + matrix('container = "image"')}))
    write_files(tmp_path, {"gitconfig": f"[core]\nexcludesFile={tmp_path}/rules", "rules": "*.key"})
    write_files(folder, empty("ops/a.key"))
    assert packed.wheel(folder) == {"ops/__init__.py"}


@pytest.mark.parametrize("flags", [[], ["--sdist"]])
@pytest.mark.parametrize("fault", ["no git", "owner", "index", "link"])
def test_a_checkout_that_git_cannot_read_stops_the_build(project, warpwheel, fault, flags):
    folder, env = commit(project(BASE)), {}
    if fault == "no git":
        env = {"PATH": os.path.dirname(shutil.which("pytest"))}
    elif fault == "owner":
        env = {"GIT_TEST_ASSUME_DIFFERENT_OWNER": "1", "GIT_CONFIG_NOSYSTEM": "1"}
    elif fault == "index":
        write_files(folder, {".git/index": "cut"})
    else:
        shutil.rmtree(folder / ".git")
        write_files(folder, {".git": "gitdir: ../gone"})
    said = warpwheel("build", folder, *flags, env=env, status=1).stderr
    reason = {"no git": "PATH", "owner": "dubious", "index": "index", "link": "gone"}[fault]
    assert "cannot learn which files git ignores" in said and reason in said
    assert not list(folder.glob("dist/*"))


def test_a_download_loses_nothing_from_its_wheel(project, packed):
    folder = project({**BASE, ".gitignore": "*.json", "ops/a.json": ""})
    assert "ops/a.json" in packed.wheel(folder)
    assert "`ops/a.json`" in packed.said


def test_an_ignored_file_that_did_not_come_with_a_download_is_not_packed(
    warpwheel, project, packed
):
    folder = project({**BASE, ".gitignore": "*.pem", "ops/keys/key.pem": "made-up"})
    os.utime(folder / "ops/keys/key.pem", (1e9, 1e9))
    assert "`ops/keys/key.pem`, which may be private" in warpwheel("build", folder, status=2).stderr
    assert not list(folder.glob("dist/*"))
    write_files(folder, {"pyproject.toml": PROJECT + 'exclude = ["*.pem"]'})
    assert packed.wheel(folder) == {"ops/__init__.py"}
    write_files(folder, {"pyproject.toml": PROJECT + 'include = ["ops/keys/key.pem"]'})
    assert "ops/keys/key.pem" in packed.wheel(folder)


def test_only_tracked_and_named_links_lead_outside(project, packed):
    outside = project(empty("a.json"), "outside")
    folder = project({**BASE, "pyproject.toml": PROJECT + 'include = ["named", "**/*.json"]'})
    (folder / "ops/tracked").symlink_to(outside)
    commit(folder)
    for name in ("data", "ops/data", "named"):
        (folder / name).symlink_to(outside)
    (folder / "ops/file.txt").symlink_to(outside / "a.json")
    wanted = {"ops/__init__.py", "ops/tracked/a.json", "named/a.json"}
    assert packed.everywhere(folder) == packed.in_sdist == wanted
    assert "`ops/data`" in packed.said


def test_exclude_spares_only_what_a_build_uses(project, packed):
    keys = """
        exclude = ["private/", "csrc/", "lib/", "*.cmake"]
        [[tool.warpwheel.extension]]
        name = "ops._C"
        sources = ["csrc/*.cpp", "!csrc/old.cpp"]
        [[tool.warpwheel.cmake]]
    """
    used = {
        "csrc/a.cpp": '#include "../private/a b.h"\n// see secret.h',
        "private/a b.h": "#  include <deep/c.inl>",
        "CMakeLists.txt": "include(Tools)\nadd_subdirectory(lib)\n# private/kernel.cu",
        "lib/CMakeLists.txt": "file(GLOB all ${CMAKE_CURRENT_SOURCE_DIR}/src/*.cu)",
        **empty("ops/__init__.py csrc/deep/c.inl cmake/Tools.cmake lib/src/k.cu"),
    }
    unused = empty("csrc/old.cpp csrc/secret.h private/kernel.cu private/CMakeLists.txt a.cmake")
    assert packed.sdist(project({"pyproject.toml": PROJECT + keys, **used, **unused})) == {*used}


@pytest.mark.parametrize("seed", range(10))
def test_gitignore_without_a_repository_means_what_it_does_to_git(project, packed, seed):
    pick = random.Random(seed)
    lines = r"* !*/ *.a !*.a /x x/ !x x/*.b **/y x/** y/**/c.a \#d #d [cd].? !c.b e\  ?".split(" ")
    lines = [line + " " * line.endswith("\\") for line in lines]
    names = [f"{d}{n}" for d in ("", "x/", "x/y/", "y/x/") for n in ("c.a", "c.b", "#d", "e ")]
    rules = {f"t/{d}.gitignore": "\n".join(pick.sample(lines, 4)) for d in ("", "x/")}
    folder = project({**BASE, **rules, **{f"t/{name}": "" for name in names}})
    without = packed.sdist(folder)
    git(folder, "init")
    assert without == packed.sdist(folder)
