#include "wheel/index/catalog.h"

#include "base/fs.h"
#include "base/json.h"
#include "base/map.h"
#include "base/path.h"
#include "base/report.h"
#include "format/facts.h"
#include "project/headers.h"
#include "project/requirement.h"
#include "wheel/inspect/inspect.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

enum { CATALOG_FORMAT = 1, HASH_LENGTH = 64, FOLDER_HASH_LENGTH = 16 };

#define FIELD(name) offsetof(struct listing, name)
static const struct field {
    const char *key;
    enum { REQUIRED_TEXT, OPTIONAL_TEXT, LIST } type;
    size_t offset;
} fields[] = {
    {"file", REQUIRED_TEXT, FIELD(file)},
    {"sha256", REQUIRED_TEXT, FIELD(sha256)},
    {"metadata-sha256", REQUIRED_TEXT, FIELD(metadata_sha256)},
    {"added", REQUIRED_TEXT, FIELD(added)},
    {"summary", OPTIONAL_TEXT, FIELD(summary)},
    {"requires-python", OPTIONAL_TEXT, FIELD(requires_python)},
    {"python", REQUIRED_TEXT, FIELD(python)},
    {"system", REQUIRED_TEXT, FIELD(system)},
    {"platforms", LIST, FIELD(platforms)},
    {"torch", OPTIONAL_TEXT, FIELD(torch)},
    {"native-gpus", LIST, FIELD(native_gpus)},
    {"jit-gpus", LIST, FIELD(jit_gpus)},
    {"driver", OPTIONAL_TEXT, FIELD(driver)},
};

static bool consists_of(const char *text, const char *characters) {
    return *text && !text[strspn(text, characters)];
}

static bool is_hash(const char *text) {
    return strlen(text) == HASH_LENGTH && consists_of(text, "0123456789abcdef");
}

static bool is_platform(const char *text) {
    const char *number = str_after(text, str_starts(text, "cu") ? "cu" : "rocm");
    return str_eq(text, "rocm") || (number && consists_of(number, "0123456789."));
}

/* Fills in the fields that follow from the file name, and checks every field that goes into a path.
 */
static struct error *listing_complete(struct arena *a, struct listing *listing) {
    struct wheel_name name;
    TRY(wheel_name_parse(a, listing->file, &name));
    bool is_sound = str_eq(path_base(listing->file), listing->file) && is_hash(listing->sha256) &&
                    is_hash(listing->metadata_sha256) &&
                    (!listing->torch || consists_of(listing->torch, "0123456789."));
    for (size_t i = 0; i < listing->platforms.count; i++)
        is_sound &= is_platform(listing->platforms.items[i]);
    if (!is_sound)
        return error_new(a, "the record of `%s` is damaged", listing->file);
    if (!name_is_valid(name.distribution) || !version_parse(a, name.version, &listing->version))
        return error_new(a, "`%s` does not start with a name and a version", listing->file);
    listing->project = name_normalize(a, name.distribution);
    listing->version_text = version_text(a, &listing->version);
    return NULL;
}

const char *listing_dir(struct arena *a, const struct listing *listing) {
    return str_printf(a, "files/%.*s", FOLDER_HASH_LENGTH, listing->sha256);
}

static struct error *read_listing(struct arena *a, const json_t *record, struct listing *out) {
    for (const struct field *field = fields; field < fields + ARRAY_LEN(fields); field++) {
        const json_t *value = json_object_get(record, field->key);
        void *slot = (char *)out + field->offset;
        for (size_t i = 0; field->type == LIST && i < json_array_size(value); i++)
            if (json_is_string(json_array_get(value, i)))
                strlist_add(a, slot, str_dup(a, json_string_value(json_array_get(value, i))));
        if (field->type != LIST)
            *(const char **)slot = str_dup(a, json_string_value(value));
        if (field->type == REQUIRED_TEXT && !json_is_string(value))
            return error_new(a, "a wheel's record has no `%s`", field->key);
    }
    out->size = (uint64_t)json_integer_value(json_object_get(record, "size"));
    return listing_complete(a, out);
}

