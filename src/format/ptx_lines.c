#include "format/ptx_lines.h"

#include "base/map.h"

#include <stdlib.h>
#include <string.h>

static int compare_places(const void *first, const void *second) {
    const struct place *left = first, *right = second;
    if (left->file != right->file)
        return left->file < right->file ? -1 : 1;
    return (left->line > right->line) - (left->line < right->line);
}

size_t places_find(const struct places *places, struct place place) {
    const struct place *found =
        places->count ? bsearch(&place, places->items, places->count, sizeof place, compare_places)
                      : NULL;
    return found ? (size_t)(found - places->items) : SIZE_MAX;
}

/* Past a number and the blank after it, or NULL. */
static const char *read_number(const char *at, uint32_t *number) {
    enum { MOST_DIGITS = 9 };
    const char *start = at;
    for (*number = 0; *at >= '0' && *at <= '9' && at - start < MOST_DIGITS; at++)
        *number = *number * 10 + (uint32_t)(*at - '0');
    return at > start && *at == ' ' && (*start != '0' || at == start + 1) ? at + 1 : NULL;
}

static bool read_mention(struct arena *a, const char *at, struct ptx_lines *out) {
    struct place place;
    const char *start = read_number(at, &place.file),
               *next = start ? read_number(start, &place.line) : NULL;
    if (next && place.line)
        *VEC_ADD(a, &out->mentions) = (struct line_mention){start, next - 1, place};
    return next != NULL;
}

/* cicc has a tab on either side of a directive. Any other is from inline assembly. */
static bool read_mentions(struct arena *a, struct ptx_lines *out) {
    static const char loc[] = ".loc", call[] = ", inlined_at ";
    for (const char *at = out->text; (at = strstr(at, loc));) {
        bool starts_line = at - out->text >= 2 && str_starts(at - 2, "\n\t");
        at += strlen(loc);
        if (*at != '\t' && *at != ' ')
            continue;
        const char *caller = bytes_find(at, strcspn(at, "\n"), call);
        if (!starts_line || *at != '\t' || !read_mention(a, at + 1, out) ||
            (caller && !read_mention(a, caller + strlen(call), out)))
            return false;
    }
    return true;
}

static bool read_files(struct arena *a, struct ptx_lines *out) {
    static const char file[] = "\n\t.file\t";
    for (const char *at = out->text; (at = strstr(at, file));) {
        uint32_t number;
        at = read_number(at + strlen(file), &number);
        if (!at || *at != '"' || number != out->files.count + 1)
            return false;
        strlist_add(a, &out->files, at);
    }
    return true;
}

static bool list_places(struct arena *a, struct ptx_lines *out) {
    struct map seen = {0};
    for (size_t i = 0; i < out->mentions.count; i++) {
        const struct place *place = &out->mentions.items[i].place;
        if (!place->file || place->file > out->files.count)
            return false;
        map_insert(a, &seen, (const char *)place, sizeof *place);
        if (seen.count > out->places.count)
            *VEC_ADD(a, &out->places) = *place;
    }
    if (out->places.count)
        qsort(out->places.items, out->places.count, sizeof(struct place), compare_places);
    return true;
}

bool ptx_lines_read(struct arena *a, const char *ptx, struct ptx_lines *out) {
    *out = (struct ptx_lines){ptx};
    return read_files(a, out) && read_mentions(a, out) && list_places(a, out);
}

struct strbuf ptx_lines_move(struct arena *a, const struct ptx_lines *lines,
                             const struct place *moved) {
    size_t room = strlen(lines->text) + lines->mentions.count + 1;
    struct strbuf out = {arena_alloc(a, room), .capacity = room};
    const char **numbers = arena_array(a, lines->places.count, sizeof *numbers);
    const char *done = lines->text;
    for (size_t i = 0; i < lines->places.count; i++)
        numbers[i] = str_printf(a, "%lu", (unsigned long)moved[i].line);
    for (size_t i = 0; i < lines->mentions.count; i++) {
        const struct line_mention *mention = &lines->mentions.items[i];
        strbuf_add_bytes(a, &out, done, (size_t)(mention->start - done));
        strbuf_add(a, &out, numbers[places_find(&lines->places, mention->place)]);
        done = mention->end;
    }
    strbuf_add(a, &out, done);
    return out;
}
