/* `container` in the matrix table: which image a cell is built in, and how it is started. */
#ifndef WARPWHEEL_PROJECT_CONTAINER_SETTINGS_H
#define WARPWHEEL_PROJECT_CONTAINER_SETTINGS_H

#include "project/settings_table.h"

struct container_settings {
    const char *image; /* with its placeholders; NULL to build on this machine */
    struct toml_place image_place;
    const char *engine;      /* or NULL */
    struct strlist pass_env; /* names of variables, or patterns */
    struct strlist mounts;   /* folders */
    struct strlist options;  /* for the engine's `run` */
};

/* Names and describes the keys beside `cuN` and the platforms. Ends with a zeroed row. */
extern const struct setting container_settings[];

/* Checks all of `value` (may be NULL), and gives what holds for one cell. `cuda_major` is 0 for a
 * cell without CUDA. */
struct error *container_settings_read(struct arena *a, const struct toml_value *value,
                                      const char *platform, unsigned cuda_major,
                                      struct container_settings *out);

#endif
