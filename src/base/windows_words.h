/* Windows gives a program one line, not a vector. These are the rules by which its C runtime, and
 * so nearly every program, finds the words in that line or in a response file. */
#ifndef WARPWHEEL_BASE_WINDOWS_WORDS_H
#define WARPWHEEL_BASE_WINDOWS_WORDS_H

#include "base/error.h"
#include "base/str.h"

/* For a program that is started directly, as Ninja starts its commands on Windows. */
const char *windows_quote(struct arena *a, const char *word);
/* For a program that quotes a word and its quotes, but forgets the backslashes before them. */
const char *windows_guard_backslashes(struct arena *a, const char *word);
char *windows_join(struct arena *a, const struct strlist *words);
/* Any white space separates, so this reads a response file too. */
struct strlist windows_split(struct arena *a, const char *text);
/* A process's own line, in which a line break is part of a word: Python does not quote one. */
struct strlist windows_split_command_line(struct arena *a, const char *line);

/* The arguments of a `cmd.exe` that runs the batch file `words[0]` and takes the other words as
 * plain text. NULL if one has a line break, which cannot be passed. */
char *windows_batch_arguments(struct arena *a, const struct strlist *words);

/* Whether the words are short enough for one command line. */
bool windows_line_fits(struct arena *a, const struct strlist *words);
/* A file for `@PATH`, rewritten only if it changes. Text beyond ASCII is written as UTF-16 with a
 * byte order mark, which Microsoft's and LLVM's tools both read. */
struct error *windows_response_write(struct arena *a, const char *path,
                                     const struct strlist *words);
/* Adds the words of a response file in UTF-8 or UTF-16. */
struct error *windows_response_read(struct arena *a, const char *path, struct strlist *words);
/* Adds the words, with those of the file in place of each `@FILE` that can be read from `dir`. */
void windows_add_expanded(struct arena *a, const char *dir, const struct strlist *words,
                          struct strlist *out);
/* The same for the words of variables such as `CL`. `names` ends with NULL. */
void windows_add_variables(struct arena *a, const char *dir, const char *const *names,
                           struct strlist *out);

/* Only such text reads the same in every code page. */
bool windows_is_ascii(const char *text);
/* Little-endian UTF-16 as UTF-8, such as the output of `cmd.exe /u`. */
char *windows_text_from_utf16(struct arena *a, const void *bytes, size_t size);

#endif
