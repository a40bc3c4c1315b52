#include "compile/msvc/notes.h"

#include "base/fs.h"
#include "base/path.h"

#include <string.h>

#define ENGLISH "Note: including file:"

/* In every language, a note is two phrases that end in colons, and then a file. */
static const char *find_lead(struct arena *a, const struct strlist *lines, const char *dir) {
    const char *translated = NULL;
    for (size_t i = 0; i < lines->count; i++) {
        const char *line = lines->items[i], *first = strchr(line, ':');
        const char *second = first ? strchr(first + 1, ':') : NULL;
        if (str_starts(line, ENGLISH))
            return ENGLISH;
        if (!translated && second && second[1] == ' ' &&
            !strpbrk(str_slice(a, line, (size_t)(second - line)), "(/\\") &&
            fs_is_file(path_join(a, dir, str_trim(a, second + 1))))
            translated = str_slice(a, line, (size_t)(second + 1 - line));
    }
    return translated ? translated : ENGLISH;
}

struct include_notes include_notes_read(struct arena *a, const char *output, const char *source,
                                        const char *dir) {
    struct strlist lines = str_lines(a, output);
    const char *lead = find_lead(a, &lines, dir);
    struct include_notes notes = {.is_translated = !str_eq(lead, ENGLISH)};
    struct strbuf rest = {0};
    for (size_t i = 0; i < lines.count; i++) {
        const char *name = str_after(lines.items[i], lead);
        if (name) {
            name = path_from_native(a, name + strspn(name, " "));
            notes.is_incomplete |= !fs_is_file(path_join(a, dir, name));
            strlist_add(a, &notes.files, name);
        } else if (*lines.items[i] && !str_eq(lines.items[i], path_base(source))) {
            strbuf_addf(a, &rest, "%s\n", lines.items[i]);
        }
    }
    notes.rest = strbuf_text(&rest);
    return notes;
}

void include_notes_write(struct arena *a, const struct strlist *files, struct strbuf *out) {
    for (size_t i = 1; i < files->count; i++)
        strbuf_addf(a, out, ENGLISH " %s\n", path_to_native(a, files->items[i]));
}
