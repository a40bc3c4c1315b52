"""The checks in .ci/ that `make lint` runs must find what they are for."""

import json
import subprocess
import sys
from pathlib import Path

CHECKS = Path(__file__).resolve().parents[2] / ".ci"


def check(script, folder):
    command = [sys.executable, CHECKS / script, folder]
    return subprocess.run(command, capture_output=True, text=True, check=False)


def build(folder, calls):
    """Compiles a file for each function, which calls the function that `calls` gives it."""
    (folder / "CMakeFiles/core.dir/src").mkdir(parents=True, exist_ok=True)
    entries = []
    for name, callee in calls.items():
        body = f"void {callee}(void); {callee}();" if callee else ""
        (folder / f"{name}.c").write_text(f"void {name}(void) {{ {body} }}\n")
        command = ["cc", "-o", f"CMakeFiles/core.dir/src/{name}.c.o", "-c", f"{name}.c"]
        subprocess.run(command, cwd=folder, check=True)
        entries.append({"command": " ".join(command)})
    (folder / "compile_commands.json").write_text(json.dumps(entries))


def test_a_circle_of_calls_is_named_until_it_is_broken(tmp_path):
    build(tmp_path, {"a": "b", "b": "c", "c": "a", "outside": "a"})
    result = check("check_calls.py", tmp_path)
    assert result.returncode == 1
    assert sorted(line.strip() for line in result.stdout.splitlines()[1:]) == [
        "src/a.c -> src/b.c: b",
        "src/b.c -> src/c.c: c",
        "src/c.c -> src/a.c: a",
    ]
    build(tmp_path, {"a": "b", "b": "c"})  # The object of c.c stays behind.
    assert check("check_calls.py", tmp_path).returncode == 0


def test_a_bare_test_of_an_error_is_named(tmp_path):
    (tmp_path / "a.h").write_text("struct error *load(int x);\nbool exists(void);\n")
    bare = ["if (load(1)) {}", "x = !load(1);", 'x = load(f(")")) ? 1 : 2;', "x = y &&  load(1);"]
    fine = ["if (failed(load(1)) || !exists()) {}", "TRY(load(1));", "/* !load(1) */"]
    (tmp_path / "a.c").write_text("\n".join(bare + fine))
    result = check("check_errors.py", tmp_path)
    assert result.returncode == 1
    assert [line.split(":")[1] for line in result.stdout.splitlines()] == ["1", "2", "3", "4"]
