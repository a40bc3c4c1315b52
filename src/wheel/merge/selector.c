/* The Python code that a merged wheel runs at import. */
#include "base/embedded.h"
#include "base/json.h"
#include "base/path.h"
#include "base/report.h"
#include "project/requirement.h"
#include "toolchain/nvidia.h"
#include "wheel/merge/internal.h"
#include "wheel/python_source.h"

#include <string.h>

/* The Python file that lands at `installed`, as the output has it so far; "" if there is none. */
static struct error *merge_source(struct arena *a, const struct merge *merge, const char *installed,
                                  const char **text) {
    if ((*text = map_get(&merge->sources, installed)))
        return NULL;
    const struct merge_file *file = map_get(&merge->files, installed);
    *text = "";
    return file && !file->moves && !file->is_dropped ? copy_text(a, file->newest, text) : NULL;
}

/* Windows finds a DLL in the folders that Python code has registered. Those that serve every
 * variant are registered when the package is imported; a variant's own, only once it is chosen. */

static bool is_pe(const struct copy *copy) {
    return copy && copy->facts && copy->facts->format == BINARY_PE &&
           copy->facts->role == BINARY_LIBRARY;
}

static bool is_dll(struct arena *a, const struct merge_file *file) {
    return str_ends(str_lower(a, file->installed), ".dll") && !str_starts(file->installed, "../");
}

static bool is_in_variant(const struct merge_file *file) {
    return file->moves || variant_of_path(file->installed);
}

/* The folders of one input's DLLs that the other inputs must not search. */
static struct strlist variant_dll_dirs(struct arena *a, const struct merge *merge, size_t input) {
    struct strlist dirs = {0};
    for (size_t i = 0; i < merge->files.count; i++) {
        const struct merge_file *file = file_at(merge, i);
        if (is_pe(file->copies[input]) && is_dll(a, file) && is_in_variant(file))
            strlist_add_unique(a, &dirs,
                               path_dir(a, file_place(a, file, merge->inputs.items[input]->major)));
    }
    return dirs;
}

static bool held_dlls(struct arena *a, const struct merge *merge, const char *dir) {
    for (size_t i = 0; i < merge->files.count; i++)
        if (is_dll(a, file_at(merge, i)) && str_eq(path_dir(a, file_at(merge, i)->installed), dir))
            return true;
    return false;
}

static struct strlist shared_dll_dirs(struct arena *a, const struct merge *merge) {
    struct strlist dirs = {0};
    for (size_t i = 0; i < merge->files.count; i++) {
        const struct merge_file *file = file_at(merge, i);
        if (is_pe(file->newest) && is_dll(a, file) && !is_in_variant(file))
            strlist_add_unique(a, &dirs, path_dir(a, file->installed));
        for (size_t k = 0; k < merge->inputs.count; k++)
            if (is_pe(file->copies[k]))
                dll_hook_add_providers(a, &file->copies[k]->facts->needed, &dirs);
    }
    for (size_t i = 0; i < merge->dll_dirs.count; i++)
        if (!held_dlls(a, merge, merge->dll_dirs.items[i]))
            strlist_add_unique(a, &dirs, merge->dll_dirs.items[i]);
    return dirs;
}

static struct error *hook(struct arena *a, struct merge *merge, const char *package,
                          const struct strlist *dirs) {
    const char *init = path_join(a, package, "__init__.py"), *text = NULL;
    if (!dirs->count)
        return NULL;
    TRY(merge_source(a, merge, init, &text));
    map_put(a, &merge->sources, init, (void *)dll_hook_insert(a, text, dirs));
    return NULL;
}

/* Registers a variant's DLL folders in its `cuN` packages, since importing one of those chooses the
 * variant. */
static struct error *hook_variant(struct arena *a, struct merge *merge, size_t input,
                                  const struct strlist *shared) {
    struct strlist dirs = variant_dll_dirs(a, merge, input);
    struct map hooked = {0};
    strlist_extend(a, &dirs, shared);
    for (size_t i = 0; i < merge->files.count; i++) {
        const struct merge_file *file = file_at(merge, i);
        size_t size = variant_folder_size(file->installed);
        if (!size || !is_pe(file->copies[input]) || memchr(file->installed, '.', size))
            continue;
        const char *package = str_slice(a, file->installed, size);
        if (map_add(a, &hooked, package))
            TRY(hook(a, merge, package, &dirs));
    }
    return NULL;
}

