"""The limits in docs/configuration.md. Each refusal must come within caps on memory and time."""

import gzip
import random
import resource
import shutil
import struct
import tarfile
import zipfile

import pytest
from support import only_wheel
from support.extensions import demo
from support.wheels import make_wheel, read_wheel

MIB, GIB = 1 << 20, 1 << 30
WHEEL = "demo-1.0-py3-none-any.whl"


def cap_memory():
    resource.setrlimit(resource.RLIMIT_DATA, (256 * MIB,) * 2)


def cap():
    cap_memory()
    resource.setrlimit(resource.RLIMIT_CPU, (5, 5))


@pytest.fixture
def refusal(warpwheel, tmp_path):
    def refuse(command, path, status=1):
        out = tmp_path / "out"
        flags = () if command in ("inspect", "check") else ("-o", out)
        result = warpwheel(command, path, *flags, status=status, preexec_fn=cap)
        assert not list(out.glob("*"))
        return result.stdout + result.stderr

    return refuse


def hollow_zip(path, *, size=0, compressed_size=0, count=1, padding=0):
    """One member's headers, which state those sizes, around a hole in the file."""
    extra = struct.pack("<HHQQ", 1, 16, size, compressed_size)
    shared = struct.pack("<5H3IHH", 45, 0, 8, 0, 33, 0, 2**32 - 1, 2**32 - 1, 1, len(extra))
    with path.open("wb") as file:
        file.write(b"PK\3\4" + shared + b"a" + extra)
        start = file.seek(compressed_size, 1)
        file.write(b"PK\1\2\0\0" + shared + bytes(14) + b"a" + extra)
        end = file.seek(padding, 1)
        file.write(struct.pack("<4sQ4x8x4Q", b"PK\6\6", 44, count, count, end - start, start))
        file.write(struct.pack("<4sIQI", b"PK\6\7", 0, end, 1))
        file.write(b"PK\5\6" + bytes(4) + b"\xff" * 12 + bytes(2))
    return path


@pytest.mark.parametrize("command", ["unpack", "repair", "inspect", "check"])
@pytest.mark.parametrize(
    ("stated", "message"),
    [
        ({"count": 4_000_001}, "limit of 4000000 members"),
        ({"size": 1025 * GIB, "compressed_size": 11 * GIB}, "size is over the limit of 1"),
        ({"size": 17 * GIB, "compressed_size": 17 * MIB}, "limit of 100 times"),
        ({"size": GIB, "compressed_size": 100}, "cannot both be right"),
        ({"padding": GIB}, "directory is over the limit"),
    ],
)
def test_a_zip_that_states_too_much(refusal, tmp_path, command, stated, message):
    assert message in refusal(command, hollow_zip(tmp_path / WHEEL, **stated))


@pytest.mark.parametrize(
    ("name", "message"),
    [("a/" * 129 + "b", "limit of 128 folders"), ("a" * 4097, "4096 bytes")],
    ids=["deep", "long"],
)
def test_a_name_that_is_too_much(refusal, tmp_path, name, message):
    assert message in refusal("unpack", make_wheel(tmp_path, {name: ""}))
    assert message in refusal("build", sdist(tmp_path, [(f"demo/{name}", 0)]))


