/* Another backend cannot be asked whether its wheel is fresh. So a memo watches what the backend
 * was given, and each file outside the project that it, its compiles or its other programs read. */
#include "driver/pep517/job.h"

#include "base/dirs.h"
#include "base/fs.h"
#include "base/path.h"
#include "base/report.h"
#include "base/run.h"
#include "base/variables.h"
#include "compile/journal.h"
#include "compile/link.h"
#include "compile/reads.h"
#include "driver/environment/environment.h"
#include "driver/pep517/unwrapped.h"
#include "driver/trace.h"
#include "driver/watch.h"
#include "project/file_rules.h"

#include <string.h>

static void watch_packages(struct arena *a, struct memo *memo, const struct python *python) {
    memo_watch(a, memo, WATCH_IDENTITY, python->executable);
    for (size_t i = 0; i < python->site_dirs.count; i++) {
        const char *site = python->site_dirs.items[i];
        struct strlist records = fs_glob(a, site, "*-info");
        for (size_t j = 0; j < records.count; j++)
            memo_watch(a, memo, WATCH_IDENTITY,
                       str_printf(a, "%s/%s/RECORD", site, records.items[j]));
        memo_note_words(a, memo, "the list of installed packages", &records);
    }
}

static void watch_tools(struct arena *a, struct memo *memo, struct cell *cell) {
    const struct compiler *compiler = NULL;
    memo_watch(a, memo, WATCH_IDENTITY, cell->program);
    if (succeeded(target_c_compiler(&cell->target, &compiler)))
        link_watch_driver(a, &cell->session, memo, compiler->path);
    if (succeeded(target_cxx_compiler(&cell->target, &compiler)))
        link_watch_driver(a, &cell->session, memo, compiler->path);
    if (!cell->target.cuda)
        return;
    memo_watch(a, memo, WATCH_IDENTITY, cell->target.cuda->nvcc);
    memo_watch(a, memo, WATCH_IDENTITY, path_join(a, cell->target.cuda->root, "nvvm/bin/cicc"));
    link_watch_driver(a, &cell->session, memo, cell->target.host_compiler->path);
    memo_note(a, memo, "the toolkit", cell->target.cuda->root);
    memo_note(a, memo, "the list of architectures", arch_list_torch(a, cell->target.archs));
}

static void watch_matching_files(struct arena *a, struct memo *memo, const char *dir,
                                 const char *pattern) {
    struct strlist names = fs_glob(a, dir, pattern);
    for (size_t i = 0; i < names.count; i++)
        memo_watch(a, memo, WATCH_IDENTITY, path_join(a, dir, names.items[i]));
}

/* A script may run a compiler past `cc`, and then only these tell where it looked. */
static void watch_search_folders(struct arena *a, struct memo *memo) {
    for (const char **name = variable_names(a, VAR_SEARCH_PATH).items; *name; name++) {
        struct strlist dirs = path_list_split(a, os_env(*name));
        for (size_t i = 0; i < dirs.count; i++)
            if (path_is_absolute(dirs.items[i]))
                watch_matching_files(a, memo, dirs.items[i], "**/*");
    }
}

/* Outside a matrix the wheel outlasts a change of packages, since installing it is one, and may
 * serve another environment. Of the packages, only the files that were read count. */

static void note_environment_apart(struct arena *a, struct memo *memo, struct cell *cell) {
    const struct python *python = cell->target.python;
    struct strlist all = os_environment(a), dirs = path_list_split(a, os_env("PATH"));
    strlist_sort(&all);
    for (size_t i = 0; i < all.count; i++) {
        const char *name = str_slice(a, all.items[i], strcspn(all.items[i], "="));
        if (!variable_has_role(name, VAR_TRANSIENT) &&
            !path_matches_any(ARGV("PATH", "PS1", "VIRTUAL_ENV*", "CONDA_*", "PIP_*", "UV_*"),
                              name))
            memo_note(a, memo, str_printf(a, "the variable `%s`", name), all.items[i]);
    }
    for (size_t i = 0; i < dirs.count; i++)
        if (!path_below(dirs.items[i], python->prefix))
            memo_note(a, memo, "the variable `PATH`", dirs.items[i]);
    memo_watch(a, memo, WATCH_IDENTITY, os_real_path(a, python->executable));
    memo_note(a, memo, "torch", cell->target.torch ? cell->target.torch->version_text : NULL);
    if (cell->target.torch)
        memo_note_file(a, memo, "torch/version.py",
                       path_join(a, cell->target.torch->root, "version.py"));
    /* Its binaries have that environment's folders among their search paths. */
    if (cell_is_local(cell))
        memo_note(a, memo, "the environment", python->prefix);
    memo->paths = &cell->session.paths;
}

static bool is_module(const struct pep517_job *job, const char *name) {
    return str_ends(name, job->cell->target.python->extension_suffix) || str_ends(name, ".abi3.so");
}

