#include "compile/landmarks.h"

#include "compile/markers.h"

#include <string.h>

enum { MOST_LINES = 1 << 22 };

struct survey {
    struct arena *arena;
    const struct tokens *text;
    VEC(uint64_t) outer_scopes;
    uint64_t scope, statement;
};

static uint64_t mix(uint64_t hash, uint64_t value) {
    hash = (hash ^ value) * UINT64_C(0x9e3779b97f4a7c15) + 1;
    return hash ^ hash >> 29;
}

/* Blanks stand in for the column, with the line break that a line marker forces. */
static uint64_t mix_blanks(uint64_t hash, const struct tokens *text, uint32_t at) {
    const char *before = text->text + text->items[at].offset;
    while (before > text->text && (before[-1] == ' ' || before[-1] == '\t'))
        hash = mix(hash, (unsigned char)*--before);
    return mix(hash, before > text->text && before[-1] == '\n');
}

static void mark_token(struct survey *s, uint32_t at, struct file_marks *file) {
    const struct token *token = &s->text->items[at];
    uint64_t spelling = token->size;
    if (token->line >= MOST_LINES)
        return;
    for (uint32_t i = 0; i < token->size; i++)
        spelling = mix(spelling, (unsigned char)s->text->text[token->offset + i]);
    while (file->count <= token->line)
        *VEC_ADD(s->arena, file) = 0;
    uint64_t *mark = &file->items[token->line];
    *mark = mix_blanks(mix(*mark ? *mark : mix(s->scope, s->statement), spelling), s->text, at);
    s->statement = mix(s->statement, spelling);
}

static void follow_scopes(struct survey *s, uint32_t word) {
    if (word == '{') {
        *VEC_ADD(s->arena, &s->outer_scopes) = s->scope;
        s->scope = mix(s->scope, s->statement);
    } else if (word == '}') {
        s->scope = s->outer_scopes.items[--s->outer_scopes.count];
    }
    if (word == '{' || word == '}' || word == ';')
        s->statement = 0;
}

/* Among lines that are alike, each gets its number and their count. */
static void tell_apart(struct arena *a, struct file_marks *file) {
    struct alike {
        uint32_t count, seen;
    } **groups = arena_array(a, file->count, sizeof(struct alike *));
    struct map by_mark = {0};
    for (size_t line = 0; line < file->count; line++) {
        if (!file->items[line])
            continue;
        struct map_entry *entry =
            map_insert(a, &by_mark, (const char *)&file->items[line], sizeof(uint64_t));
        groups[line] = entry->value = entry->value ? entry->value : ARENA_NEW(a, struct alike);
        groups[line]->count++;
    }
    for (size_t line = 0; line < file->count; line++)
        if (groups[line])
            file->items[line] =
                mix(mix(file->items[line], groups[line]->count), groups[line]->seen++);
}

static void survey_spans(struct survey *s, const struct map *by_name,
                         const struct path_map *names) {
    const struct tokens *text = s->text;
    struct map by_path = {0};
    for (size_t i = 0; i < text->spans.count; i++) {
        const struct span *span = &text->spans.items[i];
        const char *path = span->file->path;
        if (!map_has(&by_path, path))
            map_put(s->arena, &by_path, path,
                    map_get(by_name, path_map_name(s->arena, names, path)));
        struct file_marks *file = map_get(&by_path, path);
        uint32_t end = i + 1 < text->spans.count ? span[1].first : text->end;
        for (uint32_t at = span->first; at < end; at++) {
            if (file)
                mark_token(s, at, file);
            follow_scopes(s, text->items[at].word);
        }
    }
}

void landmarks_survey(struct arena *a, const struct tokens *text, const struct path_map *names,
                      const struct map *by_name) {
    survey_spans(&(struct survey){a, text}, by_name, names);
    for (size_t i = 0; i < by_name->count; i++)
        tell_apart(a, by_name->items[i].value);
}

/* The landmarks of each of the PTX's files, by its number. */
static struct file_marks **survey(struct arena *a, const struct ptx_lines *ptx,
                                  const struct tokens *text, const struct path_map *names) {
    struct file_marks **files = arena_array(a, ptx->files.count + 1, sizeof(struct file_marks *));
    struct map by_name = {0};
    for (size_t i = 0; i < ptx->files.count; i++) {
        const char *quoted = ptx->files.items[i];
        struct marker file = {.quoted = quoted,
                              .quoted_size = (size_t)(marker_skip_quoted(quoted) - quoted)};
        const char *name = marker_path(a, &file);
        if (!map_has(&by_name, name))
            map_put(a, &by_name, name, ARENA_NEW(a, struct file_marks));
        files[i + 1] = map_get(&by_name, name);
    }
    landmarks_survey(a, text, names, &by_name);
    return files;
}

bool landmarks_take(struct arena *a, const struct ptx_lines *ptx, const struct tokens *text,
                    const struct path_map *names, struct strbuf *landmarks) {
    struct file_marks **files = survey(a, ptx, text, names);
    for (size_t i = 0; i < ptx->places.count; i++) {
        struct place place = ptx->places.items[i];
        const struct file_marks *file = files[place.file];
        if (place.line >= file->count || !file->items[place.line])
            return false;
        strbuf_add_bytes(a, landmarks, &file->items[place.line], sizeof(uint64_t));
    }
    return true;
}

const struct place *landmarks_find(struct arena *a, const struct ptx_lines *ptx,
                                   const struct tokens *text, const struct path_map *names,
                                   const struct strbuf *landmarks) {
    if (landmarks->size != ptx->places.count * sizeof(uint64_t))
        return NULL;
    struct file_marks **files = survey(a, ptx, text, names);
    struct place *moved = arena_array(a, ptx->places.count + 1, sizeof *moved);
    for (size_t i = 0; i < ptx->places.count; i++) {
        uint32_t number = ptx->places.items[i].file,
                 line = i && moved[i - 1].file == number ? moved[i - 1].line + 1 : 1;
        const struct file_marks *file = files[number];
        uint64_t landmark;
        memcpy(&landmark, landmarks->data + i * sizeof landmark, sizeof landmark);
        while (line < file->count && file->items[line] != landmark)
            line++;
        if (line >= file->count)
            return NULL;
        moved[i] = (struct place){number, line};
    }
    return moved;
}
