#include "compile/plan.h"

#include "base/fs.h"
#include "base/path.h"
#include "base/run.h"
#include "base/variables.h"
#include "compile/inputs.h"
#include "compile/msvc/msvc.h"
#include "engine/path_map.h"

#include <string.h>

void plan_note_words(struct arena *a, const struct session *session, struct strbuf *recipe,
                     const struct strlist *words) {
    for (size_t i = 0; i < words->count; i++) {
        const char *word = path_map_hide(a, &session->paths, words->items[i]);
        strbuf_add_bytes(a, recipe, word, strlen(word) + 1);
    }
}

const char *plan_variable(const struct plan *plan, const char *name) {
    for (size_t i = plan->env.count; i--;) {
        const char *rest = str_after(plan->env.items[i], name);
        if (rest && *rest == '=')
            return rest + 1;
    }
    return os_env(name);
}

const char *plan_find_tool(struct arena *a, const struct plan *plan, const char *program) {
    bool is_path = path_base(program) != program && fs_is_file(program);
    return is_path ? program : os_find_program(a, program, plan_variable(plan, "PATH"));
}

bool plan_note_tool(struct arena *a, struct plan *plan, const char *program) {
    const char *path = plan_find_tool(a, plan, program);
    const char *state = path ? file_state(a, plan->snapshot, path) : NULL;
    if (state)
        strbuf_addf(a, &plan->tools, "%s\n", state);
    return state != NULL;
}

/* `-###` shows the real compiler behind any wrapper, the flags that wrappers and specs add, and
 * what `native` means here. */
static const char *note_gnu_tools(struct arena *a, const struct session *session,
                                  const struct command_line *line, struct plan *plan) {
    struct os_command probe = {.env = plan->env, .output = OS_OUTPUT_MERGE};
    const char *answer;
    size_t programs = 0;
    strlist_add(a, &probe.argv, line->argv.items[0]);
    command_line_add_flags(a, line, FLAGS_OF(FLAG_CODE), &probe.argv);
    STRLIST_ADD(a, &probe.argv, "-###", "-pipe", "-c", "-x", line->language, "/dev/null", "-o",
                "/dev/null");
    if (session_ask(a, session, &probe, &answer) || !plan_note_tool(a, plan, line->argv.items[0]))
        return "its compiler does not say what it would run";
    plan->has_clang = strstr(answer, "clang version") != NULL;
    struct strlist lines = str_lines(a, answer);
    for (size_t i = 0; i < lines.count; i++) {
        struct strlist words = {0};
        if (strstr(lines.items[i], " version ") && lines.items[i][0] != ' ')
            strbuf_addf(a, &plan->tools, "%s\n", lines.items[i]);
        if (lines.items[i][0] != ' ' || lines.items[i][1] == '(')
            continue;
        if (!shell_split(a, lines.items[i], &words) || !words.count ||
            !plan_note_tool(a, plan, words.items[0]))
            return "its compiler runs a program that cannot be found";
        plan_note_words(a, session, &plan->code_recipe, &words);
        programs++;
    }
    return programs ? NULL : "its compiler does not say what it would run";
}

static struct strlist gnu_argv(struct arena *a, const struct session *session,
                               const struct command_line *line, unsigned roles) {
    struct strlist argv = {0};
    strlist_add(a, &argv, line->argv.items[0]);
    path_map_add_flags(a, &session->paths, &argv);
    strlist_add(a, &argv, "-fdebug-prefix-map=" SCRATCH_PLACEHOLDER "=scratch");
    command_line_add_flags(a, line, roles, &argv);
    return argv;
}

