/* Downloading archives and running package clients, for the store's sources. */
#include "toolchain/store/source.h"

#include "base/fs.h"
#include "base/hash.h"
#include "base/path.h"
#include "base/report.h"
#include "format/extract.h"

#include <stdlib.h>
#include <string.h>

enum { PARALLEL_DOWNLOADS = 4, ATTEMPTS = 4 };
static const double first_pause_seconds = 0.25;

enum outcome {
    FETCHED,
    ABSENT,
    REFUSED,     /* asking again will not help */
    BUSY,        /* the server asks us to come back */
    UNREACHABLE, /* nothing answers */
    CUT,
    CANNOT_RESUME,
    CANNOT_WRITE,
};

struct transfer {
    enum outcome outcome;
    const char *body, *reason;
};

const char *url_for_display(struct arena *a, const char *url) {
    const char *scheme_end = strstr(url, "://");
    if (!scheme_end)
        return url;
    const char *authority = scheme_end + 3, *host = authority;
    for (const char *c = authority; *c && *c != '/'; c++)
        if (*c == '@')
            host = c + 1;
    return str_printf(a, "%.*s%s", (int)(authority - url), url, host);
}

/* The numbers are curl's documented exit codes. */
static enum outcome classify(int exit_code, long http_status) {
    switch (exit_code) {
    case 0:
        return FETCHED;
    case 5:
    case 6:
    case 7:
        return UNREACHABLE;
    case 28:
    case 56:
        return http_status ? CUT : UNREACHABLE;
    case 16:
    case 18:
    case 52:
    case 55:
    case 92:
        return CUT;
    case 23:
        return CANNOT_WRITE;
    case 33:
    case 36:
        return CANNOT_RESUME;
    case 37:
        return ABSENT;
    case 22:
        /* PyTorch's object store answers 403 for a name that it does not have. */
        if (http_status == 403 || http_status == 404 || http_status == 410)
            return ABSENT;
        return http_status == 408 || http_status == 429 || http_status >= 500 ? BUSY : REFUSED;
    default:
        return REFUSED;
    }
}

static struct os_command curl_command(struct arena *a, const char *url, const char *stall_seconds) {
    struct os_command command = {0};
    STRLIST_ADD(a, &command.argv, "curl", "--silent", "--show-error", "--fail", "--location",
                "--globoff", "--proto", "=http,https,file", "--proto-redir",
                str_starts(url, "https:") ? "=https" : "=http,https", "--connect-timeout", "5",
                "--speed-limit", "1", "--speed-time", stall_seconds, "--write-out",
                "\n%{http_code}", "--url", url);
    return command;
}

static struct error *run_curl(struct arena *a, const struct os_command *command,
                              struct transfer *out) {
    struct os_result result = {0};
    TRY(error_hint(a, os_run(a, command, &result), "install `curl`, which does the downloads"));
    const char *text = strbuf_text(&result.out), *last_line = strrchr(text, '\n');
    long http_status = last_line ? strtol(last_line + 1, NULL, 10) : 0;
    out->body = str_slice(a, text, last_line ? (size_t)(last_line - text) : 0);
    out->outcome = classify(result.status, http_status);
    out->reason = result.status == 22 ? str_printf(a, "HTTP %ld", http_status)
                                      : str_trim(a, strbuf_text(&result.err));
    if (out->outcome == REFUSED && http_status == 416)
        out->outcome = CANNOT_RESUME;
    return NULL;
}

static struct error *transfer_error(struct arena *a, const char *url,
                                    const struct transfer *transfer) {
    static const char *const messages[] = {
        [ABSENT] = "the server does not have",
        [REFUSED] = "cannot download",
        [BUSY] = "the server kept failing to send",
        [UNREACHABLE] = "cannot reach",
        [CUT] = "the connection was cut again and again while downloading",
        [CANNOT_RESUME] = "the server cannot resume",
        [CANNOT_WRITE] = "cannot save",
    };
    return error_new(a, "%s `%s` (%s)", messages[transfer->outcome], url_for_display(a, url),
                     transfer->reason);
}

