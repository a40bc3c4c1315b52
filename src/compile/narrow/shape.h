/* Reading one declaration: its syntax, its shape, and how a program can come to depend on it. */
#ifndef WARPWHEEL_COMPILE_NARROW_SHAPE_H
#define WARPWHEEL_COMPILE_NARROW_SHAPE_H

#include "compile/narrow/outline.h"

/* Stepping through tokens: over brackets, template arguments, attributes and qualified names. */

/* Token positions; 0 where there is none. */
struct qualified_name {
    uint32_t first, end;
    uint32_t last;      /* the final identifier, `operator` or `~` */
    uint32_t arguments; /* the `<` that follows `last` */
    uint32_t qualifier; /* the identifier before the final `::` */
};

/* `out->last` is 0 if no name stands there. */
void syntax_read_name(const struct outline *outline, uint32_t at, struct qualified_name *out);
/* The first of the identifiers and `::` that lead up to the name at `at`. */
uint32_t syntax_name_start(const struct outline *outline, uint32_t at);
/* The name of the type that an argument or a parameter starts with. True if it is `const`. */
bool syntax_read_type(const struct outline *outline, uint32_t at, struct qualified_name *out);

/* Past one token, or one bracketed group. */
uint32_t syntax_after_group(const struct outline *outline, uint32_t at);
/* Past one token, one bracketed group, or a template's name with its arguments. */
uint32_t syntax_skip(const struct outline *outline, uint32_t at);
uint32_t syntax_skip_attributes(const struct outline *outline, uint32_t at);
/* The `,` or closing bracket that ends the argument or parameter at `at`. */
uint32_t syntax_item_end(const struct outline *outline, uint32_t at);
bool syntax_has(const struct outline *outline, uint32_t at, uint32_t end, uint32_t word);
bool syntax_spells(const struct outline *outline, uint32_t at, uint32_t end, const char *text);
/* Whether the name ends as those of `shared_ptr` and its like do. */
bool syntax_is_smart_pointer(const struct outline *outline, uint32_t at);

/* Whether they name `initializer_list`, or make one by `auto x = {`. */
bool syntax_has_list(const struct outline *outline, uint32_t at, uint32_t end);
/* Whether they hold a structured binding. */
bool syntax_has_binding(const struct outline *outline, uint32_t at, uint32_t end);
/* Whether a lambda, or what looks like one, starts between those tokens. */
bool syntax_has_lambda(const struct outline *outline, uint32_t at, uint32_t end);

static inline bool word_ends_everything(uint32_t word) {
    return word == ';' || word == ')' || word == ']' || word == '}' || word == WORD_END;
}

/* The shape of one declaration: where it ends, its specifiers, and what it declares. */

/* Token positions are 0 where there is none. */
struct shape {
    uint32_t end;
    bool is_unclear;
    uint32_t header, header_end; /* all of its `template <...>` */
    bool is_template;            /* has template parameters */
    bool is_instantiation;       /* `template class X<int>;` */
    bool has[WORD_FIRST_NAME];   /* the keywords among its specifiers */
    bool is_kernel, is_on_device;
    bool is_anchored;  /* by an attribute such as `used` or `constructor` */
    uint32_t type_key; /* `class`, `enum`, ... of a type that it declares */
    uint32_t type_body;
    struct qualified_name type; /* that type, or the one that its specifiers name */
    struct qualified_name name; /* the first declarator */
    uint32_t parameters;        /* the `(` after that */
    uint32_t initializer;
    uint32_t member_initializers; /* the `:` of a constructor */
    uint32_t function_body;       /* its `{` */
    VEC(uint32_t) other_names;    /* words of further declarators */
};

/* `limit` is the token that closes the enclosing block. `class_name` is 0 outside a class. */
void shape_read(struct arena *a, struct outline *outline, uint32_t first, uint32_t limit,
                uint32_t class_name, struct shape *out);

/* An explicit specialisation or instantiation. */
static inline bool shape_is_specialisation(const struct shape *shape) {
    return shape->is_instantiation || (shape->header && !shape->is_template);
}

/* Decides, from a declaration's shape, how a program can come to depend on it. */

struct subject {
    struct arena *arena;
    struct outline *outline;
    const struct shape *shape;
    struct decl *decl;
    uint32_t class_name; /* 0 outside a class */
};

static inline uint32_t word_of(const struct subject *subject, uint32_t at) {
    return word_at(subject->outline, at);
}

static inline bool is_type_name(const struct subject *subject, uint32_t at) {
    return traits_at(subject->outline, at) & (NAME_CLASS | NAME_ALIAS);
}

/* Whether the word is one of the parameters in its own `template <...>`. */
bool subject_has_parameter(const struct subject *subject, uint32_t word);
/* The same, or of one of the classes around it. */
bool decl_sees_parameter(const struct outline *outline, const struct decl *decl, uint32_t word);

/* Fills in the declaration, and adds to what the outline knows of each name. */
void classify_declaration(const struct subject *subject);

#endif
