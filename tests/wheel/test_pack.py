"""`pack`, `unpack` and `retag`."""

import os
import random
import struct
import sys
import warnings
import zipfile

import pytest
from support import only_wheel, run, write_files
from support.wheels import compressed_bytes, make_wheel, read_wheel

INFO = "demo-1.0.dist-info"
LARGE = random.Random(1).randbytes(1_500_000) + b"warp and weft " * 150_000


@pytest.fixture
def tree(tmp_path):
    files = {
        "demo/__init__.py": "VALUE = 7\n",
        "demo/empty": "",
        'demo/a, "b" é.txt': "text",
        "demo/large.bin": LARGE,
        "demo-1.0.data/scripts/tool": "#!/bin/sh\necho tool\n",
        f"{INFO}/METADATA": "Metadata-Version: 2.1\nName: demo\nVersion: 1.0\n",
        f"{INFO}/WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\n"
        "Tag: py3-none-any\nTag: py2-none-any\n",
        f"{INFO}/RECORD": "stale,,\n",
    }
    return write_files(tmp_path / "tree", files)


def uv_install(environment, wheel):
    run("uv", "pip", "install", "--no-cache", "--python", environment.python, wheel)


def test_pack_makes_what_the_wheel_tool_makes(warpwheel, tree, tmp_path, venv):
    printed = warpwheel("pack", tree, "-o", tmp_path / "ours").stdout
    ours = only_wheel(tmp_path / "ours")
    assert printed == f"{ours}\n"
    run(sys.executable, "-m", "wheel", "pack", tree, "-d", tmp_path)
    theirs = only_wheel(tmp_path)
    assert ours.name == theirs.name
    members, expected = read_wheel(ours), read_wheel(theirs)
    assert list(members)[-1] == f"{INFO}/RECORD"
    assert members.keys() == expected.keys()
    assert all(members[name] == expected[name] for name in members if INFO not in name)
    assert ours.stat().st_size <= theirs.stat().st_size * 1.01
    with zipfile.ZipFile(ours) as archive:
        assert not any(entry.flag_bits & 8 or entry.extra for entry in archive.infolist())

    environment = venv()
    uv_install(environment, ours)
    assert environment.run("import demo; print(demo.VALUE)") == "7"
    assert run(environment.bin / "tool").stdout == "tool\n"


def test_pack_is_reproducible(warpwheel, tree, tmp_path):
    warpwheel("pack", tree, "-o", tmp_path / "first")
    os.utime(tree / "demo/large.bin", (1e9, 1e9))
    (tree / "demo/empty").chmod(0o600)
    one_core = {min(os.sched_getaffinity(0))}
    for _ in range(2):
        warpwheel("pack", ".", cwd=tree, preexec_fn=lambda: os.sched_setaffinity(0, one_core))
    assert only_wheel(tree).read_bytes() == only_wheel(tmp_path / "first").read_bytes()


@pytest.mark.parametrize(
    ("epoch", "date"), [("1709210096", (2024, 2, 29, 12, 34, 56)), ("0", (1980, 1, 1, 0, 0, 0))]
)
def test_source_date_epoch(warpwheel, tree, tmp_path, epoch, date):
    warpwheel("pack", tree, "-o", tmp_path, env={"SOURCE_DATE_EPOCH": epoch})
    with zipfile.ZipFile(only_wheel(tmp_path)) as archive:
        assert {entry.date_time for entry in archive.infolist()} == {date}


def test_pack_sets_the_build_tag(warpwheel, tree, tmp_path):
    warpwheel("pack", tree, "-o", tmp_path, "--build-number", "3a")
    members = read_wheel(tmp_path / "demo-1.0-3a-py2.py3-none-any.whl")
    assert b"Build: 3a\n" in members[f"{INFO}/WHEEL"]


def test_pack_explains_bad_input_and_leaves_nothing(warpwheel, tree, tmp_path):
    out = tmp_path / "out"
    out.mkdir()
    assert ".dist-info" in warpwheel("pack", tree / "demo", "-o", out, status=1).stderr
    assert "build tag" in warpwheel("pack", tree, "-o", out, "--build-number", "x", status=2).stderr
    bad_epoch = warpwheel("pack", tree, "-o", out, env={"SOURCE_DATE_EPOCH": "now"}, status=2)
    assert "SOURCE_DATE_EPOCH" in bad_epoch.stderr
    (tree / "demo/new\nline").touch()
    assert "control characters" in warpwheel("pack", tree, "-o", out, status=1).stderr
    assert not list(out.iterdir())


