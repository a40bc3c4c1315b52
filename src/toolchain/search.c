#include "toolchain/search.h"

#include "base/fs.h"
#include "base/path.h"
#include "base/report.h"
#include "base/run.h"
#include "project/condition.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

struct target_found *target_found(struct target *target) {
    if (!target->found)
        target->found = ARENA_NEW(target->arena, struct target_found);
    return target->found;
}

void target_note(struct target *target, const char *format, ...) {
    va_list args;
    va_start(args, format);
    if (!target_found(target)->silent)
        report_note("%s", str_vprintf(target->arena, format, args));
    va_end(args);
}

void target_warn_once(struct target *target, const char *text) {
    struct strlist *warned = &target_found(target)->warned;
    if (strlist_has(warned, text))
        return;
    strlist_add(target->arena, warned, text);
    if (!target_found(target)->silent)
        report_warning("%s", text);
}

void target_add_range(struct target *target, enum vendor vendor, const char *range) {
    if (!range)
        return;
    struct arena *a = target->arena;
    struct strlist clauses =
        str_split(a, target->ranges[vendor] ? target->ranges[vendor] : "", ",");
    struct strlist more = str_split(a, range, ",");
    for (size_t i = 0; i < more.count; i++)
        strlist_add_unique(a, &clauses, str_trim(a, more.items[i]));
    target->ranges[vendor] = strlist_join(a, &clauses, ",");
}

const char *vendor_name(enum vendor vendor) {
    return vendor_names[vendor];
}

bool vendor_by_name(const char *name, enum vendor *out) {
    for (enum vendor vendor = 0; vendor < VENDOR_COUNT; vendor++) {
        if (str_eq(vendor_names[vendor], name)) {
            *out = vendor;
            return true;
        }
    }
    return false;
}

const char *system_path(struct arena *a, const char *path) {
    const char *root = os_env("WARPWHEEL_SYSTEM_ROOT");
    return root ? fs_absolute(a, str_printf(a, "%s/%s", root, path)) : path;
}

const char *program_files(struct arena *a, bool of_32_bits) {
    const char *name = of_32_bits ? "/Program Files (x86)" : "/Program Files";
    const char *stated = os_env(of_32_bits ? "ProgramFiles(x86)" : "ProgramFiles");
    return stated && !os_env("WARPWHEEL_SYSTEM_ROOT") ? path_from_native(a, stated)
                                                      : system_path(a, name);
}

static int compare_newest_first(const void *left_item, const void *right_item) {
    const char *left = *(const char *const *)left_item, *right = *(const char *const *)right_item;
    while (*left && *right) {
        if (isdigit((unsigned char)*left) && isdigit((unsigned char)*right)) {
            char *left_end, *right_end;
            unsigned long left_number = strtoul(left, &left_end, 10);
            unsigned long right_number = strtoul(right, &right_end, 10);
            if (left_number != right_number)
                return left_number > right_number ? -1 : 1;
            left = left_end;
            right = right_end;
        } else if (*left == *right) {
            left++;
            right++;
        } else {
            break;
        }
    }
    return (unsigned char)*left - (unsigned char)*right;
}

struct strlist newest_first(struct arena *a, const char *dir, const char *pattern) {
    struct strlist paths = fs_glob(a, dir, pattern);
    for (size_t i = 0; i < paths.count; i++)
        paths.items[i] = path_join(a, dir, paths.items[i]);
    if (paths.count > 1)
        qsort((void *)paths.items, paths.count, sizeof *paths.items, compare_newest_first);
    return paths;
}

const char *program_in(struct arena *a, const char *dir, const char *name) {
    return str_printf(a, "%s%s", path_join(a, dir, name),
                      str_ends(name, ".exe") ? "" : os_program_suffix());
}

struct strlist programs_on_path(struct arena *a, const char *name) {
    struct strlist dirs = path_list_split(a, os_env("PATH"));
    struct strlist programs = {0};
    for (size_t i = 0; i < dirs.count; i++) {
        const char *path = program_in(a, dirs.items[i], name);
        struct os_stat stat = os_stat(path);
        if (stat.kind == OS_FILE && stat.executable)
            strlist_add_unique(a, &programs, fs_absolute(a, path));
    }
    return programs;
}

const char *first_existing(struct arena *a, const char *dir, const char *const *names) {
    for (; *names; names++) {
        const char *path = path_join(a, dir, *names);
        if (fs_exists(path))
            return path;
    }
    return NULL;
}

bool is_system_dir(const char *dir) {
    static const char *const patterns[] = {
        "/usr/include", "/usr/include/*-linux-gnu", "/usr/lib",         "/usr/lib64", "/lib",
        "/lib64",       "/usr/lib/*-linux-gnu",     "/lib/*-linux-gnu", NULL,
    };
    return path_matches_any(patterns, dir);
}

const char *shared_library_in(struct arena *a, const char *dir, const char *name) {
    if (os_is_windows())
        return fs_is_file(str_printf(a, "%s/%s.lib", dir, name)) ? name : NULL;
    if (fs_is_file(str_printf(a, "%s/lib%s.so", dir, name)))
        return name;
    /* pip's packages have no unversioned link, so the linker needs the file's whole name. */
    struct strlist files = newest_first(a, dir, str_printf(a, "lib%s.so.[0-9]*", name));
    return files.count ? str_printf(a, ":%s", path_base(files.items[0])) : NULL;
}

const char *line_after(struct arena *a, const char *text, const char *prefix) {
    for (const char *line = text; line && *line;) {
        size_t length = strcspn(line, "\n");
        const char *rest = str_after(line, prefix);
        if (rest)
            return str_trim(a, str_slice(a, rest, strcspn(rest, "\n")));
        line += length + (line[length] == '\n');
    }
    return NULL;
}

bool release_from_macros(struct arena *a, const char *header, const char *const *names,
                         struct release *out) {
    struct strlist numbers = {0};
    for (; *names; names++) {
        const char *number = line_after(a, header, str_printf(a, "#define %s ", *names));
        if (!number)
            break;
        strlist_add(a, &numbers, number);
    }
    return release_parse(strlist_join(a, &numbers, "."), out);
}

struct strlist dll_dirs_near(struct arena *a, const struct strlist *library_dirs) {
    struct strlist dirs = {0};
    for (size_t i = 0; i < library_dirs->count; i++) {
        const char *dir = fs_absolute(a, library_dirs->items[i]);
        const char *const *way = str_eq(path_base(dir), "x64")
                                     ? ARGV(".", "../../bin/x64", "../../bin/x86_64", "../../bin")
                                     : ARGV(".", "../bin");
        for (; *way; way++)
            if (fs_is_dir(path_join(a, dir, *way)))
                strlist_add_unique(a, &dirs, path_normalize(a, path_join(a, dir, *way)));
    }
    return dirs;
}
