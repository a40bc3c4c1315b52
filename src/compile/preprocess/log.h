/* What the preprocessor notes while it reads a library's header; see recording.h. */
#ifndef WARPWHEEL_COMPILE_PREPROCESS_LOG_H
#define WARPWHEEL_COMPILE_PREPROCESS_LOG_H

#include "base/map.h"
#include "base/str.h"
#include "compile/preprocess/lexer.h"

/* Each is followed by what the headers' text decides of it, and then by its outcome. */
enum pp_event { PP_FINDS = 1, PP_OPENS, PP_MARKS_ONCE, PP_GUARDS, PP_NAMES_FILE, PP_LEAVES };

enum { PP_FILTER_WORDS = 1 << 16 };

struct pp_log {
    struct arena *arena;
    struct strbuf events;
    struct map headers; /* by path; one's position is its number */
    struct map changed; /* the macros that were set, by name; NULL for one that was undefined */
};

/* These write nothing without a log. */
void pp_log_number(struct pp_log *log, uint64_t number);
void pp_log_text(struct pp_log *log, const char *text, size_t size);

/* The word of a Bloom filter that stands for the name, and its bits there. */
static inline size_t pp_filter_place(const char *name, size_t size, uint64_t *bits) {
    size_t hash = map_hash(name, size);
    *bits = UINT64_C(1) << (hash & 63) | UINT64_C(1) << (hash >> 6 & 63);
    return (hash >> 12) % PP_FILTER_WORDS;
}

void pp_put_number(struct arena *a, struct strbuf *out, uint64_t number);
void pp_put_text(struct arena *a, struct strbuf *out, const char *text, size_t size);

/* Reads what those wrote. Once it is damaged, it gives zeros and empty texts. */
struct pp_reader {
    const char *at, *end;
    bool is_damaged;
};

uint64_t pp_take_number(struct pp_reader *reader, uint64_t most);
/* A NUL follows its text. */
struct pp_token pp_take_text(struct pp_reader *reader);

#endif
