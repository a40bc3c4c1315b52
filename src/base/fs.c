#include "base/fs.h"

#include "base/path.h"
#include "base/report.h"

#include <inttypes.h>
#include <string.h>

bool fs_exists(const char *path) {
    return os_stat(path).kind != OS_ABSENT;
}

bool fs_is_file(const char *path) {
    return os_stat(path).kind == OS_FILE;
}

bool fs_is_dir(const char *path) {
    return os_stat(path).kind == OS_DIR;
}

bool fs_is_same_file(const char *left, const char *right) {
    struct os_stat x = os_stat(left), y = os_stat(right);
    return x.kind != OS_ABSENT && x.kind == y.kind && x.device == y.device && x.inode == y.inode;
}

bool fs_starts_with(const char *path, const char *magic) {
    struct arena scratch = {0};
    struct os_file file = {0};
    size_t size = strlen(magic), got = 0;
    char *start = arena_alloc(&scratch, size + 1);
    bool matches = succeeded(os_open(&scratch, path, OS_READ, &file)) &&
                   succeeded(os_read(&scratch, &file, start, size, &got)) && str_eq(start, magic);
    os_close(&file);
    arena_free(&scratch);
    return matches;
}

bool fs_is_executable(const char *path, struct os_stat stat) {
    if (stat.executable || !os_is_windows())
        return stat.executable;
    return fs_starts_with(path, "#!") || fs_starts_with(path, "\177ELF");
}

char *fs_absolute(struct arena *a, const char *path) {
    return os_absolute_path(a, path);
}

char *fs_which(struct arena *a, const char *program) {
    return os_find_program(a, program, os_env("PATH"));
}

static struct error *read_to_end(struct arena *a, struct os_file *file, struct strbuf *out) {
    /* Asking for one byte more than the stated size shows whether the file ends there. A pipe or a
     * kernel file may not. */
    size_t expected = (size_t)os_file_size(file) + 1;
    out->capacity = expected + 1;
    out->data = arena_alloc(a, out->capacity);
    TRY(os_read(a, file, out->data, expected, &out->size));
    for (bool more = out->size == expected; more;) {
        char chunk[8192];
        size_t got;
        TRY(os_read(a, file, chunk, sizeof chunk, &got));
        strbuf_add_bytes(a, out, chunk, got);
        more = got == sizeof chunk;
    }
    return NULL;
}

struct error *fs_read(struct arena *a, const char *path, char **data, size_t *size) {
    struct os_file file;
    struct strbuf content = {0};
    TRY(os_open(a, path, OS_READ, &file));
    struct error *err = read_to_end(a, &file, &content);
    os_close(&file);
    *data = content.data;
    if (size)
        *size = content.size;
    return err;
}

char *fs_try_read(struct arena *a, const char *path) {
    char *text;
    return failed(fs_read(a, path, &text, NULL)) ? NULL : text;
}

static struct error *write_through(struct arena *a, struct outfile *out, const char *path,
                                   const void *data, size_t size) {
    struct error *err = outfile_begin(a, out, path);
    if (!err)
        err = os_write(a, &out->file, data, size);
    if (!err)
        err = outfile_commit(a, out);
    outfile_discard(out);
    return err;
}

struct error *fs_write(struct arena *a, const char *path, const void *data, size_t size) {
    return write_through(a, &(struct outfile){0}, path, data, size);
}

struct error *fs_write_unflushed(struct arena *a, const char *path, const void *data, size_t size) {
    return write_through(a, &(struct outfile){.is_unflushed = true}, path, data, size);
}

struct error *fs_write_text(struct arena *a, const char *path, const char *text) {
    return fs_write(a, path, text, strlen(text));
}

bool fs_holds(struct arena *a, const char *path, const void *data, size_t size) {
    struct os_mapping old = {0};
    bool same = fs_is_file(path) && succeeded(os_map(a, path, &old)) && old.size == size &&
                (!size || memcmp(old.data, data, size) == 0);
    os_unmap(&old);
    return same;
}

struct error *fs_write_if_changed(struct arena *a, const char *path, const void *data,
                                  size_t size) {
    return fs_holds(a, path, data, size) ? NULL : fs_write(a, path, data, size);
}

struct error *fs_append(struct arena *a, const char *path, const void *data, size_t size) {
    struct os_file file = {0};
    TRY(os_open(a, path, OS_APPEND, &file));
    struct error *err = os_write(a, &file, data, size);
    os_close(&file);
    return err;
}

static struct error *copy_content(struct arena *a, struct os_file *from, struct os_file *to) {
    char chunk[64 * 1024];
    for (size_t got = sizeof chunk; got == sizeof chunk;) {
        TRY(os_read(a, from, chunk, sizeof chunk, &got));
        TRY(os_write(a, to, chunk, got));
    }
    return NULL;
}

