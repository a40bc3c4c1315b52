#include "compile/link.h"

#include "base/fs.h"
#include "base/run.h"
#include "compile/link_inputs.h"
#include "engine/cache.h"

#include <string.h>

#define FIRST_GUESS (UINT64_C(500) << 20)
/* A larger module would take longer to keep than to link, and crowd out its objects. */
#define LARGEST_KEPT ((size_t)32 << 20)

void link_watch_driver(struct arena *a, const struct session *session, struct memo *memo,
                       const char *compiler) {
    struct os_command command = {.output = OS_OUTPUT_MERGE};
    struct strlist words = {0};
    const char *answer = "";
    /* With `-save-temps`, the answer has no random names. */
    STRLIST_ADD(a, &command.argv, compiler, "-###", "-save-temps", "-shared", "-xc", "/dev/null");
    strlist_add(a, &command.env, "LC_ALL=C");
    if (!os_is_windows())
        (void)session_ask(a, session, &command, &answer);
    memo_note(a, memo, "the compiler",
              path_map_hide(a, &session->paths, str_replace(a, answer, os_cwd(a), "")));
    shell_split(a, answer, &words);
    strlist_add(a, &words, compiler);
    for (const char *const *name = ARGV("as", "ld", "ld.gold", "ld.lld", "ld.mold"); *name; name++)
        STRLIST_ADD(a, &words, fs_which(a, *name));
    memo_watch_all(a, memo, WATCH_IDENTITY, link_inputs(a, "/", &words).items);
}

static bool restore(struct arena *a, struct link *link, const struct digest *key,
                    struct os_result *result) {
    struct manifest *manifest = &link->manifest;
    struct cache_entry entry = {0};
    if (!cache_get(a, key, &entry) || entry.count != 2 ||
        failed(fs_write(a, manifest->output, entry.items[1].data, entry.items[1].size)) ||
        failed(os_make_executable(a, manifest->output)))
        return false;
    strbuf_add(a, &result->out, path_map_reveal(a, manifest->memo.paths, entry.items[0].data));
    manifest_keep(a, manifest, entry.items[1].data, entry.items[1].size);
    return true;
}

static struct error *keep(struct arena *a, struct link *link, const struct digest *key,
                          const char *messages) {
    struct manifest *manifest = &link->manifest;
    const struct path_map *paths = manifest->memo.paths;
    struct os_mapping output = {0};
    if (memo_finish(a, &manifest->memo) != RACE_NONE)
        return NULL;
    /* A power cut may keep a file's size and times, and lose its bytes. */
    TRY(os_flush_path(a, manifest->output));
    TRY(os_map(a, manifest->output, &output));
    manifest_keep(a, manifest, output.data, output.size);
    if (key && output.size <= LARGEST_KEPT && !path_map_occurs(paths, output.data, output.size)) {
        struct cache_entry entry = {0};
        messages = path_map_hide(a, paths, messages);
        cache_entry_add(a, &entry, "messages", messages, strlen(messages));
        cache_entry_add(a, &entry, "output", output.data, output.size);
        cache_put(key, &entry);
    }
    os_unmap(&output);
    return NULL;
}

struct error *link_run(struct arena *a, struct link *link, struct journal_entry *record,
                       struct os_result *result) {
    struct manifest *manifest = &link->manifest;
    const struct session *session = manifest->session;
    record->outcome = OUTCOME_FRESH;
    if (!(record->why = manifest_why_stale(a, manifest)))
        return NULL;
    /* All that a link reads is known beforehand, so the memo is its whole key. */
    memo_observe(a, &manifest->memo);
    struct digest key = memo_digest(a, &manifest->memo);
    bool is_cacheable = !session->no_cache && !link->writes_more && !manifest->memo.doubt;
    record->outcome = OUTCOME_REUSED;
    if (is_cacheable && restore(a, link, &key, result))
        return NULL;
    struct run_request run = session_run_request(a, session, link->subject, "link", FIRST_GUESS);
    record->outcome = OUTCOME_COMPILED;
    TRY(runner_run_here(a, &run, &link->command, result));
    if (!result->status)
        return keep(a, link, is_cacheable ? &key : NULL, strbuf_text(&result->out));
    record->outcome = OUTCOME_FAILED;
    return NULL;
}
