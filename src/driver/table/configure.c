/* From a project's table to one configuration: vendors, conditions and placeholders. */
#include "driver/table/table.h"

#include "base/path.h"
#include "base/report.h"
#include "base/run.h"
#include "driver/cell.h"
#include "driver/table/module.h"
#include "project/requirement.h"
#include "toolchain/target.h"
#include "toolchain/usage.h"

#include <string.h>

/* The sources of all extensions. Those of one that cannot be listed yet, as when a CMake step
 * writes them, are judged by their patterns. */
static struct strlist likely_sources(struct arena *a, const struct settings *settings) {
    struct strlist all = {0};
    for (size_t i = 0; i < settings->extensions.count; i++) {
        const struct extension *extension = &settings->extensions.items[i];
        struct strlist files = {0};
        bool listed = succeeded(extension_sources(a, settings->project_dir, extension, &files));
        strlist_extend(a, &all, listed ? &files : &extension->sources);
    }
    for (size_t i = 0; i < settings->generators.count; i++)
        strlist_extend(a, &all, &settings->generators.items[i].outputs);
    return all;
}

static struct strlist all_uses(struct arena *a, const struct settings *settings) {
    struct strlist uses = {0};
    for (size_t i = 0; i < settings->extensions.count; i++)
        strlist_extend(a, &uses, &settings->extensions.items[i].uses);
    for (size_t i = 0; i < settings->steps.count; i++)
        strlist_extend(a, &uses, &settings->steps.items[i].uses);
    struct strlist sources = likely_sources(a, settings);
    return uses_with_implied(a, &uses, &sources);
}

static struct error *supposed_version(struct arena *a, void *context, const char *name,
                                      const char **out) {
    enum vendor vendor = VENDOR_NONE;
    *out = "0.0";
    if (vendor_by_name(name, &vendor))
        return NULL;
    struct error *err = cell_facts(context).version(a, context, name, out);
    if (!*out && !str_eq(name, FREE_THREADED))
        *out = "0.0";
    return err;
}

static struct error *supposed_value(struct arena *a, void *context, const char *name,
                                    const char **out) {
    (void)context;
    *out = str_dup(a, name);
    return NULL;
}

/* The settings as they would be with these vendors on. No SDK is looked for. */
static struct error *suppose(struct arena *a, struct cell *cell, struct strlist vendors,
                             struct settings *out) {
    struct facts facts = {.vendors = vendors,
                          .version = supposed_version,
                          .placeholder = supposed_value,
                          .context = cell};
    return settings_resolve(a, &cell->project->settings, &facts, out);
}

/* Vendors are chosen by what is used, and what is used depends on the vendors. So: suppose the
 * listed ones on. With no list, take what is used whatever they are; only if that names none are
 * those under a condition taken, so that `if = "cuda"` alone never gives a silent CPU build. */
static struct error *preview(struct arena *a, struct cell *cell, struct settings *out) {
    const struct settings *loaded = &cell->project->settings;
    if (cell->vendors.count)
        return suppose(a, cell, vendors_among(a, &cell->vendors), out);
    TRY(suppose(a, cell, (struct strlist){0}, out));
    struct strlist uses = all_uses(a, out);
    if (!vendors_among(a, &uses).count)
        uses = uses_with_implied(a, &loaded->possible_uses, &loaded->possible_sources);
    return suppose(a, cell, vendors_among(a, &uses), out);
}

static struct error *choose_vendors(struct arena *a, struct cell *cell) {
    struct settings settings = {0};
    TRY(preview(a, cell, &settings));
    struct strlist uses = all_uses(a, &settings);
    struct vendor_request request = vendor_request_of(a, cell, &settings);
    return target_choose_vendors(&cell->target, &uses, &request);
}

static struct error *resolve(struct arena *a, struct cell *cell) {
    struct facts facts = cell_facts(cell);
    return settings_resolve(a, &cell->project->settings, &facts, &cell->settings);
}

static bool may_compile_cuda(struct arena *a, const struct settings *settings) {
    struct strlist sources = likely_sources(a, settings);
    struct strlist implied = uses_with_implied(a, &(struct strlist){0}, &sources);
    return settings->steps.count || strlist_has(&implied, "cuda");
}

struct error *table_configure(struct arena *a, struct cell *cell) {
    TRY(choose_vendors(a, cell));
    TRY(resolve(a, cell));
    struct strlist uses = all_uses(a, &cell->settings);
    TRY(cell_resolve(cell, &uses, may_compile_cuda(a, &cell->settings)));
    cell_place(a, cell);
    return resolve(a, cell); /* now with `{stage}` and `{arch}` */
}

static void add_if_absent(struct arena *a, const struct cell *cell, struct use_package package,
                          struct strlist *out) {
    if (!python_find(a, cell->target.python, package.folder, NULL))
        strlist_add_unique(a, out, package.name);
}

static void add_missing_tools(struct arena *a, const struct cell *cell,
                              const struct settings *settings, struct strlist *out) {
    struct strlist sources = likely_sources(a, settings);
    for (size_t i = 0; i < sources.count; i++)
        if (is_cython_source(sources.items[i]))
            add_if_absent(a, cell, (struct use_package){"cython>=3", "Cython"}, out);
    for (size_t i = 0; i < settings->extensions.count; i++)
        if (settings->extensions.items[i].stubs)
            add_if_absent(a, cell, stubs_tool(a, &settings->extensions.items[i]), out);
}

struct error *table_missing_packages(struct arena *a, struct cell *cell, struct strlist *out) {
    struct settings settings = {0};
    TRY(preview(a, cell, &settings));
    struct strlist uses = all_uses(a, &settings);
    uses_missing_packages(a, cell, &uses, out);
    add_missing_tools(a, cell, &settings, out);
    bool needs_cmake = settings.steps.count || uses_has_kind(a, &uses, "cmake");
    for (const char *const *tool = ARGV("ninja", "cmake"); needs_cmake && *tool; tool++)
        if (!tool_works(a, cell, *tool))
            strlist_add(a, out, *tool);
    return NULL;
}

/* A folder of `packages` lands at the top of the wheel, wherever it lies in the project. */
static void warn_of_lost_namespace(struct arena *a, const struct settings *settings,
                                   const char *package) {
    const char *name = path_base(package), *parent = path_dir(a, package);
    const char *prefix = str_printf(a, "%s.%s.", path_base(parent), name);
    for (size_t i = 0; !str_eq(path_base(parent), name) && i < settings->extensions.count; i++)
        if (str_starts(settings->extensions.items[i].name, prefix)) {
            report_warning("`%s` in `packages` is installed as `%s`, apart from the extension "
                           "`%s`; to keep its namespace, list `%s`",
                           package, name, settings->extensions.items[i].name, parent);
            return;
        }
}

struct error *table_configure_with_version(struct arena *a, struct cell *cell) {
    const char *local = NULL;
    TRY(table_configure(a, cell));
    for (size_t i = 0; i < cell->settings.packages.count; i++)
        warn_of_lost_namespace(a, &cell->settings,
                               path_normalize(a, cell->settings.packages.items[i]));
    TRY(cell_local_version(a, cell, &local));
    return local ? metadata_set_local_version(a, &cell->project->metadata, local) : NULL;
}
