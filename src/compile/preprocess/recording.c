#include "compile/preprocess/recording.h"

#include "base/path.h"
#include "base/version.h"
#include "compile/preprocess/headers.h"
#include "compile/preprocess/macros.h"
#include "engine/cache.h"

/* The parts of its entry in the cache. */
enum part { LOOKED_UP, OWN_MACROS, HEADERS, EVENTS, MACROS, TEXT, ENDING, PART_COUNT };

struct pp_recording {
    struct arena arena;
    struct pp_log log;
    const struct pp_file *file;
    struct digest key;
    struct cache_lock lock;
    /* At its start. */
    const struct pp_macro **own_macros;
    size_t text_start;
};

/* It is two libraries: torch, and its bindings, which differ with each Python. */
#define UMBRELLA "/torch/extension.h"

static bool is_library(const struct preprocessor *p) {
    const struct pp_file *file = p->file;
    const char *path = file->header->path, *library = p->request->library;
    return file->depth > 1 && !str_ends(path, UMBRELLA) &&
           (file->lexer.system || file->includer->is_command_line ||
            (library && path_below(path, library)));
}

/* Whether nothing is open that a recording would have to describe. */
static bool is_at_rest(const struct preprocessor *p) {
    return !p->doubt && !p->open_calls && !p->contexts.count && !p->open_pushes &&
           !p->options.saved && !*p->options.targets && !p->writer.has_far_column;
}

static struct strbuf loose_ends(struct arena *a, const struct preprocessor *p) {
    const struct pp_writer *writer = &p->writer;
    const uint64_t numbers[] = {p->counter, writer->is_line_open, writer->is_after_padding,
                                writer->was_system, writer->spacing};
    struct strbuf out = {0};
    for (size_t i = 0; i < ARRAY_LEN(numbers); i++)
        pp_put_number(a, &out, numbers[i]);
    return out;
}

static void take_loose_ends(struct preprocessor *p, struct pp_reader *reader) {
    p->counter = (unsigned)pp_take_number(reader, UINT32_MAX);
    p->writer.is_line_open = pp_take_number(reader, true);
    p->writer.is_after_padding = pp_take_number(reader, true);
    p->writer.was_system = pp_take_number(reader, true);
    p->writer.spacing = (enum pp_spacing)pp_take_number(reader, PP_SPACING_BLANK);
}

static struct digest key_for(struct arena *a, const struct preprocessor *p) {
    struct hasher hasher = p->macro_history;
    struct strbuf ends = loose_ends(a, p);
    hasher_add_field(&hasher, str_printf(a, "recording 1 " WARPWHEEL_VERSION " %s %d",
                                         p->dialect->identity, p->file->lexer.system));
    hasher_add(&hasher, &p->file->header->content.digest, sizeof(struct digest));
    hasher_add(&hasher, ends.data, ends.size);
    return hasher_finish(&hasher);
}

/* The program's macros, as they were at the start, as far as the filter has their names. */
static struct strbuf own_macros_among(const struct preprocessor *p, const char *filter) {
    struct pp_recording *recording = p->recording;
    struct strbuf out = {""};
    for (size_t i = 0; i < p->own_macros.count; i++) {
        const struct map_entry *name = &p->own_macros.items[i];
        uint64_t word, bits;
        memcpy(&word, filter + sizeof word * pp_filter_place(name->key, name->key_size, &bits),
               sizeof word);
        if ((word & bits) == bits)
            pp_macro_put(&recording->arena, &out, name->key, name->key_size,
                         recording->own_macros[i]);
    }
    return out;
}

static void start_log(struct preprocessor *p) {
    struct pp_recording *recording = p->recording;
    recording->log = (struct pp_log){&recording->arena};
    p->log = &recording->log;
    pp_header_number(p, p->file->header);
}

/* Replaying. */

struct earlier_header {
    struct pp_header *header;
    struct pp_token guard;
    bool is_once_only;
};

struct replay {
    struct preprocessor *p;
    struct pp_reader events;
    const struct cache_part *headers; /* a `struct pp_content` for each */
    struct pp_found found;            /* by the last search */
    VEC(struct earlier_header) changes;
};

static struct pp_reader reader_of(const struct cache_part *part) {
    return (struct pp_reader){part->data, part->data + part->size};
}

static void replay_find(struct replay *replay) {
    struct pp_reader *events = &replay->events;
    replay->p->file->lexer.system = (enum pp_system)pp_take_number(events, PP_SYSTEM_C);
    enum pp_search search = (enum pp_search)pp_take_number(events, PP_SEARCH_FORCED);
    bool is_next = pp_take_number(events, true);
    replay->found = pp_header_find(replay->p, pp_take_text(events).text, search, is_next);
}

