#include "compile/remote/dispatch.h"

#include "base/path.h"
#include "compile/remote/ledger.h"
#include "compile/remote/packing.h"
#include "compile/remote/sccache_dist.h"
#include "compile/remote/slurm.h"

#include <string.h>

enum { MOST_TRIES = 4, MEMORY_GROWTH = 3, MOST_BACKOFF_SECONDS = 30 };
#define LOOK_SECONDS 0.25
/* The worker holds the step's files in memory. */
#define WORKER_BYTES (UINT64_C(256) << 20)

static bool accepts_for(const struct cluster *cluster, struct arena *a, const struct job *job,
                        const struct plan_step *step) {
    const struct remote *remote = job->session->remote;
    return remote && remote->cluster == cluster && packing_suits(a, job, step);
}

bool dispatch_accepts_for_slurm(struct arena *a, const struct job *job,
                                const struct plan_step *step) {
    return accepts_for(&slurm_cluster, a, job, step);
}

bool dispatch_accepts_for_sccache(struct arena *a, const struct job *job,
                                  const struct plan_step *step) {
    return accepts_for(&sccache_cluster, a, job, step);
}

/* Prediction. A step that has never run is taken to be like the project's latest steps of its kind
 * and size. That starts high and comes down by halves, so one cheap step keeps no costly one here,
 * and of a thousand cheap ones only the first few go out. */

#define FIRST_GUESS_SECONDS 5.0
#define LEAST_PTX_BYTES_A_SECOND 20e3

static uint64_t input_size(struct arena *a, const struct attempt *attempt) {
    const struct plan_step *step = attempt->step;
    return step->kind == STEP_ASSEMBLE && step->inputs.count
               ? os_stat(job_path(a, attempt->job, step->inputs.items[0])).size
               : attempt->job->tasks[0].pass.size;
}

static const char *likeness_key(struct arena *a, const struct attempt *attempt) {
    const struct job *job = attempt->job;
    unsigned magnitude = 0;
    for (uint64_t size = input_size(a, attempt); size; size /= 2)
        magnitude++;
    return str_printf(a, "steps like %d %d %u in %s", attempt->step->kind, job->line->family,
                      magnitude, job->session->dir ? job->session->dir : os_cwd(a));
}

static double seconds_of_like_steps(struct arena *a, const struct attempt *attempt) {
    struct cost cost = {.seconds = FIRST_GUESS_SECONDS};
    history_predict(likeness_key(a, attempt), &cost);
    return cost.seconds;
}

static void remember_like_steps(struct arena *a, const struct attempt *attempt) {
    double before = seconds_of_like_steps(a, attempt), now = attempt->result.cpu_seconds;
    history_remember(likeness_key(a, attempt),
                     &(struct cost){.seconds = now > before ? now : (now + before) / 2});
}

static struct cost predict(struct arena *a, const struct attempt *attempt) {
    struct cost cost = {attempt->request.first_guess};
    if (history_predict(attempt->request.history_key, &cost))
        return cost;
    double most =
        attempt->step->kind == STEP_ASSEMBLE
            ? (double)input_size(a, attempt) / LEAST_PTX_BYTES_A_SECOND
            : session_predict_seconds(a, attempt->job->session, attempt->job->line->source);
    cost.seconds = seconds_of_like_steps(a, attempt);
    cost.seconds = cost.seconds < most ? cost.seconds : most;
    return cost;
}

/* Sending. */

struct dispatch {
    struct attempt *attempt;
    struct delivery delivery;
    struct digest seal;
    double packing_seconds;
    bool is_final; /* another try would fail as this one did */
};

static struct error *write_parcel(struct arena *a, struct dispatch *dispatch) {
    struct arena texts = {0};
    struct parcel parcel;
    double started = os_seconds();
    struct error *err = packing_pack(&texts, dispatch->attempt, &parcel);
    if (!err)
        err = parcel_write(&texts, &parcel, dispatch->delivery.parcel, &dispatch->seal);
    dispatch->packing_seconds = os_seconds() - started - parcel.queued_seconds;
    err = error_copy(a, err);
    arena_free(&texts);
    return err;
}

