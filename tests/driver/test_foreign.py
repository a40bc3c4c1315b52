"""Projects that have another backend, built with no edit."""

import json
import os
import re
import shutil
import sys
import sysconfig
import tarfile
import zipfile
from pathlib import Path

import pytest
from support import gpu_images, only_wheel, run, wheel_names

KERNEL = """
    __global__ void twice(int *x) { *x *= 2; }
    extern "C" int answer(void) { return 42; }
"""
MODULE = """
    #include <Python.h>
    int answer(void);
    static PyObject *get(PyObject *self, PyObject *args) { return PyLong_FromLong(answer()); }
    static PyMethodDef methods[] = {{"answer", get, METH_NOARGS, 0}, {0}};
    static PyModuleDef module = {PyModuleDef_HEAD_INIT, "tiny", 0, -1, methods};
    PyMODINIT_FUNC PyInit_tiny(void) { return PyModule_Create(&module); }
"""
SOURCES = {"kernel.cu": KERNEL, "module.c": MODULE}


def pyproject(backend, *requires, more=""):
    return (
        f'[build-system]\nrequires = {json.dumps(requires)}\nbuild-backend = "{backend}"\n{more}\n'
        '[project]\nname = "tiny"\nversion = "1.0"\n'
    )


def setup_py(nvcc_flags=(), condition="os.environ['FORCE_CUDA'] == '1'"):
    """As scripts without torch are written: it runs nvcc from CUDA_HOME itself."""
    return f"""
        import os, subprocess
        from setuptools import Extension, setup
        from setuptools.command.build_ext import build_ext

        class build_with_cuda(build_ext):
            def build_extension(self, extension):
                home = os.environ["CUDA_HOME"]
                assert home == os.environ["CUDA_PATH"] == os.environ["CUDAToolkit_ROOT"]
                if {condition}:
                    subprocess.check_call(
                        [home + "/bin/nvcc", "-ccbin", os.environ["CC"], "-I" + home + "/include",
                         "-Xcompiler=-fPIC", "-c", "kernel.cu", "-o", "kernel.o",
                         *{list(nvcc_flags)}])
                    extension.extra_objects = ["kernel.o"]
                    extension.library_dirs = [home + "/lib64"]
                    extension.libraries = ["cudart_static", "stdc++"]
                super().build_extension(extension)

        setup(name="tiny", version="1.0", ext_modules=[Extension("tiny", ["module.c"])],
              cmdclass=dict(build_ext=build_with_cuda))
    """


BACKENDS = {
    "setuptools": {"setup.py": setup_py()},
    "scikit-build-core": {
        "pyproject.toml": pyproject("scikit_build_core.build", "scikit-build-core"),
        "CMakeLists.txt": """
            cmake_minimum_required(VERSION 3.20)
            project(tiny LANGUAGES C CUDA)
            find_package(Python REQUIRED COMPONENTS Interpreter Development.Module)
            find_package(CUDAToolkit REQUIRED)
            python_add_library(tiny MODULE module.c kernel.cu WITH_SOABI)
            target_include_directories(tiny PRIVATE ${CMAKE_BINARY_DIR})
            target_link_libraries(tiny PRIVATE CUDA::cudart_static)
            install(TARGETS tiny DESTINATION .)
        """,
    },
    "meson-python": {
        "pyproject.toml": pyproject("mesonpy", "meson-python"),
        "meson.build": """
            project('tiny', 'c', 'cpp', 'cuda')
            python = import('python').find_installation(pure: false)
            python.extension_module('tiny', 'module.c', 'kernel.cu', install: true,
                                    dependencies: dependency('cuda', modules: ['cudart_static']))
        """,
    },
}

