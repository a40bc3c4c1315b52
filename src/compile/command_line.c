#include "compile/command_line.h"

#include "base/fs.h"
#include "base/map.h"
#include "base/path.h"
#include "base/run.h"
#include "compile/msvc/msvc.h"

#include <string.h>

enum action {
    KEEP_CODE = FLAG_CODE,
    KEEP_DEFINE = FLAG_DEFINE,
    KEEP_SEARCH = FLAG_SEARCH,
    KEEP_FORCED = FLAG_FORCED,
    REFUSE,
    DROP,
    SET_COMPILE,
    SET_PREPROCESS,
    SET_OUTPUT,
    SET_LANGUAGE,
    DEPS_ALL,
    DEPS_OWN,
    DEPS_PHONY,
    DEPS_FILE,
    DEPS_TARGET,
    DEPS_QUOTED_TARGET,
};

/* The first row that matches wins. In `names`, a final `*` matches any rest; a final `:` takes a
 * value, joined on or as the next word; and a final `=` takes one after `=` or as the next word. */
struct rule {
    enum action action;
    const char *names;
};

static const struct rule gnu_rules[] = {
    {SET_COMPILE, "-c"},
    {SET_PREPROCESS, "-E"},
    {DEPS_ALL, "-MD"},
    {DEPS_OWN, "-MMD"},
    {DEPS_PHONY, "-MP"},
    {DEPS_FILE, "-MF:"},
    {DEPS_TARGET, "-MT:"},
    {DEPS_QUOTED_TARGET, "-MQ:"},
    {SET_OUTPUT, "-o:"},
    {SET_LANGUAGE, "-x:"},
    /* These read or write more files, or need what preprocessing throws away. */
    {REFUSE,
     "-fprofile* -fauto-profile* -fbranch-probabilities -ftest-coverage -fcoverage* -fplugin* "
     "-fpass-plugin* -fdump* -fsave-* -fmodule* -fcxx-modules -fdeps* -fstack-usage "
     "-fcallgraph-info* "
     "-fopt-info* -ftime-* -fmem-report -fsyntax-only -fpreprocessed -fdirectives-only -fpch* "
     "-finput-charset* -fsanitize-blacklist* -fsanitize-ignorelist* -fsanitize-coverage-* -fxray* "
     "-fdebug-macro -fdebug-cpp -ftrack-macro* -fdiagnostics-format* -fembed* -fthinlto* "
     "-frecord-gcc-switches -frandomize-layout* -fcompare-debug* -gsplit-dwarf* -g3 -ggdb3 -gcc* "
     "-frecord-command-line -grecord-command-line -fdiagnostics-add-output* -fcs-profile* "
     "-fdiagnostics-set-output* -fproc-stat-report* -foptimization-record* "
     "-mllvm -include-pch -I- -Wa,-a* -Wa,-I* -Wa,--MD*"},
    {KEEP_DEFINE, "-D: -U: -Wp,-D* -Wp,-U*"},
    {REFUSE, "-Wp,*"},
    {KEEP_CODE, "--offload-arch= --amdgpu-target=* --offload-compress --rocm-path=* --hip-path=* "
                "--rocm-device-lib-path=* --hip-device-lib-path=* --gpu-max-threads-per-block=*"},
    {KEEP_SEARCH, "-I: -isystem: -iquote: -idirafter:"},
    {KEEP_FORCED, "-include: -imacros:"},
    {KEEP_CODE,
     "-std=* -O* -W* -f* -m* -g* -w -pthread -pipe -pedantic* -ansi -nostdinc* -stdlib=* -B: "
     "--sysroot= -isysroot: --param= -target= --target=* --std=* -shared -rdynamic -L: -l:"},
    {0},
};

/* nvcc explains its other flags itself, in the steps that it would run. */
static const struct rule nvcc_rules[] = {
    {SET_COMPILE, "-c --compile"},
    {SET_OUTPUT, "-o= --output-file="},
    {DEPS_ALL, "-MD --generate-dependencies-with-compile"},
    {DEPS_OWN, "-MMD --generate-nonsystem-dependencies-with-compile"},
    {DEPS_PHONY, "-MP --generate-dependency-targets"},
    {DEPS_FILE, "-MF= --dependency-output="},
    {DEPS_TARGET, "-MT= --dependency-target-name="},
    {DROP, "-t= --threads= -t1* -t2* -t3* -t4* -t5* -t6* -t7* -t8* -t9* -t0"},
    {REFUSE,
     "-E --preprocess -M -MM --generate-dependencies --generate-nonsystem-dependencies -keep* "
     "--keep* -save-temps --save-temps -dryrun --dryrun -v --verbose -time* --time* -odir* "
     "--output-directory* -dlink --device-link -objtemp --objdir-as-tempdir -clean --clean-targets "
     "-fdevice-time-trace* --fdevice-time-trace* -fdevice-syntax-only --fdevice-syntax-only"},
    /* Those whose value could be taken for a flag or a source. */
    {KEEP_CODE,
     "-include= --pre-include= -Xcompiler= --compiler-options= -Xptxas= --ptxas-options= "
     "-Xfatbin= --fatbin-options= -Xcudafe= -Xcicc= -Xlinker= --linker-options= -Xnvlink= "
     "--nvlink-options= -D= --define-macro= -I= --include-path= -isystem= -*"},
    {0},
};

