#include "compile/launcher/launcher.h"

#include "base/fs.h"
#include "base/path.h"
#include "base/report.h"
#include "base/run.h"
#include "project/settings.h"

#include <inttypes.h>
#include <jansson.h>
#include <string.h>

enum { MOST_FAULTS = 3, PATIENCE_SECONDS = 15 };

enum counter { HITS, MISSES, DISTRIBUTED, UNCACHEABLE, ERRORS, COUNTER_COUNT };

struct launcher_counters {
    uint64_t values[COUNTER_COUNT];
    const char *store; /* "redis", "Local disk"; NULL if it does not say */
};

static const struct counter_source {
    const char *sccache[5], *ccache[5];
} sources[COUNTER_COUNT] = {
    [HITS] = {{"cache_hits"}, {"direct_cache_hit", "preprocessed_cache_hit"}},
    [MISSES] = {{"cache_misses"}, {"cache_miss"}},
    [DISTRIBUTED] = {{"dist_compiles"}},
    [UNCACHEABLE] = {{"requests_not_cacheable"},
                     {"unsupported_compiler_option", "unsupported_code_directive"}},
    [ERRORS] = {{"cache_read_errors", "cache_write_errors", "cache_timeouts", "dist_errors"},
                {"remote_storage_error", "remote_storage_timeout", "internal_error"}},
};

const char *launcher_find(struct arena *a, const char *name, const char *dir) {
    const char *path = dir ? os_find_program(a, name, dir) : NULL;
    path = path ? path : os_find_program(a, name, path_dir(a, os_own_path(a)));
    path = path ? path : fs_which(a, name);
    return path ? fs_absolute(a, path) : NULL;
}

struct error *launcher_choose(struct arena *a, struct session *session, const char *wanted,
                              const char *dir) {
    session->launcher = NULL;
    if (wanted)
        TRY(setting_check_launcher(a, &wanted));
    if (!wanted || str_eq(wanted, "none") || session->no_cache || session->verify)
        return NULL;
    if (os_is_windows()) {
        report_note("on Windows, compiles do not go through `%s`", wanted);
        return NULL;
    }
    session->launcher = launcher_find(a, wanted, dir);
    if (!session->launcher)
        report_warning("the launcher `%s` is not installed, so the compilers run without it; "
                       "install it, or set `launcher` to `none`",
                       wanted);
    return NULL;
}

bool launcher_is_ccache(struct arena *a, const struct session *session) {
    return str_eq(path_stem(a, session->launcher), "ccache");
}

/* A number, or an object of numbers that may lie in `counts`. */
static uint64_t json_total(json_t *value) {
    json_t *counts = json_object_get(value, "counts"), *item;
    const char *key;
    uint64_t total = (uint64_t)json_integer_value(value);
    json_object_foreach(counts ? counts : value, key, item) total +=
        (uint64_t)json_integer_value(item);
    return total;
}

static bool read_sccache(struct arena *a, const char *text, struct launcher_counters *out) {
    json_t *reply = json_loads(text, 0, NULL), *stats = json_object_get(reply, "stats");
    for (enum counter counter = 0; counter < COUNTER_COUNT; counter++)
        for (const char *const *name = sources[counter].sccache; *name; name++)
            out->values[counter] += json_total(json_object_get(stats, *name));
    /* The rest of the text is the remote cache's URL, which must stay out of logs. */
    const char *location = json_string_value(json_object_get(reply, "cache_location"));
    out->store = location ? str_slice(a, location, strcspn(location, ",:")) : NULL;
    bool is_read = stats != NULL;
    json_decref(reply);
    return is_read;
}

static bool read_ccache(struct arena *a, const char *text, struct launcher_counters *out) {
    struct strlist words = str_split(a, text, "\t\n");
    uint64_t value;
    for (size_t i = 0; i + 1 < words.count; i += 2)
        for (enum counter counter = 0; counter < COUNTER_COUNT; counter++)
            if (str_in(words.items[i], sources[counter].ccache) &&
                str_to_u64(words.items[i + 1], &value))
                out->values[counter] += value;
    return words.count > 0;
}

/* NULL if the launcher gives no statistics. */
static const struct launcher_counters *read_counters(struct arena *a,
                                                     const struct session *session) {
    struct launcher_counters *counters = ARENA_NEW(a, struct launcher_counters);
    struct os_command command = {.timeout_seconds = PATIENCE_SECONDS};
    bool is_ccache = launcher_is_ccache(a, session);
    const char *text;
    strlist_add(a, &command.argv, session->launcher);
    strlist_add_array(a, &command.argv,
                      is_ccache ? ARGV("--print-stats")
                                : ARGV("--show-stats", "--stats-format=json"));
    if (failed(run_capture(a, &command, &text)))
        return NULL;
    return (is_ccache ? read_ccache : read_sccache)(a, text, counters) ? counters : NULL;
}

