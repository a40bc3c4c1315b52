/* One compile as the programs that the compiler's driver would run, and what identifies it. */
#ifndef WARPWHEEL_COMPILE_PLAN_H
#define WARPWHEEL_COMPILE_PLAN_H

#include "base/hash.h"
#include "compile/command_line.h"
#include "compile/session.h"

/* Set below `cc`, so that a compiler which is itself a wrapper does not wait for its own parent. */
#define NESTED_VARIABLE "WARPWHEEL_INSIDE_CC"
/* Stands in the steps for a folder that exists only once something must be compiled. */
#define SCRATCH_PLACEHOLDER "/warpwheel-scratch"
#define OBJECT_PLACEHOLDER SCRATCH_PLACEHOLDER "/object.o"
#define TEXT_DIGEST_PLACEHOLDER "<warpwheel-text>" /* of the first pass */

enum step_kind { STEP_PREPROCESS, STEP_SPLIT, STEP_DEVICE, STEP_ASSEMBLE, STEP_PACK, STEP_HOST };

struct plan_step {
    enum step_kind kind;
    struct strlist argv;
    struct strlist narrowed_argv;   /* where narrowed text needs another command; else empty */
    const char *output;             /* NULL for those that have several */
    struct strlist inputs, outputs; /* all of its files in the scratch folder */
    struct strbuf
        identity; /* of one of NVIDIA's tools: the other files that it reads, itself too */
};

struct plan {
    VEC(struct plan_step) steps; /* in an order in which they can run */
    struct strlist env;
    struct command_line preprocessor; /* the first step that preprocesses */
    const char *messages;             /* what the driver itself had to say */
    const char *narrowing_blocker;    /* NULL if the text may be narrowed */
    /* NULL where nvcc makes the id itself; see compile/module_id.h. */
    const char *module_id, *module_id_file;
    bool has_debug_info, has_device_lines;
    bool has_clang;              /* as the compiler or as nvcc's host, and not as clang-cl */
    struct strlist host_helpers; /* the programs that the host compiler's driver starts */
    bool is_for_windows;
    /* For HIP: the host's and the GPUs', which are all in one text and one compile. Else 0. */
    unsigned hip_passes;
    struct strlist search_dirs; /* for Windows; gcc and clang are asked for theirs */

    /* With this machine's folders hidden. */
    struct strbuf tools;            /* each program, by content */
    struct strbuf text_recipe;      /* what decides the preprocessed text, besides the files */
    struct strbuf code_recipe;      /* what decides the object, besides that text */
    struct strbuf surroundings;     /* the variables and the folder among that */
    struct strbuf search_variables; /* those of the text recipe */
    struct snapshot *snapshot;      /* as the session's */
};

/* Gives what is not understood, as `command_line.obstacle` does, or NULL. */
const char *plan_make(struct arena *a, const struct session *session,
                      const struct command_line *line, struct plan *plan);

/* Where the steps will find a program, or NULL. */
const char *plan_find_tool(struct arena *a, const struct plan *plan, const char *program);
/* cicc also writes the host's part of the source, which nothing reads. */
static inline bool plan_needs_output(const struct plan_step *step, const char *output) {
    return step->kind != STEP_DEVICE || !str_ends(output, ".cudafe1.c");
}
/* For gcc or clang, when it starts from preprocessed text. */
void plan_add_text_flags(struct arena *a, struct strlist *argv);

/* These are for the planner of each compiler. */
void plan_note_words(struct arena *a, const struct session *session, struct strbuf *recipe,
                     const struct strlist *words);
/* The value that the steps will see, or NULL. */
const char *plan_variable(const struct plan *plan, const char *name);
/* Finds the program as the steps will, and notes its content. False if it is not there. */
bool plan_note_tool(struct arena *a, struct plan *plan, const char *program);
/* See `loaded_libraries`. */
const char *plan_libraries(struct arena *a, const struct plan *plan, const char *program);

#endif
