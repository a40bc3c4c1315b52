"""`install`, with the real pip and uv, a folder in the index's place, and a stand-in for torch."""

import base64
import contextlib
import functools
import hashlib
import http.server
import json
import os
import random
import shutil
import signal
import subprocess
import sys
import sysconfig
import tarfile
import threading
import time
from pathlib import Path

import pytest
from support import gpu_images, run, write_files
from support.extensions import demo, module_c, stand_in_torch
from support.machine import torch_package
from support.packages import package
from support.wheels import make_wheel

# Each run of pip costs seconds, so only the first test has it among the quick ones.
both = pytest.mark.parametrize("installer", ["uv", pytest.param("pip", marks=pytest.mark.slow)])
BUILD_TOOLS = ("setuptools", "_distutils_hack", "distutils-*.pth", "pkg_resources", "wheel")


def extension(name="ext", *, answer="42", requires=(), torch=True, more=""):
    """A setup.py project. Its module gives `answer`, in which `TORCH` is torch's minor version."""
    minor = "torch.__version__.split('.')[1]" if torch else "'0'"
    script = f"""
        {"import torch" if torch else ""}
        from setuptools import Extension, setup
        NAME = "{name}"
        {more}
        module = Extension(NAME + "._C",
                           ["module.c", "answer.c"], define_macros=[("TORCH", {minor})])
        setup(name=NAME, version="1.0", packages=[NAME], ext_modules=[module],
              install_requires={list(requires)}, extras_require=dict(more=["beta"]))
    """
    return {
        "setup.py": script,
        f"{name}/__init__.py": "from ._C import answer\n",
        "module.c": module_c("_C"),
        "answer.c": f"long answer(void) {{ return {answer}; }}\n",
    }


def git(folder, *arguments):
    who = ["-c", "user.name=Tester", "-c", "user.email=tester@example.org"]
    return run("git", "-C", folder, *who, *arguments).stdout.strip()


def commit(folder):
    git(folder, "add", ".")
    git(folder, "commit", "-m", "Change")
    return git(folder, "rev-parse", "HEAD")


@pytest.fixture(scope="module")
def build_tools(tmp_path_factory):
    """A folder with the test environment's setuptools, and without its torch."""
    folder = tmp_path_factory.mktemp("build-tools")
    for name in (*BUILD_TOOLS, "packaging"):
        for pattern in (name, f"{name}-*.dist-info"):
            for path in Path(sysconfig.get_path("platlib")).glob(pattern):
                (folder / path.name).symlink_to(path)
    return folder


class Scene:
    """An environment without pip, and the folder `links` that packages come from."""

    def __init__(self, warpwheel, folder, venv, build_tools, installer):
        self.warpwheel, self.folder, self.links = warpwheel, folder, folder / "links"
        self.make_venv, self.build_tools = venv, build_tools
        self.links.mkdir()
        self.env = {"WARPWHEEL_INSTALLER": installer, "UV_CACHE_DIR": folder / "uv-cache"}
        self.env |= {"PIP_CACHE_DIR": folder / "pip-cache", "PIP_FIND_LINKS": None}
        self.env |= {"WARPWHEEL_OFFLINE": None, "UV_OFFLINE": None}
        self.change_environment()

    def change_environment(self):
        self.venv = self.make_venv()
        line = f"import site; site.addsitedir({str(self.build_tools)!r})\n"
        (self.venv.site_packages / "build-tools.pth").write_text(line)

    def torch(self, version):
        site = self.folder / f"torch-{version}"
        root = torch_package(site, version)
        (root / "__init__.py").write_text("from .version import __version__\n")
        files = {str(path.relative_to(site)): path for path in root.rglob("*") if path.is_file()}
        package(self.links, "mathlib", 1)
        requires = "Requires-Dist: mathlib\n"
        return make_wheel(
            self.links, files, name=f"torch-{version}", tag="py3-none-any", metadata=requires
        )

    def project(self, files, name="project"):
        return write_files(self.folder / name, files)

    def sdist(self, files, name="ext", stated=()):
        """Its PKG-INFO gives the dependencies that are `stated`."""
        info = f"Metadata-Version: 2.1\nName: {name}\nVersion: 1.0\n"
        info += "".join(f"Requires-Dist: {text}\n" for text in stated)
        folder = self.project({**files, "PKG-INFO": info}, f"sdists/{name}-1.0")
        path = self.links / f"{name}-1.0.tar.gz"
        with tarfile.open(path, "w:gz") as archive:
            archive.add(folder, folder.name)
        return path

    def command(self, *arguments):
        return ["install", "--python", self.venv.python, "--no-index", "-f", self.links, *arguments]

    def install(self, *arguments, env=None, **options):
        env = {**self.env, **(env or {})}
        return self.warpwheel(*self.command(*arguments), env=env, cwd=self.folder, **options).stderr

    def answer(self, name="ext"):
        return int(self.venv.run(f"import {name}; print({name}.answer())"))

    def installed(self):
        return sorted(path.stem for path in self.venv.site_packages.glob("*.dist-info"))

    def origin(self, name="ext"):
        path = self.venv.site_packages / f"{name}-1.0.dist-info/direct_url.json"
        return json.loads(path.read_text()) if path.exists() else None


