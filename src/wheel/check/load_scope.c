#include "wheel/check/load_scope.h"

#include "base/fs.h"
#include "base/path.h"
#include "wheel/inspect/needs.h"
#include "wheel/loader_dirs.h"

struct loader loader_new(struct arena *a, const struct survey *survey, const struct python *python,
                         const char *machine) {
    return (struct loader){a, survey, python, machine, loader_system_dirs(a, machine), {python}};
}

void loader_close(struct loader *loader) {
    for (size_t i = 0; i < loader->mappings.count; i++)
        os_unmap(&loader->mappings.items[i]);
}

struct loaded *loader_member(struct loader *loader, const struct surveyed_binary *binary) {
    if (!binary_is_for(&binary->facts, &(struct platform){BINARY_ELF, loader->machine}))
        return NULL;
    struct loaded *loaded = map_get(&loader->by_path, binary->name);
    if (!loaded) {
        loaded = ARENA_NEW(loader->a, struct loaded);
        *loaded = (struct loaded){binary->name, binary, &binary->facts};
        map_put(loader->a, &loader->by_path, binary->name, loaded);
    }
    return loaded;
}

/* torch's libraries export 100,000 names, so they are mapped, and only what is asked for is read.
 */
static struct loaded *map_library(struct loader *loader, const char *path) {
    struct arena *a = loader->a;
    struct os_mapping file = {0};
    if (os_map(a, path, &file))
        return NULL;
    *VEC_ADD(a, &loader->mappings) = file;
    struct elf *elf = ARENA_NEW(a, struct elf);
    struct elf_dynamic *dynamic = ARENA_NEW(a, struct elf_dynamic);
    struct loaded loaded = {path};
    if (elf_open(a, source_from_memory(a, file.data, file.size), elf) ||
        !str_eq(binary_elf_machine(file.data), loader->machine) ||
        elf_open_exports(a, elf, dynamic, &loaded.table))
        return NULL;
    const struct binary_facts facts = {.format = BINARY_ELF,
                                       .soname = dynamic->soname,
                                       .rpath = dynamic->rpath,
                                       .runpath = dynamic->runpath,
                                       .needed = dynamic->needed,
                                       .version_definitions = dynamic->version_definitions};
    loaded.facts = arena_copy(a, &facts, sizeof facts);
    return arena_copy(a, &loaded, sizeof loaded);
}

struct loaded *loader_open(struct loader *loader, const char *path) {
    const char *real = fs_is_file(path) ? os_real_path(loader->a, path) : NULL;
    if (real && !map_has(&loader->by_path, real))
        map_put(loader->a, &loader->by_path, real, map_library(loader, path));
    return real ? map_get(&loader->by_path, real) : NULL;
}

static struct loaded *in_dirs(struct loader *loader, const struct strlist *dirs, const char *name) {
    struct loaded *loaded = NULL;
    for (size_t i = 0; !loaded && i < dirs->count; i++)
        loaded = loader_open(loader, path_join(loader->a, dirs->items[i], name));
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
        loaded = path ? loader_open(loader, path) : NULL;
    }
    return loaded;
}

/* A required package is reached by a search path that repair writes, or was loaded by its import.
 */
static struct loaded *in_required(struct loader *loader, const char *name) {
    struct required_library library;
    bool is_found = required_find_library(loader->a, &loader->required, name, &library);
    return is_found ? loader_open(loader, library.path) : NULL;
}

/* Where a library is looked for once the search paths have failed. */
static struct loaded *find_elsewhere(struct loader *loader, const struct provider *provider,
                                     const char *name) {
    const char *variable = os_env("LD_LIBRARY_PATH");
    struct strlist from_variable = str_split(loader->a, variable ? variable : "", ":");
    struct loaded *loaded = in_packages(loader, provider, name);
    if (!loaded && provider_yields_to_packages(provider))
        loaded = in_required(loader, name);
    if (!loaded && provider->kind != PROVIDER_SYSTEM)
        loaded = in_dirs(loader, &loader->library_dirs, name);
    if (!loaded)
        loaded = in_dirs(loader, &from_variable, name);
    return loaded ? loaded : in_dirs(loader, &loader->system_dirs, name);
}

struct loaded *loader_find(struct loader *loader, const char *name) {
    if (path_is_absolute(name))
        return loader_open(loader, name);
    struct provider provider = provider_of(loader->a, path_base(name), loader->survey->cuda_major);
    return find_elsewhere(loader, &provider, path_base(name));
}