def test_unpack_gives_back_the_files(warpwheel, tmp_path):
    wheel = make_wheel(tmp_path, {"demo/a/b/large.bin": LARGE, "demo/tool": "#!/bin/sh\n"})
    root = tmp_path / "out/demo-1.0"
    for _ in range(2):
        assert warpwheel("unpack", wheel, "-o", root.parent).stdout == f"{root}\n"
        files = [path for path in root.rglob("*") if path.is_file()]
        assert {str(f.relative_to(root)): f.read_bytes() for f in files} == read_wheel(wheel)
        assert [path.name for path in files if os.access(path, os.X_OK)] == ["tool"]
        assert list(root.parent.iterdir()) == [root]
        (root / "demo/tool").write_text("changed")


@pytest.mark.parametrize(
    ("member", "complaint"),
    [
        ("../escaped", "outside"),
        ("demo/../../escaped", "outside"),
        ("{tmp}/escaped", "outside"),
        ("..\\escaped", "outside"),
        ("demo/x.py", "twice"),
        ("demo/./x.py", "twice"),
        ("demo/x.py/escaped", "both a file and a folder"),
    ],
)
def test_unpack_refuses_bad_names(warpwheel, tmp_path, member, complaint):
    wheel = make_wheel(tmp_path, {"demo/x.py": ""})
    with warnings.catch_warnings(), zipfile.ZipFile(wheel, "a") as archive:
        warnings.simplefilter("ignore")
        archive.writestr(member.format(tmp=tmp_path), "text")
    assert complaint in warpwheel("unpack", wheel, "-o", tmp_path / "a/b", status=1).stderr
    assert list(tmp_path.iterdir()) == [wheel]


def test_unpack_refuses_overlapping_members(warpwheel, tmp_path):
    wheel = make_wheel(tmp_path, {"demo/a": "first", "demo/b": "second"})
    data = bytearray(wheel.read_bytes())
    compressed_size_at = data.index(b"PK\x01\x02") + 20
    struct.pack_into("<I", data, compressed_size_at, 60)
    wheel.write_bytes(data)
    assert "overlaps another" in warpwheel("unpack", wheel, "-o", tmp_path, status=1).stderr


def test_unpack_does_not_write_through_a_link(warpwheel, tmp_path):
    wheel = make_wheel(tmp_path, {"demo/x.py": ""})
    (tmp_path / "elsewhere").mkdir()
    (tmp_path / "demo-1.0").mkdir()
    (tmp_path / "demo-1.0/demo").symlink_to(tmp_path / "elsewhere")
    assert "is a link" in warpwheel("unpack", wheel, "-o", tmp_path, status=1).stderr
    assert not list((tmp_path / "elsewhere").iterdir())


@pytest.mark.parametrize("command", ["unpack", "retag", "repair"])
def test_a_wrong_hash_or_a_cut_file_is_refused(warpwheel, tmp_path, command):
    wheel = make_wheel(tmp_path, {"demo/x.py": ""}, record=lambda r: r.replace("=47D", "=48D"))
    out = tmp_path / "out"
    out.mkdir()
    assert "`demo/x.py`" in warpwheel(command, wheel, "-o", out, status=1).stderr
    wheel.write_bytes(wheel.read_bytes()[:-30])
    assert "cut off" in warpwheel(command, wheel, "-o", out, status=1).stderr
    assert not list(out.iterdir())


def test_retag_changes_tags_and_copies_members_compressed(warpwheel, tmp_path):
    wheel = make_wheel(tmp_path, {"demo/large.bin": LARGE}, tag="cp312-cp312-linux_x86_64")
    before = compressed_bytes(wheel, "demo/large.bin")
    changes = ["--abi-tag=abi3", "--platform-tag=+manylinux_2_28_x86_64", "--build=7"]
    warpwheel("retag", wheel, *changes, "--remove")
    wheel = only_wheel(tmp_path)
    assert wheel.name == "demo-1.0-7-cp312-abi3-linux_x86_64.manylinux_2_28_x86_64.whl"
    assert read_wheel(wheel)[f"{INFO}/WHEEL"].decode().strip().splitlines()[-3:] == [
        "Build: 7",
        "Tag: cp312-abi3-linux_x86_64",
        "Tag: cp312-abi3-manylinux_2_28_x86_64",
    ]
    assert compressed_bytes(wheel, "demo/large.bin") == before

    warpwheel("retag", wheel, "--platform-tag=-linux_x86_64", "--build=", "--remove")
    wheel = only_wheel(tmp_path)
    assert wheel.name == "demo-1.0-cp312-abi3-manylinux_2_28_x86_64.whl"
    warpwheel("retag", wheel, "--remove")
    assert b"Build" not in read_wheel(wheel)[f"{INFO}/WHEEL"]


