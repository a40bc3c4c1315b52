#include "project/lock.h"

#include "base/fs.h"
#include "base/path.h"
#include "base/run.h"
#include "base/windows_words.h"
#include "format/toml.h"

#include <string.h>

enum { MAX_SIZE = 64 << 20, MAX_FILES = 64 };

static struct error *add_package(struct arena *a, const char *text, struct strlist hashes,
                                 struct lock *lock) {
    struct locked_package package = {.hashes = hashes};
    TRY(requirement_parse(a, text, &package.requirement));
    package.requirement.name = name_normalize(a, package.requirement.name);
    package.requirement.extras = (struct strlist){0};
    for (size_t i = 0; i < hashes.count; i++) {
        const char *hash = hashes.items[i], *digits = hash + strcspn(hash, ":");
        if (!path_matches("sha[235][0-9][0-9]:?*", hash) ||
            digits[1 + strspn(digits + 1, "0123456789abcdef")])
            return error_usage(a, "`%s` is not a hash such as `sha256:HEX`", hash);
    }
    lock->has_hashes |= hashes.count > 0;
    *VEC_ADD(a, &lock->packages) = package;
    return NULL;
}

static bool is_address(const char *text) {
    return strstr(text, "://") != NULL;
}

static const char *path_beside(struct arena *a, const char *file, const char *name) {
    return path_normalize(a, path_join(a, path_dir(a, file), name));
}

static void add_links(struct arena *a, const char *dir, struct lock *lock) {
    strlist_add_unique(a, &lock->options, str_printf(a, "--find-links %s", file_url(a, dir)));
}

/* pip's format. */

struct reader {
    struct arena *a;
    struct lock *lock;
    struct strlist files; /* each is read once, however they take one another in */
};

static struct error *read_bytes(struct arena *a, const char *path, char **bytes, size_t *size) {
    if (!fs_is_file(path))
        return error_usage(a, "there is no file `%s`", path);
    if (os_stat(path).size > MAX_SIZE)
        return error_usage(a, "`%s` is over the limit of %s", path, str_from_size(a, MAX_SIZE));
    return fs_read(a, path, bytes, size);
}

static struct error *read_lines(struct reader *r, const char *path, const char *bytes, size_t size);

static struct error *take_in(struct reader *r, const char *path) {
    char *bytes = NULL;
    size_t size = 0;
    if (strlist_has(&r->files, path))
        return NULL;
    if (r->files.count > MAX_FILES)
        return error_usage(r->a, "it includes over %d files", MAX_FILES);
    TRY(read_bytes(r->a, path, &bytes, &size));
    return read_lines(r, path, bytes, size);
}

static struct error *read_option(struct reader *r, const char *path, const char *line) {
    struct arena *a = r->a;
    const char *name =
        str_slice(a, line, line[1] == '-' ? strcspn(line, "= \t") : strcspn(line, " \t"));
    const char *value = line + strlen(name) + strspn(line + strlen(name), "= \t");
    if (str_in(name, ARGV("-r", "-c", "--requirement", "--constraint")) && !is_address(value))
        return take_in(r, path_beside(a, path, value));
    if (str_in(name, ARGV("-f", "--find-links")) && !is_address(value))
        add_links(a, path_beside(a, path, value), r->lock);
    else if (str_in(name,
                    ARGV("-f", "--find-links", "-i", "--index-url", "--extra-index-url",
                         "--no-index", "--trusted-host", "--only-binary", "--no-binary", "--pre")))
        strlist_add_unique(a, &r->lock->options, line);
    else if (!str_eq(name, "--require-hashes"))
        return error_usage(a, "a constraints file cannot have `%s`", name);
    return NULL;
}

static struct error *read_line(struct reader *r, const char *path, const char *line) {
    if (*line == '-')
        return read_option(r, path, line);
    const char *options = strstr(line, " --");
    struct strlist words = str_split(r->a, options ? options : "", "= "), hashes = {0};
    for (size_t i = 0; i < words.count; i += 2) {
        if (!str_eq(words.items[i], "--hash") || i + 1 == words.count)
            return error_usage(r->a, "expected `--hash=sha256:HEX` at `%s`", words.items[i]);
        strlist_add(r->a, &hashes, str_lower(r->a, words.items[i + 1]));
    }
    size_t size = options ? (size_t)(options - line) : strlen(line);
    return add_package(r->a, str_slice(r->a, line, size), hashes, r->lock);
}

