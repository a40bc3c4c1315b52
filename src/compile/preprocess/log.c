#include "compile/preprocess/log.h"

void pp_put_number(struct arena *a, struct strbuf *out, uint64_t number) {
    for (; number >= 0x80; number >>= 7)
        strbuf_add_char(a, out, (char)(number | 0x80));
    strbuf_add_char(a, out, (char)number);
}

void pp_put_text(struct arena *a, struct strbuf *out, const char *text, size_t size) {
    pp_put_number(a, out, size);
    strbuf_add_bytes(a, out, text, size);
    strbuf_add_char(a, out, '\0');
}

void pp_log_number(struct pp_log *log, uint64_t number) {
    if (log)
        pp_put_number(log->arena, &log->events, number);
}

void pp_log_text(struct pp_log *log, const char *text, size_t size) {
    if (log)
        pp_put_text(log->arena, &log->events, text, size);
}

uint64_t pp_take_number(struct pp_reader *reader, uint64_t most) {
    uint64_t number = 0;
    bool has_more = true;
    for (unsigned shift = 0; has_more && shift < 64 && reader->at < reader->end; shift += 7) {
        has_more = *reader->at & 0x80;
        number |= (uint64_t)(*reader->at++ & 0x7f) << shift;
    }
    reader->is_damaged |= has_more || number > most;
    return reader->is_damaged ? 0 : number;
}

struct pp_token pp_take_text(struct pp_reader *reader) {
    uint32_t size = (uint32_t)pp_take_number(reader, INT32_MAX);
    const char *text = reader->at;
    reader->is_damaged |= size >= (size_t)(reader->end - text) || text[size];
    if (reader->is_damaged)
        return (struct pp_token){""};
    reader->at += size + 1;
    return (struct pp_token){text, size};
}