static void replay_open(struct replay *replay) {
    struct preprocessor *p = replay->p;
    struct pp_found found = replay->found;
    struct pp_content known;
    size_t number = found.header ? pp_header_number(p, found.header) : SIZE_MAX;
    if (number >= replay->headers->size / sizeof known)
        return;
    memcpy(&known, replay->headers->data + number * sizeof known, sizeof known);
    pp_header_recognize(p, found.header, &known);
    if (pp_header_admit(p, found, pp_take_number(&replay->events, true)))
        pp_file_push(p, found);
}

static struct pp_header *header_to_change(struct replay *replay) {
    struct pp_header *header = replay->p->file->header;
    *VEC_ADD(replay->p->log->arena, &replay->changes) =
        (struct earlier_header){header, header->guard, header->is_once_only};
    return header;
}

static void replay_event(struct replay *replay) {
    struct preprocessor *p = replay->p;
    enum pp_event event = (enum pp_event)pp_take_number(&replay->events, PP_LEAVES);
    if (event == PP_FINDS) {
        replay_find(replay);
    } else if (event == PP_OPENS) {
        replay_open(replay);
    } else if (event == PP_MARKS_ONCE) {
        pp_header_mark_once_only(p, header_to_change(replay));
    } else if (event == PP_GUARDS) {
        struct pp_token guard = pp_take_text(&replay->events);
        guard.kind = guard.size ? PP_NAME : PP_END;
        pp_header_set_guard(p, header_to_change(replay), &guard);
    } else if (event == PP_NAMES_FILE) {
        pp_file_literal(p);
    } else if (event == PP_LEAVES && p->file != p->recording->file) {
        pp_file_pop(p);
    }
}

/* Each event is done again, and must write the log that it wrote before. Up to the first that does
 * not, reading the header will do the same, so only what that would skip has to be undone. */
static bool replay_events(struct preprocessor *p, const struct cache_part *parts) {
    struct replay replay = {p, .headers = &parts[HEADERS]};
    const struct cache_part *wanted = &parts[EVENTS];
    const struct strbuf *written = &p->log->events;
    struct pp_file *file = p->file, before = *file;
    bool agrees = true;
    for (size_t done = 0; agrees && done < wanted->size; done = written->size) {
        replay.events = (struct pp_reader){wanted->data + done, wanted->data + wanted->size};
        replay_event(&replay);
        agrees = !p->doubt && done < written->size && written->size <= wanted->size &&
                 memcmp(written->data + done, wanted->data + done, written->size - done) == 0;
    }
    p->file = file;
    *file = before;
    while (!agrees && replay.changes.count) {
        const struct earlier_header *earlier = &replay.changes.items[--replay.changes.count];
        earlier->header->guard = earlier->guard;
        if (!earlier->is_once_only)
            pp_header_unmark_once_only(p, earlier->header);
    }
    return agrees;
}

/* Runs of text take turns with the numbers of the headers that its line markers name. */
static void replay_text(struct preprocessor *p, struct pp_reader *reader) {
    const struct map *headers = &p->log->headers;
    for (;;) {
        struct pp_token run = pp_take_text(reader);
        pp_write_bytes(&p->writer, run.text, run.size);
        if (reader->at == reader->end || reader->is_damaged)
            return;
        const struct pp_header *header =
            headers->items[pp_take_number(reader, headers->count - 1)].value;
        pp_write_bytes(&p->writer, header->escaped_path, strlen(header->escaped_path));
    }
}

static void replay_effects(struct preprocessor *p, const struct cache_part *parts) {
    struct pp_reader text = reader_of(&parts[TEXT]), macros = reader_of(&parts[MACROS]),
                     ending = reader_of(&parts[ENDING]);
    replay_text(p, &text);
    pp_macros_take(p, &macros);
    pp_macros_add_to_history(p, parts[MACROS].data, parts[MACROS].size);
    take_loose_ends(p, &ending);
    if (text.is_damaged || macros.is_damaged || ending.is_damaged)
        pp_give_up(p, "a damaged recording in the cache");
    p->file->lexer.at += strlen(p->file->lexer.at);
    p->replayed_size += p->writer.text.size - p->recording->text_start;
}

/* The lock makes all who want one header wait for whoever came first. */
static bool fetch(struct preprocessor *p, struct cache_entry *entry) {
    struct pp_recording *recording = p->recording;
    if (cache_get(p->arena, &recording->key, entry))
        return true;
    cache_lock(&recording->arena, &recording->key, &recording->lock);
    if (!cache_get(p->arena, &recording->key, entry))
        return false;
    cache_unlock(&recording->lock);
    return true;
}

