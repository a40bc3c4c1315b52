/* Reads a command's arguments by its option table. */
#ifndef WARPWHEEL_CLI_ARGUMENTS_H
#define WARPWHEEL_CLI_ARGUMENTS_H

#include "cli/command.h"

struct common_options {
    bool help, verbose, quiet;
};

extern const struct option_spec common_option_specs[];

/* `words` ends with NULL. */
struct error *arguments_parse(struct arena *a, const struct command *command,
                              const char *const *words, struct common_options *common,
                              struct invocation *call);

#endif
