#include "compile/remote/allocation.h"

#include "base/embedded.h"
#include "base/fs.h"
#include "base/os/sync.h"
#include "base/path.h"
#include "base/run.h"
#include "compile/remote/ledger.h"
#include "project/matrix_settings.h"

#include <inttypes.h>
#include <stdatomic.h>
#include <string.h>

/* Files in the ledger. */
#define GRANTED "allocation"
#define WANTED "wanted"
#define REFUSED "refused"
#define HOLDER_EVENT "holder"

enum { MOST_DEFAULT_CPUS = 64, MOST_ALLOCATIONS = 3, GRANT_PATIENCE_SECONDS = 20 };

static struct error *no_answer(struct arena *a, struct error *cause) {
    return error_hint(a, error_wrap(a, cause, "no Slurm cluster answers"),
                      "see what `sinfo` says, or build here with `--remote none`");
}

static struct error *ask_slurm(struct arena *a, const struct strlist *argv, const char **answer) {
    struct os_command command = {*argv, .timeout_seconds = CLUSTER_PATIENCE_SECONDS};
    return no_answer(a, run_capture(a, &command, answer));
}

/* Slurm's other commands keep trying for some seconds. One controller of several is enough. */
static struct error *ping(struct arena *a) {
    struct os_command command = {.output = OS_OUTPUT_MERGE,
                                 .timeout_seconds = CLUSTER_PATIENCE_SECONDS};
    struct os_result result;
    STRLIST_ADD(a, &command.argv, "scontrol", "ping");
    TRY(no_answer(a, os_run(a, &command, &result)));
    const char *text = strbuf_text(&result.out);
    if (strstr(text, " is UP"))
        return NULL;
    text = *text ? text : "`scontrol ping` gave no answer in time";
    return no_answer(a, error_new(a, "%.*s", (int)strcspn(text, "\n"), text));
}

/* The value after `key` in scontrol's text; "" if there is none. */
static const char *value_of(struct arena *a, const char *text, const char *key) {
    const char *at = strstr(text, key);
    return at ? str_slice(a, at + strlen(key), strcspn(at + strlen(key), " ,\n")) : "";
}

static struct error *show_job(struct arena *a, const char *job, const char **text) {
    struct strlist argv = {0};
    STRLIST_ADD(a, &argv, "scontrol", "show", "job", job);
    return ask_slurm(a, &argv, text);
}

static bool is_running(struct arena *a, const char *text) {
    return str_eq(value_of(a, text, " JobState="), "RUNNING");
}

static struct error *describe_job(struct arena *a, const char *job, const char **address) {
    const char *text;
    uint64_t cpus, nodes, bytes = 0;
    TRY(show_job(a, job, &text));
    if (!is_running(a, text) || !str_to_u64(value_of(a, text, " NumCPUs="), &cpus) ||
        !str_to_u64(value_of(a, text, " NumNodes="), &nodes) || !cpus || !nodes)
        return error_hint(a, error_new(a, "the Slurm job %s is not running", job),
                          "unset `SLURM_JOB_ID`, and warpwheel asks for an allocation itself");
    const char *granted = strstr(text, " AllocTRES=");
    (void)str_to_size(value_of(a, granted ? granted : text, ",mem="), &bytes);
    *address =
        str_printf(a, "%s %" PRIu64 " %" PRIu64 " %" PRIu64, job, cpus, nodes, bytes / nodes);
    return NULL;
}

static bool read_address(struct arena *a, const char *address, struct allocation *out) {
    struct strlist words = str_split(a, address ? address : "", " ");
    bool is_read = words.count == 4 && str_to_u64(words.items[1], &out->cpus) &&
                   str_to_u64(words.items[2], &out->nodes) &&
                   str_to_u64(words.items[3], &out->node_bytes);
    out->job = is_read ? words.items[0] : NULL;
    return is_read;
}

/* What a partition could give. */
struct capacity {
    uint64_t idle_cpus, usable_cpus, bytes_per_cpu;
};