static void note_flags(struct arena *a, const struct session *session,
                       const struct command_line *line, struct plan *plan) {
    static const struct session no_roots = {0}; /* a path in a define ends up in the object */
    struct strlist defines = {0}, paths = {0}, code = {0};
    command_line_add_flags(a, line, FLAGS_OF(FLAG_DEFINE), &defines);
    command_line_add_flags(a, line, FLAGS_OF(FLAG_SEARCH) | FLAGS_OF(FLAG_FORCED), &paths);
    command_line_add_flags(a, line, FLAGS_OF(FLAG_CODE), &code);
    STRLIST_ADD(a, &paths, line->language, line->source);
    /* The defines of nvcc's last step act on its generated code. */
    bool is_generated = str_starts(line->source, SCRATCH_PLACEHOLDER);
    plan_note_words(a, &no_roots, is_generated ? &plan->code_recipe : &plan->text_recipe, &defines);
    plan_note_words(a, session, &plan->text_recipe, &paths);
    plan_note_words(a, session, &plan->code_recipe, &code);
}

/* As in `-fsanitize-list=FILE`, or `-Wa,FILE`, which the assembler reads with the compiler's text.
 */
static bool names_a_file(struct arena *a, const char *flag) {
    const char *value = strrchr(flag, '=');
    struct strlist words = str_split(a, str_starts(flag, "-Wa,") ? flag : "", ",");
    for (size_t i = 1; i < words.count; i++)
        if (fs_is_file(words.items[i]))
            return true;
    return value && fs_is_file(value + 1);
}

/* What a flag brings into the compile behind the back of the list of headers. */
static const char *unseen_input(struct arena *a, const struct command_line *line) {
    for (size_t i = 0; i < line->flags.count; i++) {
        const struct flag *flag = &line->flags.items[i];
        const char *text = flag->value ? flag->value : flag->word;
        if (flag->role == FLAG_DEFINE ? inputs_doubt_of(text) || strstr(text, "__has_include")
                                      : flag->role == FLAG_CODE && names_a_file(a, text))
            return str_printf(a, "`%s` depends on more than the headers", text);
    }
    return NULL;
}

const char *plan_add_gnu_step(struct arena *a, const struct session *session,
                              const struct command_line *line, struct plan *plan) {
    const char *obstacle = line->obstacle ? line->obstacle : unseen_input(a, line);
    if (obstacle)
        return obstacle;
    struct plan_step step = {line->preprocesses ? STEP_PREPROCESS : STEP_HOST,
                             gnu_argv(a, session, line, ALL_FLAGS), .output = line->output};
    STRLIST_ADD(a, &step.argv, line->preprocesses ? "-E" : "-c", "-x", line->language, line->source,
                "-o", line->output);
    *VEC_ADD(a, &plan->steps) = step;
    note_flags(a, session, line, plan);
    if (line->preprocesses) {
        plan->preprocessor = plan->preprocessor.source ? plan->preprocessor : *line;
        return NULL;
    }
    plan->has_debug_info |= command_line_has_debug_info(line);
    return note_gnu_tools(a, session, line, plan);
}

static const char *language_of(const struct command_line *line) {
    static const char *const cxx[] = {".cc", ".cp", ".cpp", ".cxx", ".c++", ".C", ".CPP", NULL};
    const char *extension = path_extension(line->source);
    if (line->language)
        return str_in(line->language, ARGV("c", "c++")) ? line->language : NULL;
    if (str_eq(extension, ".c"))
        return strstr(path_base(line->argv.items[0]), "++") ? "c++" : "c";
    return str_in(extension, cxx) ? "c++" : NULL;
}

/* These warnings depend on comments and macros, which preprocessed text has lost. */
void plan_add_text_flags(struct arena *a, struct strlist *argv) {
    STRLIST_ADD(a, argv, "-Wno-implicit-fallthrough", "-Wno-misleading-indentation",
                "-Wno-tautological-compare");
}

static const char *plan_from_gnu(struct arena *a, const struct session *session,
                                 const struct command_line *line, struct plan *plan) {
    struct command_line first = *line, second = *line;
    first.language = second.language = language_of(line);
    if (!first.language)
        return "its language is not C or C++";
    first.preprocesses = true;
    first.output = SCRATCH_PLACEHOLDER "/text.ii";
    second.output = OBJECT_PLACEHOLDER;
    const char *obstacle = plan_add_gnu_step(a, session, &first, plan);
    if (obstacle)
        return obstacle;
    obstacle = plan_add_gnu_step(a, session, &second, plan);
    struct strlist *argv = &plan->steps.items[1].narrowed_argv;
    *argv = gnu_argv(a, session, line, FLAGS_OF(FLAG_CODE));
    plan_add_text_flags(a, argv);
    STRLIST_ADD(a, argv, "-c", "-x", "c++-cpp-output", first.output, "-o", second.output);
    return obstacle;
}

