"""From one command to merged wheels, with real toolkits and Pythons. Other tools judge them."""

import os
import re
import sys

import pytest
from support import copy_example, cuobjdump, find_program, gpu_images, run
from support.act import find_act, push_tag
from support.extensions import unpack
from support.releases import commit

pytestmark = [
    pytest.mark.slow,
    pytest.mark.skipif(not find_program("micromamba"), reason="micromamba is not installed"),
]
ABIS = ("cp312-cp312", "cp314-cp314t")


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    return tmp_path_factory.mktemp("home")


@pytest.fixture
def release(warpwheel, registries, home, tmp_path):
    def build(name):
        source = copy_example(name, tmp_path / name)
        warpwheel("build", source, env={"WARPWHEEL_HOME": home, "UV_CACHE_DIR": home / "uv"})
        wheels = sorted((source / "dist").glob("*.whl"))
        run(sys.executable, "-m", "twine", "check", "--strict", *wheels)
        return source / "dist"

    return build


def names_in(dist):
    return sorted("-".join(wheel.name.split("-")[:4]) for wheel in dist.glob("*.whl"))


def assert_both_toolkits(wheel, package, folder):
    unpack(wheel, folder)
    for major, release in ((12, "129"), (13, "130")):
        (module,) = folder.glob(f"{package}/cu{major}/*.so")
        assert gpu_images(module) == {"sm_80", "sm_90", "compute_90"}
        built_with = re.findall(r"toolkit=([\d.]+)", cuobjdump("-elf", module))
        assert {number.replace(".", "") for number in built_with} == {release}


def test_two_majors(release, tmp_path):
    dist = release("two-majors")
    assert names_in(dist) == [f"bytecount-1.0-{abi}" for abi in ABIS]
    for wheel in dist.glob("*.whl"):
        assert_both_toolkits(wheel, "bytecount", tmp_path / wheel.stem)


def test_multi_package(release, home, venv, tmp_path):
    dist = release("multi-package")
    assert names_in(dist) == [
        "minicuda-1.0-py3-none",
        *(f"minicuda_bindings-{major}.0-{abi}" for major in (12, 13) for abi in ABIS),
        *(f"minicuda_core-1.0-{abi}" for abi in ABIS),
        "minicuda_errors-1.0-py3-none",
    ]
    for wheel in dist.glob("minicuda_core-*.whl"):
        assert_both_toolkits(wheel, "minicuda/core", tmp_path / wheel.stem)
    assert len(list(dist.glob("tests/**/bindings_client-*.whl"))) == 4

    python = max(home.glob("environments/cp312-*/bin/python"))
    for major in ("12", "13"):
        environment = venv(python=python)
        environment.pip("install", "--no-index", "--find-links", dist, f"minicuda[cu{major}]")
        assert environment.run("from minicuda import core; print(core.cuda_major())") == major


@pytest.fixture(scope="module")
def tools(tmp_path_factory):
    return tmp_path_factory.mktemp("tools")


@pytest.mark.parametrize(
    ("name", "merged", "package"),
    [("two-majors", "bytecount", "bytecount"), ("multi-package", "minicuda_core", "minicuda/core")],
)
def test_the_workflow_releases_under_act(
    warpwheel, registries, own_wheels, home, tools, tmp_path, name, merged, package
):
    source = commit(copy_example(name, tmp_path / name))
    # act gets no network, so a first build fetches the toolkits, the Python and the packages.
    shared = {"UV_CACHE_DIR": home / "uv"}
    fetching = {**shared, "WARPWHEEL_HOME": home, "WARPWHEEL_CACHE_DIR": home / "cache"}
    flags = ("--python", "3.12")
    warpwheel(
        "build",
        source,
        *flags,
        "--manylinux",
        "2_28",
        "-o",
        tmp_path / "first",
        "--build-dir",
        tmp_path / "build",
        env=fetching,
    )
    run(sys.executable, "-m", "pip", "download", "-d", tools / "links", "uv")
    python = max(home.glob("environments/cp312-*/bin/python")).resolve()

    workflow = tmp_path / "wheels.yml"
    workflow.write_text(
        warpwheel("plan", source, *flags, "--format", "github", "--install-from", own_wheels).stdout
    )
    offline = {
        "KEPT": home,
        "CUDA_HOME": next(home.glob("toolkits/cuda-12.9*")),  # for the tests that compile
        "PYTHONS": python.parent,
        "PIP_FIND_LINKS": f"{tools / 'links'} {own_wheels}",
        "PIP_NO_INDEX": "1",
        "WARPWHEEL_OFFLINE": "1",
    }
    store = push_tag(find_act(tools / "act"), source, workflow, tmp_path / "act", shared | offline)

    published = sorted((store / "published").iterdir())
    sdists = {"bytecount-1.0.tar.gz"} if name == "two-majors" else set()
    wheels = {path.name for path in tmp_path.glob("first/*.whl")}
    assert {path.name for path in published} == wheels | sdists
    run(sys.executable, "-m", "twine", "check", "--strict", *published)
    (wheel,) = (store / "published").glob(f"{merged}-*.whl")
    assert wheel.stem.endswith(f"-manylinux_2_28_{os.uname().machine}")
    verdict = " ".join(run(sys.executable, "-m", "auditwheel", "show", wheel).stdout.split())
    assert int(re.search(r'platform tag: "manylinux_2_(\d+)_', verdict)[1]) <= 28
    assert_both_toolkits(wheel, package, tmp_path / "unpacked")
