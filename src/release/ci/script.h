/* Writing scripts for schedulers: templates, and quoting under which users' text stays text. */
#ifndef WARPWHEEL_RELEASE_CI_SCRIPT_H
#define WARPWHEEL_RELEASE_CI_SCRIPT_H

#include "base/map.h"
#include "base/str.h"

/* Fills in a file of data/ci. `@name@` becomes the text that `values` has for it, which is not
 * looked at again. The lines from `#if name` to `#end` are left out unless there is such a text;
 * `#if !name` is the reverse. */
const char *script_render(struct arena *a, const char *file, const struct map *values);
/* A NULL `text` leaves the name without a value. */
void script_set(struct arena *a, struct map *values, const char *name, const char *text);
void script_set_switch(struct arena *a, struct map *values, const char *name, bool is_on);

/* Words for bash, on one line of ASCII in which Actions finds no expression. */
const char *bash_word(struct arena *a, const char *word);
const char *bash_words(struct arena *a, const struct strlist *words);

/* A YAML string or list of strings, on one line of ASCII, that Actions evaluates to the text. */
const char *workflow_string(struct arena *a, const char *text);
const char *workflow_list(struct arena *a, const struct strlist *texts);

#endif
