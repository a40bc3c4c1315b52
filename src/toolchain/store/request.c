/* Reading and checking what is asked of the store. */
#include "base/outcome.h"
#include "toolchain/store/entry.h"
#include "toolchain/store/source.h"

#include <string.h>

const struct toolkit_source *const toolkit_sources[] = {
    &source_nvidia,
    &source_conda_forge,
    &source_pypi_cuda,
    &source_pytorch,
    &source_pypi_libtorch,
    &source_manylinux,
    NULL,
};

struct error *toolkit_parse(struct arena *a, const char *text, struct toolkit_request *request) {
    const char *kind = str_slice(a, text, strcspn(text, "@")), *rest = text + strlen(kind);
    if (!toolkit_kind_named(kind, &request->kind))
        return error_hint(a, error_usage(a, "unknown toolkit `%s`", text),
                          "name one as `cuda@12.9`, `libtorch@2.11+cpu` or `manylinux@2.28`");
    const char *plus = strchr(rest, '+');
    request->version = *rest ? str_slice(a, rest + 1, strcspn(rest + 1, "+")) : NULL;
    request->variant = plus ? plus + 1 : NULL;
    return NULL;
}

static struct error *check_version(struct arena *a, const struct toolkit_request *request) {
    struct release release;
    if (!request->version || (release_parse(request->version, &release) &&
                              str_eq(release_text(a, release), request->version)))
        return NULL;
    return error_hint(
        a, error_usage(a, "`%s` is not a version", request->version), "write one as %s",
        request->kind == TOOLKIT_CUDA ? "`13`, `12.9` or `13.0.2`" : "`2.11` or `2.11.0`");
}

static struct error *check_variant(struct arena *a, const struct toolkit_request *request,
                                   const struct store_platform *platform) {
    const char *variant = request->variant;
    if (variant && request->kind == TOOLKIT_CUDA)
        return error_usage(a, "CUDA has no variants such as `+%s`", variant);
    if (!variant || str_eq(variant, "cpu"))
        return NULL;
    const char *number = str_after(variant, str_starts(variant, "cu") ? "cu" : "rocm");
    if (!number || !*number || number[strspn(number, "0123456789.")] || strstr(number, ".."))
        return error_hint(a, error_usage(a, "unknown variant `+%s`", variant),
                          "write one as `+cpu`, `+cu130` or `+rocm7.1`");
    if (str_eq(platform->system, "macos"))
        return error_usage(a, "there is no `+%s` libtorch for macOS, only `+cpu`", variant);
    return NULL;
}

static struct error *check_source(struct arena *a, const struct toolkit_request *request) {
    struct strlist names = {0};
    for (size_t i = 0; toolkit_sources[i]; i++)
        if (toolkit_sources[i]->kind == request->kind)
            strlist_add(a, &names, toolkit_sources[i]->name);
    if (!request->source || strlist_has(&names, request->source))
        return NULL;
    return error_hint(a,
                      error_usage(a, "`%s` is not a source of %s", request->source,
                                  toolkit_kind_name(request->kind)),
                      "its sources are %s", strlist_join(a, &names, ", "));
}

struct error *toolkit_request_check(struct arena *a, struct toolkit_request *request) {
    const struct store_platform *platform;
    TRY(store_platform_named(a, request->platform, &platform));
    request->platform = platform->name;
    if (request->kind == TOOLKIT_MANYLINUX) {
        TRY(manylinux_check_request(a, request, platform));
    } else {
        TRY(check_version(a, request));
        TRY(check_variant(a, request, platform));
    }
    TRY(check_source(a, request));
    if (request->kind != TOOLKIT_CUDA)
        return request->components.count
                   ? error_usage(a, "%s has no components", toolkit_kind_name(request->kind))
                   : NULL;
    if (!platform->conda)
        return error_usage(a, "there is no CUDA for %s", platform->name);
    struct strlist parts = {0};
    TRY(cuda_parts_expand(a, &request->components, &parts));
    request->components = parts;
    return NULL;
}

const struct toolkit *toolkit_find(struct arena *a, const struct toolkit_request *request) {
    struct toolkit_request checked = *request;
    if (failed(toolkit_request_check(a, &checked)))
        return NULL;
    struct toolkit_list all = toolkits_everywhere(a);
    for (size_t i = 0; i < all.count; i++)
        if (toolkit_matches(&all.items[i], &checked) &&
            !cuda_parts_missing(a, &checked.components, &all.items[i].components).count)
            return &all.items[i];
    return NULL;
}
