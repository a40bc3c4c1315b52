/* GitHub Actions: errors as annotations, and tables in the step summary. Outside Actions, nothing
 * here has any effect. */
#ifndef WARPWHEEL_CLI_ACTIONS_H
#define WARPWHEEL_CLI_ACTIONS_H

#include "base/error.h"
#include "base/str.h"

bool actions_is_active(void);
/* For a process whose parent annotates its failure. */
void actions_disable(void);
/* The folder in which the compiler runs, for `actions_annotate_output` with no `dir`. */
void actions_set_source_dir(const char *dir);

/* `title` may be NULL. A message that starts with `file:line:column:` is shown at that place. */
void actions_annotate_error(const char *title, const struct error *err);
/* Annotates each error line of gcc, clang, nvcc or MSVC whose file can be found from `dir`. */
void actions_annotate_output(const char *title, const char *dir, const char *output);
/* `text` with whatever the runner would take for a command spelled harmlessly. */
const char *actions_plain(struct arena *a, const char *text);

/* Appends a table to the step summary. `cells` holds the rows one after another, the header
 * first, as plain text. */
void actions_summarize(const char *heading, size_t columns, const struct strlist *cells);

#endif
