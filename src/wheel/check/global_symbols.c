/* Symbols that reach a binary without a link: from a library that was opened with `RTLD_GLOBAL`,
 * or from the host of a plugin. No code is run, so these go by signs, and by the benefit of the
 * doubt. Some library must still define the symbol. */
#include "base/fs.h"
#include "base/path.h"
#include "project/files.h"
#include "wheel/check/resolver.h"

#include <string.h>

/* Opens what the text names as `"libx.so.1"` or `find_library("x")`. */
static void open_named(struct resolver *r, const char *text) {
    struct arena *a = r->c->a;
    struct strlist pieces = str_split(a, text, "\"'\n");
    for (size_t i = 0; i < pieces.count; i++) {
        const char *name = pieces.items[i];
        if (i && str_ends(pieces.items[i - 1], "find_library("))
            name = str_printf(a, "lib%s.so", name);
        if (file_is_library(a, name) && !strchr(name, ' '))
            load_scope_add(&r->loader, &r->global, loader_find(&r->loader, name));
    }
}

/* True if the Python code opens something globally. */
static bool read_python(struct resolver *r, const char *text) {
    if (!text || !strstr(text, "RTLD_GLOBAL"))
        return false;
    open_named(r, text);
    return true;
}

static bool read_python_files(struct resolver *r, const char *dir, const struct strlist *files) {
    bool opens = false;
    for (size_t i = 0; i < files->count; i++) {
        struct arena scratch = {0};
        if (str_ends(files->items[i], ".py"))
            opens |=
                read_python(r, fs_try_read(&scratch, path_join(&scratch, dir, files->items[i])));
        arena_free(&scratch);
    }
    return opens;
}

static bool read_python_members(struct resolver *r, const struct zip *zip) {
    bool opens = false;
    for (size_t i = 0; i < zip->count; i++) {
        struct arena scratch = {0};
        char *text = NULL;
        if (str_ends(zip->entries[i].name, ".py") &&
            !zip_read(&scratch, zip, &zip->entries[i], &text, NULL))
            opens |= read_python(r, text);
        arena_free(&scratch);
    }
    return opens;
}

static void open_libraries(struct resolver *r, const char *dir, const struct strlist *files) {
    struct arena *a = r->c->a;
    for (size_t i = 0; i < files->count; i++)
        if (file_is_library(a, files->items[i]))
            load_scope_add(&r->loader, &r->global,
                           loader_open(&r->loader, path_join(a, dir, files->items[i])));
}

/* Before there is a wheel: what was built, what lies in the packages, and what `include` names. */
static struct strlist loose_files(struct arena *a, const struct built_tree *tree) {
    struct strlist paths = {0}, patterns = {0};
    struct package_files packages = {0};
    strlist_extend(a, &paths, &tree->paths);
    /* A failure comes up again when the files are packed or placed, and is reported there. */
    (void)files_packages(a, tree->project, tree->settings, &packages);
    for (size_t i = 0; i < packages.count; i++)
        strlist_add(a, &patterns, packages.items[i].source);
    for (size_t i = 0; i < tree->settings->include.count; i++)
        strlist_add(a, &patterns, tree->settings->include.items[i].from);
    for (size_t i = 0; i < patterns.count; i++) {
        struct strlist named = fs_glob(a, tree->project->dir, patterns.items[i]);
        struct strlist below =
            fs_glob(a, tree->project->dir, path_join(a, patterns.items[i], "**/*"));
        strlist_extend(a, &paths, &named);
        strlist_extend(a, &paths, &below);
    }
    return paths;
}

/* The wheel's own code may open any library of its own, or of a package that it requires. */
static void open_own(struct resolver *r) {
    struct checker *c = r->c;
    struct strlist files = c->tree ? loose_files(c->a, c->tree) : (struct strlist){0};
    const char *dir = c->tree ? c->tree->project->dir : "";
    if (c->tree ? !read_python_files(r, dir, &files) : !read_python_members(r, &c->wheel->zip))
        return;
    const struct survey *survey = r->loader.survey;
    for (size_t i = 0; i < survey->binaries.count; i++)
        load_scope_add(&r->loader, &r->global,
                       loader_member(&r->loader, &survey->binaries.items[i]));
    open_libraries(r, dir, &files);
    for (size_t i = 0; i < r->loader.required.packages.count; i++) {
        struct required_package *package = &r->loader.required.packages.items[i];
        open_libraries(r, package->site, required_files(c->a, package));
    }
}

static void open_required(struct resolver *r, struct required_package *package) {
    if (str_eq(package->name, "torch")) {
        load_scope_add(&r->loader, &r->global, loader_torch_globals(&r->loader));
        return;
    }
    const struct strlist *files = required_files(r->c->a, package);
    if (read_python_files(r, package->site, files))
        open_libraries(r, package->site, files);
}

static bool is_global(struct resolver *r, const char *symbol) {
    struct required *required = &r->loader.required;
    while (!load_scope_defines(&r->loader, &r->global, symbol)) {
        size_t step = r->global_steps;
        if (step > required->packages.count)
            return false;
        r->global_steps++;
        if (step)
            open_required(r, &required->packages.items[step - 1]);
        else
            open_own(r);
    }
    return true;
}

static bool calls_dlopen(const struct binary_facts *facts) {
    for (size_t i = 0; i < facts->imports.count; i++)
        if (str_eq(facts->imports.items[i].name, "dlopen"))
            return true;
    return false;
}

/* The static CUDA runtime, and many a bundled library, call `dlopen` for needs of their own. That
 * is too weak a sign to excuse a module, which Python loads by itself. */
static bool may_load(const struct surveyed_binary *host, const struct surveyed_binary *binary) {
    if (!binary->facts.python_modules.count)
        return calls_dlopen(&host->facts) ||
               strlist_has(&host->facts.needed, path_base(binary->name));
    return calls_dlopen(&host->facts) && !section_find(&host->facts.sections, ".nv_fatbin") &&
           !strstr(host->name, ".libs/");
}

static bool is_own_hosts(struct resolver *r, const struct surveyed_binary *binary,
                         const char *symbol) {
    const struct survey *survey = r->loader.survey;
    struct load_scope all = {0};
    bool has_host = false;
    for (size_t i = 0; i < survey->binaries.count; i++)
        has_host |=
            &survey->binaries.items[i] != binary && may_load(&survey->binaries.items[i], binary);
    for (size_t i = 0; has_host && i < survey->binaries.count; i++)
        load_scope_add(&r->loader, &all, loader_member(&r->loader, &survey->binaries.items[i]));
    return load_scope_defines(&r->loader, &all, symbol);
}

/* torch's and NVIDIA's libraries give their symbols to nothing that they open. */
static bool is_required_hosts(struct resolver *r, const char *symbol) {
    struct arena *a = r->c->a;
    const struct loaded *host = loader_required_definer(&r->loader, symbol, NULL);
    struct binary_facts facts;
    return host && provider_of(a, path_base(host->path), 0).kind == PROVIDER_NONE &&
           !binary_read_file(a, host->path, BINARY_WITHOUT_GPU_CODE, &facts) &&
           calls_dlopen(&facts);
}

bool is_defined_at_run_time(struct resolver *r, const struct surveyed_binary *binary,
                            const char *symbol) {
    required_read(r->c->a, &r->loader.required);
    return is_own_hosts(r, binary, symbol) || is_global(r, symbol) ||
           (!binary->facts.python_modules.count && is_required_hosts(r, symbol));
}
