/* The one rule of freshness. A memo lists what a piece of work depended on, each with the state in
 * which the work found it. The work's result holds while every one is still in that state.
 *
 *     struct memo memo = memo_begin();
 *     memo_note(a, &memo, "a flag", flags);             what is known beforehand
 *     memo_watch(a, &memo, WATCH_FILE, path);
 *     const char *why = memo_recall(a, &memo, file);    NULL if the last result holds
 *     ...do the work, and watch what it turns out to have read...
 *     memo_watch(a, &memo, WATCH_OUTPUT, output);
 *     memo_save(a, &memo, file);
 */
#ifndef WARPWHEEL_ENGINE_MEMO_H
#define WARPWHEEL_ENGINE_MEMO_H

#include "base/hash.h"
#include "base/map.h"
#include "base/os/file.h"
#include "engine/path_map.h"

enum watch_kind {
    WATCH_FACT = 'N',     /* whatever the caller noted; the name is the subject of "changed" */
    WATCH_VARIABLE = 'V', /* of the environment */
    WATCH_FILE = 'F',     /* its bytes and whether it is executable, or its absence */
    WATCH_OUTPUT = 'O',   /* the same, for a file that the work wrote */
    WATCH_IDENTITY = 'I', /* size, times and inode: for a folder, or a file too large to read */
    WATCH_OUTPUT_IDENTITY = 'W', /* the same, for a file that the work wrote */
    WATCH_TYPE = 'T',            /* whether it is a file, something else, or absent */
    WATCH_LINK = 'L',            /* what a symbolic link says */
    WATCH_MATCHES = 'M',         /* the paths that a pattern matches; see `fs_glob` */
    WATCH_LISTING = 'D',         /* the names in a folder, less those that builds add */
};

struct watch {
    enum watch_kind kind;
    const char *name;
    const char *state;  /* one word; NULL until it is observed */
    uint64_t signature; /* while a file has this one, it need not be read again; 0 for none */
    char role;          /* a letter of the caller's, which is saved too; or 0 */
    bool is_late;       /* observed only after the work had begun */
    bool is_verbatim;   /* its path does not move with the path map */
};

/* Saves looking twice at what many memos share, while nothing is being written. Empty when zeroed,
 * and for one thread. */
struct snapshot {
    struct arena arena;
    struct map states;
};

struct memo {
    VEC_FIELDS(struct watch);
    struct map names;
    const char *answer; /* text that the work gave, to be recalled with it; may be NULL */
    const char *doubt;  /* why the watches cannot vouch for the result; such a memo is not saved */
    const char *raced;  /* the input for which `memo_finish` gave its verdict */
    int64_t started_ns;
    bool has_new_signatures;
    bool is_after_work;           /* its late watches were observed when the work had ended */
    bool is_forced;               /* by `--no-cache`: no saved memo vouches for this work */
    const struct path_map *paths; /* may be NULL */
    struct snapshot *snapshot;    /* may be NULL */
};

struct memo memo_begin(void);
/* Gives the watch, which holds until the next is added. A second one like it is the same. */
struct watch *memo_watch(struct arena *a, struct memo *memo, enum watch_kind kind,
                         const char *name);
void memo_watch_all(struct arena *a, struct memo *memo, enum watch_kind kind,
                    const char *const *names);
/* Watches each link on the way to `path`. `seen` saves looking at a folder twice. */
void memo_watch_links(struct arena *a, struct memo *memo, struct map *seen, const char *path);
struct watch *memo_find(const struct memo *memo, enum watch_kind kind, const char *name);
/* Notes under one subject add up, in their order. A NULL text differs from an empty one. */
void memo_note(struct arena *a, struct memo *memo, const char *subject, const char *text);
void memo_note_bytes(struct arena *a, struct memo *memo, const char *subject, const void *bytes,
                     size_t size);
void memo_note_words(struct arena *a, struct memo *memo, const char *subject,
                     const struct strlist *words);
/* The file's present state as a fact, for one that may move or go before the memo is saved. */
void memo_note_file(struct arena *a, struct memo *memo, const char *name, const char *path);
/* For a program that may read any variable: all of them, except those that describe only the
 * terminal, the shell or the job limits. */
void memo_note_environment(struct arena *a, struct memo *memo);
/* For a file whose bytes the caller has just read, after it took `stat`. */
void memo_set_file(struct arena *a, struct watch *watch, const struct os_stat *stat,
                   const void *bytes, size_t size);
void memo_set_digest(struct arena *a, struct watch *watch, const struct os_stat *stat,
                     const struct digest *digest);
void memo_set_type(struct watch *watch, enum os_kind kind);

/* Takes the state of each input that has none yet. Call it before the work reads them. */
void memo_observe(struct arena *a, struct memo *memo);
/* Why `last` does not vouch for the work that `now` begins to describe. NULL if it does, and then
 * `now` takes its watches and its answer. */
const char *memo_compare(struct arena *a, struct memo *now, struct memo *last);
/* The same for the memo in a file. If that is stale it is removed, and the watches so far are
 * observed, so that the work can begin. */
const char *memo_recall(struct arena *a, struct memo *memo, const char *path);
/* Whether `memo_recall` finds the result fresh. If not, `-v` prints "WORK, because REASON". */
bool memo_is_fresh(struct arena *a, struct memo *memo, const char *path, const char *work);
/* False if the file is absent or damaged, and then `out` is empty. */
bool memo_load(struct arena *a, const char *path, struct memo *out);
/* Observes the other watches, and writes the memo unless there is a doubt. A memo that cannot be
 * written only costs the work again. */
void memo_save(struct arena *a, struct memo *memo, const char *path);
/* The same, for work that may write to its own inputs: those count as they were first observed. */
void memo_write(struct arena *a, struct memo *memo, const char *path);

enum race {
    RACE_NONE,
    RACE_POSSIBLE, /* a file got a new link or name, which may or may not have replaced another */
    RACE_CERTAIN,
};
/* Observes the other watches, and tells whether an input changed while the work ran. */
enum race memo_finish(struct arena *a, struct memo *memo);

/* Of all that has been observed. */
struct digest memo_digest(struct arena *a, const struct memo *memo);
/* The same, for a key that is to outlast this version of warpwheel. */
void memo_hash(struct arena *a, const struct memo *memo, struct hasher *hasher);
struct strbuf memo_encode(struct arena *a, const struct memo *memo);
/* Takes over `text`, which a NUL must follow. False if it is damaged. `out->paths` must be set. */
bool memo_decode(struct arena *a, char *text, size_t size, struct memo *out);

/* The state that such a watch would have now. */
const char *watch_state(struct arena *a, enum watch_kind kind, const char *name);
/* Changes whenever a file does. 0 for one so young that it could change again unseen. */
uint64_t file_signature(const char *path);
uint64_t stat_signature(const struct os_stat *stat);
/* A word that stands for a file's bytes, or NULL if it cannot be read. `snapshot` may be NULL. */
const char *file_state(struct arena *a, struct snapshot *snapshot, const char *path);
/* A large file's digest is kept in the cache, by its signature. False if it cannot be read. */
bool file_digest(const char *path, struct digest *out);

#endif
