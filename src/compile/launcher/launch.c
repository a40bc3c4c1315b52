/* One step of a compile, through sccache or ccache. The launcher gets the step in a folder of
 * its own, with copies of the inputs that have virtual paths, and with a key of ours added to
 * its own: one over the programs, the flags and those inputs. So it can miss where we would hit,
 * but never hit where we would miss. Outputs are taken only after a success. */
#include "compile/launcher/launch.h"

#include "base/path.h"
#include "base/run.h"
#include "base/version.h"
#include "compile/launcher/launcher.h"
#include "compile/markers.h"
#include "compile/module_id.h"
#include "compile/narrow/warnings.h"
#include "engine/path_map.h"
#include "format/extract.h"

#include <stdlib.h>
#include <string.h>

struct launch {
    const struct job *job;
    const struct plan_step *step;
    const struct run_request *run;
    const char *dir;
    bool names_working_folder; /* in its input, as gcc does */
    struct hasher key;
    struct os_command command; /* without the launcher; empty if the step is not one for it */
    struct strlist outputs;    /* in `dir`, and due in the scratch folder under the same names */
};

/* Preprocessed text, with the marker that tells gcc its working folder, unless it has that. */
static struct strbuf with_working_folder(struct arena *a, const struct strbuf *text) {
    const char *end = strchr(text->data, '\n');
    struct marker marker;
    struct strbuf out = {0};
    if (!end || (marker_read(end + 1, &marker) && marker.is_working_folder))
        return *text;
    size_t first_size = (size_t)(end + 1 - text->data);
    strbuf_add_bytes(a, &out, text->data, first_size);
    strbuf_addf(a, &out, "# 1 \"%s//\"\n", path_map_escape(a, os_cwd(a)));
    strbuf_add_bytes(a, &out, text->data, text->size); /* whose first marker ends the added one */
    return out;
}

/* Puts a copy of `path` in the launch's folder, and adds it to the key. Gives the copy's text, or
 * NULL if the file already names a virtual folder. */
static struct error *launch_add_input(struct arena *a, struct launch *launch, const char *path,
                                      const char *name, const char **copy) {
    struct strbuf text = {0};
    *copy = NULL;
    TRY(fs_read(a, path, &text.data, &text.size));
    if (bytes_find(text.data, text.size, VIRTUAL_ROOT))
        return NULL;
    /* cicc would make a relative name absolute, from the launch's own folder. */
    bool anchors = launch->step->kind == STEP_DEVICE && launch->job->plan.has_device_lines;
    if (launch->names_working_folder)
        text = with_working_folder(a, &text);
    if (str_in(path_extension(name), ARGV(".i", ".ii")))
        text = pass_virtualize_markers(a, launch->job, text.data, text.size, anchors);
    struct digest digest = hash_bytes(text.data, text.size);
    hasher_add(&launch->key, &digest, sizeof digest);
    *copy = strbuf_text(&text);
    return fs_write_unflushed(a, path_join(a, launch->dir, name), text.data, text.size);
}

