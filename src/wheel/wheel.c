#include "wheel/wheel.h"

#include "base/path.h"
#include "base/report.h"
#include "base/version.h"
#include "project/requirement.h"
#include "wheel/policy.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

static bool is_made_of(const char *text, const char *punctuation) {
    if (!text || !*text)
        return false;
    for (; *text; text++)
        if (!isalnum((unsigned char)*text) && !strchr(punctuation, *text))
            return false;
    return true;
}

static bool is_tag_set(const char *text) {
    return is_made_of(text, "_.") && text[0] != '.' && !str_ends(text, ".") && !strstr(text, "..");
}

struct error *wheel_name_validate(struct arena *a, const struct wheel_name *name) {
    const struct {
        const char *what, *text;
        bool is_valid;
    } parts[] = {
        {"project name", name->distribution,
         is_made_of(name->distribution, "_.") && name->distribution[0] != '.'},
        {"version", name->version, is_made_of(name->version, "_.!+")},
        {"build tag (it starts with a digit, and has no `-`)", name->build,
         !name->build || (is_made_of(name->build, "_.+") && isdigit((unsigned char)*name->build))},
        {"Python tag", name->python, is_tag_set(name->python)},
        {"ABI tag", name->abi, is_tag_set(name->abi)},
        {"platform tag", name->platform, is_tag_set(name->platform)},
    };
    for (size_t i = 0; i < ARRAY_LEN(parts); i++)
        if (!parts[i].is_valid)
            return error_new(a, "`%s` is not a valid %s", parts[i].text ? parts[i].text : "",
                             parts[i].what);
    return NULL;
}

static struct error *split_name(struct arena *a, const char *file, struct wheel_name *out) {
    if (!str_ends(file, ".whl"))
        return error_new(a, "it does not end in `.whl`");
    struct strlist parts = str_split(a, str_slice(a, file, strlen(file) - strlen(".whl")), "-");
    size_t dashes = 0;
    for (const char *at = file; *at; at++)
        dashes += *at == '-';
    if (parts.count != dashes + 1 || parts.count < 5 || parts.count > 6)
        return error_new(a, "it does not have five or six parts");
    *out = (struct wheel_name){.distribution = parts.items[0],
                               .version = parts.items[1],
                               .build = parts.count == 6 ? parts.items[2] : NULL,
                               .python = parts.items[parts.count - 3],
                               .abi = parts.items[parts.count - 2],
                               .platform = parts.items[parts.count - 1]};
    return wheel_name_validate(a, out);
}

/* PEP 825 puts a label after the platform tag. NULL for any other name. */
static const char *variant_label(struct arena *a, const char *file) {
    const char *label = str_ends(file, ".whl") ? strrchr(file, '-') : NULL;
    struct wheel_name name;
    if (!label || succeeded(split_name(a, file, &name)) ||
        failed(split_name(a, str_printf(a, "%.*s.whl", (int)(label - file), file), &name)))
        return NULL;
    return path_matches("[cgip][py][0-9]*", name.python) ? path_stem(a, label + 1) : NULL;
}

struct error *wheel_name_parse(struct arena *a, const char *path, struct wheel_name *out) {
    const char *file = path_base(path), *label = variant_label(a, file);
    if (label)
        return error_hint(a,
                          error_new(a, "`%s` is a variant wheel, with the label `%s`", file, label),
                          "warpwheel does not read these, as PEP 825 is a draft; give it the wheel "
                          "that the variant was made from");
    struct error *err = error_wrap(a, split_name(a, file, out), "`%s` is not a wheel's name", file);
    return error_hint(a, err, "a wheel is named `NAME-VERSION[-BUILD]-PYTHON-ABI-PLATFORM.whl`");
}

char *wheel_file_name(struct arena *a, const struct wheel_name *name) {
    return str_printf(a, "%s-%s%s%s-%s-%s-%s.whl", name->distribution, name->version,
                      name->build ? "-" : "", name->build ? name->build : "", name->python,
                      name->abi, name->platform);
}

char *wheel_dist_info(struct arena *a, const struct wheel_name *name) {
    return str_printf(a, "%s-%s.dist-info", name->distribution, name->version);
}

char *wheel_data_dir(struct arena *a, const struct wheel_name *name) {
    return str_printf(a, "%s-%s.data", name->distribution, name->version);
}

