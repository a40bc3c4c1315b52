#include "format/zip.h"

#include "base/os/os.h"
#include "base/path.h"
#include "base/str.h"
#include "format/bytes.h"
#include "format/inflate.h"
#include "format/limits.h"
#include "format/zip_records.h"

#include <libdeflate.h>
#include <stdlib.h>
#include <string.h>

/* The rules for members' names. */

/* Values in `taken`, whose addresses say whether a path is a file or a folder. */
static char as_file, as_listed_folder, as_parent;

static struct error *file_and_folder(struct arena *a, const char *path, size_t length) {
    return error_new(a, "`%s` is both a file and a folder", str_slice(a, path, length));
}

static struct error *claim_parents(struct arena *a, struct zip_names *names, const char *path) {
    for (size_t length = strlen(path); length-- > 0;) {
        if (path[length] != '/')
            continue;
        struct map_entry *parent = map_insert(a, &names->taken, path, length);
        if (parent->value == &as_file)
            return file_and_folder(a, path, length);
        if (parent->value)
            break;
        parent->value = &as_parent;
    }
    return NULL;
}

struct error *zip_names_claim(struct arena *a, struct zip_names *names, const char *name) {
    TRY(limit_member_name(a, name));
    if (!path_stays_inside(name))
        return error_new(a, "the member `%s` would land outside the archive's folder", name);
    bool is_dir = str_ends(name, "/");
    bool is_tidy = !is_dir && name[0] != '.' && !strstr(name, "//") && !strstr(name, "/.");
    const char *path = is_tidy ? name : path_normalize(a, name);
    if (!is_dir && (str_eq(name, ".") || str_ends(name, "/.")))
        return file_and_folder(a, path, strlen(path));

    struct map_entry *entry = map_insert(a, &names->taken, path, strlen(path));
    void *use = is_dir ? &as_listed_folder : &as_file;
    if (entry->value == use)
        return error_new(a, "the member `%s` is there twice", name);
    if (entry->value && !(is_dir && entry->value == &as_parent))
        return file_and_folder(a, path, strlen(path));
    entry->value = use;
    return claim_parents(a, names, path);
}

bool zip_name_is_plain(const char *name) {
    const unsigned char *end = (const unsigned char *)name;
    for (; *end; end++)
        if (*end < 0x20 || *end == 0x7f)
            return false;
    return str_is_utf8(name, (size_t)((const char *)end - name));
}

/* Reads and cross-checks an archive's end records, directory and local headers. */

enum { MAX_FIELD = 0xFFFF, MAX_DEFLATE_RATIO = 1032 };

struct directory {
    uint64_t offset, size, count;
    uint64_t end;   /* where the first end record starts */
    uint64_t shift; /* bytes in front of the archive that its offsets do not count */
};

struct extras {
    const unsigned char *zip64;
    size_t zip64_size;
    bool odd;
};

const char *zip_oddity_text(enum zip_oddity oddity) {
    switch (oddity) {
    case ZIP_ODD_DATA_DESCRIPTOR:
        return "has its sizes in a data descriptor";
    case ZIP_ODD_LOCAL_SIZES:
        return "has other sizes in its local header than in the directory";
    case ZIP_ODD_NAME:
        return "has a name with control characters or invalid UTF-8";
    case ZIP_ODD_COMMENT:
        return "has a comment";
    case ZIP_ODD_EXTRA:
        return "has a truncated, repeated or malformed extra field";
    case ZIP_ODD_METHOD:
        return "is encrypted, or neither stored nor deflated";
    case ZIP_ODD_STRAY_BYTES:
        return "has bytes before, between or after its records";
    case ZIP_ODD_END_RECORD:
        return "has a wrong count or size in an end record";
    }
    return "is irregular";
}

/* Prefers a record whose comment ends with the file, as a comment may hold the signature. */
static const unsigned char *find_end_record(const unsigned char *tail, size_t size) {
    const unsigned char *last = NULL;
    for (size_t after = size; after >= END_SIZE; after--) {
        const unsigned char *record = tail + after - END_SIZE;
        if (le32(record) != END_SIGNATURE)
            continue;
        if (after + le16(record + 20) == size)
            return record;
        if (!last)
            last = record;
    }
    return last;
}

