"""The options that every command has may stand on either side of its name."""

import pytest


@pytest.mark.parametrize("option", ["-q", "--quiet"])
def test_quiet_works_before_the_command(warpwheel, tmp_path, option):
    assert warpwheel("init", tmp_path / "loud").stderr
    assert not warpwheel(option, "init", tmp_path / "quiet").stderr
    assert (tmp_path / "quiet/pyproject.toml").exists()


def test_verbose_works_before_a_command_that_wraps_another(warpwheel, tmp_path):
    (tmp_path / "a.c").write_text("int a;\n")
    command = ("cc", "--no-cache", "gcc", "-c", "a.c")
    assert not warpwheel(*command, cwd=tmp_path).stderr
    assert "was compiled" in warpwheel("-v", *command, cwd=tmp_path).stderr


@pytest.mark.parametrize(
    ("words", "plain"),
    [
        ("-qh init", "init --help"),
        ("-v help init", "init --help"),
        ("-q --help", "help"),
        ("-q --version", "-V"),
    ],
)
def test_help_and_version_may_follow_other_options(warpwheel, words, plain):
    assert warpwheel(*words.split()).stdout == warpwheel(*plain.split()).stdout != ""


@pytest.mark.parametrize(
    ("words", "complaint"),
    [
        ("-q", "Usage: warpwheel COMMAND"),
        ("--quite init", "did you mean `--quiet`?"),
        ("-q inti", "did you mean `init`?"),
        ("--no-cache build", "own options go after its name"),
    ],
)
def test_wrong_usage_is_explained(warpwheel, tmp_path, words, complaint):
    assert complaint in warpwheel(*words.split(), cwd=tmp_path, status=2).stderr
