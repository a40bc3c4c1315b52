#include "format/extract.h"

#include "base/fs.h"
#include "base/map.h"
#include "base/path.h"
#include "base/windows_words.h"
#include "format/limits.h"
#include "format/zip.h"

#include <archive.h>
#include <archive_entry.h>
#include <string.h>

enum { BUFFER_SIZE = 1 << 18, LONGEST_LINK = 4096 };

enum member_kind { MEMBER_FILE, MEMBER_DIR, MEMBER_LINK, MEMBER_HARD_LINK, MEMBER_OTHER };

struct member {
    enum member_kind kind;
    const char *name, *target; /* the second of a link */
};

struct extraction {
    struct archive *reader; /* of a tar */
    const char *dir;
    struct extract_options options;
    const char *top;
    struct map real_dirs;                 /* folders known not to be links */
    struct map written;                   /* the members that are not folders */
    uint64_t archive_size, unpacked_size; /* of a tar */
    char *buffer;
    struct os_file file; /* of a tar */
    char *input;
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
    TRY(limit_member_name(a, name));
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
    if (!map_add(a, &job->written, relative))
        return error_new(a, "the member `%s` is there twice", relative);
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
    TRY(limit_add_size(a, job->archive_size, os_stat(source_path).size, &job->unpacked_size));
    TRY(make_room(a, job, relative, &path));
    return fs_copy_unflushed(a, source_path, path);
}

/* Does all but write a regular file: for one that is wanted, `file_path` says where. */
static struct error *place_member(struct arena *a, struct extraction *job, struct member member,
                                  const char **file_path) {
    const char *relative, *path;
    *file_path = NULL;
    TRY(member_path(a, job, member.name, &relative));
    if (!*relative && member.kind != MEMBER_DIR)
        return error_new(a, "`%s` lies outside a top folder", member.name);
    if (!*relative || (job->options.wanted && !job->options.wanted(job->options.context, relative)))
        return NULL;
    if (member.kind == MEMBER_HARD_LINK)
        return copy_hard_link(a, job, member.target, relative);
    if (member.kind == MEMBER_DIR)
        return make_real_dirs(a, job, relative);
    if (member.kind == MEMBER_OTHER)
        return error_new(a, "the member `%s` is not a file, a folder or a link", relative);
    if (member.kind == MEMBER_FILE)
        return make_room(a, job, relative, file_path);
    if (!link_stays_inside(a, relative, member.target))
        return error_new(a, "the link `%s` to `%s` could lead outside the folder", relative,
                         member.target ? member.target : "");
    TRY(make_room(a, job, relative, &path));
    return os_make_link(a, member.target, path);
}

