#include "compile/reads.h"

#include "base/fs.h"
#include "base/path.h"

#define UNKNOWN "?"

static const char *list_path(struct arena *a, const struct session *session) {
    return path_join(a, session->dir, "reads");
}

static bool is_wanted(struct arena *a, const struct session *session) {
    return session->dir && fs_exists(list_path(a, session));
}

struct error *reads_begin(struct arena *a, const struct session *session) {
    return fs_write_text(a, list_path(a, session), "");
}

bool reads_end(struct arena *a, const struct session *session, struct strlist *paths) {
    const char *text = fs_try_read(a, list_path(a, session));
    struct strlist lines = str_split(a, text ? text : UNKNOWN, "\n");
    struct map seen = {0};
    os_remove(list_path(a, session));
    for (size_t i = 0; i < lines.count; i++)
        if (map_add(a, &seen, lines.items[i]))
            strlist_add(a, paths, lines.items[i]);
    return !map_has(&seen, UNKNOWN);
}

/* A list that lacks a line would vouch for too much, so it goes. */
static void append(struct arena *a, const struct session *session, const char *text, size_t size) {
    struct os_file file = {0};
    if (os_open(a, list_path(a, session), OS_APPEND, &file) || os_write(a, &file, text, size))
        os_remove(list_path(a, session));
    os_close(&file);
}

/* `..` stays, as it may follow a link. */
static void add_line(struct arena *a, struct strbuf *lines, const char *cwd, const char *path) {
    strbuf_addf(a, lines, "%s\n", path_join(a, cwd, path));
}

void reads_note_unknown(struct arena *a, const struct session *session) {
    if (is_wanted(a, session))
        append(a, session, UNKNOWN "\n", sizeof UNKNOWN);
}

void reads_note_compile(struct arena *a, const struct session *session,
                        const struct inputs *inputs) {
    if (!is_wanted(a, session))
        return;
    const char *cwd = os_cwd(a);
    struct strbuf lines = {0};
    if (inputs->embeds_files)
        strbuf_add(a, &lines, UNKNOWN "\n");
    for (size_t i = 0; i < inputs->count; i++)
        if (inputs->items[i].kind != INPUT_FOLDER)
            add_line(a, &lines, cwd, inputs->items[i].path);
    append(a, session, strbuf_text(&lines), lines.size);
}

static struct strlist values_of(struct arena *a, const struct strlist *argv, const char *option) {
    struct strlist values = {0};
    for (size_t i = 0; i < argv->count; i++) {
        const char *rest = str_after(argv->items[i], option);
        if (rest && (*rest || argv->items[i + 1]))
            strlist_add(a, &values, *rest ? rest : argv->items[i + 1]);
    }
    return values;
}

void reads_note_link(struct arena *a, const struct session *session, const struct strlist *argv) {
    if (!is_wanted(a, session))
        return;
    const char *cwd = os_cwd(a), *search = os_env("LIBRARY_PATH");
    struct strlist dirs = values_of(a, argv, "-L"), names = values_of(a, argv, "-l");
    struct strlist more = path_list_split(a, search ? search : "");
    struct strbuf lines = {0};
    strlist_extend(a, &dirs, &more);
    for (size_t i = 0; i < argv->count; i++) {
        struct strlist words = str_split(a, argv->items[i], ",=");
        strlist_add(a, &words, argv->items[i]);
        for (size_t j = 0; j < words.count; j++)
            if (fs_is_file(words.items[j]))
                add_line(a, &lines, cwd, words.items[j]);
    }
    for (size_t i = 0; i < dirs.count; i++)
        for (size_t j = 0; j < names.count; j++) {
            const char *dir = path_join(a, cwd, dirs.items[i]);
            add_line(a, &lines, dir, str_printf(a, "lib%s.a", names.items[j]));
            add_line(a, &lines, dir, str_printf(a, "lib%s.so", names.items[j]));
        }
    append(a, session, strbuf_text(&lines), lines.size);
}