# An in-tree backend whose wheel holds what `report()` gives.
REPORTING_BACKEND = """
import base64, hashlib, json, os, subprocess, sys, zipfile

def build_wheel(wheel_directory, config_settings=None, metadata_directory=None):
    files = {
        "report.json": json.dumps(report(config_settings)),
        "tiny-1.0.dist-info/METADATA": "Metadata-Version: 2.1\\nName: tiny\\nVersion: 1.0\\n",
        "tiny-1.0.dist-info/WHEEL": "Wheel-Version: 1.0\\nGenerator: test\\n"
                                    "Root-Is-Purelib: true\\nTag: py3-none-any\\n",
    }
    rows = ["tiny-1.0.dist-info/RECORD,,\\n"]
    with zipfile.ZipFile(wheel_directory + "/tiny-1.0-py3-none-any.whl", "w") as wheel:
        for name, text in files.items():
            wheel.writestr(name, text)
            digest = base64.urlsafe_b64encode(hashlib.sha256(text.encode()).digest()).decode()
            rows.append(f"{name},sha256={digest.rstrip('=')},{len(text)}\\n")
        wheel.writestr("tiny-1.0.dist-info/RECORD", "".join(rows))
    return "tiny-1.0-py3-none-any.whl"
"""


def reporting(expression, *requires, extra=""):
    report = f"def report(settings):\n    return {expression}\n"
    return {
        "pyproject.toml": pyproject("backend", *requires, more='backend-path = ["."]'),
        "backend.py": REPORTING_BACKEND + report + extra,
    }


def report_of(folder):
    with zipfile.ZipFile(only_wheel(folder / "dist")) as wheel:
        return json.loads(wheel.read("report.json"))


@pytest.fixture
def build(warpwheel):
    def build_with(source, *arguments, python=sys.executable, **options):
        return warpwheel("build", source, "--python", python, *arguments, **options)

    return build_with


def images_in(wheel, tmp_path):
    """The GPU code of each module."""
    with zipfile.ZipFile(wheel) as archive:
        names = [name for name in archive.namelist() if name.endswith(".so")]
        return [gpu_images(archive.extract(name, tmp_path / "unpacked")) for name in names]


def installed(venv, folder):
    environment = venv()
    environment.install(only_wheel(folder))
    return environment


@pytest.mark.parametrize("backend", BACKENDS)
def test_a_backend_builds_through_the_cache(backend, build, project, venv, tmp_path):
    first = project({**SOURCES, **BACKENDS[backend]}, name="it's a $project é")
    second = Path(shutil.copytree(first, tmp_path / "clone"))
    before = set(first.iterdir())

    assert "2 compiled, 0 reused" in build(first, "--arch", "8.6").stderr
    assert set(first.iterdir()) - before == {first / "build", first / "dist"}
    assert images_in(only_wheel(first / "dist"), tmp_path) == [{"sm_86"}]

    assert "0 compiled, 2 reused" in build(second, "--arch", "8.6").stderr
    assert installed(venv, second / "dist").run("import tiny; print(tiny.answer())") == "42"


def test_a_wheel_with_no_gpu_code_is_reported(build, project):
    for_cpu = MODULE + "int answer(void) { return 0; }"
    folder = project({**SOURCES, "module.c": for_cpu, "setup.py": setup_py(condition="False")})
    assert "no GPU code" in build(folder, "--arch", "8.0", status=1).stderr
    assert not list(folder.glob("dist/*.whl"))
    assert "warning: the wheel has no GPU code" in build(folder).stderr

    for place in ("tests", "third_party/library/examples"):
        (kernel,) = set(folder.rglob("*.cu")) - set(folder.glob("build/**/*.cu"))
        (folder / place).mkdir(parents=True)
        kernel.rename(folder / place / kernel.name)
        assert "the wheel has no GPU code" not in build(folder).stderr


def extensions_py(extensions):
    return (
        "import os\nfrom setuptools import Extension, setup\n"
        f"setup(name='tiny', version='1.0', packages=[], ext_modules={extensions})\n"
    )


