"""Small projects with a matrix, for the tests of schedulers and containers."""

import sys
import textwrap

from support.extensions import HEADER, cuda_demo, demo
from support.programs import run

PYTHON = "{}.{}".format(*sys.version_info)
# Means something to YAML, to Actions, to bash and to warpwheel's own templates.
AWKWARD = "a: 'b' \"c\" #d ${{ github.token }} $(touch x) `e` \\ @groups@, é\u2028😀"


def matrix(keys=""):
    return f'[tool.warpwheel.matrix]\npython = ["{PYTHON}"]\n{textwrap.dedent(keys)}\n'


def workspace(keys="", *, cuda=False):
    """A pure package `base`, and `demo`, whose extension needs it."""
    member = cuda_demo(before='[tool.warpwheel]\narch = "8.0"') if cuda else demo()
    member["pyproject.toml"] = member["pyproject.toml"].replace(
        'version = "1.0"', 'version = "1.0"\ndependencies = ["base"]'
    )
    return {
        "pyproject.toml": '[tool.warpwheel.workspace]\nmembers = ["base", "demo"]\n' + matrix(keys),
        "base/pyproject.toml": HEADER.replace("demo", "base"),
        "base/base/__init__.py": "",
        **{f"demo/{name}": text for name, text in member.items()},
    }


def commit(folder, tag=None):
    """Make the folder a repository with all its files in it."""
    git = ("git", "-C", folder, "-c", "user.name=Test", "-c", "user.email=test@example.com")
    run(*git, "init", "-q")
    run(*git, "add", ".")
    run(*git, "commit", "-qm", "Add the project")
    if tag:
        run(*git, "tag", tag)
    return folder


def wheels_in(folder):
    return {wheel.name: wheel.read_bytes() for wheel in sorted(folder.glob("*.whl"))}
