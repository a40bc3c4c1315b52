/* Answers the questions of conditions and placeholders from a cell, searching only when asked. */
#include "driver/cell.h"

#include "toolchain/target.h"

#include <string.h>

/* Leaves `out` zeroed for what is absent or off. */
static struct error *find_named(struct cell *cell, const char *name, struct backend_sdk *out) {
    enum backend backend = BACKEND_NONE;
    if (str_eq(name, "python")) {
        const struct python *python = NULL;
        TRY(sdk_python(&cell->sdk, &python));
        *out = (struct backend_sdk){python->prefix, python->version};
    } else if (str_eq(name, "torch") && sdk_has_torch(&cell->sdk)) {
        const struct torch *torch = NULL;
        TRY(sdk_torch(&cell->sdk, &torch));
        *out = (struct backend_sdk){torch->root, torch->version};
    } else if (backend_by_name(name, &backend) && backend != BACKEND_NONE &&
               cell->sdk.enabled[backend]) {
        return backend_sdk(&cell->sdk, backend, out);
    }
    return NULL;
}

static struct error *version_of(struct arena *a, void *context, const char *name,
                                const char **out) {
    struct backend_sdk found = {0};
    TRY(find_named(context, name, &found));
    *out = found.version.parts ? release_text(a, found.version) : NULL;
    return NULL;
}

static struct error *arch_text(struct arena *a, struct cell *cell, const char **out) {
    if (cell->sdk.enabled[BACKEND_CUDA]) {
        const struct arch_list *archs = NULL;
        TRY(sdk_cuda_archs(&cell->sdk, &archs));
        *out = arch_list_torch(a, archs);
    } else if (cell->sdk.enabled[BACKEND_ROCM]) {
        const struct strlist *targets = NULL;
        TRY(sdk_hip_archs(&cell->sdk, &targets));
        *out = strlist_join(a, targets, ";");
    }
    return NULL;
}

static struct error *value_of(struct arena *a, void *context, const char *name, const char **out) {
    struct cell *cell = context;
    bool placed = cell->dir != NULL;
    *out = NULL;
    if (str_eq(name, "python")) {
        const struct python *python = NULL;
        TRY(sdk_python(&cell->sdk, &python));
        *out = python->executable;
    } else if (str_ends(name, ".root")) {
        struct backend_sdk found = {0};
        TRY(find_named(cell, str_slice(a, name, strlen(name) - strlen(".root")), &found));
        *out = found.root;
    } else if (!placed) {
        /* The folder and the architectures follow from the settings that are being resolved. */
        *out = name;
    } else if (str_eq(name, "stage")) {
        *out = cell_stage(a, cell);
    } else if (str_eq(name, "arch")) {
        return arch_text(a, cell, out);
    }
    return NULL;
}

struct facts cell_facts(struct cell *cell) {
    return (struct facts){.backends = target_vendor_names(&cell->sdk, BACKEND_CUDA),
                          .version = version_of,
                          .placeholder = value_of,
                          .context = cell};
}

struct error *cell_local_version(struct arena *a, struct cell *cell, const char **out) {
    const char *template_text = cell->request->local_version;
    /* A front end has already been told the version that `[project]` gives. */
    if (!template_text && !cell->request->in_hook)
        template_text = cell->settings.local_version;
    *out = NULL;
    if (!template_text)
        return NULL;
    struct facts facts = cell_facts(cell);
    struct scope scope = {&facts, &cell->settings.options, cell->project->dir};
    TRY(local_version_expand(a, &scope, template_text, out));
    if (*out && !**out)
        *out = NULL;
    return NULL;
}
