"""Metadata and source distributions, judged by packaging, twine, tarfile and git."""

import configparser
import os
import shutil
import sys
import tarfile
import zipfile

import pytest
from packaging.metadata import Metadata
from packaging.requirements import Requirement
from support import only_wheel, run, wheel_names, write_files

BACKEND = """
[build-system]
requires = ["warpwheel"]
build-backend = "warpwheel"
"""
SIMPLE = BACKEND + '[project]\nname = "ops"\nversion = "1.0"\n'
EVERYTHING = (
    BACKEND
    + """
[project]
name = "My.Ops"
version = "1.0-RC1"
description = "Opérations"
readme = "README.md"
requires-python = ">= 3.9"
license = "mit or (Apache-2.0 with LLVM-exception)"
license-files = ["LICENSE", "third/**/COPYING"]
authors = [{ name = "Doe, J.", email = "j@example.org" }, { name = "Zoë" }]
maintainers = [{ email = "team@example.org" }]
keywords = ["gpu", "fast ops"]
classifiers = ["Environment :: GPU"]
dependencies = ["numpy >= 1.2, <3"]
optional-dependencies.Dev_Tools = ["ruff; os_name == 'nt' or python_version > '3'"]
urls."Bug Tracker" = "https://example.org/bugs"
scripts.my-ops = "my_ops:main"
gui-scripts.my-ops-gui = "my_ops:main"
entry-points."torch.backends".mine = "my_ops"
"""
)


def git(folder, *arguments):
    identity = ("-c", "user.name=Test", "-c", "user.email=test@example.org")
    own_settings = {"GIT_CONFIG_GLOBAL": os.devnull}
    run("git", *identity, *arguments, cwd=folder, env=own_settings)


@pytest.fixture
def sdist(warpwheel):
    def make(folder, **options):
        shutil.rmtree(folder / "dist", ignore_errors=True)
        warpwheel("build", "--sdist", folder, **options)
        (path,) = (folder / "dist").glob("*.tar.gz")
        return path

    return make


def members(path):
    with tarfile.open(path) as archive:
        return {item.name.partition("/")[2]: archive.extractfile(item).read() for item in archive}


def test_all_of_the_project_table(project, sdist, warpwheel, venv):
    folder = project(
        {
            "pyproject.toml": b"\xef\xbb\xbf" + EVERYTHING.replace("\n", "\r\n").encode(),
            "README.md": "# Ops\n\nName: not a header\n",
            "LICENSE": "ours",
            "third/lib/COPYING": "theirs",
            "src/my_ops/__init__.py": "def main(): print('ran')",
        }
    )
    source = sdist(folder)
    warpwheel("build", source, "-o", folder / "dist")
    wheel = only_wheel(folder / "dist")
    assert source.name == "my_ops-1.0rc1.tar.gz"
    run(sys.executable, "-m", "twine", "check", "--strict", source, wheel)

    info = zipfile.Path(wheel, "my_ops-1.0rc1.dist-info/")
    for text in (members(source)["PKG-INFO"], (info / "METADATA").read_bytes()):
        metadata = Metadata.from_email(text)
        assert metadata.summary == "Opérations"
        assert metadata.description == "# Ops\n\nName: not a header\n"
        assert metadata.license_expression == "MIT OR (Apache-2.0 WITH LLVM-exception)"
        assert metadata.license_files == ["LICENSE", "third/lib/COPYING"]
        assert (metadata.author, metadata.author_email) == ("Zoë", '"Doe, J." <j@example.org>')
        assert metadata.keywords == ["gpu", "fast ops"]
        assert metadata.project_urls == {"Bug Tracker": "https://example.org/bugs"}
        assert metadata.provides_extra == ["dev-tools"]
        plain, extra = metadata.requires_dist
        assert plain == Requirement("numpy>=1.2,<3")
        assert extra.marker.evaluate({"extra": "dev-tools"})
        assert not extra.marker.evaluate({"extra": "", "os_name": "nt"})
    assert (info / "licenses/third/lib/COPYING").read_text() == "theirs"
    entry_points = configparser.ConfigParser()
    entry_points.read_string((info / "entry_points.txt").read_text())
    assert entry_points.sections() == ["console_scripts", "gui_scripts", "torch.backends"]
    environment = venv()
    environment.install(wheel)
    assert run(environment.bin / "my-ops").stdout == "ran\n"


