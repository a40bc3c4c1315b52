/* The command and option tables, written out for shells and for readers. */
#ifndef WARPWHEEL_CLI_GENERATE_GENERATE_H
#define WARPWHEEL_CLI_GENERATE_GENERATE_H

#include "cli/command.h"

const char *generate_bash(struct arena *a);
const char *generate_zsh(struct arena *a);
const char *generate_fish(struct arena *a);
const char *generate_man(struct arena *a);
const char *generate_markdown(struct arena *a);

struct command_list {
    VEC_FIELDS(const struct command *);
};
struct command_list visible_commands(struct arena *a);

struct option_list {
    VEC_FIELDS(const struct option_spec *);
};
/* Its own, then those of every command. */
struct option_list all_options(struct arena *a, const struct command *command);

/* What a shell can offer for a value. */
enum offer_kind { OFFER_NOTHING, OFFER_WORDS, OFFER_FILES, OFFER_FOLDERS };
struct offer {
    enum offer_kind kind;
    const char *words; /* with spaces between them */
};
/* Judged by the first word of a synopsis, which may be NULL: `DIR`, `WHEEL...`, `info|prune`. */
struct offer offer_for(struct arena *a, const char *synopsis);

#endif
