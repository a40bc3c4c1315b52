"""Running a matrix: sharing, budgets, failures, reruns and merging."""

import ctypes
import json
import os
import re
import shutil
import socket
import subprocess
import sys
import textwrap
import time
import zipfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from support import gpu_images, only_wheel, run, write_files
from support.extensions import KERNEL_CU, answer_of, cuda_demo, demo, module_of, unpack
from support.matrices import names_in, scripted, seen_in, stand_in_toolkits
from support.packages import VERSION, package, reporter
from support.processes import compilers_below
from support.wheels import make_wheel

MATRIX = "[tool.warpwheel.matrix]\n"
LOCAL = '[tool.warpwheel]\nlocal-version = "cu{cuda.major}"\n'
BOTH = ["cu12.9", "cu13.0"]


@pytest.fixture
def majors(tmp_path):
    """The start of a matrix table for two stand-in toolkits."""
    roots = stand_in_toolkits(tmp_path, "12.9", "13.0")
    return f'{MATRIX}cuda = {roots}\nenv.TOLD_MAJOR = "{{cuda.major}}"\n'


def cell_of(version):
    return "cp" + version.replace(".", "")


def test_pythons_share_the_gpu_object(builder, project, two_pythons):
    folder = project(cuda_demo(before='[tool.warpwheel]\narch = "8.0"\n' + MATRIX))
    ambient = {"TORCH_CUDA_ARCH_LIST": "9.0"}
    results = builder(folder, "--python", ",".join(two_pythons), "-v", env=ambient)
    assert results == {f"build {cell_of(version)}": "built" for version in two_pythons}
    logs = "".join(Path(step["log"]).read_text() for step in builder.steps.values())
    assert logs.count("`csrc/kernel.cu` was compiled") == 1
    assert logs.count("`csrc/module.c` was compiled") == 2
    for version, wheel in zip(two_pythons, builder.wheels, strict=True):
        assert f"-{cell_of(version)}-{cell_of(version)}-manylinux" in wheel
        assert gpu_images(module_of(wheel)) == {"sm_80"}


def test_one_budget_holds_for_all_cells(warpwheel, project, tmp_path, majors):
    setting = 'config-settings."defaults.defines" = "N={cuda.major}"'
    sums = "".join(f"long f{n}(long x) {{ return x * {n} % (N + x); }}\n" for n in range(600))
    sources = {f"csrc/{name}.cpp": f"namespace {name} {{\n{sums}}}" for name in "abc"}
    folder = project(demo("", sources, before=f'{LOCAL}backends = ["cuda"]\n{majors}{setting}'))
    command = [warpwheel.path, "build", folder, "-j", "2"]
    # A queue of its own keeps other builds on this machine out of the picture.
    with subprocess.Popen(command, env={**os.environ, "TMPDIR": str(tmp_path)}) as build:
        counts, before = [0], set()
        while build.poll() is None:
            now = {pid for pid, size in compilers_below(build.pid).items() if size > 30 << 20}
            # One look may meet a compiler and then its successor. Those in two looks ran together.
            counts.append(len(now & before))
            before = now
            time.sleep(0.01)
    assert build.returncode == 0
    assert max(counts) == 2


def test_a_wheel_for_the_stable_abi_is_built_once(builder, project, two_pythons):
    first, second = map(cell_of, two_pythons)
    folder = project(demo('abi3 = "3.8"', before=MATRIX + "test = \"python -c 'import demo'\""))
    assert builder(folder, "--python", ",".join(two_pythons)) == {
        f"build {first}": "built",
        f"build {second}": "shared",
        f"test {first}": "passed",
        f"test {second}": "passed",
    }
    assert answer_of(only_wheel(folder / "dist")) == 42


@pytest.mark.parametrize("kind", ["stable", "pure"])
def test_another_backends_tags_decide_what_is_built_once(
    builder, project, two_pythons, majors, kind
):
    tables = majors + "# py_limited_api" if kind == "pure" else MATRIX + "# py_limited_api"
    folder = project(scripted(tables, kind=kind))
    results = builder(folder, "--python", ",".join(two_pythons))
    assert len(builder.ran) == 1
    assert sorted(results.values()) == ["built"] + ["shared"] * (3 if kind == "pure" else 1)
    assert only_wheel(folder / "dist")