static struct error *read_end64(struct arena *a, struct zip *zip, struct directory *dir) {
    unsigned char locator[LOCATOR_SIZE], record[END64_SIZE];
    if (dir->end < LOCATOR_SIZE + END64_SIZE)
        return NULL;
    uint64_t locator_at = dir->end - LOCATOR_SIZE;
    TRY(os_read_at(a, &zip->file, locator_at, locator, sizeof locator));
    if (le32(locator) != LOCATOR_SIGNATURE)
        return NULL;

    uint64_t at = locator_at - END64_SIZE, stated = le64(locator + 8);
    TRY(os_read_at(a, &zip->file, at, record, sizeof record));
    if (le32(record) != END64_SIGNATURE && stated < at) {
        at = stated;
        TRY(os_read_at(a, &zip->file, at, record, sizeof record));
    }
    if (le32(record) != END64_SIGNATURE)
        return error_new(a, "its zip64 end record is missing");

    struct directory wide = {.count = le64(record + 32),
                             .size = le64(record + 40),
                             .offset = le64(record + 48),
                             .end = at};
    if (at != stated || le64(record + 4) != END64_SIZE - 12 ||
        (dir->count != IN_ZIP64_16 && dir->count != wide.count) ||
        (dir->size != IN_ZIP64_32 && dir->size != wide.size) ||
        (dir->offset != IN_ZIP64_32 && dir->offset != wide.offset))
        zip->oddities |= ZIP_ODD_END_RECORD;
    *dir = wide;
    return NULL;
}

static struct error *locate_directory(struct arena *a, struct zip *zip, struct directory *dir) {
    size_t size = zip->file_size < END_SIZE + MAX_FIELD ? zip->file_size : END_SIZE + MAX_FIELD;
    unsigned char *tail = arena_alloc(a, size + 1);
    TRY(os_read_at(a, &zip->file, zip->file_size - size, tail, size));
    const unsigned char *end = find_end_record(tail, size);
    if (!end)
        return error_hint(a, error_new(a, "it is not a zip archive, or its end is cut off"),
                          "if it was downloaded or copied, get it again");
    if (end + END_SIZE + le16(end + 20) != tail + size)
        zip->oddities |= ZIP_ODD_STRAY_BYTES;
    if (le16(end + 4) != 0 && le16(end + 4) != IN_ZIP64_16)
        return error_new(a, "it is one part of a split archive");
    *dir = (struct directory){.count = le16(end + 10),
                              .size = le32(end + 12),
                              .offset = le32(end + 16),
                              .end = zip->file_size - size + (uint64_t)(end - tail)};
    TRY(read_end64(a, zip, dir));

    if (!range_fits(dir->offset, dir->size, dir->end))
        return error_new(a, "its directory lies outside the file");
    TRY(limit_member_count(a, dir->count));
    if (dir->size > ZIP_MAX_DIRECTORY_SIZE)
        return error_new(a, "its directory is over the limit of %s",
                         str_from_size(a, ZIP_MAX_DIRECTORY_SIZE));
    /* As Python does, take a gap before the end record for bytes in front of the archive. */
    dir->shift = dir->end - dir->size - dir->offset;
    dir->offset += dir->shift;
    return NULL;
}

static struct extras read_extras(const unsigned char *field, size_t size) {
    struct extras extras = {0};
    bool has_unicode_path = false;
    while (size >= 4 && le16(field + 2) <= size - 4) {
        size_t length = le16(field + 2);
        if (le16(field) == EXTRA_ZIP64 && extras.zip64) {
            extras.odd = true;
        } else if (le16(field) == EXTRA_ZIP64) {
            extras.zip64 = field + 4;
            extras.zip64_size = length;
        } else if (le16(field) == EXTRA_UNICODE_PATH) {
            extras.odd |= has_unicode_path;
            has_unicode_path = true;
        }
        field += 4 + length;
        size -= 4 + length;
    }
    extras.odd |= size != 0;
    return extras;
}

/* Replaces a 32-bit field that defers to zip64 with the next value there. */
static bool widen(struct extras *extras, uint64_t *value) {
    if (*value != IN_ZIP64_32)
        return true;
    if (extras->zip64_size < 8)
        return false;
    *value = le64(extras->zip64);
    extras->zip64 += 8;
    extras->zip64_size -= 8;
    return true;
}

