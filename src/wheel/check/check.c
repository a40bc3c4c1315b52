#include "wheel/check/check.h"

#include "base/fs.h"
#include "base/path.h"
#include "base/report.h"
#include "wheel/check/checker.h"
#include "wheel/contents.h"
#include "wheel/inspect/inspect.h"

#include <ctype.h>
#include <string.h>

static void (*const checks[])(struct checker *c) = {
    check_layout,         check_record,      check_metadata, check_description,
    check_names,          check_tags,        check_modules,  check_abi3,
    check_loading,        check_libraries,   check_torch,    check_gpu_code,
    check_target_machine, check_environment, check_symbols,  check_pypi,
};

static struct error *ignore_codes(struct checker *c, const char *text) {
    struct strlist given = str_split(c->a, text, ", "), known = {0};
    for (size_t code = 0; code < CODE_COUNT; code++) {
        strlist_add(c->a, &known, check_codes[code].name);
        c->ignored[code] |= strlist_has(&given, check_codes[code].name);
    }
    for (size_t i = 0; i < given.count; i++) {
        if (strlist_has(&known, given.items[i]))
            continue;
        struct error *err = error_usage(c->a, "`check` has no code `%s`", given.items[i]);
        const char *nearest = str_nearest(given.items[i], &known);
        return nearest ? error_hint(c->a, err, "did you mean `%s`?", nearest) : err;
    }
    return NULL;
}

static bool is_dotted_number(const char *text) {
    return isdigit((unsigned char)*text) && !text[strspn(text, "0123456789.")] &&
           !strstr(text, "..") && !str_ends(text, ".");
}

static struct error *read_machine(struct checker *c) {
    struct arena *a = c->a;
    const struct check_options *options = c->options;
    for (size_t i = 0; i < options->gpus.count; i++) {
        struct strlist names = str_split(a, options->gpus.items[i], ",;");
        if (!names.count)
            return error_usage(a, "`--gpu` needs a GPU, such as `9.0` or `H100`");
        for (size_t k = 0; k < names.count; k++)
            TRY(gpu_parse(a, names.items[k], VEC_ADD(a, &c->gpus)));
    }
    if (options->driver &&
        (!is_dotted_number(options->driver) || version_compare_numbers(options->driver, "100") < 0))
        return error_hint(a, error_usage(a, "`%s` is not a driver version", options->driver),
                          "give what nvidia-smi prints as `Driver Version`, such as `550` or "
                          "`550.54.14`");
    if (options->glibc && (!is_dotted_number(options->glibc) || !str_starts(options->glibc, "2.")))
        return error_hint(a, error_usage(a, "`%s` is not a glibc version", options->glibc),
                          "give what `ldd --version` prints, such as `2.28`");
    return NULL;
}

struct error *checker_read_options(struct checker *c) {
    const char *ambient = os_env("WARPWHEEL_CHECK_IGNORE");
    if (ambient)
        TRY(error_wrap(c->a, ignore_codes(c, ambient), "cannot use `WARPWHEEL_CHECK_IGNORE`"));
    for (size_t i = 0; i < c->options->ignore.count; i++)
        TRY(ignore_codes(c, c->options->ignore.items[i]));
    TRY(read_machine(c));
    if (c->options->python) {
        struct python *python = ARENA_NEW(c->a, struct python);
        TRY(python_open(c->a, c->options->python, python));
        c->python = python;
    }
    return NULL;
}

void checker_read_metadata(struct checker *c, const char *text) {
    if (text)
        c->metadata = headers_parse(c->a, text);
    struct strlist texts = headers_get_all(c->a, &c->metadata, "Requires-Dist");
    for (size_t i = 0; i < texts.count; i++) {
        struct requirement requirement;
        if (succeeded(requirement_parse(c->a, texts.items[i], &requirement)))
            *VEC_ADD(c->a, &c->requirements) = requirement;
    }
}

