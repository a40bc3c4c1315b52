/* NVIDIA's tools, which sccache knows by their names and reads by the place of each word. */
#include "base/path.h"
#include "base/run.h"
#include "compile/launcher/launch.h"

#include <string.h>

/* The text or the PTX. The module's id is the only other input. */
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

struct error *launch_prepare_tool(struct arena *a, struct launch *launch) {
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
