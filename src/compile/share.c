#include "compile/share.h"

#include "base/path.h"
#include "compile/cicc.h"
#include "compile/fingerprint.h"
#include "compile/same_program.h"
#include "engine/graph.h"

#include <stdlib.h>
#include <string.h>

static unsigned long number_of(const struct job *job, size_t index) {
    return strtoul(cicc_architecture(job, index), NULL, 10);
}

/* The first step of the class whose architecture is newer than `number`; SIZE_MAX if none is. */
static size_t next_in_class(const struct job *job, const char *class, unsigned long number) {
    size_t next = SIZE_MAX;
    for (size_t i = 0; i < job->plan.steps.count; i++)
        if (cicc_class(job, i) == class && number_of(job, i) > number &&
            (next == SIZE_MAX || number_of(job, i) < number_of(job, next)))
            next = i;
    return next;
}

bool share_is_candidate(const struct job *job, size_t index) {
    const char *class = job->session->no_share ? NULL : cicc_class(job, index);
    return class && next_in_class(job, class, 0) != index;
}

bool share_is_possible(const struct job *job) {
    for (size_t i = 0; i < job->plan.steps.count; i++)
        if (share_is_candidate(job, i))
            return true;
    return false;
}

static const char *path_among(struct arena *a, const struct job *job, const struct strlist *files,
                              const char *ending) {
    return job_path(a, job, cicc_file(files, ending));
}

static bool files_agree(const char *first, const char *second, const char *emitted_lines) {
    struct arena scratch = {0}, *a = &scratch;
    struct strbuf left = {0}, right = {0};
    bool do_agree = succeeded(fs_read(a, first, &left.data, &left.size)) &&
                    succeeded(fs_read(a, second, &right.data, &right.size)) &&
                    ((left.size == right.size && memcmp(left.data, right.data, left.size) == 0) ||
                     !same_program_doubt(a, &left, &right, emitted_lines));
    arena_free(a);
    return do_agree;
}

/* The proof holds if `emitter` is `first`. With another's emitted lines, this is a forecast.
 * Narrowing may keep a declaration for one architecture alone, so a file with enough kernels to
 * pay for it gets a second look, at its whole texts. */
static bool texts_agree(struct arena *a, const struct job *job, const struct plan_step *emitter,
                        const struct plan_step *first, const struct plan_step *second) {
    enum { LEAST_PTX_FOR_WHOLE = 256 << 10 };
    const char *lines = cicc_read_summary(a, job, emitter).emitted_lines,
               *left = path_among(a, job, &first->inputs, ".ii"),
               *right = path_among(a, job, &second->inputs, ".ii");
    return lines &&
           (files_agree(left, right, lines) ||
            (job->level != LEVEL_UNTOUCHED &&
             os_stat(job_path(a, job, emitter->output)).size >= LEAST_PTX_FOR_WHOLE &&
             files_agree(pass_whole_text_path(a, left), pass_whole_text_path(a, right), lines)));
}

/* The architectures of one class that follow no other by their text, oldest first. */
struct leaders {
    const struct job *job;
    VEC_FIELDS(size_t);
};

static bool compare_texts(struct arena *a, struct step *step) {
    struct leaders *leaders = step->context;
    const struct job *job = leaders->job;
    const struct plan_step *steps = job->plan.steps.items;
    size_t oldest = leaders->items[0];
    for (size_t i = oldest;
         (i = next_in_class(job, cicc_class(job, i), number_of(job, i))) != SIZE_MAX;) {
        struct task *task = &job->tasks[i];
        for (size_t j = leaders->count; j-- && !task->leader;)
            if (texts_agree(a, job, &steps[oldest], &steps[leaders->items[j]], &steps[i]))
                task->leader = &steps[leaders->items[j]];
        task->is_forecast = task->leader && task->leader != &steps[oldest];
        if (!task->leader)
            *VEC_ADD(&job->tasks[oldest].arena, leaders) = i;
    }
    return true;
}

static bool ask_front_end(struct arena *a, struct step *step) {
    const struct task_ref *ref = step->context;
    return fingerprint_take(a, ref->job, ref->index) != NULL;
}