struct strlist wheel_name_tags(struct arena *a, const struct wheel_name *name) {
    struct strlist pythons = str_split(a, name->python, "."), abis = str_split(a, name->abi, ".");
    struct strlist platforms = str_split(a, name->platform, "."), tags = {0};
    for (size_t i = 0; i < pythons.count; i++)
        for (size_t j = 0; j < abis.count; j++)
            for (size_t k = 0; k < platforms.count; k++)
                strlist_addf(a, &tags, "%s-%s-%s", pythons.items[i], abis.items[j],
                             platforms.items[k]);
    return tags;
}

struct error *wheel_name_set_tags(struct arena *a, struct wheel_name *name,
                                  const struct strlist *tags) {
    struct strlist sets[3] = {{0}};
    for (size_t i = 0; i < tags->count; i++) {
        struct strlist parts = str_split(a, tags->items[i], "-");
        if (parts.count != ARRAY_LEN(sets))
            return error_new(a, "the tag `%s` is not `PYTHON-ABI-PLATFORM`", tags->items[i]);
        for (size_t part = 0; part < ARRAY_LEN(sets); part++) {
            struct strlist members = str_split(a, parts.items[part], ".");
            for (size_t j = 0; j < members.count; j++)
                strlist_add_unique(a, &sets[part], members.items[j]);
        }
    }
    if (!tags->count)
        return error_new(a, "there is no `Tag` line");
    for (size_t part = 0; part < ARRAY_LEN(sets); part++)
        strlist_sort(&sets[part]);
    name->python = strlist_join(a, &sets[0], ".");
    name->abi = strlist_join(a, &sets[1], ".");
    name->platform = strlist_join(a, &sets[2], ".");
    return wheel_name_validate(a, name);
}

/* Whether `tag` is PREFIX and a minor version no later than the interpreter's. */
static bool is_no_later(const char *tag, const char *prefix, const struct python *python) {
    const char *minor = str_after(tag, prefix);
    return minor && strtoul(minor, NULL, 10) <= python->version.minor;
}

static bool takes_tag(const struct python *python, const char *python_tag, const char *abi) {
    if (str_eq(abi, "none"))
        return str_eq(python_tag, python->python_tag) || is_no_later(python_tag, "py3", python);
    if (str_eq(abi, python->free_threaded ? "abi3t" : "abi3"))
        return is_no_later(python_tag, "cp3", python);
    return str_eq(python_tag, python->python_tag) && str_eq(abi, python->abi_tag);
}

bool wheel_suits_abi(struct arena *a, const struct wheel_name *name, const struct python *python) {
    struct strlist pythons = str_split(a, name->python, "."), abis = str_split(a, name->abi, ".");
    bool taken = false;
    for (size_t p = 0; p < pythons.count; p++)
        for (size_t k = 0; k < abis.count; k++)
            taken |= takes_tag(python, pythons.items[p], abis.items[k]);
    return taken;
}

bool wheel_suits_machine(struct arena *a, const struct wheel_name *name,
                         const struct python *python) {
    struct strlist tags = str_split(a, name->platform, ".");
    struct platform own = platform_of_tag(python->platform_tag);
    for (size_t i = 0; i < tags.count; i++) {
        struct platform platform = platform_of_tag(tags.items[i]);
        if (platform.format == BINARY_NONE ||
            (platform.format == own.format && str_eq(platform.machine, own.machine)))
            return true;
    }
    return false;
}

struct cursor {
    const char *at, *end;
    size_t line;
};

static bool at_field_end(const struct cursor *c) {
    return c->at == c->end || *c->at == ',' || *c->at == '\r' || *c->at == '\n';
}

static bool accept(struct cursor *c, char wanted) {
    bool found = c->at < c->end && *c->at == wanted;
    c->at += found;
    return found;
}

static struct error *read_field(struct arena *a, struct cursor *c, const char **out) {
    bool is_quoted = accept(c, '"');
    const char *start = c->at;
    if (!is_quoted) {
        while (!at_field_end(c))
            c->at++;
        *out = str_slice(a, start, (size_t)(c->at - start));
        return NULL;
    }
    do {
        c->at = memchr(c->at, '"', (size_t)(c->end - c->at));
        if (!c->at)
            return error_new(a, "line %zu of RECORD has an unclosed quote", c->line);
        c->at++;
    } while (accept(c, '"'));
    if (!at_field_end(c))
        return error_new(a, "line %zu of RECORD has text after a closing quote", c->line);
    *out = str_replace(a, str_slice(a, start, (size_t)(c->at - 1 - start)), "\"\"", "\"");
    return NULL;
}

