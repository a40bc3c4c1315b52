#include "compile/session.h"

#include "base/fs.h"
#include "base/path.h"
#include "base/run.h"
#include "base/variables.h"
#include "compile/amend.h"
#include "compile/journal.h"
#include "compile/launcher/launcher.h"
#include "compile/remote/remote.h"
#include "engine/cache.h"

#include <inttypes.h>
#include <string.h>

/* One setting a line, as paths need not be UTF-8. */
#define SETTINGS_HEADING "warpwheel session 3"
#define SCRATCH_NAME "scratch"

enum { FIXED_LINES = 3, LINES_OF_A_ROOT = 4 };

#define SWITCH_OFFSET(field, ...) offsetof(struct session, field),
static const size_t switch_offsets[] = {offsetof(struct session, verbose),
                                        COMPILE_SWITCHES(SWITCH_OFFSET)};

static const char *settings_path(struct arena *a, const char *dir) {
    return path_join(a, dir, "settings");
}

static struct strbuf settings_text(struct arena *a, const struct session *session) {
    struct strbuf text = {0};
    strbuf_addf(a, &text, SETTINGS_HEADING "\n");
    for (size_t i = 0; i < ARRAY_LEN(switch_offsets); i++)
        strbuf_addf(a, &text, "%d", *(const bool *)((const char *)session + switch_offsets[i]));
    strbuf_addf(a, &text, " %u %" PRIu64 "\n%s\n", session->budget.jobs, session->budget.memory,
                session->named_archs ? session->named_archs : "");
    for (size_t i = 0; i < session->paths.count; i++) {
        const struct path_root *root = &session->paths.items[i];
        strbuf_addf(a, &text, "%s\n%s\n%s\n%d\n", root->path, root->name, root->token,
                    root->is_alias);
    }
    return text;
}

/* Marks a standing session. It holds the variables that its architectures depend on, if they do. */
static const char *standing_path(struct arena *a, const char *dir) {
    return path_join(a, dir, "standing");
}

static const char *arch_variables(struct arena *a) {
    struct strlist settings = variable_settings(a, VAR_ARCHS);
    return strlist_join(a, &settings, "\n");
}

struct error *session_stand(struct arena *a, const struct session *session, const char *parent,
                            bool follows_variables, struct strlist *env) {
    struct strbuf text = settings_text(a, session);
    const char *variables = follows_variables ? arch_variables(a) : "";
    const char *both = str_printf(a, "%s%s", text.data, variables);
    struct digest digest = hash_bytes(both, strlen(both));
    const char *dir = str_printf(a, "%s/session-%.16s", parent, digest_hex(a, &digest));
    TRY(fs_write_if_changed(a, standing_path(a, dir), variables, strlen(variables)));
    TRY(fs_write_if_changed(a, settings_path(a, dir), text.data, text.size));
    strlist_addf(a, env, SESSION_VARIABLE "=%s", dir);
    return NULL;
}

static void detach_if_standing(struct arena *a, struct session *session) {
    const char *variables = fs_try_read(a, standing_path(a, session->dir));
    if (!variables)
        return;
    session->dir = session->budget.name = NULL;
    if (*variables && !str_eq(variables, arch_variables(a)))
        session->named_archs = NULL;
}

struct error *session_begin(struct arena *a, struct session *session, const char *dir,
                            struct strlist *env) {
    uint64_t cap;
    TRY(cache_size_cap(a, &cap));
    session->dir = session->budget.name = fs_absolute(a, dir);
    struct strbuf text = settings_text(a, session);
    TRY(fs_write_if_changed(a, settings_path(a, session->dir), text.data, text.size));
    TRY(fs_remove_tree(a, path_join(a, session->dir, SCRATCH_NAME)));
    TRY(amend_prepare(a, session));
    journal_clear(a, session);
    launcher_begin(a, session, env);
    strlist_addf(a, env, SESSION_VARIABLE "=%s", session->dir);
    return remote_begin(a, session, path_join(a, session->dir, "remote"), env);
}

static bool read_switches(struct arena *a, const char *line, struct session *session) {
    struct strlist words = str_split(a, line, " ");
    uint64_t jobs, memory;
    if (words.count != 3 || strlen(words.items[0]) > ARRAY_LEN(switch_offsets) ||
        !str_to_u64(words.items[1], &jobs) || !str_to_u64(words.items[2], &memory))
        return false;
    for (size_t i = 0; words.items[0][i]; i++)
        *(bool *)((char *)session + switch_offsets[i]) = words.items[0][i] == '1';
    session->budget = (struct budget){session->dir, (unsigned)jobs, memory};
    return true;
}