static struct error *read_document(struct arena *a, const json_t *document, struct catalog *out) {
    const json_t *wheels = json_object_get(document, "wheels");
    json_int_t format = json_integer_value(json_object_get(document, "format"));
    if (format > CATALOG_FORMAT)
        return error_hint(a,
                          error_new(a, "it has format %lld, which is newer than this warpwheel",
                                    (long long)format),
                          "upgrade warpwheel");
    if (format != CATALOG_FORMAT || !json_is_array(wheels))
        return error_new(a, "it is not the catalog of an index");
    out->title = str_dup(a, json_string_value(json_object_get(document, "title")));
    out->base_url = str_dup(a, json_string_value(json_object_get(document, "base-url")));
    for (size_t i = 0; i < json_array_size(wheels); i++)
        TRY(read_listing(a, json_array_get(wheels, i), VEC_ADD(a, &out->wheels)));
    return NULL;
}

struct error *catalog_read(struct arena *a, const char *site, struct catalog *out) {
    const char *path = path_join(a, site, CATALOG_NAME);
    char *text;
    size_t size;
    json_error_t fault;
    *out = (struct catalog){0};
    if (!fs_exists(path))
        return NULL;
    TRY(fs_read(a, path, &text, &size));
    json_t *document = json_loadb(text, size, 0, &fault);
    struct error *err = document ? read_document(a, document, out)
                                 : error_new(a, "line %d: %s", fault.line, fault.text);
    json_decref(document);
    if (err && !err->hint)
        error_hint(a, err, "restore it; or delete it, and give `%s/files` as an input", site);
    return error_wrap(a, err, "cannot read `%s`", path);
}

static json_t *listing_json(const struct listing *listing) {
    json_t *record = json_pack("{sI}", "size", (json_int_t)listing->size);
    for (const struct field *field = fields; field < fields + ARRAY_LEN(fields); field++) {
        const void *slot = (const char *)listing + field->offset;
        const struct strlist *list = field->type == LIST ? slot : NULL;
        json_t *value = list ? json_from_strings(list) : json_string(*(const char *const *)slot);
        if (value)
            json_object_set_new(record, field->key, value);
    }
    return record;
}

struct error *catalog_write(struct arena *a, const char *site, const struct catalog *catalog) {
    json_t *wheels = json_array();
    for (size_t i = 0; i < catalog->wheels.count; i++)
        json_array_append_new(wheels, listing_json(&catalog->wheels.items[i]));
    return site_write_json(a, path_join(a, site, CATALOG_NAME),
                           json_pack("{si ss* ss* so}", "format", CATALOG_FORMAT, "title",
                                     catalog->title, "base-url", catalog->base_url, "wheels",
                                     wheels));
}

struct error *site_write_json(struct arena *a, const char *path, json_t *value) {
    const char *dumped = json_dump_text(a, value, JSON_INDENT(1));
    const char *text = dumped ? str_printf(a, "%s\n", dumped) : NULL;
    json_decref(value);
    if (!text)
        return error_new(a, "cannot write `%s`: its text is not UTF-8", path);
    return fs_write_if_changed(a, path, text, strlen(text));
}

