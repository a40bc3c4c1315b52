#include "project/project.h"

#include "base/fs.h"
#include "base/path.h"
#include "project/matrix_settings.h"
#include "project/metadata.h"
#include "project/requirement.h"

#include <ctype.h>
#include <string.h>

static const char legacy_backend[] = "setuptools.build_meta:__legacy__";

static struct error *read_build_system(struct arena *a, const struct toml_value *table,
                                       struct build_system *out) {
    static const char *const keys[] = {"requires", "build-backend", "backend-path", NULL};
    const struct toml_value *requires = toml_get(table, "requires");
    const struct toml_value *paths = toml_get(table, "backend-path");
    TRY(toml_expect_table(a, "build-system", table));
    /* Other tools pass over unknown keys here, so only a misspelt backend is worth stopping for. */
    if (!toml_get(table, "build-backend") && toml_get(table, "build_backend"))
        TRY(toml_check_keys(a, "build-system", table, keys));
    TRY(toml_as_text(a, "build-backend", toml_get(table, "build-backend"), &out->backend));
    TRY(toml_as_list(a, "requires", requires, &out->requirements));
    TRY(toml_as_list(a, "backend-path", paths, &out->backend_path));
    for (size_t i = 0; i < out->requirements.count; i++) {
        struct requirement requirement;
        TRY(toml_locate(a, toml_item(requires, i)->place,
                        requirement_parse(a, out->requirements.items[i], &requirement)));
    }
    for (size_t i = 0; i < out->backend_path.count; i++)
        if (!path_stays_inside(path_normalize(a, out->backend_path.items[i])))
            return toml_error(a, toml_item(paths, i)->place, "`%s` lies outside the project",
                              out->backend_path.items[i]);
    return NULL;
}

static struct error *read_document(struct arena *a, const char *dir, struct project *out) {
    if (!fs_is_dir(dir))
        return error_usage(a, "`%s` is not a folder", dir);
    const char *path = path_normalize(a, path_join(a, dir, "pyproject.toml"));
    if (fs_exists(path)) {
        struct toml_value *document;
        TRY(toml_read_file(a, path, &document));
        out->document = document;
    }
    if ((out->document && out->document->table.count) ||
        fs_is_file(path_join(a, dir, "setup.py")) || fs_is_file(path_join(a, dir, "setup.cfg")))
        return NULL;
    if (out->document)
        return error_usage(a, "`%s` is empty", path);
    return error_hint(a, error_usage(a, "`%s` has no pyproject.toml or setup.py", out->dir),
                      "name the project's folder, or start a project with `warpwheel init`");
}

/* A misspelt table name would otherwise give a wheel with no extension, and no message. */
static struct error *check_table_name(struct arena *a, const struct toml_value *document) {
    struct strlist wanted = {0};
    strlist_add(a, &wanted, "warpwheel");
    const struct toml_value *tool = toml_get(document, "tool");
    const struct toml_value *misplaced = toml_get(document, "warpwheel");
    if (!misplaced)
        misplaced = toml_find(document, "tools.warpwheel");
    for (size_t i = 0; !misplaced && tool && i < tool->table.count; i++) {
        const char *key = tool->table.items[i].key;
        if (!str_eq(key, "warpwheel") && str_nearest(str_lower(a, key), &wanted) &&
            str_starts(str_lower(a, key), "w") && !str_eq(key, "wheel"))
            misplaced = tool->table.items[i].value;
    }
    return misplaced ? toml_error(a, misplaced->key_place, "did you mean `tool.warpwheel`?") : NULL;
}

/* pip passes over a misspelt table, and has setuptools build a wheel with no extension. A project
 * that is not ours may well have been released that way, and builds as it does under pip. */
