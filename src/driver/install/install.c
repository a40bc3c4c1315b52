/* The course of an install: is there anything to do, plan, build, and change the environment. */
#include "driver/install/job.h"

#include "base/fs.h"
#include "base/path.h"
#include "base/report.h"
#include "base/run.h"
#include "engine/cache.h"
#include "engine/memo.h"

#include <string.h>

/* One for torch, one for each level of dependencies that sdists did not state, and one to finish.
 */
enum { MAX_ROUNDS = 8 };

/* The environment. */

static bool may_break_system(const struct install_job *job) {
    return job->request.break_system_packages || str_is_on(os_env("PIP_BREAK_SYSTEM_PACKAGES")) ||
           str_is_on(os_env("UV_BREAK_SYSTEM_PACKAGES")) ||
           pip_is_configured(job->arena, &job->python, ARGV("break-system-packages"));
}

static struct error *check_environment(const struct install_job *job) {
    struct arena *a = job->arena;
    const char *advice = "make an environment with `python3 -m venv .venv` and activate it, or "
                         "name one with `--python`";
    if (job->wanted.is_managed && !may_break_system(job))
        return error_hint(a,
                          error_usage(a, "`%s` is externally managed, and may not be changed",
                                      job->python.executable),
                          "%s; `--break-system-packages` overrides this", advice);
    if (!job->wanted.is_writable && !job->wanted.has_user_site)
        return error_hint(a, error_usage(a, "`%s` cannot be written to", job->python.platlib), "%s",
                          advice);
    return NULL;
}

/* uv sees no packages below an environment, has no user folder, and clones nothing for editing. */
static bool needs_pip(const struct install_job *job) {
    struct arena *a = job->arena;
    for (size_t i = 0; i < job->wanted.count; i++)
        if (job->wanted.items[i].is_editable && !origin_folder(a, job->wanted.items[i].url))
            return true;
    return !job->wanted.is_writable || (python_package_version(a, &job->python, "torch") &&
                                        !site_package_version(a, job->python.platlib, "torch"));
}

static void append_to_variable(struct arena *a, const char *name, const struct strlist *words) {
    if (words->count)
        os_set_env(name, str_trim(a, str_printf(a, "%s %s", os_env(name) ? os_env(name) : "",
                                                strlist_join(a, words, " "))));
}

/* By variables, so that they also hold for the requirements of each build. */
static struct error *export_sources(struct install_job *job) {
    struct arena *a = job->arena;
    const char *sources = path_join(a, job->private_dir, "sources.txt");
    append_to_variable(a, "PIP_TRUSTED_HOST", &job->wanted.trusted_hosts);
    append_to_variable(a, "UV_INSECURE_HOST", &job->wanted.trusted_hosts);
    if (job->wanted.sources.count) {
        TRY(fs_write_text(a, sources, strlist_join(a, &job->wanted.sources, "\n")));
        os_set_env(SOURCES_VARIABLE, sources);
    }
    if (may_break_system(job)) {
        os_set_env("PIP_BREAK_SYSTEM_PACKAGES", "1");
        os_set_env("UV_BREAK_SYSTEM_PACKAGES", "1");
    }
    return NULL;
}

static struct error *find_installer(struct install_job *job) {
    job->installer.offline = job->request.build.offline;
    TRY(user_installer_find(job->arena, &job->python, needs_pip(job), &job->installer));
    const char *name = job->installer.is_uv ? "uv" : "pip";
    /* pip has no switch that would stop it from following an address. */
    for (size_t i = 0; job->installer.offline && !job->installer.is_uv && i < job->wanted.count;
         i++) {
        const struct spec *spec = &job->wanted.items[i];
        if (spec->url && spec->applies &&
            !str_starts(origin_parse(job->arena, spec->url).url, "file:"))
            return error_hint(
                job->arena,
                error_usage(job->arena, "`%s` would be downloaded, which `--offline` forbids",
                            spec->url),
                "name a local copy, or leave out `--offline` and `WARPWHEEL_OFFLINE`");
    }
    /* The requirements of builds follow the same settings. */
    os_set_env("WARPWHEEL_INSTALLER", name);
    /* uv can be told a guess only without its cache, which is all that it has when offline. */
    job->distrusts_sdists =
        job->installer.is_uv && (job->installer.offline || str_is_on(os_env("UV_OFFLINE")));
    report_status("Resolving", "with %s for `%s`", name, job->python.prefix);
    return NULL;
}

