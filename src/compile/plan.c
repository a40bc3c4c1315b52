#include "compile/plan.h"

#include "base/fs.h"
#include "base/path.h"
#include "base/run.h"
#include "base/variables.h"
#include "compile/inputs.h"
#include "compile/msvc/msvc.h"
#include "engine/path_map.h"

#include <ctype.h>
#include <string.h>

/* gcc and clang. */

/* A program that compiles HIP reads the GPU's libraries too. Gives its words without the names
 * that the driver makes up for passing files, which start with that of the input. */
static struct strlist note_hip_program(struct arena *a, struct plan *plan,
                                       const struct strlist *words) {
    struct strlist lasting = {0};
    for (size_t i = 0; i < words->count; i++) {
        if (i && str_starts(words->items[i - 1], "-mlink-"))
            plan_note_tool(a, plan, words->items[i]);
        if (!strstr(words->items[i], "/null-"))
            strlist_add(a, &lasting, words->items[i]);
    }
    plan->hip_passes += strlist_has(words, "-cc1") && strlist_has(words, "hip");
    return lasting;
}

/* They are kept with the driver's answer, so that only a build's first compile looks at them. */
static void note_gnu_libraries(struct arena *a, const struct session *session,
                               const struct os_command *probe, const char *answer,
                               struct plan *plan) {
    static const char mark[] = "\nlibraries:";
    if (!strstr(answer, mark)) {
        answer =
            str_printf(a, "%s%s%s", answer, mark, plan_libraries(a, plan, probe->argv.items[0]));
        for (const char **helper = plan->host_helpers.items; helper && *helper; helper++)
            answer = str_printf(a, "%s%s", answer, plan_libraries(a, plan, *helper));
        session_keep_answer(a, session, probe, answer);
    }
    strbuf_addf(a, &plan->tools, "%s\n", strstr(answer, mark) + 1);
}

/* `-###` shows the real compiler behind any wrapper, the flags that wrappers and specs add, and
 * what `native` means here. */
static const char *note_gnu_tools(struct arena *a, const struct session *session,
                                  const struct command_line *line, struct plan *plan) {
    struct os_command probe = {.env = plan->env, .output = OS_OUTPUT_MERGE};
    const char *answer;
    strlist_add(a, &probe.argv, line->argv.items[0]);
    command_line_add_flags(a, line, FLAGS_OF(FLAG_CODE), &probe.argv);
    STRLIST_ADD(a, &probe.argv, "-###", "-pipe", "-c", "-x", line->language, "/dev/null", "-o",
                "/dev/null");
    if (failed(session_ask(a, session, &probe, &answer)) ||
        !plan_note_tool(a, plan, line->argv.items[0]))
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
        if (str_eq(line->language, "hip"))
            words = note_hip_program(a, plan, &words);
        plan_note_words(a, session, &plan->code_recipe, &words);
        strlist_add(a, &plan->host_helpers, words.items[0]);
    }
    note_gnu_libraries(a, session, &probe, answer, plan);
    return plan->host_helpers.count ? NULL : "its compiler does not say what it would run";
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

