"""Completions, the manual page and the schema, judged by the programs that read them."""

import os
import pty
import re
import subprocess
import threading
from contextlib import suppress

import pytest
from support import ROOT, run, write_files
from support.extensions import pyproject
from support.manual import documented_options, read_toml, schema_validator, settings_fault

# What is typed, and the arguments that it must become.
KEYS = {
    "bui\t--no-narr\t": "build --no-narrow",
    "cache pru\t--js\t": "cache prune --json",
    "check dem\t--stri\t": "check demo-1.0.whl --strict",
    "repair -o d\t": "repair -o dist",
    "repair --out-dir=d\t": "repair --out-dir=dist",
    "build --jobs d\t": "build --jobs d",
    "-q -v cac\tpru\t": "-q -v cache prune",
    "hoo\t": "hoo",
}


@pytest.fixture
def folder(tmp_path):
    """With a `warpwheel` that only notes its arguments."""
    recorder = f'#!/bin/sh\necho "$@" >> {tmp_path}/typed\n'
    return write_files(tmp_path, {"demo-1.0.whl": "", "dist/x": "", "bin/warpwheel": recorder})


def type_into(shell, lines, folder):
    ours, theirs = pty.openpty()
    env = {"PATH": f"{folder}/bin:{os.environ['PATH']}", "HOME": str(folder), "TERM": "xterm"}
    streams = dict.fromkeys(("stdin", "stdout", "stderr"), theirs)
    process = subprocess.Popen(["setsid", "-wc", *shell], cwd=folder, env=env, **streams)
    os.close(theirs)

    def drain():
        with suppress(OSError):
            while os.read(ours, 4096):
                pass

    threading.Thread(target=drain, daemon=True).start()
    os.write(ours, "".join(f"{line}\n" for line in [*lines, "exit"]).encode())
    try:
        process.wait(300)
    finally:
        os.close(ours)
    return (folder / "typed").read_text().splitlines()


@pytest.mark.parametrize(
    ("shell", "setup"),
    [
        (["bash", "--norc", "-i"], "source bin/_warpwheel"),
        (["zsh", "-fi"], "fpath=($PWD/bin $fpath); autoload compinit; compinit -uD"),
        (["zsh", "-fi"], "autoload compinit; compinit -uD; source bin/_warpwheel"),
    ],
    ids=["bash", "zsh-fpath", "zsh-sourced"],
)
def test_tab_completes(warpwheel, folder, shell, setup):
    (folder / "bin/_warpwheel").write_text(warpwheel("generate", shell[0]).stdout)
    typed = type_into(shell, [setup, *(f"warpwheel {keys}" for keys in KEYS)], folder)
    assert [line.rstrip("/") for line in typed] == list(KEYS.values())


def test_fish_offers_every_option(warpwheel, folder):
    (folder / "bin/script").write_text(warpwheel("generate", "fish").stdout)

    def offered(line):
        code = f"source bin/script; complete -C 'warpwheel {line}'"
        env = {"HOME": folder, "PATH": f"{folder}/bin:{os.environ['PATH']}"}
        result = run("fish", "-c", code, cwd=folder, env=env)
        assert not result.stderr
        return {row.split("\t")[0] for row in result.stdout.splitlines()}

    options = documented_options(warpwheel)
    assert offered("") == set(options)
    assert all(offered(f"{command} --") == options[command] for command in options)
    assert offered("cache ") == offered("-q cache ") == {"info", "prune", "clear"}
    assert offered("check d") == {"demo-1.0.whl", "dist/"}
    assert offered("pack -o d") == {"dist/"}


def test_the_manual_page_has_every_option(warpwheel):
    page = warpwheel("generate", "man").stdout
    result = run("groff", "-man", "-ww", "-Tascii", "-P-cbou", "-rLL=200n", input=page)
    assert not result.stderr
    common, *sections = re.split(r"^   warpwheel (?=\w)", result.stdout, flags=re.M)
    shown = {s.split()[0]: set(re.findall(r"--[\w-]+", common + s)) for s in sections}
    options = documented_options(warpwheel)
    assert shown.keys() == options.keys()
    assert all(options[command] <= shown[command] for command in options)


def test_the_page_of_commands_is_current(warpwheel):
    made = warpwheel("generate", "markdown").stdout
    assert (ROOT / "docs/commands.md").read_text() == made, "run `make format`"


def test_every_variable_of_ours_is_listed(warpwheel):
    internal = "BUDGET CONTAINER EXTENSION_DIR INSIDE_CC JOBSERVER PACKAGE_SOURCES PLAIN_DIR"
    internal += " ARCH_STAMP REMOTE_DIR SESSION VCVARS WRAPPED WRAPPERS"
    sources = [*ROOT.glob("src/**/*.[ch]"), *ROOT.glob("python/**/*.py")]
    text = "".join(path.read_text(encoding="utf-8") for path in sources)
    named = set(re.findall(r'"WARPWHEEL_(\w*[A-Z])"', text))
    listed = set(re.findall(r"`WARPWHEEL_(\w+)`", warpwheel("generate", "markdown").stdout))
    assert named - listed <= set(internal.split()), "add a row in src/base/variables.c"


