#include "engine/runner.h"

#include "base/path.h"
#include "engine/cache.h"
#include "engine/jobserver.h"

#include <inttypes.h>
#include <string.h>

static struct digest history_key(const char *key) {
    struct hasher hasher;
    hasher_start(&hasher);
    hasher_add_field(&hasher, "history 1");
    hasher_add_field(&hasher, key);
    return hasher_finish(&hasher);
}

static bool read_number(const struct cache_entry *entry, const char *name, uint64_t *out) {
    const struct cache_part *part = cache_entry_find(entry, name);
    return part && str_to_u64(part->data, out);
}

static void add_number(struct arena *a, struct cache_entry *entry, const char *name,
                       uint64_t value) {
    struct strbuf text = {0};
    strbuf_addf(a, &text, "%" PRIu64, value);
    cache_entry_add(a, entry, name, text.data, text.size);
}

static bool recall(const struct digest *key, struct cost *cost) {
    struct arena scratch = {0};
    struct cache_entry entry;
    uint64_t peak, milliseconds;
    bool known = cache_get(&scratch, key, &entry) && read_number(&entry, "peak", &peak) &&
                 read_number(&entry, "milliseconds", &milliseconds);
    if (known)
        *cost = (struct cost){peak, (double)milliseconds / 1000};
    arena_free(&scratch);
    return known;
}

bool history_predict(const char *key, struct cost *cost) {
    struct digest digest = history_key(key);
    if (!recall(&digest, cost))
        return false;
    cost->peak_bytes += cost->peak_bytes / 10;
    return true;
}

void history_remember(const char *key, const struct cost *cost) {
    struct digest digest = history_key(key);
    struct cost before;
    uint64_t peak = cost->peak_bytes;
    if (recall(&digest, &before) && before.peak_bytes > peak)
        peak += (before.peak_bytes - peak) / 2;

    struct arena scratch = {0};
    struct cache_entry entry = {0};
    add_number(&scratch, &entry, "peak", peak);
    add_number(&scratch, &entry, "milliseconds", (uint64_t)(cost->seconds * 1000));
    cache_put(&digest, &entry);
    arena_free(&scratch);
}

/* The kernel picks the biggest process, and the driver above it only tells the tale. */
bool runner_was_killed(const struct os_result *result) {
    static const char *const tales[] = {"Killed signal terminated", "Killed (program",
                                        "unable to execute command: Killed",
                                        "died due to signal 9"};
    enum { KILLED_STATUS = 137 };
    for (size_t i = 0; result->status && i < ARRAY_LEN(tales); i++)
        if (strstr(strbuf_text(&result->out), tales[i]) ||
            strstr(strbuf_text(&result->err), tales[i]))
            return true;
    return result->killed || result->status == KILLED_STATUS;
}

static struct error *run_once(struct arena *a, const struct run_request *run,
                              const struct governor_request *request,
                              const struct os_command *command, struct os_result *result) {
    struct governor_ticket *ticket = governor_acquire(a, run->budget, request);
    struct job_slot slot = jobserver_acquire();
    struct error *err = os_run(a, command, result);
    if (!err && !result->status && run->then)
        run->then(run->context);
    jobserver_release(&slot);
    governor_release(ticket);
    return err;
}

struct error *runner_run_here(struct arena *a, const struct run_request *run,
                              const struct os_command *command, struct os_result *result) {
    const char *key = run->history_key;
    struct cost cost = {run->first_guess};
    bool is_known = history_predict(key, &cost);
    /* Our own work does not show in the child's peak. */
    if (is_known && run->then && cost.peak_bytes < run->first_guess)
        cost.peak_bytes = run->first_guess;
    struct governor_request request = {cost.peak_bytes, run->priority};
    TRY(run_once(a, run, &request, command, result));
    if (run->is_launched)
        return NULL;
    if (runner_was_killed(result)) {
        request.alone = true;
        TRY(run_once(a, run, &request, command, result));
    }
    if (runner_was_killed(result))
        return error_hint(a,
                          error_new(a, "`%s` was killed on `%s`, even when it ran alone",
                                    path_base(command->argv.items[0]), run->subject),
                          "it had reached %s, and most likely ran out of memory: free some, raise "
                          "the memory limit of the container or job, or split the file",
                          str_from_size(a, result->peak_memory));
    bool is_light = cost.peak_bytes <= RUNNER_LIGHT_BYTES && !is_known &&
                    result->peak_memory <= cost.peak_bytes;
    if (!result->status && !is_light)
        history_remember(key, &(struct cost){result->peak_memory, result->cpu_seconds});
    return NULL;
}
