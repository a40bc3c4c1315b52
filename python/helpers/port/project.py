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
    scikit_build cmake_args cmake_source_dir cmake_install_dir""".split()
)
WITHOUT_EFFECT = {"zip_safe", "include_package_data", "setup_requires", "platforms"}
LICENCES = {
    "mit": "MIT",
    "mit license": "MIT",
    "apache-2.0": "Apache-2.0",
    "apache 2.0": "Apache-2.0",
    "apache license 2.0": "Apache-2.0",
    "bsd-2-clause": "BSD-2-Clause",
    "bsd-3-clause": "BSD-3-Clause",
}
# What a wheel leaves out of a package unless `include` names it.
NATIVE_FILE = re.compile(r"\.(so[.\d*]*|dll|dylib|a|[ch](pp|xx)?|cc|cuh?|inl|cmake)$")


def read(path: Path) -> str:
    return path.read_text(encoding="utf-8-sig", errors="replace")


def package_folder(arguments: dict[str, Any], name: str) -> Path:
    folders = arguments.get("package_dir") or {}
    parts = name.split(".")
    for length in range(len(parts), -1, -1):
        if ".".join(parts[:length]) in folders:
            return Path(folders[".".join(parts[:length])], *parts[length:])
    return Path(*parts)


def package_settings(recording: Recording, notes: list[str]) -> Table:
    arguments = recording.arguments
    names = arguments.get("packages") or []

    def folder_of(name: str) -> Path:
        return Path(recording.path(str(package_folder(arguments, name))))

    packages: list[str] = []
    include: list[Any] = []
    exclude: list[str] = []
    for top in sorted({name.partition(".")[0] for name in names}):
        folder = folder_of(top)
        if not (recording.project / folder).is_dir():
            notes.append(f"the package `{top}`, whose folder was not found")
        elif folder.name != top:
            include.append({"from": (folder / "**/*.py").as_posix(), "to": top})
        else:
            packages.append(folder.as_posix())
            for marker in sorted((recording.project / folder).glob("*/**/__init__.py")):
                inner = marker.parent.relative_to(recording.project / folder)
                dotted = ".".join((top, *inner.parts))
                if not any(f"{name}.".startswith(f"{dotted}.") for name in names):
                    exclude.append((folder / inner).as_posix())
    packages += [f"{folder_of(name).as_posix()}.py" for name in arguments.get("py_modules") or []]
    for owner, patterns in (arguments.get("package_data") or {}).items():
        for name in [owner] if owner.strip("*") else names:
            native = filter(NATIVE_FILE.search, lines(patterns))
            include += [(folder_of(name) / pattern).as_posix() for pattern in native]
    extra = {"include": include, "exclude": exclude}
    return {"packages": packages, **{key: value for key, value in extra.items() if value}}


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
    for name in ("VERSION", "version.txt", *inner) if version else ():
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
    for path in sorted(recording.project.glob("[Rr][Ee][Aa][Dd][Mm][Ee]*")):
        if path.is_file() and text and read(path).strip() == text:
            known = path.suffix.lower() in (".md", ".rst")
            return path.name if known else {"file": path.name, "content-type": kind or "text/plain"}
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


def entry_point_sections(arguments: dict[str, Any]) -> list[Section]:
    groups = arguments.get("entry_points") or {}
    if isinstance(groups, str):
        groups = dict(re.findall(r"^\s*\[(.+?)\]\s*$((?:\n(?!\s*\[).*)*)", groups, re.MULTILINE))
    headers = {"console_scripts": "[project.scripts]", "gui_scripts": "[project.gui-scripts]"}
    sections = []
    for group, entries in groups.items():
        pairs = (entry.partition("=") for entry in lines(entries))
        table = {name.strip(): target.strip() for name, _, target in pairs}
        sections.append((headers.get(group, f'[project.entry-points."{group}"]'), table))
    return sections


def has_project_table(project: Path) -> bool:
    path = project / "pyproject.toml"
    return path.is_file() and bool(re.search(r"^\s*\[project\]", read(path), re.MULTILINE))


def project_table(recording: Recording, settings: Table, notes: list[str]) -> list[Section]:
    arguments = recording.arguments
    for key in sorted(arguments.keys() - TRANSLATED - WITHOUT_EFFECT):
        if arguments[key]:
            notes.append(f"the argument `{key}`")
    keywords = arguments.get("keywords") or []
    dependencies, extras = requirements(arguments)
    merges = has_project_table(recording.project)
    table = {
        "name": arguments.get("name") or (None if merges else recording.project.name),
        **(
            {}
            if merges and "version" not in arguments
            else version_keys(recording, settings, notes)
        ),
        "description": " ".join((arguments.get("description") or "").split()),
        "readme": readme(recording, notes),
        **licence_keys(recording, notes),
        "authors": people(arguments, "author"),
        "maintainers": people(arguments, "maintainer"),
        "keywords": keywords.replace(",", " ").split() if isinstance(keywords, str) else keywords,
        "classifiers": lines(arguments.get("classifiers")),
        "requires-python": arguments.get("python_requires"),
        "dependencies": dependencies,
    }
    for key in [key for key, value in table.items() if STAND_IN in str(value)]:
        notes.append(f"`{key}`, which the script works out with another tool")
        del table[key]
    if merges:
        notes.append("pyproject.toml's own `[project]`: keep it, with only `version` in `dynamic`")
    if merges and not arguments.keys() & {"packages", "py_modules"}:
        del settings["packages"]
    urls = {"Homepage": arguments.get("url"), "Download": arguments.get("download_url")}
    urls |= arguments.get("project_urls") or {}
    return [
        ("[project]", {key: value for key, value in table.items() if value}),
        ("[project.optional-dependencies]", extras),
        ("[project.urls]", {label: url for label, url in urls.items() if url}),
        *entry_point_sections(arguments),
    ]