@pytest.fixture
def installer():
    return "uv"


@pytest.fixture
def scene(warpwheel, tmp_path, venv, build_tools, installer):
    return Scene(warpwheel, tmp_path, venv, build_tools, installer)


def sha256(path):
    return f"--hash=sha256:{hashlib.sha256(path.read_bytes()).hexdigest()}"


@pytest.mark.parametrize("installer", ["uv", "pip"])
def test_a_package_is_built_for_the_environments_torch_and_follows_it(scene):
    scene.torch("2.10.0"), scene.torch("2.11.0")
    scene.sdist(extension(answer="TORCH", requires=["torch"]), stated=["torch"])
    scene.install("ext", "torch==2.10.0")
    assert scene.answer() == 10
    assert scene.installed() == ["ext-1.0", "mathlib-1.0", "torch-2.10.0"]
    assert scene.origin() is None

    again = scene.install("ext", "torch==2.10.0")
    assert "Satisfied" in again and "Resolving" not in again

    assert "ext was built for torch 2.10.0" in scene.install("torch==2.11.0")
    assert "Installed ext 1.0" in scene.install("ext")
    assert scene.answer() == 11

    scene.install("torch==2.10.0", "ext")
    assert scene.answer() == 10
    scene.venv.pip("uninstall", "--yes", "ext")
    assert scene.installed() == ["mathlib-1.0", "torch-2.10.0"]


def test_a_package_that_pip_built_for_an_older_torch_is_built_again(scene, warpwheel):
    def install_torch(version):
        root = stand_in_torch(scene.folder / version, version)
        symbol = f"release_{version.split('.')[1]}"
        source = scene.project({"c10.cpp": f"namespace c10 {{ long {symbol}() {{ return 1; }} }}"})
        run("c++", "-shared", "-fPIC", source / "c10.cpp", "-o", root / "lib/libc10.so")
        (root / "__init__.py").write_text("from .version import __version__\n")
        files = {str(p.relative_to(root.parent)): p for p in root.rglob("*") if p.is_file()}
        scene.venv.install(package(scene.links, "torch", None, version=version, files=files))

    files = extension(answer="TORCH")
    files["setup.py"] = files["setup.py"].replace(
        "define_macros",
        "libraries=['c10'], library_dirs=[torch.__path__[0] + '/lib'], define_macros",
    )
    files["answer.c"] += """
        #if TORCH == 10
        long _ZN3c1010release_10Ev(void), (*kept)(void) = _ZN3c1010release_10Ev;
        #endif
    """
    sdist = scene.sdist(files)
    install_torch("2.10.0")
    scene.venv.pip("install", "--no-build-isolation", "--use-pep517", "--no-cache-dir", sdist)
    assert "Satisfied" in scene.install("ext")
    install_torch("2.11.0")
    assert "does not suit this torch" in scene.install("ext")
    warpwheel("check", "ext", "--python", scene.venv.python)


def test_a_kept_wheel_serves_another_environment_only_with_the_same_sources(scene):
    scene.torch("2.11.0")
    scene.sdist(extension())
    assert "Running" in scene.install("ext")
    scene.change_environment()
    assert "Running" not in scene.install("ext", env={"VIRTUAL_ENV": scene.venv.path})
    assert scene.answer() == 42

    scene.sdist(extension(answer="43"))
    scene.change_environment()
    scene.install("ext")
    assert scene.answer() == 43
    scene.warpwheel("cache", "clear")
    assert "2 compiled" in scene.install("--reinstall", "ext")


