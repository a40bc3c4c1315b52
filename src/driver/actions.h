/* Runs a cell's compiles and links on one graph, the longest compile first, and reports each. */
#ifndef WARPWHEEL_DRIVER_ACTIONS_H
#define WARPWHEEL_DRIVER_ACTIONS_H

#include "compile/link.h"
#include "driver/cell.h"

/* A command that writes one file. */
struct action {
    const char *subject;   /* for people: the source, or the module's name */
    const char *output;    /* absolute, or relative to the build folder */
    struct strlist inputs; /* the outputs of other actions */
    struct strlist argv;
    const char *host_compiler; /* of a link that gcc or clang does or helps with; else NULL */
};

/* Called once the inputs of a link are there, to note all that it reads and fit its command. */
typedef struct error *link_preparer(struct arena *a, const struct cell *cell, void *context,
                                    const struct action *action, struct link *link);

/* The commands will run in `dir`, with `env` added. */
struct actions *actions_begin(struct arena *a, const struct cell *cell, const char *dir,
                              const struct strlist *env);
void actions_add_compile(struct actions *run, const struct action *action, const char *source);
void actions_add_link(struct actions *run, const struct action *action, link_preparer *prepare,
                      void *context);
struct error *actions_run(struct actions *run);

#endif