/* PowerShell's `>` writes UTF-16. NULL for what is no text. */
static const char *decode(struct arena *a, const char *bytes, size_t size) {
    if (size >= 2 && !memcmp(bytes, "\xff\xfe", 2))
        return windows_text_from_utf16(a, bytes + 2, size - 2);
    return memchr(bytes, 0, size) ? NULL : str_after_bom(str_slice(a, bytes, size));
}

static const char *without_comment(struct arena *a, const char *line) {
    line = str_printf(a, " %s", str_replace(a, line, "\t", " "));
    const char *comment = strstr(line, " #");
    return str_trim(a, comment ? str_slice(a, line, (size_t)(comment - line)) : line);
}

static struct error *read_lines(struct reader *r, const char *path, const char *bytes,
                                size_t size) {
    struct arena *a = r->a;
    const char *text = decode(a, bytes, size);
    if (!text)
        return error_hint(a, error_usage(a, "`%s` is not text in UTF-8", path), "save it as UTF-8");
    strlist_add(a, &r->files, path);
    struct strlist lines =
        str_lines(a, str_replace(a, str_replace(a, text, "\r\n", "\n"), "\r", "\n"));
    for (size_t i = 0; i < lines.count;) {
        struct toml_place place = {path, (unsigned)i + 1, 1};
        struct strbuf whole = {0};
        for (bool goes_on = true; goes_on && i < lines.count; i++) {
            const char *part = without_comment(a, lines.items[i]);
            goes_on = str_ends(part, "\\");
            strbuf_addf(a, &whole, "%.*s ", (int)(strlen(part) - goes_on), part);
        }
        const char *line = str_trim(a, strbuf_text(&whole));
        if (*line)
            TRY(toml_locate(a, place, read_line(r, path, line)));
    }
    return NULL;
}

/* `pylock.toml`. Its files are asked for by name and hash, so that the user's own index or mirror
 * can serve them. */

static struct error *read_file_entry(struct arena *a, const struct toml_value *file,
                                     struct strlist *hashes, const char **url) {
    const char *path = NULL, *hash = NULL;
    TRY(toml_as_text(a, "url", toml_get(file, "url"), url));
    TRY(toml_as_text(a, "path", toml_get(file, "path"), &path));
    if (path)
        *url = file_url(a, path_beside(a, file->place.file, path));
    for (const char *const *name = ARGV("sha256", "sha384", "sha512"); !hash && *name; name++) {
        TRY(toml_as_text(a, *name, toml_get(toml_get(file, "hashes"), *name), &hash));
        if (hash)
            strlist_addf(a, hashes, "%s:%s", *name, str_lower(a, hash));
    }
    return NULL;
}

/* Where a release is, unless that is the index which installers ask anyway. */
static struct error *read_release(struct arena *a, const struct toml_value *table,
                                  struct strlist *hashes, struct lock *lock) {
    const char *index = NULL;
    TRY(toml_as_text(a, "index", toml_get(table, "index"), &index));
    if (index && !strstr(index, "://pypi.org/") && !strpbrk(index, " \t\r\n"))
        strlist_add_unique(a, &lock->options, str_printf(a, "--extra-index-url %s", index));
    for (const char *const *key = ARGV("wheels", "sdist"); *key; key++)
        for (size_t i = 0; i < toml_item_count(toml_get(table, *key)); i++) {
            const char *url = NULL;
            TRY(read_file_entry(a, toml_item(toml_get(table, *key), i), hashes, &url));
            if (url && file_url_path(a, url))
                add_links(a, path_dir(a, file_url_path(a, url)), lock);
        }
    return NULL;
}

