/* What a wheel's binaries ask of the machine: libraries, and a manylinux policy. */
#ifndef WARPWHEEL_WHEEL_INSPECT_NEEDS_H
#define WARPWHEEL_WHEEL_INSPECT_NEEDS_H

#include "wheel/inspect/platform.h"
#include "wheel/providers.h"

/* What follows `$ORIGIN` or `${ORIGIN}` in an entry of a search path; NULL if it has neither. */
const char *after_origin(const char *entry);
/* The folders, relative to site-packages, that the binary's `$ORIGIN` entries stand for. */
struct strlist origin_dirs(struct arena *a, const struct surveyed_binary *binary);

struct library_need {
    const struct surveyed_binary *in_wheel; /* or NULL, and then `provider` tells */
    bool on_search_path;                    /* of the binary that needs it */
    struct provider provider;
};
struct library_need need_resolve(struct arena *a, const struct survey *survey,
                                 const struct surveyed_binary *binary, const char *name);
/* For people: "this wheel", "the system", "nvidia-cublas", "nothing". */
const char *need_label(const struct survey *survey, const struct library_need *need);

enum c_library { C_LIBRARY_NONE, C_LIBRARY_GLIBC, C_LIBRARY_MUSL };
/* The one that it links; none for a static binary. */
enum c_library binary_c_library(const struct binary_facts *facts);

/* The lowest manylinux policy that the processor and the symbols taken from the system allow. */
struct policy_need {
    unsigned policy;
    const struct surveyed_binary *binary; /* that prevents a lower one, or NULL */
    const char *reason;                   /* "`memcpy` of GLIBC_2.14" */
    bool is_for_processor;                /* and then an older system is no cure */
};
#define PORTABLE_PROCESSOR_FIX "compile all of it without `-march` and `-mcpu`"
/* Raises `need`, and gives true, if a binary asks for more. `from_system` are the libraries that it
 * takes from the system. Leaves `need->binary` to the caller. */
bool policy_raise(struct arena *a, const struct binary_facts *facts,
                  const struct strlist *from_system, struct policy_need *need);
struct policy_need policy_needed(struct arena *a, const struct survey *survey, const char *machine);
/* A version that a binary needs, with a symbol that needs it, for a message. */
const char *version_need_text(struct arena *a, const struct binary_facts *facts,
                              const char *version);

#endif
