#include "toolchain/loaded.h"

#include "base/fs.h"
#include "base/path.h"
#include "base/run.h"
#include "format/elf.h"
#include "toolchain/probe.h"

#include <string.h>

static bool is_runtime(const char *name) {
    return path_matches_any(ARGV("ld-*", "libc.*", "libm.so*", "libdl.so*", "librt.so*",
                                 "libpthread.so*", "libutil.so*", "libgcc_s.so*", "libstdc++.so*"),
                            path_base(name));
}

/* Leaves `out` empty unless the program has a loader. */
static void read_dynamic(struct arena *a, const char *program, struct elf_dynamic *out) {
    struct source *source = NULL;
    struct elf elf;
    const struct elf_exports *exports;
    if (failed(source_open(a, program, &source)) || failed(elf_open(a, source, &elf)) ||
        failed(elf_open_exports(a, &elf, out, &exports)) || !out->interpreter)
        *out = (struct elf_dynamic){0};
    source_close(source);
}

/* A library that is put into one of these may hide the one that was found. */
static void watch_folders(struct arena *a, const char *list, const char *program,
                          struct probe *probe) {
    struct strlist dirs = path_list_split(a, list);
    for (size_t i = 0; i < dirs.count; i++) {
        const char *dir = str_replace(a, dirs.items[i], "${ORIGIN}", "$ORIGIN");
        strlist_add(a, &probe->watched, str_replace(a, dir, "$ORIGIN", path_dir(a, program)));
    }
}

/* The loader's lines are `NAME => PATH (ADDRESS)`. If it fails, so will the tool. */
static const char *ask_loader(struct arena *a, const char *program, const char *library_path,
                              enum watch_kind kind, const struct elf_dynamic *dynamic,
                              struct probe *probe) {
    struct os_command command = {0};
    struct strbuf words = {0};
    const char *listing;
    STRLIST_ADD(a, &command.argv, dynamic->interpreter, "--list", program);
    STRLIST_ADD(a, &command.env, "LD_PRELOAD",
                str_printf(a, "LD_LIBRARY_PATH=%s", library_path ? library_path : ""));
    if (failed(run_capture(a, &command, &listing)))
        return NULL;
    struct strlist lines = str_lines(a, listing);
    for (size_t i = 0; i < lines.count; i++) {
        const char *line = lines.items[i], *arrow = strstr(line, " => "), *end = strrchr(line, ' ');
        if (!arrow || end < arrow + strlen(" => "))
            continue;
        arrow += strlen(" => ");
        const char *path = str_slice(a, arrow, (size_t)(end - arrow));
        if (is_runtime(path))
            continue;
        strlist_add(a, &probe->watched, path);
        strbuf_addf(a, &words, " %s:%s", path_base(path), watch_state(a, kind, path));
    }
    strlist_add(a, &probe->watched, "/etc/ld.so.cache");
    watch_folders(a, library_path, program, probe);
    watch_folders(a, dynamic->runpath ? dynamic->runpath : dynamic->rpath, program, probe);
    return strbuf_text(&words);
}

const char *loaded_libraries(struct arena *a, const char *program, const char *library_path,
                             enum watch_kind kind) {
    struct probe probe = {0};
    const char *real = os_is_windows() || !program ? NULL : os_real_path(a, program);
    if (!real)
        return "";
    STRLIST_ADD(a, &probe.key, str_printf(a, "loaded libraries %c", kind), real, library_path);
    const char *words = probe_recall(a, &probe);
    if (words)
        return words;
    struct elf_dynamic dynamic = {0};
    bool needs_any = false;
    read_dynamic(a, real, &dynamic);
    for (size_t i = 0; i < dynamic.needed.count; i++)
        needs_any |= !is_runtime(dynamic.needed.items[i]);
    strlist_add(a, &probe.watched, real);
    words = needs_any ? ask_loader(a, real, library_path, kind, &dynamic, &probe) : "";
    if (words)
        probe_store(a, &probe, words);
    return words ? words : " missing";
}