static const char *const source_extensions[] = {".c",     ".cc",  ".cp", ".cpp", ".cxx", ".c++",
                                                ".C",     ".CPP", ".cu", ".hip", ".mm",  ".m",
                                                ".metal", ".asc", ".S",  NULL};

enum family command_family(const char *compiler) {
    const char *name = path_base(compiler);
    if (str_eq(name, "nvcc") || str_eq_nocase(name, "nvcc.exe"))
        return FAMILY_NVCC;
    if (str_eq_nocase(name, "cl") || str_eq_nocase(name, "cl.exe") || strstr(name, "clang-cl"))
        return FAMILY_MSVC;
    if (str_eq(name, "hipcc"))
        return FAMILY_HIPCC;
    bool is_gnu = strstr(name, "gcc") || strstr(name, "g++") || strstr(name, "clang") ||
                  str_eq(name, "cc") || str_eq(name, "c++") || str_ends(name, "-cc") ||
                  str_ends(name, "-c++");
    return is_gnu ? FAMILY_GNU : FAMILY_OTHER;
}

static void add_with_response_files(struct arena *a, const char *cwd, const struct strlist *words,
                                    struct map *seen, struct strlist *all) {
    for (size_t i = 0; i < words->count; i++) {
        const char *file = str_after(words->items[i], "@");
        const char *text =
            file && map_add(a, seen, file) ? fs_try_read(a, path_join(a, cwd, file)) : NULL;
        struct strlist inner = {0};
        strlist_add(a, all, words->items[i]);
        if (!text)
            continue;
        shell_split(a, text, &inner);
        add_with_response_files(a, cwd, &inner, seen, all);
    }
}

struct strlist command_with_response_files(struct arena *a, const char *cwd,
                                           const struct strlist *words) {
    struct strlist all = {0};
    add_with_response_files(a, cwd, words, &(struct map){0}, &all);
    return all;
}

bool command_word_is_source(const char *word) {
    return str_in(path_extension(word), source_extensions);
}

bool command_word_is_separate_compile(const char *word) {
    static const char *const flags[] = {"-dc", "--device-c", "-dw", "--device-w", NULL};
    return str_in(word, flags);
}

bool command_line_is_for_windows(const struct command_line *line) {
    bool is_program_for_windows = os_is_windows() || str_ends(line->argv.items[0], ".exe");
    return line->family == FAMILY_MSVC || (line->family == FAMILY_NVCC && is_program_for_windows);
}

struct match {
    enum action action;
    const char *value;
    bool takes_next;
};

static bool match_name(const char *name, size_t size, const char *word, struct match *match) {
    char mark = name[size - 1];
    size -= mark == '*' || mark == ':' || mark == '=';
    if (strncmp(name, word, size) != 0)
        return false;
    const char *rest = word + size;
    match->takes_next = !*rest && (mark == ':' || mark == '=');
    match->value = mark == '=' && *rest ? rest + 1 : rest;
    return !*rest || mark == '*' || mark == ':' || (mark == '=' && *rest == '=');
}

static struct match match_word(const struct rule *rule, const char *word) {
    for (; rule->names; rule++) {
        struct match match = {rule->action};
        for (const char *name = rule->names; *name; name += strspn(name, " ")) {
            size_t size = strcspn(name, " ");
            if (match_name(name, size, word, &match))
                return match;
            name += size;
        }
    }
    return (struct match){REFUSE};
}

static void refuse(struct command_line *line, const char *obstacle) {
    line->obstacle = line->obstacle ? line->obstacle : obstacle;
}

