/* What `cc` does differently for cl, clang-cl, and an nvcc whose host compiler is cl. */
#ifndef WARPWHEEL_COMPILE_MSVC_MSVC_H
#define WARPWHEEL_COMPILE_MSVC_MSVC_H

#include "base/str.h"
#include "compile/job.h"

/* flags.c */
void msvc_read_command_line(struct arena *a, struct command_line *line);

/* plan.c: each gives an obstacle, or NULL. */
const char *msvc_plan(struct arena *a, const struct command_line *line, struct plan *plan);
/* Adds a run of cl, and notes its flags and its programs. */
const char *msvc_plan_add_step(struct arena *a, const struct command_line *line, struct plan *plan);
/* Goes before `SCRATCH_PLACEHOLDER` in a dry run, or nvcc would add the current folder's own. */
#define MSVC_SCRATCH_DRIVE "C:"
/* A command as nvcc prints it for cmd.exe, without that drive. `> FILE` becomes `redirect`, else
 * that is NULL. */
struct strlist msvc_split_nvcc_step(struct arena *a, const char *text, const char **redirect);

/* flags.c: each adds to `dirs`. */
#define MSVC_INCLUDE_VARIABLES ARGV("INCLUDE", "EXTERNAL_INCLUDE")
void msvc_add_flag_dirs(struct arena *a, const struct command_line *line, struct strlist *dirs);
/* `list` is the value of one of those variables, or NULL. */
void msvc_add_listed_dirs(struct arena *a, const char *list, struct strlist *dirs);
/* For `#include "x.h"`, cl looks beside every file that is still open, not only the innermost. */
void msvc_add_includer_dirs(struct arena *a, const struct memo *read, struct strlist *dirs);
/* All three kinds, for a command that has no plan; of nvcc's, not those that its own flags name. */
void msvc_add_all_dirs(struct arena *a, const struct command_line *line, const struct memo *read,
                       struct strlist *dirs);

/* includes.c */
/* Takes the headers out of a step's messages, and fails the step if they cannot be trusted. */
void msvc_take_messages(const struct job *job, size_t index);
void msvc_note_files(struct arena *a, const char *text, struct memo *files);
/* `inputs_study`, by cl's rules. May block narrowing. */
void msvc_study(struct arena *a, struct job *job);

/* text.c: as in narrow/narrow.h, for cl's way of writing preprocessed text. */
bool msvc_narrow_applies(const char *text, size_t size);
bool msvc_narrow_text(struct arena *a, const char *text, bool has_preamble, enum level level,
                      struct narrowed *out);

/* The lines in which `cl -showIncludes` names each header that it reads. */

struct include_notes {
    struct strlist files;
    const char *rest;   /* the other lines, but for the source's name, which cl always prints */
    bool is_translated; /* Visual Studio's language is not English */
    bool is_incomplete; /* a name is in the console's code page, and so leads to no file */
};

/* Relative names are taken from `dir`, which may be "". */
struct include_notes include_notes_read(struct arena *a, const char *output, const char *source,
                                        const char *dir);
/* The first of `files` is the source, which gets no line. */
void include_notes_write(struct arena *a, const struct strlist *files, struct strbuf *out);

#endif
