#include "compile/link_inputs.h"

#include "base/fs.h"
#include "base/path.h"
#include "base/run.h"
#include "compile/command_line.h"

#include <string.h>

/* As the linker gets them. */
static struct strlist linker_words(struct arena *a, const char *cwd, const struct strlist *argv) {
    struct strlist given = command_with_response_files(a, cwd, argv), words = {0};
    for (size_t i = 0; i < given.count; i++) {
        const char *passed = str_after(given.items[i], "-Wl,");
        if (passed) {
            struct strlist pieces = str_split(a, passed, ",");
            pieces = command_with_response_files(a, cwd, &pieces);
            strlist_extend(a, &words, &pieces);
        } else if (!str_eq(given.items[i], "-Xlinker")) {
            strlist_add(a, &words, given.items[i]);
        }
    }
    return words;
}

/* Of `-xVALUE`, `--long=VALUE`, and either with its value as the next word. */
static struct strlist values_of(struct arena *a, const struct strlist *words,
                                const char *const *options) {
    struct strlist values = {0};
    for (size_t i = 0; i < words->count; i++) {
        for (const char *const *option = options; *option; option++) {
            const char *rest = str_after(words->items[i], *option);
            bool is_long = (*option)[2] != '\0';
            if (rest && !*rest && words->items[i + 1])
                strlist_add(a, &values, words->items[i + 1]);
            else if (rest && *rest && (!is_long || *rest == '='))
                strlist_add(a, &values, rest + is_long);
        }
    }
    return values;
}

struct strlist link_library_dirs(struct arena *a, const char *cwd, const struct strlist *argv) {
    struct strlist dirs = values_of(a, argv, ARGV("-L", "--library-path"));
    for (size_t i = 0; i < dirs.count; i++)
        dirs.items[i] = path_join(a, cwd, dirs.items[i]);
    return dirs;
}

/* Those that are searched without being named. */
static void add_standing_dirs(struct arena *a, const char *cwd, struct strlist *dirs) {
    struct strlist listed = path_list_split(a, os_env("LIBRARY_PATH"));
    for (size_t i = 0; i < listed.count; i++)
        strlist_add(a, dirs, path_join(a, cwd, listed.items[i]));
    for (const char *const *prefix = ARGV("/usr/local", "/usr"); *prefix; prefix++) {
        strlist_addf(a, dirs, "%s/lib/%s-linux-gnu", *prefix, os_machine());
        strlist_addf(a, dirs, "%s/lib64", *prefix);
        strlist_addf(a, dirs, "%s/lib", *prefix);
    }
}

static void add_library(struct arena *a, const char *dir, const char *name, struct strlist *paths) {
    if (*name == ':')
        strlist_add(a, paths, path_join(a, dir, name + 1));
    else
        STRLIST_ADD(a, paths, path_join(a, dir, str_printf(a, "lib%s.so", name)),
                    path_join(a, dir, str_printf(a, "lib%s.a", name)));
}

/* The word itself, or a part of it, as in `--version-script=FILE`. */
static void add_named_files(struct arena *a, const char *cwd, const char *word,
                            struct strlist *paths) {
    struct strlist names = str_split(a, word, ",=@");
    strlist_add_unique(a, &names, word);
    for (size_t i = 0; i < names.count; i++) {
        const char *path = path_join(a, cwd, names.items[i]);
        if (fs_is_file(path))
            strlist_add(a, paths, path);
    }
}

/* The linker looks for a script in the folders of libraries too. */
static void add_scripts(struct arena *a, const char *cwd, const struct strlist *words,
                        const struct strlist *dirs, struct strlist *paths) {
    struct strlist names = values_of(a, words,
                                     ARGV("-T", "-dT", "--script", "--default-script",
                                          "--version-script", "-version-script", "--dynamic-list"));
    for (size_t i = 0; i < names.count; i++) {
        strlist_add_unique(a, paths, path_join(a, cwd, names.items[i]));
        for (size_t j = 0; j < dirs->count && !path_is_absolute(names.items[i]); j++)
            strlist_add(a, paths, path_join(a, dirs->items[j], names.items[i]));
    }
}

/* A small text file in a library's place is a script, as in `GROUP(libreal.a -lother)`. */
static void add_script_inputs(struct arena *a, const char *cwd, const char *path,
                              const struct strlist *dirs, struct strlist *paths) {
    enum { LARGEST_SCRIPT = 1 << 16 };
    struct os_stat stat = os_stat(path);
    if (stat.kind != OS_FILE || stat.size > LARGEST_SCRIPT || str_ends(path, ".o"))
        return;
    const char *text = fs_try_read(a, path);
    if (!text || *text == '\x7f' || str_starts(text, "!<") ||
        !(strstr(text, "GROUP") || strstr(text, "INPUT") || strstr(text, "INCLUDE")))
        return;
    struct strlist words = str_split(a, text, " \t\r\n(),\""), found = {0};
    for (const char **word = words.items; *word; word++) {
        const char *library = str_after(*word, "-l");
        STRLIST_ADD(a, &found, path_join(a, cwd, *word), path_join(a, path_dir(a, path), *word));
        for (size_t i = 0; i < dirs->count; i++)
            add_library(a, dirs->items[i], library ? library : str_printf(a, ":%s", *word), &found);
    }
    for (size_t i = 0; i < found.count; i++)
        if (fs_is_file(found.items[i]))
            strlist_add_unique(a, paths, path_normalize(a, found.items[i]));
}

struct strlist link_inputs(struct arena *a, const char *cwd, const struct strlist *argv) {
    struct strlist words = linker_words(a, cwd, argv), paths = {0};
    struct strlist dirs = link_library_dirs(a, cwd, &words);
    struct strlist names = values_of(a, &words, ARGV("-l", "--library"));
    add_standing_dirs(a, cwd, &dirs);
    for (size_t i = 0; i < words.count; i++)
        add_named_files(a, cwd, words.items[i], &paths);
    for (size_t i = 0; i < dirs.count; i++)
        for (size_t j = 0; j < names.count; j++)
            add_library(a, dirs.items[i], names.items[j], &paths);
    add_scripts(a, cwd, &words, &dirs, &paths);
    for (size_t i = 0; i < paths.count; i++)
        add_script_inputs(a, cwd, paths.items[i], &dirs, &paths);
    return paths;
}
