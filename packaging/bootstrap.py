"""The build backend of warpwheel itself, which cannot require warpwheel.

It compiles the program with CMake, and the program packs its own wheel. To pack a program that
is already built: `python packaging/bootstrap.py PROGRAM OUT_DIR`. The folder `share` that CMake
leaves beside the program is packed with it.
"""

from __future__ import annotations

import io
import platform
import re
import shutil
import subprocess
import sys
import sysconfig
import tarfile
import tempfile
from pathlib import Path

if sys.version_info >= (3, 11):
    import tomllib
else:
    import tomli as tomllib

ROOT = Path(__file__).resolve().parents[1]
SDIST_PARTS = (
    "CHANGELOG.md CMakeLists.txt LICENSE Makefile README.md pyproject.toml vcpkg.json "
    "cmake data docs packaging python setup src"
).split()


def _version() -> str:
    header = (ROOT / "src/base/version.h").read_text(encoding="utf-8")
    (version,) = re.findall(r'WARPWHEEL_VERSION "(.+)"', header)
    return str(version)


def _metadata(licence_fields: list[tuple[str, str]]) -> bytes:
    project = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))["project"]
    fields = [
        ("Metadata-Version", "2.4"),
        ("Name", project["name"]),
        ("Version", _version()),
        ("Summary", project["description"]),
        ("License-Expression", project["license"]),
        *licence_fields,
        ("Requires-Python", project["requires-python"]),
        *(("Classifier", classifier) for classifier in project["classifiers"]),
        *(("Requires-Dist", requirement) for requirement in project["dependencies"]),
        ("Description-Content-Type", "text/markdown"),
    ]
    headers = "".join(f"{name}: {value}\n" for name, value in fields)
    return headers.encode() + b"\n" + (ROOT / str(project["readme"])).read_bytes()


def _source_files(part: Path) -> list[Path]:
    paths = [part, *sorted(part.rglob("*"))]
    return [path for path in paths if path.is_file() and "__pycache__" not in path.parts]


def _compile(folder: Path) -> Path:
    try:
        subprocess.run(["cmake", "-S", ROOT, "-B", folder, "-G", "Ninja"], check=True)
        subprocess.run(["cmake", "--build", folder], check=True)
    except (OSError, subprocess.CalledProcessError) as error:
        hint = "\n\nhint: install a C compiler, as with `sudo apt-get install build-essential`"
        sys.exit(f"error: cannot compile warpwheel: {error}{'' if shutil.which('cc') else hint}")
    return folder / ("warpwheel.exe" if sys.platform == "win32" else "warpwheel")


def _tree(folder: Path) -> dict[str, bytes]:
    return {p.relative_to(folder).as_posix(): p.read_bytes() for p in _source_files(folder)}


def _platform(program: Path) -> str:
    if program.suffix == ".exe" and sys.platform != "win32":
        return "win_amd64"
    if sys.platform == "darwin":  # the compiler builds for this Mac, whatever Python was built for
        return f"macosx_{platform.mac_ver()[0].split('.')[0]}_0_{platform.machine()}"
    return re.sub(r"[-.]", "_", sysconfig.get_platform())


def pack(program: Path, out_dir: Path, packer: Path | None = None) -> str:
    """Write the wheel that holds `program`, and give its file name.

    A program for another system cannot pack itself, and needs a `packer` that runs here.
    """
    stem = f"warpwheel-{_version()}"
    tag = f"py3-none-{_platform(program)}"
    wheel_info = f"Wheel-Version: 1.0\nGenerator: warpwheel\nRoot-Is-Purelib: false\nTag: {tag}\n"
    script = f"{stem}.data/scripts/warpwheel{program.suffix}"
    share = program.parent / "share"
    licences = {"LICENSE": (ROOT / "LICENSE").read_bytes(), **_tree(share / "licenses/warpwheel")}
    members = {
        script: program.read_bytes(),
        f"{stem}.dist-info/METADATA": _metadata([("License-File", name) for name in licences]),
        f"{stem}.dist-info/WHEEL": wheel_info.encode(),
        **{f"{stem}.dist-info/licenses/{name}": text for name, text in licences.items()},
    }
    for name, content in _tree(share).items():
        if not name.startswith("licenses/"):
            members[f"{stem}.data/data/share/{name}"] = content
    for path in _source_files(ROOT / "python/warpwheel"):
        members[path.relative_to(ROOT / "python").as_posix()] = path.read_bytes()

    with tempfile.TemporaryDirectory() as tree:
        for name, content in members.items():
            Path(tree, name).parent.mkdir(parents=True, exist_ok=True)
            Path(tree, name).write_bytes(content)
        Path(tree, script).chmod(0o755)
        subprocess.run([packer or program, "pack", tree, "-o", out_dir], check=True)
    return f"{stem}-{tag}.whl"


def _works(tool: str) -> bool:
    """One on PATH may not: under pip's isolation, a launcher script cannot import its package."""
    try:
        return subprocess.run([tool, "--version"], capture_output=True, check=False).returncode == 0
    except OSError:
        return False


def get_requires_for_build_wheel(config_settings: object = None) -> list[str]:
    return [tool for tool in ("cmake", "ninja") if not _works(tool)]


def build_wheel(
    wheel_directory: str, config_settings: object = None, metadata_directory: str | None = None
) -> str:
    with tempfile.TemporaryDirectory() as folder:
        return pack(_compile(Path(folder)), Path(wheel_directory))


def _write_tar(path: Path, top: str, members: dict[str, bytes]) -> None:
    with tarfile.open(path, "w:gz") as archive:
        for name, content in members.items():
            entry = tarfile.TarInfo(f"{top}/{name}")
            entry.size = len(content)
            entry.mode = 0o755 if content.startswith(b"#!") else 0o644
            entry.mtime = int((ROOT / "pyproject.toml").stat().st_mtime)
            archive.addfile(entry, io.BytesIO(content))


def build_sdist(sdist_directory: str, config_settings: object = None) -> str:
    stem = f"warpwheel-{_version()}"
    # A wheel adds the notices of the libraries that were linked.
    members = {"PKG-INFO": _metadata([("License-File", "LICENSE"), ("Dynamic", "License-File")])}
    for part in SDIST_PARTS:
        for path in _source_files(ROOT / part):
            members[path.relative_to(ROOT).as_posix()] = path.read_bytes()

    with tempfile.TemporaryDirectory(prefix=".warpwheel-", dir=sdist_directory) as folder:
        unfinished = Path(folder, f"{stem}.tar.gz")
        _write_tar(unfinished, stem, members)
        unfinished.replace(Path(sdist_directory, unfinished.name))
    return f"{stem}.tar.gz"


if __name__ == "__main__":
    if len(sys.argv) not in (3, 4):
        sys.exit("usage: bootstrap.py PROGRAM|--sdist OUT_DIR [PACKER]")
    if sys.argv[1] == "--sdist":
        Path(sys.argv[2]).mkdir(parents=True, exist_ok=True)
        print(Path(sys.argv[2], build_sdist(sys.argv[2])))
    else:
        pack(Path(sys.argv[1]).absolute(), Path(sys.argv[2]), *map(Path, sys.argv[3:]))
