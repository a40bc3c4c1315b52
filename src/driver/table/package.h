/* Puts what was built where the goal wants it. */
#ifndef WARPWHEEL_DRIVER_TABLE_PACKAGE_H
#define WARPWHEEL_DRIVER_TABLE_PACKAGE_H

#include "driver/table/module.h"

struct product {
    struct modules modules;
    struct built_files staged; /* by the CMake steps */
    struct built_files files;  /* those and the modules' */
};

/* Called before and after the CMake steps, these find what the steps write into the packages'
 * own folders, which the wheel takes even if git ignores it. */
struct memo package_survey(struct arena *a, const struct cell *cell);
struct error *package_note_generated(struct arena *a, const struct cell *cell,
                                     const struct memo *before);

/* Writes the wheel in the build folder, unless the one there is up to date. With `import_dirs`, it
 * is an editable one, which only points at those folders. */
struct error *package_wheel(struct arena *a, const struct cell *cell, const struct product *product,
                            const struct strlist *import_dirs, const char **path);
/* Writes `NAME-VERSION.dist-info` with what is known before a build, and gives its path. */
struct error *package_metadata(struct arena *a, const struct project *project, const char *out_dir,
                               const char **path);

/* inplace.c */
/* Copies the files beside the Python sources, and adds the folders to import them from. */
struct error *package_in_place(struct arena *a, const struct cell *cell,
                               const struct built_files *files, struct strlist *import_dirs);
/* Where that would put them. */
struct strlist package_places(struct arena *a, const struct cell *cell,
                              const struct built_files *files);
/* Scripts, headers and the like, which an installer places outside site-packages. */
bool package_is_data(const char *target);

#endif
