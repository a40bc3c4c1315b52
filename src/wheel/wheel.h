/* Opening and writing whole wheels. */
#ifndef WARPWHEEL_WHEEL_WHEEL_H
#define WARPWHEEL_WHEEL_WHEEL_H

#include "format/zip_write.h"
#include "project/headers.h"
#include "wheel/name.h"
#include "wheel/record.h"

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

#endif
