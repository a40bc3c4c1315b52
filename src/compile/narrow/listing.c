#include "compile/narrow/listing.h"

#include "base/map.h"
#include "base/path.h"
#include "base/run.h"
#include "format/symbol.h"

#include <ctype.h>
#include <string.h>

/* Cutting assembly into definitions. */

/* A function with its tables, a variable or a constant. */
struct definition {
    const char *name;
    struct strlist lines;
    struct map partners; /* by name, those of the other listing that it has been held against */
};

struct label {
    struct definition *definition;
    size_t line;
};

struct listing {
    struct map labels;
    struct map strong, weak; /* the names that other objects see */
    struct map aliases;      /* to the names that they stand for */
    struct map marks;        /* by name: its kind, visibility, version and the like */
    struct definition *current;
    struct definition *section; /* lists what is in it, if the program has named it */
    const char *alignment;      /* of what comes next */
    bool is_in_comdat;          /* in a section that each object which needs it has a copy of */
};

static size_t symbol_length(const char *text) {
    size_t length = 0;
    while (isalnum((unsigned char)text[length]) || (unsigned char)text[length] >= 128 ||
           text[length] == '_' || text[length] == '.' || (length && text[length] == '$'))
        length++;
    return length;
}

static const char *first_symbol(struct arena *a, const char *text) {
    text += strspn(text, " \t\"");
    return str_slice(a, text, symbol_length(text));
}

/* gcc's `.LC1` and clang's `.LCPI1_0` and `.L.str` are constants; other such labels are places. */
static bool starts_definition(const char *label) {
    const char *rest = str_after(label, ".L");
    if (!rest)
        return !isdigit((unsigned char)*label) && !strstr(label, ".cold");
    return (rest[0] == 'C' && isdigit((unsigned char)rest[1])) || str_starts(rest, "CPI") ||
           rest[0] == '.' || rest[0] == '_' || strchr(rest, '.');
}

static void add_label(struct arena *a, struct listing *listing, const char *name) {
    struct label label = {listing->current, listing->current->lines.count};
    map_put(a, &listing->labels, name, arena_copy(a, &label, sizeof label));
}

static void open_definition(struct arena *a, struct listing *listing, const char *name) {
    const struct label *known = map_get(&listing->labels, name);
    listing->current = known ? known->definition : ARENA_NEW(a, struct definition);
    if (known)
        return;
    listing->current->name = name;
    add_label(a, listing, name);
    if (map_has(&listing->weak, name) && !listing->is_in_comdat)
        map_add(a, &listing->strong, name);
    if (listing->section)
        strlist_add(a, &listing->section->lines, name);
    if (listing->alignment)
        strlist_add(a, &listing->current->lines, listing->alignment);
    listing->alignment = NULL;
}

/* The loader runs some tables, and a program may walk through a section of its own, though no
 * symbol stands for them. */
static void enter_section(struct arena *a, struct listing *listing, const char *operands) {
    static const char *const usual[] = {
        ".text*", ".data*", ".bss*",    ".rodata*",           ".tdata*",
        ".tbss*", ".note*", ".comment", ".gcc_except_table*", NULL};
    listing->alignment = NULL;
    listing->section = NULL;
    listing->is_in_comdat = strstr(operands, ",comdat") != NULL;
    const char *name = first_symbol(a, operands);
    if (!*name || path_matches_any(usual, name))
        return;
    open_definition(a, listing, name);
    map_add(a, &listing->strong, name);
    listing->section = listing->current;
}

static const char *marks_of(const struct listing *listing, const char *name) {
    const char *marks = map_get(&listing->marks, name);
    return marks ? marks : "";
}

static void add_mark(struct arena *a, struct listing *listing, const char *directive,
                     const char *operands) {
    const char *name = first_symbol(a, operands);
    if (str_eq(directive, ".type") && !strstr(operands, "gnu_indirect_function"))
        return; /* an alias has none, and compilers make aliases as they see fit */
    map_put(a, &listing->marks, name,
            str_printf(a, "%s %s%s", marks_of(listing, name), directive,
                       operands + strcspn(operands, ",")));
    if (str_eq(directive, ".weak"))
        map_add(a, &listing->weak, name);
}

