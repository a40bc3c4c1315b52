#include "release/test_commands.h"

#include "base/fs.h"
#include "base/path.h"
#include "base/report.h"
#include "base/run.h"
#include "toolchain/search.h"

#include <string.h>

static const char *search_path(struct arena *a, const struct test_place *place) {
    struct strlist dirs = {0}, others = path_list_split(a, os_env("PATH"));
    strlist_add(a, &dirs, place->venv.scripts);
    strlist_extend(a, &dirs, &others);
    return path_list_join(a, &dirs);
}

static void show_line(void *context, const char *line) {
    (void)context;
    report_output(line);
}

struct error *test_run_words(struct arena *a, const struct test_place *place,
                             const struct strlist *words, const struct strlist *env) {
    struct os_command command = {
        .argv = *words, .cwd = place->dir, .output = OS_OUTPUT_MERGE, .on_line = show_line};
    STRLIST_ADD(a, &command.env, "PYTHONPATH", "PYTHONHOME");
    strlist_extend(a, &command.env, &place->env);
    strlist_extend(a, &command.env, env);
    strlist_addf(a, &command.env, "PATH=%s", search_path(a, place));
    strlist_addf(a, &command.env, "VIRTUAL_ENV=%s", place->venv.root);
    struct os_result result = {0};
    TRY(os_run(a, &command, &result));
    return result.status ? error_new(a, "it exited with %d", result.status) : NULL;
}

static bool starts_another_python(struct arena *a, const char *program) {
    if (str_eq(path_base(path_dir(a, program)), "shims") ||
        str_eq(path_base(path_dir(a, program)), "Scripts"))
        return true;
    const char *text = fs_starts_with(program, "#!") ? fs_try_read(a, program) : NULL;
    const char *first_line = text ? str_slice(a, text, strcspn(text, "\n")) : "";
    return strstr(first_line, "/python") || (text && strstr(text, "\n'''exec' "));
}

/* A `pytest` from elsewhere would test whatever its own environment holds, and might pass. */
static struct error *check_program(struct arena *a, const struct test_place *place,
                                   const char *name) {
    if (!str_eq(name, path_base(name)) || os_find_program(a, name, place->venv.scripts))
        return NULL;
    const char *program = os_find_program(a, name, search_path(a, place));
    if (program && !starts_another_python(a, program))
        return NULL;
    return error_hint(a, error_new(a, "the test environment has no `%s`", name),
                      "name its package in the `test` table's `requires`, `extras` or `groups`");
}

static struct error *split_and_run(struct arena *a, const struct test_place *place,
                                   const char *text) {
    struct strlist written = {0}, words = {0};
    shell_split(a, text, &written);
    for (size_t i = 0; i < written.count; i++) {
        const char *word = NULL;
        TRY(placeholders_expand(a, &place->scope, written.items[i], &word));
        if (!word) {
            report_note("not running `%s`, which names something that this cell lacks", text);
            return NULL;
        }
        strlist_add(a, &words, word);
    }
    if (!words.count)
        return error_usage(a, "it is empty");
    TRY(check_program(a, place, words.items[0]));
    if (!str_eq(words.items[0], path_base(words.items[0])))
        words.items[0] = path_join(a, place->dir, words.items[0]);
    report_status("Running", "%s", shell_join(a, &words));
    return test_run_words(a, place, &words, &(struct strlist){0});
}

struct error *test_run_command(struct arena *a, const struct test_place *place, const char *text) {
    return error_wrap(a, split_and_run(a, place, text), "`%s` failed", text);
}
