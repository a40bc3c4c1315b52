"""`merge`: what the wheel holds, and what is refused. test_merge_import.py imports the result."""

import json
import random
import shutil
import sys
import zipfile

import pytest
from packaging.requirements import Requirement
from support import gpu_images, run
from support.specimens import LOCAL_TAG, MACHINE, PYTHON, Checked, cuda_object, gencodes, inspected
from support.variants import SUFFIX, Builds
from support.wheels import compressed_bytes, dynamic, make_wheel, read_wheel

MODULE = f"_C{SUFFIX}"
ASK = "from demo import _C; print(_C.major())"


@pytest.fixture
def builds(tmp_path, warpwheel):
    return Builds(tmp_path, warpwheel)


def flat(major):
    return {"demo/__init__.py": "", "demo/_build.py": f"MAJOR = {major}\n"}


def package_files(members):
    return {name for name in members if ".dist-info/" not in name}


def test_an_overlay_joins_the_folders(builds):
    def files(major):
        return {
            "demo/__init__.py": "# the project's own choice\n",
            "demo/cu12/__init__.py": "",
            "demo/cu13/__init__.py": "",
            f"demo/cu{major}/{MODULE}": builds.linked_module(major, "../.."),
            f"demo/only_{major}.txt": "kept",
        }

    wheels = builds.each(files, file_name=None)
    merged = builds.merge(wheels)
    assert merged.name == wheels[0].name
    assert (builds.report["layout"], builds.report["majors"]) == ("overlay", [12, 13])
    assert package_files(builds.members) == {*files(12), *files(13)}
    for wheel in wheels:
        for name in package_files(read_wheel(wheel)):
            assert compressed_bytes(merged, name) == compressed_bytes(wheel, name)
    builds.install(12, 13)
    assert builds.run("import demo.cu12._C as c; print(c.major())") == "12"


def test_identical_files_are_stored_once(builds):
    def files(major):
        extra = {"demo/new/feature.py": ""} if major == 13 else {}
        same = {"demo/__init__.py": "", "demo/data/big.bin": b"\1" * 9999, "demo/py.typed": ""}
        return {**same, f"demo/{MODULE}": builds.module(major), **extra}

    wheels = builds.each(files, (11, 12, 13))
    merged = builds.merge(wheels)
    assert package_files(builds.members) == {
        *("demo/__init__.py", "demo/_warpwheel_select.py", "demo/data/big.bin", "demo/py.typed"),
        *(f"demo/cu{major}/{MODULE}" for major in (11, 12, 13)),
        "demo/cu13/new/feature.py",
    }
    assert (builds.report["layout"], builds.report["packages"]) == ("relocating", ["demo"])
    moved = compressed_bytes(merged, f"demo/cu11/{MODULE}")
    assert moved == compressed_bytes(wheels[0], f"demo/{MODULE}")
    run(sys.executable, "-m", "twine", "check", "--strict", merged)
    assert Checked(builds.warpwheel, merged, "--strict").passed


def test_the_bytes_depend_on_neither_order_nor_cores(builds):
    wheels = builds.each(lambda major: {**flat(major), "demo/_C.so": builds.linked_module(major)})
    first = builds.merge(wheels).read_bytes()
    run("taskset", "-c", "0", builds.warpwheel.path, "merge", *reversed(wheels), "-o", builds.out)
    assert builds.path.read_bytes() == first


def test_the_major_comes_from_the_binaries(builds):
    wheels = [
        builds.wheel(named, {**flat(real), "demo/_C.so": builds.linked_module(real)})
        for named, real in ((12, 13), (13, 12))
    ]
    builds.merge(wheels)
    assert "is for CUDA 13, whatever its name says" in builds.messages
    assert "libcudart.so.12" in dynamic(builds.members["demo/cu12/_C.so"])["needed"]


@pytest.mark.parametrize(
    "clue", ["Requires-Dist: cuda-bindings=={}.*\n", "Requires-Dist: x-cu{}\n"]
)
def test_requirements_tell_the_major_where_binaries_do_not(builds, clue):
    builds.merge(
        [builds.wheel(m, flat(m), file_name=None, metadata=clue.format(m)) for m in (13, 12)]
    )
    assert builds.members["demo/cu12/_build.py"] == b"MAJOR = 12\n"


