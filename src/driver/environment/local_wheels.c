#include "driver/environment/environment.h"

#include "base/fs.h"
#include "base/path.h"
#include "base/report.h"
#include "engine/memo.h"
#include "project/headers.h"
#include "project/requirement.h"
#include "wheel/wheel.h"

/* A folder of links may hold gigabytes of torch. Wheels above this size go by their times. */
#define LARGEST_HASHED ((uint64_t)64 << 20)

static void add_if_suitable(struct arena *a, struct local_wheel wheel, const struct python *python,
                            struct local_wheels *wheels) {
    struct wheel_name name;
    if (failed(wheel_name_parse(a, wheel.path, &name)) ||
        !version_parse(a, name.version, &wheel.version) || !wheel_suits_abi(a, &name, python) ||
        !wheel_suits_machine(a, &name, python))
        return;
    wheel.name = name_normalize(a, name.distribution);
    wheel.url = wheel.url ? wheel.url : file_url(a, wheel.path);
    *VEC_ADD(a, wheels) = wheel;
}

static void add_link(struct arena *a, const char *link, const char *project_dir,
                     const struct python *python, struct local_wheels *wheels) {
    if (is_url(link)) {
        strlist_add_unique(a, &wheels->find_links, link);
        return;
    }
    const char *dir = path_normalize(a, path_join(a, project_dir, link));
    if (!fs_exists(dir)) {
        report_warning("`find-links` names `%s`, which does not exist", dir);
        return;
    }
    strlist_add_unique(a, &wheels->find_links, dir);
    struct strlist names = fs_glob(a, dir, "*.whl");
    for (size_t i = 0; i < names.count; i++)
        add_if_suitable(a, (struct local_wheel){path_join(a, dir, names.items[i])}, python, wheels);
}

struct error *local_wheels_gather(struct arena *a, const struct build_request *request,
                                  const char *project_dir, const struct python *python,
                                  struct local_wheels *out) {
    *out = (struct local_wheels){0};
    for (size_t i = 0; i < request->fresh_wheels.count; i++) {
        const char *path = fs_absolute(a, request->fresh_wheels.items[i]);
        if (!fs_is_file(path))
            return error_hint(a, error_new(a, "the wheel `%s` is gone", path),
                              "something removed it during the build; run the command again");
        add_if_suitable(a, (struct local_wheel){path, .is_fresh = true}, python, out);
    }
    for (size_t i = 0; i < request->find_links.count; i++)
        add_link(a, request->find_links.items[i], project_dir, python, out);
    return NULL;
}

void local_wheels_add_named(struct arena *a, const struct strlist *requirements,
                            const struct python *python, struct local_wheels *wheels) {
    for (size_t i = 0; i < requirements->count; i++) {
        struct requirement named;
        if (failed(requirement_parse(a, requirements->items[i], &named)) || !named.url)
            continue;
        const char *path = file_url_path(a, named.url);
        if (path && fs_is_file(path))
            add_if_suitable(a, (struct local_wheel){path, named.url, .is_fresh = true}, python,
                            wheels);
    }
}

bool local_wheels_have(struct arena *a, const struct local_wheels *wheels, const char *name) {
    name = name_normalize(a, name);
    for (size_t i = 0; i < wheels->count; i++)
        if (str_eq(wheels->items[i].name, name))
            return true;
    return false;
}

struct error *wheel_header_values(struct arena *a, const char *path, const char *header,
                                  struct strlist *out) {
    struct wheel wheel = {0};
    struct error *err = wheel_open(a, path, &wheel);
    if (!err && wheel.metadata_text) {
        struct headers headers = headers_parse(a, wheel.metadata_text);
        *out = headers_get_all(a, &headers, header);
    }
    wheel_close(&wheel);
    return err;
}

/* The requirements that have come up so far, and apply. */
struct demands {
    VEC_FIELDS(struct requirement);
    struct map texts, markers;
};

static struct error *demand(struct arena *a, struct demands *demands, const char *text,
                            const struct strlist *extras) {
    struct requirement requirement = {0};
    TRY(requirement_parse(a, text, &requirement));
    bool applies = false;
    for (size_t i = 0; i <= extras->count; i++) {
        const char *extra = i < extras->count ? extras->items[i] : "";
        map_put(a, &demands->markers, "extra", str_dup(a, extra));
        applies |= marker_holds(a, requirement.marker, &demands->markers);
    }
    requirement.name = name_normalize(a, requirement.name);
    if (applies && map_add(a, &demands->texts, text))
        *VEC_ADD(a, demands) = requirement;
    return NULL;
}

static bool meets_all(struct arena *a, const struct local_wheel *wheel,
                      const struct demands *demands) {
    for (size_t i = 0; i < demands->count; i++) {
        const struct requirement *wanted = &demands->items[i];
        if (str_eq(wanted->name, wheel->name) &&
            ((wanted->url && !str_eq(wanted->url, wheel->url)) ||
             !specifiers_allow(a, &wanted->specifiers, version_text(a, &wheel->version))))
            return false;
    }
    return true;
}

static bool is_better(const struct local_wheel *wheel, const struct local_wheel *best) {
    if (wheel->is_fresh != best->is_fresh)
        return wheel->is_fresh;
    return version_compare(&wheel->version, &best->version) > 0;
}