static unsigned central_oddities(const unsigned char *record, const struct zip_entry *entry) {
    unsigned flags = le16(record + 8), oddities = 0;
    if (flags & FLAG_DATA_DESCRIPTOR)
        oddities |= ZIP_ODD_DATA_DESCRIPTOR;
    if (flags & FLAG_ENCRYPTED || (entry->method != ZIP_STORED && entry->method != ZIP_DEFLATED))
        oddities |= ZIP_ODD_METHOD;
    if (le16(record + 32))
        oddities |= ZIP_ODD_COMMENT;
    if (!zip_name_is_plain(entry->name))
        oddities |= ZIP_ODD_NAME;
    return oddities;
}

static bool sizes_are_possible(const struct zip_entry *entry) {
    if (entry->oddities & ZIP_ODD_METHOD)
        return true;
    if (entry->method == ZIP_STORED)
        return entry->size == entry->compressed_size;
    return entry->size / MAX_DEFLATE_RATIO <= entry->compressed_size;
}

static struct error *read_central(struct arena *a, const unsigned char *record,
                                  struct zip_entry *entry) {
    size_t name_size = le16(record + 28);
    bool has_mode = record[5] == HOST_UNIX || record[5] == HOST_MACOS;
    *entry = (struct zip_entry){
        .name = str_slice(a, (const char *)record + CENTRAL_SIZE, name_size),
        .method = le16(record + 10),
        .crc = le32(record + 16),
        .compressed_size = le32(record + 20),
        .size = le32(record + 24),
        .mode = has_mode ? le16(record + 40) : 0,
        .header_offset = le32(record + 42),
    };
    if (memchr(record + CENTRAL_SIZE, 0, name_size))
        return error_new(a, "the name of the member `%s` goes on after a NUL", entry->name);
    entry->is_dir = str_ends(entry->name, "/");
    entry->is_link = (entry->mode & MODE_TYPE) == MODE_LINK;
    entry->executable = !entry->is_dir && !entry->is_link && entry->mode & MODE_EXECUTABLE;

    struct extras extras = read_extras(record + CENTRAL_SIZE + name_size, le16(record + 30));
    entry->oddities = central_oddities(record, entry) | (extras.odd ? ZIP_ODD_EXTRA : 0);
    if (!widen(&extras, &entry->size) || !widen(&extras, &entry->compressed_size) ||
        !widen(&extras, &entry->header_offset))
        return error_new(a, "the member `%s` lacks its zip64 sizes", entry->name);
    if (!sizes_are_possible(entry))
        return error_new(a, "the member `%s` states sizes that cannot both be right", entry->name);
    return NULL;
}

static size_t central_record_size(const unsigned char *record) {
    return (size_t)CENTRAL_SIZE + le16(record + 28) + le16(record + 30) + le16(record + 32);
}

static struct error *count_records(struct arena *a, const unsigned char *bytes, size_t size,
                                   size_t *count) {
    for (size_t at = 0; at < size; at += central_record_size(bytes + at)) {
        if (size - at < CENTRAL_SIZE || le32(bytes + at) != CENTRAL_SIGNATURE ||
            central_record_size(bytes + at) > size - at)
            return error_new(a, "its directory is damaged");
        TRY(limit_member_count(a, ++*count));
    }
    return NULL;
}

static struct error *read_directory(struct arena *a, struct arena *scratch, struct zip *zip,
                                    const struct directory *dir) {
    unsigned char *record = arena_alloc(scratch, dir->size + 1);
    TRY(os_read_at(a, &zip->file, dir->offset, record, dir->size));
    TRY(count_records(a, record, dir->size, &zip->count));
    if (zip->count != dir->count)
        zip->oddities |= ZIP_ODD_END_RECORD;

    zip->entries = arena_array(a, zip->count + 1, sizeof *zip->entries);
    struct zip_names names = {0};
    for (size_t i = 0; i < zip->count; i++, record += central_record_size(record)) {
        struct zip_entry *entry = &zip->entries[i];
        TRY(read_central(a, record, entry));
        TRY(error_copy(a, zip_names_claim(scratch, &names, entry->name)));
        TRY(limit_add_size(a, zip->file_size, entry->size, &zip->unpacked_size));
        if (entry->header_offset > dir->offset)
            return error_new(a, "the member `%s` lies outside the file", entry->name);
        entry->header_offset += dir->shift;
        map_put(a, &zip->by_name, entry->name, entry);
    }
    return NULL;
}