@pytest.mark.parametrize(("name", "size"), [("METADATA", 17), ("WHEEL", 1), ("RECORD", 5)])
def test_metadata_that_is_too_large(refusal, tmp_path, name, size):
    with zipfile.ZipFile(tmp_path / WHEEL, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr(f"demo-1.0.dist-info/{name}", "a:b\n" * (size * MIB // 4))
    assert f"{name}` is over the limit" in refusal("check", tmp_path / WHEEL)


def sdist(folder, members):
    """Only the headers of (name, size) pairs."""
    headers = []
    for name, size in members:
        info = tarfile.TarInfo(name)
        info.size = size
        headers.append(info.tobuf())
    path = folder / "demo-1.0.tar.gz"
    path.write_bytes(gzip.compress(b"".join(headers) + bytes(10240)))
    return path


@pytest.mark.parametrize(
    ("members", "message"),
    [
        ([("demo/a", 17 * GIB)], "limit of 100 times"),
        ([("demo/a", 1025 * GIB)], "size is over the limit of 1"),
        ([("demo/a", 0), ("demo/./a", 0)], "twice"),
        ([("/demo/a", 0)], "outside"),
        ([("demo/../../a", 0)], "outside"),
    ],
)
def test_a_bad_sdist(refusal, tmp_path, members, message):
    assert message in refusal("build", sdist(tmp_path, members))


def elf_object(symbols, tables):
    """Each symbol of each table has the same name, of half a megabyte."""
    names = b"\0" + b"a" * (MIB // 2) + b"\0"
    rows = struct.pack("<IBxH16x", 1, 0x12, 0) * symbols
    section = struct.Struct("<4xI16xQQI20x").pack
    sections = [bytes(64), section(3, 64, len(names), 0)]
    sections += [section(2, 64 + len(names), len(rows), 1)] * tables
    at = 64 + len(names) + len(rows)
    head = struct.pack("<6s10xHH20xQ10xHHH", b"\x7fELF\2\1", 1, 62, at, 64, len(sections), 0)
    return head + names + rows + b"".join(sections)


def pe_library(exports):
    """Each export has the same name, of 8,000 bytes."""
    body = struct.pack("<24xI4xI4x", exports, 0x1000 + 40 + 8001) + b"a" * 8000 + b"\0"
    body += struct.pack("<I", 0x1000 + 40) * exports
    head = struct.pack("<2s58xI4sHH12xHH", b"MZ", 64, b"PE", 0x8664, 1, 120, 0x2000)
    head += struct.pack("<H106xIII", 0x20B, 1, 0x1000, 40)
    return head + struct.pack("<8s4xIII16x", b".edata", 0x1000, len(body), len(head) + 40) + body


@pytest.mark.parametrize(
    "make",
    [lambda: elf_object(20_000, 1), lambda: elf_object(20_000, 5000), lambda: pe_library(60_000)],
    ids=["elf-symbols", "elf-tables", "pe-exports"],
)
def test_a_binary_that_repeats_one_name(refusal, tmp_path, make):
    (tmp_path / "binary").write_bytes(make())
    assert "repeat so many names" in refusal("inspect", tmp_path / "binary")


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ("#" * (4 * MIB), "over the limit of 4"),
        ("defines = " + "[" * 129 + "]" * 129, "deep"),
        ('if = "' + "(" * 65 + "linux" + ")" * 65 + '"', "over the limit of 64"),
    ],
    ids=["size", "toml", "condition"],
)
def test_a_pyproject_that_is_too_much(refusal, project, keys, message):
    assert message in refusal("build", project(demo(keys)), status=2)


def test_the_deepest_name_is_fine(warpwheel, tmp_path):
    name = "a/" * 128 + "b"
    warpwheel("unpack", make_wheel(tmp_path, {name: "text"}), "-o", tmp_path, preexec_fn=cap)
    assert (tmp_path / "demo-1.0" / name).read_text() == "text"


@pytest.mark.slow
def test_200_000_members_are_fine(warpwheel, tmp_path):
    files = {f"demo/{i // 500}/{i}": "" for i in range(200_000)}
    warpwheel("unpack", make_wheel(tmp_path, files, tag="py3-none-any"), "-o", tmp_path)
    warpwheel("pack", tmp_path / "demo-1.0", "-o", tmp_path / "out")
    warpwheel("check", only_wheel(tmp_path / "out"))
    assert len(read_wheel(only_wheel(tmp_path / "out"))) == 200_003


@pytest.mark.slow
def test_5_gb_are_fine_and_take_little_memory(warpwheel, tmp_path):
    noise, count = random.Random(1).randbytes(MIB), 5 * 1024
    warpwheel("unpack", make_wheel(tmp_path, {"demo/a": ""}, tag="py3-none-any"), "-o", tmp_path)
    huge = tmp_path / "demo-1.0/demo/a"
    with huge.open("wb") as file:
        file.writelines(noise for _ in range(count))
    warpwheel("pack", tmp_path / "demo-1.0", "-o", tmp_path / "out", preexec_fn=cap_memory)
    shutil.rmtree(tmp_path / "demo-1.0")
    wheel = only_wheel(tmp_path / "out")
    assert wheel.stat().st_size >= 5 * GIB
    warpwheel("check", wheel, preexec_fn=cap_memory)
    warpwheel("unpack", wheel, "-o", tmp_path, preexec_fn=cap_memory)
    wheel.unlink()
    with huge.open("rb") as file:
        assert [piece == noise for piece in iter(lambda: file.read(MIB), b"")] == [True] * count
    huge.unlink()
