#include "base/os/win32.h"

#include "base/path.h"
#include "base/windows_words.h"

#include <inttypes.h>
#include <string.h>
#include <wchar.h>
#include <winioctl.h>

/* Open files: reading, writing, locks and mappings. */

#define LARGEST_TRANSFER ((size_t)1 << 26)
#define END_OF_FILE UINT64_MAX
/* A locked range cannot be read by others, so the lock is on a byte that no file reaches. */
#define LOCKED_BYTE ((uint64_t)1 << 62)

static HANDLE handle_of(const struct os_file *file) {
    return (HANDLE)file->handle;
}

static OVERLAPPED at_offset(uint64_t offset) {
    OVERLAPPED place = {0};
    place.Offset = (DWORD)offset;
    place.OffsetHigh = (DWORD)(offset >> 32);
    return place;
}

static HANDLE create_file(const char *path, DWORD access, DWORD creation, DWORD flags) {
    struct arena scratch = {0};
    HANDLE handle = INVALID_HANDLE_VALUE;
    if (creation == OPEN_EXISTING || win32_may_create(&scratch, path))
        handle = CreateFileW(win32_path(&scratch, path), access, WIN32_SHARE_ALL, NULL, creation,
                             flags, NULL);
    DWORD code = GetLastError();
    arena_free(&scratch);
    SetLastError(code);
    return handle == INVALID_HANDLE_VALUE ? NULL : handle;
}

HANDLE win32_open(const char *path, DWORD access, DWORD flags) {
    return create_file(path, access, OPEN_EXISTING, flags | FILE_FLAG_BACKUP_SEMANTICS);
}

struct error *os_open(struct arena *a, const char *path, enum os_open_mode mode,
                      struct os_file *out) {
    static const struct {
        DWORD access, creation, flags;
    } modes[] = {
        [OS_READ] = {GENERIC_READ, OPEN_EXISTING, 0},
        [OS_CREATE_NEW] = {GENERIC_READ | GENERIC_WRITE, CREATE_NEW, FILE_FLAG_OPEN_REPARSE_POINT},
        [OS_UPDATE] = {GENERIC_READ | GENERIC_WRITE, OPEN_ALWAYS, 0},
        [OS_APPEND] = {GENERIC_READ | FILE_APPEND_DATA, OPEN_ALWAYS, 0},
    };
    HANDLE handle = create_file(path, modes[mode].access, modes[mode].creation, modes[mode].flags);
    *out = (struct os_file){handle != NULL, (intptr_t)handle, path,
                            mode == OS_APPEND ? END_OF_FILE : 0};
    if (handle)
        return NULL;
    const char *action = mode == OS_READ ? "read" : "write";
    struct error *err = win32_error(a, action, path);
    return os_stat(path).kind == OS_DIR
               ? error_new(a, "cannot %s `%s`: is a directory", action, path)
               : err;
}

static DWORD transfer_size(size_t left) {
    return (DWORD)(left < LARGEST_TRANSFER ? left : LARGEST_TRANSFER);
}

static struct error *read_some(struct arena *a, const struct os_file *file, uint64_t offset,
                               char *buffer, size_t size, size_t *got) {
    for (*got = 0; *got < size;) {
        OVERLAPPED place = at_offset(offset + *got);
        DWORD count = 0;
        if (!ReadFile(handle_of(file), buffer + *got, transfer_size(size - *got), &count, &place) &&
            GetLastError() != ERROR_HANDLE_EOF && GetLastError() != ERROR_BROKEN_PIPE)
            return win32_error(a, "read", file->path);
        if (!count)
            break;
        *got += count;
    }
    return NULL;
}

struct error *os_read(struct arena *a, struct os_file *file, void *buffer, size_t size,
                      size_t *got) {
    TRY(read_some(a, file, file->position, buffer, size, got));
    file->position += *got;
    return NULL;
}

struct error *os_read_at(struct arena *a, const struct os_file *file, uint64_t offset, void *buffer,
                         size_t size) {
    size_t got = 0;
    if (offset <= INT64_MAX)
        TRY(read_some(a, file, offset, buffer, size, &got));
    return got < size ? error_new(a, "cannot read `%s`: the file ends too soon", file->path) : NULL;
}

