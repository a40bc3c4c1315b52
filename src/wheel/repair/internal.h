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
struct linked {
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

struct repair_job {
    const struct repair_options *options;
    struct repair_result *result;
    struct wheel_edit edit;
    struct scratch_dir scratch; /* made on first use */

    struct binary_facts **facts;   /* for each member; NULL unless it is a host binary */
    const char *machine;           /* of the ELF files that are repaired; NULL if there are none */
    unsigned cuda_major;           /* 0 if not known */
    VEC(struct linked *) binaries; /* the wheel's own, then the bundled ones */
    VEC(struct package_need) packages;
    struct loader loader;
};

/* Verifies the members and reads the binaries among them, in one pass. */
struct error *repair_scan(struct arena *a, struct repair_job *job);
/* Keeps one copy of a library that is there as `libx.so`, `libx.so.0` and `libx.so.0.0.0`. */
struct error *repair_fold_chains(struct arena *a, struct repair_job *job);
/* Decides where each needed library comes from, and so what is bundled and edited. */
struct error *repair_plan(struct arena *a, struct repair_job *job);
/* The same for a Windows wheel, for which it also adds what is to be added. */
struct error *repair_windows(struct arena *a, struct repair_job *job);
struct error *repair_choose_tag(struct arena *a, struct repair_job *job);
struct error *repair_pin(struct arena *a, struct repair_job *job);
/* Edits copies of the binaries that change, and reads them back. */
struct error *repair_apply(struct arena *a, struct repair_job *job);

bool repair_is_excluded(struct arena *a, const struct repair_job *job, const char *library);
bool repair_is_optional(struct arena *a, const struct repair_job *job, const char *member);
/* Checks that `edited` is what `binary` was meant to become, and nothing else has changed. */
struct error *repair_verify(struct arena *a, const struct linked *binary,
                            const struct digest *code_before, const char *edited);
/* A hash of the sections that hold host and GPU code and constants. */
struct error *repair_hash_code(struct arena *a, const char *path, const struct binary_facts *facts,
                               struct digest *out);

#endif
