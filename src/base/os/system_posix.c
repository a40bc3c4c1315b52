#include "base/os/posix.h"

#include "base/path.h"

#include <limits.h>
#include <sched.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <sys/random.h>
#include <time.h>
#include <unistd.h>

const char *os_name(void) {
    return "linux";
}

const char *os_machine(void) {
#if defined(__aarch64__)
    return "aarch64";
#else
    return "x86_64";
#endif
}

const char *os_env(const char *name) {
    const char *value = getenv(name);
    return value && *value ? value : NULL;
}

void os_set_env(const char *name, const char *value) {
    if (value)
        setenv(name, value, 1);
    else
        unsetenv(name);
}

struct strlist os_environment(struct arena *a) {
    struct strlist entries = {0};
    for (char **entry = environ; *entry; entry++)
        strlist_add(a, &entries, str_dup(a, *entry));
    return entries;
}

struct error *os_set_cwd(struct arena *a, const char *path) {
    return chdir(path) == 0 ? NULL : posix_error(a, "enter", path);
}

char *os_cwd(struct arena *a) {
    char path[PATH_MAX];
    return str_dup(a, getcwd(path, sizeof path) ? path : ".");
}

char *os_own_path(struct arena *a) {
    char *path = os_real_path(a, "/proc/self/exe");
    return path ? path : str_dup(a, "warpwheel");
}

const char *os_temp_dir(void) {
    const char *dir = os_env("TMPDIR");
    return dir && os_stat(dir).kind == OS_DIR ? dir : "/tmp";
}

static char *user_dir(struct arena *a, const char *variable, const char *below_home) {
    const char *chosen = os_env(variable), *home = os_env("HOME");
    if (chosen && path_is_absolute(chosen))
        return str_dup(a, chosen);
    if (!home)
        home = str_printf(a, "%s/warpwheel-%u", os_temp_dir(), (unsigned)getuid());
    return path_join(a, home, below_home);
}

char *os_user_cache_dir(struct arena *a) {
    return user_dir(a, "XDG_CACHE_HOME", ".cache");
}

char *os_user_data_dir(struct arena *a) {
    return user_dir(a, "XDG_DATA_HOME", ".local/share");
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

double os_seconds(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

int64_t os_now_ns(void) {
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    return (int64_t)now.tv_sec * 1000000000 + now.tv_nsec;
}

void os_sleep(double seconds) {
    struct timespec left = {(time_t)seconds};
    left.tv_nsec = (long)((seconds - (double)left.tv_sec) * 1e9);
    while (nanosleep(&left, &left) != 0 && errno == EINTR)
        continue;
}

uint64_t os_random(void) {
    static atomic_uint calls;
    uint64_t value;
    if (getrandom(&value, sizeof value, 0) == sizeof value)
        return value;
    return ((uint64_t)os_now_ns() + atomic_fetch_add(&calls, 1)) ^ os_process_id() << 40;
}

unsigned os_terminal_width(enum os_stream stream) {
    struct winsize size;
    if (!isatty((int)stream) || str_eq(os_env("TERM"), "dumb"))
        return 0;
    return ioctl((int)stream, TIOCGWINSZ, &size) == 0 && size.ws_col ? size.ws_col : 80;
}
