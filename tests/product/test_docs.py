"""The commands, tables and links that the manual shows."""

import os
import re
import shlex
import shutil
import sys
import tempfile

import pytest
from support import ROOT, copy_example, only_wheel, run, write_files
from support.extensions import ANSWER_C, KERNEL_CU, MODULE_C, pyproject, stand_in_torch
from support.libtorch import fake_libtorch
from support.manual import (
    FENCE,
    PAGES,
    anchors,
    blocks,
    links,
    read_toml,
    schema_validator,
    settings_fault,
    shown_in,
)
from support.msvc import dll
from support.packages import package
from support.slurm import Cluster, daemon
from support.variants import Builds
from support.wheels import make_wheel

# The commands that are shown and not run here, by their first words.
NOT_RUN = {
    "make test": "it runs this suite",
    "make fuzz": "minutes for each target",
    "make bench": "over an hour",
    "bench/gpu/run.sh": "needs a GPU",
    "bash release.sh": "needs a cluster; test_slurm.py starts one, and runs the script",
    "sccache-dist": "needs several machines; test_clusters.py starts a cluster on one",
    "sudo sccache-dist": "the same",
    "warpwheel build --remote sccache": "the same",
}
# The fixture that gives each section its folder. Any other section gets `built`.
SCENES = {
    "README.md#install": "checkout",
    "README.md#use": "flash_attn_for_torch",
    "architecture.md#tests": "checkout",
    "clusters.md#use-a-cluster": "on_slurm",
    "extensions.md#pip-uv-and-build": "beside_own_wheel",
    "extensions.md#write-an-extension": "tmp_path",
    "installing.md#any-other-command": "setup_py",
    "installing.md#install-a-package": "flash_attn",
    "installing.md#installing-warpwheel": "checkout",
    "porting.md#from-setuppy-to-a-table": "setup_py",
    "porting.md#port-a-setuppy": "setup_py",
    "releasing.md#a-package-index": "local_version",
    "releasing.md#another-scheduler": "release",
    "releasing.md#github-actions": "with_table",
    "releasing.md#older-systems": "from_conda_forge",
    "releasing.md#one-wheel-for-several-cuda-majors": "two_majors",
    "releasing.md#release": "release",
    "releasing.md#slurm-and-other-schedulers": "with_table",
    "releasing.md#the-matrix": "release",
    "rust.md#build-a-rust-crate": "rust_example",
    "toolchains.md#fetching-toolkits": "mirrored_toolkits",
    "toolchains.md#kept-environments": "other_torch",
    "wheels.md#dlls": "windows_wheel",
}
SLOW_SCENES = {
    "beside_own_wheel",
    "checkout",
    "flash_attn_for_torch",
    "from_conda_forge",
    "on_slurm",
    "other_torch",
    "release",
    "rust_example",
}
MOST_PAGES, MOST_WORDS = 15, 22_000  # The words are those of `wc -w`, with the README's.
GUIDES = ("installing", "extensions", "porting", "releasing", "clusters", "rust")
# Where keys that are shown without their table may belong.
HOMES = (
    "[tool.warpwheel]\n",
    '[[tool.warpwheel.extension]]\nname = "demo._C"\nsources = "a.c"\n',
    "[tool.warpwheel.matrix]\n",
)
PROJECT = pyproject(
    'readme = "README.md"', '[[tool.warpwheel.extension]]\nname = "demo._core"\nsources = "csrc/*"'
).replace("demo", "fastops")
SOURCES = {
    "README.md": "# fastops\n",
    "fastops/__init__.py": "",
    "csrc/module.c": MODULE_C,
    "csrc/answer.c": ANSWER_C,
    "csrc/answer.h": "#define ANSWER 42\n",
}
SETUP_PY = """
    from setuptools import Extension, setup
    core = Extension("fastops._core", ["csrc/module.c", "csrc/answer.c"])
    setup(name="fastops", version="1.0", packages=["fastops"], ext_modules=[core])
"""
SITE = "--extra-index-url https://example.org/wheels"


def shown_lines(section):
    return shown_in(section, "sh").replace("\\\n", " ").splitlines()


def script_of(section):
    lines = [line for line in shown_lines(section) if not line.startswith(tuple(NOT_RUN))]
    # `set -e` overlooks a failure before `&&`.
    return (
        "\n".join(lines).replace(" && ", "\n").replace(SITE, "--extra-index-url file://$PWD/site")
    )


