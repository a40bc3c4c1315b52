/* A gcc whose output meets a manylinux policy, from conda-forge.
 *
 * Its sysroot settles glibc. Its libstdc++ is as new as the compiler, so the linker is given two
 * others in its place: one that offers only the versions which the policy allows, and a static one
 * for the rest. All that has state, such as streams, locales and exceptions in flight, then stays
 * in the system's library, where torch and other modules have it too. */
#include "base/fs.h"
#include "base/path.h"
#include "base/run.h"
#include "format/elf_edit.h"
#include "format/facts.h"
#include "toolchain/store/source.h"

#include <ctype.h>

static const char *const families[] = {"GLIBCXX_", "CXXABI_", "GCC_"};

static const struct ceiling {
    const char *glibc;
    const char *highest[ARRAY_LEN(families)];
} ceilings[] = {
    {"2.28", {"3.4.24", "1.3.11", "7.0.0"}},
    {"2.34", {"3.4.29", "1.3.13", "7.0.0"}},
};

static const struct ceiling *ceiling_for(const char *glibc) {
    for (size_t i = 0; i < ARRAY_LEN(ceilings); i++)
        if (str_eq(ceilings[i].glibc, glibc))
            return &ceilings[i];
    return NULL;
}

struct error *manylinux_check_request(struct arena *a, const struct toolkit_request *request,
                                      const struct store_platform *platform) {
    const char *number = request->variant ? str_after(request->variant, "gcc") : NULL;
    uint64_t major = 0;
    if (request->version && !ceiling_for(request->version))
        return error_hint(a, error_usage(a, "there is no toolchain for glibc %s", request->version),
                          "choose `manylinux@2.28` or `manylinux@2.34`");
    if (request->variant && (!number || !str_to_u64(number, &major) ||
                             major < MANYLINUX_OLDEST_GCC || major > MANYLINUX_NEWEST_GCC))
        return error_hint(a, error_usage(a, "unknown variant `+%s`", request->variant),
                          "choose from `+gcc%d` to `+gcc%d`", MANYLINUX_OLDEST_GCC,
                          MANYLINUX_NEWEST_GCC);
    if (platform != store_host_platform() || !str_eq(platform->system, "linux"))
        return error_usage(a, "a manylinux toolchain is only for the Linux machine that it is on");
    return NULL;
}

static const char *tool_in(struct arena *a, const char *root, const char *name) {
    return str_printf(a, "%s/bin/%s-conda-linux-gnu-%s", root, os_machine(), name);
}

const char *manylinux_tool(struct arena *a, const struct toolkit *toolkit, const char *name) {
    return tool_in(a, toolkit->root, name);
}

static bool is_allowed(const void *context, const char *version) {
    const struct ceiling *ceiling = context;
    for (size_t i = 0; i < ARRAY_LEN(families); i++) {
        const char *number = str_after(version, families[i]);
        if (number && isdigit((unsigned char)*number))
            return version_compare_numbers(number, ceiling->highest[i]) <= 0;
    }
    return true;
}

struct adaptation {
    const char *root;
    const char *dir; /* gcc's own, which the linker searches before any other of the toolchain */
    const struct ceiling *ceiling;
    struct map offered;
};

static struct error *locate(struct arena *a, const char *root, const char *name,
                            const char **path) {
    struct os_command command = {0};
    STRLIST_ADD(a, &command.argv, tool_in(a, root, "g++"),
                str_printf(a, "-print-file-name=%s", name));
    STRLIST_ADD(a, &command.env, "LIBRARY_PATH", "GCC_EXEC_PREFIX");
    TRY(run_capture(a, &command, path));
    *path = path_normalize(a, str_trim(a, *path));
    return path_is_absolute(*path) ? NULL : error_new(a, "the download lacks `%s`", name);
}

static struct error *read_library(struct arena *a, const struct adaptation *job, const char *name,
                                  struct strbuf *out) {
    const char *path;
    TRY(locate(a, job->root, name, &path));
    return fs_read(a, path, &out->data, &out->size);
}

