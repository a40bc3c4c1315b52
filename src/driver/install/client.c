/* The runs of pip or uv, and the answers to the hooks that they call. */
#include "driver/install/job.h"

#include "base/embedded.h"
#include "base/fs.h"
#include "base/hash.h"
#include "base/json.h"
#include "base/path.h"
#include "base/report.h"
#include "base/run.h"

#include <inttypes.h>
#include <string.h>

struct client_run {
    struct install_job *job;
    struct os_command command;
    const char *verb; /* for the line of progress */
    hook_fn *hook;
    const char *relay_dir;
    struct error *hook_error;
    bool changes_environment;
    bool has_refused, has_told_of_interrupt;
    const char *output;
};

static void answer(struct client_run *run, const char *question) {
    struct arena *a = run->job->arena;
    const char *text = fs_try_read(a, question), *metadata = NULL;
    struct strlist lines = str_lines(a, text ? text : "");
    os_remove(question);
    report_progress_end();
    if (lines.count == 2 && !run->hook_error && !run->has_refused)
        run->hook_error =
            run->hook(run->job, path_from_native(a, lines.items[0]), lines.items[1], &metadata);
    run->has_refused |= !metadata;
    struct error *err = fs_write_text(a, str_replace(a, question, ".question", ".answer"),
                                      metadata ? metadata : "");
    run->hook_error = run->hook_error ? run->hook_error : err;
}

static void on_tick(void *context) {
    struct client_run *run = context;
    struct arena scratch = {0};
    struct strlist names =
        run->hook ? fs_glob(&scratch, run->relay_dir, "*.question") : (struct strlist){0};
    for (size_t i = 0; i < names.count; i++)
        answer(run, path_join(&scratch, run->relay_dir, names.items[i]));
    arena_free(&scratch);
    if (run->changes_environment && !run->has_told_of_interrupt && os_interrupt_is_waiting()) {
        run->has_told_of_interrupt = true;
        report_note("letting the installer finish, so that no package is left half installed; "
                    "Ctrl-C ends it at once");
    }
}

static void on_line(void *context, const char *line) {
    const struct client_run *run = context;
    line += strspn(line, " ");
    if (!*line || run->has_refused)
        return;
    if (report_is_verbose())
        report_output(line);
    else
        report_progress(run->verb, 0, 0, line);
}

/* From the installer's first error on. */
static const char *complaint(struct arena *a, const char *output) {
    struct strlist lines = str_split(a, output, "\r\n"), kept = {0};
    for (size_t i = 0; i < lines.count; i++) {
        const char *line = str_lower(a, str_trim(a, lines.items[i]));
        if (kept.count || str_starts(line, "error") || str_starts(line, "×"))
            strlist_add(a, &kept, lines.items[i]);
    }
    return strlist_join(a, kept.count ? &kept : &lines, "\n");
}

static struct error *relay_hooks(struct arena *a, struct client_run *run) {
    char *dir = NULL;
    TRY(fs_make_temp_dir(a, run->job->dir, "relay", &dir));
    run->relay_dir = dir;
    strlist_addf(a, &run->command.env, "PYTHONPATH=%s", dir);
    strlist_add(a, &run->command.argv, "--no-build-isolation");
    if (!run->job->installer.is_uv)
        strlist_add(a, &run->command.argv, "--use-pep517");
    return fs_write_text(a, path_join(a, dir, "sitecustomize.py"), embedded_text("relay_hooks.py"));
}

/* If we are killed, the installer still finishes, and the next run waits for that. */
static void outlive_us(struct client_run *run) {
    struct strlist argv = {0};
    STRLIST_ADD(run->job->arena, &argv, "/bin/sh", "-c", embedded_text("finish.sh"), "finish");
    strlist_extend(run->job->arena, &argv, &run->command.argv);
    run->command.argv = argv;
    run->command.lock = &run->job->lock;
}