SECTIONS = list(dict.fromkeys(block.section for block in blocks("sh")))
each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))


@each_page
def test_links_resolve(page):
    for target, anchor in links(page):
        assert target.exists()
        assert not anchor or anchor in anchors(target).values(), target


def test_the_readme_lists_every_page():
    assert set(ROOT.glob("docs/*.md")) <= {target for target, _ in links(ROOT / "README.md")}


def test_the_manual_stays_short():
    pages = list(ROOT.glob("docs/**/*.md"))
    assert len(pages) <= MOST_PAGES
    texts = [page.read_text(encoding="utf-8") for page in (*pages, ROOT / "README.md")]
    assert sum(len(text.split()) for text in texts) <= MOST_WORDS


@pytest.mark.parametrize("guide", GUIDES)
def test_a_guide_opens_with_a_command_that_is_run(guide):
    page = ROOT / "docs" / f"{guide}.md"
    assert FENCE.search(page.read_text())["language"] == "sh"
    opening = f"{page.name}#{anchors(page)[0]}"
    assert shown_lines(opening)
    assert not [line for line in shown_lines(opening) if line.startswith(tuple(NOT_RUN))]


def test_the_readme_names_the_tests_that_ci_runs():
    assert any(line.startswith("make test ") for line in shown_lines("README.md#install"))
    assert "test" in re.search(r"for target in (.*);", (ROOT / ".ci/run").read_text())[1].split()


@each_page
def test_commands_in_prose_parse(warpwheel, page):
    for span in re.findall(r"`warpwheel ([a-z][^`]*?)(?:`| \\?\| )", page.read_text()):
        command, *words = shlex.split(span)
        # `--help` ends the run once the options have been read. A last one may lack its value.
        warpwheel(command, "--help", *words, "value")


@pytest.mark.parametrize("block", blocks("toml"), ids=lambda b: f"{b.section}:{b.line}")
def test_tables_load(warpwheel, tmp_path, block):
    text, schema = block.text, schema_validator(warpwheel)
    document = read_toml(text)
    if "package" in document:  # test_the_crate_builds has it
        return
    if not {"tool", "project", "build-system"} & set(document):
        fitting = [h for h in HOMES if schema.is_valid(read_toml(h + text)["tool"]["warpwheel"])]
        assert fitting, "no table has these keys"
        text = fitting[0] + text
    if "!trace" in text and "options" not in text:
        text += "[tool.warpwheel.options]\ntrace = false\n"
    schema.validate(read_toml(text).get("tool", {}).get("warpwheel", {}))
    assert settings_fault(warpwheel, tmp_path, text) is None


@pytest.mark.skipif(not shutil.which("cargo"), reason="cargo is not installed")
def test_the_crate_builds(project, tmp_path):
    manifest = shown_in("rust.md#build-a-rust-crate", "toml").replace(
        "path/to/warpwheel", str(ROOT)
    )
    main = 'extern "C" { fn answer() -> i32; }\nfn main() { print!("{}", unsafe { answer() }); }'
    files = {
        "Cargo.toml": manifest.replace("[package]", '[package]\nname = "a"\nversion = "1.0.0"'),
        "build.rs": shown_in("rust.md#build-a-rust-crate", "rust"),
        "csrc/a.cpp": '#include <torch/api.h>\nextern "C" int answer() { return tensor_answer(); }',
        "src/main.rs": main,
    }
    env = {"LIBTORCH": fake_libtorch(tmp_path / "libtorch")}
    printed = run("cargo", "run", "--offline", cwd=project(files), env=env).stdout
    assert printed == "torch_cuda is loaded\n42"


def test_troubleshooting_quotes_real_messages():
    sources = [*ROOT.glob("src/**/*.c"), *ROOT.glob("python/**/*.py")]
    code = re.sub(r'"\s+"', "", "".join(path.read_text(encoding="utf-8") for path in sources))
    page = (ROOT / "docs/troubleshooting.md").read_text(encoding="utf-8")
    heads = "".join(re.findall(r"^- (`.*?`)(?:, [^`:]+)?: [A-Z`p]", page, re.M))
    quoted = [long or short for long, short in re.findall(r"`` (.*?) ``|`(.*?)`", heads)]
    assert len(quoted) > 20
    missing = {part for text in quoted for part in text.split("...") if part not in code}
    # These are the driver's and the loader's.
    assert missing <= {"no kernel image is available", "cannot open shared object file"}


