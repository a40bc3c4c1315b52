#include "compile/remote/slurm.h"

#include "base/embedded.h"
#include "base/fs.h"
#include "base/run.h"
#include "compile/remote/allocation.h"
#include "compile/remote/ledger.h"

#include <inttypes.h>
#include <string.h>

/* How long a step may wait for its resources: in an allocation, where only our own steps are ahead
 * of it, and as a job of its own. */
enum { STEP_WAIT_SECONDS = 900, JOB_WAIT_SECONDS = 20 };
/* Slurm itself takes minutes to notice a node that has lost its power or its network. */
enum { HEARTBEAT_SECONDS = 2, SILENCE_SECONDS = 15 * HEARTBEAT_SECONDS };
#define HEARTBEAT "."
#define NO_JOB "-"

static const char *job_of(const struct allocation *allocation) {
    return allocation->job ? allocation->job : NO_JOB;
}

static bool is_ready(struct arena *a, const struct remote *remote, const char *ledger) {
    struct allocation allocation = {0};
    return allocation_await(a, remote, &allocation) &&
           (!allocation.job ||
            ledger_barred_nodes(a, ledger, allocation.job).count < allocation.nodes);
}

/* srun takes the shape of a step from the variables that describe the job. */
static void drop_job_variables(struct arena *a, struct strlist *env) {
    struct strlist all = os_environment(a);
    for (size_t i = 0; i < all.count; i++) {
        const char *name = str_slice(a, all.items[i], strcspn(all.items[i], "="));
        if ((str_starts(name, "SLURM_") || str_starts(name, "SRUN_")) &&
            !str_in(name, ARGV("SLURM_CONF", "SLURM_CONF_SERVER", "SLURM_JWT", "SLURM_CLUSTERS")))
            strlist_add(a, env, name);
    }
}

/* A step that runs warpwheel itself, as `srun --pty bash` does, holds the job's resources. The
 * highest numbers are Slurm's own steps, which hold none. */
static bool is_inside_a_step(void) {
    uint64_t step;
    return os_env("SLURM_STEP_ID") && str_to_u64(os_env("SLURM_STEP_ID"), &step) &&
           step < UINT64_C(0xfffffff0);
}

static void add_place(struct arena *a, const struct allocation *allocation, struct strlist *argv) {
    if (allocation->job) {
        strlist_addf(a, argv, "--jobid=%s", allocation->job);
        STRLIST_ADD(a, argv, "--exact", "--gres=none", is_inside_a_step() ? "--overlap" : NULL);
    }
    if (!allocation->job && os_env("SALLOC_PARTITION"))
        strlist_addf(a, argv, "--partition=%s", os_env("SALLOC_PARTITION"));
    if (!allocation->job && os_env("SALLOC_ACCOUNT"))
        strlist_addf(a, argv, "--account=%s", os_env("SALLOC_ACCOUNT"));
    strlist_addf(a, argv, "--immediate=%d", allocation->job ? STEP_WAIT_SECONDS : JOB_WAIT_SECONDS);
}

static struct strlist srun_words(struct arena *a, const struct delivery *delivery,
                                 const struct allocation *allocation) {
    struct strlist argv = {0},
                   barred = ledger_barred_nodes(a, delivery->ledger, job_of(allocation));
    const char *worker = os_own_path(a);
    uint64_t bytes = allocation->job && allocation->node_bytes < delivery->bytes
                         ? allocation->node_bytes
                         : delivery->bytes;
    STRLIST_ADD(a, &argv, "/bin/sh", "-c", embedded_text("remote/srun.sh"), "srun", worker,
                delivery->parcel, delivery->reply, "--job-name=warpwheel", "--nodes=1",
                "--ntasks=1", "--cpus-per-task=1", "--mpi=none", "--export=NONE", "--chdir=/");
    add_place(a, allocation, &argv);
    if (bytes >> 20)
        strlist_addf(a, &argv, "--mem=%" PRIu64 "M", bytes >> 20);
    if (barred.count)
        strlist_addf(a, &argv, "--exclude=%s", strlist_join(a, &barred, ","));
    STRLIST_ADD(a, &argv, "/bin/sh", "-c", embedded_text("remote/node.sh"), "node",
                str_printf(a, "%" PRIu64, os_stat(worker).size),
                str_printf(a, "%d", HEARTBEAT_SECONDS));
    return argv;
}

