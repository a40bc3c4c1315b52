"""Checks that each layer includes only those below it, and system headers stay in the OS layer."""

import re
import sys
from pathlib import Path

# The bottom comes first.
LAYERS = "base format engine project toolchain compile wheel driver release cli".split()
OS_LAYER = "base/os/"
PORTABLE_HEADERS = re.compile(
    r"(assert|ctype|errno|float|inttypes|limits|math|setjmp|string|time"
    r"|std(align|arg|atomic|bool|def|int|io|lib|noreturn)"
    r"|archive|archive_entry|jansson|libdeflate|openssl/\w+|zlib|zstd|zstd_errors)\.h"
)
INCLUDE = re.compile(r'\s*#\s*include\s*([<"])([^>"]+)')


def fault(source: str, delimiter: str, header: str) -> str | None:
    if delimiter == "<":
        if source.startswith(OS_LAYER) or PORTABLE_HEADERS.fullmatch(header):
            return None
        return f"<{header}> is a system header, and belongs in src/{OS_LAYER}"
    own, other = source.split("/")[0], header.split("/")[0]
    if own not in LAYERS:
        return f"`{own}` is not a layer"
    if other not in LAYERS or ".." in header:
        return f'"{header}" must be named from src/'
    if LAYERS.index(other) > LAYERS.index(own):
        return f'"{header}" is in a layer above `{own}`'
    return None


def main() -> int:
    root = Path(__file__).resolve().parents[1] / "src"
    faults = 0
    for path in sorted(root.rglob("*.[ch]")):
        source = path.relative_to(root).as_posix()
        for number, line in enumerate(path.read_text(encoding="utf-8").splitlines(), 1):
            include = INCLUDE.match(line)
            if include and (message := fault(source, *include.groups())):
                print(f"src/{source}:{number}: {message}")
                faults += 1
    return 1 if faults else 0


if __name__ == "__main__":
    sys.exit(main())
