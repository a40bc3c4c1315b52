/* The commands that put `cc` under any other command. */
#include "base/fs.h"
#include "base/path.h"
#include "base/run.h"
#include "cli/command.h"
#include "cli/output.h"
#include "compile/remote/remote.h"
#include "driver/wrappers/standing.h"
#include "toolchain/python.h"

#include <stdio.h>
#include <string.h>

/* As a shell answers. */
enum { STATUS_CANNOT_RUN = 126, STATUS_NOT_FOUND = 127 };

static struct error *settle(struct arena *a, const struct invocation *call,
                            struct build_request *request) {
    *request = *(const struct build_request *)call->options;
    return request_settle(a, request, false, &(struct strlist){0});
}

/* The interpreter that a command such as `.venv/bin/pip` or `python3.12` works for, or NULL. */
static const char *python_of(struct arena *a, const char *command) {
    const char *program = fs_which(a, command);
    if (!program)
        return NULL;
    const char *version = str_after(path_stem(a, program), "python");
    if (version && !version[strspn(version, "0123456789.t")])
        return program;
    const char *prefix = path_dir(a, path_dir(a, fs_absolute(a, program)));
    bool is_tool = str_in(path_stem(a, program), ARGV("uv", "warpwheel"));
    return !is_tool && fs_is_file(path_join(a, prefix, "pyvenv.cfg")) ? python_in_prefix(a, prefix)
                                                                      : NULL;
}

/* With a cluster we outlive the command, to give the allocation back and to say what ran where. */
static struct error *start(struct arena *a, const struct strlist *argv,
                           const struct session *session, int *status) {
    struct os_result result;
    if (!session->remote)
        return os_become(a, argv);
    TRY(os_run(a, &(struct os_command){*argv, .output = OS_OUTPUT_INHERIT}, &result));
    *status = result.status;
    return NULL;
}

static struct error *enter_and_start(struct arena *a, struct invocation *call,
                                     const struct build_request *request,
                                     const struct session *session) {
    struct strlist argv = call->operands;
    const char *name = argv.items[0];
    TRY(standing_enter(a, request, python_of(a, name)));
    if (str_eq(path_base(name), "cmake"))
        standing_leave_for_cmake(a);
    argv.items[0] = fs_which(a, name);
    if (argv.items[0]) {
        call->exit_status = STATUS_CANNOT_RUN;
        struct error *err = start(a, &argv, session, &call->exit_status);
        if (err)
            output_error(err);
    } else if (path_base(name) != name && fs_exists(name)) {
        output_error(error_new(a, "`%s` is not a program that may be run", name));
        call->exit_status = STATUS_CANNOT_RUN;
    } else {
        output_error(error_new(a, "there is no program `%s`", name));
        call->exit_status = STATUS_NOT_FOUND;
    }
    return NULL;
}

static struct error *run_run(struct arena *a, struct invocation *call) {
    struct build_request request;
    struct scratch_dir scratch = {0};
    TRY(settle(a, call, &request));
    struct session session = request_session(&request);
    const char *python = request.remote ? python_of(a, call->operands.items[0]) : NULL;
    session.remote_request.python_dir = python ? path_dir(a, python) : NULL;
    struct error *err = remote_lend(a, &session, &scratch);
    if (!err)
        err = enter_and_start(a, call, &request, &session);
    remote_end(&session);
    remote_report(a, &session);
    scratch_dir_end(&scratch);
    return err;
}

static struct error *run_env(struct arena *a, struct invocation *call) {
    /* What earlier wrappers have set is printed too, so that the text serves in any shell. */
    struct strlist present = os_environment(a);
    standing_leave(a);
    struct strlist outer = os_environment(a);
    struct build_request request;
    TRY(settle(a, call, &request));
    TRY(standing_enter(a, &request, NULL));
    struct strlist wanted = os_environment(a);
    strlist_sort(&wanted);
    for (size_t i = 0; i < present.count; i++) {
        const char *name = str_slice(a, present.items[i], strcspn(present.items[i], "="));
        if (!os_env(name) && !strlist_has(&wanted, present.items[i]))
            printf("unset %s\n", name);
    }
    for (size_t i = 0; i < wanted.count; i++) {
        const char *setting = wanted.items[i];
        int size = (int)strcspn(setting, "=");
        if (!strlist_has(&present, setting) || !strlist_has(&outer, setting))
            printf("export %.*s=%s\n", size, setting, shell_quote(a, setting + size + 1));
    }
    return NULL;
}

#define AT(field) offsetof(struct build_request, field)
#define SETTING_ROW(field, key, letter, type, value_name, help, ...) \
    {key, letter, OPTION_##type, AT(field), value_name, help},
#define SWITCH_ROW(field, key, variable, help) \
    SETTING_ROW(field, key, 0, FLAG, NULL, help, variable)
static const struct option_spec option_specs[] = {
    {"python", 0, OPTION_TEXT, AT(python), "EXE",
     "Act as if this interpreter's environment were active"},
    {"cuda", 0, OPTION_TEXT, AT(cuda), "VERSION|ROOT", "The CUDA toolkit to use, or to fetch"},
    {"arch", 0, OPTION_TEXT, AT(arch), "LIST", "Compile only for these GPU architectures"},
    {"launcher", 0, OPTION_TEXT, AT(launcher), "EXE", "Compile through sccache or ccache"},
    {"offline", 0, OPTION_FLAG, AT(offline), NULL, "Download nothing"},
    REMOTE_SETTINGS(SETTING_ROW) BUILD_LIMITS(SETTING_ROW)
        COMPILE_SWITCHES(SWITCH_ROW) /* as `build` has them */
    {0},
};

const struct command command_run = {
    .name = "run",
    .operands = "-- COMMAND ARGS...",
    .summary = "Run any command with faster, cached compiles",
    .options = option_specs,
    .options_size = sizeof(struct build_request),
    .min_operands = 1,
    .max_operands = ANY_NUMBER,
    .wraps_command = true,
    .knows_wrappers = true,
    .run = run_run,
};

const struct command command_env = {
    .name = "env",
    .summary = "Print the variables of `run`, for a shell to `eval`",
    .options = option_specs,
    .options_size = sizeof(struct build_request),
    .knows_wrappers = true,
    .run = run_env,
};
