#include "engine/admission.h"

/* Left for the linker, Python and the rest of the machine, when no budget was given. */
#define RESERVE_BYTES ((uint64_t)256 << 20)

struct judge {
    struct arena *arena;
    struct step_queue *queue;
    const struct admission_limits *limits;
    const struct admission_probes *probes;
};

struct memory_room {
    uint64_t now;       /* for a new step */
    uint64_t when_idle; /* once only the steps that jumped the queue are left */
};

static uint64_t minus(uint64_t left, uint64_t right) {
    return left > right ? left - right : 0;
}

static bool is_running(const struct queued_step *step) {
    return step->state != QUEUE_WAITING;
}

static bool is_ours(const struct judge *judge, const struct queued_step *step) {
    return step->group == judge->limits->group;
}

/* Nobody waits for another build that its user has suspended. */
static bool will_finish(const struct judge *judge, const struct queued_step *step) {
    return is_ours(judge, step) || !judge->probes->is_stopped(judge->arena, step->process);
}

/* A budget is the build's own; free memory is shared with the other builds. */
static bool shares_memory(const struct judge *judge, const struct queued_step *step) {
    return is_running(step) && (is_ours(judge, step) || !judge->limits->budget);
}

static bool must_wait_for_any(const struct judge *judge, bool alone) {
    for (size_t i = 0; i < judge->queue->count; i++) {
        const struct queued_step *step = &judge->queue->items[i];
        if ((alone ? is_running(step) : shares_memory(judge, step)) && will_finish(judge, step))
            return true;
    }
    return false;
}

/* The one that runs, else the first that waits. */
static struct queued_step *find_lone_step(const struct judge *judge) {
    struct queued_step *first = NULL;
    for (size_t i = 0; i < judge->queue->count; i++) {
        struct queued_step *step = &judge->queue->items[i];
        if (step->alone && (!first || is_running(step)) && will_finish(judge, step))
            first = step;
    }
    return first;
}

static struct queued_step *best_waiting(const struct judge *judge, uint64_t max_bytes) {
    struct queued_step *best = NULL;
    for (size_t i = 0; i < judge->queue->count; i++) {
        struct queued_step *step = &judge->queue->items[i];
        if (is_ours(judge, step) && !is_running(step) && step->bytes <= max_bytes &&
            (!best || step->priority > best->priority))
            best = step;
    }
    return best;
}

static bool has_free_slot(const struct judge *judge) {
    unsigned running = 0;
    for (size_t i = 0; i < judge->queue->count; i++)
        running += is_ours(judge, &judge->queue->items[i]) && is_running(&judge->queue->items[i]);
    return running < judge->limits->jobs;
}

/* What a process's steps were promised in all; 0 unless `index` is the first of them. */
static uint64_t promised_to_process(const struct judge *judge, size_t index) {
    uint64_t promised = 0;
    for (size_t i = 0; i < judge->queue->count; i++) {
        const struct queued_step *step = &judge->queue->items[i];
        if (step->process != judge->queue->items[index].process || !shares_memory(judge, step))
            continue;
        if (i < index)
            return 0;
        promised += step->bytes;
    }
    return promised;
}

static struct memory_room measure_room(const struct judge *judge) {
    uint64_t held = 0, yet_to_grow = 0, jumped = 0;
    for (size_t i = 0; i < judge->queue->count; i++) {
        const struct queued_step *step = &judge->queue->items[i];
        if (!shares_memory(judge, step))
            continue;
        jumped += step->state == QUEUE_JUMPED ? step->bytes : 0;
        uint64_t promised = promised_to_process(judge, i);
        if (!promised)
            continue;
        uint64_t resident = judge->probes->held_by_steps_of(judge->arena, step->process);
        held += resident;
        yet_to_grow += minus(promised, resident);
    }
    uint64_t unused = judge->limits->budget
                          ? minus(judge->limits->budget, held)
                          : minus(judge->probes->available(judge->arena), RESERVE_BYTES);
    return (struct memory_room){minus(unused, yet_to_grow), minus(unused + held, jumped)};
}

/* True if it fits even should the running steps take all that they were promised once more, which
 * saves looking at each of their processes. Under a budget, only they can tell what is held. */
static bool fits_amply(const struct judge *judge, uint64_t bytes) {
    for (size_t i = 0; i < judge->queue->count; i++)
        if (shares_memory(judge, &judge->queue->items[i]))
            bytes += judge->queue->items[i].bytes;
    return !judge->limits->budget &&
           bytes <= minus(judge->probes->available(judge->arena), RESERVE_BYTES);
}

static struct queued_step *start(struct queued_step *step, enum queue_state state) {
    if (step)
        step->state = state;
    return step;
}

struct queued_step *admission_next(struct arena *a, struct step_queue *queue,
                                   const struct admission_limits *limits,
                                   const struct admission_probes *probes) {
    const struct judge judge = {a, queue, limits, probes};
    struct queued_step *first = best_waiting(&judge, UINT64_MAX);
    if (!first)
        return NULL;
    struct queued_step *lone = find_lone_step(&judge);
    if (lone) {
        bool may_start = is_ours(&judge, lone) && !must_wait_for_any(&judge, true);
        return may_start ? start(lone, QUEUE_RUNNING) : NULL;
    }
    if (!has_free_slot(&judge))
        return NULL;
    if (!must_wait_for_any(&judge, false) || fits_amply(&judge, first->bytes))
        return start(first, QUEUE_RUNNING);
    struct memory_room room = measure_room(&judge);
    if (first->bytes <= room.now)
        return start(first, QUEUE_RUNNING);
    /* A smaller step may use the idle core, if it leaves enough for the first one's turn. */
    uint64_t spare = minus(room.when_idle, first->bytes);
    return start(best_waiting(&judge, spare < room.now ? spare : room.now), QUEUE_JUMPED);
}
