/* The requirements that a wheel's binaries imply. */
#include "base/report.h"
#include "project/requirement.h"
#include "sdk/nvidia.h"
#include "wheel/inspect/variants.h"
#include "wheel/repair/job.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#define REQUIRES "Requires-Dist"

static bool is_required(struct arena *a, const struct repair_job *job, const char *package) {
    struct strlist lines = headers_get_all(a, &job->edit.metadata, REQUIRES);
    for (size_t i = 0; i < lines.count; i++)
        if (requirement_names(a, lines.items[i], package))
            return true;
    return false;
}

static void add_pin(struct arena *a, struct repair_job *job, const char *requirement) {
    headers_add(a, &job->edit.metadata, REQUIRES, requirement);
    strlist_add(a, &job->result->pins, requirement);
}

static bool is_tied_to_torch(const struct repair_job *job) {
    for (size_t i = 0; i < job->edit.wheel.zip.count; i++)
        if (job->facts[i] && job->facts[i]->torch_abi == TORCH_ABI_VERSIONED)
            return true;
    for (size_t i = 0; i < job->binaries.count; i++)
        if (job->binaries.items[i]->facts->torch_abi == TORCH_ABI_VERSIONED)
            return true;
    return false;
}

/* Narrows a bare `torch`; beside any other form, adds a line, since installers meet them all. */
static struct error *pin_torch(struct arena *a, struct repair_job *job, const char *built_for) {
    struct version version;
    if (!version_parse(a, built_for, &version))
        return error_usage(a, "`%s` is not a version of torch", built_for);
    const char *pin = str_printf(a, "torch==%" PRIu64 ".%" PRIu64 ".*", version_part(&version, 0),
                                 version_part(&version, 1));
    struct header *bare = NULL;
    for (size_t i = 0; i < job->edit.metadata.count; i++) {
        struct header *line = &job->edit.metadata.items[i];
        struct requirement stated;
        if (!str_eq_nocase(line->name, REQUIRES) || !requirement_names(a, line->value, "torch") ||
            requirement_parse(a, line->value, &stated) || stated.marker)
            continue;
        if (str_eq(requirement_text(a, &stated), pin))
            return NULL;
        if (!specifiers_allow(a, &stated.specifiers, built_for) &&
            !specifiers_allow_release(a, &stated.specifiers, built_for))
            return error_hint(a,
                              error_new(a, "it was built for torch %s, but requires `%s`",
                                        built_for, line->value),
                              "build with a torch that the project allows, or widen that range");
        if (!stated.specifiers.count && !stated.extras.count && !stated.url)
            bare = line;
    }
    if (bare)
        strlist_add(a, &job->result->pins, bare->value = pin);
    else
        add_pin(a, job, pin);
    return NULL;
}

/* 12 for `libcufft.so.12` and `cufft64_12.dll`; 13 for `nvrtc64_130_0.dll`. */
static unsigned long library_number(const char *library) {
    const char *soname_part = strstr(library, ".so."), *dll_part = strchr(library, '_');
    if (soname_part)
        return strtoul(soname_part + strlen(".so."), NULL, 10);
    unsigned long number = dll_part ? strtoul(dll_part + 1, NULL, 10) : 0;
    return number >= 100 ? number / 10 : number;
}

/* A package without `-cuN` in its name goes on to later CUDA majors. Its version starts with its
 * library's number, save for the few libraries that are still numbered below 10. */
static const char *requirement_for(struct arena *a, const struct package_need *need) {
    const char *package = need->provider.package, *suffix = strrchr(package, '-');
    uint64_t cuda_major;
    bool names_major = suffix && str_starts(suffix, "-cu") && str_to_u64(suffix + 3, &cuda_major);
    unsigned long major = library_number(need->library);
    return names_major || major < 10 ? package : str_printf(a, "%s==%lu.*", package, major);
}

static bool is_covered(struct arena *a, const struct repair_job *job,
                       const struct provider *provider) {
    if (provider->kind == PROVIDER_NVIDIA && is_required(a, job, "cuda-toolkit"))
        return true;
    return provider->package && is_required(a, job, provider->package);
}

/* The folders `cuN` whose binaries need the library; none unless the wheel has several. */
static struct majors variants_needing(struct arena *a, const struct repair_job *job,
                                      const char *library) {
    struct majors all = {0}, needing = {0};
    for (size_t i = 0; i < job->edit.wheel.zip.count; i++) {
        const struct binary_facts *facts = job->facts[i];
        unsigned variant = facts ? variant_of_path(job->edit.wheel.zip.entries[i].name) : 0;
        majors_add(a, &all, variant);
        if (variant && strlist_has(&facts->needed, library))
            majors_add(a, &needing, variant);
    }
    if (all.count < 2)
        return (struct majors){0};
    if (!needing.count && majors_has(&all, nvidia_soname_major(library)))
        majors_add(a, &needing, nvidia_soname_major(library)); /* for a bundled library */
    return needing;
}

/* In a merged wheel, NVIDIA's packages for each major go under that major's extra. */
static bool pin_by_variant(struct arena *a, struct repair_job *job, const char *library) {
    struct majors variants = variants_needing(a, job, library);
    for (size_t i = 0; i < variants.count; i++) {
        struct package_need need = {library, provider_of(a, library, variants.items[i])};
        const char *extra = str_printf(a, "cu%u", variants.items[i]);
        if (is_covered(a, job, &need.provider))
            continue;
        headers_add_unique(a, &job->edit.metadata, "Provides-Extra", extra);
        add_pin(a, job, str_printf(a, "%s; extra == \"%s\"", requirement_for(a, &need), extra));
    }
    return variants.count > 0;
}

struct error *repair_pin(struct arena *a, struct repair_job *job) {
    const struct repair_options *options = job->options;
    if (!options->pin)
        return NULL;
    bool is_tied = is_tied_to_torch(job);
    if (is_tied && options->torch_version)
        TRY(pin_torch(a, job, options->torch_version));
    else if (is_tied)
        report_warning("the binaries work with one version of torch only, and which is not known; "
                       "`warpwheel repair --torch VERSION` pins it");

    struct map unknown = {0};
    for (size_t i = 0; i < job->packages.count; i++) {
        const struct package_need *need = &job->packages.items[i];
        if ((need->provider.kind == PROVIDER_NVIDIA && pin_by_variant(a, job, need->library)) ||
            is_covered(a, job, &need->provider))
            continue;
        if (need->provider.package)
            add_pin(a, job, requirement_for(a, need));
        else if (map_add(a, &unknown, need->library))
            report_warning("no requirement is added for `%s`: the binaries do not tell their CUDA "
                           "major",
                           need->library);
    }
    if (job->result->pins.count)
        report_status("Pinned", "%s", strlist_join(a, &job->result->pins, ", "));
    return NULL;
}
