/* Starting out: a new project from a template, or the table for an existing setup.py. */
#include "base/embedded.h"
#include "base/error.h"
#include "base/fs.h"
#include "base/json.h"
#include "base/path.h"
#include "base/report.h"
#include "base/run.h"
#include "base/str.h"
#include "cli/command.h"
#include "cli/output.h"
#include "format/toml_merge.h"
#include "project/requirement.h"
#include "project/settings.h"
#include "toolchain/python.h"

#include <stdio.h>
#include <string.h>

struct template_choice {
    const char *name; /* NULL for the folder's */
    bool torch, cuda, cmake;
};

struct translation {
    const char *table;    /* the text of a pyproject.toml */
    struct strlist notes; /* what could not be carried over */
};

/* A template is a stack of folders under data/templates/; a later one's file wins. */

static const struct project_template {
    bool torch, cuda, cmake;
    const char *layers[5];
} templates[] = {
    {.layers = {"common", "module", "cpu", "plain"}},
    {.cuda = true, .layers = {"common", "module", "gpu", "cuda"}},
    {.cmake = true, .layers = {"common", "module", "cpu", "cmake"}},
    {.cmake = true, .cuda = true, .layers = {"common", "module", "gpu", "cmake-cuda"}},
    {.torch = true, .layers = {"common", "torch"}},
    {.torch = true, .cuda = true, .layers = {"common", "torch", "torch-cuda"}},
};

static const struct project_template *find_template(const struct template_choice *choice) {
    for (size_t i = 0; i < ARRAY_LEN(templates); i++)
        if (templates[i].torch == choice->torch && templates[i].cuda == choice->cuda &&
            templates[i].cmake == choice->cmake)
            return &templates[i];
    return NULL;
}

static bool is_among(struct arena *a, const char *word, const char *words) {
    struct strlist list = str_split(a, words, " ");
    return strlist_has(&list, word);
}

static struct error *check_name(struct arena *a, const char *name) {
    static const char keywords[] =
        "and as assert async await break class continue def del elif else except finally for from "
        "global if import in is lambda nonlocal not or pass raise return try while with yield";
    /* A package with one of these names would shadow a module, or be shadowed by it. */
    static const char modules[] = "array code pytest site test torch warpwheel";
    const char *package = name_for_file(a, name);
    const char *clash = is_among(a, package, keywords)  ? "a keyword of Python"
                        : is_among(a, package, modules) ? "the name of another module"
                                                        : NULL;
    if (clash)
        return error_hint(a,
                          error_usage(a,
                                      "`%s` cannot be the name of a new package, since `%s` is %s",
                                      name, package, clash),
                          "choose another, such as `--name my-%s`", package);
    if (name_is_valid(name) && name_is_dotted_identifier(package))
        return NULL;
    return error_hint(a, error_usage(a, "`%s` cannot be the name of a new package", name),
                      "choose another with `--name`: a letter, then letters, digits, `-` or `_`");
}

/* The files' texts by their paths in the project. */
static struct map render(struct arena *a, const struct project_template *chosen, const char *name) {
    const char *package = name_for_file(a, name);
    struct map files = {0};
    for (const char *const *layer = chosen->layers; *layer; layer++) {
        const char *prefix = str_printf(a, "templates/%s/", *layer);
        for (const struct embedded_file *file = embedded_files; file->name; file++) {
            const char *path = str_after(file->name, prefix);
            if (!path)
                continue;
            /* Hidden files lack their dot, or they would apply to warpwheel's own repository. */
            path = str_in(path, ARGV("gitignore", "clangd"))
                       ? str_printf(a, ".%s", path)
                       : str_replace(a, path, "PACKAGE", package);
            map_put(
                a, &files, path,
                str_replace(a, str_replace(a, file->data, "@NAME@", name), "@PACKAGE@", package));
        }
    }
    return files;
}

static bool is_taken(struct arena *a, const char *dir, const char *path) {
    return os_stat_link(path_join(a, dir, path)).kind != OS_ABSENT;
}

