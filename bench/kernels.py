"""Compares the machine code of two wheels' GPU kernels, as cuobjdump extracts it.

python bench/kernels.py FIRST.whl SECOND.whl
"""

import hashlib
import os
import re
import shutil
import subprocess
import sys
import sysconfig
import tempfile
import zipfile
from pathlib import Path

from elftools.elf.elffile import ELFFile

UNSTABLE_NAME = re.compile(r"(\d+)(?=_GLOBAL__N_|_INTERNAL_|CUB_\d+_SM_)")


def cuobjdump() -> str:
    packaged = Path(sysconfig.get_path("platlib"), "nvidia", "cu13", "bin")
    program = shutil.which("cuobjdump", path=f"{packaged}{os.pathsep}{os.environ['PATH']}")
    return program or sys.exit("error: cuobjdump is missing; `make setup` installs it")


def stable_name(mangled: str) -> str:
    """Drops the hash of the path from file-local names, and the architectures from CUB's."""
    while match := UNSTABLE_NAME.search(mangled):
        mangled = mangled[: match.start()] + "<local>" + mangled[match.end() + int(match[1]) :]
    return re.sub(r"__nv_static_\d+_\w+?_(?=_Z)", "", mangled)


def cubin_kernels(cubin: Path) -> set[tuple[str, str, str]]:
    arch = cubin.suffixes[-2].lstrip(".")
    with cubin.open("rb") as file:
        return {
            (arch, stable_name(section.name), hashlib.sha256(section.data()).hexdigest())
            for section in ELFFile(file).iter_sections()
            if section.name.startswith(".text.")
        }


def wheel_kernels(wheel: Path) -> set[tuple[str, str, str]]:
    """(architecture, name, digest of the instructions) for every kernel."""
    kernels = set()
    with zipfile.ZipFile(wheel) as archive:
        for name in filter(re.compile(r"\.so($|\.)").search, archive.namelist()):
            with tempfile.TemporaryDirectory() as folder:
                library = archive.extract(name, folder)
                with open(library, "rb") as file:
                    if not ELFFile(file).get_section_by_name(".nv_fatbin"):
                        continue
                command = [cuobjdump(), "-xelf", "all", library]
                subprocess.run(command, cwd=folder, check=True, stdout=subprocess.DEVNULL)
                for cubin in Path(folder).glob("*.cubin"):
                    kernels |= cubin_kernels(cubin)
    return kernels


def count_same(plain: Path, ours: Path, only_arch: str = "") -> tuple[int, int]:
    """How many kernels have the same code in both wheels, and how many there are in either.

    With `only_arch`, the plain wheel's other architectures do not count.
    """
    left = {kernel for kernel in wheel_kernels(plain) if only_arch in ("", kernel[0])}
    right = wheel_kernels(ours)
    names = {kernel[:2] for kernel in left | right}
    return len(names - {kernel[:2] for kernel in left ^ right}), len(names)


def compare(first: Path, second: Path) -> tuple[bool, str]:
    """Whether the kernels are identical, and that in words."""
    left, right = wheel_kernels(first), wheel_kernels(second)
    if not left or not right:
        return False, "NONE FOUND"
    if left == right:
        return True, f"{len(left)} identical"
    differing = sorted({(arch, name) for arch, name, _ in left ^ right})
    for arch, name in differing[:10]:
        print(f"differs: {arch} {name}", file=sys.stderr)
    return False, f"{len(differing)} DIFFER"


if __name__ == "__main__":
    if len(sys.argv) != 3:
        sys.exit(__doc__)
    same, verdict = compare(Path(sys.argv[1]), Path(sys.argv[2]))
    print(verdict)
    sys.exit(0 if same else 1)
