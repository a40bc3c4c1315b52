/* The matrix's `test` key: a command, a list of commands, or a table of the fields below. */
#ifndef WARPWHEEL_PROJECT_TEST_SETTINGS_H
#define WARPWHEEL_PROJECT_TEST_SETTINGS_H

#include "project/settings_table.h"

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

/* Ends with a zeroed row. */
extern const struct setting test_settings_rows[];

/* `value` and `options` may be NULL. `true` only installs the wheel. Errors are usage errors, with
 * their place. */
struct error *test_settings_read(struct arena *a, const struct toml_value *value,
                                 const struct project_options *options, struct test_settings *out);
/* A project's placeholders, with `{wheel}` and the test environment's `{python}`. Has no facts. */
struct scope test_scope(struct arena *a, const struct project_options *options,
                        const char *project_dir, const char *wheel, const char *python);

/* Adds the requirements of a PEP 735 group of `document`, and of the groups that it includes. */
struct error *dependency_group_read(struct arena *a, const struct toml_value *document,
                                    const char *name, struct strlist *out);
bool dependency_group_exists(struct arena *a, const struct toml_value *document, const char *name);

#endif
