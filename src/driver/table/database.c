/* `compile_commands.json`, for editors: the compiles of the extensions and of the CMake steps. */
#include "driver/table/module.h"

#include "base/fs.h"
#include "base/json.h"
#include "base/path.h"
#include "base/report.h"
#include "driver/cmake/steps.h"

#include <string.h>

static json_t *database_entry(const struct cell *cell, const struct unit *unit) {
    json_t *arguments = json_array();
    for (size_t i = 0; i < unit->compile.argv.count; i++)
        json_array_append_new(arguments, json_string(unit->compile.argv.items[i]));
    /* NULL, and so left out, if a path is not UTF-8: JSON has no way to spell it. */
    return json_pack("{s:o, s:s, s:s}", "arguments", arguments, "directory", cell->project->dir,
                     "file", unit->source);
}

/* `--build-dir` may name a folder that has another tool's database. Ours is a copy of the one in
 * some configuration's folder. */
static bool may_replace_database(struct arena *a, const struct cell *cell, const char *name) {
    const char *root = path_dir(a, cell->dir), *path = path_join(a, root, name);
    if (!cell->request->build_dir || os_stat_link(path).kind == OS_ABSENT)
        return true;
    const char *present = fs_try_read(a, path);
    struct strlist sessions = fs_glob(a, root, "*/session");
    for (size_t i = 0; present && i < sessions.count; i++) {
        const char *own = str_printf(a, "%s/%s/%s", root, path_dir(a, sessions.items[i]), name);
        if (str_eq(fs_try_read(a, own), present))
            return true;
    }
    report_note("`%s` was kept, since another tool wrote it; this build's is in `%s`", path,
                cell->dir);
    return false;
}

/* Adds what lies between the brackets of a JSON array. Parsing a large one would slow each build.
 */
static void add_entries(struct arena *a, const char *array, struct strlist *parts) {
    const char *first = array ? strchr(array, '{') : NULL,
               *last = first ? strrchr(first, '}') : NULL;
    if (last)
        strlist_add(a, parts, str_slice(a, first, (size_t)(last + 1 - first)));
}

struct error *database_write(struct arena *a, const struct cell *cell,
                             const struct modules *modules) {
    const char *name = "compile_commands.json";
    struct strlist parts = {0};
    json_t *entries = json_array();
    for (size_t i = 0; i < modules->count; i++)
        for (size_t j = 0; j < modules->items[i].units.count; j++)
            json_array_append_new(entries, database_entry(cell, &modules->items[i].units.items[j]));
    add_entries(a, json_dump_text(a, entries, JSON_INDENT(1)), &parts);
    json_decref(entries);
    for (size_t i = 0; i < cell->settings.steps.count; i++) {
        const char *dir = step_build_dir(a, cell, &cell->settings.steps.items[i]);
        add_entries(a, fs_try_read(a, path_join(a, dir, name)), &parts);
    }
    if (!parts.count)
        return NULL;
    const char *text = str_printf(a, "[\n%s\n]\n", strlist_join(a, &parts, ",\n"));
    /* The copy above the build folders gives an editor one path, whatever was built last. */
    bool is_ours = may_replace_database(a, cell, name);
    TRY(fs_write_if_changed(a, path_join(a, cell->dir, name), text, strlen(text)));
    if (!is_ours)
        return NULL;
    return fs_write_if_changed(a, path_join(a, path_dir(a, cell->dir), name), text, strlen(text));
}
