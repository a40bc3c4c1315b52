/* Which of a project's files go into a wheel, and which into an sdist. */
#ifndef WARPWHEEL_PROJECT_FILES_H
#define WARPWHEEL_PROJECT_FILES_H

#include "project/project.h"

struct package_file {
    const char *source; /* relative to the project: "src/fastops/ops.py" */
    const char *target; /* in the wheel: "fastops/ops.py" */
    bool is_guess;      /* a package that only a wildcard names */
};
struct package_files {
    VEC_FIELDS(struct package_file);
};

/* The top-level packages and single modules: "src/fastops" to "fastops". May be none.
 * `settings` is the project's own, or a resolved copy. */
struct error *files_packages(struct arena *a, const struct project *project,
                             const struct settings *settings, struct package_files *out);
/* The files that a wheel takes as they are, sorted by target. Of those that git does not track,
 * binaries, caches, C, C++ and GPU sources, and what it ignores stay out unless `include` names
 * them. `made` are the absolute paths of files that the build wrote among the sources, and are
 * taken though ignored. `.dist-info` is the caller's to write. */
struct error *files_for_wheel(struct arena *a, const struct project *project,
                              const struct settings *settings, const struct strlist *made,
                              struct package_files *out);

struct sdist_files {
    struct strlist paths;     /* relative to the project and sorted; without PKG-INFO */
    const char *tracked_list; /* the text of `SDIST_TRACKED_LIST`, which is not needed if empty */
};
/* No condition is looked at. */
struct error *files_for_sdist(struct arena *a, const struct project *project,
                              struct sdist_files *out);

#endif
