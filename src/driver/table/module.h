/* An extension, worked out into the commands that build it. They run in the project's folder. */
#ifndef WARPWHEEL_DRIVER_TABLE_MODULE_H
#define WARPWHEEL_DRIVER_TABLE_MODULE_H

#include "driver/actions.h"
#include "driver/table/generation.h"
#include "driver/table/table.h"
#include "format/zip_write.h"
#include "toolchain/usage.h"

struct unit {
    const char *source;
    enum language language;
    struct action compile;
    /* The extension with this file's flags added, and only its `include_dirs`; NULL if it has none.
     */
    const struct extension *own;
    bool own_archs; /* as in `struct module`, by those flags */
};

struct build_type {
    const char *name, *optimization;
    bool debug_info, asserts;
};

struct module {
    const struct extension *extension;
    const struct build_type *build_type; /* NULL for the one that the settings name */
    struct python_abi abi;
    struct usage usage;
    struct strlist include_dirs; /* the project's own */
    struct strlist prebuilt;     /* objects and archives among the sources */
    struct strlist step_libraries;
    const char *target; /* "fastops/_C.abi3.so" */
    const char *work;   /* its folder, relative to the build folder */
    bool rdc;           /* by the key, or by the project's own flags */
    bool own_archs;     /* `nvcc-flags` names architectures, which replace the build's */
    bool has_lto;       /* of device code */
    bool has_debug_info;

    struct generation cython; /* zeroed without a Cython source */
    VEC(struct unit) units;
    VEC(struct action) links; /* the module itself is the last */
    struct built_files files; /* the module itself is the last */
};
struct modules {
    VEC_FIELDS(struct module);
};

/* For each of the cell's extensions. The CMake steps must have run. */
struct error *modules_plan(struct arena *a, struct cell *cell, struct modules *out);
/* The part of that which needs no Python: from `extension` and `work` to `usage` and `units`. */
struct error *module_plan_compiles(struct arena *a, struct cell *cell, struct module *module);
bool module_has(const struct module *module, enum language language);
/* Whether one of `defines` is `NAME` or `NAME=VALUE`. */
bool defines_name(const struct strlist *defines, const char *name);
/* `_C` for `fastops._C`. */
const char *module_last_name(const struct module *module);
/* An action's output as a command names it. */
const char *module_path(struct arena *a, const struct cell *cell, const char *output);

/* Sets `unit->own` if an entry of `files` matches `source`, which is as `sources` names it. */
void unit_apply_file_flags(struct arena *a, const struct cell *cell, const struct module *module,
                           const char *source, struct unit *unit);
/* Gives a source of a library in `uses` the flags that it needs. */
void unit_apply_library_flags(struct arena *a, const struct module *module, struct unit *unit);
/* An error for an entry of `files` that matches no source, of this module or of any other. */
struct error *module_check_file_flags(struct arena *a, const struct cell *cell,
                                      const struct module *module, const struct strlist *sources);

bool is_cython_source(const char *path);
/* Sets `module->cython`, and replaces `source` by the file that it will write. */
struct error *cython_plan(struct arena *a, const struct cell *cell, struct module *module,
                          const char **source);
struct error *cython_run(struct arena *a, struct cell *cell, const struct modules *modules);

/* Sets `rdc`, `own_archs`, `has_lto` and `has_debug_info`. */
struct error *module_read_flags(struct arena *a, const struct cell *cell, struct module *module);
/* The module as the compile of a unit that has `own` sees it. */
struct module module_for_unit(struct arena *a, const struct module *module,
                              const struct unit *unit);
/* The compiler, with the architectures that this module is built for. */
struct error *module_compiler(struct arena *a, struct cell *cell, const struct module *module,
                              enum language language, struct strlist *argv);
/* All of a compile command but its source and outputs. */
struct error *module_compile_command(struct arena *a, struct cell *cell,
                                     const struct module *module, enum language language,
                                     struct strlist *argv);

struct error *module_plan_links(struct arena *a, struct cell *cell, struct module *module);
/* Once its inputs are there: notes all that the link reads, and makes its command fit. */
struct error *module_prepare_link(struct arena *a, const struct cell *cell,
                                  const struct action *action, struct link *link);

/* If a command is too long, moves all but its first `kept` words to `STEM.rsp` in the build folder.
 */
struct error *windows_shorten(struct arena *a, const struct cell *cell, const char *stem,
                              size_t kept, struct strlist *argv);

struct error *windows_plan_links(struct arena *a, struct cell *cell, struct module *module);
/* As `module_prepare_link`. The module's own link also depends on what its objects define. */
struct error *windows_prepare_link(struct arena *a, const struct cell *cell,
                                   const struct module *module, const struct action *action,
                                   struct link *link);

/* Adds the entries by which a binary in the wheel's `folder` ("" for its root) finds `usage`. */
void search_path_for_usage(struct arena *a, struct cell *cell, const struct usage *usage,
                           const char *folder, struct strlist *out);
/* The entry that leads from one folder of the wheel to another. */
const char *search_path_entry(struct arena *a, const char *folder, const char *to);

struct error *database_write(struct arena *a, const struct cell *cell,
                             const struct modules *modules);

/* An error if the module lacks an architecture. */
struct error *audit_module(struct arena *a, struct cell *cell, const struct module *module);
/* For a build in which CMake steps or flags have the last word: see `coverage_check`. Also warns of
 * a vendor of which there is no trace. */
struct error *audit_product(struct arena *a, struct cell *cell, const struct modules *modules,
                            const struct built_files *all);

bool macos_is_target(const struct cell *cell);
/* For compiles and links alike. Adds nothing on other systems. */
struct error *macos_add_flags(struct arena *a, const struct cell *cell, struct strlist *argv);
/* From the Mach-O files among the members: the machines that all of them run on, and the newest
 * system that any asks for. */
struct error *macos_platform_tag(struct arena *a, const struct zip_members *members,
                                 const char **tag);

/* Puts what was built where the goal wants it. */

struct table_product {
    struct modules modules;
    struct built_files staged; /* by the CMake steps */
    struct built_files files;  /* those and the modules' */
};

/* The first line of a generated stub, by which a later build knows that it may replace the file. */
#define STUB_BANNER "# Generated by warpwheel from the built module.\n"
/* The package that makes an extension's stubs. */
struct use_package stubs_tool(struct arena *a, const struct extension *extension);
/* Adds the stubs that were asked for to `product->files`, once those are built. */
struct error *stubs_make(struct arena *a, struct cell *cell, struct table_product *product);

/* Called before and after the CMake steps, these find what the steps write into the packages'
 * own folders, which the wheel takes even if git ignores it. */
struct memo package_survey(struct arena *a, const struct cell *cell);
struct error *package_note_generated(struct arena *a, const struct cell *cell,
                                     const struct memo *before);

/* Writes the wheel in the build folder, unless the one there is up to date. With `import_dirs`, it
 * is an editable one, which only points at those folders. */
struct error *package_wheel(struct arena *a, const struct cell *cell,
                            const struct table_product *product, const struct strlist *import_dirs,
                            const char **path);

/* Copies the files beside the Python sources, and adds the folders to import them from, and the
 * places of those that are binaries. */
struct error *package_in_place(struct arena *a, const struct cell *cell,
                               const struct built_files *files, struct strlist *import_dirs,
                               struct strlist *binaries);

#endif
