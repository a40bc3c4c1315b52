#include "base/map.h"
#include "base/path.h"
#include "base/report.h"
#include "cli/actions.h"
#include "cli/command.h"
#include "cli/output.h"
#include "wheel/check/installed.h"

#include <stdio.h>

enum { FORMAT_VERSION = 1, SHOWN_OF_ONE_CODE = 10 };

struct arguments {
    struct check_options check;
    bool json;
};

#define AT(field) offsetof(struct arguments, field)
static const struct option_spec options[] = {
    {"gpu", 0, OPTION_LIST, AT(check.gpus), "GPU",
     "A GPU that it must run on: 9.0, sm_90, H100, gfx942, MI300X"},
    {"driver", 0, OPTION_TEXT, AT(check.driver), "VERSION",
     "The NVIDIA driver that it must run with: 550, 550.54.14"},
    {"glibc", 0, OPTION_TEXT, AT(check.glibc), "VERSION", "The glibc that it must run with: 2.28"},
    {"python", 0, OPTION_TEXT, AT(check.python), "EXE",
     "The environment to judge in; alone, check all that is installed there"},
    {"pypi", 0, OPTION_FLAG, AT(check.pypi), NULL, "Also report what PyPI would refuse"},
    {"strict", 0, OPTION_FLAG, AT(check.strict), NULL, "Fail on warnings too"},
    {"ignore", 0, OPTION_LIST, AT(check.ignore), "CODE", "Do not report these codes"},
    {"json", 0, OPTION_FLAG, AT(json), NULL, "Print JSON"},
    {0},
};

static const struct {
    const char *name;
    enum color color;
} severities[] = {
    [SEVERITY_NOTE] = {"note", COLOR_CYAN},
    [SEVERITY_WARNING] = {"warning", COLOR_YELLOW},
    [SEVERITY_ERROR] = {"error", COLOR_RED},
};

static void print_finding(struct arena *a, const struct finding *finding) {
    const char *head = str_printf(a, "%s[%s]", severities[finding->severity].name, finding->code);
    printf("%s: ", output_paint(a, OS_STDOUT, severities[finding->severity].color, head));
    if (finding->file)
        printf("%s: ", output_paint(a, OS_STDOUT, COLOR_BOLD, finding->file));
    printf("%s\n  fix: %s\n", str_printable(a, finding->cause), str_printable(a, finding->fix));
}

/* One fault, such as a stale RECORD, can show in thousands of members. */
static void print_findings(struct arena *a, const struct check_result *result) {
    struct map counts = {0};
    for (size_t i = 0; i < result->findings.count; i++) {
        const struct finding *finding = &result->findings.items[i];
        if (!map_has(&counts, finding->code))
            map_put(a, &counts, finding->code, ARENA_NEW(a, size_t));
        size_t *count = map_get(&counts, finding->code);
        if (++*count <= SHOWN_OF_ONE_CODE || report_is_verbose())
            print_finding(a, finding);
    }
    for (size_t i = 0; i < counts.count && !report_is_verbose(); i++) {
        size_t count = *(size_t *)counts.items[i].value;
        if (count > SHOWN_OF_ONE_CODE)
            printf("and %zu more of `%s`, which `-v` shows\n", count - SHOWN_OF_ONE_CODE,
                   counts.items[i].key);
    }
}

static void print_verdicts(struct arena *a, const struct check_verdicts *verdicts,
                           const char *indent) {
    for (size_t i = 0; i < verdicts->count; i++) {
        const struct check_verdict *verdict = &verdicts->items[i];
        printf("%s%s%s\n", indent, str_printable(a, verdict->text),
               verdict->driver ? str_printf(a, "; needs driver %s+", verdict->driver) : "");
    }
}

static void print_result(struct arena *a, const char *title, const struct check_result *result) {
    print_findings(a, result);
    struct strlist counts = {0};
    if (result->errors)
        strlist_addf(a, &counts, "%zu error%s", result->errors, str_plural(result->errors));
    if (result->warnings)
        strlist_addf(a, &counts, "%zu warning%s", result->warnings, str_plural(result->warnings));
    if (result->silenced)
        strlist_addf(a, &counts, "%zu silenced", result->silenced);
    printf("%s: %s%s\n", str_printable(a, title),
           output_paint(a, OS_STDOUT, result->failed ? COLOR_RED : COLOR_GREEN,
                        result->failed ? "FAILED" : "passed"),
           counts.count ? str_printf(a, " (%s)", strlist_join(a, &counts, ", ")) : "");
    if (result->runs_on)
        printf("  built for %s\n", str_printable(a, result->runs_on));
    print_verdicts(a, &result->verdicts, "  ");
    for (size_t i = 0; i < result->variants.count; i++) {
        const struct check_variant *variant = &result->variants.items[i];
        printf("  with CUDA %u: %s\n", variant->cuda_major, str_printable(a, variant->runs_on));
        print_verdicts(a, &variant->verdicts, "    ");
    }
}

static json_t *verdicts_json(struct arena *a, const struct check_verdicts *verdicts) {
    json_t *array = json_array();
    for (size_t i = 0; i < verdicts->count; i++) {
        const struct check_verdict *verdict = &verdicts->items[i];
        json_array_append_new(array, json_pack("{so ss so}", "gpu", json_from_text(a, verdict->gpu),
                                               "runs", verdict->runs, "driver",
                                               json_from_text(a, verdict->driver)));
    }
    return array;
}

