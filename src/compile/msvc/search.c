/* The folders in which cl looks for a header. */
#include "base/path.h"
#include "base/run.h"
#include "base/windows_words.h"
#include "compile/msvc/msvc.h"

#include <string.h>

void msvc_add_flag_dirs(struct arena *a, const struct command_line *line, struct strlist *dirs) {
    for (size_t i = 0; i < line->flags.count; i++)
        if (line->flags.items[i].role == FLAG_SEARCH)
            strlist_add_unique(a, dirs, path_from_native(a, line->flags.items[i].value));
}

void msvc_add_listed_dirs(struct arena *a, const char *list, struct strlist *dirs) {
    struct strlist listed = str_split(a, list ? path_from_native(a, list) : "", ";");
    strlist_extend(a, dirs, &listed);
}

static bool is_installed(const char *path) {
    return strstr(path, "/site-packages/") || strstr(path, "/VC/Tools/") ||
           strstr(path, "/Windows Kits/");
}

void msvc_add_includer_dirs(struct arena *a, const struct memo *read, struct strlist *dirs) {
    for (size_t i = 0; i < read->count; i++)
        if (read->items[i].role && !is_installed(read->items[i].name))
            strlist_add_unique(a, dirs, path_dir(a, read->items[i].name));
}

/* With the flags that its variables and its response files add. */
static struct command_line whole_line(struct arena *a, const struct command_line *line) {
    struct command_line whole = {FAMILY_MSVC};
    if (line->family == FAMILY_MSVC)
        windows_add_expanded(a, "", &line->argv, &whole.argv);
    else
        strlist_add(a, &whole.argv, "cl");
    windows_add_variables(a, "", ARGV("CL", "_CL_"), &whole.argv);
    msvc_read_command_line(a, &whole);
    return whole;
}

void msvc_add_all_dirs(struct arena *a, const struct command_line *line, const struct memo *read,
                       struct strlist *dirs) {
    struct command_line whole = whole_line(a, line);
    msvc_add_flag_dirs(a, &whole, dirs);
    for (const char *const *name = MSVC_INCLUDE_VARIABLES; *name; name++)
        msvc_add_listed_dirs(a, os_env(*name), dirs);
    msvc_add_includer_dirs(a, read, dirs);
}