/* The outermost package above a library that has an `__init__.py` in the output, or NULL. */
static const char *package_above(struct arena *a, const struct merge *merge, const char *path) {
    for (const char *slash = path; (slash = strchr(slash, '/')); slash++) {
        const char *dir = str_slice(a, path, (size_t)(slash - path));
        const char *init = path_join(a, dir, "__init__.py");
        const struct merge_file *file = map_get(&merge->files, init);
        if (map_has(&merge->sources, init) ||
            (file && !file->moves && !file_declares_namespace(a, file)))
            return dir;
    }
    return NULL;
}

struct error *merge_add_dll_hooks(struct arena *a, struct merge *merge) {
    if (!str_starts(merge->name.platform, "win"))
        return NULL;
    struct strlist shared = shared_dll_dirs(a, merge), packages = {0};
    for (size_t i = 0; merge->result->layout == MERGE_OVERLAY && i < merge->inputs.count; i++)
        TRY(hook_variant(a, merge, i, &shared));
    for (size_t i = 0; i < merge->files.count; i++) {
        const struct merge_file *file = file_at(merge, i);
        const char *place = file_place(a, file, file->newest->input->major);
        const char *package = is_pe(file->newest) ? package_above(a, merge, place) : NULL;
        if (file->newest->had_dll_hook && !file->moves && !file->is_dropped)
            package = path_dir(a, file->installed);
        if (package)
            strlist_add_unique(a, &packages, package);
    }
    for (size_t i = 0; i < packages.count; i++)
        TRY(hook(a, merge, packages.items[i], &shared));
    return NULL;
}

/* Gives each relocated package the module that chooses a variant at import. */

#define SELECTOR "_warpwheel_select"
#define BLANK_SETTINGS "WHEEL: dict[str, Any] = "

static const char activation[] =
    "from . import " SELECTOR "  # added by `warpwheel merge`\n" SELECTOR ".activate()\n";

static bool all_builds_need(struct arena *a, const struct merge *merge, const char *package) {
    for (size_t i = 0; i < merge->inputs.count; i++) {
        const struct headers *metadata = &merge->inputs.items[i]->metadata;
        if (!metadata_requires(a, metadata, package, REQUIRED_ALWAYS) &&
            !metadata_requires(a, metadata, package, REQUIRED_FOR_MAJOR))
            return false;
    }
    return true;
}

static bool is_linked_by_another(const struct merge *merge, const struct merge_file *library) {
    for (size_t i = 0; i < merge->files.count; i++) {
        const struct binary_facts *facts = file_at(merge, i)->newest->facts;
        if (facts && strlist_has(&facts->needed, path_base(library->installed)))
            return true;
    }
    return false;
}

/* Whether a binary uses torch, and torch is no optional part: the builds require it, or they leave
 * it unstated and have no binary of their own that does without it. */
static bool is_tied_to_torch(struct arena *a, const struct merge *merge) {
    bool some_use_it = false, some_do_without = false;
    for (size_t i = 0; i < merge->files.count; i++) {
        const struct merge_file *file = file_at(merge, i);
        const struct binary_facts *facts = file->newest->facts;
        if (facts && facts->torch_abi != TORCH_ABI_NONE)
            some_use_it = true;
        else if (file->moves && file_is_loadable(file) && !some_do_without)
            some_do_without = !is_linked_by_another(merge, file);
    }
    return some_use_it && (all_builds_need(a, merge, "torch") || !some_do_without);
}

/* Returns the module whose CUDA major decides the variant, or NULL if the builds depend on none. */
static const char *default_leader(struct arena *a, const struct merge *merge) {
    bool needs_bindings =
        all_builds_need(a, merge, "cuda-bindings") || all_builds_need(a, merge, "cuda-python");
    if (is_tied_to_torch(a, merge) && (!needs_bindings || all_builds_need(a, merge, "torch")))
        return "torch";
    return needs_bindings ? "cuda.bindings" : NULL;
}

/* Whether only an extra such as `cu12` requires the package, so that a plain `pip install` leaves
 * it out. */
static bool extras_bring(struct arena *a, const struct merge *merge, const char *package) {
    return package && metadata_requires(a, &merge->metadata, package, REQUIRED_FOR_MAJOR);
}

static json_t *array_of(struct strlist list) {
    strlist_sort(&list);
    return json_from_strings(&list);
}

/* Returns the needed libraries whose names tell this input's CUDA major. The selector looks for
 * them. */
static struct strlist telling_libraries(struct arena *a, const struct merge_input *input) {
    struct strlist names = {0};
    for (size_t i = 0; i < input->contents.binaries.count; i++) {
        const struct strlist *needed = &input->contents.binaries.items[i].facts.needed;
        for (size_t k = 0; k < needed->count; k++)
            if (nvidia_soname_major(needed->items[k]) == input->major)
                strlist_add_unique(a, &names, needed->items[k]);
    }
    return names;
}