@both
def test_dependencies_that_only_a_build_reveals_are_built_too(scene):
    package(scene.links, "beta", 2)
    scene.sdist(extension("inner", answer="7", torch=False), "inner")
    scene.sdist(extension(requires=["inner", "absent; python_version < '3'"], torch=False))
    scene.install("ext[more]")
    assert scene.installed() == ["beta-1.0", "ext-1.0", "inner-1.0"]
    assert scene.answer("inner") == 7


@both
def test_a_folder_that_imports_torch_gets_the_torch_that_the_others_need(scene):
    scene.torch("2.10.0"), scene.torch("2.11.0")
    package(scene.links, "vision", 1, requires=["torch==2.10.0"])
    package(scene.links, "alpha", 1)
    folder = scene.project(extension(answer="TORCH", requires=["alpha"]), "my project")
    scene.install("./my project", "vision")
    assert scene.answer() == 10
    assert "alpha-1.0" in scene.installed()
    assert scene.origin() == {"url": folder.as_uri(), "dir_info": {}}

    again = scene.install("./my project", "vision")
    assert "Satisfied" in again and "Running" not in again
    write_files(folder, {"answer.c": "long answer(void) { return 5; }\n"})
    scene.install("./my project", "vision")
    assert scene.answer() == 5
    assert sorted(os.listdir(folder)) == ["answer.c", "ext", "module.c", "setup.py"]


@both
def test_a_git_branch_is_followed(scene):
    folder = scene.project(extension(torch=False))
    git(folder, "init", "-b", "work/next")
    commit(folder)
    spec = f"git+{folder.as_uri()}@work/next"
    package(scene.links, "ext", "the same version, from the index")
    scene.install("ext")
    scene.install(spec)
    assert scene.answer() == 42
    assert "Resolving" not in scene.install(spec)

    write_files(folder, {"answer.c": "long answer(void) { return 5; }\n"})
    moved = commit(folder)
    scene.install(spec)
    assert scene.answer() == 5
    info = {"vcs": "git", "commit_id": moved, "requested_revision": "work/next"}
    assert scene.origin() == {"url": folder.as_uri(), "vcs_info": info}


@both
def test_torch_is_not_replaced_unasked(scene):
    scene.torch("2.10.0"), scene.torch("2.11.0")
    package(scene.links, "vision", 1, requires=["torch>=2.11"])
    scene.install("torch==2.10.0")
    assert "is replaced only if you name another" in scene.install("vision", "torch", status=1)
    assert scene.installed() == ["mathlib-1.0", "torch-2.10.0"]


@both
def test_an_unknown_package_stops_all_before_anything_is_touched(scene):
    scene.torch("2.11.0")
    scene.sdist(extension())
    said = scene.install("torch", "ext", "no-such-package", status=1)
    assert "no-such-package" in said and "Running" not in said
    assert scene.installed() == []


@both
def test_hashes_are_checked_for_wheels_and_sdists(scene):
    torch, sdist = scene.torch("2.11.0"), scene.sdist(extension())
    lines = [f"torch==2.11.0 \\\n  {sha256(torch)}"]
    lines += [f"mathlib==1.0 {sha256(next(scene.links.glob('mathlib-*')))}"]
    file = scene.folder / "locked.txt"
    file.write_text("\n".join([*lines, f"ext==1.0 {sha256(torch)}"]))
    assert "hash" in scene.install("-r", file, status=1).lower()
    assert scene.installed() == []
    file.write_text("\n".join([*lines, f"ext==1.0 {sha256(sdist)}"]))
    scene.install("-r", file)
    assert scene.answer() == 42
    with file.open("a") as more:
        more.write(f"\nalpha==1.0 {sha256(package(scene.links, 'alpha', 1))}")
    assert "Installed alpha 1.0\n" in scene.install("-r", file)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "utf-32", "latin-1"])
def test_requirements_files_mean_what_they_mean_to_pip(scene, encoding):
    wheels = scene.folder / "lists/wheels"
    for name, version in [("alpha", "1.0"), ("alpha", "2.0"), ("beta", "1.0"), ("gamma", "1.0")]:
        package(wheels, name, version, version=version)
    files = {
        "lists/all.txt": "# café\r\n-f wheels\r\n-r more/base.txt  # nested\r\n-cpins.txt\r\n",
        "lists/more/base.txt": "alpha\r\n${SECOND} \\\r\n >=1\r\ngamma ; os_name == 'none'\r\n",
        "lists/pins.txt": "alpha<2\r\n",
    }
    write_files(scene.folder, {name: text.encode(encoding) for name, text in files.items()})
    scene.install("-r", "lists/all.txt", env={"SECOND": "beta"})
    assert scene.installed() == ["alpha-1.0", "beta-1.0"]


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("beta = 1.0", "line 2 of"),
        ("--no-such-option", "no such option"),
        ("-r absent.txt", "absent.txt`: No such file"),
        ("-r list.txt", "includes itself"),
        ("./absent", "does not exist"),
    ],
)
def test_a_bad_requirements_file_is_refused_with_its_line(scene, line, message):
    package(scene.links, "alpha", 1)
    (scene.folder / "list.txt").write_text(f"alpha\n{line}\n")
    said = scene.install("-r", "list.txt", status=2)
    assert message in said and "line 2 of" in said
    assert scene.installed() == []


