/* The members themselves: whether they unpack, and lie where installers expect them. */
#include "base/path.h"
#include "wheel/check/checker.h"

#include <string.h>

static void check_required_files(struct checker *c) {
    const struct {
        const char *name, *text;
    } files[] = {{"METADATA", c->wheel->metadata_text},
                 {"WHEEL", c->wheel->info_text},
                 {"RECORD", c->wheel->record_text}};
    for (size_t i = 0; i < ARRAY_LEN(files); i++)
        if (!files[i].text)
            found(c, CODE_FILE_MISSING, path_join(c->a, c->wheel->dist_info, files[i].name),
                  "build the wheel again", "every wheel must have this file");
}

static void check_data_member(struct checker *c, const char *name, const char *below) {
    static const char *const schemes[] = {"purelib/", "platlib/", "scripts/", "headers/", "data/"};
    for (size_t i = 0; i < ARRAY_LEN(schemes); i++)
        if (str_starts(below, schemes[i]))
            return;
    found(c, CODE_DATA_LAYOUT, name,
          "move it under `purelib`, `platlib`, `scripts`, `headers` or `data`",
          "installers have no place for this part of the `.data` folder");
}

/* Installers rewrite `#!python`; a path that is not the system's stays as the build left it. */
static void check_script(struct checker *c, const struct zip_entry *entry) {
    enum { LARGEST_SCRIPT = 1 << 20 };
    char *text = NULL;
    if (entry->size > LARGEST_SCRIPT || zip_read(c->a, &c->wheel->zip, entry, &text, NULL) ||
        !str_starts(text, "#!/") || str_starts(text, "#!/usr/bin/") || str_starts(text, "#!/bin/"))
        return;
    found(c, CODE_BUILD_PATH, entry->name, "start it with `#!python`, which installers rewrite",
          "its first line names `%s`, a path of the machine that built it",
          str_slice(c->a, text + 2, strcspn(text + 2, " \r\n")));
}

/* `libx.so` may be a linker script, or a link that was stored as the name of its target. */
static bool must_be_binary(const char *name, const struct surveyed_member *member) {
    const char *file = path_base(name), *version = strstr(file, ".so.");
    if (str_ends(file, ".pyd") || str_ends(file, ".dll"))
        return true;
    bool is_library = str_ends(file, ".so") || str_ends(file, ".dylib") ||
                      (version && !version[3 + strspn(version + 3, ".0123456789")]);
    return is_library && !member->starts_as_text;
}

void check_layout(struct checker *c) {
    check_required_files(c);
    for (size_t i = 0; i < c->wheel->zip.count; i++) {
        const struct zip_entry *entry = &c->wheel->zip.entries[i];
        const struct surveyed_member *member = &c->survey.members[i];
        if (entry->is_dir)
            continue;
        if (member->damage)
            found(c, CODE_MEMBER_DAMAGED, entry->name, "build or download the wheel again", "%s",
                  member->damage);
        else if (member->binary_damage)
            found(c, CODE_BINARY_DAMAGED, entry->name,
                  "link it again, and look at what edited it afterwards", "%s",
                  member->binary_damage);
        else if (!member->facts && !entry->is_link && must_be_binary(entry->name, member))
            found(c, CODE_BINARY_DAMAGED, entry->name, "link it again",
                  "it is named as a module or a library, but %s",
                  entry->size ? "has no whole header of one" : "is empty");
        if (entry->is_link)
            found(c, CODE_MEMBER_LINK, entry->name, "ship the file itself, under the name in use",
                  "it is a symbolic link, which pip installs as a text file");
        const char *below = path_below(entry->name, c->wheel->data_dir);
        if (below)
            check_data_member(c, entry->name, below);
        if (below && str_starts(below, "scripts/") && !member->facts)
            check_script(c, entry);
    }
}
