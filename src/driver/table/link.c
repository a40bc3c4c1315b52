/* The commands that join a module's objects. */
#include "driver/table/module.h"

#include "base/fs.h"
#include "base/path.h"
#include "base/run.h"
#include "base/variables.h"
#include "compile/amend.h"
#include "compile/command_line.h"
#include "compile/link_inputs.h"
#include "driver/table/macos.h"
#include "toolchain/vendors.h"

#include <string.h>

void module_watch_link_input(struct arena *a, const struct cell *cell, const char *path,
                             struct link *link) {
    const char *plain = path_normalize(a, path);
    bool is_ours = path_below(plain, cell->dir) || path_below(plain, cell->project->dir);
    if (str_eq(plain, link->manifest.output))
        return;
    memo_watch(a, &link->manifest.memo,
               is_ours && !strstr(plain, "/site-packages/") ? WATCH_FILE : WATCH_IDENTITY, path);
    if (str_ends(path, ".a") && fs_starts_with(path, "!<thin>"))
        link->manifest.memo.doubt = "a thin archive only names its members";
}

/* A system limits the size of a command, so a long list of objects goes into a file. */
static struct error *shorten(struct arena *a, const struct action *action, struct link *link) {
    enum { LONG_COMMAND = 32 << 10 };
    struct strlist *argv = &link->command.argv;
    struct strbuf text = {0};
    for (size_t i = 1; i < argv->count; i++) {
        const char *word = str_replace(a, argv->items[i], "\\", "\\\\");
        strbuf_addf(a, &text, "\"%s\"\n", str_replace(a, word, "\"", "\\\""));
    }
    if (text.size < LONG_COMMAND || !str_eq(argv->items[0], action->host_compiler))
        return NULL;
    const char *path = str_printf(a, "%s.rsp", link->manifest.output);
    argv->count = 1;
    strlist_addf(a, argv, "@%s", path);
    return fs_write_if_changed(a, path, text.data, text.size);
}

struct error *module_prepare_link(struct arena *a, const struct cell *cell,
                                  const struct action *action, struct link *link) {
    struct memo *memo = &link->manifest.memo;
    struct strlist words = {0}, paths = link_inputs(a, cell->project->dir, &action->argv);
    for (size_t i = 0; i < action->argv.count; i++) {
        const char *word = action->argv.items[i];
        /* A search path goes into the module as it is spelled. */
        bool is_kept =
            strstr(word, "rpath") || (i >= 2 && strstr(action->argv.items[i - 2], "rpath"));
        strlist_add(a, &words, is_kept ? word : path_map_hide(a, memo->paths, word));
    }
    memo_note_words(a, memo, "a flag", &words);
    memo_watch_all(a, memo, WATCH_VARIABLE, variable_names(a, VAR_LINKER).items);
    if (action->host_compiler)
        link_watch_driver(a, &cell->session, memo, action->host_compiler);
    if (cell->cuda && command_family(action->argv.items[0]) == FAMILY_NVCC)
        memo_watch(a, memo, WATCH_IDENTITY, path_join(a, cell->cuda->root, "bin/nvlink"));
    for (size_t i = 0; i < paths.count; i++)
        module_watch_link_input(a, cell, paths.items[i], link);
    /* Under `-flto`, an object that embeds a file reads it only now. */
    for (size_t i = 0; i < action->inputs.count && !memo->doubt; i++)
        if (!manifest_exists(a, &cell->session, path_join(a, cell->dir, action->inputs.items[i])))
            memo->doubt = "nothing vouches for one of its objects";
    const char *text = strlist_join(a, &words, " ");
    link->writes_more = macos_is_target(cell) || strstr(text, "-Map") ||
                        strstr(text, "-dependency-file") || strstr(text, "-save-temps") ||
                        strstr(text, "-gsplit-dwarf");
    return shorten(a, action, link);
}

void module_add_input(struct arena *a, const struct cell *cell, struct action *action,
                      const char *output) {
    strlist_add(a, &action->inputs, output);
    strlist_add(a, &action->argv, module_path(a, cell, output));
}

static void add_objects(struct arena *a, const struct cell *cell, const struct module *module,
                        enum language language, struct action *action) {
    for (size_t i = 0; i < module->units.count; i++)
        if (module->units.items[i].language == language)
            module_add_input(a, cell, action, module->units.items[i].compile.output);
}

