/* Project names, requirements and environment markers (PEP 503, PEP 508). */
#ifndef WARPWHEEL_PROJECT_REQUIREMENT_H
#define WARPWHEEL_PROJECT_REQUIREMENT_H

#include "base/map.h"
#include "base/str.h"
#include "format/version.h"

bool name_is_valid(const char *name);
bool name_is_dotted_identifier(const char *name);        /* as after `import` */
bool name_is_identifier(const char *name);               /* one part of that */
char *name_normalize(struct arena *a, const char *name); /* "My.Ops" gives "my-ops" */
char *name_for_file(struct arena *a, const char *name);  /* "My.Ops" gives "my_ops" */

struct marker;

char *marker_text(struct arena *a, const struct marker *marker);
/* `environment` maps `python_version`, `sys_platform`, `extra` and the rest to strings; a variable
 * that it lacks is empty. A NULL marker holds. */
bool marker_holds(struct arena *a, const struct marker *marker, const struct map *environment);
/* The variables for a CPython of that version ("3.12.4") on this machine. */
struct map marker_environment(struct arena *a, const char *python_version);
/* `marker and extra == "EXTRA"`; `marker` may be NULL. */
struct marker *marker_with_extra(struct arena *a, struct marker *marker, const char *extra);

struct requirement {
    const char *name; /* as written */
    struct strlist extras;
    struct specifiers specifiers;
    const char *url;       /* or NULL */
    struct marker *marker; /* or NULL */
};

/* Errors are usage errors. */
struct error *requirement_parse(struct arena *a, const char *text, struct requirement *out);
char *requirement_text(struct arena *a, const struct requirement *requirement);
/* Whether `text` is a valid requirement on the project `name`, however either is spelled. */
bool requirement_names(struct arena *a, const char *text, const char *name);
/* Whether `requirement` is sure to apply wherever `other` does, by their markers. */
bool requirement_applies_with(struct arena *a, const struct requirement *requirement,
                              const struct requirement *other);
/* Whether it rules out all that is older than the minor version `floor` ("2.10"). A URL does. */
bool requirement_starts_at(struct arena *a, const struct requirement *requirement,
                           const char *floor);

#endif
