/* The processes that started us. */
#ifndef WARPWHEEL_BASE_OS_ANCESTRY_H
#define WARPWHEEL_BASE_OS_ANCESTRY_H

#include "base/str.h"

struct os_ancestor {
    uint64_t id;
    struct strlist argv; /* never empty */
    const char *cwd;
};

/* False if there is no parent, or the system does not tell. */
bool os_parent_of(struct arena *a, uint64_t id, struct os_ancestor *out);
/* One variable as that process got it; NULL when it is unset, empty or cannot be read. */
const char *os_ancestor_variable(struct arena *a, const struct os_ancestor *process,
                                 const char *name);

#endif