SHARED_SOURCE = {
    "setup.py": extensions_py(
        "[Extension(name, ['module.c', 'answer.c'], define_macros=[('ANSWER', str(number)),"
        " ('PyInit_tiny', 'PyInit_' + name)]) for number, name in enumerate('abcde')]"
    ),
    "module.c": MODULE,
    "answer.c": "int answer(void) { return ANSWER; }",
}


def test_extensions_that_share_a_source_build_at_once_and_stay_apart(build, project, venv):
    # Neither of the first two extensions can be linked until the other has got that far.
    compiler = """
        #!/bin/sh
        case "$*" in
        *-shared*/[ab].cpython*)
            touch "$MEETING/$$"
            for _ in $(seq 600); do [ "$(ls "$MEETING" | wc -l)" = 2 ] && break; sleep 0.1; done
            [ "$(ls "$MEETING" | wc -l)" = 2 ] || exit 1
        esac
        exec cc "$@"
    """
    folder = project({**SHARED_SOURCE, "tools/meeting-cc": compiler})
    (folder / "meeting").mkdir()
    build(folder, "-j", "2", env={"CC": folder / "tools/meeting-cc", "MEETING": folder / "meeting"})
    assert len(list(folder.glob("meeting/*"))) == 2
    answers = installed(venv, folder / "dist").run(
        "print(*(__import__(m).answer() for m in 'abcde'))"
    )
    assert answers == "0 1 2 3 4"


@pytest.mark.parametrize(
    ("flags", "variables", "jobs", "is_made"),
    [
        ([], {}, "1", False),
        ([], {}, "2", False),
        (["-g"], {}, "2", True),
        ([], {"CFLAGS": "-g"}, "2", True),
    ],
)
def test_debug_information_is_made_only_on_request(build, project, flags, variables, jobs, is_made):
    script = extensions_py(f"[Extension('tiny', ['tiny.c'], extra_compile_args={flags})]")
    folder = project({"tiny.c": MODULE.replace("answer()", "1"), "setup.py": script})
    build(folder, "-j", jobs, env=variables)
    with zipfile.ZipFile(only_wheel(folder / "dist")) as wheel:
        (module,) = (wheel.read(name) for name in wheel.namelist() if name.endswith(".so"))
    assert (b".debug_info" in module) == is_made
    assert b".symtab" in module


def test_an_extension_that_needs_anothers_object_waits_for_it(build, project, venv):
    temp = f"build/temp.{sysconfig.get_platform()}-{sys.implementation.cache_tag}"
    script = extensions_py(
        "[Extension('first', ['answer.c'], define_macros=[('ANSWER', '7')]),"
        f" Extension('tiny', ['module.c'], extra_objects=['{temp}/answer.o'])]"
    )
    folder = project({**SHARED_SOURCE, "setup.py": script})
    build(folder, "-j", "2")
    assert installed(venv, folder / "dist").run("import tiny; print(tiny.answer())") == "7"


def test_errors_and_warnings_name_the_users_files(build, project):
    script = extensions_py(
        "[Extension(n, [os.path.abspath(n + '.c')], optional=n == 'b') for n in 'ab']"
    )
    folder = project({"setup.py": script, "a.c": "#warning look\n", "b.c": "not C"})
    assert f"{folder}/a.c:1:2: warning: " in build(folder, "-j", "2").stderr
    assert [name[0] for name in wheel_names(only_wheel(folder / "dist")) if ".so" in name] == ["a"]

    (folder / "a.c").write_text("#error stop\n")
    failed = build(folder, "-j", "2", status=1).stderr
    assert f"{folder}/a.c:1:2: error: " in failed
    assert "failed in `build_wheel`" in failed


