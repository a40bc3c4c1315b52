"""A seeded project of many small C files, whose module `many._core` runs the code of them all."""

import random
from dataclasses import dataclass
from pathlib import Path

FILES_PER_FOLDER = 100
PROJECT = """\
[build-system]
requires = ["warpwheel"]
build-backend = "warpwheel"

[project]
name = "many"
version = "1.0"

"""
TABLE = """\
[[tool.warpwheel.extension]]
name = "many._core"
sources = ["csrc/**/*.c"]
include-dirs = ["include"]
"""
CMAKE_STEP = '[[tool.warpwheel.cmake]]\ninstall-to = "many"\n'
CMAKE_LISTS = """\
cmake_minimum_required(VERSION 3.18)
project(many C)
find_package(Python REQUIRED COMPONENTS Interpreter Development.Module)
Python_add_library(_core MODULE WITH_SOABI {sources})
target_include_directories(_core PRIVATE include)
install(TARGETS _core DESTINATION .)
"""
HEADER = """\
#pragma once
#include <stdint.h>

static inline uint32_t mix(uint32_t a, uint32_t b) { return (a << 5 | a >> 27) ^ b * 2654435761u; }
"""
PART = """\
#include "many.h"

#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static int compare(const void *a, const void *b) {{
    uint32_t left = *(const uint32_t *)a, right = *(const uint32_t *)b;
    return (left > right) - (left < right);
}}

static uint32_t median(uint32_t seed) {{
    uint32_t values[{count}];
    for (size_t i = 0; i < {count}; i++)
        values[i] = seed = mix(seed, {factor}u + (uint32_t)i);
    qsort(values, {count}, sizeof *values, compare);
    return values[{count} / 2];
}}

static uint32_t hash_digits(const char *text) {{
    uint32_t hash = (uint32_t)strlen(text);
    for (; *text; text++)
        if (isdigit((unsigned char)*text))
            hash = hash * {factor}u + (uint32_t)*text;
    return hash;
}}

uint32_t part{number}(uint32_t seed) {{
    char text[32];
    snprintf(text, sizeof text, "part {number}: %u", (unsigned)median(seed));
    return hash_digits(text) + {offset}u;
}}
"""
MODULE = """\
#include <Python.h>

{declarations}
static uint32_t (*const parts[])(uint32_t) = {{{names}}};

static PyObject *total(PyObject *self, PyObject *unused) {{
    uint32_t sum = 0;
    for (uint32_t i = 0; i < sizeof parts / sizeof *parts; i++)
        sum += parts[i](i);
    return PyLong_FromUnsignedLong(sum);
}}

static PyMethodDef methods[] = {{{{"total", total, METH_NOARGS}}, {{0}}}};
static PyModuleDef module = {{PyModuleDef_HEAD_INIT, "_core", NULL, 0, methods}};
PyMODINIT_FUNC PyInit__core(void) {{ return PyModuleDef_Init(&module); }}
"""


def part_path(number: int) -> str:
    return f"csrc/group{number // FILES_PER_FOLDER}/part{number}.c"


def part_text(number: int, offset: int = 0) -> str:
    """`offset` is added to the module's total."""
    rng = random.Random(number)
    count, factor = rng.randrange(5, 60), rng.randrange(3, 1 << 31, 2)
    return PART.format(number=number, count=count, factor=factor, offset=offset)


@dataclass(frozen=True)
class Generated:
    files: int

    def write(self, folder: Path, downloads: Path, *, table: bool) -> None:
        """Without `table`, a CMake step builds the module."""
        numbers = range(self.files - 1)
        texts = {part_path(number): part_text(number) for number in numbers}
        texts["csrc/module.c"] = MODULE.format(
            declarations="".join(f"uint32_t part{number}(uint32_t);\n" for number in numbers),
            names=",\n".join(f"part{number}" for number in numbers),
        )
        if not table:
            texts["CMakeLists.txt"] = CMAKE_LISTS.format(sources="\n  ".join(texts))
        texts["pyproject.toml"] = PROJECT + (TABLE if table else CMAKE_STEP)
        texts |= {"include/many.h": HEADER, "many/__init__.py": ""}
        for name, text in texts.items():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / name).write_text(text)