/* On Windows the narrow forms of names are in a code page, so the wide ones are used. */
static const char *from_wide(struct arena *a, const wchar_t *text) {
    size_t length = 0;
    while (text && text[length])
        length++;
    return text ? windows_text_from_utf16(a, text, length * sizeof *text) : NULL;
}
#define ENTRY_TEXT(a, entry, field)                                     \
    (os_is_windows() ? from_wide((a), archive_entry_##field##_w(entry)) \
                     : archive_entry_##field(entry))

static struct member tar_member(struct arena *a, struct archive_entry *entry) {
    const char *name = ENTRY_TEXT(a, entry, pathname), *twin = ENTRY_TEXT(a, entry, hardlink);
    if (!name)
        name = archive_entry_pathname_utf8(entry);
    unsigned type = archive_entry_filetype(entry);
    if (twin)
        return (struct member){MEMBER_HARD_LINK, name, twin};
    if (type == AE_IFLNK)
        return (struct member){MEMBER_LINK, name, ENTRY_TEXT(a, entry, symlink)};
    if (type == AE_IFDIR)
        return (struct member){MEMBER_DIR, name, NULL};
    return (struct member){type == AE_IFREG ? MEMBER_FILE : MEMBER_OTHER, name, NULL};
}

/* libarchive would open the file by a name in Windows' code page. */
static la_ssize_t read_input(struct archive *reader, void *context, const void **data) {
    struct extraction *job = context;
    struct arena scratch = {0};
    size_t got = 0;
    struct error *err = os_read(&scratch, &job->file, job->input, BUFFER_SIZE, &got);
    if (err)
        archive_set_error(reader, -1, "%s", err->message);
    arena_free(&scratch);
    *data = job->input;
    return err ? -1 : (la_ssize_t)got;
}

static struct error *extract_tar(struct arena *a, struct extraction *job, const char *archive) {
    job->reader = archive_read_new();
    if (!job->reader)
        return error_new(a, "out of memory");
    job->buffer = arena_alloc(a, BUFFER_SIZE);
    archive_read_support_filter_gzip(job->reader);
    archive_read_support_filter_xz(job->reader);
    archive_read_support_format_tar(job->reader);
    if (os_is_windows())
        archive_read_set_format_option(job->reader, "tar", "hdrcharset", "UTF-8");
    job->input = arena_alloc(a, BUFFER_SIZE);
    TRY(os_open(a, archive, OS_READ, &job->file));
    if (archive_read_open(job->reader, job, NULL, read_input, NULL) != ARCHIVE_OK)
        return reader_error(a, job->reader);
    TRY(fs_make_dirs(a, job->dir));
    job->archive_size = os_stat(archive).size;
    for (uint64_t count = 1;; count++) {
        struct archive_entry *entry;
        int status = archive_read_next_header(job->reader, &entry);
        if (status == ARCHIVE_EOF)
            return NULL;
        /* A warning is about a name's character set; its bytes are used as they are. */
        if (status != ARCHIVE_OK && status != ARCHIVE_WARN)
            return reader_error(a, job->reader);
        TRY(limit_member_count(a, count));
        TRY(limit_add_size(a, job->archive_size, (uint64_t)archive_entry_size(entry),
                           &job->unpacked_size));
        const char *path = NULL;
        TRY(place_member(a, job, tar_member(a, entry), &path));
        if (path)
            TRY(write_file(a, job, entry, path));
    }
}

static struct error *extract_zip_member(struct arena *a, struct extraction *job,
                                        const struct zip *zip, const struct zip_entry *entry) {
    struct member member = {entry->is_dir ? MEMBER_DIR : MEMBER_FILE, entry->name, NULL};
    if (entry->is_link) {
        char *target = NULL;
        if (entry->size <= LONGEST_LINK)
            TRY(zip_read(a, zip, entry, &target, NULL));
        member = (struct member){MEMBER_LINK, entry->name, target};
    }
    const char *path = NULL;
    TRY(place_member(a, job, member, &path));
    return path ? zip_extract(a, zip, entry, path, NULL) : NULL;
}

/* Not through libarchive: its zip reader links nettle, whose licence is the LGPL. */
static struct error *extract_zip(struct arena *a, struct extraction *job, const char *archive) {
    struct zip zip = {0};
    TRY(error_wrap(a, zip_open(a, archive, &zip), "the archive is damaged"));
    struct error *err = fs_make_dirs(a, job->dir);
    for (size_t i = 0; !err && i < zip.count; i++)
        err = extract_zip_member(a, job, &zip, &zip.entries[i]);
    zip_close(&zip);
    return err;
}

static struct error *extract_all(struct arena *a, struct extraction *job, const char *archive) {
    if (!fs_is_file(archive))
        return error_new(a, "there is no such file");
    bool is_zip = fs_starts_with(archive, "PK\3\4");
    return is_zip ? extract_zip(a, job, archive) : extract_tar(a, job, archive);
}

struct error *extract_archive(struct arena *a, const char *archive, const char *dir,
                              const struct extract_options *options) {
    struct arena scratch = {0};
    struct extraction job = {.dir = dir};
    if (options)
        job.options = *options;
    struct error *err = error_copy(a, extract_all(&scratch, &job, archive));
    if (job.reader)
        archive_read_free(job.reader);
    os_close(&job.file);
    arena_free(&scratch);
    return error_wrap(a, err, "cannot unpack `%s`", archive);
}
