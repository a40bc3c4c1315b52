/* Finds what a compile depends on without having read it. The files are searched as plain text,
 * so a line that `#if` skips counts too: that may cost a needless check, never a stale object. */
#include "compile/inputs.h"

#include "base/fs.h"
#include "base/path.h"
#include "compile/excerpts.h"

#include <string.h>

enum { DIGEST_DIGITS = 2 * sizeof(struct digest) };

struct study {
    struct arena *arena;
    struct memo *inputs;
    const struct strlist *search_dirs;
    struct excerpts excerpts;
    struct header_search places;
    struct map sizes;              /* of the files that were read */
    struct map searched;           /* names that were followed through `search_dirs` */
    struct map digests;            /* of the files that were read */
    struct map spelled_out;        /* absolute names, which do not move with a checkout */
    struct strlist computing_dirs; /* of files with an `#include MACRO` */
    bool reads_more;
};

void inputs_add(struct arena *a, struct memo *inputs, enum input_role role, const char *path) {
    struct watch *watch = memo_watch(a, inputs, WATCH_FILE, path);
    watch->role = (char)(watch->role ? watch->role : (char)role);
}

struct strlist inputs_files(struct arena *a, const struct memo *inputs, bool skip_system) {
    struct strlist files = {0};
    for (size_t i = 0; i < inputs->count; i++)
        if (inputs->items[i].role == INPUT_OWN ||
            (inputs->items[i].role == INPUT_SYSTEM && !skip_system))
            strlist_add(a, &files, inputs->items[i].name);
    return files;
}

/* Adds the folder in a line such as `ignoring duplicate directory "include"`. */
static void add_ignored(struct arena *a, const char *line, const char *why, struct strlist *list) {
    const char *rest = str_after(line, str_printf(a, "ignoring %s directory \"", why));
    if (rest && *rest)
        strlist_add_unique(a, list, str_slice(a, rest, strlen(rest) - 1));
}

bool search_list_read(struct arena *a, const char *report, struct search_list *out) {
    struct strlist lines = str_lines(a, report);
    bool is_listing = false;
    *out = (struct search_list){0};
    for (size_t i = 0; i < lines.count; i++) {
        const char *line = lines.items[i];
        if (str_starts(line, "End of search list"))
            return true;
        add_ignored(a, line, "nonexistent", &out->missing);
        add_ignored(a, line, "duplicate", &out->duplicates);
        if (is_listing && line[0] == ' ')
            strlist_add(a, &out->folders, line + 1);
        else if (str_starts(line, "#include <"))
            out->first_angled = out->folders.count;
        is_listing |= str_starts(line, "#include ");
    }
    return false;
}

void search_list_watch_duplicates(struct arena *a, const struct search_list *list,
                                  struct memo *inputs) {
    struct map seen = {0};
    for (size_t i = 0; i < list->duplicates.count; i++)
        for (size_t j = 0; j < list->folders.count; j++) {
            const char *duplicate = list->duplicates.items[i], *folder = list->folders.items[j];
            if (str_eq(duplicate, folder) || !fs_is_same_file(duplicate, folder))
                continue;
            memo_watch_links(a, inputs, &seen, duplicate);
            memo_watch_links(a, inputs, &seen, folder);
        }
}

static const struct os_stat *stat_of(struct header_search *search, const char *path, size_t size) {
    struct map_entry *entry = map_insert(search->arena, &search->stats, path, size);
    if (!entry->value) {
        struct os_stat stat = os_stat(str_slice(search->arena, path, size));
        entry->value = arena_copy(search->arena, &stat, sizeof stat);
    }
    return entry->value;
}

static void watch_type(struct header_search *search, const char *path, enum os_kind kind) {
    if (memo_find(search->inputs, WATCH_FILE, path))
        return;
    struct watch *watch = memo_watch(search->arena, search->inputs, WATCH_TYPE, path);
    memo_set_type(watch, kind);
    watch->is_verbatim |= search->is_verbatim;
}

/* One missing folder speaks for all that could be in it. */
const struct os_stat *header_search_probe(struct header_search *search, const char *dir,
                                          const char *name, const char **path) {
    const char *whole = *path = path_join(search->arena, dir, name);
    size_t size = path_is_absolute(name) ? strlen(whole) : strlen(dir);
    for (;; size += 1 + strcspn(whole + size + 1, "/")) {
        const struct os_stat *stat = size ? stat_of(search, whole, size) : NULL;
        if (!stat || (stat->kind != OS_ABSENT && whole[size]))
            continue;
        if (stat->kind != OS_FILE)
            watch_type(search, str_slice(search->arena, whole, size), stat->kind);
        return stat;
    }
}

