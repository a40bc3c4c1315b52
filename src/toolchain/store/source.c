#include "toolchain/store/source.h"

#include "base/fs.h"
#include "base/path.h"
#include "base/report.h"

#include <string.h>

struct error *tree_merge(struct arena *a, const char *from, const char *to) {
    enum os_kind source = os_stat_link(from).kind, target = os_stat_link(to).kind;
    if (source == OS_ABSENT)
        return NULL;
    if (target == OS_ABSENT) {
        TRY(fs_make_dirs(a, path_dir(a, to)));
        return os_rename(a, from, to);
    }
    if (source != OS_DIR || target != OS_DIR)
        return NULL;
    struct strlist names = {0};
    TRY(os_list_dir(a, from, &names));
    for (size_t i = 0; i < names.count; i++)
        TRY(tree_merge(a, path_join(a, from, names.items[i]), path_join(a, to, names.items[i])));
    return NULL;
}

const char *fetch_url(struct arena *a, const struct fetch *fetch, const char *base,
                      const char *name) {
    if (fetch->mirror)
        base = fetch->mirror;
    return str_printf(a, "%s%s%s%s", path_is_absolute(base) ? "file://" : "",
                      path_is_absolute(base) ? str_replace(a, base, " ", "%20") : base,
                      str_ends(base, "/") ? "" : "/", name);
}

struct error *fetch_archives(struct arena *a, struct fetch *fetch) {
    uint64_t total = 0;
    size_t count = fetch->downloads.count;
    for (size_t i = 0; i < count; i++) {
        struct download *download = &fetch->downloads.items[i];
        download->path = path_join(a, fetch->download_dir, download->path);
        download->unpack_dir = str_printf(a, "%s/%zu", fetch->scratch_dir, i);
        total += download->size;
    }
    if (total)
        report_status("Downloading", "%zu archive%s, %s", count, str_plural(count),
                      str_from_size(a, total));
    TRY(download_and_unpack(a, &fetch->downloads));
    for (size_t i = 0; i < count; i++)
        TRY(tree_merge(a, fetch->downloads.items[i].unpack_dir, fetch->stage_dir));
    return NULL;
}

static void show_client_line(void *context, const char *line) {
    (void)context;
    line += strspn(line, " ");
    if (*line)
        report_progress("Fetching", 0, 0, line);
}

/* A client says what went wrong at the end of all that it prints. */
static const char *last_words(struct arena *a, const char *output) {
    enum { LINES = 6 };
    struct strlist lines = str_split(a, output, "\r\n"), tail = {0};
    for (size_t i = lines.count > LINES ? lines.count - LINES : 0; i < lines.count; i++)
        strlist_add(a, &tail, lines.items[i]);
    return strlist_join(a, &tail, "\n");
}

struct error *fetch_run_client(struct arena *a, struct os_command *command, const char **output) {
    struct os_result result = {0};
    if (!output)
        command->on_line = show_client_line;
    struct error *err = os_run(a, command, &result);
    report_progress_end();
    TRY(err);
    const char *out = strbuf_text(&result.out), *name = path_base(command->argv.items[0]);
    if (result.timed_out)
        return error_new(a, "`%s` had no answer after %.0f seconds", name,
                         command->timeout_seconds);
    if (output)
        *output = out;
    if (result.status == 0)
        return NULL;
    return error_new(a, "`%s` failed: %s", name,
                     last_words(a, result.err.size ? strbuf_text(&result.err) : out));
}
