#include "base/run.h"

#include "base/report.h"

#include <ctype.h>
#include <string.h>

static struct error *judge(struct arena *a, const struct os_command *command,
                           const struct os_result *result) {
    const char *program = command->argv.items[0];
    if (result->timed_out)
        return error_new(a, "`%s` gave no answer within %s", program,
                         str_from_seconds(a, command->timeout_seconds));
    if (!result->status)
        return NULL;
    struct error *err = error_new(a, "`%s` exited with status %d", program, result->status);
    const char *words = str_trim(a, strbuf_text(result->err.size ? &result->err : &result->out));
    if (*words)
        err->cause = error_new(a, "%s", words);
    return err;
}

struct error *run_capture(struct arena *a, const struct os_command *command, const char **out) {
    struct os_result result;
    TRY(os_run(a, command, &result));
    if (out)
        *out = strbuf_text(&result.out);
    return judge(a, command, &result);
}

struct error *run_argv(struct arena *a, const char *const *argv, const char **out) {
    struct os_command command = {0};
    strlist_add_array(a, &command.argv, argv);
    return run_capture(a, &command, out);
}

static void show_line(void *context, const char *line) {
    (void)context;
    report_output(*line ? line : "\n");
}

struct error *run_visibly(struct arena *a, const struct os_command *command) {
    struct os_command visible = *command;
    struct os_result result;
    visible.output = OS_OUTPUT_MERGE;
    visible.on_line = show_line;
    TRY(os_run(a, &visible, &result));
    result.out = (struct strbuf){0}; /* so that the error does not repeat it */
    return judge(a, command, &result);
}

const char *shell_quote(struct arena *a, const char *word) {
    const char *c = word;
    while (isalnum((unsigned char)*c) || (*c && strchr("_-+=/.,:@%", *c)))
        c++;
    return *word && !*c ? word : str_printf(a, "'%s'", str_replace(a, word, "'", "'\\''"));
}

char *shell_join(struct arena *a, const struct strlist *words) {
    struct strlist quoted = {0};
    for (size_t i = 0; i < words->count; i++)
        strlist_add(a, &quoted, shell_quote(a, words->items[i]));
    return strlist_join(a, &quoted, " ");
}

/* Gives the text after the word, or NULL if a quote is left open. */
static const char *read_word(struct arena *a, const char *text, struct strbuf *word) {
    char quote = 0;
    for (; *text && (quote || !isspace((unsigned char)*text)); text++) {
        if (*text == quote)
            quote = 0;
        else if (!quote && (*text == '\'' || *text == '"'))
            quote = *text;
        else if (*text == '\\' && text[1] &&
                 (!quote || (quote == '"' && strchr("\"\\$`", text[1]))))
            strbuf_add_char(a, word, *++text);
        else
            strbuf_add_char(a, word, *text);
    }
    return quote ? NULL : text;
}

bool shell_split(struct arena *a, const char *text, struct strlist *words) {
    while (*(text += strspn(text, " \t\r\n\v\f"))) {
        struct strbuf word = {0};
        text = read_word(a, text, &word);
        if (!text)
            return false;
        strlist_add(a, words, strbuf_text(&word));
    }
    return true;
}
