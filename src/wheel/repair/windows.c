/* Finds each DLL that a Windows wheel needs. One that nothing provides is added under its own name,
 * so no binary is edited. */
#include "wheel/repair/windows.h"

#include "base/path.h"
#include "base/report.h"
#include "toolchain/windows/dll_dirs.h"
#include "wheel/inspect/variants.h"

#include <string.h>

/* site-packages is `Lib/site-packages` here, one folder less deep than on Linux. */
static const char *installed_path(struct arena *a, const struct wheel *wheel, const char *member) {
    const char *path = wheel_installed_path(a, wheel, member);
    const char *script = str_after(
        str_starts(member, wheel->data_dir) ? member + strlen(wheel->data_dir) : "", "/scripts/");
    if (script)
        return path_join(a, "../../Scripts", script);
    return str_starts(path, "../../../") ? path + strlen("../") : path;
}

static struct dll *add_dll(struct arena *a, struct survey_of_dlls *all, struct dll dll) {
    return *VEC_ADD(a, &all->dlls) = arena_copy(a, &dll, sizeof dll);
}

static void list_members(struct arena *a, struct survey_of_dlls *all) {
    struct wheel_edit *edit = &all->job->edit;
    for (size_t i = 0; i < edit->wheel.zip.count; i++) {
        const char *member = edit->wheel.zip.entries[i].name;
        const char *installed = installed_path(a, &edit->wheel, member);
        map_put(a, &all->members, installed, &edit->members[i]);
        if (all->job->facts[i] && binary_is_for(all->job->facts[i], &all->platform))
            add_dll(a, all, (struct dll){member, installed, NULL, all->job->facts[i]});
    }
}

/* The nearest, so that `cu12/` and `cu13/` each keep to their own. */
static struct dll *find_in_wheel(struct arena *a, const struct survey_of_dlls *all,
                                 const struct dll *user, const char *name) {
    for (const char *dir = path_dir(a, user->installed);; dir = path_dir(a, dir)) {
        bool is_top = str_eq(dir, ".");
        struct dll *deeper = NULL;
        for (size_t i = 0; i < all->dlls.count; i++) {
            struct dll *dll = all->dlls.items[i];
            unsigned own = variant_of_path(user->installed);
            unsigned theirs = variant_of_path(dll->installed);
            if (!str_eq_nocase(path_base(dll->installed), name) || (own && theirs && own != theirs))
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
    if (os_is_windows() || os_list_dir(a, dir, &names))
        return NULL;
    for (size_t i = 0; i < names.count; i++)
        if (str_eq_nocase(names.items[i], name))
            return path_join(a, dir, names.items[i]);
    return NULL;
}

static const char *locate(struct arena *a, const struct survey_of_dlls *all, const struct dll *user,
                          const char *name, struct binary_facts *facts) {
    struct strlist dirs = dll_dirs_near(a, &all->job->options->library_dirs);
    if (user->outside_path)
        strlist_add(a, &dirs, path_dir(a, user->outside_path));
    struct strlist on_path = path_list_split(a, os_is_windows() ? os_env("PATH") : NULL);
    strlist_extend(a, &dirs, &on_path);
    bool is_plain = path_stays_inside(name) && path_base(name) == name;
    for (size_t i = 0; is_plain && i < dirs.count; i++) {
        report_detail("looking for `%s` in `%s`", name, dirs.items[i]);
        const char *path = file_in(a, dirs.items[i], name);
        if (path && !binary_read_file(a, path, 0, facts) && binary_is_for(facts, &all->platform))
            return path;
    }
    return NULL;
}

static bool is_part_of_windows(struct arena *a, const char *path) {
    const char *root = os_is_windows() ? os_env("SystemRoot") : NULL;
    return root && path_below(path, path_normalize(a, root));
}

static struct error *bundle(struct arena *a, struct survey_of_dlls *all, const struct dll *user,
                            const char *name, struct dll **out) {
    struct repair_job *job = all->job;
    struct binary_facts *facts = ARENA_NEW(a, struct binary_facts);
    const char *path = locate(a, all, user, name, facts);
    if (!path)
        return error_hint(
            a,
            error_new(a, "`%s` needs `%s`, which is neither in the wheel nor on this machine",
                      user->name, name),
            "run `warpwheel repair` with `-L` and its folder, or with `--exclude %s` if another "
            "package provides it",
            name);
    if (is_part_of_windows(a, path)) {
        report_warning("`%s` is left to Windows, as it is in `%s`", name, path_dir(a, path));
        return NULL;
    }
    const char *member = str_printf(a, "%s.libs/%s", job->edit.name.distribution, name);
    *out = add_dll(a, all, (struct dll){path, member, path, facts});
    zip_add_file(a, &job->edit.added, member, path);
    strlist_add(a, &job->result->bundled, member);
    report_status("Bundled", "%s as %s", path, member);
    return NULL;
}

static struct error *resolve(struct arena *a, struct survey_of_dlls *all, struct dll *user,
                             const char *name) {
    struct repair_job *job = all->job;
    unsigned major =
        user->facts->cuda_major ? user->facts->cuda_major : variant_of_path(user->installed);
    struct provider provider = provider_of(a, name, major ? major : job->cuda_major);
    if (provider.kind == PROVIDER_DRIVER || provider.kind == PROVIDER_PYTHON)
        return NULL;
    struct dll *dll = find_in_wheel(a, all, user, name);
    struct required_library found;
    if (!dll && required_find_library(a, &job->loader.required, &provider, name, &found)) {
        strlist_add_unique(a, &user->package_dirs, path_dir(a, found.installed));
        return NULL;
    }
    if (!dll && (repair_is_excluded(a, job, name) || repair_is_optional(a, job, user->name)))
        return NULL;
    if (!dll && provider.kind == PROVIDER_NONE)
        TRY(bundle(a, all, user, name, &dll));
    if (dll)
        *VEC_ADD(a, &user->uses) = dll;
    else if (provider.dirs.count)
        *VEC_ADD(a, &job->packages) = (struct package_need){name, provider};
    return NULL;
}

struct error *repair_windows(struct arena *a, struct repair_job *job) {
    struct survey_of_dlls all = {job, platform_of_tag(job->edit.name.platform)};
    if (all.platform.format != BINARY_PE)
        return NULL;
    list_members(a, &all);
    /* The list grows as DLLs are bundled. */
    for (size_t i = 0; i < all.dlls.count; i++) {
        struct dll *dll = all.dlls.items[i];
        for (size_t j = 0; j < dll->facts->needed.count; j++)
            TRY(resolve(a, &all, dll, dll->facts->needed.items[j]));
    }
    return repair_add_dll_hooks(a, &all);
}