def test_each_cell_has_its_variables_settings_and_commands(builder, project, majors):
    table = """
        env.TOLD_ROOT = "{cuda.root}"
        env.TOLD_TORCH = "{torch.major}"
        env.TOLD_AMBIENT = false
        config-settings = { cmake.define.MINOR = "{cuda.minor}", flag = "file", many = ["a", "b"] }
        before = ["touch plain-{cuda.major}", 'echo {project} "{project}" > ../said-$TOLD_MAJOR']
    """
    folder = project(scripted(LOCAL + majors + table), 'it\'s $(a) "b"; c')
    builder(folder, "-C", "flag=given", env={"TOLD_AMBIENT": "1"})
    for version, wheel in zip(["12.9", "13.0"], builder.wheels, strict=True):
        major, minor = version.split(".")
        seen = seen_in(wheel)
        assert f"-1.0+cu{major}-" in wheel
        assert seen["env"] == {
            "TOLD_MAJOR": major,
            "TOLD_ROOT": str(folder.parent / f"cuda-{version}"),
        }
        assert seen["settings"] == {
            "cmake.define.MINOR": minor,
            "flag": "given",
            "many": ["a", "b"],
        }
        assert (folder / f"plain-{major}").exists()
        assert (folder.parent / f"said-{major}").read_text() == f"{folder} {folder}\n"


def test_a_failed_before_command_fails_its_cell_alone(builder, project, majors):
    folder = project(scripted(LOCAL + majors + 'before = "test {cuda.major} = 13"'))
    assert builder(folder, status=1) == {"build cu12.9": "failed", "build cu13.0": "built"}
    assert "`before` command" in builder.steps["build cu12.9"]["reason"]


def meeting(folder):
    """Python code that waits until a second cell has got as far, or has run `before`."""
    folder.mkdir()
    return (
        "import os, time\n"
        f"open({str(folder)!r} + '/' + os.environ['WARPWHEEL_CELL'], 'w').close()\n"
        "deadline = time.time() + 60\n"
        f"while len(os.listdir({str(folder)!r})) < 2:\n"
        "    assert time.time() < deadline, 'the other cell never came'\n"
        "    time.sleep(0.02)\n"
    )


def test_cells_whose_before_writes_apart_build_together(builder, project, majors, tmp_path):
    files = scripted(LOCAL + majors + 'before = "echo {cuda.major} > major-{cuda.major}.txt"')
    files["backend.py"] = meeting(tmp_path / "met") + textwrap.dedent(files["backend.py"])
    builder(project(files), "-j2")
    assert builder.ran == BOTH
    assert "one at a time" not in builder.said


def test_a_cell_is_built_and_tested_with_its_own_before(builder, project, majors):
    table = """
        before = "echo EDITION = {cuda.major} | tee module.py > tests/wanted.py"
        test = "python tests/check.py {cuda.major}"
    """
    check = "import demo, sys, wanted\nassert demo.EDITION == wanted.EDITION == int(sys.argv[1])"
    folder = project(scripted(LOCAL + majors + table) | {"tests/check.py": check})
    assert set(builder(folder, "-j2").values()) == {"built", "passed"}
    assert "cells run one at a time" in builder.said
    assert set(builder(folder, "-j2").values()) == {"up to date"}
    assert builder.ran == []


def test_groups_in_one_checkout_run_before_in_turn(warpwheel, project, majors, tmp_path):
    before = f'before = "mkdir {tmp_path}/busy && sleep 1 && rmdir {tmp_path}/busy"'
    folder = project(scripted(LOCAL + majors + before))

    def build(group):
        places = ["--build-dir", tmp_path / group, "--cells-to", tmp_path / "cells"]
        env = {"TRACE": tmp_path / "trace"}
        return warpwheel("build", folder, "--group", group, *places, env=env).returncode

    with ThreadPoolExecutor() as pool:
        assert list(pool.map(build, BOTH)) == [0, 0]