/* What srun and the node have said so far. */
struct listener {
    struct arena *arena;
    const char *ledger;
    const char *node;
    struct strlist own_words, slurm_words;
    double started, last_heard;
};

static void take_line(void *context, const char *line) {
    struct listener *listener = context;
    struct arena *a = listener->arena;
    const char *node = str_after(line, "running on "), *failure = strstr(line, " failed on node ");
    listener->last_heard = os_seconds();
    if (node)
        listener->node = str_dup(a, node);
    else if (str_starts(line, "srun:") || str_starts(line, "slurmstepd"))
        strlist_add(a, &listener->slurm_words, str_dup(a, line));
    else if (*line && !str_eq(line, HEARTBEAT))
        strlist_add(a, &listener->own_words, str_dup(a, line));
    if (failure && !listener->node) {
        failure += strlen(" failed on node ");
        listener->node = str_slice(a, failure, strcspn(failure, ": "));
    }
}

/* A step that has yet to start may be waiting for a node that was barred meanwhile. */
static bool has_fallen_silent(void *context) {
    const struct listener *listener = context;
    double now = os_seconds();
    return now - listener->last_heard > SILENCE_SECONDS &&
           (listener->node || ledger_seconds_since_bar(listener->ledger) < now - listener->started);
}

static bool mentions(const char *text, const char *const *phrases) {
    while (*phrases && !strstr(text, *phrases))
        phrases++;
    return *phrases != NULL;
}

/* The node is at fault unless the step was killed, or Slurm ended it for a reason of its own. */
static struct error *judge_failure(struct arena *a, struct delivery *delivery, const char *job,
                                   const struct listener *heard, const struct os_result *result) {
    enum { KILLED_STATUS = 137, TERMINATED_STATUS = 143 };
    const char *slurm = strlist_join(a, &heard->slurm_words, "\n"),
               *why = heard->own_words.count ? heard->own_words.items[0] : slurm;
    if (result->timed_out)
        why = str_printf(a, "it was silent for %d seconds", SILENCE_SECONDS);
    bool is_lost = result->timed_out ||
                   mentions(slurm, ARGV("NODE FAILURE", "Node failure", "io error", "launch fail"));
    delivery->lacked_memory =
        !is_lost &&
        (result->status == KILLED_STATUS ||
         mentions(slurm, ARGV("Out Of Memory", "oom-kill", "oom_kill", "memory limit")));
    bool was_ended = delivery->lacked_memory || result->status == TERMINATED_STATUS ||
                     strstr(slurm, "CANCELLED");
    if (heard->node && (is_lost || !was_ended))
        ledger_bar_node(a, delivery, job, heard->node, why);
    return heard->node ? error_new(a, "on `%s`: %s", heard->node, why) : error_new(a, "%s", why);
}

static struct error *deliver(struct arena *a, struct delivery *delivery) {
    struct allocation allocation = {0};
    struct listener listener = {a, delivery->ledger, .started = os_seconds(),
                                .last_heard = os_seconds()};
    struct os_result result;
    if (!allocation_await(a, delivery->remote, &allocation))
        return error_new(a, "its allocation has ended");
    struct os_command command = {srun_words(a, delivery, &allocation), .output = OS_OUTPUT_MERGE,
                                 .on_line = take_line, .should_stop = has_fallen_silent,
                                 .context = &listener};
    drop_job_variables(a, &command.env);
    TRY(os_run(a, &command, &result));
    return result.status ? judge_failure(a, delivery, job_of(&allocation), &listener, &result)
                         : NULL;
}

const struct cluster slurm_cluster = {.name = "slurm",
                                      .send_seconds = 1,
                                      .has_own_tools = true,
                                      .reach = allocation_reach,
                                      .deliver = deliver,
                                      .is_ready = is_ready};
