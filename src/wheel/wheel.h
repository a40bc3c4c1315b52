/* The wheel format: file names and tags, RECORD, and whole archives. */
#ifndef WARPWHEEL_WHEEL_WHEEL_H
#define WARPWHEEL_WHEEL_WHEEL_H

#include "base/error.h"
#include "base/hash.h"
#include "base/map.h"
#include "base/str.h"
#include "format/zip_write.h"
#include "project/headers.h"
#include "toolchain/python.h"

/* A wheel's file name, `NAME-VERSION[-BUILD]-PYTHON-ABI-PLATFORM.whl`, and its tags. */

struct wheel_name {
    const char *distribution;            /* as spelled in the file name: see `name_for_file` */
    const char *version;                 /* with its local part, if any */
    const char *build;                   /* or NULL */
    const char *python, *abi, *platform; /* each one tag, or several joined with dots */
};

/* Folders in `path` are ignored. */
struct error *wheel_name_parse(struct arena *a, const char *path, struct wheel_name *out);
/* Fails on a part that is empty or has characters that a file name cannot carry. */
struct error *wheel_name_validate(struct arena *a, const struct wheel_name *name);
char *wheel_file_name(struct arena *a, const struct wheel_name *name);
/* "NAME-VERSION.dist-info" and "NAME-VERSION.data". */
char *wheel_dist_info(struct arena *a, const struct wheel_name *name);
char *wheel_data_dir(struct arena *a, const struct wheel_name *name);

/* Every `PYTHON-ABI-PLATFORM` that the name stands for. */
struct strlist wheel_name_tags(struct arena *a, const struct wheel_name *name);
/* The reverse: takes the sorted union of each of the three parts. */
struct error *wheel_name_set_tags(struct arena *a, struct wheel_name *name,
                                  const struct strlist *tags);

/* Whether an interpreter would install a wheel, by the tags in its file name. */

bool wheel_suits_abi(struct arena *a, const struct wheel_name *name, const struct python *python);
/* The system and the machine; not the version of its C library. */
bool wheel_suits_machine(struct arena *a, const struct wheel_name *name,
                         const struct python *python);

/* RECORD: a wheel's list of its files, with their hashes and sizes. */

/* The fields as they were written, faults included; a missing one is "". */
struct record_row {
    const char *path, *hash, *size;
    size_t line, field_count;
};

struct record {
    VEC_FIELDS(struct record_row); /* all rows, repeated ones too */
    struct map by_path;
};

/* Fails only on text that is not CSV. */
struct error *record_parse(struct arena *a, const char *text, size_t size, struct record *out);
/* The first row for a path, or NULL. */
const struct record_row *record_find(const struct record *record, const char *path);

enum record_match {
    RECORD_MATCHES, /* whatever its spelling: padded, standard base64 or hexadecimal */
    RECORD_DIFFERS,
    RECORD_NO_HASH,
    RECORD_OTHER_ALGORITHM, /* not SHA-256 */
};
enum record_match record_compare(struct arena *a, const struct record_row *row,
                                 const struct digest *digest);

/* Appends a row. A NULL digest leaves the hash and size empty, as in RECORD's own row. */
void record_add_row(struct arena *a, struct strbuf *text, const char *path,
                    const struct digest *digest, uint64_t size);

/* Opening and writing whole wheels. */

/* The file WHEEL. Absent fields are NULL. */
struct wheel_info {
    const char *wheel_version, *generator, *build;
    bool root_is_purelib;
    struct strlist tags;
};
struct wheel_info wheel_info_parse(struct arena *a, const char *text);
/* Makes the `Tag` and `Build` lines of a WHEEL file say what `name` says. */
void wheel_info_follow(struct arena *a, struct headers *info, const struct wheel_name *name);
/* The text of WHEEL for a wheel that we make. */
char *wheel_info_text(struct arena *a, const struct wheel_name *name, bool root_is_purelib);

struct wheel {
    struct zip zip;
    struct wheel_name name; /* from the file name */
    const char *dist_info;  /* the folder that is really there, which may disagree with `name` */
    const char *data_dir;   /* `dist_info` with `.data` for its ending; it need not exist */
    /* Each is NULL if the file is missing; `info` and `record` are then empty. */
    const char *metadata_text, *info_text, *record_text;
    struct wheel_info info;
    struct record record;
};

/* Needs a well-formed file name, a sound zip and one `.dist-info` folder; judges nothing else. */
struct error *wheel_open(struct arena *a, const char *path, struct wheel *out);
void wheel_close(struct wheel *wheel); /* fine on a zeroed one */

/* Where a member lands, relative to site-packages. `NAME.data/scripts`, `data` and `headers` are
 * placed as in a virtual environment on Linux: "../../../bin/tool". */
const char *wheel_installed_path(struct arena *a, const struct wheel *wheel, const char *member);

/* Writes `out_dir/FILE-NAME` whole or not at all, and gives its path. `members` holds everything
 * but RECORD, which is made here: METADATA and WHEEL too, under `wheel_dist_info(name)`. They are
 * sorted in place, by name with `.dist-info` last. The file may replace one that it copies from. */
struct error *wheel_write(struct arena *a, const struct wheel_name *name,
                          struct zip_members *members, const char *out_dir, const char **path);

/* What must hold of a wheel before its contents are used for another one, or unpacked. */

/* RECORD and its signatures, which RECORD cannot vouch for, and which no longer hold once anything
 * has changed. */
bool wheel_is_record(const char *dist_info, const char *member);
/* Fails on a member whose hash differs from RECORD's, and warns of those that RECORD cannot vouch
 * for. `digests` has one item for each of `wheel->zip.entries`. */
struct error *wheel_compare_record(struct arena *a, const struct wheel *wheel,
                                   const struct digest *digests);
/* Fails if METADATA or WHEEL is missing, or METADATA names another project than the file does. */
struct error *wheel_read_headers(struct arena *a, const struct wheel *wheel,
                                 struct headers *metadata, struct headers *info);

#endif