def test_our_own_backend_reads_the_header_of_its_cell(builder, project, majors, tmp_path):
    """The compiler of the first cell waits until the second has replaced the header."""
    met = tmp_path / "met"
    write = "echo '#define MAJOR {cuda.major}' > csrc/major.h"
    before = json.dumps(f"{write}; touch {met}/$WARPWHEEL_CELL")
    files = {
        "csrc/answer.c": '#include "major.h"\nint answer(void) { return MAJOR; }\n',
        "wait.py": meeting(met),
        "slow-cc": f'#!/bin/sh\n{sys.executable} "$(dirname "$0")/wait.py" && exec cc "$@"\n',
    }
    top = f'{LOCAL}backends = ["cuda"]\n{majors}before = {before}\n'
    folder = project(demo("", files, before=top))
    assert set(builder(folder, "-j2", env={"CC": folder / "slow-cc"}).values()) == {"built"}
    assert [answer_of(wheel) for wheel in builder.wheels] == [12, 13]


def test_cells_that_fetch_into_one_folder_get_their_own_wheels(builder, project, majors, tmp_path):
    for major in ("12", "13"):
        package(tmp_path / major, "partbindings", f"for {major}")
    table = f"""
        python = ["{VERSION}"]
        before = "mkdir -p ../links && cp ../{{cuda.major}}/*.whl ../links"
        find-links = ["../links"]
    """
    builder(project(scripted(LOCAL + majors + table, requires=["partbindings"])), "-j2")
    assert [seen_in(wheel)["packages"]["partbindings"] for wheel in builder.wheels] == [
        "VALUE = 'for 12'\n",
        "VALUE = 'for 13'\n",
    ]


def test_a_cpu_cell_is_built_without_cuda(builder, project):
    keys = 'when.cuda.uses = ["cuda"]\nwhen.none.defines = ["ANSWER=7"]'
    top = '[tool.warpwheel]\nbackends = ["cuda", "none"]\nwhen.none.local-version = "cpu"\n'
    builder(project(demo(keys, before=top + MATRIX + 'backends = ["cuda", "none"]')))
    assert [("+cpu" in wheel, answer_of(wheel)) for wheel in builder.wheels] == [
        (False, 42),
        (True, 7),
    ]


def test_a_rerun_does_only_what_is_missing(builder, project, majors):
    folder = project(scripted(LOCAL + majors))
    builder.switch_for("cu12.9").touch()
    assert builder(folder, status=1) == {"build cu12.9": "failed", "build cu13.0": "built"}
    assert "broken on purpose" in builder.said
    assert "broken on purpose" in Path(builder.steps["build cu12.9"]["log"]).read_text()
    assert re.search(
        r"build +cu13.0 +built +\S+s +[\d.]+ KiB +\S+\.whl +\S+/build.log", builder.said
    )
    written = only_wheel(folder / "dist").stat()

    builder.switch_for("cu12.9").unlink()
    assert builder(folder) == {"build cu12.9": "built", "build cu13.0": "up to date"}
    assert builder.ran == ["cu12.9"]
    assert Path(builder.wheels[1]).stat().st_mtime_ns == written.st_mtime_ns

    shutil.rmtree(folder / "dist")
    builder(folder)
    assert (builder.ran, len(names_in(folder / "dist"))) == ([], 2)
    builder(folder, "--no-cache", "--only", "cu13*")
    assert builder.ran == ["cu13.0"]


@pytest.mark.parametrize(
    "question",
    [
        "subprocess.run('cat $OUTSIDE/new', shell=True)",
        "subprocess.run('ls $OUTSIDE', shell=True)",
        "os.path.exists(os.environ['OUTSIDE'] + '/new')",
        "os.listdir(os.environ['OUTSIDE'])",
    ],
)
def test_a_backend_follows_what_it_learns_outside(question, builder, project, tmp_path):
    outside = write_files(tmp_path / "outside", {"old": ""})
    files = scripted(MATRIX)
    files["backend.py"] = f"import os, subprocess\n{question}\n" + textwrap.dedent(
        files["backend.py"]
    )
    folder = project(files)

    def runs():
        builder(folder, env={"OUTSIDE": outside})
        return len(builder.ran)

    assert [runs(), runs()] == [1, 0]
    write_files(outside, {"new": ""})
    assert [runs(), runs()] == [1, 0]


