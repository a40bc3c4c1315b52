/* cl writes whole paths into objects and has no way to map them, so these recipes hide none. */
#include "base/path.h"
#include "base/run.h"
#include "base/windows_words.h"
#include "compile/msvc/msvc.h"

#include <string.h>

#define NO_ANSWER "its compiler does not say what it would run"

static void note_words(struct arena *a, struct strbuf *recipe, const struct strlist *words) {
    plan_note_words(a, &(struct session){0}, recipe, words);
}

static struct strlist start_command(struct arena *a, const struct command_line *line,
                                    unsigned roles) {
    struct strlist argv = {0};
    STRLIST_ADD(a, &argv, line->argv.items[0], "-nologo");
    command_line_add_flags(a, line, roles, &argv);
    return argv;
}

static const char *source_word(struct arena *a, const struct command_line *line, const char *path) {
    return str_printf(a, "-T%c%s", str_eq(line->language, "c") ? 'c' : 'p', path);
}

/* Microsoft's driver keeps its front ends and its vendor beside itself, with a folder of
 * messages for each language. */
static bool note_microsoft_tools(struct arena *a, const char *cl, struct plan *plan) {
    const char *dir = path_dir(a, cl);
    for (const char *const *part = ARGV("c1.dll", "c1xx.dll", "c2.dll"); *part; part++)
        if (!plan_note_tool(a, plan, path_join(a, dir, *part)))
            return false;
    struct strlist languages = fs_glob(a, dir, "[0-9][0-9][0-9][0-9]");
    note_words(a, &plan->text_recipe, &languages);
    return true;
}

/* clang-cl also finds folders and a version of cl by itself. */
static const char *note_clang_tools(struct arena *a, const struct command_line *line,
                                    struct plan *plan) {
    struct os_command probe = {start_command(a, line, FLAGS_OF(FLAG_CODE)), plan->env,
                               .output = OS_OUTPUT_MERGE};
    const char *answer = NULL, *obstacle = NO_ANSWER;
    STRLIST_ADD(a, &probe.argv, "-###", "-c", source_word(a, line, "-"));
    if (failed(run_capture(a, &probe, &answer)))
        return NO_ANSWER;
    struct strlist lines = str_lines(a, answer);
    for (size_t i = 0; i < lines.count; i++) {
        struct strlist words = {0};
        if (strstr(lines.items[i], " version ") && lines.items[i][0] != ' ')
            strbuf_add(a, &plan->tools, lines.items[i]);
        if (!str_starts(lines.items[i], " \""))
            continue;
        if (!shell_split(a, lines.items[i], &words) || !plan_note_tool(a, plan, words.items[0]))
            return NO_ANSWER;
        note_words(a, &plan->code_recipe, &words);
        for (size_t j = 1; j < words.count; j++)
            if (str_eq(words.items[j - 1], "-internal-isystem"))
                strlist_add(a, &plan->search_dirs, path_from_native(a, words.items[j]));
        obstacle = NULL;
    }
    return obstacle;
}

static const char *note_tools(struct arena *a, const struct command_line *line, struct plan *plan) {
    const char *cl = plan_find_tool(a, plan, line->argv.items[0]);
    if (!cl || !plan_note_tool(a, plan, cl))
        return "its compiler cannot be found";
    return note_microsoft_tools(a, cl, plan) ? NULL : note_clang_tools(a, line, plan);
}

static void note_surroundings(struct arena *a, struct plan *plan) {
    struct strlist words = {0};
    for (const char *const *name = MSVC_INCLUDE_VARIABLES; *name; name++) {
        const char *value = plan_variable(plan, *name);
        msvc_add_listed_dirs(a, value, &plan->search_dirs);
        strlist_addf(a, &words, "%s=%s", *name, value ? value : "");
    }
    STRLIST_ADD(a, &words, os_env("VSLANG"));
    note_words(a, &plan->text_recipe, &words);
    strbuf_addf(a, &plan->code_recipe, "%s\n", os_cwd(a));
}

