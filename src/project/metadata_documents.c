/* The parts of `[project]` that name files: the readme and the licences. */
#include "project/metadata_read.h"

#include "base/fs.h"
#include "base/path.h"
#include "project/checkout.h"
#include "project/spdx.h"

#include <string.h>

static const struct {
    const char *extension, *content_type;
} readme_types[] = {
    {".md", "text/markdown"}, {".markdown", "text/markdown"},
    {".rst", "text/x-rst"},   {".txt", "text/plain"},
    {"", "text/plain"},
};

struct error *metadata_read_file(const struct metadata_reader *r, const struct toml_value *named_by,
                                 const char **text) {
    const char *name = NULL;
    TRY(toml_as_text(r->a, "file", named_by, &name));
    name = path_normalize(r->a, str_replace(r->a, name, "\\", "/"));
    const char *path = path_join(r->a, r->dir, name);
    if (!fs_is_file(path))
        return toml_error(r->a, named_by->place, "the file `%s` does not exist", name);
    char *data;
    size_t size;
    TRY(fs_read(r->a, path, &data, &size));
    if (!str_is_utf8(data, size) || strlen(data) != size)
        return error_hint(r->a, toml_error(r->a, named_by->place, "`%s` is not UTF-8 text", name),
                          "save it with the encoding UTF-8");
    *text = str_replace(r->a, str_after_bom(data), "\r\n", "\n");
    strlist_add_unique(r->a, &r->out->files_read, name);
    return NULL;
}

static struct error *read_file_or_text(const struct metadata_reader *r, const char *key,
                                       const struct toml_value *table, const char **text) {
    const struct toml_value *file = toml_get(table, "file"), *given = toml_get(table, "text");
    if (!file == !given)
        return toml_error(r->a, table->place, "`%s` needs either `file` or `text`", key);
    return file ? metadata_read_file(r, file, text) : toml_as_text(r->a, "text", given, text);
}

static const char *type_by_extension(const struct toml_value *file) {
    for (size_t i = 0; file && i < ARRAY_LEN(readme_types); i++)
        if (str_eq_nocase(path_extension(file->text), readme_types[i].extension))
            return readme_types[i].content_type;
    return NULL;
}

static bool is_readme_type(struct arena *a, const char *type) {
    const char *bare = str_trim(a, str_slice(a, type, strcspn(type, ";")));
    for (size_t i = 0; i < ARRAY_LEN(readme_types); i++)
        if (str_eq_nocase(bare, readme_types[i].content_type))
            return true;
    return false;
}

static struct error *read_readme(const struct metadata_reader *r, const struct toml_value *readme) {
    static const char *const keys[] = {"file", "text", "content-type", NULL};
    const char **body = &r->out->headers.body, *type = NULL;
    if (readme->type == TOML_TABLE) {
        TRY(toml_check_keys(r->a, "project.readme", readme, keys));
        TRY(read_file_or_text(r, "readme", readme, body));
        type = type_by_extension(toml_get(readme, "file"));
        TRY(toml_as_text(r->a, "content-type", toml_get(readme, "content-type"), &type));
    } else {
        TRY(toml_as_text(r->a, "readme", readme, body));
        TRY(metadata_read_file(r, readme, body));
        type = type_by_extension(readme);
    }
    if (!type || !is_readme_type(r->a, type))
        return error_hint(r->a, toml_error(r->a, readme->place, "the readme's format is unknown"),
                          "write `readme = { file = \"...\", content-type = \"TYPE\" }` with "
                          "`text/markdown`, `text/x-rst` or `text/plain`");
    headers_add(r->a, &r->out->headers, "Description-Content-Type", type);
    return NULL;
}

static struct error *read_license(const struct metadata_reader *r,
                                  const struct toml_value *license) {
    static const char *const keys[] = {"file", "text", NULL};
    const char *text = NULL;
    if (license->type != TOML_TABLE) {
        TRY(toml_as_text(r->a, "license", license, &text));
        TRY(toml_locate(r->a, license->place, spdx_normalize(r->a, text, &text)));
        headers_add(r->a, &r->out->headers, "License-Expression", text);
        return NULL;
    }
    if (toml_get(r->project, "license-files"))
        return toml_error(r->a, license->place,
                          "beside `license-files`, `license` must be an SPDX expression such as "
                          "\"MIT\", not a table");
    TRY(toml_check_keys(r->a, "project.license", license, keys));
    TRY(read_file_or_text(r, "license", license, &text));
    headers_add(r->a, &r->out->headers, "License",
                str_replace(r->a, str_trim(r->a, text), "\n", "\n        "));
    return NULL;
}

/* The usual patterns also match a `LICENSE.key`. git is spared the question for plain names. */
static bool is_private(struct checkout *checkout, const char *name) {
    static const char *const endings[] = {"", ".txt", ".md", ".rst", NULL};
    return checkout && !str_in(name + strspn(name, "ABCDEFGHIJKLMNOPQRSTUVWXYZ"), endings) &&
           checkout_standing(checkout, name) == FILE_IGNORED;
}

/* Gives how many files match. With a `checkout`, those that git ignores do not. */
static size_t add_license_files(const struct metadata_reader *r, const char *pattern,
                                struct checkout *checkout) {
    struct strlist matches = fs_glob(r->a, r->dir, pattern);
    size_t count = 0;
    for (size_t i = 0; i < matches.count; i++) {
        const char *name = matches.items[i];
        if (!path_stays_inside(name) || str_ends(name, "~") ||
            !fs_is_file(path_join(r->a, r->dir, name)) || is_private(checkout, name))
            continue;
        strlist_add_unique(r->a, &r->out->license_files, name);
        count++;
    }
    return count;
}

static struct error *read_license_files(const struct metadata_reader *r) {
    static const char *const usual[] = {"LICEN[CS]E*", "COPYING*", "NOTICE*", "AUTHORS*"};
    const struct toml_value *list = toml_get(r->project, "license-files");
    const struct toml_value *legacy = toml_find(r->project, "license.file");
    struct checkout checkout = checkout_open(r->a, r->dir);
    for (size_t i = 0; !list && i < ARRAY_LEN(usual); i++)
        add_license_files(r, usual[i], &checkout);
    TRY(checkout.error);
    if (legacy)
        add_license_files(r, legacy->text, NULL);
    struct strlist patterns = {0};
    TRY(toml_as_list(r->a, "license-files", list, &patterns));
    for (size_t i = 0; i < patterns.count; i++) {
        struct toml_place place = toml_item(list, i)->place;
        if (!path_stays_inside(patterns.items[i]))
            return toml_error(r->a, place, "`%s` must be a path inside the project, with `/`",
                              patterns.items[i]);
        if (!add_license_files(r, patterns.items[i], NULL))
            return toml_error(r->a, place, "no licence file matches `%s`", patterns.items[i]);
    }
    for (size_t i = 0; i < r->out->license_files.count; i++) {
        headers_add(r->a, &r->out->headers, "License-File", r->out->license_files.items[i]);
        strlist_add_unique(r->a, &r->out->files_read, r->out->license_files.items[i]);
    }
    return NULL;
}

struct error *metadata_read_documents(const struct metadata_reader *r) {
    const struct toml_value *readme = toml_get(r->project, "readme");
    const struct toml_value *license = toml_get(r->project, "license");
    if (license)
        TRY(read_license(r, license));
    TRY(read_license_files(r));
    return readme ? read_readme(r, readme) : NULL;
}