def test_leftovers_are_not_copied_and_the_copy_is_removed(build, project):
    listing = "[os.getcwd(), sorted(os.path.join(d, f) for d, _, fs in os.walk('.') for f in fs)]"
    leftovers = ["build/lib.linux/old.py", "x.egg-info/SOURCES.txt", "out/CMakeCache.txt"]
    leftovers += ["env/pyvenv.cfg", "m.cpython-38-x86_64-linux-gnu.so"]
    folder = project({**reporting(listing), **dict.fromkeys([*leftovers, "build/gen.sh"], "")})
    project({"z/CMakeCache.txt": "", "z/CMakeLists.txt": ""})  # configured in place
    (folder / "link").symlink_to("../outside")
    (folder.parent / "outside").write_text("")
    build(folder, env={"PYTHONDONTWRITEBYTECODE": "1"})
    copy, files = report_of(folder)
    kept = ["backend.py", "build/gen.sh", "link", "pyproject.toml", "z/CMakeLists.txt"]
    assert files == [f"./{name}" for name in kept]
    assert not os.path.exists(copy)


def test_a_build_folder_that_is_a_link_is_neither_trusted_nor_written_to(build, project):
    script = "from setuptools import setup\nsetup(name='tiny', version='1', py_modules=['tiny'])\n"
    folder = project({"setup.py": script, "tiny.py": ""})
    elsewhere = project({"lib/stale.py": ""}, "elsewhere")
    (folder / "build").symlink_to(elsewhere)
    build(folder)
    assert "stale.py" not in wheel_names(only_wheel(folder / "dist"))
    assert os.listdir(elsewhere / "lib") == ["stale.py"]


def test_config_settings_reach_the_backend(build, project):
    folder = project(reporting("settings"))
    settings = ["a=1", "a=2", "--flag=x=y z", "warpwheel.jobs=1"]
    build(folder, *(f"--config-settings={setting}" for setting in settings))
    assert report_of(folder) == {"a": ["1", "2"], "--flag": "x=y z"}


def test_a_part_of_a_repository_sees_the_rest_and_cannot_change_it(build, project):
    script = "git describe --tags --dirty && cat ../common.txt && ls .. && git tag from-the-copy"
    files = reporting(f"subprocess.check_output({script!r}, shell=True, text=True).split()")
    files["pyproject.toml"] += '[tool.tiny]\ndata = "../common.txt"\n'
    top = project({"common.txt": "shared\n", **{f"python/{k}": v for k, v in files.items()}})

    def git(*words):
        return run("git", "-c", "user.name=a", "-c", "user.email=a@b", *words, cwd=top).stdout

    for words in (["init"], ["add", "."], ["commit", "-m", "first"], ["tag", "v1"]):
        git(*words)
    (top / "untracked.txt").write_text("")
    build(top / "python")
    assert report_of(top / "python") == ["v1", "shared", "common.txt", "python"]
    assert git("tag") == "v1\n"


def test_an_sdist_is_made_and_built(build, project, venv, tmp_path):
    script = extensions_py("[Extension('tiny', ['module.c', 'answer.c'])]")
    folder = project(
        {"setup.py": script, "module.c": MODULE, "answer.c": "int answer() {return 3;}"}
    )
    build(folder, "--sdist")
    (sdist,) = folder.glob("dist/*.tar.gz")
    with tarfile.open(sdist) as archive:
        assert "tiny-1.0/answer.c" in archive.getnames()
    log = build(sdist, "-o", tmp_path / "out").stderr
    assert "Building tiny 1.0 for" in log
    assert sorted(re.findall(r"Built \[[12]/2\] (.*)", log)) == ["answer.c", "module.c"]
    assert installed(venv, tmp_path / "out").run("import tiny; print(tiny.answer())") == "3"


def write_wheel(folder, name, version, requires=()):
    info = f"{name}-{version}.dist-info"
    needs = "".join(f"Requires-Dist: {requirement}\n" for requirement in requires)
    path = folder / f"{name}-{version}-py3-none-any.whl"
    with zipfile.ZipFile(path, "w") as wheel:
        wheel.writestr(f"{name}.py", f"VERSION = {version!r}\n")
        wheel.writestr(
            f"{info}/METADATA", f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}\n{needs}"
        )
        wheel.writestr(f"{info}/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\n")
        wheel.writestr(f"{info}/RECORD", f"{name}.py,,\n{info}/METADATA,,\n{info}/RECORD,,\n")
    return path


