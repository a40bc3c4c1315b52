#include "base/os/win32.h"

#include "base/os/shared.h"
#include "base/path.h"
#include "base/windows_words.h"

#include <bcrypt.h>
#include <fcntl.h>
#include <io.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <wchar.h>

/* What the system gave as UTF-16, kept as UTF-8 for as long as the program runs. */
static struct {
    struct arena arena;
    struct strlist variables;
    const char *temp_dir;
} process;

static UINT inherited_code_page;

void win32_restore_console(void) {
    if (inherited_code_page)
        SetConsoleOutputCP(inherited_code_page);
}

struct strlist os_start(struct arena *a, int argc, char **argv) {
    (void)argc, (void)argv; /* they are in a code page that cannot hold every name */
    _setmode(_fileno(stdout), _O_BINARY);
    _setmode(_fileno(stderr), _O_BINARY);
    /* Children inherit this: a missing DLL must fail the build, not wait in a dialog. */
    SetErrorMode(SEM_FAILCRITICALERRORS | SEM_NOGPFAULTERRORBOX);
    UINT code_page = GetConsoleOutputCP();
    if (code_page && code_page != CP_UTF8 && SetConsoleOutputCP(CP_UTF8)) {
        inherited_code_page = code_page;
        atexit(win32_restore_console);
    }
    os_handle_interrupts();
    return windows_split_command_line(a, win32_narrow(a, GetCommandLineW()));
}

const char *os_name(void) {
    return "windows";
}

static BOOL CALLBACK load_process(INIT_ONCE *once, void *parameter, void **context) {
    (void)once, (void)parameter, (void)context;
    struct arena *a = &process.arena;
    wchar_t *block = GetEnvironmentStringsW();
    /* The entries that start with `=` are cmd.exe's notes of each drive's current folder. */
    for (const wchar_t *entry = block; entry && *entry; entry += wcslen(entry) + 1)
        if (*entry != L'=' && wcschr(entry, L'='))
            strlist_add(a, &process.variables, win32_narrow(a, entry));
    FreeEnvironmentStringsW(block);

    /* `TEMP` is often spelled with short names, which other programs would report expanded. */
    wchar_t temp[MAX_PATH + 2] = L"";
    GetTempPathW((DWORD)ARRAY_LEN(temp), temp);
    process.temp_dir = os_real_path(a, win32_narrow(a, temp));
    if (!process.temp_dir)
        process.temp_dir = os_cwd(a);
    return TRUE;
}

static void load_process_once(void) {
    static INIT_ONCE once = INIT_ONCE_STATIC_INIT;
    InitOnceExecuteOnce(&once, load_process, NULL, NULL);
}

const char *os_env(const char *name) {
    load_process_once();
    return shared_variable(&process.variables, name);
}

void os_set_env(const char *name, const char *value) {
    struct arena *a = &process.arena;
    struct strlist change = {0};
    strlist_add(a, &change, value ? str_printf(a, "%s=%s", name, value) : name);
    process.variables = shared_environment_with(a, &change);
}

struct strlist os_environment(struct arena *a) {
    load_process_once();
    struct strlist entries = {0};
    for (size_t i = 0; i < process.variables.count; i++) {
        const char *entry = process.variables.items[i], *value = strchr(entry, '=');
        strlist_addf(a, &entries, "%s%s",
                     str_upper(a, str_slice(a, entry, (size_t)(value - entry))), value);
    }
    return entries;
}

struct error *os_set_cwd(struct arena *a, const char *path) {
    return SetCurrentDirectoryW(win32_plain_path(a, path)) ? NULL : win32_error(a, "enter", path);
}

char *os_cwd(struct arena *a) {
    return os_absolute_path(a, ".");
}

char *os_own_path(struct arena *a) {
    enum { LONGEST_PATH = 32768 };
    wchar_t path[LONGEST_PATH];
    char *real = GetModuleFileNameW(NULL, path, LONGEST_PATH)
                     ? os_real_path(a, win32_narrow(a, path))
                     : NULL;
    return real ? real : str_dup(a, "warpwheel.exe");
}

const char *os_temp_dir(void) {
    const char *dir = os_env("TMPDIR");
    return dir && os_stat(dir).kind == OS_DIR ? dir : process.temp_dir;
}

/* Not the roaming folder: toolkits are too large to follow a user between machines. */
char *os_user_data_dir(struct arena *a) {
    const char *local = os_env("LOCALAPPDATA"), *profile = os_env("USERPROFILE");
    if (local)
        return path_from_native(a, local);
    return profile ? path_join(a, profile, "AppData/Local") : path_from_native(a, os_temp_dir());
}

char *os_user_cache_dir(struct arena *a) {
    return path_join(a, os_user_data_dir(a), "cache");
}

unsigned os_cpu_count(void) {
    DWORD_PTR allowed = 0, present = 0;
    unsigned count = 0;
    /* A mask covers one group of 64 cores, so it counts only when it leaves some out. */
    if (GetProcessAffinityMask(GetCurrentProcess(), &allowed, &present) && allowed != present)
        for (; allowed; allowed &= allowed - 1)
            count++;
    if (!count)
        count = GetActiveProcessorCount(ALL_PROCESSOR_GROUPS);
    return count ? count : 1;
}

double os_seconds(void) {
    LARGE_INTEGER now, frequency;
    QueryPerformanceCounter(&now);
    QueryPerformanceFrequency(&frequency);
    return (double)now.QuadPart / (double)frequency.QuadPart;
}

int64_t os_now_ns(void) {
    FILETIME now;
    GetSystemTimePreciseAsFileTime(&now);
    return win32_nanoseconds(win32_ticks(now));
}

void os_sleep(double seconds) {
    Sleep((DWORD)(seconds * 1000 + 0.999));
}

uint64_t os_random(void) {
    static LONG calls;
    uint64_t value;
    if (BCRYPT_SUCCESS(BCryptGenRandom(NULL, (unsigned char *)&value, sizeof value,
                                       BCRYPT_USE_SYSTEM_PREFERRED_RNG)))
        return value;
    return ((uint64_t)os_now_ns() + (uint64_t)InterlockedIncrement(&calls)) ^ os_process_id() << 40;
}

unsigned os_terminal_width(enum os_stream stream) {
    HANDLE console = GetStdHandle(stream == OS_STDOUT ? STD_OUTPUT_HANDLE : STD_ERROR_HANDLE);
    CONSOLE_SCREEN_BUFFER_INFO screen;
    DWORD mode = 0;
    if (!GetConsoleMode(console, &mode) || str_eq(os_env("TERM"), "dumb"))
        return 0;
    /* Without this a console prints the escapes for colour instead of obeying them. */
    if (!(mode & ENABLE_VIRTUAL_TERMINAL_PROCESSING) &&
        !SetConsoleMode(console, mode | ENABLE_VIRTUAL_TERMINAL_PROCESSING))
        return 0;
    return GetConsoleScreenBufferInfo(console, &screen)
               ? (unsigned)(screen.srWindow.Right - screen.srWindow.Left + 1)
               : 80;
}
