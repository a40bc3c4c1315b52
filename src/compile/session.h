/* What one build shares with all the `warpwheel cc` processes below it: its settings on the way
 * down, and a journal of what each compile did on the way back. */
#ifndef WARPWHEEL_COMPILE_SESSION_H
#define WARPWHEEL_COMPILE_SESSION_H

#include "base/error.h"
#include "base/str.h"

/* Names the session's folder to `warpwheel cc`. */
#define SESSION_VARIABLE "WARPWHEEL_SESSION"

/* A folder of this machine, and the name that stands for it in objects and in cache keys. */
struct path_root {
    const char *path, *name;
    const char *token; /* for cache entries; unlike a name, it can be turned back */
    bool is_alias;     /* the same folder as another root, with links resolved */
};

struct session {
    const char *dir; /* NULL for a `cc` that runs on its own */
    bool no_cache, no_narrow, verify, verbose;
    unsigned jobs;   /* 0 for all cores */
    uint64_t memory; /* 0 for what is free */
    VEC(struct path_root) roots;
    /* The GPUs that the user named, for `arch_filter_command`. NULL if none were. */
    const char *named_archs;
    /* See compile/launcher/launcher.h. NULL for none. */
    const char *launcher;
    const struct launcher_counters *launcher_start;
    /* Of one `cc` only: its caller runs it every time, and leaves it to judge what is fresh. */
    bool owns_graph;
};

/* `cc` gives the compiler the prefix maps for each root, so callers pass none. The innermost
 * root wins. Builds use "." for the project, "build", "cuda", "python" for Python's headers,
 * "site-packages" and "prefix". */
void session_add_root(struct arena *a, struct session *session, const char *path, const char *name);
/* Writes the settings to `dir`, empties its journal, and adds the variable to `env`. */
struct error *session_begin(struct arena *a, struct session *session, const char *dir,
                            struct strlist *env);
/* The session that the environment names, or the defaults. */
struct error *session_load(struct arena *a, struct session *session);

/* Where compiles keep their passing files. A killed build leaves some, which the next removes.
 * NULL outside a build. */
const char *session_scratch(struct arena *a, const struct session *session);

/* Reports what was compiled, narrowed, reused and slowest, and what blocked narrowing. */
void session_report_summary(struct arena *a, const struct session *session);
/* How long a source is likely to compile, for starting the longest first. */
double session_predict_seconds(struct arena *a, const struct session *session, const char *source);

#endif
