/* A pax archive in a gzip stream, with no owner, time or order taken from the machine. */
#include "driver/table/table.h"

#include "base/fs.h"
#include "base/path.h"
#include "base/report.h"
#include "base/source_date.h"
#include "project/checkout.h"
#include "project/files.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#define ZLIB_CONST
#include <zlib.h>

enum { BLOCK = 512, BUFFER = 1 << 16, GZIP_WINDOW = 15 + 16, MEMORY_LEVEL = 8 };

/* 2000-01-01: a fixed time that a zip file made from these files can hold in any time zone. */
static const uint64_t default_time = 946684800;
static const uint64_t largest_field = 077777777777;

struct tar_header {
    char name[100], mode[8], uid[8], gid[8], size[12], time[12], checksum[8], type, link[100];
    char magic[6], version[2], user[32], group[32], device[16], prefix[155], padding[12];
};
_Static_assert(sizeof(struct tar_header) == BLOCK, "a header is one block");

struct archive {
    struct arena *a;
    struct outfile out;
    z_stream stream;
    uint64_t time;
    unsigned char input[BUFFER], output[BUFFER];
};

static struct error *compress_bytes(struct archive *tar, const void *data, size_t size, int flush) {
    tar->stream.next_in = data;
    tar->stream.avail_in = (uInt)size;
    do {
        tar->stream.next_out = tar->output;
        tar->stream.avail_out = BUFFER;
        if (deflate(&tar->stream, flush) == Z_STREAM_ERROR)
            return error_new(tar->a, "compression failed");
        TRY(os_write(tar->a, &tar->out.file, tar->output, BUFFER - tar->stream.avail_out));
    } while (tar->stream.avail_out == 0);
    return NULL;
}

static struct error *pad_block(struct archive *tar, uint64_t size) {
    static const char zeros[BLOCK] = {0};
    return compress_bytes(tar, zeros, (BLOCK - size % BLOCK) % BLOCK, Z_NO_FLUSH);
}

/* Fills all but the field's last byte. */
static void put_octal(char *field, size_t width, uint64_t value) {
    for (size_t i = width - 1; i-- > 0; value /= 8)
        field[i] = (char)('0' + value % 8);
}

static struct error *write_header(struct archive *tar, char type, const char *name, uint64_t size,
                                  unsigned mode) {
    struct tar_header header = {.type = type, .magic = "ustar", .version = {'0', '0'}};
    size_t name_size = strlen(name);
    memcpy(header.name, name, name_size < sizeof header.name ? name_size : sizeof header.name);
    put_octal(header.mode, sizeof header.mode, mode);
    put_octal(header.uid, sizeof header.uid, 0);
    put_octal(header.gid, sizeof header.gid, 0);
    put_octal(header.size, sizeof header.size, size > largest_field ? 0 : size);
    put_octal(header.time, sizeof header.time, tar->time);
    memset(header.checksum, ' ', sizeof header.checksum);
    unsigned sum = 0;
    for (size_t i = 0; i < sizeof header; i++)
        sum += ((const unsigned char *)&header)[i];
    header.checksum[sizeof header.checksum - 2] = '\0';
    put_octal(header.checksum, sizeof header.checksum - 1, sum);
    return compress_bytes(tar, &header, sizeof header, Z_NO_FLUSH);
}

/* A record starts with its own length, those digits included. */
static void add_pax_record(struct arena *a, struct strbuf *records, const char *key,
                           const char *value) {
    size_t rest = strlen(key) + strlen(value) + strlen(" =\n"), total = rest + 1;
    while (total != rest + (size_t)snprintf(NULL, 0, "%zu", total))
        total++;
    strbuf_addf(a, records, "%zu %s=%s\n", total, key, value);
}

static bool fits_plain_header(const char *name) {
    for (const char *at = name; *at; at++)
        if ((unsigned char)*at >= 0x80)
            return false;
    return strlen(name) <= sizeof((struct tar_header){0}.name);
}

