/* Stepping through tokens: over brackets, template arguments, attributes and qualified names. */
#ifndef WARPWHEEL_COMPILE_NARROW_SYNTAX_H
#define WARPWHEEL_COMPILE_NARROW_SYNTAX_H

#include "compile/narrow/outline.h"

/* Token positions; 0 where there is none. */
struct qualified_name {
    uint32_t first, end;
    uint32_t last;      /* the final identifier, `operator` or `~` */
    uint32_t arguments; /* the `<` that follows `last` */
    uint32_t qualifier; /* the identifier before the final `::` */
};

/* `out->last` is 0 if no name stands there. */
void syntax_read_name(const struct outline *outline, uint32_t at, struct qualified_name *out);
/* The name of the type that an argument or a parameter starts with. True if it is `const`. */
bool syntax_read_type(const struct outline *outline, uint32_t at, struct qualified_name *out);

/* Past one token, or one bracketed group. */
uint32_t syntax_after_group(const struct outline *outline, uint32_t at);
/* Past the `>` that closes the `<` at `at`, or 0 if none does. */
uint32_t syntax_after_arguments(const struct outline *outline, uint32_t at);
/* Past one token, one bracketed group, or a template's name with its arguments. */
uint32_t syntax_skip(const struct outline *outline, uint32_t at);
uint32_t syntax_skip_attributes(const struct outline *outline, uint32_t at);
/* The `,` or closing bracket that ends the argument or parameter at `at`. */
uint32_t syntax_item_end(const struct outline *outline, uint32_t at);
bool syntax_has(const struct outline *outline, uint32_t at, uint32_t end, uint32_t word);

static inline bool word_ends_everything(uint32_t word) {
    return word == ';' || word == ')' || word == ']' || word == '}' || word == WORD_END;
}

#endif
