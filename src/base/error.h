/* An error is a value: what failed, why, and what to try. NULL means success.
 * Layers add context; only `main` prints one and picks the exit status. */
#ifndef WARPWHEEL_BASE_ERROR_H
#define WARPWHEEL_BASE_ERROR_H

#include "base/arena.h"

enum error_kind {
    ERROR_FAILED = 1, /* the job failed, or a check found a fault */
    ERROR_USAGE = 2,  /* wrong usage or configuration */
};

struct error {
    enum error_kind kind;
    const char *message; /* lower case, no full stop, literals in backticks */
    const char *hint;
    struct error *cause;
};

/* Without this, the compiler sees a path on which a failed call gave NULL and set no output. */
#if defined(__GNUC__)
#define NEVER_NULL __attribute__((returns_nonnull))
#else
#define NEVER_NULL
#endif

NEVER_NULL struct error *error_new(struct arena *a, const char *format, ...) PRINTF_LIKE(2, 3);
NEVER_NULL struct error *error_usage(struct arena *a, const char *format, ...) PRINTF_LIKE(2, 3);
/* Puts context in front of `cause`, keeping its kind. A NULL cause gives NULL. */
struct error *error_wrap(struct arena *a, struct error *cause, const char *format, ...)
    PRINTF_LIKE(3, 4);
/* Adds advice to `err` and returns it. NULL gives NULL. */
struct error *error_hint(struct arena *a, struct error *err, const char *format, ...)
    PRINTF_LIKE(3, 4);
/* A deep copy, for an error that must outlive a scratch arena. NULL gives NULL. */
struct error *error_copy(struct arena *a, const struct error *err);
/* The chain of messages on one line. */
char *error_text(struct arena *a, const struct error *err);

/* For a caller that needs only to know whether a call gave an error. `!call()` would read as a
 * failure and mean a success. */
static inline bool failed(const struct error *err) {
    return err != NULL;
}

static inline bool succeeded(const struct error *err) {
    return err == NULL;
}

/* Returns from the calling function if `call` gives an error. */
#define TRY(call)                         \
    do {                                  \
        struct error *try_error = (call); \
        if (try_error)                    \
            return try_error;             \
    } while (0)

#endif
