/* One run of another backend, and the steps that make it up. */
#ifndef WARPWHEEL_DRIVER_PEP517_JOB_H
#define WARPWHEEL_DRIVER_PEP517_JOB_H

#include "driver/cell.h"
#include "project/checkout.h"

/* What the build scripts reveal without being run. */
struct findings {
    bool requires_torch, mentions_torch;
    bool has_cuda_sources, mentions_cuda;
    bool reads_repository; /* asks git, or reaches above the project's folder */
    bool has_setup_requires;
    bool has_other_sources; /* whose compilers do not run through `cc` */
};

/* What a build reads outside its project. */
struct neighbours {
    struct strlist paths;   /* the project, and then the other files and folders */
    struct strlist heights; /* the folders that scripts and sources climb to */
    struct map names;       /* the parts of the paths that they spell */
    struct strlist patterns;
    struct strlist fixed_files; /* that they spell by an absolute path, and that are not copied */
};

struct pep517_job {
    struct cell *cell;
    struct findings found;
    bool is_editable;       /* the backend runs in the project's own folder */
    const char *work_dir;   /* holds all that follows; goes with the cell, unless it is editable */
    const char *source_dir; /* the copy of the project, or the editable project itself */
    const char *top;        /* the project or a folder above, whose copy is `source` */
    const char *repository; /* set if the project is a part of one */
    struct checkout checkout;
    struct neighbours neighbours;
    const char *side_env;        /* has the build requirements that the user's environment lacks */
    struct strlist env;          /* for the backend, beside the search paths */
    struct strlist named_wheels; /* the files that build requirements come from */
    struct strlist left_out;     /* the large ignored files that the copy lacks */
    struct strlist tracer;       /* words that go in front of the hook that builds */
    struct strlist program_dirs;
    struct strlist config_settings;
};

struct findings pep517_survey(struct arena *a, const struct cell *cell);

/* Adds the real path `root`, and what it needs from around it. */
void pep517_find_neighbours(struct arena *a, const struct cell *cell, const char *root,
                            struct neighbours *found);

/* Whether warpwheel writes to this folder. */
bool pep517_is_ours(struct arena *a, const struct cell *cell, const char *path);
/* Whether a file or folder looks left over from builds, and no source. */
bool pep517_is_leftover(struct arena *a, const struct cell *cell, const char *path, bool is_dir);
/* Decides where the copy goes, and makes it a root of the session, which has yet to begin. */
void pep517_place_sources(struct arena *a, struct pep517_job *job);
struct error *pep517_copy_sources(struct arena *a, struct pep517_job *job);
/* The list for python/helpers/fetch_data.py, which exists only if something was left out. */
const char *pep517_left_out_path(struct arena *a, const struct pep517_job *job);

/* Sets `side_env` if the environment does not meet them all. */
struct error *pep517_provide(struct arena *a, struct pep517_job *job,
                             const struct strlist *requirements);
char *pep517_side_packages(struct arena *a, const struct pep517_job *job);

/* Meets the backend's requirements and calls `build_KIND`, for "wheel", "editable" or "sdist". */
struct error *pep517_call_backend(struct arena *a, struct pep517_job *job, const char *kind,
                                  const char *out_dir, const char **product);

/* Has it write a `.dist-info` folder. `path` stays NULL if it has no hook for that. */
struct error *pep517_call_for_metadata(struct arena *a, struct pep517_job *job, const char *out_dir,
                                       const char **path);

/* Calls the backend for a wheel. A matrix's cell, an install and a build in place take the last one
 * if nothing has changed. */
struct error *pep517_make_wheel(struct arena *a, struct pep517_job *job, const char *out_dir,
                                const char **wheel);

/* Puts the binaries of the wheel at `path` beside the Python sources. */
struct error *pep517_place_binaries(struct arena *a, const struct pep517_job *job,
                                    const char *path);

/* Whether its build requires torch, or its scripts use one. */
bool pep517_uses_torch(struct arena *a, const struct cell *cell);
/* The folder of packages that were installed for the run that made that wheel, or NULL. */
const char *pep517_extra_site(struct arena *a, const char *raw_wheel);

#endif
