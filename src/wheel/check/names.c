/* Whether the file name, the `.dist-info` folder and METADATA agree on the project and version. */
#include "wheel/check/checker.h"

#include <string.h>

static bool same_version(struct arena *a, const char *left, const char *right) {
    struct version parsed_left, parsed_right;
    return str_eq(left, right) ||
           (version_parse(a, left, &parsed_left) && version_parse(a, right, &parsed_right) &&
            !version_compare(&parsed_left, &parsed_right));
}

static void check_identity(struct checker *c, const char *place, const char *name,
                           const char *version) {
    struct arena *a = c->a;
    const struct wheel_name *file = &c->wheel->name;
    if (name && !str_eq(name_normalize(a, name), name_normalize(a, file->distribution)))
        found(c, CODE_NAME_MISMATCH, place, "give the file its first name again",
              "it names the project `%s`, but the file name says `%s`", name, file->distribution);
    if (!version || same_version(a, version, file->version))
        return;
    const char *local = strchr(file->version, '+');
    found(c, CODE_VERSION_MISMATCH, place,
          str_printf(a,
                     "`warpwheel retag --local-version %s` changes the file name, the folder and "
                     "METADATA together",
                     local ? local + 1 : "LABEL"),
          "it has the version `%s`, but the file name says `%s`", version, file->version);
}

void check_names(struct checker *c) {
    const char *folder = c->wheel->dist_info;
    char *stem = str_slice(c->a, folder, strlen(folder) - strlen(".dist-info"));
    char *dash = strrchr(stem, '-');
    if (dash)
        *dash = '\0';
    check_identity(c, folder, stem, dash ? dash + 1 : "");
    check_identity(c, c->metadata_path, headers_get(&c->metadata, "Name"),
                   headers_get(&c->metadata, "Version"));
}
