#include "compile/launcher/disguise.h"

#include "compile/markers.h"
#include "engine/path_map.h"

#include <stdlib.h>
#include <string.h>

#define DISGUISED_SCRATCH DISGUISE_DIR "/scratch~"

/* The last character keeps one folder from being the start of another. */
static const char *disguised_root(struct arena *a, const struct path_root *root) {
    return str_printf(a, DISGUISE_DIR "/%.*s~", (int)strlen(root->token) - 2, root->token + 1);
}

const char *disguise_paths(struct arena *a, const struct job *job, const char *text) {
    const struct session *session = job->session;
    text = path_map_hide(a, &session->paths,
                         str_replace(a, text, job->scratch.path, DISGUISED_SCRATCH));
    for (size_t i = 0; i < session->paths.count; i++)
        text = str_replace(a, text, session->paths.items[i].token,
                           disguised_root(a, &session->paths.items[i]));
    return text;
}

static const char *escaped(struct arena *a, const char *path) {
    path = str_replace(a, str_replace(a, path, "\\", "\\\\"), "\"", "\\\"");
    return str_replace(a, path, "\n", "\\n");
}

static const char *disguised_name(struct arena *a, const struct job *job,
                                  const struct marker *marker, bool anchors) {
    const char *path = marker_path(a, marker);
    if (anchors && *path != '<' && !marker->is_working_folder)
        path = fs_absolute(a, path);
    return str_printf(a, "\"%s\"", escaped(a, disguise_paths(a, job, path)));
}

struct strbuf disguise_markers(struct arena *a, const struct job *job, const char *text,
                               size_t size, bool anchors) {
    struct strbuf out = {0};
    struct marker marker;
    struct map names = {0};
    const char *done = text;
    for (const char *at = text; (at = marker_next(at, &marker)); at = done) {
        struct map_entry *name = map_insert(a, &names, marker.quoted, marker.quoted_size);
        if (!name->value)
            name->value = (void *)disguised_name(a, job, &marker, anchors);
        strbuf_add_bytes(a, &out, done, (size_t)(marker.quoted - done));
        strbuf_add(a, &out, name->value);
        done = marker.quoted + marker.quoted_size;
    }
    strbuf_add_bytes(a, &out, done, size - (size_t)(done - text));
    return out;
}

struct strbuf disguise_name_working_folder(struct arena *a, const struct strbuf *text) {
    const char *end = strchr(text->data, '\n');
    struct marker marker;
    struct strbuf out = {0};
    if (!end || (marker_read(end + 1, &marker) && marker.is_working_folder))
        return *text;
    size_t first_size = (size_t)(end + 1 - text->data);
    strbuf_add_bytes(a, &out, text->data, first_size);
    strbuf_addf(a, &out, "# 1 \"%s//\"\n", escaped(a, os_cwd(a)));
    strbuf_add_bytes(a, &out, text->data, text->size); /* its first marker ends ours */
    return out;
}

static int by_path(const void *left, const void *right) {
    return strcmp(((const struct path_root *)left)->path, ((const struct path_root *)right)->path);
}

/* Only those in use, and sorted: the session's own order depends on the real folders. */
void disguise_add_flags(struct arena *a, const struct job *job, const char *text,
                        struct strlist *flags) {
    struct path_map used = {0};
    for (size_t i = 0; i < job->session->paths.count; i++) {
        const struct path_root *root = &job->session->paths.items[i];
        const char *path = disguised_root(a, root);
        if (!root->is_alias && strstr(text, path))
            *VEC_ADD(a, &used) = (struct path_root){path, root->name};
    }
    if (used.count)
        qsort(used.items, used.count, sizeof *used.items, by_path);
    path_map_add_flags(a, &used, flags);
    strlist_add(a, flags, "-fdebug-prefix-map=" DISGUISED_SCRATCH "=scratch");
}

static const char *put_back(struct arena *a, const char *text, const char *disguised,
                            const char *real, bool in_literals) {
    if (!strstr(text, disguised))
        return text;
    return str_replace(a, text, disguised, in_literals ? escaped(a, real) : real);
}

const char *disguise_undo(struct arena *a, const struct job *job, const char *text,
                          bool in_literals) {
    for (size_t i = 0; i < job->session->paths.count; i++) {
        const struct path_root *root = &job->session->paths.items[i];
        if (!root->is_alias)
            text = put_back(a, text, disguised_root(a, root), root->path, in_literals);
    }
    return put_back(a, text, DISGUISED_SCRATCH, job->scratch.path, in_literals);
}
