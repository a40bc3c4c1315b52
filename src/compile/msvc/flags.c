#include "base/path.h"
#include "base/run.h"
#include "base/windows_words.h"
#include "compile/msvc/msvc.h"

#include <string.h>

/* cl's command line. Only flags that are known to read and write no other file are understood. */

/* Flags, without their `-` or `/`. A final `*` matches any rest. */
static const char *const code_flags[] = {"O*",
                                         "EH*",
                                         "MD",
                                         "MDd",
                                         "MT",
                                         "MTd",
                                         "W*",
                                         "w",
                                         "wd*",
                                         "we*",
                                         "wo*",
                                         "w1*",
                                         "w2*",
                                         "w3*",
                                         "w4*",
                                         "std:*",
                                         "Zc:*",
                                         "Z7",
                                         "Zp*",
                                         "Zm*",
                                         "Zo*",
                                         "GR*",
                                         "GS*",
                                         "Gs*",
                                         "Gy*",
                                         "Gw*",
                                         "GF",
                                         "GL*",
                                         "Gd",
                                         "Gm-",
                                         "arch:*",
                                         "fp:*",
                                         "favor:*",
                                         "permissive*",
                                         "utf-8",
                                         "bigobj",
                                         "Brepro",
                                         "openmp*",
                                         "RTC*",
                                         "J",
                                         "X",
                                         "FC",
                                         "sdl*",
                                         "guard:*",
                                         "volatile:*",
                                         "vm*",
                                         "vd*",
                                         "Qspectre*",
                                         "constexpr:*",
                                         "diagnostics:*",
                                         "errorReport:*",
                                         "external:W*",
                                         "external:anglebrackets",
                                         "external:templates*",
                                         "m32",
                                         "m64",
                                         "mavx*",
                                         "msse*",
                                         "mfma",
                                         "march=*",
                                         "fms-*",
                                         "fcolor-diagnostics",
                                         "-target=*",
                                         NULL};
/* Without `-Zi`, which is not understood, no database is written. */
static const char *const idle_flags[] = {"nologo", "FS", "Fd*", "MP*", NULL};
static const char *const passing_flags[] = {"Wa,*", "Wp,*", NULL};

/* The flags that take a value, joined on or as the next word. */
static const struct valued_flag {
    const char *name;
    enum flag_role role;
} valued_flags[] = {{"D", FLAG_DEFINE},     {"U", FLAG_DEFINE},          {"I", FLAG_SEARCH},
                    {"imsvc", FLAG_SEARCH}, {"external:I", FLAG_SEARCH}, {"FI", FLAG_FORCED}};

struct reader {
    struct arena *arena;
    struct command_line *line;
    size_t at;
};

static bool matches(const char *name, const char *const *patterns) {
    for (; *patterns; patterns++)
        if (str_ends(*patterns, "*") ? !strncmp(name, *patterns, strlen(*patterns) - 1)
                                     : str_eq(name, *patterns))
            return true;
    return false;
}

static void refuse(struct reader *reader, const char *word) {
    if (!reader->line->obstacle)
        reader->line->obstacle = str_printf(reader->arena, "it has the argument `%s`", word);
}

static const char *take_value(struct reader *reader, const char *joined) {
    const struct strlist *argv = &reader->line->argv;
    if (!*joined && reader->at + 1 == argv->count)
        refuse(reader, argv->items[reader->at]);
    return *joined || reader->at + 1 == argv->count ? joined : argv->items[++reader->at];
}

static const char *language_by_name(struct arena *a, const char *path) {
    const char *extension = str_lower(a, path_extension(path));
    if (str_in(extension, ARGV(".cpp", ".cxx", ".cc")))
        return "c++";
    return str_eq(path_extension(path), ".c") ? "c" : NULL;
}

static void take_source(struct reader *reader, const char *word) {
    if (reader->line->source || *word == '@' || *word == '-')
        refuse(reader, word);
    else
        reader->line->source = word;
}

static bool take_valued_flag(struct reader *reader, const char *name) {
    for (size_t i = 0; i < ARRAY_LEN(valued_flags); i++) {
        const char *joined = str_after(name, valued_flags[i].name);
        if (!joined)
            continue;
        *VEC_ADD(reader->arena, &reader->line->flags) = (struct flag){
            valued_flags[i].role, str_printf(reader->arena, "-%s", valued_flags[i].name),
            take_value(reader, joined)};
        return true;
    }
    return false;
}

