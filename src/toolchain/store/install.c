/* Reading and checking what is asked of the store. */

#include "base/fs.h"
#include "base/path.h"
#include "base/report.h"
#include "base/run.h"
#include "toolchain/store/source.h"

#include <string.h>

const struct toolkit_source *const toolkit_sources[] = {
    &source_nvidia,
    &source_conda_forge,
    &source_pypi_cuda,
    &source_pytorch,
    &source_pypi_libtorch,
    &source_manylinux,
    NULL,
};

struct error *toolkit_parse(struct arena *a, const char *text, struct toolkit_request *request) {
    const char *kind = str_slice(a, text, strcspn(text, "@")), *rest = text + strlen(kind);
    if (!toolkit_kind_named(kind, &request->kind))
        return error_hint(a, error_usage(a, "unknown toolkit `%s`", text),
                          "name one as `cuda@12.9`, `libtorch@2.11+cpu` or `manylinux@2.28`");
    const char *plus = strchr(rest, '+');
    request->version = *rest ? str_slice(a, rest + 1, strcspn(rest + 1, "+")) : NULL;
    request->variant = plus ? plus + 1 : NULL;
    return NULL;
}

static struct error *check_version(struct arena *a, const struct toolkit_request *request) {
    struct release release;
    if (!request->version || (release_parse(request->version, &release) &&
                              str_eq(release_text(a, release), request->version)))
        return NULL;
    return error_hint(
        a, error_usage(a, "`%s` is not a version", request->version), "write one as %s",
        request->kind == TOOLKIT_CUDA ? "`13`, `12.9` or `13.0.2`" : "`2.11` or `2.11.0`");
}

static struct error *check_variant(struct arena *a, const struct toolkit_request *request,
                                   const struct store_platform *platform) {
    const char *variant = request->variant;
    if (variant && request->kind == TOOLKIT_CUDA)
        return error_usage(a, "CUDA has no variants such as `+%s`", variant);
    if (!variant || str_eq(variant, "cpu"))
        return NULL;
    const char *number = str_after(variant, str_starts(variant, "cu") ? "cu" : "rocm");
    if (!number || !*number || number[strspn(number, "0123456789.")] || strstr(number, ".."))
        return error_hint(a, error_usage(a, "unknown variant `+%s`", variant),
                          "write one as `+cpu`, `+cu130` or `+rocm7.1`");
    if (str_eq(platform->system, "macos"))
        return error_usage(a, "there is no `+%s` libtorch for macOS, only `+cpu`", variant);
    return NULL;
}

static struct error *check_source(struct arena *a, const struct toolkit_request *request) {
    struct strlist names = {0};
    for (size_t i = 0; toolkit_sources[i]; i++)
        if (toolkit_sources[i]->kind == request->kind)
            strlist_add(a, &names, toolkit_sources[i]->name);
    if (!request->source || strlist_has(&names, request->source))
        return NULL;
    return error_hint(a,
                      error_usage(a, "`%s` is not a source of %s", request->source,
                                  toolkit_kind_name(request->kind)),
                      "its sources are %s", strlist_join(a, &names, ", "));
}

struct error *toolkit_request_check(struct arena *a, struct toolkit_request *request) {
    const struct store_platform *platform;
    TRY(store_platform_named(a, request->platform, &platform));
    request->platform = platform->name;
    if (request->kind == TOOLKIT_MANYLINUX) {
        TRY(manylinux_check_request(a, request, platform));
    } else {
        TRY(check_version(a, request));
        TRY(check_variant(a, request, platform));
    }
    TRY(check_source(a, request));
    if (request->kind != TOOLKIT_CUDA)
        return request->components.count
                   ? error_usage(a, "%s has no components", toolkit_kind_name(request->kind))
                   : NULL;
    if (!platform->conda)
        return error_usage(a, "there is no CUDA for %s", platform->name);
    struct strlist parts = {0};
    TRY(cuda_parts_expand(a, &request->components, &parts));
    request->components = parts;
    return NULL;
}