@pytest.mark.parametrize(
    ("local", "version"),
    [("cu{}0", "1.0"), ("cu{}9torch2.11", "1.0+torch2.11"), ("pt2.cuda{}.8", "1.0+pt2")],
)
def test_the_cuda_part_of_a_local_version_goes(builds, local, version):
    wheels = [
        builds.wheel(m, flat(m), name=f"demo-1.0+{local.format(m)}", file_name=None)
        for m in (12, 13)
    ]
    assert builds.merge(wheels).name == f"demo-{version}-{LOCAL_TAG}.whl"
    assert builds.metadata["Version"] == version
    assert builds.merge(wheels, "--local-version", "both").name.startswith("demo-1.0+both-")


@pytest.mark.parametrize(
    ("older", "stricter"),
    [
        ("manylinux_2_28_x86_64", "manylinux_2_34_x86_64"),
        ("manylinux2014_x86_64.manylinux_2_28_x86_64", "manylinux_2_24_x86_64"),
        ("manylinux_2_34_aarch64", "linux_aarch64"),
        ("musllinux_1_1_x86_64", "musllinux_1_2_x86_64"),
    ],
)
def test_the_platform_tag_is_the_strictest(builds, older, stricter):
    tags = {12: stricter, 13: older}
    merged = builds.merge([builds.wheel(m, flat(m), tag=f"py3-none-{tags[m]}") for m in tags])
    assert merged.name == f"demo-1.0-py3-none-{stricter}.whl"
    assert Checked(builds.warpwheel, merged).passed


def test_requirements_that_differ_become_extras(builds, tmp_path):
    def fields(major):
        return (
            f"Classifier: Environment :: GPU :: NVIDIA CUDA :: {major}\n"
            f"Requires-Dist: {'Common' if major == 12 else 'common'} >= 1\n"
            f"Requires-Dist: runtime=={major}.*\n"
            f"Requires-Dist: absent=={major}; os_name == 'a' or os_name == 'b'\n"
            "Provides-Extra: all\n"
            "Requires-Dist: plots; extra == 'all'\n"
            f"Requires-Dist: jit=={major}.*; extra == 'all'\n"
        )

    merged = builds.merge([builds.wheel(m, flat(m), metadata=fields(m)) for m in (12, 13)])
    extras = {"all", "cu12", "cu13", "all-cu12", "all-cu13"}
    assert set(builds.metadata.get_all("Provides-Extra")) == extras
    assert len(builds.metadata.get_all("Classifier")) == 2
    assert all(Requirement(text) for text in builds.metadata.get_all("Requires-Dist"))
    run(sys.executable, "-m", "twine", "check", "--strict", merged)

    for name in ("common-1", "plots-1", "runtime-12", "runtime-13", "jit-12", "jit-13"):
        make_wheel(tmp_path / "index", {}, name=name, tag="py3-none-any")

    def resolved(requirement):
        pip = (sys.executable, "-m", "pip", "install", "-qI", "--dry-run", "--report=-")
        result = run(*pip, "-f", tmp_path / "index", "-f", builds.out, requirement)
        chosen = [item["metadata"] for item in json.loads(result.stdout)["install"]]
        return {f"{item['name']}-{item['version']}" for item in chosen} - {"demo-1.0", "common-1"}

    assert resolved("demo") == set()
    assert resolved("demo[cu12]") == {"runtime-12"}
    assert resolved("demo[all-cu13]") == {"runtime-13", "jit-13", "plots-1"}


def test_a_metapackage_gets_extras_and_no_selector(builds):
    field = "Requires-Dist: cuda-bindings=={}.*\n"
    options = {"tag": "py3-none-any", "file_name": None}
    builds.merge([builds.wheel(m, {}, metadata=field.format(m), **options) for m in (12, 13)])
    assert (builds.report["layout"], builds.report["extras"]) == ("identical", ["cu12", "cu13"])
    assert not package_files(builds.members)


def test_many_wheels_are_grouped(builds):
    tags = ("cp312-cp312-linux_x86_64", "cp314-cp314t-linux_x86_64", "cp312-cp312-win_amd64")
    wheels = [builds.wheel(m, flat(m), tag=tag) for m in (12, 13) for tag in tags]
    pure = make_wheel(builds.folder, {"tool.py": ""}, name="tool-2", tag="py3-none-any")
    assert "no other wheel can be merged with" in builds.refusal(wheels[:-1])
    printed = builds.warpwheel("merge", *wheels, pure, "-o", builds.out).stdout.split()
    names = [*(f"demo-1.0-{tag}.whl" for tag in tags), pure.name]
    assert printed == [str(builds.out / name) for name in names]
    assert sorted(path.name for path in builds.out.iterdir()) == sorted(names)


