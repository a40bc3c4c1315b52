/* Which files stay where they are, and which move into a `cuN/` folder. */
#include "base/path.h"
#include "base/report.h"
#include "project/requirement.h"
#include "wheel/merge/internal.h"

#include <string.h>

const char *file_in_root(struct arena *a, const struct merge_file *file) {
    if (file->root->kind == ROOT_MODULE)
        return str_printf(a, "__init__%s", file->installed + strlen(file->root->dir));
    return path_below(file->installed, file->root->dir);
}

const char *file_variant_place(struct arena *a, const struct merge_file *file, unsigned major) {
    return str_printf(a, "%s/cu%u/%s", file->root->dir, major, file_in_root(a, file));
}

const char *file_place(struct arena *a, const struct merge_file *file, unsigned major) {
    return file->moves ? file_variant_place(a, file, major) : file->installed;
}

static struct root *add_root(struct arena *a, struct merge *merge, enum root_kind kind,
                             const char *dir) {
    for (size_t i = 0; i < merge->roots.count; i++)
        if (str_eq(merge->roots.items[i]->dir, dir))
            return merge->roots.items[i];
    struct root *root = *VEC_ADD(a, &merge->roots) = ARENA_NEW(a, struct root);
    *root = (struct root){kind, dir};
    return root;
}

/* `pkg/_C` for `pkg/_C.cpython-312-x86_64-linux-gnu.so`; NULL unless `import` can load it. */
static const char *module_path(struct arena *a, const struct merge_file *file) {
    const char *name = path_base(file->installed), *suffix = strchr(name, '.');
    if (!suffix)
        return NULL;
    const char *stem = str_slice(a, name, (size_t)(suffix - name));
    bool is_module = str_eq(suffix, ".py") || str_ends(suffix, ".pyd") ||
                     (file_is_extension(file) && str_ends(suffix, ".so"));
    const char *path = str_slice(a, file->installed, (size_t)(suffix - file->installed));
    return is_module && name_is_dotted_identifier(stem) && !strchr(path, '.') ? path : NULL;
}

bool file_declares_namespace(struct arena *a, const struct merge_file *file) {
    enum { LARGEST_DECLARATION = 2048 };
    const char *text = NULL;
    return file->newest->entry->size < LARGEST_DECLARATION &&
           succeeded(copy_text(a, file->newest, &text)) &&
           (strstr(text, "extend_path(") || strstr(text, "declare_namespace("));
}

/* Windows `repair` puts `NAME/__init__.py` beside a lone `NAME.pyd`, to load it. */
static void drop_loader_of(struct arena *a, const struct merge *merge, const char *module) {
    struct merge_file *loader = map_get(&merge->files, path_join(a, module, "__init__.py"));
    if (loader && loader->newest->had_dll_hook)
        loader->is_dropped = true;
}

static struct map find_packages(struct arena *a, const struct merge *merge) {
    struct map packages = {0};
    for (size_t i = 0; i < merge->files.count; i++) {
        const struct merge_file *file = file_at(merge, i);
        const char *module = module_path(a, file);
        if (module && str_ends(module, "/__init__") && !file_declares_namespace(a, file))
            map_add(a, &packages, path_dir(a, module));
    }
    return packages;
}

static const char *outermost_package(struct arena *a, const struct map *packages,
                                     const char *path) {
    for (const char *slash = path; (slash = strchr(slash, '/')); slash++)
        if (map_find(packages, path, (size_t)(slash - path)))
            return str_slice(a, path, (size_t)(slash - path));
    return NULL;
}

/* The names of the wheel's binaries, in lower case; none unless a library among them differs. */
static struct map unsettled_libraries(struct arena *a, const struct merge *merge) {
    struct map names = {0};
    bool differ = false;
    for (size_t i = 0; i < merge->files.count; i++) {
        const struct merge_file *file = file_at(merge, i);
        if (!file->newest->facts)
            continue;
        map_add(a, &names, str_lower(a, path_base(file->installed)));
        differ |= file->conflicts && !file->newest->facts->python_modules.count;
    }
    return differ ? names : (struct map){0};
}

static bool needs_any(struct arena *a, const struct merge_file *file, const struct map *libraries) {
    const struct binary_facts *facts = file->newest->facts;
    for (size_t i = 0; facts && i < facts->needed.count; i++)
        if (map_has(libraries, str_lower(a, facts->needed.items[i])))
            return true;
    return false;
}

