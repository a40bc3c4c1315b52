/* A bell is a named pipe: opening one for writing fails when nobody reads it. */
#include "base/os/posix.h"

#include "base/os/bell.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/stat.h>
#include <unistd.h>

char *os_private_dir(struct arena *a, const char *purpose) {
    /* A cluster's temporary folder may be on a file server. */
    char host[256] = "";
    gethostname(host, sizeof host - 1);
    const char *parents[] = {os_temp_dir(), "/dev/shm"};
    for (size_t i = 0; i < ARRAY_LEN(parents); i++) {
        char *path = str_printf(a, "%s/%s-%lu-%s", parents[i], purpose, (unsigned long)geteuid(),
                                str_replace(a, host, "/", "_"));
        struct stat info;
        mkdir(path, 0700);
        if (lstat(path, &info) == 0 && S_ISDIR(info.st_mode) && info.st_uid == geteuid() &&
            !(info.st_mode & (S_IWGRP | S_IWOTH)))
            return path;
    }
    return NULL;
}

bool os_bell_open(const char *path, struct os_file *bell) {
    if (mkfifo(path, 0600) != 0)
        return false;
    /* As a writer too, or the pipe would read as ended after the first ring. */
    int handle = open(path, O_RDWR | O_NONBLOCK | O_CLOEXEC);
    if (handle < 0) {
        unlink(path);
        return false;
    }
    *bell = (struct os_file){.is_open = true, .handle = handle, .path = path};
    return true;
}

void os_bell_wait(struct os_file *bell, double seconds) {
    struct pollfd watch = {.fd = (int)bell->handle, .events = POLLIN};
    char rings[64];
    if (poll(&watch, 1, (int)(seconds * 1000)) > 0)
        while (read(watch.fd, rings, sizeof rings) > 0)
            continue;
}

bool os_bell_is_open(const char *path) {
    int handle = open(path, O_WRONLY | O_NONBLOCK | O_CLOEXEC);
    if (handle < 0)
        return errno != ENXIO && errno != ENOENT;
    close(handle);
    return true;
}

bool os_bell_ring(const char *path) {
    if (!os_bell_is_open(path))
        return false;
    /* As a reader too, so that the owner's dying just now cannot raise SIGPIPE here. */
    int handle = open(path, O_RDWR | O_NONBLOCK | O_CLOEXEC);
    if (handle < 0)
        return errno != ENOENT;
    bool rung = write(handle, "", 1) == 1 || errno == EAGAIN;
    close(handle);
    return rung;
}