static void apply(struct arena *a, struct command_line *line, const char *word,
                  const struct match *match) {
    struct depfile_request *deps = &line->deps;
    line->compiles |= match->action == SET_COMPILE;
    line->preprocesses |= match->action == SET_PREPROCESS;
    deps->is_wanted |= match->action == DEPS_ALL || match->action == DEPS_OWN;
    deps->skips_system |= match->action == DEPS_OWN;
    deps->has_phony_targets |= match->action == DEPS_PHONY;
    if (match->action < REFUSE)
        *VEC_ADD(a, &line->flags) = (struct flag){(enum flag_role)match->action, word,
                                                  match->takes_next ? match->value : NULL};
    else if (match->action == REFUSE)
        refuse(line, str_printf(a, "it has the flag `%s`", word));
    else if (match->action == SET_OUTPUT)
        line->output = match->value;
    else if (match->action == SET_LANGUAGE)
        line->language = match->value;
    else if (match->action == DEPS_FILE)
        deps->path = match->value;
    else if (match->action == DEPS_TARGET)
        strlist_add(a, &deps->targets, match->value);
    else if (match->action == DEPS_QUOTED_TARGET)
        strlist_add(a, &deps->targets, depfile_quote(a, match->value));
    if (match->action == SET_LANGUAGE && line->source)
        refuse(line, "`-x` comes after the source");
}

static void take_operand(struct arena *a, struct command_line *line, const char *word) {
    bool is_source = command_word_is_source(word) || (line->language && line->family == FAMILY_GNU);
    if (is_source && !line->source && word[0] != '@' && word[0] != '-')
        line->source = word;
    else if (line->family == FAMILY_NVCC && !is_source && word[0] != '@' && word[0] != '-')
        *VEC_ADD(a, &line->flags) = (struct flag){FLAG_CODE, word}; /* some flag's value */
    else
        refuse(line, str_printf(a, "it has the argument `%s`", word));
}

static void fill_in_defaults(struct arena *a, struct command_line *line) {
    struct depfile_request *deps = &line->deps;
    if (!line->source) {
        refuse(line, "it names no source");
        return;
    }
    if (!line->output)
        line->output = str_printf(a, "%s.%s", path_stem(a, line->source),
                                  command_line_is_for_windows(line) ? "obj" : "o");
    if (deps->is_wanted && !deps->path)
        deps->path = str_printf(a, "%.*s.d", (int)(path_extension(line->output) - line->output),
                                line->output);
    if (!deps->targets.count)
        strlist_add(a, &deps->targets, depfile_quote(a, line->output));
    if (str_eq(line->output, "-") || str_starts(line->output, "/dev/") ||
        (deps->path &&
         (!deps->is_wanted || str_eq(deps->path, "-") || str_starts(deps->path, "/dev/"))))
        refuse(line, "it writes to no plain file");
    if (fs_is_same_file(line->source, line->output))
        refuse(line, "it names its source as the output");
}

/* `-Wp,-DX,-MD,file` passes more than its start shows. */
static bool hides_flags(const char *word) {
    if (str_starts(word, "-Wp,"))
        return strchr(word + strlen("-Wp,"), ',') != NULL;
    return str_starts(word, "-Wa,") &&
           (strstr(word, ",-a") || strstr(word, ",@") || strstr(word, ",--MD") ||
            strstr(word, ",--alternate") || strstr(word, ",-M") || strstr(word, ",--mri"));
}

void command_line_read(struct arena *a, enum family family, const struct strlist *argv,
                       struct command_line *out) {
    *out = (struct command_line){family, *argv};
    if (family == FAMILY_MSVC) {
        msvc_read_command_line(a, out);
        return;
    }
    if (family == FAMILY_OTHER)
        refuse(out, "its compiler is not gcc, clang, cl, nvcc or hipcc");
    for (size_t i = 1; i < argv->count; i++) {
        const char *word = argv->items[i];
        if (word[0] != '-' || !word[1]) {
            take_operand(a, out, word);
            continue;
        }
        struct match match = match_word(family == FAMILY_NVCC ? nvcc_rules : gnu_rules, word);
        if ((match.takes_next && i + 1 == argv->count) || hides_flags(word))
            match.action = REFUSE;
        else if (match.takes_next)
            match.value = argv->items[++i];
        out->compiles |= family == FAMILY_NVCC && command_word_is_separate_compile(word);
        apply(a, out, word, &match);
    }
    fill_in_defaults(a, out);
}

void command_line_add_flags(struct arena *a, const struct command_line *line, unsigned roles,
                            struct strlist *words) {
    for (size_t i = 0; i < line->flags.count; i++)
        if (roles & FLAGS_OF(line->flags.items[i].role))
            STRLIST_ADD(a, words, line->flags.items[i].word, line->flags.items[i].value);
}

bool command_line_has_debug_info(const struct command_line *line) {
    for (size_t i = line->flags.count; i--;)
        if (str_starts(line->flags.items[i].word, "-g"))
            return !str_eq(line->flags.items[i].word, "-g0");
    return false;
}
