/* What the parts of the check of undefined symbols share. */
#ifndef WARPWHEEL_WHEEL_CHECK_RESOLVER_H
#define WARPWHEEL_WHEEL_CHECK_RESOLVER_H

#include "wheel/check/checker.h"
#include "wheel/loader.h"

struct resolver {
    struct checker *c;
    struct loader loader;
    struct map judged;  /* members */
    struct map unfound; /* libraries that were reported */

    /* What Python code may open with `RTLD_GLOBAL`. It grows only while a symbol is not found. */
    struct load_scope global;
    size_t global_steps;
};

/* global_symbols.c */
/* Whether something that `binary` does not link may define the symbol by the time it is loaded. */
bool is_defined_at_run_time(struct resolver *r, const struct surveyed_binary *binary,
                            const char *symbol);

/* symbol_causes.c */
struct diagnosis {
    const char *cause, *fix;
};
struct diagnosis diagnose_symbols(struct resolver *r, const struct load_scope *scope,
                                  const struct surveyed_binary *binary,
                                  const struct strlist *missing);
bool symbol_is_drivers(const char *name);
bool symbol_is_pythons(const char *name);
/* Whether only a device link defines it. */
bool symbol_is_device_links(const char *name);

#endif
