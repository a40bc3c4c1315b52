/* The parts of `[project]` that are read from other files. */
#include "base/fs.h"
#include "base/path.h"
#include "base/run.h"
#include "project/checkout.h"
#include "project/metadata.h"
#include "project/requirement.h"
#include "project/spdx.h"

#include <string.h>

/* The readme and the licences. */

static const struct {
    const char *extension, *content_type;
} readme_types[] = {
    {".md", "text/markdown"}, {".markdown", "text/markdown"},
    {".rst", "text/x-rst"},   {".txt", "text/plain"},
    {"", "text/plain"},
};

/* The text of a file that `named_by` names, as UTF-8 with LF; it joins `files_read`. */
static struct error *metadata_read_file(const struct metadata_reader *r,
                                        const struct toml_value *named_by, const char **text) {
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

/* The default patterns also match a `LICENSE.key`, so git is asked whether it ignores a file,
 * unless the name is a plain one. */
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

/* The project's version: as stated, from a file, or from git's tags. */

static const char word_characters[] =
    "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ_0123456789";

/* Reads `NAME = "1.0"`, `NAME: str = '1.0'` or `#define NAME "1.0"`; NULL for any other line. */
static const char *assigned_version(struct arena *a, const char *line, const char *name_pattern) {
    const char *macro = str_after(line, "#define");
    const char *name = macro ? macro + strspn(macro, " \t") : line;
    size_t name_size = strspn(name, word_characters);
    const char *quote = strpbrk(name, "\"'");
    if (!quote || !path_matches(name_pattern, str_slice(a, name, name_size)))
        return NULL;
    const char *between =
        str_trim(a, str_slice(a, name + name_size, (size_t)(quote - name) - name_size));
    const char *end = strchr(quote + 1, *quote);
    if (!end || !(macro ? !*between : str_ends(between, "=")))
        return NULL;
    /* `"1.0" + suffix` is more than we can read. */
    const char *rest = end + 1 + strspn(end + 1, " \t;");
    if (*rest && *rest != '#' && *rest != '/')
        return NULL;
    return version_normalize(a, str_slice(a, quote + 1, (size_t)(end - quote - 1)));
}

/* The number after `VERSION` in CMake's `project(...)`. */
static const char *cmake_version(struct arena *a, const char *text) {
    struct strlist lines = str_lines(a, str_lower(a, text)), code = {0};
    for (size_t i = 0; i < lines.count; i++)
        strlist_add(a, &code, str_slice(a, lines.items[i], strcspn(lines.items[i], "#")));
    struct strlist commands = str_split(a, strlist_join(a, &code, " "), ")");
    for (size_t i = 0; i < commands.count; i++) {
        struct strlist words = str_split(a, commands.items[i], " \t(\"");
        for (size_t j = 2; j + 1 < words.count && str_eq(words.items[0], "project"); j++)
            if (str_eq(words.items[j], "version"))
                return version_normalize(a, words.items[j + 1]);
    }
    return NULL;
}

static const char *version_in_text(struct arena *a, const char *text) {
    static const char *const names[] = {"__version__", "VERSION", "version", "*_VERSION",
                                        "*_VERSION_STRING"};
    /* Where `__version__` is computed, another constant is not the project's version. */
    size_t usable = strstr(text, "__version__") ? 3 : ARRAY_LEN(names);
    const char *version = version_normalize(a, text);
    struct strlist lines = str_lines(a, text);
    for (size_t i = 0; i < usable; i++)
        for (size_t j = 0; !version && j < lines.count; j++)
            version = assigned_version(a, lines.items[j], names[i]);
    return version;
}

static struct error *read_from_file(const struct metadata_reader *r,
                                    const struct toml_value *file) {
    const char *text;
    TRY(metadata_read_file(r, file, &text));
    bool is_cmake = str_eq(path_base(file->text), "CMakeLists.txt");
    r->out->version = is_cmake ? cmake_version(r->a, text) : version_in_text(r->a, text);
    if (r->out->version)
        return NULL;
    return error_hint(r->a, toml_error(r->a, file->place, "found no version in `%s`", file->text),
                      "the file must hold only a version, or a line such as "
                      "`__version__ = \"1.0\"`");
}

/* An sdist has no history of its own, and may be unpacked inside another repository. */
static const char *version_of_sdist(const struct metadata_reader *r) {
    const char *text = fs_try_read(r->a, path_join(r->a, r->dir, "PKG-INFO"));
    struct headers headers = headers_parse(r->a, text ? text : "");
    const char *name = headers_get(&headers, "Name"), *version = headers_get(&headers, "Version");
    bool is_ours = name && version && requirement_names(r->a, name, r->out->name);
    return is_ours ? version_normalize(r->a, version) : NULL;
}

/* Commits after a tag are development releases of the version that comes next. */
static void advance(struct version *version, uint64_t commits) {
    if (version->is_dev) {
        version->dev += commits;
        return;
    }
    if (version->is_post)
        version->post++;
    else if (version->phase != VERSION_FINAL)
        version->pre++;
    else
        version->release.items[version->release.count - 1]++;
    version->is_dev = true;
    version->dev = commits;
}

/* `described` is "TAG-COMMITS-gHASH"; a tag may have a prefix, as in "v1.0" or "ops-v1.0". */
static const char *version_of_description(struct arena *a, const char *described) {
    char *tag = str_trim(a, described), *dash = strrchr(tag, '-');
    uint64_t commits;
    if (!dash)
        return NULL;
    *dash = '\0';
    if (!(dash = strrchr(tag, '-')) || !str_to_u64(dash + 1, &commits))
        return NULL;
    *dash = '\0';
    for (const char *at = tag; *at; at++) {
        struct version version;
        if ((at > tag && !strchr("-_/", at[-1])) || !version_parse(a, at, &version))
            continue;
        if (commits)
            advance(&version, commits);
        return version_text(a, &version);
    }
    return NULL;
}

static struct error *read_from_git(const struct metadata_reader *r, struct toml_place place) {
    r->out->version = version_of_sdist(r);
    if (r->out->version)
        return NULL;
    const char *described;
    struct error *cause = run_argv(
        r->a, ARGV("git", "-C", r->dir, "describe", "--tags", "--long", "--match", "*[0-9].[0-9]*"),
        &described);
    r->out->version = cause ? NULL : version_of_description(r->a, described);
    if (r->out->version)
        return NULL;
    struct error *err = toml_error(r->a, place, "cannot take the version from git's tags");
    err->cause =
        cause ? cause : error_new(r->a, "`%s` names no version", str_trim(r->a, described));
    return error_hint(r->a, err,
                      "make a tag with `git tag v0.1.0`; in a shallow clone, run "
                      "`git fetch --tags --unshallow`");
}

static struct error *read_dynamic(const struct metadata_reader *r,
                                  const struct toml_value *source) {
    static const char *const keys[] = {"file", "git", NULL};
    TRY(error_hint(r->a, toml_expect_table(r->a, "tool.warpwheel.version", source),
                   "a fixed version belongs in `[project]`"));
    TRY(toml_check_keys(r->a, "tool.warpwheel.version", source, keys));
    const struct toml_value *file = toml_get(source, "file");
    bool git = false;
    TRY(toml_as_bool(r->a, "git", toml_get(source, "git"), &git));
    if (git == (file != NULL))
        return toml_error(r->a, source->place, "`version` needs either `file` or `git = true`");
    return git ? read_from_git(r, source->place) : read_from_file(r, file);
}

static struct error *read_dynamic_keys(const struct metadata_reader *r, bool *is_dynamic) {
    const struct toml_value *list = toml_get(r->project, "dynamic");
    struct strlist keys = {0};
    TRY(toml_as_list(r->a, "dynamic", list, &keys));
    for (size_t i = 0; i < keys.count; i++)
        if (!str_eq(keys.items[i], "version"))
            return toml_error(r->a, toml_item(list, i)->place,
                              "only `version` can be dynamic; state `%s` in `[project]`",
                              keys.items[i]);
    *is_dynamic = keys.count > 0;
    return NULL;
}

struct error *metadata_read_version(const struct metadata_reader *r) {
    const struct toml_value *stated = toml_get(r->project, "version");
    const struct toml_value *source = toml_find(r->document, "tool.warpwheel.version");
    bool is_dynamic = false;
    TRY(read_dynamic_keys(r, &is_dynamic));
    if (stated && (is_dynamic || source))
        return toml_error(r->a, stated->key_place, "`version` is stated here, and also %s",
                          is_dynamic ? "listed in `dynamic`" : "in `[tool.warpwheel]`");
    if (is_dynamic && source)
        return read_dynamic(r, source);
    if (!stated)
        return error_hint(r->a, toml_error(r->a, r->project->place, "`[project]` has no `version`"),
                          "state one; or write `dynamic = [\"version\"]` here, and under "
                          "`[tool.warpwheel]` `version = { file = \"...\" }` or "
                          "`version = { git = true }`");
    const char *text = NULL;
    TRY(toml_as_text(r->a, "version", stated, &text));
    r->out->version = version_normalize(r->a, text);
    if (r->out->version)
        return NULL;
    return error_hint(r->a, toml_error(r->a, stated->place, "`%s` is not a valid version", text),
                      "versions look like `1.2.0`, `1.2rc1`, `1.2.post1` or `1.2.dev3`");
}