static struct error *check_room(struct arena *a, const char *dir, const struct map *files) {
    static const char *const keepable[] = {"README.md", ".gitignore", ".clangd", NULL};
    if (fs_exists(dir) && !fs_is_dir(dir))
        return error_usage(a, "`%s` is not a folder", dir);
    if (is_taken(a, dir, "pyproject.toml"))
        return error_hint(a,
                          error_usage(a, "`%s` already has a pyproject.toml", fs_absolute(a, dir)),
                          "`warpwheel build` builds it as it is; for a new project, name a new "
                          "folder: `warpwheel init DIR`");
    for (size_t i = 0; i < files->count; i++)
        if (!str_in(files->items[i].key, keepable) && is_taken(a, dir, files->items[i].key))
            return error_hint(a, error_usage(a, "`%s` already exists", files->items[i].key),
                              "`init` overwrites nothing; name a new folder: `warpwheel init DIR`");
    return NULL;
}

/* Adds the files that it wrote, relative to `dir`, to `written`. A README or hidden file that is
 * already there is kept; any other file in the way is an error, and then nothing is written. */
static struct error *init_from_template(struct arena *a, const char *dir,
                                        const struct template_choice *choice,
                                        struct strlist *written) {
    const struct project_template *chosen = find_template(choice);
    if (!chosen)
        return error_hint(a, error_usage(a, "there is no template for `--torch` with `--cmake`"),
                          "start with `--cmake`, and add `uses = [\"torch\"]` to its step");
    const char *name =
        choice->name ? choice->name : str_replace(a, path_base(fs_absolute(a, dir)), " ", "-");
    struct map files = render(a, chosen, name);
    TRY(check_room(a, dir, &files));
    TRY(check_name(a, name));
    for (size_t i = 0; i < files.count; i++) {
        const char *path = files.items[i].key;
        if (is_taken(a, dir, path)) {
            report_note("kept the `%s` that was there", path);
            continue;
        }
        TRY(fs_write_text(a, path_join(a, dir, path), files.items[i].value));
        strlist_add(a, written, path);
    }
    strlist_sort(written);
    return NULL;
}

/* Translating a setup.py. Only Python can say what one does, so the work is in
 * python/helpers/port/. */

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

/* The old file's own keys stay as they were written, but for those that only setuptools reads. */
static void merge_with_present(struct arena *a, const char *dir, struct translation *translation) {
    const char *const *dropped =
        ARGV("build-system.requires", "build-system.build-backend", "build-system.backend-path",
             "project.dynamic", "tool.setuptools", "tool.distutils");
    const char *present = fs_try_read(a, path_join(a, dir, "pyproject.toml")), *merged = NULL;
    if (!present)
        return;
    /* An opening comment tells what the script saw, and stays the first line. */
    const char *table = translation->table;
    int opening = *table == '#' ? (int)strcspn(table, "\n") + 1 : 0;
    if (failed(toml_merge(a, present, dropped, table + opening, &merged)))
        strlist_add(a, &translation->notes,
                    "the rest of pyproject.toml, whose layout leaves no place for these tables");
    else
        translation->table = str_printf(a, "%.*s%s", opening, table, merged);
}

/* A setup.py may pass values that the settings refuse, so the new table is loaded once as a check.
 */
static void check_table(struct arena *a, const char *dir, struct translation *translation) {
    struct toml_value *document;
    struct settings settings;
    struct error *err = toml_parse(a, "pyproject.toml", translation->table,
                                   strlen(translation->table), TOML_1_1, &document);
    if (!err)
        err = settings_load(a, dir, toml_find(document, "tool.warpwheel"), NULL, &settings);
    if (err)
        strlist_addf(a, &translation->notes, "to be mended by hand: %s", error_text(a, err));
}

/* Whether the folder has a project that setuptools builds. */
static bool init_can_translate(struct arena *a, const char *dir) {
    const char *cfg = fs_try_read(a, path_join(a, dir, "setup.cfg"));
    struct toml_value *document = NULL;
    if (fs_is_file(path_join(a, dir, "setup.py")))
        return true;
    if (failed(toml_read_file(a, path_join(a, dir, "pyproject.toml"), &document)))
        document = NULL;
    const struct toml_value *backend = toml_find(document, "build-system.build-backend");
    if (backend)
        return backend->text && str_starts(backend->text, "setuptools.");
    return toml_find(document, "tool.setuptools") || (cfg && strstr(cfg, "[options"));
}