struct error *os_write_at(struct arena *a, const struct os_file *file, uint64_t offset,
                          const void *data, size_t size) {
    for (size_t done = 0; done < size;) {
        OVERLAPPED place = at_offset(offset == END_OF_FILE ? offset : offset + done);
        DWORD count = 0;
        if (!WriteFile(handle_of(file), (const char *)data + done, transfer_size(size - done),
                       &count, &place))
            return win32_error(a, "write", file->path);
        done += count;
    }
    return NULL;
}

struct error *os_write(struct arena *a, struct os_file *file, const void *data, size_t size) {
    TRY(os_write_at(a, file, file->position, data, size));
    if (file->position != END_OF_FILE)
        file->position += size;
    return NULL;
}

struct error *os_truncate(struct arena *a, struct os_file *file, uint64_t size) {
    FILE_END_OF_FILE_INFO end;
    end.EndOfFile.QuadPart = (LONGLONG)size;
    return SetFileInformationByHandle(handle_of(file), FileEndOfFileInfo, &end, sizeof end)
               ? NULL
               : win32_error(a, "write", file->path);
}

uint64_t os_file_size(const struct os_file *file) {
    LARGE_INTEGER size;
    return GetFileSizeEx(handle_of(file), &size) ? (uint64_t)size.QuadPart : 0;
}

void os_reserve(const struct os_file *file, uint64_t offset, uint64_t size) {
    (void)file, (void)offset, (void)size;
}

void os_start_flush(const struct os_file *file, uint64_t offset, uint64_t size) {
    (void)file, (void)offset, (void)size;
}

struct error *os_flush(struct arena *a, struct os_file *file) {
    /* Some file systems cannot flush. */
    if (FlushFileBuffers(handle_of(file)) || GetLastError() == ERROR_INVALID_FUNCTION ||
        GetLastError() == ERROR_NOT_SUPPORTED)
        return NULL;
    return win32_error(a, "write", file->path);
}

/* Flushing takes the right to write, which a file that is read-only or loaded does not give. */
struct error *os_flush_path(struct arena *a, const char *path) {
    struct os_file file = {0};
    if (os_stat(path).kind != OS_FILE || failed(os_open(a, path, OS_UPDATE, &file)))
        return NULL;
    struct error *err = os_flush(a, &file);
    os_close(&file);
    return err;
}

struct error *os_close_checked(struct arena *a, struct os_file *file) {
    bool has_failed = file->is_open && !CloseHandle(handle_of(file));
    file->is_open = false;
    return has_failed ? win32_error(a, "write", file->path) : NULL;
}

void os_close(struct os_file *file) {
    if (file->is_open)
        CloseHandle(handle_of(file));
    file->is_open = false;
}

static bool lock(struct os_file *file, DWORD flags) {
    OVERLAPPED place = at_offset(LOCKED_BYTE);
    return LockFileEx(handle_of(file), flags, 0, 1, 0, &place);
}

struct error *os_lock(struct arena *a, struct os_file *file) {
    return lock(file, LOCKFILE_EXCLUSIVE_LOCK) ? NULL : win32_error(a, "lock", file->path);
}

struct error *os_lock_shared(struct arena *a, struct os_file *file) {
    return lock(file, 0) ? NULL : win32_error(a, "lock", file->path);
}

bool os_try_lock(struct os_file *file) {
    return lock(file, LOCKFILE_EXCLUSIVE_LOCK | LOCKFILE_FAIL_IMMEDIATELY);
}

struct error *os_map(struct arena *a, const char *path, struct os_mapping *out) {
    struct os_file file;
    *out = (struct os_mapping){(const unsigned char *)"", 0};
    TRY(os_open(a, path, OS_READ, &file));
    size_t size = (size_t)os_file_size(&file);
    HANDLE section =
        size ? CreateFileMappingW(handle_of(&file), NULL, PAGE_READONLY, 0, 0, NULL) : NULL;
    const void *data = section ? MapViewOfFile(section, FILE_MAP_READ, 0, 0, size) : NULL;
    struct error *err = size && !data ? win32_error(a, "read", path) : NULL;
    if (data)
        *out = (struct os_mapping){data, size};
    if (section)
        CloseHandle(section);
    os_close(&file);
    return err;
}

void os_unmap(struct os_mapping *mapping) {
    if (mapping->size)
        UnmapViewOfFile(mapping->data);
    *mapping = (struct os_mapping){0};
}

/* Names in folders: what they stand for, and listing, renaming and removing them. */

/* Since Windows 10 1607, and only on NTFS, a name can go at once although its file is open. Not
 * every SDK's headers have these. */
