/* Seeing which files a program and its descendants use. */
#ifndef WARPWHEEL_BASE_OS_TRACE_H
#define WARPWHEEL_BASE_OS_TRACE_H

#include "base/os/process.h"

enum os_access {
    OS_ACCESS_READ, /* opens, runs or asks about a path, which may be absent */
    OS_ACCESS_LIST,
    OS_ACCESS_WRITE,
    OS_ACCESS_UNKNOWN, /* uses a network, or cannot be followed; there is no path */
};

struct os_start {
    const char *program; /* its real path */
    const char *last_word, *cwd;
};

/* Each process has a tag of the caller's, which its children inherit. Those with one are slowed
 * down, and their accesses are told. */
struct os_tracer {
    void *first_tag; /* may be NULL */
    /* A descendant starts a program. Gives its tag from now on, or NULL to leave it alone. */
    void *(*on_start)(void *context, void *tag, const struct os_start *start);
    /* The path is absolute, and holds only during the call. */
    void (*on_access)(void *context, void *tag, enum os_access access, const char *path);
    void *context;
};

/* Runs a program to its end, with our streams; this process must have no other child. Only Linux
 * can trace, and may forbid it. Elsewhere this is `os_become`. */
struct error *os_trace(struct arena *a, const struct strlist *argv, const struct os_tracer *tracer,
                       int *status);

#endif