/* What a build in place leaves among the sources is no change to them. */
static void watch_local_sources(struct arena *a, const struct pep517_job *job, struct memo *memo) {
    enum { LARGE_FILE = 1 << 20 };
    const char *dir = job->is_editable ? job->source_dir : path_join(a, job->work_dir, "source");
    struct strlist names = watch_list_sources(a, memo, dir, &job->cell->request->outputs);
    for (size_t i = 0; i < names.count; i++) {
        const char *name = names.items[i], *path = path_join(a, dir, name);
        if (is_module(job, name) || strstr(name, ".egg-info/"))
            continue;
        if (!job->is_editable)
            memo_note_file(a, memo, name, path);
        else /* where data sets lie too, which are not worth reading */
            memo_watch(a, memo,
                       os_stat(path).size > LARGE_FILE && !file_is_binary(name) ? WATCH_IDENTITY
                                                                                : WATCH_FILE,
                       path);
    }
}

static void watch_editable_outputs(struct arena *a, const struct pep517_job *job,
                                   struct memo *memo) {
    struct strlist names = watch_list_sources(a, memo, job->source_dir, &(struct strlist){0});
    for (size_t i = 0; i < names.count; i++)
        if (is_module(job, names.items[i]))
            memo_watch(a, memo, WATCH_OUTPUT, path_join(a, job->source_dir, names.items[i]));
}

static struct memo backend_memo(struct arena *a, struct pep517_job *job) {
    const struct build_request *request = job->cell->request;
    struct memo memo = memo_begin();
#define NOTE_SWITCH(field, key, ...) \
    memo_note(a, &memo, "`--" key "`", request->field ? "on" : "off");
    COMPILE_SWITCHES(NOTE_SWITCH)
    if (request->cell_name) {
        memo_note_environment(a, &memo);
        watch_packages(a, &memo, job->cell->target.python);
    } else {
        note_environment_apart(a, &memo, job->cell);
    }
    memo_note_words(a, &memo, "a config setting", &request->config_settings);
    if (cell_is_local(job->cell))
        watch_local_sources(a, job, &memo);
    else
        watch_sources(a, &memo, path_join(a, job->work_dir, "source"), &request->outputs);
    watch_contents(a, &memo, path_join(a, job->work_dir, "outside"));
    memo_note_words(a, &memo, "the list of large ignored files", &job->left_out);
    if (job->found.reads_repository)
        watch_history(a, &memo, job->cell->project->dir);
    watch_offered_wheels(a, &memo, request);
    if (job->cell->environment && job->cell->environment->lock) {
        struct digest locked = lock_digest(a, job->cell->environment->lock);
        memo_note_bytes(a, &memo, "`build-constraints`", &locked, sizeof locked);
    }
    watch_tools(a, &memo, job->cell);
    watch_search_folders(a, &memo);
    return memo;
}

/* An editable project's files are watched already, or were written by the backend. A shared library
 * of torch or of the toolkit weighs gigabytes, and its release is noted. */
static bool is_covered(struct arena *a, const struct pep517_job *job, const char *path) {
    const struct target *target = &job->cell->target;
    path = path_normalize(a, path);
    /* A backend may list the folder that it writes its wheel to. */
    if (path_below(path, job->cell->dir) && fs_is_dir(path))
        return true;
    if (job->cell->request->cell_name)
        return false;
    if (strstr(path_base(path), ".so") &&
        ((target->torch && path_below(path, target->torch->root)) ||
         (target->cuda && path_below(path, target->cuda->root))))
        return true;
    return job->is_editable && !path_below(path, target->python->prefix) &&
           (path_below(path, job->source_dir) || path_below(path, job->cell->dir));
}

static const char *trace_path(struct arena *a, const struct pep517_job *job) {
    return path_join(a, job->work_dir, "programs.memo");
}

/* What a script asks git is covered by `watch_history`. */
static struct strlist tracer_for(struct arena *a, const struct pep517_job *job) {
    struct trace_settings settings = {trace_path(a, job), .only_children = true};
    STRLIST_ADD(a, &settings.ignored_dirs, job->work_dir, job->cell->dir,
                path_join(a, job->top ? job->top : job->source_dir, ".git"),
                job->is_editable ? job->source_dir : NULL);
    return trace_command(a, &settings, &(struct strlist){0});
}

/* The files that the backend's programs read, such as CMake. Installing the wheel changes the
 * environment's folders, so their listings do not count. */
static void add_traced(struct arena *a, const struct pep517_job *job, struct memo *memo,
                       struct strlist *files) {
    struct memo traced = {0};
    if (!memo_load(a, trace_path(a, job), &traced))
        memo->doubt = "what its programs read is not known";
    for (size_t i = 0; i < traced.count; i++) {
        const char *path = traced.items[i].name;
        if (!fs_is_dir(path))
            strlist_add(a, files, path);
        else if (traced.items[i].kind == WATCH_LISTING &&
                 !strlist_has(&job->cell->target.python->site_dirs, path))
            memo_watch(a, memo, WATCH_LISTING, path);
    }
}

