/* The options that decide a matrix, which `build`, `plan` and `cell` must read alike. */
#ifndef WARPWHEEL_CLI_BUILD_OPTIONS_H
#define WARPWHEEL_CLI_BUILD_OPTIONS_H

#include "cli/command.h"
#include "release/matrix/plan.h"

/* A command's struct of options must start with a `struct matrix_request`. */
#define MATRIX(field) offsetof(struct matrix_request, field)

/* Each row is one that `matrix_request_flags` repeats, or a limit. */
// clang-format off
#define MATRIX_OPTION_ROWS \
    {"python", 0, OPTION_TEXT, MATRIX(build.python), "EXE|VERSION,...", \
     "The interpreters to build for"}, \
    {"cuda", 0, OPTION_TEXT, MATRIX(build.cuda), "VERSION|ROOT,...", "The CUDA toolkits to use"}, \
    {"torch", 0, OPTION_TEXT, MATRIX(build.torch), "VERSION,...", \
     "The versions of torch to build for"}, \
    {"arch", 0, OPTION_TEXT, MATRIX(build.arch), "LIST", \
     "GPU architectures, such as '8.0;9.0+PTX'; 'script' keeps a script's own"}, \
    {"local-version", 0, OPTION_TEXT, MATRIX(build.local_version), "TEMPLATE", \
     "Add a local version, such as 'cu{cuda.major}'"}, \
    {"merge", 0, OPTION_FLAG, MATRIX(merge), NULL, "Make one wheel for all the CUDA majors"}, \
    {"config-settings", 'C', OPTION_LIST, MATRIX(build.config_settings), "KEY=VALUE", \
     "Set a key or an option of the project"}, \
    {"manylinux", 0, OPTION_TEXT, MATRIX(build.manylinux), "2_28|2_34|none", \
     "Build for older systems, with compilers from conda-forge"}, \
    {"launcher", 0, OPTION_TEXT, MATRIX(build.launcher), "EXE", \
     "Compile through sccache or ccache"}, \
    {"jobs", 'j', OPTION_COUNT, MATRIX(build.jobs), "N", "Compiles at once (default: all cores)"}, \
    {"memory", 0, OPTION_SIZE, MATRIX(build.memory), "SIZE", \
     "Memory for all compiles (default: what is free)"}, \
    {"no-cache", 0, OPTION_FLAG, MATRIX(build.no_cache), NULL, "Compile everything afresh"}, \
    {"no-narrow", 0, OPTION_FLAG, MATRIX(build.no_narrow), NULL, "Leave torch's headers whole"}, \
    {"verify", 0, OPTION_FLAG, MATRIX(build.verify), NULL, \
     "Compile with and without narrowing, and compare"}, \
    {"offline", 0, OPTION_FLAG, MATRIX(build.offline), NULL, "Download nothing"}
// clang-format on

#endif
