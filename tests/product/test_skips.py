"""CI must not stay green because a test stopped running."""

import sys

import pytest
from support import ROOT, run
from support.skips import ALLOWED

SKIPS = {
    "call": "def test(): pytest.skip({!r})",
    "mark": "@pytest.mark.skipif(True, reason={!r})\ndef test(): pass",
    "fixture": "@pytest.fixture\ndef tool(): pytest.skip({!r})\ndef test(tool): pass",
    "module": "pytest.importorskip('absent_module', reason={!r})",
}


@pytest.fixture
def summary(project):
    def run_pytest(message, *options, status):
        files = {f"test_{k}.py": f"import pytest\n{v.format(message)}\n" for k, v in SKIPS.items()}
        command = ("-m", "pytest", "-q", "-p", "support.skips", "--continue-on-collection-errors")
        env = {"PYTHONPATH": ROOT / "tests", "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
        result = run(sys.executable, *command, *options, cwd=project(files), env=env, status=status)
        return result.stdout.splitlines()[-1]

    return run_pytest


def test_an_unlisted_skip_fails(summary):
    assert summary("needs luck", "--strict-skips", status=1).startswith("1 failed, 3 errors")


def test_a_listed_skip_passes(summary):
    assert summary(min(ALLOWED), "--strict-skips", status=0).startswith("4 skipped")


def test_any_skip_passes_without_the_option(summary):
    assert summary("needs luck", status=0).startswith("4 skipped")


def test_each_listed_skip_is_still_in_a_test():
    sources = "".join(path.read_text(encoding="utf-8") for path in ROOT.glob("tests/**/*.py"))
    assert [message for message in ALLOWED if f'"{message}"' not in sources] == []
