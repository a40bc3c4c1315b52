"""Wheels made and judged with Python's own zip code, and tiny ELF files to put in them."""

import base64
import csv
import hashlib
import io
import zipfile
from pathlib import Path

from elftools.elf.elffile import ELFFile

from support.programs import run


def record_hash(data):
    digest = base64.urlsafe_b64encode(hashlib.sha256(data).digest())
    return "sha256=" + digest.rstrip(b"=").decode()


def make_wheel(folder, files, *, name="demo-1.0", tag="py3-none-linux_x86_64", **changes):
    """Write a wheel of {member: text, bytes or path}.

    `metadata` adds header lines, `whole_metadata` replaces that file, `record` rewrites RECORD's
    text, `file_name` replaces the wheel's name, and `zip64` gives every member zip64 sizes.
    """
    project, version = name.split("-")
    info = f"{name}.dist-info"
    members = {
        **files,
        f"{info}/METADATA": f"Metadata-Version: 2.1\nName: {project}\nVersion: {version}\n"
        + changes.get("metadata", "")
        + "Description-Content-Type: text/markdown\n\nA wheel for a test.\n",
        f"{info}/WHEEL": "Wheel-Version: 1.0\nGenerator: test\n"
        f"Root-Is-Purelib: {str(tag.endswith('-any')).lower()}\nTag: {tag}\n",
    }
    if "whole_metadata" in changes:
        members[f"{info}/METADATA"] = changes["whole_metadata"]
    path = Path(folder) / changes.get("file_name", f"{name}-{tag}.whl")
    path.parent.mkdir(parents=True, exist_ok=True)
    rows = io.StringIO()
    with zipfile.ZipFile(path, "w") as archive:
        for member, content in members.items():
            data = content.read_bytes() if isinstance(content, Path) else content
            data = data.encode() if isinstance(data, str) else data
            entry = zipfile.ZipInfo(member)
            entry.compress_type = zipfile.ZIP_DEFLATED
            is_program = data.startswith((b"\x7fELF", b"#!"))
            entry.external_attr = (0o100755 if is_program else 0o100644) << 16
            with archive.open(entry, "w", force_zip64=changes.get("zip64", False)) as stream:
                stream.write(data)
            csv.writer(rows, lineterminator="\n").writerow([member, record_hash(data), len(data)])
        record = rows.getvalue() + f"{info}/RECORD,,\n"
        archive.writestr(f"{info}/RECORD", changes.get("record", str)(record))
    return path


def read_wheel(path):
    """{member: bytes}, after asserting that RECORD lists exactly these, once each and rightly."""
    with zipfile.ZipFile(path) as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    record = "-".join(Path(path).name.split("-")[:2]) + ".dist-info/RECORD"
    expected = [
        [name, "", ""] if name == record else [name, record_hash(data), str(len(data))]
        for name, data in members.items()
    ]
    assert sorted(csv.reader(members[record].decode().splitlines())) == sorted(expected)
    return members


def compressed_bytes(path, member):
    with zipfile.ZipFile(path) as archive, open(path, "rb") as file:
        entry = archive.getinfo(member)
        file.seek(entry.header_offset + 26)
        name_size, extra_size = (int.from_bytes(file.read(2), "little") for _ in range(2))
        file.seek(name_size + extra_size, io.SEEK_CUR)
        return file.read(entry.compress_size)


def link(path, source, *flags, shared=True):
    """Compile C text into a library whose soname is its file name, or into a program."""
    path.parent.mkdir(parents=True, exist_ok=True)
    kind = ["-shared", f"-Wl,-soname,{path.name}"] if shared else []
    command = ["cc", "-fPIC", *kind, "-o", path, "-x", "c", "-", "-x", "none"]
    run(*command, "-Wl,--no-as-needed", *flags, input=source)
    return path


def dynamic(data):
    """The dynamic section of an ELF file's bytes: {"needed": [...], "rpath": [...], ...}."""
    found = {"needed": [], "soname": [], "rpath": [], "runpath": []}
    for tag in ELFFile(io.BytesIO(data)).get_section_by_name(".dynamic").iter_tags():
        for key, values in found.items():
            if hasattr(tag, key):
                values.extend(getattr(tag, key).split(":"))
    return found
