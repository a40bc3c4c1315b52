#include "compile/admit.h"

#include "base/fs.h"
#include "base/path.h"
#include "compile/governor.h"
#include "compile/history.h"
#include "compile/roots.h"

#include <string.h>

/* Projects share names such as `csrc/kernel.cu`; the order of a file's size tells most apart. */
static const char *history_key(struct arena *a, const struct session *session, const char *source,
                               const char *label) {
    unsigned magnitude = 0;
    for (uint64_t size = os_stat(source).size; size; size /= 4)
        magnitude++;
    return str_printf(a, "%s %u %s", roots_name(a, session, source), magnitude, label);
}

double session_predict_seconds(struct arena *a, const struct session *session, const char *source) {
    bool is_for_gpu =
        str_eq(path_extension(source), ".cu") || str_eq(path_extension(source), ".hip");
    struct cost cost = {.seconds =
                            (is_for_gpu ? 20 : 5) * (1 + (double)os_stat(source).size / 20000)};
    history_predict(history_key(a, session, source, "whole"), &cost);
    return cost.seconds;
}

void admit_remember_seconds(struct arena *a, const struct session *session, const char *source,
                            double seconds) {
    history_remember(history_key(a, session, source, "whole"), &(struct cost){.seconds = seconds});
}

/* The kernel picks the biggest process, and the driver above it only tells the tale. */
static bool was_killed(const struct os_result *result) {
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

static struct error *run_once(struct arena *a, const struct session *session,
                              const struct admitted_run *run,
                              const struct governor_request *request,
                              const struct os_command *command, struct os_result *result) {
    struct governor_ticket *ticket = governor_acquire(a, session, request);
    struct error *err = os_run(a, command, result);
    if (!err && !result->status && run->then)
        run->then(run->context);
    governor_release(ticket);
    return err;
}

struct error *admit_and_run(struct arena *a, const struct session *session,
                            const struct admitted_run *run, const struct os_command *command,
                            struct os_result *result) {
    const char *key = history_key(a, session, run->source, run->label);
    struct cost cost = {run->first_guess};
    /* Our own work does not show in the child's peak. */
    if (history_predict(key, &cost) && run->then && cost.peak_bytes < run->first_guess)
        cost.peak_bytes = run->first_guess;
    struct governor_request request = {cost.peak_bytes,
                                       session_predict_seconds(a, session, run->source)};
    TRY(run_once(a, session, run, &request, command, result));
    if (run->is_launched)
        return NULL;
    if (was_killed(result)) {
        request.alone = true;
        TRY(run_once(a, session, run, &request, command, result));
    }
    if (was_killed(result))
        return error_hint(a,
                          error_new(a, "`%s` was killed on `%s`, even when it ran alone",
                                    path_base(command->argv.items[0]), run->source),
                          "it had reached %s, and most likely ran out of memory: free some, raise "
                          "the limit, or split the file",
                          str_from_size(a, result->peak_memory));
    if (!result->status)
        history_remember(key, &(struct cost){result->peak_memory, result->cpu_seconds});
    return NULL;
}
