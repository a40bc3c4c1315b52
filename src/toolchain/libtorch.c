#include "toolchain/libtorch.h"

#include "base/fs.h"
#include "base/path.h"
#include "toolchain/python.h"
#include "toolchain/store/store.h"
#include "toolchain/torch.h"

#include <string.h>

bool libtorch_switch(const char *variable) {
    return str_is_on(os_env(variable));
}

/* `12.4`, `124`, `cu124` and `12.4.1` all mean `cu124`. */
static struct error *wanted_variant(struct arena *a, const char *platform, const char **out) {
    const char *given = os_env("TORCH_CUDA_VERSION");
    *out = "cpu";
    if (!given)
        return NULL;
    if (str_starts(platform ? platform : os_name(), "macos"))
        return error_usage(a, "`TORCH_CUDA_VERSION` is set, but macOS has no CUDA libtorch");
    const char *text = str_lower(a, str_trim(a, given));
    const char *digits = str_starts(text, "cu") ? text + strlen("cu") : text;
    struct release release;
    if (digits[strspn(digits, "0123456789.")] || !release_parse(digits, &release) ||
        (release.parts == 1 && release.major < 90))
        return error_hint(a, error_usage(a, "`TORCH_CUDA_VERSION` is `%s`", given),
                          "write it as `12.8`, `128` or `cu128`, or unset it for the CPU");
    *out = release.parts == 1 ? str_printf(a, "cu%u", release.major)
                              : str_printf(a, "cu%u%u", release.major, release.minor);
    return NULL;
}

static struct error *not_found(struct arena *a, const struct libtorch_search *search,
                               const char *variant) {
    const char *download = search->how_to_allow_download;
    return error_hint(a, error_new(a, "libtorch was not found"),
                      "provide it in one of these ways:\n"
                      "- set `LIBTORCH_USE_PYTORCH=1` to use the active Python's torch\n"
                      "- set `LIBTORCH` to the folder of an unpacked libtorch\n"
                      "%s- run `warpwheel toolkit install libtorch@%s+%s`%s%s",
                      os_is_windows() ? "" : "- install it as `/usr/lib/libtorch.so`\n",
                      search->version ? search->version : "VERSION", variant,
                      download ? "\n- " : "", download ? download : "");
}

static struct error *from_store(struct sdk *sdk, const struct libtorch_search *search,
                                const char **root) {
    struct arena *a = sdk->arena;
    struct toolkit_request request = {.kind = TOOLKIT_LIBTORCH,
                                      .version = search->version,
                                      .platform = search->platform,
                                      .offline = sdk->offline};
    TRY(wanted_variant(a, search->platform, &request.variant));
    if (!toolkit_find(a, &request) && !(search->may_download && search->version))
        return not_found(a, search, request.variant);
    struct toolkit toolkit;
    TRY(toolkit_ensure(a, &request, &toolkit));
    *root = toolkit.root;
    return NULL;
}

static struct error *from_python(struct sdk *sdk, const char **root) {
    struct arena *a = sdk->arena;
    const struct python *python;
    TRY(sdk_python(sdk, &python));
    const char *file = python_find(a, python, "torch/version.py", NULL);
    if (!file)
        return error_hint(a,
                          error_new(a, "`LIBTORCH_USE_PYTORCH` is set, but `%s` has no torch",
                                    python->executable),
                          "activate the environment that has it");
    *root = path_dir(a, file);
    return NULL;
}

static struct error *locate(struct sdk *sdk, const struct libtorch_search *search,
                            const char **origin) {
    *origin = "`LIBTORCH_USE_PYTORCH`";
    if (libtorch_switch("LIBTORCH_USE_PYTORCH"))
        return from_python(sdk, &sdk->libtorch);
    *origin = "`LIBTORCH`";
    sdk->libtorch = os_env("LIBTORCH");
    if (sdk->libtorch)
        return NULL;
    *origin = "the system";
    sdk->libtorch = "/usr";
    if (!os_is_windows() && fs_exists("/usr/lib/libtorch.so"))
        return NULL;
    *origin = "warpwheel's store";
    return from_store(sdk, search, &sdk->libtorch);
}

struct error *libtorch_choose(struct sdk *sdk, const struct libtorch_search *search) {
    struct arena *a = sdk->arena;
    const char *origin;
    if (search->prefers_python && (sdk->asked.python || libtorch_switch("LIBTORCH_USE_PYTORCH") ||
                                   (!os_env("LIBTORCH") && sdk_has_torch(sdk))))
        return NULL;
    TRY(locate(sdk, search, &origin));
    const struct torch *torch;
    TRY(error_wrap(a, sdk_torch(sdk, &torch), "cannot use the libtorch from %s", origin));
    struct release wanted = {0};
    if (search->version)
        release_parse(search->version, &wanted);
    if (release_starts(torch->version, wanted) || libtorch_switch("LIBTORCH_BYPASS_VERSION_CHECK"))
        return NULL;
    return error_hint(a,
                      error_new(a, "torch %s is wanted, but `%s`, from %s, is %s", search->version,
                                torch->root, origin, torch->version_text),
                      "provide that version, or set `LIBTORCH_BYPASS_VERSION_CHECK=1`");
}
