/* `[tool.warpwheel.matrix]` and `[tool.warpwheel.workspace]`, as written: placeholders are checked
 * here, and filled in for each cell. */
#ifndef WARPWHEEL_PROJECT_MATRIX_SETTINGS_H
#define WARPWHEEL_PROJECT_MATRIX_SETTINGS_H

#include "project/settings_table.h"
#include "project/test_settings.h"

enum axis { AXIS_PYTHON, AXIS_TORCH, AXIS_CUDA, AXIS_BACKEND, AXIS_PLATFORM, AXIS_COUNT };

/* The keys that list each axis: "python", "torch", "cuda", "backends", "platforms". */
extern const char *const axis_keys[AXIS_COUNT];
/* "linux-64", "linux-aarch64", "win-64", then NULL. */
extern const char *const platform_names[];

struct axis_values {
    struct strlist values;
    bool is_given; /* an empty list was given, if there are no values */
};

/* An item of `exclude`. It matches a cell by its name, or else one that has one of the values on
 * each axis that has any. */
struct exclusion {
    const char *pattern; /* or NULL */
    struct strlist values[AXIS_COUNT];
    struct toml_place place;
};

struct merge_settings {
    bool is_on;
    const char *package, *select_by; /* or NULL */
    struct strlist keep, move;
};

struct matrix_settings {
    bool is_given;
    struct axis_values axes[AXIS_COUNT];
    VEC(struct exclusion) exclusions;
    struct merge_settings merge;

    struct strlist env;             /* `NAME=VALUE`, or `NAME` to remove it */
    struct strlist config_settings; /* `KEY=VALUE` */
    struct strlist find_links;      /* addresses, or folders relative to `find_links_dir` */
    struct strlist before;          /* commands, which run in `before_dir` */
    const char *find_links_dir, *before_dir; /* of the file that has the key */
    struct test_settings test;

    /* Left as they are for container_settings.h and ci_settings.h; NULL unless given. */
    const struct toml_value *container, *runners, *install_from, *github, *slurm;
};

/* Each ends with a zeroed row. */
extern const struct setting matrix_settings[], merge_settings[], workspace_settings[];

/* Applies a project's matrix table, if it has one, on top of `matrix`, which is zeroed or is a copy
 * of the workspace's. Each key replaces the one that was there, but `env` and `config-settings` do
 * so name by name. */
struct error *matrix_settings_read(struct arena *a, const struct settings *settings,
                                   struct matrix_settings *matrix);
/* Only looks for faults in the table, for a build that is not of the matrix. */
struct error *matrix_settings_check(struct arena *a, const struct settings *settings);
/* Judges and respells one value of an axis. Errors are usage errors, without a place. */
struct error *axis_value_check(struct arena *a, enum axis axis, const char **value);

/* Adds the absolute folders of the members, as they are listed; none without the table. */
struct error *workspace_members_read(struct arena *a, const struct settings *settings,
                                     struct strlist *dirs);

#endif
