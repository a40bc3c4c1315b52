/* What macOS says about the machine and its processes. */
#include "base/os/posix.h"

#include "base/os/shared.h"
#include "base/os/system.h"
#include "base/os/trace.h"

#include <libproc.h>
#include <limits.h>
#include <mach-o/dyld.h>
#include <mach/mach.h>
#include <stdlib.h>
#include <string.h>
#include <sys/proc.h>
#include <sys/sysctl.h>
#include <unistd.h>

const char *os_name(void) {
    return "macos";
}

char *os_own_path(struct arena *a) {
    char given[PATH_MAX];
    uint32_t size = sizeof given;
    char *path = _NSGetExecutablePath(given, &size) == 0 ? os_real_path(a, given) : NULL;
    return path ? path : str_dup(a, "warpwheel");
}

unsigned os_cpu_count(void) {
    long count = sysconf(_SC_NPROCESSORS_ONLN);
    return count < 1 ? 1 : (unsigned)count;
}

uint64_t os_random(void) {
    uint64_t value;
    arc4random_buf(&value, sizeof value);
    return value;
}

/* Memory. */

enum { MOST_CHILDREN = 1024, MOST_GENERATIONS = 32 };

/* Free pages, and those that the kernel drops without writing: file cache and purgeable memory.
 * Speculative pages are counted both as free and as file cache. */
uint64_t os_memory_available(struct arena *a, const char *root) {
    (void)a, (void)root;
    vm_statistics64_data_t pages;
    mach_msg_type_number_t count = HOST_VM_INFO64_COUNT;
    vm_size_t page_size = 0;
    mach_port_t host = mach_host_self();
    bool is_known =
        host_statistics64(host, HOST_VM_INFO64, (host_info64_t)&pages, &count) == KERN_SUCCESS &&
        host_page_size(host, &page_size) == KERN_SUCCESS;
    mach_port_deallocate(mach_task_self(), host);
    if (!is_known)
        return UINT64_MAX;
    return ((uint64_t)pages.free_count + pages.external_page_count + pages.purgeable_count -
            pages.speculative_count) *
           page_size;
}

static uint64_t memory_below(struct arena *a, pid_t parent, unsigned generation) {
    pid_t *children = arena_array(a, MOST_CHILDREN, sizeof *children);
    int bytes =
        proc_listpids(PROC_PPID_ONLY, (uint32_t)parent, children, MOST_CHILDREN * sizeof *children);
    uint64_t total = 0;
    for (int i = 0; generation < MOST_GENERATIONS && i < bytes / (int)sizeof *children; i++) {
        struct proc_taskinfo task;
        if (children[i] > 0 &&
            proc_pidinfo(children[i], PROC_PIDTASKINFO, 0, &task, sizeof task) == sizeof task)
            total += task.pti_resident_size + memory_below(a, children[i], generation + 1);
    }
    return total;
}

uint64_t os_memory_of_descendants(struct arena *a, uint64_t process_id) {
    return memory_below(a, (pid_t)process_id, 0);
}

bool os_process_is_stopped(struct arena *a, uint64_t process_id) {
    (void)a;
    struct proc_bsdinfo info;
    return proc_pidinfo((int)process_id, PROC_PIDTBSDINFO, 0, &info, sizeof info) == sizeof info &&
           info.pbi_status == SSTOP;
}

/* The processes that started this one. */

/* The kernel gives the count of arguments, the program's path, NULs up to an alignment, and then
 * the arguments and the environment, each ended by a NUL. */
static void read_start(struct arena *a, uint64_t id, struct strlist *argv, struct strlist *env) {
    int name[] = {CTL_KERN, KERN_PROCARGS2, (int)id}, count = 0;
    size_t size = (size_t)sysconf(_SC_ARG_MAX);
    char *bytes = arena_alloc(a, size + 1);
    if (sysctl(name, ARRAY_LEN(name), bytes, &size, NULL, 0) != 0 || size < sizeof count)
        return;
    memcpy(&count, bytes, sizeof count);
    const char *at = bytes + sizeof count, *end = bytes + size;
    for (at += strlen(at); at < end && !*at;)
        at++;
    for (; at < end && (count > 0 || *at); at += strlen(at) + 1)
        strlist_add(a, count-- > 0 ? argv : env, at);
}

bool os_parent_of(struct arena *a, uint64_t id, struct os_ancestor *out) {
    struct proc_bsdinfo child;
    struct proc_vnodepathinfo folders;
    struct strlist env = {0};
    if (proc_pidinfo((int)id, PROC_PIDTBSDINFO, 0, &child, sizeof child) != sizeof child ||
        proc_pidinfo((int)child.pbi_ppid, PROC_PIDVNODEPATHINFO, 0, &folders, sizeof folders) !=
            sizeof folders)
        return false;
    *out = (struct os_ancestor){.id = child.pbi_ppid, .cwd = str_dup(a, folders.pvi_cdir.vip_path)};
    read_start(a, out->id, &out->argv, &env);
    return out->argv.count > 0;
}

const char *os_ancestor_variable(struct arena *a, const struct os_ancestor *process,
                                 const char *name) {
    struct arena scratch = {0};
    struct strlist argv = {0}, env = {0};
    read_start(&scratch, process->id, &argv, &env);
    const char *value = str_dup(a, shared_variable(&env, name));
    arena_free(&scratch);
    return value;
}

struct error *os_trace(struct arena *a, const struct strlist *argv, const struct os_tracer *tracer,
                       int *status) {
    (void)tracer;
    *status = 127;
    return os_become(a, argv);
}
