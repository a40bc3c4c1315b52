/* From our UTF-8 and `/` to what the system takes, and back. */
#include "base/os/win32.h"

#include "base/path.h"
#include "base/windows_words.h"

#include <ctype.h>
#include <string.h>
#include <wchar.h>

wchar_t *win32_wide(struct arena *a, const char *text) {
    int count = MultiByteToWideChar(CP_UTF8, 0, text, -1, NULL, 0);
    wchar_t *wide = arena_array(a, (size_t)count + 1, sizeof *wide);
    MultiByteToWideChar(CP_UTF8, 0, text, -1, wide, count);
    return wide;
}

char *win32_narrow(struct arena *a, const wchar_t *text) {
    return windows_text_from_utf16(a, text, wcslen(text) * sizeof *text);
}

/* The commonest errors are worded as on the other systems, so that messages read alike everywhere.
 */
static const char *reason_for(struct arena *a, DWORD code) {
    switch (code) {
    case ERROR_FILE_NOT_FOUND:
    case ERROR_PATH_NOT_FOUND:
        return "no such file or directory";
    case ERROR_ACCESS_DENIED:
        return "permission denied";
    case ERROR_FILE_EXISTS:
    case ERROR_ALREADY_EXISTS:
        return "file exists";
    case ERROR_DIRECTORY:
        return "not a directory";
    case ERROR_INVALID_NAME:
        return "Windows does not allow that name";
    case ERROR_SHARING_VIOLATION:
        return "another program is using it";
    case ERROR_BAD_EXE_FORMAT:
        return "it is not a Windows program";
    }
    wchar_t text[512];
    DWORD flags =
        FORMAT_MESSAGE_FROM_SYSTEM | FORMAT_MESSAGE_IGNORE_INSERTS | FORMAT_MESSAGE_MAX_WIDTH_MASK;
    if (!FormatMessageW(flags, NULL, code, 0, text, (DWORD)ARRAY_LEN(text), NULL))
        return str_printf(a, "Windows error %lu", code);
    char *reason = str_trim(a, win32_narrow(a, text));
    reason[0] = (char)tolower((unsigned char)reason[0]);
    return str_slice(a, reason, strlen(reason) - str_ends(reason, "."));
}

struct error *win32_error(struct arena *a, const char *action, const char *path) {
    DWORD code = GetLastError();
    struct error *err = error_new(a, "cannot %s `%s`: %s", action, path, reason_for(a, code));
    if (code == ERROR_DISK_FULL || code == ERROR_HANDLE_DISK_FULL)
        return error_hint(a, err, "the disk is full: free some space there, then try again");
    if (code == ERROR_SHARING_VIOLATION)
        return error_hint(a, err, "close the program that has it open, then try again");
    return err;
}

static wchar_t *ask_full_path(struct arena *a, const wchar_t *path) {
    DWORD count = GetFullPathNameW(path, 0, NULL, NULL);
    wchar_t *full = arena_array(a, (size_t)count + 1, sizeof *full);
    GetFullPathNameW(path, count, full, NULL);
    return full;
}

/* The system is asked only for the start: it would also drop dots and spaces from the names. */
char *os_absolute_path(struct arena *a, const char *path) {
    path = path_from_native(a, path);
    size_t root = path_root_size(path);
    if (root > 1)
        return path_normalize(a, path);
    size_t start = isalpha((unsigned char)path[0]) && path[1] == ':' ? 2 : root;
    const wchar_t *base = ask_full_path(a, win32_wide(a, start ? str_slice(a, path, start) : "."));
    const char *dir = path_from_native(a, win32_narrow(a, base));
    return path_normalize(a, path_join(a, dir, path + start + strspn(path + start, "/")));
}

wchar_t *win32_path(struct arena *a, const char *path) {
    if (!*path)
        return win32_wide(a, "");
    if (str_eq(path, os_null_device()))
        return win32_wide(a, "\\\\.\\NUL");
    const char *full = path_to_native(a, os_absolute_path(a, path));
    if (!str_starts(full, "\\\\"))
        return win32_wide(a, str_printf(a, "\\\\?\\%s", full));
    bool is_device = (full[2] == '.' || full[2] == '?') && full[3] == '\\';
    return win32_wide(a, is_device ? full : str_printf(a, "\\\\?\\UNC%s", full + 1));
}

wchar_t *win32_plain_path(struct arena *a, const char *path) {
    const char *full = os_absolute_path(a, path);
    const wchar_t *marked = win32_path(a, full);
    DWORD count = wcslen(marked) < MAX_PATH ? 0 : GetShortPathNameW(marked, NULL, 0);
    wchar_t *brief = arena_array(a, (size_t)count + 1, sizeof *brief);
    if (count && GetShortPathNameW(marked, brief, count))
        full = path_from_native(a, win32_narrow(a, brief));
    return win32_wide(a, path_to_native(a, full));
}

static bool names_device(struct arena *a, const char *name) {
    static const char *const devices[] = {"con", "prn", "aux", "nul", "conin$", "conout$", NULL};
    const char *stem = str_lower(a, str_trim(a, str_slice(a, name, strcspn(name, "."))));
    bool is_port = str_starts(stem, "com") || str_starts(stem, "lpt");
    return str_in(stem, devices) || (is_port && stem[3] >= '1' && stem[3] <= '9' && !stem[4]);
}

bool win32_may_create(struct arena *a, const char *path) {
    const char *name = path_base(os_absolute_path(a, path));
    bool is_odd =
        strchr(name, ':') || str_ends(name, ".") || str_ends(name, " ") || names_device(a, name);
    if (!is_odd || str_eq(path, os_null_device()))
        return true;
    SetLastError(ERROR_INVALID_NAME);
    return false;
}
