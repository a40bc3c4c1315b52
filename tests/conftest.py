"""Fixtures for every end-to-end test."""

import itertools
import os
import shutil
import signal
import socket
import sys
import sysconfig
from pathlib import Path

import pytest
from support import ROOT, Venv, find_program, narrowing, run, warpwheel_program, write_files
from support.machine import Machine
from support.matrices import Builder, other_python
from support.mirror import Mirror
from support.msvc import StandIns
from support.windows import Windows, make_conda_environment
from support.wine import Wine

pytest_plugins = ["support.skips"]

# A shell has its background jobs ignore Ctrl-C, and the programs under test would inherit that.
signal.signal(signal.SIGINT, signal.default_int_handler)

# Settings of the person or job that runs the tests, which would change what a build does.
AMBIENT = (
    "CFLAGS",
    "CMAKE_BUILD_PARALLEL_LEVEL",
    "CONTAINER_WORKSPACE",
    "CUDAARCHS",
    "CXXFLAGS",
    "GITHUB_ACTIONS",
    "HOST_WORKSPACE",
    "LDFLAGS",
    "LD_LIBRARY_PATH",
    "LIBRARY_PATH",
    "MAKEFLAGS",
    "MAX_JOBS",
    "NVCC_APPEND_FLAGS",
    "NVCC_PREPEND_FLAGS",
    "NVCC_THREADS",
    "PYTORCH_ROCM_ARCH",
    "SOURCE_DATE_EPOCH",
    "TORCH_CUDA_ARCH_LIST",
    "VIRTUAL_ENV",
)
AMBIENT_PREFIXES = ("CCACHE_", "LIBTORCH", "SCCACHE_", "WARPWHEEL_")
# Where warpwheel downloads from by itself.
MIRRORS = ("WARPWHEEL_MIRROR_NVIDIA", "WARPWHEEL_MIRROR_PYTORCH")
PROXIES = ("http_proxy", "https_proxy", "HTTP_PROXY", "HTTPS_PROXY")
ORIGINAL_ENVIRONMENT = dict(os.environ)


@pytest.fixture(scope="session")
def closed_url():
    """A loopback address that refuses connections: its port is held, and never listened on."""
    with socket.socket() as holder:
        holder.bind(("127.0.0.1", 0))
        yield f"http://127.0.0.1:{holder.getsockname()[1]}"


def registry_blocks(closed_url):
    """The variables that keep pip, uv, micromamba and curl away from the network."""
    return {
        **dict.fromkeys(PROXIES, closed_url),
        **dict.fromkeys(("no_proxy", "NO_PROXY"), "127.0.0.1,localhost"),
        "PIP_NO_INDEX": "1",
        "UV_OFFLINE": "1",
        "WARPWHEEL_OFFLINE": "1",
    }


def registry_access(closed_url):
    """The changes that undo `registry_blocks`."""
    return {name: ORIGINAL_ENVIRONMENT.get(name) for name in registry_blocks(closed_url)}


def use_private_folders(patch, folder):
    patch.setenv("WARPWHEEL_CACHE_DIR", str(folder / "cache"))
    patch.setenv("WARPWHEEL_HOME", str(folder / "home"))


@pytest.fixture(scope="session", autouse=True)
def isolated_session(tmp_path_factory, closed_url):
    """Isolates fixtures of every scope from the user's settings, folders and network."""
    with pytest.MonkeyPatch.context() as patch:
        for name in list(os.environ):
            if name in AMBIENT or name.startswith(AMBIENT_PREFIXES):
                patch.delenv(name)
        for name, value in registry_blocks(closed_url).items():
            patch.setenv(name, value)
        for name in MIRRORS:
            patch.setenv(name, closed_url)
        patch.setenv("UV_PYTHON_DOWNLOADS", "never")
        patch.setenv("UV_PYTHON_INSTALL_MIRROR", closed_url)
        patch.setenv("WARPWHEEL", str(warpwheel_program()))
        patch.setenv("PATH", sysconfig.get_path("scripts"), prepend=os.pathsep)
        use_private_folders(patch, tmp_path_factory.mktemp("warpwheel"))
        yield


@pytest.fixture(autouse=True)
def isolated_test(isolated_session, tmp_path_factory, monkeypatch):
    use_private_folders(monkeypatch, tmp_path_factory.mktemp("warpwheel"))


@pytest.fixture
def registries(isolated_test, closed_url, monkeypatch):
    """Lets pip, uv and micromamba reach their registries. The mirrors stay closed."""
    for name, value in registry_access(closed_url).items():
        if value is None:
            monkeypatch.delenv(name)
        else:
            monkeypatch.setenv(name, value)


