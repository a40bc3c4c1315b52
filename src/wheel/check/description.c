/* How the project would show on an index. Rendering reStructuredText and the lists of licences and
 * classifiers exist only as Python packages, so those questions go to a Python that has them. */
#include "base/embedded.h"
#include "base/fs.h"
#include "base/json.h"
#include "base/path.h"
#include "base/run.h"
#include "project/spdx.h"
#include "wheel/check/checker.h"

static const struct question {
    const char *name, *subject, *package;
    enum check_code code;
    const char *fault, *fix;
} questions[] = {
    {"rst", "the reStructuredText description", "readme_renderer", CODE_DESCRIPTION_MARKUP,
     "the description does not render", "correct the README, or declare its real content type"},
    {"license", "whether the licence is on SPDX's list", "packaging", CODE_METADATA_INVALID,
     "`License-Expression` is not valid", "use an SPDX identifier, or `LicenseRef-NAME`"},
    {"classifiers", "whether the classifiers exist", "trove-classifiers", CODE_PYPI_METADATA,
     "PyPI does not take the classifier", "remove it, or choose one from PyPI's list"},
};

static struct strlist interpreters(struct checker *c) {
    struct arena *a = c->a;
    const char *own = os_own_path(a), *venv = os_env("VIRTUAL_ENV");
    const char *name = os_is_windows() ? "python.exe" : "python3";
    const char *candidates[] = {
        c->python ? c->python->executable : NULL,
        own ? path_join(a, path_dir(a, own), name) : NULL,
        venv ? path_join(a, path_join(a, venv, os_is_windows() ? "Scripts" : "bin"), name) : NULL,
        fs_which(a, name),
    };
    struct strlist found_ones = {0};
    for (size_t i = 0; i < ARRAY_LEN(candidates); i++)
        if (candidates[i] && fs_is_file(candidates[i]))
            strlist_add_unique(a, &found_ones, fs_absolute(a, candidates[i]));
    return found_ones;
}

/* NULL if that Python cannot answer. It runs in `dir`, so that it imports nothing from ours. */
static json_t *ask(struct arena *a, const char *python, const char *dir, const json_t *open) {
    const char *text = json_dump_text(a, open, 0);
    bool written = text && !fs_write_text(a, path_join(a, dir, "questions.json"), text);
    struct os_command command = {.cwd = dir, .timeout_seconds = 120};
    STRLIST_ADD(a, &command.argv, python, "-c", embedded_text("judge_metadata.py"),
                "questions.json");
    const char *answer = NULL;
    return written && !run_capture(a, &command, &answer) ? json_loads(answer, 0, NULL) : NULL;
}

/* Reports the faults among the answers, and closes their questions. */
static void take_answers(struct checker *c, const json_t *answers, json_t *open) {
    for (const struct question *q = questions; q < questions + ARRAY_LEN(questions); q++) {
        const json_t *faults = json_object_get(answers, q->name);
        if (!json_is_array(faults) || json_object_del(open, q->name))
            continue;
        for (size_t i = 0; i < json_array_size(faults); i++) {
            const char *fault = json_string_value(json_array_get(faults, i));
            found(c, q->code, c->metadata_path, q->fix, "%s: %s", q->fault, fault ? fault : "");
        }
    }
}

static void ask_pythons(struct checker *c, json_t *open) {
    char *dir = NULL;
    if (json_object_size(open) && !fs_make_temp_dir(c->a, NULL, "warpwheel-check", &dir)) {
        struct strlist pythons = interpreters(c);
        for (size_t i = 0; i < pythons.count && json_object_size(open); i++) {
            json_t *answers = ask(c->a, pythons.items[i], dir, open);
            take_answers(c, answers, open);
            json_decref(answers);
        }
        fs_remove_tree(c->a, dir);
    }
    struct strlist subjects = {0}, packages = {0};
    for (const struct question *q = questions; q < questions + ARRAY_LEN(questions); q++)
        if (json_object_get(open, q->name)) {
            strlist_add(c->a, &subjects, q->subject);
            strlist_add(c->a, &packages, q->package);
        }
    if (subjects.count)
        found(c, CODE_NOT_JUDGED, c->metadata_path,
              str_printf(c->a, "install %s beside warpwheel, or for the `python3` on `PATH`",
                         quote_some(c->a, &packages, packages.count)),
              "%s was not judged", strlist_join(c->a, &subjects, " was not judged; "));
}

static void add_question(json_t *open, const char *name, const char *text) {
    if (!json_object_get(open, name))
        json_object_set_new(open, name, json_array());
    json_array_append_new(json_object_get(open, name), json_string(text));
}

static const char *description_of(struct checker *c) {
    const char *field = headers_get(&c->metadata, "Description");
    if (field) /* its lines were indented to keep them in the header */
        return str_replace(c->a, str_replace(c->a, field, "\n       |", "\n"), "\n        ", "\n");
    return c->metadata.body ? c->metadata.body : "";
}

void check_description(struct checker *c) {
    if (!c->wheel->metadata_text || c->just_built)
        return;
    const char *description = description_of(c), *license = NULL;
    const char *type = headers_get(&c->metadata, "Description-Content-Type");
    const char *expression = headers_get(&c->metadata, "License-Expression");
    bool is_missing = !*description || str_eq(str_trim(c->a, description), "UNKNOWN");
    json_t *open = json_object();
    if (is_missing)
        found(c, CODE_DESCRIPTION_MISSING, c->metadata_path, "set `readme` in `[project]`",
              "there is no description, so the project's page would be empty");
    else if (!type)
        found(c, CODE_DESCRIPTION_TYPE, c->metadata_path,
              "set `readme` in `[project]`, or `long_description_content_type`",
              "the description has no content type, so it is taken for reStructuredText");
    if (!is_missing && (!type || str_starts(str_lower(c->a, type), "text/x-rst")))
        add_question(open, "rst", description);
    if (expression && !spdx_normalize(c->a, expression, &license))
        add_question(open, "license", license);
    struct strlist classifiers = headers_get_all(c->a, &c->metadata, "Classifier");
    for (size_t i = 0; c->options->pypi && i < classifiers.count; i++)
        if (!str_starts(classifiers.items[i], "Private ::"))
            add_question(open, "classifiers", classifiers.items[i]);
    ask_pythons(c, open);
    json_decref(open);
}
