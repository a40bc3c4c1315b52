/* Only administrators and Developer Mode may make symbolic links. Anyone may make a junction to a
 * folder or a hard link to a file, so those stand in. */
#include "base/os/win32.h"

#include "base/path.h"
#include "base/windows_words.h"

#include <string.h>
#include <wchar.h>
#include <winioctl.h>

enum { ALLOW_UNPRIVILEGED = 2, LARGEST_POINT = 16 * 1024 };

/* The driver kit's REPARSE_DATA_BUFFER. A symbolic link has a field of flags before its names. */
struct reparse_point {
    ULONG tag;
    USHORT data_bytes, reserved;
    USHORT target_offset, target_bytes, shown_offset, shown_bytes;
    unsigned char names[LARGEST_POINT - 16];
};
#define HEADER_BYTES offsetof(struct reparse_point, target_offset)

static bool make_junction(struct arena *a, const char *target, const char *path) {
    const char *shown = path_to_native(a, os_absolute_path(a, target));
    const wchar_t *wide = win32_wide(a, shown);
    const wchar_t *inner = win32_wide(a, str_printf(a, "\\??\\%s", shown));
    size_t target_bytes = wcslen(inner) * sizeof *inner, shown_bytes = wcslen(wide) * sizeof *wide;
    size_t name_bytes = target_bytes + shown_bytes + 2 * sizeof *wide;
    struct reparse_point *point = ARENA_NEW(a, struct reparse_point);
    if (name_bytes > sizeof point->names || !CreateDirectoryW(win32_path(a, path), NULL))
        return false;
    DWORD size = (DWORD)(offsetof(struct reparse_point, names) + name_bytes), unused;
    point->tag = IO_REPARSE_TAG_MOUNT_POINT;
    point->data_bytes = (USHORT)(size - HEADER_BYTES);
    point->target_bytes = (USHORT)target_bytes;
    point->shown_offset = (USHORT)(target_bytes + sizeof *wide);
    point->shown_bytes = (USHORT)shown_bytes;
    memcpy(point->names, inner, target_bytes);
    memcpy(point->names + point->shown_offset, wide, shown_bytes);

    HANDLE handle = win32_open(path, GENERIC_WRITE, FILE_FLAG_OPEN_REPARSE_POINT);
    bool is_made = handle && DeviceIoControl(handle, FSCTL_SET_REPARSE_POINT, point, size, NULL, 0,
                                             &unused, NULL);
    if (handle)
        CloseHandle(handle);
    if (!is_made)
        os_remove(path);
    return is_made;
}

struct error *os_make_link(struct arena *a, const char *target, const char *path) {
    if (!win32_may_create(a, path))
        return win32_error(a, "create the link", path);
    if (os_stat_link(path).kind != OS_ABSENT)
        return error_new(a, "cannot create the link `%s`: file exists", path);
    const char *resolved = path_join(a, path_dir(a, path), target);
    bool is_dir = os_stat(resolved).kind == OS_DIR;
    /* Wine reports success and makes nothing, so only the result counts. */
    CreateSymbolicLinkW(win32_path(a, path), win32_wide(a, path_to_native(a, target)),
                        ALLOW_UNPRIVILEGED | (is_dir ? SYMBOLIC_LINK_FLAG_DIRECTORY : 0));
    if (os_stat_link(path).kind != OS_ABSENT ||
        (is_dir ? make_junction(a, resolved, path)
                : CreateHardLinkW(win32_path(a, path), win32_path(a, resolved), NULL)))
        return NULL;
    return error_hint(a, error_new(a, "cannot create the link `%s` to `%s`", path, target),
                      "turn on Developer Mode, which lets programs make symbolic links");
}

char *os_read_link(struct arena *a, const char *path) {
    struct reparse_point point;
    DWORD size = 0;
    HANDLE handle = win32_open(path, FILE_READ_ATTRIBUTES, FILE_FLAG_OPEN_REPARSE_POINT);
    bool is_read = handle && DeviceIoControl(handle, FSCTL_GET_REPARSE_POINT, NULL, 0, &point,
                                             sizeof point, &size, NULL);
    if (handle)
        CloseHandle(handle);
    if (!is_read || size < offsetof(struct reparse_point, names) ||
        (point.tag != IO_REPARSE_TAG_SYMLINK && point.tag != IO_REPARSE_TAG_MOUNT_POINT))
        return NULL;
    size_t start = point.target_offset + (point.tag == IO_REPARSE_TAG_SYMLINK ? sizeof(ULONG) : 0);
    if (start + point.target_bytes > size - offsetof(struct reparse_point, names))
        return NULL;
    char *target = windows_text_from_utf16(a, point.names + start, point.target_bytes);
    /* The kernel's `\??\` is the `\\?\` of programs. */
    if (str_starts(target, "\\??\\"))
        target[1] = '\\';
    return path_from_native(a, target);
}