@pytest.mark.parametrize("installer", ["pip", "uv"])
def test_missing_requirements_stay_out_of_the_environment(
    installer, build, project, venv, tmp_path
):
    index = tmp_path / "index"
    index.mkdir()
    environment = venv()
    environment.install(write_wheel(tmp_path, "torch", "1.0"), write_wheel(index, "helper", "1"))
    write_wheel(index, "torch", "9.0")
    write_wheel(index, "helper", "2", requires=["torch"])
    write_wheel(index, "late", "3")
    if installer == "pip":
        for entry in Path(sysconfig.get_path("purelib")).glob("pip*"):
            (environment.site_packages / entry.name).symlink_to(entry)
    before = sorted(environment.path.rglob("*.dist-info"))
    folder = project(
        reporting(
            "[__import__(name).VERSION for name in ('helper', 'late', 'torch')]",
            "helper>=2",
            "absent; python_version < '3'",
            extra="def get_requires_for_build_wheel(settings):\n    return ['late']\n",
        )
    )
    env = {"PIP_FIND_LINKS": index, "UV_FIND_LINKS": index, "UV_CACHE_DIR": tmp_path / "uv"}
    options = {"python": environment.python, "env": {**env, "WARPWHEEL_OFFLINE": None}}

    assert "needs `helper>=2`" in build(folder, "--offline", status=1, **options).stderr
    build(folder, **options)
    assert report_of(folder) == ["2", "3", "1.0"]
    assert sorted(environment.path.rglob("*.dist-info")) == before
    shutil.rmtree(index)
    build(folder, "--offline", **options)


@pytest.mark.parametrize("installer", ["pip", "uv"])
def test_missing_requirements_follow_the_mirror_and_the_installer(
    installer, build, project, tmp_path, closed_url
):
    page = project({"helper/index.html": '<a href="helper-2-py3-none-any.whl">2</a>'}, "index")
    write_wheel(page / "helper", "helper", "2")
    record = "__import__('importlib.metadata').metadata.distribution('helper')"
    folder = project(reporting(f"{record}.read_text('INSTALLER').strip()", "helper"))
    env = dict.fromkeys(("WARPWHEEL_OFFLINE", "PIP_NO_INDEX", "PIP_EXTRA_INDEX_URL"))
    env |= {"PIP_INDEX_URL": closed_url, "PIP_CONFIG_FILE": os.devnull, "PIP_RETRIES": "0"}
    env |= {"WARPWHEEL_MIRROR_PYPI": page, "WARPWHEEL_INSTALLER": installer}
    build(folder, env={**env, "UV_CACHE_DIR": tmp_path / "uv"})
    assert report_of(folder) == installer


def test_a_torch_script_gets_the_toolkit_and_architectures(build, project, tmp_path):
    """The sources include none of torch's headers, which take minutes to compile."""
    script = """
        import os
        from setuptools import setup
        from torch.utils.cpp_extension import BuildExtension, CUDAExtension
        with open(os.environ["RUNS"], "a") as runs:
            runs.write("run ")
        setup(name="tiny", version="1.0", cmdclass={"build_ext": BuildExtension},
              ext_modules=[CUDAExtension(name, ["kernel.cu", "host.cpp"]) for name in "ab"])
    """
    folder = project({"setup.py": script, "kernel.cu": KERNEL, "host.cpp": "int host;"})
    result = build(folder, "--arch", "8.9+PTX", "-j", "2", env={"RUNS": tmp_path / "runs"})
    assert "2 compiled, 2 reused" in result.stderr
    assert (tmp_path / "runs").read_text() == "run "
    assert images_in(only_wheel(folder / "dist"), tmp_path) == [{"sm_89", "compute_89"}] * 2
