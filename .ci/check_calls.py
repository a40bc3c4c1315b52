"""Checks that no files under src/ call one another in a circle, by their objects' symbols.

The argument is a build folder in which the program has been built without optimisation, which
would drop the calls that only another system makes.
"""

import json
import subprocess
import sys
from graphlib import CycleError, TopologicalSorter
from pathlib import Path

OBJECTS = "CMakeFiles/core.dir/"
# For each file, the files that it uses, each with the symbols that it takes from there.
Calls = dict[str, dict[str, list[str]]]


def objects(build: Path) -> list[str]:
    """Asks CMake's list of compiles, as the folder may also hold objects of deleted sources."""
    entries = json.loads((build / "compile_commands.json").read_text(encoding="utf-8"))
    words = (word for entry in entries for word in entry["command"].split())
    return sorted(
        {word for word in words if word.startswith(f"{OBJECTS}src/") and word[-2:] == ".o"}
    )


def symbols(build: Path, which: str) -> list[tuple[str, str]]:
    """Gives each symbol of that kind, after the source that has it."""
    command = ["nm", "--portability", "--print-file-name", "--extern-only", which, *objects(build)]
    lines = subprocess.check_output(command, cwd=build, text=True).splitlines()
    rows = (line.split() for line in lines)
    return [(row[0].removeprefix(OBJECTS).removesuffix(".o:"), row[1]) for row in rows]


def read_calls(build: Path) -> Calls:
    home = {name: file for file, name in symbols(build, "--defined-only")}
    calls: Calls = {}
    for file, name in symbols(build, "--undefined-only"):
        if name in home:
            calls.setdefault(file, {}).setdefault(home[name], []).append(name)
    return calls


def find_circle(calls: Calls) -> list[tuple[str, str]]:
    try:
        TopologicalSorter(calls).prepare()
    except CycleError as error:
        files = error.args[1][::-1]
        return list(zip(files, files[1:], strict=False))
    return []


def main() -> int:
    calls = read_calls(Path(sys.argv[1]))
    status = 0
    while circle := find_circle(calls):
        print("a circle of calls:")
        for caller, callee in circle:
            print(f"    {caller} -> {callee}: {', '.join(calls[caller].pop(callee))}")
        status = 1
    return status


if __name__ == "__main__":
    sys.exit(main())
