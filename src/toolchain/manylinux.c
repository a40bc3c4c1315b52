#include "toolchain/manylinux.h"

#include "base/os/system.h"
#include "base/run.h"
#include "toolchain/cuda.h"
#include "toolchain/found.h"

static struct error *choose_gcc(struct sdk *sdk, unsigned *major) {
    struct arena *a = sdk->arena;
    const struct cuda *cuda = sdk_found(sdk)->cuda;
    *major = MANYLINUX_NEWEST_GCC;
    if (!cuda && sdk->enabled[BACKEND_CUDA])
        TRY(sdk_cuda(sdk, &cuda));
    if (cuda && str_eq(cuda->include_dir, "/usr/include"))
        return error_hint(a,
                          error_new(a,
                                    "a manylinux build cannot use the CUDA toolkit whose headers "
                                    "are among the system's, in `/usr/include`"),
                          "install another with `warpwheel toolkit install cuda@%s`, and give its "
                          "root to `--cuda`",
                          release_minor_text(a, cuda->version));
    if (cuda && cuda->max_gcc && cuda->max_gcc < *major)
        *major = cuda->max_gcc;
    return NULL;
}

static void note_unused_variables(struct sdk *sdk) {
    struct strlist set = {0};
    for (const char *const *name = ARGV("CC", "CXX", "CUDAHOSTCXX", "NVCC_CCBIN"); *name; name++)
        if (os_env(*name))
            strlist_add(sdk->arena, &set, *name);
    if (set.count)
        sdk_note(sdk, "a manylinux build has its own compilers, and ignores %s",
                 quoted_list(sdk->arena, &set));
}

struct error *sdk_manylinux(struct sdk *sdk, const struct toolkit **out) {
    struct arena *a = sdk->arena;
    struct sdk_found *found = sdk_found(sdk);
    if (!found->manylinux) {
        struct toolkit *toolkit = ARENA_NEW(a, struct toolkit);
        unsigned major;
        TRY(choose_gcc(sdk, &major));
        struct toolkit_request request = {.kind = TOOLKIT_MANYLINUX,
                                          .version = sdk->manylinux,
                                          .variant = str_printf(a, "gcc%u", major),
                                          .offline = sdk->offline};
        TRY(toolkit_ensure(a, &request, toolkit));
        note_unused_variables(sdk);
        found->manylinux = toolkit;
    }
    *out = found->manylinux;
    return NULL;
}

struct error *manylinux_compiler(struct sdk *sdk, enum language language, struct compiler *out) {
    struct arena *a = sdk->arena;
    const struct toolkit *toolkit;
    TRY(sdk_manylinux(sdk, &toolkit));
    struct error *err = compiler_open(
        a, manylinux_tool(a, toolkit, language == LANGUAGE_C ? "gcc" : "g++"), language, out);
    out->origin = toolkit->name;
    /* Its libstdc++ must come before one in a folder of the user's, as conda's Python names. */
    struct strlist own_dirs = newest_first(a, toolkit->root, "lib/gcc/*/*");
    if (own_dirs.count)
        strlist_addf(a, &out->flags, "-L%s", own_dirs.items[0]);
    return error_hint(a, error_wrap(a, err, "cannot use %s", toolkit->name),
                      "run `warpwheel toolkit remove %s`, and build again", toolkit->name);
}

struct error *manylinux_host_compiler(struct sdk *sdk, struct compiler *out) {
    struct arena *a = sdk->arena;
    if (!ambient_ccbin(a))
        return manylinux_compiler(sdk, LANGUAGE_CXX, out);
    return error_hint(a,
                      error_usage(a, "a manylinux build cannot give nvcc `%s`", ambient_ccbin(a)),
                      "take `-ccbin` out of `NVCC_PREPEND_FLAGS` and `NVCC_APPEND_FLAGS`");
}
