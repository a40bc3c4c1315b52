#include "driver/table/module.h"

#include "base/hash.h"
#include "base/path.h"
#include "driver/cmake/steps.h"
#include "driver/table/table.h"
#include "project/file_rules.h"
#include "toolchain/target.h"
#include "toolchain/vendors.h"

#include <ctype.h>
#include <string.h>

static const char *const prebuilt_endings[] = {".o", ".a", ".obj", ".lib", NULL};

/* A file name that needs no quoting anywhere, and is unique to `path`. */
static const char *plain_name(struct arena *a, const char *path) {
    char *name = str_printf(a, "%.80s", path_base(path));
    for (char *c = name; *c; c++)
        if (!isalnum((unsigned char)*c) && *c != '.')
            *c = '_';
    struct digest digest = hash_bytes(path, strlen(path));
    return str_printf(a, "%s-%.8s", name, digest_hex(a, &digest));
}

static struct error *vendor_is_off(struct arena *a, const struct module *module, const char *source,
                                   enum vendor vendor) {
    const char *name = vendor_name(vendor);
    struct error *err =
        toml_error(a, module->extension->place,
                   "`%s` needs the vendor `%s`, which this build is not for", source, name);
    return error_hint(
        a, err, "list it under `when.%s.sources`, or give the extension `if = \"%s\"`", name, name);
}

/* `path` is what is compiled: `named` itself, or what hipify or Cython makes of it. */
static struct error *add_source(struct arena *a, const struct cell *cell, struct module *module,
                                const char *named, const char *path) {
    if (is_cython_source(path) && !cell->target.without_python)
        TRY(cython_plan(a, cell, module, &path));
    const char *source = cell_short_path(a, cell, path);
    enum language language = LANGUAGE_C;
    if (file_is_header(source) || file_is_cython_header(source))
        return NULL;
    if (str_in(path_extension(source), prebuilt_endings)) {
        strlist_add(a, &module->prebuilt, source);
        return NULL;
    }
    if (!language_of(source, &language)) {
        struct error *err = toml_error(a, module->extension->place,
                                       "`%s` is in no language that warpwheel compiles", source);
        return error_hint(a, err, "leave it out by adding `\"!%s\"` to `sources`", source);
    }
    enum vendor vendor = vendor_for_language(language);
    bool suits_cl = language == LANGUAGE_CXX || language == LANGUAGE_CUDA || str_ends(source, ".c");
    if (os_is_windows() && !suits_cl)
        return toml_error(
            a, module->extension->place,
            "`%s` cannot be compiled on Windows, where warpwheel builds only C, C++ and CUDA",
            source);
    if (vendor != VENDOR_NONE && !cell->target.enabled[vendor])
        return vendor_is_off(a, module, source, vendor);
    *VEC_ADD(a, &module->units) = (struct unit){.source = source, .language = language};
    unit_apply_file_flags(a, cell, module, named, &module->units.items[module->units.count - 1]);
    return NULL;
}

static void add_library_sources(struct arena *a, struct module *module) {
    for (size_t i = 0; i < module->usage.sources.count; i++) {
        struct unit *unit = VEC_ADD(a, &module->units);
        *unit = (struct unit){.source = module->usage.sources.items[i], .language = LANGUAGE_CXX};
        unit_apply_library_flags(a, module, unit);
    }
}

static struct error *hipify(struct arena *a, struct cell *cell, struct module *module,
                            struct strlist *sources) {
    struct hipify_job job = {
        .project_dir = cell->project_dir,
        .out_dir = str_printf(a, "%s/%s/hipified", cell->dir, module->work),
        .sources = *sources,
        .include_dirs = module->include_dirs,
    };
    TRY(hipify_run(&cell->target, &job));
    *sources = job.sources;
    module->include_dirs = job.include_dirs;
    return NULL;
}

static struct error *use_step_libraries(struct arena *a, const struct cell *cell,
                                        struct module *module) {
    const struct strlist *uses = &module->extension->uses;
    for (size_t i = 0; i < uses->count; i++) {
        const char *reference = str_after(uses->items[i], "step:");
        if (!reference)
            continue;
        struct step_library library = {0};
        TRY(steps_find_library(a, cell, reference, &library));
        strlist_add(a, &module->step_libraries, library.path);
        if (library.include_dir)
            strlist_add_unique(a, &module->include_dirs, library.include_dir);
    }
    return NULL;
}

