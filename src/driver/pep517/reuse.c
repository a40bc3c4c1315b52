/* Another backend cannot be asked whether its wheel is fresh, so a stamp answers for it: of what
 * it was given, and of each file outside the project that its compiles and links depended on. */
#include "driver/pep517/job.h"

#include "base/dirs.h"
#include "base/fs.h"
#include "base/path.h"
#include "base/report.h"
#include "base/run.h"
#include "compile/reads.h"
#include "driver/stamp.h"

/* The record is this heading, the wheel's name, the stamp, and the outside files, a line each. */
#define RECORD_HEADING "warpwheel backend run 1"
enum { LINE_WHEEL = 1, LINE_STAMP, LINE_FIRST_FILE };

static void add_packages(struct arena *a, struct hasher *stamp, const struct python *python) {
    stamp_add_file(stamp, python->executable);
    for (size_t i = 0; i < python->site_dirs.count; i++) {
        const char *site = python->site_dirs.items[i];
        struct strlist records = fs_glob(a, site, "*-info");
        for (size_t j = 0; j < records.count; j++)
            stamp_add_file(stamp, str_printf(a, "%s/%s/RECORD", site, records.items[j]));
    }
}

static void add_tools(struct arena *a, struct hasher *stamp, struct cell *cell) {
    const struct compiler *compiler = NULL;
    stamp_add_file(stamp, cell->program);
    if (!sdk_c_compiler(&cell->sdk, &compiler))
        stamp_add_compiler(a, stamp, compiler->path);
    if (!sdk_cxx_compiler(&cell->sdk, &compiler))
        stamp_add_compiler(a, stamp, compiler->path);
    if (!cell->cuda)
        return;
    stamp_add_file(stamp, cell->cuda->nvcc);
    stamp_add_file(stamp, path_join(a, cell->cuda->root, "nvvm/bin/cicc"));
    stamp_add_compiler(a, stamp, cell->host_compiler->path);
    hasher_add_field(stamp, arch_list_torch(a, cell->archs));
}

/* A script may run a compiler past `cc`, and then only these tell where it looked. */
static void add_search_folders(struct arena *a, struct hasher *stamp) {
    const char *const *name = ARGV("CPATH", "C_INCLUDE_PATH", "CPLUS_INCLUDE_PATH", "LIBRARY_PATH");
    for (; *name; name++) {
        struct strlist dirs = path_list_split(a, os_env(*name));
        for (size_t i = 0; i < dirs.count; i++) {
            struct strlist files = path_is_absolute(dirs.items[i])
                                       ? fs_glob(a, dirs.items[i], "**/*")
                                       : (struct strlist){0};
            for (size_t j = 0; j < files.count; j++)
                stamp_add_file(stamp, path_join(a, dirs.items[i], files.items[j]));
        }
    }
}

static const char *stamp_given(struct arena *a, struct foreign_job *job) {
    const struct build_request *request = job->cell->request;
    struct hasher stamp;
    stamp_start(&stamp);
    hasher_add_field(&stamp, str_printf(a, "%d %d", request->no_narrow, request->verify));
    stamp_add_environment(a, &stamp);
    stamp_add_words(&stamp, &request->config_settings);
    stamp_add_sources(a, &stamp, path_join(a, job->work_dir, "source"), &request->outputs);
    stamp_add_contents(a, &stamp, path_join(a, job->work_dir, "outside"));
    if (job->found.reads_repository)
        stamp_add_history(a, &stamp, job->cell->project->dir);
    stamp_add_offered_wheels(a, &stamp, request);
    add_packages(a, &stamp, job->cell->python);
    add_tools(a, &stamp, job->cell);
    add_search_folders(a, &stamp);
    return stamp_finish(a, &stamp);
}

