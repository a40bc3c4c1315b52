"""The commands, tables and links that the manual shows."""

import os
import re
import shlex
import shutil
import sys

import pytest
from support import ROOT, only_wheel, run, write_files
from support.extensions import ANSWER_C, MODULE_C, unpack
from support.manual import PAGES, blocks, read_toml, schema_validator, settings_fault

SHELL_BLOCKS = dict(blocks("sh", "console"))
TOML_BLOCKS = dict(blocks("toml"))
# Where keys that are shown without their table may belong.
HOMES = (
    "[tool.warpwheel]\n",
    '[[tool.warpwheel.extension]]\nname = "demo._C"\nsources = "a.c"\n',
    "[tool.warpwheel.matrix]\n",
)
# The pages whose commands are run, in the project that `stage` makes. None may name a server.
RUN = ("building", "cache", "checking", "memory", "toolkits", "wheels")
STAND_INS = {
    "WHEEL...": "dist/*.whl",
    "[--build-number 2]": "--build-number 2",
    "fastops-1.0-cp312-cp312-linux_x86_64.whl": "dist/*.whl",
    "fastops-1.0.tar.gz": "dist/fastops-1.0.tar.gz",
    "pip install -e .": "true",  # test_backend.py does it
}
FASTOPS = """
    [project]
    name = "fastops"
    version = "1.0"
    readme = "README.md"

    [[tool.warpwheel.extension]]
    name = "fastops._core"
    sources = "csrc/*.c"
"""


def script_of(text):
    """Without a console block's prompts and output."""
    lines = text.replace("\\\n", " ").splitlines()
    return "\n".join([line[2:] for line in lines if line.startswith("$ ")] or lines)


def shown_commands(page):
    scripts = [script_of(t) for at, t in SHELL_BLOCKS.items() if ROOT / at.split(":")[0] == page]
    lines = re.findall(r"(?:^|\$\(|&& )warpwheel ([^\n)|>&]*)", "\n".join(scripts), re.M)
    spans = re.findall(r"`warpwheel ([a-z][^`]*?)(?:`| \\?\| )", page.read_text())
    return [shlex.split(line, comments=True) for line in lines + spans]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_commands_options_and_links_exist(warpwheel, page):
    for command, *words in shown_commands(page):
        # `--help` ends the run once the options have been read. A last one may lack its value.
        warpwheel(command, "--help", *words, "value")
    prose = re.sub(r"```.*?```|`[^`\n]*`", "", page.read_text(), flags=re.S)
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            titles = re.findall(r"^#+ (.*)", target.read_text().lower(), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", title).replace(" ", "-") for title in titles]


@pytest.mark.parametrize("place", TOML_BLOCKS)
def test_tables_load(warpwheel, tmp_path, place):
    text, schema = TOML_BLOCKS[place], schema_validator(warpwheel)
    document = read_toml(text)
    if "package" in document:  # of Cargo.toml, which test_cargo.py builds
        return
    if not {"tool", "project", "build-system"} & set(document):
        fitting = [h for h in HOMES if schema.is_valid(read_toml(h + text)["tool"]["warpwheel"])]
        assert fitting, "no table has these keys"
        text = fitting[0] + text
    if "!trace" in text and "options" not in text:
        text += "[tool.warpwheel.options]\ntrace = false\n"
    schema.validate(read_toml(text).get("tool", {}).get("warpwheel", {}))
    assert settings_fault(warpwheel, tmp_path, text) is None


def run_block(warpwheel, text, folder):
    script = script_of(text)
    for shown, real in STAND_INS.items():
        script = script.replace(shown, real)
    path = os.pathsep.join([str(warpwheel.path.parent), os.environ["PATH"]])
    run("bash", "-exc", script, cwd=folder, env={"PATH": path})


@pytest.fixture(scope="module")
def stage(warpwheel, tmp_path_factory):
    """A built project, with the other files that the pages name."""
    files = {
        "pyproject.toml": FASTOPS,
        "README.md": "# fastops\n",
        "fastops/__init__.py": "",
        "csrc/module.c": MODULE_C,
        "csrc/answer.c": ANSWER_C,
        "csrc/answer.h": "#define ANSWER 42\n",
        "k.cu": "__global__ void k() {}\n",
        "CMakeLists.txt": "cmake_minimum_required(VERSION 3.18)\nproject(k NONE)\n",
    }
    folder = write_files(tmp_path_factory.mktemp("stage"), files)
    warpwheel("build", folder, "--build-dir", tmp_path_factory.mktemp("build"))
    unpack(only_wheel(folder / "dist"), folder / "fastops-1.0")
    return folder


@pytest.mark.parametrize(
    "place", [at for at in SHELL_BLOCKS if at.split(".md")[0].removeprefix("docs/") in RUN]
)
def test_commands_run(warpwheel, stage, mirror, tmp_path, place):
    mirror.add_cuda("12.9.1")
    mirror.add_cuda("13.0.2")
    mirror.add_libtorch("cpu/libtorch-shared-with-deps-2.11.0+cpu.zip", "2.11.0+cpu")
    folder = shutil.copytree(stage, tmp_path / "fastops")
    (folder / ".venv").symlink_to(sys.prefix)
    run_block(warpwheel, SHELL_BLOCKS[place], folder)


@pytest.mark.slow
def test_the_readmes_project_builds(warpwheel, tmp_path):
    (table,) = (text for at, text in TOML_BLOCKS.items() if "README" in at and "fastops._C" in text)
    script = next(t for at, t in SHELL_BLOCKS.items() if "README" in at and "--gpu H100" in t)
    warpwheel("init", tmp_path / "fastops", "--torch", "--cuda")
    write_files(tmp_path / "fastops", {"pyproject.toml": table})
    run_block(warpwheel, script, tmp_path / "fastops")
    only_wheel(tmp_path / "fastops/dist")
