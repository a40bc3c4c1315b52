"""The metadata and packages of `setup()`, as `[project]` and the top of `[tool.warpwheel]`."""

from __future__ import annotations

import re
from pathlib import Path
from typing import Any

from .recording import STAND_IN, Recording, lines
from .toml import Section, Table

TRANSLATED = set(
    """name version description long_description long_description_content_type author author_email
    maintainer maintainer_email url download_url project_urls license license_file license_files
    classifiers keywords python_requires install_requires extras_require entry_points packages
    package_dir py_modules package_data ext_modules ext_package use_scm_version options
    exclude_package_data include_package_data version_files readme_files
    scikit_build cmake_args cmake_source_dir cmake_install_dir""".split()
)
WITHOUT_EFFECT = {"zip_safe", "setup_requires", "platforms"}
LICENCES = {
    "mit": "MIT",
    "mit license": "MIT",
    "apache-2.0": "Apache-2.0",
    "apache 2.0": "Apache-2.0",
    "apache license 2.0": "Apache-2.0",
    "bsd-2-clause": "BSD-2-Clause",
    "bsd-3-clause": "BSD-3-Clause",
}


def read(path: Path) -> str:
    return path.read_text(encoding="utf-8-sig", errors="replace")


def version_source(recording: Recording, packages: list[str]) -> Table | None:
    """The place that the version is kept in, so that the table need not repeat it."""
    arguments = recording.arguments
    if arguments.get("use_scm_version") not in (None, False):
        return {"git": True}
    version = str(arguments.get("version", "")).strip()
    wanted = r"\d[^'\"]*" if version.startswith("attr:") else re.escape(version.partition("+")[0])
    pattern = re.compile(rf"^__version__\s*=\s*['\"]{wanted}['\"]|\A{wanted}\s*\Z", re.MULTILINE)
    files = ("_version.py", "version.py", "__init__.py")
    inner = [f"{package}/{file}" for package in packages for file in files]
    named = arguments.get("version_files", ())
    for name in (*named, "VERSION", "version.txt", *inner) if version else ():
        if (recording.project / name).is_file() and pattern.search(read(recording.project / name)):
            return {"file": name}
    return None


def version_keys(recording: Recording, settings: Table, notes: list[str]) -> Table:
    source = version_source(recording, settings["packages"])
    version, _, local = str(recording.arguments.get("version", "")).strip().partition("+")
    if local:
        notes.append(f"the local version `+{local}`; see `local-version`")
    if source:
        settings["version"] = source
        return {"dynamic": ["version"]}
    if not re.match(r"v?\d", version):
        notes.append("the version, which the script does not state")
        version = "0.0.0"
    return {"version": version}


def readme(recording: Recording, notes: list[str]) -> Any:
    text = (recording.arguments.get("long_description") or "").strip()
    kind = recording.arguments.get("long_description_content_type")
    usual = sorted(path.name for path in recording.project.glob("[Rr][Ee][Aa][Dd][Mm][Ee]*"))
    for name in (*recording.arguments.get("readme_files", ()), *usual):
        path = recording.project / name
        if path.is_file() and text and read(path).strip() == text:
            known = path.suffix.lower() in (".md", ".rst")
            return name if known else {"file": name, "content-type": kind or "text/plain"}
    if text:
        notes.append("`long_description`, which is no README file; name one in `readme`")
    return None


def licence_keys(recording: Recording, notes: list[str]) -> Table:
    arguments = recording.arguments
    text = arguments.get("license") or ""
    patterns = lines(arguments.get("license_files") or arguments.get("license_file"))
    files = [pattern for pattern in patterns if any(recording.project.glob(pattern))]
    if text and text.lower() not in LICENCES:
        if files:
            notes.append("`license_files`, which needs an SPDX expression in `license`")
        return {"license": {"text": text}}
    return {"license": LICENCES.get(text.lower()), "license-files": files}


def people(arguments: dict[str, Any], role: str) -> list[Table]:
    name = arguments.get(role)
    emails = re.findall(r"[^\s,;<>]+@[^\s,;<>]+", str(arguments.get(f"{role}_email") or ""))
    if name and len(emails) == 1:
        return [{"name": name, "email": emails[0]}]
    return [*([{"name": name}] if name else []), *({"email": email} for email in emails)]


