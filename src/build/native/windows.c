/* A module's commands for cl, for the nvcc that drives it, and for link. */
#include "build/native/module.h"

#include "base/fs.h"
#include "base/path.h"
#include "base/run.h"
#include "base/windows_words.h"
#include "build/stamp.h"
#include "sdk/windows/msvc.h"

#include <string.h>

/* Well below Windows' limit, which the words of `warpwheel cc` count towards too. */
enum { LONGEST_LINE = 8000 };

static const char *optimization_for_cl(const char *level) {
    if (str_eq(level, "-O0"))
        return "-Od";
    return str_in(level, ARGV("-Os", "-O1")) ? "-O1" : "-O2";
}

/* Python's own C runtime is the DLL for releases, whatever the build type. `-Z7` keeps debug
 * information in the object, where the cache can hold it. */
struct strlist windows_host_flags(struct arena *a, const struct build_type *type,
                                  enum language language) {
    struct strlist flags = {0};
    STRLIST_ADD(a, &flags, "-MD", "-bigobj");
    if (language != LANGUAGE_CUDA)
        STRLIST_ADD(a, &flags, "-nologo", optimization_for_cl(type->optimization));
    if (language != LANGUAGE_C)
        strlist_add(a, &flags, "-EHsc");
    if (type->debug_info)
        strlist_add(a, &flags, "-Z7");
    return flags;
}

/* Ninja knows only our objects. This covers the linker, the libraries, and a file that a flag such
 * as `-DEF:` names. */
static const char *stamp_other_inputs(struct arena *a, const struct cell *cell,
                                      const struct strlist *argv) {
    struct hasher stamp;
    stamp_start(&stamp);
    stamp_add_words(&stamp, argv);
    stamp_add_variables(&stamp,
                        ARGV("LIB", "LINK", "_LINK_", "NVCC_PREPEND_FLAGS", "NVCC_APPEND_FLAGS"));
    struct strlist dirs = path_list_split(a, os_env("LIB"));
    strlist_add(a, &dirs, ".");
    for (size_t i = 0; i < argv->count; i++)
        STRLIST_ADD(a, &dirs, str_after(argv->items[i], "-LIBPATH:"));
    for (size_t i = 0; i < argv->count; i++) {
        const char *word = argv->items[i], *colon = strchr(word, ':');
        const char *name = colon && strchr("-/", *word) ? colon + 1 : word + (*word == '@');
        for (size_t j = 0; j < dirs.count; j++) {
            const char *path = path_normalize(
                a, path_join(a, cell->project->dir, path_join(a, dirs.items[j], name)));
            if (!path_below(path, path_join(a, cell->dir, "modules")) && fs_is_file(path))
                stamp_add_input(a, &stamp, cell_stage(a, cell), path);
        }
    }
    return stamp_finish(a, &stamp);
}

static struct action start_link(struct arena *a, const struct module *module, const char *name) {
    return (struct action){module->extension->name, path_join(a, module->work, name)};
}

static void add_libraries(struct arena *a, const struct cell *cell, const struct module *module,
                          struct strlist *argv) {
    const struct extension *extension = module->extension;
    strlist_extend(a, argv, &module->prebuilt);
    for (size_t i = 0; i < extension->library_dirs.count; i++)
        strlist_addf(a, argv, "-LIBPATH:%s",
                     cell_short_path(a, cell, extension->library_dirs.items[i]));
    for (size_t i = 0; i < module->step_libraries.count; i++)
        strlist_add(a, argv, cell_short_path(a, cell, module->step_libraries.items[i]));
    for (size_t i = 0; i < extension->libraries.count; i++)
        strlist_add(a, argv, usage_import_library(a, extension->libraries.items[i]));
    usage_link_args(a, &module->usage, argv);
}

static struct error *plan_device_link(struct arena *a, struct cell *cell, struct module *module,
                                      struct action *final) {
    struct action link = start_link(a, module, "device-link.obj");
    TRY(module_compiler(a, cell, module, LANGUAGE_CUDA, &link.argv));
    STRLIST_ADD(a, &link.argv, "-dlink", "-Xcompiler=-MD", "-o", module_path(a, cell, link.output));
    strlist_extend(a, &link.argv, &module->extension->nvcc_flags);
    TRY(flags_from_variable(a, "CUDAFLAGS", &link.argv));
    for (size_t i = 0; i < module->units.count; i++)
        if (module->units.items[i].language == LANGUAGE_CUDA)
            module_add_input(a, cell, &link, module->units.items[i].compile.output);
    strlist_extend(a, &link.argv, &module->prebuilt);
    strlist_extend(a, &link.argv, &module->step_libraries);
    link.stamp = stamp_other_inputs(a, cell, &link.argv);
    *VEC_ADD(a, &module->links) = link;
    module_add_input(a, cell, final, link.output);
    strlist_add(a, &final->argv, "cudadevrt.lib");
    for (size_t i = 0; i < cell->cuda->library_dirs.count; i++)
        strlist_addf(a, &final->argv, "-LIBPATH:%s", cell->cuda->library_dirs.items[i]);
    return NULL;
}

static struct error *shorten(struct arena *a, const struct cell *cell, struct action *link) {
    if (strlen(windows_join(a, &link->argv)) <= LONGEST_LINE)
        return NULL;
    const char *file = str_printf(a, "%s.rsp", link->output);
    struct strlist words = {0}, argv = {0};
    strlist_add_array(a, &words, link->argv.items + 1);
    STRLIST_ADD(a, &argv, link->argv.items[0], str_printf(a, "@%s", module_path(a, cell, file)));
    link->argv = argv;
    return windows_response_write(a, path_join(a, cell->dir, file), &words);
}

struct error *windows_plan_links(struct arena *a, struct cell *cell, struct module *module) {
    struct action link = start_link(a, module, "module.pyd");
    const char *linker = NULL;
    TRY(msvc_linker(&cell->sdk, &linker));
    STRLIST_ADD(a, &link.argv, linker, "-nologo", "-DLL", "-INCREMENTAL:NO", "-Brepro",
                str_printf(a, "-OUT:%s", module_path(a, cell, link.output)));
    if (module->has_debug_info)
        strlist_add(a, &link.argv, "-DEBUG");
    for (size_t i = 0; i < module->units.count; i++)
        module_add_input(a, cell, &link, module->units.items[i].compile.output);
    if (module->rdc && module_has(module, LANGUAGE_CUDA))
        TRY(plan_device_link(a, cell, module, &link));
    add_libraries(a, cell, module, &link.argv);
    strlist_extend(a, &link.argv, &module->extension->link_flags);
    TRY(flags_from_variable(a, "LDFLAGS", &link.argv));
    link.stamp = stamp_other_inputs(a, cell, &link.argv);
    TRY(shorten(a, cell, &link));
    *VEC_ADD(a, &module->links) = link;
    *VEC_ADD(a, &module->files) =
        (struct built_file){path_join(a, cell->dir, link.output), module->target};
    /* There is no search path to set, but repair must know where the libraries came from. */
    return module_search_path(a, cell, module, &(struct strlist){0});
}
