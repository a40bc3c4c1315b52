/* Runs Ninja in a step's folder, and turns what it prints into warpwheel's own progress lines. */
#include "driver/cmake/internal.h"

#include "base/fs.h"
#include "base/json.h"
#include "base/path.h"
#include "base/report.h"
#include "base/run.h"
#include "driver/cell.h"
#include "driver/failure.h"

#include <stdlib.h>
#include <string.h>

#define NINJA_FILE "warpwheel.ninja"
#define NINJA_LOG ".ninja_log"
/* Starts each status line, and tells it from what the commands print. */
#define STATUS_MARK "@warpwheel@ "

/* Beyond the job limit, which `cc` enforces: these find their cached objects meanwhile. */
enum { EXTRA_EDGES = 2 };

/* Ninja prints an edge when it ends: the status line, then `FAILED:` and the command if it failed,
 * then its output. So an edge is known to have succeeded only at the next line or tick. */
struct reader {
    struct arena *a;
    const struct step_run *run;
    const struct map *object_times;
    struct map *finished;
    struct progress *progress;
    struct strlist failed; /* the descriptions of those edges */
    uint64_t done, total;
    const char *description;
    bool unreported, failing, command_is_next;
    struct strbuf pending;
};

static void report_finished(struct reader *reader) {
    if (!reader->unreported)
        return;
    reader->unreported = false;
    const char *object = strrchr(reader->description, ' ');
    object = object ? path_from_native(reader->a, object + 1) : "";
    map_add(reader->a, reader->finished, object);
    const int64_t *before = map_get(reader->object_times, object);
    if (before && *before == os_stat(step_path(reader->a, reader->run, object)).modified_ns)
        return;
    if (!os_terminal_width(OS_STDERR))
        report_status("CMake", "[%llu/%llu] %s", (unsigned long long)reader->done,
                      (unsigned long long)reader->total, reader->description);
}

static void flush(struct reader *reader) {
    report_finished(reader);
    if (reader->pending.size)
        report_output(strbuf_text(&reader->pending));
    reader->pending = (struct strbuf){0};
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
        strlist_add(reader->a, &reader->failed, reader->description);
        reader->unreported = false;
        reader->failing = reader->command_is_next = true;
    } else if (!is_chatter(line)) {
        take_output(reader, line, strlen(line));
    }
}

static void on_tick(void *context) {
    struct reader *reader = context;
    flush(reader);
    progress_count(reader->progress, reader->done, reader->total);
    progress_update(reader->progress, reader->description ? reader->description : "");
}

/* Under another name, Ninja does not run CMake again. With `restat`, an object that `cc` leaves
 * alone causes no link. */
struct error *ninja_prepare(struct arena *a, const struct step_run *run, bool with_compiles) {
    const char *text = "restat = 1\ninclude build.ninja\n";
    if (!with_compiles) {
        char *whole;
        size_t size;
        TRY(fs_read(a, step_path(a, run, "build.ninja"), &whole, &size));
        text = str_printf(a, "restat = 1\n%s", cmake_edges_without_compiles(a, whole));
    }
    return fs_write_if_changed(a, step_path(a, run, NINJA_FILE), text, strlen(text));
}

struct error *ninja_run(struct arena *a, const struct step_run *run, const struct strlist *tracer,
                        const struct map *object_times, struct map *finished,
                        struct progress *progress) {
    struct cell *cell = run->cell;
    const char *ninja = NULL;
    TRY(tool_find(a, cell, "ninja", &ninja));
    struct reader reader = {a, run, object_times, finished, progress};
    struct os_command command = step_command(a, run, &(struct strlist){0});
    /* A Ninja that is told to end removes the outputs that have changed, whoever changed them. */
    command = (struct os_command){.env = command.env,
                                  .cwd = run->dir,
                                  .lock = cell->lock.is_open ? &cell->lock : NULL,
                                  .output = OS_OUTPUT_MERGE,
                                  .on_line = on_line,
                                  .on_tick = on_tick,
                                  .context = &reader};
    strlist_extend(a, &command.argv, tracer);
    STRLIST_ADD(a, &command.argv, ninja, "-f", NINJA_FILE, "-j",
                str_printf(a, "%u", cell->jobs + EXTRA_EDGES), "--");
    strlist_extend(a, &command.argv, &run->step->targets);
    strlist_add(a, &command.env, "NINJA_STATUS=" STATUS_MARK "%f %t ");

    struct os_result result = {0};
    struct error *err = os_run(a, &command, &result);
    flush(&reader);
    progress_end(progress, !err && !result.status);
    if (err || !result.status)
        return err;
    if (!reader.failed.count)
        return error_new(a, "Ninja stopped with status %d in `%s`", result.status, run->dir);
    return failure_explain(
        a, cell, error_new(a, "Ninja failed at: %s", strlist_join(a, &reader.failed, "; ")),
        strbuf_text(&result.out), step_path(a, run, "failure.log"));
}