static struct error *plan_command(struct arena *a, struct cell *cell, const struct module *module,
                                  const struct unit *unit, struct strlist *command) {
    enum language language = unit->language;
    const char *stem = unit->own ? plain_name(a, unit->source) : language_name(language);
    struct module single = unit->own ? module_for_unit(a, module, unit) : *module;
    TRY(module_compile_command(a, cell, &single, language, command));
    /* nvcc would put the flags from a file back on cl's line. */
    if (!os_is_windows() || language == LANGUAGE_CUDA)
        return NULL;
    return windows_shorten(a, cell, path_join(a, module->work, stem), 1, command);
}

/* A generated source is named in full, so that `__FILE__` is the same for every build folder. nvcc
 * would hand the project's path to a shell. */
static const char *source_word(struct arena *a, const struct cell *cell, const struct unit *unit) {
    const char *path = path_join(a, cell->project_dir, unit->source);
    return unit->language != LANGUAGE_CUDA && path_below(path, cell->dir) ? path : unit->source;
}

static struct error *plan_compiles(struct arena *a, struct cell *cell, struct module *module) {
    struct strlist commands[LANGUAGE_COUNT] = {0};
    for (size_t i = 0; i < module->units.count; i++) {
        struct unit *unit = &module->units.items[i];
        struct strlist own = {0}, *command = unit->own ? &own : &commands[unit->language];
        if (!command->count)
            TRY(plan_command(a, cell, module, unit, command));
        struct action *compile = &unit->compile;
        compile->subject = unit->source;
        compile->output = str_printf(a, "%s/%s.%s", module->work, plain_name(a, unit->source),
                                     unit->language == LANGUAGE_METAL ? "air"
                                     : os_is_windows()                ? "obj"
                                                                      : "o");
        const char *object = module_path(a, cell, compile->output);
        const char *source = source_word(a, cell, unit);
        strlist_extend(a, &compile->argv, command);
        if (os_is_windows() && unit->language != LANGUAGE_CUDA)
            STRLIST_ADD(a, &compile->argv, "-showIncludes", "-c", source,
                        str_printf(a, "-Fo%s", object));
        else
            STRLIST_ADD(a, &compile->argv, "-MD", "-MF", str_printf(a, "%s.d", object), "-c",
                        source, "-o", object);
    }
    return NULL;
}

struct error *module_plan_compiles(struct arena *a, struct cell *cell, struct module *module) {
    const struct extension *extension = module->extension;
    strlist_extend(a, &module->include_dirs, &extension->include_dirs);
    if (cell->settings.generators.count)
        strlist_add(a, &module->include_dirs, cell_generated(a, cell));

    struct strlist named = {0};
    TRY(extension_sources(a, cell->project_dir, extension, &named));
    TRY(module_check_file_flags(a, cell, module, &named));
    struct strlist sources = named;
    struct strlist uses = uses_with_implied(a, &extension->uses, &sources);
    if (!cell->target.without_python)
        strlist_add_unique(a, &uses, "python");
    TRY(usage_resolve(&cell->target, &uses, &module->usage));
    if (module->usage.hipify)
        TRY(hipify(a, cell, module, &sources));
    TRY(use_step_libraries(a, cell, module));

    for (size_t i = 0; i < sources.count; i++)
        TRY(add_source(a, cell, module, named.items[i], sources.items[i]));
    if (!module->units.count && !module->prebuilt.count)
        return error_hint(a, toml_error(a, extension->place, "`sources` names only headers"),
                          "add the files to compile; headers need no entry");
    add_library_sources(a, module);
    TRY(module_read_flags(a, cell, module));
    return plan_compiles(a, cell, module);
}

static struct error *plan_module(struct arena *a, struct cell *cell, struct module *module) {
    const struct extension *extension = module->extension;
    TRY(python_abi(a, cell->target.python, extension->abi3, &module->abi));
    module->target = str_printf(a, "%s%s", str_replace(a, extension->name, ".", "/"),
                                module->abi.extension_suffix);
    module->work = str_printf(a, "modules/%s", plain_name(a, extension->name));
    TRY(module_plan_compiles(a, cell, module));
    return os_is_windows() ? windows_plan_links(a, cell, module)
                           : module_plan_links(a, cell, module);
}

struct error *modules_plan(struct arena *a, struct cell *cell, struct modules *out) {
    for (size_t i = 0; i < cell->settings.extensions.count; i++) {
        struct module *module = VEC_ADD(a, out);
        module->extension = &cell->settings.extensions.items[i];
        TRY(error_wrap(a, plan_module(a, cell, module), "cannot build `%s`",
                       module->extension->name));
    }
    return NULL;
}