@pytest.mark.parametrize(
    ("files", "changes", "shown"),
    [
        ({}, {"name": "other-1.0"}, ["the project", "demo", "other"]),
        ({}, {"name": "demo-1.1"}, ["the version", " 1.0\n", " 1.1\n"]),
        ({}, {"name": "demo-1.0+torch2.9"}, ["local version", "1.0+torch2.9"]),
        ({}, {"tag": f"cp39-cp39-linux_{MACHINE}"}, ["the Python", "cp39-cp39"]),
        ({}, {"tag": f"{PYTHON}-{PYTHON}-win_amd64"}, ["the platform", "win_amd64"]),
        ({}, {"metadata": "Requires-Python: >=3.11\n"}, ["`Requires-Python`", ">=3.11", "(none)"]),
        ({"demo-1.0.data/scripts/go": "#!python\nb\n"}, {}, ["line 2 of", " a\n", " b\n"]),
        ({"demo-1.0.dist-info/entry_points.txt": "[x]"}, {}, ["entry_points.txt", "[x]", "[y]"]),
        ({"demo/cu13/notes.txt": ""}, {}, ["`demo/cu13/notes.txt`", "not every wheel"]),
        ({}, {"record": lambda text: text.replace("=", "=A", 1)}, ["its hash in RECORD"]),
        ({}, {"file_name": f"demo-1.0-{LOCAL_TAG}.cu12.whl"}, ["both for CUDA 12"]),
        ({}, {"file_name": None}, ["tells its CUDA major", ".cu12.whl"]),
    ],
)
def test_wheels_that_do_not_belong_together(builds, files, changes, shown):
    both = {"demo-1.0.data/scripts/go": "#!python\na\n"}
    both["demo-1.0.dist-info/entry_points.txt"] = "[y]"
    if "name" in changes:
        both = {}
    first = builds.wheel(12, {**flat(12), **both})
    second = builds.wheel(13, {**flat(13), **both, **files}, **changes)
    message = builds.refusal([first, second])
    assert all(text in message for text in shown), message


def test_an_overlay_s_shared_files_must_agree(builds):
    wheels = builds.each(lambda m: {**flat(m), f"demo/cu{m}/_C.so": builds.linked_module(m)})
    message = builds.refusal(wheels)
    assert all(text in message for text in ("`demo/_build.py`", "MAJOR = 12", "MAJOR = 13"))


def test_a_folder_must_not_lie_about_its_major(builds):
    wheels = builds.each(lambda m: {f"demo/cu{m}/_C.so": builds.linked_module(13)})
    assert "a folder `cu12`, but its binaries are for CUDA 13" in builds.refusal(wheels)


def test_options_that_cannot_be_met(builds):
    wheels = builds.each(lambda m: {**flat(m), "tool/__init__.py": str(m)})
    assert "MAJOR = 12" in builds.refusal(wheels, "--keep", "_b*.py")
    assert "`tool/__init__.py`" in builds.refusal(wheels, "--package", "demo")
    assert "no package `nope`" in builds.refusal(wheels, "--package", "nope", status=2)
    assert "cannot select by" in builds.refusal(wheels, "--select-by", 'a"b', status=2)


def test_an_input_is_never_replaced_or_merged_twice(builds):
    wheels = builds.each(lambda m: {**flat(m), "demo/_C.so": builds.linked_module(m)})
    merged = builds.merge(wheels)
    before, third = merged.read_bytes(), builds.wheel(11, flat(11))
    assert (
        "would replace"
        in builds.warpwheel("merge", merged, third, "-o", builds.out, status=2).stderr
    )
    again = builds.warpwheel("merge", merged, third, "-o", builds.folder / "again", status=1)
    assert "already has builds for CUDA 12 and 13" in again.stderr
    assert merged.read_bytes() == before


def test_search_paths_follow_the_move(builds):
    shared = builds.library(0, "libshared.so", "int shared(void) { return 1000; }")

    def files(major):
        code = f"int helper(void) {{ return {major} * 10000; }}"
        helper = builds.library(major, "libhelper.so", code)
        paths = "-Wl,-rpath,$ORIGIN/../lib:$ORIGIN/../../demo.libs"
        value = "runtime_major() + shared() + helper()"
        module = builds.linked_module(major, "../..", shared, helper, paths, value=value)
        return {
            "demo/__init__.py": "",
            "demo/ops/_C.so": module,
            "demo/lib/libshared.so": shared,
            "demo.libs/libhelper.so": helper,
        }

    builds.merge(builds.each(files))
    assert {"demo/lib/libshared.so", "demo.libs/cu12/libhelper.so"} <= set(builds.members)
    venv = builds.install(12, 13)
    code = "from demo.ops import _C; print(_C.major())"
    assert builds.under_each(code) == ["121012", "131013"]
    assert Checked(builds.warpwheel, builds.path, "--python", venv.python).passed