static json_t *result_json(struct arena *a, const struct check_result *result) {
    json_t *findings = json_array(), *variants = json_array();
    for (size_t i = 0; i < result->findings.count; i++) {
        const struct finding *finding = &result->findings.items[i];
        json_array_append_new(findings, json_pack("{ss ss so so so}", "code", finding->code,
                                                  "severity", severities[finding->severity].name,
                                                  "file", json_from_text(a, finding->file), "cause",
                                                  json_from_text(a, finding->cause), "fix",
                                                  json_from_text(a, finding->fix)));
    }
    for (size_t i = 0; i < result->variants.count; i++) {
        const struct check_variant *variant = &result->variants.items[i];
        json_array_append_new(variants,
                              json_pack("{si so so}", "cuda_major", (int)variant->cuda_major,
                                        "runs_on", json_from_text(a, variant->runs_on), "gpus",
                                        verdicts_json(a, &variant->verdicts)));
    }
    return json_pack("{so sb so so so so sI}", "file", json_from_text(a, result->path), "passed",
                     !result->failed, "runs_on", json_from_text(a, result->runs_on), "findings",
                     findings, "gpus", verdicts_json(a, &result->verdicts), "variants", variants,
                     "silenced", (json_int_t)result->silenced);
}

/* Annotates the findings that failed the check: the errors, or with `--strict` and no error, the
 * warnings.
 */
static void annotate_failure(struct arena *a, const char *title,
                             const struct check_result *result) {
    for (size_t i = 0, shown = 0; i < result->findings.count && shown < SHOWN_OF_ONE_CODE; i++) {
        const struct finding *finding = &result->findings.items[i];
        if (finding->severity != (result->errors ? SEVERITY_ERROR : SEVERITY_WARNING))
            continue;
        struct error *err =
            error_new(a, "%s: %s%s%s", finding->code, finding->file ? finding->file : "",
                      finding->file ? ": " : "", finding->cause);
        actions_annotate_error(title, error_hint(a, err, "%s", finding->fix));
        shown++;
    }
}

/* What one call has found so far. */
struct tally {
    const struct arguments *given;
    json_t *wheels, *packages;
    bool failed;
};

static void note_outcome(struct arena *a, struct tally *tally, const char *title,
                         const struct check_result *result) {
    tally->failed |= result->failed;
    if (result->failed)
        annotate_failure(a, title, result);
}

static struct error *show_wheel(struct arena *a, struct tally *tally, const char *path) {
    struct check_result result;
    TRY(check_wheel(a, path, &tally->given->check, &result));
    if (tally->given->json)
        json_array_append_new(tally->wheels, result_json(a, &result));
    else
        print_result(a, path_base(path), &result);
    note_outcome(a, tally, path_base(path), &result);
    return NULL;
}

static json_t *package_json(struct arena *a, const struct installed_result *package) {
    json_t *json = result_json(a, &package->check);
    json_object_set_new(json, "name", json_from_text(a, package->name));
    json_object_set_new(json, "version", json_from_text(a, package->version));
    return json;
}

/* Of a whole environment, which a NULL `subject` stands for, only what may matter is shown. */
static struct error *show_installed(struct arena *a, struct tally *tally, const char *subject) {
    struct installed_results results = {0};
    size_t failures = 0;
    TRY(check_installed(a, subject, &tally->given->check, &results));
    for (size_t i = 0; i < results.count; i++) {
        const struct installed_result *package = &results.items[i];
        const struct check_result *result = &package->check;
        const char *title = installed_title(a, package);
        if (tally->given->json)
            json_array_append_new(tally->packages, package_json(a, package));
        else if (subject || package->is_for_gpus || result->findings.count || report_is_verbose())
            print_result(a, title, result);
        note_outcome(a, tally, title, result);
        failures += result->failed;
    }
    if (!subject && !tally->given->json)
        printf("%zu package%s with binaries checked, %zu failed\n", results.count,
               str_plural(results.count), failures);
    return NULL;
}

static struct error *run(struct arena *a, struct invocation *call) {
    const struct arguments *given = call->options;
    if (!call->operands.count && !given->check.python)
        return error_hint(a, error_usage(a, "`check` needs something to check"),
                          "give a wheel, the name of an installed package, a binary, or "
                          "`--python EXE` for a whole environment");
    struct tally tally = {given, json_array(), json_array()};
    struct error *err = call->operands.count ? NULL : show_installed(a, &tally, NULL);
    for (size_t i = 0; !err && i < call->operands.count; i++) {
        struct arena scratch = {0};
        const char *operand = call->operands.items[i];
        err =
            error_copy(a, is_installed_subject(operand) ? show_installed(&scratch, &tally, operand)
                                                        : show_wheel(&scratch, &tally, operand));
        arena_free(&scratch);
    }
    if (!err && given->json)
        output_json(json_pack("{si sO sO}", "format_version", FORMAT_VERSION, "wheels",
                              tally.wheels, "packages", tally.packages));
    json_decref(tally.wheels);
    json_decref(tally.packages);
    call->exit_status = tally.failed ? ERROR_FAILED : 0;
    return err;
}

const struct command command_check = {
    .name = "check",
    .operands = "[WHEEL|NAME|FILE...]",
    .summary = "Say whether wheels or installed packages are valid and will run",
    .notes = "The JSON has `wheels` or `packages`, each with `passed`, `runs_on`, `gpus`,\n"
             "`variants` and `findings` (`code`, `severity`, `file`, `cause`, `fix`).",
    .options = options,
    .options_size = sizeof(struct arguments),
    .max_operands = ANY_NUMBER,
    .run = run,
};