/* Adds a run of gcc or clang, and notes its flags and its programs. */
static const char *plan_add_gnu_step(struct arena *a, const struct session *session,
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
    bool is_hipcc = line->family == FAMILY_HIPCC;
    if (line->language ? str_eq(line->language, "hip") : str_eq(extension, ".hip"))
        return "hip";
    /* hipcc takes CUDA and C++ sources for HIP, unless a variable says otherwise. */
    if (is_hipcc)
        return !line->language && !os_env("HIP_COMPILE_CXX_AS_HIP") &&
                       str_in(extension, ARGV(".cu", ".cpp", ".cxx", ".cc"))
                   ? "hip"
                   : NULL;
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

/* clang gives each file an identity, which names symbols. Its own would come from our scratch
 * folder. Ours holds the defines, which so count in the key even where only a pragma uses them. It
 * holds the text too, as one source may be linked twice, with other headers. */
static const char *finish_hip(struct arena *a, const struct session *session,
                              const struct command_line *line, struct plan *plan) {
    struct strlist words = {0};
    strlist_add(a, &words, path_map_name(a, &session->paths, line->source));
    command_line_add_flags(a, line, FLAGS_OF(FLAG_DEFINE) | FLAGS_OF(FLAG_CODE), &words);
    const char *identity = path_map_hide(a, &session->paths, shell_join(a, &words));
    struct digest digest = hash_bytes(identity, strlen(identity));
    const char *flag = str_printf(a, "-cuid=%.16s" TEXT_DIGEST_PLACEHOLDER, digest_hex(a, &digest));
    strlist_add(a, &plan->steps.items[1].argv, flag);
    strbuf_add(a, &plan->code_recipe, flag);
    plan->narrowing_blocker = "it is HIP";
    return plan->hip_passes > 1 ? NULL : "its compiler does not say what it would run";
}

static const char *plan_from_gnu(struct arena *a, const struct session *session,
                                 const struct command_line *line, struct plan *plan) {
    struct command_line first = *line, second = *line;
    first.language = second.language = language_of(line);
    if (!first.language)
        return "its language is not C, C++ or HIP";
    first.preprocesses = true;
    first.output = SCRATCH_PLACEHOLDER "/text.ii";
    second.output = OBJECT_PLACEHOLDER;
    const char *obstacle = plan_add_gnu_step(a, session, &first, plan);
    if (obstacle)
        return obstacle;
    obstacle = plan_add_gnu_step(a, session, &second, plan);
    if (str_eq(first.language, "hip"))
        return obstacle ? obstacle : finish_hip(a, session, line, plan);
    struct strlist *argv = &plan->steps.items[1].narrowed_argv;
    *argv = gnu_argv(a, session, line, FLAGS_OF(FLAG_CODE));
    plan_add_text_flags(a, argv);
    STRLIST_ADD(a, argv, "-c", "-x", "c++-cpp-output", first.output, "-o", second.output);
    return obstacle;
}

/* Reads a plan from `nvcc --dryrun`. Running its steps ourselves lets each be narrowed, admitted
 * and spread over the cores by itself, and keeps paths away from the shell that nvcc would use. */

#define UNKNOWN_STEP "nvcc would run a step that is new to warpwheel"
#define SOURCE_PLACEHOLDER "/warpwheel-source"

struct reading {
    struct arena *arena;
    const struct session *session;
    const struct command_line *line;
    struct plan *plan;
    const char *source_name;
};

static const struct tool {
    const char *name;
    enum step_kind kind;
} tools[] = {{"cudafe++", STEP_SPLIT},
             {"cicc", STEP_DEVICE},
             {"ptxas", STEP_ASSEMBLE},
             {"fatbinary", STEP_PACK}};

static const char *value_after(const struct strlist *words, const char *flag) {
    for (size_t i = 0; i + 1 < words->count; i++)
        if (str_eq(words->items[i], flag))
            return words->items[i + 1];
    return NULL;
}

/* nvcc hashes the source's absolute path into the names of anonymous namespaces, and writes it
 * into the GPU code. */
static void take_out_paths(const struct reading *reading, struct strlist *words) {
    struct arena *a = reading->arena;
    for (size_t i = 1; i < words->count; i++) {
        if (str_starts(words->items[i - 1], "--orig_src_"))
            words->items[i] = reading->source_name;
        else if (str_starts(words->items[i], "--ident="))
            words->items[i] = str_printf(a, "--ident=%s", reading->source_name);
    }
}

/* A file that a flag names, such as libdevice or a control file for ptxas. */
static void note_named_files(const struct reading *reading, const struct strlist *words) {
    for (size_t i = 1; i < words->count; i++) {
        const char *word = words->items[i], *value = strchr(word, '=');
        const char *path = word[0] == '-' && value ? value + 1 : word;
        if (!str_starts(words->items[i - 1], "--orig_src_") && !str_starts(word, "--ident=") &&
            fs_is_file(path))
            plan_note_tool(reading->arena, reading->plan, fs_absolute(reading->arena, path));
    }
}

static void take_over_module_id(struct arena *a, struct plan *plan, struct strlist *words) {
    struct strlist kept = {0};
    if (!plan->module_id || !strlist_has(words, "--gen_module_id_file"))
        return;
    for (size_t i = 0; i < words->count; i++)
        if (!str_eq(words->items[i], "--gen_module_id_file"))
            strlist_add(a, &kept, words->items[i]);
    plan->module_id_file = value_after(words, "--module_id_file_name");
    *words = kept;
}

static const char *add_tool_step(const struct reading *reading, enum step_kind kind,
                                 struct strlist *words) {
    struct plan *plan = reading->plan;
    struct arena *a = reading->arena;
    size_t known = plan->tools.size;
    const char *libdevice = plan_variable(plan, "NVVMIR_LIBRARY_DIR");
    take_out_paths(reading, words);
    take_over_module_id(a, plan, words);
    if (!plan_note_tool(a, plan, words->items[0]))
        return UNKNOWN_STEP;
    const char *libraries = plan_libraries(a, plan, words->items[0]);
    if (*libraries)
        strbuf_addf(a, &plan->tools, "%s\n", libraries);
    if (kind == STEP_DEVICE && libdevice)
        plan_note_tool(a, plan, path_join(a, libdevice, "libdevice.10.bc"));
    note_named_files(reading, words);
    plan_note_words(a, reading->session, &plan->code_recipe, words);
    struct plan_step *step = VEC_ADD(a, &plan->steps);
    *step = (struct plan_step){kind, *words, .output = value_after(words, "-o")};
    strbuf_add(a, &step->identity, plan->tools.data + known);
    if (kind != STEP_DEVICE)
        return NULL;
    plan->has_device_lines |= strlist_has(words, "-generate-line-info");
    if (strlist_has(words, "-g")) {
        plan->has_device_lines = true;
        /* cicc writes the working folder into the GPU's debug information, and has no prefix map.
         */
        strbuf_addf(a, &plan->code_recipe, "%s\n", os_cwd(a));
        strbuf_add(a, &step->identity, os_cwd(a));
        plan->narrowing_blocker = "`-G` describes every declaration to the debugger";
    }
    return NULL;
}

/* The code that nvcc generates includes these, and no pass of the preprocessor shows it. */
static void note_stub_headers(const struct reading *reading, const struct command_line *line) {
    static const char *const headers[] = {"crt/host_runtime.h", "fatbinary_section.h"};
    for (size_t i = 0; i < line->flags.count; i++) {
        const struct flag *flag = &line->flags.items[i];
        const char *dir = flag->value ? flag->value : str_after(flag->word, "-I");
        for (size_t j = 0; flag->role == FLAG_SEARCH && dir && j < ARRAY_LEN(headers); j++)
            plan_note_tool(reading->arena, reading->plan,
                           path_join(reading->arena, dir, headers[j]));
    }
}

static const char *add_host_step(const struct reading *reading, struct strlist *words) {
    struct command_line line;
    /* nvcc escapes an apostrophe inside double quotes, where no shell would undo it. */
    for (size_t i = 1; i < words->count; i++)
        if (str_starts(words->items[i], "-I") || str_eq(words->items[i - 1], "-isystem"))
            words->items[i] = str_replace(reading->arena, words->items[i], "\\'", "'");
    command_line_read(reading->arena, FAMILY_GNU, words, &line);
    if (line.obstacle)
        return line.obstacle;
    if (line.deps.is_wanted || !line.language || line.compiles == line.preprocesses ||
        !str_starts(line.output, SCRATCH_PLACEHOLDER) ||
        !(line.preprocesses ? str_eq(line.source, reading->line->source)
                            : str_starts(line.source, SCRATCH_PLACEHOLDER)))
        return UNKNOWN_STEP;
    if (line.compiles)
        note_stub_headers(reading, &line);
    return plan_add_gnu_step(reading->arena, reading->session, &line, reading->plan);
}

static const char *add_cl_step(const struct reading *reading, const struct strlist *words,
                               const char *redirect) {
    struct command_line line;
    command_line_read(reading->arena, FAMILY_MSVC, words, &line);
    if (line.obstacle)
        return line.obstacle;
    line.output = redirect ? redirect : line.output;
    if (line.shows_includes || line.compiles == line.preprocesses ||
        line.preprocesses != (redirect != NULL) || !str_starts(line.output, SCRATCH_PLACEHOLDER) ||
        !(line.preprocesses ? fs_is_same_file(line.source, reading->line->source)
                            : str_starts(line.source, SCRATCH_PLACEHOLDER)))
        return UNKNOWN_STEP;
    if (line.compiles)
        note_stub_headers(reading, &line);
    return msvc_plan_add_step(reading->arena, &line, reading->plan);
}

static const char *read_windows_command(const struct reading *reading, const char *text) {
    struct arena *a = reading->arena;
    const char *redirect, *cicc_dir = plan_variable(reading->plan, "CICC_PATH");
    struct strlist words = msvc_split_nvcc_step(a, text, &redirect);
    if (!words.count)
        return UNKNOWN_STEP;
    if (cicc_dir)
        words.items[0] = str_replace(a, words.items[0], "%CICC_PATH%", cicc_dir);
    words.items[0] = str_replace(a, words.items[0], "\\", "/");
    /* What cmd.exe would still expand, and options in a file that a dry run has not written. */
    for (size_t i = 0; i < words.count; i++)
        if (strchr(words.items[i], '%') || str_in(words.items[i], ARGV("-optf", "--options-file")))
            return UNKNOWN_STEP;
    for (size_t i = 0; !redirect && i < ARRAY_LEN(tools); i++)
        if (str_eq(path_stem(a, words.items[0]), tools[i].name))
            return add_tool_step(reading, tools[i].kind, &words);
    return command_family(words.items[0]) == FAMILY_MSVC ? add_cl_step(reading, &words, redirect)
                                                         : UNKNOWN_STEP;
}

static const char *read_command(const struct reading *reading, const char *text) {
    struct arena *a = reading->arena;
    struct strlist words = {0};
    /* nvcc leaves a quote in the working folder's name as it is. */
    const char *real = os_real_path(a, reading->line->source),
               *flag = "--orig_src_path_name \"%s\"";
    text = str_replace(a, text, str_replace(a, flag, "%s", real ? real : ""),
                       str_replace(a, flag, "%s", SOURCE_PLACEHOLDER));
    if (!shell_split(a, text, &words) || !words.count)
        return UNKNOWN_STEP;
    const char *cicc_dir = plan_variable(reading->plan, "CICC_PATH");
    if (cicc_dir)
        words.items[0] = str_replace(a, words.items[0], "$CICC_PATH", cicc_dir);
    for (size_t i = 0; i < ARRAY_LEN(tools); i++)
        if (str_eq(path_base(words.items[0]), tools[i].name))
            return add_tool_step(reading, tools[i].kind, &words);
    return command_family(words.items[0]) == FAMILY_GNU ? add_host_step(reading, &words)
                                                        : UNKNOWN_STEP;
}

static const char *read_answer(const struct reading *reading, const char *answer) {
    struct arena *a = reading->arena;
    struct plan *plan = reading->plan;
    struct strlist lines = str_lines(a, answer);
    for (size_t i = 0; i < lines.count; i++) {
        const char *text = str_after(lines.items[i], "#$ "), *obstacle = NULL;
        if (plan->is_for_windows && str_eq(lines.items[i], path_base(reading->line->source)))
            continue;
        if (!text)
            plan->messages = str_printf(a, "%s%s\n", plan->messages, lines.items[i]);
        else if (text[strspn(text, "ABCDEFGHIJKLMNOPQRSTUVWXYZ_0123456789")] == '=')
            strlist_add(a, &plan->env, text);
        else
            obstacle = plan->is_for_windows ? read_windows_command(reading, text)
                                            : read_command(reading, text);
        if (obstacle)
            return obstacle;
    }
    const struct plan_step *last =
        plan->steps.count ? &plan->steps.items[plan->steps.count - 1] : NULL;
    return last && last->kind == STEP_HOST && str_eq(last->output, OBJECT_PLACEHOLDER) &&
                   plan->preprocessor.source
               ? NULL
               : UNKNOWN_STEP;
}

static struct error *dry_run(const struct reading *reading, const char *seed, const char **answer) {
    struct arena *a = reading->arena;
    const struct command_line *line = reading->line;
    struct os_command command = {.env = reading->plan->env, .output = OS_OUTPUT_MERGE};
    strlist_add(a, &command.argv, line->argv.items[0]);
    command_line_add_flags(a, line, ALL_FLAGS, &command.argv);
    bool has_phase = false;
    for (size_t i = 0; i < command.argv.count; i++)
        has_phase |= command_word_is_separate_compile(command.argv.items[i]);
    if (!has_phase)
        strlist_add(a, &command.argv, "-c");
    const char *drive = reading->plan->is_for_windows ? MSVC_SCRATCH_DRIVE : "";
    STRLIST_ADD(a, &command.argv, line->source, "-o", str_printf(a, "%s" OBJECT_PLACEHOLDER, drive),
                "--dryrun", "--keep", "--keep-dir", str_printf(a, "%s" SCRATCH_PLACEHOLDER, drive),
                seed);
    return run_capture(a, &command, answer);
}

/* In nvcc's own form, which profilers show as a part of a kernel's name. */
static const char *module_id_for(struct arena *a, const char *source_name) {
    struct digest digest = hash_bytes(source_name, strlen(source_name));
    const char *hex = digest_hex(a, &digest);
    char *name = str_dup(a, path_base(source_name));
    for (char *at = name; *at; at++)
        *at = (unsigned char)*at < 128 && isalnum((unsigned char)*at) ? *at : '_';
    return str_printf(a, "_%.8s_%zu_%s_%.8s", hex, strlen(name), name, hex + 8);
}

/* Relocatable code may be linked with another build of its source, and their ids must differ. One
 * more architecture must not change the id. */
static const char *seed_for(const struct reading *reading, bool is_relocatable) {
    struct arena *a = reading->arena;
    struct strlist words = {0}, flags = {0};
    strlist_add(a, &words, reading->source_name);
    command_line_add_flags(a, reading->line, is_relocatable ? ALL_FLAGS : 0, &flags);
    for (size_t i = 0; i < flags.count; i++)
        if (!path_matches_any(ARGV("*=compute_*", "-arch=*", "sm_*"), flags.items[i]))
            strlist_add_unique(a, &words, flags.items[i]);
    const char *text = path_map_hide(a, &reading->session->paths, strlist_join(a, &words, "\n"));
    struct digest digest = hash_bytes(text, strlen(text));
    return str_printf(a, "w%.15s", digest_hex(a, &digest));
}

/* For `plan_make` and its nvcc half. */
static const char *plan_from_nvcc(struct arena *a, const struct session *session,
                                  const struct command_line *line, struct plan *plan) {
    struct reading reading = {a, session, line, plan,
                              path_map_name(a, &session->paths, line->source)};
    const char *answer, *seed = seed_for(&reading, false);
    /* Without a seed, those names also vary from run to run. Older releases do not take one. */
    bool has_own_seed = strstr(shell_join(a, &line->argv), "frandom-seed") != NULL;
    bool is_seeded =
        !has_own_seed &&
        succeeded(dry_run(&reading, str_printf(a, "--frandom-seed=%s", seed), &answer));
    if (!is_seeded && failed(dry_run(&reading, NULL, &answer)))
        return "nvcc refuses it";
    bool is_relocatable = strstr(answer, " --device-c ") != NULL;
    if (is_relocatable && is_seeded)
        answer = str_replace(a, answer, seed, seed_for(&reading, true));
    if (!is_relocatable && !has_own_seed && !plan->is_for_windows)
        plan->module_id = module_id_for(a, reading.source_name);
    return read_answer(&reading, answer);
}

/* Any compiler. */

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
    struct strlist lines = str_lines(a, strbuf_text(&plan->tools)), sorted = {0};
    strlist_extend_unique(a, &sorted, &lines);
    strlist_sort(&sorted);
    plan->tools = (struct strbuf){0};
    strbuf_add(a, &plan->tools, strlist_join(a, &sorted, "\n"));
}

static const char *scratch_file(struct arena *a, const char *word) {
    const char *file = strstr(word, SCRATCH_PLACEHOLDER);
    return file ? path_from_native(a, file) : NULL;
}

/* The first step that names a file writes it, and the later ones read it. So no flag and no place
 * of a word has to be known. What nvcc generates for the host includes other outputs unnamed. */
static void declare_files(struct arena *a, struct plan *plan) {
    struct strlist written = {0};
    if (plan->module_id_file)
        strlist_add(a, &written, plan->module_id_file);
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