def test_the_installer_is_the_one_that_has_settings(scene):
    package(scene.links, "alpha", 1), package(scene.links, "alpha", 2, version="2.0")
    (scene.folder / "pins.txt").write_text("alpha<2\n")
    env = {"WARPWHEEL_INSTALLER": None, "PIP_NO_INDEX": None, "PIP_CONFIG_FILE": os.devnull}
    assert "with pip" in scene.install("alpha", env={**env, "PIP_CONSTRAINT": "pins.txt"})
    assert scene.installed() == ["alpha-1.0"]
    assert "with uv" in scene.install("-U", "alpha", env=env)
    assert scene.installed() == ["alpha-2.0"]


@pytest.mark.parametrize("installer", ["uv", "pip"])
def test_the_installers_constraints_hold_beside_those_that_are_named(scene, installer):
    for name in ("alpha", "beta"):
        package(scene.links, name, 1), package(scene.links, name, 2, version="2.0")
        (scene.folder / f"{name}.txt").write_text(f"{name}<2\n")
    env = {f"{installer.upper()}_CONSTRAINT": "alpha.txt"}
    scene.install("alpha", "beta", "-c", "beta.txt", env=env)
    assert scene.installed() == ["alpha-1.0", "beta-1.0"]


def test_a_files_index_comes_before_the_installers_own(scene):
    for index, version in [("own", "2.0"), ("named", "1.0")]:
        wheel = package(scene.folder / index / "alpha", "alpha", 1, version=version)
        write_files(wheel.parent, {"index.html": f'<a href="{wheel.name}">{wheel.name}</a>'})
    (scene.folder / "list.txt").write_text(f"-i {(scene.folder / 'named').as_uri()}\nalpha\n")
    env = {**scene.env, "UV_DEFAULT_INDEX": (scene.folder / "own").as_uri()}
    words = ["install", "--python", scene.venv.python, "-r", (scene.folder / "list.txt").as_uri()]
    scene.warpwheel(*words, env=env)
    assert scene.installed() == ["alpha-1.0"]


def test_an_externally_managed_python_is_refused(scene):
    # A home of its own makes it no virtual environment, with a library that can be marked.
    library = Path(sysconfig.get_path("stdlib"))
    home = scene.folder / "home"
    own = home / "lib" / library.name
    own.mkdir(parents=True)
    for entry in library.iterdir():
        if entry.name not in ("site-packages", "EXTERNALLY-MANAGED"):
            (own / entry.name).symlink_to(entry)
    (own / "EXTERNALLY-MANAGED").write_text("[externally-managed]\n")
    scene.venv.python = os.path.realpath(sys.executable)
    env = {"PYTHONHOME": home, "PIP_CONFIG_FILE": os.devnull, "PIP_BREAK_SYSTEM_PACKAGES": None}
    assert "is externally managed" in scene.install("alpha", env=env, status=2)


def test_a_failed_build_explains_itself_and_leaves_the_old_torch_and_package(scene):
    scene.torch("2.10.0"), scene.torch("2.11.0")
    files = extension(answer="TORCH")
    files["answer.c"] += '#if TORCH > 10\n#include "newer.h"\n#endif\n'
    scene.sdist(files)
    scene.install("torch==2.10.0", "ext")
    ending = scene.install("torch==2.11.0", "ext", status=1).splitlines()[-7:]
    assert any("answer.c:3:10: fatal error: newer.h" in line for line in ending)
    assert "`CPATH`" in ending[-2]
    assert "newer.h" in Path(ending[-1].split("`")[1]).read_text()
    assert scene.installed() == ["ext-1.0", "mathlib-1.0", "torch-2.10.0"]
    assert scene.answer() == 10


