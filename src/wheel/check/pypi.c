/* `--pypi`: what the upload refuses, as far as the file alone tells. */
#include "base/path.h"
#include "wheel/check/checker.h"

#include <stdlib.h>
#include <string.h>

enum { SIZE_LIMIT = 100 << 20, BOMB_SIZE = 64 << 20, BOMB_RATIO = 50 };
enum { SUMMARY_LIMIT = 512, LABEL_LIMIT = 32 };

static void check_file_name(struct checker *c) {
    struct arena *a = c->a;
    const struct wheel_name *name = &c->wheel->name;
    static const char rename[] = "build it with a current backend";
    const char *normal = name_for_file(a, name->distribution);
    if (strchr(name->version, '+'))
        found(c, CODE_PYPI_LOCAL_VERSION, NULL,
              "publish it on an index of your own, or build it without a local version",
              "PyPI takes no local version such as `%s`", strchr(name->version, '+'));
    if (!str_eq(normal, name->distribution))
        found(c, CODE_PYPI_NAME, NULL, rename, "the file name must start with `%s`", normal);
    if (!str_eq(c->wheel->dist_info, wheel_dist_info(a, name)))
        found(c, CODE_PYPI_NAME, c->wheel->dist_info, rename,
              "the folder must be spelled `%s`, as the file is", wheel_dist_info(a, name));
}

static bool is_accepted_platform(const char *tag) {
    static const char *const exact[] = {"any",      "win32",        "win_amd64",    "win_arm64",
                                        "win_ia64", "linux_armv6l", "linux_armv7l", NULL};
    static const char *const families[] = {"musllinux_", "ios_", "android_", "pyemscripten_",
                                           "pyodide_"};
    const char *macos = str_after(tag, "macosx_");
    if (macos) {
        char *rest = NULL;
        return strtoul(macos, &rest, 10) == 10 || str_starts(rest, "_0_");
    }
    for (size_t i = 0; i < ARRAY_LEN(families); i++)
        if (str_starts(tag, families[i]))
            return true;
    return str_in(tag, exact) || platform_of_tag(tag).policy;
}

static void check_platforms(struct checker *c) {
    struct strlist tags = str_split(c->a, c->wheel->name.platform, ".");
    for (size_t i = 0; i < tags.count; i++)
        if (!is_accepted_platform(tags.items[i]))
            found(c, CODE_PYPI_PLATFORM, NULL,
                  str_starts(tags.items[i], "linux_") ? "`warpwheel repair` gives a manylinux tag"
                                                      : "correct it with `warpwheel retag`",
                  "PyPI does not take the platform tag `%s`", tags.items[i]);
}

static size_t character_count(const char *text, size_t size) {
    size_t count = 0;
    for (size_t i = 0; i < size; i++)
        count += ((unsigned char)text[i] & 0xc0) != 0x80;
    return count;
}

static void refuse(struct checker *c, const char *fix, const char *cause) {
    found(c, CODE_PYPI_METADATA, c->metadata_path, fix, "%s", cause);
}

static void check_field(struct checker *c, const struct header *field) {
    struct arena *a = c->a;
    const char *name = field->name, *value = field->value;
    if (str_eq_nocase(name, "Summary") && character_count(value, strlen(value)) > SUMMARY_LIMIT)
        refuse(c, "shorten `description`", "the summary has over 512 characters");
    if (str_eq_nocase(name, "Project-URL") &&
        character_count(value, strcspn(value, ",")) > LABEL_LIMIT)
        refuse(c, "shorten it", str_printf(a, "the label of `%s` has over 32 characters", value));
    if (str_eq_nocase(name, "Classifier") && str_starts(value, "Private ::"))
        refuse(c, "remove it, if the project is meant to be public",
               str_printf(a, "the classifier `%s` forbids uploading", value));
    if (str_eq_nocase(name, "License-Expression") && headers_get(&c->metadata, "License"))
        refuse(c, "keep only the expression", "it has both `License` and `License-Expression`");
    if (str_eq_nocase(name, "License-File") && metadata_is_at_least(c, "2.4")) {
        const char *path = str_printf(a, "%s/licenses/%s", c->wheel->dist_info, value);
        if (!zip_find(&c->wheel->zip, path))
            refuse(c, "ship the file, or remove it from `license-files`",
                   str_printf(a, "it names a licence file, but the wheel lacks `%s`", path));
    }
}

