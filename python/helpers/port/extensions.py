"""`ext_modules`, with and without CUDA, as extension tables, their defaults and CMake steps."""

from __future__ import annotations

import os
import re

from .flags import LIST_KEYS, Item, Module, Translator
from .recording import Recording
from .toml import Section, Table

LOCAL_GPU = "99"  # what the stand-in for torch says that the machine has


def with_shared_options(recording: Recording, extension: Table) -> Table:
    """The options of the command `build_ext` add to each extension's own."""
    options = recording.arguments["options"].get("build_ext", {})

    def listed(key: str) -> list[str]:
        value = options.get(key) or []
        between = re.escape(os.pathsep) if key.endswith("dirs") else r",\s"
        return re.findall(f"[^{between}]+", value) if isinstance(value, str) else list(value)

    shared: Table = {key: listed(key) for key in ("include_dirs", "library_dirs", "libraries")}
    shared["define_macros"] = [[name, "1"] for name in listed("define")]
    shared["undef_macros"] = listed("undef")
    return extension | {key: [*extension[key], *items] for key, items in shared.items()}


def modules_of(recording: Recording, notes: list[str]) -> dict[str, Module]:
    modules = []
    for extension in recording.arguments.get("ext_modules") or []:
        if not isinstance(extension, dict):
            notes.append("an entry of `ext_modules` that is no `Extension`")
        elif extension["sources"]:
            whole = with_shared_options(recording, extension)
            modules.append(Translator(recording, whole, notes).translate())
    return {module.name: module for module in sorted(modules, key=lambda module: module.name)}


def words(lists: dict[str, list[Item]]) -> Table:
    return {key: [word for item in items for word in item] for key, items in lists.items() if items}


def less(module: Module, other: dict[str, list[Item]]) -> dict[str, list[Item]]:
    return {
        key: [item for item in items if item not in other[key]]
        for key, items in module.lists.items()
    }


def shared_by(modules: list[Module]) -> dict[str, list[Item]]:
    return {
        key: [item for item in items if all(item in module.lists[key] for module in modules)]
        for key, items in modules[0].lists.items()
    }


def extension_table(variants: dict[str, Module], defaults: dict[str, list[Item]]) -> Table:
    """`variants` holds the module by the condition under which the script made it."""
    modules = list(variants.values())
    shared = Module(modules[0].name, shared_by(modules))
    table: Table = {"name": shared.name}
    if len(variants) == 1 and "" not in variants:
        table["if"] = next(iter(variants))
    table |= words(less(shared, defaults)) | modules[0].scalars
    own = {condition: words(less(module, shared.lists)) for condition, module in variants.items()}
    when = {condition: keys for condition, keys in own.items() if keys}
    return table | ({"when": when} if when else {})


def architecture_list(modules: list[Module], notes: list[str]) -> list[str]:
    named = {frozenset(module.architectures) for module in modules if module.architectures}
    if len(named) > 1:
        notes.append("each extension's own architectures: `arch` is one list for all")
    found = {name for names in named for name in names}
    if any(name.startswith(LOCAL_GPU) for name in found):
        notes.append('building for the GPU at hand; `arch = "native"` does that')
        found = {name for name in found if not name.startswith(LOCAL_GPU)}
    spelled = []
    for target in sorted({name.partition("-")[0] for name in found}, key=lambda t: (len(t), t)):
        number = re.fullmatch(r"(\d+)(\d[af]?)", target)
        real, virtual = (bool({target, f"{target}-{kind}"} & found) for kind in ("real", "virtual"))
        if not number:
            spelled.append(target if target in found else f"{target}-virtual")
        elif real:
            spelled.append(f"{number[1]}.{number[2]}{'+PTX' if virtual else ''}")
        else:
            spelled.append(f"{target}-virtual")
    return spelled


def cmake_step(recording: Recording, notes: list[str]) -> Table:
    """A script that drives CMake declares an extension with no sources, or uses scikit-build."""
    arguments = recording.arguments
    extensions = [item for item in arguments.get("ext_modules") or [] if isinstance(item, dict)]
    empty = [extension["name"] for extension in extensions if not extension["sources"]]
    source = recording.path(arguments.get("cmake_source_dir") or ".")
    lists = recording.project / source / "CMakeLists.txt"
    runs_cmake = re.search(r"['\"]cmake['\"]", recording.script())
    driven = empty or arguments.get("scikit_build") or runs_cmake
    if not driven or not lists.is_file():
        notes.extend(f"the extension `{name}`, which has no sources" for name in empty)
        return {}
    notes.append("what the script passes to CMake: add it to the step as `define.NAME` lines")
    step: Table = {"source": source}
    if re.search(r"\bCUDA(Toolkit)?\b", lists.read_text(encoding="utf-8", errors="replace")):
        step["uses"] = ["cuda"]
        notes.append('whether CMake can do without CUDA; if so, set `backends = ["cuda", "none"]`')
    folder = arguments.get("cmake_install_dir") or "/".join(
        empty[0].split(".")[:-1] if empty else []
    )
    given = (re.fullmatch(r"-D([^=:]+)(?::\w+)?=(.*)", x) for x in arguments.get("cmake_args", ()))
    defines = {match[1]: recording.text(match[2]) for match in given if match}
    return (
        step | ({"install-to": folder} if folder else {}) | ({"define": defines} if defines else {})
    )


def extension_tables(
    with_cuda: Recording, without_cuda: Recording | None, settings: Table, notes: list[str]
) -> list[Section]:
    """Also sets `backends` and `arch` in `settings`."""
    gpu = modules_of(with_cuda, notes)
    cpu = modules_of(without_cuda, notes) if without_cuda else {}
    optional = (
        without_cuda is not None
        and any(module.uses_cuda for module in gpu.values())
        and not any(module.uses_cuda for module in cpu.values())
    )
    runs = {"cuda": gpu, "!cuda": cpu} if optional else {"": gpu}
    if optional:
        settings["backends"] = ["cuda", "none"]
    if arch := architecture_list(list(gpu.values()), notes):
        settings["arch"] = arch

    names = sorted({name for run in runs.values() for name in run})
    defaults: dict[str, list[Item]] = {key: [] for key in LIST_KEYS}
    if len(names) > 1:
        everything = [module for run in runs.values() for module in run.values()]
        defaults = shared_by(everything) | {"sources": []}
    sections: list[Section] = [("[tool.warpwheel.defaults]", words(defaults))]
    for name in names:
        variants = {condition: run[name] for condition, run in runs.items() if name in run}
        sections.append(("[[tool.warpwheel.extension]]", extension_table(variants, defaults)))
    return [("[[tool.warpwheel.cmake]]", cmake_step(with_cuda, notes)), *sections]
