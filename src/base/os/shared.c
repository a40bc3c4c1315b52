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

struct strlist shared_environment_with(struct arena *a, const struct strlist *changes) {
    struct strlist ours = os_environment(a), env = {0};
    for (size_t i = 0; i < ours.count; i++)
        if (!is_changed_from(changes, 0, ours.items[i]))
            strlist_add(a, &env, ours.items[i]);
    for (size_t i = 0; i < changes->count; i++)
        if (strchr(changes->items[i], '=') && !is_changed_from(changes, i + 1, changes->items[i]))
            strlist_add(a, &env, changes->items[i]);
    return env;
}

struct watch watch_begin(const struct os_command *command, struct os_result *result) {
    double now = os_seconds();
    return (struct watch){command, result, now, now, 0};
}

static void deliver_whole_lines(struct watch *watch) {
    const struct strbuf *out = &watch->result->out;
    while (watch->line_start < out->size) {
        char *line = out->data + watch->line_start;
        char *end = memchr(line, '\n', out->size - watch->line_start);
        if (!end)
            return;
        watch->line_start = (size_t)(end + 1 - out->data);
        end -= end > line && end[-1] == '\r';
        char ending = *end;
        *end = '\0';
        watch->command->on_line(watch->command->context, line);
        *end = ending;
    }
}

void watch_update(struct watch *watch) {
    const struct os_command *command = watch->command;
    if (command->on_line)
        deliver_whole_lines(watch);
    double now = os_seconds();
    if (command->on_tick && now - watch->last_tick >= TICK_SECONDS) {
        command->on_tick(command->context);
        watch->last_tick = now;
    }
    watch->result->timed_out =
        command->timeout_seconds && now - watch->started > command->timeout_seconds;
}

void watch_end(struct watch *watch) {
    const struct strbuf *out = &watch->result->out;
    if (watch->command->on_line && watch->line_start < out->size)
        watch->command->on_line(watch->command->context, out->data + watch->line_start);
}
