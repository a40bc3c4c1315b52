/* What every unit test includes: cmocka, an arena, and a temporary folder.
 *
 *     static void reads_a_file(void **state) {
 *         struct arena *a = unit_arena(state);
 *         const char *path = unit_write(state, "sub/name.txt", "text");
 *         assert_ok(parse(a, path));
 *     }
 *     UNIT_MAIN(UNIT(reads_a_file))
 *
 * Tests run in the repository's root. */
#ifndef WARPWHEEL_TESTS_UNIT_H
#define WARPWHEEL_TESTS_UNIT_H

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#include <cmocka.h>

#include "base/fs.h"
#include "base/path.h"

struct unit_state {
    struct arena arena;
    char *dir;
};

#define assert_ok(call) unit_check_ok((call), __FILE__, __LINE__)
/* The call must fail, with `text` somewhere in its chain of messages. */
#define assert_error(call, text) unit_check_error((call), (text), __FILE__, __LINE__)
#define assert_contains(text, part) unit_check_contains((text), (part), __FILE__, __LINE__)

static inline void unit_check_ok(const struct error *err, const char *file, int line) {
    if (!err)
        return;
    for (; err; err = err->cause)
        print_error("unexpected error: %s\n", err->message);
    _fail(file, line);
}

static inline void unit_check_contains(const char *text, const char *part, const char *file,
                                       int line) {
    if (text && strstr(text, part))
        return;
    print_error("expected \"%s\" in \"%s\"\n", part, text ? text : "(nothing)");
    _fail(file, line);
}

static inline void unit_check_error(const struct error *err, const char *text, const char *file,
                                    int line) {
    struct arena scratch = {0};
    unit_check_contains(err ? error_text(&scratch, err) : NULL, text, file, line);
    arena_free(&scratch);
}

/* Released when the test ends. */
static inline struct arena *unit_arena(void **state) {
    return &((struct unit_state *)*state)->arena;
}

/* The test's own folder, made on first use and removed when the test ends. */
static inline const char *unit_dir(void **state) {
    struct unit_state *unit = *state;
    if (!unit->dir)
        assert_ok(fs_make_temp_dir(&unit->arena, NULL, "warpwheel-unit", &unit->dir));
    return unit->dir;
}

static inline const char *unit_path(void **state, const char *name) {
    return path_join(unit_arena(state), unit_dir(state), name);
}

/* Writes a file in the test's folder, with its parents, and gives its path. */
static inline const char *unit_write(void **state, const char *name, const char *text) {
    const char *path = unit_path(state, name);
    assert_ok(fs_write_text(unit_arena(state), path, text));
    return path;
}

static inline int unit_setup(void **state) {
    *state = calloc(1, sizeof(struct unit_state));
    return *state ? 0 : -1;
}

static inline int unit_teardown(void **state) {
    struct unit_state *unit = *state;
    bool failed = unit->dir && fs_remove_tree(&unit->arena, unit->dir);
    arena_free(&unit->arena);
    free(unit);
    return failed ? -1 : 0;
}

/* For a test that needs what only POSIX systems have, such as `tar` or `/proc`. */
#define SKIP_ON_WINDOWS() \
    if (os_is_windows())  \
    skip()

/* Runs this test program again; see `UNIT_MAIN_WITH_CHILD`. A program for another processor needs
 * the emulator that `UNIT_EMULATOR` names. */
static inline struct os_command unit_child(struct arena *a, const char *const *words) {
    struct os_command command = {0};
    if (os_env("UNIT_EMULATOR"))
        strlist_add(a, &command.argv, os_env("UNIT_EMULATOR"));
    strlist_add(a, &command.argv, os_own_path(a));
    strlist_add_array(a, &command.argv, words);
    return command;
}

#define UNIT(test) cmocka_unit_test_setup_teardown(test, unit_setup, unit_teardown)
#define UNIT_MAIN(...)                                    \
    int main(void) {                                      \
        const struct CMUnitTest tests[] = {__VA_ARGS__};  \
        return cmocka_run_group_tests(tests, NULL, NULL); \
    }
/* Given any words, the program only calls `int child(struct arena *, const char *const *words)`. */
#define UNIT_MAIN_WITH_CHILD(child, ...)                                          \
    int main(int argc, char **argv) {                                             \
        const struct CMUnitTest tests[] = {__VA_ARGS__};                          \
        struct arena a = {0};                                                     \
        struct strlist words = os_start(&a, argc, argv);                          \
        int status = words.count > 1 ? child(&a, words.items + 1)                 \
                                     : cmocka_run_group_tests(tests, NULL, NULL); \
        arena_free(&a);                                                           \
        return status;                                                            \
    }

#endif