static unsigned local_oddities(const unsigned char *header, const struct zip_entry *entry) {
    struct extras extras = read_extras(header + LOCAL_SIZE + le16(header + 26), le16(header + 28));
    size_t length = extras.zip64_size;
    bool length_is_usual = length == 0 || (length == 8 && entry->method == ZIP_STORED) ||
                           length == 16 || length == 24 || length == 28;
    unsigned oddities = extras.odd || !length_is_usual ? ZIP_ODD_EXTRA : 0;
    if (le16(header + 6) & FLAG_DATA_DESCRIPTOR)
        return oddities | ZIP_ODD_DATA_DESCRIPTOR;

    uint64_t compressed_size = le32(header + 18), size = le32(header + 22);
    if (length >= 8) {
        size = le64(extras.zip64);
        compressed_size = length >= 16 ? le64(extras.zip64 + 8) : size;
    }
    if (size != entry->size || compressed_size != entry->compressed_size)
        oddities |= ZIP_ODD_LOCAL_SIZES;
    return oddities;
}

/* `header` has room for the largest local header. `limit` is where the next record starts. */
static struct error *read_local(struct arena *a, const struct zip *zip, struct zip_entry *entry,
                                uint64_t limit, unsigned char *header) {
    size_t name_size = strlen(entry->name), known_size = LOCAL_SIZE + name_size;
    if (!range_fits(entry->header_offset, known_size, limit))
        return error_new(a, "the member `%s` overlaps another part", entry->name);
    TRY(os_read_at(a, &zip->file, entry->header_offset, header, known_size));
    if (le32(header) != LOCAL_SIGNATURE || le16(header + 8) != entry->method ||
        le16(header + 26) != name_size || memcmp(header + LOCAL_SIZE, entry->name, name_size) != 0)
        return error_new(a, "the local header of `%s` disagrees with the directory", entry->name);

    size_t extra_size = le16(header + 28);
    entry->data_offset = entry->header_offset + known_size + extra_size;
    if (!range_fits(entry->data_offset, entry->compressed_size, limit))
        return error_new(a, "the member `%s` overlaps another part", entry->name);
    if (extra_size)
        TRY(os_read_at(a, &zip->file, entry->data_offset - extra_size, header + known_size,
                       extra_size));
    entry->oddities |= local_oddities(header, entry);
    return NULL;
}

static bool leaves_gap(const struct zip_entry *entry, uint64_t next) {
    uint64_t gap = next - entry->data_offset - entry->compressed_size;
    if (entry->oddities & ZIP_ODD_DATA_DESCRIPTOR)
        return gap != 12 && gap != 16 && gap != 20 && gap != 24;
    return gap != 0;
}

static int by_offset(const void *left, const void *right) {
    uint64_t x = (*(struct zip_entry *const *)left)->header_offset;
    uint64_t y = (*(struct zip_entry *const *)right)->header_offset;
    return (x > y) - (x < y);
}

static struct error *read_local_headers(struct arena *a, struct arena *scratch, struct zip *zip,
                                        const struct directory *dir) {
    struct zip_entry **order = arena_array(scratch, zip->count + 1, sizeof(struct zip_entry *));
    for (size_t i = 0; i < zip->count; i++)
        order[i] = &zip->entries[i];
    qsort((void *)order, zip->count, sizeof(struct zip_entry *), by_offset);

    if ((zip->count ? order[0]->header_offset : dir->offset) != 0)
        zip->oddities |= ZIP_ODD_STRAY_BYTES;
    unsigned char *header = arena_alloc(scratch, LOCAL_SIZE + 2 * MAX_FIELD);
    for (size_t i = 0; i < zip->count; i++) {
        uint64_t next = i + 1 < zip->count ? order[i + 1]->header_offset : dir->offset;
        TRY(read_local(a, zip, order[i], next, header));
        if (leaves_gap(order[i], next))
            zip->oddities |= ZIP_ODD_STRAY_BYTES;
    }
    return NULL;
}