/* The installer's failure is no error if a hook was refused, as that is what stopped it. */
static struct error *finish(struct client_run *run) {
    struct arena *a = run->job->arena;
    struct os_result result;
    if (run->hook)
        TRY(relay_hooks(a, run));
    run->command.on_line = on_line;
    run->command.on_tick = on_tick;
    run->command.context = run;
    report_detail("%s", shell_join(a, &run->command.argv));
    if (run->changes_environment && !os_is_windows())
        outlive_us(run);
    struct error *err = os_run(a, &run->command, &result);
    report_progress_end();
    TRY(err ? err : run->hook_error);
    run->output = strbuf_text(&result.out);
    if (!result.status || run->has_refused)
        return NULL;
    return error_new(a, "%s says: %s", run->job->installer.is_uv ? "uv" : "pip",
                     complaint(a, run->output));
}

static struct client_run begin(struct install_job *job, const char *python, const char *verb) {
    return (struct client_run){job, user_installer_command(job->arena, &job->installer, python),
                               verb};
}

/* `option` is `-r` or `-c`. */
static struct error *add_file(struct client_run *run, const char *option,
                              const struct strlist *lines) {
    struct arena *a = run->job->arena;
    const char *path = str_printf(a, "%s/%016" PRIx64 ".txt", run->job->private_dir, os_random());
    if (!lines->count)
        return NULL;
    /* As a URL, since uv splits the value of `-c` at spaces. The mark tells pip the encoding. */
    STRLIST_ADD(a, &run->command.argv, option,
                run->job->installer.is_uv && str_eq(option, "-c") ? file_url(a, path) : path);
    return fs_write_text(a, path, str_printf(a, "\xEF\xBB\xBF%s\n", strlist_join(a, lines, "\n")));
}

/* For lines of the plan. */
static struct error *add_planned(struct client_run *run, const struct strlist *lines) {
    struct arena *a = run->job->arena;
    struct strlist plain = {0};
    for (size_t i = 0; i < lines->count; i++) {
        const char *project = uv_sources_project(run->job, lines->items[i]);
        if (!project) {
            strlist_add(a, &plain, lines->items[i]);
            continue;
        }
        const char *path =
            str_printf(a, "%s/%016" PRIx64 "/pyproject.toml", run->job->private_dir, os_random());
        STRLIST_ADD(a, &run->command.argv, "-r", path);
        TRY(fs_write_text(a, path, project));
    }
    return add_file(run, "-r", &plain);
}

static void add_choices(struct client_run *run) {
    const struct install_job *job = run->job;
    for (size_t i = 0; i < job->wanted.choices.count; i++)
        if (!job->installer.is_uv || !str_eq(job->wanted.choices.items[i], "--prefer-binary"))
            strlist_add_unique(job->arena, &run->command.argv, job->wanted.choices.items[i]);
}

static const char *with_hashes(struct arena *a, const char *text, const struct strlist *hashes) {
    for (size_t i = 0; i < hashes->count; i++)
        text = str_printf(a, "%s --hash=%s", text, hashes->items[i]);
    return text;
}

/* Reading a dry run. */

/* The user's own spelling has the credentials and the revision, which a plan leaves out. */
static void add_item(struct install_job *job, struct item item, struct plan *plan) {
    struct arena *a = job->arena;
    item.name = name_normalize(a, item.name);
    const struct spec *spec = item.url ? wanted_find(a, &job->wanted, item.name, item.url) : NULL;
    if (spec && origin_is_same(a, spec->url, item.url)) {
        item.url = spec->url;
        item.is_editable = spec->is_editable;
    }
    item.is_wheel |= item.url && str_ends(origin_parse(a, item.url).url, ".whl");
    *VEC_ADD(a, plan) = item;
}

/* Its lines are ` + NAME==VERSION` and ` + NAME @ URL`, perhaps with ` (from URL)`. */
static void read_uv_plan(struct install_job *job, const char *output, struct plan *plan) {
    struct arena *a = job->arena;
    struct strlist lines = str_lines(a, output);
    for (size_t i = 0; i < lines.count; i++) {
        const char *line = str_after(lines.items[i], " + ");
        if (!line)
            continue;
        size_t size = strcspn(line, "= ");
        const char *version = str_after(line + size, "=="), *from = strstr(line, " (from ");
        struct item item = {str_slice(a, line, size), .url = str_after(line + size, " @ ")};
        if (version)
            item.version = str_slice(a, version, strcspn(version, " "));
        if (from)
            item.url = str_slice(a, from + strlen(" (from "), strlen(from) - strlen(" (from )"));
        if (item.version || item.url)
            add_item(job, item, plan);
    }
}