/* As `.comm name,4,4` and `.set name,other` do. */
static void define_in_one_line(struct arena *a, struct listing *listing, const char *operands) {
    struct definition *before = listing->current;
    open_definition(a, listing, first_symbol(a, operands));
    strlist_add(a, &listing->current->lines, operands + strcspn(operands, ","));
    listing->current = before;
    if (strchr(operands, ','))
        map_put(a, &listing->aliases, first_symbol(a, operands),
                (void *)first_symbol(a, strchr(operands, ',') + 1));
}

static void read_line(struct arena *a, struct listing *listing, const char *line) {
    static const char *const ignored[] = {".size",  ".local",   ".file",        ".loc",
                                          ".ident", ".addrsig", ".addrsig_sym", NULL};
    static const char *const marks[] = {".weak",     ".type",    ".hidden", ".protected",
                                        ".internal", ".weakref", ".symver", NULL};
    const char *word = first_symbol(a, line), *operands = line + strlen(word);
    if (!*line || *line == '#' || str_starts(line, "//") || str_in(word, ignored))
        return;
    if (str_ends(line, ":") && starts_definition(word))
        open_definition(a, listing, word);
    else if (str_ends(line, ":"))
        add_label(a, listing, word);
    else if (str_in(word, ARGV(".globl", ".global")))
        map_add(a, &listing->strong, first_symbol(a, operands));
    else if (str_in(word, marks))
        add_mark(a, listing, word, operands);
    else if (str_in(word, ARGV(".text", ".data", ".bss")))
        enter_section(a, listing, "");
    else if (str_eq(word, ".section"))
        enter_section(a, listing, operands);
    else if (str_in(word, ARGV(".align", ".p2align")))
        listing->alignment = line;
    else if (str_in(word, ARGV(".comm", ".lcomm", ".set")))
        define_in_one_line(a, listing, operands);
    else {
        strlist_add(a, &listing->current->lines, line);
        listing->alignment = NULL;
    }
}

static void read_listing(struct arena *a, const char *text, struct listing *out) {
    struct strlist lines = str_lines(a, text);
    open_definition(a, out, "top-level assembly");
    map_add(a, &out->strong, out->current->name);
    for (size_t i = 0; i < lines.count; i++)
        read_line(a, out, lines.items[i] + strspn(lines.items[i], " \t"));
    for (size_t i = 0; i < out->aliases.count; i++) {
        struct label *target = map_get(&out->labels, out->aliases.items[i].value);
        if (target)
            map_put(a, &out->labels, out->aliases.items[i].key, target);
    }
}

/* Walking both listings in step. */

struct pair {
    struct definition *narrowed, *untouched;
    const char *blamed; /* the nearest definition that the source has a name for */
};

struct comparison {
    struct arena *arena;
    struct listing narrowed, untouched;
    VEC(struct pair) pairs;
    struct strlist *differences;
};

static bool is_global(const struct listing *listing, const char *name) {
    return map_has(&listing->strong, name) || map_has(&listing->weak, name);
}

static void add_pair(struct comparison *comparison, struct definition *narrowed,
                     struct definition *untouched, const char *blamed) {
    if (map_get(&narrowed->partners, untouched->name))
        return;
    map_put(comparison->arena, &narrowed->partners, untouched->name, untouched);
    *VEC_ADD(comparison->arena, &comparison->pairs) = (struct pair){
        narrowed, untouched, str_starts(narrowed->name, ".L") ? blamed : narrowed->name};
}