/* What a wheel was built for, from its binaries and its metadata. */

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
static void find_cuda(struct arena *a, const struct contents *contents, struct listing *out) {
    unsigned newest[MOST_CUDA_MAJORS] = {0}; /* by major: 129, or 12 if the minor is not known */
    uint64_t named = 0;
    const char *number = local_number(a, out, "cu", "0123456789");
    if (number)
        str_to_u64(number, &named);
    for (size_t i = 0; i < contents->binaries.count; i++) {
        const struct wheel_binary *binary = &contents->binaries.items[i];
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

static void find_gpus(struct arena *a, const struct contents *contents, struct listing *out) {
    struct gpu_support_list table = gpu_support_table(a, contents);
    bool is_for_amd = false;
    for (size_t i = 0; i < table.count; i++) {
        const struct gpu_support *row = &table.items[i];
        is_for_amd |= row->gpu.gfx != NULL;
        if (row->fit >= FIT_JIT)
            strlist_add(a, row->fit == FIT_JIT ? &out->jit_gpus : &out->native_gpus,
                        str_printable(a, gpu_name(a, &row->gpu)));
    }
    out->driver = gpu_support_lowest_driver(a, contents, &table).version;
    find_cuda(a, contents, out);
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
    if (!requirement_names(a, line, "torch") || failed(requirement_parse(a, line, &requirement)) ||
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

static void find_torch(struct arena *a, const struct contents *contents,
                       const struct headers *metadata, struct listing *out) {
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
    for (size_t i = 0; i < contents->binaries.count; i++)
        is_tied |= contents->binaries.items[i].facts.torch_abi == TORCH_ABI_VERSIONED;
    if (is_tied && !out->torch)
        report_warning("`%s` works with one version of torch and does not say which, so it is "
                       "listed for all; `warpwheel repair --torch VERSION` pins it",
                       out->file);
}

static struct error *check_soundness(struct arena *a, const struct contents *contents,
                                     const struct headers *metadata, const struct listing *out) {
    for (size_t i = 0; i < contents->wheel.zip.count; i++)
        if (contents->members[i].damage)
            return error_new(a, "`%s` is damaged: %s", contents->wheel.zip.entries[i].name,
                             contents->members[i].damage);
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

static struct error *describe(struct arena *a, const struct contents *contents, struct listing *out,
                              const char **text) {
    *text = contents->wheel.metadata_text ? contents->wheel.metadata_text : "";
    struct digest digest = hash_bytes(*text, strlen(*text));
    struct headers metadata = headers_parse(a, *text);
    out->metadata_sha256 = digest_hex(a, &digest);
    TRY(listing_complete(a, out));
    TRY(check_soundness(a, contents, &metadata, out));
    out->summary = header_text(a, &metadata, "Summary");
    out->requires_python = header_text(a, &metadata, "Requires-Python");
    out->python = runs_on_python_text(a, &contents->wheel.name);
    out->system = runs_on_system_text(a, contents);
    find_gpus(a, contents, out);
    find_torch(a, contents, &metadata, out);
    return NULL;
}

struct error *listing_describe(struct arena *a, const char *path, struct listing *out,
                               const char **metadata) {
    struct contents contents = {0};
    out->file = path_base(path);
    out->size = os_stat(path).size;
    struct error *err = contents_read_wheel(a, path, CONTENTS_HASHES, &contents);
    if (!err)
        err = describe(a, &contents, out, metadata);
    contents_close(&contents);
    return error_hint(a, error_wrap(a, err, "cannot publish `%s`", path),
                      "`warpwheel check` lists every fault of a wheel");
}

/* Which sub-indexes there are, and which wheels each lists. */

const char *platform_title(struct arena *a, const char *platform) {
    const char *cuda = platform ? str_after(platform, "cu") : NULL;
    if (!platform)
        return "CPU";
    if (!cuda)
        return str_trim(a, str_printf(a, "ROCm %s", str_after(platform, "rocm")));
    return strlen(cuda) == 3 ? str_printf(a, "CUDA %.2s.%s", cuda, cuda + 2)
                             : str_printf(a, "CUDA %s", cuda);
}

bool listings_clash(const struct listing *left, const struct listing *right) {
    bool share_platform = !left->platforms.count && !right->platforms.count;
    for (size_t i = 0; i < left->platforms.count; i++)
        share_platform |= strlist_has(&right->platforms, left->platforms.items[i]);
    return share_platform && str_eq(left->torch, right->torch) &&
           str_eq_nocase(left->file, right->file);
}

static void add_subindex(struct arena *a, struct subindexes *subindexes, const char *platform,
                         const char *torch) {
    const char *name = str_printf(a, "%s%s%s", platform ? platform : "cpu", torch ? "-torch" : "",
                                  torch ? torch : "");
    for (size_t i = 0; i < subindexes->count; i++)
        if (str_eq(subindexes->items[i].name, name))
            return;
    *VEC_ADD(a, subindexes) = (struct subindex){name, platform, torch};
}

/* A build for the CPU must not stand in for the same project's GPU builds, unless it is older than
 * all of them. */
static bool is_outdone(const struct catalog *catalog, const struct listing *listing) {
    struct version release = listing->version;
    release.local = NULL;
    for (size_t i = 0; i < catalog->wheels.count; i++) {
        const struct listing *other = &catalog->wheels.items[i];
        struct version others = other->version;
        others.local = NULL;
        if (other->platforms.count && str_eq(other->project, listing->project) &&
            version_compare(&others, &release) <= 0)
            return true;
    }
    return false;
}

enum { MAJOR_LENGTH = 4 }; /* of "cu13", and of "rocm" */

/* From worst to best. */
enum match { MATCH_NONE, MATCH_ANY, MATCH_MAJOR, MATCH_EXACT };

static enum match match_platform(const struct listing *listing, const char *platform) {
    if (!listing->platforms.count)
        return platform ? MATCH_ANY : MATCH_EXACT;
    if (platform && strlist_has(&listing->platforms, platform))
        return MATCH_EXACT;
    for (size_t i = 0; platform && i < listing->platforms.count; i++) {
        const char *own = listing->platforms.items[i];
        bool names_no_minor = strlen(own) == MAJOR_LENGTH,
             is_older_cuda = !listing->torch && str_starts(own, "cu") && strcmp(own, platform) < 0;
        if (!strncmp(own, platform, MAJOR_LENGTH) && (names_no_minor || is_older_cuda))
            return MATCH_MAJOR;
    }
    return MATCH_NONE;
}

/* Ranks how well a wheel fits a sub-index; 0 means that it does not belong there. */
static unsigned fitness(const struct listing *listing, const struct subindex *subindex) {
    enum match platform = match_platform(listing, subindex->platform);
    bool is_same_torch = str_eq(listing->torch, subindex->torch);
    return platform && (is_same_torch || !listing->torch) ? 2 * platform + is_same_torch : 0;
}

static int by_project_and_age(const void *left_item, const void *right_item) {
    const struct listing *left = *(const struct listing *const *)left_item,
                         *right = *(const struct listing *const *)right_item;
    int order = strcmp(left->project, right->project);
    order = order ? order : version_compare(&right->version, &left->version);
    order = order ? order : strcmp(left->version_text, right->version_text);
    order = order ? order : strcmp(left->system, right->system);
    return order ? order : strcmp(left->file, right->file);
}

static void fill(struct arena *a, const struct catalog *catalog, struct subindex *subindex) {
    struct map by_file = {0};
    for (size_t i = 0; i < catalog->wheels.count; i++) {
        struct listing *listing = &catalog->wheels.items[i];
        const struct listing *namesake = map_get(&by_file, listing->file);
        if (fitness(listing, subindex) > (namesake ? fitness(namesake, subindex) : 0) &&
            !(subindex->platform && !listing->platforms.count && is_outdone(catalog, listing)))
            map_put(a, &by_file, listing->file, listing);
    }
    for (size_t i = 0; i < by_file.count; i++)
        *VEC_ADD(a, &subindex->wheels) = by_file.items[i].value;
    qsort(subindex->wheels.items, subindex->wheels.count, sizeof *subindex->wheels.items,
          by_project_and_age);
}

static int newest_subindex_first(const void *left_item, const void *right_item) {
    const struct subindex *left = left_item, *right = right_item;
    if (!left->platform != !right->platform)
        return left->platform ? -1 : 1;
    int order = left->platform ? *left->platform - *right->platform : 0;
    if (left->platform && !order)
        order = strcmp(right->platform, left->platform);
    return order ? order
                 : version_compare_numbers(right->torch ? right->torch : "0",
                                           left->torch ? left->torch : "0");
}

struct subindexes subindexes_of(struct arena *a, const struct catalog *catalog) {
    struct subindexes subindexes = {0};
    for (size_t i = 0; i < catalog->wheels.count; i++) {
        const struct listing *listing = &catalog->wheels.items[i];
        for (size_t j = 0; j < listing->platforms.count; j++)
            add_subindex(a, &subindexes, listing->platforms.items[j], listing->torch);
        if (!listing->platforms.count)
            add_subindex(a, &subindexes, NULL, listing->torch);
    }
    for (size_t i = 0; i < subindexes.count; i++)
        fill(a, catalog, &subindexes.items[i]);
    if (subindexes.count)
        qsort(subindexes.items, subindexes.count, sizeof *subindexes.items, newest_subindex_first);
    return subindexes;
}

size_t subindex_project_end(const struct subindex *subindex, size_t first) {
    size_t end = first;
    while (end < subindex->wheels.count &&
           str_eq(subindex->wheels.items[end]->project, subindex->wheels.items[first]->project))
        end++;
    return end;
}