/* A line is `PARTITION ALLOCATED/IDLE/OTHER/ALL MEGABYTES`, for one node. */
static void add_node(struct arena *a, const char *line, bool is_named, struct capacity *capacity) {
    struct strlist words = str_split(a, line, " /");
    uint64_t allocated, idle, all, megabytes;
    if (words.count != 6 || (!is_named && !str_ends(words.items[0], "*")) ||
        !str_to_u64(words.items[1], &allocated) || !str_to_u64(words.items[2], &idle) ||
        !str_to_u64(words.items[4], &all) || !str_to_u64(words.items[5], &megabytes) || !all)
        return;
    capacity->idle_cpus += idle;
    capacity->usable_cpus += allocated + idle;
    if ((megabytes << 20) / all < capacity->bytes_per_cpu)
        capacity->bytes_per_cpu = (megabytes << 20) / all;
}

static struct error *measure_partition(struct arena *a, const char *partition,
                                       struct capacity *capacity) {
    struct strlist argv = {0};
    const char *text;
    STRLIST_ADD(a, &argv, "sinfo", "--noheader", "--Node", "--format=%P %C %m");
    if (partition)
        strlist_addf(a, &argv, "--partition=%s", partition);
    TRY(ask_slurm(a, &argv, &text));
    struct strlist lines = str_lines(a, text);
    *capacity = (struct capacity){.bytes_per_cpu = SLURM_MEMORY_PER_CPU};
    for (size_t i = 0; i < lines.count; i++)
        add_node(a, lines.items[i], partition != NULL, capacity);
    if (capacity->usable_cpus)
        return NULL;
    return error_hint(a,
                      partition
                          ? error_new(a, "Slurm has no node up in the partition `%s`", partition)
                          : error_new(a, "Slurm has no node up in a default partition"),
                      "choose one of those that `sinfo` lists, as `partition` in the `slurm` "
                      "settings or in `SALLOC_PARTITION`");
}

static uint64_t least(uint64_t left, uint64_t right) {
    return left < right ? left : right;
}

/* A task for each core, so that Slurm may find them on any nodes. */
static struct error *plan_requests(struct arena *a, struct remote *remote) {
    const struct slurm_settings *slurm =
        remote->slurm ? remote->slurm : &(struct slurm_settings){0};
    struct capacity capacity;
    TRY(measure_partition(a, slurm->partition ? slurm->partition : os_env("SALLOC_PARTITION"),
                          &capacity));
    uint64_t cpus = remote->slots ? remote->slots : slurm->cpus;
    if (!cpus)
        cpus =
            capacity.idle_cpus ? least(capacity.idle_cpus, MOST_DEFAULT_CPUS) : MOST_DEFAULT_CPUS;
    remote->slots = (unsigned)least(cpus, capacity.usable_cpus);
    uint64_t bytes = slurm->memory ? slurm->memory / (slurm->cpus ? slurm->cpus : remote->slots)
                                   : capacity.bytes_per_cpu;
    strlist_addf(a, &remote->requests, "--ntasks=%u", remote->slots);
    if (bytes >> 20) /* nodes of a cluster that does not count memory have one megabyte */
        strlist_addf(a, &remote->requests, "--mem-per-cpu=%" PRIu64 "M", bytes >> 20);
    slurm_settings_add_options(a, slurm, &remote->requests);
    remote->address = "";
    return NULL;
}

/* A step is the first to find that the build's allocation has ended. Taking its file away has the
 * holder ask for another. */
static struct error *reach_again(struct arena *a, const struct remote *remote) {
    const char *granted = remote->dir ? path_join(a, remote->dir, GRANTED) : NULL,
               *address = granted ? fs_try_read(a, granted) : NULL, *text;
    struct allocation allocation = {0};
    if (!granted || !read_address(a, address, &allocation))
        return NULL;
    TRY(show_job(a, allocation.job, &text));
    if (!is_running(a, text) && str_eq(address, fs_try_read(a, granted))) {
        os_remove(path_join(a, remote->dir, WANTED));
        os_remove(granted);
    }
    return NULL;
}

struct error *allocation_reach(struct arena *a, struct remote *remote) {
    const char *job = os_env("SLURM_JOB_ID");
    struct allocation allocation = {0};
    TRY(ping(a));
    if (!job)
        return remote->address ? reach_again(a, remote) : plan_requests(a, remote);
    TRY(describe_job(a, job, &remote->address));
    if (read_address(a, remote->address, &allocation) && !remote->slots)
        remote->slots = (unsigned)allocation.cpus;
    return NULL;
}

/* The build's side. */