def test_a_backend_that_asks_a_server_runs_each_time(builder, project):
    with socket.create_server(("127.0.0.1", 0)) as server:
        files = scripted(MATRIX)
        question = f"import socket\nsocket.create_connection({server.getsockname()})\n"
        folder = project(files | {"backend.py": question + textwrap.dedent(files["backend.py"])})
        for _ in range(2):
            builder(folder)
            assert len(builder.ran) == 1


def test_no_change_leaves_a_stale_wheel(builder, project, tmp_path):
    outside = write_files(tmp_path / "outside", {"number.h": "#define NUMBER 1\n"})
    source = "#include <number.h>\nint more(void);\nint value(void) { return NUMBER + more(); }\n"
    folder = project(scripted(MATRIX) | {"value.c": source})
    env = {"CFLAGS": f"-I{outside}/first -I{outside}", "LDFLAGS": f"-L{outside} -lmore"}

    def archive(number):
        text = f"int more(void) {{ return {number}; }}"
        run("cc", "-fPIC", "-xc", "-c", "-", "-o", outside / "more.o", input=text)
        run("ar", "rc", outside / "libmore.a", outside / "more.o")

    def value(step):
        builder(folder, "-o", folder / "wheelhouse", env=env)
        tree = unpack(builder.wheels[0], tmp_path / step)
        return ctypes.CDLL(str(tree / "demo/libvalue.so")).value(), len(builder.ran)

    archive(10)
    (outside / "first").mkdir()
    assert value("first") == (11, 1)
    assert value("again") == (11, 0)
    (outside / "number.h").write_text("#define NUMBER 2\n")
    assert value("header") == (12, 1)
    (outside / "first/number.h").write_text("#define NUMBER 3\n")
    assert value("hidden") == (13, 1)
    archive(20)
    assert value("library") == (23, 1)
    (folder / "value.c").write_text(source.replace("+", "*"))
    assert value("source") == (60, 1)
    env["CFLAGS"] = f"-I{outside}"
    assert value("variable") == (40, 1)


def test_the_wheel_of_a_cell_that_now_fails_is_withdrawn(builder, project):
    folder = project(demo(before=MATRIX))
    builder(folder)
    release = only_wheel(folder / "dist")
    table = folder / "pyproject.toml"
    table.write_text(table.read_text().replace('"1.0"', '"1.1"'))
    builder(folder)
    assert len(names_in(folder / "dist")) == 2
    (folder / "csrc/answer.c").write_text("broken")
    assert builder(folder, status=1) == {"build default": "failed"}
    assert only_wheel(folder / "dist") == release
    assert "-1.1-" in only_wheel(folder / "build/warpwheel/matrix/default/outdated").name


def test_a_clash_that_only_the_backend_knows_of_gives_no_wheel(builder, project, majors):
    folder = project(scripted(majors, version=None))
    assert builder(folder, status=1)["build cu13.0"] == "failed"
    assert 'local-version = "cu{cuda.major}{cuda.minor}"' in builder.said
    assert names_in(folder / "dist") == []


def test_a_wheel_that_fails_its_test_is_held_back(builder, project, majors):
    test = "test = \"python -c 'import demo; assert demo.EDITION == 2 or int(demo.MAJOR) == 13'\""
    folder = project(scripted(LOCAL + majors + test))
    results = builder(folder, status=1)
    assert (results["test cu12.9"], results["test cu13.0"]) == ("failed", "passed")
    assert "+cu13" in only_wheel(folder / "dist").name
    results = builder(folder, status=1)
    assert (results["test cu12.9"], results["test cu13.0"]) == ("failed", "up to date")
    (folder / "module.py").write_text("EDITION = 2\n")
    assert set(builder(folder).values()) == {"built", "passed"}


def major_in(environment, major):
    code = "import demo; print(demo.MAJOR)"
    return environment.run(code, env={"WARPWHEEL_SELECT_CUDA": major})


