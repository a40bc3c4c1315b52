#include "compile/depfile.h"

#include <string.h>

const char *depfile_quote(struct arena *a, const char *path) {
    if (!strpbrk(path, " \t#$"))
        return path;
    struct strbuf out = {0};
    for (; *path; path++) {
        if (strchr(" \t#$", *path))
            strbuf_add_char(a, &out, *path == '$' ? '$' : '\\');
        strbuf_add_char(a, &out, *path);
    }
    return out.data;
}

const char *depfile_text(struct arena *a, const struct depfile_request *request,
                         const struct strlist *files) {
    struct strbuf out = {0};
    strbuf_addf(a, &out, "%s:", strlist_join(a, &request->targets, " "));
    for (size_t i = 0; i < files->count; i++) {
        strbuf_add(a, &out, i ? " \\\n " : " ");
        strbuf_add(a, &out, depfile_quote(a, files->items[i]));
    }
    strbuf_add_char(a, &out, '\n');
    for (size_t i = 1; request->has_phony_targets && i < files->count; i++)
        strbuf_addf(a, &out, "%s:\n", depfile_quote(a, files->items[i]));
    return out.data;
}

static size_t continuation_size(const char *text) {
    return str_starts(text, "\\\n") ? 2 : str_starts(text, "\\\r\n") ? 3 : 0;
}

static const char *read_name(struct arena *a, const char *text, struct strbuf *name) {
    for (; *text && !strchr(" \t\r\n", *text) && !continuation_size(text); text++) {
        if ((text[0] == '\\' && text[1] && strchr(" \t#", text[1])) ||
            (text[0] == '$' && text[1] == '$'))
            text++;
        strbuf_add_char(a, name, *text);
    }
    return text;
}

struct strlist depfile_parse(struct arena *a, const char *text) {
    struct strlist files = {0};
    for (bool is_past_colon = false; *text;) {
        struct strbuf name = {0};
        text = read_name(a, text, &name);
        if (name.size && is_past_colon)
            strlist_add(a, &files, name.data);
        is_past_colon = *text != '\n' && (is_past_colon || str_ends(strbuf_text(&name), ":"));
        text += continuation_size(text) ? continuation_size(text) : *text != '\0';
    }
    return files;
}
