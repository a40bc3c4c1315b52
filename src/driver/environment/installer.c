#include "driver/environment/installer.h"

#include "base/fs.h"
#include "base/path.h"
#include "base/run.h"
#include "driver/environment/inputs.h"
#include "project/requirement.h"
#include "toolchain/interpreters.h"
#include "toolchain/store/source.h"

#include <stdlib.h>
#include <string.h>

/* Settings of the user's that would send packages elsewhere, or hide the installer's own. */
static const char *const neutral_settings[] = {
    "PYTHONPATH",
    "PYTHONHOME",
    "PIP_TARGET",
    "PIP_PREFIX",
    "PIP_ROOT",
    "PIP_PYTHON",
    "PIP_USER=0",
    "PIP_NO_INPUT=1",
    "PIP_DISABLE_PIP_VERSION_CHECK=1",
    "PIP_ROOT_USER_ACTION=ignore",
    "UV_SYSTEM_PYTHON",
    "UV_TORCH_BACKEND",
    "NO_COLOR=1",
    NULL,
};

struct installer {
    struct os_command command;
    bool is_uv;
};

bool is_url(const char *text) {
    return strstr(text, "://") != NULL;
}

struct venv venv_at(struct arena *a, const struct python *base, const char *root) {
    struct venv venv = {.base = base, .root = root};
    venv.scripts = path_join(a, root, os_is_windows() ? "Scripts" : "bin");
    venv.python = str_printf(a, "%s/python%s", venv.scripts, os_program_suffix());
    venv.site = os_is_windows() ? path_join(a, root, "Lib/site-packages")
                                : str_printf(a, "%s/lib/python%s%s/site-packages", root,
                                             release_minor_text(a, base->version),
                                             base->free_threaded ? "t" : "");
    return venv;
}

struct error *venv_create(struct arena *a, const struct venv *venv, const struct strlist *below) {
    TRY(fs_remove_tree(a, venv->root));
    TRY(run_argv(a, ARGV(venv->base->executable, "-I", "-m", "venv", "--without-pip", venv->root),
                 NULL));
    if (!below->count)
        return NULL;
    return fs_write_text(a, path_join(a, venv->site, "warpwheel-below.pth"),
                         str_printf(a, "%s\n", strlist_join(a, below, "\n")));
}

/* uv does not read pip's settings, and would look for private packages in the public index. */
static bool only_pip_has_an_index(void) {
    return (os_env("PIP_INDEX_URL") || os_env("PIP_EXTRA_INDEX_URL")) && !os_env("UV_INDEX") &&
           !os_env("UV_DEFAULT_INDEX") && !os_env("UV_INDEX_URL") && !os_env("UV_EXTRA_INDEX_URL");
}

/* `uv` is NULL for pip. */
static struct error *choose_uv(struct arena *a, const struct install *install, const char **uv) {
    const char *asked = os_env("WARPWHEEL_INSTALLER");
    if (asked && !str_in(asked, ARGV("uv", "pip")))
        return error_usage(a, "`WARPWHEEL_INSTALLER` is `%s`, but it must be `uv` or `pip`", asked);
    bool is_pip = asked ? str_eq(asked, "pip") : install->prefers_pip || only_pip_has_an_index();
    *uv = is_pip ? NULL : uv_program(a);
    if (!*uv && str_eq(asked, "uv"))
        return error_hint(a,
                          error_usage(a, "`WARPWHEEL_INSTALLER` is `uv`, which is not on `PATH`"),
                          "run `pip install uv`");
    return NULL;
}

bool installer_is_uv(struct arena *a, const struct install *install) {
    const char *uv = NULL;
    return !choose_uv(a, install, &uv) && uv;
}

/* The interpreter's own pip can work on another environment, which then stays free of it. */
static struct error *start_pip(struct arena *a, const struct venv *venv, struct strlist *argv) {
    struct release version = {0};
    release_parse(python_package_version(a, venv->base, "pip"), &version);
    if (release_at_least(version, 22, 3)) {
        STRLIST_ADD(a, argv, venv->base->executable, "-m", "pip", "--python", venv->python);
        return NULL;
    }
    STRLIST_ADD(a, argv, venv->python, "-m", "pip");
    if (!run_argv(a, ARGV(venv->python, "-I", "-c", "import pip"), NULL)) /* perhaps from below */
        return NULL;
    struct error *err = run_argv(a, ARGV(venv->python, "-I", "-m", "ensurepip"), NULL);
    return error_hint(a, error_wrap(a, err, "`%s` has no pip", venv->base->executable),
                      "install uv, or pip for that Python");
}

static struct error *start(struct arena *a, const struct venv *venv, const char *verb,
                           const struct install *install, struct installer *out) {
    const char *uv = NULL;
    TRY(choose_uv(a, install, &uv));
    *out = (struct installer){
        {.cwd = install->dir ? install->dir : venv->root, .output = OS_OUTPUT_MERGE}, uv != NULL};
    strlist_add_array(a, &out->command.env, neutral_settings);
    struct strlist constraints = constraint_settings(a, install->dir);
    strlist_extend(a, &out->command.env, &constraints);
    if (uv) {
        STRLIST_ADD(a, &out->command.argv, uv, "pip", verb, "--python", venv->python);
        return NULL;
    }
    TRY(start_pip(a, venv, &out->command.argv));
    strlist_add(a, &out->command.argv, verb);
    return NULL;
}

/* pip sees the torch below, and a constraint stops it from taking another. uv does not see it, so
 * there torch is overridden by a requirement that never applies. */
