/* Narrowed text goes out as it is. A source goes with its headers inlined and its macros not yet
 * expanded, because preprocessed text has other columns, and so gives another object. */
#include "compile/remote/host_step.h"

#include "base/path.h"
#include "base/run.h"

#include <string.h>

static bool starts_from_text(const struct job *job, const struct plan_step *step) {
    return job->level != LEVEL_UNTOUCHED && step->narrowed_argv.count;
}

static bool has_flag(const struct plan_step *step, const char *const *patterns) {
    for (size_t i = 0; i < step->argv.count; i++)
        if (path_matches_any(patterns, step->argv.items[i]))
            return true;
    return false;
}

/* gcc does not look at the indentation of text with line markers, so a source that fails here would
 * pass there, and enter the cache. nvcc's generated code has such markers anyway. */
static bool may_fail_for_indentation(const struct job *job, const struct plan_step *step) {
    if (job->plan.has_clang || job->line->family == FAMILY_NVCC ||
        has_flag(step, ARGV("-Wno-misleading-indentation", "-Wno-error=misleading-indentation")))
        return false;
    return has_flag(step, ARGV("-Werror=all", "-Werror=misleading-indentation")) ||
           (has_flag(step, ARGV("-Werror")) &&
            has_flag(step, ARGV("-Wall", "-Wmisleading-indentation")));
}

/* `native` means another processor there. The rest would record the inlined text or its name, or
 * complain of its line markers. */
bool host_step_suits(const struct job *job, const struct plan_step *step) {
    const char *const *with_source =
        ARGV("-g*3", "-flto*", "-*pedantic*", "-Wunused-macros", "-Weverything", "-fsanitize=*");
    if (bytes_find(job->plan.code_recipe.data, job->plan.code_recipe.size, "=native"))
        return false;
    return starts_from_text(job, step) ||
           (!has_flag(step, with_source) && !may_fail_for_indentation(job, step) &&
            !(job->plan.has_clang && job->plan.has_debug_info));
}

/* The name that gcc gives a path in debug information: the last prefix map that matches wins. */
static const char *mapped_name(struct arena *a, const struct strlist *words, const char *path) {
    for (size_t i = words->count; i--;) {
        const char *map = str_after(words->items[i], "-fdebug-prefix-map=");
        map = map ? map : str_after(words->items[i], "-ffile-prefix-map=");
        const char *name = map ? strrchr(map, '=') : NULL;
        if (name && !strncmp(path, map, (size_t)(name - map)))
            return str_printf(a, "%s%s", name + 1, path + (name - map));
    }
    return path;
}

/* Has the worker's `path` recorded as `name` would be here. */
static struct error *add_prefix_map(struct arena *a, const struct attempt *attempt,
                                    const char *path, const char *name, struct strlist *argv) {
    name = mapped_name(a, &attempt->command.argv, name);
    if (strchr(name, '='))
        return error_new(a, "no `-ffile-prefix-map` could make a node record the path `%s`", name);
    strlist_addf(a, argv, "-ffile-prefix-map=" PARCEL_ROOT "%s=%s", path, name);
    return NULL;
}

static struct error *name_working_folder(struct arena *a, const struct attempt *attempt,
                                         struct parcel *parcel) {
    const char *logical = os_env("PWD"),
               *name = logical && *logical == '/' && fs_is_same_file(logical, ".") ? logical
                                                                                   : parcel->cwd;
    if (!attempt->job->plan.has_debug_info)
        return NULL;
    if (!attempt->job->plan.has_clang)
        return add_prefix_map(a, attempt, parcel->cwd, name, &parcel->argv);
    strlist_addf(a, &parcel->argv, "-fdebug-compilation-dir=%s", name);
    return NULL;
}

/* gcc lists its built-in macros first, and would warn of their second definitions. */
static const char *after_built_in_macros(char *text) {
    static const char marker[] = {'#', ' ', '1'};
    char *name = strstr(text, " \"<command-line>\"\n");
    if (!name || (size_t)(name - text) < sizeof marker)
        return text;
    return memcpy(name - sizeof marker, marker, sizeof marker);
}

