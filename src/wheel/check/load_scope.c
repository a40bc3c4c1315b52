#include "wheel/check/load_scope.h"

#include "base/fs.h"
#include "base/path.h"
#include "wheel/inspect/needs.h"
#include "wheel/loader_dirs.h"

struct loader loader_new(struct arena *a, const struct survey *survey, const struct python *python,
                         const char *machine) {
    return (struct loader){a, survey, python, machine, loader_system_dirs(a, machine)};
}

static struct loaded *from_wheel(struct loader *loader, const struct surveyed_binary *binary) {
    struct loaded *loaded = map_get(&loader->by_path, binary->name);
    if (!loaded) {
        loaded = ARENA_NEW(loader->a, struct loaded);
        *loaded = (struct loaded){binary->name, binary, &binary->facts};
        map_put(loader->a, &loader->by_path, binary->name, loaded);
    }
    return loaded;
}

/* NULL for what the loader would pass over: nothing, or a file for another machine. */
static struct loaded *from_disk(struct loader *loader, const char *path) {
    struct arena *a = loader->a;
    const char *real = os_real_path(a, path);
    if (!real || !fs_is_file(real))
        return NULL;
    if (!map_has(&loader->by_path, real)) {
        struct binary_facts *facts = ARENA_NEW(a, struct binary_facts);
        bool usable =
            !binary_read_file(a, real, BINARY_WITH_EXPORTS | BINARY_WITHOUT_GPU_CODE, facts) &&
            facts->format == BINARY_ELF && str_eq(facts->machine, loader->machine);
        struct loaded loaded = {path, NULL, facts};
        map_put(a, &loader->by_path, real, usable ? arena_copy(a, &loaded, sizeof loaded) : NULL);
    }
    return map_get(&loader->by_path, real);
}

static struct loaded *in_dirs(struct loader *loader, const struct strlist *dirs, const char *name) {
    struct loaded *loaded = NULL;
    for (size_t i = 0; !loaded && i < dirs->count; i++)
        loaded = from_disk(loader, path_join(loader->a, dirs->items[i], name));
    return loaded;
}

static struct strlist search_dirs(struct loader *loader, const struct loaded *library) {
    struct arena *a = loader->a;
    struct strlist entries = binary_search_path(a, library->facts), dirs = {0};
    const char *origin = path_dir(
        a, library->in_wheel ? path_join(a, loader->python->platlib, library->in_wheel->installed)
                             : library->path);
    for (size_t i = 0; i < entries.count; i++) {
        const char *rest = after_origin(entries.items[i]);
        const char *dir = rest ? str_printf(a, "%s%s", origin, rest) : entries.items[i];
        /* The wheel's folders do not exist yet, so the disk cannot follow `..` out of them. */
        strlist_add(a, &dirs, library->in_wheel ? path_normalize(a, dir) : dir);
    }
    return dirs;
}

static struct loaded *in_packages(struct loader *loader, const struct provider *provider,
                                  const char *name) {
    struct arena *a = loader->a;
    struct loaded *loaded = NULL;
    for (size_t i = 0; !loaded && i < provider->dirs.count; i++) {
        const char *path =
            python_find(a, loader->python, path_join(a, provider->dirs.items[i], name), NULL);
        loaded = path ? from_disk(loader, path) : NULL;
    }
    return loaded;
}

static struct loaded *find_library(struct loader *loader, const struct load_scope *scope,
                                   const struct loaded *needer, const char *name) {
    struct arena *a = loader->a;
    if (path_is_absolute(name))
        return from_disk(loader, name);
    struct library_need need = {.provider = provider_of(a, name, loader->survey->cuda_major)};
    if (needer->in_wheel)
        need = need_resolve(a, loader->survey, needer->in_wheel, name);
    if (need.in_wheel)
        return from_wheel(loader, need.in_wheel);

    const char *variable = os_env("LD_LIBRARY_PATH");
    struct strlist dirs = search_dirs(loader, needer);
    struct strlist from_variable = str_split(a, variable ? variable : "", ":");
    for (size_t i = 0; !needer->facts->runpath && i < scope->libraries.count; i++) {
        const struct loaded *earlier = scope->libraries.items[i];
        if (earlier->facts->rpath && !earlier->facts->runpath) { /* an RPATH is handed down */
            struct strlist inherited = search_dirs(loader, earlier);
            strlist_extend(a, &dirs, &inherited);
        }
    }
    struct loaded *loaded = in_dirs(loader, &dirs, name);
    if (!loaded)
        loaded = in_packages(loader, &need.provider, name);
    if (!loaded)
        loaded = in_dirs(loader, &from_variable, name);
    return loaded ? loaded : in_dirs(loader, &loader->system_dirs, name);
}

static void add_library(struct arena *a, struct load_scope *scope, struct loaded *loaded) {
    for (size_t i = 0; i < scope->libraries.count; i++)
        if (scope->libraries.items[i] == loaded)
            return;
    *VEC_ADD(a, &scope->libraries) = loaded;
}

/* Breadth first, as the loader goes. */
static void load_with_needs(struct loader *loader, struct load_scope *scope, struct loaded *root) {
    struct arena *a = loader->a;
    size_t next = scope->libraries.count;
    for (add_library(a, scope, root); next < scope->libraries.count; next++) {
        const struct loaded *needer = scope->libraries.items[next];
        for (size_t i = 0; i < needer->facts->needed.count; i++) {
            const char *name = needer->facts->needed.items[i];
            if (map_has(&scope->by_name, name))
                continue;
            struct loaded *loaded = find_library(loader, scope, needer, name);
            map_put(a, &scope->by_name, name, loaded);
            if (loaded)
                add_library(a, scope, loaded);
            else if (provider_of(a, name, 0).kind == PROVIDER_DRIVER)
                scope->lacks_driver = true;
            else
                *VEC_ADD(a, &scope->unfound) = (struct unfound){name, needer};
        }
    }
}

struct load_scope load_scope_of(struct loader *loader, const struct surveyed_binary *binary) {
    struct arena *a = loader->a;
    struct load_scope scope = {0};
    const char *executable = os_real_path(a, loader->python->executable);
    struct loaded *python = executable ? from_disk(loader, executable) : NULL;
    if (python && binary->facts.role == BINARY_LIBRARY)
        load_with_needs(loader, &scope, python);
    load_with_needs(loader, &scope, from_wheel(loader, binary));
    /* `import torch` opens this one globally, and with it NVIDIA's libraries. */
    const char *global = python_find(a, loader->python, "torch/lib/libtorch_global_deps.so", NULL);
    struct loaded *loaded =
        global && binary->facts.torch_abi != TORCH_ABI_NONE ? from_disk(loader, global) : NULL;
    if (loaded)
        load_with_needs(loader, &scope, loaded);
    return scope;
}

bool load_scope_defines(struct loader *loader, const struct load_scope *scope, const char *symbol) {
    for (size_t i = 0; i < scope->libraries.count; i++) {
        struct loaded *library = scope->libraries.items[i];
        const struct symbol_list *exports = &library->facts->exports;
        if (!library->exports.count)
            for (size_t k = 0; k < exports->count; k++)
                map_add(loader->a, &library->exports, exports->items[k].name);
        if (map_has(&library->exports, symbol))
            return true;
    }
    return false;
}