static void note_environment(struct arena *a, const struct session *session, struct plan *plan) {
    struct strlist text = variable_settings(a, VAR_PREPROCESSOR),
                   code = variable_settings(a, VAR_CODE);
    if (plan->has_debug_info || plan->has_device_lines)
        strlist_add(a, &code, os_cwd(a));
    plan_note_words(a, session, &plan->text_recipe, &text);
    plan_note_words(a, session, &plan->code_recipe, &code);
    plan_note_words(a, session, &plan->search_variables, &text);
    plan_note_words(a, session, &plan->surroundings, &code);
}

/* Each once, so that a longer list of architectures is not taken for another compiler. */
static void sort_tools(struct arena *a, struct plan *plan) {
    struct strlist lines = str_lines(a, strbuf_text(&plan->tools)), tools = {0};
    strlist_extend_unique(a, &tools, &lines);
    strlist_sort(&tools);
    plan->tools = (struct strbuf){0};
    strbuf_add(a, &plan->tools, strlist_join(a, &tools, "\n"));
}

static const char *scratch_file(struct arena *a, const char *word) {
    const char *file = strstr(word, SCRATCH_PLACEHOLDER);
    return file ? path_from_native(a, file) : NULL;
}

/* The first step that names a file writes it, and the later ones read it. So no flag and no place
 * of a word has to be known. What nvcc generates for the host includes other outputs unnamed. */
static void declare_files(struct arena *a, struct plan *plan) {
    struct strlist written = {0};
    for (size_t i = 0; i < plan->steps.count; i++) {
        struct plan_step *step = &plan->steps.items[i];
        bool is_compiler = step->kind == STEP_PREPROCESS || step->kind == STEP_HOST;
        if (step->kind >= STEP_PACK)
            strlist_extend(a, &step->inputs, &written);
        if (is_compiler)
            strlist_add(a, &step->outputs, scratch_file(a, step->output));
        for (size_t j = 0; !is_compiler && j < step->argv.count; j++) {
            const char *file = scratch_file(a, step->argv.items[j]);
            if (file)
                strlist_add_unique(a, strlist_has(&written, file) ? &step->inputs : &step->outputs,
                                   file);
        }
        strlist_extend(a, &written, &step->outputs);
    }
}

const char *plan_make(struct arena *a, const struct session *session,
                      const struct command_line *line, struct plan *plan) {
    *plan = (struct plan){.messages = "",
                          .is_for_windows = command_line_is_for_windows(line),
                          .snapshot = session->snapshot};
    if (plan->is_for_windows && session->verify)
        plan->narrowing_blocker = "`--verify` cannot compare objects for Windows";
    if (line->obstacle)
        return line->obstacle;
    if (!line->compiles || line->preprocesses)
        return "it makes no object";
    if (os_env("DEPENDENCIES_OUTPUT") || os_env("SUNPRO_DEPENDENCIES"))
        return "a variable asks for a list of headers";
    /* A compiler that is a link to ccache would only fill that cache with our scratch files. */
    STRLIST_ADD(a, &plan->env, NESTED_VARIABLE "=1", "CCACHE_DISABLE=1");
    const char *obstacle = line->family == FAMILY_NVCC   ? plan_from_nvcc(a, session, line, plan)
                           : line->family == FAMILY_MSVC ? msvc_plan(a, line, plan)
                                                         : plan_from_gnu(a, session, line, plan);
    if (obstacle)
        return obstacle;
    note_environment(a, session, plan);
    sort_tools(a, plan);
    declare_files(a, plan);
    return NULL;
}