/* Compiles that find no sccache server at the same moment would each start one, and all but the
 * last would be left without a socket, and out of the statistics. `--dist-status` starts one only
 * if none runs, whereas `--start-server` takes over a running one's socket. */
void launcher_start_server(struct arena *a, const struct session *session) {
    struct os_command command = {.timeout_seconds = PATIENCE_SECONDS};
    const char *status;
    if (!session->launcher || launcher_is_ccache(a, session))
        return;
    strlist_add_array(a, &command.argv, ARGV(session->launcher, "--dist-status"));
    run_capture(a, &command, &status); /* the first compile reports a launcher that fails */
}

static void start_launcher(struct arena *a, struct session *session) {
    launcher_start_server(a, session);
    session->launcher_start = session->launcher ? read_counters(a, session) : NULL;
}

static const char *faults_path(struct arena *a, const struct session *session) {
    return path_join(a, session->dir, "launcher-faults");
}

static struct strlist read_faults(struct arena *a, const struct session *session) {
    const char *text = session->dir ? fs_try_read(a, faults_path(a, session)) : NULL;
    return str_split(a, text ? text : "", "\n");
}

void launcher_begin(struct arena *a, struct session *session, struct strlist *env) {
    strlist_addf(a, env, LAUNCHER_VARIABLE "=%s", session->launcher ? session->launcher : "none");
    os_remove(faults_path(a, session));
    start_launcher(a, session);
}

void launcher_watch(struct arena *a, struct session *session, const char *wanted) {
    if (wanted && !str_eq(wanted, "none") && succeeded(setting_check_launcher(a, &wanted)))
        session->launcher = launcher_find(a, wanted, NULL);
    start_launcher(a, session);
}

/* The URL of a remote cache may hold a password, so the line is cut before any URL. */
static const char *first_line(struct arena *a, const char *words) {
    enum { MOST_BYTES = 300 };
    const char *address = strstr(words, "://");
    size_t length = strcspn(words, "\r\n");
    if (address && (size_t)(address - words) < length)
        length = (size_t)(address - words);
    return length ? str_slice(a, words, length < MOST_BYTES ? length : MOST_BYTES)
                  : "it gave no reason";
}

void launcher_note_fault(struct arena *a, const struct session *session, const char *words) {
    const char *line = str_printf(a, "%s\n", first_line(a, words));
    if (session->dir) /* a lost line only shortens the summary */
        (void)fs_append(a, faults_path(a, session), line, strlen(line));
    else
        report_warning("`%s` failed, so the compiler ran without it: %s",
                       path_base(session->launcher), str_trim(a, line));
}

bool launcher_is_given_up(struct arena *a, const struct session *session) {
    return read_faults(a, session).count >= MOST_FAULTS;
}

static void report_counters(struct arena *a, const struct session *session) {
    static const char *const names[COUNTER_COUNT][2] = {{"hit", "hits"},
                                                        {"miss", "misses"},
                                                        {"distributed", "distributed"},
                                                        {"not cacheable", "not cacheable"},
                                                        {"error", "errors"}};
    const struct launcher_counters *start = session->launcher_start,
                                   *end = start ? read_counters(a, session) : NULL;
    struct strlist parts = {0};
    uint64_t total = 0;
    for (enum counter counter = 0; end && counter < COUNTER_COUNT; counter++) {
        uint64_t count = end->values[counter];
        if (count >= start->values[counter]) /* else the counters were zeroed meanwhile */
            count -= start->values[counter];
        total += count;
        if (count || counter <= MISSES)
            strlist_addf(a, &parts, "%" PRIu64 " %s", count, names[counter][count != 1]);
    }
    if (total)
        report_status("Launcher", "%s%s: %s", path_base(session->launcher),
                      end->store ? str_printf(a, " (%s)", end->store) : "",
                      strlist_join(a, &parts, ", "));
}

void launcher_report(struct arena *a, const struct session *session) {
    if (!session->launcher)
        return;
    report_counters(a, session);
    struct strlist faults = read_faults(a, session);
    if (faults.count)
        report_warning("`%s` failed, so %s ran without it: %s", path_base(session->launcher),
                       faults.count >= MOST_FAULTS
                           ? "the rest of the build"
                           : str_printf(a, "%zu step%s", faults.count, str_plural(faults.count)),
                       faults.items[0]);
}
