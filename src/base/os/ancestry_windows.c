/* Another process's command line, folder and environment can only be read from its memory. */
#include "base/os/win32.h"

#include "base/os/ancestry.h"
#include "base/os/shared.h"
#include "base/path.h"
#include "base/windows_words.h"

#include <string.h>
#include <winternl.h>

#define READ_ACCESS (PROCESS_QUERY_LIMITED_INFORMATION | PROCESS_VM_READ)
enum { LARGEST_ENVIRONMENT = 1 << 22 };

/* PROCESS_BASIC_INFORMATION and RTL_USER_PROCESS_PARAMETERS, whose public declarations leave
 * these fields unnamed. */
struct basics {
    NTSTATUS exit_status;
    PEB *block;
    ULONG_PTR affinity, priority, id, parent_id;
};

struct parameters {
    ULONG sizes_and_flags[4];
    HANDLE console_and_streams[5];
    UNICODE_STRING cwd;
    HANDLE cwd_handle;
    UNICODE_STRING dll_path, program, command_line;
    const char *environment;
};

static bool read_basics(HANDLE process, struct basics *out) {
    return NtQueryInformationProcess(process, ProcessBasicInformation, out, sizeof *out, NULL) >= 0;
}

uint64_t win32_start_time(HANDLE process) {
    FILETIME started, unused;
    return GetProcessTimes(process, &started, &unused, &unused, &unused) ? win32_ticks(started) : 0;
}

HANDLE win32_open_parent(HANDLE process, DWORD access) {
    struct basics basics;
    HANDLE parent = read_basics(process, &basics)
                        ? OpenProcess(access | PROCESS_QUERY_LIMITED_INFORMATION, FALSE,
                                      (DWORD)basics.parent_id)
                        : NULL;
    /* A younger one has only inherited the number. */
    if (parent && win32_start_time(parent) > win32_start_time(process)) {
        CloseHandle(parent);
        return NULL;
    }
    return parent;
}

static bool read_parameters(HANDLE process, struct parameters *out) {
    struct basics basics;
    PEB block;
    return read_basics(process, &basics) &&
           ReadProcessMemory(process, basics.block, &block, sizeof block, NULL) &&
           ReadProcessMemory(process, block.ProcessParameters, out, sizeof *out, NULL);
}

static char *read_text(struct arena *a, HANDLE process, const UNICODE_STRING *text) {
    void *bytes = arena_alloc(a, text->Length);
    bool is_read = ReadProcessMemory(process, text->Buffer, bytes, text->Length, NULL);
    return windows_text_from_utf16(a, bytes, is_read ? text->Length : 0);
}

bool os_parent_of(struct arena *a, uint64_t id, struct os_ancestor *out) {
    HANDLE process = OpenProcess(PROCESS_QUERY_LIMITED_INFORMATION, FALSE, (DWORD)id);
    if (!process)
        return false;
    HANDLE parent = win32_open_parent(process, READ_ACCESS);
    CloseHandle(process);
    if (!parent)
        return false;
    struct parameters parameters;
    *out = (struct os_ancestor){.id = GetProcessId(parent)};
    if (read_parameters(parent, &parameters)) {
        out->argv = windows_split_command_line(a, read_text(a, parent, &parameters.command_line));
        out->cwd = path_normalize(a, read_text(a, parent, &parameters.cwd));
    }
    /* The line has the program as it was typed, which may be without its folder or suffix. */
    if (out->argv.count)
        out->argv.items[0] = path_normalize(a, read_text(a, parent, &parameters.program));
    CloseHandle(parent);
    return out->argv.count > 0;
}

static struct strlist read_environment(struct arena *a, HANDLE process) {
    struct strlist entries = {0};
    struct parameters parameters;
    MEMORY_BASIC_INFORMATION region;
    if (!read_parameters(process, &parameters) ||
        !VirtualQueryEx(process, parameters.environment, &region, sizeof region))
        return entries;
    size_t size =
        region.RegionSize - (size_t)(parameters.environment - (const char *)region.BaseAddress);
    size = size < LARGEST_ENVIRONMENT ? size : LARGEST_ENVIRONMENT;
    wchar_t *block = arena_alloc(a, size + 2 * sizeof *block);
    if (ReadProcessMemory(process, parameters.environment, block, size, NULL))
        for (; *block; block += wcslen(block) + 1)
            strlist_add(a, &entries, win32_narrow(a, block));
    return entries;
}

const char *os_ancestor_variable(struct arena *a, const struct os_ancestor *process,
                                 const char *name) {
    HANDLE handle = OpenProcess(READ_ACCESS | PROCESS_QUERY_INFORMATION, FALSE, (DWORD)process->id);
    if (!handle)
        return NULL;
    struct arena scratch = {0};
    struct strlist entries = read_environment(&scratch, handle);
    const char *value = str_dup(a, shared_variable(&entries, name));
    arena_free(&scratch);
    CloseHandle(handle);
    return value;
}
