/* The stable ABIs of Python and of torch: since when each has a symbol. */
#ifndef WARPWHEEL_WHEEL_INSPECT_STABLE_ABI_H
#define WARPWHEEL_WHEEL_INSPECT_STABLE_ABI_H

#include "base/map.h"
#include "format/facts.h"

struct stable_abi {
    struct map since;   /* from a symbol to a version such as "3.11" */
    const char *newest; /* the last version that the table covers */
    struct map own;     /* symbols that only look like the ABI's, since the wheel defines them */
};

/* `name` is "python" or "torch". */
struct stable_abi stable_abi_load(struct arena *a, const char *name);
/* Call it for every binary of the wheel, before any is judged. */
void stable_abi_note_own(struct arena *a, struct stable_abi *abi, const struct binary_facts *facts);
/* Whether a binary cannot load unless something outside the wheel defines this import. */
bool stable_abi_must_supply(const struct stable_abi *abi, const struct symbol *import);

/* The oldest torch that has the C functions in use. Zeroed, none are. */
struct torch_floor {
    const char *version;  /* "2.10" */
    const char *function; /* one that an older torch lacks */
};

/* A function that the table lacks counts as new in `built_for` ("2.17"), or without that, in the
 * release after the table's last. */
void torch_floor_raise(struct arena *a, const struct stable_abi *abi,
                       const struct binary_facts *facts, const char *built_for,
                       struct torch_floor *floor);

#endif
