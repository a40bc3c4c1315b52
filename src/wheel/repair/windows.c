/* The repair of a Windows wheel. */

#include "base/embedded.h"
#include "base/path.h"
#include "base/report.h"
#include "base/run.h"
#include "format/pe.h"
#include "toolchain/search.h"
#include "wheel/contents.h"
#include "wheel/python_source.h"
#include "wheel/repair/internal.h"

#include <string.h>

struct dll {
    const char *name; /* for people */
    const char *installed, *outside_path;
    const struct binary_facts *facts;
    const char *old_name;   /* by which others need one that is bundled, or NULL */
    VEC(struct dll *) uses; /* those of the wheel that it needs */
    const struct dll *last_visitor;
    struct strlist package_dirs; /* where required packages have others that it needs */
    struct edited_member *own;   /* NULL for one that is bundled */
    struct map renamings;        /* of the DLLs that it needs, as `pe_rename_imports` takes them */
};

struct dll_graph {
    struct repair *repair;
    struct platform platform;
    VEC(struct dll *) dlls; /* the wheel's own, then the bundled ones */
    struct map members;     /* by where they are installed, to their `struct edited_member` */
    struct strlist needed;  /* by any of the wheel's own, which all share one process */
};

/* Which Python files of a Windows wheel must register which folders of DLLs. */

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

static struct error *read_source(struct arena *a, const struct dll_graph *all,
                                 const struct edited_member *member, const char **out) {
    char *text = NULL;
    size_t size = 0;
    TRY(zip_read(a, &all->repair->edit.wheel.zip, member->content, &text, &size));
    *out = text;
    return strlen(text) == size ? NULL : error_new(a, "`%s` is not text", member->content->name);
}

/* The `__init__.py` of an old-style namespace is overwritten by each of its distributions. */
static bool is_own_package(struct arena *a, const struct dll_graph *all, const char *init) {
    const struct edited_member *member = map_get(&all->members, init);
    const char *text = NULL;
    return member && succeeded(read_source(a, all, member, &text)) &&
           !strstr(text, "extend_path(") && !strstr(text, "declare_namespace(");
}

/* A file that runs before the binary is loaded, or NULL. Importing a module runs its innermost
 * package, while a library may be opened by any. A folder's `__init__.py` beats a module of the
 * folder's name, which gives a place to one that is in no package. */