#define DISPOSITION_INFO_EX ((FILE_INFO_BY_HANDLE_CLASS)21)
#define RENAME_INFO_EX ((FILE_INFO_BY_HANDLE_CLASS)22)
enum { DO_IT = 1, AS_POSIX_DOES = 2 };

#define SET_ASIDE_PREFIX ".warpwheel-replaced-"
/* Virus scanners and indexers hold a new file for a moment. The pauses add up to 2.5 s. */
#define FIRST_PAUSE_SECONDS 0.005
enum { ATTEMPTS = 10, ATTEMPTS_BEFORE_SETTING_ASIDE = 3 };

static int64_t nanoseconds(LARGE_INTEGER time) {
    return win32_nanoseconds((uint64_t)time.QuadPart);
}

/* Other reparse points, such as a cloud's placeholders, are files and folders like any. */
static bool is_link(HANDLE handle, DWORD attributes) {
    FILE_ATTRIBUTE_TAG_INFO tag;
    return (attributes & FILE_ATTRIBUTE_REPARSE_POINT) &&
           (!GetFileInformationByHandleEx(handle, FileAttributeTagInfo, &tag, sizeof tag) ||
            IsReparseTagNameSurrogate(tag.ReparseTag));
}

static bool has_program_suffix(const char *path) {
    const char *suffix = path_extension(path);
    return str_eq_nocase(suffix, ".exe") || str_eq_nocase(suffix, ".com") ||
           str_eq_nocase(suffix, ".bat") || str_eq_nocase(suffix, ".cmd");
}

static struct os_stat describe(HANDLE handle, const char *path, bool follows) {
    BY_HANDLE_FILE_INFORMATION info;
    FILE_BASIC_INFO times;
    if (GetFileType(handle) != FILE_TYPE_DISK || !GetFileInformationByHandle(handle, &info) ||
        !GetFileInformationByHandleEx(handle, FileBasicInfo, &times, sizeof times))
        return (struct os_stat){OS_OTHER};
    bool is_dir = (info.dwFileAttributes & FILE_ATTRIBUTE_DIRECTORY) != 0;
    return (struct os_stat){
        .kind = !follows && is_link(handle, info.dwFileAttributes) ? OS_LINK
                : is_dir                                           ? OS_DIR
                                                                   : OS_FILE,
        .size = (uint64_t)info.nFileSizeHigh << 32 | info.nFileSizeLow,
        .device = info.dwVolumeSerialNumber,
        .inode = (uint64_t)info.nFileIndexHigh << 32 | info.nFileIndexLow,
        .modified_ns = nanoseconds(times.LastWriteTime),
        /* FAT keeps no time of change. */
        .changed_ns =
            nanoseconds(times.ChangeTime.QuadPart ? times.ChangeTime : times.LastWriteTime),
        .executable = is_dir || has_program_suffix(path),
    };
}

static struct os_stat stat_of(const char *path, bool follows) {
    HANDLE handle =
        win32_open(path, FILE_READ_ATTRIBUTES, follows ? 0 : FILE_FLAG_OPEN_REPARSE_POINT);
    /* The alias of a Store program, such as its Python, can be started but not opened. */
    if (!handle && GetLastError() == ERROR_CANT_ACCESS_FILE)
        handle = win32_open(path, FILE_READ_ATTRIBUTES, FILE_FLAG_OPEN_REPARSE_POINT);
    if (!handle)
        return (struct os_stat){OS_ABSENT};
    struct os_stat stat = describe(handle, path, follows);
    CloseHandle(handle);
    return stat;
}

struct os_stat os_stat(const char *path) {
    return stat_of(path, true);
}

struct os_stat os_stat_link(const char *path) {
    return stat_of(path, false);
}

struct error *os_list_dir(struct arena *a, const char *path, struct strlist *names) {
    WIN32_FIND_DATAW entry;
    struct strlist found = {0};
    HANDLE search = FindFirstFileExW(win32_path(a, path_join(a, path, "*")), FindExInfoBasic,
                                     &entry, FindExSearchNameMatch, NULL, 0);
    if (search == INVALID_HANDLE_VALUE) {
        /* An empty drive has not even `.`. */
        bool is_empty = GetLastError() == ERROR_FILE_NOT_FOUND;
        struct error *err = win32_error(a, "list", path);
        return is_empty && os_stat(path).kind == OS_DIR ? NULL : err;
    }
    do {
        if (wcscmp(entry.cFileName, L".") != 0 && wcscmp(entry.cFileName, L"..") != 0)
            strlist_add(a, &found, win32_narrow(a, entry.cFileName));
    } while (FindNextFileW(search, &entry));
    struct error *err = GetLastError() == ERROR_NO_MORE_FILES ? NULL : win32_error(a, "list", path);
    FindClose(search);
    strlist_sort(&found);
    strlist_extend(a, names, &found);
    return err;
}

