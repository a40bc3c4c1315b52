"""Small programs beside a library that warpwheel takes for torch."""

import re

from support.files import ROOT, write_files
from support.programs import run

# So much that no case is narrowed to less than half unless this is left out.
BALLAST = "".join(f"inline int ballast{n}(int a) {{ return a + {n}; }}\n" for n in range(1000))
HEAVY = "".join(f"ballast{n}(0);" for n in range(1000))
MAIN = 'extern "C" int printf(const char *, ...);\nint main() { printf("%d", answer()); }\n'
INCLUDES = "#include <c10/macros/Macros.h>\n#include <torch/library.h>\n"
FLAGS = ("-std=c++20", "-Iinclude")


def read_cases():
    """Each case's name, library, program, expected output and flags."""
    text = (ROOT / "tests/compile/narrow_cases.txt").read_text(encoding="utf-8")
    for case in text.split("\n== ")[1:]:
        title, rest = case.split("\n", 1)
        name, outcome = title.split(": ")
        expected, *flags = outcome.split()
        library, program = rest.split("\n--\n")
        yield name, library, program, expected, flags


def lay_out(folder, library, program, source="main.cpp", header="torch/library.h", ballast=BALLAST):
    files = {
        "include/c10/macros/Macros.h": ballast,
        "include/torch/library.h": f"#include <{header}>\n",
        f"include/{header}": f"{library}\n",
        source: f"{INCLUDES}{program}\n{MAIN}",
    }
    write_files(folder, files)


def output_of(folder, *flags):
    run("g++", *flags, "main.o", "-o", "main", cwd=folder)
    return run(folder / "main").stdout


def kept_percent(result):
    found = re.search(r"narrowed to (\d+)%", result.stderr)
    return int(found[1]) if found else 100
