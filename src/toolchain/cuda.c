/* Reading one toolkit. Choosing among them is in cuda_choose.c. */
#include "toolchain/cuda.h"

#include "base/fs.h"
#include "base/path.h"
#include "base/run.h"
#include "toolchain/probe.h"
#include "toolchain/python.h"
#include "toolchain/search.h"

#include <stdlib.h>
#include <string.h>

#define DEBIAN_HOME "/lib/nvidia-cuda-toolkit"

enum { MAX_LINKS = 40 };

const char *cuda_layout_name(enum cuda_layout layout) {
    static const char *const names[] = {
        [CUDA_INSTALLER] = "installer", [CUDA_DEBIAN] = "debian",
        [CUDA_CONDA] = "conda",         [CUDA_PIP] = "pip",
        [CUDA_HPC_SDK] = "hpc-sdk",
    };
    return names[layout];
}

/* nvcc finds its parts through the `nvcc.profile` beside the path that it was started by. */
static bool is_at_home(struct arena *a, const char *nvcc) {
    const char *dir = path_dir(a, nvcc);
    bool in_targets = str_eq(path_base(path_dir(a, path_dir(a, dir))), "targets");
    return fs_exists(path_join(a, dir, "nvcc.profile")) && !(in_targets && os_read_link(a, nvcc));
}

/* One link at a time, since a toolkit may itself be a tree of links into a package store. */
static const char *follow_links(struct arena *a, const char *nvcc) {
    for (int i = 0; i < MAX_LINKS; i++) {
        const char *dir = os_real_path(a, path_dir(a, nvcc));
        if (!dir)
            break;
        nvcc = path_join(a, dir, path_base(nvcc));
        const char *target = is_at_home(a, nvcc) ? NULL : os_read_link(a, nvcc);
        /* ccache acts on the name that it is called by. */
        if (!target || !str_starts(path_base(target), "nvcc"))
            break;
        nvcc = path_join(a, dir, target);
    }
    return nvcc;
}

/* A dry run prints its settings, then its commands, of which the first is the host compiler's. */
static const char *host_compiler_in_dry_run(struct arena *a, const char *dry_run) {
    struct strlist lines = str_lines(a, dry_run);
    for (size_t i = 0; i < lines.count; i++) {
        struct strlist words = {0};
        const char *command = str_after(lines.items[i], "#$ ");
        if (command && shell_split(a, command, &words) && words.count > 0 &&
            !strchr(words.items[0], '='))
            return str_eq(words.items[0], "gcc") ? NULL : words.items[0];
    }
    return NULL;
}

static void find_real_nvcc(struct arena *a, const char *program, struct cuda *out) {
    out->nvcc = follow_links(a, program);
    if (os_is_windows() || is_at_home(a, out->nvcc))
        return;
    /* The settings are printed even by a dry run that then fails over its host compiler. */
    const char *dry_run = NULL;
    (void)probe_argv(a, ARGV(out->nvcc, "--dryrun", "-E", "-x", "cu", "/dev/null"), &dry_run);
    const char *here = line_after(a, dry_run, "#$ _HERE_=");
    if (here && fs_is_file(path_join(a, here, "nvcc"))) {
        out->nvcc = follow_links(a, path_join(a, here, "nvcc"));
        out->wrapper_ccbin = host_compiler_in_dry_run(a, dry_run);
    }
}

static struct error *read_version(struct arena *a, struct cuda *cuda) {
    const char *text;
    TRY(probe_argv(a, ARGV(cuda->nvcc, "--version"), &text));
    const char *release = strstr(text, "release ");
    const char *full = release ? strstr(release, ", V") : NULL;
    if (!release || !release_parse(full ? full + 3 : release + strlen("release "), &cuda->version))
        return error_new(a, "`%s --version` names no release", cuda->nvcc);
    return NULL;
}

/* `--list-gpu-code` leaves out the `a` and `f` targets; the help has them all. */
static void read_targets(struct arena *a, struct cuda *cuda) {
    const char *help;
    if (failed(probe_argv(a, ARGV(cuda->nvcc, "--help"), &help)))
        return;
    for (const char *at = help; (at = strstr(at, "Allowed values for this option:")) != NULL;) {
        const char *end = at + strcspn(at, ".");
        for (const char *name = at; (name = strstr(name, "'sm_")) != NULL && name < end;) {
            name += strlen("'sm_");
            strlist_add_unique(a, &cuda->targets, str_slice(a, name, strcspn(name, "'")));
        }
        at = end;
    }
}

