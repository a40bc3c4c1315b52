/* What comes from conda-forge: CUDA toolkits, and the compilers for manylinux. */
#include "toolchain/store/source.h"

#include "base/fs.h"
#include "base/path.h"
#include "base/run.h"
#include "format/elf_edit.h"
#include "format/facts.h"

#include <ctype.h>
#include <jansson.h>

/* conda-forge's CUDA packages, through micromamba, mamba or conda. Only NVIDIA's files are kept:
 * the environment's own libstdc++ would otherwise end up on link lines. */

static struct error *find_client(struct arena *a, struct fetch *fetch) {
    const char *const names[] = {"micromamba", "mamba", "conda", os_env("MAMBA_EXE"),
                                 os_env("CONDA_EXE")};
    const char *path = NULL;
    for (size_t i = 0; !path && i < ARRAY_LEN(names); i++)
        path = names[i] ? fs_which(a, names[i]) : NULL;
    if (!path)
        return error_hint(a, error_new(a, "none of `micromamba`, `mamba` and `conda` is on `PATH`"),
                          "install micromamba, which is one file and needs no root");
    strlist_add(a, &fetch->client, path);
    return NULL;
}

static const char *channel(const struct fetch *fetch) {
    return fetch->mirror ? fetch->mirror : "conda-forge";
}

static void set_option(struct arena *a, struct os_command *command, const char *setting) {
    strlist_addf(a, &command->env, "CONDA_%s", setting);
    strlist_addf(a, &command->env, "MAMBA_%s", setting);
}

static struct os_command create_command(struct arena *a, const struct fetch *fetch,
                                        const char *prefix) {
    struct os_command command = {0};
    strlist_extend(a, &command.argv, &fetch->client);
    STRLIST_ADD(a, &command.argv, "create", "--yes", "--prefix", prefix, "--override-channels",
                "--channel", channel(fetch));
    set_option(a, &command, "REGISTER_ENVS=false");
    set_option(a, &command, "ALWAYS_SOFTLINK=false");
    set_option(a, &command, "ALLOW_SOFTLINKS=false");
    strlist_add(a, &command.env, "PYTHONPATH");
    if (fetch->platform != store_host_platform()) {
        strlist_addf(a, &command.env, "CONDA_SUBDIR=%s", fetch->platform->conda);
        strlist_add(a, &command.env, "CONDA_OVERRIDE_GLIBC=2.28");
    }
    return command;
}

static bool is_published(const struct fetch *fetch, const struct cuda_part *part) {
    if (part->linux_only && !str_eq(fetch->platform->system, "linux"))
        return false;
    return fetch->version.parts < 2 ||
           release_at_least(fetch->version, part->since / 100, part->since % 100);
}

static struct strlist package_names(struct arena *a, const struct fetch *fetch, bool headers_only) {
    struct strlist all = {0};
    for (size_t i = 0; i < fetch->parts.count; i++) {
        const struct cuda_part *part = fetch->parts.items[i];
        if (part->headers_only != headers_only || !is_published(fetch, part))
            continue;
        struct strlist names = str_split(a, part->conda, " ");
        for (size_t k = 0; k < names.count; k++)
            /* Windows has the driver's import library in the runtime's package. */
            if (!str_eq(names.items[k], "cuda-driver-dev") ||
                str_eq(fetch->platform->system, "linux"))
                strlist_add_unique(a, &all, names.items[k]);
    }
    return all;
}

static const char *solved_version(struct arena *a, const json_t *plan, const char *name) {
    const json_t *packages = json_object_get(json_object_get(plan, "actions"), "LINK");
    for (size_t i = 0; i < json_array_size(packages); i++) {
        const json_t *package = json_array_get(packages, i);
        const char *version = json_string_value(json_object_get(package, "version"));
        if (version && str_eq(json_string_value(json_object_get(package, "name")), name))
            return str_dup(a, version);
    }
    return NULL;
}

static void pin_list(struct arena *a, const json_t *plan, struct strlist *packages) {
    for (size_t i = 0; i < packages->count; i++) {
        const char *version = solved_version(a, plan, packages->items[i]);
        if (version)
            packages->items[i] = str_printf(a, "%s==%s", packages->items[i], version);
    }
}