static struct error *read_records(struct arena *a, struct arena *scratch, struct zip *zip) {
    struct directory dir = {0};
    TRY(error_copy(a, locate_directory(scratch, zip, &dir)));
    TRY(read_directory(a, scratch, zip, &dir));
    return read_local_headers(a, scratch, zip, &dir);
}

struct error *zip_open(struct arena *a, const char *path, struct zip *out) {
    *out = (struct zip){.path = path};
    if (os_stat(path).kind == OS_DIR)
        return error_new(a, "`%s` is a folder, not an archive", path);
    TRY(os_open(a, path, OS_READ, &out->file));
    out->file_size = os_file_size(&out->file);

    struct arena scratch = {0};
    struct error *err = read_records(a, &scratch, out);
    arena_free(&scratch);
    if (err)
        zip_close(out);
    return error_wrap(a, err, "cannot read `%s`", path);
}

void zip_close(struct zip *zip) {
    os_close(&zip->file);
}

const struct zip_entry *zip_find(const struct zip *zip, const char *name) {
    return map_get(&zip->by_name, name);
}

/* A member's bytes, inflated and verified. */

struct reading {
    const struct zip *zip;
    const struct zip_entry *entry;
    zip_sink *sink;
    void *context;
    struct hasher *hasher; /* or NULL */
    uint64_t size;
    uint32_t crc;
    bool stopped;
};

static struct error *damaged(struct arena *a, const struct reading *r, const char *why) {
    return error_new(a, "the member `%s` of `%s` is damaged: %s", r->entry->name, r->zip->path,
                     why);
}

static struct error *deliver(struct arena *a, struct reading *r, const unsigned char *data,
                             size_t size) {
    if (size > r->entry->size - r->size)
        return damaged(a, r, "it is larger than the directory says");
    r->size += size;
    r->crc = libdeflate_crc32(r->crc, data, size);
    if (r->hasher)
        hasher_add(r->hasher, data, size);
    return r->sink && size ? r->sink(a, r->context, data, size, &r->stopped) : NULL;
}

static struct error *read_stored(struct arena *a, struct reading *r) {
    unsigned char *buffer = malloc(INFLATE_PIECE);
    struct error *err = buffer ? NULL : error_new(a, "out of memory");
    while (!err && r->size < r->entry->size && !r->stopped) {
        uint64_t left = r->entry->size - r->size;
        size_t size = left < INFLATE_PIECE ? (size_t)left : INFLATE_PIECE;
        err = os_read_at(a, &r->zip->file, r->entry->data_offset + r->size, buffer, size);
        if (!err)
            err = deliver(a, r, buffer, size);
    }
    free(buffer);
    return err;
}

static struct error *read_deflated(struct arena *a, struct reading *r) {
    struct inflater *inflater =
        inflater_new(&r->zip->file, r->entry->data_offset, r->entry->compressed_size);
    struct error *err = inflater ? NULL : error_new(a, "out of memory");
    for (size_t size = INFLATE_PIECE; !err && size == INFLATE_PIECE && !r->stopped;) {
        const unsigned char *data = NULL;
        err = error_wrap(a, inflater_next(a, inflater, &data, &size), "cannot read `%s` in `%s`",
                         r->entry->name, r->zip->path);
        if (!err)
            err = deliver(a, r, data, size);
    }
    inflater_free(inflater);
    return err;
}

struct error *zip_stream(struct arena *a, const struct zip *zip, const struct zip_entry *entry,
                         zip_sink *sink, void *context, struct digest *digest) {
    if (entry->oddities & ZIP_ODD_METHOD)
        return error_new(a, "the member `%s` of `%s` %s", entry->name, zip->path,
                         zip_oddity_text(ZIP_ODD_METHOD));
    struct hasher hasher;
    hasher_start(&hasher);
    struct reading r = {zip, entry, sink, context, digest ? &hasher : NULL};
    struct error *err = entry->method == ZIP_STORED ? read_stored(a, &r) : read_deflated(a, &r);
    if (err || r.stopped)
        return err;
    if (r.size != entry->size)
        return damaged(a, &r, "it is smaller than the directory says");
    if (r.crc != entry->crc)
        return damaged(a, &r, "its CRC is wrong");
    if (digest)
        *digest = hasher_finish(&hasher);
    return NULL;
}

