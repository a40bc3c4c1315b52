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
    const struct command *const *commands; /* all that the program has; ends with NULL */
    const void *options;                   /* the command's struct, zeroed and then filled in */
    struct strlist operands;
    int exit_status; /* for a command that has said all there is to say, and still fails */
};

#define ANY_NUMBER SIZE_MAX

/* Every command also takes `--help`, `--verbose` and `--quiet`. */
struct command {
    const char *name;
    const char *operands; /* for the help: "WHEEL..." */
    const char *summary;
    const char *notes; /* lines for the end of the help, such as the fields of `--json`; or NULL */
    const struct option_spec *options; /* ends with a zeroed row; may be NULL */
    size_t options_size;
    size_t min_operands, max_operands;
    bool wraps_command;  /* the first operand ends our options */
    bool knows_wrappers; /* for all others, those of `run` and `env` leave the environment */
    bool hidden;         /* for the shims, not for people */
    struct error *(*run)(struct arena *a, struct invocation *call);
};

struct common_options {
    bool help, verbose, quiet;
};

extern const struct option_spec common_option_specs[];

struct program_options {
    struct common_options common;
    bool version;
};

/* Reads the options that stand before the command's name, and moves `words` past them. */
struct error *arguments_parse_leading(struct arena *a, const char *const **words,
                                      struct program_options *options);
/* Reads a command's arguments by its option table. `words` ends with NULL. */
struct error *arguments_parse(struct arena *a, const struct command *command,
                              const char *const *words, struct common_options *common,
                              struct invocation *call);

const char *help_for_program(struct arena *a, const struct command *const *commands);
const char *help_for_command(struct arena *a, const struct command *command);

#endif
