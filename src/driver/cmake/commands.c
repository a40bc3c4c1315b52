/* What a step's links and custom commands may read. CMake knows only what the project declares, so
 * this goes by the words of each command as well. */
#include "driver/cmake/run.h"

#include "base/fs.h"
#include "base/path.h"
#include "base/run.h"
#include "compile/link_inputs.h"
#include "driver/stamp.h"
#include "project/file_rules.h"

#include <string.h>

struct stamper {
    struct arena *a;
    const struct step_run *run;
    struct map *known; /* from a path, or from a folder with a mark, to its stamp */
    struct hasher stamp;
};

static const char *whole_path(struct arena *a, const struct step_run *run, const char *word) {
    return path_normalize(a, path_join(a, run->dir, word));
}

static const char *stamp_outside_file(struct stamper *s, const char *path) {
    const char *known = map_get(s->known, path);
    if (known)
        return known;
    struct hasher stamp;
    stamp_start(&stamp);
    hasher_add_field(&stamp, path);
    if (step_owns(s->run, path_normalize(s->a, path)))
        stamp_add_contents(s->a, &stamp, path);
    else
        stamp_add_file(&stamp, path);
    known = stamp_finish(s->a, &stamp);
    map_put(s->a, s->known, path, (void *)known);
    return known;
}

/* In the build folder, a file keeps its time only if it keeps its bytes. */
static void add_built_file(struct stamper *s, const char *path) {
    struct os_stat file = os_stat(path);
    const uint64_t facts[] = {file.kind, file.size, (uint64_t)file.modified_ns};
    hasher_add(&s->stamp, facts, sizeof facts);
}

static void add_file(struct stamper *s, const char *path) {
    if (path_below(path_normalize(s->a, path), s->run->cell->dir))
        add_built_file(s, path);
    else
        hasher_add_field(&s->stamp, stamp_outside_file(s, path));
}

static void add_folder(struct stamper *s, const char *dir, bool headers_only) {
    const char *key = str_printf(s->a, "%d %s", headers_only, dir);
    if (!map_has(s->known, key)) {
        struct strlist names = step_sources(s->a, s->run, dir);
        struct hasher stamp;
        stamp_start(&stamp);
        for (size_t i = 0; i < names.count; i++)
            if (!headers_only || file_is_header(names.items[i]))
                hasher_add_field(&stamp,
                                 stamp_outside_file(s, path_join(s->a, dir, names.items[i])));
        map_put(s->a, s->known, key, (void *)stamp_finish(s->a, &stamp));
    }
    hasher_add_field(&s->stamp, map_get(s->known, key));
}

/* A command may read all of a folder that it is given, a script may load its neighbours, and a
 * source may include any header. */
static void add_surroundings(struct stamper *s, const char *word) {
    const char *start = *word == '-' ? strchr(word, '/') : word;
    if (!start || !path_is_absolute(start))
        return;
    const char *path = path_normalize(s->a, start);
    enum language language;
    if (!step_owns(s->run, path))
        return;
    if (fs_is_dir(path))
        add_folder(s, path, false);
    else if (str_in(path_extension(path), ARGV(".py", ".sh", ".cmake")))
        add_folder(s, path_dir(s->a, path), false);
    else if (language_of(path, &language))
        add_folder(s, s->run->cell->project->dir, true);
}

/* With the pieces of each word that is a line for a shell in turn. */
static void add_words(struct arena *a, const char *text, struct strlist *words) {
    struct strlist outer = {0};
    flags_split(a, text, &outer);
    strlist_extend(a, words, &outer);
    for (size_t i = 0; i < outer.count; i++) {
        struct strlist pieces = str_split(a, outer.items[i], " \"'<;");
        if (strpbrk(outer.items[i], " <;"))
            strlist_extend(a, words, &pieces);
    }
}

static const char *stamp_edge(struct stamper *s, const struct cmake_edge *edge) {
    struct arena *a = s->a;
    struct strlist words = {0};
    /* ExternalProject's patches seldom apply twice, so they do not run on a mere doubt. */
    bool may_repeat = !str_ends(edge->outputs.items[0], "-patch");
    stamp_start(&s->stamp);
    for (size_t i = 0; i < edge->outputs.count; i++)
        add_built_file(s, whole_path(a, s->run, edge->outputs.items[i]));
    for (size_t i = 0; i < edge->inputs.count; i++) {
        add_file(s, whole_path(a, s->run, edge->inputs.items[i]));
        if (str_eq(edge->rule, "CUSTOM_COMMAND"))
            add_surroundings(s, edge->inputs.items[i]);
    }
    for (size_t i = 0; i < edge->variables.count; i++) {
        const struct map_entry *variable = &edge->variables.items[i];
        size_t first = words.count;
        add_words(a, variable->value, &words);
        if (may_repeat && str_in(variable->key, ARGV("COMMAND", "PRE_LINK", "POST_BUILD")))
            for (size_t j = first; j < words.count; j++)
                add_surroundings(s, words.items[j]);
    }
    struct strlist paths = link_inputs(a, s->run->dir, &words);
    for (size_t i = 0; i < paths.count; i++)
        add_file(s, paths.items[i]);
    return stamp_finish(a, &s->stamp);
}

struct map commands_stamp(struct arena *a, const struct step_run *run, struct map *known) {
    struct stamper stamper = {a, run, known};
    struct map stamps = {0};
    for (size_t i = 0; i < run->edges.count; i++) {
        const struct cmake_edge *edge = &run->edges.items[i];
        const char *stamp = cmake_edge_compiles(edge) ? NULL : stamp_edge(&stamper, edge);
        map_put(a, &stamps, edge->outputs.items[0], (void *)stamp);
    }
    return stamps;
}

void commands_add_library_dirs(struct arena *a, const struct step_run *run, struct strlist *dirs) {
    for (size_t i = 0; i < run->edges.count; i++) {
        const char *libraries = map_get(&run->edges.items[i].variables, "LINK_LIBRARIES");
        struct strlist words = {0};
        if (!libraries || !flags_split(a, libraries, &words))
            continue;
        for (size_t j = 0; j < words.count; j++) {
            const char *word = words.items[j], *dir = path_dir(a, whole_path(a, run, word));
            if (*word != '-' && strstr(path_base(word), os_is_windows() ? ".lib" : ".so") &&
                !str_eq(path_base(dir), "stubs"))
                strlist_add_unique(a, dirs, dir);
        }
    }
}
