#include "base/os/win32.h"

#include "base/os/memory.h"

#include <psapi.h>
#include <tlhelp32.h>

/* Windows promises no memory that it cannot back, so an allocation fails at the commit limit even
 * while pages are free. */
uint64_t os_memory_available(struct arena *a, const char *root) {
    (void)a, (void)root;
    MEMORYSTATUSEX memory = {sizeof memory};
    if (!GlobalMemoryStatusEx(&memory))
        return UINT64_MAX;
    return memory.ullAvailPhys < memory.ullAvailPageFile ? memory.ullAvailPhys
                                                         : memory.ullAvailPageFile;
}

struct process {
    DWORD id, parent;
    bool is_counted;
};

struct process_list {
    VEC_FIELDS(struct process);
};

static struct process_list all_processes(struct arena *a) {
    struct process_list list = {0};
    PROCESSENTRY32W entry = {sizeof entry};
    HANDLE snapshot = CreateToolhelp32Snapshot(TH32CS_SNAPPROCESS, 0);
    if (snapshot == INVALID_HANDLE_VALUE)
        return list;
    for (BOOL more = Process32FirstW(snapshot, &entry); more;
         more = Process32NextW(snapshot, &entry))
        *VEC_ADD(a, &list) = (struct process){entry.th32ProcessID, entry.th32ParentProcessID};
    CloseHandle(snapshot);
    return list;
}

/* Gives the time at which the process started, or 0. */
static uint64_t examine(DWORD id, uint64_t *resident) {
    PROCESS_MEMORY_COUNTERS memory = {0};
    HANDLE process = OpenProcess(PROCESS_QUERY_LIMITED_INFORMATION | PROCESS_VM_READ, FALSE, id);
    uint64_t started = process ? win32_start_time(process) : 0;
    if (process) {
        GetProcessMemoryInfo(process, &memory, sizeof memory);
        CloseHandle(process);
    }
    *resident = memory.WorkingSetSize;
    return started;
}

static uint64_t memory_below(struct process_list *list, DWORD parent, uint64_t parent_started) {
    uint64_t total = 0, resident;
    for (size_t i = 0; i < list->count; i++) {
        struct process *process = &list->items[i];
        if (process->parent != parent || process->is_counted)
            continue;
        process->is_counted = true;
        /* An older one is the orphan of another process that had this number. */
        uint64_t started = examine(process->id, &resident);
        if (started >= parent_started)
            total += resident + memory_below(list, process->id, started);
    }
    return total;
}

uint64_t os_memory_of_descendants(struct arena *a, uint64_t process_id) {
    uint64_t own, started = examine((DWORD)process_id, &own);
    struct process_list list = all_processes(a);
    return started ? memory_below(&list, (DWORD)process_id, started) : 0;
}

/* A console has no key that suspends a program. */
bool os_process_is_stopped(struct arena *a, uint64_t process_id) {
    (void)a, (void)process_id;
    return false;
}
