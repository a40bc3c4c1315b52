/* The matrix table's keys for schedulers: `runners`, `install-from`, `github` and `slurm`. */
#ifndef WARPWHEEL_PROJECT_CI_SETTINGS_H
#define WARPWHEEL_PROJECT_CI_SETTINGS_H

#include "project/matrix_settings.h"

struct github_settings {
    bool upload, publish;
    const char *environment;    /* of the publishing job */
    const char *repository_url; /* NULL for PyPI */
    struct strlist branches;
    struct strlist secrets; /* names */
};

struct slurm_settings {
    unsigned cpus;
    uint64_t memory;
    const char *time, *partition, *account; /* or NULL */
    const char *shared_dir;                 /* absolute, relative to the project, or NULL */
    struct strlist options, merge_options;  /* for sbatch */
};

/* For one platform, with the defaults filled in. */
struct ci_settings {
    struct strlist runner_labels; /* empty unless given */
    const char *install_from;     /* or NULL */
    struct github_settings github;
    struct slurm_settings slurm;
};

/* Each ends with a zeroed row. */
extern const struct setting github_settings[], slurm_settings[];

/* Checks all four keys, whatever the platform. */
struct error *ci_settings_read(struct arena *a, const struct matrix_settings *matrix,
                               const char *platform, struct ci_settings *out);
/* A usage error, without a place, unless pip can install from it without asking an index. */
struct error *install_source_check(struct arena *a, const char *source);

#endif
