"""What a CMake step notices between two builds, and what it leaves alone."""

import os
import sys
import textwrap
import zipfile
from pathlib import Path

import pytest
from support import run, write_files
from support.extensions import pyproject

STEP = """
    [[tool.warpwheel.cmake]]
    install-to = "demo"
    define.STAGE = "{stage}/demo"
"""
LISTS = """
cmake_minimum_required(VERSION 3.20)
project(demo C)
set(OUTSIDE ${CMAKE_SOURCE_DIR}/../outside)
add_library(m SHARED m.c)
target_include_directories(m PRIVATE ${CMAKE_BINARY_DIR} . ${OUTSIDE})
install(TARGETS m DESTINATION .)
"""
M_C = """
    #if __has_include("value.h")
    #include "value.h"
    #endif
    #define TEXT(word) #word
    #define EXPANDED(word) TEXT(word)
    const char *value = EXPANDED(VALUE);
"""
OLD, NEW = "old_value", "new_value"
USE = "\ntarget_compile_definitions(m PRIVATE VALUE=${V})"
GENERATE = "target_sources(m PRIVATE value.h)\nadd_custom_command(OUTPUT value.h VERBATIM "
HEADER = "#define VALUE @\n"
WRITER = '#!/bin/sh\necho "#define VALUE @" > value.h\n'

