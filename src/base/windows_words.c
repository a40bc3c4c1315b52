#include "base/windows_words.h"

#include "base/fs.h"
#include "base/path.h"

#include <string.h>

#define SPACES " \t\r\n\v"
#define UTF16_MARK "\xff\xfe"

/* The system's limit is 32767 characters; a driver such as nvcc adds words of its own. */
enum { LONGEST_LINE = 30000 };

static void add_backslashes(struct arena *a, struct strbuf *out, size_t count) {
    for (; count; count--)
        strbuf_add_char(a, out, '\\');
}

/* Backslashes are literal, except before a quote: there each is doubled. */
static void add_quoted(struct arena *a, struct strbuf *out, const char *word, const char *quote,
                       const char *percent) {
    strbuf_add_char(a, out, '"');
    for (;; word++) {
        size_t backslashes = strspn(word, "\\");
        word += backslashes;
        add_backslashes(a, out, !*word || *word == '"' ? 2 * backslashes : backslashes);
        if (!*word)
            break;
        if (*word == '"' || *word == '%')
            strbuf_add(a, out, *word == '"' ? quote : percent);
        else
            strbuf_add_char(a, out, *word);
    }
    strbuf_add_char(a, out, '"');
}

const char *windows_quote(struct arena *a, const char *word) {
    if (*word && !strpbrk(word, SPACES "\""))
        return word;
    struct strbuf out = {0};
    add_quoted(a, &out, word, "\\\"", "%");
    return out.data;
}

const char *windows_guard_backslashes(struct arena *a, const char *word) {
    struct strbuf out = {0};
    add_quoted(a, &out, word, "\"", "%");
    return str_slice(a, out.data + 1, out.size - 2);
}

char *windows_join(struct arena *a, const struct strlist *words) {
    struct strlist quoted = {0};
    for (size_t i = 0; i < words->count; i++)
        strlist_add(a, &quoted, windows_quote(a, words->items[i]));
    return strlist_join(a, &quoted, " ");
}

/* Gives the text after the word. */
static const char *read_word(struct arena *a, const char *text, const char *separators,
                             struct strbuf *word) {
    for (bool is_quoted = false; *text && (is_quoted || !strchr(separators, *text));) {
        size_t backslashes = strspn(text, "\\");
        text += backslashes;
        add_backslashes(a, word, *text == '"' ? backslashes / 2 : backslashes);
        if (*text != '"') {
            if (!backslashes)
                strbuf_add_char(a, word, *text++);
        } else if (backslashes % 2 || (is_quoted && text[1] == '"')) {
            strbuf_add_char(a, word, '"');
            text += backslashes % 2 ? 1 : 2;
        } else {
            is_quoted = !is_quoted;
            text++;
        }
    }
    return text;
}

static struct strlist split_at(struct arena *a, const char *text, const char *separators) {
    struct strlist words = {0};
    while (*(text += strspn(text, separators))) {
        struct strbuf word = {0};
        text = read_word(a, text, separators, &word);
        strlist_add(a, &words, strbuf_text(&word));
    }
    return words;
}

struct strlist windows_split(struct arena *a, const char *text) {
    return split_at(a, text, SPACES);
}

struct strlist windows_split_command_line(struct arena *a, const char *line) {
    return split_at(a, line, " \t");
}

char *windows_batch_arguments(struct arena *a, const struct strlist *words) {
    struct strbuf out = {0};
    strbuf_add(a, &out, "/d /e:on /v:off /s /c \"");
    for (size_t i = 0; i < words->count; i++) {
        const char *word = i ? words->items[i] : path_to_native(a, words->items[i]);
        if (strpbrk(word, "\r\n"))
            return NULL;
        strbuf_add(a, &out, i ? " " : "");
        /* Nothing escapes `%` here, so an empty slice of a variable keeps it from a name. Plain
         * words stay bare, since batch files compare `%1` with its quotes. */
        if (*word && !strpbrk(word, SPACES "\"%&|<>^()!,;'`"))
            strbuf_add(a, &out, word);
        else
            add_quoted(a, &out, word, "\"\"", "%%cd:~,%");
    }
    strbuf_add_char(a, &out, '"');
    return out.data;
}

