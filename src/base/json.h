/* Between jansson's values and the arena's strings. A value of another type than the one that is
 * expected, NULL included, counts as absent. */
#ifndef WARPWHEEL_BASE_JSON_H
#define WARPWHEEL_BASE_JSON_H

#include "base/str.h"

#include <jansson.h>

/* A new reference, or NULL if the file cannot be read or is not JSON. */
json_t *json_try_read(struct arena *a, const char *path);
/* A copy of the string under `key`, or NULL. */
const char *json_text_at(struct arena *a, const json_t *object, const char *key);
/* Copies of the strings in an array. */
struct strlist json_strings(struct arena *a, const json_t *array);

/* A new array. A string that is not UTF-8 is left out. */
json_t *json_from_strings(const struct strlist *list);
/* `flags` are those of `json_dumps`. NULL if `value` is NULL or cannot be written. */
const char *json_dump_text(struct arena *a, const json_t *value, size_t flags);

#endif
