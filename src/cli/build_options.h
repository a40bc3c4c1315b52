/* The options that decide a matrix, which `build`, `plan` and `cell` must read alike. */
#ifndef WARPWHEEL_CLI_BUILD_OPTIONS_H
#define WARPWHEEL_CLI_BUILD_OPTIONS_H

#include "cli/command.h"
#include "release/matrix/plan.h"

/* A command's struct of options must start with a `struct matrix_request`. */
#define MATRIX(field) offsetof(struct matrix_request, field)

#define SETTING_ROW(field, key, letter, type, value_name, help, ...) \
    {key, letter, OPTION_##type, MATRIX(build.field), value_name, help},
#define SWITCH_ROW(field, key, variable, help) \
    SETTING_ROW(field, key, 0, FLAG, NULL, help, variable)

// clang-format off
#define MATRIX_OPTION_ROWS \
    {"python", 0, OPTION_TEXT, MATRIX(build.python), "EXE|VERSION,...", \
     "The interpreters to build for"}, \
    BUILD_SETTINGS(SETTING_ROW) BUILD_LIMITS(SETTING_ROW) COMPILE_SWITCHES(SWITCH_ROW) \
    {"merge", 0, OPTION_FLAG, MATRIX(merge), NULL, "Make one wheel for all the CUDA majors"}, \
    {"config-settings", 'C', OPTION_LIST, MATRIX(build.config_settings), "KEY=VALUE", \
     "Set a key or an option of the project"}
// clang-format on

#endif