static void probe(struct study *study, const char *dir, const char *name) {
    const char *path;
    if (header_search_probe(&study->places, dir, name, &path)->kind == OS_FILE)
        watch_type(&study->places, path, OS_FILE);
}

/* Through all folders, even past a hit: `#include_next` and `<>` start further on. */
static void search(struct study *study, const char *name) {
    if (map_add(study->arena, &study->searched, name))
        for (size_t i = 0; i < study->search_dirs->count; i++)
            probe(study, study->search_dirs->items[i], name);
}

/* False if no header's name stands at `text`. */
static bool follow_name(struct study *study, const char *dir, const char *text) {
    const char *ends = *text == '<' ? ">\n" : *text == '"' ? "\"\n" : NULL;
    size_t size = ends ? strcspn(text + 1, ends) : 0;
    if (!size || text[1 + size] != ends[0])
        return false;
    const char *name = str_slice(study->arena, text + 1, size);
    if (path_is_absolute(name))
        map_add(study->arena, &study->spelled_out, name);
    if (*text == '"')
        probe(study, dir, name);
    search(study, name);
    return true;
}

static const char *skip_blanks(const char *text) {
    return text + strspn(text, " \t");
}

static const char *line_start(const char *text, const char *at) {
    while (at > text && (at[-1] != '\n' || (at - text > 1 && at[-2] == '\\')))
        at--;
    return skip_blanks(at);
}

/* `#define LIB_HAS_INCLUDE(x) __has_include(x)` is harmless, as its uses are found by name. */
static bool defines_named_wrapper(struct arena *a, const char *line) {
    const char *name = *line == '#' ? str_after(skip_blanks(line + 1), "define") : NULL;
    if (!name)
        return false;
    name = skip_blanks(name);
    return strstr(str_lower(a, str_slice(a, name, strcspn(name, "( \t\n"))), "has_include") != NULL;
}

static void follow_include(struct study *study, const char *dir, const char *text,
                           const char *word) {
    const char *rest = word + strlen("include"), *line = line_start(text, word);
    rest = skip_blanks(
        rest + (str_starts(rest, "_next") || str_starts(rest, "_NEXT") ? strlen("_next") : 0));
    if (*line == '#' && skip_blanks(line + 1) == word) {
        if (!follow_name(study, dir, rest))
            strlist_add_unique(study->arena, &study->computing_dirs, dir);
        return;
    }
    bool is_test = word - text >= 4 &&
                   (str_starts(word - 4, "has_") || str_starts(word - 4, "HAS_")) && *rest == '(';
    if (is_test && !follow_name(study, dir, skip_blanks(rest + 1)) && *line == '#' &&
        !defines_named_wrapper(study->arena, line))
        study->inputs->doubt = "it tests for a header whose name a macro gives";
}

static bool embeds_file(const char *text) {
    for (const char *at = text; (at = strstr(at, "embed")); at++) {
        const char *line = line_start(text, at);
        if (*line == '#' && skip_blanks(line + 1) == at)
            return true;
    }
    return strstr(text, ".incbin") || strstr(text, "\".include") || strstr(text, ".include \\\"") ||
           strstr(text, "__has_embed");
}

const char *inputs_doubt_of(const char *text) {
    if (embeds_file(text))
        return "it embeds a file";
    if (strstr(text, "__TIME__") || strstr(text, "__DATE__") || strstr(text, "__TIMESTAMP__"))
        return "it uses the date or the time";
    return NULL;
}

static void study_text(struct study *study, const char *path, const char *text) {
    struct memo *inputs = study->inputs;
    const char *dir = strchr(path, '/') ? path_dir(study->arena, path) : "";
    for (const char *at = text; (at = strstr(at, "include")); at++)
        follow_include(study, dir, text, at);
    for (const char *at = text; (at = strstr(at, "HAS_INCLUDE")); at++)
        follow_include(study, dir, text, at + strlen("HAS_"));
    const char *doubt = inputs_doubt_of(text);
    if (doubt) {
        inputs->doubt = doubt;
        study->reads_more |= embeds_file(text);
    }
}

/* All of the file, or as much as its study needs. NULL if it cannot be read. */
static const char *text_of(struct study *study, struct arena *scratch, struct watch *watch,
                           const struct os_stat *stat) {
    const char *excerpt = excerpts_recall(&study->excerpts, stat, watch);
    char *text;
    size_t size;
    if (excerpt || failed(fs_read(scratch, watch->name, &text, &size)))
        return excerpt;
    /* A state from before the compile is the better witness. */
    if (!watch->state) {
        memo_set_file(study->arena, watch, stat, text, size);
        if (!inputs_doubt_of(str_after_bom(text)))
            excerpts_add(study->arena, &study->excerpts, watch, str_after_bom(text));
    }
    return str_after_bom(text);
}

