/* What the user asked a build to do. A flag beats `--config-settings`, which beats the
 * environment, which beats the project's file. The first three are settled here, so a field that
 * is still zero afterwards leaves the choice to the file or to discovery. */
#ifndef WARPWHEEL_DRIVER_REQUEST_H
#define WARPWHEEL_DRIVER_REQUEST_H

#include "base/error.h"
#include "base/map.h"
#include "base/str.h"
#include "compile/session.h"

/* The settings of `build` beside `COMPILE_SWITCHES`. A row makes the flag and the
 * `--config-settings` key: field, key, letter, type, the value's name, help, and the variables
 * that set it, of which the first that is set wins. */
// clang-format off
#define BUILD_SETTINGS(X) \
    X(cuda, "cuda", 0, TEXT, "VERSION|ROOT,...", "The CUDA toolkits to use", NULL) \
    X(torch, "torch", 0, TEXT, "VERSION,...", "The versions of torch to build for", NULL) \
    X(arch, "arch", 0, TEXT, "LIST", \
      "GPU architectures, such as '8.0;9.0+PTX'; 'script' keeps the project's", NULL) \
    X(local_version, "local-version", 0, TEXT, "TEMPLATE", \
      "Add a local version, such as 'cu{cuda.major}'", NULL) \
    X(manylinux, "manylinux", 0, TEXT, "2_28|2_34|none", \
      "Build for older systems, with compilers from conda-forge", "WARPWHEEL_MANYLINUX") \
    X(build_constraints, "build-constraints", 0, TEXT, "FILE|none", \
      "Lock the build requirements: pip's constraints, or pylock.toml", NULL) \
    X(launcher, "launcher", 0, TEXT, "EXE", "Compile through sccache or ccache", \
      "WARPWHEEL_LAUNCHER") \
    REMOTE_SETTINGS(X) \
    X(offline, "offline", 0, FLAG, NULL, "Download nothing", "WARPWHEEL_OFFLINE")

/* These rows belong to one machine or one run, so `request_flags` does not repeat them. */
#define BUILD_LIMITS(X) \
    X(jobs, "jobs", 'j', COUNT, "N", "Compiles at once (default: all cores)", \
      "WARPWHEEL_JOBS", "MAX_JOBS", "CMAKE_BUILD_PARALLEL_LEVEL") \
    X(resource_usage, "resource-usage", 0, FLAG, NULL, \
      "Show each kernel's registers, spills and shared memory", "WARPWHEEL_RESOURCE_USAGE") \
    X(memory, "memory", 0, SIZE, "SIZE", "Memory for all compiles (default: what is free)", \
      "WARPWHEEL_MEMORY")
#define BUILD_FOLDER(X) \
    X(build_dir, "build-dir", 0, TEXT, "DIR", \
      "Where to keep build folders (default: build/warpwheel)", "WARPWHEEL_BUILD_DIR")
// clang-format on

enum build_goal {
    GOAL_RELEASE,  /* `warpwheel build`: a wheel for other machines, repaired, pinned and checked */
    GOAL_WHEEL,    /* PEP 517: a wheel with `[project]` as written */
    GOAL_EDITABLE, /* PEP 660: binaries beside the sources, and a wheel that points there */
    GOAL_INPLACE,  /* binaries beside the sources, and no wheel */
};

struct build_request {
    enum build_goal goal;
    const char *source;  /* a project's folder or an sdist */
    const char *out_dir; /* NULL for `dist` in the project; for an sdist, in our own folder */
    bool is_install;     /* the wheel goes into `python`'s environment, and is kept for the next */
    const char *title;   /* for messages, if the project has no name on record; may be NULL */
    bool sdist;          /* write an sdist instead of a wheel */

    const char *python; /* a program or a version */
    const char *cuda;   /* a version or a toolkit's root */
    const char *torch;  /* a version */
    const char *arch;
    const char *local_version;
    const char *build_dir;
    const char *launcher, *manylinux, *build_constraints, *remote; /* as the keys of those names */
    unsigned jobs, remote_jobs;
    uint64_t memory;
    bool offline, resource_usage;
    COMPILE_SWITCHES(SWITCH_FIELD)

    const char *rocm; /* a version, from a matrix's axis; or NULL */
    /* These three shape the kept environment that a version in `python` or `torch` gets. */
    const char *vendor;        /* also the only vendor; may be NULL */
    struct strlist find_links; /* URLs, and folders that are absolute or relative to the project */
    struct strlist fresh_wheels; /* files; one that meets a requirement beats any index */

    struct strlist undeclared; /* requirements of another backend's build that it does not state */

    /* `KEY=VALUE`, as given. Another backend gets them all, untouched. */
    struct strlist config_settings;
    /* For a cell of a matrix: names its build folder, and lets another backend's last wheel be
     * used again. `outputs` are folders that the run writes to, and that are no sources. */
    const char *cell_name;
    struct strlist outputs;
    const struct toml_value *slurm; /* the workspace's settings of that name; may be NULL */
    const struct map *written;      /* by `before`, with absolute paths as keys; may be NULL */
    bool in_hook;                   /* `python` is running a PEP 517 hook, perhaps in isolation */
};

/* Fills what no flag set from `config_settings` and the environment. Our keys are the flags'
 * names. Only `warpwheel.KEY` is read unless `bare_keys`, since a bare key may be meant for
 * another backend. The settings that are read but name no flag go to `others`, less any
 * `warpwheel.`. */
struct error *request_settle(struct arena *a, struct build_request *request, bool bare_keys,
                             struct strlist *others);
/* Adds the flags that would make another `warpwheel` ask for the same. */
void request_flags(struct arena *a, const struct build_request *request, struct strlist *argv);
/* A session with the request's switches and limits. */
struct session request_session(const struct build_request *request);

#endif
