"""What the manual and the program's help say, for the tests that hold them to each other."""

import json
import re
import sys
import textwrap

import jsonschema

from support.extensions import pyproject
from support.files import ROOT, write_files

if sys.version_info >= (3, 11):
    import tomllib
else:
    import tomli as tomllib

read_toml = tomllib.loads
PAGES = sorted([ROOT / "README.md", *ROOT.glob("docs/*.md"), *ROOT.glob("examples/**/README.md")])


def blocks(*languages):
    """(`PAGE:LINE`, text) for each fenced block in one of those languages."""
    for page in PAGES:
        text = page.read_text()
        for match in re.finditer(r"^ *```(\w*)\n(.*?)^ *```$", text, re.M | re.S):
            if match[1] in languages:
                line = text.count("\n", 0, match.start()) + 1
                yield f"{page.relative_to(ROOT)}:{line}", textwrap.dedent(match[2])


def documented_options(warpwheel):
    """{command: its long options}, as `--help` shows them."""
    commands = re.findall(r"^  (\w+) ", warpwheel("--help").stdout, re.M)
    return {
        command: set(re.findall(r"^  (?:-\w,)? +(--[\w-]+)", warpwheel(command, "-h").stdout, re.M))
        for command in commands
    }


def schema_validator(warpwheel):
    document = json.loads(warpwheel("generate", "schema").stdout)
    jsonschema.Draft7Validator.check_schema(document)
    return jsonschema.Draft7Validator(document)


def settings_fault(warpwheel, folder, tables):
    """What the program has against a project with these tables, or None. Nothing is built."""
    whole = tables if "[project]" in tables else pyproject(tables)
    write_files(folder, {"pyproject.toml": whole})
    result = warpwheel("hook", "sdist", cwd=folder, status=None)
    assert result.returncode in (0, 2), result.stderr
    return result.stderr if re.search(r"pyproject\.toml:\d+:\d+", result.stderr) else None
