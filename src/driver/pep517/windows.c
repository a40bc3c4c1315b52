/* Windows cannot run a script in a compiler's place, so each build system is asked to put `cc` in
 * front of its compilers. setuptools has no way to, and runs cl itself. */
#include "driver/pep517/job.h"

#include "base/path.h"
#include "base/run.h"
#include "base/windows_words.h"
#include "toolchain/msvc.h"

static void use_toolset(struct arena *a, struct foreign_job *job, const struct compiler *cl) {
    /* Or setuptools would look for a toolset of its own, and CMake might take a gcc on `PATH`. */
    strlist_add(a, &job->env, "DISTUTILS_USE_SDK=1");
    strlist_add(a, &job->program_dirs, path_to_native(a, path_dir(a, cl->path)));
    for (const char *const *name = ARGV("CC", "CXX"); *name; name++)
        if (!os_env(*name))
            strlist_addf(a, &job->env, "%s=cl", *name);
}

static void use_cuda(struct arena *a, struct foreign_job *job) {
    struct cell *cell = job->cell;
    struct strlist nvcc = {0};
    STRLIST_ADD(a, &nvcc, path_to_native(a, cell->program), "cc", "--", cell->cuda->nvcc);
    /* torch writes this into a Ninja file as it is. */
    strlist_addf(a, &job->env, "PYTORCH_NVCC=%s",
                 str_replace(a, windows_join(a, &nvcc), "$", "$$"));
    strlist_addf(a, &job->env, "NVCC_PREPEND_FLAGS=%s",
                 msvc_nvcc_variable(a, cell->cuda, "NVCC_PREPEND_FLAGS"));
    strlist_add(a, &job->program_dirs, path_join(a, cell->cuda->root, "bin"));
    strlist_extend(a, &cell->library_dirs, &cell->cuda->library_dirs);
}

struct error *foreign_set_windows_compilers(struct arena *a, struct foreign_job *job) {
    const struct compiler *cl = NULL;
    struct error *err = sdk_msvc(&job->cell->sdk, &cl);
    if (!err)
        use_toolset(a, job, cl);
    else if (msvc_toolsets(a).count)
        return err; /* with none at all, the project may have nothing to compile */
    for (const char *const *language = ARGV("C", "CXX", "CUDA"); *language; language++)
        strlist_addf(a, &job->env, "CMAKE_%s_COMPILER_LAUNCHER=%s;cc;--", *language,
                     job->cell->program);
    if (job->cell->cuda)
        use_cuda(a, job);
    return NULL;
}
