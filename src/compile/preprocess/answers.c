#include "compile/preprocess/answers.h"

#include "base/fs.h"
#include "base/path.h"
#include "base/run.h"
#include "compile/preprocess/macros.h"
#include "engine/cache.h"

#define TARGET_PRAGMA "#pragma GCC target"

struct os_command probe_command(const struct dialect_probe *probe, unsigned roles) {
    struct os_command command = {0};
    strlist_extend(probe->arena, &command.env, &probe->env);
    strlist_add(probe->arena, &command.env, "LC_ALL=C");
    strlist_add(probe->arena, &command.argv, probe->line->argv.items[0]);
    command_line_add_flags(probe->arena, probe->line, roles, &command.argv);
    STRLIST_ADD(probe->arena, &command.argv, "-E", "-x", "c++");
    return command;
}

struct digest probe_identity(const struct dialect_probe *probe) {
    struct strlist words = {0};
    struct hasher hasher;
    command_line_add_flags(probe->arena, probe->line, FLAGS_OF(FLAG_CODE), &words);
    hasher_start(&hasher);
    hasher_add_field(&hasher, "preprocessor's answers 1");
    hasher_add_field(&hasher, probe->identity);
    hasher_add_field(&hasher, probe->dialect.predefined);
    for (size_t i = 0; i < words.count; i++)
        if (!strstr(words.items[i], "-prefix-map=") && !str_starts(words.items[i], "-frandom-seed"))
            hasher_add_field(&hasher, words.items[i]);
    return hasher_finish(&hasher);
}

static void recall_answers(struct dialect_probe *probe, const struct digest *key) {
    struct cache_entry entry = {0};
    cache_get(probe->arena, key, &entry);
    for (size_t i = 0; i < entry.count; i++)
        map_put(probe->arena, &probe->answers, entry.items[i].name, (void *)entry.items[i].data);
}

static void keep_answers(const struct dialect_probe *probe, const struct digest *key) {
    struct cache_entry entry = {0};
    for (size_t i = 0; i < probe->answers.count; i++) {
        const struct map_entry *answer = &probe->answers.items[i];
        cache_entry_add(probe->arena, &entry, answer->key, answer->value, strlen(answer->value));
    }
    cache_put(key, &entry);
}

static const char *spell(struct arena *a, const char *test, const char *subject,
                         const char *setting) {
    return str_printf(a, "%s(%s)%s", test, subject, setting ? setting : "");
}

/* NULL if gcc fails. */
static const char *output_for(struct dialect_probe *probe, const struct strbuf *source,
                              const char *const *flags) {
    struct arena *a = probe->arena;
    struct os_command command = probe_command(probe, FLAGS_OF(FLAG_CODE));
    const char *path = path_join(a, probe->folder, "questions.cpp"), *output;
    strlist_add_array(a, &command.argv, flags);
    STRLIST_ADD(a, &command.argv, "-P", path);
    return succeeded(fs_write_unflushed(a, path, source->data, source->size)) &&
                   succeeded(run_capture(a, &command, &output))
               ? output
               : NULL;
}

/* The names that stand alone in parentheses, on the lines that speak of having something. libcu++
 * pastes two underscores before some. */
static void add_likely_names(struct arena *a, const char *text, struct map *names) {
    struct strlist lines = str_lines(a, text);
    for (size_t i = 0; i < lines.count; i++) {
        const char *at = lines.items[i];
        if (!strstr(at, "has_") && !strstr(at, "HAS_") && !strstr(at, "BUILTIN"))
            continue;
        while ((at = strchr(at, '('))) {
            struct pp_lexer lexer = pp_lexer_start(++at, NULL, false);
            struct pp_token name;
            pp_lex(&lexer, &name);
            if (name.kind != PP_NAME || *lexer.at != ')' || pp_is_operator_name(&name))
                continue;
            const char *pasted = str_printf(a, "__%.*s", (int)name.size, name.text);
            map_add(a, names, pasted + 2);
            map_add(a, names, pasted);
        }
    }
}

