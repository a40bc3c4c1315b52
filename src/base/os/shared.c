#include "base/os/shared.h"

#include <ctype.h>
#include <string.h>

const char *os_machine(void) {
#if defined(__aarch64__) || defined(_M_ARM64)
    return "aarch64";
#else
    return "x86_64";
#endif
}

static int name_letter(char c) {
    return c == '=' ? '\0' : os_is_windows() ? toupper((unsigned char)c) : c;
}

/* Each argument is `NAME` or `NAME=VALUE`. */
static bool has_same_name(const char *left, const char *right) {
    for (; name_letter(*left) == name_letter(*right); left++, right++)
        if (!name_letter(*left))
            return true;
    return false;
}

static _Thread_local struct {
    struct arena *arena;
    struct strlist *names;
} record;

void os_record_env(struct arena *a, struct strlist *names) {
    record.arena = a;
    record.names = names;
}

void shared_note_read(const char *name) {
    if (record.names && !strlist_has(record.names, name))
        strlist_add(record.arena, record.names, str_dup(record.arena, name));
}

const char *shared_variable(const struct strlist *entries, const char *name) {
    for (size_t i = 0; i < entries->count; i++)
        if (has_same_name(entries->items[i], name)) {
            const char *sign = strchr(entries->items[i], '=');
            return sign && sign[1] ? sign + 1 : NULL;
        }
    return NULL;
}

static bool is_changed_from(const struct strlist *changes, size_t first, const char *entry) {
    for (size_t i = first; i < changes->count; i++)
        if (has_same_name(changes->items[i], entry))
            return true;
    return false;
}

struct strlist shared_environment_with(struct arena *a, struct strlist ours,
                                       const struct strlist *changes) {
    struct strlist env = {0};
    for (size_t i = 0; i < ours.count; i++)
        if (!is_changed_from(changes, 0, ours.items[i]))
            strlist_add(a, &env, ours.items[i]);
    for (size_t i = 0; i < changes->count; i++)
        if (strchr(changes->items[i], '=') && !is_changed_from(changes, i + 1, changes->items[i]))
            strlist_add(a, &env, changes->items[i]);
    return env;
}
