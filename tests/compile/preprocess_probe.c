/* preprocess_probe FOLDER g++ FLAGS... SOURCE -o OUTPUT
 *
 * Preprocesses as `warpwheel cc` would in place of that command, with FOLDER for scratch. Prints
 * each input with its kind and role, and `replayed` if it was in part. At a doubt it prints that,
 * and exits with 1. */
#include "base/fs.h"
#include "compile/preprocess/dialect.h"

#include <stdio.h>

static const char *run(struct arena *a, const char *folder, const struct command_line *line,
                       struct memo *inputs) {
    struct dialect_probe probe = {a, line, .folder = folder, .identity = line->argv.items[0]};
    size_t replayed = 0;
    struct pp_request request = {&probe.dialect, line->source, .inputs = inputs, .inputs_arena = a,
                                 .replayed_size = &replayed};
    struct os_command command;
    struct os_result result;
    struct strbuf text = {0};
    for (size_t i = 0; i < line->flags.count; i++)
        if (line->flags.items[i].role == FLAG_FORCED)
            strlist_add(a, &request.forced, line->flags.items[i].value);
    if (failed(dialect_command(&probe, &command)) || failed(os_run(a, &command, &result)))
        return "the compiler does not run";
    const char *doubt = dialect_read(&probe, &result);
    doubt = doubt ? doubt : preprocess(a, &request, &text);
    if (!doubt && failed(fs_write_unflushed(a, line->output, text.data, text.size)))
        return "the output cannot be written";
    if (!doubt && replayed)
        puts("replayed");
    return doubt;
}

int main(int argc, char **argv) {
    struct arena arena = {0};
    struct strlist words = {0};
    struct command_line line;
    struct memo inputs = {0};
    if (argc < 3)
        return 2;
    strlist_add_array(&arena, &words, (const char *const *)argv + 2);
    command_line_read(&arena, FAMILY_GNU, &words, &line);
    const char *doubt = line.obstacle ? line.obstacle : run(&arena, argv[1], &line, &inputs);
    if (doubt)
        puts(doubt);
    for (const struct watch *at = inputs.items; !doubt && at < inputs.items + inputs.count; at++)
        printf("%c%c %s\n", at->kind, at->role ? at->role : '-', at->name);
    arena_free(&arena);
    return doubt != NULL;
}
