#include "base/os/os.h"
#include "base/report.h"
#include "cli/command.h"
#include "compile/cc.h"
#include "compile/launcher/launcher.h"
#include "compile/remote/remote.h"

#include <stdio.h>

struct cc_options {
    COMPILE_SWITCHES(SWITCH_FIELD)
    bool in_graph;
    uint64_t memory;
    unsigned jobs, remote_jobs;
    struct strlist base_dirs;
    const char *launcher, *remote, *directory;
};

static struct error *apply_options(struct arena *a, const struct cc_options *options,
                                   struct session *session) {
#define APPLY_SWITCH(field, ...) session->field |= options->field;
    COMPILE_SWITCHES(APPLY_SWITCH)
    session->verbose |= report_is_verbose();
    session->owns_graph = options->in_graph && session->dir;
    session->budget.memory = options->memory ? options->memory : session->budget.memory;
    session->budget.jobs = options->jobs ? options->jobs : session->budget.jobs;
    for (size_t i = 0; i < options->base_dirs.count; i++)
        path_map_add(a, &session->paths, options->base_dirs.items[i],
                     i ? str_printf(a, "base%zu", i) : ".");
    session->remote_request = (struct remote_request){options->remote, options->remote_jobs};
    TRY(remote_join(a, session));
    return launcher_choose(a, session,
                           options->launcher ? options->launcher : os_env(LAUNCHER_VARIABLE), NULL);
}

static struct error *run_cc(struct arena *a, struct invocation *call) {
    struct session session;
    struct cc_result result;
    os_end_with_parent();
    const struct cc_options *options = call->options;
    if (options->directory)
        TRY(os_set_cwd(a, options->directory));
    TRY(session_load(a, &session));
    TRY(apply_options(a, options, &session));
    TRY(cc_run(a, &session, &call->operands, &result));
    fwrite(strbuf_text(&result.out), 1, result.out.size, stdout);
    fwrite(strbuf_text(&result.err), 1, result.err.size, stderr);
    if (result.record.source)
        report_detail("%s", journal_describe(a, &result.record));
    if (result.record.blocker)
        report_detail("it %s", journal_describe_fall(a, &result.record));
    call->exit_status = result.status;
    return NULL;
}

#define OPTION(field) offsetof(struct cc_options, field)
#define SWITCH_ROW(field, key, variable, help) {key, 0, OPTION_FLAG, OPTION(field), NULL, help},
#define SETTING_ROW(field, key, letter, type, value_name, help, ...) \
    {key, letter, OPTION_##type, OPTION(field), value_name, help},
static const struct option_spec option_specs[] = {
    {"base-dir", 0, OPTION_LIST, OPTION(base_dirs), "DIR",
     "Keep this folder's path out of objects, so that other checkouts share them"},
    {"jobs", 'j', OPTION_COUNT, OPTION(jobs), "N", "Compiles at once (default: all cores)"},
    {"memory", 0, OPTION_SIZE, OPTION(memory), "SIZE",
     "Memory for all compiles (default: what is free)"},
    {"launcher", 0, OPTION_TEXT, OPTION(launcher), "EXE", "Compile through sccache or ccache"},
    REMOTE_SETTINGS(SETTING_ROW) COMPILE_SWITCHES(SWITCH_ROW) /* as `build` has them */
    {"directory", 0, OPTION_TEXT, OPTION(directory), "DIR", "Run the command in this folder"},
    {"in-graph", 0, OPTION_FLAG, OPTION(in_graph), NULL, "Leave an up-to-date object untouched"},
    {0},
};

const struct command command_cc = {
    .name = "cc",
    .operands = "-- COMPILER ARGS...",
    .summary = "Run one compile, as the compiler launcher of any build system",
    .options = option_specs,
    .options_size = sizeof(struct cc_options),
    .min_operands = 1,
    .max_operands = ANY_NUMBER,
    .wraps_command = true,
    .knows_wrappers = true,
    .run = run_cc,
};
