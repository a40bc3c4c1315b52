/* The matrix's `test` key: a command, a list of commands, or a table of the fields below. */
#ifndef WARPWHEEL_PROJECT_TEST_SETTINGS_H
#define WARPWHEEL_PROJECT_TEST_SETTINGS_H

#include "project/facts.h"
#include "project/toml.h"

/* Texts are as written: placeholders are filled in when the test runs. */
struct test_settings {
    bool present;                /* false if there is no `test`, or it is `false` */
    struct strlist commands;     /* `command`: each is split into words, and no shell runs it */
    struct strlist extras;       /* of the wheel */
    struct strlist groups;       /* of `[dependency-groups]` */
    struct strlist requirements; /* `requires` */
    struct strlist sources;      /* patterns: copied to the folder that the commands run in */
    bool has_sources;
    struct strlist extensions; /* projects that are built against the wheel, installed and kept */
    struct strlist artifacts;  /* patterns: files that the commands make, and that are kept */
};

/* `value` may be NULL. Errors are usage errors, with their place. */
struct error *test_settings_read(struct arena *a, const struct toml_value *value,
                                 struct test_settings *out);

/* Adds the requirements of a PEP 735 group of `document`, and of the groups that it includes. */
struct error *dependency_group_read(struct arena *a, const struct toml_value *document,
                                    const char *name, struct strlist *out);
bool dependency_group_exists(struct arena *a, const struct toml_value *document, const char *name);

#endif
