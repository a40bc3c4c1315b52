/* Open files: reading, writing, locks and mappings. */
#include "base/os/win32.h"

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

struct error *os_flush(struct arena *a, struct os_file *file) {
    /* Some file systems have no way to do it. */
    if (FlushFileBuffers(handle_of(file)) || GetLastError() == ERROR_INVALID_FUNCTION ||
        GetLastError() == ERROR_NOT_SUPPORTED)
        return NULL;
    return win32_error(a, "write", file->path);
}

/* Flushing takes the right to write, which a file that is read-only or loaded does not give. */
struct error *os_flush_path(struct arena *a, const char *path) {
    struct os_file file = {0};
    if (os_stat(path).kind != OS_FILE || os_open(a, path, OS_UPDATE, &file))
        return NULL;
    struct error *err = os_flush(a, &file);
    os_close(&file);
    return err;
}

struct error *os_close_checked(struct arena *a, struct os_file *file) {
    bool failed = file->is_open && !CloseHandle(handle_of(file));
    file->is_open = false;
    return failed ? win32_error(a, "write", file->path) : NULL;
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
