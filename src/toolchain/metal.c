#include "toolchain/metal.h"

#include "base/fs.h"
#include "base/run.h"
#include "toolchain/found.h"

/* Not remembered: `xcode-select` changes the answers, and xcrun has a cache of its own. */
static struct error *ask(struct arena *a, const char *xcrun, const char *question,
                         const char **answer) {
    TRY(run_argv(a, ARGV(xcrun, "-sdk", "macosx", question), answer));
    *answer = str_trim(a, *answer);
    return NULL;
}

static struct error *find_metal(struct sdk *sdk, struct metal *out) {
    struct arena *a = sdk->arena;
    out->xcrun = fs_which(a, "xcrun");
    if (!out->xcrun)
        return error_new(a, "there is no `xcrun` on `PATH`");
    const char *version;
    TRY(ask(a, out->xcrun, "--show-sdk-path", &out->root));
    TRY(ask(a, out->xcrun, "--show-sdk-version", &version));
    release_parse(version, &out->version);
    if (!fs_is_dir(str_printf(a, "%s/System/Library/Frameworks/Metal.framework", out->root)))
        return error_new(a, "the SDK in `%s` has no Metal framework", out->root);
    if (!release_in_range(out->version, sdk->ranges[BACKEND_METAL]))
        return error_new(a, "the macOS SDK is %s, and the project needs `metal%s`", version,
                         sdk->ranges[BACKEND_METAL]);
    return NULL;
}

struct error *sdk_metal(struct sdk *sdk, const struct metal **out) {
    struct arena *a = sdk->arena;
    struct sdk_found *found = sdk_found(sdk);
    if (!found->metal) {
        struct metal *metal = ARENA_NEW(a, struct metal);
        TRY(error_hint(a, error_wrap(a, find_metal(sdk, metal), "Metal was not found"),
                       "Metal needs macOS with Xcode installed"));
        found->metal = metal;
    }
    *out = found->metal;
    return NULL;
}

struct error *metal_compile_command(struct sdk *sdk, struct strlist *argv) {
    struct arena *a = sdk->arena;
    const struct metal *metal;
    TRY(sdk_metal(sdk, &metal));
    struct error *err =
        run_argv(a, ARGV(metal->xcrun, "-sdk", "macosx", "metal", "--version"), NULL);
    if (err)
        return error_hint(a, error_wrap(a, err, "the Metal compiler is not installed"),
                          "install all of Xcode; from Xcode 26 also run `xcodebuild "
                          "-downloadComponent MetalToolchain`");
    STRLIST_ADD(a, argv, metal->xcrun, "-sdk", "macosx", "metal");
    if (os_env("MACOSX_DEPLOYMENT_TARGET"))
        strlist_addf(a, argv, "-mmacosx-version-min=%s", os_env("MACOSX_DEPLOYMENT_TARGET"));
    return NULL;
}

struct error *metal_library_command(struct sdk *sdk, struct strlist *argv) {
    const struct metal *metal;
    TRY(sdk_metal(sdk, &metal));
    STRLIST_ADD(sdk->arena, argv, metal->xcrun, "-sdk", "macosx", "metallib");
    return NULL;
}
