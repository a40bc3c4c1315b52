#include "cli/doctor/examine.h"

#include "base/outcome.h"
#include "base/path.h"
#include "driver/table/table.h"
#include "toolchain/target.h"
#include "toolchain/usage.h"

static struct error *find_all(struct arena *a, struct cell *cell) {
    cell->target.never_fetch = true;
    /* With this set, no build folder is made. */
    cell->dir = path_join(a, cell->project->dir, "build/warpwheel");
    TRY(table_configure(a, cell));
    const struct settings *settings = &cell->settings;
    for (size_t i = 0; i < settings->steps.count; i++)
        TRY(usage_resolve(&cell->target, &settings->steps.items[i].uses, &(struct usage){0}));
    for (size_t i = 0; i < settings->extensions.count; i++)
        TRY(usage_resolve(&cell->target, &settings->extensions.items[i].uses, &(struct usage){0}));
    return NULL;
}

static const char *describe_choices(struct arena *a, struct cell *cell) {
    struct strlist parts = {0};
    for (enum vendor vendor = VENDOR_CUDA; vendor < VENDOR_NONE; vendor++) {
        struct vendor_toolkit found = {0};
        if (!cell->target.enabled[vendor] || failed(target_toolkit(&cell->target, vendor, &found)))
            continue;
        const char *version = release_text(a, found.version);
        strlist_addf(a, &parts, "%s %s in `%s`", vendor_name(vendor), version, found.root);
    }
    if (!parts.count)
        strlist_add(a, &parts, "no GPU vendor");
    if (cell->target.archs)
        strlist_addf(a, &parts, "architectures %s", arch_list_torch(a, cell->target.archs));
    if (cell->target.torch)
        strlist_addf(a, &parts, "torch %s", cell->target.torch->version_text);
    return str_printf(a, "its build would use %s", strlist_join(a, &parts, ", "));
}

static struct error *examine(struct arena *a, const struct build_request *request,
                             struct diagnosis *out) {
    struct project *project = ARENA_NEW(a, struct project);
    TRY(project_load(a, request->source, NULL, project));
    if (!project->is_table)
        return NULL;
    struct doctor_item *item = VEC_ADD(a, &out->topics[TOPIC_PROJECT]);
    item->name = project->metadata.name;
    item->version = project->metadata.version;
    item->path = project->dir;
    struct cell *cell = ARENA_NEW(a, struct cell);
    TRY(cell_open(a, request, project, cell));
    TRY(find_all(a, cell));
    item->details = describe_choices(a, cell);
    return NULL;
}

void table_examine(struct arena *a, const struct build_request *request, struct diagnosis *out) {
    struct error *err = examine(a, request, out);
    if (!err)
        return;
    const char *fix = NULL;
    for (const struct error *link = err; link && !fix; link = link->cause)
        fix = link->hint;
    *VEC_ADD(a, &out->findings) = (struct doctor_finding){true, "project", error_text(a, err), fix};
}
