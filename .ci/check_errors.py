"""Checks that no call which gives an error is tested bare, as `!call()` would mean success.

The argument is the folder of the sources.
"""

import re
import sys
from collections.abc import Iterator
from pathlib import Path

NOT_CODE = re.compile(r"""/\*.*?\*/|"(?:\\.|[^"\\\n])*"|'(?:\\.|[^'\\\n])*'""", re.DOTALL)
DECLARATION = re.compile(r"^(?:static |NEVER_NULL )?struct error \*(\w+)\(", re.MULTILINE)
CALL = re.compile(r"(!|&&|\|\||\b(?:if|while) \()?\s*(?<![.>\w])(\w+)(?=\()")
TEST_AFTER = re.compile(r"\s*(&&|\|\||\?|[!=]= NULL)")


def end_of_arguments(code: str, at: int) -> int:
    depth = 0
    while True:
        depth += {"(": 1, ")": -1}.get(code[at], 0)
        at += 1
        if not depth:
            return at


def bare_tests(text: str, declared: set[str]) -> Iterator[tuple[int, str]]:
    """Gives the line and the function's name of each."""
    code = NOT_CODE.sub(lambda match: "\n" * match[0].count("\n"), text)
    names = declared.union(DECLARATION.findall(code))
    for call in CALL.finditer(code):
        if call[2] in names and (
            call[1] or TEST_AFTER.match(code, end_of_arguments(code, call.end()))
        ):
            yield code.count("\n", 0, call.end()) + 1, call[2]


def main() -> int:
    paths = sorted(Path(sys.argv[1]).rglob("*.[ch]"))
    texts = {path: path.read_text(encoding="utf-8") for path in paths}
    headers = (texts[path] for path in paths if path.suffix == ".h")
    declared = {name for text in headers for name in DECLARATION.findall(text)}
    status = 0
    for path, text in texts.items():
        for line, name in bare_tests(text, declared):
            print(f"{path}:{line}: test `{name}` with `failed` or `succeeded` (base/error.h)")
            status = 1
    return status


if __name__ == "__main__":
    sys.exit(main())