def test_an_interrupted_build_changes_nothing(scene):
    package(scene.links, "alpha", 1)
    started = scene.folder / "started"
    wait = f"import time; open({str(started)!r}, 'w').close(); time.sleep(600)"
    scene.sdist(extension(torch=False, more=wait))
    env = {name: str(value) for name, value in {**os.environ, **scene.env}.items() if value}
    words = [scene.warpwheel.path, *scene.command("alpha", "ext")]
    with subprocess.Popen(words, env=env, stderr=subprocess.DEVNULL) as process:
        while not started.exists() and process.poll() is None:
            time.sleep(0.05)
        process.terminate()
    assert process.returncode == -signal.SIGTERM
    assert scene.installed() == []


@contextlib.contextmanager
def held_install(scene):
    """An install whose last command has started, and waits for the file that is given too."""
    scene.sdist(extension(torch=False))
    started, resumed = scene.folder / "started", scene.folder / "resumed"
    slow_uv = f"""
        #!/bin/sh
        case "$*" in *--force-reinstall*)
            touch '{started}'
            until [ -e '{resumed}' ]; do sleep 0.05; done
        esac
        exec '{shutil.which("uv")}' "$@"
    """
    tools = scene.project({"uv": slow_uv.lstrip()}, "bin")
    env = {name: str(value) for name, value in {**os.environ, **scene.env}.items() if value}
    env["PATH"] = f"{tools}:{env['PATH']}"
    with subprocess.Popen(
        [scene.warpwheel.path, *scene.command("ext")],
        env=env,
        stderr=subprocess.PIPE,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as process:
        while not started.exists() and process.poll() is None:
            time.sleep(0.05)
        yield process, resumed


def test_a_killed_install_is_finished_by_the_installer_and_the_next_run(scene):
    with held_install(scene) as (process, resumed):
        process.kill()
    resumed.touch()
    assert "Satisfied" in scene.install("ext")
    assert scene.answer() == 42
    assert scene.origin() is None
    assert (scene.venv.site_packages / "ext-1.0.dist-info/warpwheel.json").exists()


@pytest.mark.parametrize("extra", ["", 'extra = "more"'])
def test_a_dependency_comes_from_the_index_that_uv_sources_gives_it(scene, extra):
    for index in ("usual", "own"):
        files = {"alpha.py": f"INDEX = {index!r}"}
        (scene.folder / index).mkdir()
        make_wheel(scene.folder / index, files, name="alpha-1", tag="py3-none-any")
    toml = f"""
        [project]
        name = "app"
        version = "1"
        optional-dependencies.more = ["alpha"]
        [[tool.uv.sources.Alpha]]
        index = "own"
        {extra}
        [[tool.uv.index]]
        name = "own"
        url = "{(scene.folder / "own").as_uri()}"
        format = "flat"
        explicit = true
    """
    folder = scene.project({"pyproject.toml": toml, "app.py": ""})
    env = {**scene.env, "UV_FIND_LINKS": scene.folder / "usual", "UV_DEFAULT_INDEX": scene.links}
    scene.warpwheel("install", "--python", scene.venv.python, f"{folder}[more]", env=env)
    assert scene.venv.run("import alpha; print(alpha.INDEX)").strip() == "own"


@pytest.mark.parametrize("insists", [False, True])
def test_an_interrupt_lets_the_installer_finish_unless_it_is_repeated(scene, insists):
    with held_install(scene) as (process, resumed):
        process.send_signal(signal.SIGINT)
        assert any(b"letting the installer finish" in line for line in process.stderr)
        if insists:
            process.send_signal(signal.SIGINT)
        else:
            resumed.touch()
        process.stderr.read()
    assert process.returncode == -signal.SIGINT
    assert (scene.venv.site_packages / "ext-1.0.dist-info/warpwheel.json").exists() != insists


def test_kept_wheels_count_towards_the_cap_of_the_cache(scene):
    def kept():
        return [path.name.split("-")[0] for path in (scene.folder / "cache").rglob("*.whl")]

    scene.env |= {"WARPWHEEL_CACHE_DIR": scene.folder / "cache", "WARPWHEEL_CACHE_SIZE": "1500K"}
    for name in ("first", "second"):
        files = extension(name, torch=False)
        files[f"{name}/table.py"] = f"# {random.Random(0).randbytes(900_000).hex()}\n"
        scene.sdist(files, name)
        scene.install(name)
        assert kept() == [name]
    info = json.loads(scene.warpwheel("cache", "info", "--json", env=scene.env).stdout)
    assert 900_000 < info["bytes"] <= info["cap"]
    scene.warpwheel("cache", "prune", "--size", "500K", env=scene.env)
    assert kept() == []
    scene.install("--force-reinstall", "first", env={"WARPWHEEL_CACHE_SIZE": "1K"})
    assert kept() == [] and scene.answer("first") == 42


@pytest.mark.parametrize(
    "look",
    [
        "import alpha; VALUE = alpha.VALUE",
        "from importlib.metadata import version; VALUE = version('alpha')[0]",
        "from importlib.util import find_spec; VALUE = 2 if find_spec('beta') else 1",
    ],
)
def test_a_kept_wheel_follows_what_its_script_learnt_of_other_packages(scene, look):
    files = extension(torch=False, answer="TORCH", more=look)
    files["setup.py"] = files["setup.py"].replace("'0'", "str(VALUE)")
    scene.sdist(files)
    scene.install(package(scene.links, "alpha", 1))
    scene.install("ext")
    assert scene.answer() == 1
    scene.change_environment()
    scene.install(package(scene.links, "alpha", 2, version="2.0"), package(scene.links, "beta", 1))
    scene.install("ext")
    assert scene.answer() == 2


@pytest.mark.parametrize("by_name", [True, False])
def test_a_wheel_that_uv_built_and_kept_is_not_taken(scene, by_name):
    sdist = scene.sdist(extension(answer="TORCH"))
    spec = "ext" if by_name else sdist
    scene.install(scene.torch("2.10.0"), "mathlib")
    words = ["--no-build-isolation", "--no-index", "-f", scene.links, "--python", scene.venv.python]
    run("uv", "pip", "install", *words, "--cache-dir", scene.env["UV_CACHE_DIR"], spec)
    assert scene.answer() == 10
    scene.change_environment()
    scene.install(scene.torch("2.11.0"), spec)
    assert scene.answer() == 11


def test_an_archive_that_is_named_follows_the_variables(scene):
    sdist = scene.sdist(extension(torch=False, answer="CHOSEN"))
    for value in (1, 2):
        scene.install(sdist, env={"CFLAGS": f"-DCHOSEN={value}"})
        assert scene.answer() == value
    assert "Resolving" not in scene.install(sdist, env={"CFLAGS": "-DCHOSEN=2"})


@both
def test_it_warns_of_an_unknown_extra_and_of_the_packages_that_it_breaks(scene):
    scene.install(package(scene.links, "alpha", 1))
    scene.install(package(scene.links, "beta", 1, requires=["alpha<2", "alpha<1; extra == 'old'"]))
    package(scene.links, "alpha", 2, version="2.0")
    said = scene.install("-U", "alpha[absent]", "--only-binary", ":all:")
    assert "beta 1.0 requires `alpha<2`, but 2.0 is installed" in said
    assert "absent" in said and "alpha<1" not in said


@both
def test_a_relative_file_url_is_the_folder(scene):
    folder = scene.project(extension(torch=False))
    (scene.folder / "list.txt").write_text("-f absent\n-e file:project#egg=ext\n")
    assert "`absent`, which does not exist" in scene.install("-r", "list.txt")
    assert scene.origin() == {"url": folder.as_uri(), "dir_info": {"editable": True}}


@both
@pytest.mark.parametrize("record", ["dist-info", "egg-info"])
def test_a_torch_that_no_index_has_stays(scene, record):
    version = "2.10.0a0+git1234.nv25"
    scene.install(scene.torch(version))
    next(scene.links.glob("torch-*")).unlink()
    if record == "egg-info":
        info = scene.venv.site_packages / f"torch-{version}.dist-info"
        (info / "METADATA").rename(info / "PKG-INFO")
        info.rename(scene.venv.site_packages / f"torch-{version}-py3.egg-info")
    scene.torch("2.11.0")
    package(scene.links, "vision", 1, requires=["torch>=2.9"])
    package(scene.links, "audio", 1, requires=["torch>=2.11"])
    scene.install("torch", "torch>=2.8", "vision")
    scene.install("audio", status=1)
    assert scene.venv.run("import torch; print(torch.__version__)").strip() == version


@pytest.mark.parametrize("name", ["-", "/dev/stdin"])
def test_a_list_may_be_piped_in(scene, name):
    package(scene.links, "alpha", 1)
    scene.install("-r", name, input="alpha\n")
    assert scene.installed() == ["alpha-1.0"]


@pytest.fixture
def private_server(scene):
    """Serves `links` to the user `me`, whose password is `se/cret`."""

    class Handler(http.server.SimpleHTTPRequestHandler):
        def do_GET(self):
            if self.headers["Authorization"] == f"Basic {base64.b64encode(b'me:se/cret').decode()}":
                return super().do_GET()
            return self.send_error(401)

    handler = functools.partial(Handler, directory=scene.links)
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever).start()
        yield f"127.0.0.1:{server.server_port}"
        server.shutdown()


