#include "compile/link.h"

#include "base/fs.h"
#include "base/path.h"
#include "base/run.h"
#include "compile/command_line.h"
#include "engine/cache.h"
#include "toolchain/loaded.h"

#include <string.h>

#define FIRST_GUESS (UINT64_C(500) << 20)
/* A larger module would take longer to keep than to link, and crowd out its objects. */
#define LARGEST_KEPT ((size_t)32 << 20)

/* What a link by gcc, clang or nvcc may read. */

/* As the linker gets them. */
static struct strlist linker_words(struct arena *a, const char *cwd, const struct strlist *argv) {
    struct strlist given = command_with_response_files(a, cwd, argv), words = {0};
    for (size_t i = 0; i < given.count; i++) {
        const char *passed = str_after(given.items[i], "-Wl,");
        if (passed) {
            struct strlist pieces = str_split(a, passed, ",");
            pieces = command_with_response_files(a, cwd, &pieces);
            strlist_extend(a, &words, &pieces);
        } else if (!str_eq(given.items[i], "-Xlinker")) {
            strlist_add(a, &words, given.items[i]);
        }
    }
    return words;
}

/* Of `-xVALUE`, `--long=VALUE`, and either with its value as the next word. */
static struct strlist values_of(struct arena *a, const struct strlist *words,
                                const char *const *options) {
    struct strlist values = {0};
    for (size_t i = 0; i < words->count; i++) {
        for (const char *const *option = options; *option; option++) {
            const char *rest = str_after(words->items[i], *option);
            bool is_long = (*option)[2] != '\0';
            if (rest && !*rest && words->items[i + 1])
                strlist_add(a, &values, words->items[i + 1]);
            else if (rest && *rest && (!is_long || *rest == '='))
                strlist_add(a, &values, rest + is_long);
        }
    }
    return values;
}

struct strlist link_library_dirs(struct arena *a, const char *cwd, const struct strlist *argv) {
    struct strlist dirs = values_of(a, argv, ARGV("-L", "--library-path"));
    for (size_t i = 0; i < dirs.count; i++)
        dirs.items[i] = path_join(a, cwd, dirs.items[i]);
    return dirs;
}

/* Those that are searched without being named. */
static void add_standing_dirs(struct arena *a, const char *cwd, struct strlist *dirs) {
    struct strlist listed = path_list_split(a, os_env("LIBRARY_PATH"));
    for (size_t i = 0; i < listed.count; i++)
        strlist_add(a, dirs, path_join(a, cwd, listed.items[i]));
    for (const char *const *prefix = ARGV("/usr/local", "/usr"); *prefix; prefix++) {
        strlist_addf(a, dirs, "%s/lib/%s-linux-gnu", *prefix, os_machine());
        strlist_addf(a, dirs, "%s/lib64", *prefix);
        strlist_addf(a, dirs, "%s/lib", *prefix);
    }
}

static void add_library(struct arena *a, const char *dir, const char *name, struct strlist *paths) {
    if (*name == ':')
        strlist_add(a, paths, path_join(a, dir, name + 1));
    else
        STRLIST_ADD(a, paths, path_join(a, dir, str_printf(a, "lib%s.so", name)),
                    path_join(a, dir, str_printf(a, "lib%s.a", name)));
}

/* The word itself, or a part of it, as in `--version-script=FILE`. */
static void add_named_files(struct arena *a, const char *cwd, const char *word,
                            struct strlist *paths) {
    struct strlist names = str_split(a, word, ",=@");
    strlist_add_unique(a, &names, word);
    for (size_t i = 0; i < names.count; i++) {
        const char *path = path_join(a, cwd, names.items[i]);
        if (fs_is_file(path))
            strlist_add(a, paths, path);
    }
}