static void find_roots(struct arena *a, struct merge *merge) {
    struct map packages = find_packages(a, merge), libraries = unsettled_libraries(a, merge);
    for (size_t i = 0; i < merge->files.count; i++) {
        struct merge_file *file = file_at(merge, i);
        if (file->is_dropped || !(file_differs(file) || needs_any(a, file, &libraries)))
            continue;
        const char *package = outermost_package(a, &packages, file->installed);
        const char *module = module_path(a, file);
        if (package) {
            add_root(a, merge, ROOT_PACKAGE, package);
        } else if (module && !str_ends(module, "/__init__") &&
                   (file->conflicts || file->newest->facts)) {
            file->root = add_root(a, merge, ROOT_MODULE, module);
            drop_loader_of(a, merge, module);
        }
    }
}

static struct error *use_named_package(struct arena *a, struct merge *merge) {
    const char *name = str_replace(a, merge->options->package, "/", ".");
    const char *dir = str_replace(a, name, ".", "/");
    if (!name_is_dotted_identifier(name))
        return error_usage(a, "`%s` is not the name of a package", merge->options->package);
    for (size_t i = 0; i < merge->files.count; i++) {
        struct merge_file *file = file_at(merge, i);
        if (str_eq(module_path(a, file), dir)) {
            file->root = add_root(a, merge, ROOT_MODULE, dir);
            drop_loader_of(a, merge, dir);
        }
    }
    for (size_t i = 0; !merge->roots.count && i < merge->files.count; i++)
        if (path_below(file_at(merge, i)->installed, dir))
            add_root(a, merge, ROOT_PACKAGE, dir);
    if (merge->roots.count)
        return NULL;
    struct map packages = find_packages(a, merge);
    struct error *err = error_usage(a, "the wheels have no package `%s`", name);
    return packages.count ? error_hint(a, err, "one that they have is `%s`",
                                       str_replace(a, packages.items[0].key, "/", "."))
                          : err;
}

/* A module's root takes all its forms, such as the source that one build has in place of a binary.
 */
static bool belongs_to(struct arena *a, const struct merge_file *file, const struct root *root) {
    if (root->kind == ROOT_MODULE)
        return str_eq(module_path(a, file), root->dir);
    return root->kind == ROOT_PACKAGE && path_below(file->installed, root->dir);
}

static void assign_root(struct arena *a, struct merge *merge, struct merge_file *file) {
    for (size_t i = 0; !file->root && i < merge->roots.count; i++)
        if (belongs_to(a, file, merge->roots.items[i]))
            file->root = merge->roots.items[i];
    size_t libs = libs_folder_size(file->installed);
    if (!file->root && libs && !variant_of_path(file->installed))
        file->root = add_root(a, merge, ROOT_LIBS, str_slice(a, file->installed, libs));
}

/* A pattern stands for what it matches and all below that. `used` gets the ones that did match. */
static bool is_named(struct arena *a, const struct strlist *patterns, const struct merge_file *file,
                     struct strlist *used) {
    bool found = false;
    for (size_t i = 0; i < patterns->count; i++) {
        const char *pattern = path_normalize(a, patterns->items[i]), *name = file_in_root(a, file);
        if (path_matches(pattern, name) || path_matches(path_join(a, pattern, "**"), name)) {
            strlist_add_unique(a, used, patterns->items[i]);
            found = true;
        }
    }
    return found;
}

static void warn_of_unused(const struct strlist *patterns, const struct strlist *used,
                           const char *verb) {
    for (size_t i = 0; i < patterns->count; i++)
        if (!strlist_has(used, patterns->items[i]))
            report_warning("there is no `%s` in the package to %s", patterns->items[i], verb);
}

/* `import` would take a compiled `__init__` in place of the selector's. */
static void move_compiled_init(struct arena *a, const struct merge *merge,
                               struct merge_file *file) {
    const char *init = path_join(a, file->root->dir, "__init__");
    if (!file->newest->facts || !str_eq(module_path(a, file), init))
        return;
    struct merge_file *source = map_get(&merge->files, str_printf(a, "%s.py", init));
    file->moves = true;
    if (source)
        source->moves = true;
}