/* Completes an action whose output is `name` in the module's folder, and gives that output. */
static const char *add_link(struct arena *a, struct cell *cell, struct module *module,
                            struct action action, const char *name) {
    action.subject = module->extension->name;
    action.output = path_join(a, module->work, name);
    STRLIST_ADD(a, &action.argv, "-o", module_path(a, cell, action.output));
    action.argv = amend_command(a, &cell->session, &action.argv, NULL);
    const struct compiler *compiler = NULL;
    if (!sdk_cxx_compiler(&cell->sdk, &compiler))
        action.host_compiler = compiler->path;
    *VEC_ADD(a, &module->links) = action;
    return action.output;
}

static void add_to_wheel(struct arena *a, const struct cell *cell, struct module *module,
                         const char *output, const char *target) {
    *VEC_ADD(a, &module->files) = (struct built_file){path_join(a, cell->dir, output), target};
}

static void add_own_libraries(struct arena *a, const struct cell *cell, const struct module *module,
                              struct strlist *argv) {
    const struct extension *extension = module->extension;
    strlist_extend(a, argv, &module->prebuilt);
    for (size_t i = 0; i < extension->library_dirs.count; i++)
        strlist_addf(a, argv, "-L%s", cell_short_path(a, cell, extension->library_dirs.items[i]));
    for (size_t i = 0; i < module->step_libraries.count; i++) {
        const char *path = cell_short_path(a, cell, module->step_libraries.items[i]);
        /* Named by its path, a library without a soname would be looked for at that path. */
        if (macos_is_target(cell) || str_ends(path, ".a"))
            strlist_add(a, argv, path);
        else
            STRLIST_ADD(a, argv, str_printf(a, "-L%s", path_dir(a, path)),
                        str_printf(a, "-l:%s", path_base(path)));
    }
    for (size_t i = 0; i < extension->libraries.count; i++) {
        const char *name = extension->libraries.items[i];
        strlist_add(a, argv,
                    strchr(name, '/') ? cell_short_path(a, cell, name)
                                      : str_printf(a, "-l%s", name));
    }
}

/* Only archives can hold relocatable device code; nvlink warns of anything else. */
static void add_device_archives(struct arena *a, const struct cell *cell,
                                const struct module *module, struct strlist *argv) {
    struct strlist words = {0};
    add_own_libraries(a, cell, module, &words);
    usage_link_args(a, &module->usage, &words);
    struct strlist dirs = link_library_dirs(a, cell->project->dir, &words);
    for (size_t i = 0; i < words.count; i++) {
        const char *word = words.items[i], *name = str_after(word, "-l");
        if (*word != '-' && !strstr(word, "cudart") &&
            (str_ends(word, ".a") || str_ends(word, ".o")))
            strlist_add(a, argv, word);
        for (size_t j = 0; name && !str_starts(name, "cudart") && j < dirs.count; j++) {
            if (fs_exists(str_printf(a, "%s/lib%s.so", dirs.items[j], name)))
                break;
            const char *archive = str_printf(a, "%s/lib%s.a", dirs.items[j], name);
            if (fs_exists(archive)) {
                strlist_add(a, argv, cell_short_path(a, cell, archive));
                break;
            }
        }
    }
}

/* nvlink records the toolkit's folders in its output, as nvcc spells them from its own path. So
 * nvcc is named through a link in the build folder. */
static struct error *hide_toolkit_path(struct arena *a, const struct cell *cell,
                                       const char **nvcc) {
    const char *root = cell->cuda->root, *link = path_join(a, cell->dir, "cuda");
    if (cell->cuda->layout == CUDA_DEBIAN || !str_eq(*nvcc, path_join(a, root, "bin/nvcc")))
        return NULL;
    if (!str_eq(os_read_link(a, link), root)) {
        os_remove(link);
        TRY(os_make_link(a, root, link));
    }
    *nvcc = module_path(a, cell, "cuda/bin/nvcc");
    return NULL;
}

static struct error *plan_device_link(struct arena *a, struct cell *cell, struct module *module,
                                      struct action *final) {
    struct action link = {0};
    TRY(module_compiler(a, cell, module, LANGUAGE_CUDA, &link.argv));
    TRY(hide_toolkit_path(a, cell, &link.argv.items[0]));
    STRLIST_ADD(a, &link.argv, "-dlink", "-Xcompiler=-fPIC");
    strlist_extend(a, &link.argv, &module->extension->nvcc_flags);
    TRY(flags_from_variable(a, "CUDAFLAGS", &link.argv));
    add_objects(a, cell, module, LANGUAGE_CUDA, &link);
    add_device_archives(a, cell, module, &link.argv);
    module_add_input(a, cell, final, add_link(a, cell, module, link, "device-link.o"));
    return NULL;
}

