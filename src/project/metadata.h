/* The `[project]` table, and the files that are written from it. */
#ifndef WARPWHEEL_PROJECT_METADATA_H
#define WARPWHEEL_PROJECT_METADATA_H

#include "format/toml.h"
#include "project/headers.h"

struct metadata {
    const char *name;             /* as written */
    const char *version;          /* normalized */
    const char *requires_python;  /* or NULL */
    struct strlist dependencies;  /* without those of extras */
    struct strlist license_files; /* relative to the project; a wheel has them in `licenses/` */
    struct strlist files_read;    /* readme, licences, version file: an sdist needs them */
    const char *entry_points;     /* the text of entry_points.txt, or NULL */
    struct headers headers;       /* all of METADATA */
};

/* The text of METADATA. */
char *metadata_text(struct arena *a, const struct metadata *metadata);
/* The text of an sdist's PKG-INFO. `pinned` says that wheels may gain requirements. */
char *metadata_sdist_text(struct arena *a, const struct metadata *metadata, bool pinned);
/* "my_ops-1.0": the start of file names, and of the `.dist-info` folder's name. */
char *metadata_stem(struct arena *a, const struct metadata *metadata);
/* Puts `+LOCAL`, normalized, in place of any local part. An empty `local` changes nothing. */
struct error *metadata_set_local_version(struct arena *a, struct metadata *metadata,
                                         const char *local);

/* The readers of `[project]`, for the files of this folder. */

struct metadata_reader {
    struct arena *a;
    const char *dir;
    const struct toml_value *document, *project;
    struct metadata *out;
};

/* All of the table, strictly. */
struct error *metadata_read(const struct metadata_reader *reader);
/* Only what another backend's project states plainly. Faults are its own backend's to report. */
void metadata_peek(const struct metadata_reader *reader);

/* `version`, or the dynamic one. Needs the name. */
struct error *metadata_read_version(const struct metadata_reader *reader);
/* `readme`, `license` and `license-files`. */
struct error *metadata_read_documents(const struct metadata_reader *reader);

#endif