static struct error *read_package(struct arena *a, const struct toml_value *table,
                                  struct lock *lock) {
    const char *name = NULL, *version = NULL, *marker = NULL, *url = NULL;
    struct strlist hashes = {0};
    TRY(toml_as_text(a, "name", toml_get(table, "name"), &name));
    TRY(toml_as_text(a, "version", toml_get(table, "version"), &version));
    TRY(toml_as_text(a, "marker", toml_get(table, "marker"), &marker));
    /* A folder or a repository has no hash. */
    if (toml_get(table, "directory") || toml_get(table, "vcs"))
        return NULL;
    TRY(toml_get(table, "archive") ? read_file_entry(a, toml_get(table, "archive"), &hashes, &url)
                                   : read_release(a, table, &hashes, lock));
    if (!name || !(url || version))
        return toml_error(a, table->place, "this package needs a `name` and a `version`");
    /* The build says which packages it needs, and not the file's extras and groups. */
    if (marker && (strstr(marker, "extras") || strstr(marker, "dependency_groups")))
        marker = NULL;
    const char *text = str_printf(a, "%s%s%s%s%s", name, url ? " @ " : "==", url ? url : version,
                                  marker ? " ; " : "", marker ? marker : "");
    return toml_locate(a, table->place, add_package(a, text, hashes, lock));
}

static struct error *read_pylock(struct arena *a, const char *bytes, size_t size,
                                 struct lock *lock) {
    struct toml_value *root = NULL;
    const char *version = NULL;
    TRY(toml_parse(a, lock->path, bytes, size, TOML_1_1, &root));
    TRY(toml_as_text(a, "lock-version", toml_get(root, "lock-version"), &version));
    if (!version || !str_starts(version, "1."))
        return error_hint(a, error_usage(a, "`%s` has no `lock-version` of 1.x", lock->path),
                          "`uv pip compile -o pylock.toml` and `pip lock` write such a file");
    const struct toml_value *packages = toml_get(root, "packages");
    for (size_t i = 0; i < toml_item_count(packages); i++)
        TRY(read_package(a, toml_item(packages, i), lock));
    lock->has_hashes = true;
    return NULL;
}

struct error *lock_parse(struct arena *a, const char *path, const char *bytes, size_t size,
                         struct lock *out) {
    *out = (struct lock){path};
    if (str_ends(path, ".toml"))
        return read_pylock(a, bytes, size, out);
    return read_lines(&(struct reader){a, out}, path, bytes, size);
}

struct error *lock_read(struct arena *a, const char *path, struct lock *out) {
    char *bytes = NULL;
    size_t size = 0;
    TRY(error_wrap(a, read_bytes(a, path, &bytes, &size), "cannot use `build-constraints`"));
    TRY(lock_parse(a, path, bytes, size, out));
    /* A command that failed to write it leaves it so. */
    if (!out->packages.count)
        return error_hint(a, error_usage(a, "`%s` locks no package", path),
                          "make the file again, or set `build-constraints` to `none`");
    return NULL;
}

const struct locked_package *lock_find(struct arena *a, const struct lock *lock, const char *name,
                                       const struct map *markers) {
    name = name_normalize(a, name);
    for (size_t i = 0; i < lock->packages.count; i++) {
        const struct requirement *requirement = &lock->packages.items[i].requirement;
        if (str_eq(requirement->name, name) && marker_holds(a, requirement->marker, markers))
            return &lock->packages.items[i];
    }
    return NULL;
}

const char *locked_line(struct arena *a, const struct locked_package *package, bool with_hashes) {
    struct strbuf line = {0};
    strbuf_add(a, &line, requirement_text(a, &package->requirement));
    for (size_t i = 0; with_hashes && i < package->hashes.count; i++)
        strbuf_addf(a, &line, " --hash=%s", package->hashes.items[i]);
    return strbuf_text(&line);
}

struct digest lock_digest(struct arena *a, const struct lock *lock) {
    struct hasher hasher;
    hasher_start(&hasher);
    hasher_add(&hasher, &lock->has_hashes, sizeof lock->has_hashes);
    hasher_add_field(&hasher, strlist_join(a, &lock->options, "\n"));
    for (size_t i = 0; i < lock->packages.count; i++)
        hasher_add_field(&hasher, locked_line(a, &lock->packages.items[i], true));
    return hasher_finish(&hasher);
}