/* `-Tp` and `-Tc` name a source and its language, which then beats `-TP` and `-TC`. */
static bool take_flag(struct reader *reader, const char *word, const char **own_language) {
    struct command_line *line = reader->line;
    const char *name = word + 1;
    if (str_eq(name, "c")) {
        line->compiles = true;
    } else if (str_eq(name, "E")) {
        line->preprocesses = true;
    } else if (str_eq(name, "showIncludes")) {
        line->shows_includes = true;
    } else if (str_in(name, ARGV("TP", "TC"))) {
        line->language = name[1] == 'P' ? "c++" : "c";
    } else if (str_starts(name, "Tp") || str_starts(name, "Tc")) {
        *own_language = name[1] == 'p' ? "c++" : "c";
        take_source(reader, take_value(reader, name + 2));
    } else if (str_starts(name, "Fo")) {
        line->output = name[2] == ':' ? take_value(reader, name + 3) : name + 2;
    } else if (matches(name, code_flags) && !matches(name, passing_flags)) {
        *VEC_ADD(reader->arena, &line->flags) = (struct flag){FLAG_CODE, word};
    } else {
        return matches(name, idle_flags) || take_valued_flag(reader, name);
    }
    return true;
}

static const char *judge_files(struct arena *a, struct command_line *line) {
    if (!line->source)
        return "it names no source";
    if (!line->output)
        line->output = str_printf(a, "%s.obj", path_stem(a, line->source));
    if (!line->language)
        line->language = language_by_name(a, line->source);
    /* cl completes an output's name that is a folder or has no extension. */
    if (!*path_extension(line->output) || fs_is_dir(line->output))
        return "it does not name its object in full";
    if (fs_is_same_file(line->source, line->output))
        return "it names its source as the output";
    return line->language ? NULL : "its language is not C or C++";
}

void msvc_read_command_line(struct arena *a, struct command_line *line) {
    struct reader reader = {a, line};
    const char *own_language = NULL;
    bool has_more_flags = true;
    for (reader.at = 1; reader.at < line->argv.count; reader.at++) {
        const char *word = line->argv.items[reader.at];
        bool is_flag = has_more_flags && (*word == '-' || *word == '/');
        if (is_flag && str_eq(word, "--"))
            has_more_flags = false;
        else if (is_flag && take_flag(&reader, word, &own_language))
            continue;
        else if (!is_flag || (*word == '/' && path_base(word) != word + 1 &&
                              (fs_is_file(word) || str_starts(word, SCRATCH_PLACEHOLDER))))
            take_source(&reader, word);
        else
            refuse(&reader, word);
    }
    line->language = own_language ? own_language : line->language;
    const char *obstacle = judge_files(a, line);
    line->obstacle = line->obstacle ? line->obstacle : obstacle;
}

/* The folders in which cl looks for a header. */

void msvc_add_flag_dirs(struct arena *a, const struct command_line *line, struct strlist *dirs) {
    for (size_t i = 0; i < line->flags.count; i++)
        if (line->flags.items[i].role == FLAG_SEARCH)
            strlist_add_unique(a, dirs, path_from_native(a, line->flags.items[i].value));
}

void msvc_add_listed_dirs(struct arena *a, const char *list, struct strlist *dirs) {
    struct strlist listed = str_split(a, list ? path_from_native(a, list) : "", ";");
    strlist_extend(a, dirs, &listed);
}

static bool is_installed(const char *path) {
    return strstr(path, "/site-packages/") || strstr(path, "/VC/Tools/") ||
           strstr(path, "/Windows Kits/");
}

void msvc_add_includer_dirs(struct arena *a, const struct memo *read, struct strlist *dirs) {
    for (size_t i = 0; i < read->count; i++)
        if (read->items[i].role && !is_installed(read->items[i].name))
            strlist_add_unique(a, dirs, path_dir(a, read->items[i].name));
}

/* The command line, with the flags that cl's variables and response files add. */
static struct command_line whole_line(struct arena *a, const struct command_line *line) {
    struct command_line whole = {FAMILY_MSVC};
    if (line->family == FAMILY_MSVC)
        windows_add_expanded(a, "", &line->argv, &whole.argv);
    else
        strlist_add(a, &whole.argv, "cl");
    windows_add_variables(a, "", ARGV("CL", "_CL_"), &whole.argv);
    msvc_read_command_line(a, &whole);
    return whole;
}

void msvc_add_all_dirs(struct arena *a, const struct command_line *line, const struct memo *read,
                       struct strlist *dirs) {
    struct command_line whole = whole_line(a, line);
    msvc_add_flag_dirs(a, &whole, dirs);
    for (const char *const *name = MSVC_INCLUDE_VARIABLES; *name; name++)
        msvc_add_listed_dirs(a, os_env(*name), dirs);
    msvc_add_includer_dirs(a, read, dirs);
}
