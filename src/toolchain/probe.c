#include "toolchain/probe.h"

#include "base/fs.h"
#include "base/report.h"
#include "base/run.h"
#include "engine/cache.h"
#include "engine/memo.h"

enum { TIMEOUT_SECONDS = 120 };

void probe_add_variables(struct arena *a, struct probe *probe, const char *const *names) {
    for (; *names; names++)
        strlist_addf(a, &probe->key, "%s=%s", *names, os_env(*names) ? os_env(*names) : "");
}

static struct digest entry_key(struct arena *a, const struct probe *probe) {
    struct memo question = {0};
    memo_note_words(a, &question, "a probe", &probe->key);
    return memo_digest(a, &question);
}

const char *probe_recall(struct arena *a, struct probe *probe) {
    struct digest key = entry_key(a, probe);
    struct cache_entry entry = {0};
    struct memo now = memo_begin(), last = {0};
    probe->asked_ns = now.started_ns;
    if (!cache_get(a, &key, &entry) || !entry.count ||
        !memo_decode(a, (char *)entry.items[0].data, entry.items[0].size, &last))
        return NULL;
    const char *why = memo_compare(a, &now, &last);
    if (why)
        report_detail("examining a tool again, because %s", why);
    return why ? NULL : now.answer;
}

void probe_store(struct arena *a, const struct probe *probe, const char *answer) {
    struct memo memo = {.answer = answer, .started_ns = probe->asked_ns};
    memo_watch_all(a, &memo, WATCH_IDENTITY, probe->watched.items);
    memo_watch_all(a, &memo, WATCH_OUTPUT_IDENTITY, probe->made.items);
    if (memo_finish(a, &memo) != RACE_NONE || memo.doubt)
        return;
    struct digest key = entry_key(a, probe);
    struct strbuf text = memo_encode(a, &memo);
    struct cache_entry entry = {0};
    cache_entry_add(a, &entry, "memo", text.data, text.size);
    cache_put(&key, &entry);
}

struct error *probe_argv(struct arena *a, const char *const *argv, const char **out) {
    struct probe probe = {0};
    strlist_add_array(a, &probe.key, argv);
    strlist_add(a, &probe.watched, argv[0]);
    /* A script hands over to whatever its surroundings select. */
    if (fs_starts_with(argv[0], "#!"))
        probe_add_variables(a, &probe, ARGV("PATH", "CUDA_HOME", "CONDA_PREFIX", "CC", "CXX"));
    probe_add_variables(a, &probe, ARGV("DEVELOPER_DIR", "SDKROOT"));
    *out = probe_recall(a, &probe);
    if (*out)
        return NULL;

    struct os_command command = {.output = OS_OUTPUT_MERGE, .timeout_seconds = TIMEOUT_SECONDS};
    strlist_add_array(a, &command.argv, argv);
    STRLIST_ADD(a, &command.env, "LC_ALL=C", "NVCC_PREPEND_FLAGS", "NVCC_APPEND_FLAGS",
                "NVCC_CCBIN");
    struct os_result result = {0};
    TRY(os_run(a, &command, &result));
    *out = strbuf_text(&result.out);
    if (result.timed_out)
        return error_new(a, "`%s` did not answer in %d seconds", argv[0], TIMEOUT_SECONDS);
    if (result.status != 0)
        return error_new(a, "`%s` exited with status %d%s%s", shell_join(a, &command.argv),
                         result.status, **out ? ": " : "", str_trim(a, *out));
    probe_store(a, &probe, *out);
    return NULL;
}