static enum cuda_layout layout_of(struct arena *a, const char *root) {
    if (str_ends(root, DEBIAN_HOME))
        return CUDA_DEBIAN;
    if (str_eq(path_base(path_dir(a, root)), "nvidia") && path_matches("cu[0-9]*", path_base(root)))
        return CUDA_PIP;
    if (fs_is_dir(path_join(a, root, os_is_windows() ? "../conda-meta" : "conda-meta")))
        return CUDA_CONDA;
    if (fs_is_dir(path_join(a, root, "../../math_libs")))
        return CUDA_HPC_SDK;
    return CUDA_INSTALLER;
}

/* Adds a folder unless it is absent, or another name for one in the list. */
static void add_dir(struct arena *a, struct strlist *dirs, const char *dir) {
    const char *real = fs_is_dir(dir) ? os_real_path(a, dir) : NULL;
    for (size_t i = 0; real && i < dirs->count; i++)
        if (str_eq(real, os_real_path(a, dirs->items[i])))
            return;
    if (real)
        strlist_add(a, dirs, path_normalize(a, dir));
}

static void add_tree(struct arena *a, struct cuda *cuda, struct strlist *includes,
                     const char *tree) {
    const char *multiarch = str_printf(a, "lib/%s-linux-gnu", os_machine());
    const char *const *names = cuda->layout == CUDA_DEBIAN
                                   ? ARGV(multiarch)
                                   : ARGV(os_is_windows() ? "lib/x64" : "lib64", "lib");
    add_dir(a, includes, path_join(a, tree, "include"));
    for (; *names; names++) {
        add_dir(a, &cuda->library_dirs, path_join(a, tree, *names));
        add_dir(a, &cuda->stub_dirs, str_printf(a, "%s/%s/stubs", tree, *names));
    }
}

/* `targets/T` for this machine if there is one, else `root`. */
static const char *target_tree(struct arena *a, const char *root) {
    const char *const *names = str_eq(os_machine(), "aarch64")
                                   ? ARGV("targets/sbsa-linux", "targets/aarch64-linux")
                                   : ARGV(str_printf(a, "targets/%s-linux", os_machine()));
    const char *tree = first_existing(a, root, names);
    return tree ? tree : root;
}

/* The HPC SDK keeps cuBLAS, NCCL and their kind beside the toolkit, by CUDA version. */
static void add_hpc_trees(struct arena *a, struct cuda *cuda, struct strlist *includes) {
    const char *target = path_dir(a, path_dir(a, cuda->root)), *version = path_base(cuda->root);
    add_tree(a, cuda, includes, target_tree(a, str_printf(a, "%s/math_libs/%s", target, version)));
    add_tree(a, cuda, includes, str_printf(a, "%s/comm_libs/%s/nccl", target, version));
    add_tree(a, cuda, includes, str_printf(a, "%s/comm_libs/%s/nvshmem", target, version));
}

static struct error *read_folders(struct arena *a, struct cuda *cuda) {
    struct strlist includes = {0};
    const char *tree = target_tree(a, cuda->root);
    if (!fs_is_file(path_join(a, tree, "include/cuda_runtime.h")))
        tree = cuda->root;
    cuda->include_dir = path_join(a, tree, "include");
    if (!fs_is_file(path_join(a, cuda->include_dir, "cuda_runtime.h")))
        return error_new(a, "`cuda_runtime.h` is not in `%s`", cuda->include_dir);
    add_tree(a, cuda, &includes, tree);
    add_dir(a, &includes, path_join(a, cuda->include_dir, "cccl"));
    if (cuda->layout == CUDA_HPC_SDK)
        add_hpc_trees(a, cuda, &includes);
    for (size_t i = 0; i < includes.count; i++)
        if (!is_system_dir(includes.items[i]))
            strlist_add(a, &cuda->include_dirs, includes.items[i]);
    return NULL;
}