/* Through a file, since a pipe takes thousands of turns for tens of megabytes. */
static struct error *inline_headers(struct arena *a, const struct attempt *attempt,
                                    const struct command_line *line, struct parcel *parcel,
                                    const char **text) {
    const struct job *job = attempt->job;
    struct os_command command = {.env = job->plan.env};
    struct os_result result;
    struct strbuf out = {0};
    const char *path = path_join(a, job->scratch.path, "inlined.txt");
    strlist_add(a, &command.argv, line->argv.items[0]);
    command_line_add_flags(a, line, ALL_FLAGS, &command.argv);
    STRLIST_ADD(a, &command.argv, "-E",
                job->plan.has_clang ? "-frewrite-includes" : "-fdirectives-only", "-x",
                line->language, line->source, "-o", path);
    struct run_request run =
        session_run_request(a, job->session, job->line->source, "inlining", RUNNER_LIGHT_BYTES);
    double started = os_seconds();
    TRY(runner_run_here(a, &run, &command, &result));
    parcel->queued_seconds = os_seconds() - started - result.wall_seconds;
    if (!result.status)
        TRY(fs_read(a, path, &out.data, &out.size));
    os_remove(path);
    if (!out.data || strlen(out.data) != out.size)
        return error_new(a, "its headers cannot be inlined: %s", strbuf_text(&result.err));
    *text = job->plan.has_clang ? out.data : after_built_in_macros(out.data);
    return NULL;
}

/* A few things, such as `#pragma pop_macro`, do not survive inlining. So the worker preprocesses
 * the text, and must get what our own pass got. nvcc's generated code uses none of them. */
static struct error *add_check(struct arena *a, const struct job *job, struct parcel *parcel) {
    char *text;
    if (job->line->family == FAMILY_NVCC)
        return NULL;
    TRY(fs_read(a, job_path(a, job, job->plan.steps.items[0].output), &text, NULL));
    strlist_extend(a, &parcel->check, &parcel->argv);
    strlist_add(a, &parcel->check, "-E");
    parcel->check_digest = text_digest(a, text);
    return NULL;
}

static struct error *pack_source(struct arena *a, const struct attempt *attempt,
                                 struct parcel *parcel) {
    const struct job *job = attempt->job;
    struct command_line line;
    const char *text;
    command_line_read(a, FAMILY_GNU, &attempt->command.argv, &line);
    if (line.obstacle)
        return error_new(a, "%s", line.obstacle);
    TRY(inline_headers(a, attempt, &line, parcel, &text));
    /* The object has the source's base name in it. */
    const char *path = str_printf(a, "%s/inlined/%s", job->scratch.path, path_base(line.source));
    cache_entry_add(a, &parcel->inputs, path, text, strlen(text));
    strlist_add(a, &parcel->argv, line.argv.items[0]);
    command_line_add_flags(a, &line,
                           FLAGS_OF(FLAG_CODE) | (job->plan.has_clang ? FLAGS_OF(FLAG_DEFINE) : 0),
                           &parcel->argv);
    TRY(name_working_folder(a, attempt, parcel));
    TRY(add_prefix_map(a, attempt, path, line.source, &parcel->argv));
    STRLIST_ADD(a, &parcel->argv, "-nostdinc", "-x", line.language,
                str_printf(a, PARCEL_ROOT "%s", path));
    TRY(add_check(a, job, parcel));
    STRLIST_ADD(a, &parcel->argv, "-c", "-o", str_printf(a, PARCEL_ROOT "%s", line.output));
    return NULL;
}

static struct error *pack_text(struct arena *a, const struct attempt *attempt,
                               struct parcel *parcel) {
    const struct job *job = attempt->job;
    const char *input = job_path(a, job, job->plan.steps.items[0].output);
    struct strbuf text = {0};
    TRY(fs_read(a, input, &text.data, &text.size));
    cache_entry_add(a, &parcel->inputs, input, text.data, text.size);
    for (size_t i = 0; i < attempt->command.argv.count; i++) {
        const char *word = attempt->command.argv.items[i];
        strlist_addf(a, &parcel->argv, "%s%s",
                     path_below(word, job->scratch.path) ? PARCEL_ROOT : "", word);
    }
    return name_working_folder(a, attempt, parcel);
}

struct error *host_step_pack(struct arena *a, const struct attempt *attempt,
                             struct parcel *parcel) {
    return starts_from_text(attempt->job, attempt->step) ? pack_text(a, attempt, parcel)
                                                         : pack_source(a, attempt, parcel);
}