/* The installed torch's version, unless the specs ask for another. */
static const char *torch_to_keep(const struct install_job *job) {
    struct arena *a = job->arena;
    const char *version = python_package_version(a, &job->python, "torch");
    for (size_t i = 0; version && i < job->wanted.count; i++) {
        const struct spec *spec = &job->wanted.items[i];
        bool is_torch = spec->name ? str_eq(spec->name, "torch")
                                   : path_matches("torch-[0-9]*.whl*", path_base(spec->url));
        if (is_torch && spec->applies && !spec->is_constraint &&
            (spec->url || job->request.upgrade || job->request.reinstall ||
             !specifiers_allow(a, &spec->specifiers, version)))
            return NULL;
    }
    return version;
}

/* The packages that are named, and whose source may change under its version. Installers take most
 * of them for satisfied. */
static struct plan find_renewed(struct install_job *job) {
    struct arena *a = job->arena;
    struct plan packages = installed_packages(job), renewed = {0};
    for (struct item *item = packages.items; item < packages.items + packages.count; item++) {
        const struct spec *spec = wanted_find(a, &job->wanted, item->name, item->url);
        struct origin origin = origin_parse(a, spec && spec->url ? spec->url : "");
        bool may_change = (origin.vcs || origin.path) && !str_ends(origin.url, ".whl");
        if (!spec || (!may_change && !job->request.reinstall))
            continue;
        if (spec->url && !(origin.vcs && spec->is_editable))
            *item = (struct item){item->name, NULL, spec->url, spec->is_editable,
                                  str_ends(origin.url, ".whl")};
        *VEC_ADD(a, &renewed) = *item;
    }
    return renewed;
}

/* Nothing to do. The installer's answer is remembered, as pip takes long to give it. */

static const char *memo_path(const struct install_job *job) {
    struct arena *a = job->arena;
    struct digest digest = hash_bytes(job->wanted.text, strlen(job->wanted.text));
    return str_printf(a, "%s/%.16s.memo", job->kept_dir, digest_hex(a, &digest));
}

static void watch_address(struct arena *a, struct memo *memo, const char *url, bool offline) {
    struct origin origin = origin_parse(a, url);
    const char *revision = origin.revision ? origin.revision : "HEAD", *refs = "";
    /* Its build may read any variable. */
    if (!str_ends(origin.url, ".whl") && !origin_folder(a, url))
        memo_note_environment(a, memo);
    if (origin.path && !fs_is_dir(origin.path))
        memo_note_file(a, memo, origin.path, origin.path);
    if (!origin.vcs || (strlen(revision) == 40 && !revision[strspn(revision, "0123456789abcdef")]))
        return;
    struct os_command command = {0};
    STRLIST_ADD(a, &command.argv, "git", "ls-remote", "--", origin.url, revision);
    strlist_add(a, &command.env, "GIT_TERMINAL_PROMPT=0");
    if (!str_eq(origin.vcs, "git") || (offline && !str_starts(origin.url, "file:")) ||
        failed(run_capture(a, &command, &refs)))
        memo->doubt = str_printf(a, "`%s` cannot be asked for its revisions", origin.url);
    memo_note(a, memo, str_printf(a, "`%s`", origin.url), refs);
}

static struct memo request_memo(const struct install_job *job) {
    struct arena *a = job->arena;
    struct memo memo = memo_begin();
    struct strlist files = constraint_files(a, NULL);
    memo_note(a, &memo, "`--no-deps`", job->request.no_dependencies ? "on" : "off");
    for (const char *const *name = constraint_variables; *name; name++)
        memo_note(a, &memo, str_printf(a, "`%s`", *name), os_env(*name));
    for (size_t i = 0; i < files.count; i++)
        memo_note_file(a, &memo, files.items[i], files.items[i]);
    for (size_t i = 0; i < job->wanted.count; i++)
        if (job->wanted.items[i].url && job->wanted.items[i].applies)
            watch_address(a, &memo, job->wanted.items[i].url, job->request.build.offline);
    return memo;
}

/* A copy of the request's memo, with the packages as they are now. */
static struct memo with_packages(struct install_job *job, const struct memo *request) {
    struct arena *a = job->arena;
    struct memo memo = memo_begin();
    struct plan packages = installed_packages(job);
    memo.doubt = request->doubt;
    memo.is_forced = job->request.build.no_cache;
    struct digest digest = memo_digest(a, request);
    memo_note_bytes(a, &memo, "a source or a constraint", &digest, sizeof digest);
    for (size_t i = 0; i < packages.count; i++)
        memo_note(a, &memo, "an installed package",
                  watch_state(a, WATCH_IDENTITY, packages.items[i].dist_info));
    for (size_t i = 0; i < job->python.site_dirs.count; i++) {
        struct strlist eggs = fs_glob(a, job->python.site_dirs.items[i], "*.egg-info");
        memo_note_words(a, &memo, "an installed package", &eggs);
    }
    return memo;
}