static void pause_before_retry(unsigned failures) {
    os_sleep(first_pause_seconds * (double)(1U << failures));
}

static struct error *ask(struct arena *a, const char *url, const char *option, const char **body) {
    struct os_command command = curl_command(a, url, "6");
    strlist_add(a, &command.argv, option);
    for (unsigned failures = 0;; failures++) {
        struct transfer transfer;
        TRY(run_curl(a, &command, &transfer));
        *body = transfer.outcome == FETCHED ? transfer.body : NULL;
        if (transfer.outcome == FETCHED || transfer.outcome == ABSENT)
            return NULL;
        if ((transfer.outcome != BUSY && transfer.outcome != CUT) || failures + 1 == ATTEMPTS)
            return transfer_error(a, url, &transfer);
        pause_before_retry(failures);
    }
}

struct error *download_text(struct arena *a, const char *url, const char **text) {
    return ask(a, url, "--get", text);
}

struct error *download_size(struct arena *a, const char *url, bool *exists, uint64_t *size) {
    const char *headers;
    TRY(ask(a, url, "--head", &headers));
    *exists = headers != NULL;
    *size = 0;
    struct strlist lines = str_lines(a, str_lower(a, headers ? headers : ""));
    for (size_t i = 0; i < lines.count; i++) {
        const char *value = str_after(lines.items[i], "content-length:");
        /* Each redirect has a block of its own, and only the last describes the file. */
        if (str_starts(lines.items[i], "http/") || (value && !str_to_u64(str_trim(a, value), size)))
            *size = 0;
    }
    return NULL;
}

struct pool {
    struct arena *arena; /* used only inside the monitor */
    struct os_monitor *monitor;
    const struct downloads *downloads;
    size_t next;
    struct error *err;
};

static void show_progress(void *context) {
    struct pool *pool = context;
    uint64_t done = 0, total = 0;
    const char *waiting_for = NULL;
    for (size_t i = 0; i < pool->downloads->count; i++) {
        const struct download *download = &pool->downloads->items[i];
        uint64_t size = os_stat(download->path).size;
        done += size;
        total += download->size > size ? download->size : size;
        if (!waiting_for && size != download->size)
            waiting_for = path_base(download->path);
    }
    struct arena scratch = {0};
    os_monitor_enter(pool->monitor);
    report_progress(waiting_for ? "Downloading" : "Unpacking", done >> 20, (total >> 20) + 1,
                    str_printf(&scratch, "MiB %s", waiting_for ? waiting_for : ""));
    os_monitor_leave(pool->monitor);
    arena_free(&scratch);
}

/* curl does not say why a write failed, so ask the system again. */
static struct error *write_error(struct arena *a, const struct download *download) {
    enum { PROBE_SIZE = 1 << 18 };
    struct os_file file = {0};
    struct error *err = os_open(a, download->path, OS_APPEND, &file);
    if (!err)
        err = os_write(a, &file, arena_alloc(a, PROBE_SIZE), PROBE_SIZE);
    os_close(&file);
    os_remove(download->path);
    return err ? err : error_new(a, "cannot write `%s`", download->path);
}

