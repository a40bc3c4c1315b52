#include "driver/trace.h"

#include "base/fs.h"
#include "base/os/trace.h"
#include "base/path.h"
#include "base/run.h"
#include "engine/memo.h"

#include <string.h>

struct strlist trace_command(struct arena *a, const struct trace_settings *settings,
                             const struct strlist *argv) {
    struct strlist command = {0};
    STRLIST_ADD(a, &command, os_own_path(a), "trace", "--memo", settings->memo,
                settings->only_children ? "--only-children" : NULL);
    if (settings->commands)
        STRLIST_ADD(a, &command, "--commands", settings->commands);
    for (size_t i = 0; i < settings->ignored_dirs.count; i++)
        STRLIST_ADD(a, &command, "--ignore", settings->ignored_dirs.items[i]);
    strlist_add(a, &command, "--");
    strlist_extend(a, &command, argv);
    return command;
}

const char *trace_memo_path(struct arena *a, const char *dir, const char *command) {
    struct digest name = hash_bytes(command, strlen(command));
    return str_printf(a, "%s/%.32s.trace", dir, digest_hex(a, &name));
}

const char *trace_why_stale(struct arena *a, const char *memo_path) {
    struct memo memo = memo_begin();
    return fs_exists(memo_path) ? memo_recall(a, &memo, memo_path) : "what it reads is not known";
}

/* What the processes of one memo used. */
struct usage {
    const char *memo_path;
    int64_t started_ns;
    struct map read, listed, written;
    bool is_unknown;
};

struct tracing {
    struct arena *a;
    const struct trace_settings *settings;
    const char *own_path;
    struct strlist commands;
    struct map usages; /* by the memo's path */
};

static struct usage *usage_for(struct tracing *tracing, const char *memo_path) {
    if (!map_has(&tracing->usages, memo_path)) {
        struct usage usage = {memo_path, os_now_ns()};
        os_remove(memo_path);
        map_put(tracing->a, &tracing->usages, memo_path,
                arena_copy(tracing->a, &usage, sizeof usage));
    }
    return map_get(&tracing->usages, memo_path);
}

/* A link's line holds the commands that come before and after it, and the longest stands for all.
 */
static struct usage *usage_of_line(struct tracing *tracing, const char *line) {
    const char *longest = "";
    for (size_t i = 0; i < tracing->commands.count; i++) {
        const char *command = tracing->commands.items[i];
        bool is_in_line = str_ends(line, command);
        for (const char *at = line; !is_in_line && (at = strstr(at, command)); at++)
            is_in_line = str_starts(at + strlen(command), " && ");
        if (is_in_line && strlen(command) > strlen(longest))
            longest = command;
    }
    return *longest
               ? usage_for(tracing, trace_memo_path(tracing->a, tracing->settings->memo, longest))
               : NULL;
}

/* warpwheel notes the reads of compiles by itself. CMake's probes and downloads run in these
 * folders. */
static void *on_start(void *context, void *tag, const struct os_start *start) {
    struct tracing *tracing = context;
    if (!tracing->settings->only_children)
        return tag ? tag : usage_of_line(tracing, start->last_word);
    if (str_eq(start->program, tracing->own_path) ||
        path_matches_any(ARGV("/**/CMakeFiles/**", "/**/_deps/*-subbuild/**"), start->cwd))
        return NULL;
    return usage_for(tracing, tracing->settings->memo);
}

static void on_access(void *context, void *tag, enum os_access access, const char *path) {
    struct tracing *tracing = context;
    struct usage *usage = tag;
    struct map *paths = access == OS_ACCESS_READ   ? &usage->read
                        : access == OS_ACCESS_LIST ? &usage->listed
                                                   : &usage->written;
    if (access == OS_ACCESS_UNKNOWN)
        usage->is_unknown = true;
    else if (!map_has(paths, path))
        map_add(tracing->a, paths, str_dup(tracing->a, path));
}

/* The kernel's files change all the time. */
static bool counts(const struct tracing *tracing, const char *path) {
    const struct strlist *ignored = &tracing->settings->ignored_dirs;
    path = path_normalize(tracing->a, path);
    for (size_t i = 0; i < ignored->count; i++)
        if (path_below(path, ignored->items[i]))
            return false;
    return path_below(path, "/dev/shm") ||
           !path_matches_any(ARGV("/proc/**", "/sys/**", "/dev/**"), path);
}

/* A file that was only asked about counts whole, since make and its like go by its time. One that
 * the program wrote too counts as it was left. */
static void watch_read(struct arena *a, const struct usage *usage, const struct map *written,
                       const char *path, struct memo *memo) {
    enum { LARGE_FILE = 16 << 20 };
    struct os_stat stat = os_stat(path);
    if (stat.kind == OS_FILE && stat.changed_ns >= usage->started_ns &&
        !map_has(written, os_real_path(a, path)))
        memo->doubt = "a file changed while it ran";
    memo_watch(a, memo,
               stat.size > LARGE_FILE && stat.kind == OS_FILE ? WATCH_IDENTITY : WATCH_FILE, path);
}

static void write_memo(const struct tracing *tracing, const struct usage *usage) {
    struct arena *a = tracing->a;
    struct memo memo = memo_begin();
    struct map written = {0};
    for (size_t i = 0; i < usage->written.count; i++) {
        const char *real = os_real_path(a, usage->written.items[i].key);
        if (real)
            map_add(a, &written, real);
    }
    for (size_t i = 0; i < usage->read.count; i++)
        if (counts(tracing, usage->read.items[i].key))
            watch_read(a, usage, &written, usage->read.items[i].key, &memo);
    for (size_t i = 0; i < usage->listed.count; i++)
        if (counts(tracing, usage->listed.items[i].key))
            memo_watch(a, &memo, WATCH_LISTING, usage->listed.items[i].key);
    /* An empty file vouches for nothing, and yet shows that the program could be traced. */
    if (memo.doubt)
        (void)fs_write_text(a, usage->memo_path, "");
    else
        memo_write(a, &memo, usage->memo_path);
}

struct error *trace_run(struct arena *a, const struct trace_settings *settings,
                        const struct strlist *argv, int *status) {
    struct tracing tracing = {a, settings, os_own_path(a)};
    struct os_tracer tracer = {.on_start = on_start, .on_access = on_access, .context = &tracing};
    if (settings->commands) {
        char *text;
        TRY(fs_read(a, settings->commands, &text, NULL));
        tracing.commands = str_split(a, text, "\n");
    } else {
        struct usage *usage = usage_for(&tracing, settings->memo);
        tracer.first_tag = settings->only_children ? NULL : usage;
    }
    TRY(os_trace(a, argv, &tracer, status));
    for (size_t i = 0; i < tracing.usages.count; i++) {
        const struct usage *usage = tracing.usages.items[i].value;
        if (!usage->is_unknown)
            write_memo(&tracing, usage);
    }
    return NULL;
}
