/* The readers of `[project]`, for the files of this folder. */
#ifndef WARPWHEEL_PROJECT_METADATA_READ_H
#define WARPWHEEL_PROJECT_METADATA_READ_H

#include "format/toml.h"
#include "project/metadata.h"

struct metadata_reader {
    struct arena *a;
    const char *dir;
    const struct toml_value *document, *project;
    struct metadata *out;
};

/* All of the table, strictly. */
struct error *metadata_read(const struct metadata_reader *reader);
/* Only what a foreign project states plainly. Faults are its own backend's to report. */
void metadata_peek(const struct metadata_reader *reader);

/* The text of a file that `named_by` names, as UTF-8 with LF; it joins `files_read`. */
struct error *metadata_read_file(const struct metadata_reader *reader,
                                 const struct toml_value *named_by, const char **text);
/* `version`, or the dynamic one. Needs the name. */
struct error *metadata_read_version(const struct metadata_reader *reader);
/* `readme`, `license` and `license-files`. */
struct error *metadata_read_documents(const struct metadata_reader *reader);
/* `scripts`, `gui-scripts` and `entry-points`. */
struct error *metadata_read_entry_points(const struct metadata_reader *reader);

#endif
