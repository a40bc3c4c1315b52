#include "compile/session.h"

#include "base/fs.h"
#include "base/path.h"
#include "compile/amend.h"
#include "compile/journal.h"
#include "compile/launcher/launcher.h"
#include "compile/store.h"

#include <inttypes.h>

/* One setting a line, as paths need not be UTF-8. */
#define SETTINGS_HEADING "warpwheel session 2"
#define SCRATCH_NAME "scratch"

enum { FIXED_LINES = 3, LINES_OF_A_ROOT = 4 };

static const char *settings_path(struct arena *a, const char *dir) {
    return path_join(a, dir, "settings");
}

struct error *session_begin(struct arena *a, struct session *session, const char *dir,
                            struct strlist *env) {
    struct strbuf text = {0};
    uint64_t cap;
    TRY(store_size_cap(a, &cap));
    session->dir = fs_absolute(a, dir);
    strbuf_addf(a, &text, SETTINGS_HEADING "\n%d %d %d %d %u %" PRIu64 "\n%s\n", session->no_cache,
                session->no_narrow, session->verify, session->verbose, session->jobs,
                session->memory, session->named_archs ? session->named_archs : "");
    for (size_t i = 0; i < session->roots.count; i++) {
        const struct path_root *root = &session->roots.items[i];
        strbuf_addf(a, &text, "%s\n%s\n%s\n%d\n", root->path, root->name, root->token,
                    root->is_alias);
    }
    TRY(fs_write_if_changed(a, settings_path(a, session->dir), text.data, text.size));
    TRY(fs_remove_tree(a, path_join(a, session->dir, SCRATCH_NAME)));
    TRY(amend_prepare(a, session));
    journal_clear(a, session);
    launcher_begin(a, session, env);
    strlist_addf(a, env, SESSION_VARIABLE "=%s", session->dir);
    return NULL;
}

static bool read_switches(struct arena *a, const char *line, struct session *session) {
    struct strlist words = str_split(a, line, " ");
    uint64_t values[6];
    for (size_t i = 0; i < ARRAY_LEN(values); i++)
        if (words.count != ARRAY_LEN(values) || !str_to_u64(words.items[i], &values[i]))
            return false;
    *session = (struct session){session->dir, values[0],           values[1], values[2],
                                values[3],    (unsigned)values[4], values[5]};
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
        *VEC_ADD(a, &session->roots) =
            (struct path_root){line[0], line[1], line[2], str_eq(line[3], "1")};
    return NULL;
}

const char *session_scratch(struct arena *a, const struct session *session) {
    return session->dir ? path_join(a, session->dir, SCRATCH_NAME) : NULL;
}