static struct error *read_row(struct arena *a, struct cursor *c, struct record_row *row) {
    *row = (struct record_row){.path = "", .hash = "", .size = "", .line = c->line};
    const char **fields[] = {&row->path, &row->hash, &row->size};
    do {
        const char *surplus;
        TRY(read_field(a, c, row->field_count < 3 ? fields[row->field_count] : &surplus));
        row->field_count++;
    } while (accept(c, ','));
    return NULL;
}

struct error *record_parse(struct arena *a, const char *text, size_t size, struct record *out) {
    *out = (struct record){0};
    for (struct cursor c = {text, text + size, 1}; c.at < c.end; c.line++) {
        if (*c.at != '\r' && *c.at != '\n')
            TRY(read_row(a, &c, VEC_ADD(a, out)));
        accept(&c, '\r');
        accept(&c, '\n');
    }
    for (size_t i = out->count; i-- > 0;)
        map_put(a, &out->by_path, out->items[i].path, &out->items[i]);
    return NULL;
}

const struct record_row *record_find(const struct record *record, const char *path) {
    return map_get(&record->by_path, path);
}

enum record_match record_compare(struct arena *a, const struct record_row *row,
                                 const struct digest *digest) {
    if (!*row->hash)
        return RECORD_NO_HASH;
    const char *written = str_after(row->hash, "sha256=");
    if (!written)
        return RECORD_OTHER_ALGORITHM;
    const char *expected = digest_base64url(a, digest);
    if (str_eq(written, expected) || str_eq_nocase(written, digest_hex(a, digest)))
        return RECORD_MATCHES;
    const char *unpadded = str_replace(a, written, "=", "");
    const char *url_safe = str_replace(a, str_replace(a, unpadded, "+", "-"), "/", "_");
    return str_eq(url_safe, expected) ? RECORD_MATCHES : RECORD_DIFFERS;
}

void record_add_row(struct arena *a, struct strbuf *text, const char *path,
                    const struct digest *digest, uint64_t size) {
    if (strpbrk(path, ",\"\r\n"))
        strbuf_addf(a, text, "\"%s\"", str_replace(a, path, "\"", "\"\""));
    else
        strbuf_add(a, text, path);
    if (digest)
        strbuf_addf(a, text, ",sha256=%s,%" PRIu64 "\n", digest_base64url(a, digest), size);
    else
        strbuf_add(a, text, ",,\n");
}

#define DIST_INFO ".dist-info"

/* Once parsed, these files take many times their size. METADATA holds the README. */
enum { MAX_METADATA_SIZE = 16 << 20, MAX_WHEEL_SIZE = 64 << 10 };

struct wheel_info wheel_info_parse(struct arena *a, const char *text) {
    struct headers headers = headers_parse(a, text);
    const char *purelib = headers_get(&headers, "Root-Is-Purelib");
    return (struct wheel_info){.wheel_version = headers_get(&headers, "Wheel-Version"),
                               .generator = headers_get(&headers, "Generator"),
                               .build = headers_get(&headers, "Build"),
                               .root_is_purelib = purelib && str_eq_nocase(purelib, "true"),
                               .tags = headers_get_all(a, &headers, "Tag")};
}

void wheel_info_follow(struct arena *a, struct headers *info, const struct wheel_name *name) {
    headers_remove(info, "Build");
    headers_remove(info, "Tag");
    if (name->build)
        headers_add(a, info, "Build", name->build);
    struct strlist tags = wheel_name_tags(a, name);
    for (size_t i = 0; i < tags.count; i++)
        headers_add(a, info, "Tag", tags.items[i]);
}

char *wheel_info_text(struct arena *a, const struct wheel_name *name, bool root_is_purelib) {
    struct headers info = {0};
    headers_add(a, &info, "Wheel-Version", "1.0");
    headers_add(a, &info, "Generator", "warpwheel " WARPWHEEL_VERSION);
    headers_add(a, &info, "Root-Is-Purelib", root_is_purelib ? "true" : "false");
    wheel_info_follow(a, &info, name);
    return headers_text(a, &info);
}