static const char *logged_output(struct arena *a, const char *line) {
    enum { LOG_OUTPUT = 3 };
    struct strlist fields = str_split(a, line, "\t");
    return fields.count > LOG_OUTPUT ? path_normalize(a, fields.items[LOG_OUTPUT]) : "";
}

const char *ninja_find_made(struct arena *a, const struct step_run *run,
                            const struct map *outputs) {
    const char *log = outputs->count ? fs_try_read(a, step_path(a, run, NINJA_LOG)) : NULL;
    struct strlist lines = str_lines(a, log ? log : "");
    for (size_t i = 0; i < lines.count; i++)
        if (map_has(outputs, logged_output(a, lines.items[i])))
            return logged_output(a, lines.items[i]);
    return NULL;
}

/* An edge that Ninja's log lacks is run. Removing its output would do the same, but that may be a
 * file of the user's which this build does not ask for. */
struct error *ninja_forget(struct arena *a, const struct step_run *run, const struct map *stale) {
    const char *path = step_path(a, run, NINJA_LOG);
    const char *log = stale->count ? fs_try_read(a, path) : NULL;
    struct strlist lines = str_lines(a, log ? log : "");
    struct strbuf kept = {0};
    struct map dropped = {0};
    for (size_t i = 0; i < lines.count; i++) {
        const char *output = logged_output(a, lines.items[i]);
        if (!map_has(stale, output))
            strbuf_addf(a, &kept, "%s\n", lines.items[i]);
        else if (map_add(a, &dropped, output) && map_get(stale, output))
            report_detail("%s", (const char *)map_get(stale, output));
    }
    return dropped.count ? fs_write(a, path, kept.data, kept.size) : NULL;
}

/* Writes a line for each output and one for its command, which hold until the step is configured
 * afresh. */
static struct error *list_commands(struct arena *a, const struct step_run *run, const char *path) {
    const char *ninja = NULL, *json = NULL;
    TRY(tool_find(a, run->cell, "ninja", &ninja));
    TRY(run_argv(a, ARGV(ninja, "-C", run->dir, "-t", "compdb"), &json));
    json_t *entries = json_loads(json, 0, NULL);
    struct strbuf text = {0};
    for (size_t i = 0; i < json_array_size(entries); i++) {
        const json_t *entry = json_array_get(entries, i);
        const char *output = json_string_value(json_object_get(entry, "output"));
        const char *command = json_string_value(json_object_get(entry, "command"));
        if (output && command && *command)
            strbuf_addf(a, &text, "%s\n%s\n", path_normalize(a, output), command);
    }
    json_decref(entries);
    return fs_write_text(a, path, strbuf_text(&text));
}

struct error *ninja_commands(struct arena *a, const struct step_run *run, struct map *commands) {
    const char *path = step_path(a, run, "warpwheel-commands");
    if (!fs_exists(path))
        TRY(list_commands(a, run, path));
    const char *text = fs_try_read(a, path);
    struct strlist lines = str_split(a, text ? text : "", "\n");
    for (size_t i = 0; i + 1 < lines.count; i += 2)
        map_put(a, commands, lines.items[i], (void *)lines.items[i + 1]);
    return NULL;
}