struct error *os_make_dir(struct arena *a, const char *path) {
    if (win32_may_create(a, path) && CreateDirectoryW(win32_path(a, path), NULL))
        return NULL;
    struct error *err = win32_error(a, "create the folder", path);
    return os_stat(path).kind == OS_DIR ? NULL : err;
}

static bool is_held(DWORD code) {
    return code == ERROR_ACCESS_DENIED || code == ERROR_SHARING_VIOLATION ||
           code == ERROR_LOCK_VIOLATION || code == ERROR_USER_MAPPED_FILE;
}

static void pause_after(unsigned attempt) {
    os_sleep(FIRST_PAUSE_SECONDS * (1u << attempt));
}

/* git, for one, marks its files read-only, which here forbids removing them too. */
static bool make_writable(const wchar_t *path) {
    DWORD attributes = GetFileAttributesW(path);
    return attributes != INVALID_FILE_ATTRIBUTES && (attributes & FILE_ATTRIBUTE_READONLY) &&
           SetFileAttributesW(path, attributes & ~(DWORD)FILE_ATTRIBUTE_READONLY);
}

static DWORD try_remove(const char *path) {
    HANDLE handle = win32_open(path, DELETE, FILE_FLAG_OPEN_REPARSE_POINT);
    if (!handle)
        return GetLastError();
    DWORD at_once = DO_IT | AS_POSIX_DOES;
    FILE_DISPOSITION_INFO when_closed = {TRUE};
    bool removed =
        SetFileInformationByHandle(handle, DISPOSITION_INFO_EX, &at_once, sizeof at_once) ||
        SetFileInformationByHandle(handle, FileDispositionInfo, &when_closed, sizeof when_closed);
    DWORD code = removed ? ERROR_SUCCESS : GetLastError();
    CloseHandle(handle);
    return code;
}

bool os_remove(const char *path) {
    struct arena scratch = {0};
    DWORD code = try_remove(path);
    if (code == ERROR_ACCESS_DENIED && make_writable(win32_path(&scratch, path)))
        code = try_remove(path);
    for (unsigned attempt = 0; code == ERROR_SHARING_VIOLATION && attempt < ATTEMPTS / 2;
         attempt++) {
        pause_after(attempt);
        code = try_remove(path);
    }
    arena_free(&scratch);
    return code == ERROR_SUCCESS;
}

static bool rename_over_open_file(struct arena *a, const char *from, const wchar_t *to) {
    struct rename_request {
        DWORD flags;
        HANDLE root;
        DWORD name_bytes;
        wchar_t name[];
    };
    size_t name_bytes = wcslen(to) * sizeof *to;
    size_t size = sizeof(struct rename_request) + name_bytes + sizeof *to;
    struct rename_request *request = arena_alloc(a, size);
    request->flags = DO_IT | AS_POSIX_DOES;
    request->name_bytes = (DWORD)name_bytes;
    memcpy(request->name, to, name_bytes);
    HANDLE handle = win32_open(from, DELETE, FILE_FLAG_OPEN_REPARSE_POINT);
    bool renamed =
        handle && SetFileInformationByHandle(handle, RENAME_INFO_EX, request, (DWORD)size);
    if (handle)
        CloseHandle(handle);
    return renamed;
}

static void sweep_set_aside(struct arena *a, const char *dir) {
    struct strlist names = {0};
    (void)os_list_dir(a, dir, &names);
    for (size_t i = 0; i < names.count; i++)
        if (str_starts(names.items[i], SET_ASIDE_PREFIX))
            try_remove(path_join(a, dir, names.items[i]));
}

/* A running program or a loaded module cannot be removed, but can be moved within its drive. A
 * later replacement removes the moved file. */