static struct error *copy_through(struct arena *a, struct outfile *out, const char *from,
                                  const char *to) {
    struct os_file source;
    TRY(os_open(a, from, OS_READ, &source));
    struct error *err = outfile_begin(a, out, to);
    if (!err)
        err = copy_content(a, &source, &out->file);
    if (!err && os_stat(from).executable)
        err = os_make_executable(a, out->temp_path);
    if (!err)
        err = outfile_commit(a, out);
    outfile_discard(out);
    os_close(&source);
    return err;
}

struct error *fs_copy(struct arena *a, const char *from, const char *to) {
    return copy_through(a, &(struct outfile){0}, from, to);
}

struct error *fs_copy_unflushed(struct arena *a, const char *from, const char *to) {
    return copy_through(a, &(struct outfile){.is_unflushed = true}, from, to);
}

struct error *fs_flush_tree(struct arena *a, const char *path) {
    enum os_kind kind = os_stat_link(path).kind;
    struct strlist names = {0};
    if (kind == OS_DIR)
        TRY(os_list_dir(a, path, &names));
    for (size_t i = 0; i < names.count; i++)
        TRY(fs_flush_tree(a, path_join(a, path, names.items[i])));
    return kind == OS_FILE ? os_flush_path(a, path) : NULL;
}

struct error *fs_make_dirs(struct arena *a, const char *path) {
    if (fs_is_dir(path))
        return NULL;
    const char *parent = path_dir(a, path);
    if (!str_eq(parent, path))
        TRY(fs_make_dirs(a, parent));
    return os_make_dir(a, path);
}

struct error *fs_make_temp_dir(struct arena *a, const char *parent, const char *prefix,
                               char **out) {
    parent = parent ? parent : os_temp_dir();
    *out = path_join(a, parent, str_printf(a, "%s-%016" PRIx64, prefix, os_random()));
    return fs_make_dirs(a, *out);
}

uint64_t fs_tree_size(const char *path) {
    struct os_stat stat = os_stat_link(path);
    struct arena scratch = {0};
    struct strlist names = {0};
    uint64_t bytes = stat.kind == OS_FILE ? stat.size : 0;
    if (stat.kind == OS_DIR && succeeded(os_list_dir(&scratch, path, &names)))
        for (size_t i = 0; i < names.count; i++)
            bytes += fs_tree_size(path_join(&scratch, path, names.items[i]));
    arena_free(&scratch);
    return bytes;
}

struct error *fs_remove_tree(struct arena *a, const char *path) {
    enum os_kind kind = os_stat_link(path).kind;
    struct strlist names = {0};
    if (kind == OS_DIR)
        TRY(os_list_dir(a, path, &names));
    for (size_t i = 0; i < names.count; i++)
        TRY(fs_remove_tree(a, path_join(a, path, names.items[i])));
    if (os_remove(path) || os_stat_link(path).kind == OS_ABSENT)
        return NULL;
    return error_hint(a, error_new(a, "cannot remove `%s`", path),
                      "check its permissions, and that no other program is writing there");
}

struct error *scratch_dir_begin(struct arena *a, const char *parent, struct scratch_dir *out) {
    char *path = NULL;
    TRY(fs_make_temp_dir(a, parent, ".warpwheel", &path));
    os_remove_on_interrupt(path);
    out->path = path;
    return NULL;
}

void scratch_dir_end(struct scratch_dir *dir) {
    if (!dir->path)
        return;
    struct arena scratch = {0};
    fs_remove_tree(&scratch, dir->path);
    arena_free(&scratch);
    os_keep_on_interrupt(dir->path);
    dir->path = NULL;
}

struct error *outfile_begin(struct arena *a, struct outfile *out, const char *path) {
    const char *dir = path_dir(a, path);
    TRY(fs_make_dirs(a, dir));
    const char *temp = path_join(a, dir, str_printf(a, ".%016" PRIx64 ".partial", os_random()));
    TRY(error_wrap(a, os_open(a, temp, OS_CREATE_NEW, &out->file), "cannot write `%s`", path));
    os_remove_on_interrupt(temp);
    out->temp_path = temp;
    out->file.path = out->path = path; /* errors name the final path, not the temporary one */
    return NULL;
}

struct error *outfile_commit(struct arena *a, struct outfile *out) {
    /* Without a flush the rename may reach the disk first, and a power cut would leave an empty
     * file. */
    if (!out->is_unflushed)
        TRY(os_flush(a, &out->file));
    TRY(os_close_checked(a, &out->file));
    TRY(os_rename(a, out->temp_path, out->path));
    os_keep_on_interrupt(out->temp_path);
    out->temp_path = NULL;
    return NULL;
}

