/* Running a test's commands as if its environment were active. */
#ifndef WARPWHEEL_RELEASE_TEST_COMMANDS_H
#define WARPWHEEL_RELEASE_TEST_COMMANDS_H

#include "project/condition.h"
#include "toolchain/installer.h"

    struct test_place {
    struct venv venv;
    const char *dir;    /* that commands run in */
    struct scope scope; /* for placeholders */
    struct strlist env; /* for all commands */
};

/* Its output is raised line by line. An error unless it exits with 0. */
struct error *test_run_words(struct arena *a, const struct test_place *place,
                             const struct strlist *words, const struct strlist *env);
/* Splits a command into words, fills in each one's placeholders, and runs it. One that names
 * what the cell lacks is left out. */
struct error *test_run_command(struct arena *a, const struct test_place *place, const char *text);

#endif