def test_an_identical_module_moves_with_the_library_that_it_needs(builds):
    helpers = {
        m: builds.library(m, "libhelper.so", f"int helper(void) {{ return {m}; }}")
        for m in (12, 13)
    }
    module = builds.module(0, helpers[12], "-Wl,-rpath,$ORIGIN", value="helper()")
    wheels = builds.each(
        lambda m: {"demo/__init__.py": "", "demo/_C.so": module, "demo/libhelper.so": helpers[m]}
    )
    assert "needs `demo/libhelper.so`" in builds.refusal(wheels, "--keep", "_C.so")
    builds.merge(wheels)
    assert builds.members["demo/cu13/_C.so"] == module.read_bytes()
    builds.install()
    assert builds.under_each(ASK) == ["12", "13"]


def test_builds_that_differ_only_in_a_bundled_library(builds):
    code = "int helper(void) {{ return {}; }}"
    helpers = {m: builds.library(m, "libhelper.so", code.format(m)) for m in (12, 13)}
    module = builds.module(0, helpers[12], "-Wl,-rpath,$ORIGIN/../demo.libs", value="helper()")
    same = {"demo/__init__.py": "", "demo/_C.so": module}
    builds.merge(builds.each(lambda m: {**same, "demo.libs/libhelper.so": helpers[m]}))
    builds.install()
    assert builds.under_each(ASK) == ["12", "13"]


@pytest.mark.parametrize(
    "flags",
    [
        "-Wl,--enable-new-dtags",
        "-Wl,--disable-new-dtags -Wl,-z,max-page-size=0x200000",
        "-Wl,--build-id=none -nostartfiles",  # no notes, so the program headers must move
        "-fcf-protection -Wl,-z,now -nostartfiles" if MACHINE == "x86_64" else "-Wl,-z,now",
    ],
)
def test_other_tools_accept_an_edited_library(builds, flags):
    builds.merge(
        builds.each(
            lambda m: {**flat(m), "demo/_C.so": builds.linked_module(m, "..", *flags.split())}
        )
    )
    edited = builds.install(12, 13).site_packages / "demo/cu12/_C.so"
    assert builds.under_each(ASK) == ["12", "13"]
    listing = run("readelf", "--all", "--wide", edited)
    assert "[$ORIGIN/../../nvidia/cu12/lib]" in listing.stdout and not listing.stderr
    if "build-id=none" not in flags:
        run("strip", edited)
        assert builds.run(ASK, 12) == "12"
    run("patchelf", "--set-rpath", "$ORIGIN/../../nvidia/cu12/lib:/a/longer/path", edited)
    assert builds.run(ASK, 12) == "12"