/* The linker looks for a script in the folders of libraries too. */
static void add_scripts(struct arena *a, const char *cwd, const struct strlist *words,
                        const struct strlist *dirs, struct strlist *paths) {
    struct strlist names = values_of(a, words,
                                     ARGV("-T", "-dT", "--script", "--default-script",
                                          "--version-script", "-version-script", "--dynamic-list"));
    for (size_t i = 0; i < names.count; i++) {
        strlist_add_unique(a, paths, path_join(a, cwd, names.items[i]));
        for (size_t j = 0; j < dirs->count && !path_is_absolute(names.items[i]); j++)
            strlist_add(a, paths, path_join(a, dirs->items[j], names.items[i]));
    }
}

/* A small text file in a library's place is a script, as in `GROUP(libreal.a -lother)`. */
static void add_script_inputs(struct arena *a, const char *cwd, const char *path,
                              const struct strlist *dirs, struct strlist *paths) {
    enum { LARGEST_SCRIPT = 1 << 16 };
    struct os_stat stat = os_stat(path);
    if (stat.kind != OS_FILE || stat.size > LARGEST_SCRIPT || str_ends(path, ".o"))
        return;
    const char *text = fs_try_read(a, path);
    if (!text || *text == '\x7f' || str_starts(text, "!<") ||
        !(strstr(text, "GROUP") || strstr(text, "INPUT") || strstr(text, "INCLUDE")))
        return;
    struct strlist words = str_split(a, text, " \t\r\n(),\""), found = {0};
    for (const char **word = words.items; *word; word++) {
        const char *library = str_after(*word, "-l");
        STRLIST_ADD(a, &found, path_join(a, cwd, *word), path_join(a, path_dir(a, path), *word));
        for (size_t i = 0; i < dirs->count; i++)
            add_library(a, dirs->items[i], library ? library : str_printf(a, ":%s", *word), &found);
    }
    for (size_t i = 0; i < found.count; i++)
        if (fs_is_file(found.items[i]))
            strlist_add_unique(a, paths, path_normalize(a, found.items[i]));
}

/* What gcc or clang would run for a link. Empty if it does not say. */
static const char *ask_driver(struct arena *a, const struct session *session, const char *compiler,
                              const struct strlist *flags) {
    struct os_command command = {.output = OS_OUTPUT_MERGE};
    const char *answer = "";
    /* With `-save-temps`, the answer has no random names. */
    STRLIST_ADD(a, &command.argv, compiler, "-###", "-save-temps", "-shared", "-xc", "/dev/null");
    strlist_extend(a, &command.argv, flags);
    strlist_add(a, &command.env, "LC_ALL=C");
    if (!os_is_windows())
        (void)session_ask(a, session, &command, &answer);
    return answer;
}

/* Such as the `lib` of a conda environment, or a folder that a wrapper or a sysroot adds. */
static void add_driver_dirs(struct arena *a, const struct session *session, const char *compiler,
                            const char *cwd, const struct strlist *given, struct strlist *dirs) {
    struct strlist words = {0}, flags = {0};
    for (const char *const *option = ARGV("-B", "--sysroot"); *option; option++) {
        struct strlist values = values_of(a, given, ARGV(*option));
        for (size_t i = 0; i < values.count; i++)
            STRLIST_ADD(a, &flags, *option, path_join(a, cwd, values.items[i]));
    }
    shell_split(a, ask_driver(a, session, compiler, &flags), &words);
    struct strlist found = link_library_dirs(a, cwd, &words);
    strlist_extend_unique(a, dirs, &found);
}

struct strlist link_inputs(struct arena *a, const struct session *session, const char *compiler,
                           const char *cwd, const struct strlist *argv) {
    struct strlist words = linker_words(a, cwd, argv), paths = {0};
    struct strlist dirs = link_library_dirs(a, cwd, &words);
    struct strlist names = values_of(a, &words, ARGV("-l", "--library"));
    add_standing_dirs(a, cwd, &dirs);
    if (compiler && names.count)
        add_driver_dirs(a, session, compiler, cwd, &words, &dirs);
    for (size_t i = 0; i < words.count; i++)
        add_named_files(a, cwd, words.items[i], &paths);
    for (size_t i = 0; i < dirs.count; i++)
        for (size_t j = 0; j < names.count; j++)
            add_library(a, dirs.items[i], names.items[j], &paths);
    add_scripts(a, cwd, &words, &dirs, &paths);
    for (size_t i = 0; i < paths.count; i++)
        add_script_inputs(a, cwd, paths.items[i], &dirs, &paths);
    return paths;
}

