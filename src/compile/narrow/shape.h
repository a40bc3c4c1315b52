/* The shape of one declaration: where it ends, its specifiers, and what it declares. */
#ifndef WARPWHEEL_COMPILE_NARROW_SHAPE_H
#define WARPWHEEL_COMPILE_NARROW_SHAPE_H

#include "compile/narrow/syntax.h"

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
    bool has_function_body;
    VEC(uint32_t) other_names; /* words of further declarators */
};

/* `limit` is the token that closes the enclosing block. `class_name` is 0 outside a class. */
void shape_read(struct arena *a, struct outline *outline, uint32_t first, uint32_t limit,
                uint32_t class_name, struct shape *out);

/* An explicit specialisation or instantiation. */
static inline bool shape_is_specialisation(const struct shape *shape) {
    return shape->is_instantiation || (shape->header && !shape->is_template);
}

#endif