@pytest.fixture(scope="session")
def warpwheel(isolated_session):
    """Runs the program, with the options of `support.run`. Its path is `warpwheel.path`."""
    path = warpwheel_program()
    assert path.is_file(), f"{path} is missing; run `make`, or set WARPWHEEL"

    def run_warpwheel(*arguments, **options):
        return run(path, *arguments, **options)

    run_warpwheel.path = path
    return run_warpwheel


@pytest.fixture(scope="session")
def own_wheels(warpwheel, tmp_path_factory, closed_url):
    """A folder for --find-links, with warpwheel's wheel and those that it requires."""
    folder = tmp_path_factory.mktemp("own-wheels")
    run(sys.executable, ROOT / "packaging" / "bootstrap.py", warpwheel.path, folder)
    (wheel,) = folder.iterdir()
    run(
        sys.executable,
        "-m",
        "pip",
        "download",
        "-d",
        folder,
        wheel,
        env=registry_access(closed_url),
    )
    return folder


@pytest.fixture(scope="session")
def two_toolkits(warpwheel, tmp_path_factory, closed_url):
    """Variables that name real toolkits of CUDA 12.9, from conda-forge, and of CUDA 13."""
    if not shutil.which("micromamba"):
        pytest.skip("needs micromamba")
    env = {**registry_access(closed_url), "WARPWHEEL_HOME": tmp_path_factory.mktemp("cuda12")}
    fetched = warpwheel("toolkit", "install", "cuda@12.9", "--from", "conda-forge", env=env)
    return {"CUDA_HOME": fetched.stdout.strip(), "CUDACXX": find_program("nvcc")}


@pytest.fixture(scope="session")
def wine(isolated_session, tmp_path_factory):
    """A `support.wine.Wine`. `WINE_TEST_PREFIX` names a prefix to keep between runs."""
    kept = os.environ.get("WINE_TEST_PREFIX")
    instance = Wine(kept or tmp_path_factory.mktemp("wine"))
    instance.start()
    yield instance
    if not kept:
        instance.stop()
        shutil.rmtree(instance.prefix, ignore_errors=True)


@pytest.fixture(scope="session")
def windows_conda(isolated_session, tmp_path_factory, closed_url):
    """An environment for `win-64`. `WINE_TEST_CONDA` names one to keep between runs."""
    if not shutil.which("micromamba"):
        pytest.skip("needs micromamba")
    prefix = Path(os.environ.get("WINE_TEST_CONDA") or tmp_path_factory.mktemp("conda") / "env")
    if not (prefix / "ziglang").exists():
        make_conda_environment(prefix, registry_access(closed_url))
    return prefix


@pytest.fixture(scope="session")
def windows_stand_ins(tmp_path_factory):
    return StandIns.build_tools(tmp_path_factory.mktemp("stand-ins"))


@pytest.fixture
def windows(tmp_path, windows_stand_ins, wine, windows_conda):
    """A `support.windows.Windows`, on which no Visual Studio or toolkit is installed yet."""
    return Windows(tmp_path / "machine", windows_stand_ins, wine, windows_conda)


@pytest.fixture
def project(tmp_path):
    """project({"pyproject.toml": ...}, name="project") writes a folder and gives its path."""
    return lambda files, name="project": write_files(tmp_path / name, files)


@pytest.fixture
def builder(warpwheel, tmp_path):
    """A `support.matrices.Builder`, which plans and runs matrices."""
    return Builder(warpwheel, tmp_path)


@pytest.fixture(scope="session")
def two_pythons(isolated_session):
    """Two versions that are installed, the older first."""
    minor = other_python()
    if not minor:
        pytest.skip("needs a second Python, with its headers, on PATH or in pyenv")
    return [f"3.{number}" for number in sorted([minor, sys.version_info.minor])]


@pytest.fixture
def venv(tmp_path):
    """venv(), venv(torch=True) or venv(python=EXE) makes a `support.Venv`."""
    numbers = itertools.count()
    return lambda **options: Venv(tmp_path / f"venv{next(numbers)}", **options)


@pytest.fixture
def mirror(isolated_test, monkeypatch):
    """An empty `support.mirror.Mirror`, which stands in for NVIDIA's and PyTorch's servers."""
    server = Mirror()
    monkeypatch.delenv("WARPWHEEL_OFFLINE", raising=False)
    for name in MIRRORS:
        monkeypatch.setenv(name, server.url)
    yield server
    server.close()


@pytest.fixture
def machine(tmp_path, warpwheel):
    """A `support.machine.Machine`, on which nothing is installed but Python and gcc."""
    return Machine(tmp_path, warpwheel)


@pytest.fixture
def compile_main(warpwheel, tmp_path):
    def compile_with(*flags, options=(), compiler="g++", source="main.cpp", status=0):
        command = (compiler, *narrowing.FLAGS, *flags, "-c", source, "-o", "main.o")
        return warpwheel("cc", "-v", *options, "--", *command, cwd=tmp_path, status=status)

    return compile_with