/* What two words stand for is compared later. */
static bool words_agree(struct comparison *comparison, const char *left, const char *right,
                        const char *blamed) {
    const struct label *narrowed = map_get(&comparison->narrowed.labels, left),
                       *untouched = map_get(&comparison->untouched.labels, right);
    /* gcc sets this label ahead of the function whose cold part it marks. */
    if (str_starts(left, ".LCOLDB"))
        return str_starts(right, ".LCOLDB");
    if (!str_eq(marks_of(&comparison->narrowed, left), marks_of(&comparison->untouched, right)))
        return false;
    if (!narrowed || !untouched || isdigit((unsigned char)*left))
        return !narrowed == !untouched && str_eq(left, right);
    bool is_seen =
        is_global(&comparison->narrowed, left) || is_global(&comparison->untouched, right);
    if (narrowed->line != untouched->line || (is_seen && !str_eq(left, right)))
        return false;
    /* The name of a local type holds a number that compilers count through the whole file. */
    if (is_seen || !str_starts(left, "_ZTS"))
        add_pair(comparison, narrowed->definition, untouched->definition, blamed);
    return true;
}

static bool lines_agree(struct comparison *comparison, const char *left, const char *right,
                        const char *blamed) {
    struct arena *a = comparison->arena;
    if (str_starts(left, ".string") || str_starts(left, ".asci"))
        return str_eq(left, right);
    while (*left && *right) {
        size_t left_length = symbol_length(left), right_length = symbol_length(right);
        if (left_length && right_length ? !words_agree(comparison, str_slice(a, left, left_length),
                                                       str_slice(a, right, right_length), blamed)
                                        : *left != *right)
            return false;
        left += left_length ? left_length : 1;
        right += right_length ? right_length : 1;
    }
    return *left == *right;
}

static const char *line_at(const struct definition *definition, size_t index) {
    return index < definition->lines.count ? definition->lines.items[index] : "nothing";
}

static void compare_pair(struct comparison *comparison, struct pair pair) {
    struct arena *a = comparison->arena;
    for (size_t i = 0; i < pair.narrowed->lines.count || i < pair.untouched->lines.count; i++) {
        const char *left = line_at(pair.narrowed, i), *right = line_at(pair.untouched, i);
        if (!lines_agree(comparison, left, right, pair.blamed)) {
            strlist_addf(a, comparison->differences,
                         "`%s` has `%s` when narrowed, and `%s` when untouched",
                         symbol_demangle(a, pair.blamed), str_replace(a, left, "\t", " "),
                         str_replace(a, right, "\t", " "));
            return;
        }
    }
}

static void start_from(struct comparison *comparison, const struct map *names) {
    struct arena *a = comparison->arena;
    for (size_t i = 0; i < names->count; i++) {
        const char *name = names->items[i].key;
        const struct label *narrowed = map_get(&comparison->narrowed.labels, name),
                           *untouched = map_get(&comparison->untouched.labels, name);
        const char *left = marks_of(&comparison->narrowed, name),
                   *right = marks_of(&comparison->untouched, name);
        if (narrowed && untouched && !str_eq(left, right))
            strlist_addf(a, comparison->differences,
                         "`%s` has `%s` when narrowed, and `%s` when untouched",
                         symbol_demangle(a, name), left + !!*left, right + !!*right);
        else if (narrowed && untouched)
            add_pair(comparison, narrowed->definition, untouched->definition, name);
        else if ((narrowed || untouched) && names != &comparison->narrowed.weak)
            strlist_addf(a, comparison->differences, "only the %s object has `%s`",
                         narrowed ? "narrowed" : "untouched", symbol_demangle(a, name));
    }
}

void listings_compare(struct arena *a, const char *narrowed, const char *untouched,
                      struct strlist *differences) {
    enum { MOST_SHOWN = 20 };
    struct comparison comparison = {a, .differences = differences};
    read_listing(a, narrowed, &comparison.narrowed);
    read_listing(a, untouched, &comparison.untouched);
    start_from(&comparison, &comparison.narrowed.strong);
    start_from(&comparison, &comparison.untouched.strong);
    start_from(&comparison, &comparison.narrowed.weak);
    for (size_t i = 0; i < comparison.pairs.count && differences->count < MOST_SHOWN; i++)
        compare_pair(&comparison, comparison.pairs.items[i]);
}