static struct error *read_pip_plan(struct install_job *job, const char *path, struct plan *plan) {
    struct arena *a = job->arena;
    json_t *report = json_try_read(a, path), *entries = json_object_get(report, "install");
    bool is_read = entries != NULL;
    for (size_t i = 0; i < json_array_size(entries); i++) {
        const json_t *entry = json_array_get(entries, i);
        const json_t *metadata = json_object_get(entry, "metadata");
        struct item item = item_from_origin(a, json_object_get(entry, "download_info"));
        item.name = json_text_at(a, metadata, "name");
        item.version = json_text_at(a, metadata, "version");
        if (!json_is_true(json_object_get(entry, "is_direct")))
            item.url = NULL;
        is_read &= item.name && item.version;
        if (is_read)
            add_item(job, item, plan);
    }
    json_decref(report);
    return is_read ? NULL
                   : error_hint(a, error_new(a, "pip wrote no report of what it would install"),
                                "upgrade pip, or set `WARPWHEEL_INSTALLER=uv`");
}

static struct error *dry_run(struct client_run *run, struct plan *out) {
    struct install_job *job = run->job;
    const char *report = path_join(job->arena, job->dir, "report.json");
    *out = (struct plan){0};
    add_choices(run);
    strlist_add(job->arena, &run->command.argv, "--dry-run");
    if (!job->installer.is_uv)
        STRLIST_ADD(job->arena, &run->command.argv, "--report", report);
    TRY(finish(run));
    if (run->has_refused)
        return NULL;
    if (!job->installer.is_uv)
        return read_pip_plan(job, report, out);
    read_uv_plan(job, run->output, out);
    return NULL;
}

static struct error *add_specs(struct client_run *run) {
    const struct install_job *job = run->job;
    struct arena *a = job->arena;
    struct strlist requirements = {0}, constraints = {0};
    for (size_t i = 0; i < job->wanted.count; i++) {
        const struct spec *spec = &job->wanted.items[i];
        const char *text = str_printf(a, "%s%s", spec->is_editable ? "-e " : "", spec->text);
        /* pip takes no marker after `-e`. */
        if (spec->is_editable && strstr(text, " ;"))
            text = str_slice(a, text, (size_t)(strstr(text, " ;") - text));
        if (spec->applies || !spec->is_editable)
            strlist_add(a, spec->is_constraint ? &constraints : &requirements,
                        with_hashes(a, text, &spec->hashes));
    }
    if (job->adds_torch)
        strlist_extend(a, &requirements, &job->for_build);
    if (job->kept_torch)
        strlist_addf(a, &constraints, "torch==%s", job->kept_torch);
    /* To pip, one hash makes them all compulsory. */
    if (job->wanted.has_hashes)
        strlist_add(a, &run->command.argv, "--require-hashes");
    /* To uv, `-c` takes the variable's place. */
    struct strlist named =
        str_split(a, os_env("UV_CONSTRAINT") ? os_env("UV_CONSTRAINT") : "", " ");
    for (size_t i = 0; job->installer.is_uv && i < named.count; i++)
        STRLIST_ADD(a, &run->command.argv, "-c", named.items[i]);
    TRY(add_file(run, "-r", &requirements));
    return add_file(run, "-c", &constraints);
}

/* uv's `--upgrade` would take in every dependency, and pip's only those that need it. */
static void add_renewals(struct client_run *run) {
    const struct install_job *job = run->job;
    struct strlist *argv = &run->command.argv;
    if (!job->installer.is_uv) {
        if (job->request.upgrade)
            strlist_add(job->arena, argv, "--upgrade");
        return;
    }
    for (size_t i = 0; job->request.upgrade && i < job->wanted.count; i++)
        if (job->wanted.items[i].name && !job->wanted.items[i].is_constraint)
            STRLIST_ADD(job->arena, argv, "--upgrade-package", job->wanted.items[i].name);
    for (size_t i = 0; i < job->renewed.count; i++)
        if (job->renewed.items[i].url)
            STRLIST_ADD(job->arena, argv, "--reinstall-package", job->renewed.items[i].name);
}

