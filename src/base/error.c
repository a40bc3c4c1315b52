#include "base/error.h"

#include "base/str.h"

static struct error *PRINTF_LIKE(3, 0)
    error_make(struct arena *a, enum error_kind kind, const char *format, va_list args) {
    struct error *err = ARENA_NEW(a, struct error);
    err->kind = kind;
    err->message = str_vprintf(a, format, args);
    return err;
}

struct error *error_new(struct arena *a, const char *format, ...) {
    va_list args;
    va_start(args, format);
    struct error *err = error_make(a, ERROR_FAILED, format, args);
    va_end(args);
    return err;
}

struct error *error_usage(struct arena *a, const char *format, ...) {
    va_list args;
    va_start(args, format);
    struct error *err = error_make(a, ERROR_USAGE, format, args);
    va_end(args);
    return err;
}

struct error *error_wrap(struct arena *a, struct error *cause, const char *format, ...) {
    if (!cause)
        return NULL;
    va_list args;
    va_start(args, format);
    struct error *err = error_make(a, cause->kind, format, args);
    va_end(args);
    err->cause = cause;
    return err;
}

struct error *error_hint(struct arena *a, struct error *err, const char *format, ...) {
    if (!err)
        return NULL;
    va_list args;
    va_start(args, format);
    const char *hint = str_vprintf(a, format, args);
    va_end(args);
    err->hint = err->hint ? str_printf(a, "%s\n%s", err->hint, hint) : hint;
    return err;
}

struct error *error_copy(struct arena *a, const struct error *err) {
    if (!err)
        return NULL;
    struct error *copy = ARENA_NEW(a, struct error);
    *copy = (struct error){err->kind, str_dup(a, err->message), str_dup(a, err->hint),
                           error_copy(a, err->cause)};
    return copy;
}

char *error_text(struct arena *a, const struct error *err) {
    struct strlist messages = {0};
    for (; err; err = err->cause)
        strlist_add(a, &messages, err->message);
    return strlist_join(a, &messages, ": ");
}