static struct error *pin_packages(struct arena *a, struct fetch *fetch, const json_t *plan) {
    const char *minor = solved_version(a, plan, "cuda-version");
    struct release solved;
    if (!minor || !release_parse(minor, &solved))
        return error_new(a, "the channel has no CUDA %s", release_text(a, fetch->version));
    pin_list(a, plan, &fetch->packages);
    pin_list(a, plan, &fetch->header_packages);
    if (fetch->version.parts < 3)
        fetch->version = solved;
    return NULL;
}

/* Clients retry for minutes, so a channel that curl cannot reach gets little time. It gets some,
 * because the client may know of a proxy that curl does not. */
static bool channel_seems_down(struct arena *a, const struct fetch *fetch) {
    struct os_command command = {0};
    STRLIST_ADD(a, &command.argv, fetch->client.items[0], "info", "--json");
    strlist_addf(a, &command.env, "CONDA_CHANNELS=%s", channel(fetch));
    const char *text;
    json_t *info = failed(fetch_run_client(a, &command, &text)) ? NULL : json_loads(text, 0, NULL);
    const char *url = json_string_value(json_array_get(json_object_get(info, "channels"), 0));
    bool exists;
    uint64_t size;
    bool down = url && failed(download_size(a, path_join(a, url, "repodata.json"), &exists, &size));
    json_decref(info);
    return down;
}

/* With `--json`, conda gives its reason in `message`, and micromamba at the end of its log. */
static struct error *explain_failure(struct arena *a, const struct fetch *fetch,
                                     const json_t *reply, struct error *err) {
    const json_t *log = json_object_get(reply, "log_history");
    const json_t *last =
        json_array_size(log) ? json_array_get(log, json_array_size(log) - 1) : reply;
    const char *message = json_string_value(json_object_get(last, "message"));
    const json_t *problems = json_object_get(reply, "solver_problems");
    const char *first = json_string_value(json_array_get(problems, 0));
    /* This names what an incomplete mirror lacks. The solver's other words tell a user nothing. */
    bool names_gap = first && str_starts(first, "nothing provides ");
    if (problems)
        return error_new(a, "the channel has no CUDA %s for %s with those components%s%s",
                         release_text(a, fetch->version), fetch->platform->name,
                         names_gap ? ": " : "", names_gap ? first : "");
    if (!message)
        return err;
    struct strlist lines = str_split(a, message, "\n");
    lines.count = lines.count > 3 ? 3 : lines.count;
    return error_new(a, "%s", str_replace(a, strlist_join(a, &lines, " "), "    ", ""));
}

static struct error *resolve(struct arena *a, struct fetch *fetch) {
    if (fetch->version.major < 12)
        return error_new(a, "conda-forge's compiler packages begin with CUDA 12");
    TRY(find_client(a, fetch));
    const char *unused =
        str_printf(a, "%s/warpwheel-%llx", os_temp_dir(), (unsigned long long)os_random());
    struct os_command command = create_command(a, fetch, unused);
    set_option(a, &command, "REMOTE_CONNECT_TIMEOUT_SECS=5");
    set_option(a, &command, "REMOTE_MAX_RETRIES=0");
    bool down = channel_seems_down(a, fetch);
    command.timeout_seconds = down ? 6 : 0;
    const char *version = release_text(a, fetch->version);
    STRLIST_ADD(a, &command.argv, "--dry-run", "--json");
    strlist_addf(a, &command.argv, "cuda-version=%s",
                 fetch->version.parts == 3 ? release_minor_text(a, fetch->version) : version);
    /* Only these two know which builds make up a patch release. They are not installed. */
    if (fetch->version.parts == 3) {
        strlist_addf(a, &command.argv, "cuda-compiler=%s", version);
        strlist_addf(a, &command.argv, "cuda-libraries-dev=%s", version);
    }
    fetch->packages = package_names(a, fetch, false);
    fetch->header_packages = package_names(a, fetch, true);
    strlist_extend(a, &command.argv, &fetch->packages);
    strlist_extend(a, &command.argv, &fetch->header_packages);
    const char *text = "";
    struct error *err = fetch_run_client(a, &command, &text);
    if (err && down)
        return error_wrap(a, err, "cannot reach `%s`", url_for_display(a, channel(fetch)));
    json_t *plan = json_loads(text, JSON_DISABLE_EOF_CHECK, NULL);
    err = err ? explain_failure(a, fetch, plan, err) : pin_packages(a, fetch, plan);
    json_decref(plan);
    return err;
}

