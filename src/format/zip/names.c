#include "base/path.h"
#include "base/str.h"
#include "format/limits.h"
#include "format/zip/format.h"

#include <string.h>

/* Only their addresses matter: they say how a path came to be taken. */
static char as_file, as_listed_folder, as_parent;

static struct error *file_and_folder(struct arena *a, const char *path, size_t length) {
    return error_new(a, "`%s` is both a file and a folder", str_slice(a, path, length));
}

static struct error *claim_parents(struct arena *a, struct zip_names *names, const char *path) {
    for (size_t length = strlen(path); length-- > 0;) {
        if (path[length] != '/')
            continue;
        struct map_entry *parent = map_insert(a, &names->taken, path, length);
        if (parent->value == &as_file)
            return file_and_folder(a, path, length);
        if (parent->value)
            break;
        parent->value = &as_parent;
    }
    return NULL;
}

struct error *zip_names_claim(struct arena *a, struct zip_names *names, const char *name) {
    TRY(limit_member_name(a, name));
    if (!path_stays_inside(name))
        return error_new(a, "the member `%s` would land outside the archive's folder", name);
    bool is_dir = str_ends(name, "/");
    bool is_tidy = !is_dir && name[0] != '.' && !strstr(name, "//") && !strstr(name, "/.");
    const char *path = is_tidy ? name : path_normalize(a, name);
    if (!is_dir && (str_eq(name, ".") || str_ends(name, "/.")))
        return file_and_folder(a, path, strlen(path));

    struct map_entry *entry = map_insert(a, &names->taken, path, strlen(path));
    void *use = is_dir ? &as_listed_folder : &as_file;
    if (entry->value == use)
        return error_new(a, "the member `%s` is there twice", name);
    if (entry->value && !(is_dir && entry->value == &as_parent))
        return file_and_folder(a, path, strlen(path));
    entry->value = use;
    return claim_parents(a, names, path);
}

bool zip_name_is_plain(const char *name) {
    const unsigned char *end = (const unsigned char *)name;
    for (; *end; end++)
        if (*end < 0x20 || *end == 0x7f)
            return false;
    return str_is_utf8(name, (size_t)((const char *)end - name));
}
