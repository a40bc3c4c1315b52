"""Under build isolation, a module is built against the torch of the environment it goes into."""

import os
import shutil
import sys

import pytest
from support import find_program, run, write_files
from support.extensions import module_c, pyproject
from support.machine import torch_package

TABLE = """
    [[tool.warpwheel.extension]]
    name = "demo"
    sources = ["demo.c"]
    uses = ["torch"]
"""
FILES = {
    "pyproject.toml": pyproject(TABLE),
    "demo.c": module_c("demo", "PyUnicode_FromString(WHICH_TORCH)", "#include <which_torch.h>"),
}


def give_torch(environment, mark):
    torch = torch_package(environment.site_packages, "2.11.0")
    write_files(torch, {"include/which_torch.h": f'#define WHICH_TORCH "{mark}"', "c10.c": ""})
    run("cc", "-shared", torch / "c10.c", "-o", torch / "lib/libc10.so")
    for name in ("torch", "torch_cpu", "torch_python"):
        shutil.copy(torch / "lib/libc10.so", torch / f"lib/lib{name}.so")


def pip(target, *options):
    return [sys.executable, "-m", "pip", "--python", target.python, "install", *options], {}


def uv(*options, **env):
    return [find_program("uv"), "pip", "install", *options], env


FRONT_ENDS = {
    "pip": pip,
    "pip-venv-isolation": lambda target: pip(target, "--use-feature=venv-isolation"),
    "uv-option": lambda target: uv("--python", target.python),
    "uv-variable": lambda target: uv(VIRTUAL_ENV=target.path),
    "uv-dot-venv": lambda target: uv(),
}


@pytest.mark.parametrize("front_end", FRONT_ENDS)
def test_the_target_environments_torch_is_used(front_end, project, venv, own_wheels, tmp_path):
    target, decoy = venv(), venv()
    give_torch(target, "target")
    give_torch(decoy, "decoy")
    (tmp_path / ".venv").symlink_to(target.path if front_end == "uv-dot-venv" else decoy.path)
    command, env = FRONT_ENDS[front_end](target)
    if (
        front_end == "pip-venv-isolation"
        and "venv-isolation" not in run(*command[:3], "--use-feature=?", status=2).stderr
    ):
        pytest.skip("this pip has only its older isolation")
    env = {
        "PATH": f"{decoy.bin}:{os.environ['PATH']}",
        "UV_CACHE_DIR": tmp_path / "uv",
        "CONDA_PREFIX": None,
        **env,
    }
    run(*command, "--no-index", "--find-links", own_wheels, project(FILES), env=env, cwd=tmp_path)
    assert target.run("import demo; print(demo.answer())") == "target"


def test_a_variable_names_the_environment(project, venv, own_wheels):
    target, other = venv(), venv()
    give_torch(other, "other")
    env = {"WARPWHEEL_TARGET_PYTHON": other.path}
    target.pip("install", "--no-index", "--find-links", own_wheels, project(FILES), env=env)
    assert b"other\0" in next(target.site_packages.glob("demo*.so")).read_bytes()


def test_uv_sync_uses_the_projects_environment(project, venv, own_wheels, tmp_path):
    target, active = venv(), venv()
    give_torch(target, "target")
    give_torch(active, "active")
    folder = project(FILES)
    (folder / ".venv").symlink_to(target.path)
    command = [find_program("uv"), "sync", "--inexact", "--no-index", "--find-links", own_wheels]
    run(*command, env={"VIRTUAL_ENV": active.path, "UV_CACHE_DIR": tmp_path / "uv"}, cwd=folder)
    assert target.run("import demo; print(demo.answer())") == "target"
