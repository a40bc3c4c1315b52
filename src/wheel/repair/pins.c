/* The requirements that a wheel's binaries imply. */
#include "base/report.h"
#include "project/requirement.h"
#include "toolchain/nvidia.h"
#include "wheel/contents.h"
#include "wheel/inspect/inspect.h"
#include "wheel/repair/internal.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#define REQUIRES "Requires-Dist"

static bool is_required(struct arena *a, const struct repair *repair, const char *package) {
    struct strlist lines = headers_get_all(a, &repair->edit.metadata, REQUIRES);
    for (size_t i = 0; i < lines.count; i++)
        if (requirement_names(a, lines.items[i], package))
            return true;
    return false;
}

static void add_pin(struct arena *a, struct repair *repair, const char *requirement) {
    headers_add(a, &repair->edit.metadata, REQUIRES, requirement);
    strlist_add(a, &repair->result->pins, requirement);
}

struct facts_list {
    VEC_FIELDS(const struct binary_facts *);
};

/* Returns the binaries that imply requirements: the bundled ones, and the wheel's own that are not
 * optional. */
static struct facts_list pinning_binaries(struct arena *a, const struct repair *repair) {
    struct facts_list list = {0};
    for (size_t i = 0; i < repair->edit.wheel.zip.count; i++)
        if (repair->facts[i] &&
            !repair_is_optional(a, repair, repair->edit.wheel.zip.entries[i].name))
            *VEC_ADD(a, &list) = repair->facts[i];
    for (size_t i = 0; i < repair->binaries.count; i++)
        if (!repair->binaries.items[i]->own)
            *VEC_ADD(a, &list) = repair->binaries.items[i]->facts;
    return list;
}

static bool is_tied_to_torch(struct arena *a, const struct repair *repair) {
    struct facts_list binaries = pinning_binaries(a, repair);
    for (size_t i = 0; i < binaries.count; i++)
        if (binaries.items[i]->torch_abi == TORCH_ABI_VERSIONED)
            return true;
    return false;
}

struct torch_line {
    struct header *header;
    struct requirement stated;
};
struct torch_lines {
    VEC_FIELDS(struct torch_line);
};

/* The headers' addresses hold until a line is added. */
static struct torch_lines torch_lines_of(struct arena *a, struct repair *repair) {
    struct torch_lines lines = {0};
    for (size_t i = 0; i < repair->edit.metadata.count; i++) {
        struct torch_line line = {&repair->edit.metadata.items[i]};
        if (str_eq_nocase(line.header->name, REQUIRES) &&
            requirement_names(a, line.header->value, "torch") &&
            succeeded(requirement_parse(a, line.header->value, &line.stated)))
            *VEC_ADD(a, &lines) = line;
    }
    return lines;
}

/* Narrows a bare `torch`; beside any other form, adds a line, since installers meet them all. */
static void narrow(struct arena *a, struct repair *repair, const struct torch_line *line,
                   const char *pin) {
    if (line && !line->stated.specifiers.count && !line->stated.extras.count && !line->stated.url)
        strlist_add(a, &repair->result->pins, line->header->value = pin);
    else
        add_pin(a, repair, pin);
}

static struct error *minor_of(struct arena *a, const char *torch, const char **out) {
    struct version version;
    if (!version_parse(a, torch, &version))
        return error_usage(a, "`%s` is not a version of torch", torch);
    *out =
        str_printf(a, "%" PRIu64 ".%" PRIu64, version_part(&version, 0), version_part(&version, 1));
    return NULL;
}

static struct error *pin_torch(struct arena *a, struct repair *repair, const char *built_for) {
    const char *minor = NULL;
    TRY(minor_of(a, built_for, &minor));
    const char *pin = str_printf(a, "torch==%s.*", minor);
    struct torch_lines lines = torch_lines_of(a, repair);
    const struct torch_line *last = NULL;
    for (size_t i = 0; i < lines.count; i++) {
        const struct requirement *stated = &lines.items[i].stated;
        if (stated->marker)
            continue;
        if (str_eq(requirement_text(a, stated), pin))
            return NULL;
        if (!specifiers_allow(a, &stated->specifiers, built_for) &&
            !specifiers_allow_release(a, &stated->specifiers, built_for))
            return error_hint(a,
                              error_new(a, "it was built for torch %s, but requires `%s`",
                                        built_for, lines.items[i].header->value),
                              "build with a torch that the project allows, or widen that range");
        last = &lines.items[i];
    }
    narrow(a, repair, last, pin);
    return NULL;
}

static struct error *find_torch_floor(struct arena *a, const struct repair *repair,
                                      struct torch_floor *floor) {
    const char *built_for = NULL;
    if (repair->options->torch_version)
        TRY(minor_of(a, repair->options->torch_version, &built_for));
    struct stable_abi abi = stable_abi_load(a, "torch");
    struct facts_list binaries = pinning_binaries(a, repair);
    for (size_t i = 0; i < binaries.count; i++)
        stable_abi_note_own(a, &abi, binaries.items[i]);
    for (size_t i = 0; i < binaries.count; i++)
        torch_floor_raise(a, &abi, binaries.items[i], built_for, floor);
    return NULL;
}

