#include "release/matrix/before.h"

#include "base/report.h"
#include "base/run.h"

#include <ctype.h>
#include <string.h>

/* The size of the `{name}` or `{{name}}` that starts here, or 0. */
static size_t braces_size(const char *at) {
    size_t depth = at[0] != '{' ? 0 : at[1] == '{' ? 2 : 1, size = depth;
    while (depth && (isalnum((unsigned char)at[size]) || (at[size] && strchr("_-.", at[size]))))
        size++;
    return depth && strspn(at + size, "}") >= depth ? size + depth : 0;
}

/* As one word for the shell, inside whichever quotes are open. */
static void add_value(struct arena *a, struct strbuf *line, char quote, const char *value) {
    if (quote)
        strbuf_addf(a, line, "%c%s%c", quote, shell_quote(a, value), quote);
    else
        strbuf_add(a, line, shell_quote(a, value));
}

static bool is_shell_syntax(char c, char quote) {
    return quote == '"' ? c == '$' || c == '`' : !quote && strchr("|&;<>()$`*?[~#\n", c);
}

static bool starts_with_assignment(const char *text) {
    text += strspn(text, " \t\n");
    return text[strcspn(text, "= \t{")] == '=';
}

struct error *before_argv(struct arena *a, const struct scope *scope, const char *command,
                          struct strlist *argv) {
    struct strbuf line = {0};
    bool needs_shell = starts_with_assignment(command);
    char quote = 0;
    for (const char *at = command; *at;) {
        size_t size = at > command && at[-1] == '$' ? 0 : braces_size(at);
        const char *value = NULL;
        if (size) {
            TRY(placeholders_expand(a, scope, str_slice(a, at, size), &value));
            if (!value)
                return NULL;
            add_value(a, &line, quote, value);
        } else {
            size = *at == '\\' && at[1] && quote != '\'' ? 2 : 1;
            needs_shell |= is_shell_syntax(*at, quote);
            if (*at == quote)
                quote = 0;
            else if (!quote && (*at == '\'' || *at == '"'))
                quote = *at;
            strbuf_add_bytes(a, &line, at, size);
        }
        at += size;
    }
    if (needs_shell)
        STRLIST_ADD(a, argv, "sh", "-ec", strbuf_text(&line));
    else if (!shell_split(a, strbuf_text(&line), argv))
        return error_usage(a, "it has an unclosed quote");
    return NULL;
}

static struct error *run_one(struct arena *a, const struct scope *scope, const char *text,
                             const char *dir) {
    struct os_command command = {.cwd = dir};
    TRY(before_argv(a, scope, text, &command.argv));
    if (!command.argv.count) {
        report_note("not running `%s`, which names something that this cell lacks", text);
        return NULL;
    }
    report_status("Running", "%s", shell_join(a, &command.argv));
    return run_visibly(a, &command);
}

struct error *before_run(struct arena *a, const struct scope *scope, const struct strlist *commands,
                         const char *dir) {
    for (size_t i = 0; i < commands->count; i++)
        TRY(error_wrap(a, run_one(a, scope, commands->items[i], dir),
                       "the `before` command `%s` failed", str_trim(a, commands->items[i])));
    return NULL;
}
