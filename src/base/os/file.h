/* Files, folders, mappings and locks. Errors name the path and the system's reason. */
#ifndef WARPWHEEL_BASE_OS_FILE_H
#define WARPWHEEL_BASE_OS_FILE_H

#include "base/error.h"
#include "base/str.h"

enum os_kind { OS_ABSENT, OS_FILE, OS_DIR, OS_LINK, OS_OTHER };

struct os_stat {
    enum os_kind kind;
    uint64_t size, device, inode;
    int64_t modified_ns, changed_ns; /* since 1970; "changed" cannot be set back */
    bool executable;                 /* on Windows, by the name: `.exe`, `.com`, `.bat` or `.cmd` */
};

struct os_stat os_stat(const char *path);
struct os_stat os_stat_link(const char *path); /* of a link itself */

/* Closed when zeroed. */
struct os_file {
    bool is_open;
    intptr_t handle;
    const char *path;
    uint64_t position; /* kept by us on Windows, where reading at an offset moves the system's */
};

enum os_open_mode {
    OS_READ,
    OS_CREATE_NEW, /* read and write; fails if anything, a link included, has that name */
    OS_UPDATE,     /* read and write; created if absent */
    OS_APPEND,     /* created if absent; each write lands whole at the end */
};

struct error *os_open(struct arena *a, const char *path, enum os_open_mode mode,
                      struct os_file *out);
/* Fills the buffer unless the file ends first. */
struct error *os_read(struct arena *a, struct os_file *file, void *buffer, size_t size,
                      size_t *got);
/* Exactly `size` bytes, or an error. Threads may share the file. */
struct error *os_read_at(struct arena *a, const struct os_file *file, uint64_t offset, void *buffer,
                         size_t size);
struct error *os_write(struct arena *a, struct os_file *file, const void *data, size_t size);
struct error *os_write_at(struct arena *a, const struct os_file *file, uint64_t offset,
                          const void *data, size_t size);
struct error *os_truncate(struct arena *a, struct os_file *file, uint64_t size);
uint64_t os_file_size(const struct os_file *file);
/* Two hints, which only Linux takes. Room that is set aside for a range is quicker to write to. */
void os_reserve(const struct os_file *file, uint64_t offset, uint64_t size);
/* Starts a written range on its way to the disk, so that `os_flush` has less to wait for. */
void os_start_flush(const struct os_file *file, uint64_t offset, uint64_t size);
/* Waits until what was written is on the disk. */
struct error *os_flush(struct arena *a, struct os_file *file);
/* The same for a file that is closed. */
struct error *os_flush_path(struct arena *a, const char *path);
/* For files that were written: a full disk may show only here. */
struct error *os_close_checked(struct arena *a, struct os_file *file);
void os_close(struct os_file *file);

/* Exclusive locks, which end when the file is closed or its process dies. */
struct error *os_lock(struct arena *a, struct os_file *file);
bool os_try_lock(struct os_file *file);
/* One that many may hold at once, but none while another has the exclusive one. */
struct error *os_lock_shared(struct arena *a, struct os_file *file);

/* A whole file, read-only. Pages count as resident memory once they are touched. */
struct os_mapping {
    const unsigned char *data;
    size_t size;
};
struct error *os_map(struct arena *a, const char *path, struct os_mapping *out);
void os_unmap(struct os_mapping *mapping);

/* Adds the names in a folder, sorted, without `.` and `..`. */
struct error *os_list_dir(struct arena *a, const char *path, struct strlist *names);
struct error *os_make_dir(struct arena *a, const char *path); /* fine if it exists */
/* Replaces a file at `to`, also one that is open or running. */
struct error *os_rename(struct arena *a, const char *from, const char *to);
bool os_remove(const char *path); /* a file, a link or an empty folder */
/* Where Windows allows no symbolic link, a junction or a hard link to what exists stands in. */
struct error *os_make_link(struct arena *a, const char *target, const char *path);
char *os_read_link(struct arena *a, const char *path); /* NULL if not a link */
/* NULL if absent. On Windows, a mapped or `subst` drive stays unless a link leads off it. */
char *os_real_path(struct arena *a, const char *path);
char *os_absolute_path(struct arena *a, const char *path); /* normalized; links are kept */
struct error *os_make_executable(struct arena *a, const char *path);
bool os_set_modified(const char *path, int64_t time_ns);

#endif
