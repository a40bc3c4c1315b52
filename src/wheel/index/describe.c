/* What a wheel was built for, from its binaries and its metadata. */
#include "base/path.h"
#include "base/report.h"
#include "project/headers.h"
#include "project/requirement.h"
#include "wheel/index/catalog.h"
#include "wheel/inspect/reach.h"

#include <inttypes.h>
#include <string.h>

/* The number after `word` in a local version: "2.11" for "torch" in `cu130torch2.11`; or NULL. */
static const char *local_number(struct arena *a, const struct listing *listing, const char *word,
                                const char *characters) {
    const char *at = listing->version.local ? strstr(listing->version.local, word) : NULL;
    if (!at)
        return NULL;
    at += strlen(word);
    size_t length = strspn(at, characters);
    while (length && at[length - 1] == '.')
        length--;
    return length && length < 10 && *at != '.' ? str_slice(a, at, length) : NULL;
}

enum { MOST_CUDA_MAJORS = 100 };

/* The local version says which toolkit was meant, where the binaries do not contradict it. */
static void find_cuda(struct arena *a, const struct survey *survey, struct listing *out) {
    unsigned newest[MOST_CUDA_MAJORS] = {0}; /* by major: 129, or 12 if the minor is not known */
    uint64_t named = 0;
    const char *number = local_number(a, out, "cu", "0123456789");
    if (number)
        str_to_u64(number, &named);
    for (size_t i = 0; i < survey->binaries.count; i++) {
        const struct surveyed_binary *binary = &survey->binaries.items[i];
        unsigned major = binary->facts.cuda_major, version = binary->facts.cuda_version;
        if (!major || major >= MOST_CUDA_MAJORS || binary_picks_kernels(binary))
            continue;
        version = named / 10 == major ? (unsigned)named : version / 10 == major ? version : major;
        newest[major] = version > newest[major] ? version : newest[major];
    }
    for (size_t major = 0; major < MOST_CUDA_MAJORS; major++)
        if (newest[major])
            strlist_addf(a, &out->platforms, "cu%u", newest[major]);
    if (!out->platforms.count && named >= 10 && named < 1000)
        strlist_addf(a, &out->platforms, "cu%" PRIu64, named);
}

static void find_gpus(struct arena *a, const struct survey *survey, struct listing *out) {
    struct gpu_reach_list table = reach_table(a, survey);
    bool is_for_amd = false;
    for (size_t i = 0; i < table.count; i++) {
        const struct gpu_reach *row = &table.items[i];
        is_for_amd |= row->gpu.gfx != NULL;
        if (row->fit >= FIT_JIT)
            strlist_add(a, row->fit == FIT_JIT ? &out->jit_gpus : &out->native_gpus,
                        str_printable(a, gpu_name(a, &row->gpu)));
    }
    out->driver = reach_lowest_driver(a, survey, &table).version;
    find_cuda(a, survey, out);
    const char *rocm = local_number(a, out, "rocm", "0123456789.");
    if (rocm || is_for_amd)
        strlist_addf(a, &out->platforms, "rocm%s", rocm ? rocm : "");
}

static const char *minor_text(struct arena *a, const struct version *version) {
    return str_printf(a, "%" PRIu64 ".%" PRIu64, version_part(version, 0),
                      version_part(version, 1));
}

/* The one minor version of torch that a requirement allows, or NULL. */
static const char *pinned_torch(struct arena *a, const char *line) {
    struct requirement requirement;
    if (!requirement_names(a, line, "torch") || requirement_parse(a, line, &requirement) ||
        requirement.marker)
        return NULL;
    for (size_t i = 0; i < requirement.specifiers.count; i++) {
        const struct specifier *specifier = &requirement.specifiers.items[i];
        size_t parts = specifier->version.release.count;
        if ((specifier->op == SPECIFIER_EQUAL && parts >= 2) ||
            (specifier->op == SPECIFIER_COMPATIBLE && parts >= 3))
            return minor_text(a, &specifier->version);
    }
    return NULL;
}

static void find_torch(struct arena *a, const struct survey *survey, const struct headers *metadata,
                       struct listing *out) {
    struct strlist lines = headers_get_all(a, metadata, "Requires-Dist");
    for (size_t i = 0; !out->torch && i < lines.count; i++)
        out->torch = pinned_torch(a, lines.items[i]);
    const char *number = local_number(a, out, "torch", "0123456789.");
    struct version named;
    if (!out->torch && number && version_parse(a, number, &named))
        out->torch = named.release.count > 1
                         ? minor_text(a, &named)
                         : str_printf(a, "%c.%s", *number, number[1] ? number + 1 : "0");
    bool is_tied = false;
    for (size_t i = 0; i < survey->binaries.count; i++)
        is_tied |= survey->binaries.items[i].facts.torch_abi == TORCH_ABI_VERSIONED;
    if (is_tied && !out->torch)
        report_warning("`%s` works with one version of torch and does not say which, so it is "
                       "listed for all; `warpwheel repair --torch VERSION` pins it",
                       out->file);
}

static struct error *check_soundness(struct arena *a, const struct survey *survey,
                                     const struct headers *metadata, const struct listing *out) {
    for (size_t i = 0; i < survey->wheel.zip.count; i++)
        if (survey->members[i].damage)
            return error_new(a, "`%s` is damaged: %s", survey->wheel.zip.entries[i].name,
                             survey->members[i].damage);
    const char *name = headers_get(metadata, "Name"), *version = headers_get(metadata, "Version");
    if (!name || !version)
        return error_new(a, "it has no METADATA with a name and a version");
    if (!str_eq(name_normalize(a, name), out->project) ||
        !str_eq(version_normalize(a, version), out->version_text))
        return error_new(a, "its METADATA says `%s %s`, unlike its file name", name, version);
    return NULL;
}

static const char *header_text(struct arena *a, const struct headers *metadata, const char *name) {
    const char *value = headers_get(metadata, name);
    return value && *value ? str_printable(a, value) : NULL;
}

static struct error *describe(struct arena *a, const struct survey *survey, struct listing *out,
                              const char **text) {
    *text = survey->wheel.metadata_text ? survey->wheel.metadata_text : "";
    struct digest digest = hash_bytes(*text, strlen(*text));
    struct headers metadata = headers_parse(a, *text);
    out->metadata_sha256 = digest_hex(a, &digest);
    TRY(listing_complete(a, out));
    TRY(check_soundness(a, survey, &metadata, out));
    out->summary = header_text(a, &metadata, "Summary");
    out->requires_python = header_text(a, &metadata, "Requires-Python");
    out->python = reach_python_text(a, &survey->wheel.name);
    out->system = reach_system_text(a, survey);
    find_gpus(a, survey, out);
    find_torch(a, survey, &metadata, out);
    return NULL;
}

struct error *listing_describe(struct arena *a, const char *path, struct listing *out,
                               const char **metadata) {
    struct survey survey = {0};
    out->file = path_base(path);
    out->size = os_stat(path).size;
    struct error *err = survey_wheel(a, path, SURVEY_HASHES, &survey);
    if (!err)
        err = describe(a, &survey, out, metadata);
    survey_close(&survey);
    return error_hint(a, error_wrap(a, err, "cannot publish `%s`", path),
                      "`warpwheel check` lists every fault of a wheel");
}
