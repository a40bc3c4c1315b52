"""`python -m port PROJECT` prints {"table": TEXT, "notes": [TEXT]} as JSON."""

from __future__ import annotations

import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

from .extensions import extension_tables
from .files import package_settings
from .project import project_table
from .recording import Recording
from .toml import Table, render

LEFTOVERS = {".git", "__pycache__", ".tox", "node_modules"}
BACKEND_SWITCHES = {
    "FORCE_CUDA": "cuda",
    "FORCE_ONLY_CUDA": "cuda",
    "FORCE_CPU": "none",
    "FORCE_ONLY_CPU": "none",
}
# These mean to warpwheel what they mean to the script.
KNOWN_VARIABLES = {
    *"CC CXX CFLAGS CXXFLAGS LDFLAGS CUDA_HOME CUDA_PATH ROCM_PATH PATH HOME MAX_JOBS".split(),
    *"TORCH_CUDA_ARCH_LIST CUDAARCHS PYTORCH_ROCM_ARCH NVCC_THREADS".split(),
    "CMAKE_BUILD_PARALLEL_LEVEL",
}
VARIABLE_IN_TEXT = re.compile(r"(?:getenv|environ\.get)\(\s*['\"](\w+)['\"]")
UNTRIED_BRANCHES = {
    "ROCm": ("version.hip", "ROCM_HOME", "HIP_HOME"),
    "Windows": ("win32", "'nt'", '"nt"', "Windows"),
    "macOS": ("darwin", "Darwin"),
}


def copy_project(project: Path, copy: Path) -> None:
    def leftovers(folder: str, names: list[str]) -> list[str]:
        return [
            name
            for name in names
            if name in LEFTOVERS
            or (Path(folder) == project and name in ("build", "dist"))
            or Path(folder, name) == Path.cwd()
            or Path(folder, name, "pyvenv.cfg").exists()
            or not (Path(folder, name).is_file() or Path(folder, name).is_dir())
            or (Path(folder, name).is_symlink() and leads_back(Path(folder, name)))
        ]

    shutil.copytree(project, copy, ignore=leftovers)


def leads_back(link: Path) -> bool:
    return link.parent.resolve().is_relative_to(link.resolve())


def record(project: Path, machine: str) -> tuple[Recording | None, str]:
    """Run the script in a fresh copy, which it may write to. Gives what it printed, too."""
    work = Path.cwd() / machine
    copy_project(project, work / "copy" / project.name)
    result = subprocess.run(
        [sys.executable, "-B", "-m", "port.record", work / "copy" / project.name, work, machine],
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        encoding="utf-8",
        errors="replace",
        check=False,
    )
    output = result.stdout.replace(os.fspath(work / "copy" / project.name), os.fspath(project))
    return Recording.load(work, project), output


def options_table(variables: set[str], has_backends: bool, notes: list[str]) -> Table:
    options: Table = {}
    for name in sorted(variables - KNOWN_VARIABLES):
        if has_backends and name in BACKEND_SWITCHES:
            switch = {"default": False, "env": name, "backend": BACKEND_SWITCHES[name]}
            options[name.lower().replace("_", "-")] = switch
    others = sorted(variables - KNOWN_VARIABLES - {option["env"] for option in options.values()})
    if others:
        notes.append(
            f"the script reads {', '.join(f'`{name}`' for name in others)}; "
            "add those that you still need to `[tool.warpwheel.options]`"
        )
    return options


def describe_limits(recording: Recording, notes: list[str]) -> None:
    script = recording.script()
    untried = [name for name, signs in UNTRIED_BRANCHES.items() if any(s in script for s in signs)]
    if untried:
        notes.append(f"the script's branches for {', '.join(untried)}; write them with `when`")
    for command in recording.commands:
        notes.append(f"the script's own `{command}` command")
    for name in recording.assigned:
        notes.append(f"the script sets `{name}` for the build")
    for name in recording.generated_files():
        notes.append(f"the script writes `{name}`; keep that file in the project")


def translate(main: Recording, without_cuda: Recording | None) -> tuple[str, list[str]]:
    notes: list[str] = []
    settings = package_settings(main, notes)
    tables = project_table(main, settings, notes)
    builds = extension_tables(main, without_cuda, settings, notes)
    variables = {*main.variables, *(without_cuda.variables if without_cuda else ())}
    variables.update(VARIABLE_IN_TEXT.findall(main.script()))  # commands' code never ran
    options = options_table(variables, "backends" in settings, notes)
    describe_limits(main, notes)
    text = render(
        [
            ("[build-system]", {"requires": ["warpwheel"], "build-backend": "warpwheel"}),
            *tables,
            ("[tool.warpwheel]", settings),
            ("[tool.warpwheel.options]", options),
            *builds,
        ]
    )
    origin = f"# From setup.py, as it runs {main.setting}.\n" if main.setting else ""
    return origin + text, list(dict.fromkeys(notes))


def main() -> int:
    project = Path(sys.argv[1])
    with_cuda, output = record(project, "cuda")
    if with_cuda is None:
        print(output.rstrip() or "the script ended without calling setup()", file=sys.stderr)
        return 1
    table, notes = translate(with_cuda, record(project, "cpu")[0])
    json.dump({"table": table, "notes": notes}, sys.stdout)
    return 0


if __name__ == "__main__":
    sys.exit(main())
