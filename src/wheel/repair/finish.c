#include "base/fs.h"
#include "base/path.h"
#include "wheel/repair/repair.h"

static struct error *finish_through(struct arena *a, const char *path, const char *scratch,
                                    const struct repair_options *options,
                                    const struct check_options *check,
                                    struct repair_result *result) {
    struct repair_options repair = *options;
    repair.out_dir = scratch;
    TRY(wheel_repair(a, path, &repair, result));
    const char *repaired = result->path;
    TRY(check_built_wheel(a, repaired, check));
    result->path = path_join(a, options->out_dir, path_base(repaired));
    return os_rename(a, repaired, result->path);
}

struct error *wheel_finish(struct arena *a, const char *path, const struct repair_options *options,
                           const struct check_options *check, struct repair_result *result) {
    struct scratch_dir scratch = {0};
    TRY(scratch_dir_begin(a, options->out_dir, &scratch));
    struct error *err = finish_through(a, path, scratch.path, options, check, result);
    scratch_dir_end(&scratch);
    return err;
}
