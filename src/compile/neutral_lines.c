#include "compile/neutral_lines.h"

#include "base/path.h"
#include "base/run.h"
#include "compile/cicc.h"
#include "format/cubin_lines.h"

/* For less, ptxas takes about as long as starting it does. */
enum { LEAST_PTX = 32 << 10 };
/* ptxas writes the first row of a called function twice, unless it is a few lines from the row
 * before. Real lines seldom are, so these never are. */
enum { SPACING = 16 };

/* A debugger's or a sanitizer's data may have lines in other places. */
static bool has_plain_line_tables(const struct job *job, const struct plan_step *step) {
    if (step->kind != STEP_ASSEMBLE || !job->plan.has_device_lines || !cicc_is_measured(job) ||
        step->inputs.count != 1 || step->outputs.count != 1)
        return false;
    for (size_t i = 1; i < step->argv.count; i++)
        if (path_matches_any(ARGV("-g", "-*debug*", "-*sanitize*"), step->argv.items[i]))
            return false;
    return strlist_has(&step->argv, "--generate-line-info");
}

static struct plan_step step_for_copy(struct arena *a, const struct plan_step *planned) {
    const char *copy = str_printf(a, "%s.ptx", planned->outputs.items[0]);
    struct plan_step step = *planned;
    step.argv = step.inputs = (struct strlist){0};
    strlist_add(a, &step.inputs, copy);
    for (size_t i = 0; i < planned->argv.count; i++) {
        const char *word = planned->argv.items[i];
        strlist_add(a, &step.argv, str_eq(word, planned->inputs.items[0]) ? copy : word);
    }
    return step;
}

static void number_places(struct arena *a, const struct places *places, struct neutral_lines *out) {
    out->real = arena_copy(a, places->items, places->count * sizeof *places->items);
    for (size_t i = 0; i < places->count; i++)
        *VEC_ADD(a, &out->numbered) =
            (struct place){places->items[i].file, SPACING * ((uint32_t)i + 1)};
}

bool neutral_lines_prepare(struct arena *a, const struct job *job, size_t index,
                           struct neutral_lines *out) {
    const struct plan_step *planned = &job->plan.steps.items[index];
    if (!has_plain_line_tables(job, planned))
        return false;
    struct arena scratch = {0};
    struct strbuf ptx = {0};
    struct ptx_lines lines;
    *out = (struct neutral_lines){planned, step_for_copy(a, planned)};
    bool is_ready = succeeded(fs_read(&scratch, job_path(a, job, planned->inputs.items[0]),
                                      &ptx.data, &ptx.size)) &&
                    ptx.size >= LEAST_PTX && ptx_lines_read(&scratch, ptx.data, &lines) &&
                    lines.places.count;
    if (is_ready) {
        number_places(a, &lines.places, out);
        ptx = ptx_lines_move(&scratch, &lines, out->numbered.items);
        is_ready = succeeded(fs_write_unflushed(
            &scratch, job_path(a, job, out->step.inputs.items[0]), ptx.data, ptx.size));
    }
    arena_free(&scratch);
    return is_ready;
}

const char *neutral_lines_rename(struct arena *a, const struct neutral_lines *neutral,
                                 const char *messages) {
    return str_replace(a, messages, path_base(neutral->step.inputs.items[0]),
                       path_base(neutral->planned->inputs.items[0]));
}

bool neutral_lines_restore(const struct job *job, const struct neutral_lines *neutral) {
    struct arena scratch = {0}, *a = &scratch;
    const char *path = job_path(a, job, neutral->step.outputs.items[0]);
    struct strbuf cubin = {0}, moved;
    os_remove(job_path(a, job, neutral->step.inputs.items[0]));
    bool is_restored = succeeded(fs_read(a, path, &cubin.data, &cubin.size)) &&
                       cubin_move_lines(a, &cubin, &neutral->numbered, neutral->real, &moved) &&
                       succeeded(fs_write_unflushed(a, path, moved.data, moved.size));
    arena_free(a);
    return is_restored;
}