static void check_fields(struct checker *c) {
    if (metadata_is_at_least(c, "2.6"))
        refuse(c, "have the backend write metadata 2.5 or older",
               "PyPI takes metadata up to version 2.5");
    for (size_t i = 0; i < c->metadata.count; i++)
        check_field(c, &c->metadata.items[i]);
    for (size_t i = 0; i < c->requirements.count; i++)
        if (c->requirements.items[i].url)
            refuse(c, "require it by name and version",
                   str_printf(c->a, "it requires `%s` by URL", c->requirements.items[i].name));
}

static void check_entry_points(struct checker *c) {
    struct arena *a = c->a;
    const char *path = path_join(a, c->wheel->dist_info, "entry_points.txt");
    const struct zip_entry *entry = zip_find(&c->wheel->zip, path);
    char *text = NULL;
    if (!entry || zip_read(a, &c->wheel->zip, entry, &text, NULL))
        return;
    struct strlist lines = str_lines(a, text);
    struct map seen = {0};
    const char *group = NULL;
    for (size_t i = 0; i < lines.count; i++) {
        const char *line = str_trim(a, lines.items[i]), *fault = NULL;
        if (!*line || *line == '#' || *line == ';')
            continue;
        const char *key = str_trim(a, str_slice(a, line, strcspn(line, "=")));
        if (*line == '[' && str_ends(line, "]"))
            fault = map_add(a, &seen, group = line) ? NULL : "repeats a group";
        else if (!group || !*key || !strchr(line, '='))
            fault = "is no `name = object` line of a group";
        else if (!map_add(a, &seen, str_printf(a, "%s%s", group, key)))
            fault = "repeats a name";
        else if (str_ends(group, "_scripts]") && strpbrk(key, "/\\"))
            fault = "names a script with a folder";
        if (fault)
            found(c, CODE_PYPI_METADATA, path, "correct the project's entry points", "line %zu %s",
                  i + 1, fault);
    }
}

static void check_archive(struct checker *c) {
    static const char rezip[] = "`warpwheel unpack` and `warpwheel pack` write a plain zip";
    const struct zip *zip = &c->wheel->zip;
    if (zip->file_size > SIZE_LIMIT)
        found(c, CODE_PYPI_SIZE, NULL,
              "drop architectures, compress with `--compress-mode=size`, or ask PyPI for a higher "
              "limit; `warpwheel inspect` shows where the bytes go",
              "it has %s, and a project's limit is 100 MiB at first",
              str_from_size(c->a, zip->file_size));
    if (zip->unpacked_size > BOMB_SIZE && zip->unpacked_size / BOMB_RATIO > zip->file_size)
        found(c, CODE_PYPI_ZIP, NULL, "leave out the padding or the sparse data",
              "it unpacks to over 50 times its size, which PyPI takes for a zip bomb");
    for (unsigned flag = ZIP_ODD_DATA_DESCRIPTOR; flag <= ZIP_ODD_END_RECORD; flag <<= 1) {
        const char *text = zip_oddity_text((enum zip_oddity)flag), *first = NULL;
        size_t count = 0;
        for (size_t i = 0; i < zip->count; i++)
            if (zip->entries[i].oddities & flag && !count++)
                first = zip->entries[i].name;
        if (zip->oddities & flag)
            found(c, CODE_PYPI_ZIP, NULL, rezip, "the archive %s", text);
        else if (count)
            found(c, CODE_PYPI_ZIP, first, rezip, "it %s%s", text, and_so_for_others(c->a, count));
    }
}

void check_pypi(struct checker *c) {
    if (!c->options->pypi)
        return;
    check_file_name(c);
    check_platforms(c);
    check_fields(c);
    check_entry_points(c);
    check_archive(c);
}