static struct error *check_build_system_name(struct arena *a, const struct toml_value *document,
                                             bool has_builds) {
    struct strlist wanted = {0};
    strlist_add(a, &wanted, "build-system");
    if (!document || toml_get(document, "build-system"))
        return NULL;
    for (size_t i = 0; i < document->table.count; i++) {
        const char *key = document->table.items[i].key;
        const struct toml_value *table = document->table.items[i].value;
        const struct toml_value *backend = toml_get(table, "build-backend");
        bool is_ours = has_builds || (backend && str_eq(backend->text, "warpwheel"));
        if (is_ours && (backend || toml_get(table, "requires")) &&
            str_nearest(str_lower(a, key), &wanted))
            return error_hint(a, toml_error(a, table->key_place, "unknown table `%s`", key),
                              "did you mean `build-system`?");
    }
    return NULL;
}

/* A project that requires only warpwheel has no other backend to run. */
static struct error *check_other_backend(struct arena *a, const struct project *project) {
    const struct build_system *system = &project->build_system;
    const struct toml_value *named = toml_find(project->document, "build-system.build-backend");
    bool only_we_provide_it = system->requirements.count == 1 && !system->backend_path.count &&
                              requirement_names(a, system->requirements.items[0], "warpwheel");
    if (named && only_we_provide_it)
        return error_hint(a, toml_error(a, named->place, "there is no backend `%s`", named->text),
                          "write `build-backend = \"warpwheel\"`");
    return NULL;
}

struct error *project_load(struct arena *a, const char *dir, const struct strlist *config_settings,
                           struct project *out) {
    *out = (struct project){.dir = fs_absolute(a, dir)};
    TRY(read_document(a, dir, out));
    struct build_system *system = &out->build_system;
    TRY(read_build_system(a, toml_get(out->document, "build-system"), system));
    const struct toml_value *table = toml_find(out->document, "tool.warpwheel");
    bool has_builds = toml_get(table, "extension") || toml_get(table, "cmake");
    TRY(check_build_system_name(a, out->document, has_builds));
    if (!system->backend && has_builds)
        system->backend = "warpwheel";
    if (!system->backend && !toml_find(out->document, "build-system.requires"))
        strlist_add(a, &system->requirements, "setuptools>=40.8.0");
    if (!system->backend)
        system->backend = legacy_backend;
    out->is_table = str_eq(system->backend, "warpwheel");

    TRY(out->is_table ? check_table_name(a, out->document) : check_other_backend(a, out));
    TRY(settings_load(a, out->dir, table, config_settings, &out->settings));
    TRY(matrix_settings_check(a, &out->settings));
    struct metadata_reader reader = {a, out->dir, out->document, toml_get(out->document, "project"),
                                     &out->metadata};
    if (out->is_table)
        return metadata_read(&reader);
    metadata_peek(&reader);
    return NULL;
}

/* Up to a dot, or to where a placeholder is followed by a word with another: `cu{X}torch{Y}`. */
static size_t local_part_size(const char *text) {
    size_t size = 0;
    for (bool in_braces = false; text[size] && (in_braces || text[size] != '.'); size++) {
        const char *rest = text + size + 1;
        if (text[size] == '}' && isalpha((unsigned char)*rest) && rest[strcspn(rest, ".{")] == '{')
            return size + 1;
        in_braces = text[size] == '{' || (in_braces && text[size] != '}');
    }
    return size;
}

struct error *local_version_expand(struct arena *a, const struct scope *scope,
                                   const char *template_text, const char **out) {
    struct strbuf text = {0};
    bool needs_dot = false;
    while (*template_text) {
        size_t size = local_part_size(template_text);
        const char *part;
        TRY(placeholders_expand(a, scope, str_slice(a, template_text, size), &part));
        if (part && *part) {
            strbuf_addf(a, &text, "%s%s", needs_dot && text.size ? "." : "", part);
            needs_dot = false;
        }
        needs_dot |= template_text[size] == '.';
        template_text += size + (template_text[size] == '.');
    }
    *out = strbuf_text(&text);
    return NULL;
}

const char *project_launcher(struct arena *a, const struct project *project) {
    const char *launcher = project->settings.launcher;
    return launcher && path_base(launcher) != launcher ? path_join(a, project->dir, launcher)
                                                       : launcher;
}
