/* What the two halves of the TOML reader share: the cursor, and the readers of scalars. */
#ifndef WARPWHEEL_FORMAT_TOML_SCAN_H
#define WARPWHEEL_FORMAT_TOML_SCAN_H

#include "format/toml.h"

struct toml_scanner {
    struct arena *a;
    const char *at, *end; /* a NUL stands at `end` */
    enum toml_dialect dialect;
    /* The last place that was worked out, so that finding the next one is not quadratic. */
    const char *placed;
    struct toml_place place;
};

struct toml_place toml_here(struct toml_scanner *scanner);
/* "expected WHAT, found ..." at the cursor. */
struct error *toml_expected(struct toml_scanner *scanner, const char *what);
bool toml_is_control(char c);
bool toml_take_newline(struct toml_scanner *scanner);

/* The cursor is on the opening quote. */
struct error *toml_scan_string(struct toml_scanner *scanner, bool allow_multiline,
                               struct toml_value *out);
/* A boolean, a number, a date or a time. */
struct error *toml_scan_bare_value(struct toml_scanner *scanner, struct toml_value *out);

#endif
