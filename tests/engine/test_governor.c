#include "unit.h"

#include "base/run.h"
#include "engine/admission.h"
#include "engine/governor.h"

#include <stdio.h>

#define GIB ((uint64_t)1 << 30)

enum { OURS = 1, THEIRS = 2, NOBODY = 0, MAX_STEPS = 8 };

/* In the tests of the rules, step N is process N. */
static struct {
    uint64_t available, held[MAX_STEPS];
    bool stopped[MAX_STEPS];
} fake;

static uint64_t fake_available(struct arena *a) {
    (void)a;
    return fake.available;
}

static uint64_t fake_held(struct arena *a, uint64_t process) {
    (void)a;
    return fake.held[process];
}

static bool fake_stopped(struct arena *a, uint64_t process) {
    (void)a;
    return fake.stopped[process];
}

static struct queued_step *add(void **state, struct step_queue *queue, uint64_t gibibytes,
                               double priority, enum queue_state step_state) {
    if (!queue->count)
        memset(&fake, 0, sizeof fake);
    struct queued_step *step = VEC_ADD(unit_arena(state), queue);
    *step = (struct queued_step){queue->count,    queue->count, OURS,
                                 gibibytes * GIB, priority,     step_state};
    return step;
}

static uint64_t next(void **state, struct step_queue *queue, unsigned jobs, uint64_t budget) {
    const struct admission_probes probes = {fake_available, fake_held, fake_stopped};
    const struct admission_limits limits = {OURS, jobs, budget * GIB};
    const struct queued_step *step = admission_next(unit_arena(state), queue, &limits, &probes);
    return step ? step->id : NOBODY;
}

static void the_longest_go_first_until_the_slots_are_full(void **state) {
    struct step_queue queue = {0};
    add(state, &queue, 1, 5, QUEUE_WAITING);
    add(state, &queue, 1, 9, QUEUE_WAITING);
    add(state, &queue, 1, 5, QUEUE_WAITING);
    add(state, &queue, 1, 0, QUEUE_RUNNING)->group = THEIRS;
    assert_int_equal(next(state, &queue, 2, 100), 2);
    assert_int_equal(next(state, &queue, 2, 100), 1);
    assert_int_equal(next(state, &queue, 2, 100), NOBODY);
}

static void a_step_too_large_runs_when_nothing_else_does(void **state) {
    struct step_queue queue = {0};
    add(state, &queue, 9, 1, QUEUE_WAITING);
    add(state, &queue, 9, 1, QUEUE_WAITING);
    assert_int_equal(next(state, &queue, 4, 2), 1);
    assert_int_equal(next(state, &queue, 4, 2), NOBODY);
}

static void growth_still_to_come_is_kept_free(void **state) {
    struct step_queue queue = {0};
    add(state, &queue, 4, 1, QUEUE_RUNNING)->group = THEIRS;
    add(state, &queue, 4, 1, QUEUE_WAITING);
    fake.available = 6 * GIB;
    fake.held[1] = 1 * GIB;
    assert_int_equal(next(state, &queue, 4, 0), NOBODY);
    fake.held[1] = 3 * GIB;
    assert_int_equal(next(state, &queue, 4, 0), 2);
}

static void a_step_over_its_prediction_counts_in_full(void **state) {
    struct step_queue queue = {0};
    add(state, &queue, 1, 1, QUEUE_RUNNING);
    add(state, &queue, 2, 1, QUEUE_WAITING);
    fake.held[1] = 3 * GIB;
    assert_int_equal(next(state, &queue, 4, 4), NOBODY);
    assert_int_equal(next(state, &queue, 4, 5), 2);
}

static void small_steps_pass_a_large_one_without_starving_it(void **state) {
    struct step_queue queue = {0};
    add(state, &queue, 4, 9, QUEUE_RUNNING);
    add(state, &queue, 7, 9, QUEUE_WAITING);
    add(state, &queue, 1, 1, QUEUE_WAITING);
    add(state, &queue, 1, 1, QUEUE_WAITING);
    assert_int_equal(next(state, &queue, 4, 8), 3);
    assert_int_equal(next(state, &queue, 4, 8), NOBODY);
}