/* Runs a copy of the folder's setup.py, if it has one, building nothing. `python` may be NULL. */
static struct error *init_translate(struct arena *a, const char *dir, const char *python,
                                    struct translation *out) {
    struct target target = {.arena = a, .asked.python = python, .offline = true};
    const struct python *found;
    struct scratch_dir work = {0};
    TRY(target_python(&target, &found));
    TRY(scratch_dir_begin(a, NULL, &work));
    dir = fs_absolute(a, dir);
    *out = (struct translation){0};
    struct error *err = run_helper(a, found->executable, dir, work.path, out);
    scratch_dir_end(&work);
    TRY(err);
    merge_with_present(a, dir, out);
    check_table(a, dir, out);
    return NULL;
}

/* The command. */

struct init_options {
    struct template_choice choice;
    const char *python;
    bool json;
};

#define FIELD(name) offsetof(struct init_options, name)
static const struct option_spec init_option_specs[] = {
    {"torch", 0, OPTION_FLAG, FIELD(choice.torch), NULL, "Make a PyTorch operator"},
    {"cuda", 0, OPTION_FLAG, FIELD(choice.cuda), NULL, "Make a project that needs CUDA"},
    {"cmake", 0, OPTION_FLAG, FIELD(choice.cmake), NULL, "Make a project that CMake builds"},
    {"name", 0, OPTION_TEXT, FIELD(choice.name), "NAME",
     "The project's name (default: the folder's)"},
    {"python", 0, OPTION_TEXT, FIELD(python), "EXE", "The Python that runs a setup.py"},
    {"json", 0, OPTION_FLAG, FIELD(json), NULL, "Print JSON"},
    {0},
};

/* The text is to be saved, so its passwords are not masked, and the notes are comments. */
static void print_translation(struct arena *a, const struct translation *translation) {
    fputs(str_escaped(a, translation->table), stdout);
    if (translation->notes.count)
        fputs("\n# Not carried over:\n", stdout);
    for (size_t i = 0; i < translation->notes.count; i++)
        printf("# - %s\n",
               str_printable(a, str_replace(a, translation->notes.items[i], "\n", " ")));
    fflush(stdout);
}

static struct error *translate(struct arena *a, const char *dir,
                               const struct init_options *options) {
    const struct template_choice *choice = &options->choice;
    if (choice->torch || choice->cuda || choice->cmake || choice->name)
        report_note("this folder has a setuptools project, so no template is used");
    struct translation translation;
    TRY(init_translate(a, dir, options->python, &translation));
    if (options->json) {
        output_json(json_pack("{s:s, s:o}", "table", translation.table, "not_carried_over",
                              json_from_list(a, &translation.notes)));
        return NULL;
    }
    print_translation(a, &translation);
    report_status("Translated",
                  "the project; no file was changed. Save the output as pyproject.toml");
    if (translation.notes.count)
        report_warning("%zu thing%s could not be carried over; see the last lines",
                       translation.notes.count, str_plural(translation.notes.count));
    return NULL;
}

static struct error *run_init(struct arena *a, struct invocation *call) {
    const struct init_options *options = call->options;
    const char *dir = call->operands.count ? call->operands.items[0] : ".";
    if (init_can_translate(a, dir))
        return translate(a, dir, options);
    struct strlist written = {0};
    TRY(init_from_template(a, dir, &options->choice, &written));
    if (options->json) {
        output_json(json_pack("{s:o}", "files", json_from_list(a, &written)));
        return NULL;
    }
    for (size_t i = 0; i < written.count; i++)
        report_status("Created", "%s", path_normalize(a, path_join(a, dir, written.items[i])));
    report_note("make a wheel with `warpwheel build%s`",
                str_eq(dir, ".") ? "" : str_printf(a, " %s", shell_quote(a, dir)));
    return NULL;
}

const struct command command_init = {
    .name = "init",
    .operands = "[DIR]",
    .summary = "Start a project, or print the pyproject.toml for a setuptools project",
    .notes = "For a setuptools project, the JSON has `table` and `not_carried_over`.",
    .options = init_option_specs,
    .options_size = sizeof(struct init_options),
    .max_operands = 1,
    .run = run_init,
};
