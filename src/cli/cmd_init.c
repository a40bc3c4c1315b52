#include "base/path.h"
#include "base/report.h"
#include "base/run.h"
#include "cli/command.h"
#include "cli/init/init.h"
#include "cli/output.h"

#include <stdio.h>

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
    {"json", 0, OPTION_FLAG, FIELD(json), NULL, "Print the result as JSON"},
    {0},
};

/* The notes are comments, so that they stay with the table when it is saved. */
static void print_translation(struct arena *a, const struct translation *translation) {
    fputs(str_printable(a, translation->table), stdout);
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
                  "the project; no file was changed. Put the table in pyproject.toml");
    if (translation.notes.count)
        report_warning("%zu thing%s could not be carried over; see the table's last lines",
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
    .summary = "Start a project, or print the table for a setuptools project",
    .options = init_option_specs,
    .options_size = sizeof(struct init_options),
    .max_operands = 1,
    .run = run_init,
};
