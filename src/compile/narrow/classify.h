/* Decides, from a declaration's shape, how a program can come to depend on it. */
#ifndef WARPWHEEL_COMPILE_NARROW_CLASSIFY_H
#define WARPWHEEL_COMPILE_NARROW_CLASSIFY_H

#include "compile/narrow/shape.h"

struct subject {
    struct arena *arena;
    struct outline *outline;
    const struct shape *shape;
    struct decl *decl;
    uint32_t class_name; /* 0 outside a class */
};

/* Fills in the declaration, and adds to what the outline knows of each name. */
void classify_declaration(const struct subject *subject);

#endif
