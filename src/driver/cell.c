#include "driver/cell.h"

#include "base/dirs.h"
#include "base/fs.h"
#include "base/hash.h"
#include "base/outcome.h"
#include "base/path.h"
#include "base/report.h"
#include "compile/launcher/launcher.h"
#include "driver/portable.h"
#include "toolchain/target.h"

#include <string.h>

/* A back end that was asked for is the only one, with the range that the project gives it. */
static struct strlist backend_order(struct arena *a, const struct strlist *listed,
                                    const char *asked) {
    struct strlist order = {0};
    for (size_t i = 0; i < listed->count; i++)
        if (!asked || str_starts(listed->items[i], asked))
            strlist_add(a, &order, listed->items[i]);
    if (asked && !order.count)
        strlist_add(a, &order, asked);
    return order;
}

struct error *cell_open(struct arena *a, const struct build_request *request,
                        struct project *project, struct cell *cell) {
    *cell = (struct cell){
        .request = request,
        .project = project,
        .project_dir = project->dir,
        .settings = project->settings,
        .backends = backend_order(a, &project->settings.backends, request->backend),
        .sdk = {.arena = a,
                .asked = {request->python, request->torch, request->cuda, request->arch},
                .in_build_hook = request->in_hook,
                .file_arch = project->settings.arch,
                .offline = request->offline},
        .program = os_own_path(a),
        .jobs = request->jobs ? request->jobs : os_cpu_count(),
        .session = request_session(request),
    };
    TRY(portable_choose(a, cell));
    TRY(sdk_python(&cell->sdk, &cell->sdk.python));
    cell->python = cell->sdk.python;
    return NULL;
}

struct error *cell_resolve(struct cell *cell, const struct strlist *uses, bool device_code) {
    cell->sdk.file_arch = cell->settings.arch;
    TRY(target_resolve(&cell->sdk, uses, device_code));
    cell->torch = cell->sdk.torch;
    cell->cuda = cell->sdk.cuda;
    cell->host_compiler = cell->sdk.host_compiler;
    cell->archs = cell->sdk.archs;
    return NULL;
}

bool cell_is_local(const struct cell *cell) {
    return cell->request->goal == GOAL_EDITABLE || cell->request->goal == GOAL_INPLACE;
}

static const char *cell_name(struct arena *a, const struct cell *cell) {
    struct strlist parts = {0};
    strlist_add(a, &parts, cell->python->abi_tag);
    if (cell->torch)
        strlist_addf(a, &parts, "torch%s", release_minor_text(a, cell->torch->version));
    if (cell->cuda)
        strlist_addf(a, &parts, "cu%s", release_minor_text(a, cell->cuda->version));
    struct strlist others = target_vendor_names(&cell->sdk, BACKEND_ROCM);
    strlist_extend(a, &parts, &others);
    if (cell->sdk.manylinux)
        strlist_addf(a, &parts, "glibc%s", cell->sdk.manylinux);
    if (cell->settings.build_type && !str_eq(cell->settings.build_type, "Release"))
        strlist_add(a, &parts, str_lower(a, cell->settings.build_type));
    if (cell_is_local(cell))
        strlist_add(a, &parts, "inplace");
    return strlist_join(a, &parts, "-");
}

const char *builds_root_in_cache(struct arena *a, const char *source) {
    struct digest digest = hash_bytes(source, strlen(source));
    return str_printf(a, "%s/builds/%.16s", dirs_cache(a), digest_hex(a, &digest));
}

const char *builds_root(struct arena *a, const struct build_request *request, const char *project) {
    if (request->build_dir)
        return fs_absolute(a, request->build_dir);
    const char *root = path_join(a, project, "build/warpwheel");
    struct os_file ignore_file = {0};
    if (succeeded(fs_make_dirs(a, root)) &&
        succeeded(os_open(a, path_join(a, root, ".gitignore"), OS_UPDATE, &ignore_file))) {
        struct error *err = os_file_size(&ignore_file) ? NULL : os_write(a, &ignore_file, "*\n", 2);
        os_close(&ignore_file);
        if (!err)
            return root;
    }
    return builds_root_in_cache(a, project);
}

void cell_place(struct arena *a, struct cell *cell) {
    if (cell->dir)
        return;
    cell->name = cell->request->cell_name ? cell->request->cell_name : cell_name(a, cell);
    cell->dir = path_join(a, builds_root(a, cell->request, cell->project->dir), cell->name);
}

const char *cell_stage(struct arena *a, const struct cell *cell) {
    return path_join(a, cell->dir, "stage");
}

const char *cell_short_path(struct arena *a, const struct cell *cell, const char *path) {
    const char *below =
        path_is_absolute(path) ? path_below(path_normalize(a, path), cell->project_dir) : path;
    if (!below)
        return path;
    if (!*below)
        return ".";
    /* A compiler would take these for an option and for a file of options. */
    return *below == '-' || *below == '@' ? str_printf(a, "./%s", below) : below;
}

