#include "base/fs.h"
#include "base/path.h"
#include "base/version.h"
#include "cli/command.h"
#include "cli/diagnosis.h"
#include "cli/doctor/examine.h"
#include "cli/output.h"

#include <stdio.h>

struct doctor_options {
    const char *python, *cuda;
    bool json, strict;
};

static const struct {
    const char *key, *title;
    const char *when_empty; /* NULL leaves the topic out */
} topics[TOPIC_COUNT] = {
    [TOPIC_GPUS] = {"gpus", "GPUs", "none found; building needs none"},
    [TOPIC_PYTHON] = {"python", "Python", "none found"},
    [TOPIC_TORCH] = {"torch", "PyTorch", "none found"},
    [TOPIC_CUDA] = {"cuda", "CUDA toolkits", "none found"},
    [TOPIC_COMPILERS] = {"compilers", "Compilers", "none found"},
    [TOPIC_ARCHITECTURES] = {"architectures", "Architectures, unless a project sets its own", NULL},
    [TOPIC_OTHER_SDKS] = {"sdks", "Other SDKs", "no ROCm, Metal or Ascend found"},
    [TOPIC_TOOLS] = {"tools", "Tools", "none found"},
    [TOPIC_VARIABLES] = {"variables", "Variables", NULL},
    [TOPIC_PROJECT] = {"project", "Project", NULL},
};

static json_t *item_json(struct arena *a, const struct doctor_item *item) {
    return json_pack("{s:o, s:o, s:o, s:o, s:b, s:o}", "name", json_from_text(a, item->name),
                     "version", json_from_text(a, item->version), "path",
                     json_from_text(a, item->path), "details", json_from_text(a, item->details),
                     "used", item->used, "reason", json_from_text(a, item->reason));
}

static json_t *diagnosis_json(struct arena *a, const struct diagnosis *diagnosis) {
    json_t *json = json_pack("{s:s, s:s, s:s}", "warpwheel", WARPWHEEL_VERSION, "system", os_name(),
                             "machine", os_machine());
    for (size_t topic = 0; topic < TOPIC_COUNT; topic++) {
        json_t *items = json_array();
        for (size_t i = 0; i < diagnosis->topics[topic].count; i++)
            json_array_append_new(items, item_json(a, &diagnosis->topics[topic].items[i]));
        json_object_set_new(json, topics[topic].key, items);
    }
    json_t *findings = json_array();
    for (size_t i = 0; i < diagnosis->findings.count; i++) {
        const struct doctor_finding *finding = &diagnosis->findings.items[i];
        json_array_append_new(findings, json_pack("{s:s, s:s, s:o, s:o}", "level",
                                                  finding->is_problem ? "problem" : "note", "code",
                                                  finding->code, "message",
                                                  json_from_text(a, finding->message), "fix",
                                                  json_from_text(a, finding->fix)));
    }
    json_object_set_new(json, "findings", findings);
    return json;
}

static const char *paint(struct arena *a, enum color color, const char *text) {
    return output_paint(a, OS_STDOUT, color, text);
}

static void print_item(struct arena *a, const struct doctor_item *item) {
    const char *title =
        item->version ? str_printf(a, "%s %s", item->name, item->version) : item->name;
    const char *beside = item->path ? item->path : item->details;
    printf("  %s ", item->used ? paint(a, COLOR_GREEN, "*") : " ");
    puts(str_printable(a, beside ? str_printf(a, "%-20s  %s", title, beside) : title));
    if (item->path && item->details)
        printf("      %s\n", paint(a, COLOR_DIM, item->details));
    if (item->reason)
        printf("      %s\n", paint(a, COLOR_DIM, item->reason));
}

static void print_findings(struct arena *a, const struct diagnosis *diagnosis, bool problems) {
    for (size_t i = 0; i < diagnosis->findings.count; i++) {
        const struct doctor_finding *finding = &diagnosis->findings.items[i];
        if (finding->is_problem != problems)
            continue;
        printf("\n%s %s\n",
               problems ? paint(a, COLOR_RED, "problem:") : paint(a, COLOR_YELLOW, "note:"),
               str_printable(a, finding->message));
        if (finding->fix)
            printf("  %s %s\n", paint(a, COLOR_CYAN, "fix:"), str_printable(a, finding->fix));
    }
}

static void print_diagnosis(struct arena *a, const struct diagnosis *diagnosis, size_t problems) {
    printf("warpwheel %s on %s %s; * marks what a build would use\n", WARPWHEEL_VERSION, os_name(),
           os_machine());
    for (size_t topic = 0; topic < TOPIC_COUNT; topic++) {
        size_t count = diagnosis->topics[topic].count;
        if (count == 0 && !topics[topic].when_empty)
            continue;
        printf("\n%s\n", paint(a, COLOR_BOLD, topics[topic].title));
        if (count == 0)
            printf("    %s\n", topics[topic].when_empty);
        for (size_t i = 0; i < count; i++)
            print_item(a, &diagnosis->topics[topic].items[i]);
    }
    print_findings(a, diagnosis, false);
    print_findings(a, diagnosis, true);
    if (problems)
        printf("\n%zu problem%s found\n", problems, str_plural(problems));
    else
        puts("\nNo problems found");
}

static struct error *run_doctor(struct arena *a, struct invocation *call) {
    const struct doctor_options *options = call->options;
    struct target target = {
        .arena = a, .asked.python = options->python, .asked.cuda = options->cuda, .offline = true};
    const char *dir = call->operands.count ? call->operands.items[0] : ".";
    if (call->operands.count && !fs_is_dir(dir))
        return error_usage(a, "`%s` is not a folder", dir);
    struct build_request request = {
        .source = dir, .python = options->python, .cuda = options->cuda, .offline = true};
    struct diagnosis diagnosis;
    doctor_examine(&target, &diagnosis);
    if (fs_is_file(path_join(a, dir, "pyproject.toml")))
        table_examine(a, &request, &diagnosis);
    size_t problems = 0;
    for (size_t i = 0; i < diagnosis.findings.count; i++)
        problems += diagnosis.findings.items[i].is_problem;
    if (options->json)
        output_json(diagnosis_json(a, &diagnosis));
    else
        print_diagnosis(a, &diagnosis, problems);
    call->exit_status = options->strict && problems ? ERROR_FAILED : 0;
    return NULL;
}

static const struct option_spec option_specs[] = {
    {"python", 0, OPTION_TEXT, offsetof(struct doctor_options, python), "EXE",
     "Examine this interpreter's environment"},
    {"cuda", 0, OPTION_TEXT, offsetof(struct doctor_options, cuda), "VERSION|ROOT",
     "Examine this toolkit, as `build --cuda` would take it"},
    {"strict", 0, OPTION_FLAG, offsetof(struct doctor_options, strict), NULL,
     "Exit with 1 if there is a problem"},
    {"json", 0, OPTION_FLAG, offsetof(struct doctor_options, json), NULL, "Print JSON"},
    {0},
};

const struct command command_doctor = {
    .name = "doctor",
    .operands = "[DIR]",
    .summary = "Show what was found on this machine, what clashes, and the fix",
    .options = option_specs,
    .options_size = sizeof(struct doctor_options),
    .max_operands = 1,
    .run = run_doctor,
};