const struct toolkit *toolkit_find(struct arena *a, const struct toolkit_request *request) {
    struct toolkit_request checked = *request;
    if (failed(toolkit_request_check(a, &checked)))
        return NULL;
    struct toolkit_list all = toolkits_everywhere(a);
    for (size_t i = 0; i < all.count; i++)
        if (toolkit_matches(&all.items[i], &checked) &&
            !cuda_parts_missing(a, &checked.components, &all.items[i].components).count)
            return &all.items[i];
    return NULL;
}

/* An install: ask the sources in turn, fill a staging folder, check it, and rename it in. */

struct install {
    struct toolkit_request request;
    const char *label;          /* the request, as the user would write it */
    const struct toolkit *base; /* the entry that only lacks components, or NULL */
    const struct toolkit_source *source;
    struct fetch fetch;
    struct toolkit entry;
};

static void show_licence_once(struct arena *a) {
    const char *marker = path_join(a, toolkits_dir(a), ".licence-shown");
    if (fs_exists(marker))
        return;
    report_note("NVIDIA's licence applies to the CUDA toolkit: https://docs.nvidia.com/cuda/eula/");
    fs_write_text(a, marker, "");
}

static struct error *ask_source(struct arena *a, struct install *job,
                                const struct toolkit_source *source) {
    const struct toolkit_request *request = &job->request;
    struct strlist none = {0};
    job->source = source;
    job->fetch = (struct fetch){
        .mirror = request->mirror ? request->mirror : os_env(source->mirror_variable),
        .variant = request->variant,
        .parts =
            cuda_parts_missing(a, &request->components, job->base ? &job->base->components : &none),
    };
    release_parse(job->base ? job->base->version : request->version, &job->fetch.version);
    TRY(store_platform_named(a, request->platform, &job->fetch.platform));
    return source->resolve(a, &job->fetch);
}

static struct error *choose_source(struct arena *a, struct install *job) {
    const char *only = job->base ? job->base->source : job->request.source;
    struct strlist refusals = {0}, variables = {0};
    for (size_t i = 0; toolkit_sources[i]; i++) {
        const struct toolkit_source *source = toolkit_sources[i];
        if (source->kind != job->request.kind || (only && !str_eq(only, source->name)))
            continue;
        struct error *err = ask_source(a, job, source);
        for (size_t k = 0; !err && k < refusals.count; k++)
            report_note("passed over %s", refusals.items[k]);
        if (!err)
            return NULL;
        strlist_addf(a, &refusals, "%s: %s", source->name, error_text(a, err));
        strlist_addf(a, &variables, "`%s`", source->mirror_variable);
    }
    struct error *err = only && refusals.count ? error_new(a, "%s", refusals.items[0])
                                               : error_new(a, "no source has it:\n    %s",
                                                           strlist_join(a, &refusals, "\n    "));
    return error_hint(a, err, "check the version, or name a mirror in %s",
                      strlist_join(a, &variables, " or "));
}

static struct error *check_cuda(struct arena *a, const struct install *job) {
    const struct fetch *fetch = &job->fetch;
    for (size_t i = 0; i < fetch->parts.count; i++) {
        const struct cuda_part *part = fetch->parts.items[i];
        if (fs_glob(a, fetch->stage_dir, part->witness).count ||
            (job->base && fs_glob(a, job->base->root, part->witness).count))
            continue;
        if (part->basic)
            return error_new(a, "the download lacks `%s`", part->witness);
        report_warning("CUDA %s for %s from %s has no `%s`", job->entry.version,
                       fetch->platform->name, job->source->name, part->name);
    }
    if (job->base || !str_eq(fetch->platform->system, "linux"))
        return NULL;
    /* nvcc and most build scripts look in `lib64`, while every source has `lib`. */
    const char *lib64 = path_join(a, fetch->stage_dir, "lib64");
    if (os_stat_link(lib64).kind == OS_ABSENT)
        TRY(os_make_link(a, "lib", lib64));
    if (fetch->platform != store_host_platform())
        return NULL;
    const char *nvcc = path_join(a, fetch->stage_dir, "bin/nvcc");
    return error_wrap(a, run_argv(a, ARGV(nvcc, "--version"), NULL), "its nvcc does not run here");
}

