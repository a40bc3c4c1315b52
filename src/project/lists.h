/* One string will do for a list of one. These readers refuse a string that holds several items,
 * which would otherwise pass for one that matches nothing. A real list is taken as it is. */
#ifndef WARPWHEEL_PROJECT_LISTS_H
#define WARPWHEEL_PROJECT_LISTS_H

#include "format/toml.h"

/* What parts items that have neither commas nor spaces of their own. */
#define LIST_SEPARATORS ", \t\r\n"

/* As `toml_as_list`, for items that hold none of the `separators`. */
struct error *list_read_words(struct arena *a, const char *key, const struct toml_value *value,
                              const char *separators, struct strlist *out);
/* As `toml_as_list`, for paths and patterns, which may hold spaces and commas. */
struct error *list_read_paths(struct arena *a, const char *key, const struct toml_value *value,
                              struct strlist *out);
/* For the `macros` that a string gave when it was split as by a shell. */
struct error *list_check_macros(struct arena *a, const char *key, const struct toml_value *value,
                                const struct strlist *macros);
/* If `text` has several words, hints at the list of them. Returns `err`. */
struct error *list_hint(struct arena *a, struct error *err, const char *text);

#endif