static struct error *find_if_satisfied(struct install_job *job, const struct memo *request,
                                       bool *is_satisfied) {
    struct arena *a = job->arena;
    struct memo memo = with_packages(job, request);
    *is_satisfied = !job->request.upgrade && !job->request.reinstall &&
                    memo_is_fresh(a, &memo, memo_path(job), "asking the installer") &&
                    !installed_stale(job, false, job->request.build.arch != NULL).count;
    /* Only its build knows all that a folder's wheel depends on. */
    for (size_t i = 0; *is_satisfied && i < job->renewed.count; i++) {
        struct item item = job->renewed.items[i];
        const char *folder = origin_folder(a, item.url);
        if (folder)
            TRY(source_build(job, folder, &item, &item.built));
        *is_satisfied = !folder || installed_is_same(job, &item);
    }
    return NULL;
}

/* Planning. */

/* uv would keep a guess in its cache, and take it for the truth from then on. */
static struct error *describe_without_guessing(struct install_job *job, const char *dir,
                                               const char *likely_name, const char **metadata) {
    job->must_plan_again |= source_would_be_guessed(job, dir);
    return job->must_plan_again ? NULL : source_describe(job, dir, likely_name, metadata);
}

static struct error *resolve_once(struct install_job *job) {
    job->guesses = (struct map){0};
    job->has_placeholder = job->must_plan_again = false;
    if (!job->installer.is_uv)
        return client_plan(job, source_describe, false, &job->plan);
    TRY(client_plan(job, describe_without_guessing, false, &job->plan));
    if (!job->must_plan_again)
        return NULL;
    job->must_plan_again = false;
    return client_plan(job, source_describe, true, &job->plan);
}

static struct error *resolve(struct install_job *job) {
    struct arena *a = job->arena;
    struct error *err = resolve_once(job);
    /* An sdist's PKG-INFO may demand the very torch that its author had. */
    if (err && job->guesses.count && !job->distrusts_sdists &&
        strstr(error_text(a, err), "torch")) {
        job->distrusts_sdists = true;
        err = resolve_once(job);
    }
    if (err && !err->cause && job->kept_torch && strstr(err->message, "torch=="))
        return error_hint(a, err, "torch %s is replaced only if you name another, as in `%s`",
                          job->kept_torch, "warpwheel install torch==VERSION ...");
    if (!err && job->kept_torch && plan_find(&job->plan, "torch"))
        return error_hint(
            a, error_new(a, "the installer would replace torch %s", job->kept_torch),
            "name `torch` with `--reinstall` to allow that, or set "
            "`WARPWHEEL_INSTALLER=pip`, which sees the packages of outer environments");
    return err;
}

static void add_unplanned(struct install_job *job, const struct plan *more) {
    for (const struct item *item = more->items; item < more->items + more->count; item++) {
        if (item->why && !job->built.count)
            report_note("%s %s %s", item->name, item->version, item->why);
        if (!plan_find(&job->plan, item->name))
            *VEC_ADD(job->arena, &job->plan) = *item;
    }
}

/* What an earlier round built need not be fetched again. */
static void keep_builds(struct install_job *job, const struct plan *earlier) {
    for (struct item *item = job->plan.items; item < job->plan.items + job->plan.count; item++) {
        const struct item *same = plan_find(earlier, item->name);
        if (same && str_eq(same->version, item->version) && str_eq(same->url, item->url))
            item->built = same->built;
    }
}

static struct error *plan_and_build(struct install_job *job) {
    for (unsigned round = 0; round < MAX_ROUNDS; round++) {
        struct plan earlier = job->plan;
        TRY(error_wrap(job->arena, resolve(job), "cannot resolve the requirements"));
        if (job->has_placeholder) {
            job->adds_torch = true;
            TRY(sources_provide_torch(job));
            continue;
        }
        struct plan stale = installed_stale(job, plan_find(&job->plan, "torch") != NULL, true);
        add_unplanned(job, &job->renewed);
        struct plan passed_over = {0};
        TRY(client_plan_addresses(job, source_describe, &passed_over));
        add_unplanned(job, &passed_over);
        add_unplanned(job, &stale);
        if (sources_keep_torch(job))
            keep_builds(job, &earlier);
        TRY(sources_build_all(job));
        if (!job->must_plan_again)
            return NULL;
    }
    return error_hint(
        job->arena,
        error_new(job->arena,
                  "the requirements do not settle: each build of a package asks for other ones"),
        "install the torch that you want first");
}

/* The change. */