/* The files outside the project's copy that the backend read. The copy's links lead out of it, and
 * will be gone. */
static struct strlist outside_files(struct arena *a, const struct pep517_job *job,
                                    struct memo *memo) {
    struct strlist all = {0}, outside = {0};
    if (!reads_end(a, &job->cell->session, &all))
        memo->doubt = "it asked a server, or a compile could not be cached";
    add_traced(a, job, memo, &all);
    strlist_extend(a, &all, &job->named_wheels);
    strlist_extend(a, &all, &job->neighbours.fixed_files);
    for (size_t i = 0; i < all.count; i++) {
        const char *path = all.items[i];
        if (path_below(path_normalize(a, path), job->work_dir))
            path = os_real_path(a, path);
        if (path && !path_below(path_normalize(a, path), job->work_dir) &&
            !is_covered(a, job, path))
            strlist_add(a, &outside, path);
    }
    return outside;
}

/* Files go by their bytes, as each hard link that uv makes to one changes its identity. A folder
 * with a `/` at its end was only asked about. */
static void watch_read(struct arena *a, struct memo *memo, const char *path) {
    memo_watch(a, memo,
               str_ends(path, "/") ? WATCH_TYPE
               : fs_is_dir(path)   ? WATCH_LISTING
                                   : WATCH_FILE,
               path);
}

/* `guard` watches what must not be written to while the backend runs. What warpwheel installed for
 * the backend meanwhile is no part of it. */
static void save(struct arena *a, const struct pep517_job *job, struct memo *memo,
                 struct memo *guard, const char *path) {
    if (memo_compare(a, &(struct memo){.started_ns = guard->started_ns}, guard))
        memo->doubt = "a linked wheel changed";
    const char *home = fs_absolute(a, dirs_home(a));
    struct strlist files = outside_files(a, job, memo);
    struct map seen = {0};
    for (size_t i = 0; i < files.count; i++) {
        watch_read(a, memo, files.items[i]);
        memo_watch_links(a, memo, &seen, files.items[i]);
        if (!path_below(files.items[i], home) && !fs_is_dir(files.items[i]))
            memo_watch(a, guard, WATCH_IDENTITY, files.items[i]);
    }
    memo_observe(a, memo);
    if (memo_finish(a, guard) == RACE_CERTAIN)
        memo->doubt = str_printf(a, "`%s` changed while it ran", guard->raced);
    if (memo->doubt)
        report_detail("the backend will run again, because %s", memo->doubt);
    memo_write(a, memo, path);
}

/* Then its compiler has a fixed path, and what that read is not known. */
static bool compiled_past_cc(struct arena *a, const struct pep517_job *job, const char *wheel) {
    return unwrapped_read(a, job->work_dir).any ||
           (!str_ends(wheel, "-any.whl") && !journal_read(a, &job->cell->session).count);
}

struct error *pep517_make_wheel(struct arena *a, struct pep517_job *job, const char *out_dir,
                                const char **wheel) {
    const struct cell *cell = job->cell;
    const char *kind = job->is_editable ? "editable" : "wheel";
    bool is_kept = cell->request->cell_name || cell->request->goal != GOAL_RELEASE;
    /* What a compiler reads is known only if it runs through `cc`, and ROCm's clang does not. */
    if (!is_kept || cell->request->no_cache || cell->target.enabled[VENDOR_ROCM] ||
        job->found.has_other_sources)
        return pep517_call_backend(a, job, kind, out_dir, wheel);
    const char *memo_path = path_join(a, out_dir, "memo");
    /* The `before` of another cell may write to a linked wheel, and this cell's may restore it. */
    struct memo guard = memo_begin();
    for (size_t i = 0; i < cell->request->find_links.count; i++)
        if (fs_is_dir(cell->request->find_links.items[i]))
            watch_matching_files(a, &guard, cell->request->find_links.items[i], "*");
    memo_observe(a, &guard);
    struct memo memo = backend_memo(a, job);
    if (memo_is_fresh(a, &memo, memo_path, "running the backend")) {
        report_status("Reusing", "the backend's last wheel, as nothing has changed");
        *wheel = path_join(a, out_dir, memo.answer);
        return NULL;
    }
    TRY(reads_begin(a, &cell->session));
    job->tracer = tracer_for(a, job);
    TRY(pep517_call_backend(a, job, kind, out_dir, wheel));
    if (compiled_past_cc(a, job, *wheel))
        memo.doubt = "its compiler did not run through warpwheel";
    memo.answer = path_base(*wheel);
    memo_watch(a, &memo, WATCH_OUTPUT_IDENTITY, *wheel);
    if (job->is_editable)
        watch_editable_outputs(a, job, &memo);
    save(a, job, &memo, &guard, memo_path);
    return NULL;
}