def test_no_exception_is_stale():
    lines = [line for section in SECTIONS for line in shown_lines(section)]
    assert not [words for words in NOT_RUN if not any(line.startswith(words) for line in lines)]
    assert set(SCENES) <= set(SECTIONS)
    assert not blocks("", "bash", "console", "shell"), "commands go in `sh` blocks"


@pytest.mark.parametrize(
    "section",
    [
        pytest.param(section, marks=[pytest.mark.slow] * (SCENES.get(section) in SLOW_SCENES))
        for section in SECTIONS
        if script_of(section)
    ],
)
def test_commands_run(request, activated, section):
    folder = request.getfixturevalue(SCENES.get(section, "built"))
    script = script_of(section)
    assert "~" not in script, "it would write to the real home folder"
    # The trap catches a failure inside `$(...)`.
    strict = "set -Eex -o pipefail; trap 'kill $$' ERR\n"
    printed = run("bash", "-c", strict + script, cwd=folder).stdout.splitlines()
    assert set(re.findall(r"# prints (.*)", script)) <= set(printed)


@pytest.fixture
def activated(warpwheel, venv, monkeypatch):
    """A throwaway environment with warpwheel, which `pip`, `python` and `warpwheel` stand for."""
    environment = venv(torch=True)
    write_files(environment.bin, {"pip": '#!/bin/sh\nexec python -m pip "$@"\n'})
    write_files(environment.site_packages, {"backend.pth": str(ROOT / "python")})
    monkeypatch.setenv("VIRTUAL_ENV", str(environment.path))
    for folder in (warpwheel.path.parent, environment.bin):
        monkeypatch.setenv("PATH", str(folder), prepend=os.pathsep)
    return environment


@pytest.fixture
def unbuilt(project, activated):
    """A small C project, with the other files that the pages name."""
    others = {
        "k.cu": "__global__ void k() {}\n",
        "main.cpp": "int main() {}\n",
        "CMakeLists.txt": "cmake_minimum_required(VERSION 3.18)\nproject(k NONE)\n",
    }
    folder = project({"pyproject.toml": PROJECT, **SOURCES, **others}, name="fastops")
    (folder / ".venv").symlink_to(activated.path)
    return folder


@pytest.fixture(scope="module")
def built_wheel(warpwheel, tmp_path_factory):
    folder = write_files(tmp_path_factory.mktemp("built"), {"pyproject.toml": PROJECT, **SOURCES})
    warpwheel("build", folder)
    return only_wheel(folder / "dist")


@pytest.fixture
def built(unbuilt, built_wheel):
    return write_files(unbuilt, {f"dist/{built_wheel.name}": built_wheel.read_bytes()})


@pytest.fixture
def with_table(unbuilt, section):
    """The project, with the last table that the page shows before the section's commands."""
    page = section.partition("#")[0]
    start = next(block.line for block in blocks("sh") if block.section == section)
    tables = [b.text for b in blocks("toml") if b.section.startswith(page) and b.line < start]
    return write_files(unbuilt, {"pyproject.toml": PROJECT + "".join(tables[-1:])})


@pytest.fixture
def setup_py(project):
    return project({"setup.py": SETUP_PY, **SOURCES})


@pytest.fixture
def mirrored_toolkits(mirror, tmp_path):
    mirror.add_cuda("12.9.1")
    mirror.add_cuda("13.0.2")
    mirror.add_libtorch("cpu/libtorch-shared-with-deps-2.11.0+cpu.zip", "2.11.0+cpu")
    return tmp_path


@pytest.fixture
def two_majors(warpwheel, tmp_path):
    builds = Builds(tmp_path, warpwheel)
    for major in (12, 13):
        wheel = builds.wheel(major, {"demo/__init__.py": "", "demo/_C.so": builds.module(major)})
        wheel.parent.rename(tmp_path / f"cu{major}")
    return tmp_path


@pytest.fixture
def local_version(built, warpwheel, monkeypatch, tmp_path):
    warpwheel("retag", only_wheel(built / "dist"), "--local-version=cu130torch2.11", "--remove")
    monkeypatch.delenv("PIP_NO_INDEX")
    monkeypatch.setenv("PIP_INDEX_URL", (tmp_path / "no-index").as_uri())
    return built