static struct loaded *find_library(struct loader *loader, const struct load_scope *scope,
                                   const struct loaded *needer, const char *name) {
    struct arena *a = loader->a;
    if (path_is_absolute(name))
        return loader_open(loader, name);
    struct library_need need = {.provider = provider_of(a, name, loader->survey->cuda_major)};
    if (needer->in_wheel)
        need = need_resolve(a, loader->survey, needer->in_wheel, name);
    if (need.in_wheel)
        return loader_member(loader, need.in_wheel);

    struct strlist dirs = search_dirs(loader, needer);
    for (size_t i = 0; !needer->facts->runpath && i < scope->libraries.count; i++) {
        const struct loaded *earlier = scope->libraries.items[i];
        if (earlier->facts->rpath && !earlier->facts->runpath) { /* an RPATH is handed down */
            struct strlist inherited = search_dirs(loader, earlier);
            strlist_extend_unique(a, &dirs, &inherited);
        }
    }
    struct loaded *loaded = in_dirs(loader, &dirs, name);
    return loaded ? loaded : find_elsewhere(loader, &need.provider, name);
}

static void add_library(struct arena *a, struct load_scope *scope, struct loaded *loaded) {
    for (size_t i = 0; i < scope->libraries.count; i++)
        if (scope->libraries.items[i] == loaded)
            return;
    *VEC_ADD(a, &scope->libraries) = loaded;
}

/* Breadth first, as the loader goes. */
void load_scope_add(struct loader *loader, struct load_scope *scope, struct loaded *root) {
    struct arena *a = loader->a;
    if (!root)
        return;
    size_t next = scope->libraries.count;
    for (add_library(a, scope, root); next < scope->libraries.count; next++) {
        const struct loaded *needer = scope->libraries.items[next];
        for (size_t i = 0; i < needer->facts->needed.count; i++) {
            const char *name = needer->facts->needed.items[i];
            if (map_has(&scope->by_name, name))
                continue;
            struct loaded *loaded = find_library(loader, scope, needer, name);
            map_put(a, &scope->by_name, name, loaded);
            bool is_driver = provider_of(a, name, 0).kind == PROVIDER_DRIVER;
            scope->needs_driver |= is_driver;
            if (loaded)
                add_library(a, scope, loaded);
            else if (is_driver)
                scope->lacks_driver = true;
            else
                *VEC_ADD(a, &scope->unfound) = (struct unfound){name, needer};
        }
    }
}

struct loaded *loader_torch_globals(struct loader *loader) {
    const char *path =
        python_find(loader->a, loader->python, "torch/lib/libtorch_global_deps.so", NULL);
    return path ? loader_open(loader, path) : NULL;
}

struct load_scope load_scope_of(struct loader *loader, const struct surveyed_binary *binary) {
    struct load_scope scope = {0};
    const char *executable = os_real_path(loader->a, loader->python->executable);
    if (executable && binary->facts.role == BINARY_LIBRARY)
        load_scope_add(loader, &scope, loader_open(loader, executable));
    load_scope_add(loader, &scope, loader_member(loader, binary));
    if (binary->facts.torch_abi != TORCH_ABI_NONE)
        load_scope_add(loader, &scope, loader_torch_globals(loader));
    return scope;
}

bool loaded_defines(struct loader *loader, struct loaded *library, const char *symbol) {
    if (library->table)
        return elf_exports_have(library->table, symbol);
    const struct symbol_list *exports = &library->facts->exports;
    if (!library->exports.count)
        for (size_t i = 0; i < exports->count; i++)
            map_add(loader->a, &library->exports, exports->items[i].name);
    return map_has(&library->exports, symbol);
}

bool load_scope_defines(struct loader *loader, const struct load_scope *scope, const char *symbol) {
    for (size_t i = 0; i < scope->libraries.count; i++)
        if (loaded_defines(loader, scope->libraries.items[i], symbol))
            return true;
    return false;
}

struct loaded *loader_required_definer(struct loader *loader, const char *symbol,
                                       const char **package) {
    struct arena *a = loader->a;
    required_read(a, &loader->required);
    for (size_t i = 0; i < loader->required.packages.count; i++) {
        struct required_package *required = &loader->required.packages.items[i];
        const struct strlist *files = required_files(a, required);
        for (size_t k = 0; k < files->count; k++) {
            if (!file_is_library(a, files->items[k]))
                continue;
            struct loaded *library =
                loader_open(loader, path_join(a, required->site, files->items[k]));
            if (!library || !loaded_defines(loader, library, symbol))
                continue;
            if (package)
                *package = required->name;
            return library;
        }
    }
    return NULL;
}
