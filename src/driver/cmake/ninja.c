#include "driver/cmake/ninja.h"

#include "base/fs.h"
#include "base/path.h"
#include "base/report.h"
#include "driver/tools.h"

#include <stdlib.h>
#include <string.h>

/* Starts each status line, and tells it from what the commands print. */
#define STATUS_MARK "@warpwheel@ "

/* Beyond the job limit, which `cc` enforces: these find their cached objects meanwhile. */
enum { EXTRA_EDGES = 2 };

/* Ninja prints an edge when it ends: the status line, then `FAILED:` and the command if it failed,
 * then its output. So an edge is known to have succeeded only at the next line or tick. */
struct reader {
    struct arena *a;
    const struct ninja_job *job;
    struct ninja_outcome *outcome;
    uint64_t done, total;
    const char *description;
    bool unreported, failing, command_is_next;
    struct strbuf pending;
};

static void report_finished(struct reader *reader) {
    if (!reader->unreported)
        return;
    reader->unreported = false;
    reader->job->on_finished(reader->job->context, reader->description, reader->done,
                             reader->total);
}

static void flush(struct reader *reader) {
    report_finished(reader);
    if (reader->pending.size)
        report_output(strbuf_text(&reader->pending));
    reader->pending = (struct strbuf){0};
}

static void draw(const struct reader *reader) {
    const struct ninja_job *job = reader->job;
    const char *now = job->running_now ? job->running_now(job->context) : reader->description;
    report_progress("Compiling", reader->done, reader->total, now ? now : "");
}

static void take_status(struct reader *reader, const char *status) {
    flush(reader);
    char *rest = NULL;
    reader->done = strtoull(status, &rest, 10);
    reader->total = strtoull(rest, &rest, 10);
    reader->description = str_trim(reader->a, rest);
    reader->unreported = true;
    reader->failing = false;
}

static void take_output(struct reader *reader, const char *text, size_t length) {
    strbuf_add_bytes(reader->a, &reader->pending, text, length);
    strbuf_add_char(reader->a, &reader->pending, '\n');
    if (reader->failing)
        strbuf_addf(reader->a, &reader->outcome->output, "%.*s\n", (int)length, text);
}

static bool is_chatter(const char *line) {
    return str_starts(line, "ninja: no work to do") ||
           str_starts(line, "ninja: build stopped: subcommand failed");
}

static void on_line(void *context, const char *line) {
    struct reader *reader = context;
    const char *mark = strstr(line, STATUS_MARK);
    if (reader->command_is_next) {
        reader->command_is_next = false;
        report_detail("the command that failed: %s", line);
    } else if (mark) {
        if (mark != line)
            take_output(reader, line, (size_t)(mark - line));
        take_status(reader, mark + strlen(STATUS_MARK));
    } else if (reader->description && !reader->failing && str_starts(line, "FAILED: ")) {
        strlist_add(reader->a, &reader->outcome->failed, reader->description);
        reader->unreported = false;
        reader->failing = reader->command_is_next = true;
    } else if (!is_chatter(line)) {
        take_output(reader, line, strlen(line));
    }
}

static void on_tick(void *context) {
    flush(context);
    draw(context);
}

struct error *ninja_run(struct arena *a, struct cell *cell, const struct ninja_job *job,
                        struct ninja_outcome *outcome) {
    const char *ninja = NULL;
    TRY(tool_find(a, cell, "ninja", &ninja));
    struct reader reader = {.a = a, .job = job, .outcome = outcome, .total = job->edge_count};
    /* A Ninja that is told to end removes the outputs that have changed, whoever changed them. */
    struct os_command command = {.cwd = job->dir,
                                 .lock = cell->lock.is_open ? &cell->lock : NULL,
                                 .output = OS_OUTPUT_MERGE,
                                 .on_line = on_line,
                                 .on_tick = on_tick,
                                 .context = &reader};
    STRLIST_ADD(a, &command.argv, ninja, "-f", job->file ? job->file : "build.ninja", "-j",
                str_printf(a, "%u", cell->jobs + EXTRA_EDGES), "--");
    strlist_extend(a, &command.argv, &job->targets);
    strlist_extend(a, &command.env, &cell->env);
    strlist_extend(a, &command.env, &job->env);
    strlist_add(a, &command.env, "NINJA_STATUS=" STATUS_MARK "%f %t ");

    struct os_result result = {0};
    struct error *err = os_run(a, &command, &result);
    flush(&reader);
    report_progress_end();
    if (!err && result.status != 0 && outcome->failed.count == 0)
        return error_new(a, "Ninja stopped with status %d in `%s`", result.status, job->dir);
    return err;
}

static const char *stamps_path(struct arena *a, const char *dir) {
    return path_join(a, dir, "warpwheel-stamps");
}

static struct map remembered_stamps(struct arena *a, const char *dir) {
    const char *text = fs_try_read(a, stamps_path(a, dir));
    struct strlist lines = str_lines(a, text ? text : "");
    struct map remembered = {0};
    for (size_t i = 0; i < lines.count; i++)
        map_add(a, &remembered, lines.items[i]);
    return remembered;
}

static const char *stamp_line(struct arena *a, const struct map_entry *stamp) {
    return str_printf(a, "%s %s", (const char *)stamp->value, stamp->key);
}

/* An edge that Ninja's log lacks is run. Removing its output would do the same, but that may be a
 * file of the user's which this build does not ask for. */
struct error *ninja_forget_changed(struct arena *a, const char *dir, const struct map *stamps) {
    enum { LOG_OUTPUT = 3 };
    struct map remembered = remembered_stamps(a, dir), changed = {0};
    for (size_t i = 0; i < stamps->count; i++)
        if (!stamps->items[i].value || !map_has(&remembered, stamp_line(a, &stamps->items[i])))
            map_add(a, &changed, path_normalize(a, stamps->items[i].key));
    const char *path = path_join(a, dir, ".ninja_log"), *log = fs_try_read(a, path);
    if (!log || !changed.count)
        return NULL;
    struct strlist lines = str_lines(a, log);
    struct strbuf kept = {0};
    for (size_t i = 0; i < lines.count; i++) {
        struct strlist fields = str_split(a, lines.items[i], "\t");
        if (fields.count <= LOG_OUTPUT ||
            !map_has(&changed, path_normalize(a, fields.items[LOG_OUTPUT])))
            strbuf_addf(a, &kept, "%s\n", lines.items[i]);
    }
    return fs_write(a, path, kept.data, kept.size);
}

struct error *ninja_remember(struct arena *a, const char *dir, const struct map *stamps) {
    struct map remembered = remembered_stamps(a, dir);
    struct strbuf text = {0};
    for (size_t i = 0; i < stamps->count; i++) {
        if (!stamps->items[i].value)
            continue;
        const char *line = stamp_line(a, &stamps->items[i]);
        const char *output = path_join(a, dir, stamps->items[i].key);
        /* A power cut may keep a file's size and times, and lose its bytes. */
        if (!map_has(&remembered, line) && fs_is_file(output))
            TRY(os_flush_path(a, output));
        strbuf_addf(a, &text, "%s\n", line);
    }
    return fs_write_if_changed(a, stamps_path(a, dir), text.data, text.size);
}