@pytest.mark.parametrize(
    "option", ["--local-version=a b", "--build=x1", "--python-tag=-py3", "--abi-tag=../x"]
)
def test_retag_refuses_bad_values(warpwheel, tmp_path, option):
    wheel = make_wheel(tmp_path, {})
    warpwheel("retag", wheel, option, "--remove", status=2)
    assert list(tmp_path.iterdir()) == [wheel]


@pytest.mark.parametrize("second", ["demo-1.0+cu13", "demo-1.0"])
def test_retag_loses_no_wheel_when_two_would_share_a_name(warpwheel, tmp_path, second):
    names = ["demo-1.0+cu12", second]
    wheels = [make_wheel(tmp_path, {"demo/origin": name}, name=name) for name in names]
    result = warpwheel("retag", *wheels, "--local-version=", "--remove", status=1)
    assert "would replace" in result.stderr
    left = {read_wheel(wheel)["demo/origin"].decode() for wheel in tmp_path.glob("*.whl")}
    assert left == set(names)


def test_retag_mends_a_local_version_that_only_the_file_name_has(warpwheel, tmp_path, venv):
    name = "demo-1.0+cu12torch2.5-py3-none-any.whl"
    files = {"demo-1.0.data/purelib/demo.py": ""}
    wheel = make_wheel(tmp_path, files, tag="py3-none-any", file_name=name, zip64=True)
    warpwheel("retag", wheel, "-o", tmp_path / "out")
    mended = tmp_path / "out" / name
    assert all(member.startswith("demo-1.0+cu12torch2.5.d") for member in read_wheel(mended))
    environment = venv()
    uv_install(environment, mended)
    version = environment.run("import demo, importlib.metadata as m; print(m.version('demo'))")
    assert version == "1.0+cu12torch2.5"

    for local, expected in [("CU130_x", "1.0+cu130.x"), ("", "1.0")]:
        warpwheel("retag", mended, "--local-version", local)
        members = read_wheel(tmp_path / f"out/demo-{expected}-py3-none-any.whl")
        assert f"Version: {expected}\n" in members[f"demo-{expected}.dist-info/METADATA"].decode()


@pytest.mark.slow
def test_zip64_for_many_members(warpwheel, tmp_path, venv):
    wheel = make_wheel(tmp_path, {f"demo/{i // 500}/{i}": "" for i in range(66_000)})
    warpwheel("retag", wheel, "--platform-tag=any", "-o", tmp_path / "out")
    assert len(read_wheel(only_wheel(tmp_path / "out"))) == 66_003
    environment = venv()
    uv_install(environment, only_wheel(tmp_path / "out"))
    assert (environment.site_packages / "demo/131/65999").exists()


@pytest.mark.slow
def test_zip64_for_large_sizes_and_offsets(warpwheel, tree, tmp_path, venv):
    noise, size = random.Random(2).randbytes(1 << 20), 4100 << 20
    huge = tree / "demo/huge.bin"
    with huge.open("wb") as file:
        file.writelines(noise for _ in range(size // len(noise)))
    warpwheel("pack", tree, "-o", tmp_path)
    huge.unlink()
    warpwheel("retag", only_wheel(tmp_path), "--python-tag=py3", "--remove")
    wheel = only_wheel(tmp_path)
    with zipfile.ZipFile(wheel) as archive:
        assert archive.getinfo("demo/large.bin").header_offset > 1 << 32
        assert archive.testzip() is None
    environment = venv()
    uv_install(environment, wheel)
    wheel.unlink()
    installed = environment.site_packages / "demo"
    assert (installed / "huge.bin").stat().st_size == size
    assert (installed / "large.bin").read_bytes() == LARGE
    (installed / "huge.bin").unlink()
