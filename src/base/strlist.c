#include "base/str.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

void strlist_add(struct arena *a, struct strlist *list, const char *text) {
    *VEC_ADD(a, list) = text;
    *VEC_ADD(a, list) = NULL;
    list->count--;
}

void strlist_addf(struct arena *a, struct strlist *list, const char *format, ...) {
    va_list args;
    va_start(args, format);
    strlist_add(a, list, str_vprintf(a, format, args));
    va_end(args);
}

void strlist_add_unique(struct arena *a, struct strlist *list, const char *text) {
    if (!strlist_has(list, text))
        strlist_add(a, list, text);
}

void strlist_add_array(struct arena *a, struct strlist *list, const char *const *null_terminated) {
    for (; *null_terminated; null_terminated++)
        strlist_add(a, list, *null_terminated);
}

void strlist_extend(struct arena *a, struct strlist *list, const struct strlist *more) {
    for (size_t i = 0, count = more->count; i < count; i++)
        strlist_add(a, list, more->items[i]);
}

void strlist_extend_unique(struct arena *a, struct strlist *list, const struct strlist *more) {
    for (size_t i = 0; i < more->count; i++)
        strlist_add_unique(a, list, more->items[i]);
}

bool strlist_has(const struct strlist *list, const char *text) {
    for (size_t i = 0; i < list->count; i++)
        if (str_eq(list->items[i], text))
            return true;
    return false;
}

static int compare_strings(const void *left, const void *right) {
    return strcmp(*(const char *const *)left, *(const char *const *)right);
}

void strlist_sort(struct strlist *list) {
    if (list->count)
        qsort(list->items, list->count, sizeof *list->items, compare_strings);
}

char *strlist_join(struct arena *a, const struct strlist *list, const char *separator) {
    struct strbuf out = {0};
    strbuf_add(a, &out, "");
    for (size_t i = 0; i < list->count; i++) {
        strbuf_add(a, &out, i ? separator : "");
        strbuf_add(a, &out, list->items[i]);
    }
    return out.data;
}

char *quoted_list(struct arena *a, const struct strlist *items) {
    return str_printf(a, "`%s`", strlist_join(a, items, "`, `"));
}

struct strlist str_split(struct arena *a, const char *text, const char *separators) {
    struct strlist pieces = {0};
    while (*(text += strspn(text, separators))) {
        size_t length = strcspn(text, separators);
        strlist_add(a, &pieces, str_slice(a, text, length));
        text += length;
    }
    return pieces;
}

struct strlist str_lines(struct arena *a, const char *text) {
    struct strlist lines = {0};
    while (*text) {
        size_t length = strcspn(text, "\n");
        strlist_add(a, &lines, str_slice(a, text, length - (length && text[length - 1] == '\r')));
        text += length + (text[length] == '\n');
    }
    return lines;
}

const char *str_last_line(struct arena *a, const char *text) {
    struct strlist lines = str_split(a, text, "\r\n");
    return lines.count ? lines.items[lines.count - 1] : "";
}

static size_t smaller(size_t left, size_t right) {
    return left < right ? left : right;
}

/* Insertions, deletions, changes and swaps of neighbours, ignoring case. */
static size_t edit_distance(const char *left, const char *right) {
    enum { LONGEST = 64 };
    size_t cost[LONGEST + 1][LONGEST + 1];
    size_t rows = smaller(strlen(left), LONGEST), columns = smaller(strlen(right), LONGEST);
    for (size_t i = 0; i <= rows; i++)
        for (size_t j = 0; j <= columns; j++) {
            if (!i || !j) {
                cost[i][j] = i + j;
                continue;
            }
            bool same = tolower((unsigned char)left[i - 1]) == tolower((unsigned char)right[j - 1]);
            size_t best = smaller(cost[i - 1][j], cost[i][j - 1]) + 1;
            best = smaller(best, cost[i - 1][j - 1] + !same);
            if (i > 1 && j > 1 && left[i - 1] == right[j - 2] && left[i - 2] == right[j - 1])
                best = smaller(best, cost[i - 2][j - 2] + 1);
            cost[i][j] = best;
        }
    return cost[rows][columns];
}

const char *str_nearest(const char *word, const struct strlist *candidates) {
    const char *nearest = NULL;
    size_t limit = strlen(word) / 3 + 2;
    for (size_t i = 0; i < candidates->count; i++) {
        size_t distance = edit_distance(word, candidates->items[i]);
        if (distance < limit) {
            limit = distance;
            nearest = candidates->items[i];
        }
    }
    return nearest;
}
