/* One run of a foreign backend, and the steps that make it up. */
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
};

struct foreign_job {
    struct cell *cell;
    struct findings found;
    const char *work_dir;   /* holds all that follows, and goes when the cell is closed */
    const char *source_dir; /* the copy of the project */
    const char *top;        /* the project or a folder above, whose copy is `source` */
    const char *repository; /* set if the project is a part of one */
    struct checkout checkout;
    struct neighbours neighbours;
    const char *side_env;        /* has the build requirements that the user's environment lacks */
    struct strlist env;          /* for the backend, beside the search paths */
    struct strlist named_wheels; /* the files that build requirements come from */
    struct strlist program_dirs;
    struct strlist config_settings;
};

/* survey.c */
struct findings foreign_survey(struct arena *a, const struct cell *cell);
/* The files below `dir` that may be sources, as far as they can be listed. */
struct strlist foreign_list_files(struct arena *a, const struct cell *cell, const char *dir);
bool foreign_is_script(const char *relative);

/* neighbours.c */
/* Adds the real path `root`, and what it needs from around it. */
void foreign_find_neighbours(struct arena *a, const struct cell *cell, const char *root,
                             struct neighbours *found);

/* copy.c */
/* Whether warpwheel writes to this folder. */
bool foreign_is_ours(struct arena *a, const struct cell *cell, const char *path);
/* Whether a file or folder looks left over from builds, and no source. */
bool foreign_is_leftover(struct arena *a, const struct cell *cell, const char *path, bool is_dir);
/* Decides where the copy goes, and makes it a root of the session, which has yet to begin. */
void foreign_place_sources(struct arena *a, struct foreign_job *job);
struct error *foreign_copy_sources(struct arena *a, struct foreign_job *job);

/* data.c */
/* Those of the large `files` that the build may need, also through one of the `links`. */
struct strlist foreign_needed_data(struct arena *a, struct foreign_job *job,
                                   const struct strlist *files, const struct strlist *links);

/* git.c */
/* Makes `to` a `.git` folder that borrows the objects behind `from` and shares nothing else, so
 * that no git command in the copy can change the user's repository. */
struct error *foreign_copy_git(struct arena *a, const char *from, const char *to);

/* settings.c */
/* Finds or fetches what `defaults.uses` names, and puts it on the compilers' search paths. */
struct error *foreign_provide_uses(struct arena *a, struct cell *cell);

/* requirements.c */
/* Sets `side_env` if the environment does not meet them all. */
struct error *foreign_provide(struct arena *a, struct foreign_job *job,
                              const struct strlist *requirements);
char *foreign_side_packages(struct arena *a, const struct foreign_job *job);

/* toolkit.c */
/* Below the root: "targets/x86_64-linux". */
char *foreign_toolkit_target(struct arena *a);
/* Lays out `root` as scripts expect a toolkit to be, from links into the real one. It lacks nvcc.
 */
struct error *foreign_mirror_toolkit(struct arena *a, struct cell *cell,
                                     const struct strlist *library_dirs, const char *root);

/* compilers.c */
/* Writes the wrappers, and adds the variables that lead each build system to them. */
struct error *foreign_set_compilers(struct arena *a, struct foreign_job *job);

/* windows.c */
struct error *foreign_set_windows_compilers(struct arena *a, struct foreign_job *job);

/* hooks.c */
/* Meets the backend's requirements and calls `build_KIND`, for "wheel" or "sdist". */
struct error *foreign_call_backend(struct arena *a, struct foreign_job *job, const char *kind,
                                   const char *out_dir, const char **product);
/* The sources that the backend has compiled. The value is NULL if the last attempt failed. */
struct map foreign_compiles(struct arena *a, const struct foreign_job *job);

/* swallowed.c */
/* Fails if the backend, which printed `output`, went on after an error and packed no binary. */
struct error *foreign_check_swallowed(struct arena *a, const struct foreign_job *job,
                                      const char *wheel, const char *output);

/* reuse.c */
/* Calls the backend for a wheel. A matrix's cell takes the last one if nothing has changed. */
struct error *foreign_make_wheel(struct arena *a, struct foreign_job *job, const char *out_dir,
                                 const char **wheel);

/* coverage.c */
/* By `--arch`, which in a matrix also reaches members that have only host code. */
bool foreign_is_asked_for_kernels(const struct foreign_job *job);
/* Reports GPU code that was asked for and is not in the wheel. */
struct error *foreign_check_gpu_code(struct arena *a, const struct foreign_job *job,
                                     const char *wheel);

#endif
