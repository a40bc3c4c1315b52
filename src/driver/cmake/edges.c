#include "driver/cmake/edges.h"

#include <string.h>

/* Up to the first of `ends` that is not escaped. */
static const char *take_text(struct arena *a, const char **at, const char *ends) {
    struct strbuf text = {0};
    for (; **at && !strchr(ends, **at); ++*at) {
        if (**at == '$' && (*at)[1] && strchr("$ :", (*at)[1]))
            ++*at;
        strbuf_add_char(a, &text, **at);
    }
    return strbuf_text(&text);
}

/* Up to a colon, or to the paths that only give an order. */
static struct strlist take_paths(struct arena *a, const char **at) {
    struct strlist paths = {0};
    while (*(*at += strspn(*at, " ")) && **at != ':' && !str_starts(*at, "||")) {
        const char *path = take_text(a, at, " :");
        if (!str_eq(path, "|"))
            strlist_add(a, &paths, path);
    }
    return paths;
}

/* `line` is what follows `build `. NULL for an edge of CMake's own. */
static struct cmake_edge *add_edge(struct arena *a, struct cmake_edges *edges, const char *line) {
    struct cmake_edge edge = {.outputs = take_paths(a, &line)};
    line += strspn(line, ": ");
    edge.rule = take_text(a, &line, " ");
    edge.inputs = take_paths(a, &line);
    line += strspn(line, "|");
    edge.order_only = take_paths(a, &line);
    if (str_eq(edge.rule, "RERUN_CMAKE"))
        edges->configure_reads = edge.inputs;
    /* The `.util` ones are CMake's own targets, such as `install`. */
    if (!edge.outputs.count || str_eq(edge.rule, "RERUN_CMAKE") ||
        str_ends(edge.outputs.items[0], ".util"))
        return NULL;
    struct cmake_edge *added = VEC_ADD(a, edges);
    *added = edge;
    return added;
}

static void add_variable(struct arena *a, struct cmake_edge *edge, const char *line) {
    const char *name = take_text(a, &line, " =");
    line += strspn(line, " ");
    line += *line == '=';
    line += strspn(line, " ");
    map_put(a, &edge->variables, name, (void *)take_text(a, &line, ""));
}

struct cmake_edges cmake_edges_parse(struct arena *a, const char *text) {
    struct cmake_edges edges = {0};
    struct cmake_edge *edge = NULL;
    struct strlist lines = str_lines(a, text);
    for (size_t i = 0; i < lines.count; i++) {
        const char *line = lines.items[i], *statement = str_after(line, "build ");
        if (*line != ' ')
            edge = statement ? add_edge(a, &edges, statement) : NULL;
        else if (edge)
            add_variable(a, edge, line + strspn(line, " "));
    }
    return edges;
}

const char *cmake_edges_without_compiles(struct arena *a, const char *text) {
    struct strbuf kept = {0};
    struct arena scratch = {0};
    struct strlist lines = str_lines(&scratch, text);
    const struct cmake_edge *edge = NULL;
    for (size_t i = 0; i < lines.count; i++) {
        const char *line = lines.items[i], *statement = str_after(line, "build ");
        if (*line != ' ')
            edge = statement ? add_edge(&scratch, &(struct cmake_edges){0}, statement) : NULL;
        if (!edge || !cmake_edge_compiles(edge))
            strbuf_addf(a, &kept, "%s\n", line);
    }
    arena_free(&scratch);
    return strbuf_text(&kept);
}

bool cmake_edge_compiles(const struct cmake_edge *edge) {
    return strstr(edge->rule, "_COMPILER__") != NULL;
}