static struct error *transfer_file(struct arena *a, struct pool *pool,
                                   const struct download *download) {
    struct os_command command = curl_command(a, download->url, "30");
    STRLIST_ADD(a, &command.argv, "--continue-at", "-", "--output", download->path);
    command.on_tick = show_progress;
    command.context = pool;
    uint64_t furthest = os_stat(download->path).size;
    for (unsigned failures = 0; !download->size || os_stat(download->path).size < download->size;) {
        struct transfer transfer;
        TRY(run_curl(a, &command, &transfer));
        if (transfer.outcome == FETCHED)
            break;
        if (transfer.outcome == CANNOT_WRITE)
            return write_error(a, download);
        if (transfer.outcome == CANNOT_RESUME && os_remove(download->path))
            continue;
        /* An attempt that got further than any before it is progress, not a failure. */
        uint64_t size = os_stat(download->path).size;
        failures = size > furthest ? 0 : failures + 1;
        furthest = size > furthest ? size : furthest;
        if (transfer.outcome == ABSENT || transfer.outcome == REFUSED || failures == ATTEMPTS)
            return error_hint(a, transfer_error(a, download->url, &transfer),
                              size ? "run the command again: the download resumes where it stopped"
                                   : "try again later, or choose another source with `--from`");
        pause_before_retry(failures);
    }
    return NULL;
}

static struct error *verify(struct arena *a, const struct download *download) {
    const char *url = url_for_display(a, download->url);
    unsigned long long size = os_stat(download->path).size;
    if (download->size && size != download->size)
        return error_new(a, "`%s` has the wrong size: %llu bytes were announced, and %llu came",
                         url, (unsigned long long)download->size, size);
    if (!download->sha256)
        return NULL;
    struct digest digest;
    TRY(hash_file(a, download->path, &digest));
    const char *found = digest_hex(a, &digest);
    if (str_eq_nocase(found, download->sha256))
        return NULL;
    return error_new(a, "`%s` has the wrong checksum: the manifest's SHA-256 is %s, the file's %s",
                     url, download->sha256, found);
}

static bool is_header(void *context, const char *path) {
    (void)context;
    return str_starts(path, "include/");
}

static struct error *fetch_one(struct arena *a, struct pool *pool,
                               const struct download *download) {
    TRY(fs_make_dirs(a, path_dir(a, download->path)));
    bool had_beginning = fs_exists(download->path);
    TRY(transfer_file(a, pool, download));
    struct extract_options options = {.strip_top = true,
                                      .wanted = download->headers_only ? is_header : NULL};
    struct error *err = error_hint(a, verify(a, download),
                                   "the file was removed; if this happens again, the mirror or a "
                                   "proxy serves a damaged copy");
    if (!err) {
        show_progress(pool);
        err = extract_archive(a, download->path, download->unpack_dir, &options);
    }
    if (!err)
        return NULL;
    /* What an earlier run left may be the beginning of another file. */
    if (os_remove(download->path) && had_beginning &&
        succeeded(fs_remove_tree(a, download->unpack_dir)))
        return fetch_one(a, pool, download);
    return err;
}

static void work(void *context, unsigned index) {
    (void)index;
    struct pool *pool = context;
    os_monitor_enter(pool->monitor);
    while (!pool->err && pool->next < pool->downloads->count) {
        const struct download *download = &pool->downloads->items[pool->next++];
        os_monitor_leave(pool->monitor);
        struct arena scratch = {0};
        struct error *err = fetch_one(&scratch, pool, download);
        os_monitor_enter(pool->monitor);
        if (!pool->err)
            pool->err = error_copy(pool->arena, err);
        arena_free(&scratch);
    }
    os_monitor_leave(pool->monitor);
}

/* Fetches, verifies and unpacks several archives at once. A file that was cut short stays for the
 * next run to resume; one that is wrong is removed. */
static struct error *download_and_unpack(struct arena *a, const struct downloads *downloads) {
    struct pool pool = {.arena = a, .monitor = os_monitor_new(a), .downloads = downloads};
    os_run_threads(PARALLEL_DOWNLOADS, work, &pool);
    report_progress_end();
    return pool.err;
}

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

/* A client says what went wrong at the end of all that it prints. uv's greeting is no cause. */
static const char *last_words(struct arena *a, const char *output) {
    enum { LINES = 6 };
    struct strlist lines = str_split(a, output, "\r\n"), tail = {0};
    for (size_t i = lines.count > LINES ? lines.count - LINES : 0; i < lines.count; i++)
        if (!str_starts(lines.items[i], "Using Python "))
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
