/* The `test` step: one wheel, installed into a new environment that is removed afterwards. */
#ifndef WARPWHEEL_RELEASE_TEST_H
#define WARPWHEEL_RELEASE_TEST_H

#include "driver/request.h"
#include "project/matrix_settings.h"
#include "project/project.h"

#define SELECT_VARIABLE "WARPWHEEL_SELECT_CUDA"

struct wheel_test {
    const struct test_settings *settings;
    const struct project *project;
    const struct project *root; /* of the workspace, for groups that the member lacks; or NULL */
    const char *wheel;
    /* The cell's. Read are `python`, `cuda`, `backend`, `arch`, `find_links`, `fresh_wheels`,
     * `offline`, `jobs`, `memory` and `no_cache`. */
    const struct build_request *request;
    const char *torch;         /* `build_result.torch`; NULL if the build used none */
    unsigned variant;          /* the CUDA major to test of a merged wheel; else 0 */
    const char *select_by;     /* what that wheel follows at import; or NULL */
    const struct facts *facts; /* for placeholders; `{python}` and `{wheel}` are answered here */
    const char *artifact_dir;  /* this test's alone: replaced if there are artifacts */
};

/* All output is raised as report events. `artifacts` gets the paths of the files that were left. */
struct error *wheel_test_run(struct arena *a, const struct wheel_test *test,
                             struct strlist *artifacts);

#endif