static struct error *run_checks(struct checker *c, const char *path) {
    *c->result = (struct check_result){.path = path};
    TRY(checker_read_options(c));
    unsigned flags =
        CONTENTS_HASHES | CONTENTS_PATHS | (c->python || c->options->build ? CONTENTS_EXPORTS : 0);
    struct error *err = contents_read_wheel(c->a, path, flags, &c->contents);
    if (err) {
        c->ignored[CODE_WHEEL_UNREADABLE] = false; /* nothing else was judged */
        found(c, CODE_WHEEL_UNREADABLE, NULL,
              err->hint ? err->hint : "check the path, or build or download the wheel again", "%s",
              error_text(c->a, err));
        return NULL;
    }
    c->wheel = &c->contents.wheel;
    c->platform = contents_platform(c->a, &c->contents);
    c->metadata_path = path_join(c->a, c->wheel->dist_info, "METADATA");
    checker_read_metadata(c, c->wheel->metadata_text);
    for (size_t i = 0; i < ARRAY_LEN(checks); i++)
        checks[i](c);
    c->result->runs_on = runs_on_text(c->a, &c->contents);
    contents_close(&c->contents);
    return NULL;
}

struct error *check_wheel(struct arena *a, const char *path, const struct check_options *options,
                          struct check_result *out) {
    return run_checks(&(struct checker){.a = a, .options = options, .result = out}, path);
}

static const char *finding_text(struct arena *a, const struct finding *finding) {
    const char *place = finding->file ? str_printf(a, "`%s`: ", finding->file) : "";
    return str_printf(a, "%s%s [%s]", place, finding->cause, finding->code);
}

/* Reports the warnings, and gives the faults as an error. */
static struct error *report_findings(const struct checker *c, const char *subject) {
    struct arena *a = c->a;
    struct strlist faults = {0}, fixes = {0};
    for (size_t i = 0; i < c->result->findings.count; i++) {
        const struct finding *finding = &c->result->findings.items[i];
        bool is_warning = finding->severity == SEVERITY_WARNING;
        if (finding->severity == SEVERITY_ERROR || (is_warning && c->options->strict)) {
            strlist_add(a, &faults, finding_text(a, finding));
            strlist_add_unique(a, &fixes, finding->fix);
        } else if (is_warning) {
            report_warning("%s\n  fix: %s", finding_text(a, finding), finding->fix);
        } else {
            report_detail("%s", finding_text(a, finding));
        }
    }
    if (!c->result->failed)
        return NULL;
    struct error *err = error_wrap(a, error_new(a, "%s", strlist_join(a, &faults, "\n    ")),
                                   "`%s` was built, but fails its check", subject);
    return error_hint(a, err, "%s; or accept a fault with `WARPWHEEL_CHECK_IGNORE=CODE`",
                      strlist_join(a, &fixes, "; "));
}

struct error *check_built_wheel(struct arena *a, const char *path,
                                const struct check_options *options) {
    const struct check_options defaults = {0};
    struct check_result result;
    struct checker checker = {
        .a = a, .options = options ? options : &defaults, .result = &result, .just_built = true};
    TRY(run_checks(&checker, path));
    TRY(report_findings(&checker, checker.options->build ? path_base(path) : path));
    report_status("Runs on", "%s", result.runs_on);
    for (size_t i = 0; i < result.variants.count; i++)
        report_status(str_printf(a, "CUDA %u", result.variants.items[i].cuda_major), "%s",
                      result.variants.items[i].runs_on);
    return NULL;
}

struct error *check_built_tree(struct arena *a, const struct built_tree *tree,
                               const struct check_options *options) {
    const struct metadata *metadata = &tree->project->metadata;
    struct check_result result = {0};
    struct checker checker = {
        .a = a, .options = options, .result = &result, .tree = tree, .metadata = metadata->headers};
    TRY(checker_read_options(&checker));
    TRY(contents_read_built(a, &tree->paths, &tree->names, &checker.contents));
    check_symbols(&checker);
    return report_findings(&checker, metadata->name);
}
