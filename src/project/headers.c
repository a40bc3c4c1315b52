#include "project/headers.h"

#include <string.h>

static const char *next_line(const char *line) {
    line += strcspn(line, "\n");
    return line + (*line == '\n');
}

/* The size of the header's name that starts this line, or 0. */
static size_t name_size(const char *line) {
    size_t size = 0;
    while (line[size] > ' ' && line[size] <= '~' && line[size] != ':')
        size++;
    return line[size] == ':' ? size : 0;
}

struct headers headers_parse(struct arena *a, const char *text) {
    struct headers headers = {0};
    for (size_t size; (size = name_size(text));) {
        struct header *header = VEC_ADD(a, &headers);
        header->name = str_slice(a, text, size);
        const char *start = text + size + 1;
        start += strspn(start, " \t");
        do
            text = next_line(text);
        while (*text == ' ' || *text == '\t');
        const char *end = text;
        while (end > start && (end[-1] == '\n' || end[-1] == '\r'))
            end--;
        header->value = str_replace(a, str_slice(a, start, (size_t)(end - start)), "\r\n", "\n");
    }
    if (*text == '\n' || str_starts(text, "\r\n"))
        text = next_line(text);
    headers.body = *text ? text : NULL;
    return headers;
}

char *headers_text(struct arena *a, const struct headers *headers) {
    struct strbuf text = {0};
    for (size_t i = 0; i < headers->count; i++) {
        strbuf_addf(a, &text, "%s: ", headers->items[i].name);
        /* Each further line is indented, so that no value can start a header of its own. */
        for (const char *at = headers->items[i].value; *at; at++) {
            if (*at == '\r' && at[1] == '\n')
                continue;
            bool ends_line = *at == '\n' || *at == '\r';
            strbuf_add_bytes(a, &text, ends_line ? "\n" : at, 1);
            if (ends_line && at[1] != ' ' && at[1] != '\t')
                strbuf_add(a, &text, "        ");
        }
        strbuf_add_char(a, &text, '\n');
    }
    if (headers->body)
        strbuf_addf(a, &text, "\n%s", headers->body);
    return text.data ? text.data : str_dup(a, "");
}

static struct header *find(const struct headers *headers, const char *name) {
    for (size_t i = 0; i < headers->count; i++)
        if (str_eq_nocase(headers->items[i].name, name))
            return &headers->items[i];
    return NULL;
}

const char *headers_get(const struct headers *headers, const char *name) {
    const struct header *header = find(headers, name);
    return header ? header->value : NULL;
}

struct strlist headers_get_all(struct arena *a, const struct headers *headers, const char *name) {
    struct strlist values = {0};
    for (size_t i = 0; i < headers->count; i++)
        if (str_eq_nocase(headers->items[i].name, name))
            strlist_add(a, &values, headers->items[i].value);
    return values;
}

void headers_add(struct arena *a, struct headers *headers, const char *name, const char *value) {
    size_t index = headers->count;
    while (index > 0 && !str_eq_nocase(headers->items[index - 1].name, name))
        index--;
    if (!index)
        index = headers->count;
    struct header *last = VEC_ADD(a, headers), *slot = &headers->items[index];
    memmove(slot + 1, slot, (size_t)(last - slot) * sizeof *slot);
    *slot = (struct header){name, value};
}

void headers_add_unique(struct arena *a, struct headers *headers, const char *name,
                        const char *value) {
    struct strlist present = headers_get_all(a, headers, name);
    if (!strlist_has(&present, value))
        headers_add(a, headers, name, value);
}

void headers_set(struct arena *a, struct headers *headers, const char *name, const char *value) {
    struct header *header = find(headers, name);
    if (header)
        header->value = value;
    else
        headers_add(a, headers, name, value);
}

void headers_remove(struct headers *headers, const char *name) {
    size_t kept = 0;
    for (size_t i = 0; i < headers->count; i++)
        if (!str_eq_nocase(headers->items[i].name, name))
            headers->items[kept++] = headers->items[i];
    headers->count = kept;
}

struct headers headers_copy(struct arena *a, const struct headers *headers) {
    struct headers copy = {.body = headers->body};
    for (size_t i = 0; i < headers->count; i++)
        *VEC_ADD(a, &copy) = headers->items[i];
    return copy;
}
