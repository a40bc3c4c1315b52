/* Many scripts go on when an extension does not compile, and pack a wheel without it. */
#include "driver/pep517/job.h"

#include "base/fs.h"
#include "base/path.h"
#include "base/report.h"
#include "wheel/contents.h"
#include "wheel/patterns.h"

#include <string.h>

enum { MAX_ERRORS_SHOWN = 20 };

struct traces {
    struct strlist errors;     /* lines of compilers and linkers */
    struct strlist extensions; /* that setuptools says it gave up */
    struct strlist failed;     /* sources of the project */
    bool compiled_in_tree;
};

static bool is_error(const char *line) {
    return strstr(line, ": error: ") || strstr(line, ": fatal error") || strstr(line, "): error") ||
           strstr(line, " error LNK") || strstr(line, "nvcc fatal") ||
           strstr(line, "nvlink error") || strstr(line, "cannot find -l") ||
           strstr(line, "undefined reference to");
}

static void read_output(struct arena *a, const char *output, struct traces *traces) {
    static const char gave_up[] = "building extension \"";
    struct strlist lines = str_lines(a, output);
    for (size_t i = 0; i < lines.count; i++) {
        const char *line = lines.items[i], *name = strstr(line, gave_up);
        if (name && strstr(name, "\" failed")) {
            name += strlen(gave_up);
            strlist_add_unique(a, &traces->extensions, str_slice(a, name, strcspn(name, "\"")));
        }
        if ((name || is_error(line)) && traces->errors.count < MAX_ERRORS_SHOWN)
            strlist_add_unique(a, &traces->errors, line);
    }
}

/* A script's probes of the compiler may fail, but they are temporary files. */
static void read_compiles(struct arena *a, const struct foreign_job *job, struct traces *traces) {
    struct map compiles = foreign_compiles(a, job);
    for (size_t i = 0; i < compiles.count; i++) {
        const char *source = compiles.items[i].key;
        if (path_is_absolute(source) || !fs_is_file(path_join(a, job->source_dir, source)) ||
            strstr(source, "CMakeFiles/"))
            continue;
        traces->compiled_in_tree = true;
        if (!compiles.items[i].value && fs_is_file(path_join(a, job->cell->project->dir, source)))
            strlist_add(a, &traces->failed, source);
    }
}

/* Where the script does not say what it gave up, only a pattern for every binary covers that. */
static bool are_optional(struct arena *a, const struct foreign_job *job,
                         const struct strlist *extensions) {
    const struct strlist *optional = &job->cell->settings.repair.optional;
    for (size_t i = 0; i < extensions->count; i++) {
        const char *member = str_printf(a, "%s%s", str_replace(a, extensions->items[i], ".", "/"),
                                        job->cell->python->extension_suffix);
        if (!patterns_match_binary(a, optional, member))
            return false;
    }
    return extensions->count || strlist_has(optional, "*");
}

static const char *what_failed(struct arena *a, const struct traces *traces) {
    if (traces->extensions.count)
        return quoted_list(a, &traces->extensions);
    return traces->failed.count ? quoted_list(a, &traces->failed) : "its native code";
}

struct error *foreign_check_swallowed(struct arena *a, const struct foreign_job *job,
                                      const char *wheel, const char *output) {
    struct traces traces = {0};
    read_output(a, output, &traces);
    read_compiles(a, job, &traces);
    if ((!traces.errors.count && !traces.failed.count) || are_optional(a, job, &traces.extensions))
        return NULL;
    struct contents contents = {0};
    TRY(contents_read_wheel(a, wheel, 0, &contents));
    bool has_binary = contents.binaries.count,
         is_pure = str_eq(contents.wheel.name.platform, "any");
    contents_close(&contents);
    bool gave_up = traces.extensions.count ||
                   (!has_binary && (traces.failed.count || traces.compiled_in_tree || !is_pure));
    if (!gave_up)
        return NULL;
    for (size_t i = 0; !report_is_verbose() && i < traces.errors.count; i++)
        report_output(traces.errors.items[i]);
    if (has_binary) {
        report_warning("the wheel lacks %s, which did not build", what_failed(a, &traces));
        return NULL;
    }
    return error_hint(a,
                      error_new(a, "the backend could not build %s, and packed no binary",
                                what_failed(a, &traces)),
                      "mend that; `-v` shows all that the backend printed. If the package works "
                      "without, set `optional = [\"*\"]` in `[tool.warpwheel.repair]`");
}
