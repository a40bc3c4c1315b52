#include "wheel/record.h"

#include <inttypes.h>
#include <string.h>

struct cursor {
    const char *at, *end;
    size_t line;
};

static bool at_field_end(const struct cursor *c) {
    return c->at == c->end || *c->at == ',' || *c->at == '\r' || *c->at == '\n';
}

static bool accept(struct cursor *c, char wanted) {
    bool found = c->at < c->end && *c->at == wanted;
    c->at += found;
    return found;
}

static struct error *read_field(struct arena *a, struct cursor *c, const char **out) {
    bool is_quoted = accept(c, '"');
    const char *start = c->at;
    if (!is_quoted) {
        while (!at_field_end(c))
            c->at++;
        *out = str_slice(a, start, (size_t)(c->at - start));
        return NULL;
    }
    do {
        c->at = memchr(c->at, '"', (size_t)(c->end - c->at));
        if (!c->at)
            return error_new(a, "line %zu of RECORD has an unclosed quote", c->line);
        c->at++;
    } while (accept(c, '"'));
    if (!at_field_end(c))
        return error_new(a, "line %zu of RECORD has text after a closing quote", c->line);
    *out = str_replace(a, str_slice(a, start, (size_t)(c->at - 1 - start)), "\"\"", "\"");
    return NULL;
}

static struct error *read_row(struct arena *a, struct cursor *c, struct record_row *row) {
    *row = (struct record_row){.path = "", .hash = "", .size = "", .line = c->line};
    const char **fields[] = {&row->path, &row->hash, &row->size};
    do {
        const char *surplus;
        TRY(read_field(a, c, row->field_count < 3 ? fields[row->field_count] : &surplus));
        row->field_count++;
    } while (accept(c, ','));
    return NULL;
}

struct error *record_parse(struct arena *a, const char *text, size_t size, struct record *out) {
    *out = (struct record){0};
    for (struct cursor c = {text, text + size, 1}; c.at < c.end; c.line++) {
        if (*c.at != '\r' && *c.at != '\n')
            TRY(read_row(a, &c, VEC_ADD(a, out)));
        accept(&c, '\r');
        accept(&c, '\n');
    }
    for (size_t i = out->count; i-- > 0;)
        map_put(a, &out->by_path, out->items[i].path, &out->items[i]);
    return NULL;
}

const struct record_row *record_find(const struct record *record, const char *path) {
    return map_get(&record->by_path, path);
}

enum record_match record_compare(struct arena *a, const struct record_row *row,
                                 const struct digest *digest) {
    if (!*row->hash)
        return RECORD_NO_HASH;
    const char *written = str_after(row->hash, "sha256=");
    if (!written)
        return RECORD_OTHER_ALGORITHM;
    const char *expected = digest_base64url(a, digest);
    if (str_eq(written, expected) || str_eq_nocase(written, digest_hex(a, digest)))
        return RECORD_MATCHES;
    const char *unpadded = str_replace(a, written, "=", "");
    const char *url_safe = str_replace(a, str_replace(a, unpadded, "+", "-"), "/", "_");
    return str_eq(url_safe, expected) ? RECORD_MATCHES : RECORD_DIFFERS;
}

void record_add_row(struct arena *a, struct strbuf *text, const char *path,
                    const struct digest *digest, uint64_t size) {
    if (strpbrk(path, ",\"\r\n"))
        strbuf_addf(a, text, "\"%s\"", str_replace(a, path, "\"", "\"\""));
    else
        strbuf_add(a, text, path);
    if (digest)
        strbuf_addf(a, text, ",sha256=%s,%" PRIu64 "\n", digest_base64url(a, digest), size);
    else
        strbuf_add(a, text, ",,\n");
}
