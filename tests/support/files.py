"""Projects to build, and the wheels that come out."""

import shutil
import textwrap
import zipfile
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]


def write_files(folder, files):
    """Write {relative name: text or bytes}. Text is dedented; a `#!` file is made executable."""
    folder = Path(folder)
    for name, content in files.items():
        if isinstance(content, str):
            content = textwrap.dedent(content).lstrip("\n").encode()
        path = folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content)
        if content.startswith(b"#!"):
            path.chmod(0o755)
    return folder


def copy_example(name, destination):
    """Copy examples/NAME to `destination`, without the results of earlier builds."""
    built = shutil.ignore_patterns("dist", "build", "target", ".warpwheel", "__pycache__", "*.so")
    return Path(shutil.copytree(ROOT / "examples" / name, destination, ignore=built))


def only_wheel(folder):
    wheels = sorted(Path(folder).glob("*.whl"))
    assert len(wheels) == 1, f"expected one wheel in {folder}, found {wheels}"
    return wheels[0]


def wheel_names(wheel):
    with zipfile.ZipFile(wheel) as archive:
        return archive.namelist()