void outfile_discard(struct outfile *out) {
    os_close(&out->file);
    if (!out->temp_path)
        return;
    os_remove(out->temp_path);
    os_keep_on_interrupt(out->temp_path);
    out->temp_path = NULL;
}

struct error *lock_take(struct arena *a, const char *path, const char *subject,
                        struct os_file *lock) {
    TRY(fs_make_dirs(a, path_dir(a, path)));
    TRY(os_open(a, path, OS_UPDATE, lock));
    if (os_try_lock(lock))
        return NULL;
    report_status("Waiting", "for another warpwheel that is working on %s", subject);
    return os_lock(a, lock);
}

/* Walking a tree, and matching patterns in it. */

/* The folders being walked, innermost first: a link to one of them would never end. */
struct trail {
    struct os_stat dir;
    const struct trail *outer;
};

static bool trail_has(const struct trail *trail, const struct os_stat *dir) {
    for (; trail; trail = trail->outer)
        if (trail->dir.inode == dir->inode && trail->dir.device == dir->device)
            return true;
    return false;
}

struct walk {
    const char *root;
    fs_skip_fn *skip;
    void *context;
    struct strlist *files;
};

static struct error *walk_dir(struct arena *a, const struct walk *walk, const char *dir,
                              const struct trail *trail) {
    struct strlist names = {0};
    TRY(os_list_dir(a, path_join(a, walk->root, dir), &names));
    for (size_t i = 0; i < names.count; i++) {
        const char *relative = path_join(a, dir, names.items[i]);
        struct os_stat entry = os_stat(path_join(a, walk->root, relative));
        if (walk->skip && walk->skip(walk->context, relative, entry.kind == OS_DIR))
            continue;
        if (entry.kind == OS_FILE)
            strlist_add(a, walk->files, relative);
        else if (entry.kind == OS_DIR && !trail_has(trail, &entry))
            TRY(walk_dir(a, walk, relative, &(struct trail){entry, trail}));
    }
    return NULL;
}

struct error *fs_walk(struct arena *a, const char *root, fs_skip_fn *skip, void *context,
                      struct strlist *files) {
    struct strlist found = {0};
    struct walk walk = {root, skip, context, &found};
    TRY(walk_dir(a, &walk, "", &(struct trail){os_stat(root), NULL}));
    strlist_sort(&found);
    strlist_extend(a, files, &found);
    return NULL;
}

struct glob {
    const char *root;
    struct strlist parts, found;
};

static void glob_from(struct arena *a, struct glob *glob, const char *at, size_t index,
                      const struct trail *trail) {
    const char *path = path_join(a, glob->root, at);
    struct os_stat here = os_stat(*path ? path : ".");
    if (index == glob->parts.count) {
        if (*at && here.kind != OS_ABSENT)
            strlist_add(a, &glob->found, at);
        return;
    }
    const char *part = glob->parts.items[index];
    struct strlist names = {0};
    /* A folder's real name may look like a pattern, as `build[1]` does. */
    if (!path_is_pattern(part) || (here.kind == OS_DIR && fs_exists(path_join(a, path, part)))) {
        glob_from(a, glob, path_join(a, at, part), index + 1, trail);
        return;
    }
    bool any_depth = str_eq(part, "**");
    if (any_depth && trail_has(trail, &here))
        return;
    if (any_depth)
        glob_from(a, glob, at, index + 1, NULL);
    if (here.kind != OS_DIR || failed(os_list_dir(a, *path ? path : ".", &names)))
        return;
    for (size_t i = 0; i < names.count; i++) {
        const char *name = names.items[i];
        if ((name[0] != '.' || part[0] == '.') && path_matches(part, name))
            glob_from(a, glob, path_join(a, at, name), index + !any_depth,
                      any_depth ? &(struct trail){here, trail} : NULL);
    }
}

struct strlist fs_glob(struct arena *a, const char *root, const char *pattern) {
    const char *normal = path_normalize(a, pattern);
    size_t root_size = path_root_size(normal);
    struct glob glob = {root, str_split(a, normal + root_size, "/")};
    struct strlist unique = {0};
    glob_from(a, &glob, str_slice(a, normal, root_size), 0, NULL);
    strlist_sort(&glob.found);
    for (size_t i = 0; i < glob.found.count; i++)
        if (!i || !str_eq(glob.found.items[i], glob.found.items[i - 1]))
            strlist_add(a, &unique, glob.found.items[i]);
    return unique;
}