static const char *archs_text(struct arena *a, const struct cell *cell) {
    if (!cell->archs)
        return "";
    bool may_differ = !cell->archs->is_named && !cell->project->native;
    return str_printf(a, " (%s%s)", may_differ ? "the project's own architectures, or else " : "",
                      arch_list_text(a, cell->archs));
}

static void announce(struct arena *a, const struct cell *cell) {
    struct strlist parts = {0};
    strlist_addf(a, &parts, "Python %s%s", release_minor_text(a, cell->python->version),
                 cell->python->free_threaded ? "t" : "");
    if (cell->torch)
        strlist_addf(a, &parts, "torch %s", cell->torch->version_text);
    if (cell->cuda)
        strlist_addf(a, &parts, "CUDA %s%s", release_minor_text(a, cell->cuda->version),
                     archs_text(a, cell));
    struct strlist others = target_vendor_names(&cell->sdk, BACKEND_ROCM);
    strlist_extend(a, &parts, &others);

    const struct metadata *metadata = &cell->project->metadata;
    report_status("Building", "%s%s%s for %s",
                  metadata->name ? metadata->name : path_base(cell->project->dir),
                  metadata->version ? " " : "", metadata->version ? metadata->version : "",
                  strlist_join(a, &parts, ", "));
    report_detail("Python is `%s`", cell->python->executable);
    if (cell->torch)
        report_detail("torch is in `%s`", cell->torch->root);
    if (cell->cuda)
        report_detail("nvcc is `%s`", cell->cuda->nvcc);
    report_detail("the build folder is `%s`", cell->dir);
}

/* The mark keeps a `--build-dir` inside the project out of sdists, wheels and source patterns. */
struct error *build_folder_claim(struct arena *a, const char *dir, struct os_file *lock) {
    static const char tag[] = "Signature: 8a477f597d28d172789f06886806bc55\n";
    struct error *err = lock_take(a, path_join(a, dir, "lock"), str_printf(a, "`%s`", dir), lock);
    if (!err)
        err = fs_write_if_changed(a, path_join(a, dir, "CACHEDIR.TAG"), tag, strlen(tag));
    return error_hint(a, error_wrap(a, err, "cannot use the build folder `%s`", dir),
                      "choose another with `--build-dir`");
}

static void add_root(struct arena *a, struct cell *cell, const char *path, const char *name) {
    /* The system's own folders are the same everywhere, and hold more than what `name` says. */
    if (path && !str_in(path, (const char *const[]){"/", "/usr", "/usr/local", NULL}))
        path_map_add(a, &cell->session.paths, path, name);
}

static bool is_below_a_root(const struct cell *cell, const char *path) {
    for (size_t i = 0; i < cell->session.paths.count; i++)
        if (path_below(path, cell->session.paths.items[i].path))
            return true;
    return path_below(path, "/usr/include") != NULL;
}

static void add_roots(struct arena *a, struct cell *cell) {
    /* Another backend works in a copy, which its driver names. */
    if (cell->project->native) {
        add_root(a, cell, cell->project->dir, ".");
        add_root(a, cell, cell->dir, "build");
    }
    target_add_roots(&cell->sdk, cell->project_dir, &cell->session.paths);
    for (size_t i = 0; i < cell->header_dirs.count; i++) {
        const char *dir = path_normalize(a, cell->header_dirs.items[i]);
        if (path_is_absolute(dir) && !is_below_a_root(cell, dir))
            add_root(a, cell, dir, "include");
    }
}

const char *cell_choice(const char *key, const char *variable, const char *requested,
                        const char *in_file) {
    if (requested && in_file && !str_eq(requested, in_file) && str_eq(requested, os_env(variable)))
        report_note("`%s=%s` overrides `%s` in pyproject.toml", variable, requested, key);
    return requested ? requested : in_file;
}

static struct error *choose_launcher(struct arena *a, struct cell *cell) {
    const char *in_file = project_launcher(a, cell->project);
    return launcher_choose(
        a, &cell->session,
        cell_choice("launcher", LAUNCHER_VARIABLE, cell->request->launcher, in_file),
        path_dir(a, cell->python->executable));
}

struct error *cell_start(struct arena *a, struct cell *cell) {
    cell_place(a, cell);
    announce(a, cell);
    TRY(build_folder_claim(a, cell->dir, &cell->lock));
    TRY(portable_start(a, cell));
    TRY(choose_launcher(a, cell));
    add_roots(a, cell);
    TRY(sdk_named_archs(&cell->sdk, cell->archs, &cell->session.named_archs));
    return session_begin(a, &cell->session, path_join(a, cell->dir, "session"), &cell->env);
}

void cell_close(struct cell *cell) {
    if (cell->scratch_dir) {
        /* What cannot be removed now is removed by the next build. */
        (void)fs_remove_tree(cell->sdk.arena, cell->scratch_dir);
        os_keep_on_interrupt(cell->scratch_dir);
    }
    os_close(&cell->lock);
}
