/* Puts the preprocessor's questions to gcc, many at a time, and keeps the answers in the cache. */
#ifndef WARPWHEEL_COMPILE_PREPROCESS_ANSWERS_H
#define WARPWHEEL_COMPILE_PREPROCESS_ANSWERS_H

#include "base/os/process.h"
#include "compile/command_line.h"
#include "compile/inputs.h"
#include "compile/preprocess/preprocess.h"

struct dialect_probe {
    struct arena *arena;
    const struct command_line *line; /* the pass */
    struct strlist env;
    const char *folder;   /* a scratch folder of its own, by its absolute path */
    const char *identity; /* of the compiler, for keeping its answers in the cache; or NULL */
    struct map answers;
    struct search_list search;
    struct pp_dialect dialect;
};

/* Preprocesses with the pass's flags of those roles, once a source is added. */
struct os_command probe_command(const struct dialect_probe *probe, unsigned roles);
/* All that decides gcc's answers, without the flags that differ among files and checkouts. */
struct digest probe_identity(const struct dialect_probe *probe);
/* For `pp_dialect.ask`, with the probe as the context. */
const char *probe_answer(void *context, const struct pp_question *question);

#endif