def requirements(arguments: dict[str, Any]) -> tuple[list[str], Table]:
    """The dependencies and the extras. An extra may be spelled `name:marker` or `:marker`."""
    groups: Table = {"": lines(arguments.get("install_requires"))}
    for key, items in (arguments.get("extras_require") or {}).items():
        extra, _, marker = key.partition(":")
        for item in lines(items):
            requirement, _, own = item.partition(";")
            both = f"({own.strip()}) and ({marker})" if own else marker
            groups.setdefault(extra, []).append(f"{requirement}; {both}" if marker else item)
    return groups.pop(""), groups


def entry_point_keys(arguments: dict[str, Any]) -> Table:
    groups = arguments.get("entry_points") or {}
    if isinstance(groups, str):
        groups = dict(re.findall(r"^\s*\[(.+?)\]\s*$((?:\n(?!\s*\[).*)*)", groups, re.MULTILINE))
    tables = {}
    for group, entries in groups.items():
        pairs = (entry.partition("=") for entry in lines(entries))
        tables[group] = {name.strip(): target.strip() for name, _, target in pairs}
    return {
        "scripts": tables.pop("console_scripts", None),
        "gui-scripts": tables.pop("gui_scripts", None),
        "entry-points": tables,
    }


def metadata_keys(recording: Recording, notes: list[str]) -> Table:
    arguments = recording.arguments
    keywords = arguments.get("keywords") or []
    dependencies, extras = requirements(arguments)
    urls = {"Homepage": arguments.get("url"), "Download": arguments.get("download_url")}
    urls |= arguments.get("project_urls") or {}
    table = {
        "description": " ".join((arguments.get("description") or "").split()),
        "readme": readme(recording, notes),
        **licence_keys(recording, notes),
        "authors": people(arguments, "author"),
        "maintainers": people(arguments, "maintainer"),
        "keywords": keywords.replace(",", " ").split() if isinstance(keywords, str) else keywords,
        "classifiers": lines(arguments.get("classifiers")),
        "requires-python": arguments.get("python_requires"),
        "dependencies": dependencies,
        "optional-dependencies": extras,
        "urls": {label: url for label, url in urls.items() if url},
        **entry_point_keys(arguments),
    }
    return {key: value for key, value in table.items() if value}


def keys_left_open(table: Table, own: Table, notes: list[str]) -> Table:
    """Beside pyproject.toml's `own` keys, setuptools takes only those that it calls dynamic."""
    dynamic = set(own.get("dynamic", ()))
    if "entry-points" in dynamic:
        dynamic |= {"scripts", "gui-scripts"}
    if not isinstance(own.get("license"), dict):
        dynamic.add("license-files")
    for key in sorted(table.keys() - dynamic - own.keys()):
        notes.append(f"`{key}`, which pyproject.toml does not list in `dynamic`")
    return {key: value for key, value in table.items() if key in dynamic and key not in own}


def project_table(recording: Recording, settings: Table, notes: list[str]) -> list[Section]:
    arguments, own = recording.arguments, recording.pyproject.get("project", {})
    for key in sorted(arguments.keys() - TRANSLATED - WITHOUT_EFFECT):
        if arguments[key]:
            notes.append(f"the argument `{key}`")
    more = metadata_keys(recording, notes)
    table = {
        "name": arguments.get("name") or recording.project.name,
        **({} if "version" in own else version_keys(recording, settings, notes)),
        **{key: value for key, value in own.items() if key != "dynamic"},
        **(keys_left_open(more, own, notes) if own else more),
    }
    for key in [key for key, value in table.items() if STAND_IN in str(value)]:
        notes.append(f"`{key}`, which the script works out with another tool")
        del table[key]
    inner = ("optional-dependencies", "urls", "scripts", "gui-scripts")
    sections = [(f"[project.{key}]", table.pop(key, {})) for key in inner]
    for group, entries in table.pop("entry-points", {}).items():
        sections.append((f'[project.entry-points."{group}"]', entries))
    return [("[project]", table), *sections]
