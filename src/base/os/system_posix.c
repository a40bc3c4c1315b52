#include "base/os/posix.h"

#include "base/path.h"

#include <limits.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <time.h>
#include <unistd.h>

#if defined(__APPLE__)
extern char **environ;
#endif

struct strlist os_start(struct arena *a, int argc, char **argv) {
    struct strlist words = {0};
    os_handle_interrupts();
    for (int i = 0; i < argc; i++)
        strlist_add(a, &words, argv[i]);
    return words;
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

unsigned os_terminal_width(enum os_stream stream) {
    struct winsize size;
    if (!isatty((int)stream) || str_eq(os_env("TERM"), "dumb"))
        return 0;
    return ioctl((int)stream, TIOCGWINSZ, &size) == 0 && size.ws_col ? size.ws_col : 80;
}
