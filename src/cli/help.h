/* `--help`, made from the command tables. */
#ifndef WARPWHEEL_CLI_HELP_H
#define WARPWHEEL_CLI_HELP_H

#include "cli/command.h"

const char *help_for_program(struct arena *a);
const char *help_for_command(struct arena *a, const struct command *command);

#endif