static struct error *keep_torch(struct arena *a, const struct venv *venv, const char *version,
                                struct installer *installer) {
    const char *rule = path_join(a, venv->root, "torch-rule.txt");
    /* As a URL, since uv splits this option's value at spaces. */
    STRLIST_ADD(a, &installer->command.argv, installer->is_uv ? "--override" : "--constraint",
                file_url(a, rule));
    return fs_write_text(a, rule,
                         installer->is_uv ? "torch ; sys_platform == 'none'\n"
                                          : str_printf(a, "torch==%s\n", version));
}

static bool is_remote(const char *url) {
    return url && is_url(url) && !str_starts(url, "file:");
}

static void add_sources(struct arena *a, const struct install *install,
                        struct installer *installer) {
    struct os_command *command = &installer->command;
    const char *index = install->index ? install->index : os_env(source_pypi_cuda.mirror_variable);
    if (index)
        strlist_addf(a, &command->env, "%s=%s",
                     installer->is_uv ? "UV_DEFAULT_INDEX" : "PIP_INDEX_URL",
                     path_is_absolute(index) ? file_url(a, index) : index);
    if (install->offline)
        strlist_add(a, &command->argv, installer->is_uv ? "--offline" : "--no-index");
    for (size_t i = 0; i < install->find_links.count; i++) {
        const char *link = install->find_links.items[i];
        if (!install->offline || installer->is_uv || !is_remote(link))
            STRLIST_ADD(a, &command->argv, "--find-links", is_url(link) ? link : file_url(a, link));
    }
}

/* pip has no switch that would stop it from following these. */
static struct error *refuse_urls(struct arena *a, const struct strlist *requirements) {
    for (size_t i = 0; i < requirements->count; i++) {
        struct requirement requirement = {0};
        if (!requirement_parse(a, requirements->items[i], &requirement) &&
            is_remote(requirement.url))
            return error_new(a, "`%s` would be downloaded", requirement.name);
    }
    return NULL;
}

/* pip looks for a bare name in the index at once, unless it has met that name's URL. */
static void add_urls_first(struct arena *a, const struct strlist *requirements,
                           struct strlist *argv) {
    struct strlist others = {0};
    for (size_t i = 0; i < requirements->count; i++)
        strlist_add(a, is_url(requirements->items[i]) ? argv : &others, requirements->items[i]);
    strlist_extend(a, argv, &others);
}

/* pip passes over a wheel, even one named by its URL, whose version it sees below. */
static struct error *replace_packages(struct arena *a, const struct install *install,
                                      const struct installer *pip) {
    struct os_command command = pip->command;
    command.argv = (struct strlist){0};
    strlist_extend(a, &command.argv, &pip->command.argv);
    STRLIST_ADD(a, &command.argv, "--ignore-installed", "--no-deps");
    strlist_extend(a, &command.argv, &install->replacements);
    return fetch_run_client(a, &command, NULL);
}

/* Installers keep the wheel that they built from a source, and miss most changes to that source. */
static void rebuild_sources(struct arena *a, const struct install *install,
                            struct installer *installer) {
    const struct strlist *requirements = &install->requirements;
    struct strlist *argv = &installer->command.argv;
    for (size_t i = 0; i < requirements->count; i++) {
        struct requirement requirement;
        if (!requirement_source(a, requirements->items[i]) ||
            requirement_parse(a, requirements->items[i], &requirement))
            continue;
        if (installer->is_uv && !install->no_cache)
            STRLIST_ADD(a, argv, "--reinstall-package", requirement.name);
        else
            strlist_add_unique(a, argv, installer->is_uv ? "--no-cache" : "--no-cache-dir");
    }
}

static struct error *run_install(struct arena *a, const struct venv *venv,
                                 const struct install *install) {
    struct installer installer;
    TRY(start(a, venv, "install", install, &installer));
    struct os_command *command = &installer.command;
    if (install->offline && !installer.is_uv)
        TRY(refuse_urls(a, &install->requirements));
    if (install->torch_below)
        TRY(keep_torch(a, venv, install->torch_below, &installer));
    if (!installer.is_uv)
        STRLIST_ADD(a, &command->argv, "--no-compile", "--no-warn-script-location");
    if (install->no_dependencies)
        strlist_add(a, &command->argv, "--no-deps");
    add_sources(a, install, &installer);
    rebuild_sources(a, install, &installer);
    if (install->replacements.count && !installer.is_uv)
        TRY(replace_packages(a, install, &installer));
    add_urls_first(a, &install->requirements, &command->argv);
    return fetch_run_client(a, command, NULL);
}

struct error *venv_install(struct arena *a, const struct venv *venv,
                           const struct install *install) {
    struct error *err = install->requirements.count ? run_install(a, venv, install) : NULL;
    if (!err || err->hint || err->kind == ERROR_USAGE)
        return err;
    if (install->offline)
        return error_hint(a, err,
                          "build once without `--offline` or `WARPWHEEL_OFFLINE`, or put "
                          "the wheels in a `find-links` folder");
    return error_hint(a, err,
                      "check the requirements and the installer's index settings; "
                      "`WARPWHEEL_INSTALLER` chooses `uv` or `pip`");
}

struct error *venv_uninstall(struct arena *a, const struct venv *venv,
                             const struct strlist *names) {
    struct installer installer;
    if (!names->count)
        return NULL;
    TRY(start(a, venv, "uninstall", &(struct install){0}, &installer));
    if (!installer.is_uv)
        strlist_add(a, &installer.command.argv, "--yes");
    strlist_extend(a, &installer.command.argv, names);
    return fetch_run_client(a, &installer.command, NULL);
}
