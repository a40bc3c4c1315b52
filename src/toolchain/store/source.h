/* A place that toolkits come from. A new one is a file, and a row in request.c. */
#ifndef WARPWHEEL_TOOLCHAIN_STORE_SOURCE_H
#define WARPWHEEL_TOOLCHAIN_STORE_SOURCE_H

#include "base/os/process.h"
#include "format/version.h"
#include "toolchain/store/catalog.h"
#include "toolchain/store/download.h"
#include "toolchain/store/store.h"

/* One install from one source. */
struct fetch {
    const struct store_platform *platform;
    const char *mirror;      /* NULL for the source's own address */
    struct cuda_parts parts; /* of CUDA */
    /* What was asked for; `resolve` replaces them by what it offers, and `install` by what came. */
    struct release version;
    const char *variant;

    /* From `resolve` to `install`. */
    struct downloads downloads;
    struct strlist client, packages, header_packages;
    const char *constraint; /* the releases that a client may choose among */

    const char *download_dir; /* kept after a failure, so that the next run can resume */
    const char *scratch_dir;  /* empty at first */
    const char *stage_dir;    /* what `install` fills */
    const char *root;         /* relative to `stage_dir`; NULL for that folder itself */
};

struct toolkit_source {
    const char *name;
    enum toolkit_kind kind;
    const char *mirror_variable;
    /* Asks what the source has. Quick, and writes nothing; after an error the next is asked. */
    struct error *(*resolve)(struct arena *a, struct fetch *fetch);
    struct error *(*install)(struct arena *a, struct fetch *fetch);
};

extern const struct toolkit_source source_nvidia, source_conda_forge, source_pypi_cuda,
    source_pytorch, source_pypi_libtorch, source_manylinux;
/* In the order in which they are asked. Ends with NULL. */
extern const struct toolkit_source *const toolkit_sources[];

/* The `install` of a source whose `resolve` lists archives, each with a bare name as its path. */
struct error *fetch_archives(struct arena *a, struct fetch *fetch);
/* Runs a package client, showing that it is at work. `output` may be NULL. */
struct error *fetch_run_client(struct arena *a, struct os_command *command, const char **output);
/* Makes a conda environment for this machine from conda-forge's packages, or a mirror's: `mirror`,
 * or if that is NULL the variable's. */
struct error *conda_create(struct arena *a, const char *mirror, const char *prefix,
                           const struct strlist *packages);
/* Judges the version, the variant and the platform. */
struct error *manylinux_check_request(struct arena *a, const struct toolkit_request *request,
                                      const struct store_platform *platform);
/* `BASE/name`, where the base is the mirror if there is one. */
const char *fetch_url(struct arena *a, const struct fetch *fetch, const char *base,
                      const char *name);
/* Moves what `from` holds into `to`, keeping what is there and following no link. An absent
 * `from` is fine. */
struct error *tree_merge(struct arena *a, const char *from, const char *to);

#endif