void link_watch_driver(struct arena *a, const struct session *session, struct memo *memo,
                       const char *compiler) {
    struct strlist words = {0};
    const char *answer = ask_driver(a, session, compiler, &(struct strlist){0});
    memo_note(a, memo, "the compiler",
              path_map_hide(a, &session->paths, str_replace(a, answer, os_cwd(a), "")));
    shell_split(a, answer, &words);
    size_t first_program = words.count;
    strlist_add(a, &words, compiler);
    for (const char *const *name = ARGV("as", "ld", "ld.gold", "ld.lld", "ld.mold"); *name; name++)
        STRLIST_ADD(a, &words, fs_which(a, *name));
    for (size_t i = first_program; i < words.count; i++)
        memo_note(a, memo, "the compiler",
                  loaded_libraries(a, words.items[i], os_env("LD_LIBRARY_PATH"), WATCH_IDENTITY));
    memo_watch_all(a, memo, WATCH_IDENTITY, link_inputs(a, session, NULL, "/", &words).items);
}

/* Running a link. */

static bool restore(struct arena *a, struct link *link, const struct digest *key,
                    struct os_result *result) {
    struct manifest *manifest = &link->manifest;
    struct cache_entry entry = {0};
    if (!cache_get(a, key, &entry) || entry.count != 2 ||
        failed(fs_write(a, manifest->output, entry.items[1].data, entry.items[1].size)) ||
        failed(os_make_executable(a, manifest->output)))
        return false;
    strbuf_add(a, &result->out, path_map_reveal(a, manifest->memo.paths, entry.items[0].data));
    manifest_keep(a, manifest, entry.items[1].data, entry.items[1].size);
    return true;
}

static struct error *keep(struct arena *a, struct link *link, const struct digest *key,
                          const char *messages) {
    struct manifest *manifest = &link->manifest;
    const struct path_map *paths = manifest->memo.paths;
    struct os_mapping output = {0};
    if (memo_finish(a, &manifest->memo) != RACE_NONE)
        return NULL;
    /* A power cut may keep a file's size and times, and lose its bytes. */
    TRY(os_flush_path(a, manifest->output));
    TRY(os_map(a, manifest->output, &output));
    manifest_keep(a, manifest, output.data, output.size);
    if (key && output.size <= LARGEST_KEPT && !path_map_occurs(paths, output.data, output.size)) {
        struct cache_entry entry = {0};
        messages = path_map_hide(a, paths, messages);
        cache_entry_add(a, &entry, "messages", messages, strlen(messages));
        cache_entry_add(a, &entry, "output", output.data, output.size);
        cache_put(key, &entry);
    }
    os_unmap(&output);
    return NULL;
}

struct error *link_run(struct arena *a, struct link *link, struct journal_entry *record,
                       struct os_result *result) {
    struct manifest *manifest = &link->manifest;
    const struct session *session = manifest->session;
    record->outcome = OUTCOME_FRESH;
    if (!(record->why = manifest_why_stale(a, manifest)))
        return NULL;
    /* All that a link reads is known beforehand, so the memo is its whole key. */
    memo_observe(a, &manifest->memo);
    struct digest key = memo_digest(a, &manifest->memo);
    bool is_cacheable = !session->no_cache && !link->writes_more && !manifest->memo.doubt;
    record->outcome = OUTCOME_REUSED;
    if (is_cacheable && restore(a, link, &key, result))
        return NULL;
    struct run_request run = session_run_request(a, session, link->subject, "link", FIRST_GUESS);
    record->outcome = OUTCOME_COMPILED;
    TRY(runner_run_here(a, &run, &link->command, result));
    if (!result->status)
        return keep(a, link, is_cacheable ? &key : NULL, strbuf_text(&result->out));
    record->outcome = OUTCOME_FAILED;
    return NULL;
}