/* Defines count for the code too: cl may leave a macro in a pragma unexpanded. */
static const char *note_flags(struct arena *a, const struct command_line *line, struct plan *plan) {
    struct strlist text = {0}, code = {0};
    command_line_add_flags(a, line, FLAGS_OF(FLAG_SEARCH) | FLAGS_OF(FLAG_FORCED), &text);
    command_line_add_flags(a, line, FLAGS_OF(FLAG_CODE) | FLAGS_OF(FLAG_DEFINE), &code);
    strlist_add(a, &code, source_word(a, line, line->source));
    note_words(a, &plan->text_recipe, &text);
    note_words(a, &plan->code_recipe, &code);
    msvc_add_flag_dirs(a, line, &plan->search_dirs);
    for (size_t i = 0; i < line->flags.count; i++) {
        const struct flag *flag = &line->flags.items[i];
        if (flag->role == FLAG_DEFINE &&
            (inputs_doubt_of(flag->value) || strstr(flag->value, "__has_include")))
            return str_printf(a, "`%s` depends on more than the headers", flag->value);
    }
    return NULL;
}

const char *msvc_plan_add_step(struct arena *a, const struct command_line *line,
                               struct plan *plan) {
    if (plan_variable(plan, "CL") || plan_variable(plan, "_CL_"))
        return "the variable `CL` or `_CL_` adds flags";
    const char *obstacle = line->obstacle ? line->obstacle : note_flags(a, line, plan);
    if (obstacle)
        return obstacle;
    struct plan_step step = {line->preprocesses ? STEP_PREPROCESS : STEP_HOST,
                             start_command(a, line, ALL_FLAGS), .output = line->output};
    if (line->preprocesses)
        STRLIST_ADD(a, &step.argv, "-showIncludes", "-P", str_printf(a, "-Fi%s", line->output));
    else
        STRLIST_ADD(a, &step.argv, "-c", str_printf(a, "-Fo%s", line->output));
    strlist_add(a, &step.argv, source_word(a, line, line->source));
    *VEC_ADD(a, &plan->steps) = step;
    if (line->preprocesses) {
        plan->preprocessor = plan->preprocessor.source ? plan->preprocessor : *line;
        return NULL;
    }
    note_surroundings(a, plan);
    return note_tools(a, line, plan);
}

const char *msvc_plan(struct arena *a, const struct command_line *line, struct plan *plan) {
    struct command_line first = *line, second = *line;
    first.preprocesses = true;
    first.output = SCRATCH_PLACEHOLDER "/text.ii";
    second.output = OBJECT_PLACEHOLDER;
    const char *obstacle = msvc_plan_add_step(a, &first, plan);
    obstacle = obstacle ? obstacle : msvc_plan_add_step(a, &second, plan);
    if (obstacle)
        return obstacle;
    struct strlist *argv = &plan->steps.items[1].narrowed_argv;
    *argv = start_command(a, line, FLAGS_OF(FLAG_CODE));
    STRLIST_ADD(a, argv, "-c", "-Fo" OBJECT_PLACEHOLDER, source_word(a, line, first.output));
    return NULL;
}

struct strlist msvc_split_nvcc_step(struct arena *a, const char *text, const char **redirect) {
    const char *scratch = SCRATCH_PLACEHOLDER "/";
    const char *on_drive = MSVC_SCRATCH_DRIVE SCRATCH_PLACEHOLDER "/";
    text = str_replace(a, str_trim(a, text), on_drive, scratch);
    text = str_replace(a, text, str_replace(a, on_drive, "/", "\\"), scratch);
    /* cmd.exe takes a pair of quotes off a line that starts with one. */
    if (str_starts(text, "\"\"") && str_ends(text + 2, "\""))
        text = str_slice(a, text + 1, strlen(text) - 2);
    struct strlist all = windows_split(a, text), words = {0};
    *redirect = NULL;
    for (size_t i = 0; i < all.count; i++)
        if (str_eq(all.items[i], ">") && i + 1 < all.count)
            *redirect = all.items[++i];
        else
            strlist_add(a, &words, all.items[i]);
    return words;
}