/* The host's compiler. The launcher gets preprocessed text, so that it reads no header itself. */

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
    path_map_add_virtual_flags(a, &job->session->paths, text, argv);
    strlist_add(a, argv, "-fdebug-prefix-map=" VIRTUAL_SCRATCH "=scratch");
    for (size_t i = 0; i < flags.count; i++) {
        const char *flag = flags.items[i];
        if (str_ends(flag, "=native")) /* sccache-dist would build for its server's processor */
            return false;
        if (!strlist_has(&ours, flag) && !strstr(flag, SCRATCH_PLACEHOLDER))
            strlist_add(a, argv,
                        strstr(flag, "-prefix-map=") ? pass_virtualize(a, job, flag) : flag);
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

static struct error *launch_prepare_host(struct arena *a, struct launch *launch) {
    const struct job *job = launch->job;
    const char *compiler = plan_find_tool(a, &job->plan, launch->step->argv.items[0]), *path, *text;
    struct command_line line;
    struct strlist words = {0};
    strlist_extend(a, &words, &launch->step->argv);
    if (job_watches_for_missing_definition(job, launch->step))
        words = missing_definition_unmute(a, &words);
    module_id_rename_on_host(a, job, launch->step, &words);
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

/* cudafe++, cicc and ptxas, which sccache knows by their names and reads by the place of each
 * word. */

/* The step's preprocessed text or PTX. Its only other input is the module's id. */
static const char *main_input(const struct plan_step *step) {
    for (size_t i = 0; i < step->inputs.count; i++)
        if (!str_ends(step->inputs.items[i], ".module_id"))
            return step->inputs.items[i];
    return NULL;
}

/* sccache looks for the input at the end, before `-o` if there is one. */
static struct strlist in_sccache_order(struct arena *a, const struct plan_step *step) {
    struct strlist words = {0};
    for (size_t i = 0; i < step->argv.count; i++)
        if (step->output && str_eq(step->argv.items[i], "-o"))
            i++;
        else if (!str_eq(step->argv.items[i], main_input(step)))
            strlist_add(a, &words, step->argv.items[i]);
    STRLIST_ADD(a, &words, main_input(step), step->output ? "-o" : NULL, step->output);
    return words;
}

/* sccache brings back only these outputs. */
static bool is_known_output(const struct plan_step *step, const char *flag) {
    return str_in(flag, ARGV("-o", "--gen_c_file_name", "--module_id_file_name")) ||
           (step->kind == STEP_DEVICE &&
            str_in(flag, ARGV("--stub_file_name", "--gen_device_file_name")));
}

/* sccache silently drops a word that it cannot take for the value of a flag. */
static bool would_be_dropped(const struct plan_step *step, const char *before, const char *word) {
    return *word != '-' && !str_eq(word, main_input(step)) &&
           (*before != '-' || strchr(before, '=') || str_eq(before, "--gen_module_id_file"));
}

/* The launcher would look a bare name up, and sccache-dist packs the program that it finds. */
static const char *tool_path(struct arena *a, const struct launch *launch) {
    const char *path = plan_find_tool(a, &launch->job->plan, launch->step->argv.items[0]);
    return path ? fs_absolute(a, path) : NULL;
}

static struct error *launch_prepare_tool(struct arena *a, struct launch *launch) {
    const struct plan_step *step = launch->step;
    const char *tool = tool_path(a, launch), *copy;
    struct strlist argv = {0};
    if (!tool || !main_input(step))
        return NULL;
    struct strlist words = in_sccache_order(a, step);
    strlist_add(a, &argv, tool);
    for (size_t i = 1; i < words.count; i++) {
        const char *word = words.items[i], *name = str_after(word, SCRATCH_PLACEHOLDER "/");
        if (would_be_dropped(step, words.items[i - 1], word))
            return NULL;
        strlist_add(a, &argv, name ? name : word);
        if (!strstr(word, SCRATCH_PLACEHOLDER))
            continue;
        bool is_input = strlist_has(&step->inputs, word);
        if (!name || *name == '-' || (!is_input && !is_known_output(step, words.items[i - 1])))
            return NULL;
        if (is_input)
            TRY(launch_add_input(a, launch, job_path(a, launch->job, word), name, &copy));
        else
            strlist_add(a, &launch->outputs, name);
        if (is_input && !copy)
            return NULL;
    }
    launch->command.argv = argv;
    launch->command.cwd = launch->dir;
    return NULL;
}

/* Running the step. */

#define BUNDLE "outputs.o"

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
    return strlen(text) == size
               ? fs_write_text(a, to, pass_devirtualize(a, launch->job, text, true))
               : os_rename(a, from, to);
}

/* `__builtin_FILE()` gives such a path where the compiler maps none, as clang 14 does. */
static bool names_virtual_folder(struct arena *a, const struct launch *launch) {
    struct os_mapping object = {0};
    if (launch->step->kind != STEP_HOST ||
        failed(os_map(a, path_join(a, launch->dir, launch->outputs.items[0]), &object)))
        return false;
    bool is_named = bytes_find(object.data, object.size, VIRTUAL_ROOT) != NULL;
    os_unmap(&object);
    return is_named;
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
    if (names_virtual_folder(a, launch)) {
        *result = (struct os_result){0};
        return NULL;
    }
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
    size_t index = attempt->index;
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
               pass_devirtualize(&texts, attempt->job, strbuf_text(&launched.out), false));
    arena_free(&texts);
    return fault;
}