static const char *stamp_with(struct arena *a, const char *given, const char *wheel,
                              const char *const *files) {
    struct hasher stamp;
    stamp_start(&stamp);
    hasher_add_field(&stamp, given);
    stamp_add_file(&stamp, wheel);
    /* Not by the time of their last change of status: each hard link that uv makes sets it. */
    for (; files && *files; files++) {
        struct os_stat file = os_stat(*files);
        const uint64_t facts[] = {file.kind, file.size, file.inode, (uint64_t)file.modified_ns};
        hasher_add(&stamp, facts, sizeof facts);
    }
    return stamp_finish(a, &stamp);
}

static const char *record_path(struct arena *a, const char *out_dir) {
    return path_join(a, out_dir, "record");
}

static const char *last_wheel(struct arena *a, const char *given, const char *out_dir) {
    const char *text = fs_try_read(a, record_path(a, out_dir));
    struct strlist lines = str_split(a, text ? text : "", "\n");
    if (lines.count < LINE_FIRST_FILE || !str_eq(lines.items[0], RECORD_HEADING))
        return NULL;
    const char *wheel = path_join(a, out_dir, lines.items[LINE_WHEEL]);
    const char *stamp = stamp_with(a, given, wheel, lines.items + LINE_FIRST_FILE);
    return str_eq(stamp, lines.items[LINE_STAMP]) ? wheel : NULL;
}

/* False if one was written to while the backend ran, unless it is one that we installed. */
static bool find_outside_files(struct arena *a, const struct foreign_job *job, int64_t started_ns,
                               struct strlist *outside) {
    struct strlist all = {0};
    const char *home = fs_absolute(a, dirs_home(a));
    bool is_known = reads_end(a, &job->cell->session, &all);
    strlist_extend(a, &all, &job->named_wheels);
    for (size_t i = 0; is_known && i < all.count; i++) {
        /* The copy's links lead out of it, and will be gone. */
        const char *real = os_real_path(a, all.items[i]), *path = all.items[i];
        if (path_below(path_normalize(a, path), job->work_dir))
            path = real;
        if (!path || path_below(path_normalize(a, path), job->work_dir))
            continue;
        is_known = os_stat(path).modified_ns < started_ns || path_below(path, home);
        strlist_add(a, outside, path);
    }
    return is_known;
}

/* Changes when a linked wheel is written to, as by the `before` of another cell. */
static const char *stamp_links(struct arena *a, const struct build_request *request) {
    struct hasher stamp;
    stamp_start(&stamp);
    for (size_t i = 0; i < request->find_links.count; i++) {
        const char *dir = request->find_links.items[i];
        struct strlist names = fs_is_dir(dir) ? fs_glob(a, dir, "*") : (struct strlist){0};
        for (size_t j = 0; j < names.count; j++)
            stamp_add_file(&stamp, path_join(a, dir, names.items[j]));
    }
    return stamp_finish(a, &stamp);
}

struct error *foreign_make_wheel(struct arena *a, struct foreign_job *job, const char *out_dir,
                                 const char **wheel) {
    const struct cell *cell = job->cell;
    /* What a compiler reads is known only if it runs through `cc`, and hipcc does not. */
    if (!cell->request->cell_name || cell->request->no_cache || cell->sdk.enabled[BACKEND_ROCM] ||
        job->found.has_other_sources)
        return foreign_call_backend(a, job, "wheel", out_dir, wheel);
    const char *links = stamp_links(a, cell->request);
    const char *given = stamp_given(a, job);
    if ((*wheel = last_wheel(a, given, out_dir))) {
        report_status("Reusing", "the backend's last wheel, as nothing has changed");
        return NULL;
    }
    int64_t started_ns = os_now_ns();
    struct strlist files = {0};
    TRY(reads_begin(a, &cell->session));
    TRY(foreign_call_backend(a, job, "wheel", out_dir, wheel));
    if (!find_outside_files(a, job, started_ns, &files) ||
        !str_eq(links, stamp_links(a, cell->request)))
        return NULL;
    return fs_write_text(a, record_path(a, out_dir),
                         str_printf(a, RECORD_HEADING "\n%s\n%s\n%s\n", path_base(*wheel),
                                    stamp_with(a, given, *wheel, files.items),
                                    strlist_join(a, &files, "\n")));
}