/* Such as an extra that does not exist, or a release that was yanked. */
static void pass_on_warnings(struct install_job *job, const char *output) {
    struct strlist lines = str_lines(job->arena, output);
    for (size_t i = 0; !report_is_verbose() && i < lines.count; i++) {
        const char *text =
            str_after(lines.items[i], job->installer.is_uv ? "warning: " : "WARNING: ");
        if (text && map_add(job->arena, &job->warnings, text))
            report_warning("%s", text);
    }
}

struct error *client_plan(struct install_job *job, hook_fn *hook, bool own_cache,
                          struct plan *out) {
    struct client_run run = begin(job, job->python.executable, "Resolving");
    run.hook = hook;
    if (own_cache)
        strlist_add(job->arena, &run.command.argv, "--no-cache");
    if (job->request.no_dependencies)
        strlist_add(job->arena, &run.command.argv, "--no-deps");
    add_renewals(&run);
    TRY(add_specs(&run));
    TRY(dry_run(&run, out));
    pass_on_warnings(job, run.output);
    return NULL;
}

/* Commands for a plan. */

static const char *item_text(struct arena *a, const struct item *item) {
    /* pip before 24.1 takes no `git+file:///` after a name. */
    if (item->url && origin_parse(a, item->url).vcs)
        return item->url;
    if (item->url)
        return str_printf(a, "%s @ %s", item->name, item->url);
    /* A build may have given it a local version, which its sdist lacks. */
    return str_printf(a, "%s==%s", item->name,
                      item->has_note ? version_public(a, item->version) : item->version);
}

static struct strlist hashes_for(const struct install_job *job, const struct item *item) {
    struct strlist hashes = {0};
    for (size_t i = 0; i < job->wanted.count; i++) {
        const struct spec *spec = &job->wanted.items[i];
        if (spec->applies && spec->hashes.count &&
            (str_eq(spec->name, item->name) || origin_is_same(job->arena, spec->url, item->url)))
            strlist_extend_unique(job->arena, &hashes, &spec->hashes);
    }
    return hashes;
}

static const char *item_line(const struct install_job *job, const struct item *item) {
    struct strlist hashes = hashes_for(job, item);
    return with_hashes(job->arena, item_text(job->arena, item), &hashes);
}

/* The plan has obeyed the user's constraints, which the file of a wheel would not meet. */
static struct client_run begin_exact(struct install_job *job, const char *python,
                                     const char *verb) {
    struct client_run run = begin(job, python, verb);
    strlist_add_array(job->arena, &run.command.env, constraint_variables);
    STRLIST_ADD(job->arena, &run.command.env, "PIP_REQUIRE_HASHES=0", "UV_REQUIRE_HASHES");
    return run;
}

static bool has_origin(struct arena *a, const struct plan *plan, const char *url) {
    for (size_t i = 0; i < plan->count; i++)
        if (origin_is_same(a, plan->items[i].url, url))
            return true;
    return false;
}

/* pip takes a repository for installed if the environment has its version from anywhere. */
struct error *client_plan_addresses(struct install_job *job, hook_fn *hook, struct plan *out) {
    struct arena *a = job->arena;
    struct client_run run = begin_exact(job, job->python.executable, "Resolving");
    struct strlist lines = {0};
    for (size_t i = 0; !job->installer.is_uv && i < job->wanted.count; i++) {
        const struct spec *spec = &job->wanted.items[i];
        if (spec->url && origin_parse(a, spec->url).vcs && spec->applies && !spec->is_constraint &&
            !spec->is_editable && !has_origin(a, &job->plan, spec->url))
            strlist_add(a, &lines, spec->url);
    }
    if (!lines.count)
        return NULL;
    run.hook = hook;
    STRLIST_ADD(a, &run.command.argv, "--no-deps", "--ignore-installed");
    TRY(add_file(&run, "-r", &lines));
    return dry_run(&run, out);
}

struct error *client_plan_torch(struct install_job *job, const char *python, struct plan *out) {
    struct arena *a = job->arena;
    struct client_run run = begin_exact(job, python, "Resolving");
    struct strlist torch = {0}, others = {0};
    for (const struct item *item = job->plan.items; item < job->plan.items + job->plan.count;
         item++)
        if (str_eq(item->name, "torch"))
            strlist_add(a, &torch, item_text(a, item));
        else if (!item->url || item->is_wheel)
            strlist_add(a, &others, item_text(a, item));
    strlist_add(a, &run.command.argv, "--only-binary=:all:");
    TRY(add_planned(&run, &torch));
    TRY(add_file(&run, "-c", &others));
    return dry_run(&run, out);
}

