/* Runs the commands of `before`, and keeps what one cell's commands wrote out of another cell's
 * build and test.
 *
 * Cells run `before` one at a time, under one lock. A cell keeps that lock to its end if it wrote a
 * file that another cell wants with other content. The first of two such cells cannot know that
 * yet, so each looks at its files again afterwards, and repeats its work if they were written to.
 */
#include "release/matrix/internal.h"

#include "base/dirs.h"
#include "base/fs.h"
#include "base/path.h"
#include "base/report.h"
#include "base/run.h"
#include "driver/watch.h"

#include <ctype.h>
#include <string.h>

/* The size of the `{name}` or `{{name}}` that starts here, or 0. */
static size_t braces_size(const char *at) {
    size_t depth = at[0] != '{' ? 0 : at[1] == '{' ? 2 : 1, size = depth;
    while (depth && (isalnum((unsigned char)at[size]) || (at[size] && strchr("_-.", at[size]))))
        size++;
    return depth && strspn(at + size, "}") >= depth ? size + depth : 0;
}

/* As one word for the shell, inside whichever quotes are open. */
static void add_value(struct arena *a, struct strbuf *line, char quote, const char *value) {
    if (quote)
        strbuf_addf(a, line, "%c%s%c", quote, shell_quote(a, value), quote);
    else
        strbuf_add(a, line, shell_quote(a, value));
}

static bool is_shell_syntax(char c, char quote) {
    return quote == '"' ? c == '$' || c == '`' : !quote && strchr("|&;<>()$`*?[~#\n", c);
}

static bool starts_with_assignment(const char *text) {
    text += strspn(text, " \t\n");
    return text[strcspn(text, "= \t{")] == '=';
}

/* A plain command becomes its words, and one with a shell's syntax becomes `sh -c TEXT`. Either
 * way, a placeholder's value stays text. `argv` stays empty if one names something absent. */
static struct error *before_argv(struct arena *a, const struct scope *scope, const char *command,
                                 struct strlist *argv) {
    struct strbuf line = {0};
    bool needs_shell = starts_with_assignment(command);
    char quote = 0;
    for (const char *at = command; *at;) {
        size_t size = at > command && at[-1] == '$' ? 0 : braces_size(at);
        const char *value = NULL;
        if (size) {
            TRY(placeholders_expand(a, scope, str_slice(a, at, size), &value));
            if (!value)
                return NULL;
            add_value(a, &line, quote, value);
        } else {
            size = *at == '\\' && at[1] && quote != '\'' ? 2 : 1;
            needs_shell |= is_shell_syntax(*at, quote);
            if (*at == quote)
                quote = 0;
            else if (!quote && (*at == '\'' || *at == '"'))
                quote = *at;
            strbuf_add_bytes(a, &line, at, size);
        }
        at += size;
    }
    if (needs_shell)
        STRLIST_ADD(a, argv, "sh", "-ec", strbuf_text(&line));
    else if (!shell_split(a, strbuf_text(&line), argv))
        return error_usage(a, "it has an unclosed quote");
    return NULL;
}

static struct error *run_one(struct arena *a, const struct scope *scope, const char *text,
                             const char *dir) {
    struct os_command command = {.cwd = dir};
    TRY(before_argv(a, scope, text, &command.argv));
    if (!command.argv.count) {
        report_note("not running `%s`, which names something that this cell lacks, such as "
                    "`{cuda.major}` without CUDA",
                    text);
        return NULL;
    }
    report_status("Running", "%s", shell_join(a, &command.argv));
    return run_visibly(a, &command);
}

/* Runs them in `dir`, up to the first that fails. */
static struct error *before_run(struct arena *a, const struct scope *scope,
                                const struct strlist *commands, const char *dir) {
    for (size_t i = 0; i < commands->count; i++)
        TRY(error_wrap(a, run_one(a, scope, commands->items[i], dir),
                       "the `before` command `%s` failed", str_trim(a, commands->items[i])));
    return NULL;
}

/* File times move in ticks, and two writes within one would look like the same. */
#define TICK_SECONDS 0.02

static const char *record_of(struct arena *a, const struct before_state *state,
                             const struct planned_cell *cell) {
    return str_printf(a, "%s/%s/before.memo", state->shared->build_dir, cell->name);
}

static void watch(struct arena *a, struct strlist *dirs, const char *dir) {
    if (!dirs->count || !path_below(dir, dirs->items[0]))
        strlist_add_unique(a, dirs, dir);
}

