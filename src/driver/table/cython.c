/* A module's Cython source, and the C or C++ that stands in for it. */
#include "driver/table/module.h"

#include "base/fs.h"
#include "base/path.h"
#include "base/run.h"

#include <string.h>

bool is_cython_source(const char *path) {
    return str_ends(path, ".pyx");
}

/* `cythonize` obeys such a comment at the top of a file, but the compiler itself does not. */
static bool asks_for_cxx(struct arena *a, const char *path) {
    const char *text = fs_try_read(a, path);
    struct strlist lines = str_lines(a, text ? str_after_bom(text) : "");
    for (size_t i = 0; i < lines.count; i++) {
        struct strlist words = str_split(a, lines.items[i], " \t");
        const char *line = strlist_join(a, &words, "");
        if (str_eq(line, "#distutils:language=c++"))
            return true;
        if (*line && *line != '#')
            break;
    }
    return false;
}

/* Cython looks for a module's `.pxd` below the first folder without an `__init__.py`, which in a
 * namespace package is not the root. NULL if the source does not lie where its name says. */
static const char *import_root(struct arena *a, const struct module *module, const char *source) {
    const char *tail = str_printf(a, "/%s.pyx", str_replace(a, module->extension->name, ".", "/"));
    return str_ends(source, tail) ? str_slice(a, source, strlen(source) - strlen(tail)) : NULL;
}

static struct strlist command(struct arena *a, const struct cell *cell, const struct module *module,
                              const char *source, const char *output) {
    struct strlist argv = {0};
    STRLIST_ADD(a, &argv, cell->target.python->executable, "-m", "cython", "--module-name",
                module->extension->name, "-o", cell_short_path(a, cell, output));
    if (str_ends(output, ".cpp"))
        strlist_add(a, &argv, "--cplus");
    for (size_t i = 0; i < module->include_dirs.count; i++)
        STRLIST_ADD(a, &argv, "-I", cell_short_path(a, cell, module->include_dirs.items[i]));
    const char *root = import_root(a, module, source);
    if (root)
        STRLIST_ADD(a, &argv, "-I", cell_short_path(a, cell, root));
    strlist_extend(a, &argv, &module->extension->cython_flags);
    strlist_add(a, &argv, cell_short_path(a, cell, source));
    return argv;
}

struct error *cython_plan(struct arena *a, const struct cell *cell, struct module *module,
                          const char **source) {
    const struct extension *extension = module->extension;
    if (module->cython.argv.count)
        return error_hint(
            a, toml_error(a, extension->place, "`%s` is a second Cython source", *source),
            "each `.pyx` file is a module; give it an extension of its own");
    if (!python_find(a, cell->target.python, "Cython", NULL))
        return error_hint(a, error_new(a, "`%s` needs Cython, which is not installed", *source),
                          "run `pip install cython`");
    const char *path = path_normalize(a, path_join(a, cell->project_dir, *source));
    const char *dir = str_printf(a, "%s/%s/cython", cell->dir, module->work);
    bool is_cxx = strlist_has(&extension->cython_flags, "--cplus") ||
                  strlist_has(&extension->cython_flags, "-+") || asks_for_cxx(a, path);
    const char *output = str_printf(a, "%s/%s.%s", dir, path_stem(a, path), is_cxx ? "cpp" : "c");
    module->cython = (struct generation){
        .subject = str_printf(a, "the %s of `%s`", is_cxx ? "C++" : "C", *source),
        .argv = command(a, cell, module, path, output),
        .listed_names = "*.px[di]"};
    strlist_add(a, &module->cython.inputs, path);
    strlist_add(a, &module->cython.outputs, dir);
    /* For the headers beside the source, and those that Cython writes for `cdef public`. */
    STRLIST_ADD(a, &module->include_dirs, path_dir(a, path), dir);
    *source = output;
    return NULL;
}

struct error *cython_run(struct arena *a, struct cell *cell, const struct modules *modules) {
    struct generations all = {0};
    for (size_t i = 0; i < modules->count; i++)
        if (modules->items[i].cython.argv.count) {
            *VEC_ADD(a, &all) = modules->items[i].cython;
            TRY(fs_make_dirs(a, modules->items[i].cython.outputs.items[0]));
        }
    return generations_run(a, cell, &all);
}
