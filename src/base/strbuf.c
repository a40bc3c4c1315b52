#include "base/str.h"

#include <string.h>

void strbuf_add_bytes(struct arena *a, struct strbuf *buf, const void *bytes, size_t size) {
    if (buf->capacity - buf->size <= size) {
        size_t needed = buf->size + size + 1;
        buf->capacity = needed > buf->capacity * 2 ? needed + 32 : buf->capacity * 2;
        char *grown = arena_alloc(a, buf->capacity);
        buf->data = buf->size ? memcpy(grown, buf->data, buf->size) : grown;
    }
    if (size)
        memcpy(buf->data + buf->size, bytes, size);
    buf->size += size;
    buf->data[buf->size] = '\0';
}

void strbuf_add(struct arena *a, struct strbuf *buf, const char *text) {
    strbuf_add_bytes(a, buf, text, strlen(text));
}

void strbuf_add_char(struct arena *a, struct strbuf *buf, char c) {
    strbuf_add_bytes(a, buf, &c, 1);
}

void strbuf_addf(struct arena *a, struct strbuf *buf, const char *format, ...) {
    va_list args;
    va_start(args, format);
    strbuf_add(a, buf, str_vprintf(a, format, args));
    va_end(args);
}

const char *strbuf_text(const struct strbuf *buf) {
    return buf->data ? buf->data : "";
}

void strbuf_add_number(struct arena *a, struct strbuf *buf, uint64_t value, size_t width) {
    unsigned char bytes[8];
    for (size_t i = 0; i < width; i++)
        bytes[i] = (unsigned char)(value >> 8 * i);
    strbuf_add_bytes(a, buf, bytes, width);
}