static struct error *check_libtorch(struct arena *a, const struct fetch *fetch) {
    static const char *const patterns[] = {"include/ATen/ATen.h", "lib/*c10.*"};
    const char *root = path_join(a, fetch->stage_dir, fetch->root ? fetch->root : ".");
    for (size_t i = 0; i < ARRAY_LEN(patterns); i++)
        if (!fs_glob(a, root, patterns[i]).count)
            return error_new(a, "the download lacks `%s`", patterns[i]);
    return NULL;
}

static struct error *stage_and_commit(struct arena *a, struct install *job) {
    struct fetch *fetch = &job->fetch;
    TRY(fs_make_dirs(a, fetch->scratch_dir));
    TRY(fs_make_dirs(a, fetch->stage_dir));
    TRY(job->source->install(a, fetch));
    TRY(fs_remove_tree(a, fetch->download_dir));
    job->entry.version = job->base ? job->base->version : release_text(a, fetch->version);
    if (job->entry.kind != TOOLKIT_MANYLINUX) /* whose source has run its compiler */
        TRY(job->entry.kind == TOOLKIT_CUDA ? check_cuda(a, job) : check_libtorch(a, fetch));
    job->entry.variant = fetch->variant;
    for (size_t i = 0; i < fetch->parts.count; i++)
        strlist_add_unique(a, &job->entry.components, fetch->parts.items[i]->name);
    TRY(fs_flush_tree(a, fetch->stage_dir));
    if (job->base) {
        /* Builds may be using the entry, so it only gains files; the record follows them. */
        job->entry.dir = job->base->dir;
        TRY(tree_merge(a, fetch->stage_dir, job->entry.dir));
        return toolkit_write(a, &job->entry, job->entry.dir, NULL);
    }
    job->entry.dir = toolkit_entry_dir(a, &job->entry);
    TRY(toolkit_write(a, &job->entry, fetch->stage_dir, fetch->root));
    TRY(fs_make_dirs(a, path_dir(a, job->entry.dir)));
    return error_hint(a, os_rename(a, fetch->stage_dir, job->entry.dir),
                      "if `%s` is left from another version of warpwheel, delete it",
                      job->entry.dir);
}

/* Another process may have installed, extended or removed the entry while we waited. */
static struct error *refresh_base(struct arena *a, struct install *job) {
    struct toolkit *now = ARENA_NEW(a, struct toolkit);
    if (job->entry.kind == TOOLKIT_CUDA &&
        toolkit_read(a, job->base ? job->base->dir : toolkit_entry_dir(a, &job->entry), now)) {
        job->base = now;
        job->entry.components = now->components;
        struct cuda_parts missing =
            cuda_parts_missing(a, &job->request.components, &now->components);
        return missing.count == job->fetch.parts.count ? NULL : ask_source(a, job, job->source);
    }
    return job->base ? error_new(a, "%s was removed meanwhile", job->base->name) : NULL;
}

/* By its words, since it may have struck a package client. */
static bool is_disk_full(struct arena *a, const struct error *err) {
    const char *text = str_lower(a, error_text(a, err));
    return strstr(text, "no space left") || strstr(text, "quota exceeded");
}