/* The length of a name's first component if that is a `.dist-info` folder, or 0. */
static size_t dist_info_length(const char *member) {
    size_t length = strcspn(member, "/"), ending = strlen(DIST_INFO);
    bool matches = member[length] && length > ending &&
                   memcmp(member + length - ending, DIST_INFO, ending) == 0;
    return matches ? length : 0;
}

static struct error *find_dist_info(struct arena *a, struct wheel *wheel) {
    for (size_t i = 0; i < wheel->zip.count; i++) {
        const struct zip_entry *entry = &wheel->zip.entries[i];
        size_t length = dist_info_length(entry->name);
        if (!length || entry->is_dir)
            continue;
        const char *folder = str_slice(a, entry->name, length);
        if (wheel->dist_info && !str_eq(folder, wheel->dist_info))
            return error_new(a, "it has both `%s` and `%s`", wheel->dist_info, folder);
        wheel->dist_info = folder;
    }
    if (!wheel->dist_info)
        return error_new(a, "it has no `" DIST_INFO "` folder");
    int stem = (int)(strlen(wheel->dist_info) - strlen(DIST_INFO));
    wheel->data_dir = str_printf(a, "%.*s.data", stem, wheel->dist_info);
    return NULL;
}

/* Room for each member's row, with its name quoted and any hash, and for some stale rows. */
static uint64_t max_record_size(const struct zip *zip) {
    enum { FOR_HASH_AND_SIZE = 200, FOR_STALE_ROWS = 4 << 20 };
    uint64_t size = FOR_STALE_ROWS;
    for (size_t i = 0; i < zip->count; i++)
        size += 2 * strlen(zip->entries[i].name) + FOR_HASH_AND_SIZE;
    return size;
}

static struct error *read_info_file(struct arena *a, const struct wheel *wheel, const char *file,
                                    uint64_t max_size, const char **text) {
    const struct zip_entry *entry = zip_find(&wheel->zip, path_join(a, wheel->dist_info, file));
    char *data = NULL;
    size_t size = 0;
    if (entry && entry->size > max_size)
        return error_new(a, "`%s` is over the limit of %s", entry->name,
                         str_from_size(a, max_size));
    if (entry)
        TRY(zip_read(a, &wheel->zip, entry, &data, &size));
    if (data && strlen(data) != size)
        return error_new(a, "`%s` holds a NUL, so it is not text", entry->name);
    *text = data;
    return NULL;
}

static struct error *read_dist_info(struct arena *a, struct wheel *wheel) {
    TRY(find_dist_info(a, wheel));
    TRY(read_info_file(a, wheel, "METADATA", MAX_METADATA_SIZE, &wheel->metadata_text));
    TRY(read_info_file(a, wheel, "WHEEL", MAX_WHEEL_SIZE, &wheel->info_text));
    TRY(read_info_file(a, wheel, "RECORD", max_record_size(&wheel->zip), &wheel->record_text));
    if (wheel->info_text)
        wheel->info = wheel_info_parse(a, wheel->info_text);
    if (!wheel->record_text)
        return NULL;
    return record_parse(a, wheel->record_text, strlen(wheel->record_text), &wheel->record);
}

struct error *wheel_open(struct arena *a, const char *path, struct wheel *out) {
    *out = (struct wheel){0};
    TRY(zip_open(a, path, &out->zip));
    struct error *err = wheel_name_parse(a, path, &out->name);
    if (!err)
        err = error_wrap(a, read_dist_info(a, out), "`%s` is not a valid wheel", path);
    if (err)
        wheel_close(out);
    return err;
}

void wheel_close(struct wheel *wheel) {
    zip_close(&wheel->zip);
}

const char *wheel_installed_path(struct arena *a, const struct wheel *wheel, const char *member) {
    static const struct {
        const char *scheme, *place;
    } schemes[] = {
        {"/purelib/", ""},
        {"/platlib/", ""},
        {"/scripts/", "../../../bin/"},
        {"/data/", "../../../"},
        {"/headers/", "../../../include/"},
    };
    const char *inside = str_after(member, wheel->data_dir);
    for (size_t i = 0; inside && i < ARRAY_LEN(schemes); i++) {
        const char *rest = str_after(inside, schemes[i].scheme);
        if (rest)
            return str_printf(a, "%s%s", schemes[i].place, rest);
    }
    return member;
}

