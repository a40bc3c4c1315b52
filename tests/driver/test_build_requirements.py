"""A kept set of build requirements follows all that decides it."""

import sys
import tarfile

import pytest
from support import write_files
from support.packages import VERSION, package, reporter, seen_by

# A version gets a kept environment, and an interpreter gets one beside its own.
pytestmark = pytest.mark.parametrize("python", [VERSION, sys.executable], ids=["version", "path"])


@pytest.fixture(params=["uv", "pip"])
def installer(request, monkeypatch, tmp_path):
    monkeypatch.setenv("WARPWHEEL_INSTALLER", request.param)
    monkeypatch.setenv("UV_CACHE_DIR", str(tmp_path / "uv-cache"))
    monkeypatch.setenv("PIP_CACHE_DIR", str(tmp_path / "pip-cache"))
    (tmp_path / "links").mkdir()
    for name in ("UV", "PIP"):
        monkeypatch.setenv(f"{name}_FIND_LINKS", str(tmp_path / "links"))
    monkeypatch.delenv("WARPWHEEL_OFFLINE")
    monkeypatch.setenv("UV_OFFLINE", "1")
    monkeypatch.setenv("PIP_NO_INDEX", "1")
    return request.param


def test_the_program_stands_for_its_own_package(warpwheel, project, python):
    folder = project(reporter(requires=["WarpWheel>=0.1", "absent; python_version < '3'"]))
    warpwheel("build", folder, "--python", python, "--offline")
    assert "prefix" in seen_by(folder)


def test_constraints_reach_a_kept_environment(warpwheel, project, python, installer, tmp_path):
    for version in "123":
        package(tmp_path / "links", "alpha", version, version=version)
    folder = project(reporter(requires=["alpha"]))

    def built_with(**env):
        warpwheel("build", folder, "--python", python, env=env, cwd=tmp_path)
        return seen_by(folder)["alpha"]

    assert built_with() == "3"
    for version in "12":
        write_files(
            tmp_path, {"pins.txt": "-c more/pins.txt", "more/pins.txt": f"alpha=={version}"}
        )
        assert built_with(**{f"{installer.upper()}_CONSTRAINT": "pins.txt"}) == version


@pytest.mark.parametrize("name", ["alpha", "alpha-1.0.tar.gz"])
def test_a_named_source_is_built_again(warpwheel, project, python, installer, tmp_path, name):
    folder = project(reporter(requires=[f"alpha @ {(tmp_path / name).as_uri()}"]))
    files = reporter(name="alpha")
    files["backend.py"] = files["backend.py"].replace(
        'open("module.py").read()', f'open("module.py").read() + open("{tmp_path}/outside").read()'
    )

    def change(value):
        write_files(tmp_path / "alpha", files | {"module.py": f"VALUE = {value}"})
        with tarfile.open(tmp_path / "alpha-1.0.tar.gz", "w:gz") as sdist:
            sdist.add(tmp_path / "alpha", "alpha-1.0")

    def built(*flags):
        said = warpwheel("build", folder, "--python", python, *flags).stderr
        return seen_by(folder)["alpha"], "Installing" in said

    (tmp_path / "outside").write_text("")
    change(1)
    assert built() == (1, True)
    assert built() == (1, False)
    change(2)
    assert built() == (2, True)
    (tmp_path / "outside").write_text(" + 10")
    assert built("--no-cache") == (12, True)