# Rules, and files in which `@` is the old value and then the new one, at the same size and time.
EDITS = {
    "the default of a cache entry": ('set(V @ CACHE STRING "")' + USE, {}),
    "an included script": ("include(${OUTSIDE}/v.cmake)" + USE, {"../outside/v.cmake": "set(V @)"}),
    "a configured header": ("configure_file(v.in value.h)", {"v.in": HEADER}),
    "a header that is read": ("file(STRINGS v.h V)" + USE, {"v.h": "@"}),
    "an outside file that is read": ("file(READ ${OUTSIDE}/v V)" + USE, {"../outside/v": "@"}),
    "a copied folder": ("file(COPY ${OUTSIDE}/d DESTINATION ${STAGE})", {"../outside/d/v": "@"}),
    "what a program reads for a define": (
        "execute_process(COMMAND ./tell OUTPUT_VARIABLE V)" + USE,
        {"tell": "#!/bin/sh\ncat v.h\n", "v.h": "@"},
    ),
    "what a program reads for a header": (
        "execute_process(COMMAND ./tell OUTPUT_FILE ${CMAKE_BINARY_DIR}/value.h)",
        {"tell": "#!/bin/sh\ncat v.txt\n", "v.txt": HEADER},
    ),
    "what a program reads outside for a define": (
        "execute_process(COMMAND ./tell OUTPUT_VARIABLE V)" + USE,
        {"tell": "#!/bin/sh\ncat ../outside/v\n", "../outside/v": "@"},
    ),
    "what a custom command reads outside by itself": (
        GENERATE + "COMMAND ${CMAKE_SOURCE_DIR}/copy)",
        {"copy": '#!/bin/sh\ncp "${0%/*}/../outside/v" value.h\n', "../outside/v": HEADER},
    ),
    "what a command reads by itself after the link": (
        "add_custom_command(TARGET m POST_BUILD COMMAND ${OUTSIDE}/copy ${STAGE})",
        {"../outside/copy": '#!/bin/sh\nmkdir -p $1; cp "${0%/*}/v" $1\n', "../outside/v": "@"},
    ),
    "a program that the project builds for a custom command": (
        "add_executable(tool tool.c)\n" + GENERATE + "COMMAND tool > value.h)",
        {"tool.c": '#include <stdio.h>\nint main() { puts("#define VALUE @"); }\n'},
    ),
    "the objects that a custom command reads": (
        "add_library(o OBJECT o.c)\ntarget_sources(m PRIVATE all.o)\n"
        "add_custom_command(OUTPUT all.o COMMAND ld -r $<TARGET_OBJECTS:o> -o all.o DEPENDS o)",
        {"o.c": 'const char o[] = "@";\n'},
    ),
    "what a target writes for a custom command without declaring it": (
        "add_custom_target(first COMMAND cp ${OUTSIDE}/v v.txt)\n"
        + GENERATE
        + "COMMAND cp v.txt value.h DEPENDS first)",
        {"../outside/v": HEADER},
    ),
    "a program's answer in the cache": (
        'execute_process(COMMAND ${OUTSIDE}/tell OUTPUT_VARIABLE T)\nset(V ${T} CACHE STRING "")'
        + USE,
        {"../outside/tell": '#!/bin/sh\ncat "${0%/*}/v"\n', "../outside/v": "@"},
    ),
    "a custom command's input": (
        GENERATE + "COMMAND cp ${OUTSIDE}/v value.h DEPENDS ${OUTSIDE}/v)",
        {"../outside/v": HEADER},
    ),
    "a header that a target writes without declaring it": (
        "add_custom_target(first COMMAND ${OUTSIDE}/write)\nadd_dependencies(m first)",
        {"../outside/write": WRITER},
    ),
    "an undeclared program": (GENERATE + "COMMAND ${OUTSIDE}/write)", {"../outside/write": WRITER}),
    "a script's neighbour": (
        GENERATE + "COMMAND ${CMAKE_SOURCE_DIR}/tools/main.sh)",
        {"tools/main.sh": '#!/bin/sh\n. "${0%/*}/write"\n', "tools/write": WRITER},
    ),
    "the header of a compile by hand": (
        "add_custom_command(OUTPUT h.o COMMAND cc -fPIC -c ${CMAKE_SOURCE_DIR}/h.c)\n"
        "target_sources(m PRIVATE h.o)",
        {"h.c": '#include "h.h"\n', "h.h": 'const char *by_hand = "@";\n'},
    ),
    "a file copied after the link": (
        "add_custom_command(TARGET m POST_BUILD COMMAND mkdir -p ${STAGE}\n"
        "COMMAND cp ${CMAKE_SOURCE_DIR}/v.txt ${STAGE})",
        {"v.txt": "@"},
    ),
    "an installed file": ("install(FILES ${OUTSIDE}/v DESTINATION .)", {"../outside/v": "@"}),
    "a folder that a subdirectory installs": (
        "add_subdirectory(sub)",
        {
            "sub/CMakeLists.txt": "install(DIRECTORY ${OUTSIDE}/c ${OUTSIDE}/d DESTINATION .)",
            "../outside/c/v": "",
            "../outside/d/v": "@",
        },
    ),
    "what code reads as it installs": (
        'install(CODE "configure_file(v.txt ${STAGE}/v COPYONLY)")',
        {"v.txt": "@"},
    ),
    "a linker's script": (
        "target_link_options(m PRIVATE -Wl,--version-script=${OUTSIDE}/map)",
        {"../outside/map": "@ { global: *; };\n"},
    ),
    "a precompiled header": ("target_precompile_headers(m PRIVATE v.h)", {"v.h": HEADER}),
    "a unity build": (
        "set_target_properties(m PROPERTIES UNITY_BUILD ON)",
        {"value.h": HEADER},
    ),
    "an assembler source": (
        "enable_language(ASM)\ntarget_sources(m PRIVATE v.s)",
        {"v.s": '.data\n.ascii "@"\n.section .note.GNU-stack\n'},
    ),
    "a compile without our launcher": (
        "set_target_properties(m PROPERTIES C_COMPILER_LAUNCHER env)",
        {"value.h": HEADER},
    ),
    "an external project": (
        "include(ExternalProject)\n"
        "ExternalProject_Add(e SOURCE_DIR ${CMAKE_SOURCE_DIR}/e INSTALL_COMMAND true\n"
        "CONFIGURE_COMMAND cp <SOURCE_DIR>/v . BUILD_COMMAND cmake -E copy v ${STAGE}/v)",
        {"e/v": "@"},
    ),
}
# Rules, the files of the first build, and those that then come or (as None) go.
ARRIVALS = {
    "an outside glob": (
        "file(GLOB_RECURSE more ${OUTSIDE}/*.c)\ntarget_sources(m PRIVATE ${more})",
        {"../outside/a/b/old.c": f"int {OLD};"},
        {"../outside/a/b/old.c": None, "../outside/a/b/new.c": f"int {NEW};"},
    ),
    "a test for a file": (
        f"set(V {OLD})\nif(EXISTS ${{OUTSIDE}}/flag)\nset(V {NEW})\nendif()" + USE,
        {},
        {"../outside/flag": ""},
    ),
    "a better result of a search": (
        "find_file(F v PATHS ${OUTSIDE}/a ${OUTSIDE}/b)\ninstall(FILES ${F} DESTINATION .)",
        {"../outside/b/v": OLD},
        {"../outside/a/v": NEW},
    ),
    "a header that is no longer configured": (
        "include(more.cmake)",
        {"more.cmake": "configure_file(v.in value.h)", "v.in": HEADER.replace("@", OLD)},
        {"more.cmake": "", "value.h": HEADER.replace("@", NEW)},
    ),
    "a file that a custom command looks for": (
        GENERATE + "COMMAND ${OUTSIDE}/write)",
        {"../outside/write": WRITER.replace("@", f"$(cat ${{0%/*}}/v || echo {OLD})")},
        {"../outside/v": NEW},
    ),
    "a folder that a custom command lists": (
        GENERATE + "COMMAND ${OUTSIDE}/write)",
        {
            "../outside/write": WRITER.replace("@", "$(ls ${0%/*}/d | head -1)"),
            f"../outside/d/{OLD}": "",
        },
        {f"../outside/d/{NEW}": ""},
    ),
    "a folder that a custom target copies": (
        "add_custom_target(c ALL cmake -E copy_directory ${CMAKE_SOURCE_DIR}/d ${STAGE})",
        {"d/old": OLD},
        {"d/old": None, "d/new": NEW},
    ),
}


