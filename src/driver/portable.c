#include "driver/portable.h"

#include "base/fs.h"
#include "base/path.h"
#include "base/run.h"
#include "toolchain/compiler.h"
#include "wheel/inspect/inspect.h"
#include "wheel/policy.h"

struct error *portable_choose(struct arena *a, struct cell *cell) {
    const struct build_request *request = cell->request;
    /* Like `pin`, the key is for releases: `pip install` builds for the machine that it is on. */
    const char *policy =
        cell_choice("manylinux", "WARPWHEEL_MANYLINUX", request->manylinux,
                    request->goal == GOAL_RELEASE ? cell->settings.manylinux : NULL);
    if (policy)
        TRY(setting_check_manylinux(a, &policy));
    if (policy && !str_eq(policy, "none") && str_eq(os_name(), "linux") && !request->sdist &&
        !cell_is_local(cell))
        cell->sdk.manylinux = str_replace(a, policy, "_", ".");
    return NULL;
}

static bool may_compile(const struct cell *cell) {
    return !cell->project->native || cell->settings.extensions.count || cell->settings.steps.count;
}

struct error *portable_start(struct arena *a, struct cell *cell) {
    const struct toolkit *toolchain;
    if (!cell->sdk.manylinux || !may_compile(cell))
        return NULL;
    TRY(sdk_manylinux(&cell->sdk, &toolchain));
    path_map_add(a, &cell->session.paths, toolchain->root, "toolchain");
    return NULL;
}

/* Maps each name that this machine's glibc exports to its oldest version. */
static struct map system_exports(struct arena *a) {
    const char *const dirs[] = {str_printf(a, "/usr/lib/%s-linux-gnu", os_machine()),
                                str_printf(a, "/lib/%s-linux-gnu", os_machine()), "/usr/lib64",
                                "/usr/lib"};
    struct map oldest = {0};
    for (const char *const *name = ARGV("libc.so.6", "libm.so.6"); *name; name++) {
        struct binary_facts facts = {0};
        for (size_t i = 0; i < ARRAY_LEN(dirs) && !str_eq(facts.machine, os_machine()); i++)
            (void)binary_read_file(a, path_join(a, dirs[i], *name), BINARY_WITH_EXPORTS, &facts);
        for (size_t i = 0; i < facts.exports.count; i++) {
            const struct symbol *symbol = &facts.exports.items[i];
            const char *known = map_get(&oldest, symbol->name);
            if (symbol->version &&
                (!known || policy_is_above(policy_for_version(os_machine(), known),
                                           policy_for_version(os_machine(), symbol->version))))
                map_put(a, &oldest, symbol->name, (void *)symbol->version);
        }
    }
    return oldest;
}

/* Code that was compiled against this system's headers, as in a static library of its own, may call
 * what the sysroot lacks. The linker leaves such a name without a version, so no tag shows it. */
static struct error *refuse_newer_calls(struct arena *a, const struct contents *contents,
                                        unsigned policy) {
    struct map oldest = system_exports(a);
    for (size_t i = 0; i < contents->binaries.count; i++) {
        const struct symbol_list *own = &contents->binaries.items[i].facts.exports;
        for (size_t j = 0; j < own->count; j++)
            if (map_has(&oldest, own->items[j].name))
                map_put(a, &oldest, own->items[j].name, NULL);
    }
    for (size_t i = 0; i < contents->binaries.count; i++) {
        const struct wheel_binary *binary = &contents->binaries.items[i];
        for (size_t j = 0; binary_is_loadable(&binary->facts) && j < binary->facts.imports.count;
             j++) {
            const struct symbol *symbol = &binary->facts.imports.items[j];
            const char *version = map_get(&oldest, symbol->name);
            if (symbol->version || symbol->weak || !version ||
                !policy_is_above(policy_for_version(os_machine(), version), policy))
                continue;
            return error_hint(a,
                              error_new(a, "the wheel cannot be `%s`: `%s` needs %s (for `%s`)",
                                        policy_tag(a, policy, os_machine()), binary->name, version,
                                        symbol->name),
                              "it links code that was compiled for this system; build that from "
                              "source in this project too");
        }
    }
    return NULL;
}

struct error *portable_demand(struct arena *a, struct cell *cell, const char *wheel,
                              struct repair_options *options) {
    struct release glibc;
    struct contents contents;
    if (!cell->sdk.manylinux || !release_parse(cell->sdk.manylinux, &glibc))
        return NULL;
    TRY(contents_read_wheel(a, wheel, CONTENTS_EXPORTS, &contents));
    bool is_pure = str_eq(contents.wheel.name.platform, "any");
    for (size_t i = 0; i < contents.binaries.count; i++)
        is_pure &= !binary_is_for(&contents.binaries.items[i].facts,
                                  &(struct platform){BINARY_ELF, os_machine()});
    struct error *err = is_pure ? NULL : refuse_newer_calls(a, &contents, glibc.minor);
    contents_close(&contents);
    if (err || is_pure)
        return err;
    options->platform = policy_tag(a, glibc.minor, os_machine());
    if (!may_compile(cell))
        return NULL;
    /* Its libgomp is the one to bundle. */
    const struct toolkit *toolchain;
    TRY(sdk_manylinux(&cell->sdk, &toolchain));
    options->library_dirs = (struct strlist){0};
    strlist_extend(a, &options->library_dirs, &cell->library_dirs);
    strlist_add(a, &options->library_dirs, path_join(a, toolchain->root, "lib"));
    return NULL;
}
