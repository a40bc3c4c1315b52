#include "driver/stamp.h"

#include "base/fs.h"
#include "base/path.h"
#include "base/run.h"
#include "base/variables.h"
#include "base/version.h"
#include "compile/link_inputs.h"
#include "engine/memo.h"
#include "project/checkout.h"
#include "project/file_rules.h"

#include <string.h>

void stamp_start(struct hasher *stamp) {
    hasher_start(stamp);
    hasher_add_field(stamp, "warpwheel stamp " WARPWHEEL_VERSION);
}

void stamp_add_words(struct hasher *stamp, const struct strlist *words) {
    hasher_add(stamp, &words->count, sizeof words->count);
    for (size_t i = 0; i < words->count; i++)
        hasher_add_field(stamp, words->items[i]);
}

void stamp_add_file(struct hasher *stamp, const char *path) {
    struct os_stat file = os_stat(path);
    const uint64_t facts[] = {file.kind, file.size, file.inode, (uint64_t)file.modified_ns,
                              (uint64_t)file.changed_ns};
    hasher_add_field(stamp, path);
    hasher_add(stamp, facts, sizeof facts);
}

void stamp_add_input(struct arena *a, struct hasher *stamp, const char *stage, const char *path) {
    struct digest digest;
    if (!path_below(path_normalize(a, path), stage) || hash_file(a, path, &digest)) {
        stamp_add_file(stamp, path);
        return;
    }
    hasher_add_field(stamp, os_stat(path).executable ? "executable" : "plain");
    hasher_add(stamp, &digest, sizeof digest);
}

void stamp_add_variables(struct hasher *stamp, const char *const *names) {
    for (; *names; names++)
        hasher_add_field(stamp, os_env(*names) ? os_env(*names) : "");
}

void stamp_add_environment(struct arena *a, struct hasher *stamp) {
    struct strlist all = os_environment(a);
    strlist_sort(&all);
    for (size_t i = 0; i < all.count; i++)
        if (!variable_has_role(all.items[i], VAR_TRANSIENT))
            hasher_add_field(stamp, all.items[i]);
}

static void add_content(struct hasher *stamp, const char *name, const char *path) {
    enum { LARGE = 1 << 20 };
    struct arena scratch = {0};
    struct os_stat file = os_stat(path);
    struct digest digest = {0};
    bool is_read =
        file.size < LARGE ? !hash_file(&scratch, path, &digest) : file_digest(path, &digest);
    const uint64_t facts[] = {file.size, file.executable, is_read};
    hasher_add_field(stamp, name);
    hasher_add(stamp, facts, sizeof facts);
    hasher_add(stamp, &digest, sizeof digest);
    arena_free(&scratch);
}

static struct strlist list_tree(struct arena *a, const char *dir, fs_skip_fn *skip, void *context) {
    struct strlist files = {0};
    /* Nothing can vouch for what cannot be listed, so it gets a name that never comes again. */
    if (fs_walk(a, dir, skip, context, &files))
        strlist_addf(a, &files, "unlisted-%llx", (unsigned long long)os_random());
    return files;
}

static void add_tree(struct arena *a, struct hasher *stamp, const char *dir, struct strlist files) {
    hasher_add(stamp, &files.count, sizeof files.count);
    for (size_t i = 0; i < files.count; i++)
        add_content(stamp, files.items[i], path_join(a, dir, files.items[i]));
}

void stamp_add_contents(struct arena *a, struct hasher *stamp, const char *path) {
    if (fs_is_dir(path))
        add_tree(a, stamp, path, list_tree(a, path, NULL, NULL));
    else
        add_content(stamp, path_base(path), path);
}

void stamp_add_offered_wheels(struct arena *a, struct hasher *stamp,
                              const struct build_request *request) {
    for (size_t i = 0; i < request->fresh_wheels.count; i++)
        stamp_add_contents(a, stamp, request->fresh_wheels.items[i]);
    for (size_t i = 0; i < request->find_links.count; i++)
        stamp_add_contents(a, stamp, request->find_links.items[i]);
}

struct source_walk {
    struct arena *arena;
    const char *dir;
    const struct strlist *outputs;
};

static bool is_no_source(void *context, const char *relative, bool is_dir) {
    static const char *const names[] = {".git",        ".*_cache", ".warpwheel*",
                                        "__pycache__", "*.whl",    NULL};
    const struct source_walk *walk = context;
    const char *path = path_join(walk->arena, walk->dir, relative);
    return path_matches_any(names, path_base(relative)) ||
           (is_dir && (strlist_has(walk->outputs, path) || folder_is_generated(walk->arena, path)));
}

struct strlist stamp_list_sources(struct arena *a, const char *dir, const struct strlist *outputs) {
    return list_tree(a, dir, is_no_source, &(struct source_walk){a, dir, outputs});
}

void stamp_add_sources(struct arena *a, struct hasher *stamp, const char *dir,
                       const struct strlist *outputs) {
    add_tree(a, stamp, dir, stamp_list_sources(a, dir, outputs));
}

void stamp_add_history(struct arena *a, struct hasher *stamp, const char *dir) {
    const char *answer = "";
    if (repository_top(a, dir))
        (void)run_argv(a, ARGV("git", "-C", dir, "show-ref", "--head", "--tags"), &answer);
    hasher_add_field(stamp, answer);
}

/* A wrapper may hide the real compiler, so it is asked what it would run. Nothing is run, and
 * `-save-temps` only keeps random names out of the answer. */
void stamp_add_compiler(struct arena *a, struct hasher *stamp, const char *compiler) {
    stamp_add_file(stamp, compiler);
    if (os_is_windows())
        return;
    struct os_command command = {.output = OS_OUTPUT_MERGE};
    struct strlist words = {0};
    const char *answer = "";
    STRLIST_ADD(a, &command.argv, compiler, "-###", "-save-temps", "-shared", "-xc", "/dev/null");
    strlist_add(a, &command.env, "LC_ALL=C");
    (void)run_capture(a, &command, &answer);
    hasher_add_field(stamp, str_replace(a, answer, os_cwd(a), ""));
    shell_split(a, answer, &words);
    for (const char *const *name = ARGV("as", "ld", "ld.gold", "ld.lld", "ld.mold"); *name; name++)
        if (fs_which(a, *name))
            strlist_add(a, &words, fs_which(a, *name));
    struct strlist paths = link_inputs(a, "/", &words);
    for (size_t i = 0; i < paths.count; i++)
        stamp_add_file(stamp, paths.items[i]);
}

const char *stamp_finish(struct arena *a, struct hasher *stamp) {
    struct digest digest = hasher_finish(stamp);
    return digest_hex(a, &digest);
}

const char *stamp_with_file(struct arena *a, const char *earlier, const char *path) {
    struct hasher stamp;
    stamp_start(&stamp);
    hasher_add_field(&stamp, earlier);
    stamp_add_file(&stamp, path);
    return stamp_finish(a, &stamp);
}

bool stamp_matches(struct arena *a, const char *path, const char *text) {
    return str_eq(fs_try_read(a, path), text);
}
