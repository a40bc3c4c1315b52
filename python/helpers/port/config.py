"""What setup.cfg and pyproject.toml add to the arguments of `setup()`.

This runs in the script's process and folder, since `attr:` may have to import a module.
"""

from __future__ import annotations

import ast
import configparser
import importlib
import sys
from pathlib import Path
from typing import Any

from .files import package_folder
from .recording import lines
from .stand_ins import Extension, find_packages
from .toml import Table

CFG_ALIASES = {"home_page": "url", "summary": "description", "classifier": "classifiers"}
CFG_LISTS = {"classifiers", "install_requires", "setup_requires", "scripts"}
CFG_COMMA_LISTS = {"keywords", "license_files", "packages", "py_modules"}
DYNAMIC_ARGUMENTS = {"dependencies": "install_requires", "readme": "long_description"}
# What setuptools passes over when it looks for packages and modules at the top of a project.
NOT_PACKAGES = """ci bin debian doc docs documentation manpages news newsfragments changelog test
    tests unit_test unit_tests example examples scripts tools util utils python build dist venv env
    requirements tasks fabfile site_scons benchmark benchmarks exercise exercises htmlcov [._]*"""
NOT_MODULES = """setup conftest test tests example examples build toxfile noxfile pavement dodo
    tasks fabfile [Ss][Cc]onstruct conanfile manage benchmark benchmarks exercise exercises [._]*"""


def read_files(names: str | list[str]) -> str:
    paths = map(Path, [names] if isinstance(names, str) else names)
    return "\n".join(path.read_text(encoding="utf-8") for path in paths if path.is_file())


def comma_list(value: str) -> list[str]:
    return lines(value.replace(",", "\n"))


def cfg_value(key: str, value: str) -> Any:
    if value.startswith("file:"):
        value = read_files(comma_list(value.removeprefix("file:")))
    if key in ("project_urls", "package_dir"):
        pairs = (line.partition("=") for line in lines(value))
        return {name.strip(): rest.strip() for name, _, rest in pairs}
    if key == "include_package_data":
        return value.lower() in ("1", "true", "yes")
    if key in CFG_COMMA_LISTS:
        return comma_list(value)
    return lines(value) if key in CFG_LISTS else value


def read_setup_cfg() -> Table:
    parser = configparser.ConfigParser(interpolation=None, strict=False)
    parser.optionxform = str  # type: ignore[assignment,method-assign]
    parser.read("setup.cfg", encoding="utf-8-sig")
    arguments: Table = {"options": {}}
    find: Table = {}
    for section in parser.sections():
        items = dict(parser[section])
        name = section.removeprefix("options.")
        if section in ("metadata", "options"):
            for spelling, value in items.items():
                key = spelling.lower().replace("-", "_")
                key = CFG_ALIASES.get(key, key)
                arguments[key] = cfg_value(key, value)
        elif name == "packages.find":
            find = {key: comma_list(value) for key, value in items.items() if value}
        elif name.endswith("package_data"):
            arguments[name] = {key: comma_list(value) for key, value in items.items()}
        elif name != section:
            arguments[name] = {key: cfg_value(name, value) for key, value in items.items()}
        else:
            arguments["options"][name] = {k.replace("-", "_"): v for k, v in items.items()}
    if arguments.get("packages") in (["find:"], ["find_namespace:"]):
        arguments["packages"] = {"find": find | {"namespaces": arguments["packages"] != ["find:"]}}
    return arguments


def underscored(table: Table) -> Table:
    return {key.replace("-", "_"): value for key, value in table.items()}


def dynamic_arguments(dynamic: Table) -> Table:
    arguments: Table = {}
    for key, source in dynamic.items():
        name = DYNAMIC_ARGUMENTS.get(key, key.replace("-", "_"))
        if key == "optional-dependencies":
            arguments["extras_require"] = {k: read_files(v["file"]) for k, v in source.items()}
        elif "attr" in source:
            arguments[name] = f"attr: {source['attr']}"
        else:
            arguments[name] = read_files(source["file"])
        if key in ("version", "readme") and "file" in source:
            arguments[f"{key}_files"] = lines(source["file"])
        if "content-type" in source:
            arguments["long_description_content_type"] = source["content-type"]
    return arguments


