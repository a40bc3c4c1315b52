#include "compile/cicc.h"

#include "base/path.h"
#include "base/run.h"
#include "compile/device_source.h"
#include "compile/line_set.h"

#include <string.h>

/* What was measured for each release of nvcc: the architectures for which one program gives one
 * PTX. `bench/cicc_classes.py` measures it. Where a plain mathematical function differs, it is the
 * optimiser that does, and then the class is split. */
static const struct release_facts {
    const char *major, *minor;
    const char *classes[4];
} releases[] = {
    {"12", "8", {" 75 80 86 87 89 90 ", " 100 120 "}},
    {"13", "0", {" 75 80 86 87 89 90 ", " 100 103 110 120 121 "}},
    {"13", "5", {" 75 80 86 87 89 90 ", " 100 103 ", " 107 110 120 121 "}},
};

/* The built-in functions whose PTX differs within a class, in any of those releases. */
static const char *const varying_functions[] = {
    "__v*", "__nv_*", "__nvvm_reflect*", "*pi", "*pif", "tgammaf", NULL};
static const char *const steady_functions[] = {"__nv_cvta_*_impl", "__nv_is*_impl", NULL};

static const struct release_facts *release_of(const struct job *job) {
    const struct strlist *words = &job->plan.preprocessor.argv;
    for (size_t i = 0; job->line->family == FAMILY_NVCC && i < ARRAY_LEN(releases); i++) {
        bool has_major = false, has_minor = false;
        for (size_t j = 0; j < words->count; j++) {
            const char *word = words->items[j];
            has_major |= str_eq(str_after(word, "-D__CUDACC_VER_MAJOR__="), releases[i].major);
            has_minor |= str_eq(str_after(word, "-D__CUDACC_VER_MINOR__="), releases[i].minor);
        }
        if (has_major && has_minor)
            return &releases[i];
    }
    return NULL;
}

bool cicc_is_measured(const struct job *job) {
    return !job->plan.is_for_windows && release_of(job);
}

const char *cicc_file(const struct strlist *files, const char *ending) {
    for (size_t i = 0; i < files->count; i++)
        if (str_ends(files->items[i], ending))
            return files->items[i];
    return NULL;
}

const char *cicc_architecture(const struct job *job, size_t index) {
    const struct plan_step *step = &job->plan.steps.items[index];
    const char *arch = NULL;
    if (step->kind != STEP_DEVICE || job->writes_assembly || !cicc_is_measured(job) ||
        !step->output || !str_ends(step->output, ".ptx") || step->inputs.count != 2 ||
        !cicc_file(&step->inputs, ".ii") || !cicc_file(&step->inputs, ".module_id") ||
        !cicc_file(&step->outputs, ".stub.c") || !cicc_file(&step->outputs, ".gpu"))
        return NULL;
    for (size_t i = 1; i < step->argv.count; i++) {
        const char *word = step->argv.items[i];
        if (str_eq(word, "-g") || str_starts(word, "-O") || str_in(word, ARGV("-lto", "-olto")))
            return NULL;
        arch = str_eq(step->argv.items[i - 1], "-arch") ? str_after(word, "compute_") : arch;
    }
    return arch;
}

const char *cicc_class(const struct job *job, size_t index) {
    const char *arch = cicc_architecture(job, index);
    for (const char *const *class = arch ? release_of(job)->classes : NULL; class && *class;
         class ++)
        for (const char *at = *class; (at = strstr(at, arch)); at++)
            if (at[-1] == ' ' && at[strlen(arch)] == ' ')
                return *class;
    return NULL;
}

/* The source declares each function that it calls, except the atomic ones, whose scopes vary. */
static bool calls_varying_function(struct arena *a, const char *source) {
    for (const char *at = source; (at = strstr(at, "___device__(")); at++) {
        struct strlist pieces = str_split(a, str_slice(a, at, strcspn(at, "\n")), "(");
        for (size_t i = 0; i + 1 < pieces.count; i++) {
            const char *name = pieces.items[i] + strlen(pieces.items[i]);
            while (name > pieces.items[i] && !strchr(" *&)", name[-1]))
                name--;
            if (path_matches_any(varying_functions, name) &&
                !path_matches_any(steady_functions, name))
                return true;
        }
    }
    return strstr(source, "__nv_atomic_") != NULL;
}

/* The summary's first three lines. `#pragma nv_abi` is not known to show in the C. */
static const char *describe_program(struct arena *a, const struct cicc_files *files,
                                    const char *source) {
    struct strbuf text = {0};
    struct device_program program;
    if (failed(fs_read(a, files->input, &text.data, &text.size)) || strstr(text.data, "nv_abi") ||
        !device_source_read(a, source, &text, files->cwd, files->places, &program))
        return "\n\n";
    return str_printf(a, "%s\n%s\n%s", digest_hex(a, &program.digest),
                      digest_hex(a, &program.positions), strbuf_text(&program.line_hashes));
}

struct cicc_files cicc_files_of(struct arena *a, const struct job *job, size_t index) {
    const struct plan_step *step = &job->plan.steps.items[index];
    const char *source = cicc_file(&step->outputs, ".gpu"),
               *input = cicc_architecture(job, index) ? cicc_file(&step->inputs, ".ii") : NULL;
    return (struct cicc_files){source ? job_path(a, job, source) : NULL,
                               input ? job_path(a, job, input) : NULL, os_cwd(a),
                               job->plan.has_device_lines ? &job->session->paths : NULL};
}

struct error *cicc_write_summary(struct arena *a, const struct cicc_files *files,
                                 const char *source) {
    const char *summary = "";
    if (source)
        summary =
            str_printf(a, "%s\n%s", describe_program(a, files, source),
                       calls_varying_function(a, source) ? "" : emitted_lines_read(a, source));
    return fs_write_unflushed(a, files->source, summary, strlen(summary));
}

struct error *cicc_summarize(const struct attempt *attempt) {
    if (attempt->node || !cicc_file(&attempt->step->outputs, ".gpu"))
        return NULL;
    struct arena scratch = {0}, *a = &scratch;
    struct cicc_files files = cicc_files_of(a, attempt->job, attempt->index);
    const char *source = files.input ? fs_try_read(a, files.source) : NULL;
    struct error *err = error_copy(&attempt->job->tasks[attempt->index].arena,
                                   cicc_write_summary(a, &files, source));
    arena_free(a);
    return err;
}

struct cicc_summary cicc_read_summary(struct arena *a, const struct job *job,
                                      const struct plan_step *step) {
    char *text, *fields[3];
    if (failed(fs_read(a, job_path(a, job, cicc_file(&step->outputs, ".gpu")), &text, NULL)))
        return (struct cicc_summary){0};
    for (size_t i = 0; i < ARRAY_LEN(fields); i++) {
        fields[i] = text;
        if (!(text = strchr(text, '\n')))
            return (struct cicc_summary){0};
        *text++ = '\0';
    }
    return (struct cicc_summary){*fields[0] ? fields[0] : NULL, fields[1], fields[2],
                                 *text ? text : NULL};
}
