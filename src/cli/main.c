#include "base/os/os.h"
#include "base/path.h"
#include "base/version.h"
#include "cli/actions.h"
#include "cli/command.h"
#include "cli/output.h"
#include "compile/remote/worker.h"
#include "driver/wrappers/standing.h"

#include <stdio.h>

/* One row a command, in the order of the help. */
// clang-format off
#define COMMANDS(ROW) \
    /* building */ \
    ROW(install) \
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
    ROW(run) \
    ROW(env) \
    ROW(cc) \
    ROW(cache) \
    ROW(wrap) \
    ROW(trace) \
    /* about the program itself */ \
    ROW(generate) \
    /* end */
// clang-format on

#define DECLARE(name) extern const struct command command_##name;
COMMANDS(DECLARE)

#define ADDRESS(name) &command_##name,
static const struct command *const commands[] = {COMMANDS(ADDRESS) NULL};

static struct error *find_command(struct arena *a, const char *name, const struct command **out) {
    struct strlist names = {0};
    for (const struct command *const *command = commands; *command; command++) {
        *out = *command;
        if (str_eq(name, (*command)->name))
            return NULL;
        if (!(*command)->hidden)
            strlist_add(a, &names, (*command)->name);
    }
    const char *nearest = str_nearest(name, &names);
    struct error *err = error_usage(a, "unknown command `%s`", name);
    return nearest ? error_hint(a, err, "did you mean `%s`?", nearest)
                   : error_hint(a, err, "`warpwheel --help` lists the commands");
}

static struct error *run_command(struct arena *a, const char *name, const char *const *words,
                                 struct common_options common, struct invocation *call) {
    const struct command *command = NULL;
    TRY(find_command(a, name, &command));
    TRY(error_hint(a, arguments_parse(a, command, words, &common, call),
                   "`warpwheel %s --help` shows the usage", name));
    if (common.help) {
        fputs(help_for_command(a, command), stdout);
        return NULL;
    }
    output_start(common.verbose, common.quiet);
    if (!command->knows_wrappers)
        standing_leave(a);
    return command->run(a, call);
}

static struct error *run(struct arena *a, const char *const *words, struct invocation *call) {
    struct program_options options = {0};
    TRY(error_hint(a, arguments_parse_leading(a, &words, &options),
                   "a command's own options go after its name"));
    if (words[0] && str_eq(words[0], "help")) {
        options.common.help = true;
        words++;
    }
    if (options.version) {
        puts("warpwheel " WARPWHEEL_VERSION);
    } else if (words[0]) {
        const char *const *rest = options.common.help ? (const char *const[]){NULL} : words + 1;
        return run_command(a, words[0], rest, options.common, call);
    } else if (options.common.help) {
        fputs(help_for_program(a, commands), stdout);
    } else {
        fputs(help_for_program(a, commands), stderr);
        call->exit_status = ERROR_USAGE;
    }
    return NULL;
}

int main(int argc, char **argv) {
    struct arena a = {0};
    struct invocation call = {commands};
    struct strlist words = os_start(&a, argc, argv);
    if (words.count && str_eq(path_base(words.items[0]), WORKER_NAME))
        return worker_main(&a, &words);
    struct error *err = run(&a, words.count ? words.items + 1 : (const char *const[]){NULL}, &call);
    if ((fflush(stdout) != 0 || ferror(stdout)) && !err)
        err = error_new(&a, "cannot write to standard output");
    if (err) {
        output_error(err);
        actions_annotate_error(NULL, err);
    }
    int status = err ? (int)err->kind : call.exit_status;
    arena_free(&a);
    return status;
}