static void a_lone_step_waits_for_all_and_keeps_all_out(void **state) {
    struct step_queue queue = {0};
    add(state, &queue, 1, 1, QUEUE_RUNNING)->group = THEIRS;
    add(state, &queue, 1, 9, QUEUE_WAITING);
    add(state, &queue, 1, 1, QUEUE_WAITING)->alone = true;
    assert_int_equal(next(state, &queue, 4, 100), NOBODY);
    fake.stopped[1] = true;
    assert_int_equal(next(state, &queue, 4, 100), 3);
    assert_int_equal(next(state, &queue, 4, 100), NOBODY);
}

struct crowd {
    struct budget budget;
    struct os_monitor *monitor;
    unsigned inside, most_inside, done;
    bool lone_inside, lone_had_company;
};

static void take_turns(void *context, unsigned index) {
    struct crowd *crowd = context;
    struct arena a = {0};
    for (unsigned turn = 0; turn < 10; turn++) {
        struct governor_request request = {GIB, index, .alone = index == 0};
        struct governor_ticket *ticket = governor_acquire(&a, &crowd->budget, &request);
        os_monitor_enter(crowd->monitor);
        crowd->lone_had_company |= crowd->lone_inside || (request.alone && crowd->inside);
        crowd->lone_inside = request.alone;
        if (++crowd->inside > crowd->most_inside)
            crowd->most_inside = crowd->inside;
        os_monitor_leave(crowd->monitor);
        os_sleep(0.005);
        os_monitor_enter(crowd->monitor);
        crowd->inside--;
        crowd->done++;
        crowd->lone_inside = false;
        os_monitor_leave(crowd->monitor);
        governor_release(ticket);
    }
    arena_free(&a);
}

static void use_own_queue(void **state) {
    os_set_env("TMPDIR", NULL);
    os_set_env("TMPDIR", unit_dir(state));
}

static void threads_keep_within_the_budget(void **state) {
    use_own_queue(state);
    struct crowd crowd = {{.jobs = 8, .memory = 3 * GIB}, os_monitor_new(unit_arena(state))};
    os_run_threads(8, take_turns, &crowd);
    assert_int_equal(crowd.done, 80);
    assert_in_range(crowd.most_inside, 2, 3);
    assert_false(crowd.lone_had_company);
}

static struct governor_ticket *take_the_only_slot(struct arena *a) {
    return governor_acquire(a, &(struct budget){.jobs = 1}, &(struct governor_request){GIB, 1});
}

static int hold_and_die(struct arena *a, const char *const *words) {
    take_the_only_slot(a);
    puts("holding");
    fflush(stdout);
    os_sleep(0.3);
    (void)fs_write_text(a, words[0], "");
    _Exit(9);
}

static void queue_behind_holder(void *context, const char *line) {
    void **state = context;
    (void)line;
    governor_release(take_the_only_slot(unit_arena(state)));
    assert_true(fs_exists(unit_path(state, "dying")));
}

static void a_killed_holder_gives_up_its_place(void **state) {
    use_own_queue(state);
    struct os_command holder = unit_child(unit_arena(state), ARGV(unit_path(state, "dying")));
    holder.on_line = queue_behind_holder;
    holder.context = state;
    assert_error(run_capture(unit_arena(state), &holder, NULL), "status 9: holding");
    struct strlist left = fs_glob(unit_arena(state), unit_dir(state), "warpwheel-governor*/*");
    assert_int_equal(left.count, 1);
    assert_string_equal(path_base(left.items[0]), "queue");
}

UNIT_MAIN_WITH_CHILD(hold_and_die, UNIT(the_longest_go_first_until_the_slots_are_full),
                     UNIT(a_step_too_large_runs_when_nothing_else_does),
                     UNIT(growth_still_to_come_is_kept_free),
                     UNIT(a_step_over_its_prediction_counts_in_full),
                     UNIT(small_steps_pass_a_large_one_without_starving_it),
                     UNIT(a_lone_step_waits_for_all_and_keeps_all_out),
                     UNIT(threads_keep_within_the_budget), UNIT(a_killed_holder_gives_up_its_place))
