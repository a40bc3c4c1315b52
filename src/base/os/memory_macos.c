#include "base/os/posix.h"

#include "base/os/memory.h"

#include <libproc.h>
#include <mach/mach.h>
#include <sys/proc.h>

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
