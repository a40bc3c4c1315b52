#include "base/os/posix.h"

#include "base/path.h"

#include <ctype.h>
#include <dirent.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#if defined(__APPLE__)
#define st_mtim st_mtimespec
#define st_ctim st_ctimespec
#endif

struct error *posix_error(struct arena *a, const char *action, const char *path) {
    int code = errno;
    char *reason = str_dup(a, strerror(code));
    reason[0] = (char)tolower((unsigned char)reason[0]);
    struct error *err = error_new(a, "cannot %s `%s`: %s", action, path, reason);
    if (code == ENOSPC || code == EDQUOT)
        return error_hint(a, err, "the disk is full: free some space there, then try again");
    return err;
}

static int64_t nanoseconds(struct timespec time) {
    return (int64_t)((uint64_t)time.tv_sec * 1000000000u + (uint64_t)time.tv_nsec);
}

static struct os_stat stat_with(int (*query)(const char *, struct stat *), const char *path) {
    struct stat info;
    if (query(path, &info) != 0)
        return (struct os_stat){OS_ABSENT};
    return (struct os_stat){
        .kind = S_ISREG(info.st_mode)   ? OS_FILE
                : S_ISDIR(info.st_mode) ? OS_DIR
                : S_ISLNK(info.st_mode) ? OS_LINK
                                        : OS_OTHER,
        .size = (uint64_t)info.st_size,
        .device = info.st_dev,
        .inode = info.st_ino,
        .modified_ns = nanoseconds(info.st_mtim),
        .changed_ns = nanoseconds(info.st_ctim),
        .executable = (info.st_mode & 0111) != 0,
    };
}

struct os_stat os_stat(const char *path) {
    return stat_with(stat, path);
}

struct os_stat os_stat_link(const char *path) {
    return stat_with(lstat, path);
}

struct error *os_open(struct arena *a, const char *path, enum os_open_mode mode,
                      struct os_file *out) {
    static const int flags[] = {
        [OS_READ] = O_RDONLY,
        [OS_CREATE_NEW] = O_RDWR | O_CREAT | O_EXCL,
        [OS_UPDATE] = O_RDWR | O_CREAT,
        [OS_APPEND] = O_WRONLY | O_CREAT | O_APPEND,
    };
    int fd = open(path, flags[mode] | O_CLOEXEC, 0666);
    *out = (struct os_file){fd >= 0, fd, path};
    return fd < 0 ? posix_error(a, mode == OS_READ ? "read" : "write", path) : NULL;
}

struct error *os_read(struct arena *a, struct os_file *file, void *buffer, size_t size,
                      size_t *got) {
    for (*got = 0; *got < size;) {
        ssize_t count = read((int)file->handle, (char *)buffer + *got, size - *got);
        if (count == 0)
            break;
        if (count < 0 && errno != EINTR)
            return posix_error(a, "read", file->path);
        *got += count > 0 ? (size_t)count : 0;
    }
    return NULL;
}

struct error *os_read_at(struct arena *a, const struct os_file *file, uint64_t offset, void *buffer,
                         size_t size) {
    for (size_t done = 0; done < size;) {
        ssize_t count =
            pread((int)file->handle, (char *)buffer + done, size - done, (off_t)(offset + done));
        if (count == 0)
            return error_new(a, "cannot read `%s`: the file ends too soon", file->path);
        if (count < 0 && errno != EINTR)
            return posix_error(a, "read", file->path);
        done += count > 0 ? (size_t)count : 0;
    }
    return NULL;
}

/* At the file's position when `offset` is NULL. */
static struct error *write_all(struct arena *a, const struct os_file *file, const uint64_t *offset,
                               const char *data, size_t size) {
    int fd = (int)file->handle;
    for (size_t done = 0; done < size;) {
        ssize_t count = offset ? pwrite(fd, data + done, size - done, (off_t)(*offset + done))
                               : write(fd, data + done, size - done);
        if (count < 0 && errno != EINTR)
            return posix_error(a, "write", file->path);
        done += count > 0 ? (size_t)count : 0;
    }
    return NULL;
}

struct error *os_write(struct arena *a, struct os_file *file, const void *data, size_t size) {
    return write_all(a, file, NULL, data, size);
}

struct error *os_write_at(struct arena *a, const struct os_file *file, uint64_t offset,
                          const void *data, size_t size) {
    return write_all(a, file, &offset, data, size);
}

struct error *os_truncate(struct arena *a, struct os_file *file, uint64_t size) {
    return ftruncate((int)file->handle, (off_t)size) ? posix_error(a, "write", file->path) : NULL;
}

uint64_t os_file_size(const struct os_file *file) {
    struct stat info;
    return fstat((int)file->handle, &info) == 0 ? (uint64_t)info.st_size : 0;
}

void os_reserve(const struct os_file *file, uint64_t offset, uint64_t size) {
#if defined(__linux__)
    fallocate((int)file->handle, FALLOC_FL_KEEP_SIZE, (off_t)offset, (off_t)size);
#else
    (void)file, (void)offset, (void)size;
#endif
}

