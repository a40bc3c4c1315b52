/* How a module's commands are spelled for cl, and for the nvcc that drives it. */
#include "driver/table/module.h"

#include "base/path.h"
#include "base/run.h"
#include "base/windows_words.h"
#include "compile/command_line.h"

#include <string.h>

#define FLAG_SEPARATORS ", \""

const char *windows_optimization(const char *level) {
    if (str_eq(level, "-O0"))
        return "-Od";
    return str_in(level, ARGV("-Os", "-O1")) ? "-O1" : "-O2";
}

/* Python's own C runtime is the DLL for releases, whatever the build type. `-Z7` keeps debug
 * information in the object, where the cache can hold it. `-FS` lets compiles share the `.pdb` of
 * a `-Zi` that we do not see, as one in `CL`. Without `-TP`, cl knows neither `.c++` nor `.C`. */
struct strlist windows_host_flags(struct arena *a, const struct build_type *type,
                                  enum language language) {
    struct strlist flags = {0};
    STRLIST_ADD(a, &flags, "-MD", "-bigobj", "-FS");
    if (language != LANGUAGE_CUDA)
        STRLIST_ADD(a, &flags, "-nologo", windows_optimization(type->optimization));
    if (language == LANGUAGE_CXX)
        strlist_add(a, &flags, "-TP");
    if (language != LANGUAGE_C)
        strlist_add(a, &flags, "-EHsc");
    if (type->debug_info)
        strlist_add(a, &flags, "-Z7");
    return flags;
}

const char *windows_find_debug_flag(const char *word) {
    if (str_starts(word, "-Xcompiler=") || str_starts(word, "--compiler-options="))
        word = strchr(word, '=') + 1;
    while (*(word += strspn(word, FLAG_SEPARATORS))) {
        size_t size = strcspn(word, FLAG_SEPARATORS);
        if (size == strlen("-Z7") && strchr("-/", *word) && word[1] == 'Z' &&
            strchr("7iI", word[2]))
            return word;
        word += size;
    }
    return NULL;
}

void windows_keep_debug_info_in_objects(struct arena *a, struct strlist *flags) {
    for (size_t i = 0; i < flags->count; i++) {
        char *word = str_dup(a, flags->items[i]);
        for (const char *at = word; (at = windows_find_debug_flag(at)); at += strlen("-Z7"))
            word[at - word + 2] = '7';
        flags->items[i] = word;
    }
}

struct error *windows_shorten(struct arena *a, const struct cell *cell, const char *stem,
                              size_t kept, struct strlist *argv) {
    if (windows_line_fits(a, argv))
        return NULL;
    const char *file = str_printf(a, "%s.rsp", stem);
    struct strlist moved = {0}, rest = {0};
    for (size_t i = 0; i < argv->count; i++)
        strlist_add(a, i < kept ? &rest : &moved, argv->items[i]);
    if (command_family(argv->items[0]) == FAMILY_NVCC)
        STRLIST_ADD(a, &rest, "--options-file", module_path(a, cell, file));
    else
        strlist_addf(a, &rest, "@%s", module_path(a, cell, file));
    *argv = rest;
    return windows_response_write(a, path_join(a, cell->dir, file), &moved);
}
