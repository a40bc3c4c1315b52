#include "base/fs.h"
#include "base/path.h"
#include "base/version.h"
#include "cli/command.h"
#include "cli/diagnosis.h"
#include "cli/output.h"
#include "driver/request.h"
#include "driver/table/table.h"
#include "toolchain/target.h"
#include "toolchain/usage.h"

#include <stdio.h>

/* The part of the diagnosis that needs a project. */

static struct error *find_all(struct arena *a, struct cell *cell) {
    cell->target.never_fetch = true;
    /* With this set, no build folder is made. */
    cell->dir = path_join(a, cell->project->dir, "build/warpwheel");
    TRY(table_configure(a, cell));
    const struct settings *settings = &cell->settings;
    for (size_t i = 0; i < settings->steps.count; i++)
        TRY(usage_resolve(&cell->target, &settings->steps.items[i].uses, &(struct usage){0}));
    for (size_t i = 0; i < settings->extensions.count; i++)
        TRY(usage_resolve(&cell->target, &settings->extensions.items[i].uses, &(struct usage){0}));
    return NULL;
}

static const char *describe_choices(struct arena *a, struct cell *cell) {
    struct strlist parts = {0};
    for (enum vendor vendor = VENDOR_CUDA; vendor < VENDOR_NONE; vendor++) {
        struct vendor_toolkit found = {0};
        if (!cell->target.enabled[vendor] || failed(target_toolkit(&cell->target, vendor, &found)))
            continue;
        const char *version = release_text(a, found.version);
        strlist_addf(a, &parts, "%s %s in `%s`", vendor_name(vendor), version, found.root);
    }
    if (!parts.count)
        strlist_add(a, &parts, "no GPU vendor");
    if (cell->target.archs)
        strlist_addf(a, &parts, "architectures %s", arch_list_torch(a, cell->target.archs));
    if (cell->target.torch)
        strlist_addf(a, &parts, "torch %s", cell->target.torch->version_text);
    return str_printf(a, "its build would use %s", strlist_join(a, &parts, ", "));
}

static struct error *examine(struct arena *a, const struct build_request *request,
                             struct diagnosis *out) {
    struct project *project = ARENA_NEW(a, struct project);
    TRY(project_load(a, request->source, NULL, project));
    if (!project->is_table)
        return NULL;
    struct doctor_item *item = VEC_ADD(a, &out->topics[TOPIC_PROJECT]);
    item->name = project->metadata.name;
    item->version = project->metadata.version;
    item->path = project->dir;
    struct cell *cell = ARENA_NEW(a, struct cell);
    TRY(cell_open(a, request, project, cell));
    TRY(find_all(a, cell));
    item->details = describe_choices(a, cell);
    return NULL;
}

/* Adds what a build of the folder `request->source` would choose, or the fault that it would meet
 * before it compiles. Passes over another backend's project. Fetches nothing, and writes nothing
 * into the project. */
static void table_examine(struct arena *a, const struct build_request *request,
                          struct diagnosis *out) {
    struct error *err = examine(a, request, out);
    if (!err)
        return;
    const char *fix = NULL;
    for (const struct error *link = err; link && !fix; link = link->cause)
        fix = link->hint;
    *VEC_ADD(a, &out->findings) = (struct doctor_finding){true, "project", error_text(a, err), fix};
}

/* Printing the diagnosis. */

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
     "Examine this toolkit"},
    {"strict", 0, OPTION_FLAG, offsetof(struct doctor_options, strict), NULL,
     "Exit with 1 if there is a problem"},
    {"json", 0, OPTION_FLAG, offsetof(struct doctor_options, json), NULL, "Print JSON"},
    {0},
};

const struct command command_doctor = {
    .name = "doctor",
    .operands = "[DIR]",
    .summary = "Show this machine's toolchains, their problems and the fixes",
    .notes = "The JSON has `findings` (`level`, `code`, `message`, `fix`), and the lists `gpus`,\n"
             "`python`, `torch`, `cuda`, `compilers`, `architectures`, `sdks`, `tools`,\n"
             "`variables` and `project` (`name`, `version`, `path`, `details`, `used`,\n"
             "`reason`).",
    .options = option_specs,
    .options_size = sizeof(struct doctor_options),
    .max_operands = 1,
    .run = run_doctor,
};
