/* The stand-in toolkit. Scripts take `bin`, `include` and `lib64` below one root for granted, which
 * is not how conda, pip, Debian or the HPC SDK lay a toolkit out. */
#include "driver/pep517/job.h"

#include "base/fs.h"
#include "base/outcome.h"
#include "base/path.h"

#include <string.h>

/* The first to claim a name keeps it. */
static struct error *link_once(struct arena *a, const char *target, const char *dir,
                               const char *name) {
    const char *path = path_join(a, dir, name);
    if (!fs_exists(target) || os_stat_link(path).kind != OS_ABSENT)
        return NULL;
    return os_make_link(a, target, path);
}

static struct error *link_matches(struct arena *a, const char *from, const char *const *patterns,
                                  const char *dir) {
    TRY(fs_make_dirs(a, dir));
    for (; *patterns; patterns++) {
        struct strlist names = fs_glob(a, from, *patterns);
        for (size_t i = 0; i < names.count; i++)
            if (!str_eq(names.items[i], "nvcc"))
                TRY(link_once(a, path_join(a, from, names.items[i]), dir, names.items[i]));
    }
    return NULL;
}

/* By pattern, because a toolkit's folders may be shared with a whole system. */
static const char *const programs[] = {"nv*",   "cuda*",     "cuobjdump", "cu++filt", "__nvcc*",
                                       "ptxas", "fatbinary", "bin2c",     "crt",      NULL};
static const char *const libraries[] = {"libcu[bdflprst]*", "libnv*", "libnpp*",
                                        "libnccl*",         "cmake",  NULL};
static const char *const headers[] = {"cu*.h", "cu*.hpp", "nv*.h", NULL};
static const char *const others[] = {"nvvm", "extras", "share", "compat", "version.json", NULL};

/* pip's packages have `libcudart.so.13` and not the `libcudart.so` that `-lcudart` looks for. */
static struct error *add_link_names(struct arena *a, const char *dir) {
    struct strlist names = fs_glob(a, dir, "lib*.so.*");
    for (size_t i = 0; i < names.count; i++) {
        const char *name = names.items[i];
        size_t length = (size_t)(strstr(name, ".so.") - name) + strlen(".so");
        TRY(link_once(a, path_join(a, dir, name), dir, str_slice(a, name, length)));
    }
    return NULL;
}

static struct error *mirror_libraries(struct arena *a, struct cell *cell,
                                      const struct strlist *library_dirs, const char *root) {
    const char *dir = path_join(a, root, "lib64"), *stubs;
    TRY(fs_make_dirs(a, dir));
    for (size_t i = 0; i < library_dirs->count; i++)
        TRY(link_matches(a, library_dirs->items[i], libraries, dir));
    TRY(add_link_names(a, dir));
    /* Most projects never link the driver, so having no stub is left for the linker to report. */
    if (succeeded(cuda_driver_stub_dir(&cell->sdk, &stubs)))
        TRY(link_once(a, stubs, dir, "stubs"));
    return link_once(a, dir, root, "lib");
}

static struct error *mirror_headers(struct arena *a, const struct cuda *cuda, const char *root) {
    /* Naming the system's own folder, even through a link, breaks `#include_next`. */
    if (str_eq(cuda->include_dir, "/usr/include"))
        return link_matches(a, cuda->include_dir, headers, path_join(a, root, "include"));
    return link_once(a, cuda->include_dir, root, "include");
}

char *foreign_toolkit_target(struct arena *a) {
    return str_printf(a, "targets/%s-linux",
                      str_eq(os_machine(), "aarch64") ? "sbsa" : os_machine());
}

struct error *foreign_mirror_toolkit(struct arena *a, struct cell *cell,
                                     const struct strlist *library_dirs, const char *root) {
    const struct cuda *cuda = cell->cuda;
    const char *bin = path_join(a, root, "bin");
    TRY(link_matches(a, path_dir(a, cuda->nvcc), programs, bin));
    TRY(link_matches(a, path_join(a, cuda->root, "bin"), programs, bin));
    TRY(link_matches(a, cuda->root, others, root));
    TRY(mirror_libraries(a, cell, library_dirs, root));
    TRY(mirror_headers(a, cuda, root));
    /* Meson needs the version in this form, and a second way to the same folders. */
    TRY(fs_write_text(a, path_join(a, root, "version.txt"),
                      str_printf(a, "CUDA Version %s\n", release_text(a, cuda->version))));
    const char *target = path_join(a, root, foreign_toolkit_target(a));
    TRY(fs_make_dirs(a, target));
    TRY(link_once(a, path_join(a, root, "include"), target, "include"));
    return link_once(a, path_join(a, root, "lib64"), target, "lib");
}