/* A step that fails is left to this machine, whose words are then the only ones that are shown. */
static struct error *take_reply(struct arena *a, struct arena *texts, struct dispatch *dispatch) {
    struct attempt *attempt = dispatch->attempt;
    struct reply reply;
    TRY(reply_read(texts, dispatch->delivery.reply, &dispatch->seal, &reply));
    dispatch->delivery.lacked_memory = runner_was_killed(&reply.result);
    dispatch->is_final = !dispatch->delivery.lacked_memory;
    if (reply.result.status)
        return error_new(texts, "`%s` of `%s` %s on `%s`: %s",
                         path_base(attempt->command.argv.items[0]), attempt->request.subject,
                         dispatch->is_final ? "failed" : "was killed", reply.node,
                         strbuf_text(&reply.result.out));
    TRY(packing_unpack(texts, attempt, &reply));
    attempt->result = reply.result;
    attempt->result.out = (struct strbuf){0};
    strbuf_add(a, &attempt->result.out, strbuf_text(&reply.result.out));
    attempt->node = str_dup(a, reply.node);
    attempt->has_run = true;
    return NULL;
}

static bool is_ready(struct arena *a, const struct delivery *delivery) {
    const struct remote *remote = delivery->remote;
    return !ledger_is_paused(a, delivery->ledger) &&
           (!remote->cluster->is_ready || remote->cluster->is_ready(a, remote, delivery->ledger));
}

/* The steps with the most work behind them go first: the earlier kinds, and within a kind the
 * longest. File by file, the last few would leave most of a large cluster idle. In a first build,
 * the size of its PTX tells more of a ptxas run than anything that is known of its source. */
static double slot_priority(struct arena *a, const struct attempt *attempt) {
    double seconds = attempt->step->kind == STEP_ASSEMBLE
                         ? (double)input_size(a, attempt) / LEAST_PTX_BYTES_A_SECOND
                         : attempt->request.priority;
    return seconds - 1e6 * attempt->step->kind;
}

/* All builds that use one allocation or scheduler count its slots together. */
static struct governor_ticket *take_slot(struct arena *a, const struct dispatch *dispatch) {
    const struct remote *remote = dispatch->delivery.remote;
    const char *pool = *remote->address || !remote->dir ? remote->address : remote->dir;
    return governor_acquire_slot(a, pool, remote->slots, slot_priority(a, dispatch->attempt));
}

static struct error *send_once(struct arena *a, struct dispatch *dispatch) {
    struct attempt *attempt = dispatch->attempt;
    struct delivery *delivery = &dispatch->delivery;
    struct governor_ticket *ticket = take_slot(a, dispatch);
    struct arena texts = {0};
    double started = os_seconds();
    attempt->tries++;
    delivery->lacked_memory = false;
    os_remove(delivery->reply);
    struct error *err = ledger_is_paused(a, delivery->ledger)
                            ? error_new(a, "it does not answer")
                            : delivery->remote->cluster->deliver(a, delivery);
    governor_release(ticket);
    if (!err)
        err = error_copy(a, take_reply(a, &texts, dispatch));
    arena_free(&texts);
    attempt->overhead_seconds =
        dispatch->packing_seconds + os_seconds() - started - attempt->result.wall_seconds;
    return err;
}

/* Steps that the cluster cannot take run here, but only as many as there are local jobs. Had the
 * others queued for the governor too, none could go out when the cluster has room again. */
static bool take_local_turn(struct arena *a, const struct dispatch *dispatch,
                            struct os_file *lock) {
    unsigned jobs = dispatch->attempt->request.budget->jobs;
    for (unsigned turn = jobs ? jobs : os_cpu_count(); turn--; os_close(lock))
        if (failed(os_open(a, str_printf(a, "%s/turn-%u", dispatch->delivery.ledger, turn),
                           OS_UPDATE, lock)) ||
            os_try_lock(lock))
            return true;
    return false;
}

static struct error *run_in_turn(struct arena *a, struct dispatch *dispatch, struct os_file *turn,
                                 const struct error *fault) {
    struct attempt *attempt = dispatch->attempt;
    struct error *err = runner_run_here(a, &attempt->request, &attempt->command, &attempt->result);
    os_close(turn);
    attempt->has_run = attempt->is_local = true;
    if (fault && !err && !attempt->result.status)
        ledger_add_fault(a, dispatch->delivery.remote, error_text(a, fault));
    return err;
}

