#include "compile/line_set.h"

#include "base/fs.h"
#include "compile/markers.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

/* A file with more lines than this is taken as emitted throughout. */
enum { MOST_LINES = 1 << 22 };

static struct lines *lines_of(struct arena *a, struct map *files, const char *name, size_t size) {
    struct map_entry *entry = map_insert(a, files, name, size);
    if (!entry->value)
        entry->value = ARENA_NEW(a, struct lines);
    return entry->value;
}

void lines_mark(struct arena *a, struct lines *lines, unsigned long first, unsigned long last) {
    lines->is_whole |= last >= MOST_LINES;
    while (!lines->is_whole && lines->count <= last)
        *VEC_ADD(a, lines) = false;
    for (; !lines->is_whole && first <= last; first++)
        lines->items[first] = true;
}

static void write_runs(struct arena *a, const struct map_entry *file, struct strbuf *out) {
    const struct lines *lines = file->value;
    int size = (int)file->key_size;
    if (lines->is_whole)
        strbuf_addf(a, out, "# 0 %.*s %d\n", size, file->key, MOST_LINES);
    for (size_t first = 0, last; first < lines->count; first = last + 1) {
        for (last = first;
             lines->items[first] && last + 1 < lines->count && lines->items[last + 1];)
            last++;
        if (lines->items[first])
            strbuf_addf(a, out, "# %zu %.*s %zu\n", first, size, file->key, last);
    }
}

const char *emitted_lines_read(struct arena *a, const char *device_source) {
    struct map files = {0};
    struct lines *lines = NULL;
    struct strbuf out = {0};
    unsigned long line = 0;
    for (const char *at = device_source, *end; *at; at = end + (*end != '\0')) {
        char *name;
        end = strchr(at, '\n') ? strchr(at, '\n') : at + strlen(at);
        if (at[0] == '#' && at[1] == ' ' && isdigit((unsigned char)at[2])) {
            line = strtoul(at + 2, &name, 10);
            if (str_starts(name, " \""))
                lines = lines_of(a, &files, name + 1,
                                 (size_t)(marker_skip_quoted(name + 1) - name - 1));
            continue;
        }
        if (lines && end > at)
            lines_mark(a, lines, line, line);
        line++;
    }
    for (size_t i = 0; i < files.count; i++)
        write_runs(a, &files.items[i], &out);
    return strbuf_text(&out);
}

struct lines *line_set_file(struct arena *a, struct line_set *set, const char *path) {
    if (!map_has(&set->spelled, path)) {
        const char *absolute = fs_absolute(a, path);
        map_put(a, &set->spelled, path, lines_of(a, &set->files, absolute, strlen(absolute)));
    }
    return map_get(&set->spelled, path);
}

/* Tokens are mostly asked for in order, so the last span is nearly always the one. */
struct lines *line_set_file_at(struct arena *a, struct line_set *set, const struct tokens *tokens,
                               uint32_t at) {
    const struct span *span = set->span;
    if (set->tokens != tokens || at < span->first ||
        (span + 1 < tokens->spans.items + tokens->spans.count && at >= span[1].first)) {
        set->tokens = tokens;
        set->span = tokens_span(tokens, at);
        set->lines = line_set_file(a, set, set->span->file->path);
    }
    return set->lines;
}

void line_set_read(struct arena *a, struct line_set *set, const char *emitted_lines) {
    struct marker marker;
    for (const char *at = emitted_lines; (at = marker_next(at, &marker)); at = marker.quoted)
        lines_mark(a, line_set_file(a, set, marker_path(a, &marker)), marker.line,
                   strtoul(marker.quoted + marker.quoted_size, NULL, 10));
}

bool line_set_has(struct arena *a, struct line_set *set, const struct tokens *tokens, uint32_t at) {
    const struct lines *lines = line_set_file_at(a, set, tokens, at);
    uint32_t line = tokens->items[at].line;
    return lines->is_whole || (line < lines->count && lines->items[line]);
}

bool line_set_is_within(struct arena *a, struct line_set *set, const struct tokens *tokens) {
    for (size_t i = 0; i < tokens->spans.count; i++)
        line_set_file(a, set, tokens->spans.items[i].file->path)->is_in_text = true;
    for (size_t i = 0; i < set->files.count; i++) {
        const struct lines *lines = set->files.items[i].value;
        if ((lines->count || lines->is_whole) && !lines->is_in_text)
            return false;
    }
    return true;
}

struct digest line_set_rank(struct arena *a, const struct line_set *set) {
    struct hasher hasher;
    hasher_start(&hasher);
    for (size_t i = 0; i < set->files.count; i++) {
        struct lines *lines = set->files.items[i].value;
        lines->ranks = arena_array(a, lines->count + 1, sizeof *lines->ranks);
        for (size_t line = 0; line < lines->count; line++)
            lines->ranks[line + 1] = lines->ranks[line] + lines->items[line];
        hasher_add(&hasher, &lines->count, sizeof lines->count);
        if (lines->count)
            hasher_add(&hasher, lines->items, lines->count);
    }
    return hasher_finish(&hasher);
}
