#include "toolchain/vendors.h"

#include "base/embedded.h"
#include "base/fs.h"
#include "base/json.h"
#include "base/path.h"
#include "base/report.h"
#include "base/run.h"
#include "toolchain/probe.h"
#include "toolchain/python.h"
#include "toolchain/search.h"
#include "toolchain/torch.h"

#include <string.h>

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

static struct place_list list_places(struct target *target) {
    struct arena *a = target->arena;
    struct place_list places = {0};
    for (const char *const *name = ARGV("ROCM_HOME", "ROCM_PATH"); *name; name++)
        if (os_env(*name))
            *VEC_ADD(a, &places) =
                (struct place){os_env(*name), str_printf(a, "`%s`", *name), true};

    const struct python *python = target_optional_python(target);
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

static struct error *check_fit(struct target *target, const struct rocm *rocm) {
    struct arena *a = target->arena;
    const struct torch *torch = target_torch_to_match(target);
    const char *version = release_text(a, rocm->version);
    if (!release_in_range(rocm->version, target->ranges[VENDOR_ROCM]))
        return error_new(a, "it is ROCm %s, and the project needs `rocm%s`", version,
                         target->ranges[VENDOR_ROCM]);
    if (torch && torch->hip.parts && rocm->version.parts && torch->hip.major != rocm->version.major)
        return error_new(a, "it is ROCm %s, and torch was built with %s", version,
                         release_minor_text(a, torch->hip));
    return NULL;
}

static struct error *find_rocm(struct target *target, struct rocm *out) {
    struct arena *a = target->arena;
    struct place_list places = list_places(target);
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
        err = err ? err : check_fit(target, out);
        if (err) {
            strlist_add_unique(a, &refusals, str_printf(a, "`%s`: %s", place->root, err->message));
            continue;
        }
        if (refusals.count)
            target_note(target, "using the ROCm in `%s`, not %s", out->root, refusals.items[0]);
        return NULL;
    }
    strlist_add(a, &refusals,
                "looked in: `ROCM_HOME`, `ROCM_PATH`, Python's packages, `PATH`, `/opt/rocm*`");
    struct error *err = error_new(a, "no %sROCm was found\n  %s", places.count ? "suitable " : "",
                                  strlist_join(a, &refusals, "\n  "));
    return error_hint(a, err,
                      "install it (`apt install hipcc libamdhip64-dev`), or set `ROCM_PATH`");
}

struct error *target_rocm(struct target *target, const struct rocm **out) {
    struct target_found *found = target_found(target);
    if (!found->rocm) {
        struct rocm *rocm = ARENA_NEW(target->arena, struct rocm);
        TRY(find_rocm(target, rocm));
        found->rocm = rocm;
    }
    *out = found->rocm;
    return NULL;
}

static json_t *absolute_paths(struct arena *a, const char *dir, const struct strlist *paths) {
    json_t *array = json_array();
    for (size_t i = 0; i < paths->count; i++)
        json_array_append_new(array,
                              json_string(fs_absolute(a, path_join(a, dir, paths->items[i]))));
    return array;
}

static const char *job_text(struct arena *a, const struct hipify_job *job, const char *torch_root) {
    json_t *json =
        json_pack("{s:s, s:s, s:s, s:o, s:o}", "torch", torch_root, "project",
                  fs_absolute(a, job->project_dir), "out", fs_absolute(a, job->out_dir), "sources",
                  absolute_paths(a, job->project_dir, &job->sources), "include_dirs",
                  absolute_paths(a, job->project_dir, &job->include_dirs));
    const char *text = json_dump_text(a, json, JSON_COMPACT);
    json_decref(json);
    return text;
}

static struct error *apply(struct arena *a, const char *answer, struct hipify_job *job,
                           struct probe *probe) {
    json_t *json = json_loads(answer, 0, NULL);
    struct strlist sources = json_strings(a, json_object_get(json, "sources"));
    struct strlist include_dirs = json_strings(a, json_object_get(json, "include_dirs"));
    probe->watched = json_strings(a, json_object_get(json, "watched"));
    probe->made = json_strings(a, json_object_get(json, "made"));
    json_decref(json);
    if (sources.count != job->sources.count || include_dirs.count != job->include_dirs.count)
        return error_new(a, "hipify did not account for every source");
    job->sources = sources;
    job->include_dirs = include_dirs;
    return NULL;
}

