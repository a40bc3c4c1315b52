/* Only Python can say what a setup.py does, so the work is in python/helpers/port/. */
#include "cli/init/init.h"

#include "base/embedded.h"
#include "base/fs.h"
#include "base/json.h"
#include "base/path.h"
#include "base/report.h"
#include "base/run.h"
#include "project/settings.h"
#include "toolchain/python.h"

#include <string.h>

static struct error *read_answer(struct arena *a, const char *text, struct translation *out) {
    json_t *answer = json_loads(text, 0, NULL), *notes = NULL;
    const char *table = NULL;
    if (!answer || json_unpack(answer, "{s:s, s:o}", "table", &table, "notes", &notes) != 0) {
        json_decref(answer);
        return error_new(a, "the translator's answer cannot be read");
    }
    out->table = str_dup(a, table);
    for (size_t i = 0; i < json_array_size(notes); i++)
        if (json_is_string(json_array_get(notes, i)))
            strlist_add(a, &out->notes, str_dup(a, json_string_value(json_array_get(notes, i))));
    json_decref(answer);
    return NULL;
}

static json_t *json_from_toml(const struct toml_value *value) {
    if (value->type == TOML_BOOLEAN)
        return json_boolean(value->boolean);
    if (value->type != TOML_ARRAY && value->type != TOML_TABLE)
        return json_string(value->text);
    json_t *json = value->type == TOML_ARRAY ? json_array() : json_object();
    for (size_t i = 0; i < value->array.count; i++)
        json_array_append_new(json, json_from_toml(value->array.items[i]));
    for (size_t i = 0; i < value->table.count; i++)
        json_object_set_new(json, value->table.items[i].key,
                            json_from_toml(value->table.items[i].value));
    return json;
}

/* Python before 3.11 cannot read TOML. */
static struct error *write_pyproject_as_json(struct arena *a, const char *dir, const char *to) {
    const char *path = path_join(a, dir, "pyproject.toml");
    struct toml_value *document = NULL;
    if (fs_exists(path))
        TRY(toml_read_file(a, path, &document));
    json_t *json = document ? json_from_toml(document) : json_object();
    const char *text = json_dump_text(a, json, JSON_COMPACT);
    json_decref(json);
    return text ? fs_write_text(a, to, text) : error_new(a, "cannot pass on `%s`", path);
}

static struct error *run_helper(struct arena *a, const char *python, const char *dir,
                                const char *work_dir, struct translation *out) {
    for (const struct embedded_file *file = embedded_files; file->name; file++)
        if (str_starts(file->name, "port/"))
            TRY(fs_write(a, path_join(a, work_dir, file->name), file->data, file->size));
    TRY(write_pyproject_as_json(a, dir, path_join(a, work_dir, "pyproject.json")));
    struct os_command command = {.cwd = work_dir};
    struct os_result result = {0};
    STRLIST_ADD(a, &command.argv, python, "-B", "-m", "port", dir);
    strlist_add(a, &command.env, "PYTHONSAFEPATH");
    TRY(os_run(a, &command, &result));
    if (result.status == 0)
        return read_answer(a, strbuf_text(&result.out), out);
    report_output(strbuf_text(&result.err));
    if (!fs_is_file(path_join(a, dir, "setup.py")))
        return error_hint(a, error_new(a, "cannot read setuptools' settings in `%s`", dir),
                          "`pip wheel` shows what setuptools makes of them");
    return error_hint(
        a, error_new(a, "`%s` did not get as far as `setup()`", path_join(a, dir, "setup.py")),
        "if it lacks a module, name a Python that has it with `--python`; "
        "`warpwheel build` also builds a setup.py as it is");
}

/* A script may pass values that our own settings refuse; better to say so now. */
static void check_table(struct arena *a, const char *dir, struct translation *translation) {
    struct toml_value *document;
    struct settings settings;
    struct error *err = toml_parse(a, "pyproject.toml", translation->table,
                                   strlen(translation->table), TOML_1_0, &document);
    if (!err)
        err = settings_load(a, dir, toml_find(document, "tool.warpwheel"), NULL, &settings);
    if (err)
        strlist_addf(a, &translation->notes, "to be mended by hand: %s", error_text(a, err));
}

bool init_can_translate(struct arena *a, const char *dir) {
    const char *cfg = fs_try_read(a, path_join(a, dir, "setup.cfg"));
    struct toml_value *document = NULL;
    if (fs_is_file(path_join(a, dir, "setup.py")))
        return true;
    if (toml_read_file(a, path_join(a, dir, "pyproject.toml"), &document))
        document = NULL;
    const struct toml_value *backend = toml_find(document, "build-system.build-backend");
    if (backend)
        return backend->text && str_starts(backend->text, "setuptools.");
    return toml_find(document, "tool.setuptools") || (cfg && strstr(cfg, "[options"));
}

struct error *init_translate(struct arena *a, const char *dir, const char *python,
                             struct translation *out) {
    struct sdk sdk = {.arena = a, .python = python, .offline = true};
    const struct python *found;
    struct scratch_dir work = {0};
    TRY(sdk_python(&sdk, &found));
    TRY(scratch_dir_begin(a, NULL, &work));
    dir = fs_absolute(a, dir);
    *out = (struct translation){0};
    struct error *err = run_helper(a, found->executable, dir, work.path, out);
    scratch_dir_end(&work);
    if (!err)
        check_table(a, dir, out);
    return err;
}
