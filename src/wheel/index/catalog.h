/* What a site has published. Every page is made from this alone, so old wheels need not be at hand.
 *
 *     index.html                       the front page
 *     warpwheel-index.json             the catalog
 *     files/HASH/NAME.whl[.metadata]   never changed
 *     SUBINDEX/[PROJECT/]index.{html,json}
 */
#ifndef WARPWHEEL_WHEEL_INDEX_CATALOG_H
#define WARPWHEEL_WHEEL_INDEX_CATALOG_H

#include "format/version.h"
#include "wheel/wheel.h"

#include <jansson.h>

#define CATALOG_NAME "warpwheel-index.json"

struct listing {
    const char *file, *sha256, *metadata_sha256;
    uint64_t size;
    const char *added;                     /* "2026-01-31T12:00:00Z" */
    const char *summary, *requires_python; /* may be NULL */
    const char *python, *system;           /* for people: "Python 3.10+", "x86_64 Windows" */
    struct strlist platforms;              /* "cu130", "cu13", "rocm7.1"; empty if it needs none */
    const char *torch;                     /* "2.11"; NULL if any will do */
    struct strlist native_gpus, jit_gpus;  /* "9.0", "gfx942" */
    const char *driver;                    /* may be NULL */

    /* From `file`, by `listing_complete`. */
    const char *project, *version_text;
    struct version version;
};

struct catalog {
    const char *title, *base_url; /* may be NULL; the address ends with `/` */
    VEC(struct listing) wheels;
};

/* An absent catalog is an empty one. */
struct error *catalog_read(struct arena *a, const char *site, struct catalog *out);
struct error *catalog_write(struct arena *a, const char *site, const struct catalog *catalog);
const char *listing_dir(struct arena *a, const struct listing *listing); /* relative to the site */
/* Reads and verifies a wheel. `out` has its `sha256` already; `metadata` gets that file's text. */
struct error *listing_describe(struct arena *a, const char *path, struct listing *out,
                               const char **metadata);

/* A sub-index. */
struct subindex {
    const char *name;                   /* "cu130-torch2.11", "cpu" */
    const char *platform, *torch;       /* each may be NULL */
    VEC(const struct listing *) wheels; /* by project, the newest version first */
};
struct subindexes {
    VEC_FIELDS(struct subindex);
};

/* The newest platform first. They point into the catalog. */
struct subindexes subindexes_of(struct arena *a, const struct catalog *catalog);
/* Past the wheels that belong to the same project as the one at `first`. */
size_t subindex_project_end(const struct subindex *subindex, size_t first);
/* Whether both were made for one sub-index, and have one name. */
bool listings_clash(const struct listing *left, const struct listing *right);
const char *platform_title(struct arena *a, const char *platform); /* "CUDA 13.0"; NULL is "CPU" */

/* Writes the value, unless the file has it already, and releases it. */
struct error *site_write_json(struct arena *a, const char *path, json_t *value);

/* The pages of a site. A page that would not change keeps its time. */

#define PAGE_GENERATOR "<meta name=\"generator\" content=\"warpwheel\">"

/* For installers: PEP 503, 658, 691, 700 and 714. */
struct error *pages_write_subindex(struct arena *a, const char *site,
                                   const struct subindex *subindex);
/* Removes the installers' pages that no sub-index has any more. */
void pages_remove_stale(struct arena *a, const char *site, const struct subindexes *before,
                        const struct subindexes *now);
/* For people. */
struct error *pages_write_front(struct arena *a, const char *site, const struct catalog *catalog,
                                const struct subindexes *subindexes);

#endif
