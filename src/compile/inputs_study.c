/* Finds what a compile depends on without having read it. The files are searched as plain text,
 * so a line that `#if` skips counts too: that may cost a needless check, never a stale object. */
#include "base/fs.h"
#include "base/path.h"
#include "compile/inputs.h"

#include <string.h>

struct study {
    struct arena *arena;
    struct inputs *inputs;
    const struct strlist *search_dirs;
    struct map kinds;              /* path to what is there */
    struct map searched;           /* names that were followed through `search_dirs` */
    struct map digests;            /* of the files that were read */
    struct strlist computing_dirs; /* of files with an `#include MACRO` */
};

static enum os_kind kind_of(struct study *study, const char *path, size_t size) {
    static const enum os_kind kinds[] = {OS_ABSENT, OS_FILE, OS_DIR, OS_LINK, OS_OTHER};
    struct map_entry *entry = map_insert(study->arena, &study->kinds, path, size);
    if (!entry->value)
        entry->value = (void *)&kinds[os_stat(str_slice(study->arena, path, size)).kind];
    return *(const enum os_kind *)entry->value;
}

/* Notes whether a header is there. One missing folder speaks for all that could be in it. */
static bool probe(struct study *study, const char *dir, const char *name) {
    const char *path = path_join(study->arena, dir, name);
    size_t size = path_is_absolute(name) ? strlen(path) : strlen(dir);
    for (;; size += 1 + strcspn(path + size + 1, "/")) {
        enum os_kind kind = size ? kind_of(study, path, size) : OS_DIR;
        if (kind == OS_ABSENT)
            inputs_add(study->arena, study->inputs, INPUT_ABSENT,
                       str_slice(study->arena, path, size));
        else if (!path[size])
            inputs_add(study->arena, study->inputs, kind == OS_FILE ? INPUT_PRESENT : INPUT_FOLDER,
                       path);
        if (kind == OS_ABSENT || !path[size])
            return kind == OS_FILE;
    }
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
        map_add(study->arena, &study->inputs->spelled_out, name);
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
        study->inputs->volatility = "it tests for a header whose name a macro gives";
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

const char *inputs_volatility_of(const char *text) {
    if (embeds_file(text))
        return "it embeds a file";
    if (strstr(text, "__TIME__") || strstr(text, "__DATE__") || strstr(text, "__TIMESTAMP__"))
        return "it uses the date or the time";
    return NULL;
}

static void study_text(struct study *study, const char *path, const char *text) {
    struct inputs *inputs = study->inputs;
    const char *dir = strchr(path, '/') ? path_dir(study->arena, path) : "";
    for (const char *at = text; (at = strstr(at, "include")); at++)
        follow_include(study, dir, text, at);
    for (const char *at = text; (at = strstr(at, "HAS_INCLUDE")); at++)
        follow_include(study, dir, text, at + strlen("HAS_"));
    const char *volatility = inputs_volatility_of(text);
    if (volatility) {
        inputs->volatility = volatility;
        inputs->embeds_files |= embeds_file(text);
    }
}

static void read_file(struct study *study, size_t index) {
    struct arena scratch = {0};
    struct input *input = &study->inputs->items[index];
    char *text;
    size_t size;
    input->signature = inputs_signature(input->path);
    if (fs_read(&scratch, input->path, &text, &size)) {
        study->inputs->volatility = "a header could not be read again";
        input->kind = INPUT_PRESENT;
    } else {
        struct digest digest = hash_bytes(text, size);
        input->digest = digest_hex(study->arena, &digest);
        map_add(study->arena, &study->digests, input->digest);
        /* gcc would compile from that file, whatever the header now says. */
        if (fs_exists(str_printf(&scratch, "%s.gch", input->path))) {
            study->inputs->volatility = "it reads a precompiled header";
            study->inputs->embeds_files = true;
        }
        study_text(study, input->path, str_after_bom(text));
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
 * the content at this path counted, and a link can be pointed elsewhere. */
static void note_if_twin(struct study *study, struct input *input) {
    struct digest digest;
    uint64_t signature = inputs_signature(input->path);
    if (hash_file(study->arena, input->path, &digest))
        return;
    const char *hex = digest_hex(study->arena, &digest);
    if (map_has(&study->digests, hex))
        *input = (struct input){INPUT_TWIN, input->path, hex, signature};
}

void inputs_study(struct arena *a, struct inputs *inputs, const struct strlist *search_dirs) {
    struct study study = {a, inputs, search_dirs};
    size_t count = inputs->count;
    for (size_t i = 0; i < count; i++)
        read_file(&study, i);
    for (size_t i = 0; i < count; i++)
        follow_found_file(&study, inputs->items[i].path);
    for (size_t i = count; i < inputs->count; i++)
        if (inputs->items[i].kind == INPUT_PRESENT)
            note_if_twin(&study, &inputs->items[i]);
}
