/* What the two halves of the repair of a Windows wheel share. */
#ifndef WARPWHEEL_WHEEL_REPAIR_WINDOWS_H
#define WARPWHEEL_WHEEL_REPAIR_WINDOWS_H

#include "wheel/repair/job.h"

struct dll {
    const char *name; /* for people */
    const char *installed, *outside_path;
    const struct binary_facts *facts;
    VEC(struct dll *) uses; /* those of the wheel that it needs */
    const struct dll *last_visitor;
    struct strlist package_dirs; /* where required packages have others that it needs */
};

struct survey_of_dlls {
    struct repair_job *job;
    struct platform platform;
    VEC(struct dll *) dlls; /* the wheel's own, then the bundled ones */
    struct map members;     /* by where they are installed, to their `struct edited_member` */
};

/* Has Python code tell the loader of the folders that each module and library needs. */
struct error *repair_add_dll_hooks(struct arena *a, struct survey_of_dlls *all);

#endif
