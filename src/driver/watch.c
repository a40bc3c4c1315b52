#include "driver/watch.h"

#include "base/fs.h"
#include "base/path.h"
#include "base/run.h"
#include "project/checkout.h"
#include "project/file_rules.h"

struct walk {
    struct arena *arena;
    const char *dir;
    const struct strlist *skipped_dirs;
    const char *const *skipped_names;
};

static bool is_skipped(void *context, const char *relative, bool is_dir) {
    const struct walk *walk = context;
    const char *path = path_join(walk->arena, walk->dir, relative), *name = path_base(relative);
    return path_matches_any(ARGV(".git", ".*_cache", ".warpwheel*", "__pycache__"), name) ||
           path_matches_any(walk->skipped_names, name) ||
           (is_dir &&
            (strlist_has(walk->skipped_dirs, path) || folder_is_generated(walk->arena, path)));
}

static struct strlist list_files(struct arena *a, struct memo *memo, const char *dir,
                                 struct walk *walk) {
    struct strlist files = {0};
    if (failed(fs_walk(a, dir, walk ? is_skipped : NULL, walk, &files)))
        memo->doubt = str_printf(a, "`%s` cannot be listed", dir);
    return files;
}

struct strlist watch_list_sources(struct arena *a, struct memo *memo, const char *dir,
                                  const struct strlist *outputs) {
    return list_files(a, memo, dir, &(struct walk){a, dir, outputs, ARGV("*.whl")});
}

static void note_files(struct arena *a, struct memo *memo, const char *dir, struct strlist names) {
    for (size_t i = 0; i < names.count; i++)
        memo_note_file(a, memo, names.items[i], path_join(a, dir, names.items[i]));
}

void watch_sources(struct arena *a, struct memo *memo, const char *dir,
                   const struct strlist *outputs) {
    note_files(a, memo, dir, watch_list_sources(a, memo, dir, outputs));
}

void watch_contents(struct arena *a, struct memo *memo, const char *path) {
    if (fs_is_dir(path))
        note_files(a, memo, path, list_files(a, memo, path, NULL));
    else
        memo_note_file(a, memo, path_base(path), path);
}

void watch_history(struct arena *a, struct memo *memo, const char *dir) {
    const char *refs = "";
    if (repository_top(a, dir))
        (void)run_argv(a, ARGV("git", "-C", dir, "show-ref", "--head", "--tags"), &refs);
    memo_note(a, memo, "git's commit or a tag", refs);
}

void watch_offered_wheels(struct arena *a, struct memo *memo, const struct build_request *request) {
    for (size_t i = 0; i < request->fresh_wheels.count; i++)
        watch_contents(a, memo, request->fresh_wheels.items[i]);
    for (size_t i = 0; i < request->find_links.count; i++)
        watch_contents(a, memo, request->find_links.items[i]);
}

struct memo generated_survey(struct arena *a, const struct strlist *dirs,
                             const struct strlist *ignored) {
    struct memo survey = memo_begin();
    for (size_t i = 0; i < dirs->count; i++) {
        const char *dir = dirs->items[i];
        struct strlist files = list_files(
            a, &survey, dir, &(struct walk){a, dir, ignored, ARGV("*.log", "nohup.out")});
        for (size_t j = 0; j < files.count; j++)
            memo_watch(a, &survey, WATCH_IDENTITY, path_join(a, dir, files.items[j]));
    }
    memo_observe(a, &survey);
    return survey;
}

static void add_differing(struct arena *a, const struct memo *survey, const struct memo *other,
                          struct memo *generated) {
    for (size_t i = 0; i < survey->count; i++) {
        const struct watch *file = &survey->items[i];
        const struct watch *same = memo_find(other, file->kind, file->name);
        if (!same || !str_eq(same->state, file->state))
            memo_watch(a, generated, WATCH_FILE, file->name);
    }
}

struct memo generated_between(struct arena *a, const struct memo *before, const struct memo *after,
                              const struct memo *earlier) {
    struct memo generated = memo_begin();
    add_differing(a, after, before, &generated);
    add_differing(a, before, after, &generated);
    for (size_t i = 0; i < earlier->count; i++)
        if (memo_find(after, WATCH_IDENTITY, earlier->items[i].name))
            memo_watch(a, &generated, WATCH_FILE, earlier->items[i].name);
    memo_observe(a, &generated);
    return generated;
}

struct error *generated_save(struct arena *a, const struct memo *generated, const char *path) {
    struct strbuf text = memo_encode(a, generated);
    return fs_write(a, path, text.data, text.size);
}