@both
def test_a_password_opens_lists_and_sdists_and_is_written_nowhere(scene, private_server):
    scene.env |= {"WARPWHEEL_CACHE_DIR": scene.folder / "cache", "no_proxy": "127.0.0.1"}
    scene.sdist(extension(torch=False))
    line = f"http://me:${{WORD}}@{private_server}/ext-1.0.tar.gz\n"
    (scene.links / "list.txt").write_text(line)
    said = ""
    for word, status in [("cret", 2), ("se/cret", 2), ("se%2Fcret", 0)]:
        address = f"http://me:{word}@{private_server}/list.txt"
        said += scene.install("-v", "-r", address, env={"WORD": word}, status=status)
    assert scene.answer() == 42
    assert "401" in said and "cret" not in said
    for folder in (scene.folder / "cache", scene.venv.site_packages):
        assert not [p for p in folder.rglob("*") if p.is_file() and b"%2Fcret" in p.read_bytes()]


def test_build_requirements_come_from_the_same_places_and_stay_outside(scene):
    package(scene.links, "alpha", 9)
    files = extension(torch=False, more="import alpha")
    files["pyproject.toml"] = '[build-system]\nrequires = ["alpha"]\n'
    scene.sdist(files)
    scene.install("ext")
    assert scene.installed() == ["ext-1.0"]


