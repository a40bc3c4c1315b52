"""Looking at running builds from outside."""

import os
from pathlib import Path

# The C++ front ends and the assembler. The drivers that start them hold next to nothing.
COMPILERS = ("cc1plus", "cicc", "cudafe++", "ptxas", "as")


def compilers_below(process):
    """{process id: resident bytes} of the compilers that descend from a process."""
    found = {}
    try:
        if Path(f"/proc/{process}/comm").read_text().strip() in COMPILERS:
            pages = int(Path(f"/proc/{process}/statm").read_text().split()[1])
            found[process] = pages * os.sysconf("SC_PAGE_SIZE")
        for children in Path(f"/proc/{process}/task").glob("*/children"):
            for child in children.read_text().split():
                found.update(compilers_below(int(child)))
    except (FileNotFoundError, ProcessLookupError):
        pass
    return found
