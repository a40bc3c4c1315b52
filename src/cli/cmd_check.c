#include "base/map.h"
#include "base/path.h"
#include "base/report.h"
#include "cli/actions.h"
#include "cli/command.h"
#include "cli/output.h"
#include "wheel/check/check.h"

#include <stdio.h>

enum { FORMAT_VERSION = 1, SHOWN_OF_ONE_CODE = 10 };

struct arguments {
    struct check_options check;
    bool json;
};

#define AT(field) offsetof(struct arguments, field)
static const struct option_spec options[] = {
    {"gpu", 0, OPTION_LIST, AT(check.gpus), "GPU", "It must run on this GPU: 9.0, H100, gfx942"},
    {"driver", 0, OPTION_TEXT, AT(check.driver), "VERSION", "...with this NVIDIA driver: 550"},
    {"glibc", 0, OPTION_TEXT, AT(check.glibc), "VERSION", "...on a system with this glibc: 2.28"},
    {"python", 0, OPTION_TEXT, AT(check.python), "EXE",
     "Resolve libraries and symbols in this interpreter's environment"},
    {"pypi", 0, OPTION_FLAG, AT(check.pypi), NULL, "Add what PyPI's upload refuses"},
    {"strict", 0, OPTION_FLAG, AT(check.strict), NULL, "Fail on warnings too"},
    {"ignore", 0, OPTION_LIST, AT(check.ignore), "CODE", "Silence findings by code"},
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

static void print_result(struct arena *a, const struct check_result *result) {
    print_findings(a, result);
    struct strlist counts = {0};
    if (result->errors)
        strlist_addf(a, &counts, "%zu error%s", result->errors, str_plural(result->errors));
    if (result->warnings)
        strlist_addf(a, &counts, "%zu warning%s", result->warnings, str_plural(result->warnings));
    if (result->silenced)
        strlist_addf(a, &counts, "%zu silenced", result->silenced);
    printf("%s: %s%s\n", str_printable(a, path_base(result->path)),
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
static void annotate_failure(struct arena *a, const struct check_result *result) {
    for (size_t i = 0, shown = 0; i < result->findings.count && shown < SHOWN_OF_ONE_CODE; i++) {
        const struct finding *finding = &result->findings.items[i];
        if (finding->severity != (result->errors ? SEVERITY_ERROR : SEVERITY_WARNING))
            continue;
        struct error *err =
            error_new(a, "%s: %s%s%s", finding->code, finding->file ? finding->file : "",
                      finding->file ? ": " : "", finding->cause);
        actions_annotate_error(path_base(result->path), error_hint(a, err, "%s", finding->fix));
        shown++;
    }
}

static struct error *run(struct arena *a, struct invocation *call) {
    const struct arguments *given = call->options;
    json_t *wheels = json_array();
    struct error *err = NULL;
    for (size_t i = 0; !err && i < call->operands.count; i++) {
        struct arena scratch = {0};
        struct check_result result;
        err = error_copy(a, check_wheel(&scratch, call->operands.items[i], &given->check, &result));
        if (!err && given->json)
            json_array_append_new(wheels, result_json(&scratch, &result));
        else if (!err)
            print_result(&scratch, &result);
        if (!err && result.failed) {
            call->exit_status = ERROR_FAILED;
            annotate_failure(&scratch, &result);
        }
        arena_free(&scratch);
    }
    if (!err && given->json)
        output_json(json_pack("{si sO}", "format_version", FORMAT_VERSION, "wheels", wheels));
    json_decref(wheels);
    return err;
}

const struct command command_check = {
    .name = "check",
    .operands = "WHEEL...",
    .summary = "Say whether wheels are valid, and whether they will run",
    .options = options,
    .options_size = sizeof(struct arguments),
    .min_operands = 1,
    .max_operands = ANY_NUMBER,
    .run = run,
};