@pytest.mark.parametrize(("table", "dynamic"), [("", ["requires-dist"]), ("pin = false", None)])
def test_requirements_are_dynamic_while_they_may_be_pinned(project, sdist, table, dynamic):
    folder = project({"pyproject.toml": f"{SIMPLE}[tool.warpwheel]\n{table}", "ops.py": ""})
    assert Metadata.from_email(members(sdist(folder))["PKG-INFO"]).dynamic == dynamic


def test_a_legacy_licence_keeps_its_lines(project, sdist):
    text = SIMPLE + 'license = { file = "TERMS" }'
    folder = project({"pyproject.toml": text, "TERMS": "One\n\nVersion: 9\n", "ops.py": ""})
    metadata = Metadata.from_email(members(sdist(folder))["PKG-INFO"])
    assert str(metadata.version) == "1.0"
    assert [line.strip() for line in metadata.license.splitlines()] == ["One", "", "Version: 9"]


@pytest.mark.parametrize("repository", ["none", "new", "committed", "ignored by an outer one"])
def test_contents_do_not_depend_on_git(project, sdist, repository):
    table = """
[tool.warpwheel]
exclude = ["notes", "*.cuh"]
sdist-exclude = ["docs/*.png"]
[[tool.warpwheel.extension]]
name = "ops._C"
sources = ["csrc/a.cpp"]
uses = ["torch", "cuda"]
include-dirs = ["generated"]
when.rocm.sources = ["generated/*.hip"]
"""
    wanted = [
        *"CMakeLists.txt LICENSE csrc/a.cpp csrc/k.cuh docs/index.md docs/keep.log".split(),
        *"generated/a.hip generated/config.h ops/__init__.py".split(),
    ]
    unwanted = "notes/a.txt docs/big.png a.log generated/scratch.txt docs/private/a.md".split()
    unwanted += ["ops/_version.py", "notes/k.cu", "docs/k.cuh"]
    folder = project(
        {
            **dict.fromkeys(wanted + unwanted, ""),
            "pyproject.toml": SIMPLE + table,
            ".gitignore": "*.log\n!keep.log\n/generated/\n_version.py\n.gitignore\n",
            "docs/.gitignore": "\ufeffprivate/\r\n",
        },
        "outer/project",
    )
    if repository == "ignored by an outer one":
        git(write_files(folder.parent, {".gitignore": "*"}), "init")
    elif repository != "none":
        git(folder, "init")
    if repository == "committed":
        git(folder, "add", "-A")
    leftovers = "ops/_C.so ops/__pycache__/a.pyc build/x.h env/pyvenv.cfg env/a.py .env a.whl"
    write_files(folder, dict.fromkeys(leftovers.split(), ""))
    path = sdist(folder, env={"CUDA_HOME": "/nowhere"})
    assert sorted(members(path)) == sorted([*wanted, "PKG-INFO", "pyproject.toml"])


def test_a_folder_that_cmake_configured_in_place_keeps_its_sources(project, sdist):
    wanted = ["ops.py", "z/CMakeLists.txt", "z/z.c"]
    unwanted = ["z/CMakeCache.txt", "z/CMakeFiles/id.c", "out/CMakeCache.txt", "out/made.c"]
    folder = project({"pyproject.toml": SIMPLE, **dict.fromkeys(wanted + unwanted, "")})
    assert sorted(members(sdist(folder))) == sorted([*wanted, "PKG-INFO", "pyproject.toml"])


def test_nested_repositories_and_links_are_followed(project, sdist):
    folder = project({"pyproject.toml": SIMPLE, "ops.py": "", "third/lib/a.h": "nested"})
    write_files(folder.parent, {"common/b.h": "linked"})
    (folder / "common").symlink_to("../common")
    for repository in (folder / "third/lib", folder):
        git(repository, "init")
        git(repository, "add", "-A")
        git(repository, "commit", "-m", "start")
    found = members(sdist(folder))
    assert (found["third/lib/a.h"], found["common/b.h"]) == (b"nested", b"linked")