def apply_pyproject(document: Table, arguments: Table) -> None:
    tools = document.get("tool", {})
    if "setuptools_scm" in tools:
        arguments["use_scm_version"] = True
    if "project" in document:
        arguments.setdefault("include_package_data", True)
    table = underscored(tools.get("setuptools", {}))
    extensions = [Extension(**underscored(item)) for item in table.pop("ext_modules", ())]
    arguments["ext_modules"] = [*(arguments.get("ext_modules") or ()), *extensions]
    arguments.update(dynamic_arguments(table.pop("dynamic", {})), **table)
    for command, options in tools.get("distutils", {}).items():
        arguments["options"].setdefault(command.replace("-", "_"), {}).update(underscored(options))


def search_packages(find: Table, folders: Table) -> list[str]:
    """Also tells `folders` where the packages lie."""
    names = []
    for where in find.get("where", ["."]):
        patterns = find.get("exclude", ()), find.get("include", ("*",))
        found = find_packages(where, *patterns, namespaces=find.get("namespaces", True))
        names += found
        for top in {name.partition(".")[0] for name in found} if Path(where) != Path() else ():
            folders.setdefault(top, f"{where}/{top}")
    return names


def discover(folders: Table) -> tuple[list[str], list[str]]:
    """The packages and modules of a project that lists neither."""
    named = [name for name in folders if name]
    if named:
        below = [
            f"{top}.{n}" for top in named for n in find_packages(folders[top], namespaces=True)
        ]
        return named + below, []
    root = Path(folders.get("", "src"))
    if root.is_dir():
        folders[""] = root.as_posix()
        return find_packages(root, namespaces=True), [path.stem for path in root.glob("*.py")]
    excluded = [name + below for name in NOT_PACKAGES.split() for below in ("", ".*")]
    found = find_packages(".", excluded, namespaces=True)
    packages = [name for name in found if name.partition(".")[0].isidentifier()]
    others = {path for name in NOT_MODULES.split() for path in Path().glob(f"{name}.py")}
    return packages, [] if packages else [p.stem for p in Path().glob("*.py") if p not in others]


def settle_packages(arguments: Table, has_project_table: bool) -> None:
    folders = arguments["package_dir"] = dict(arguments.get("package_dir") or {})
    if isinstance(arguments.get("packages"), dict):
        arguments["packages"] = search_packages(arguments["packages"]["find"], folders)
    elif arguments.get("packages") is None and arguments.get("py_modules") is None:
        if has_project_table or not arguments["ext_modules"]:
            arguments["packages"], arguments["py_modules"] = discover(folders)


def literal_in(path: Path, name: str) -> Any:
    for statement in ast.parse(path.read_bytes()).body:
        if isinstance(statement, (ast.Assign, ast.AnnAssign)) and statement.value:
            targets = statement.targets if isinstance(statement, ast.Assign) else [statement.target]
            if name in map(ast.unparse, targets):
                return ast.literal_eval(statement.value)
    raise ValueError(name)


def settle_version(arguments: Table) -> None:
    """As setuptools does, this imports the module of `attr:` only if its text does not tell."""
    version = str(arguments.get("version", ""))
    if not version.startswith("attr:"):
        return
    module, _, name = version.removeprefix("attr:").strip().rpartition(".")
    folder = package_folder(arguments, module)
    path = folder / "__init__.py" if folder.is_dir() else Path(f"{folder}.py")
    arguments["version_files"] = [path.as_posix()]
    try:
        value = literal_in(path, name)
    except (OSError, ValueError):
        sys.path.append(str(package_folder(arguments, module.partition(".")[0]).parent))
        try:
            value = getattr(importlib.import_module(module), name)
        except Exception:  # it may need its compiled part; `version_source` then searches for it
            return
    value = value() if callable(value) else value
    arguments["version"] = ".".join(map(str, value)) if isinstance(value, tuple) else str(value)


def all_arguments(given: Table, pyproject: Table) -> Table:
    """pyproject.toml beats the script, which beats setup.cfg."""
    from_cfg = read_setup_cfg()
    arguments = from_cfg | {key: value for key, value in given.items() if value is not None}
    arguments["options"] = from_cfg["options"] | dict(given.get("options") or {})
    apply_pyproject(pyproject, arguments)
    settle_packages(arguments, "project" in pyproject)
    settle_version(arguments)
    return arguments
