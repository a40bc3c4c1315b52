/* The host's compiler. The launcher gets preprocessed text, so that it reads no header itself. */
#include "base/path.h"
#include "compile/launcher/disguise.h"
#include "compile/launcher/launch.h"
#include "compile/losses.h"
#include "engine/path_map.h"

#include <string.h>

/* What nvcc's tools generate includes more files, and no step preprocesses that. */
static struct error *preprocess(struct arena *a, const struct launch *launch,
                                const struct command_line *line, const char **path) {
    const struct job *job = launch->job;
    struct os_command command = {.env = job->plan.env, .output = OS_OUTPUT_MERGE};
    struct strlist words = {0};
    struct os_result result;
    *path = path_join(a, job->scratch.path, "generated.ii");
    strlist_add(a, &words, line->argv.items[0]);
    command_line_add_flags(a, line, ALL_FLAGS, &words);
    STRLIST_ADD(a, &words, "-E", "-x", line->language, line->source, "-o", *path);
    for (size_t i = 0; i < words.count; i++)
        strlist_add(a, &command.argv, job_path(a, job, words.items[i]));
    struct run_request run = session_run_request(a, job->session, job->line->source, "generated.ii",
                                                 UINT64_C(400) << 20);
    TRY(runner_run_here(a, &run, &command, &result));
    return result.status ? error_new(a, "%s", strbuf_text(&result.out)) : NULL;
}

/* False if a flag must not leave this machine. */
static bool add_flags(struct arena *a, const struct job *job, const struct command_line *line,
                      const char *text, struct strlist *argv) {
    struct strlist flags = {0}, ours = {0};
    command_line_add_flags(a, line, FLAGS_OF(FLAG_CODE), &flags);
    path_map_add_flags(a, &job->session->paths, &ours);
    disguise_add_flags(a, job, text, argv);
    for (size_t i = 0; i < flags.count; i++) {
        const char *flag = flags.items[i];
        if (str_ends(flag, "=native")) /* sccache-dist would build for its server's processor */
            return false;
        if (!strlist_has(&ours, flag) && !strstr(flag, SCRATCH_PLACEHOLDER))
            strlist_add(a, argv,
                        strstr(flag, "-prefix-map=") ? disguise_paths(a, job, flag) : flag);
    }
    plan_add_text_flags(a, argv);
    return true;
}

/* Debug information names the working folder, and a prefix map for that would name it to the
 * launcher. clang takes the name from a flag, and gcc from the text's second line. */
static void hide_working_folder(struct arena *a, struct launch *launch, struct strlist *argv) {
    const struct session *session = launch->job->session;
    const char *name = path_map_hide(a, &session->paths, os_cwd(a));
    for (size_t i = 0; i < session->paths.count; i++)
        name = str_replace(a, name, session->paths.items[i].token, session->paths.items[i].name);
    if (launch->job->plan.has_clang)
        strlist_addf(a, argv, "-fdebug-compilation-dir=%s", name);
    else
        launch->names_working_folder = true;
}

struct error *launch_prepare_host(struct arena *a, struct launch *launch) {
    const struct job *job = launch->job;
    const char *compiler = plan_find_tool(a, &job->plan, launch->step->argv.items[0]), *path, *text;
    struct command_line line;
    struct strlist words = job_listens_for_losses(job, launch->step)
                               ? losses_unmute(a, &launch->step->argv)
                               : launch->step->argv;
    command_line_read(a, FAMILY_GNU, &words, &line);
    /* sccache takes the language of preprocessed text from its name, and g++ takes all for C++. */
    bool is_c = str_eq(line.language, "c");
    if (!compiler || line.obstacle || (is_c && strstr(path_base(compiler), "++")))
        return NULL;
    if (job->line->family == FAMILY_NVCC)
        TRY(preprocess(a, launch, &line, &path));
    else
        path = job_path(a, job, job->plan.steps.items[0].output);

    const char *input = is_c ? "text.i" : "text.ii", *output = path_base(OBJECT_PLACEHOLDER);
    struct strlist argv = {0};
    strlist_add(a, &argv, fs_absolute(a, compiler));
    if (job->plan.has_debug_info)
        hide_working_folder(a, launch, &argv);
    TRY(launch_add_input(a, launch, path, input, &text));
    if (!text || !add_flags(a, job, &line, text, &argv))
        return NULL;
    STRLIST_ADD(a, &argv, "-c", path_join(a, launch->dir, input), "-o",
                path_join(a, launch->dir, output));
    strlist_add(a, &launch->outputs, output);
    launch->command.argv = argv;
    return NULL;
}
