/* The macros that are defined. */
#ifndef WARPWHEEL_COMPILE_PREPROCESS_MACROS_H
#define WARPWHEEL_COMPILE_PREPROCESS_MACROS_H

#include "compile/preprocess/state.h"

static inline uint16_t pp_name_shape(const struct pp_token *name) {
    const unsigned char *text = (const unsigned char *)name->text;
    uint32_t ends = text[0] | (uint32_t)text[name->size / 2] << 8 |
                    (uint32_t)text[name->size - 1] << 16 | name->size << 24;
    return (uint16_t)(ends * 0x9e3779b1u >> 16);
}

/* NULL if the name is no macro. */
static inline struct pp_macro *pp_macro_find(const struct preprocessor *p,
                                             const struct pp_token *name) {
    if (p->looked_up) {
        uint64_t bits;
        size_t place = pp_filter_place(name->text, name->size, &bits);
        p->looked_up[place] |= bits;
    }
    const struct map_entry *entry =
        p->macro_shapes[pp_name_shape(name)] ? map_find(&p->macros, name->text, name->size) : NULL;
    return entry ? entry->value : NULL;
}

/* Such as `and`, which is no name to the preprocessor. */
bool pp_is_operator_name(const struct pp_token *token);
/* Gives up unless gcc certainly reads the token as we did. */
void pp_check_token(struct preprocessor *p, const struct pp_token *token);

void pp_macros_start(struct preprocessor *p);
/* These take the words that follow the directive's name. */
void pp_macro_define(struct preprocessor *p, const struct pp_tokens *words);
void pp_macro_undefine(struct preprocessor *p, const struct pp_tokens *words);
void pp_macro_push(struct preprocessor *p, const struct pp_token *name);
void pp_macro_pop(struct preprocessor *p, const struct pp_token *name);

/* Writes a name with its macro, which may be NULL. */
void pp_macro_put(struct arena *a, struct strbuf *out, const char *name, size_t size,
                  const struct pp_macro *macro);
/* Sets all that were so written. Their bytes must last. */
void pp_macros_take(struct preprocessor *p, struct pp_reader *reader);
void pp_macros_add_to_history(struct preprocessor *p, const char *written, size_t size);

#endif