def test_the_same_files_give_the_same_bytes(project, sdist):
    long_name = "ops/" + "é" * 60 + "/" + "x" * 120 + ".py"
    data = os.urandom(200_001)
    files = {"pyproject.toml": SIMPLE, long_name: "", "run.sh": "#!/bin/sh", "ops/blob": data}
    first, second = project(files, "one"), project(files, "two é $x")
    os.utime(second / "run.sh", (1, 1))
    (second / "ops/blob").chmod(0o600)
    assert sdist(first).read_bytes() == sdist(second).read_bytes()
    path = sdist(first, env={"SOURCE_DATE_EPOCH": 1700000000})
    assert (members(path)[long_name], members(path)["ops/blob"]) == (b"", data)
    with tarfile.open(path) as archive:
        assert {item.mtime for item in archive} == {1700000000}
        assert archive.getmember("ops-1.0/run.sh").mode == 0o755


def test_a_source_outside_the_project_is_refused(project, warpwheel):
    table = '[[tool.warpwheel.extension]]\nname = "ops"\nsources = ["../shared.c"]'
    folder = project({"pyproject.toml": SIMPLE + table, "../shared.c": ""})
    assert "`../shared.c`" in warpwheel("build", "--sdist", folder, status=2).stderr
    assert not list(folder.glob("dist/*"))


def test_version_from_git_survives_the_sdist(project, sdist, warpwheel):
    text = BACKEND + '[project]\nname = "ops"\ndynamic = ["version"]\n'
    folder = project(
        {"pyproject.toml": text + "[tool.warpwheel]\nversion.git = true", "ops.py": ""}
    )
    git(folder, "init")
    git(folder, "commit", "--allow-empty", "-m", "first")
    assert "git tag" in warpwheel("build", "--sdist", folder, status=2).stderr
    git(folder, "tag", "ops-v1.2.0")
    assert sdist(folder).name == "ops-1.2.0.tar.gz"
    git(folder, "commit", "--allow-empty", "-m", "second")
    source = sdist(folder)
    assert source.name == "ops-1.2.1.dev1.tar.gz"

    git(folder, "tag", "v9.0")
    run("tar", "xf", source, cwd=folder)
    warpwheel("build", folder / "ops-1.2.1.dev1", "-o", folder / "out")
    assert "ops-1.2.1.dev1.dist-info/METADATA" in wheel_names(only_wheel(folder / "out"))


def test_a_project_that_names_no_backend_is_warned(project, warpwheel):
    text = SIMPLE + '[[tool.warpwheel.extension]]\nname = "ops"\nsources = ["ops.c"]'
    named = project({"pyproject.toml": text, "ops.c": ""}, "named")
    assert "setuptools" not in warpwheel("build", "--sdist", named).stderr
    unnamed = project({"pyproject.toml": text.removeprefix(BACKEND), "ops.c": ""})
    said = warpwheel("build", "--sdist", unnamed).stderr
    assert "with setuptools" in said
    assert all(line in said for line in BACKEND.splitlines())


def test_one_pattern_on_a_line_of_its_own(project, sdist):
    text = SIMPLE + '[tool.warpwheel]\nsdist-exclude = """\n  *.key\n"""'
    folder = project({"pyproject.toml": text, "ops.py": "", "secret.key": ""})
    assert "secret.key" not in members(sdist(folder))


@pytest.mark.parametrize("flags", [["--sdist"], []])
def test_a_backslash_in_a_name_is_refused(project, warpwheel, flags):
    folder = project({"pyproject.toml": SIMPLE, "ops/__init__.py": "", "ops/a\\b.txt": ""})
    assert "cannot hold a backslash" in warpwheel("build", *flags, folder, status=2).stderr


def test_a_date_beyond_the_format_becomes_its_last(project, sdist):
    folder = project({"pyproject.toml": SIMPLE, "ops.py": ""})
    with tarfile.open(sdist(folder, env={"SOURCE_DATE_EPOCH": 10**12})) as archive:
        assert {item.mtime for item in archive} == {8**11 - 1}
