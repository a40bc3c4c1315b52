"""A pytest plugin: with `--strict-skips`, a skip that tests/allowed_skips.toml lacks fails."""

import sys

import pytest

from support.files import ROOT

if sys.version_info >= (3, 11):
    import tomllib
else:
    import tomli as tomllib

LIST = "tests/allowed_skips.toml"
ALLOWED = tomllib.loads((ROOT / LIST).read_text(encoding="utf-8"))


def pytest_addoption(parser):
    parser.addoption("--strict-skips", action="store_true", help=f"fail a skip that {LIST} lacks")


def fail_unlisted_skip(config, report):
    if not config.getoption("strict_skips") or not report.skipped or hasattr(report, "wasxfail"):
        return
    message = report.longrepr[2].removeprefix("Skipped: ")
    if message not in ALLOWED:
        report.outcome = "failed"
        report.longrepr = f"skipped for a reason that is not in {LIST}: {message}"


@pytest.hookimpl(hookwrapper=True, tryfirst=True)
def pytest_runtest_makereport(item):
    fail_unlisted_skip(item.config, (yield).get_result())


@pytest.hookimpl(hookwrapper=True, tryfirst=True)
def pytest_make_collect_report(collector):
    fail_unlisted_skip(collector.config, (yield).get_result())