/* One that lets in a torch below the floor, or NULL. A line without a marker comes first, since
 * its floor serves the others too. */
static const struct torch_line *line_without_floor(struct arena *a, const struct torch_lines *lines,
                                                   const char *floor) {
    const struct torch_line *found = NULL;
    for (size_t i = 0; i < lines->count; i++) {
        const struct torch_line *line = &lines->items[i];
        bool has_floor = false;
        for (size_t k = 0; k < lines->count; k++)
            has_floor |= requirement_applies_with(a, &lines->items[k].stated, &line->stated) &&
                         requirement_starts_at(a, &lines->items[k].stated, floor);
        if (!has_floor && (!found || !line->stated.marker))
            found = line;
    }
    return found;
}

static bool ends_below(struct arena *a, const struct requirement *stated, const char *floor) {
    struct specifiers ceilings = {0};
    for (size_t i = 0; i < stated->specifiers.count; i++)
        if (specifier_is_ceiling(&stated->specifiers.items[i]))
            *VEC_ADD(a, &ceilings) = stated->specifiers.items[i];
    return !specifiers_allow(a, &ceilings, floor);
}

/* The floor keeps a line's marker, so a torch that is optional stays so. */
static struct error *pin_torch_floor(struct arena *a, struct repair *repair) {
    struct torch_floor floor = {0};
    TRY(find_torch_floor(a, repair, &floor));
    if (!floor.version)
        return NULL;
    const char *pin = str_printf(a, "torch>=%s", floor.version);
    if (!is_required(a, repair, "torch"))
        add_pin(a, repair, pin);
    for (size_t left = torch_lines_of(a, repair).count; left; left--) {
        struct torch_lines lines = torch_lines_of(a, repair);
        const struct torch_line *line = line_without_floor(a, &lines, floor.version);
        if (!line)
            break;
        if (ends_below(a, &line->stated, floor.version))
            return error_hint(
                a,
                error_new(a, "it calls `%s`, which came with torch %s, but requires `%s`",
                          floor.function, floor.version, line->header->value),
                "lower `TORCH_TARGET_VERSION`, or widen that range");
        const struct marker *marker = line->stated.marker;
        narrow(a, repair, line,
               marker ? str_printf(a, "%s; %s", pin, marker_text(a, marker)) : pin);
    }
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

static bool is_covered(struct arena *a, const struct repair *repair,
                       const struct provider *provider) {
    if (provider->kind == PROVIDER_NVIDIA && is_required(a, repair, "cuda-toolkit"))
        return true;
    return provider->package && is_required(a, repair, provider->package);
}

/* The folders `cuN` whose binaries need the library; none unless the wheel has several. */
static struct majors variants_needing(struct arena *a, const struct repair *repair,
                                      const char *library) {
    struct majors all = {0}, needing = {0};
    for (size_t i = 0; i < repair->edit.wheel.zip.count; i++) {
        const struct binary_facts *facts = repair->facts[i];
        unsigned variant = facts ? variant_of_path(repair->edit.wheel.zip.entries[i].name) : 0;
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
static bool pin_by_variant(struct arena *a, struct repair *repair, const char *library) {
    struct majors variants = variants_needing(a, repair, library);
    for (size_t i = 0; i < variants.count; i++) {
        struct package_need need = {library, provider_of(a, library, variants.items[i])};
        const char *extra = str_printf(a, "cu%u", variants.items[i]);
        if (is_covered(a, repair, &need.provider))
            continue;
        headers_add_unique(a, &repair->edit.metadata, "Provides-Extra", extra);
        add_pin(a, repair, str_printf(a, "%s; extra == \"%s\"", requirement_for(a, &need), extra));
    }
    return variants.count > 0;
}

struct error *repair_pin(struct arena *a, struct repair *repair) {
    const struct repair_options *options = repair->options;
    if (!options->pin)
        return NULL;
    bool is_tied = is_tied_to_torch(a, repair);
    if (is_tied && options->torch_version)
        TRY(pin_torch(a, repair, options->torch_version));
    else if (is_tied)
        report_warning("the binaries work with one version of torch only, and which is not known; "
                       "`warpwheel repair --torch VERSION` pins it");
    else
        TRY(pin_torch_floor(a, repair));

    struct map unknown = {0};
    for (size_t i = 0; i < repair->packages.count; i++) {
        const struct package_need *need = &repair->packages.items[i];
        if ((need->provider.kind == PROVIDER_NVIDIA && pin_by_variant(a, repair, need->library)) ||
            is_covered(a, repair, &need->provider))
            continue;
        if (need->provider.package)
            add_pin(a, repair, requirement_for(a, need));
        else if (map_add(a, &unknown, need->library))
            report_warning("no requirement is added for `%s`: the binaries do not tell their CUDA "
                           "major",
                           need->library);
    }
    if (repair->result->pins.count)
        report_status("Pinned", "%s", strlist_join(a, &repair->result->pins, ", "));
    return NULL;
}
