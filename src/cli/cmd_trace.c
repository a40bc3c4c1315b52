#include "cli/command.h"
#include "driver/trace.h"

static struct error *run_trace(struct arena *a, struct invocation *call) {
    const struct trace_settings *settings = call->options;
    if (!settings->memo)
        return error_usage(a, "`trace` needs `--memo`");
    return trace_run(a, settings, &call->operands, &call->exit_status);
}

static const struct option_spec option_specs[] = {
    {"memo", 0, OPTION_TEXT, offsetof(struct trace_settings, memo), "PATH",
     "Where the list of files goes"},
    {"commands", 0, OPTION_TEXT, offsetof(struct trace_settings, commands), "FILE",
     "Trace only the shell commands in this file, each apart"},
    {"only-children", 0, OPTION_FLAG, offsetof(struct trace_settings, only_children), NULL,
     "Trace only the programs that it starts"},
    {"ignore", 0, OPTION_LIST, offsetof(struct trace_settings, ignored_dirs), "DIR",
     "A folder whose files do not count"},
    {0},
};

const struct command command_trace = {
    .name = "trace",
    .operands = "-- PROGRAM ARGS...",
    .summary = "Run a program of a build, and note the files that it uses",
    .options = option_specs,
    .options_size = sizeof(struct trace_settings),
    .min_operands = 1,
    .max_operands = ANY_NUMBER,
    .wraps_command = true,
    .knows_wrappers = true,
    .hidden = true,
    .run = run_trace,
};
