#include "cli/command.h"

/* One row a command, in the order of the help. */
// clang-format off
#define COMMANDS(ROW) \
    /* building */ \
    ROW(build) \
    ROW(plan) \
    ROW(cell) \
    ROW(hook) \
    ROW(init) \
    ROW(doctor) \
    /* wheels */ \
    ROW(repair) \
    ROW(merge) \
    ROW(pack) \
    ROW(unpack) \
    ROW(retag) \
    ROW(inspect) \
    ROW(check) \
    ROW(index) \
    /* toolkits and other build systems */ \
    ROW(toolkit) \
    ROW(flags) \
    ROW(cargo) \
    /* the compile engine */ \
    ROW(cc) \
    ROW(cache) \
    ROW(wrap) \
    /* about the program itself */ \
    ROW(generate) \
    /* end */
// clang-format on

#define DECLARE(name) extern const struct command command_##name;
COMMANDS(DECLARE)

#define ADDRESS(name) &command_##name,
const struct command *const commands[] = {COMMANDS(ADDRESS) NULL};
