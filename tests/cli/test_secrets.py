"""Passwords and tokens in addresses reach no message and no log."""

import json
import sys

import pytest
from support.releases import matrix

PROJECT = """
[build-system]
requires = ["warpwheel"]
build-backend = "warpwheel"
[project]
name = "ops"
version = "1.0"
"""
ADDRESSES = {
    "https://bob:hush@host/a": "https://****@host/a",
    "git+https://hush@host/a.git@v1": "git+https://****@host/a.git@v1",
    "https://bob@corp:hu/sh@host:8/a": "https://****@host:8/a",
    "https://bob:hu/s'h@host:8/a": "https://****@host:8/a",
    "https://host/a?v=1&X-Amz-Signature=hush&b=2": "https://host/a?v=1&X-Amz-Signature=****&b=2",
    "https://host/t/ab-hush-0123456789ab/main": "https://host/t/****/main",
    "http://a:hush@one,http://b:hush@two": "http://****@one,http://****@two",
    "git+ssh://git@host:22/a.git@v1": "git+ssh://git@host:22/a.git@v1",
    "http://[::1]:8/a@b#sha256=00": "http://[::1]:8/a@b#sha256=00",
}


def logs_of(folder):
    return "".join(path.read_text() for path in folder.glob("build/**/*.log"))


@pytest.mark.parametrize("flags", [[], ["-v"]])
def test_what_a_backend_prints_is_hidden(project, warpwheel, flags):
    folder = project(
        {
            "pyproject.toml": '[build-system]\nrequires = []\nbuild-backend = "backend"\n'
            'backend-path = ["."]',
            "backend.py": f"print(*{list(ADDRESSES)}, sep='\\n')\nraise SystemExit(1)",
        }
    )
    said = warpwheel("build", folder, "--python", sys.executable, *flags, status=1).stderr
    for text in (said, logs_of(folder)):
        assert "\n".join(ADDRESSES.values()) in text


def test_errors_and_annotations_hide_a_requirements_password(project, warpwheel, closed_url):
    address = closed_url.replace("://", "://bob:hush@")
    requires = f'[build-system]\nrequires = ["private @ {address}/private-1-py3-none-any.whl"]'
    folder = project({"pyproject.toml": requires, "setup.py": ""})
    env = {"GITHUB_ACTIONS": "true"}
    said = warpwheel("build", folder, "--python", sys.executable, env=env, status=1).stderr
    assert "::error" in said and "private @ http://****@127.0.0.1" in said
    assert "hush" not in said


def test_commands_of_a_matrix_are_hidden_in_json_and_logs(project, warpwheel):
    keys = matrix('before = "echo https://bob:hush@host/a; exit 3"')
    folder = project({"pyproject.toml": PROJECT + keys, "ops.py": ""})
    result = warpwheel("build", folder, "--json", status=1)
    for text in (json.dumps(json.loads(result.stdout)), result.stderr, logs_of(folder)):
        assert "https://****@host/a" in text
        assert "hush" not in text