static const char *hook_place(struct arena *a, const struct dll_graph *all, const struct dll *dll) {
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

static bool is_merged(struct arena *a, const struct dll_graph *all) {
    struct majors majors = {0};
    for (size_t i = 0; i < all->dlls.count; i++)
        majors_add(a, &majors, variant_of_path(all->dlls.items[i]->installed));
    return majors.count > 1;
}

/* `hooks` maps the installed path of a Python file to a `struct strlist` of folders. */
static void plan_hook(struct arena *a, const struct dll_graph *all, struct dll *dll,
                      struct map *hooks) {
    struct strlist dirs = {0};
    collect_dirs(a, dll, dll, &dirs);
    if (!dirs.count)
        return;
    const char *place = dll->facts->role == BINARY_LIBRARY ? hook_place(a, all, dll) : NULL;
    if (!place) {
        report_warning("`%s` needs DLLs from `%s`, and no `__init__.py` of this wheel runs first "
                       "to register that folder",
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

static struct error *scratch_file(struct arena *a, struct repair *repair, const char *member,
                                  const char **out) {
    struct digest digest = hash_bytes(member, strlen(member));
    if (!repair->scratch.path)
        TRY(scratch_dir_begin(a, NULL, &repair->scratch));
    *out = path_join(a, repair->scratch.path, digest_hex(a, &digest));
    return NULL;
}

static struct error *write_hook(struct arena *a, struct dll_graph *all, const char *place,
                                const struct strlist *dirs) {
    struct repair *repair = all->repair;
    struct edited_member *member = map_get(&all->members, place);
    const char *source = embedded_text("load_module_beside.py");
    if (member)
        TRY(read_source(a, all, member, &source));
    const char *hooked = dll_hook_insert(a, source, dirs);
    if (str_eq(hooked, source))
        return NULL;
    report_status("Registered", "the folders of DLLs in %s", place);
    if (!member) {
        zip_add_text(a, &repair->edit.added, place, hooked);
        return NULL;
    }
    TRY(scratch_file(a, repair, place, &member->replacement));
    return fs_write_text(a, member->replacement, hooked);
}

static bool is_used(const struct dll_graph *all, const struct dll *dll) {
    for (size_t i = 0; i < all->dlls.count; i++)
        for (size_t j = 0; j < all->dlls.items[i]->uses.count; j++)
            if (all->dlls.items[i]->uses.items[j] == dll)
                return true;
    return false;
}

/* Has Python code tell the loader of the folders that each module and library needs. */
static struct error *repair_add_dll_hooks(struct arena *a, struct dll_graph *all) {
    struct map hooks = {0};
    for (size_t i = 0; i < all->dlls.count; i++)
        if (all->dlls.items[i]->facts->python_modules.count || !is_used(all, all->dlls.items[i]))
            plan_hook(a, all, all->dlls.items[i], &hooks);
    for (size_t i = 0; i < hooks.count; i++)
        TRY(write_hook(a, all, hooks.items[i].key, hooks.items[i].value));
    return NULL;
}

/* Finds each DLL that a Windows wheel needs. One that nothing provides is bundled. */

/* site-packages is `Lib/site-packages` here, one folder less deep than on Linux. */
static const char *installed_path(struct arena *a, const struct wheel *wheel, const char *member) {
    const char *path = wheel_installed_path(a, wheel, member);
    const char *script = str_after(
        str_starts(member, wheel->data_dir) ? member + strlen(wheel->data_dir) : "", "/scripts/");
    if (script)
        return path_join(a, "../../Scripts", script);
    return str_starts(path, "../../../") ? path + strlen("../") : path;
}

static struct dll *add_dll(struct arena *a, struct dll_graph *all, struct dll dll) {
    return *VEC_ADD(a, &all->dlls) = arena_copy(a, &dll, sizeof dll);
}

static void list_members(struct arena *a, struct dll_graph *all) {
    struct wheel_edit *edit = &all->repair->edit;
    for (size_t i = 0; i < edit->wheel.zip.count; i++) {
        const char *member = edit->wheel.zip.entries[i].name;
        const char *installed = installed_path(a, &edit->wheel, member);
        map_put(a, &all->members, installed, &edit->members[i]);
        const struct binary_facts *facts = all->repair->facts[i];
        if (!facts || !binary_is_for(facts, &all->platform))
            continue;
        add_dll(a, all, (struct dll){member, installed, NULL, facts, .own = &edit->members[i]});
        strlist_extend_unique(a, &all->needed, &facts->needed);
    }
}

/* Finds the wheel's DLL of that name nearest to the user, so that `cu12/` and `cu13/` each keep to
 * their own. */
static struct dll *find_in_wheel(struct arena *a, const struct dll_graph *all,
                                 const struct dll *user, const char *name) {
    for (const char *dir = path_dir(a, user->installed);; dir = path_dir(a, dir)) {
        bool is_top = str_eq(dir, ".");
        struct dll *deeper = NULL;
        for (size_t i = 0; i < all->dlls.count; i++) {
            struct dll *dll = all->dlls.items[i];
            unsigned own = variant_of_path(user->installed);
            unsigned theirs = variant_of_path(dll->installed);
            bool is_named = str_eq_nocase(path_base(dll->installed), name) ||
                            (dll->old_name && str_eq_nocase(dll->old_name, name));
            if (!is_named || (own && theirs && own != theirs))
                continue;
            if (str_eq(path_dir(a, dll->installed), dir))
                return dll;
            if (!deeper && (is_top || path_below(dll->installed, dir)))
                deeper = dll;
        }
        if (deeper || is_top)
            return deeper;
    }
}

/* Names differ in case freely, also in a folder that is read on Linux. */
static const char *file_in(struct arena *a, const char *dir, const char *name) {
    struct strlist names = {0};
    if (fs_is_file(path_join(a, dir, name)))
        return path_join(a, dir, name);
    if (os_is_windows() || failed(os_list_dir(a, dir, &names)))
        return NULL;
    for (size_t i = 0; i < names.count; i++)
        if (str_eq_nocase(names.items[i], name))
            return path_join(a, dir, names.items[i]);
    return NULL;
}

static struct strlist search_dirs(struct arena *a, const struct dll_graph *all,
                                  const struct dll *user) {
    struct strlist dirs = dll_dirs_near(a, &all->repair->options->library_dirs);
    if (user->outside_path)
        strlist_add(a, &dirs, path_dir(a, user->outside_path));
    /* The build's toolset, or a developer prompt, names the runtime that goes with the compiler. */
    const char *redist = os_env("VCToolsRedistDir");
    struct strlist runtimes =
        redist ? fs_glob(a, path_from_native(a, redist), "*/Microsoft.VC*") : (struct strlist){0};
    for (size_t i = 0; i < runtimes.count; i++)
        strlist_add(a, &dirs, path_join(a, path_from_native(a, redist), runtimes.items[i]));
    struct strlist on_path = path_list_split(a, os_is_windows() ? os_env("PATH") : NULL);
    strlist_extend(a, &dirs, &on_path);
    return dirs;
}

/* Passes over a file that is from a linker before `oldest`. */
static const char *locate(struct arena *a, const struct dll_graph *all, const struct dll *user,
                          const char *name, unsigned oldest, struct binary_facts *facts) {
    struct strlist dirs = search_dirs(a, all, user);
    bool is_plain = path_stays_inside(name) && path_base(name) == name;
    for (size_t i = 0; is_plain && i < dirs.count; i++) {
        report_detail("looking for `%s` in `%s`", name, dirs.items[i]);
        const char *path = file_in(a, dirs.items[i], name);
        if (path && succeeded(binary_read_file(a, path, 0, facts)) &&
            binary_is_for(facts, &all->platform) && facts->pe_linker >= oldest)
            return path;
    }
    return NULL;
}

/* It gets a name of its own, because a process loads one DLL of each name. */
static struct error *add_bundled(struct arena *a, struct dll_graph *all, const struct dll *user,
                                 const char *path, const char *name,
                                 const struct binary_facts *facts, struct dll **out) {
    struct digest digest;
    TRY(hash_file(a, path, &digest));
    const char *unique = str_printf(a, "%s-%.8s%s", path_stem(a, name), digest_hex(a, &digest),
                                    path_extension(name));
    *out = find_in_wheel(a, all, user, unique);
    if (*out)
        return NULL;
    const char *member = str_printf(a, "%s.libs/%s", all->repair->edit.name.distribution, unique);
    strlist_add(a, &all->repair->result->bundled, member);
    report_status("Bundled", "%s as %s", path, member);
    *out = add_dll(a, all, (struct dll){path, member, path, facts});
    return NULL;
}

static void add_use(struct arena *a, struct dll *user, const char *name, struct dll *dll) {
    *VEC_ADD(a, &user->uses) = dll;
    if (!str_eq_nocase(path_base(dll->installed), name))
        map_put(a, &user->renamings, str_lower(a, name), (void *)path_base(dll->installed));
}

static bool is_part_of_windows(struct arena *a, const char *path) {
    const char *root = os_is_windows() ? os_env("SystemRoot") : NULL;
    return root && path_below(path, path_normalize(a, root));
}

static struct error *bundle(struct arena *a, struct dll_graph *all, const struct dll *user,
                            const char *name, struct dll **out) {
    struct binary_facts *facts = ARENA_NEW(a, struct binary_facts);
    const char *path = locate(a, all, user, name, 0, facts);
    if (!path)
        return error_hint(
            a,
            error_new(a, "`%s` needs `%s`, which is neither in the wheel nor on this machine",
                      user->name, name),
            "run `warpwheel repair` with `-L` and its folder, or with `--exclude %s` if another "
            "package provides it",
            name);
    if (is_part_of_windows(a, path)) {
        report_warning("`%s` is left to Windows and not bundled, as it is in `%s`", name,
                       path_dir(a, path));
        return NULL;
    }
    TRY(add_bundled(a, all, user, path, name, facts, out));
    (*out)->old_name = name;
    return NULL;
}

static struct error *resolve(struct arena *a, struct dll_graph *all, struct dll *user,
                             const char *name) {
    struct repair *repair = all->repair;
    unsigned major =
        user->facts->cuda_major ? user->facts->cuda_major : variant_of_path(user->installed);
    struct provider provider =
        provider_beside(a, name, major ? major : repair->cuda_major, &all->needed);
    if (provider.kind == PROVIDER_DRIVER || provider.kind == PROVIDER_PYTHON)
        return NULL;
    struct dll *dll = find_in_wheel(a, all, user, name);
    struct required_library found;
    if (!dll && required_find_library(a, &repair->loader.required, &provider, name, &found)) {
        strlist_add_unique(a, &user->package_dirs, path_dir(a, found.installed));
        return NULL;
    }
    if (!dll && (repair_is_excluded(a, repair, name) || repair_is_optional(a, repair, user->name)))
        return NULL;
    if (!dll && provider.kind == PROVIDER_DEVELOPER)
        return error_hint(a,
                          error_new(a, "`%s` needs `%s`, which comes only with a developer's tools",
                                    user->name, name),
                          DEVELOPER_DLL_FIX);
    if (!dll && provider.kind == PROVIDER_TORCH)
        strlist_extend_unique(a, &user->package_dirs, &provider.dirs);
    if (!dll && provider.kind == PROVIDER_NONE)
        TRY(bundle(a, all, user, name, &dll));
    if (dll)
        add_use(a, user, name, dll);
    else if (provider.dirs.count)
        *VEC_ADD(a, &repair->packages) = (struct package_need){name, provider};
    return NULL;
}

/* Bundles Microsoft's C++ runtime, as code crashes on one that is older than its compiler. */

/* `search` is a mark for those that were visited. */
static bool reaches(struct dll *from, const struct dll *to, const struct dll *search) {
    if (from == to)
        return true;
    if (from->last_visitor == search)
        return false;
    from->last_visitor = search;
    for (size_t i = 0; i < from->uses.count; i++)
        if (reaches(from->uses.items[i], to, search))
            return true;
    return false;
}

/* Only an import registers the folder of bundled DLLs, so a program could not find them. */
static bool is_loaded_only_by_imports(struct arena *a, const struct dll_graph *all,
                                      const struct dll *dll) {
    bool is_imported = false;
    for (size_t i = 0; i < all->dlls.count; i++) {
        struct dll *root = all->dlls.items[i];
        bool is_program = root->facts->role == BINARY_PROGRAM;
        if (!(is_program || root->facts->python_modules.count) ||
            !reaches(root, dll, ARENA_NEW(a, struct dll)))
            continue;
        if (is_program)
            return false;
        is_imported = true;
    }
    return is_imported;
}

static bool links_torch(struct arena *a, const struct dll_graph *all) {
    for (size_t i = 0; i < all->needed.count; i++)
        if (provider_of(a, all->needed.items[i], 0).kind == PROVIDER_TORCH)
            return true;
    return false;
}

/* Toolsets 14.40 to 14.49 share one runtime, and so on. Other linkers have other majors. */
static unsigned oldest_runtime(const struct dll_graph *all) {
    unsigned newest = 0;
    for (size_t i = 0; i < all->dlls.count; i++) {
        unsigned linker = all->dlls.items[i]->facts->pe_linker;
        newest = linker / 100 == 14 && linker > newest ? linker : newest;
    }
    return newest / 10 * 10;
}

static struct error *bundle_runtime_dll(struct arena *a, struct dll_graph *all, struct dll *user,
                                        const char *name) {
    struct binary_facts *facts = ARENA_NEW(a, struct binary_facts);
    const char *path = locate(a, all, user, name, oldest_runtime(all), facts);
    if (!path) {
        report_warning("`%s` needs `%s`, and none was found that is as new as its linker, so users "
                       "must install the Visual C++ Redistributable; `-L` names a folder with it",
                       user->name, name);
        return NULL;
    }
    struct dll *dll = NULL;
    TRY(add_bundled(a, all, user, path, name, facts, &dll));
    add_use(a, user, name, dll);
    return NULL;
}

static struct error *bundle_runtime(struct arena *a, struct dll_graph *all, struct dll *user) {
    struct repair *repair = all->repair;
    for (size_t i = 0; i < user->facts->needed.count; i++) {
        const char *name = str_lower(a, user->facts->needed.items[i]);
        if (provider_of(a, name, 0).kind == PROVIDER_REDISTRIBUTABLE &&
            !find_in_wheel(a, all, user, name) && !repair_is_excluded(a, repair, name) &&
            !repair_is_optional(a, repair, user->name) && is_loaded_only_by_imports(a, all, user))
            TRY(bundle_runtime_dll(a, all, user, name));
    }
    return NULL;
}

static struct error *write_renamed(struct arena *a, const struct repair *repair,
                                   const struct dll *dll, const char *path) {
    struct strbuf image = {0};
    TRY(dll->own ? zip_read(a, &repair->edit.wheel.zip, dll->own->content, &image.data, &image.size)
                 : fs_read(a, dll->outside_path, &image.data, &image.size));
    image.capacity = image.size + 1;
    TRY(pe_rename_imports(a, &image, &dll->renamings));
    return fs_write_unflushed(a, path, image.data, image.size);
}

/* Puts a DLL into the wheel, if it is bundled or edited. */
static struct error *store(struct arena *a, struct repair *repair, const struct dll *dll) {
    const char *path = dll->outside_path;
    if (dll->renamings.count) {
        struct arena scratch = {0};
        TRY(scratch_file(a, repair, dll->installed, &path));
        struct error *err = error_copy(a, write_renamed(&scratch, repair, dll, path));
        arena_free(&scratch);
        TRY(error_wrap(a, err, "cannot edit `%s`", dll->name));
    }
    if (!dll->own) {
        zip_add_file(a, &repair->edit.added, dll->installed, path);
    } else if (path) {
        dll->own->replacement = path;
        strlist_add(a, &repair->result->edited, dll->name);
    }
    return NULL;
}

struct error *repair_windows(struct arena *a, struct repair *repair) {
    struct dll_graph all = {repair, platform_of_tag(repair->edit.name.platform)};
    if (all.platform.format != BINARY_PE)
        return NULL;
    list_members(a, &all);
    /* The list grows as DLLs are bundled. */
    for (size_t i = 0; i < all.dlls.count; i++) {
        struct dll *dll = all.dlls.items[i];
        for (size_t j = 0; j < dll->facts->needed.count; j++)
            TRY(resolve(a, &all, dll, dll->facts->needed.items[j]));
    }
    /* torch loads the system's runtime, and C++ objects pass between it and the wheel. */
    bool shares_runtime = links_torch(a, &all);
    for (size_t i = 0; !shares_runtime && i < all.dlls.count; i++)
        TRY(bundle_runtime(a, &all, all.dlls.items[i]));
    for (size_t i = 0; i < all.dlls.count; i++)
        TRY(store(a, repair, all.dlls.items[i]));
    return repair_add_dll_hooks(a, &all);
}
