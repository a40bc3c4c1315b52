#include "toolchain/probe.h"

#include "base/dirs.h"
#include "base/fs.h"
#include "base/hash.h"
#include "base/json.h"
#include "base/path.h"
#include "base/run.h"
#include "toolchain/search.h"

#include <inttypes.h>
#include <string.h>

enum { FORMAT = 1, NAME_DIGITS = 32, TIMEOUT_SECONDS = 120 };

void probe_add_variables(struct arena *a, struct probe *probe, const char *const *names) {
    for (; *names; names++)
        strlist_addf(a, &probe->key, "%s=%s", *names, os_env(*names) ? os_env(*names) : "");
}

static const char *entry_path(struct arena *a, const struct probe *probe) {
    struct hasher hasher;
    hasher_start(&hasher);
    for (size_t i = 0; i < probe->key.count; i++)
        hasher_add_field(&hasher, probe->key.items[i]);
    struct digest digest = hasher_finish(&hasher);
    return str_printf(a, "%s/probes/%.*s.json", dirs_cache(a), NAME_DIGITS, digest_hex(a, &digest));
}

static const char *identity(struct arena *a, const char *path) {
    struct os_stat stat = os_stat(path);
    if (stat.kind == OS_ABSENT)
        return "absent";
    return str_printf(a, "%" PRIu64 " %" PRIu64 " %" PRId64 " %" PRId64, stat.inode, stat.size,
                      stat.modified_ns, stat.changed_ns);
}

static bool is_fresh(struct arena *a, json_t *entry) {
    json_t *watched = json_object_get(entry, "watched"), *then;
    if (json_integer_value(json_object_get(entry, "format")) != FORMAT || !json_is_object(watched))
        return false;
    const char *path;
    json_object_foreach(watched, path, then) {
        if (!str_eq(json_string_value(then), identity(a, path)))
            return false;
    }
    return true;
}

const char *probe_recall(struct arena *a, struct probe *probe) {
    probe->asked_ns = os_now_ns();
    json_t *entry = json_try_read(a, entry_path(a, probe));
    const char *answer = json_string_value(json_object_get(entry, "answer"));
    answer = answer && is_fresh(a, entry) ? str_dup(a, answer) : NULL;
    json_decref(entry);
    return answer;
}

/* Fails on a path that is not UTF-8, which JSON cannot hold. */
static bool add_identities(struct arena *a, json_t *watched, const struct strlist *paths) {
    for (size_t i = 0; i < paths->count; i++)
        if (json_object_set_new(watched, paths->items[i],
                                json_string(identity(a, paths->items[i]))))
            return false;
    return true;
}

static bool changed_since_asked(const struct probe *probe) {
    for (size_t i = 0; i < probe->watched.count; i++) {
        struct os_stat stat = os_stat(probe->watched.items[i]);
        if (stat.kind != OS_ABSENT && stat.changed_ns > probe->asked_ns)
            return true;
    }
    return false;
}

void probe_store(struct arena *a, const struct probe *probe, const char *answer) {
    json_t *watched = json_object();
    bool complete = add_identities(a, watched, &probe->watched) &&
                    add_identities(a, watched, &probe->made) && !changed_since_asked(probe);
    json_t *entry =
        json_pack("{s:i, s:o, s:s}", "format", FORMAT, "watched", watched, "answer", answer);
    const char *text = complete ? json_dump_text(a, entry, JSON_COMPACT) : NULL;
    if (text)
        (void)fs_write_text(a, entry_path(a, probe), text);
    json_decref(entry);
}

/* The cache may have been put in a folder that holds other files. */
static bool is_entry(const char *path) {
    const char *name = path_base(path);
    size_t digits = strspn(name, "0123456789abcdef");
    return digits == NAME_DIGITS && str_eq(name + digits, ".json");
}

void probes_prune(struct arena *a, bool all) {
    struct strlist paths = newest_first(a, dirs_cache(a), "probes/*.json");
    for (size_t i = 0; i < paths.count; i++) {
        json_t *entry = json_try_read(a, paths.items[i]);
        if (is_entry(paths.items[i]) && (all || !is_fresh(a, entry)))
            os_remove(paths.items[i]);
        json_decref(entry);
    }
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
