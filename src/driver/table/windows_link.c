/* The commands that join a module's objects on Windows. */
#include "driver/table/module.h"

#include "base/fs.h"
#include "base/path.h"
#include "base/run.h"
#include "base/variables.h"
#include "base/windows_words.h"
#include "format/pe.h"
#include "toolchain/msvc.h"

#include <string.h>

/* What follows `-OPTION:` or `/OPTION:`, in any case; NULL for another word. */
static const char *option_value(struct arena *a, const char *word, const char *option) {
    const char *colon = strchr(word, ':');
    bool is_it = colon && strchr("-/", *word) &&
                 str_eq_nocase(str_slice(a, word + 1, (size_t)(colon - word - 1)), option);
    return is_it ? colon + 1 : NULL;
}

static struct strlist library_dirs(struct arena *a, const struct strlist *words) {
    struct strlist dirs = path_list_split(a, os_env("LIB"));
    strlist_add(a, &dirs, ".");
    for (size_t i = 0; i < words->count; i++)
        STRLIST_ADD(a, &dirs, option_value(a, words->items[i], "LIBPATH"));
    return dirs;
}

/* The file that a word names, if it names any. */
static const char *named_file(struct arena *a, const char *word) {
    const char *library = option_value(a, word, "DEFAULTLIB"), *colon = strchr(word, ':');
    if (library && !*path_extension(library))
        return str_printf(a, "%s.lib", library);
    return colon && strchr("-/", *word) ? colon + 1 : word;
}

/* Every library counts, as `#pragma comment(lib, ...)` can ask for one that no word names. */
static struct strlist files_to_look_for(struct arena *a, const char *dir,
                                        const struct strlist *words) {
    struct strlist names = fs_glob(a, dir, "*.[lL][iI][bB]");
    for (size_t i = 0; i < words->count; i++)
        strlist_add(a, &names, named_file(a, words->items[i]));
    return names;
}

/* The linker, the objects, the libraries, and a file that a flag such as `-DEF:` names. */
static void watch_inputs(struct arena *a, const struct cell *cell, struct link *link) {
    struct strlist words = {0};
    windows_add_expanded(a, cell->project->dir, &link->command.argv, &words);
    windows_add_variables(a, cell->project->dir, ARGV("LINK", "_LINK_"), &words);
    struct strlist dirs = library_dirs(a, &words);
    const char *own_outputs = path_join(a, cell->dir, "modules");
    memo_note_words(a, &link->manifest.memo, "a flag", &words);
    memo_watch_all(a, &link->manifest.memo, WATCH_VARIABLE, variable_names(a, VAR_LINKER).items);
    for (size_t i = 0; i < dirs.count; i++) {
        const char *dir = path_join(a, cell->project->dir, dirs.items[i]);
        struct strlist names = files_to_look_for(a, dir, &words);
        for (size_t j = 0; j < names.count; j++) {
            const char *path = path_normalize(a, path_join(a, dir, names.items[j]));
            if ((!path_below(path, own_outputs) || str_ends(path, ".obj")) && fs_is_file(path))
                module_watch_link_input(a, cell, path, link);
        }
    }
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
    size_t first_input = link.argv.count;
    for (size_t i = 0; i < module->units.count; i++)
        if (module->units.items[i].language == LANGUAGE_CUDA)
            module_add_input(a, cell, &link, module->units.items[i].compile.output);
    strlist_extend(a, &link.argv, &module->prebuilt);
    strlist_extend(a, &link.argv, &module->step_libraries);
    TRY(windows_shorten(a, cell, link.output, first_input, &link.argv));
    *VEC_ADD(a, &module->links) = link;
    module_add_input(a, cell, final, link.output);
    strlist_add(a, &final->argv, "cudadevrt.lib");
    for (size_t i = 0; i < cell->cuda->library_dirs.count; i++)
        strlist_addf(a, &final->argv, "-LIBPATH:%s", cell->cuda->library_dirs.items[i]);
    return NULL;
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
    *VEC_ADD(a, &module->links) = link;
    *VEC_ADD(a, &module->files) =
        (struct built_file){path_join(a, cell->dir, link.output), module->target};
    /* There is no search path to set, but repair must know where the libraries came from. */
    return module_search_path(a, cell, module, &(struct strlist){0});
}

static bool exports(struct arena *a, const struct strlist *flags, const char *symbol) {
    for (size_t i = 0; i < flags->count; i++)
        if (str_eq(option_value(a, flags->items[i], "EXPORT"), symbol))
            return true;
    return false;
}

static bool holds_name(const struct os_mapping *file, const char *name) {
    const char *end = (const char *)file->data + file->size, *at = (const char *)file->data;
    while ((at = bytes_find(at, (size_t)(end - at), name))) {
        at += strlen(name);
        if (at < end && !*at)
            return true;
    }
    return false;
}

/* Only the linker can read an object that was made with `-GL`, so there the name must do. */
static bool defines_without_exporting(const char *path, const char *symbol) {
    struct arena scratch = {0};
    struct os_mapping file = {0};
    struct coff_object object;
    bool is_so = !os_map(&scratch, path, &file) && file.size && holds_name(&file, symbol);
    if (is_so && coff_read(&scratch, file.data, file.size, &object))
        is_so =
            strlist_has(&object.defined, symbol) && !exports(&scratch, &object.directives, symbol);
    os_unmap(&file);
    arena_free(&scratch);
    return is_so;
}

static struct strlist object_paths(struct arena *a, const struct cell *cell,
                                   const struct module *module) {
    struct strlist paths = {0};
    for (size_t i = 0; i < module->units.count; i++)
        strlist_add(a, &paths, path_join(a, cell->dir, module->units.items[i].compile.output));
    for (size_t i = 0; i < module->prebuilt.count; i++)
        if (str_in(path_extension(module->prebuilt.items[i]), ARGV(".obj", ".o")))
            strlist_add(a, &paths, path_join(a, cell->project->dir, module->prebuilt.items[i]));
    return paths;
}

/* setuptools exports it, so many a source defines it without `PyMODINIT_FUNC`. But a library for
 * ctypes or `torch.ops.load_library` has none, and would not link if it were asked for. */
static void export_entry_point(struct arena *a, const struct cell *cell,
                               const struct module *module, struct strlist *argv) {
    const char *symbol = str_printf(a, "PyInit_%s", module_last_name(module));
    struct strlist objects = object_paths(a, cell, module);
    for (size_t i = 0; i < objects.count && !exports(a, argv, symbol); i++)
        if (defines_without_exporting(objects.items[i], symbol))
            strlist_addf(a, argv, "-EXPORT:%s", symbol);
}

struct error *windows_prepare_link(struct arena *a, const struct cell *cell,
                                   const struct module *module, const struct action *action,
                                   struct link *link) {
    bool is_module = action == &module->links.items[module->links.count - 1];
    if (is_module)
        export_entry_point(a, cell, module, &link->command.argv);
    watch_inputs(a, cell, link);
    for (size_t i = 0; i < action->inputs.count; i++)
        module_watch_link_input(a, cell, path_join(a, cell->dir, action->inputs.items[i]), link);
    link->writes_more = true; /* an import library, and debug information */
    return is_module ? windows_shorten(a, cell, action->output, 1, &link->command.argv) : NULL;
}