static struct error *plan_metal_library(struct arena *a, struct cell *cell, struct module *module) {
    struct action link = {0};
    TRY(metal_library_command(&cell->sdk, &link.argv));
    add_objects(a, cell, module, LANGUAGE_METAL, &link);
    add_to_wheel(a, cell, module, add_link(a, cell, module, link, "kernels.metallib"),
                 str_printf(a, "%s.metallib", str_replace(a, module->extension->name, ".", "/")));
    return NULL;
}

/* Relocatable HIP code is joined by hipcc as it links; all else by the C++ compiler. */
static struct error *add_linker(struct arena *a, struct cell *cell, const struct module *module,
                                struct strlist *argv) {
    if (!module->rdc || !module_has(module, LANGUAGE_HIP))
        return toolchain_command(&cell->sdk, LANGUAGE_CXX, argv);
    struct strlist hipcc = {0};
    TRY(toolchain_command(&cell->sdk, LANGUAGE_HIP, &hipcc));
    for (size_t i = 0; i < hipcc.count; i++) {
        if (str_eq(hipcc.items[i], "-x"))
            i++;
        else
            strlist_add(a, argv, hipcc.items[i]);
    }
    STRLIST_ADD(a, argv, "-fgpu-rdc", "--hip-link");
    return NULL;
}

static struct error *add_link_defaults(struct arena *a, struct cell *cell,
                                       const struct module *module, struct strlist *argv) {
    if (macos_is_target(cell)) {
        /* The padding lets delocate rewrite the names of libraries. */
        STRLIST_ADD(a, argv, "-bundle", "-undefined", "dynamic_lookup",
                    "-Wl,-headerpad_max_install_names");
        TRY(macos_add_flags(a, cell, argv));
    } else {
        /* An RPATH, unlike a RUNPATH, comes before `LD_LIBRARY_PATH` and serves indirect needs. */
        STRLIST_ADD(a, argv, "-shared", "-Wl,--disable-new-dtags", "-Wl,-z,noexecstack");
        /* The static symbol table names nvcc's temporary files, which differ on each run. */
        if (!module->has_debug_info)
            strlist_add(a, argv, "-s");
    }
    struct strlist entries = {0};
    TRY(module_search_path(a, cell, module, &entries));
    for (size_t i = 0; i < entries.count; i++)
        STRLIST_ADD(a, argv, "-Xlinker", "-rpath", "-Xlinker", entries.items[i]);
    return NULL;
}

static void add_device_runtime(struct arena *a, const struct cell *cell, struct strlist *argv) {
    for (size_t i = 0; i < cell->cuda->library_dirs.count; i++) {
        const char *path = path_join(a, cell->cuda->library_dirs.items[i], "libcudadevrt.a");
        if (fs_is_file(path)) {
            strlist_add(a, argv, path);
            return;
        }
    }
}

struct error *module_plan_links(struct arena *a, struct cell *cell, struct module *module) {
    struct action link = {0};
    TRY(add_linker(a, cell, module, &link.argv));
    TRY(add_link_defaults(a, cell, module, &link.argv));
    for (size_t i = 0; i < module->units.count; i++)
        if (module->units.items[i].language != LANGUAGE_METAL)
            module_add_input(a, cell, &link, module->units.items[i].compile.output);
    if (module_has(module, LANGUAGE_METAL))
        TRY(plan_metal_library(a, cell, module));
    bool links_device_code = module->rdc && module_has(module, LANGUAGE_CUDA);
    if (links_device_code)
        TRY(plan_device_link(a, cell, module, &link));
    add_own_libraries(a, cell, module, &link.argv);
    if (links_device_code)
        add_device_runtime(a, cell, &link.argv);
    usage_link_args(a, &module->usage, &link.argv);
    strlist_extend(a, &link.argv, &module->extension->link_flags);
    TRY(flags_from_variable(a, "LDFLAGS", &link.argv));
    add_to_wheel(a, cell, module, add_link(a, cell, module, link, "module.so"), module->target);
    return NULL;
}
