/* Wheels on this machine that an environment may take: a workspace's fresh ones, and those in
 * `find-links` folders. Installers go by version, and these change without a new one. */
#ifndef WARPWHEEL_BUILD_ENV_LOCAL_WHEELS_H
#define WARPWHEEL_BUILD_ENV_LOCAL_WHEELS_H

#include "build/env/installer.h"
#include "build/request.h"
#include "project/version.h"

struct local_wheel {
    const char *path; /* absolute */
    const char *name; /* normalized */
    struct version version;
    bool is_fresh;
};

struct local_wheels {
    VEC_FIELDS(struct local_wheel); /* only those that the interpreter would install */
    struct strlist find_links;      /* URLs and absolute folders */
};

struct error *local_wheels_gather(struct arena *a, const struct build_request *request,
                                  const char *project_dir, const struct python *python,
                                  struct local_wheels *out);
bool local_wheels_have(struct arena *a, const struct local_wheels *wheels, const char *name);

/* The fresh wheels that meet the requirements, or those of other local wheels that they lead to.
 * Adds `NAME @ URL` for each to `pins`, which keeps an index's release from taking its place. */
struct error *local_wheels_choose(struct arena *a, const struct local_wheels *wheels,
                                  const struct python *python, const struct strlist *requirements,
                                  struct strlist *pins);

/* As `venv_install`, but what comes from a `find-links` folder is the file as it is now. */
struct error *local_wheels_install(struct arena *a, const struct local_wheels *wheels,
                                   const struct venv *venv, const struct install *install);

/* A line for each local wheel that the packages in `site` may have come from: its name, a digest
 * and its file. A fresh wheel counts only if it is among `pins`. */
struct strlist local_wheels_fingerprint(struct arena *a, const struct local_wheels *wheels,
                                        const struct strlist *pins, const char *site);

/* The values of one header of a wheel's METADATA. */
struct error *wheel_header_values(struct arena *a, const char *path, const char *header,
                                  struct strlist *out);

#endif