static void read_file(struct study *study, size_t index) {
    struct arena scratch = {0};
    struct watch *watch = &study->inputs->items[index];
    const char *path = watch->name;
    const struct os_stat *stat = stat_of(&study->places, path, strlen(path));
    const char *text = text_of(study, &scratch, watch, stat);
    if (!text) {
        study->inputs->doubt = "a header could not be read again";
    } else {
        map_insert(study->arena, &study->sizes, (const char *)&stat->size, sizeof stat->size);
        if (strlen(watch->state) >= DIGEST_DIGITS)
            map_insert(study->arena, &study->digests, watch->state, DIGEST_DIGITS);
        /* gcc would compile from that file, whatever the header now says. */
        if (fs_exists(str_printf(&scratch, "%s.gch", path))) {
            study->inputs->doubt = "it reads a precompiled header";
            study->reads_more = true;
        }
        study_text(study, path, text);
    }
    arena_free(&scratch);
}

/* The name by which a file was found may stand in no file: `-include`, or `#include MACRO`. */
static void follow_found_file(struct study *study, const char *path) {
    for (size_t i = 0; i < study->search_dirs->count; i++) {
        const char *dir = study->search_dirs->items[i], *name = str_after(path, dir);
        if (!name || (*name != '/' && !str_ends(dir, "/")))
            continue;
        name += strspn(name, "/");
        search(study, name);
        probe(study, "", name);
        for (size_t j = 0; j < study->computing_dirs.count; j++)
            probe(study, study->computing_dirs.items[j], name);
    }
}

/* gcc reports a system header by where its links lead, and `#pragma once` skips a copy. Either way
 * the content at this path counted. The links count too, as they decide what lies beside it. */
static void watch_if_twin(struct study *study, const char *path) {
    struct digest digest;
    const struct os_stat *stat = stat_of(&study->places, path, strlen(path));
    if (stat->kind == OS_FILE &&
        map_find(&study->sizes, (const char *)&stat->size, sizeof stat->size) &&
        file_digest(path, &digest) && map_has(&study->digests, digest_hex(study->arena, &digest))) {
        memo_watch(study->arena, study->inputs, WATCH_FILE, path);
        memo_watch_links(study->arena, study->inputs, &study->places.links, path);
    }
}

/* gcc takes a precompiled header only for the first one after its own, so one watch is enough. */
static void watch_for_precompiled(struct arena *a, struct memo *inputs) {
    size_t files = 0;
    for (size_t i = 0; i < inputs->count; i++) {
        const char *path = inputs->items[i].name;
        if (inputs->items[i].role && !str_ends(path, "/stdc-predef.h") && files++) {
            memo_set_type(memo_watch(a, inputs, WATCH_TYPE, str_printf(a, "%s.gch", path)),
                          OS_ABSENT);
            return;
        }
    }
}

bool inputs_study(struct arena *a, const struct session *session, struct memo *inputs,
                  const struct strlist *search_dirs) {
    struct study study = {a, inputs, search_dirs, excerpts_load(a, session), {a, inputs}};
    size_t count = inputs->count;
    for (size_t i = 0; i < count; i++)
        if (inputs->items[i].role)
            read_file(&study, i);
    for (size_t i = 0; i < count; i++)
        if (inputs->items[i].role)
            follow_found_file(&study, inputs->items[i].name);
    for (size_t i = count, end = inputs->count; i < end; i++)
        watch_if_twin(&study, inputs->items[i].name);
    for (size_t i = 0; i < inputs->count; i++)
        inputs->items[i].is_verbatim = map_has(&study.spelled_out, inputs->items[i].name);
    if (!study.reads_more)
        watch_for_precompiled(a, inputs);
    excerpts_save(a, &study.excerpts);
    return study.reads_more;
}

void inputs_read(struct arena *a, struct memo *inputs) {
    watch_for_precompiled(a, inputs);
    for (struct watch *watch = inputs->items; watch < inputs->items + inputs->count; watch++) {
        if (watch->kind != WATCH_FILE || watch->state)
            continue;
        struct arena scratch = {0};
        struct os_stat stat = os_stat(watch->name);
        char *text;
        size_t size;
        if (succeeded(fs_read(&scratch, watch->name, &text, &size)))
            memo_set_file(a, watch, &stat, text, size);
        else
            inputs->doubt = "a header could not be read again";
        arena_free(&scratch);
    }
}