@pytest.fixture
def windows_wheel(tmp_path):
    helper = dll(tmp_path / "vendor/bin/helper.dll", ["helper"])
    module = dll(tmp_path / "module/_C.pyd", ["PyInit__C"], helper)
    files = {"fastops/__init__.py": "", "fastops/_C.cp312-win_amd64.pyd": module}
    make_wheel(tmp_path, files, name="fastops-1.0", tag="cp312-cp312-win_amd64")
    return tmp_path


@pytest.fixture
def beside_own_wheel(unbuilt, own_wheels, monkeypatch):
    shutil.copytree(own_wheels, unbuilt.parent / "warpwheel/dist")
    monkeypatch.setenv("UV_CACHE_DIR", str(unbuilt.parent / "uv"))
    return unbuilt


@pytest.fixture
def from_conda_forge(unbuilt, registries):
    if not shutil.which("micromamba"):
        pytest.skip("needs micromamba")
    return unbuilt


@pytest.fixture
def other_torch(from_conda_forge, monkeypatch, tmp_path):
    """The only torch on offer is a stand-in, since the real one takes 5 GB."""
    root = stand_in_torch(tmp_path / "stand-in", "2.10.0")
    files = {str(p.relative_to(root.parent)): p for p in root.rglob("*") if p.is_file()}
    package(tmp_path / "index/torch", "torch", None, version="2.10.0", files=files)
    (wheel,) = (tmp_path / "index/torch").iterdir()
    write_files(wheel.parent, {"index.html": f'<a href="{wheel.name}">{wheel.name}</a>'})
    monkeypatch.setenv("WARPWHEEL_MIRROR_PYPI", (tmp_path / "index").as_uri())
    return from_conda_forge


@pytest.fixture
def release(with_table, from_conda_forge, two_toolkits, monkeypatch):
    for name, value in two_toolkits.items():
        monkeypatch.setenv(name, str(value))
    (with_table / "csrc/answer.c").unlink()
    return write_files(with_table, {"csrc/kernel.cu": KERNEL_CU})


@pytest.fixture
def flash_attn(project, monkeypatch, tmp_path):
    """The only flash-attn on offer is a small C module, since the real one compiles for hours."""
    script = SETUP_PY.replace('name="fastops"', 'name="flash-attn"')
    name = project({"setup.py": script, **SOURCES}, name="flash_attn-1.0").name
    shutil.make_archive(tmp_path / "links" / name, "gztar", tmp_path, name)
    monkeypatch.setenv("PIP_FIND_LINKS", str(tmp_path / "links"))
    return tmp_path


@pytest.fixture
def flash_attn_for_torch(flash_attn):
    """The same, for a section that is slow because it goes on to compile against torch."""
    return flash_attn


@pytest.fixture
def on_slurm(unbuilt, monkeypatch):
    if not daemon("slurmd"):
        pytest.skip("needs the Slurm that `make test-all` installs")
    with tempfile.TemporaryDirectory() as folder:
        cluster = Cluster(folder)
        for name, value in cluster.env.items():
            if value is None:
                monkeypatch.delenv(name)
            else:
                monkeypatch.setenv(name, str(value))
        try:
            cluster.start()
            yield unbuilt
        finally:
            cluster.stop()


@pytest.fixture
def rust_example(monkeypatch, tmp_path):
    if not shutil.which("cargo"):
        pytest.skip("cargo is not installed")
    copy_example("rust-torch", tmp_path / "examples/rust-torch")
    (tmp_path / "rust").symlink_to(ROOT / "rust")
    monkeypatch.setenv("CARGO_NET_OFFLINE", "true")
    return tmp_path


@pytest.fixture(scope="module")
def tracked_files(tmp_path_factory):
    folder = tmp_path_factory.mktemp("clone") / "warpwheel"
    names = run("git", "ls-files", "-z", cwd=ROOT).stdout.split("\0")[:-1]
    return write_files(folder, {name: (ROOT / name).read_bytes() for name in names})


@pytest.fixture
def checkout(tracked_files, registries, monkeypatch):
    """A copy of the repository, where `make` uses the test environment as it is."""
    monkeypatch.setenv("SETUP", "0")
    monkeypatch.setenv("VENV", sys.prefix)
    return tracked_files