static struct error *to_memory(struct arena *a, void *context, const unsigned char *data,
                               size_t size, bool *stop) {
    (void)a;
    char **next = context;
    memcpy(*next, data, size);
    *next += size;
    *stop = false;
    return NULL;
}

struct error *zip_read(struct arena *a, const struct zip *zip, const struct zip_entry *entry,
                       char **data, size_t *size) {
    if (entry->size > ZIP_MAX_READ_SIZE)
        return error_new(a, "the member `%s` of `%s` is over the limit of %s", entry->name,
                         zip->path, str_from_size(a, ZIP_MAX_READ_SIZE));
    char *next = *data = arena_alloc(a, entry->size + 1);
    if (size)
        *size = entry->size;
    return zip_stream(a, zip, entry, to_memory, (void *)&next, NULL);
}

static struct error *to_file(struct arena *a, void *context, const unsigned char *data, size_t size,
                             bool *stop) {
    *stop = false;
    return os_write(a, context, data, size);
}

struct error *zip_extract(struct arena *a, const struct zip *zip, const struct zip_entry *entry,
                          const char *path, struct digest *digest) {
    struct os_file file = {0};
    TRY(os_open(a, path, OS_CREATE_NEW, &file));
    if (entry->size > INFLATE_PIECE)
        os_reserve(&file, 0, entry->size);
    struct error *err = zip_stream(a, zip, entry, to_file, &file, digest);
    if (!err)
        err = os_close_checked(a, &file);
    os_close(&file);
    if (!err && entry->executable)
        err = os_make_executable(a, path);
    if (err)
        os_remove(path);
    return err;
}

/* Visiting the members on several threads. */

/* More threads would only add memory: the largest members set the time. */
enum { MAX_THREADS = 16 };

struct visit {
    const struct zip *zip;
    zip_visitor *visitor;
    void *context;
    const struct zip_entry **order;
    size_t count;
    struct arena lasting[MAX_THREADS];

    struct os_monitor *monitor; /* guards the rest */
    size_t next, failed_at;
    struct error *error;
};

static int largest_first(const void *left, const void *right) {
    const struct zip_entry *x = *(const struct zip_entry *const *)left;
    const struct zip_entry *y = *(const struct zip_entry *const *)right;
    if (x->size != y->size)
        return x->size < y->size ? 1 : -1;
    return (x > y) - (x < y);
}

static void visit_some(void *context, unsigned thread) {
    struct visit *visit = context;
    struct arena *lasting = &visit->lasting[thread];
    os_monitor_enter(visit->monitor);
    while (!visit->error && visit->next < visit->count) {
        size_t at = visit->next++;
        os_monitor_leave(visit->monitor);

        struct arena scratch = {0};
        size_t index = (size_t)(visit->order[at] - visit->zip->entries);
        struct error *err =
            error_copy(lasting, visit->visitor(&scratch, lasting, visit->context, index));
        arena_free(&scratch);

        os_monitor_enter(visit->monitor);
        /* The error of the first member in order is kept, so the message does not depend on timing.
         */
        if (err && (!visit->error || at < visit->failed_at)) {
            visit->error = err;
            visit->failed_at = at;
        }
    }
    os_monitor_leave(visit->monitor);
}

struct error *zip_visit(struct arena *a, const struct zip *zip, zip_visitor *visit, void *context) {
    struct visit state = {.zip = zip, .visitor = visit, .context = context};
    state.monitor = os_monitor_new(a);
    state.order = arena_array(a, zip->count + 1, sizeof(struct zip_entry *));
    for (size_t i = 0; i < zip->count; i++)
        if (!zip->entries[i].is_dir)
            state.order[state.count++] = &zip->entries[i];
    qsort((void *)state.order, state.count, sizeof(struct zip_entry *), largest_first);

    unsigned threads = os_cpu_count() < MAX_THREADS ? os_cpu_count() : MAX_THREADS;
    if (threads > state.count)
        threads = state.count ? (unsigned)state.count : 1;
    os_run_threads(threads, visit_some, &state);
    for (unsigned i = 0; i < threads; i++)
        arena_adopt(a, &state.lasting[i]);
    return state.error;
}
