/* What a wheel's binaries ask of the system: a C library, and a manylinux policy. */
#ifndef WARPWHEEL_WHEEL_INSPECT_NEEDS_H
#define WARPWHEEL_WHEEL_INSPECT_NEEDS_H

#include "wheel/inspect/platform.h"
#include "wheel/loader.h"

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
