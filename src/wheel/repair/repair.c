#include "base/path.h"
#include "wheel/repair/job.h"

bool repair_is_excluded(const struct repair_job *job, const char *library) {
    const struct strlist *patterns = &job->options->exclude;
    for (size_t i = 0; i < patterns->count; i++)
        if (path_matches(patterns->items[i], path_base(library)))
            return true;
    return false;
}

static struct error *run_steps(struct arena *a, struct repair_job *job) {
    if (job->options->local_version)
        TRY(wheel_edit_local_version(a, &job->edit, job->options->local_version));
    TRY(repair_scan(a, job));
    TRY(repair_fold_chains(a, job));
    TRY(repair_plan(a, job));
    TRY(repair_windows(a, job));
    TRY(repair_choose_tag(a, job));
    TRY(repair_pin(a, job));
    TRY(repair_apply(a, job));
    return wheel_edit_write(a, &job->edit, job->options->out_dir, &job->result->path);
}

struct error *wheel_repair(struct arena *a, const char *path, const struct repair_options *options,
                           struct repair_result *result) {
    *result = (struct repair_result){0};
    struct repair_job job = {.options = options, .result = result};
    struct error *err = wheel_edit_open(a, path, &job.edit);
    if (!err)
        err = error_wrap(a, run_steps(a, &job), "cannot repair `%s`", path_base(path));
    scratch_dir_end(&job.scratch);
    wheel_close(&job.edit.wheel);
    return err;
}
