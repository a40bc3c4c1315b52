#include "base/extract.h"

#include "base/fs.h"
#include "base/map.h"
#include "base/path.h"

#include <archive.h>
#include <archive_entry.h>
#include <string.h>

enum { BUFFER_SIZE = 1 << 18 };

struct extraction {
    struct archive *reader;
    const char *dir;
    struct extract_options options;
    const char *top;
    struct map real_dirs; /* folders known not to be links */
    char *buffer;
};

static struct error *reader_error(struct arena *a, struct archive *reader) {
    const char *text = archive_error_string(reader);
    return error_new(a, "the archive is damaged or of another format: %s",
                     text ? text : "it ends early");
}

/* Where a member goes, relative to the folder; "" for the folder itself. */
static struct error *member_path(struct arena *a, struct extraction *job, const char *name,
                                 const char **out) {
    if (!name)
        return error_new(a, "a member's name cannot be read");
    if (!path_stays_inside(name))
        return error_new(a, "the member `%s` would be written outside the folder", name);
    *out = path_normalize(a, name);
    if (str_eq(*out, "."))
        *out = "";
    if (!job->options.strip_top || !**out)
        return NULL;
    size_t length = strcspn(*out, "/");
    const char *top = str_slice(a, *out, length);
    if (job->top && !str_eq(top, job->top))
        return error_new(a, "expected one top folder, but found `%s` and `%s`", job->top, top);
    job->top = top;
    *out += length + ((*out)[length] == '/');
    return NULL;
}

/* Never passes through a link, so a path's text says where it really is. */
static struct error *make_real_dirs(struct arena *a, struct extraction *job, const char *relative) {
    if (str_eq(relative, ".") || map_has(&job->real_dirs, relative))
        return NULL;
    TRY(make_real_dirs(a, job, path_dir(a, relative)));
    const char *path = path_join(a, job->dir, relative);
    enum os_kind kind = os_stat_link(path).kind;
    if (kind == OS_ABSENT)
        TRY(os_make_dir(a, path));
    else if (kind != OS_DIR)
        return error_new(a, "a member would be written through the %s `%s`",
                         kind == OS_LINK ? "link" : "file", relative);
    map_add(a, &job->real_dirs, relative);
    return NULL;
}

static struct error *make_room(struct arena *a, struct extraction *job, const char *relative,
                               const char **path) {
    TRY(make_real_dirs(a, job, path_dir(a, relative)));
    *path = path_join(a, job->dir, relative);
    enum os_kind kind = os_stat_link(*path).kind;
    if (kind == OS_DIR || (kind != OS_ABSENT && !os_remove(*path)))
        return error_new(a, "the member `%s` cannot replace what has that name", relative);
    return NULL;
}

static struct error *copy_data(struct arena *a, struct extraction *job, struct os_file *file) {
    for (;;) {
        la_ssize_t got = archive_read_data(job->reader, job->buffer, BUFFER_SIZE);
        if (got < 0)
            return reader_error(a, job->reader);
        if (got == 0)
            return os_close_checked(a, file);
        TRY(os_write(a, file, job->buffer, (size_t)got));
    }
}

static struct error *write_file(struct arena *a, struct extraction *job,
                                struct archive_entry *entry, const char *path) {
    struct os_file file = {0};
    TRY(os_open(a, path, OS_CREATE_NEW, &file));
    struct error *err = copy_data(a, job, &file);
    os_close(&file);
    TRY(err);
    if (archive_entry_perm(entry) & 0100)
        TRY(os_make_executable(a, path));
    int64_t seconds = archive_entry_mtime(entry);
    if (seconds > 0 && seconds < INT64_MAX / 1000000000)
        os_set_modified(path, seconds * 1000000000);
    return NULL;
}

/* A link's own folders are real, so leading `..` can be counted. A `..` after a name could climb
 * from wherever another link leads, and is refused. */