def test_only_the_merged_wheel_is_left_and_tested(builder, project, majors, venv):
    table = """
        merge = true
        test = "python -c 'import demo; assert int(demo.MAJOR) == {cuda.major}'"
    """
    folder = project(scripted(majors + table))
    builder(folder, "--only", "cu12.9")
    assert only_wheel(folder / "dist").name.endswith(".cu12.whl")

    results = builder(folder)
    assert (builder.ran, results["merge merged"]) == (["cu13.0"], "merged")
    wheel = only_wheel(folder / "dist")
    assert {builder.steps[f"test {cell}"]["wheel"] for cell in BOTH} == {str(wheel)}
    environment = venv()
    environment.install(wheel)
    assert [major_in(environment, major) for major in ("12", "13")] == ["12", "13"]
    assert set(builder(folder).values()) == {"up to date"}

    (folder / "module.py").write_text("EDITION = 2\n")
    builder.switch_for("cu13.0").touch()
    assert builder(folder, status=1)["merge merged"] == "skipped"
    assert names_in(folder / "dist") == []


@pytest.mark.parametrize(("leader", "forced"), [("torch", "12 13"), ("leader", "12 None")])
def test_each_variant_is_tested_whatever_select_by_finds(
    builder, project, majors, tmp_path, leader, forced
):
    package(tmp_path / "links", "leader", 0, version="13.1")
    check = """
        import demo, os, sys
        assert demo.MAJOR == sys.argv[1]
        print("forced:", os.environ.get("WARPWHEEL_SELECT_CUDA"))
    """
    table = f"""
        merge.select-by = "{leader}"
        find-links = ["../links"]
        test = {{ command = "python tests/check.py {{cuda.major}}", requires = ["leader"] }}
    """
    builder(project(scripted(majors + table) | {"tests/check.py": check}))
    logs = "".join(Path(builder.steps[f"test {cell}"]["log"]).read_text() for cell in BOTH)
    assert re.findall(r"forced: (\w+)", logs) == forced.split()


def test_a_wheel_with_one_major_does_not_pass_for_merged(builder, project, majors, tmp_path):
    folder = project(scripted(majors + "merge = true"))
    builder(folder)
    assert "is not merged" not in builder.said
    builder(folder, "--cuda", tmp_path / "cuda-12.9")
    name = only_wheel(folder / "dist").name
    assert f"warning: `{name}` is not merged, and holds only CUDA 12" in builder.said


def test_a_pure_wheel_gets_the_requirements_of_each_major(builder, project, majors):
    files = reporter(tables=f'dynamic = ["dependencies"]\n{majors}merge = true')
    files["backend.py"] += (
        "import os\nHEADERS = f\"Requires-Dist: runtime-cu{os.environ['TOLD_MAJOR']}\\n\"\n"
    )
    folder = project(files)
    builder(folder)
    with zipfile.ZipFile(only_wheel(folder / "dist")) as wheel:
        metadata = wheel.read("probe-1.0.dist-info/METADATA").decode()
    found = re.findall(r"Requires-Dist: runtime-(\w+) *; extra == .(\w+)", metadata)
    assert found == [("cu12", "cu12"), ("cu13", "cu13")]
    builder(folder, "--only", "cu13.0")
    assert "is not merged, and holds only CUDA 13" in builder.said


def pure_script(majors, requirement):
    """A setup.py, which nothing in the matrix tells of the toolkit."""
    script = f"""
        import os, setuptools
        major = os.environ["WARPWHEEL_CELL"][2:4]
        needs = {requirement}
        setuptools.setup(name="ops", version="1", py_modules=["ops"], install_requires=needs)
    """
    table = majors.replace("{cuda.major}", "none")
    return {"setup.py": script, "ops.py": "", "pyproject.toml": table}


def test_a_pure_wheel_does_not_get_the_requirements_of_the_first_major(builder, project, majors):
    folder = project(pure_script(majors, "f'runtime-cu{major}'"))
    builder(folder, status=1)
    assert "`--merge`" in builder.said
    assert not list(folder.glob("dist/*.whl"))
    builder(folder, "--merge")
    with zipfile.ZipFile(only_wheel(folder / "dist")) as wheel:
        metadata = wheel.read("ops-1.dist-info/METADATA").decode()
    assert re.findall(r"Requires-Dist: runtime-(\w+)", metadata) == ["cu12", "cu13"]