@pytest.fixture(scope="module")
def schema(warpwheel):
    return schema_validator(warpwheel)


def test_the_examples_meet_the_schema(schema):
    documents = [read_toml(path.read_text()) for path in ROOT.glob("examples/**/pyproject.toml")]
    tables = [d["tool"]["warpwheel"] for d in documents if "warpwheel" in d.get("tool", {})]
    assert len(tables) >= 4
    for table in tables:
        schema.validate(table)


EXTENSION = 'extension = [{{ name = "a._C", sources = "a.c", {} }}]'.format


@pytest.mark.parametrize(
    ("table", "is_valid"),
    [
        ('exclude = "a"\npin = "off"\narch = [8.0, "9.0"]', True),
        ('include = ["a", { from = "b", to = "c" }]\nwhen.linux.pin = false', True),
        ('options = { a = true, b = "x", c = { default = 1, env = "C" } }', True),
        ("cmake = { define = { A = true, B = [1, 2] }, if = true }", True),
        (EXTENSION("abi3 = 3.10, defines = { A = 1 }, when.cuda.rdc = true"), True),
        ('matrix = { python = 3.12, merge.keep = "a", test.command = "b", env.A = 1 }', True),
        (EXTENSION('stubs = true, cython-flags = "-3", files."*.c".defines.A = 1'), True),
        ('generate = { command = "a b", outputs = "{generated}/a", when.cuda.inputs = "b" }', True),
        ('generate = [{ command = "a", outputs = "{generated}/a", input = "b" }]', False),
        (EXTENSION('files."a.c".libraries = "m"'), False),
        ('matrix.pythons = "3.12"', False),
        ('matrix.merge.kept = "a"', False),
        ('matrix.test.commands = "a"', False),
        ('pakages = ["a"]', False),
        ('pin = "perhaps"', False),
        ('include = [{ from = "b" }]', False),
        ('when.linux.backends = ["none"]', False),
        ('options.a = { variable = "A" }', False),
        ('defaults.name = "a"', False),
        ('extension = [{ sources = "a.c" }]', False),
        (EXTENSION("abi3 = true"), False),
        (EXTENSION('when.cuda.nvcc_flags = "-G"'), False),
    ],
)
def test_the_schema_agrees_with_the_program(warpwheel, schema, tmp_path, table, is_valid):
    assert schema.is_valid(read_toml(table)) == is_valid
    assert (settings_fault(warpwheel, tmp_path, f"[tool.warpwheel]\n{table}") is None) == is_valid


@pytest.mark.parametrize(
    ("keys", "is_valid"),
    [
        ("test = true", True),
        ('container = "base:1"', True),
        ("container = false", True),
        ('container = { image = "a", cu12 = "b", cu14 = false, pass-env = "A_*" }', True),
        ('container = { linux-64 = "a", win-64 = { cu13 = "b", options = ["-t"] } }', True),
        ("container = true", False),
        ('container = ["a"]', False),
        ('container.images = "a"', False),
        ('container.cu0 = "a"', False),
        ('container.cu13.image = "a"', False),
        ('container.win-64.linux-64 = "a"', False),
        ("container.linux-64.mounts = true", False),
        ('runners = ["self-hosted", "gpu"]', True),
        ('runners = { linux-64 = "a", win-64 = ["b", "c"] }', True),
        ("runners = true", False),
        ('runners.linux = "a"', False),
        ("runners.win-64 = false", False),
        ('install-from = "wheels/"', True),
        ('install-from.linux-aarch64 = "wheels/"', True),
        ('install-from = ["wheels/"]', False),
        ('install-from.osx-32 = "wheels/"', False),
        ('github = { publish = true, upload = "no", branches = "main", secrets = ["A"] }', True),
        ("github = true", False),
        ('github.publish = "perhaps"', False),
        ('github.repository_url = "a"', False),
        ('slurm = { cpus = 8, memory = "16G", time = "2:00:00", options = ["--qos=a"] }', True),
        ('slurm = "gpu"', False),
        ("slurm.cores = 8", False),
        ('slurm.partition = ["a"]', False),
    ],
)
def test_the_schema_agrees_with_the_planner(warpwheel, schema, project, keys, is_valid):
    table = f"[tool.warpwheel.matrix]\n{keys}"
    assert schema.is_valid(read_toml(table)["tool"]["warpwheel"]) == is_valid
    folder = project({"pyproject.toml": pyproject(table), "demo.py": ""})
    result = warpwheel("plan", folder, status=0 if is_valid else 2)
    assert is_valid or re.search(r"pyproject\.toml:\d+:\d+", result.stderr)


def test_no_key_of_the_schema_takes_just_anything(schema):
    for table in [schema.schema, *schema.schema["definitions"].values()]:
        for key, shape in table.get("properties", {}).items():
            assert shape.keys() - {"description"}, key
