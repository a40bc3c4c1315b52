#include "project/metadata.h"

#include "project/requirement.h"

char *metadata_text(struct arena *a, const struct metadata *metadata) {
    return headers_text(a, &metadata->headers);
}

char *metadata_sdist_text(struct arena *a, const struct metadata *metadata, bool pinned) {
    struct headers headers = headers_copy(a, &metadata->headers);
    if (pinned)
        headers_add(a, &headers, "Dynamic", "Requires-Dist");
    return headers_text(a, &headers);
}

char *metadata_stem(struct arena *a, const struct metadata *metadata) {
    return str_printf(a, "%s-%s", name_for_file(a, metadata->name), metadata->version);
}

struct error *metadata_set_local_version(struct arena *a, struct metadata *metadata,
                                         const char *local) {
    local += *local == '+';
    if (!*local)
        return NULL;
    const char *public_part = version_public(a, metadata->version);
    const char *version = version_normalize(a, str_printf(a, "%s+%s", public_part, local));
    if (!version)
        return error_hint(a, error_usage(a, "`%s` is not a local version", local),
                          "use letters and digits, with single dots between them");
    metadata->version = version;
    metadata->headers = headers_copy(a, &metadata->headers);
    headers_set(a, &metadata->headers, "Version", version);
    return NULL;
}