struct error *hipify_run(struct target *target, struct hipify_job *job) {
    struct arena *a = target->arena;
    const struct python *python;
    const struct torch *torch;
    TRY(target_python(target, &python));
    TRY(target_torch(target, &torch));
    const char *module = path_join(a, torch->root, "utils/hipify/hipify_python.py");
    if (!fs_is_file(module))
        return error_hint(a, error_new(a, "the torch in `%s` has no hipify", torch->root),
                          "build against a ROCm torch from pip, or write `.hip` sources");
    const char *text = job_text(a, job, torch->root), *script = embedded_text("hipify_sources.py");
    if (!text)
        return error_new(a, "hipify needs paths that are valid UTF-8");

    struct probe probe = {0};
    STRLIST_ADD(a, &probe.key, script, text);
    const char *answer = probe_recall(a, &probe);
    if (answer)
        return apply(a, answer, job, &probe);

    double start = os_seconds();
    /* `-B`, because torch's folder is not ours to write bytecode into. */
    TRY(error_wrap(a,
                   run_argv(a, ARGV(python->executable, "-I", "-B", "-c", script, text), &answer),
                   "torch's hipify failed"));
    answer = str_last_line(a, answer);
    TRY(apply(a, answer, job, &probe));
    strlist_add(a, &probe.watched, module);
    probe_store(a, &probe, answer);
    report_status("Hipified", "%zu source%s in %s", job->sources.count,
                  str_plural(job->sources.count), str_from_seconds(a, os_seconds() - start));
    return NULL;
}

/* Not remembered: `xcode-select` changes the answers, and xcrun has a cache of its own. */
static struct error *ask(struct arena *a, const char *xcrun, const char *question,
                         const char **answer) {
    TRY(run_argv(a, ARGV(xcrun, "-sdk", "macosx", question), answer));
    *answer = str_trim(a, *answer);
    return NULL;
}

static struct error *find_metal(struct target *target, struct metal *out) {
    struct arena *a = target->arena;
    out->xcrun = fs_which(a, "xcrun");
    if (!out->xcrun)
        return error_new(a, "there is no `xcrun` on `PATH`");
    const char *version;
    TRY(ask(a, out->xcrun, "--show-sdk-path", &out->root));
    TRY(ask(a, out->xcrun, "--show-sdk-version", &version));
    release_parse(version, &out->version);
    if (!fs_is_dir(str_printf(a, "%s/System/Library/Frameworks/Metal.framework", out->root)))
        return error_new(a, "the SDK in `%s` has no Metal framework", out->root);
    if (!release_in_range(out->version, target->ranges[VENDOR_METAL]))
        return error_new(a, "the macOS SDK is %s, and the project needs `metal%s`", version,
                         target->ranges[VENDOR_METAL]);
    return NULL;
}

struct error *target_metal(struct target *target, const struct metal **out) {
    struct arena *a = target->arena;
    struct target_found *found = target_found(target);
    if (!found->metal) {
        struct metal *metal = ARENA_NEW(a, struct metal);
        TRY(error_hint(a, error_wrap(a, find_metal(target, metal), "Metal was not found"),
                       "Metal needs macOS with Xcode installed"));
        found->metal = metal;
    }
    *out = found->metal;
    return NULL;
}

struct error *metal_compile_command(struct target *target, struct strlist *argv) {
    struct arena *a = target->arena;
    const struct metal *metal;
    TRY(target_metal(target, &metal));
    struct error *err =
        run_argv(a, ARGV(metal->xcrun, "-sdk", "macosx", "metal", "--version"), NULL);
    if (err)
        return error_hint(a, error_wrap(a, err, "the Metal compiler is not installed"),
                          "install all of Xcode; from Xcode 26 also run `xcodebuild "
                          "-downloadComponent MetalToolchain`");
    STRLIST_ADD(a, argv, metal->xcrun, "-sdk", "macosx", "metal");
    if (os_env("MACOSX_DEPLOYMENT_TARGET"))
        strlist_addf(a, argv, "-mmacosx-version-min=%s", os_env("MACOSX_DEPLOYMENT_TARGET"));
    return NULL;
}

struct error *metal_library_command(struct target *target, struct strlist *argv) {
    const struct metal *metal;
    TRY(target_metal(target, &metal));
    STRLIST_ADD(target->arena, argv, metal->xcrun, "-sdk", "macosx", "metallib");
    return NULL;
}

#define MARKER "include/acl/acl.h"

static const char *const ascend_variables[] = {"ASCEND_HOME_PATH", "ASCEND_TOOLKIT_HOME",
                                               "ASCEND_HOME", "ASCEND_INSTALL_PATH"};
/* Where a toolkit lies below the folder that CANN was installed into. */
static const char *const layouts[] = {"cann", "ascend-toolkit/latest", "latest", "cann-*"};