def files_with(rules="", files=None, steps=STEP):
    own = {"pyproject.toml": pyproject(steps), "CMakeLists.txt": f"{LISTS}{rules}\n", "m.c": M_C}
    return {**own, "demo/__init__.py": "", **(files or {})}


def filled(files, value):
    return {name: text.replace("@", value) for name, text in files.items()}


def renew(path):
    """Puts the new value in place of the old, and keeps the file's time."""
    times = (path.stat().st_mtime_ns,) * 2
    path.write_text(path.read_text().replace(OLD, NEW))
    os.utime(path, ns=times)


def commit(folder, tag):
    git = ["git", "-C", folder, "-c", "user.name=a", "-c", "user.email=a@example.com"]
    run(*git, "init")
    run(*git, "add", "--", ".", ":!dist")
    run(*git, "commit", "--allow-empty", "-m", tag)
    run(*git, "tag", tag)


@pytest.fixture
def build(warpwheel):
    def run_build(folder, *flags, **options):
        result = warpwheel("build", folder, *flags, **options)
        if result.returncode == 0:
            with zipfile.ZipFile(Path(result.stdout.strip())) as wheel:
                content = b"".join(wheel.read(name) for name in wheel.namelist())
            result.values = [value for value in (OLD, NEW) if value.encode() in content]
        return result

    return run_build


@pytest.mark.parametrize("case", EDITS)
def test_an_edit_that_keeps_size_and_time(case, build, project):
    files = files_with(*EDITS[case])
    folder = project(filled(files, OLD))
    assert build(folder).values == [OLD]
    for name in files:
        if "@" in files[name]:
            renew(folder / name)
    assert build(folder).values == [NEW]


@pytest.mark.parametrize("case", ARRIVALS)
def test_a_file_that_comes_or_goes(case, build, project):
    rules, files, changes = ARRIVALS[case]
    folder = project(files_with(rules, files))
    assert build(folder).values == [OLD]
    for name, text in changes.items():
        if text is None:
            (folder / name).unlink()
        else:
            write_files(folder, {name: text})
    assert build(folder).values == [NEW]


def test_a_variable_that_a_script_reads(build, project):
    folder = project(files_with("set(V $ENV{WANTED})" + USE))
    for value in (OLD, NEW):
        assert build(folder, env={"WANTED": value}).values == [value]


def test_a_toolchain_file(build, project):
    steps = STEP + '    define.CMAKE_TOOLCHAIN_FILE = "tools.cmake"'
    folder = project(
        files_with("", {"tools.cmake": f"set(CMAKE_C_FLAGS_INIT -DVALUE={OLD})"}, steps)
    )
    assert build(folder).values == [OLD]
    renew(folder / "tools.cmake")
    assert build(folder).values == [NEW]


def test_a_link_flag_of_a_compiler_behind_a_wrapper(build, project, tmp_path):
    real = f'#!/bin/sh\nexec cc -Wl,--defsym,{OLD}=0 "$@"\n'
    write_files(tmp_path, {"real": real, "cc": f'#!/bin/sh\nexec {tmp_path}/real "$@"\n'})
    folder = project(files_with())
    assert build(folder, env={"CC": tmp_path / "cc"}).values == [OLD]
    renew(tmp_path / "real")
    assert build(folder, env={"CC": tmp_path / "cc"}).values == [NEW]


def test_a_tag_that_a_script_asks_git_for(build, project):
    ask = "execute_process(COMMAND git describe --tags OUTPUT_VARIABLE V"
    folder = project(files_with(ask + " OUTPUT_STRIP_TRAILING_WHITESPACE)" + USE))
    for value in (OLD, NEW):
        commit(folder, value)
        assert build(folder).values == [value]