static struct strlist unbuilt_lines(const struct install_job *job, bool *has_address) {
    struct strlist lines = {0};
    *has_address = false;
    for (const struct item *item = job->plan.items; item < job->plan.items + job->plan.count;
         item++)
        if (!item->is_wheel && !item->is_done && !item->built) {
            strlist_add(job->arena, &lines, item_line(job, item));
            *has_address |= item->url != NULL;
        }
    return lines;
}

/* uv's plan does not say which of its packages are wheels. */
static bool are_all_wheels(struct install_job *job, const struct strlist *lines) {
    struct client_run run = begin_exact(job, job->python.executable, "Resolving");
    for (size_t i = 0; i < job->wanted.choices.count; i++)
        if (str_starts(job->wanted.choices.items[i], "--no-binary"))
            return false;
    STRLIST_ADD(job->arena, &run.command.argv, "--dry-run", "--no-deps", "--no-build", "--target",
                path_join(job->arena, job->dir, "fetched"));
    return succeeded(add_planned(&run, lines)) && succeeded(finish(&run));
}

/* A wheel that the installer once built would keep the hook from being called. uv keeps those apart
 * by their settings. */
static void add_fetch_options(struct client_run *run) {
    struct arena *a = run->job->arena;
    add_choices(run);
    strlist_add(a, &run->command.argv, "--no-deps");
    if (run->job->installer.is_uv)
        STRLIST_ADD(a, &run->command.argv, "--target", path_join(a, run->job->dir, "fetched"), "-C",
                    "built-by=warpwheel");
    else
        STRLIST_ADD(a, &run->command.argv, "--dry-run", "--ignore-installed", "--no-cache-dir");
}

struct error *client_fetch(struct install_job *job, hook_fn *hook) {
    for (size_t before = SIZE_MAX; !job->must_plan_again;) {
        bool has_address;
        struct strlist lines = unbuilt_lines(job, &has_address);
        if (!lines.count || (job->installer.is_uv && !has_address && are_all_wheels(job, &lines)))
            return NULL;
        if (lines.count == before)
            return error_hint(
                job->arena,
                error_new(job->arena,
                          "a package built a wheel whose name is not the one that was asked for"),
                "`-v` shows what was built; ask for that package by its wheel's name");
        before = lines.count;
        struct client_run run = begin_exact(job, job->python.executable, "Fetching");
        run.hook = hook;
        add_fetch_options(&run);
        TRY(add_planned(&run, &lines));
        TRY(finish(&run));
        if (!run.has_refused)
            return NULL;
    }
    return NULL;
}

static struct error *built_line(const struct install_job *job, const struct item *item,
                                const char **line) {
    struct arena *a = job->arena;
    struct digest digest;
    *line = str_printf(a, "%s @ %s", item->name, file_url(a, item->built->result.path));
    if (!job->wanted.has_hashes)
        return NULL;
    TRY(hash_file(a, item->built->result.path, &digest));
    *line = str_printf(a, "%s --hash=sha256:%s", *line, digest_hex(a, &digest));
    return NULL;
}

struct error *client_install(struct install_job *job, const char *python, const struct plan *plan) {
    struct arena *a = job->arena;
    struct client_run run = begin_exact(job, python, "Installing");
    struct strlist lines = {0};
    for (const struct item *item = plan->items; item < plan->items + plan->count; item++) {
        const char *line = item->built || item->is_done ? NULL : item_line(job, item);
        if (item->built && !item->is_done)
            TRY(built_line(job, item, &line));
        if (line)
            strlist_add(a, &lines, line);
    }
    if (!lines.count)
        return NULL;
    run.changes_environment = str_eq(python, job->python.executable);
    STRLIST_ADD(a, &run.command.argv, "--no-deps", "--force-reinstall");
    /* uv calls no hook for the projects of its own backend, which are pure, and builds them here.
     */
    if (!job->installer.is_uv)
        strlist_add(a, &run.command.argv, "--only-binary=:all:");
    STRLIST_ADD(a, &run.command.env, "UV_NO_BINARY", "UV_NO_BINARY_PACKAGE");
    TRY(add_planned(&run, &lines));
    return finish(&run);
}
