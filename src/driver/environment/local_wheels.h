/* Wheels on this machine that an environment may take: a workspace's fresh ones, those in
 * `find-links` folders, and those that a requirement names by URL. Installers go by version, and
 * these change without a new one. */
#ifndef WARPWHEEL_DRIVER_ENVIRONMENT_LOCAL_WHEELS_H
#define WARPWHEEL_DRIVER_ENVIRONMENT_LOCAL_WHEELS_H

#include "driver/request.h"
#include "format/version.h"
#include "toolchain/installer.h"

struct local_wheel {
    const char *path; /* absolute */
    const char *url;  /* as a requirement spells it, if one names the file */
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
/* Adds, as fresh ones, those that the requirements name by a `file://` URL. */
void local_wheels_add_named(struct arena *a, const struct strlist *requirements,
                            const struct python *python, struct local_wheels *wheels);
bool local_wheels_have(struct arena *a, const struct local_wheels *wheels, const char *name);

/* The wheels that meet the requirements, or those of other local wheels that they lead to. */
struct error *local_wheels_choose(struct arena *a, const struct local_wheels *wheels,
                                  const struct python *python, const struct strlist *requirements,
                                  struct local_wheels *chosen);
/* `NAME @ URL` for each that is fresh, which keeps an index's release from taking its place. */
struct strlist local_wheels_pins(struct arena *a, const struct local_wheels *chosen);
/* The same for each that a package in the folders `below` would stand in for. torch stays. */
struct strlist local_wheels_replacing(struct arena *a, const struct local_wheels *chosen,
                                      const struct strlist *below);

/* As `venv_install`, but what comes from a `find-links` folder is the file as it is now. */
struct error *local_wheels_install(struct arena *a, const struct local_wheels *wheels,
                                   const struct venv *venv, const struct install *install);

/* A line for each local wheel that the packages in `site` may have come from: its name, a digest
 * and its file. A fresh wheel counts only if it is among `pins`. With no `site`, any linked
 * wheel counts. */
struct strlist local_wheels_fingerprint(struct arena *a, const struct local_wheels *wheels,
                                        const struct strlist *pins, const char *site);

/* The values of one header of a wheel's METADATA. */
struct error *wheel_header_values(struct arena *a, const char *path, const char *header,
                                  struct strlist *out);

#endif
