/* `[tool.warpwheel.workspace]`: the folders of its members. */
#include "project/matrix_settings.h"

#include "base/fs.h"
#include "base/path.h"

const struct setting workspace_settings[] = {
    {"members", SETTING_PATHS, 0, "The projects' folders, or patterns"},
    {0},
};

static bool is_project(struct arena *a, const char *dir) {
    return fs_is_file(path_join(a, dir, "pyproject.toml")) ||
           fs_is_file(path_join(a, dir, "setup.py"));
}

static struct error *add_members(struct arena *a, const char *root, const char *item,
                                 struct toml_place place, struct strlist *dirs) {
    struct strlist matches = {0};
    if (path_is_pattern(item))
        matches = fs_glob(a, root, path_normalize(a, item));
    else
        strlist_add(a, &matches, item);
    bool is_found = false;
    for (size_t i = 0; i < matches.count; i++) {
        const char *dir = path_normalize(a, path_join(a, root, matches.items[i]));
        if (is_project(a, dir)) {
            strlist_add_unique(a, dirs, dir);
            is_found = true;
        }
    }
    return is_found ? NULL
                    : toml_error(a, place, "`%s` names no folder with a pyproject.toml or setup.py",
                                 item);
}

struct error *workspace_members_read(struct arena *a, const struct settings *settings,
                                     struct strlist *dirs) {
    const struct toml_value *table = toml_get(settings->table, "workspace");
    struct strlist items = {0};
    TRY(settings_read_plain(a, settings, workspace_settings, "tool.warpwheel.workspace", table,
                            &items));
    if (table && !items.count)
        return toml_error(a, table->place, "a workspace needs `members`, a list of folders");
    for (size_t i = 0; i < items.count; i++)
        TRY(add_members(a, settings->project_dir, items.items[i],
                        toml_item(toml_get(table, "members"), i)->place, dirs));
    return NULL;
}
