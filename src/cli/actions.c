#include "cli/actions.h"

#include "base/fs.h"
#include "base/map.h"
#include "base/path.h"
#include "base/report.h"

#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* GitHub Actions shows ten errors of a step, so the compiler's must leave room for warpwheel's own.
 */
enum { MOST_FROM_COMPILERS = 6 };

static struct {
    bool disabled;
    const char *source_dir;
    struct arena arena;
    struct map diagnostics; /* errors already shown, which the cell of each Python repeats */
} state;

struct place {
    const char *file; /* NULL for no place */
    unsigned long line, column;
};

bool actions_is_active(void) {
    return !state.disabled && str_eq(os_env("GITHUB_ACTIONS"), "true");
}

void actions_disable(void) {
    state.disabled = true;
}

void actions_set_source_dir(const char *dir) {
    state.source_dir = dir;
}

static const char *escape_message(struct arena *a, const char *text) {
    return str_replace(a, str_replace(a, str_printable(a, text), "%", "%25"), "\n", "%0A");
}

static const char *escape_property(struct arena *a, const char *text) {
    return str_replace(a, str_replace(a, escape_message(a, text), ":", "%3A"), ",", "%2C");
}

/* Reads `FILE:LINE[:COLUMN]: ` or `FILE(LINE[,COLUMN]): `, and gives the rest, or NULL. */
static const char *read_place(struct arena *a, const char *text, struct place *out) {
    for (const char *mark = text; (mark = strpbrk(mark, ":(\n")) && *mark != '\n'; mark++) {
        if (mark == text || !isdigit((unsigned char)mark[1]))
            continue;
        bool bracketed = *mark == '(';
        char *rest = NULL;
        unsigned long line = strtoul(mark + 1, &rest, 10), column = 0;
        if (*rest == (bracketed ? ',' : ':') && isdigit((unsigned char)rest[1]))
            column = strtoul(rest + 1, &rest, 10);
        const char *after = str_after(rest, bracketed ? "): " : ": ");
        if (after) {
            *out = (struct place){str_slice(a, text, (size_t)(mark - text)), line, column};
            return after;
        }
    }
    return NULL;
}

/* Actions names files from the top of the checkout. NULL for one that is not there. */
static const char *checkout_path(struct arena *a, const char *dir, const char *file) {
    const char *workspace = os_env("GITHUB_WORKSPACE");
    const char *top = os_real_path(a, workspace ? workspace : ".");
    const char *path = os_real_path(a, path_join(a, dir, str_replace(a, file, "\\", "/")));
    return top && path && fs_is_file(path) ? path_below(path, top) : NULL;
}

/* The runner reads both streams, and standard output may be holding JSON. */
static void annotate(struct arena *a, const char *title, struct place place, const char *message) {
    struct strbuf where = {0};
    if (place.file)
        strbuf_addf(a, &where, ",file=%s,line=%lu", escape_property(a, place.file), place.line);
    if (place.file && place.column)
        strbuf_addf(a, &where, ",col=%lu", place.column);
    fprintf(stderr, "::error title=%s%s::%s\n", escape_property(a, title ? title : "warpwheel"),
            strbuf_text(&where), escape_message(a, message));
}

void actions_annotate_error(const char *title, const struct error *err) {
    if (!actions_is_active())
        return;
    struct arena scratch = {0};
    struct strlist lines = {0}, hints = {0};
    struct place place = {0};
    for (const struct error *link = err; link; link = link->cause) {
        strlist_addf(&scratch, &lines, "%s%s", link == err ? "" : "caused by: ", link->message);
        if (link->hint)
            strlist_addf(&scratch, &hints, "hint: %s", link->hint);
        if (!place.file && read_place(&scratch, link->message, &place))
            place.file = checkout_path(&scratch, ".", place.file);
    }
    strlist_extend(&scratch, &lines, &hints);
    annotate(&scratch, title, place, strlist_join(&scratch, &lines, "\n"));
    arena_free(&scratch);
}

static void annotate_diagnostic(struct arena *a, const char *title, const char *dir,
                                const char *line) {
    struct place place = {0};
    const char *message = read_place(a, line + strspn(line, " "), &place);
    if (!message || !(str_starts(message, "error") || str_starts(message, "fatal error") ||
                      str_starts(message, "catastrophic error")))
        return;
    place.file = checkout_path(a, dir, place.file);
    if (!place.file)
        return;
    const char *key = str_printf(&state.arena, "%s:%lu:%s", place.file, place.line, message);
    if (map_add(&state.arena, &state.diagnostics, key))
        annotate(a, title, place, message);
}

void actions_annotate_output(const char *title, const char *dir, const char *output) {
    dir = dir ? dir : state.source_dir;
    if (!actions_is_active() || !dir)
        return;
    struct arena scratch = {0};
    struct strlist lines = str_lines(&scratch, output);
    for (size_t i = 0; i < lines.count && state.diagnostics.count < MOST_FROM_COMPILERS; i++)
        annotate_diagnostic(&scratch, title, dir, lines.items[i]);
    arena_free(&scratch);
}

/* A command is `::` after any indentation, or `##[` anywhere. */
const char *actions_plain(struct arena *a, const char *text) {
    if (!actions_is_active())
        return text;
    struct strbuf plain = {0};
    bool only_blanks = true;
    for (const char *c = text; *c; c++) {
        if ((only_blanks && str_starts(c, "::")) || str_starts(c, "##["))
            strbuf_addf(a, &plain, "\\x%02x", (unsigned)*c);
        else
            strbuf_add_char(a, &plain, *c);
        /* The runner also skips Unicode's spaces. */
        only_blanks = *c == '\n' || (only_blanks && !isgraph((unsigned char)*c));
    }
    return strbuf_text(&plain);
}

static void add_markdown(struct arena *a, struct strbuf *out, const char *text) {
    for (const char *c = str_printable(a, text); *c; c++) {
        if (strchr("\\`*_[]<>|&~$#!@:", *c))
            strbuf_add_char(a, out, '\\');
        strbuf_add_char(a, out, *c == '\n' ? ' ' : *c);
    }
}

void actions_summarize(const char *heading, size_t columns, const struct strlist *cells) {
    const char *path = os_env("GITHUB_STEP_SUMMARY");
    if (!actions_is_active() || !path)
        return;
    struct arena scratch = {0};
    struct strbuf text = {0};
    strbuf_add(&scratch, &text, "\n### ");
    add_markdown(&scratch, &text, heading);
    strbuf_add(&scratch, &text, "\n\n");
    for (size_t i = 0; i < cells->count; i++) {
        strbuf_add(&scratch, &text, "| ");
        add_markdown(&scratch, &text, cells->items[i]);
        strbuf_add(&scratch, &text, (i + 1) % columns ? " " : " |\n");
        for (size_t j = 0; i + 1 == columns && j < columns; j++)
            strbuf_add(&scratch, &text, j + 1 < columns ? "|---" : "|---|\n");
    }
    struct error *err = fs_append(&scratch, path, text.data, text.size);
    if (err)
        report_warning("the step summary was not written: %s", error_text(&scratch, err));
    arena_free(&scratch);
}