@pytest.mark.parametrize("packer", ["zlib", "stored", "warpwheel"])
def test_a_large_library_is_edited_without_changing_the_rest(builds, tmp_path, packer):
    generator = random.Random(1)
    words = [generator.randbytes(generator.randrange(3, 40)) for _ in range(4000)]
    blob = b"".join(generator.choices(words, k=500_000)) + generator.randbytes(1 << 20)
    (tmp_path / "blob").write_bytes(blob)
    run("ld", "-r", "-z", "noexecstack", "-b", "binary", "blob", "-o", "blob.o", cwd=tmp_path)
    wheels = builds.each(
        lambda m: {**flat(m), "demo/_C.so": builds.linked_module(m, "..", tmp_path / "blob.o")},
        file_name=None,
    )
    for wheel in wheels:
        members = read_wheel(wheel)
        if packer == "stored":
            with zipfile.ZipFile(wheel, "w") as archive:
                for name, data in members.items():
                    archive.writestr(name, data)
        elif packer == "warpwheel":
            tree = builds.warpwheel("unpack", wheel, "-o", wheel.parent).stdout.strip()
            builds.warpwheel("pack", tree, "-o", wheel.parent)
    merged = builds.merge(wheels)
    assert blob in builds.members["demo/cu12/_C.so"]
    if packer != "stored":
        old = compressed_bytes(wheels[0], "demo/_C.so")
        assert old[len(old) // 2 :][:9999] in compressed_bytes(merged, "demo/cu12/_C.so")
    builds.install(12, 13)
    assert builds.under_each(ASK) == ["12", "13"]


@pytest.fixture
def with_kernels(builds):
    """Merged from builds with device code for different GPUs."""

    def files(major):
        kernel = cuda_object(builds.folder, "fill", *gencodes({12: "sm_80", 13: "sm_90"}[major]))
        stubs = "".join(
            f"void __cuda{name}(void) {{}}"
            for name in "RegisterFatBinary RegisterFatBinaryEnd UnregisterFatBinary InitModule "
            "RegisterFunction PopCallConfiguration GetKernel LaunchKernel".split()
        )
        builds.library(major, f"libcudart.so.{major}", stubs + "int runtime_major;")
        module = builds.linked_module(major, "..", kernel, "-lstdc++")
        return {"demo/__init__.py": "", f"demo/{MODULE}": module}

    return builds.merge(builds.each(files, file_name=None))


def test_inspect_and_check_judge_each_variant(builds, with_kernels):
    report = inspected(builds.warpwheel, with_kernels)
    assert [binary["variant"] for binary in report["binaries"]] == [12, 13]
    drivers = [(v["cuda_major"], v["lowest_driver"]) for v in report["variants"]]
    assert drivers == [(12, "525.60.13"), (13, "580")]
    assert "CUDA 13   GPUs 9.0 natively" in builds.warpwheel("inspect", with_kernels).stdout

    result = builds.warpwheel("check", "--json", with_kernels, "--gpu", "8.0,9.0")
    (checked,) = json.loads(result.stdout)["wheels"]
    runs = {v["cuda_major"]: [gpu["runs"] for gpu in v["gpus"]] for v in checked["variants"]}
    assert runs == {12: ["native", "no"], 13: ["no", "native"]}
    assert not Checked(builds.warpwheel, with_kernels, "--gpu", "9.0", "--driver", "550").passed
    assert gpu_images(builds.install().site_packages / f"demo/cu13/{MODULE}") == {"sm_90"}


def test_check_resolves_only_the_variant_that_an_environment_has(builds):
    majors = (21, 22)
    builds.merge(builds.each(lambda m: {**flat(m), "demo/_C.so": builds.linked_module(m)}, majors))
    venv = builds.install()
    assert (
        "library-not-found"
        in Checked(builds.warpwheel, builds.path, "--python", venv.python).errors
    )
    builds.add("nvidia/cu21/lib/libcudart.so.21", builds.runtime(21).read_bytes())
    checked = Checked(builds.warpwheel, builds.path, "--python", venv.python)
    assert checked.passed and "CUDA 22 was not resolved" in checked.says("not-judged")


def test_repair_and_merge_work_in_either_order(builds, tmp_path):
    def files(major):
        helper = builds.library(major, "libhelper.so", f"int helper(void) {{ return {major}; }}")
        flags = (builds.runtime(major), helper, f"-Wl,-rpath,{helper.parent}")
        return {
            "demo/__init__.py": "",
            "demo/_C.so": builds.module(major, *flags, value="helper()"),
        }

    def repaired(wheel, folder):
        return builds.warpwheel("repair", "--pin", wheel, "-o", tmp_path / folder).stdout.strip()

    wheels = builds.each(files, file_name=None)
    last = read_wheel(repaired(builds.merge(wheels), "last"))
    builds.merge([repaired(wheel, f"first{i}") for i, wheel in enumerate(wheels)])
    wanted = [
        'nvidia-cuda-runtime-cu12; extra == "cu12"',
        'nvidia-cuda-runtime==13.*; extra == "cu13"',
    ]
    assert builds.metadata.get_all("Requires-Dist") == wanted
    assert all(text.encode() in last["demo-1.0.dist-info/METADATA"] for text in wanted)
    assert Checked(builds.warpwheel, builds.path, "--strict").passed
    assert read_wheel(repaired(builds.path, "again")) == builds.members
    shown = run(sys.executable, "-m", "auditwheel", "show", builds.path).stdout
    assert "libhelper" not in shown

    for wheel in (builds.path, *(tmp_path / "last").iterdir()):
        builds.path = wheel
        builds.install(13)
        builds.add("nvidia/cuda_runtime/lib/libcudart.so.12", builds.runtime(12).read_bytes())
        assert builds.under_each(ASK) == ["12", "13"]
        shutil.rmtree(builds.venv.path)
