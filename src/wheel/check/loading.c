/* What a loader would refuse in one binary, and the paths that its build left in it. */
#include "base/path.h"
#include "wheel/check/checker.h"

#include <string.h>

enum { LARGEST_ARM_PAGE = 64 << 10 };

static void check_version_files(struct checker *c, const struct surveyed_binary *binary) {
    const struct binary_facts *facts = &binary->facts;
    struct strlist orphans = {0};
    for (size_t i = 0; i < facts->version_needs.count; i++) {
        const char *library = facts->version_needs.items[i].library;
        if (!strlist_has(&facts->needed, library) &&
            provider_of(c->a, library, 0).kind == PROVIDER_NONE &&
            !map_has(&c->survey.by_library_name, library))
            strlist_add_unique(c->a, &orphans, library);
    }
    if (orphans.count)
        found(c, CODE_LOADER_REFUSES, binary->name,
              "start again from the wheel as it was built, with `warpwheel repair`",
              "it needs symbol versions from %s, which it no longer loads: the library was "
              "renamed in one table and not in the other",
              quote_some(c->a, &orphans, 3));
}

static void check_segments(struct checker *c, const struct surveyed_binary *binary) {
    const struct binary_facts *facts = &binary->facts;
    const char *file = binary->name;
    if (facts->load_fault)
        found(c, CODE_LOADER_REFUSES, file,
              "link it again, and do not strip it after patchelf has edited it", "%s",
              facts->load_fault);
    if (facts->role == BINARY_PROGRAM && str_ends(file, ".so") && facts->python_modules.count)
        found(c, CODE_LOADER_REFUSES, file, "link it with `-shared`, and without `-pie`",
              "it is linked as a program, and the loader opens only libraries");
    if (facts->role == BINARY_LIBRARY && facts->executable_stack && facts->load_align)
        found(c, CODE_EXECUTABLE_STACK, file, "link it with `-Wl,-z,noexecstack`",
              "it asks for an executable stack, so glibc 2.41 and later refuse to open it");
    if (facts->text_relocations)
        found(c, CODE_TEXT_RELOCATIONS, file, "compile all of it with `-fPIC`",
              "its code must be patched as it loads, which musl and SELinux refuse");
    if (str_eq(facts->machine, "aarch64") && facts->load_align &&
        facts->load_align < LARGEST_ARM_PAGE)
        found(c, CODE_SMALL_PAGES, file, "link it with `-Wl,-z,max-page-size=65536`",
              "its segments are aligned to %s, so it will not load where pages are 64 KiB, as on "
              "many Grace systems",
              str_from_size(c->a, facts->load_align));
    if (facts->x86_level > 1)
        found(c, CODE_CPU_LEVEL, file, "compile and link it for plain `-march=x86-64`",
              "it declares that it needs x86-64-v%u, which no wheel tag can say", facts->x86_level);
}

static void check_paths(struct checker *c, const struct surveyed_binary *binary) {
    static const char repair[] = "`warpwheel repair` leaves only paths that start at `$ORIGIN`";
    const struct binary_facts *facts = &binary->facts;
    struct strlist entries = binary_search_path(c->a, facts), leaked = {0};
    for (size_t i = 0; i < entries.count; i++)
        if (!after_origin(entries.items[i]))
            strlist_add_unique(c->a, &leaked, entries.items[i]);
    if (leaked.count)
        found(c, CODE_BUILD_PATH, binary->name, repair,
              "it searches %s, where a user's machine has nothing, or something else",
              quote_some(c->a, &leaked, 3));
    const char *path = facts->runpath ? facts->runpath : facts->rpath;
    if (entries.count && (*path == ':' || str_ends(path, ":") || strstr(path, "::")))
        found(c, CODE_BUILD_PATH, binary->name, repair,
              "its search path has an empty entry, which means the current folder");
    for (size_t i = 0; i < facts->needed.count; i++)
        if (strchr(facts->needed.items[i], '/') && !after_origin(facts->needed.items[i]))
            found(c, CODE_LIBRARY_PATH, binary->name,
                  "give that library a soname (`-Wl,-soname`), or link it with `-L` and `-l`",
                  "it needs `%s` by its path on the machine that built it", facts->needed.items[i]);
    if (facts->interpreter && !str_starts(facts->interpreter, "/lib"))
        found(c, CODE_LIBRARY_PATH, binary->name, "link it with the system's toolchain",
              "its loader is `%s`, a path of the machine that built it", facts->interpreter);
}

/* One finding for the wheel, as one build's flags are the cause. */
static void check_source_paths(struct checker *c) {
    const struct surveyed_binary *first = NULL;
    size_t count = 0;
    for (size_t i = 0; i < c->survey.binaries.count; i++) {
        const struct surveyed_binary *binary = &c->survey.binaries.items[i];
        if (c->survey.members[binary->member].source_path && !count++)
            first = binary;
    }
    if (first)
        found(c, CODE_SOURCE_PATH, first->name,
              "compile with `-ffile-prefix-map=FOLDER=.`; `warpwheel repair --strip` removes those "
              "in debug data",
              "it holds paths of the machine that built it, such as `%s`%s",
              c->survey.members[first->member].source_path, and_so_for_others(c->a, count));
}

void check_loading(struct checker *c) {
    check_source_paths(c);
    for (size_t i = 0; i < c->survey.binaries.count; i++) {
        const struct surveyed_binary *binary = &c->survey.binaries.items[i];
        if (binary->facts.format != BINARY_ELF || !binary_is_for(&binary->facts, &c->platform))
            continue;
        if (!is_optional(c, binary))
            check_segments(c, binary);
        check_version_files(c, binary);
        check_paths(c, binary);
    }
    if (c->platform.format == BINARY_MACH_O && c->survey.binaries.count)
        found(c, CODE_NOT_JUDGED, NULL, "check them with delocate",
              "its Mach-O binaries were not judged");
}