static struct error *begin_member(struct archive *tar, const char *name, uint64_t size,
                                  bool executable) {
    struct strbuf records = {0};
    if (!str_is_utf8(name, strlen(name)))
        return error_new(tar->a, "the name `%s` is not UTF-8", name);
    if (!fits_plain_header(name))
        add_pax_record(tar->a, &records, "path", name);
    if (size > largest_field)
        add_pax_record(tar->a, &records, "size", str_printf(tar->a, "%" PRIu64, size));
    if (records.size) {
        TRY(write_header(tar, 'x', "././@PaxHeader", records.size, 0644));
        TRY(compress_bytes(tar, records.data, records.size, Z_NO_FLUSH));
        TRY(pad_block(tar, records.size));
    }
    return write_header(tar, '0', name, size, executable ? 0755 : 0644);
}

static struct error *copy_member(struct archive *tar, const char *name,
                                 const struct os_file *file) {
    uint64_t size = os_file_size(file);
    TRY(begin_member(tar, name, size, fs_is_executable(file->path, os_stat(file->path))));
    for (uint64_t done = 0; done < size; done += BUFFER) {
        size_t piece = size - done < BUFFER ? (size_t)(size - done) : BUFFER;
        TRY(os_read_at(tar->a, file, done, tar->input, piece));
        TRY(compress_bytes(tar, tar->input, piece, Z_NO_FLUSH));
    }
    return pad_block(tar, size);
}

static struct error *write_text(struct archive *tar, const char *name, const char *text) {
    TRY(begin_member(tar, name, strlen(text), false));
    TRY(compress_bytes(tar, text, strlen(text), Z_NO_FLUSH));
    return pad_block(tar, strlen(text));
}

static struct error *write_members(struct archive *tar, const struct project *project,
                                   const struct sdist_files *chosen) {
    const struct strlist *files = &chosen->paths;
    static const char end_of_archive[2 * BLOCK] = {0};
    struct arena *a = tar->a;
    const char *top = metadata_stem(a, &project->metadata);
    const struct toml_value *when = toml_get(project->settings.table, "when");
    bool may_pin = project->settings.pin;
    for (size_t i = 0; when && i < when->table.count; i++)
        may_pin = may_pin || toml_get(when->table.items[i].value, "pin");
    const char *info = metadata_sdist_text(a, &project->metadata, may_pin);
    TRY(write_text(tar, path_join(a, top, "PKG-INFO"), info));
    if (*chosen->tracked_list)
        TRY(write_text(tar, path_join(a, top, SDIST_TRACKED_LIST), chosen->tracked_list));
    for (size_t i = 0; i < files->count; i++) {
        struct os_file file = {0};
        TRY(os_open(a, path_join(a, project->dir, files->items[i]), OS_READ, &file));
        struct error *err = copy_member(tar, path_join(a, top, files->items[i]), &file);
        os_close(&file);
        TRY(err);
    }
    return compress_bytes(tar, end_of_archive, sizeof end_of_archive, Z_FINISH);
}

static void warn_of_unnamed_vendor(const struct project *project) {
    if (!toml_find(project->document, "build-system.build-backend"))
        report_warning("pip and uv will build this sdist with setuptools, and so without its "
                       "extensions, since pyproject.toml names no backend. It needs these lines:\n"
                       "    [build-system]\n"
                       "    requires = [\"warpwheel\"]\n"
                       "    build-backend = \"warpwheel\"");
}

struct error *sdist_write(struct arena *a, const struct project *project, const char *out_dir,
                          const char **path) {
    struct archive *tar = ARENA_NEW(a, struct archive);
    struct sdist_files files;
    tar->a = a;
    tar->time = default_time;
    TRY(source_date_read(a, largest_field, &tar->time));
    warn_of_unnamed_vendor(project);
    TRY(files_for_sdist(a, project, &files));
    *path = path_join(a, out_dir, str_printf(a, "%s.tar.gz", metadata_stem(a, &project->metadata)));
    if (deflateInit2(&tar->stream, Z_DEFAULT_COMPRESSION, Z_DEFLATED, GZIP_WINDOW, MEMORY_LEVEL,
                     Z_DEFAULT_STRATEGY) != Z_OK)
        return error_new(a, "cannot start compressing `%s`", *path);
    struct error *err = outfile_begin(a, &tar->out, *path);
    if (!err)
        err = write_members(tar, project, &files);
    if (!err)
        err = outfile_commit(a, &tar->out);
    outfile_discard(&tar->out);
    deflateEnd(&tar->stream);
    return error_wrap(a, err, "cannot write `%s`", *path);
}