static void compare_fingerprints(struct arena *a, const struct leaders *leaders, unsigned threads) {
    const struct job *job = leaders->job;
    struct graph graph = {.threads = threads, .keeps_going = true};
    struct map firsts = {0};
    if (!cicc_read_summary(a, job, &job->plan.steps.items[leaders->items[0]]).emitted_lines)
        return;
    for (size_t i = 1; i < leaders->count; i++) {
        struct task_ref ref = {job, leaders->items[i]};
        graph_add(a, &graph, (struct step){ask_front_end, arena_copy(a, &ref, sizeof ref)});
    }
    graph_run(a, &graph);
    for (size_t i = 0; i < leaders->count; i++) {
        struct task *task = &job->tasks[leaders->items[i]];
        struct plan_step *step = &job->plan.steps.items[leaders->items[i]];
        struct cicc_summary summary = cicc_read_summary(a, job, step);
        if ((i && !task->front_end_messages) || !summary.fingerprint || !summary.emitted_lines)
            continue;
        task->leader = map_get(&firsts, summary.positions);
        if (!task->leader)
            map_put(a, &firsts, summary.positions, step);
    }
}

void share_choose(struct arena *a, const struct job *job, unsigned threads) {
    struct graph graph = {.threads = threads};
    VEC(struct leaders *) classes = {0};
    for (size_t i = 0; i < job->plan.steps.count; i++) {
        if (!cicc_class(job, i) || share_is_candidate(job, i))
            continue;
        struct leaders *leaders = *VEC_ADD(a, &classes) = ARENA_NEW(a, struct leaders);
        leaders->job = job;
        *VEC_ADD(&job->tasks[i].arena, leaders) = i;
        graph_add(a, &graph, (struct step){compare_texts, leaders});
    }
    graph_run(a, &graph);
    for (size_t i = 0; i < classes.count; i++)
        if (classes.items[i]->count > 1 && fingerprint_pays(a, job, classes.items[i]->items[0]))
            compare_fingerprints(a, classes.items[i], threads);
}

bool share_is_proven(struct arena *a, const struct job *job, size_t index) {
    const struct task *task = &job->tasks[index];
    return task->leader && (!task->is_forecast || texts_agree(a, job, task->leader, task->leader,
                                                              &job->plan.steps.items[index]));
}

static struct error *copy_ptx(struct arena *a, const struct job *job, size_t index) {
    struct strbuf ptx = {0}, out = {0};
    TRY(fs_read(a, job_path(a, job, job->tasks[index].leader->output), &ptx.data, &ptx.size));
    const char *target = strstr(ptx.data, "\n.target sm_");
    if (!target)
        return error_hint(a,
                          error_new(a, "cicc wrote PTX with no target for `%s`", job->line->source),
                          "build with `--no-share`, and report this");
    target += strlen("\n.target sm_");
    strbuf_add_bytes(a, &out, ptx.data, (size_t)(target - ptx.data));
    strbuf_add(a, &out, cicc_architecture(job, index));
    strbuf_add(a, &out, target + strspn(target, "0123456789"));
    return fs_write_unflushed(a, job_path(a, job, job->plan.steps.items[index].output), out.data,
                              out.size);
}

/* The stub registers the kernels with the host, and names itself in its line markers. */
static struct error *copy_stub(struct arena *a, const struct job *job, size_t index) {
    const char *from = path_among(a, job, &job->tasks[index].leader->outputs, ".stub.c"),
               *to = path_among(a, job, &job->plan.steps.items[index].outputs, ".stub.c");
    char *text;
    TRY(fs_read(a, from, &text, NULL));
    const char *stub = str_replace(a, text, path_base(from), path_base(to));
    return fs_write_unflushed(a, to, stub, strlen(stub));
}

struct error *share_follow(struct arena *a, const struct job *job, size_t index) {
    TRY(copy_ptx(a, job, index));
    return job->tasks[index].front_end_messages ? NULL : copy_stub(a, job, index);
}