static bool link_stays_inside(struct arena *a, const char *relative, const char *target) {
    if (!target || !*target || path_is_absolute(target) || strpbrk(target, "\\:"))
        return false;
    size_t depth = str_split(a, relative, "/").count - 1;
    struct strlist parts = str_split(a, target, "/");
    for (size_t i = 0; i < parts.count; i++) {
        if (str_eq(parts.items[i], "..")) {
            if (depth-- == 0)
                return false;
        } else if (!str_eq(parts.items[i], ".")) {
            depth = 0;
        }
    }
    return true;
}

static struct error *copy_hard_link(struct arena *a, struct extraction *job, const char *target,
                                    const char *relative) {
    const char *source, *path;
    TRY(member_path(a, job, target, &source));
    if (str_eq(source, relative))
        return NULL;
    const char *source_path = path_join(a, job->dir, source);
    if (os_stat_link(source_path).kind != OS_FILE)
        return error_new(a, "the hard link `%s` names no earlier file", relative);
    TRY(make_room(a, job, relative, &path));
    return fs_copy(a, source_path, path);
}

static struct error *extract_member(struct arena *a, struct extraction *job,
                                    struct archive_entry *entry) {
    const char *name = archive_entry_pathname(entry), *relative, *path;
    TRY(member_path(a, job, name ? name : archive_entry_pathname_utf8(entry), &relative));
    unsigned type = archive_entry_filetype(entry);
    if (!*relative)
        return type == AE_IFDIR ? NULL : error_new(a, "`%s` lies outside a top folder", name);
    if (job->options.wanted && !job->options.wanted(job->options.context, relative))
        return NULL;
    if (archive_entry_hardlink(entry))
        return copy_hard_link(a, job, archive_entry_hardlink(entry), relative);
    if (type == AE_IFDIR)
        return make_real_dirs(a, job, relative);
    if (type != AE_IFREG && type != AE_IFLNK)
        return error_new(a, "the member `%s` is not a file, a folder or a link", relative);
    const char *target = archive_entry_symlink(entry);
    if (type == AE_IFLNK && !link_stays_inside(a, relative, target))
        return error_new(a, "the link `%s` to `%s` could lead outside the folder", relative,
                         target ? target : "");
    TRY(make_room(a, job, relative, &path));
    return type == AE_IFLNK ? os_make_link(a, target, path) : write_file(a, job, entry, path);
}

static struct error *extract_all(struct arena *a, struct extraction *job, const char *archive) {
    if (!fs_is_file(archive))
        return error_new(a, "there is no such file");
    archive_read_support_filter_gzip(job->reader);
    archive_read_support_filter_xz(job->reader);
    archive_read_support_format_tar(job->reader);
    archive_read_support_format_zip_seekable(job->reader);
    if (archive_read_open_filename(job->reader, archive, BUFFER_SIZE) != ARCHIVE_OK)
        return reader_error(a, job->reader);
    TRY(fs_make_dirs(a, job->dir));
    for (;;) {
        struct archive_entry *entry;
        int status = archive_read_next_header(job->reader, &entry);
        if (status == ARCHIVE_EOF)
            return NULL;
        /* A warning is about a name's character set; its bytes are used as they are. */
        if (status != ARCHIVE_OK && status != ARCHIVE_WARN)
            return reader_error(a, job->reader);
        TRY(extract_member(a, job, entry));
    }
}

struct error *extract_archive(struct arena *a, const char *archive, const char *dir,
                              const struct extract_options *options) {
    struct arena scratch = {0};
    struct extraction job = {
        .reader = archive_read_new(), .dir = dir, .buffer = arena_alloc(&scratch, BUFFER_SIZE)};
    if (options)
        job.options = *options;
    struct error *err = job.reader ? error_copy(a, extract_all(&scratch, &job, archive))
                                   : error_new(a, "out of memory");
    archive_read_free(job.reader);
    arena_free(&scratch);
    return error_wrap(a, err, "cannot unpack `%s`", archive);
}
