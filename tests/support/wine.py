"""Running Windows programs under Wine, in a prefix of the tests' own."""

import os
import shutil
import subprocess
from pathlib import Path

from support.files import ROOT
from support.programs import run

COMPILER = "x86_64-w64-mingw32-gcc"
# Variables of ours that Wine would pass on, although they hold this system's paths.
FOLDER_VARIABLES = ("WARPWHEEL_CACHE_DIR", "WARPWHEEL_HOME")
FOREIGN_VARIABLES = ("CC", "CXX", "CUDA_HOME", "CUDA_PATH", "PYTHONHOME", "PYTHONPATH")


def windows_program():
    default = ROOT / "build" / "windows" / "warpwheel.exe"
    return Path(os.environ.get("WINDOWS_WARPWHEEL") or default).absolute()


def windows_path(path):
    r"""How Windows programs name a file of this machine: `Z:\tmp\a`."""
    return "Z:" + str(Path(path).absolute()).replace("/", "\\")


def _word(value):
    return windows_path(value) if isinstance(value, Path) else value


def compile_for_windows(path, source, *flags):
    """Compile C text into a program, or with `-shared` into a DLL."""
    path.parent.mkdir(parents=True, exist_ok=True)
    run(COMPILER, "-o", path, "-x", "c", "-", "-x", "none", *flags, input=source)
    return path


class Wine:
    """A `Path` among arguments or in `env` is spelled for Windows; text is passed as it is."""

    def __init__(self, prefix):
        self.prefix = Path(prefix)
        self.drive_c = self.prefix / "drive_c"
        self.loader = shutil.which("wine") or shutil.which("wine64")
        assert self.loader, "Wine is missing; `make test-all` installs it"
        self.variables = {
            "WINEPREFIX": str(self.prefix),
            "WINEDEBUG": "-all",
            # Without these, Wine offers to download Mono and Gecko, and writes menu entries.
            "WINEDLLOVERRIDES": "mscoree,mshtml,winemenubuilder.exe,winedbg.exe=d",
            "LC_ALL": "C.UTF-8",
            "DISPLAY": None,
            **dict.fromkeys(FOREIGN_VARIABLES),
        }

    def start(self):
        """Wine's services outlive the program that starts them, and would hold its pipes open."""
        self.prefix.mkdir(parents=True, exist_ok=True)
        self._quietly("wineserver", "--persistent=600")
        self._quietly(self.loader, "wineboot").check_returncode()
        self._quietly(self.loader, "winecfg", "-v", "win10").check_returncode()

    def stop(self):
        """Ends the programs of this prefix, and no others."""
        self._quietly("wineserver", "--kill")

    def _quietly(self, *command):
        nothing = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.DEVNULL)
        return subprocess.run(command, env=self.environment(), timeout=900, check=False, **nothing)

    def _changes(self, env=None, path=()):
        folders = {name: Path(os.environ[name]) for name in FOLDER_VARIABLES if name in os.environ}
        changes = {name: _word(value) for name, value in {**folders, **(env or {})}.items()}
        return {**self.variables, "WINEPATH": ";".join(map(windows_path, path)) or None, **changes}

    def environment(self, env=None, path=()):
        """The whole environment, for `subprocess.Popen([wine.loader, ...])`."""
        merged = {**os.environ, **self._changes(env, path)}
        return {name: str(value) for name, value in merged.items() if value is not None}

    def run(self, program, *arguments, env=None, path=(), **options):
        """As `support.run`. `path` holds the folders to put first on Windows' `PATH`."""
        words = map(_word, (program, *arguments))
        return run(self.loader, *words, env=self._changes(env, path), **options)

    def warpwheel(self, *arguments, **options):
        assert windows_program().is_file(), f"{windows_program()} is missing; run `make windows`"
        return self.run(windows_program(), *arguments, **options)