static struct error *change_environment(struct install_job *job) {
    struct arena *a = job->arena;
    struct strlist names = {0};
    for (struct item *item = job->plan.items; item < job->plan.items + job->plan.count; item++)
        item->is_done |= !job->request.reinstall && installed_is_same(job, item);
    TRY(installed_prepare_notes(job));
    TRY(error_wrap(a, client_install(job, job->python.executable, &job->plan), "cannot install"));
    TRY(python_open(a, job->python.executable, &job->python));
    TRY(installed_annotate(job));
    struct plan packages = installed_packages(job);
    for (const struct item *item = job->plan.items; item < job->plan.items + job->plan.count;
         item++) {
        const struct item *now = plan_find(&packages, item->name);
        if (item->built && !now)
            return error_hint(a,
                              error_new(a, "the installer succeeded, but `%s` is not in `%s`",
                                        item->name, job->python.platlib),
                              "check the installer's settings for another target or prefix");
        if (now && !item->is_done)
            strlist_addf(a, &names, "%s %s", now->name, now->version);
    }
    strlist_sort(&names);
    if (names.count)
        report_status("Installed", "%s", strlist_join(a, &names, ", "));
    else if (!job->planned_torch)
        report_status("Satisfied", "`%s` has all that was asked for", job->python.prefix);
    installed_warn_of_stale(job);
    installed_warn_of_conflicts(job);
    return NULL;
}

static bool asks_for_anything(const struct wanted *wanted) {
    for (size_t i = 0; i < wanted->count; i++)
        if (!wanted->items[i].is_constraint && wanted->items[i].applies)
            return true;
    return false;
}

static struct error *install_locked(struct install_job *job) {
    struct arena *a = job->arena;
    struct memo request = request_memo(job);
    bool is_satisfied = false;
    job->kept_torch = torch_to_keep(job);
    job->renewed = find_renewed(job);
    TRY(export_sources(job));
    TRY(find_if_satisfied(job, &request, &is_satisfied));
    if (is_satisfied) {
        report_status("Satisfied", "`%s` has all that was asked for", job->python.prefix);
        return NULL;
    }
    TRY(find_installer(job));
    TRY(plan_and_build(job));
    os_hold_interrupts();
    struct error *err = change_environment(job);
    os_release_interrupts();
    TRY(err);
    struct memo memo = with_packages(job, &request);
    memo_write(a, &memo, memo_path(job));
    return NULL;
}

static struct error *open_job(struct install_job *job) {
    struct arena *a = job->arena;
    struct build_request settled = job->request.build;
    struct target target = {.arena = a, .asked.python = settled.python};
    const struct python *python = NULL;
    struct strlist arguments = {0};
    TRY(request_settle(a, &settled, false, &(struct strlist){0}));
    TRY(target_python(&target, &python));
    job->request.build = settled;
    job->python = *python;
    job->builder = python->executable;
    if (settled.torch)
        strlist_addf(a, &arguments, "torch==%s.*", settled.torch);
    strlist_extend(a, &arguments, &job->request.arguments);
    TRY(wanted_read(a, python, &arguments, job->private_dir, &job->wanted));
    return check_environment(job);
}

/* The lock is held, so all that is in `dir` was left by a run that was killed. */
static struct error *install_in(struct install_job *job, const char *dir) {
    struct scratch_dir scratch = {0};
    TRY(installed_annotate(job));
    TRY(fs_remove_tree(job->arena, dir));
    TRY(scratch_dir_begin(job->arena, dir, &scratch));
    job->dir = scratch.path;
    struct error *err = install_locked(job);
    scratch_dir_end(&scratch);
    return err;
}

static struct error *open_and_install(struct install_job *job) {
    struct arena *a = job->arena;
    TRY(open_job(job));
    if (!asks_for_anything(&job->wanted)) {
        report_warning("no requirement applies to `%s`, so nothing is installed",
                       job->python.executable);
        return NULL;
    }
    const char *prefix = job->python.prefix;
    struct cache_folder kept;
    struct error *err = cache_folder_open(a, str_printf(a, "environment %s", prefix), &kept);
    job->kept_dir = kept.path;
    if (!err)
        err = lock_take(a, path_join(a, kept.path, "lock"), str_printf(a, "`%s`", prefix),
                        &job->lock);
    if (!err)
        err = install_in(job, path_join(a, kept.path, "work"));
    os_close(&job->lock);
    cache_folder_close(a, &kept);
    return err;
}

struct error *install_run(struct arena *a, const struct install_request *request) {
    const char *parent = os_private_dir(a, "warpwheel-installs");
    struct scratch_dir secret = {0};
    if (!parent)
        return error_hint(a, error_new(a, "cannot make a private folder in `%s`", os_temp_dir()),
                          "set `TMPDIR` to a folder that you may write to");
    TRY(scratch_dir_begin(a, parent, &secret));
    struct error *err =
        open_and_install(&(struct install_job){a, *request, .private_dir = secret.path});
    scratch_dir_end(&secret);
    return err;
}
