#include "driver/pep517/pep517.h"

#include "base/fs.h"
#include "base/hash.h"
#include "base/os/sync.h"
#include "base/path.h"
#include "driver/pep517/job.h"
#include "driver/table/configure.h"
#include "toolchain/search.h"
#include "toolchain/target.h"
#include "toolchain/usage.h"

#include <string.h>

static bool is_switched_off(const char *variable) {
    bool on = true;
    return os_env(variable) && str_to_bool(os_env(variable), &on) && !on;
}

/* What a project with no `backends` key is built for. */
static struct strlist default_backends(struct arena *a, const struct foreign_job *job) {
    struct cell *cell = job->cell;
    const struct torch *torch = sdk_torch_to_match(&cell->sdk);
    bool asked = cell->request->cuda || foreign_is_asked_for_kernels(job);
    bool cpu_torch = torch && !torch->cuda.parts && !torch->hip.parts;
    struct strlist order = {0};
    if (asked || (job->found.mentions_cuda && !is_switched_off("FORCE_CUDA")))
        strlist_add(a, &order, "cuda");
    if (!asked && (!order.count || !job->found.has_cuda_sources || cpu_torch))
        strlist_add(a, &order, "none");
    return order;
}

/* Whether `uses` or an option calls for a back end, which then needs no guess from the scripts. */
static bool names_a_backend(struct arena *a, const struct strlist *uses,
                            const struct backend_request *request) {
    return backends_among(a, &request->forced_on).count ||
           (backends_among(a, uses).count && !is_switched_off("FORCE_CUDA"));
}

static struct error *resolve_target(struct arena *a, struct foreign_job *job) {
    struct cell *cell = job->cell;
    struct strlist uses = {0};
    TRY(foreign_likely_uses(a, cell, &uses));
    if (job->found.requires_torch || (job->found.mentions_torch && sdk_has_torch(&cell->sdk)))
        strlist_add(a, &uses, "torch");
    TRY(sdk_expect(&cell->sdk, &uses));
    struct backend_request request = backend_request_of(a, cell, &cell->settings);
    if (!request.order.count && !names_a_backend(a, &uses, &request))
        request.order = default_backends(a, job);
    TRY(target_choose_vendors(&cell->sdk, &uses, &request));
    struct facts facts = cell_facts(cell);
    TRY(settings_resolve(a, &cell->project->settings, &facts, &cell->settings));
    return cell_resolve(cell, &uses, true);
}

/* Among the temporary files, because few build scripts cope with every character that a project's
 * path may have. The name starts as the cell decides, so that the next build finds what a killed
 * one left. Its end is new each time, because that one's compilers may still be writing. */
static struct error *name_work_dir(struct arena *a, struct foreign_job *job,
                                   const char **siblings) {
    const char *parent = os_private_dir(a, "warpwheel-builds");
    if (!parent)
        return error_hint(a, error_new(a, "cannot make a private folder in `%s`", os_temp_dir()),
                          "set `TMPDIR` to a folder that you may write to");
    cell_place(a, job->cell);
    struct digest digest = hash_bytes(job->cell->dir, strlen(job->cell->dir));
    const char *stem = str_slice(a, digest_hex(a, &digest), 16);
    /* On Windows they end with the build, and the folder's path is part of every cache key. */
    job->work_dir = str_printf(a, "%s/%s-%08x", os_real_path(a, parent), stem,
                               os_is_windows() ? 0 : (unsigned)os_random());
    *siblings = str_printf(a, "%s-*", stem);
    return NULL;
}

static void remove_matches(struct arena *a, const char *dir, const char *pattern) {
    struct strlist names = fs_glob(a, dir, pattern);
    for (size_t i = 0; i < names.count; i++)
        (void)fs_remove_tree(a, path_join(a, dir, names.items[i]));
}

static struct error *prepare(struct arena *a, struct foreign_job *job) {
    struct cell *cell = job->cell;
    const char *siblings = NULL;
    TRY(name_work_dir(a, job, &siblings));
    foreign_place_sources(a, job);
    TRY(cell_start(a, cell));
    remove_matches(a, path_dir(a, job->work_dir), siblings);
    cell->scratch_dir = job->work_dir;
    os_remove_on_interrupt(job->work_dir);
    strlist_extend(a, &job->env, &cell->env);
    return error_wrap(a, foreign_copy_sources(a, job), "cannot copy the sources of `%s`",
                      cell->project->dir);
}

struct error *foreign_build(struct arena *a, struct cell *cell, const char **raw_wheel) {
    struct foreign_job job = {.cell = cell, .found = foreign_survey(a, cell)};
    TRY(resolve_target(a, &job));
    TRY(foreign_provide_uses(a, cell));
    TRY(prepare(a, &job));
    TRY(foreign_set_compilers(a, &job));
    TRY(foreign_make_wheel(a, &job, path_join(a, cell->dir, "unrepaired"), raw_wheel));
    return foreign_check_gpu_code(a, &job, *raw_wheel);
}

struct error *foreign_sdist(struct arena *a, struct cell *cell, const char *out_dir,
                            const char **sdist) {
    struct foreign_job job = {.cell = cell, .found = foreign_survey(a, cell)};
    const char *made;
    TRY(prepare(a, &job));
    TRY(foreign_call_backend(a, &job, "sdist", path_join(a, job.work_dir, "sdist"), &made));
    *sdist = path_join(a, out_dir, path_base(made));
    return fs_copy(a, made, *sdist);
}
