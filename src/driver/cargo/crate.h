/* A crate whose build script is running. */
#ifndef WARPWHEEL_DRIVER_CARGO_CRATE_H
#define WARPWHEEL_DRIVER_CARGO_CRATE_H

#include "driver/table/module.h"

/* It points into itself, so it must not be copied. */
struct crate {
    const char *manifest;
    const struct toml_value *table;
    const char *torch_version; /* NULL for any */
    const char *download_feature, *docs_feature;
    struct strlist vendors;
    struct extension extension;

    const char *triple;   /* Cargo's `TARGET` */
    const char *platform; /* as the store names it; NULL if it is this machine's */
    struct build_type profile;
    struct strlist archiver;

    /* A cell with no Python and no project: the shim is compiled as an extension module's sources
     * are. */
    struct cell cell;
    struct module module;

    /* What the script has read, and Cargo must watch. */
    struct strlist variables, files;
};

struct error *crate_read_manifest(struct arena *a, struct crate *crate);
/* Fills `extension` afresh from the table and from the features that are on. */
struct error *crate_resolve(struct arena *a, struct crate *crate, const struct facts *facts);
/* A NULL feature is off. */
bool crate_has_feature(struct arena *a, const char *feature);

/* Reads the target and the profile, and puts the target's compilers and flags into the
 * plain variables (`CXX`, `CXXFLAGS`), where discovery looks. */
struct error *crate_read_target(struct arena *a, struct crate *crate);
/* Call once the compilers are known: clang serves every target, but has to be told which. */
struct error *crate_add_target_flags(struct arena *a, struct crate *crate);

#endif
