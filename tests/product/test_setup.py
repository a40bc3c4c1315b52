"""The script behind `make setup`, with package lists of the test's own."""

import re
import shutil
import sys

import pytest
from support import ROOT, run


def test_an_environment_without_pip_is_not_made_again(project, venv):
    folder = project({"apt.txt": "", "pip.txt": "[python]\npip\n"})
    script = shutil.copy(ROOT / "setup/install.sh", folder)
    environment = venv()
    settings = (environment.path / "pyvenv.cfg").read_text()
    run(script, "lint", env={"VENV": environment.path, "PYTHON": "false"})
    assert (environment.path / "pyvenv.cfg").read_text() == settings
    assert environment.run("import pip; print(pip.__name__)") == "pip"


@pytest.mark.slow
def test_micromamba_is_installed_without_a_conda_client(registries, tmp_path):
    script = ROOT / "setup/install_micromamba.py"
    run(sys.executable, script, tmp_path, env={"PATH": tmp_path})
    assert re.match(r"\d+\.\d+", run(tmp_path / "micromamba", "--version").stdout)
