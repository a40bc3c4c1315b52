/* All that a compile's result depends on in the file system: the files that it read, and the
 * places where a header would have been found first had it been there. */
#ifndef WARPWHEEL_COMPILE_INPUTS_H
#define WARPWHEEL_COMPILE_INPUTS_H

#include "base/hash.h"
#include "base/map.h"
#include "compile/session.h"

enum input_kind {
    INPUT_OWN = 'F',
    INPUT_SYSTEM = 'S',
    INPUT_TWIN = 'T', /* read under another name, or skipped as a copy of a file that was */
    INPUT_ABSENT = 'A',
    INPUT_PRESENT = 'P',
    INPUT_FOLDER = 'D', /* has a header's name, so the compiler passes over it */
};

struct input {
    enum input_kind kind;
    const char *path;
    const char *digest; /* in hex, for a file that was read */
    uint64_t signature; /* while its file has this one, it need not be read again; 0 for none */
};

struct inputs {
    VEC_FIELDS(struct input);
    struct map known;
    struct map spelled_out; /* absolute names in `#include`s, which do not move with a checkout */
    bool has_new_signatures;
    const char *volatility; /* why the files cannot vouch for the result; else NULL */
    bool embeds_files;      /* the preprocessed text cannot vouch for the result */
};

/* Does nothing for a path that is there already. */
void inputs_add(struct arena *a, struct inputs *inputs, enum input_kind kind, const char *path);
/* Reads the files added so far, and adds what their `#include`s and `__has_include`s depend on
 * when `search_dirs` are searched in that order. */
void inputs_study(struct arena *a, struct inputs *inputs, const struct strlist *search_dirs);
/* Why a compile that sees this text cannot be repeated from its files alone; else NULL. */
const char *inputs_volatility_of(const char *text);
/* Whether any file was written to since that moment, or one that was absent has come. */
bool inputs_touched_since(const struct inputs *inputs, int64_t time_ns);
/* The first change, in words, or NULL. Renews the signatures of files that are still the same. */
const char *inputs_find_change(struct arena *a, const struct session *session,
                               struct inputs *inputs);
/* The files that were read, the source first. */
struct strlist inputs_files(struct arena *a, const struct inputs *inputs, bool skip_system);

void inputs_write(struct arena *a, const struct session *session, const struct inputs *inputs,
                  struct strbuf *out);
/* Takes `text` over. False if it is damaged. */
bool inputs_parse(struct arena *a, const struct session *session, char *text, struct inputs *out);

/* For big files that seldom change: the digest is kept in the cache, by signature. */
bool inputs_hash_remembering(struct arena *a, const char *path, struct digest *out);
uint64_t inputs_signature(const char *path);

#endif
