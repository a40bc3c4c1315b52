/* The edges of the Ninja file that CMake writes. */
#ifndef WARPWHEEL_DRIVER_CMAKE_EDGES_H
#define WARPWHEEL_DRIVER_CMAKE_EDGES_H

#include "base/map.h"
#include "base/str.h"

struct cmake_edge {
    const char *rule;
    struct strlist outputs;    /* never empty */
    struct strlist inputs;     /* less the next */
    struct strlist order_only; /* they are built first, but their change causes nothing */
    struct map variables;      /* to text */
};

struct cmake_edges {
    VEC_FIELDS(struct cmake_edge);  /* those that build something, and the phony ones */
    struct strlist configure_reads; /* the files whose change would have Ninja run CMake again */
};

/* Escapes are undone, and references to variables are left as they are. */
struct cmake_edges cmake_edges_parse(struct arena *a, const char *text);
/* The same file, less the edges that compile. Ninja then takes their objects as given. */
const char *cmake_edges_without_compiles(struct arena *a, const char *text);
bool cmake_edge_compiles(const struct cmake_edge *edge);

#endif