static int in_wheel_order(const void *left, const void *right) {
    const char *x = ((const struct zip_member *)left)->name;
    const char *y = ((const struct zip_member *)right)->name;
    int order = (dist_info_length(x) != 0) - (dist_info_length(y) != 0);
    return order ? order : strcmp(x, y);
}

static struct error *write_with_record(struct arena *a, struct zip_writer *writer,
                                       const char *record_name, struct zip_members *members) {
    if (members->count)
        qsort(members->items, members->count, sizeof *members->items, in_wheel_order);
    TRY(zip_writer_add(a, writer, members->items, members->count));

    struct strbuf text = {0};
    for (size_t i = 0; i < members->count; i++) {
        const struct zip_member *member = &members->items[i];
        record_add_row(a, &text, member->name, &member->digest, member->size);
    }
    record_add_row(a, &text, record_name, NULL, 0);
    struct zip_member record = {.name = record_name, .data = text.data, .size = text.size};
    TRY(zip_writer_add(a, writer, &record, 1));
    return zip_writer_commit(a, writer);
}

struct error *wheel_write(struct arena *a, const struct wheel_name *name,
                          struct zip_members *members, const char *out_dir, const char **path) {
    TRY(wheel_name_validate(a, name));
    *path = path_join(a, out_dir, wheel_file_name(a, name));
    struct zip_writer *writer = NULL;
    struct error *err = zip_writer_begin(a, *path, 0, &writer);
    if (!err)
        err =
            write_with_record(a, writer, path_join(a, wheel_dist_info(a, name), "RECORD"), members);
    zip_writer_discard(writer);
    return error_wrap(a, err, "cannot write `%s`", *path);
}

bool wheel_is_record(const char *dist_info, const char *member) {
    static const char *const files[] = {"/RECORD", "/RECORD.jws", "/RECORD.p7s", NULL};
    const char *file = str_after(member, dist_info);
    return file && str_in(file, files);
}

/* A tool that appends to RECORD leaves a stale row beside the right one, so any row may match. */
static enum record_match best_match(struct arena *a, const struct record *record, const char *name,
                                    const struct digest *digest) {
    const struct record_row *first = record_find(record, name);
    enum record_match match = first ? record_compare(a, first, digest) : RECORD_NO_HASH;
    if (match != RECORD_DIFFERS)
        return match;
    for (const struct record_row *row = first + 1; row < record->items + record->count; row++)
        if (str_eq(row->path, name) && record_compare(a, row, digest) == RECORD_MATCHES)
            return RECORD_MATCHES;
    return RECORD_DIFFERS;
}

struct error *wheel_compare_record(struct arena *a, const struct wheel *wheel,
                                   const struct digest *digests) {
    struct strlist unverified = {0};
    for (size_t i = 0; i < wheel->zip.count; i++) {
        const struct zip_entry *entry = &wheel->zip.entries[i];
        if (entry->is_dir || wheel_is_record(wheel->dist_info, entry->name))
            continue;
        enum record_match match = best_match(a, &wheel->record, entry->name, &digests[i]);
        if (match == RECORD_DIFFERS)
            return error_hint(
                a,
                error_new(a, "`%s` in `%s` does not match its hash in RECORD", entry->name,
                          wheel->zip.path),
                "if it was changed on purpose, extract the wheel with `unzip` and run "
                "`warpwheel pack` on the folder");
        if (match != RECORD_MATCHES)
            strlist_add(a, &unverified, entry->name);
    }
    if (unverified.count)
        report_warning("RECORD has no SHA-256 hash for %zu member%s, such as `%s`",
                       unverified.count, str_plural(unverified.count), unverified.items[0]);
    return NULL;
}

struct error *wheel_read_headers(struct arena *a, const struct wheel *wheel,
                                 struct headers *metadata, struct headers *info) {
    const char *path = wheel->zip.path;
    if (!wheel->metadata_text || !wheel->info_text)
        return error_new(a, "`%s` has no `%s/%s`", path, wheel->dist_info,
                         wheel->metadata_text ? "WHEEL" : "METADATA");
    *metadata = headers_parse(a, wheel->metadata_text);
    *info = headers_parse(a, wheel->info_text);
    const char *project = headers_get(metadata, "Name");
    if (!project || str_eq(name_for_file(a, project), name_for_file(a, wheel->name.distribution)))
        return NULL;
    return error_hint(a, error_new(a, "`%s` holds the project `%s`", path, project),
                      "give the file back a name that starts with `%s-`",
                      name_for_file(a, project));
}