static struct error *install_locked(struct arena *a, struct install *job, const char *work_dir,
                                    struct toolkit *out) {
    const struct toolkit *found = toolkit_find(a, &job->request);
    if (found) {
        *out = *found;
        return NULL;
    }
    TRY(refresh_base(a, job));
    double start = os_seconds();
    const char *temporary = path_join(a, work_dir, "temporary");
    job->fetch.download_dir = path_join(a, work_dir, "downloads");
    job->fetch.scratch_dir = path_join(a, temporary, "scratch");
    job->fetch.stage_dir = path_join(a, temporary, "stage");
    TRY(fs_remove_tree(a, temporary));
    os_remove_on_interrupt(temporary);
    struct error *err = stage_and_commit(a, job);
    bool disk_full = err && is_disk_full(a, err);
    fs_remove_tree(a, err && !disk_full ? temporary : work_dir);
    os_keep_on_interrupt(temporary);
    if (disk_full)
        return error_hint(a, error_wrap(a, err, "the disk is full"),
                          "free some space, or set `WARPWHEEL_HOME` to a folder on another disk");
    TRY(err);
    if (!toolkit_read(a, job->entry.dir, out))
        return error_new(a, "cannot read `%s` back", job->entry.dir);
    report_status("Installed", "%s from %s in %s", out->name, out->source,
                  str_from_seconds(a, os_seconds() - start));
    return NULL;
}

static struct error *install(struct arena *a, struct install *job, struct toolkit *out) {
    TRY(choose_source(a, job));
    if (job->request.kind == TOOLKIT_CUDA)
        show_licence_once(a);
    job->entry = (struct toolkit){.kind = job->request.kind,
                                  .version = release_text(a, job->fetch.version),
                                  .platform = job->request.platform,
                                  .source = job->source->name};
    struct os_file lock = {0};
    const char *work_dir;
    struct error *err = toolkit_lock(a, &job->entry, &lock, &work_dir);
    if (!err)
        err = install_locked(a, job, work_dir, out);
    os_close(&lock);
    return err;
}

static void describe(struct arena *a, struct install *job) {
    const struct toolkit_request *request = &job->request;
    job->label = toolkit_name(a, request->kind, request->version, request->variant);
    struct toolkit_list all = toolkits_everywhere(a);
    for (size_t i = 0; !job->base && i < all.count; i++)
        if (toolkit_matches(&all.items[i], request))
            job->base = &all.items[i];
    if (!job->base)
        return;
    struct cuda_parts parts = cuda_parts_missing(a, &request->components, &job->base->components);
    struct strlist names = {0};
    for (size_t i = 0; i < parts.count; i++)
        strlist_add(a, &names, parts.items[i]->name);
    job->label = str_printf(a, "%s for %s", strlist_join(a, &names, ", "), job->base->name);
}

static struct error *refuse_offline(struct arena *a, const struct toolkit_request *request,
                                    const char *label) {
    const char *components = strlist_join(a, &request->components, ",");
    struct error *err = error_new(a, "%s is not installed, and %s forbids fetching it", label,
                                  request->offline ? "`--offline`" : "`WARPWHEEL_OFFLINE`");
    return error_hint(a, err, "while online, run `warpwheel toolkit install %s%s%s%s%s`",
                      toolkit_name(a, request->kind, request->version, request->variant),
                      *components ? " --components " : "", components,
                      request->platform ? " --platform " : "",
                      request->platform ? request->platform : "");
}

bool toolkit_fetch_forbidden(void) {
    return str_is_on(os_env("WARPWHEEL_OFFLINE"));
}

struct error *toolkit_ensure(struct arena *a, const struct toolkit_request *request,
                             struct toolkit *out) {
    struct install job = {.request = *request};
    TRY(toolkit_request_check(a, &job.request));
    const struct toolkit *found = toolkit_find(a, &job.request);
    if (found) {
        *out = *found;
        return NULL;
    }
    static const char *const examples[] = {"cuda@12.9", "libtorch@2.11", "manylinux@2.28"};
    struct release version;
    if (!request->version || !release_parse(request->version, &version) ||
        (request->kind == TOOLKIT_LIBTORCH && version.parts < 2))
        return error_usage(a, "say which version to install, as in `%s`", examples[request->kind]);
    describe(a, &job);
    if (request->offline || toolkit_fetch_forbidden())
        return refuse_offline(a, request, job.label);
    report_status("Fetching", "%s%s%s", job.label, request->reason ? ", because " : "",
                  request->reason ? request->reason : "");
    return error_wrap(a, install(a, &job, out), "cannot install %s", job.label);
}