static struct strlist package_names(struct arena *a, const struct merge *merge) {
    struct strlist names = {0};
    for (size_t i = 0; i < merge->roots.count; i++)
        if (merge->roots.items[i]->kind != ROOT_LIBS)
            strlist_add(a, &names, str_replace(a, merge->roots.items[i]->dir, "/", "."));
    strlist_sort(&names);
    return names;
}

static bool input_has(const struct merge *merge, size_t input, const struct root *root) {
    for (size_t i = 0; i < merge->files.count; i++) {
        const struct merge_file *file = file_at(merge, i);
        if (file->root == root && (file->copies[input] || !file->moves))
            return true;
    }
    return false;
}

static json_t *majors_with(const struct merge *merge, const struct root *root) {
    json_t *majors = json_array();
    for (size_t i = 0; i < merge->inputs.count; i++)
        if (input_has(merge, i, root))
            json_array_append_new(majors, json_integer(merge->inputs.items[i]->major));
    return majors;
}

/* JSON without `true`, `false` and `null` is Python too. */
static const char *settings_text(struct arena *a, const struct merge *merge,
                                 const struct root *root) {
    json_t *builds = json_object();
    for (size_t i = 0; i < merge->inputs.count; i++) {
        const struct merge_input *input = merge->inputs.items[i];
        json_object_set_new(builds, str_printf(a, "%u", input->major),
                            json_pack("{so so so}", "libraries",
                                      array_of(telling_libraries(a, input)), "dll_folders",
                                      array_of(variant_dll_dirs(a, merge, i)), "moved_libraries",
                                      array_of(input->moved_libraries)));
    }
    const char *leader = merge->result->select_by;
    json_t *settings =
        json_pack("{ss so ss si so si so}", "project", name_normalize(a, merge->name.distribution),
                  "builds", builds, "select_by", leader ? leader : "", "extras",
                  merge->result->extras.count > 0, "packages", array_of(package_names(a, merge)),
                  "file_in_variant", root->file_in_variant, "uses_file", array_of(root->uses_file));
    json_object_set_new(settings, "extras_bring_leader",
                        json_integer(extras_bring(a, merge, leader)));
    json_object_set_new(settings, "present_in", majors_with(merge, root));
    json_object_set_new(settings, "whole_folders", array_of(root->whole_folders));
    const char *text = json_dump_text(a, settings, JSON_INDENT(4));
    json_decref(settings);
    return text;
}

static struct error *add_selector(struct arena *a, struct merge *merge, const struct root *root) {
    const char *init = path_join(a, root->dir, "__init__.py"), *own = NULL;
    const char *selector = path_join(a, root->dir, SELECTOR ".py");
    const char *settings = settings_text(a, merge, root);
    if (!settings)
        return error_new(a, "a name in `%s` is not UTF-8", root->dir);
    if (map_has(&merge->files, selector))
        return error_hint(a, error_new(a, "`%s` was merged before", root->dir),
                          "merge the wheels that it was made from, all at once");
    map_put(a, &merge->sources, selector,
            str_replace(a, embedded_text("cuda_selector.py"), BLANK_SETTINGS "{}",
                        str_printf(a, BLANK_SETTINGS "%s", settings)));
    TRY(merge_source(a, merge, init, &own));
    map_put(a, &merge->sources, init, (void *)python_insert_first(a, own, activation));
    return NULL;
}

struct error *merge_add_selectors(struct arena *a, struct merge *merge) {
    const char *leader = merge->options->select_by;
    if (leader && !name_is_valid(leader))
        return error_hint(a, error_usage(a, "cannot select by `%s`", leader),
                          "name `torch`, or a package whose version starts with the CUDA major");
    if (merge->result->layout != MERGE_RELOCATING) {
        if (leader && merge->result->layout == MERGE_OVERLAY)
            report_warning("`select-by` has no effect: the wheels have `cuN` folders, among which "
                           "the project's own code chooses");
        return NULL;
    }
    struct strlist names = package_names(a, merge);
    merge->result->package = strlist_join(a, &names, ", ");
    merge->result->select_by = leader ? leader : default_leader(a, merge);
    for (size_t i = 0; i < merge->roots.count; i++)
        if (merge->roots.items[i]->kind != ROOT_LIBS)
            TRY(add_selector(a, merge, merge->roots.items[i]));
    return NULL;
}