static unsigned number_after(const char *text, const char *marker) {
    const char *at = text ? strstr(text, marker) : NULL;
    return at ? (unsigned)strtoul(at + strlen(marker), NULL, 10) : 0;
}

/* Reading the checks that nvcc itself compiles keeps this right for releases yet to come. */
static void read_compiler_limits(struct arena *a, struct cuda *cuda) {
    const char *text = fs_try_read(a, path_join(a, cuda->include_dir, "crt/host_config.h"));
    cuda->max_gcc = number_after(text, "#if __GNUC__ > ");
    const char *clang_part = text ? strstr(text, "#if defined(__clang__)") : NULL;
    unsigned first_refused = number_after(clang_part, "__clang_major__ >= ");
    cuda->max_clang = first_refused ? first_refused - 1 : 0;
    /* `#if _MSC_VER < 1920 || _MSC_VER >= 1950` */
    const char *msvc_part = text ? strstr(text, "#if _MSC_VER < ") : NULL;
    first_refused = number_after(msvc_part, "|| _MSC_VER >= ");
    cuda->min_msvc = number_after(msvc_part, "_MSC_VER < ");
    cuda->max_msvc = first_refused ? first_refused - 1 : 0;
}

/* nvcc's package requires its other parts without bounds, so pip readily mixes releases. */
static struct error *check_pip_parts(struct arena *a, const struct cuda *cuda) {
    static const struct {
        const char *package, *file;
        bool must_not_be_newer;
    } parts[] = {
        {"nvidia-nvvm", "nvvm/bin/cicc*", true},
        {"nvidia-cuda-crt", "include/crt/host_config.h", true},
        {"nvidia-cuda-runtime", "include/cuda_runtime.h", false},
    };
    const char *site = path_dir(a, path_dir(a, cuda->root));
    const char *minor = release_minor_text(a, cuda->version);
    struct strbuf pins = {0};
    struct error *err = NULL;
    for (size_t i = 0; i < ARRAY_LEN(parts); i++) {
        strbuf_addf(a, &pins, "'%s==%s.*' ", parts[i].package, minor);
        const char *installed = site_package_version(a, site, parts[i].package);
        struct release version;
        if (!err && !fs_glob(a, cuda->root, parts[i].file).count)
            err = error_new(a, "the package `%s` is missing", parts[i].package);
        if (!err && parts[i].must_not_be_newer && release_parse(installed, &version) &&
            release_at_least(version, cuda->version.major, cuda->version.minor + 1))
            err = error_new(a, "`%s` %s is newer than its nvcc and ptxas, which are %s",
                            parts[i].package, installed, minor);
    }
    return error_hint(a, err, "run `pip install %s'nvidia-cuda-cccl==%s.*'`", pins.data, minor);
}

static struct error *locate_nvcc(struct arena *a, const char *path, const char **nvcc) {
    *nvcc = path;
    if (fs_is_file(path))
        return NULL;
    if (!fs_is_dir(path))
        return error_new(a, "there is no such folder");
    *nvcc = program_in(a, path, "bin/nvcc");
    if (fs_is_file(*nvcc))
        return NULL;
    struct error *err = error_new(a, "it has no `bin/nvcc%s`", os_program_suffix());
    if (fs_is_file(program_in(a, path, "nvcc")))
        return error_hint(a, err, "name the folder above it, `%s`", path_dir(a, path));
    return err;
}

struct error *cuda_open(struct arena *a, const char *root_or_nvcc, struct cuda *out) {
    *out = (struct cuda){0};
    const char *program;
    TRY(locate_nvcc(a, fs_absolute(a, root_or_nvcc), &program));
    find_real_nvcc(a, program, out);
    TRY(read_version(a, out));
    out->root = path_dir(a, path_dir(a, out->nvcc));
    out->layout = layout_of(a, out->root);
    if (out->layout == CUDA_DEBIAN)
        out->root = path_dir(a, path_dir(a, out->root));
    if (out->layout == CUDA_PIP)
        TRY(check_pip_parts(a, out));
    TRY(read_folders(a, out));
    read_targets(a, out);
    read_compiler_limits(a, out);
    return NULL;
}
