/* Finding a library on this machine, without running the loader on anyone's binary. */
#include "base/path.h"
#include "base/report.h"
#include "wheel/loader_dirs.h"
#include "wheel/repair/job.h"

static void add_stored_path(struct arena *a, const struct linked *user, struct strlist *dirs) {
    struct strlist entries = binary_search_path(a, user->facts);
    for (size_t i = 0; i < entries.count; i++) {
        const char *rest = after_origin(entries.items[i]);
        if (rest && user->outside_path)
            strlist_addf(a, dirs, "%s%s", path_dir(a, user->outside_path), rest);
        else if (path_is_absolute(entries.items[i]))
            strlist_add(a, dirs, entries.items[i]);
    }
}

static struct strlist search_dirs(struct arena *a, const struct repair_job *job,
                                  const struct linked *user) {
    struct strlist dirs = {0};
    strlist_extend(a, &dirs, &job->options->library_dirs);
    if (!user->facts->runpath)
        add_stored_path(a, user, &dirs);
    const char *variable = os_env("LD_LIBRARY_PATH");
    struct strlist from_variable = str_split(a, variable ? variable : "", ":;");
    strlist_extend(a, &dirs, &from_variable);
    if (user->facts->runpath)
        add_stored_path(a, user, &dirs);
    /* A library without a search path is usually found through that of the one that loads it. */
    for (size_t i = 0; user->outside_path && job->binaries.items[i] != user; i++)
        add_stored_path(a, job->binaries.items[i], &dirs);
    if (user->outside_path)
        strlist_add(a, &dirs, path_dir(a, user->outside_path));
    struct strlist system = loader_system_dirs(a, job->machine);
    strlist_extend(a, &dirs, &system);
    return dirs;
}

/* As the loader does, passes over files for another machine. */
static bool is_usable(struct arena *a, const struct repair_job *job, const char *path,
                      struct binary_facts *facts) {
    return fs_is_file(path) && !binary_read_file(a, path, 0, facts) &&
           facts->format == BINARY_ELF && facts->role != BINARY_OBJECT &&
           str_eq(facts->machine, job->machine);
}

struct error *repair_locate(struct arena *a, const struct repair_job *job,
                            const struct linked *user, const char *library, const char **path,
                            struct binary_facts *facts) {
    struct strlist candidates = {0}, dirs = search_dirs(a, job, user);
    if (path_is_absolute(library))
        strlist_add(a, &candidates, library);
    for (size_t i = 0; i < dirs.count; i++)
        strlist_add_unique(a, &candidates, path_join(a, dirs.items[i], path_base(library)));
    for (size_t i = 0; i < candidates.count; i++) {
        report_detail("looking for `%s`", candidates.items[i]);
        if (is_usable(a, job, candidates.items[i], facts) &&
            (*path = os_real_path(a, candidates.items[i])))
            return NULL;
    }
    struct error *err =
        error_new(a, "`%s` needs `%s`, which is neither in the wheel nor on this machine",
                  user->outside_path ? user->outside_path : user->member, library);
    return error_hint(a, err,
                      "add its folder to `LD_LIBRARY_PATH`; if users have it from elsewhere, list "
                      "it under `exclude` in `[tool.warpwheel.repair]`, or run `warpwheel repair` "
                      "with `--exclude %s`",
                      path_base(library));
}