static const struct local_wheel *best_named(struct arena *a, const struct local_wheels *wheels,
                                            const struct demands *demands, const char *name) {
    const struct local_wheel *best = NULL;
    for (size_t i = 0; i < wheels->count; i++) {
        const struct local_wheel *wheel = &wheels->items[i];
        if (str_eq(wheel->name, name) && meets_all(a, wheel, demands) &&
            (!best || is_better(wheel, best)))
            best = wheel;
    }
    return best;
}

static struct error *follow(struct arena *a, const struct local_wheel *wheel, struct strlist extras,
                            struct demands *demands) {
    struct strlist requirements = {0};
    TRY(wheel_header_values(a, wheel->path, "Requires-Dist", &requirements));
    for (size_t i = 0; i < requirements.count; i++)
        TRY(error_wrap(a, demand(a, demands, requirements.items[i], &extras),
                       "`%s` has a bad requirement", wheel->path));
    return NULL;
}

static const char *pin_of(struct arena *a, const struct local_wheel *wheel) {
    return str_printf(a, "%s @ %s", wheel->name, wheel->url);
}

struct error *local_wheels_choose(struct arena *a, const struct local_wheels *wheels,
                                  const struct python *python, const struct strlist *requirements,
                                  struct local_wheels *chosen) {
    struct demands demands = {.markers = marker_environment(a, release_text(a, python->version))};
    for (size_t i = 0; i < requirements->count; i++)
        TRY(demand(a, &demands, requirements->items[i], &(struct strlist){0}));
    /* The list grows on the way, and a later demand can rule out an earlier choice. */
    for (size_t i = 0; i < demands.count; i++) {
        const struct local_wheel *wheel = best_named(a, wheels, &demands, demands.items[i].name);
        if (wheel)
            TRY(follow(a, wheel, demands.items[i].extras, &demands));
    }
    for (size_t i = 0; i < demands.count; i++) {
        const struct local_wheel *wheel = best_named(a, wheels, &demands, demands.items[i].name);
        if (wheel && !local_wheels_have(a, chosen, wheel->name))
            *VEC_ADD(a, chosen) = *wheel;
    }
    return NULL;
}

struct strlist local_wheels_pins(struct arena *a, const struct local_wheels *chosen) {
    struct strlist pins = {0};
    for (size_t i = 0; i < chosen->count; i++)
        if (chosen->items[i].is_fresh)
            strlist_add(a, &pins, pin_of(a, &chosen->items[i]));
    return pins;
}

struct strlist local_wheels_replacing(struct arena *a, const struct local_wheels *chosen,
                                      const struct strlist *below) {
    struct strlist pins = {0};
    for (size_t i = 0; i < chosen->count; i++) {
        const struct local_wheel *wheel = &chosen->items[i];
        for (size_t j = 0; j < below->count && !str_eq(wheel->name, "torch"); j++)
            if (site_package_version(a, below->items[j], wheel->name))
                strlist_add_unique(a, &pins, pin_of(a, wheel));
    }
    return pins;
}

static bool is_installed(struct arena *a, const struct local_wheel *wheel, const char *site) {
    const char *text = site_package_version(a, site, wheel->name);
    struct version version;
    return text && version_parse(a, text, &version) && !version_compare(&version, &wheel->version);
}

static bool has_url_for(struct arena *a, const struct strlist *requirements, const char *name) {
    for (size_t i = 0; i < requirements->count; i++) {
        struct requirement requirement;
        if (succeeded(requirement_parse(a, requirements->items[i], &requirement)) &&
            requirement.url && str_eq(name_normalize(a, requirement.name), name))
            return true;
    }
    return false;
}

/* uv caches a linked wheel by its file name, but one that is named by its path by its time. So
 * once it has chosen the versions, it is asked again for those very files. */
struct error *local_wheels_install(struct arena *a, const struct local_wheels *wheels,
                                   const struct venv *venv, const struct install *install) {
    TRY(venv_install(a, venv, install));
    struct install again = *install;
    again.requirements = (struct strlist){0};
    strlist_extend(a, &again.requirements, &install->requirements);
    for (size_t i = 0; i < wheels->count; i++) {
        const struct local_wheel *wheel = &wheels->items[i];
        if (!wheel->is_fresh && is_installed(a, wheel, venv->site) &&
            !has_url_for(a, &again.requirements, wheel->name))
            strlist_add(a, &again.requirements, pin_of(a, wheel));
    }
    bool took_links = again.requirements.count > install->requirements.count;
    return took_links && installer_is_uv(a, install) ? venv_install(a, venv, &again) : NULL;
}

static const char *digest_of(struct arena *a, const struct local_wheel *wheel) {
    struct digest digest;
    if (os_stat(wheel->path).size <= LARGEST_HASHED &&
        succeeded(hash_file(a, wheel->path, &digest)))
        return digest_hex(a, &digest);
    return watch_state(a, WATCH_IDENTITY, wheel->path);
}

struct strlist local_wheels_fingerprint(struct arena *a, const struct local_wheels *wheels,
                                        const struct strlist *pins, const char *site) {
    struct strlist lines = {0};
    for (size_t i = 0; i < wheels->count; i++) {
        const struct local_wheel *wheel = &wheels->items[i];
        if (wheel->is_fresh ? strlist_has(pins, pin_of(a, wheel))
                            : !site || site_package_version(a, site, wheel->name))
            strlist_addf(a, &lines, "%s %s %s", wheel->name, digest_of(a, wheel),
                         path_base(wheel->path));
    }
    return lines;
}
