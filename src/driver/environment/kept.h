/* Environments that are kept under `WARPWHEEL_HOME/environments`, each named by a digest of what
 * was asked of it. Cells and projects that ask for the same share one.
 *
 * torch, which weighs gigabytes, has an environment to itself, which others see below their own
 * packages. So a change to a project's requirements never installs torch again. */
#ifndef WARPWHEEL_DRIVER_ENVIRONMENT_KEPT_H
#define WARPWHEEL_DRIVER_ENVIRONMENT_KEPT_H

#include "driver/environment/local_wheels.h"
#include "driver/environment/torch_choice.h"
#include "toolchain/installer.h"

struct env_spec {
    const struct python *python;
    struct strlist below; /* folders of packages that it sees too */
    struct strlist requirements;
    struct local_wheels wheels;
    bool offline, no_cache;
};

/* Finds the environment, or makes it, or brings its local wheels up to date. */
struct error *env_ensure(struct arena *a, const struct env_spec *spec, struct venv *out);
/* The same for torch alone, whose folder is then added to `spec->below`. */
struct error *env_add_torch(struct arena *a, struct env_spec *spec,
                            const struct torch_choice *torch);

#endif
