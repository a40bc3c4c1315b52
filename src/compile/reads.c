#include "compile/reads.h"

#include "base/fs.h"
#include "base/path.h"
#include "base/run.h"
#include "compile/amend.h"
#include "compile/command_line.h"
#include "compile/link.h"

#define UNKNOWN "?"

const char *reads_path(struct arena *a, const struct session *session) {
    return path_join(a, session->dir, "reads");
}

static bool is_wanted(struct arena *a, const struct session *session) {
    return session->dir && fs_exists(reads_path(a, session));
}

struct error *reads_begin(struct arena *a, const struct session *session) {
    return fs_write_text(a, reads_path(a, session), "");
}

bool reads_end(struct arena *a, const struct session *session, struct strlist *paths) {
    const char *text = fs_try_read(a, reads_path(a, session));
    struct strlist lines = str_split(a, text ? text : UNKNOWN, "\n");
    struct map seen = {0};
    os_remove(reads_path(a, session));
    for (size_t i = 0; i < lines.count; i++)
        if (map_add(a, &seen, lines.items[i]))
            strlist_add(a, paths, lines.items[i]);
    return !map_has(&seen, UNKNOWN);
}

/* A list that lacks a line would vouch for too much, so it goes. */
static void append(struct arena *a, const struct session *session, const char *text, size_t size) {
    if (failed(fs_append(a, reads_path(a, session), text, size)))
        os_remove(reads_path(a, session));
}

void reads_note_unknown(struct arena *a, const struct session *session) {
    if (is_wanted(a, session))
        append(a, session, UNKNOWN "\n", sizeof UNKNOWN);
}

void reads_note_uncached(struct arena *a, const struct session *session,
                         const struct strlist *argv) {
    if (!is_wanted(a, session) || command_is_probe(a, os_cwd(a), argv))
        return;
    for (size_t i = 1; i < argv->count; i++)
        if (command_word_is_source(argv->items[i]) ||
            str_in(path_extension(argv->items[i]), ARGV(".s", ".S", ".sx")))
            reads_note_unknown(a, session);
}

void reads_note_compile(struct arena *a, const struct session *session, const struct memo *inputs,
                        bool reads_more) {
    if (!is_wanted(a, session))
        return;
    const char *cwd = os_cwd(a);
    struct strbuf lines = {0};
    if (reads_more)
        strbuf_add(a, &lines, UNKNOWN "\n");
    /* `..` stays, as it may follow a link. */
    for (size_t i = 0; i < inputs->count; i++)
        if (inputs->items[i].kind != WATCH_FACT && !fs_is_dir(inputs->items[i].name))
            strbuf_addf(a, &lines, "%s\n", path_join(a, cwd, inputs->items[i].name));
    append(a, session, strbuf_text(&lines), lines.size);
}

void reads_note_link(struct arena *a, const struct session *session, const struct strlist *argv) {
    if (!is_wanted(a, session))
        return;
    const char *compiler = command_family(argv->items[0]) == FAMILY_GNU ? argv->items[0] : NULL;
    struct strlist paths = link_inputs(a, session, compiler, os_cwd(a), argv);
    struct strbuf lines = {0};
    for (size_t i = 0; i < paths.count; i++)
        strbuf_addf(a, &lines, "%s\n", paths.items[i]);
    append(a, session, strbuf_text(&lines), lines.size);
}