/* Gives the seconds to wait before the next. */
static double prepare_next_try(struct arena *a, struct dispatch *dispatch) {
    struct delivery *delivery = &dispatch->delivery;
    struct remote again = *delivery->remote;
    double tries = dispatch->attempt->tries, seconds = tries * tries / 2;
    if (delivery->lacked_memory) {
        delivery->bytes *= MEMORY_GROWTH;
        dispatch->is_final = tries >= MOST_TRIES;
        return 0;
    }
    struct error *err =
        ledger_is_paused(a, delivery->ledger) ? NULL : again.cluster->reach(a, &again);
    if (err) {
        ledger_pause(a, delivery->ledger);
        ledger_add_fault(a, delivery->remote, error_text(a, err));
    }
    return seconds < MOST_BACKOFF_SECONDS ? seconds : MOST_BACKOFF_SECONDS;
}

static struct error *send_with_retries(struct arena *a, struct dispatch *dispatch) {
    struct attempt *attempt = dispatch->attempt;
    struct error *fault = NULL;
    struct os_file turn = {0};
    for (double next_try = 0; !attempt->has_run && !dispatch->is_final;) {
        struct arena scratch = {0};
        bool may_send = is_ready(&scratch, &dispatch->delivery),
             runs_here = (!may_send || attempt->tries >= MOST_TRIES) &&
                         take_local_turn(&scratch, dispatch, &turn);
        arena_free(&scratch);
        if (runs_here)
            return run_in_turn(a, dispatch, &turn, may_send ? fault : NULL);
        if (!may_send || os_seconds() < next_try) {
            os_sleep(LOOK_SECONDS);
            continue;
        }
        if (!attempt->tries)
            TRY(write_parcel(a, dispatch));
        fault = send_once(a, dispatch);
        if (fault && !dispatch->is_final)
            next_try = prepare_next_try(a, dispatch) + os_seconds();
    }
    return fault;
}

struct error *dispatch_run(struct arena *a, struct attempt *attempt) {
    const struct job *job = attempt->job;
    const struct remote *remote = job->session->remote;
    struct cost cost = predict(a, attempt);
    if (cost.seconds < remote->cluster->send_seconds)
        return NULL;
    /* sccache takes a file with this extension for preprocessed text, and sends it as it is. */
    const char *stem = str_printf(a, "%s/remote-%zu", job->scratch.path, attempt->index);
    struct dispatch dispatch = {attempt,
                                {remote, remote->dir ? remote->dir : job->scratch.path,
                                 str_printf(a, "%s.i", stem), str_printf(a, "%s.o", stem),
                                 packing_tools(a, job, attempt->step),
                                 cost.peak_bytes + WORKER_BYTES}};
    struct error *err = send_with_retries(a, &dispatch);
    os_remove(dispatch.delivery.parcel);
    os_remove(dispatch.delivery.reply);
    if (attempt->node)
        history_remember(attempt->request.history_key,
                         &(struct cost){attempt->result.peak_memory, attempt->result.cpu_seconds});
    return err;
}

void dispatch_note_fault(struct arena *a, const struct session *session, const char *fault) {
    ledger_add_fault(a, session->remote, fault);
}

void dispatch_record(struct arena *a, const struct attempt *attempt) {
    const struct job *job = attempt->job;
    const struct plan_step *step = attempt->step;
    if (!job->session->remote)
        return;
    if (!attempt->result.status && packing_suits(a, job, step))
        remember_like_steps(a, attempt);
    struct step_record record = {
        .source = path_map_name(a, &job->session->paths, job->line->source),
        .program = path_base(step->argv.items[0]),
        .node = attempt->node,
        .inputs = step->inputs,
        .outputs = step->outputs,
        .round = job->rounds,
        .tries = attempt->tries,
        .priority = attempt->node ? slot_priority(a, attempt) : attempt->request.priority,
        .cpu_seconds = attempt->result.cpu_seconds,
        .overhead_seconds = attempt->node ? attempt->overhead_seconds : 0};
    ledger_add_step(a, job->session->remote, &record);
}

struct error *dispatch_run_anywhere(struct arena *a, struct attempt *attempt) {
    bool is_accepted =
        attempt->job->session->remote && packing_suits(a, attempt->job, attempt->step);
    struct error *err = is_accepted ? dispatch_run(a, attempt) : NULL;
    if (!attempt->has_run)
        err = runner_run_here(a, &attempt->request, &attempt->command, &attempt->result);
    dispatch_record(a, attempt);
    return err;
}
