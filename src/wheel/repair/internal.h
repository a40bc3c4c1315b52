/* The state that the steps of a repair share. repair.c runs them in the order of this file. */
#ifndef WARPWHEEL_WHEEL_REPAIR_INTERNAL_H
#define WARPWHEEL_WHEEL_REPAIR_INTERNAL_H

#include "base/fs.h"
#include "wheel/edit.h"
#include "wheel/inspect/inspect.h"
#include "wheel/repair/repair.h"

struct renaming {
    const char *from, *to; /* `to` is NULL for a need that is dropped */
};

/* A library or program of the repaired wheel. */
struct repaired_binary {
    const char *member;    /* its name in the wheel */
    const char *installed; /* where that lands, relative to site-packages */
    const struct binary_facts *facts;
    struct edited_member *own; /* NULL for one that is bundled, */
    const char *outside_path;  /* which comes from here */
    struct strlist aliases;    /* file names of identical copies that were dropped */

    /* What it will be: */
    const char *soname;
    VEC(struct renaming) renamings;
    struct strlist search_path;
    bool sets_search_path;
    struct strlist from_system; /* the needed libraries that the policy has to allow */
};

/* A library that is left to a pip package. */
struct package_need {
    const char *library;
    struct provider provider;
};

struct repair {
    const struct repair_options *options;
    struct repair_result *result;
    struct wheel_edit edit;
    struct scratch_dir scratch; /* made on first use */

    struct binary_facts **facts; /* for each member; NULL unless it is a host binary */
    const char *machine;         /* of the ELF files that are repaired; NULL if there are none */
    unsigned cuda_major;         /* 0 if not known */
    VEC(struct repaired_binary *) binaries; /* the wheel's own, then the bundled ones */
    VEC(struct package_need) packages;
    struct loader loader;
};

/* Decides where each needed library comes from, and so what is bundled and edited. */
struct error *repair_plan(struct arena *a, struct repair *repair);
/* The same for a Windows wheel, for which it also adds what is to be added. */
struct error *repair_windows(struct arena *a, struct repair *repair);
struct error *repair_pin(struct arena *a, struct repair *repair);
/* Edits copies of the binaries that change, and reads them back. */
struct error *repair_apply(struct arena *a, struct repair *repair);

bool repair_is_excluded(struct arena *a, const struct repair *repair, const char *library);
bool repair_is_optional(struct arena *a, const struct repair *repair, const char *member);

#endif