static struct error *decide_moves(struct arena *a, struct merge *merge) {
    const struct merge_options *options = merge->options;
    struct strlist used = {0};
    for (size_t i = 0; i < merge->files.count; i++) {
        struct merge_file *file = file_at(merge, i);
        assign_root(a, merge, file);
        if (!file->root)
            continue;
        /* Bundled libraries mostly have a hash in their names, and then need not be parted. */
        file->moves = file->root->kind != ROOT_LIBS || file->conflicts;
        if (file->root->kind != ROOT_PACKAGE)
            continue;
        file->is_kept = is_named(a, &options->keep, file, &used);
        bool is_asked = is_named(a, &options->move, file, &used);
        file->moves = !file->is_kept && (is_asked || file_differs(file));
        if (file->is_kept && file->conflicts)
            return error_hint(a, difference_in_file(a, merge, file, NULL),
                              "a file that `keep` names must be the same in all the wheels; leave "
                              "it out of `keep` to give each build its own");
    }
    for (size_t i = 0; i < merge->files.count; i++)
        if (file_at(merge, i)->root && file_at(merge, i)->root->kind == ROOT_PACKAGE)
            move_compiled_init(a, merge, file_at(merge, i));
    if (merge->result->layout == MERGE_RELOCATING) {
        warn_of_unused(&options->keep, &used, "keep");
        warn_of_unused(&options->move, &used, "move");
    }
    return NULL;
}

/* Notes on how one input was made, such as a list of its bundled libraries. */
static bool describes_build(struct arena *a, const struct merge *merge, const char *installed) {
    const char *name = path_below(installed, wheel_dist_info(a, &merge->name));
    return name && (str_starts(name, "sboms/") || str_eq(name, "DELVEWHEEL") ||
                    str_eq(name, "direct_url.json"));
}

static struct error *refuse_conflicts(struct arena *a, struct merge *merge) {
    const struct merge_file *first = NULL;
    struct strlist others = {0};
    for (size_t i = 0; i < merge->files.count; i++) {
        struct merge_file *file = file_at(merge, i);
        if (!file->conflicts || file->moves || file->is_dropped)
            continue;
        if (describes_build(a, merge, file->installed)) {
            file->root = add_root(a, merge, ROOT_LIBS, path_dir(a, file->installed));
            file->moves = true;
        } else if (first) {
            strlist_add(a, &others, file->member);
        } else {
            first = file;
        }
    }
    if (!first)
        return NULL;
    bool has_folders = merge->inputs.items[0]->has_variant_folder;
    return error_hint(a, difference_in_file(a, merge, first, &others),
                      has_folders
                          ? "outside the `cuN` folders, a file must be the same in all the wheels"
                          : "only the files of a package can differ; `--package` names one "
                            "that has no `__init__.py`");
}

/* Nothing may lie where a selector looks for the variants. */
static struct error *expect_room(struct arena *a, const struct merge *merge,
                                 const struct root *root) {
    for (size_t i = 0; i < merge->files.count; i++) {
        const struct merge_file *file = file_at(merge, i);
        const char *below = file->is_dropped ? NULL : path_below(file->installed, root->dir);
        if (below && root->kind == ROOT_MODULE)
            return error_new(a, "`%s` is both a module and a folder", root->dir);
        for (size_t k = 0; below && k < merge->inputs.count; k++)
            if (path_below(below, str_printf(a, "cu%u", merge->inputs.items[k]->major)))
                return error_hint(
                    a,
                    error_new(
                        a, "`%s` has `%s`, but not every wheel has its binaries in a `cuN` folder",
                        file->newest->input->path, file->installed),
                    "build all of them with such a folder, or all without");
    }
    return NULL;
}

static enum merge_layout layout_of(struct arena *a, const struct merge *merge) {
    bool have_folders = true, differ = false;
    for (size_t i = 0; i < merge->inputs.count; i++)
        have_folders &= merge->inputs.items[i]->has_variant_folder;
    const char *dist_info = wheel_dist_info(a, &merge->name);
    for (size_t i = 0; i < merge->files.count; i++)
        differ |=
            file_differs(file_at(merge, i)) && !path_below(file_at(merge, i)->installed, dist_info);
    return !differ ? MERGE_IDENTICAL : have_folders ? MERGE_OVERLAY : MERGE_RELOCATING;
}

struct error *merge_choose_layout(struct arena *a, struct merge *merge) {
    enum merge_layout *layout = &merge->result->layout;
    *layout = layout_of(a, merge);
    if (*layout == MERGE_RELOCATING && merge->options->package)
        TRY(use_named_package(a, merge));
    else if (*layout == MERGE_RELOCATING)
        find_roots(a, merge);
    for (size_t i = 0; i < merge->roots.count; i++)
        TRY(expect_room(a, merge, merge->roots.items[i]));
    /* Wheels that only add files to each other, outside any package, leave nothing to select. */
    if (*layout == MERGE_RELOCATING && !merge->roots.count)
        *layout = MERGE_OVERLAY;
    TRY(decide_moves(a, merge));
    return refuse_conflicts(a, merge);
}
