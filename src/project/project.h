/* A source folder and its pyproject.toml. */
#ifndef WARPWHEEL_PROJECT_PROJECT_H
#define WARPWHEEL_PROJECT_PROJECT_H

#include "project/metadata.h"
#include "project/settings.h"

/* With no such table: setuptools' legacy backend, as PEP 517 says. */
struct build_system {
    const char *backend; /* "module" or "module:object" */
    struct strlist requirements, backend_path;
};

struct project {
    const char *dir;                   /* absolute */
    const struct toml_value *document; /* NULL with no pyproject.toml */
    struct build_system build_system;
    /* Warpwheel builds it: the backend is `warpwheel`, or none is named and the table has an
     * extension or a CMake step. Otherwise another backend builds it. */
    bool is_table;
    /* Of another backend's project: only `name`, `version`, `requires_python` and `dependencies`,
     * and only where the file states them. */
    struct metadata metadata;
    struct settings settings;
};

/* `config_settings` (may be NULL) are as for `settings_load`, so take your own keys out first. */
struct error *project_load(struct arena *a, const char *dir, const struct strlist *config_settings,
                           struct project *out);

/* Expands a template such as "cu{cuda.major}{cuda.minor}". Its parts that name something absent
 * are left out, so `out` may be empty. A part ends at a dot, or where the next word starts. */
struct error *local_version_expand(struct arena *a, const struct scope *scope,
                                   const char *template_text, const char **out);

/* The key `launcher`, with a relative path made absolute; NULL if there is none. */
const char *project_launcher(struct arena *a, const struct project *project);

#endif