bool windows_line_fits(struct arena *a, const struct strlist *words) {
    return strlen(windows_join(a, words)) <= LONGEST_LINE;
}

static void add_utf16_unit(struct arena *a, struct strbuf *out, uint32_t unit) {
    strbuf_add_bytes(a, out, (const unsigned char[]){unit & 0xff, unit >> 8 & 0xff}, 2);
}

static struct strbuf marked_utf16(struct arena *a, const char *text) {
    struct strbuf out = {0};
    strbuf_add(a, &out, UTF16_MARK);
    for (const unsigned char *c = (const unsigned char *)text; *c;) {
        uint32_t code = *c & (*c >= 0xf0 ? 0x07 : *c >= 0xe0 ? 0x0f : *c >= 0xc0 ? 0x1f : 0x7f);
        while ((*++c & 0xc0) == 0x80)
            code = code << 6 | (*c & 0x3fu);
        if (code > 0xffff)
            add_utf16_unit(a, &out, 0xd800 + ((code - 0x10000) >> 10));
        add_utf16_unit(a, &out, code > 0xffff ? 0xdc00 + (code & 0x3ff) : code);
    }
    return out;
}

char *windows_text_from_utf16(struct arena *a, const void *bytes, size_t size) {
    const unsigned char *in = bytes;
    char *text = arena_alloc(a, size / 2 * 3 + 1), *out = text;
    for (size_t at = 0; at + 2 <= size; at += 2) {
        uint32_t code = in[at] | (uint32_t)in[at + 1] << 8;
        uint32_t next = at + 4 <= size ? in[at + 2] | (uint32_t)in[at + 3] << 8 : 0;
        if ((code & 0xfc00) == 0xd800 && (next & 0xfc00) == 0xdc00) {
            code = 0x10000 + ((code & 0x3ff) << 10) + (next & 0x3ff);
            at += 2;
        }
        static const unsigned char leads[] = {0, 0xc0, 0xe0, 0xf0};
        unsigned more = (code > 0x7f) + (code > 0x7ff) + (code > 0xffff);
        *out++ = (char)(leads[more] | code >> 6 * more);
        while (more--)
            *out++ = (char)(0x80 | (code >> 6 * more & 0x3f));
    }
    return text;
}

bool windows_is_ascii(const char *text) {
    while (*text && (unsigned char)*text < 0x80)
        text++;
    return !*text;
}

struct error *windows_response_write(struct arena *a, const char *path,
                                     const struct strlist *words) {
    /* Many lines, since link.exe limits the length of one. But `cl` wants an option's value on the
     * option's line, and all that follows `/link` on that one. */
    struct strbuf text = {0};
    bool on_one_line = false;
    for (size_t i = 0; i < words->count; i++) {
        on_one_line |= str_eq(words->items[i], "/link") || str_eq(words->items[i], "-link");
        bool is_option = words->items[i][0] == '/' || words->items[i][0] == '-';
        strbuf_addf(a, &text, "%s%s", windows_quote(a, words->items[i]),
                    on_one_line || is_option ? " " : "\r\n");
    }
    if (!windows_is_ascii(strbuf_text(&text)))
        text = marked_utf16(a, text.data);
    return fs_write_if_changed(a, path, strbuf_text(&text), text.size);
}

struct error *windows_response_read(struct arena *a, const char *path, struct strlist *words) {
    char *text = NULL;
    size_t size = 0;
    TRY(fs_read(a, path, &text, &size));
    if (str_starts(text, UTF16_MARK))
        text = windows_text_from_utf16(a, text, size);
    struct strlist found = windows_split(a, str_after_bom(text));
    strlist_extend(a, words, &found);
    return NULL;
}

void windows_add_expanded(struct arena *a, const char *dir, const struct strlist *words,
                          struct strlist *out) {
    for (size_t i = 0; i < words->count; i++) {
        const char *file = str_after(words->items[i], "@");
        if (!file || failed(windows_response_read(a, path_join(a, dir, file), out)))
            strlist_add(a, out, words->items[i]);
    }
}

void windows_add_variables(struct arena *a, const char *dir, const char *const *names,
                           struct strlist *out) {
    for (; *names; names++) {
        struct strlist words = windows_split(a, os_env(*names) ? os_env(*names) : "");
        windows_add_expanded(a, dir, &words, out);
    }
}
