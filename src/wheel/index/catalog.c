#include "wheel/index/catalog.h"

#include "base/fs.h"
#include "base/json.h"
#include "base/path.h"
#include "project/requirement.h"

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

struct error *listing_complete(struct arena *a, struct listing *listing) {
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