static bool rename_by_setting_aside(struct arena *a, const char *from, const char *to) {
    const char *dirs[] = {os_temp_dir(), path_dir(a, to)};
    const char *name = str_printf(a, SET_ASIDE_PREFIX "%016" PRIx64, os_random());
    for (size_t i = 0; i < ARRAY_LEN(dirs); i++) {
        const wchar_t *aside = win32_path(a, path_join(a, dirs[i], name));
        if (!MoveFileExW(win32_path(a, to), aside, 0))
            continue;
        if (!MoveFileExW(win32_path(a, from), win32_path(a, to), 0)) {
            MoveFileExW(aside, win32_path(a, to), 0);
            return false;
        }
        sweep_set_aside(a, dirs[i]);
        return true;
    }
    return false;
}

/* A folder may take the place of an empty one, and of nothing else. */
static struct error *clear_folder(struct arena *a, const char *from, const char *to) {
    if (os_stat_link(from).kind != OS_DIR)
        return error_new(a, "cannot write `%s`: is a directory", to);
    return os_remove(to) ? NULL : error_new(a, "cannot write `%s`: directory not empty", to);
}

struct error *os_rename(struct arena *a, const char *from, const char *to) {
    if (!win32_may_create(a, to))
        return win32_error(a, "write", to);
    const wchar_t *wide_from = win32_path(a, from), *wide_to = win32_path(a, to);
    for (unsigned attempt = 0; !MoveFileExW(wide_from, wide_to, MOVEFILE_REPLACE_EXISTING);
         attempt++) {
        DWORD code = GetLastError();
        if (!is_held(code) || attempt == ATTEMPTS - 1)
            return error_hint(a, win32_error(a, "write", to), "%s",
                              is_held(code) ? "close any program that has it open, then try again"
                                            : "check that its folder exists, on the same drive");
        enum os_kind kind = os_stat_link(to).kind;
        if (kind == OS_DIR)
            TRY(clear_folder(a, from, to));
        else if (kind != OS_ABSENT && !make_writable(wide_to) &&
                 (rename_over_open_file(a, from, wide_to) ||
                  (attempt >= ATTEMPTS_BEFORE_SETTING_ASIDE &&
                   rename_by_setting_aside(a, from, to))))
            return NULL;
        pause_after(attempt);
    }
    return NULL;
}

/* NULL if the path is absent, or lies on a RAM disk that cannot give final paths. */
static char *final_path(struct arena *a, const char *path) {
    HANDLE handle = win32_open(path, FILE_READ_ATTRIBUTES, 0);
    DWORD count = handle ? GetFinalPathNameByHandleW(handle, NULL, 0, VOLUME_NAME_DOS) : 0;
    wchar_t *real = arena_array(a, (size_t)count + 1, sizeof *real);
    bool is_known = count && GetFinalPathNameByHandleW(handle, real, count + 1, VOLUME_NAME_DOS);
    if (handle)
        CloseHandle(handle);
    return is_known ? path_normalize(a, win32_narrow(a, real)) : NULL;
}

/* The system also sees through a drive that is mapped to a share or made by `subst`. But cmd.exe
 * cannot work in a share, and the point of `subst` is a short path. */
static char *keep_drive(struct arena *a, const char *given, char *real) {
    if (given[1] != ':' || !strncmp(given, real, strlen("C:")))
        return real;
    const char *drive = str_slice(a, given, strlen("C:/")), *target = final_path(a, drive);
    const char *below = target ? path_below(real, target) : NULL;
    return below ? path_normalize(a, path_join(a, drive, below)) : real;
}

char *os_real_path(struct arena *a, const char *path) {
    char *given = os_absolute_path(a, path), *real = final_path(a, path);
    if (real)
        return keep_drive(a, given, real);
    return os_stat(path).kind == OS_ABSENT ? NULL : given;
}

/* A file's name alone says whether it is a program. */
struct error *os_make_executable(struct arena *a, const char *path) {
    return os_stat(path).kind == OS_ABSENT ? win32_error(a, "change the mode of", path) : NULL;
}

bool os_set_modified(const char *path, int64_t time_ns) {
    uint64_t ticks = (uint64_t)(time_ns / 100 + WIN32_TICKS_BEFORE_1970);
    FILETIME time = {(DWORD)ticks, (DWORD)(ticks >> 32)};
    HANDLE handle = win32_open(path, FILE_WRITE_ATTRIBUTES, 0);
    bool is_set = handle && SetFileTime(handle, NULL, &time, &time);
    if (handle)
        CloseHandle(handle);
    return is_set;
}

/* Links. Only administrators and Developer Mode may make symbolic links. Anyone may make a
 * junction to a folder or a hard link to a file, so those are made instead. */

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
    /* Wine reports success and makes no link, so the link is looked for afterwards. */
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
