/* Only Python can say what a setup.py does, so the work is in python/helpers/port/. */
#include "build/init/init.h"

#include "base/embedded.h"
#include "base/fs.h"
#include "base/path.h"
#include "base/report.h"
#include "base/run.h"
#include "project/settings.h"
#include "sdk/python.h"

#include <jansson.h>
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

static struct error *run_helper(struct arena *a, const char *python, const char *dir,
                                const char *work_dir, struct translation *out) {
    for (const struct embedded_file *file = embedded_files; file->name; file++)
        if (str_starts(file->name, "port/"))
            TRY(fs_write(a, path_join(a, work_dir, file->name), file->data, file->size));
    struct os_command command = {.cwd = work_dir};
    struct os_result result = {0};
    STRLIST_ADD(a, &command.argv, python, "-B", "-m", "port", dir);
    strlist_add(a, &command.env, "PYTHONSAFEPATH");
    TRY(os_run(a, &command, &result));
    if (result.status == 0)
        return read_answer(a, strbuf_text(&result.out), out);
    report_output(strbuf_text(&result.err));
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
