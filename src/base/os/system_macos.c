#include "base/os/posix.h"

#include <limits.h>
#include <mach-o/dyld.h>
#include <stdlib.h>
#include <unistd.h>

const char *os_name(void) {
    return "macos";
}

char *os_own_path(struct arena *a) {
    char given[PATH_MAX];
    uint32_t size = sizeof given;
    char *path = _NSGetExecutablePath(given, &size) == 0 ? os_real_path(a, given) : NULL;
    return path ? path : str_dup(a, "warpwheel");
}

unsigned os_cpu_count(void) {
    long count = sysconf(_SC_NPROCESSORS_ONLN);
    return count < 1 ? 1 : (unsigned)count;
}

uint64_t os_random(void) {
    uint64_t value;
    arc4random_buf(&value, sizeof value);
    return value;
}
