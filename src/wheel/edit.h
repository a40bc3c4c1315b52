/* Making a wheel from another one. What does not change is copied compressed, and the file name,
 * the `.dist-info` and `.data` folders, METADATA, WHEEL and RECORD come out in agreement. */
#ifndef WARPWHEEL_WHEEL_EDIT_H
#define WARPWHEEL_WHEEL_EDIT_H

#include "wheel/wheel.h"

/* What becomes of one member of the input. */
struct edited_member {
    const struct zip_entry *content; /* the member itself, or another to take the bytes from */
    struct digest digest;            /* of `content`, once verified */
    const char *replacement;         /* a file to take the bytes from instead, or NULL */
    bool dropped;
};

struct wheel_edit {
    struct wheel wheel;
    struct edited_member *members; /* one for each of `wheel.zip.entries` */
    struct zip_members added;
    struct wheel_name name; /* of the output; at first, the input's */
    struct headers metadata, info;
};

/* Close `edit->wheel` afterwards, whether this fails or not. */
struct error *wheel_edit_open(struct arena *a, const char *path, struct wheel_edit *edit);
/* Hashes every member and compares with RECORD. Needed before writing. */
struct error *wheel_edit_verify(struct arena *a, struct wheel_edit *edit);
/* Its second half, for a caller that has filled in the digests itself. */
struct error *wheel_edit_compare(struct arena *a, const struct wheel_edit *edit);
/* Replaces the part after `+`; "" removes it. */
struct error *wheel_edit_local_version(struct arena *a, struct wheel_edit *edit, const char *local);
/* A NULL `out_dir` means the input's folder. */
struct error *wheel_edit_write(struct arena *a, struct wheel_edit *edit, const char *out_dir,
                               const char **path);

#endif
