#include "release/matrix/worker.h"

#include "base/fs.h"
#include "base/path.h"

#include <string.h>

/* Then one `KEY VALUE` a line, as paths need not be UTF-8. */
#define HEADING "warpwheel cell 1\n"

const char *cell_answer_path(struct arena *a, const char *cell_dir, bool of_test) {
    return path_join(a, cell_dir, of_test ? "test.answer" : "build.answer");
}

static void add_line(struct arena *a, struct strbuf *text, const char *key, const char *value) {
    if (value)
        strbuf_addf(a, text, "%s %.*s\n", key, (int)strcspn(value, "\n"), value);
}

struct error *cell_answer_write(struct arena *a, const char *path,
                                const struct cell_answer *answer) {
    struct strbuf text = {0};
    strbuf_add(a, &text, HEADING);
    add_line(a, &text, "wheel", answer->wheel);
    add_line(a, &text, "torch", answer->torch);
    add_line(a, &text, "error", answer->error ? str_without_secrets(a, answer->error) : NULL);
    add_line(a, &text, "fresh", answer->was_fresh ? "yes" : NULL);
    for (size_t i = 0; i < answer->artifacts.count; i++)
        add_line(a, &text, "artifact", answer->artifacts.items[i]);
    return fs_write(a, path, text.data, text.size);
}

static void take(const char *line, const char *key, const char **value) {
    if (str_starts(line, key))
        *value = line + strlen(key);
}

bool cell_answer_read(struct arena *a, const char *path, struct cell_answer *out) {
    const char *text = fs_try_read(a, path);
    *out = (struct cell_answer){0};
    if (!text || !str_starts(text, HEADING))
        return false;
    struct strlist lines = str_split(a, text, "\n");
    for (size_t i = 0; i < lines.count; i++) {
        const char *artifact = NULL;
        take(lines.items[i], "wheel ", &out->wheel);
        take(lines.items[i], "torch ", &out->torch);
        take(lines.items[i], "error ", &out->error);
        take(lines.items[i], "artifact ", &artifact);
        out->was_fresh |= str_eq(lines.items[i], "fresh yes");
        if (artifact)
            strlist_add(a, &out->artifacts, artifact);
    }
    return true;
}
