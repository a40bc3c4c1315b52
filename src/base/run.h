/* Running other programs, and the shell's quoting for where a shell cannot be avoided. */
#ifndef WARPWHEEL_BASE_RUN_H
#define WARPWHEEL_BASE_RUN_H

#include "base/os/os.h"

/* Runs to the end. It is an error, with the program's own words as the cause, unless it exits
 * with 0. Captures standard output into `out`, which may be NULL. */
struct error *run_capture(struct arena *a, const struct os_command *command, const char **out);
/* The same for a bare argument vector that ends with NULL. */
struct error *run_argv(struct arena *a, const char *const *argv, const char **out);
#define ARGV(...) ((const char *const[]){__VA_ARGS__, NULL})
/* Runs to the end and reports each line of its output; an error unless it exits 0. */
struct error *run_visibly(struct arena *a, const struct os_command *command);

/* One word for a POSIX shell. */
const char *shell_quote(struct arena *a, const char *word);
char *shell_join(struct arena *a, const struct strlist *words);
/* Splits as a shell would, expanding nothing. False on an unclosed quote. */
bool shell_split(struct arena *a, const char *text, struct strlist *words);

#endif
