#include "compile/remote/remote.h"

#include "base/fs.h"
#include "base/path.h"
#include "base/report.h"
#include "base/run.h"
#include "compile/remote/allocation.h"
#include "compile/remote/ledger.h"
#include "compile/remote/sccache_dist.h"
#include "compile/remote/slurm.h"
#include "project/settings.h"

#include <string.h>

/* Lone compiles share one answer of the cluster for this long. If it falls silent later, they take
 * it for lost and not for absent, and run here. */
enum { ANSWER_SECONDS = 30, MEMORY_SECONDS = 3600 };

static const struct cluster *const clusters[] = {&slurm_cluster, &sccache_cluster};

static const struct cluster *cluster_named(const char *name) {
    for (size_t i = 0; i < ARRAY_LEN(clusters); i++)
        if (str_eq(clusters[i]->name, name))
            return clusters[i];
    return NULL;
}

/* Gives NULL if no cluster is asked for. */
static struct error *remote_new(struct arena *a, const struct remote_request *request,
                                struct remote **out) {
    const char *name = request->name;
    *out = NULL;
    if (name)
        TRY(setting_check_remote(a, &name));
    if (!cluster_named(name))
        return NULL;
    if (!str_eq(os_name(), "linux"))
        return error_hint(a, error_usage(a, "`--remote %s` works only on Linux", name),
                          "build on this machine with `--remote none`");
    *out = ARENA_NEW(a, struct remote);
    **out = (struct remote){cluster_named(name), .slots = request->jobs, .slurm = request->slurm,
                            .python_dir = request->python_dir};
    return NULL;
}

static struct error *write_down(struct arena *a, const struct remote *remote, const char *path) {
    const char *text =
        str_printf(a, "%s\n%u\n%s\n", remote->cluster->name, remote->slots, remote->address);
    return fs_write_unflushed(a, path, text, strlen(text));
}

static struct remote *read_back(struct arena *a, const char *path, const char *dir) {
    const char *text = fs_try_read(a, path);
    struct strlist lines = str_lines(a, text ? text : "");
    uint64_t slots;
    if (lines.count != 3 || !cluster_named(lines.items[0]) || !str_to_u64(lines.items[1], &slots))
        return NULL;
    struct remote remote = {cluster_named(lines.items[0]), dir, (unsigned)slots, lines.items[2]};
    return arena_copy(a, &remote, sizeof remote);
}

/* The cluster that a command above us has reached, if it is of the kind that we want. */
static struct remote *adopt(struct arena *a, const struct remote *wanted) {
    const char *dir = os_env(REMOTE_DIR_VARIABLE);
    struct remote *remote = dir ? read_back(a, path_join(a, dir, "cluster"), dir) : NULL;
    return remote && remote->cluster == wanted->cluster ? remote : NULL;
}

static struct error *own(struct arena *a, struct remote *remote, const char *dir) {
    remote->dir = dir;
    remote->is_ours = true;
    TRY(remote->cluster->reach(a, remote));
    TRY(fs_remove_tree(a, dir));
    TRY(write_down(a, remote, path_join(a, dir, "cluster")));
    report_detail("%u step%s at once may go to %s", remote->slots, str_plural(remote->slots),
                  remote->cluster->name);
    return remote->requests.count ? allocation_hold(a, remote) : NULL;
}

struct error *remote_begin(struct arena *a, struct session *session, const char *dir,
                           struct strlist *env) {
    struct remote *remote;
    TRY(remote_new(a, &session->remote_request, &remote));
    if (remote || os_env(REMOTE_VARIABLE))
        strlist_addf(a, env, REMOTE_VARIABLE "=%s", remote ? remote->cluster->name : "none");
    if (!remote || (session->remote = adopt(a, remote)))
        return NULL;
    TRY(own(a, remote, dir));
    session->remote = remote;
    strlist_addf(a, env, REMOTE_DIR_VARIABLE "=%s", dir);
    return NULL;
}

struct error *remote_lend(struct arena *a, struct session *session, struct scratch_dir *scratch) {
    struct strlist env = {0};
    if (!session->remote_request.name || str_eq(session->remote_request.name, "none"))
        return NULL;
    TRY(scratch_dir_begin(a, NULL, scratch));
    TRY(remote_begin(a, session, path_join(a, scratch->path, "remote"), &env));
    os_set_env(REMOTE_DIR_VARIABLE, session->remote ? session->remote->dir : NULL);
    return NULL;
}

void remote_end(const struct session *session) {
    if (session->remote)
        allocation_give_back(session->remote);
}

/* These variables decide which cluster answers. NULL if there is nowhere to keep an answer. */
static const char *answer_path(struct arena *a, const struct remote *remote) {
    const char *dir = os_private_dir(a, "warpwheel-remote");
    struct hasher hasher;
    hasher_start(&hasher);
    hasher_add_field(&hasher, str_printf(a, "%s %u", remote->cluster->name, remote->slots));
    for (const char *const *name =
             ARGV("SLURM_CONF", "SLURM_JOB_ID", "SLURM_STEP_ID", "SCCACHE_CONF",
                  "SCCACHE_SERVER_UDS", "SCCACHE_SERVER_PORT", "PATH");
         *name; name++)
        hasher_add_field(&hasher, os_env(*name) ? os_env(*name) : "");
    struct digest key = hasher_finish(&hasher);
    return dir ? str_printf(a, "%s/%.32s", dir, digest_hex(a, &key)) : NULL;
}

static struct error *join_alone(struct arena *a, struct session *session, struct remote *remote) {
    const char *path = answer_path(a, remote);
    double age = path ? seconds_since_written(path) : MEMORY_SECONDS;
    if (age < ANSWER_SECONDS && (session->remote = read_back(a, path, NULL)))
        return NULL;
    struct error *err = remote->cluster->reach(a, remote);
    if (err && age < MEMORY_SECONDS) {
        report_warning("the compile runs here: %s", error_text(a, err));
        return NULL;
    }
    TRY(err);
    session->remote = remote;
    if (path) /* or else the next compile asks again */
        (void)write_down(a, remote, path);
    return NULL;
}

struct error *remote_join(struct arena *a, struct session *session) {
    struct remote_request *request = &session->remote_request;
    const char *jobs = os_env(REMOTE_JOBS_VARIABLE);
    struct remote *remote;
    request->name = request->name ? request->name : os_env(REMOTE_VARIABLE);
    if (request->name && !request->jobs && jobs)
        TRY(error_wrap(a, setting_read_count(a, jobs, &request->jobs), "cannot use `%s`",
                       REMOTE_JOBS_VARIABLE));
    TRY(remote_new(a, request, &remote));
    return !remote || (session->remote = adopt(a, remote)) ? NULL : join_alone(a, session, remote);
}

unsigned remote_slots(const struct session *session) {
    return session->remote ? session->remote->slots : 0;
}

void remote_report(struct arena *a, const struct session *session) {
    if (session->remote && session->remote->is_ours)
        ledger_report(a, session->remote);
}