def test_a_script_may_import_what_is_installed_with_it(scene):
    package(scene.links, "alpha", 9)
    scene.project(extension(torch=False, more="import alpha"))
    assert "No module named 'alpha'" in scene.install("./project", status=1)
    scene.install("./project", "alpha")
    assert scene.installed() == ["alpha-1.0", "ext-1.0"]


def test_uv_builds_the_projects_of_its_own_backend(scene):
    table = '[build-system]\nrequires = ["uv_build"]\nbuild-backend = "uv_build"\n'
    table += '[project]\nname = "pure"\nversion = "1.0"\n'
    folder = scene.project({"pyproject.toml": table, "src/pure/__init__.py": ""})
    git(folder, "init")
    commit(folder)
    scene.install(f"git+{folder.as_uri()}")
    assert scene.installed() == ["pure-1.0"]


@both
def test_an_editable_install_compiles_only_what_changed(scene):
    folder = scene.project(extension(torch=False))
    scene.install("-e", "project")
    assert scene.origin() == {"url": folder.as_uri(), "dir_info": {"editable": True}}
    assert "Running" not in scene.install("-e", "project")
    write_files(folder, {"answer.c": "long answer(void) { return 5; }\n"})
    (module,) = folder.glob("ext/*.so")
    os.utime(module, (module.stat().st_mtime + 3600,) * 2)
    assert "1 compiled, 1 reused" in scene.install("-e", "project")
    write_files(folder, {"ext/__init__.py": "from . import _C\nanswer = lambda: _C.answer() + 1\n"})
    assert scene.answer() == 6


@pytest.mark.parametrize("flags", [[], ["-e"]])
def test_a_table_needs_no_warpwheel_in_the_environment(scene, flags):
    scene.project(demo())
    scene.install(*flags, "./project")
    assert scene.answer("demo._core") == 42
    assert "Satisfied" in scene.install(*flags, "./project")


OTHER_BACKENDS = {
    "scikit_build_core.build": {
        "CMakeLists.txt": """
            cmake_minimum_required(VERSION 3.20)
            project(ext LANGUAGES C)
            find_package(Python REQUIRED COMPONENTS Interpreter Development.Module)
            python_add_library(_C MODULE module.c answer.c WITH_SOABI)
            install(TARGETS _C DESTINATION ext)
        """
    },
    "mesonpy": {
        "meson.build": """
            project('ext', 'c')
            python = import('python').find_installation(pure: false)
            python.install_sources('src/ext/__init__.py', subdir: 'ext')
            python.extension_module('_C', 'module.c', 'answer.c', install: true, subdir: 'ext')
        """
    },
}


def with_backend(backend):
    files = {name: text for name, text in extension().items() if name.endswith(".c")}
    table = f'[build-system]\nrequires = []\nbuild-backend = "{backend}"\n'
    table += '[project]\nname = "ext"\nversion = "1.0"\n'
    package_files = {"src/ext/__init__.py": "from ._C import answer\n", "pyproject.toml": table}
    return {**files, **package_files, **OTHER_BACKENDS[backend]}


