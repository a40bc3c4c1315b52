/* Adding to a usage. */
#include "toolchain/uses/uses.h"

#include "base/path.h"
#include "base/run.h"
#include "toolchain/search.h"

#include <string.h>

void add_include_dir(struct resolver *r, const char *dir) {
    dir = path_normalize(r->a, dir);
    if (!is_system_dir(dir))
        strlist_add_unique(r->a, &r->usage->include_dirs, dir);
}

void add_library_dir(struct resolver *r, const char *dir) {
    dir = path_normalize(r->a, dir);
    if (is_system_dir(dir))
        return;
    strlist_add_unique(r->a, &r->usage->library_dirs, dir);
    strlist_add_unique(r->a, &r->usage->local_runtime_dirs, dir);
}

void add_library(struct resolver *r, const char *library) {
    strlist_add_unique(r->a, &r->usage->libraries, library);
}

void add_define(struct resolver *r, const char *define) {
    strlist_add_unique(r->a, &r->usage->defines, define);
}

void add_host_flag(struct resolver *r, const char *flag) {
    static const enum language direct[] = {LANGUAGE_C, LANGUAGE_CXX, LANGUAGE_OBJCXX, LANGUAGE_HIP,
                                           LANGUAGE_ASCEND};
    for (size_t i = 0; i < ARRAY_LEN(direct); i++)
        strlist_add(r->a, &r->usage->flags[direct[i]], flag);
    strlist_addf(r->a, &r->usage->flags[LANGUAGE_CUDA], "-Xcompiler=%s",
                 str_replace(r->a, flag, ",", "\\,"));
}

/* The value of `-Ivalue` or `-I value` at `*index`, which then stands on its last word. */
static const char *option_value(const struct strlist *words, size_t *index, const char *option) {
    const char *rest = str_after(words->items[*index], option);
    if (!rest || *rest)
        return rest;
    return *index + 1 < words->count ? words->items[++*index] : NULL;
}

/* A package's standard is a floor, which must not lower the project's own. */
static bool take_standard(struct resolver *r, const char *word) {
    if (!str_starts(word, "-std=") && !str_starts(word, "-std:"))
        return false;
    struct release year;
    const char *pluses = strstr(word, "++");
    if (pluses && release_parse(pluses + 2, &year) && year.major >= 17 && year.major < 98 &&
        year.major > r->usage->cxx_standard)
        r->usage->cxx_standard = year.major;
    return true;
}

void add_compile_words(struct resolver *r, const struct strlist *words) {
    for (size_t i = 0; i < words->count; i++) {
        const char *value = option_value(words, &i, "-I");
        value = value ? value : option_value(words, &i, "-isystem");
        if (value) {
            add_include_dir(r, value);
            continue;
        }
        value = option_value(words, &i, "-D");
        if (value)
            add_define(r, value);
        else if (!take_standard(r, words->items[i]))
            add_host_flag(r, words->items[i]);
    }
}

/* Libraries are not made unique here: static ones that need each other are named twice. */
void add_link_words(struct resolver *r, const struct strlist *words) {
    struct strlist *link_flags = &r->usage->link_flags;
    bool keep_order = false; /* once a flag such as `--whole-archive` may govern what follows */
    for (size_t i = 0; i < words->count; i++) {
        const char *word = words->items[i];
        const char *dir = str_after(word, "-LIBPATH:");
        dir = dir ? dir : option_value(words, &i, "-L");
        dir = dir ? dir : str_after(word, "-Wl,-rpath,");
        dir = dir ? dir : str_after(word, "-Wl,-rpath=");
        if (dir) {
            add_library_dir(r, dir);
            continue;
        }
        const char *name = option_value(words, &i, "-l");
        /* link.exe's own options start with a slash. */
        bool is_file =
            os_is_windows() ? str_ends(word, ".lib") && *word != '/' && *word != '-' : *word == '/';
        bool may_be_shared =
            os_is_windows() ? path_is_absolute(word) : strstr(path_base(word), ".so") != NULL;
        if (is_file && may_be_shared && !is_system_dir(path_dir(r->a, word)))
            strlist_add_unique(r->a, &r->usage->local_runtime_dirs, path_dir(r->a, word));
        if ((name || is_file) && !keep_order)
            strlist_add(r->a, &r->usage->libraries, name ? name : word);
        else
            strlist_add(r->a, link_flags, name ? str_printf(r->a, "-l%s", name) : word);
        keep_order |= str_starts(word, "-Wl,") || str_eq(word, "-Xlinker");
    }
}

struct error *check_version(struct resolver *r, const struct use *use, const char *version,
                            const char *where) {
    struct release release;
    if (!use->range || (release_parse(version, &release) && release_in_range(release, use->range)))
        return NULL;
    const char *name = use->name && !str_eq(use->kind, "torch") ? use->name : use->kind;
    struct error *err = error_new(r->a, "`%s` is needed, but the %s in `%s` is %s", use->text, name,
                                  where, version && *version ? version : "of unknown version");
    return error_hint(r->a, err, "install a release of %s in the range `%s`", name, use->range);
}