def test_pure_wheels_that_come_out_alike_are_one(builder, project, majors):
    files = pure_script(majors, "'runtime'")
    files["setup.py"] += "    import time; time.sleep(2 * (major == '12'))  # zip times differ\n"
    folder = project(files)
    builder(folder, "-j1")
    assert only_wheel(folder / "dist").name == "ops-1-py3-none-any.whl"


def test_groups_built_apart_give_the_same_wheel(builder, project, majors, tmp_path):
    files = scripted(majors)
    builder(project(files), "--merge")
    (local,) = builder.wheels
    parts, last = tmp_path / "parts", project(files, "last")
    builder(project(files, "first"), "--merge", "--group=cu12.9", "--cells-to", parts / "a")
    results = builder(last, "--merge", "--cells-from", parts, status=1)
    assert results == {
        "build cu12.9": "fetched",
        "build cu13.0": "failed",
        "merge merged": "skipped",
    }
    builder(project(files, "second"), "--merge", "--group=cu13.0", "--cells-to", parts / "b")
    builder(last, "--merge", "--cells-from", parts)
    assert builder.ran == []
    assert only_wheel(last / "dist").read_bytes() == Path(local).read_bytes()


def test_each_platforms_cells_reach_one_output_folder(builder, project, majors, tmp_path):
    folder = project(scripted(majors + "merge = true\ntest = \"python -c 'import demo'\""))
    parts = tmp_path / "parts"
    builder(folder, "--cells-to", parts / "here")
    for cell in BOTH:
        files = {"demo/__init__.py": f"CELL = {cell!r}\n"}
        make_wheel(parts / "windows" / cell, files, tag="cp312-cp312-win_amd64")

    assert "test cu12.9" in builder(folder, "--cells-from", parts)
    assert builder(folder, "--cells-from", parts, "--platform", "win-64") == {
        "build cu12.9": "fetched",
        "build cu13.0": "fetched",
        "merge merged": "merged",
    }
    assert "not running `test`" in builder.said
    assert sorted("win_amd64" in name for name in names_in(folder / "dist")) == [False, True]
    builder(folder, "--cells-from", parts / "windows", "--platform", "linux-aarch64", status=1)
    assert "there is no wheel for linux-aarch64 in a folder `cu12.9`" in builder.said
    assert len(names_in(folder / "dist")) == 2


@pytest.mark.slow
def test_a_rocm_cell_is_built_with_the_real_hipcc(builder, project):
    assert shutil.which("hipcc"), "hipcc is missing; `make test-all` installs it"
    top = f"""
        [tool.warpwheel]
        backends = ["cuda", "rocm"]
        arch = "8.0;gfx90a"
        when.rocm.local-version = "rocm"
        {MATRIX}backends = ["cuda", "rocm"]
    """
    keys = 'when.cuda.sources = ["gpu/kernel.cu"]\nwhen.rocm.sources = ["gpu/kernel.hip"]'
    hip = "#include <hip/hip_runtime.h>\n" + KERNEL_CU.replace("42", "7")
    files = {"csrc/answer.c": None, "gpu/kernel.cu": KERNEL_CU, "gpu/kernel.hip": hip}
    results = builder(project(demo(keys, files, before=top)), env={"GPU_TARGETS": "gfx906"})
    assert results == {"build cuda": "built", "build rocm": "built"}
    cuda, rocm = builder.wheels
    assert (answer_of(cuda), gpu_images(module_of(cuda))) == (42, {"sm_80"})
    assert (answer_of(rocm), "+rocm-" in rocm) == (7, True)
    targets = re.findall(rb"amdgcn-amd-amdhsa--(gfx[0-9a-f]{3})", module_of(rocm).read_bytes())
    assert set(targets) == {b"gfx90a"}


def test_an_sdist_has_its_matrix_and_keeps_its_logs(builder, warpwheel, project, tmp_path):
    folder = project(demo(before=MATRIX + f"python = {json.dumps([sys.executable])}"))
    sdist = warpwheel("build", folder, "--sdist").stdout.strip()
    builder(sdist, "-o", tmp_path / "out")
    (step,) = builder.steps.values()
    assert "Building demo 1.0" in Path(step["log"]).read_text()
    assert zipfile.is_zipfile(only_wheel(tmp_path / "out"))