struct holder {
    const struct remote *remote;
    const char *granted;
    struct os_thread *thread;
    struct os_file event; /* wakes it, and shows compiles that it lives */
    atomic_bool is_over;
    /* These belong to the thread. */
    struct arena arena;
    bool was_granted;
};

static bool is_done_with(void *context) {
    const struct holder *holder = context;
    return holder->is_over || (holder->was_granted && !fs_exists(holder->granted));
}

static void take_line(void *context, const char *line) {
    struct holder *holder = context;
    struct arena *a = &holder->arena;
    const char *job = str_after(line, "granted "), *address;
    if (!job)
        return;
    struct error *err = describe_job(a, job, &address);
    if (!err)
        err = fs_write_text(a, holder->granted, address);
    if (err)
        holder->is_over = true;
    holder->was_granted = !err;
}

/* Returns when the allocation has ended or was refused, or the build is over. */
static struct error *run_salloc(struct arena *a, struct holder *holder) {
    struct os_command command = {
        .on_line = take_line, .should_stop = is_done_with, .context = holder};
    struct os_result result;
    STRLIST_ADD(a, &command.argv, "/bin/sh", "-c", embedded_text("remote/salloc.sh"), "salloc");
    strlist_extend(a, &command.argv, &holder->remote->requests);
    holder->was_granted = false;
    TRY(os_run(a, &command, &result));
    if (holder->was_granted)
        return NULL;
    return holder->is_over
               ? error_new(a, "its allocation was not granted in time")
               : error_new(a, "it refused the allocation: %s", strbuf_text(&result.err));
}

/* An allocation that ends early, as at its time limit, is followed by another. */
static void hold(void *context, unsigned index) {
    struct holder *holder = context;
    struct arena *a = &holder->arena;
    const char *dir = holder->remote->dir, *wanted = path_join(a, dir, WANTED);
    struct error *err = NULL;
    (void)index;
    for (unsigned count = 0; !err && !holder->is_over; count++) {
        while (!fs_exists(wanted) && !holder->is_over)
            os_event_wait(&holder->event, 1);
        if (holder->is_over)
            break;
        err = count < MOST_ALLOCATIONS ? run_salloc(a, holder)
                                       : error_new(a,
                                                   "%u allocations in a row ended early; ask for "
                                                   "more `time` in the `slurm` settings",
                                                   count);
        if (!err)
            os_remove(wanted);
        os_remove(holder->granted);
    }
    if (err)
        ledger_add_fault(a, holder->remote, error_text(a, err));
    (void)fs_write_unflushed(a, path_join(a, dir, REFUSED), "", 0);
    arena_free(a);
}

struct error *allocation_hold(struct arena *a, struct remote *remote) {
    struct holder *holder = ARENA_NEW(a, struct holder);
    holder->remote = remote;
    holder->granted = path_join(a, remote->dir, GRANTED);
    if (!os_event_open(path_join(a, remote->dir, HOLDER_EVENT), &holder->event) ||
        !(holder->thread = os_thread_start(a, hold, holder)))
        return error_new(a, "cannot keep a Slurm allocation for the build in `%s`", remote->dir);
    remote->holder = holder;
    return NULL;
}

void allocation_give_back(struct remote *remote) {
    struct holder *holder = remote->holder;
    if (!holder)
        return;
    holder->is_over = true;
    os_event_signal(holder->event.path);
    os_thread_join(holder->thread);
    os_remove(holder->event.path);
    os_close(&holder->event);
    remote->holder = NULL;
}

/* The compiles' side. */

bool allocation_await(struct arena *a, const struct remote *remote, struct allocation *out) {
    if (read_address(a, remote->address, out) || !remote->dir)
        return true;
    const char *granted = path_join(a, remote->dir, GRANTED),
               *wanted = path_join(a, remote->dir, WANTED),
               *refused = path_join(a, remote->dir, REFUSED),
               *event = path_join(a, remote->dir, HOLDER_EVENT);
    while (os_event_is_open(event) && !read_address(a, fs_try_read(a, granted), out)) {
        if (!fs_exists(wanted) && succeeded(fs_append(a, wanted, "", 0)))
            os_event_signal(event);
        if (fs_exists(refused) || seconds_since_written(wanted) > GRANT_PATIENCE_SECONDS)
            return false;
        os_sleep(0.05);
    }
    return true;
}
