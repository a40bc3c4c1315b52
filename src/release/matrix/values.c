/* Placeholders for a cell that has not started yet, whose axes are nearly all that is known. */
#include "release/matrix/planning.h"

#include "base/os/os.h"
#include "toolchain/cuda.h"
#include "toolchain/python.h"
#include "toolchain/vendors.h"

#include <string.h>

const char *platform_of_this_machine(struct arena *a) {
    return str_printf(a, "%s-%s", str_eq(os_name(), "windows") ? "win" : os_name(),
                      str_eq(os_machine(), "x86_64") ? "64" : os_machine());
}

const char *platform_system(const char *platform) {
    return str_starts(platform, "win")     ? "windows"
           : str_starts(platform, "linux") ? "linux"
                                           : "macos";
}

const char *platform_machine(const char *platform) {
    return str_ends(platform, "-64") ? "x86_64" : "aarch64";
}

/* The interpreter that the cell's environment is made from, which finds toolkits as well. */
static struct error *find_python(struct arena *a, struct cell_values *values,
                                 const struct python **out) {
    struct python_version version;
    if (!values->sdk.asked.python && python_version_parse(values->cell->python, &version)) {
        struct python found;
        TRY(interpreter_provide(a, version, values->sdk.offline, &found));
        values->sdk.asked.python = found.executable;
    }
    return sdk_python(&values->sdk, out);
}

static struct error *find_cuda(struct arena *a, struct cell_values *values,
                               const struct cuda **out) {
    const struct python *python = NULL;
    TRY(find_python(a, values, &python));
    return sdk_cuda(&values->sdk, out);
}

static struct error *python_version_of(struct arena *a, struct cell_values *values,
                                       const char **out) {
    const char *tag = values->cell->python_tag, *minor = tag ? str_after(tag, "cp3") : NULL;
    const struct python *python = NULL;
    if (minor) {
        *out = str_printf(a, "3.%.*s", (int)strspn(minor, "0123456789"), minor);
    } else if (values->may_search) {
        TRY(find_python(a, values, &python));
        *out = release_minor_text(a, python->version);
    }
    return NULL;
}

static struct error *version_of(struct arena *a, void *context, const char *name,
                                const char **out) {
    struct cell_values *values = context;
    const struct planned_cell *cell = values->cell;
    const struct cuda *cuda = NULL;
    *out = NULL;
    if (str_eq(name, "python"))
        return python_version_of(a, values, out);
    if (str_eq(name, "torch"))
        *out = cell->torch;
    if (!str_eq(name, "cuda") || !strlist_has(&values->facts.backends, "cuda"))
        return NULL;
    *out = cell->cuda_version;
    if (values->may_search && !(*out && strchr(*out, '.'))) {
        TRY(find_cuda(a, values, &cuda));
        *out = release_minor_text(a, cuda->version);
    }
    return NULL;
}

static struct error *value_of(struct arena *a, void *context, const char *name, const char **out) {
    struct cell_values *values = context;
    const struct python *python = NULL;
    const struct cuda *cuda = NULL;
    const struct rocm *rocm = NULL;
    *out = name;
    if (values->may_search && str_eq(name, "python")) {
        TRY(find_python(a, values, &python));
        *out = python->executable;
    } else if (values->may_search && str_eq(name, "python.root")) {
        TRY(find_python(a, values, &python));
        *out = python->prefix;
    } else if (values->may_search && str_eq(name, "cuda.root")) {
        TRY(find_cuda(a, values, &cuda));
        *out = cuda->root;
    } else if (values->may_search && str_eq(name, "rocm.root")) {
        TRY(sdk_rocm(&values->sdk, &rocm));
        *out = rocm->root;
    }
    return NULL;
}

void cell_values_start(struct arena *a, const char *platform, const struct planned_cell *cell,
                       struct cell_values *out) {
    const struct project *project = &cell->member->project;
    struct python_version version;
    *out = (struct cell_values){
        .cell = cell,
        .sdk = {.arena = a,
                .asked.python = python_version_parse(cell->python, &version) ? NULL : cell->python,
                .asked.cuda = cell->cuda},
        .facts = {.system = platform_system(platform),
                  .machine = platform_machine(platform),
                  .version = version_of,
                  .placeholder = value_of,
                  .context = out},
        .scope = {&out->facts, &project->settings.options, project->dir},
    };
    if (cell->backend || cell->cuda)
        strlist_add(a, &out->facts.backends, cell->backend ? cell->backend : "cuda");
}

static bool sets_key(const struct strlist *settings, const char *setting) {
    size_t size = strcspn(setting, "=");
    for (size_t i = 0; i < settings->count; i++)
        if (strcspn(settings->items[i], "=") == size && !strncmp(settings->items[i], setting, size))
            return true;
    return false;
}

struct error *cell_values_request(struct arena *a, const struct cell_values *values,
                                  const struct build_request *shared, struct build_request *out) {
    const struct planned_cell *cell = values->cell;
    struct strlist own = {0};
    TRY(placeholders_expand_list(a, &values->scope, &cell->member->matrix.config_settings, &own));
    *out = *shared;
    out->source = cell->member->project.dir;
    out->cell_name = cell->name;
    out->python = cell->python;
    out->torch = cell->torch;
    out->cuda = cell->cuda;
    out->backend = cell->backend;
    out->config_settings = (struct strlist){0};
    for (size_t i = 0; i < own.count; i++)
        if (!sets_key(&shared->config_settings, own.items[i]))
            strlist_add(a, &out->config_settings, own.items[i]);
    strlist_extend(a, &out->config_settings, &shared->config_settings);
    return NULL;
}

struct error *planned_cell_expand(struct arena *a, const struct matrix_plan *plan,
                                  const struct planned_cell *cell, const char *text,
                                  const char **out) {
    struct cell_values values;
    cell_values_start(a, plan->platform, cell, &values);
    return placeholders_expand(a, &values.scope, text, out);
}
