/* Which of a project's files go into a wheel, and which into an sdist. */
#ifndef WARPWHEEL_PROJECT_FILES_H
#define WARPWHEEL_PROJECT_FILES_H

#include "project/project.h"

struct package_file {
    const char *source; /* relative to the project: "src/fastops/ops.py" */
    const char *target; /* in the wheel: "fastops/ops.py" */
};
struct package_files {
    VEC_FIELDS(struct package_file);
};

/* The top-level packages and single modules: "src/fastops" to "fastops". May be none.
 * `settings` is the project's own, or a resolved copy. */
struct error *files_packages(struct arena *a, const struct project *project,
                             const struct settings *settings, struct package_files *out);
/* The files that a wheel takes as they are, sorted by target. Binaries, caches, and C, C++ and
 * GPU sources stay out unless `include` names them. `.dist-info` is the caller's to write. */
struct error *files_for_wheel(struct arena *a, const struct project *project,
                              const struct settings *settings, struct package_files *out);
/* Relative to the project and sorted; without PKG-INFO. No condition is looked at. */
struct error *files_for_sdist(struct arena *a, const struct project *project, struct strlist *out);

#endif