@pytest.mark.parametrize(
    "rules",
    [
        "include(FetchContent)\nFetchContent_Declare(d {})\nFetchContent_MakeAvailable(d)\n"
        "install(FILES ${{d_SOURCE_DIR}}/v DESTINATION .)",
        "include(ExternalProject)\nExternalProject_Add(d {} CONFIGURE_COMMAND true\n"
        "BUILD_COMMAND true INSTALL_COMMAND cmake -E copy <SOURCE_DIR>/v ${{STAGE}}/v)",
    ],
    ids=["FetchContent", "ExternalProject"],
)
def test_a_download_is_kept_until_its_patch_changes(rules, build, project, tmp_path):
    origin = write_files(tmp_path / "origin", {"v": ""})
    commit(origin, "wanted")
    source = f"GIT_REPOSITORY {origin} GIT_TAG wanted PATCH_COMMAND cp ${{OUTSIDE}}/patch v"
    folder = project(files_with(rules.format(source), {"../outside/patch": OLD}))
    assert build(folder).values == [OLD]
    (clone,) = folder.glob("build/**/.git")
    (clone / "mark").touch()
    assert build(folder, "--no-cache").values == [OLD]
    assert (clone / "mark").exists()
    renew(tmp_path / "outside/patch")
    assert build(folder).values == [NEW]


def test_a_later_step_follows_an_earlier_one_and_else_rests(build, project):
    first = """
        [[tool.warpwheel.cmake]]
        name = "first"
        source = "first"
        install-to = "demo"
    """
    files = {
        "first/CMakeLists.txt": """
            cmake_minimum_required(VERSION 3.20)
            project(first C)
            add_library(first STATIC first.c)
            install(TARGETS first)
        """,
        "first/first.c": f'const char *first = "{OLD}";',
        "m.c": "extern const char *first; const char *value(void) { return first; }",
    }
    rules = "find_library(FIRST first REQUIRED)\ntarget_link_libraries(m ${FIRST})"
    folder = project(files_with(rules, files, textwrap.dedent(first) + textwrap.dedent(STEP)))
    build(folder)
    again = build(folder, "-v").stderr
    assert "CMake" not in again
    assert "--install" not in again
    renew(folder / "first/first.c")
    result = build(folder)
    assert result.values == [NEW]
    assert "Configuring" not in result.stderr


def test_an_edit_of_one_source_costs_one_compile_and_a_link(build, project):
    rules = GENERATE + "COMMAND ${OUTSIDE}/write)\ntarget_sources(m PRIVATE other.c)\n"
    files = {"../outside/write": WRITER.replace("@", "1"), "other.c": f"int {OLD};"}
    folder = project(files_with(rules + "execute_process(COMMAND true)", files))
    build(folder)
    assert "CMake" not in build(folder).stderr
    write_files(folder, {"other.c": "broken"})
    build(folder, status=1)
    write_files(folder, {"other.c": f"int {NEW};"})
    result = build(folder)
    assert result.values == [NEW]
    assert "1 compiled, 0 reused from the cache, 1 up to date" in result.stderr
    assert result.stderr.count("CMake [") == 2
    assert "Configuring" not in result.stderr


ASK = f"{sys.executable} -c 'from socket import *; socket(AF_UNIX).connect_ex(\"none\")'"


@pytest.mark.parametrize(
    ("rules", "script", "needs_clean_folder"),
    [
        (GENERATE + "COMMAND ${OUTSIDE}/ask)", 'cat "${0%/*}/v" >> value.h; mkdir once', True),
        (
            "add_custom_command(TARGET m POST_BUILD COMMAND ${OUTSIDE}/ask ${STAGE})",
            'mkdir -p $1; cp "${0%/*}/v" $1',
            False,
        ),
        (
            "include(ExternalProject)\nExternalProject_Add(e SOURCE_DIR ${OUTSIDE}\n"
            "CONFIGURE_COMMAND true INSTALL_COMMAND true BUILD_COMMAND ${OUTSIDE}/ask ${STAGE})",
            'mkdir -p $1; cp "${0%/*}/v" $1',
            False,
        ),
    ],
    ids=["custom command", "after the link", "external project"],
)
def test_a_command_that_asks_a_server_runs_again(build, project, rules, script, needs_clean_folder):
    files = {"../outside/ask": f"#!/bin/sh\n{ASK}\n{script}\n", "../outside/v": HEADER}
    folder = project(files_with(rules, filled(files, OLD)))
    assert build(folder).values == [OLD]
    renew(folder / "../outside/v")
    result = build(folder)
    assert result.values == [NEW]
    assert ("Configuring" in result.stderr) == needs_clean_folder


