/* Shared by the Windows files of the OS layer, which include it first. */
#ifndef WARPWHEEL_BASE_OS_WIN32_H
#define WARPWHEEL_BASE_OS_WIN32_H

#undef _WIN32_WINNT
#define _WIN32_WINNT 0x0A00
#define WIN32_LEAN_AND_MEAN
#define NOGDI
#include <windows.h>

#include "base/os/os.h"

#define WIN32_SHARE_ALL (FILE_SHARE_READ | FILE_SHARE_WRITE | FILE_SHARE_DELETE)

/* The system counts ticks of 100 ns since 1601. */
#define WIN32_TICKS_BEFORE_1970 INT64_C(116444736000000000)

static inline uint64_t win32_ticks(FILETIME time) {
    return (uint64_t)time.dwHighDateTime << 32 | time.dwLowDateTime;
}

static inline int64_t win32_nanoseconds(uint64_t ticks) {
    return (int64_t)((ticks - WIN32_TICKS_BEFORE_1970) * 100);
}

/* "cannot ACTION `PATH`: REASON", from `GetLastError`. */
struct error *win32_error(struct arena *a, const char *action, const char *path);

wchar_t *win32_wide(struct arena *a, const char *text);
char *win32_narrow(struct arena *a, const wchar_t *text);
/* Absolute and marked with `\\?\`, which lifts the limit of 260 characters. */
wchar_t *win32_path(struct arena *a, const char *path);
/* Unmarked and as short as it can be: a process's program and folder must be named so. */
wchar_t *win32_plain_path(struct arena *a, const char *path);
/* False, with the last error set, for a name that would mean a device, a stream or another file. */
bool win32_may_create(struct arena *a, const char *path);

/* Opens a file or a folder and lets others do all with it. NULL on failure. */
HANDLE win32_open(const char *path, DWORD access, DWORD flags);

struct win32_launch {
    wchar_t *program, *line, *environment, *cwd;
};

/* Of a process that still runs or is held open; 0 if it cannot be asked. */
uint64_t win32_start_time(HANDLE process);
/* NULL if it is gone. The caller closes it. */
HANDLE win32_open_parent(HANDLE process, DWORD access);

/* A job that an interrupt will end; each must be forgotten before it is closed. */
void win32_watch_job(HANDLE job);
void win32_forget_job(HANDLE job);
void win32_restore_console(void);

#endif
