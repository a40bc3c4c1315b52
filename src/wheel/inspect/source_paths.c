#include "wheel/inspect/source_paths.h"

#include "base/path.h"

#include <string.h>

/* `__FILE__` leaves source files, and debug data the folder of the compile too. */
static bool is_of_build_machine(const char *path) {
    static const char *const sources[] = {".c",  ".cc", ".cpp", ".cxx", ".cu", ".hip",
                                          ".rs", ".h",  ".hpp", ".cuh", NULL};
    if (str_starts(path, "/usr/") || str_starts(path, "/rustc/") || strchr(path, '%') ||
        !strchr(path + 1, '/'))
        return false;
    const char *in_home = str_after(path, "/home/");
    return (in_home && strchr(in_home, '/')) || str_in(path_extension(path), sources);
}

/* The next `/` that starts a string, or `end`. */
static const unsigned char *next_start(const unsigned char *at, const unsigned char *end,
                                       unsigned char before) {
    for (const unsigned char *slash = at; (slash = memchr(slash, '/', (size_t)(end - slash)));
         slash++)
        if ((slash == at ? before : slash[-1]) == 0)
            return slash;
    return end;
}

void source_path_scan_add(struct source_path_scan *scan, const unsigned char *data, size_t size) {
    const unsigned char *end = data + size;
    for (const unsigned char *at = data; at < end && !scan->found; at++) {
        if (!scan->length)
            at = next_start(at, end, at == data ? scan->last_byte : at[-1]);
        if (at == end)
            break;
        if (*at >= ' ' && scan->length + 1 < sizeof scan->text) {
            scan->text[scan->length++] = (char)*at;
            continue;
        }
        scan->text[scan->length] = '\0';
        scan->found =
            !*at && str_is_utf8(scan->text, scan->length) && is_of_build_machine(scan->text);
        scan->length = 0;
    }
    if (size)
        scan->last_byte = end[-1];
}