@pytest.mark.slow
@pytest.mark.parametrize("backend", OTHER_BACKENDS)
def test_other_backends_install_for_editing(scene, venv, backend):
    scene.venv = venv(torch=True)
    scene.env["WARPWHEEL_INSTALLER"] = "pip"
    folder = scene.project(with_backend(backend))
    scene.install("-e", "project")
    assert scene.answer() == 42
    write_files(folder, {"answer.c": "long answer(void) { return 5; }\n"})
    scene.install("-e", "project")
    assert scene.answer() == 5


@pytest.mark.parametrize("backend", ["setuptools", "scikit_build_core.build"])
def test_inplace_puts_another_backends_binaries_beside_the_sources(warpwheel, project, backend):
    is_flat = backend == "setuptools"
    folder = project(extension(torch=False) if is_flat else with_backend(backend))
    ask = [sys.executable, "-c", "import ext; print(ext.answer())"]

    def build():
        return warpwheel("build", "--inplace", "--python", sys.executable, folder).stderr

    build()
    assert "Running" not in build()
    write_files(folder, {"answer.c": "long answer(void) { return 5; }\n"})
    assert "1 compiled, 1 reused" in build()
    assert run(*ask, cwd=folder if is_flat else folder / "src").stdout == "5\n"


def test_the_gpus_of_this_machine_filter_a_scripts_list(scene, warpwheel):
    flags = [f"-gencode=arch=compute_{arch},code=sm_{arch}" for arch in (80, 90)]
    nvcc = ["nvcc", "-Xcompiler=-fPIC", "-c", "kernel.cu", *flags]
    files = extension(torch=False, more=f"import subprocess; subprocess.check_call({nvcc})")
    files["setup.py"] = files["setup.py"].replace(
        "define_macros", "extra_objects=['kernel.o'], libraries=['cudart', 'stdc++'], define_macros"
    )
    sdist = scene.sdist({**files, "kernel.cu": "__global__ void twice(int *x) { *x *= 2; }\n"})
    package(scene.links, "alpha", 1)
    scene.sdist(extension("plain", torch=False), "plain")
    tools = scene.project({"nvidia-smi": "#!/bin/sh\necho 'NVIDIA H100, 9.0, 580.65.06'\n"}, "bin")
    scene.env["PATH"] = f"{tools}:{os.environ['PATH']}"

    def images():
        return gpu_images(next(scene.venv.site_packages.glob("ext/_C*")))

    assert "only for this machine's GPUs, 9.0; name more with `--arch`" in scene.install("ext")
    assert images() == {"sm_90"}
    assert scene.answer() == 42
    scene.install("ext", "plain", "--arch", "8.0;9.0")
    assert images() == {"sm_80", "sm_90"}
    assert "Satisfied" in scene.install("ext")

    built = warpwheel("build", sdist, "--python", sys.executable, env=scene.env, cwd=scene.folder)
    assert "this machine's GPUs" not in built.stderr


@pytest.mark.parametrize(
    ("key", "gpu", "images"),
    [
        ("8.0;9.0a", "9.0", {"sm_90a"}),
        ("7.5;8.0;9.0", "8.6", {"sm_80"}),
        ("8.0", "9.0", {"sm_90"}),
        ("9.0", "8.0", {"sm_90"}),
    ],
)
def test_the_gpus_of_this_machine_choose_from_the_arch_key(scene, key, gpu, images):
    files = {name: text for name, text in extension().items() if name != "setup.py"}
    files["kernel.cu"] = "__global__ void twice(int *x) { *x *= 2; }\n"
    files["pyproject.toml"] = f"""
        [build-system]
        requires = ["warpwheel"]
        build-backend = "warpwheel"
        [project]
        name = "ext"
        version = "1.0"
        [tool.warpwheel]
        arch = "{key}"
        [[tool.warpwheel.extension]]
        name = "ext._C"
        sources = ["*.c", "kernel.cu"]
    """
    scene.project(files)
    tools = scene.project({"nvidia-smi": f"#!/bin/sh\necho 'A GPU, {gpu}, 580.65.06'\n"}, "bin")
    scene.install("./project", env={"PATH": f"{tools}:{os.environ['PATH']}"})
    assert gpu_images(next(scene.venv.site_packages.glob("ext/_C*"))) == images
