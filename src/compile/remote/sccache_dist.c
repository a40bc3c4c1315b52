/* sccache runs a job on this machine whenever its cluster refuses or loses it, and cannot be told
 * not to. So it is never given a real compiler. It gets the worker, which poses as a gcc whose
 * helper programs are the step's tools, and which does nothing when it is started here. */
#include "compile/remote/sccache_dist.h"

#include "base/fs.h"
#include "base/json.h"
#include "base/path.h"
#include "base/run.h"
#include "compile/launcher/launcher.h"
#include "compile/remote/worker.h"
#include "engine/memo.h"
#include "toolchain/loaded.h"

#include <string.h>

/* The answer holds the scheduler's address, which may hold a password, so it is not shown. */
static struct error *read_status(struct arena *a, const char *text, unsigned *cpus) {
    json_t *reply = json_loads(str_last_line(a, text), 0, NULL),
           *status = json_array_get(json_object_get(reply, "SchedulerStatus"), 1);
    json_int_t count = json_integer_value(json_object_get(status, "num_cpus"));
    const char *why = json_object_get(reply, "Disabled") ? "sccache knows of no scheduler"
                      : !status                          ? "sccache's scheduler does not answer"
                      : count <= 0 || count > UINT16_MAX ? "sccache's scheduler has no server"
                                                         : NULL;
    json_decref(reply);
    *cpus = (unsigned)count;
    return why ? error_new(a, "%s", why) : NULL;
}

static struct error *ask_scheduler(struct arena *a, struct remote *remote) {
    struct os_command command = {.timeout_seconds = CLUSTER_PATIENCE_SECONDS};
    struct os_result result;
    unsigned cpus;
    if (!remote->address && !(remote->address = launcher_find(a, "sccache", remote->python_dir)))
        return error_new(a, "`sccache` is not installed");
    STRLIST_ADD(a, &command.argv, remote->address, "--dist-status");
    TRY(os_run(a, &command, &result));
    if (result.status && !result.timed_out) /* its words may quote its settings, and so the token */
        return error_new(a, "sccache does not start");
    TRY(read_status(a, strbuf_text(&result.out), &cpus));
    remote->slots = remote->slots ? remote->slots : cpus;
    return NULL;
}

static struct error *reach(struct arena *a, struct remote *remote) {
    return error_hint(a, error_wrap(a, ask_scheduler(a, remote), "no sccache-dist cluster answers"),
                      "see what `sccache --dist-status` says, or build here with `--remote none`");
}

/* sccache packs a toolchain once for each path of a compiler, so the path tells all that is in it.
 */
static struct error *place_worker(struct arena *a, const struct step_tools *tools,
                                  const char **path) {
    const char *parent = os_private_dir(a, "warpwheel-remote"), *own = os_own_path(a);
    struct memo contents = {0};
    if (!parent)
        return error_new(a, "there is no temporary folder for sccache's toolchains; set `TMPDIR` "
                            "to a folder that you may write to");
    memo_note_words(a, &contents, "the programs", &tools->programs);
    memo_note(a, &contents, "the data", tools->data);
    memo_note_file(a, &contents, "the worker", own);
    for (size_t i = 0; i < tools->programs.count; i++) {
        const char *program = tools->programs.items[i];
        memo_note_file(a, &contents, program, program);
        memo_note(a, &contents, "a library",
                  loaded_libraries(a, program, os_env("LD_LIBRARY_PATH"), WATCH_FILE));
    }
    if (tools->data)
        memo_note_file(a, &contents, tools->data, tools->data);
    struct digest key = memo_digest(a, &contents);
    *path = str_printf(a, "%s/%.32s/" WORKER_NAME, parent, digest_hex(a, &key));
    if (fs_is_file(*path))
        return NULL;
    TRY(worker_name_toolchain(a, *path, tools));
    return fs_copy(a, own, *path);
}

/* sccache sends its whole environment to the server. These lead it to its own daemon. */
static void drop_private_variables(struct arena *a, struct strlist *env) {
    struct strlist all = os_environment(a);
    for (size_t i = 0; i < all.count; i++) {
        const char *name = str_slice(a, all.items[i], strcspn(all.items[i], "="));
        if (!str_in(name, ARGV("PATH", "HOME", "XDG_CONFIG_HOME", "XDG_CACHE_HOME", "SCCACHE_CONF",
                               "SCCACHE_CACHED_CONF", "SCCACHE_DIR", "SCCACHE_SERVER_UDS",
                               "SCCACHE_SERVER_PORT")))
            strlist_add(a, env, name);
    }
}

static struct error *deliver(struct arena *a, struct delivery *delivery) {
    struct os_command command = {.cwd = path_dir(a, delivery->parcel), .output = OS_OUTPUT_MERGE};
    struct os_result result;
    const char *worker;
    TRY(place_worker(a, &delivery->tools, &worker));
    TRY(worker_mark_sender(a, delivery->parcel));
    drop_private_variables(a, &command.env);
    STRLIST_ADD(a, &command.env, "SCCACHE_NO_CACHE=1", "SCCACHE_DIRECT=false");
    STRLIST_ADD(a, &command.argv, delivery->remote->address, worker, "-c",
                path_base(delivery->parcel), "-o", path_base(delivery->reply));
    TRY(os_run(a, &command, &result));
    return result.status ? error_new(a, "%s", strbuf_text(&result.out)) : NULL;
}

const struct cluster sccache_cluster = {
    .name = "sccache", .send_seconds = 0.5, .reach = reach, .deliver = deliver};