struct error *session_load(struct arena *a, struct session *session) {
    *session = (struct session){os_env(SESSION_VARIABLE)};
    if (!session->dir)
        return NULL;
    const char *text = fs_try_read(a, settings_path(a, session->dir));
    struct strlist lines = str_lines(a, text ? text : "");
    if (lines.count % LINES_OF_A_ROOT != FIXED_LINES || !str_eq(lines.items[0], SETTINGS_HEADING) ||
        !read_switches(a, lines.items[1], session))
        return error_hint(a,
                          error_usage(a, "`%s` names no build of this warpwheel: `%s`",
                                      SESSION_VARIABLE, session->dir),
                          "unset it; `warpwheel build` sets it for its own compiles");
    session->named_archs = *lines.items[2] ? lines.items[2] : NULL;
    for (const char **line = lines.items + FIXED_LINES; *line; line += LINES_OF_A_ROOT)
        *VEC_ADD(a, &session->paths) =
            (struct path_root){line[0], line[1], line[2], str_eq(line[3], "1")};
    detach_if_standing(a, session);
    return NULL;
}

const char *session_scratch(struct arena *a, const struct session *session) {
    return session->dir ? path_join(a, session->dir, SCRATCH_NAME) : NULL;
}

/* Projects share names such as `csrc/kernel.cu`; the order of a file's size tells most apart. */
static const char *history_key(struct arena *a, const struct session *session, const char *source,
                               const char *label) {
    unsigned magnitude = 0;
    for (uint64_t size = os_stat(source).size; size; size /= 4)
        magnitude++;
    return str_printf(a, "%s %u %s", path_map_name(a, &session->paths, source), magnitude, label);
}

void session_recall_seconds(struct arena *a, const struct session *session, const char *source,
                            double *seconds) {
    struct cost cost = {.seconds = *seconds};
    history_predict(history_key(a, session, source, "whole"), &cost);
    *seconds = cost.seconds;
}

double session_predict_seconds(struct arena *a, const struct session *session, const char *source) {
    bool is_for_gpu =
        str_eq(path_extension(source), ".cu") || str_eq(path_extension(source), ".hip");
    double least = is_for_gpu ? 20 : str_eq(path_extension(source), ".c") ? 0.1 : 5;
    double seconds = least * (1 + (double)os_stat(source).size / 20000);
    session_recall_seconds(a, session, source, &seconds);
    return seconds;
}

void session_remember_seconds(struct arena *a, const struct session *session, const char *source,
                              double seconds) {
    history_remember(history_key(a, session, source, "whole"), &(struct cost){.seconds = seconds});
}

struct run_request session_run_request(struct arena *a, const struct session *session,
                                       const char *source, const char *label,
                                       uint64_t first_guess) {
    return (struct run_request){&session->budget, source, history_key(a, session, source, label),
                                session_predict_seconds(a, session, source), first_guess};
}

/* A wrapper may read any variable. */
static const char *answer_path(struct arena *a, const struct session *session,
                               const struct os_command *command) {
    struct strlist words = os_environment(a);
    strlist_add(a, &words, os_cwd(a));
    strlist_extend(a, &words, &command->env);
    strlist_extend(a, &words, &command->argv);
    struct hasher hasher;
    hasher_start(&hasher);
    for (size_t i = 0; i < words.count; i++)
        hasher_add_field(&hasher, words.items[i]);
    struct digest key = hasher_finish(&hasher);
    return str_printf(a, "%s/answer-%.32s", session_scratch(a, session), digest_hex(a, &key));
}

void session_keep_answer(struct arena *a, const struct session *session,
                         const struct os_command *command, const char *answer) {
    if (session->dir)
        (void)fs_write_unflushed(a, answer_path(a, session, command), answer, strlen(answer));
}

struct error *session_ask(struct arena *a, const struct session *session,
                          const struct os_command *command, const char **answer) {
    const char *path = session->dir ? answer_path(a, session, command) : NULL;
    if (path && (*answer = fs_try_read(a, path)))
        return NULL;
    TRY(run_capture(a, command, answer));
    session_keep_answer(a, session, command, *answer);
    return NULL;
}
