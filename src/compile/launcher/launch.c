#include "compile/launcher/launch.h"

#include "base/path.h"
#include "base/run.h"
#include "base/version.h"
#include "compile/launcher/disguise.h"
#include "compile/launcher/launcher.h"
#include "format/extract.h"

#include <string.h>

#define BUNDLE "outputs.o"

struct error *launch_add_input(struct arena *a, struct launch *launch, const char *path,
                               const char *name, const char **copy) {
    struct strbuf text = {0};
    *copy = NULL;
    TRY(fs_read(a, path, &text.data, &text.size));
    if (bytes_find(text.data, text.size, DISGUISE_DIR))
        return NULL;
    /* cicc would make a relative name absolute, from the launch's own folder. */
    bool anchors = launch->step->kind == STEP_DEVICE && launch->job->plan.has_device_lines;
    if (launch->names_working_folder)
        text = disguise_name_working_folder(a, &text);
    if (str_in(path_extension(name), ARGV(".i", ".ii")))
        text = disguise_markers(a, launch->job, text.data, text.size, anchors);
    struct digest digest = hash_bytes(text.data, text.size);
    hasher_add(&launch->key, &digest, sizeof digest);
    *copy = strbuf_text(&text);
    return fs_write_unflushed(a, path_join(a, launch->dir, name), text.data, text.size);
}

/* ccache knows none of NVIDIA's tools. It gets a script that poses as a compiler, and whose
 * "object" is an archive of the tool's outputs. */
static struct error *pose_as_compiler(struct arena *a, struct launch *launch, const char *key) {
    const char *script = path_join(a, launch->dir, "step");
    TRY(fs_write_text(a, script,
                      str_printf(a, "#!/bin/sh\n%s >&2 && tar -cf " BUNDLE " -- %s\n",
                                 shell_join(a, &launch->command.argv),
                                 shell_join(a, &launch->outputs))));
    TRY(os_make_executable(a, script));
    launch->command.argv = (struct strlist){0};
    STRLIST_ADD(a, &launch->command.argv, script, "-c", "key.i", "-o", BUNDLE);
    STRLIST_ADD(a, &launch->command.env, "CCACHE_PREFIX=", "CCACHE_COMPILER=");
    return fs_write_text(a, path_join(a, launch->dir, "key.i"), key);
}

static struct error *put_launcher_in_front(struct arena *a, struct launch *launch) {
    const struct session *session = launch->job->session;
    struct os_command *command = &launch->command;
    struct digest digest = hasher_finish(&launch->key);
    const char *key = digest_hex(a, &digest);
    if (launcher_is_ccache(a, session)) {
        STRLIST_ADD(a, &command->env, "CCACHE_DISABLE", "CCACHE_NODIRECT=1", "CCACHE_NOHASHDIR=1",
                    "CCACHE_BASEDIR=", str_printf(a, "CCACHE_COMPILERCHECK=string:%s", key));
        if (launch->step->kind != STEP_HOST)
            TRY(pose_as_compiler(a, launch, key));
    } else {
        const char *own = os_env("SCCACHE_C_CUSTOM_CACHE_BUSTER");
        strlist_addf(a, &command->env, "SCCACHE_C_CUSTOM_CACHE_BUSTER=%s%s", key, own ? own : "");
    }
    struct strlist argv = {0};
    strlist_add(a, &argv, session->launcher);
    strlist_extend(a, &argv, &command->argv);
    command->argv = argv;
    return NULL;
}

static struct error *take_output(struct arena *a, const struct launch *launch, const char *name) {
    const char *from = path_join(a, launch->dir, name),
               *to = path_join(a, launch->job->scratch.path, name);
    char *text;
    size_t size;
    if (launch->step->kind != STEP_SPLIT && launch->step->kind != STEP_DEVICE)
        return os_rename(a, from, to);
    TRY(fs_read(a, from, &text, &size));
    return strlen(text) == size ? fs_write_text(a, to, disguise_undo(a, launch->job, text, true))
                                : os_rename(a, from, to);
}

/* Leaves `result` zeroed if the step does not suit the launcher. */
static struct error *try_launcher(struct arena *a, struct launch *launch, struct os_result *result,
                                  bool *was_launched) {
    struct run_request run = *launch->run;
    run.is_launched = true;
    TRY(fs_remove_tree(a, launch->dir));
    TRY(launch->step->kind == STEP_HOST ? launch_prepare_host(a, launch)
                                        : launch_prepare_tool(a, launch));
    if (!launch->command.argv.count)
        return NULL;
    TRY(put_launcher_in_front(a, launch));
    TRY(runner_run_here(a, &run, &launch->command, result));
    if (result->status)
        return error_new(a, "%s", strbuf_text(&result->out));
    const char *bundle = path_join(a, launch->dir, BUNDLE);
    if (fs_is_file(bundle))
        TRY(extract_archive(a, bundle, launch->dir, NULL));
    for (size_t i = 0; i < launch->outputs.count; i++)
        TRY(error_wrap(a, take_output(a, launch, launch->outputs.items[i]), "it left no output"));
    *was_launched = true;
    return NULL;
}

bool launch_accepts(struct arena *a, const struct job *job, const struct plan_step *step) {
    if (!job->session->launcher || job->reads_more || job->plan.is_for_windows ||
        launcher_is_given_up(a, job->session))
        return false;
    /* With `-G`, cicc records its working folder. */
    return step->kind != STEP_PREPROCESS && step->kind != STEP_PACK &&
           !(step->kind == STEP_DEVICE && strlist_has(&step->argv, "-g"));
}

static struct launch launch_new(struct arena *a, const struct attempt *attempt) {
    const struct job *job = attempt->job;
    size_t index = (size_t)(attempt->step - job->plan.steps.items);
    struct launch launch = {job, attempt->step, &attempt->request,
                            str_printf(a, "%s/launch-%zu", job->scratch.path, index)};
    hasher_start(&launch.key);
    hasher_add_field(&launch.key, str_printf(a, "step 1 " WARPWHEEL_VERSION " %zu %zu", index,
                                             job->plan.code_recipe.size));
    hasher_add_field(&launch.key, strbuf_text(&job->plan.tools));
    hasher_add(&launch.key, job->plan.code_recipe.data, job->plan.code_recipe.size);
    launch.command.output = OS_OUTPUT_MERGE;
    strlist_extend(a, &launch.command.env, &job->plan.env);
    return launch;
}

struct error *launch_run(struct arena *a, struct attempt *attempt) {
    struct arena texts = {0};
    struct os_result launched = {0};
    struct launch launch = launch_new(&texts, attempt);
    struct error *fault =
        error_copy(a, try_launcher(&texts, &launch, &launched, &attempt->has_run));
    /* The work may have been done by a server, whose time is not our child's. */
    attempt->result = (struct os_result){.cpu_seconds = launched.wall_seconds};
    strbuf_add(a, &attempt->result.out,
               disguise_undo(&texts, attempt->job, strbuf_text(&launched.out), false));
    arena_free(&texts);
    return fault;
}