static struct release read_ascend_version(struct arena *a, const char *root) {
    const char *install_info = str_printf(a, "%s-linux/ascend_toolkit_install.info", os_machine());
    struct release version = {0};
    for (const char *const *name = ARGV(install_info, "version.info", "version.cfg");
         *name && !version.parts; name++) {
        const char *text = fs_try_read(a, path_join(a, root, *name));
        const char *value = text ? strstr(str_lower(a, text), "version=") : NULL;
        if (value)
            release_parse(value + strcspn(value, "0123456789\n"), &version);
    }
    return version;
}

static void open_ascend(struct arena *a, const char *root, const char *origin, struct ascend *out) {
    const char *library_dir = first_existing(a, root, ARGV("lib64", "lib"));
    *out = (struct ascend){
        .root = root,
        .origin = origin,
        .version = read_ascend_version(a, root),
        .include_dir = path_join(a, root, "include"),
        .library_dir = library_dir ? library_dir : path_join(a, root, "lib64"),
        .compiler = first_existing(a, root,
                                   ARGV("bin/bisheng", "compiler/ccec_compiler/bin/bisheng",
                                        "tools/ccec_compiler/bin/bisheng")),
    };
}

/* The toolkits in `dir` or below it. */
static struct strlist roots_at(struct arena *a, const char *dir) {
    struct strlist candidates = {0}, roots = {0};
    dir = fs_absolute(a, dir);
    for (size_t i = 0; i < ARRAY_LEN(layouts); i++) {
        struct strlist below = newest_first(a, dir, layouts[i]);
        strlist_extend(a, &candidates, &below);
    }
    strlist_add(a, &candidates, dir);
    for (size_t i = 0; i < candidates.count; i++)
        if (fs_is_file(path_join(a, candidates.items[i], MARKER)))
            strlist_add(a, &roots, candidates.items[i]);
    return roots;
}

static bool pick(struct target *target, const struct strlist *roots, const char *origin,
                 struct strbuf *refusals, struct ascend *out) {
    struct arena *a = target->arena;
    for (size_t i = 0; i < roots->count; i++) {
        open_ascend(a, roots->items[i], origin, out);
        if (release_in_range(out->version, target->ranges[VENDOR_ASCEND]))
            return true;
        strbuf_addf(a, refusals, "\n  `%s`: it is CANN %s, and the project needs `ascend%s`",
                    out->root, release_text(a, out->version), target->ranges[VENDOR_ASCEND]);
    }
    return false;
}

static struct error *find_ascend(struct target *target, struct ascend *out) {
    struct arena *a = target->arena;
    struct strbuf refusals = {0};
    struct strlist looked_in = {0};
    for (size_t i = 0; i < ARRAY_LEN(ascend_variables); i++) {
        const char *dir = os_env(ascend_variables[i]);
        strlist_add(a, &looked_in, ascend_variables[i]);
        if (!dir)
            continue;
        struct strlist roots = roots_at(a, dir);
        if (roots.count == 0)
            return error_hint(
                a,
                error_usage(a, "`%s` is `%s`, which has no `" MARKER "`", ascend_variables[i], dir),
                "point `%s` at a CANN toolkit, or unset it", ascend_variables[i]);
        if (pick(target, &roots, str_printf(a, "`%s`", ascend_variables[i]), &refusals, out))
            return NULL;
    }
    const char *home = os_env("HOME") ? path_join(a, os_env("HOME"), "Ascend") : NULL;
    for (const char *const *dir = ARGV(system_path(a, "/usr/local/Ascend"), home); *dir; dir++) {
        strlist_add(a, &looked_in, *dir);
        struct strlist roots = roots_at(a, *dir);
        if (pick(target, &roots, str_printf(a, "`%s`", *dir), &refusals, out))
            return NULL;
    }
    struct error *err = error_new(a, "no %sAscend toolkit was found%s\n  looked in: %s",
                                  refusals.size ? "suitable " : "", strbuf_text(&refusals),
                                  quoted_list(a, &looked_in));
    return error_hint(a, err,
                      "install CANN and source its `set_env.sh`, or set `ASCEND_HOME_PATH`");
}

struct error *target_ascend(struct target *target, const struct ascend **out) {
    struct target_found *found = target_found(target);
    if (!found->ascend) {
        struct ascend *ascend = ARENA_NEW(target->arena, struct ascend);
        TRY(find_ascend(target, ascend));
        found->ascend = ascend;
    }
    *out = found->ascend;
    return NULL;
}
