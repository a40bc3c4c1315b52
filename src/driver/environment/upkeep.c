/* Builds share one lock while they use any environment, and pruning takes it alone. The time of an
 * environment's own lock file is that of its last use. */
#include "driver/environment/upkeep.h"

#include "base/dirs.h"
#include "base/fs.h"
#include "base/outcome.h"
#include "base/path.h"
#include "base/run.h"

#include <stdlib.h>
#include <string.h>

#define SCRATCH_PREFIX ".warpwheel-"
#define LOCK_SUFFIX ".lock"

/* Below `WARPWHEEL_HOME`. The second has what the user's own environments lack for a backend. */
#define FOLDERS ARGV("environments", "build-requirements")

struct environment {
    const char *root;
    int64_t used_ns;
    uint64_t bytes;
};

struct survey {
    VEC_FIELDS(struct environment); /* the least recently used first */
    struct strlist leftovers;
    struct cache_usage usage;
};

const char *envs_dir(struct arena *a) {
    return path_join(a, dirs_home(a), FOLDERS[0]);
}

static const char *lock_of(struct arena *a, const char *root) {
    return str_printf(a, "%s" LOCK_SUFFIX, root);
}

static struct error *open_lock(struct arena *a, const char *path, struct os_file *out) {
    TRY(fs_make_dirs(a, path_dir(a, path)));
    return os_open(a, path, OS_UPDATE, out);
}

static struct error *open_common_lock(struct arena *a, struct os_file *out) {
    return open_lock(a, lock_of(a, path_join(a, envs_dir(a), "in-use")), out);
}

/* A home that cannot be written to cannot be pruned either, and its environments still serve. */
void envs_hold(struct arena *a) {
    struct os_file never_closed = {0};
    if (succeeded(open_common_lock(a, &never_closed)))
        (void)os_lock_shared(a, &never_closed);
}

void env_note_use(struct arena *a, const char *root) {
    struct os_file lock = {0};
    envs_hold(a);
    (void)open_lock(a, lock_of(a, root), &lock);
    os_close(&lock);
    os_set_modified(lock_of(a, root), os_now_ns());
}

/* Links are not followed: they lead to the interpreter, or to a folder that is counted anyway. */
static uint64_t tree_size(const char *path) {
    struct os_stat stat = os_stat_link(path);
    struct arena scratch = {0};
    struct strlist names = {0};
    uint64_t bytes = stat.kind == OS_FILE ? stat.size : 0;
    if (stat.kind == OS_DIR && succeeded(os_list_dir(&scratch, path, &names)))
        for (size_t i = 0; i < names.count; i++)
            bytes += tree_size(path_join(&scratch, path, names.items[i]));
    arena_free(&scratch);
    return bytes;
}

/* "cp312-torch-0123456789abcdef". What the user put here has no such name, and is left alone. */
static bool ends_in_digest(const char *name) {
    enum { DIGITS = 16 };
    const char *dash = strrchr(name, '-');
    return dash && strlen(dash + 1) == DIGITS && strspn(dash + 1, "0123456789abcdef") == DIGITS;
}

static void add_entry(struct arena *a, const char *path, struct survey *survey) {
    bool is_lock = str_ends(path, LOCK_SUFFIX);
    const char *root = is_lock ? str_slice(a, path, strlen(path) - strlen(LOCK_SUFFIX)) : path;
    if (!ends_in_digest(path_base(root)))
        return;
    if (is_lock ? !fs_exists(root) : str_starts(path_base(root), SCRATCH_PREFIX)) {
        strlist_add(a, &survey->leftovers, path);
    } else if (!is_lock && fs_is_dir(root)) {
        const char *dated = fs_exists(lock_of(a, root)) ? lock_of(a, root) : root;
        struct environment found = {root, os_stat(dated).modified_ns, tree_size(root)};
        *VEC_ADD(a, survey) = found;
        survey->usage.entries++;
        survey->usage.bytes += found.bytes;
    }
}

static int by_last_use(const void *left, const void *right) {
    const struct environment *x = left, *y = right;
    return x->used_ns != y->used_ns ? (x->used_ns < y->used_ns ? -1 : 1) : strcmp(x->root, y->root);
}

static struct survey take_survey(struct arena *a) {
    struct survey survey = {0};
    for (const char *const *folder = FOLDERS; *folder; folder++) {
        const char *dir = path_join(a, dirs_home(a), *folder);
        struct strlist names = {0};
        (void)os_list_dir(a, dir, &names); /* it need not exist */
        for (size_t i = 0; i < names.count; i++)
            add_entry(a, path_join(a, dir, names.items[i]), &survey);
    }
    if (survey.count)
        qsort(survey.items, survey.count, sizeof *survey.items, by_last_use);
    return survey;
}

struct cache_usage envs_measure(struct arena *a) {
    return take_survey(a).usage;
}

/* It is moved away first, as half of one could pass for complete. */
static struct error *remove_environment(struct arena *a, const char *root) {
    const char *doomed =
        str_printf(a, "%s/" SCRATCH_PREFIX "%s", path_dir(a, root), path_base(root));
    struct arena scratch = {0};
    TRY(os_rename(a, root, doomed));
    os_remove(lock_of(a, root));
    struct error *err = error_copy(a, fs_remove_tree(&scratch, doomed));
    arena_free(&scratch);
    return err;
}

static struct error *prune_locked(struct arena *a, int64_t used_before_ns, uint64_t keep_bytes,
                                  struct cache_usage *removed, struct cache_usage *kept) {
    struct survey survey = take_survey(a);
    *kept = survey.usage;
    for (size_t i = 0; i < survey.leftovers.count; i++)
        TRY(fs_remove_tree(a, survey.leftovers.items[i]));
    for (size_t i = 0; i < survey.count; i++) {
        const struct environment *oldest = &survey.items[i];
        if (oldest->used_ns >= used_before_ns && kept->bytes <= keep_bytes)
            break;
        TRY(remove_environment(a, oldest->root));
        *removed = (struct cache_usage){removed->entries + 1, removed->bytes + oldest->bytes};
        *kept = (struct cache_usage){kept->entries - 1, kept->bytes - oldest->bytes};
    }
    return NULL;
}

struct error *envs_prune(struct arena *a, int64_t used_before_ns, uint64_t keep_bytes,
                         struct cache_usage *removed, struct cache_usage *kept) {
    struct os_file lock = {0};
    *removed = *kept = (struct cache_usage){0};
    TRY(open_common_lock(a, &lock));
    struct error *err =
        os_try_lock(&lock)
            ? prune_locked(a, used_before_ns, keep_bytes, removed, kept)
            : error_hint(a, error_new(a, "a build is using the environments in `%s`", dirs_home(a)),
                         "run this again when it has ended");
    os_close(&lock);
    return err;
}
