#include "driver/written.h"

#include "base/fs.h"
#include "base/path.h"
#include "driver/stamp.h"
#include "project/file_rules.h"

#include <string.h>

/* Then `DIGEST PATH`, a line each. */
#define RECORD_HEADING "warpwheel written 1\n"
#define NO_CONTENT "absent"

struct survey {
    struct arena *arena;
    const char *dir;
    const struct strlist *ignored;
};

static bool is_no_input(void *context, const char *relative, bool is_dir) {
    static const char *const names[] = {".git",  ".*_cache",  ".warpwheel*", "__pycache__",
                                        "*.log", "nohup.out", NULL};
    const struct survey *survey = context;
    const char *path = path_join(survey->arena, survey->dir, relative);
    return path_matches_any(names, path_base(relative)) ||
           (is_dir &&
            (strlist_has(survey->ignored, path) || folder_is_generated(survey->arena, path)));
}

static char *stamp_of(struct arena *a, const char *path) {
    struct hasher stamp;
    stamp_start(&stamp);
    stamp_add_file(&stamp, path);
    return str_dup(a, stamp_finish(a, &stamp));
}

struct map written_survey(struct arena *a, const struct strlist *dirs,
                          const struct strlist *ignored) {
    struct map stamps = {0};
    for (size_t i = 0; i < dirs->count; i++) {
        struct strlist files = {0};
        struct survey survey = {a, dirs->items[i], ignored};
        (void)fs_walk(a, survey.dir, is_no_input, &survey, &files); /* it need not exist yet */
        for (size_t j = 0; j < files.count; j++) {
            const char *path = path_join(a, survey.dir, files.items[j]);
            map_put(a, &stamps, path, stamp_of(a, path));
        }
    }
    return stamps;
}

static char *content_of(struct arena *a, const char *path) {
    struct arena scratch = {0};
    struct digest digest;
    bool is_read = !hash_file(&scratch, path, &digest);
    arena_free(&scratch);
    return is_read ? digest_hex(a, &digest) : str_dup(a, NO_CONTENT);
}

static void note(struct arena *a, struct map *files, const char *path) {
    if (!map_has(files, path))
        map_put(a, files, path, content_of(a, path));
}

static void note_differing(struct arena *a, const struct map *survey, const struct map *other,
                           struct map *files) {
    for (size_t i = 0; i < survey->count; i++)
        if (!str_eq(survey->items[i].value, map_get(other, survey->items[i].key)))
            note(a, files, survey->items[i].key);
}

struct map written_between(struct arena *a, const struct map *before, const struct map *after,
                           const struct map *earlier) {
    struct map files = {0};
    note_differing(a, after, before, &files);
    note_differing(a, before, after, &files);
    for (size_t i = 0; i < earlier->count; i++)
        if (map_has(after, earlier->items[i].key))
            note(a, &files, earlier->items[i].key);
    return files;
}

struct map written_load(struct arena *a, const char *record) {
    const char *text = fs_try_read(a, record);
    const char *listed = text ? str_after(text, RECORD_HEADING) : NULL;
    struct strlist lines = str_split(a, listed ? listed : "", "\n");
    struct map files = {0};
    for (size_t i = 0; i < lines.count; i++) {
        const char *line = lines.items[i], *gap = strchr(line, ' ');
        if (gap)
            map_put(a, &files, gap + 1, str_slice(a, line, (size_t)(gap - line)));
    }
    return files;
}

struct error *written_save(struct arena *a, const char *record, const struct map *files) {
    struct strbuf text = {0};
    strbuf_add(a, &text, RECORD_HEADING);
    for (size_t i = 0; i < files->count; i++)
        strbuf_addf(a, &text, "%s %s\n", (const char *)files->items[i].value, files->items[i].key);
    return fs_write(a, record, text.data, text.size);
}

const char *written_find_changed(struct arena *a, const struct map *files) {
    for (size_t i = 0; i < files->count; i++)
        if (!str_eq(files->items[i].value, content_of(a, files->items[i].key)))
            return files->items[i].key;
    return NULL;
}

const char *written_find_clash(const struct map *ours, const struct map *theirs) {
    for (size_t i = 0; i < ours->count; i++) {
        const char *content = map_get(theirs, ours->items[i].key);
        if (content && !str_eq(content, ours->items[i].value))
            return ours->items[i].key;
    }
    return NULL;
}

const char *written_stamp(struct arena *a, const struct map *files) {
    struct hasher stamp;
    stamp_start(&stamp);
    for (size_t i = 0; i < files->count; i++)
        stamp_add_file(&stamp, files->items[i].key);
    return stamp_finish(a, &stamp);
}