/* `-lNAME` then stands for the allowed part of `soname`, and for `-lREST`. */
static struct error *restrict_library(struct arena *a, struct adaptation *job, const char *name,
                                      const char *soname, const char *rest) {
    struct strbuf library = {0};
    TRY(read_library(a, job, soname, &library));
    TRY(error_wrap(a,
                   library_withdraw_versions(a, (unsigned char *)library.data, library.size,
                                             is_allowed, job->ceiling, &job->offered),
                   "cannot read `%s`", soname));
    TRY(fs_write(a, str_printf(a, "%s/lib%s_allowed.so", job->dir, name), library.data,
                 library.size));
    return fs_write_text(a, str_printf(a, "%s/lib%s.so", job->dir, name),
                         str_printf(a, "GROUP ( -l%s_allowed -l%s )\n", name, rest));
}

static struct error *write_newer_part(struct arena *a, const struct adaptation *job) {
    const char *path = path_join(a, job->dir, "libstdc++_newer.a");
    struct strbuf archive = {0};
    TRY(read_library(a, job, "libstdc++.a", &archive));
    TRY(error_wrap(a,
                   archive_defer_to(a, (unsigned char *)archive.data, archive.size, &job->offered),
                   "cannot read `libstdc++.a`"));
    TRY(fs_write(a, path, archive.data, archive.size));
    return run_argv(a, ARGV(tool_in(a, job->root, "ranlib"), "-D", path), NULL);
}

/* Debian's `pyconfig.h` includes `MULTIARCH/pythonX.Y/pyconfig.h`. The link shows that, and hides
 * nothing of the sysroot, as the folder itself is on no search path. */
static struct error *link_multiarch_headers(struct arena *a, const char *root) {
    const char *name = str_printf(a, "usr/include/%s-linux-gnu", os_machine());
    return os_make_link(
        a, path_join(a, "/", name),
        str_printf(a, "%s/%s-conda-linux-gnu/sysroot/%s", root, os_machine(), name));
}

static struct error *adapt(struct arena *a, const struct fetch *fetch) {
    struct adaptation job = {fetch->stage_dir,
                             .ceiling = ceiling_for(release_text(a, fetch->version))};
    TRY(locate(a, job.root, "libgcc.a", &job.dir));
    job.dir = path_dir(a, job.dir);
    /* conda-forge's only addition is a search path to the environment, in every link. */
    os_remove(path_join(a, job.dir, "specs"));
    TRY(restrict_library(a, &job, "stdc++", "libstdc++.so.6", "stdc++_newer"));
    TRY(write_newer_part(a, &job));
    TRY(restrict_library(a, &job, "gcc_s", "libgcc_s.so.1", "gcc"));
    return link_multiarch_headers(a, job.root);
}

static struct error *resolve(struct arena *a, struct fetch *fetch) {
    if (!fetch->variant)
        fetch->variant = str_printf(a, "gcc%d", MANYLINUX_NEWEST_GCC);
    return NULL;
}

static struct error *install(struct arena *a, struct fetch *fetch) {
    const char *prefix = path_join(a, fetch->scratch_dir, "prefix"),
               *subdir = fetch->platform->conda;
    struct strlist packages = {0};
    strlist_addf(a, &packages, "gxx_impl_%s=%s", subdir, str_after(fetch->variant, "gcc"));
    strlist_addf(a, &packages, "sysroot_%s=%s", subdir, release_text(a, fetch->version));
    TRY(conda_create(a, fetch->mirror, prefix, &packages));
    TRY(tree_merge(a, prefix, fetch->stage_dir));
    return adapt(a, fetch);
}

const struct toolkit_source source_manylinux = {"conda-forge", TOOLKIT_MANYLINUX,
                                                "WARPWHEEL_MIRROR_CONDA_FORGE", resolve, install};
