/* Which Python files of a Windows wheel must register which folders of DLLs. */
#include "base/embedded.h"
#include "base/path.h"
#include "base/report.h"
#include "wheel/dll_hook.h"
#include "wheel/inspect/variants.h"
#include "wheel/repair/windows.h"

#include <string.h>

/* The loader looks beside the binary that Python asks for, and nowhere else unasked. */
static void collect_dirs(struct arena *a, const struct dll *root, struct dll *dll,
                         struct strlist *dirs) {
    if (dll->last_visitor == root)
        return;
    dll->last_visitor = root;
    const char *dir = path_dir(a, dll->installed);
    if (!str_eq(dir, path_dir(a, root->installed)))
        strlist_add_unique(a, dirs, dir);
    dll_hook_add_providers(a, &dll->facts->needed, dirs);
    strlist_extend_unique(a, dirs, &dll->package_dirs);
    for (size_t i = 0; i < dll->uses.count; i++)
        collect_dirs(a, root, dll->uses.items[i], dirs);
}

static struct error *read_source(struct arena *a, const struct survey_of_dlls *all,
                                 const struct edited_member *member, const char **out) {
    char *text = NULL;
    size_t size = 0;
    TRY(zip_read(a, &all->job->edit.wheel.zip, member->content, &text, &size));
    *out = text;
    return strlen(text) == size ? NULL : error_new(a, "`%s` is not text", member->content->name);
}

/* The `__init__.py` of an old-style namespace is overwritten by each of its distributions. */
static bool is_own_package(struct arena *a, const struct survey_of_dlls *all, const char *init) {
    const struct edited_member *member = map_get(&all->members, init);
    const char *text = NULL;
    return member && !read_source(a, all, member, &text) && !strstr(text, "extend_path(") &&
           !strstr(text, "declare_namespace(");
}

/* A file that runs before the binary is loaded, or NULL. Importing a module runs its innermost
 * package, while a library may be opened by any. A folder's `__init__.py` beats a module of the
 * folder's name, which gives a place to one that is in no package. */
static const char *hook_place(struct arena *a, const struct survey_of_dlls *all,
                              const struct dll *dll) {
    const char *file = path_base(dll->installed), *place = NULL;
    const char *stem = str_slice(a, file, strcspn(file, "."));
    bool is_module = strlist_has(&dll->facts->python_modules, stem);
    for (const char *dir = path_dir(a, dll->installed); !str_eq(dir, "."); dir = path_dir(a, dir))
        if (!(place && is_module) && is_own_package(a, all, path_join(a, dir, "__init__.py")))
            place = path_join(a, dir, "__init__.py");
    if (place || !is_module)
        return place;
    return path_normalize(a, str_printf(a, "%s/%s/__init__.py", path_dir(a, dll->installed), stem));
}

static bool is_merged(struct arena *a, const struct survey_of_dlls *all) {
    struct majors majors = {0};
    for (size_t i = 0; i < all->dlls.count; i++)
        majors_add(a, &majors, variant_of_path(all->dlls.items[i]->installed));
    return majors.count > 1;
}

/* `hooks` maps the installed path of a Python file to a `struct strlist` of folders. */
static void plan_hook(struct arena *a, const struct survey_of_dlls *all, struct dll *dll,
                      struct map *hooks) {
    struct strlist dirs = {0};
    collect_dirs(a, dll, dll, &dirs);
    if (!dirs.count)
        return;
    const char *place = dll->facts->role == BINARY_LIBRARY ? hook_place(a, all, dll) : NULL;
    if (!place) {
        report_warning("`%s` needs DLLs from `%s`, and no import of this wheel can tell it so",
                       dll->name, dirs.items[0]);
        return;
    }
    /* A variant's folders are named only once it is chosen, by the code that `merge` wrote. */
    struct strlist shared = {0};
    for (size_t i = 0; i < dirs.count; i++)
        if (!variant_of_path(dirs.items[i]) || variant_of_path(place) || !is_merged(a, all))
            strlist_add(a, &shared, dirs.items[i]);
    if (!shared.count)
        return;
    struct map_entry *hook = map_insert(a, hooks, place, strlen(place));
    if (!hook->value)
        hook->value = ARENA_NEW(a, struct strlist);
    strlist_extend(a, hook->value, &shared);
}

static struct error *write_hook(struct arena *a, struct survey_of_dlls *all, const char *place,
                                const struct strlist *dirs) {
    struct repair_job *job = all->job;
    struct edited_member *member = map_get(&all->members, place);
    const char *source = embedded_text("load_module_beside.py");
    if (member)
        TRY(read_source(a, all, member, &source));
    const char *hooked = dll_hook_insert(a, source, dirs);
    if (str_eq(hooked, source))
        return NULL;
    report_status("Registered", "the folders of DLLs in %s", place);
    if (!member) {
        zip_add_text(a, &job->edit.added, place, hooked);
        return NULL;
    }
    if (!job->scratch.path)
        TRY(scratch_dir_begin(a, NULL, &job->scratch));
    member->replacement = str_printf(a, "%s/%td.py", job->scratch.path, member - job->edit.members);
    return fs_write_text(a, member->replacement, hooked);
}

static bool is_used(const struct survey_of_dlls *all, const struct dll *dll) {
    for (size_t i = 0; i < all->dlls.count; i++)
        for (size_t j = 0; j < all->dlls.items[i]->uses.count; j++)
            if (all->dlls.items[i]->uses.items[j] == dll)
                return true;
    return false;
}

struct error *repair_add_dll_hooks(struct arena *a, struct survey_of_dlls *all) {
    struct map hooks = {0};
    for (size_t i = 0; i < all->dlls.count; i++)
        if (all->dlls.items[i]->facts->python_modules.count || !is_used(all, all->dlls.items[i]))
            plan_hook(a, all, all->dlls.items[i], &hooks);
    for (size_t i = 0; i < hooks.count; i++)
        TRY(write_hook(a, all, hooks.items[i].key, hooks.items[i].value));
    return NULL;
}
