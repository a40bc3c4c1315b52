/* NVIDIA's tools, which sccache knows by their names and reads by the place of each word. */
#include "base/path.h"
#include "base/run.h"
#include "compile/launcher/launch.h"

#include <string.h>

enum file_role { ROLE_UNKNOWN, ROLE_INPUT, ROLE_OUTPUT };

static size_t input_place(const struct step *step) {
    return step->argv.count - (step->kind == STEP_SPLIT ? 1 : 3);
}

/* Of a word that names a file in the scratch folder. */
static enum file_role role_at(const struct step *step, size_t place) {
    const char *flag = step->argv.items[place - 1];
    if (place == input_place(step))
        return ROLE_INPUT;
    if (str_eq(flag, "--module_id_file_name"))
        return strlist_has(&step->argv, "--gen_module_id_file") ? ROLE_OUTPUT : ROLE_INPUT;
    bool is_output = str_in(flag, ARGV("-o", "--gen_c_file_name")) ||
                     (step->kind == STEP_DEVICE &&
                      str_in(flag, ARGV("--stub_file_name", "--gen_device_file_name")));
    return is_output ? ROLE_OUTPUT : ROLE_UNKNOWN;
}

/* sccache silently drops a word that it cannot take for the value of a flag. */
static bool would_be_dropped(const struct step *step, size_t place) {
    const char *before = step->argv.items[place - 1];
    return *step->argv.items[place] != '-' && place != input_place(step) &&
           (*before != '-' || strchr(before, '=') || str_eq(before, "--gen_module_id_file"));
}

/* The launcher would look a bare name up, and sccache-dist packs the program that it finds. */
static const char *tool_path(struct arena *a, const struct launch *launch) {
    const char *path = plan_find_tool(a, &launch->job->plan, launch->step->argv.items[0]);
    return path ? fs_absolute(a, path) : NULL;
}

struct error *launch_prepare_tool(struct arena *a, struct launch *launch) {
    const struct step *step = launch->step;
    const char *tool = tool_path(a, launch), *copy;
    struct strlist argv = {0};
    if (!tool || step->argv.count < 4 ||
        !str_starts(step->argv.items[input_place(step)], SCRATCH_PLACEHOLDER))
        return NULL;
    strlist_add(a, &argv, tool);
    for (size_t i = 1; i < step->argv.count; i++) {
        const char *word = step->argv.items[i], *name = str_after(word, SCRATCH_PLACEHOLDER "/");
        if (would_be_dropped(step, i))
            return NULL;
        strlist_add(a, &argv, name ? name : word);
        if (!strstr(word, SCRATCH_PLACEHOLDER))
            continue;
        enum file_role role = name && *name != '-' ? role_at(step, i) : ROLE_UNKNOWN;
        if (role == ROLE_OUTPUT) {
            strlist_add(a, &launch->outputs, name);
            continue;
        }
        if (role == ROLE_INPUT)
            TRY(launch_add_input(a, launch, job_path(a, launch->job, word), name, &copy));
        if (role == ROLE_UNKNOWN || !copy)
            return NULL;
    }
    launch->command.argv = argv;
    launch->command.cwd = launch->dir;
    return NULL;
}
