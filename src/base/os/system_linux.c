#include "base/os/posix.h"

#include <sched.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/random.h>
#include <unistd.h>

const char *os_name(void) {
    return "linux";
}

char *os_own_path(struct arena *a) {
    char *path = os_real_path(a, "/proc/self/exe");
    return path ? path : str_dup(a, "warpwheel");
}

static void read_numbers(const char *path, long *first, long *second) {
    char text[64] = "", *rest;
    FILE *file = fopen(path, "re");
    if (!file)
        return;
    if (fgets(text, sizeof text, file)) {
        *first = strtol(text, &rest, 10);
        if (second)
            *second = strtol(rest, NULL, 10);
    }
    fclose(file);
}

/* The cores that a container's quota pays for, or 0 if there is none. */
static long cpu_quota(void) {
    long quota = 0, period = 0;
    read_numbers("/sys/fs/cgroup/cpu/cpu.cfs_quota_us", &quota, NULL);
    read_numbers("/sys/fs/cgroup/cpu/cpu.cfs_period_us", &period, NULL);
    read_numbers("/sys/fs/cgroup/cpu.max", &quota, &period);
    return quota > 0 && period > 0 ? (quota + period - 1) / period : 0;
}

unsigned os_cpu_count(void) {
    cpu_set_t allowed;
    long count = sched_getaffinity(0, sizeof allowed, &allowed) == 0
                     ? CPU_COUNT(&allowed)
                     : sysconf(_SC_NPROCESSORS_ONLN);
    long quota = cpu_quota();
    if (quota && quota < count)
        count = quota;
    return count < 1 ? 1 : (unsigned)count;
}

uint64_t os_random(void) {
    static atomic_uint calls;
    uint64_t value;
    if (getrandom(&value, sizeof value, 0) == sizeof value)
        return value;
    return ((uint64_t)os_now_ns() + atomic_fetch_add(&calls, 1)) ^ os_process_id() << 40;
}
