"""`python -m warpwheel` runs the program."""

import os
import subprocess
import sys

from warpwheel._program import find_program


def main() -> None:
    command = [find_program(), *sys.argv[1:]]
    if sys.platform == "win32":
        sys.exit(subprocess.call(command))
    os.execv(command[0], command)


if __name__ == "__main__":
    main()
