"""`pack` and `unpack` against Python's zipfile, on seeded random trees."""

import os
import random
import zipfile

import pytest
from support import only_wheel, write_files
from support.wheels import make_wheel, read_wheel

INFO = "demo-1.0.dist-info"
# Around the sizes of deflate's window, the reader's pieces and the writer's chunks.
EDGES = (0, 1, 32 << 10, 65535, 256 << 10, 1 << 20, 2 << 20)


def random_content(rng):
    size = (
        max(0, rng.choice(EDGES) + rng.randint(-1, 1)) if rng.random() < 0.3 else rng.randrange(900)
    )
    words = [rng.randbytes(rng.choice([1, 7, 300, 40_000])) for _ in range(rng.choice([1, 3, 60]))]
    text = b"".join(rng.choices(words, k=40))
    return (text * (size // len(text) + 1))[:size] if rng.random() < 0.8 else rng.randbytes(size)


def random_files(rng):
    def word():
        return "".join(rng.choices("ab Z-_,\"'$#%[]é語😀", k=rng.randint(1, 6)))

    folders = ["demo"]
    for _ in range(rng.randrange(6)):
        folders.append(f"{rng.choice(folders)}/{word()}")
    names = [f"{rng.choice(folders)}/{word()}.x" for _ in range(rng.randrange(20))]
    return {name: rng.choice([b"", b"", b"#!"]) + random_content(rng) for name in names}


def programs(files):
    return {name for name, data in files.items() if data.startswith(b"#!")}


@pytest.mark.parametrize("seed", range(20))
def test_zipfile_reads_what_pack_writes(warpwheel, tmp_path, seed):
    files = random_files(random.Random(seed))
    info = {
        f"{INFO}/METADATA": b"Metadata-Version: 2.1\nName: demo\nVersion: 1.0\n",
        f"{INFO}/WHEEL": b"Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
    }
    warpwheel("pack", write_files(tmp_path / "tree", {**files, **info}), "-o", tmp_path)
    members = read_wheel(only_wheel(tmp_path))
    assert {name: data for name, data in members.items() if INFO not in name} == files
    with zipfile.ZipFile(only_wheel(tmp_path)) as archive:
        executable = {e.filename for e in archive.infolist() if e.external_attr >> 16 & 0o100}
    assert executable == programs(files)


@pytest.mark.parametrize("seed", range(20, 40))
def test_unpack_reads_what_zipfile_writes(warpwheel, tmp_path, seed):
    rng = random.Random(seed)
    plain = make_wheel(tmp_path / "plain", random_files(rng), zip64=seed % 2)
    files = read_wheel(plain)
    with zipfile.ZipFile(plain) as source, zipfile.ZipFile(tmp_path / plain.name, "w") as archive:
        for entry in rng.sample(source.infolist(), len(files)):
            method = rng.choice([zipfile.ZIP_STORED, *[zipfile.ZIP_DEFLATED] * 3])
            archive.writestr(entry, files[entry.filename], method, rng.randrange(10))
    for number, wheel in enumerate((plain, tmp_path / plain.name)):
        warpwheel("unpack", wheel, "-o", tmp_path / str(number))
        root = tmp_path / str(number) / "demo-1.0"
        found = {str(path.relative_to(root)): path for path in root.rglob("*") if path.is_file()}
        assert {name: path.read_bytes() for name, path in found.items()} == files
        assert {name for name in found if os.access(found[name], os.X_OK)} == programs(files)