/* gcc would expand a name that is one of its macros, so those get no answer. */
static void ask_about_names(struct dialect_probe *probe, const struct pp_question *question) {
    struct arena *a = probe->arena;
    struct strbuf source = {0};
    struct map names = {0};
    map_add(a, &names, question->subject);
    add_likely_names(a, question->text, &names);
    for (size_t i = 0; i < names.count; i++) {
        const char *name = names.items[i].key, *test = spell(a, question->test, name, NULL);
        strbuf_addf(a, &source, "#if !defined %s\n\"%s\" %s\n#endif\n",
                    str_replace(a, name, "::", " && !defined "), test, test);
    }
    const char *output = output_for(probe, &source, ARGV("-w"));
    struct strlist words = str_split(a, output ? output : "", "\" \n");
    for (size_t i = 0; i + 1 < words.count; i += 2)
        map_put(a, &probe->answers, words.items[i], (void *)words.items[i + 1]);
}

/* gcc has a header, and a target, for each extension of the processor. */
static void add_likely_targets(struct arena *a, const char *path, struct strlist *targets) {
    const char *folder = path_dir(a, path);
    struct strlist files = fs_glob(a, folder, "*intrin.h");
    for (size_t i = 0; i < files.count; i++) {
        const char *at = fs_try_read(a, path_join(a, folder, files.items[i]));
        while (at && (at = strstr(at, "\n" TARGET_PRAGMA))) {
            at += strlen("\n" TARGET_PRAGMA);
            strlist_add_unique(a, targets,
                               str_replace(a, str_slice(a, at, strcspn(at, "\n")), " ", ""));
        }
    }
}

/* In the output, a `;` follows the directives of each answer. */
static bool try_targets(struct dialect_probe *probe, const char *setting,
                        const struct strlist *targets) {
    struct arena *a = probe->arena;
    struct strbuf source = {0}, answer = {0};
    strbuf_addf(a, &source, "%s;\n", setting);
    for (size_t i = 0; i < targets->count; i++)
        strbuf_addf(a, &source,
                    "#pragma GCC push_options\n" TARGET_PRAGMA
                    "%s\n;\n#pragma GCC pop_options\n;\n",
                    targets->items[i]);
    const char *output = output_for(probe, &source, ARGV("-dD", "-Werror"));
    struct strlist lines = str_lines(a, output ? output : "");
    for (size_t i = 0, ended = 0; i < lines.count && ended <= 2 * targets->count; i++) {
        if (str_starts(lines.items[i], "#define ") || str_starts(lines.items[i], "#undef "))
            strbuf_addf(a, &answer, "%s\n", lines.items[i] + 1);
        if (!str_eq(str_trim(a, lines.items[i]), ";"))
            continue;
        if (ended)
            map_put(a, &probe->answers,
                    spell(a, ended % 2 ? PP_TARGET_START : PP_TARGET_END,
                          targets->items[(ended - 1) / 2], setting),
                    (void *)strbuf_text(&answer));
        answer = (struct strbuf){0};
        ended++;
    }
    return output != NULL;
}

static void ask_about_targets(struct dialect_probe *probe, const struct pp_question *question) {
    struct strlist targets = {0};
    strlist_add(probe->arena, &targets, question->subject);
    add_likely_targets(probe->arena, question->path, &targets);
    if (try_targets(probe, question->setting, &targets) || targets.count == 1)
        return;
    targets.count = 1;
    try_targets(probe, question->setting, &targets);
}

const char *probe_answer(void *context, const struct pp_question *question) {
    struct dialect_probe *probe = context;
    const char *wanted = spell(probe->arena, question->test, question->subject, question->setting);
    if (map_has(&probe->answers, wanted))
        return map_get(&probe->answers, wanted);
    struct digest key = {{0}};
    struct cache_lock lock = {0};
    if (probe->identity) {
        key = probe_identity(probe);
        cache_lock(probe->arena, &key, &lock);
        recall_answers(probe, &key);
    }
    if (!map_has(&probe->answers, wanted)) {
        (question->setting ? ask_about_targets : ask_about_names)(probe, question);
        if (probe->identity)
            keep_answers(probe, &key);
    }
    cache_unlock(&lock);
    return map_get(&probe->answers, wanted);
}