def test_install_code_follows_a_computed_path_and_leaves_nothing_behind(build, project):
    code = """
        file(READ ${CMAKE_CURRENT_LIST_DIR}/../outside/name name)
        file(APPEND $ENV{DESTDIR}${CMAKE_INSTALL_PREFIX}/${name}.txt ${name})
        file(APPEND $ENV{DESTDIR}${CMAKE_INSTALL_PREFIX}/all.txt ${name})
    """
    files = {"code.cmake": code, "../outside/name": OLD}
    folder = project(files_with("install(SCRIPT code.cmake)", files))
    assert build(folder).values == [OLD]
    assert ", because" not in build(folder, "-v").stderr
    renew(folder / "../outside/name")
    result = build(folder)
    assert result.values == [NEW]
    assert "Configuring" not in result.stderr


PLAIN = "target_compile_definitions(m PRIVATE VALUE=new_value)\n"
UNWANTED = "add_library(unwanted STATIC EXCLUDE_FROM_ALL broken.c)\n"
POOL = """set_property(GLOBAL PROPERTY JOB_POOLS one=1)
set_property(TARGET m PROPERTY JOB_POOL_COMPILE one)"""


@pytest.mark.parametrize(
    ("rules", "by_ninja"),
    [
        (PLAIN, False),
        (PLAIN + UNWANTED, False),
        (PLAIN + "add_custom_command(TARGET m POST_BUILD COMMAND true)", False),
        (PLAIN + "add_custom_target(first COMMAND true)\nadd_dependencies(m first)", True),
        (PLAIN + POOL, True),
        ('set(CMAKE_C_FLAGS "`echo -DVALUE=new_value`")', True),
    ],
)
def test_ninja_compiles_only_what_needs_an_order_or_a_shell(build, project, rules, by_ninja):
    folder = project(files_with(rules, {"broken.c": "broken"}))
    assert build(folder).values == [NEW]
    (log,) = folder.glob("build/**/.ninja_log")
    assert ("m.c.o" in log.read_text()) == by_ninja


def test_only_stale_compiles_start_and_verbose_says_why(build, project, tmp_path):
    rules = "target_sources(m PRIVATE other.c)\nadd_custom_target(unused COMMAND false)"
    folder = project(files_with(rules, {"other.c": f"int {OLD};"}))
    build(folder)
    (log,) = folder.glob("build/**/.ninja_log")
    before = log.read_text(), log.stat().st_mtime_ns
    assert ", because" not in build(folder, "-v").stderr
    assert (log.read_text(), log.stat().st_mtime_ns) == before

    write_files(folder, {"other.c": f"int {NEW};"})
    os.utime(folder / "m.c")
    said = build(folder, "-v").stderr
    assert "1 compiled, 0 reused from the cache, 1 up to date" in said
    assert "installing the CMake step" in said
    assert "libm.so` changed" in said
    write_files(folder, {"added.txt": ""})
    assert "added.txt` is a new input" in build(folder, "-v").stderr
    assert "the variable `EXTRA` changed" in build(folder, "-v", env={"EXTRA": "1"}).stderr


def test_after_a_failure_just_what_failed_runs_again(build, project, tmp_path):
    check = "add_custom_command(TARGET m POST_BUILD COMMAND sh -c ${OUTSIDE}/check)"
    files = {
        "../outside/write": WRITER.replace("@", OLD),
        "../outside/check": f"#!/bin/sh\n[ ! -e {tmp_path}/broken ]\n",
    }
    folder = project(files_with(GENERATE + "COMMAND ${OUTSIDE}/write)\n" + check, files))
    for edit in ("", "int more;"):
        write_files(tmp_path, {"broken": "", "project/m.c": textwrap.dedent(M_C) + edit})
        build(folder, status=1)
        assert "Generating" not in build(folder, status=1).stderr
        (tmp_path / "broken").unlink()
        assert build(folder).values == [OLD]


def test_a_build_in_place_does_not_mind_what_it_left(warpwheel, project):
    folder = project(files_with())
    assert "Configuring" in warpwheel("build", folder, "--inplace").stderr
    assert "CMake" not in warpwheel("build", folder, "--inplace").stderr


def test_a_command_that_is_not_asked_for_loses_no_file_of_the_users(build, project):
    rules = """
        add_custom_command(OUTPUT ${CMAKE_SOURCE_DIR}/demo/made.py COMMAND false)
        add_custom_target(regenerate DEPENDS ${CMAKE_SOURCE_DIR}/demo/made.py)
    """
    folder = project(files_with(rules, {"demo/made.py": OLD}))
    for flags in ([], [], ["--no-cache"]):
        assert build(folder, *flags).values == [OLD]
    assert "CMake" not in build(folder).stderr
