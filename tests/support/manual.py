"""What the manual and the program's help say, for the tests that hold them to each other."""

import functools
import json
import re
import sys
import textwrap
from typing import NamedTuple

import jsonschema

from support.extensions import pyproject
from support.files import ROOT, write_files

if sys.version_info >= (3, 11):
    import tomllib
else:
    import tomli as tomllib

read_toml = tomllib.loads
PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/*.md"), *ROOT.glob("examples/**/README.md")])
FENCE = re.compile(r"^ *```(?P<language>\w*)\n(?P<text>.*?)^ *```$", re.M | re.S)
HEADING = re.compile(r"^#+ (?P<title>.*)", re.M)


class Block(NamedTuple):
    section: str  # as `PAGE.md#ANCHOR`
    line: int
    text: str


def outside_blocks(page):
    """The page's text with its fenced blocks blanked, so that offsets stay."""
    return FENCE.sub(lambda block: " " * len(block[0]), page.read_text(encoding="utf-8"))


def anchors(page):
    """{offset: anchor} for each heading, spelled as GitHub does."""
    return {
        heading.start(): re.sub(r"[^\w -]", "", heading["title"].lower()).replace(" ", "-")
        for heading in HEADING.finditer(outside_blocks(page))
    }


def links(page):
    """(file, anchor or "") for each link that stays in the repository."""
    prose = re.sub(r"`[^`\n]*`", "", outside_blocks(page))
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose):
        yield (page.parent / path).resolve() if path else page, anchor


@functools.cache
def blocks(*languages):
    """Each fenced `Block` of the manual in one of those languages."""
    found = []
    for page in PAGES:
        text, headings = page.read_text(encoding="utf-8"), anchors(page)
        name = page.relative_to(ROOT).as_posix().removeprefix("docs/")
        for match in FENCE.finditer(text):
            if match["language"] in languages:
                anchor = headings[max(at for at in headings if at < match.start())]
                line = text.count("\n", 0, match.start()) + 1
                found.append(Block(f"{name}#{anchor}", line, textwrap.dedent(match["text"])))
    return tuple(found)


def shown_in(section, language):
    """The text of a section's blocks in that language, joined."""
    return "".join(block.text for block in blocks(language) if block.section == section)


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