static struct memo survey(struct arena *a, const struct before_state *state) {
    struct strlist dirs = {0}, ignored = {0};
    watch(a, &dirs, state->plan->root->dir);
    watch(a, &dirs, state->cell->member->project.dir);
    /* Even those in the project, as they may lie in a folder that is ignored. */
    strlist_extend_unique(a, &dirs, &state->link_dirs);
    strlist_extend(a, &ignored, &state->shared->outputs);
    STRLIST_ADD(a, &ignored, fs_absolute(a, dirs_home(a)), fs_absolute(a, dirs_cache(a)),
                fs_absolute(a, os_temp_dir()));
    return generated_survey(a, &dirs, &ignored);
}

static struct error *run_and_record(struct arena *a, struct before_state *state) {
    const struct matrix_settings *matrix = &state->cell->matrix;
    struct memo before = survey(a, state);
    os_sleep(TICK_SECONDS);
    struct error *err = before_run(a, state->scope, &matrix->before, matrix->before_dir);
    struct memo after = survey(a, state);
    state->generated = generated_between(a, &before, &after, &state->generated);
    struct error *unsaved = generated_save(a, &state->generated, record_of(a, state, state->cell));
    return err ? err : unsaved;
}

static bool has_changed(struct arena *a, struct memo *files) {
    const char *why = memo_compare(a, &(struct memo){0}, files);
    if (why)
        report_detail("since `before` ran, %s", why);
    return why != NULL;
}

/* Runs with other build folders may share the checkout, as the groups on a cluster do. The cells of
 * one run need not share this folder, since some may be in containers. */
static const char *checkout_lock_path(struct arena *a, const struct before_state *state) {
    const char *dir = state->plan->root->dir;
    struct digest name = hash_bytes(dir, strlen(dir));
    return str_printf(a, "%s/locks/before-%.16s", dirs_home(a), digest_hex(a, &name));
}

static struct error *lock_and_provide(struct arena *a, struct before_state *state, bool have_run) {
    TRY(lock_take(a, path_join(a, state->shared->build_dir, "before.lock"), "the `before` commands",
                  &state->lock));
    /* A folder that cannot be written to is not shared with any other run of ours. */
    (void)lock_take(a, checkout_lock_path(a, state), "the `before` commands",
                    &state->checkout_lock);
    memo_load(a, record_of(a, state, state->cell), &state->generated);
    if (!have_run || has_changed(a, &state->generated))
        TRY(run_and_record(a, state));
    state->identities = memo_begin();
    for (size_t i = 0; i < state->generated.count; i++)
        memo_watch(a, &state->identities, WATCH_IDENTITY, state->generated.items[i].name);
    memo_observe(a, &state->identities);
    return NULL;
}

/* A file that another cell's commands write with other contents, or NULL. The records outlast a
 * run, so the next one knows from its start. */
static const char *find_contested_file(struct arena *a, const struct before_state *state) {
    for (size_t i = 0; i < state->plan->cells.count; i++) {
        struct memo theirs = {0};
        memo_load(a, record_of(a, state, state->plan->cells.items[i]), &theirs);
        for (size_t j = 0; j < theirs.count; j++) {
            const struct watch *ours =
                memo_find(&state->generated, WATCH_FILE, theirs.items[j].name);
            if (ours && !str_eq(ours->state, theirs.items[j].state))
                return ours->name;
        }
    }
    return NULL;
}

struct error *before_begin(struct arena *a, struct before_state *state, bool have_run) {
    if (!state->cell->matrix.before.count)
        return NULL;
    TRY(lock_and_provide(a, state, have_run));
    const char *contested = find_contested_file(a, state);
    if (contested)
        report_warning("cells run one at a time, as `before` writes `%s` differently for each; "
                       "a path with a placeholder such as `{cuda.major}` lets them run together",
                       contested);
    else
        before_end(state);
    return NULL;
}

bool before_was_overwritten(struct arena *a, struct before_state *state) {
    return !state->lock.is_open &&
           (has_changed(a, &state->identities) || has_changed(a, &state->generated));
}

struct error *before_begin_alone(struct arena *a, struct before_state *state) {
    report_status("Repeating", "the work, as a file that `before` wrote was written to meanwhile");
    return lock_and_provide(a, state, true);
}

void before_end(struct before_state *state) {
    os_close(&state->checkout_lock);
    os_close(&state->lock);
}
