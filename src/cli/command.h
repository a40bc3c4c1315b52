/* A command is declared once: parsing, `--help` and "did you mean" all read these tables. */
#ifndef WARPWHEEL_CLI_COMMAND_H
#define WARPWHEEL_CLI_COMMAND_H

#include "base/error.h"
#include "base/str.h"

enum option_type {
    OPTION_FLAG,  /* bool */
    OPTION_TEXT,  /* const char * */
    OPTION_LIST,  /* struct strlist; one item each time that the option is given */
    OPTION_COUNT, /* unsigned, at least 1 */
    OPTION_SIZE,  /* uint64_t bytes, from `8G` and the like */
};

struct option_spec {
    const char *name;
    char letter; /* or 0 */
    enum option_type type;
    size_t offset;          /* into the command's own struct of options */
    const char *value_name; /* for the help; NULL for a flag */
    const char *help;
};

struct invocation {
    const void *options; /* the command's struct, zeroed and then filled in */
    struct strlist operands;
    int exit_status; /* for a command that has said all there is to say, and still fails */
};

#define ANY_NUMBER SIZE_MAX

/* Every command also takes `--help`, `--verbose` and `--quiet`. */
struct command {
    const char *name;
    const char *operands; /* for the help: "WHEEL..." */
    const char *summary;
    const struct option_spec *options; /* ends with a zeroed row; may be NULL */
    size_t options_size;
    size_t min_operands, max_operands;
    bool wraps_command; /* the first operand ends our options */
    bool hidden;        /* for the shims, not for people */
    struct error *(*run)(struct arena *a, struct invocation *call);
};

/* Ends with NULL. */
extern const struct command *const commands[];

#endif