static bool replay(struct preprocessor *p) {
    struct cache_entry entry = {0};
    if (!fetch(p, &entry) || entry.count != PART_COUNT ||
        entry.items[LOOKED_UP].size != PP_FILTER_WORDS * sizeof(uint64_t))
        return false;
    const struct cache_part *parts = entry.items;
    struct strbuf own = own_macros_among(p, parts[LOOKED_UP].data);
    if (own.size != parts[OWN_MACROS].size ||
        memcmp(own.data, parts[OWN_MACROS].data, own.size) != 0)
        return false;
    start_log(p);
    if (!replay_events(p, parts))
        return false;
    replay_effects(p, parts);
    return true;
}

/* Recording. */

static struct strbuf known_headers(const struct pp_log *log) {
    struct strbuf out = {0};
    for (size_t i = 0; i < log->headers.count; i++) {
        const struct pp_header *header = log->headers.items[i].value;
        strbuf_add_bytes(log->arena, &out, &header->content, sizeof header->content);
    }
    return out;
}

static struct strbuf changed_macros(const struct preprocessor *p) {
    struct strbuf out = {""};
    for (size_t i = 0; i < p->log->changed.count; i++) {
        const struct map_entry *name = &p->log->changed.items[i];
        pp_macro_put(p->log->arena, &out, name->key, name->key_size, name->value);
    }
    return out;
}

static struct strbuf text_without_paths(const struct preprocessor *p) {
    const struct pp_writer *writer = &p->writer;
    struct arena *a = p->log->arena;
    size_t done = p->recording->text_start, room = writer->text.size - done + 1;
    struct strbuf out = {arena_alloc(a, room), .capacity = room};
    for (size_t i = 0; i < writer->mentions.count; i++) {
        const struct pp_mention *mention = &writer->mentions.items[i];
        pp_put_text(a, &out, writer->text.data + done, mention->start - done);
        pp_put_number(a, &out, mention->file_number);
        done = mention->end;
    }
    pp_put_text(a, &out, writer->text.data + done, writer->text.size - done);
    return out;
}

static void keep(const struct preprocessor *p, const struct strbuf *macros) {
    const struct pp_log *log = p->log;
    char *filter = (char *)p->looked_up;
    const struct strbuf parts[PART_COUNT] = {
        [LOOKED_UP] = {filter, PP_FILTER_WORDS * sizeof *p->looked_up},
        [OWN_MACROS] = own_macros_among(p, filter),
        [HEADERS] = known_headers(log),
        [EVENTS] = log->events,
        [MACROS] = *macros,
        [TEXT] = text_without_paths(p),
        [ENDING] = loose_ends(log->arena, p)};
    struct cache_entry entry = {0};
    for (size_t i = 0; i < PART_COUNT; i++)
        cache_entry_add(log->arena, &entry, "part", parts[i].data, parts[i].size);
    cache_put(&p->recording->key, &entry);
}

static void end(struct preprocessor *p) {
    cache_unlock(&p->recording->lock);
    arena_free(&p->recording->arena);
    p->recording = NULL;
    p->log = NULL;
    p->looked_up = NULL;
    p->writer.notes_mentions = false;
}

void pp_recording_enter(struct preprocessor *p) {
    if (p->recording || !p->dialect->identity || !is_library(p) || !is_at_rest(p))
        return;
    struct pp_recording *recording = p->recording = ARENA_NEW(p->arena, struct pp_recording);
    struct arena *a = &recording->arena;
    recording->file = p->file;
    recording->key = key_for(a, p);
    recording->text_start = p->writer.text.size;
    recording->own_macros = arena_array(a, p->own_macros.count, sizeof(struct pp_macro *));
    for (size_t i = 0; i < p->own_macros.count; i++) {
        const struct map_entry *name = &p->own_macros.items[i];
        recording->own_macros[i] = map_find(&p->macros, name->key, name->key_size)->value;
    }
    if (replay(p)) {
        end(p);
        return;
    }
    start_log(p);
    p->looked_up = arena_array(a, PP_FILTER_WORDS, sizeof *p->looked_up);
    p->writer.notes_mentions = true;
    p->writer.mentions.count = p->writer.file_number = 0;
}

void pp_recording_leave(struct preprocessor *p) {
    if (!p->recording || (p->file != p->recording->file && !p->doubt))
        return;
    struct strbuf macros = changed_macros(p);
    pp_macros_add_to_history(p, macros.data, macros.size);
    if (is_at_rest(p))
        keep(p, &macros);
    end(p);
}
