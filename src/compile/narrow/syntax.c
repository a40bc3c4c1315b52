#include "compile/narrow/syntax.h"

uint32_t syntax_after_group(const struct outline *outline, uint32_t at) {
    uint32_t partner = outline->tokens->items[at].partner;
    return (partner ? partner : at) + 1;
}

/* Only a name that was declared as a template opens an argument list; else `<` compares. */
static bool opens_arguments(const struct outline *outline, uint32_t at) {
    uint32_t before = word_at(outline, at - 1);
    if (word_at(outline, at) != '<')
        return false;
    if (before == WORD_TEMPLATE || before == WORD_CAST)
        return true;
    return word_is_name(before) && (traits_at(outline, at - 1) & NAME_TEMPLATE ||
                                    word_at(outline, at - 2) == WORD_TEMPLATE);
}

uint32_t syntax_after_arguments(const struct outline *outline, uint32_t at) {
    unsigned depth = 1;
    for (at++; !word_ends_everything(word_at(outline, at)); at = syntax_after_group(outline, at)) {
        if (opens_arguments(outline, at))
            depth++;
        else if (word_at(outline, at) == '>' && !--depth)
            return at + 1;
    }
    return 0;
}

uint32_t syntax_skip(const struct outline *outline, uint32_t at) {
    uint32_t next = syntax_after_group(outline, at);
    uint32_t past = opens_arguments(outline, next) ? syntax_after_arguments(outline, next) : 0;
    return past ? past : next;
}

uint32_t syntax_item_end(const struct outline *outline, uint32_t at) {
    for (uint32_t word;
         (word = word_at(outline, at)) != ',' && word != '>' && !word_ends_everything(word);)
        at = syntax_skip(outline, at);
    return at;
}

bool syntax_has(const struct outline *outline, uint32_t at, uint32_t end, uint32_t word) {
    for (; at < end; at++)
        if (word_at(outline, at) == word)
            return true;
    return false;
}

uint32_t syntax_skip_attributes(const struct outline *outline, uint32_t at) {
    for (;;) {
        uint32_t word = word_at(outline, at), next = word_at(outline, at + 1);
        if (word == WORD_ATTRIBUTE && next == '(')
            at = syntax_after_group(outline, at + 1);
        else if (word == '[' && next == '[')
            at = syntax_after_group(outline, at);
        else
            return at;
    }
}

/* The `(` of an operator's parameters, or the `;` of a using-declaration. */
static uint32_t after_operator(const struct outline *outline, uint32_t at) {
    at = word_at(outline, at + 1) == '(' ? syntax_after_group(outline, at + 1) : at + 1;
    while (word_at(outline, at) != '(' && !word_ends_everything(word_at(outline, at)))
        at = word_at(outline, at) == WORD_DECLTYPE ? syntax_after_group(outline, at + 1)
                                                   : syntax_skip(outline, at);
    return at;
}

void syntax_read_name(const struct outline *outline, uint32_t at, struct qualified_name *out) {
    *out = (struct qualified_name){at, at};
    for (at += word_at(outline, at) == WORD_SCOPE;; at = out->end + 1) {
        at += at > out->first && word_at(outline, at) == WORD_TEMPLATE;
        uint32_t word = word_at(outline, at);
        if (!word_is_name(word) && word != WORD_OPERATOR && word != '~')
            return;
        out->qualifier = out->last;
        out->last = at;
        out->arguments = 0;
        if (!word_is_name(word)) {
            out->end = word == '~' ? syntax_skip(outline, at + 1) : after_operator(outline, at);
            return;
        }
        uint32_t past =
            word_at(outline, at + 1) == '<' ? syntax_after_arguments(outline, at + 1) : 0;
        out->arguments = past ? at + 1 : 0;
        out->end = past ? past : at + 1;
        if (word_at(outline, out->end) != WORD_SCOPE)
            return;
    }
}

bool syntax_read_type(const struct outline *outline, uint32_t at, struct qualified_name *out) {
    bool is_const = false;
    at = syntax_skip_attributes(outline, at);
    for (uint32_t word; (word = word_at(outline, at)) == WORD_CONST || word == WORD_VOLATILE ||
                        word_is_type_key(word);
         at++)
        is_const |= word == WORD_CONST;
    syntax_read_name(outline, at, out);
    return is_const || word_at(outline, out->end) == WORD_CONST;
}
