/* uv takes a project's dependency from the index that `[tool.uv.sources]` gives it, but its plan
 * has only the name and the version. By those alone, a namesake would come from the usual index. */
#include "driver/install/job.h"

#include "base/path.h"
#include "base/run.h"
#include "format/toml.h"

#include <string.h>

/* The project's `[tool.uv]`, or NULL. */
static const struct toml_value *read_table(struct arena *a, const char *dir) {
    struct toml_value *root = NULL;
    bool is_read = succeeded(toml_read_file(a, path_join(a, dir, "pyproject.toml"), &root));
    return is_read ? toml_find(root, "tool.uv") : NULL;
}

static const struct toml_value *read_workspace(struct arena *a, const char *dir) {
    const struct toml_value *uv = read_table(a, dir);
    if (toml_get(uv, "workspace"))
        return uv;
    return dir[path_root_size(dir)] ? read_workspace(a, path_dir(a, dir)) : NULL;
}

static const char *text_at(const struct toml_value *table, const char *key) {
    const struct toml_value *value = toml_get(table, key);
    return value ? value->text : NULL;
}

static void copy_keys(struct arena *a, const struct toml_value *table, const char *const *keys,
                      struct strbuf *text) {
    for (; *keys; keys++)
        if (text_at(table, *keys))
            strbuf_addf(a, text, "%s = %s\n", *keys, toml_quote(a, text_at(table, *keys)));
}

static const struct toml_value *find_source(struct arena *a, const struct toml_value *uv,
                                            const char *name) {
    const struct toml_value *sources = toml_get(uv, "sources");
    for (size_t i = 0; sources && i < sources->table.count; i++)
        if (str_eq(name_normalize(a, sources->table.items[i].key), name))
            return sources->table.items[i].value;
    return NULL;
}

static bool add_index(struct arena *a, const struct toml_value *uv, const char *name,
                      struct strbuf *text) {
    const struct toml_value *indexes = toml_get(uv, "index");
    for (size_t i = 0; i < toml_item_count(indexes); i++) {
        const struct toml_value *index = toml_item(indexes, i);
        if (!str_eq(text_at(index, "name"), name))
            continue;
        strbuf_add(a, text, "[[tool.uv.index]]\nexplicit = true\n");
        copy_keys(a, index, ARGV("name", "url", "format", "authenticate"), text);
        return true;
    }
    return false;
}

/* The extras are in brackets after the name, or at the end of a bare address. */
static bool is_extra_wanted(const struct install_job *job, const struct item *project,
                            const char *extra) {
    struct arena *a = job->arena;
    const struct spec *spec = wanted_find(a, &job->wanted, project->name, project->url);
    const char *list = spec ? strchr(spec->text, '[') : NULL;
    struct strlist names = str_split(a, list ? str_slice(a, list, strcspn(list, "]")) : "", "[, ");
    for (size_t i = 0; i < names.count; i++)
        if (str_eq(name_normalize(a, names.items[i]), name_normalize(a, extra)))
            return true;
    return false;
}

/* The tables that tie `name` to an index, as one project has them; "" if it has none. */
static const char *tables_for(const struct install_job *job, const struct item *project,
                              const char *dir, const char *name) {
    struct arena *a = job->arena;
    const struct toml_value *own = read_table(a, dir), *workspace = read_workspace(a, dir);
    const struct toml_value *sources = find_source(a, own, name);
    struct strbuf text = {0};
    struct map indexes = {0};
    sources = sources ? sources : find_source(a, workspace, name);
    for (size_t i = 0; i < toml_item_count(sources); i++) {
        const struct toml_value *source = toml_item(sources, i);
        const char *index = text_at(source, "index"), *extra = text_at(source, "extra");
        if (!index || text_at(source, "group") || (extra && !is_extra_wanted(job, project, extra)))
            continue;
        strbuf_addf(a, &text, "[[tool.uv.sources.%s]]\n", name);
        copy_keys(a, source, ARGV("index", "marker"), &text);
        if (map_add(a, &indexes, index) && !add_index(a, own, index, &text))
            add_index(a, workspace, index, &text);
    }
    return strbuf_text(&text);
}

const char *uv_sources_project(const struct install_job *job, const char *line) {
    struct arena *a = job->arena;
    const char *name = str_slice(a, line, strcspn(line, "="));
    if (!job->installer.is_uv || !plan_find(&job->plan, name) || strchr(line, ' '))
        return NULL;
    for (const struct item *item = job->plan.items; item < job->plan.items + job->plan.count;
         item++) {
        const char *dir = origin_folder(a, item->url);
        const char *tables = dir ? tables_for(job, item, dir, name) : "";
        if (*tables)
            return str_printf(a,
                              "[project]\nname = \"source-of-%s\"\nversion = \"0\"\n"
                              "dependencies = [%s]\n%s",
                              name, toml_quote(a, line), tables);
    }
    return NULL;
}
