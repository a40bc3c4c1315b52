/* One run of `install`, and its parts.
 *
 * The installer first makes a plan, in a dry run. It then fetches each source of the plan and calls
 * its backend, for which python/helpers/relay_hooks.py stands in, so that the build happens here.
 * Only when every wheel is there does the installer change the environment, in one command. torch
 * alone may come earlier, because the builds need it. */
#ifndef WARPWHEEL_DRIVER_INSTALL_JOB_H
#define WARPWHEEL_DRIVER_INSTALL_JOB_H

#include "base/json.h"
#include "driver/build.h"
#include "driver/install/install.h"
#include "project/headers.h"
#include "project/requirement.h"
#include "toolchain/installer.h"

/* A requirement or a constraint, from the command line or from a file. */
struct spec {
    const char *text;
    const char *name; /* normalized; NULL for a bare path or address */
    const char *url;  /* or NULL */
    struct specifiers specifiers;
    struct strlist hashes, settings;
    bool is_editable, is_constraint;
    bool applies; /* by its marker */
};

struct wanted {
    VEC_FIELDS(struct spec);
    struct strlist sources; /* lines of a requirements file that say where packages are */
    struct strlist choices; /* options that narrow the choice of files */
    struct strlist trusted_hosts;
    const char *text; /* changes whenever any of the above does */
    bool has_hashes;
    bool is_managed, is_writable, has_user_site; /* of the environment */
};

struct error *wanted_read(struct arena *a, const struct python *python,
                          const struct strlist *arguments, const char *private_dir,
                          struct wanted *out);

/* A requirement's address, taken apart. */
struct origin {
    const char *vcs;      /* "git", or NULL */
    const char *url;      /* without credentials */
    const char *revision; /* or NULL */
    const char *subdirectory;
    const char *path; /* of the folder or archive, if it is on this machine and not under `vcs` */
};
struct origin origin_parse(struct arena *a, const char *url);
/* Whether two addresses differ at most in their revisions. False if either is NULL. */
bool origin_is_same(struct arena *a, const char *left, const char *right);
/* The project's folder, if the address names one on this machine; else NULL. `url` may be NULL. */
const char *origin_folder(struct arena *a, const char *url);

/* A wheel that was built for the environment. */
struct built {
    const char *dir;    /* of its sources, which may be gone */
    const char *commit; /* of those, or NULL */
    const char *name, *metadata;
    struct strlist settings;
    struct build_result result;
    const char *planned_torch; /* the job's at the time */
    bool is_editable;
};

/* A package that is to be installed. */
struct item {
    const char *name, *version; /* `version` may be NULL where there is a `url` */
    const char *url;            /* NULL for one from an index */
    bool is_editable;
    bool is_wheel; /* known to be ready-made */
    bool is_done;
    bool has_note;
    const struct built *built;
    const char *dist_info, *why; /* of one that is installed: its folder, and why it is stale */
};
/* Sets `url` and `is_editable` from a record of PEP 610, which may be NULL. */
struct item item_from_origin(struct arena *a, const json_t *record);

struct plan {
    VEC_FIELDS(struct item);
};
struct item *plan_find(const struct plan *plan, const char *name);

struct install_job {
    struct arena *arena;
    struct install_request request;
    struct python python;
    struct wanted wanted;
    struct user_installer installer;
    struct os_file lock;     /* of the environment */
    const char *kept_dir;    /* in the cache, for this environment */
    const char *dir;         /* for passing files, which may be large */
    const char *private_dir; /* for those that may hold passwords */
    const char *kept_torch;  /* the version that must stay, or NULL */
    struct plan renewed;     /* installed already, and to be installed again if a build differs */
    struct plan plan;

    const char *builder;       /* the interpreter that builds run in */
    const char *planned_torch; /* the plan's, once the builder has it: a version or an address */
    struct strlist for_build;  /* requirements on torch that only a build brought up */
    bool adds_torch;           /* those join the specs, as the plan had no torch without them */
    struct strlist undeclared; /* that scripts turned out to import */
    VEC(struct built *) built;
    struct map guesses;   /* from a name to the METADATA that stood in for its own */
    struct map described; /* from a folder to what its backend said under the builder's torch */
    struct map warnings;  /* of the installer, that were passed on */
    bool has_placeholder, distrusts_sdists;
    bool must_plan_again;
};

/* The spec that asks for this package, or NULL. `url` may be NULL. */
const struct spec *wanted_find(struct arena *a, const struct wanted *wanted, const char *name,
                               const char *url);

/* Runs of the installer. */

/* Answers a backend's hook in the folder `dir`. A NULL `metadata` makes the hook fail. */
typedef struct error *hook_fn(struct install_job *job, const char *dir, const char *likely_name,
                              const char **metadata);

/* What the installer would install for the specs. With `own_cache`, uv keeps no answer of a hook.
 */
struct error *client_plan(struct install_job *job, hook_fn *hook, bool own_cache, struct plan *out);
/* The packages at the addresses that the specs name and that the job's plan passes over. */
struct error *client_plan_addresses(struct install_job *job, hook_fn *hook, struct plan *out);
/* The part of the job's plan that torch needs in the environment of `python`. */
struct error *client_plan_torch(struct install_job *job, const char *python, struct plan *out);
/* Fetches the plan's sources that are not built yet, until `hook` has built them all. */
struct error *client_fetch(struct install_job *job, hook_fn *hook);
/* Installs the items that are not done, and nothing else. Hold interrupts if it is into the user's
 * environment: an installer that is ended leaves packages half removed. */
struct error *client_install(struct install_job *job, const char *python, const struct plan *plan);

/* For a line `NAME==VERSION` of the plan: the text of a `pyproject.toml` that requires it from the
 * index to which a project of the plan ties it. NULL if none does, or if a hash vouches for it. */
const char *uv_sources_project(const struct install_job *job, const char *line);

/* Sources. */

/* Gives the installer a project's metadata, or what is likely to be that. */
struct error *source_describe(struct install_job *job, const char *dir, const char *likely_name,
                              const char **metadata);
/* Whether `source_describe` would not give the project's own word. */
bool source_would_be_guessed(struct install_job *job, const char *dir);
/* Builds a folder, or takes its kept wheel. `out` stays NULL if torch has to be planned first. */
struct error *source_build(struct install_job *job, const char *dir, const struct item *item,
                           const struct built **out);
/* Builds all that the plan has no wheel for. */
struct error *sources_build_all(struct install_job *job);
/* Whether the builder has the torch that the plan would leave in the environment. */
bool sources_keep_torch(const struct install_job *job);
/* Gives the builder the plan's torch, if that has one. */
struct error *sources_provide_torch(struct install_job *job);

/* What is installed. A package that was built here has a note of what for. */

/* The packages in the environment. Each has the `url` that it was installed from. */
struct plan installed_packages(struct install_job *job);
/* Those that the specs need and that must be built again, each with its `why`. With
 * `checks_others`, the binaries of a named package with no note of its torch are checked. */
struct plan installed_stale(struct install_job *job, bool torch_changes, bool checks_others);
/* Whether the environment has just this build of the item. */
bool installed_is_same(struct install_job *job, const struct item *item);
/* Sets aside the note and the origin of each build that the plan installs from its wheel's file. */
struct error *installed_prepare_notes(struct install_job *job);
/* Writes them into the packages that have arrived, also for an earlier run that was killed. */
struct error *installed_annotate(struct install_job *job);
/* Warns of the packages that were built for another torch. */
void installed_warn_of_stale(struct install_job *job);
/* Warns of the packages whose requirements on those of the plan are not met. */
void installed_warn_of_conflicts(struct install_job *job);

#endif
