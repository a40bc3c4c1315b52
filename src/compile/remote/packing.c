#include "compile/remote/packing.h"

#include "base/path.h"
#include "base/run.h"
#include "base/variables.h"
#include "compile/remote/host_step.h"
#include "compile/remote/worker.h"

#include <string.h>

/* A compiler may go by its own name, so only the links among its folders are followed. */
static const char *tool_path(struct arena *a, const struct job *job, const char *program) {
    const char *path = plan_find_tool(a, &job->plan, program),
               *dir = path ? os_real_path(a, path_dir(a, path)) : NULL;
    return dir ? path_join(a, dir, path_base(path)) : program;
}

struct step_tools packing_tools(struct arena *a, const struct job *job,
                                const struct plan_step *step) {
    const char *libdevice = plan_variable(&job->plan, "NVVMIR_LIBRARY_DIR");
    const struct strlist *helpers = &job->plan.host_helpers;
    struct step_tools tools = {0};
    strlist_add(a, &tools.programs, tool_path(a, job, step->argv.items[0]));
    for (size_t i = 0; step->kind == STEP_HOST && i < helpers->count; i++)
        strlist_add_unique(a, &tools.programs, tool_path(a, job, helpers->items[i]));
    if (step->kind == STEP_DEVICE && libdevice)
        tools.data = tool_path(a, job, path_join(a, libdevice, "libdevice.10.bc"));
    return tools;
}

static bool is_costly(const struct plan_step *step) {
    return step->kind != STEP_PREPROCESS && step->kind != STEP_PACK;
}

/* A script or a link to ccache would start programs that the plan does not know. */
static bool are_plain_programs(struct arena *a, const struct strlist *programs) {
    for (size_t i = 0; i < programs->count; i++) {
        const char *real = os_real_path(a, programs->items[i]);
        if (!real || !fs_starts_with(real, "\177ELF") || str_ends(real, "ccache"))
            return false;
    }
    return programs->count <= WORKER_MOST_PROGRAMS;
}

/* Under `-G` NVIDIA's tools record the working folder, and `-show-src` has cicc read the sources.
 * A step's identity has a line for each further file that its flags name. */
static bool tool_step_suits(struct arena *a, const struct plan_step *step,
                            const struct step_tools *tools) {
    return !strlist_has(&step->argv, "-g") && !strlist_has(&step->argv, "-show-src") &&
           str_lines(a, strbuf_text(&step->identity)).count <= (tools->data ? 2 : 1);
}

bool packing_suits(struct arena *a, const struct job *job, const struct plan_step *step) {
    if (!is_costly(step) || job->is_direct || job->reads_more || job->plan.is_for_windows ||
        job->plan.hip_passes || job->writes_assembly)
        return false;
    struct step_tools tools = packing_tools(a, job, step);
    return are_plain_programs(a, &tools.programs) &&
           (step->kind == STEP_HOST ? host_step_suits(job, step)
                                    : tool_step_suits(a, step, &tools));
}

/* No other variable leaves this machine. */
static void add_variables(struct arena *a, const struct job *job, const struct step_tools *tools,
                          struct strlist *env) {
    *env = variable_settings(a, VAR_CODE);
    for (const char *const *name =
             ARGV("LD_LIBRARY_PATH", "GCC_EXEC_PREFIX", "COMPILER_PATH", "SOURCE_DATE_EPOCH",
                  "LANG", "LC_ALL", "LC_CTYPE", "LC_MESSAGES");
         *name; name++)
        if (plan_variable(&job->plan, *name))
            strlist_addf(a, env, "%s=%s", *name, plan_variable(&job->plan, *name));
    if (tools->data)
        strlist_addf(a, env, "NVVMIR_LIBRARY_DIR=%s", path_dir(a, tools->data));
}

/* Those of the whole compile, so that a node which differs in any is found by its first step. */
static struct error *add_tool_states(struct arena *a, const struct job *job,
                                     struct parcel *parcel) {
    for (size_t i = 0; i < job->plan.steps.count; i++) {
        const struct plan_step *step = &job->plan.steps.items[i];
        struct step_tools tools = packing_tools(a, job, step);
        if (!is_costly(step) || !are_plain_programs(a, &tools.programs))
            continue;
        strlist_extend_unique(a, &parcel->tools, &tools.programs);
        if (tools.data)
            strlist_add_unique(a, &parcel->tools, tools.data);
    }
    for (size_t i = 0; i < parcel->tools.count; i++) {
        const char *state = file_state(a, NULL, parcel->tools.items[i]);
        if (!state)
            return error_new(a, "cannot read `%s`", parcel->tools.items[i]);
        strlist_addf(a, &parcel->tool_states, "%s%s", state,
                     plan_libraries(a, &job->plan, parcel->tools.items[i]));
    }
    return NULL;
}

static struct error *pack_tool_step(struct arena *a, const struct attempt *attempt,
                                    struct parcel *parcel) {
    const struct strlist *words = &attempt->command.argv, *inputs = &attempt->step->inputs;
    const char *scratch = attempt->job->scratch.path,
               *moved = str_printf(a, PARCEL_ROOT "%s", scratch);
    for (size_t i = 0; i < words->count; i++)
        strlist_add(a, &parcel->argv, str_replace(a, words->items[i], scratch, moved));
    for (size_t i = 0; i < inputs->count; i++) {
        const char *path = job_path(a, attempt->job, inputs->items[i]);
        struct strbuf bytes = {0};
        TRY(fs_read(a, path, &bytes.data, &bytes.size));
        cache_entry_add(a, &parcel->inputs, path, bytes.data, bytes.size);
    }
    return NULL;
}

static struct strlist needed_outputs(struct arena *a, const struct attempt *attempt) {
    const struct plan_step *step = attempt->step;
    struct strlist paths = {0};
    for (size_t i = 0; i < step->outputs.count; i++)
        if (plan_needs_output(step, step->outputs.items[i]))
            strlist_add(a, &paths, job_path(a, attempt->job, step->outputs.items[i]));
    return paths;
}

struct error *packing_pack(struct arena *a, const struct attempt *attempt, struct parcel *parcel) {
    const struct job *job = attempt->job;
    struct step_tools tools = packing_tools(a, job, attempt->step);
    *parcel = (struct parcel){.cwd = os_cwd(a),
                              .programs = tools.programs,
                              .outputs = needed_outputs(a, attempt),
                              .cicc = cicc_files_of(a, job, attempt->index)};
    add_variables(a, job, &tools, &parcel->env);
    if (job->session->remote->cluster->has_own_tools)
        TRY(add_tool_states(a, job, parcel));
    TRY(attempt->step->kind == STEP_HOST ? host_step_pack(a, attempt, parcel)
                                         : pack_tool_step(a, attempt, parcel));
    parcel->argv.items[0] = tools.programs.items[0];
    if (parcel->check.count)
        parcel->check.items[0] = tools.programs.items[0];
    return NULL;
}

struct error *packing_unpack(struct arena *a, const struct attempt *attempt,
                             const struct reply *reply) {
    struct strlist paths = needed_outputs(a, attempt);
    for (size_t i = 0; i < paths.count; i++) {
        const struct cache_part *output = cache_entry_find(&reply->outputs, paths.items[i]);
        if (!output)
            return error_new(a, "the step left no `%s`", path_base(paths.items[i]));
        TRY(fs_write_unflushed(a, paths.items[i], output->data, output->size));
    }
    return NULL;
}