/* `TOP` was two folders deep, and is now the root. */
static struct error *flatten_profile(struct arena *a, const char *root) {
    const char *path = path_join(a, root, "bin/nvcc.profile"), *text = fs_try_read(a, path);
    return text ? fs_write_text(a, path, str_replace(a, text, "$(TOP)/../../", "$(TOP)/")) : NULL;
}

static struct error *take_folders(struct arena *a, const char *from, const char *to,
                                  const char *names) {
    struct strlist list = str_split(a, names, " ");
    for (size_t i = 0; i < list.count; i++)
        TRY(tree_merge(a, path_join(a, from, list.items[i]), path_join(a, to, list.items[i])));
    return NULL;
}

static struct error *install_packages(struct arena *a, const struct fetch *fetch,
                                      bool headers_only) {
    const struct strlist *packages = headers_only ? &fetch->header_packages : &fetch->packages;
    if (!packages->count)
        return NULL;
    const char *prefix = path_join(a, fetch->scratch_dir, headers_only ? "headers" : "whole");
    struct os_command command = create_command(a, fetch, prefix);
    /* The libraries are packages of their own, of hundreds of megabytes. */
    if (headers_only)
        strlist_add(a, &command.argv, "--no-deps");
    strlist_addf(a, &command.argv, "cuda-version=%s", release_minor_text(a, fetch->version));
    strlist_extend(a, &command.argv, packages);
    TRY(fetch_run_client(a, &command, NULL));
    if (str_eq(fetch->platform->system, "windows"))
        return take_folders(a, path_join(a, prefix, "Library"), fetch->stage_dir,
                            headers_only ? "include" : "bin include lib nvvm");
    struct strlist targets = fs_glob(a, prefix, "targets/*");
    for (size_t i = 0; i < targets.count; i++)
        TRY(take_folders(a, path_join(a, prefix, targets.items[i]), fetch->stage_dir,
                         headers_only ? "include" : "include lib"));
    return take_folders(a, prefix, fetch->stage_dir, headers_only ? "" : "bin nvvm");
}

static struct error *install(struct arena *a, struct fetch *fetch) {
    TRY(install_packages(a, fetch, false));
    TRY(install_packages(a, fetch, true));
    return flatten_profile(a, fetch->stage_dir);
}

struct error *conda_create(struct arena *a, const char *mirror, const char *prefix,
                           const struct strlist *packages) {
    struct fetch fetch = {.platform = store_host_platform(),
                          .mirror = mirror ? mirror : os_env(source_conda_forge.mirror_variable)};
    TRY(find_client(a, &fetch));
    struct os_command command = create_command(a, &fetch, prefix);
    strlist_extend(a, &command.argv, packages);
    return fetch_run_client(a, &command, NULL);
}

const struct toolkit_source source_conda_forge = {"conda-forge", TOOLKIT_CUDA,
                                                  "WARPWHEEL_MIRROR_CONDA_FORGE", resolve, install};

/* A gcc whose output meets a manylinux policy, from conda-forge.
 *
 * Its sysroot settles glibc. Its libstdc++ is as new as the compiler, so the linker is given two
 * others in its place: one that offers only the versions which the policy allows, and a static one
 * for the rest. All that has state, such as streams, locales and exceptions in flight, then stays
 * in the system's library, where torch and other modules have it too. */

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

static struct error *resolve_manylinux(struct arena *a, struct fetch *fetch) {
    if (!fetch->variant)
        fetch->variant = str_printf(a, "gcc%d", MANYLINUX_NEWEST_GCC);
    return NULL;
}

static struct error *install_manylinux(struct arena *a, struct fetch *fetch) {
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
                                                "WARPWHEEL_MIRROR_CONDA_FORGE", resolve_manylinux,
                                                install_manylinux};
