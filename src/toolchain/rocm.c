#include "toolchain/rocm.h"

#include "base/fs.h"
#include "base/path.h"
#include "base/run.h"
#include "toolchain/found.h"
#include "toolchain/python.h"
#include "toolchain/torch.h"

struct place {
    const char *root, *origin;
    bool is_explicit;
};
struct place_list {
    VEC_FIELDS(struct place);
};

static struct release read_version(struct arena *a, const struct rocm *rocm) {
    struct release version;
    if (release_parse(fs_try_read(a, path_join(a, rocm->root, ".info/version")), &version))
        return version;
    const char *header = fs_try_read(a, path_join(a, rocm->include_dir, "hip/hip_version.h"));
    release_from_macros(a, header, ARGV("HIP_VERSION_MAJOR", "HIP_VERSION_MINOR"), &version);
    return version;
}

static struct error *open_rocm(struct arena *a, const struct place *place, struct rocm *out) {
    const char *root = fs_absolute(a, place->root);
    *out = (struct rocm){.root = root,
                         .origin = place->origin,
                         .hipcc = path_join(a, root, "bin/hipcc"),
                         .include_dir = path_join(a, root, "include")};
    if (!fs_is_file(out->hipcc))
        return error_new(a, "it has no `bin/hipcc`");
    if (!fs_is_file(path_join(a, out->include_dir, "hip/hip_runtime.h")))
        return error_new(a, "it has no `include/hip/hip_runtime.h`");
    const char *const *names =
        ARGV(str_printf(a, "lib/%s-linux-gnu", os_machine()), "lib64", "lib");
    for (; *names && !out->runtime; names++) {
        out->library_dir = path_join(a, root, *names);
        out->runtime = shared_library_in(a, out->library_dir, "amdhip64");
    }
    if (!out->runtime)
        return error_new(a, "it has no `libamdhip64.so`");
    out->version = read_version(a, out);
    return NULL;
}

static void add_roots(struct arena *a, struct place_list *places, const struct strlist *roots,
                      const char *origin) {
    for (size_t i = 0; i < roots->count; i++)
        if (fs_is_file(path_join(a, roots->items[i], "bin/hipcc")))
            *VEC_ADD(a, places) = (struct place){roots->items[i], origin, false};
}

static struct place_list list_places(struct sdk *sdk) {
    struct arena *a = sdk->arena;
    struct place_list places = {0};
    for (const char *const *name = ARGV("ROCM_HOME", "ROCM_PATH"); *name; name++)
        if (os_env(*name))
            *VEC_ADD(a, &places) =
                (struct place){os_env(*name), str_printf(a, "`%s`", *name), true};

    const struct python *python = sdk_optional_python(sdk);
    for (const char *const *name = ARGV("_rocm_sdk_devel", "_rocm_sdk_core"); python && *name;
         name++) {
        struct strlist roots = {0};
        STRLIST_ADD(a, &roots, python_find(a, python, *name, NULL));
        add_roots(a, &places, &roots, "Python's packages");
    }

    struct strlist roots = programs_on_path(a, "hipcc");
    for (size_t i = 0; i < roots.count; i++) {
        const char *real = os_real_path(a, roots.items[i]);
        roots.items[i] = path_dir(a, path_dir(a, real ? real : roots.items[i]));
    }
    add_roots(a, &places, &roots, "`PATH`");

    for (const char *const *name = ARGV("opt/rocm", "opt/rocm/core-*", "opt/rocm-*"); *name;
         name++) {
        roots = newest_first(a, system_path(a, "/"), *name);
        add_roots(a, &places, &roots, str_printf(a, "`/%s`", *name));
    }
    return places;
}

static struct error *check_fit(struct sdk *sdk, const struct rocm *rocm) {
    struct arena *a = sdk->arena;
    const struct torch *torch = sdk_torch_to_match(sdk);
    const char *version = release_text(a, rocm->version);
    if (!release_in_range(rocm->version, sdk->ranges[BACKEND_ROCM]))
        return error_new(a, "it is ROCm %s, and the project needs `rocm%s`", version,
                         sdk->ranges[BACKEND_ROCM]);
    if (torch && torch->hip.parts && rocm->version.parts && torch->hip.major != rocm->version.major)
        return error_new(a, "it is ROCm %s, and torch was built with %s", version,
                         release_minor_text(a, torch->hip));
    return NULL;
}

static struct error *find_rocm(struct sdk *sdk, struct rocm *out) {
    struct arena *a = sdk->arena;
    struct place_list places = list_places(sdk);
    struct strlist refusals = {0};
    for (size_t i = 0; i < places.count; i++) {
        const struct place *place = &places.items[i];
        struct error *err = open_rocm(a, place, out);
        if (err && place->is_explicit)
            return error_hint(a,
                              error_usage(a, "cannot use `%s`, from %s, as ROCm: %s", place->root,
                                          place->origin, err->message),
                              "point %s at a folder that has `bin/hipcc`, or unset it",
                              place->origin);
        err = err ? err : check_fit(sdk, out);
        if (err) {
            strlist_add_unique(a, &refusals, str_printf(a, "`%s`: %s", place->root, err->message));
            continue;
        }
        if (refusals.count)
            sdk_note(sdk, "using the ROCm in `%s`, not %s", out->root, refusals.items[0]);
        return NULL;
    }
    strlist_add(a, &refusals,
                "looked in: `ROCM_HOME`, `ROCM_PATH`, Python's packages, `PATH`, `/opt/rocm*`");
    struct error *err = error_new(a, "no %sROCm was found\n  %s", places.count ? "suitable " : "",
                                  strlist_join(a, &refusals, "\n  "));
    return error_hint(a, err,
                      "install it (`apt install hipcc libamdhip64-dev`), or set `ROCM_PATH`");
}

struct error *sdk_rocm(struct sdk *sdk, const struct rocm **out) {
    struct sdk_found *found = sdk_found(sdk);
    if (!found->rocm) {
        struct rocm *rocm = ARENA_NEW(sdk->arena, struct rocm);
        TRY(find_rocm(sdk, rocm));
        found->rocm = rocm;
    }
    *out = found->rocm;
    return NULL;
}