void os_start_flush(const struct os_file *file, uint64_t offset, uint64_t size) {
#if defined(__linux__)
    sync_file_range((int)file->handle, (off_t)offset, (off_t)size, SYNC_FILE_RANGE_WRITE);
#else
    (void)file, (void)offset, (void)size;
#endif
}

struct error *os_flush(struct arena *a, struct os_file *file) {
    while (fsync((int)file->handle) != 0) {
        /* Some file systems cannot flush. */
        if (errno == EINVAL || errno == ENOTSUP || errno == ENOSYS)
            break;
        if (errno != EINTR)
            return posix_error(a, "write", file->path);
    }
    return NULL;
}

struct error *os_flush_path(struct arena *a, const char *path) {
    struct os_file file = {0};
    TRY(os_open(a, path, OS_READ, &file));
    struct error *err = os_flush(a, &file);
    os_close(&file);
    return err;
}

struct error *os_close_checked(struct arena *a, struct os_file *file) {
    bool has_failed = file->is_open && close((int)file->handle) != 0;
    file->is_open = false;
    return has_failed ? posix_error(a, "write", file->path) : NULL;
}

void os_close(struct os_file *file) {
    if (file->is_open)
        close((int)file->handle);
    file->is_open = false;
}

static struct error *wait_for_lock(struct arena *a, struct os_file *file, int kind) {
    while (flock((int)file->handle, kind) != 0)
        if (errno != EINTR)
            return posix_error(a, "lock", file->path);
    return NULL;
}

struct error *os_lock(struct arena *a, struct os_file *file) {
    return wait_for_lock(a, file, LOCK_EX);
}

struct error *os_lock_shared(struct arena *a, struct os_file *file) {
    return wait_for_lock(a, file, LOCK_SH);
}

bool os_try_lock(struct os_file *file) {
    return flock((int)file->handle, LOCK_EX | LOCK_NB) == 0;
}

struct error *os_map(struct arena *a, const char *path, struct os_mapping *out) {
    struct os_file file;
    *out = (struct os_mapping){(const unsigned char *)"", 0};
    TRY(os_open(a, path, OS_READ, &file));
    size_t size = (size_t)os_file_size(&file);
    void *data = size ? mmap(NULL, size, PROT_READ, MAP_PRIVATE, (int)file.handle, 0) : NULL;
    struct error *err = data == MAP_FAILED ? posix_error(a, "read", path) : NULL;
    if (data && !err)
        *out = (struct os_mapping){data, size};
    os_close(&file);
    return err;
}

void os_unmap(struct os_mapping *mapping) {
    if (mapping->size)
        munmap((void *)mapping->data, mapping->size);
    *mapping = (struct os_mapping){0};
}

struct error *os_list_dir(struct arena *a, const char *path, struct strlist *names) {
    struct strlist found = {0};
    DIR *dir = opendir(path);
    if (!dir)
        return posix_error(a, "list", path);
    for (const struct dirent *entry; (entry = readdir(dir));)
        if (!str_eq(entry->d_name, ".") && !str_eq(entry->d_name, ".."))
            strlist_add(a, &found, str_dup(a, entry->d_name));
    closedir(dir);
    strlist_sort(&found);
    strlist_extend(a, names, &found);
    return NULL;
}

struct error *os_make_dir(struct arena *a, const char *path) {
    if (mkdir(path, 0777) == 0 || (errno == EEXIST && os_stat(path).kind == OS_DIR))
        return NULL;
    return posix_error(a, "create the folder", path);
}

struct error *os_rename(struct arena *a, const char *from, const char *to) {
    return rename(from, to) ? posix_error(a, "write", to) : NULL;
}

bool os_remove(const char *path) {
    return remove(path) == 0;
}

struct error *os_make_link(struct arena *a, const char *target, const char *path) {
    return symlink(target, path) ? posix_error(a, "create the link", path) : NULL;
}

char *os_read_link(struct arena *a, const char *path) {
    char target[PATH_MAX];
    ssize_t length = readlink(path, target, sizeof target);
    return length < 0 ? NULL : str_slice(a, target, (size_t)length);
}

char *os_real_path(struct arena *a, const char *path) {
    char real[PATH_MAX];
    return realpath(path, real) ? str_dup(a, real) : NULL;
}

char *os_absolute_path(struct arena *a, const char *path) {
    return path_normalize(a, path_is_absolute(path) ? path : path_join(a, os_cwd(a), path));
}

struct error *os_make_executable(struct arena *a, const char *path) {
    struct stat info;
    if (stat(path, &info) || chmod(path, (info.st_mode & 07777) | (info.st_mode & 0444) >> 2))
        return posix_error(a, "change the mode of", path);
    return NULL;
}

bool os_set_modified(const char *path, int64_t time_ns) {
    struct timespec time = {time_ns / 1000000000, time_ns % 1000000000};
    return utimensat(AT_FDCWD, path, (struct timespec[]){time, time}, 0) == 0;
}

struct error *os_set_cwd(struct arena *a, const char *path) {
    return chdir(path) == 0 ? NULL : posix_error(a, "enter", path);
}

char *os_cwd(struct arena *a) {
    char path[PATH_MAX];
    return str_dup(a, getcwd(path, sizeof path) ? path : ".");
}
