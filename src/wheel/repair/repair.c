#include "base/path.h"
#include "wheel/patterns.h"
#include "wheel/repair/job.h"

bool repair_is_excluded(struct arena *a, const struct repair_job *job, const char *library) {
    return patterns_match_library(a, &job->options->exclude, path_base(library));
}

bool repair_is_optional(struct arena *a, const struct repair_job *job, const char *member) {
    return patterns_match_binary(a, &job->options->optional, member);
}

static struct error *repair_fully(struct arena *a, struct repair_job *job) {
    TRY(repair_fold_chains(a, job));
    TRY(repair_plan(a, job));
    TRY(repair_windows(a, job));
    TRY(repair_choose_tag(a, job));
    TRY(repair_pin(a, job));
    return repair_apply(a, job);
}

/* The plan is not carried out, but it tells which packages the binaries need. */
static struct error *only_pin(struct arena *a, struct repair_job *job) {
    job->result->platform = job->edit.name.platform;
    TRY(repair_plan(a, job));
    return repair_pin(a, job);
}

static struct error *run_steps(struct arena *a, struct repair_job *job) {
    if (job->options->local_version)
        TRY(wheel_edit_local_version(a, &job->edit, job->options->local_version));
    TRY(repair_scan(a, job));
    job->loader = loader_new(a, job->options->python,
                             headers_get_all(a, &job->edit.metadata, "Requires-Dist"));
    job->loader.machine = job->machine;
    job->loader.library_dirs = job->options->library_dirs;
    TRY(job->options->leave_binaries ? only_pin(a, job) : repair_fully(a, job));
    return wheel_edit_write(a, &job->edit, job->options->out_dir, &job->result->path);
}

struct error *wheel_repair(struct arena *a, const char *path, const struct repair_options *options,
                           struct repair_result *result) {
    *result = (struct repair_result){0};
    struct repair_job job = {.options = options, .result = result};
    struct error *err = wheel_edit_open(a, path, &job.edit);
    if (!err)
        err = error_wrap(a, run_steps(a, &job), "cannot repair `%s`", path_base(path));
    loader_close(&job.loader);
    scratch_dir_end(&job.scratch);
    wheel_close(&job.edit.wheel);
    return err;
}
