/* The machine, the environment, clocks and the terminal. */
#ifndef WARPWHEEL_BASE_OS_SYSTEM_H
#define WARPWHEEL_BASE_OS_SYSTEM_H

#include "base/error.h"
#include "base/str.h"

const char *os_name(void);    /* "linux", "macos" or "windows" */
const char *os_machine(void); /* "x86_64" or "aarch64" */
char os_path_list_separator(void);

/* NULL when the variable is unset or empty. */
const char *os_env(const char *name);
/* Changes our environment, and so our children's. A NULL value removes. Not while threads run. */
void os_set_env(const char *name, const char *value);
struct strlist os_environment(struct arena *a); /* `NAME=VALUE` */

char *os_cwd(struct arena *a);
struct error *os_set_cwd(struct arena *a, const char *path); /* not while threads run */
char *os_own_path(struct arena *a);
const char *os_temp_dir(void);
char *os_user_cache_dir(struct arena *a);
char *os_user_data_dir(struct arena *a);

/* The cores that we may use. */
unsigned os_cpu_count(void);

double os_seconds(void); /* monotonic */
int64_t os_now_ns(void); /* since 1970 */
void os_sleep(double seconds);
uint64_t os_random(void);

enum os_stream { OS_STDOUT = 1, OS_STDERR = 2 };
/* The width in columns, or 0 unless it is a terminal that can redraw a line. */
unsigned os_terminal_width(enum os_stream stream);

#endif
