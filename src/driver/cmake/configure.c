/* Configures a step, and judges whether a clean build would still get that configuration. CMake
 * lists the scripts that it read, but not what they read in turn. Its trace shows that. */
#include "driver/cmake/internal.h"

#include "base/fs.h"
#include "base/json.h"
#include "base/path.h"
#include "base/report.h"
#include "base/run.h"
#include "base/variables.h"
#include "compile/link.h"
#include "driver/trace.h"
#include "project/file_rules.h"

#include <string.h>

/* In the step's folder. The first has what configuring is known to have read, and the second what
 * it may have read. The third has the local archives and patches of FetchContent and
 * ExternalProject, which would not notice a change themselves. */
#define CONFIGURE_MEMO "warpwheel-configure.memo"
#define GUESSES_MEMO "warpwheel-guesses.memo"
#define DOWNLOADS_MEMO "warpwheel-downloads.memo"
/* What the programs of `execute_process` read. */
#define PROGRAMS_MEMO "warpwheel-programs.memo"
/* An empty file; see `configure_has_install_code`. */
#define INSTALL_CODE_MARK "warpwheel-has-install-code"

/* How configuring read a path. A folder or a compiler stands for files that have to be listed again
 * in each build, so the first two memos keep their reads as their text: a letter and a path a line.
 */
enum read_kind {
    READ_CONTENT = 'F',  /* a file, or all that a folder holds */
    READ_MATCHES = 'G',  /* the names that a pattern matches */
    READ_SOURCES = 'S',  /* the names of all files in a folder of sources */
    READ_COMPILER = 'C', /* with the programs behind it */
    READ_DOWNLOAD = 'A', /* an archive or a patch that a dependency is made from */
    READ_MAYBE = 'D',    /* content that may have been read; configuring again will tell */
};

struct collector {
    struct arena *a;
    struct step_run *run;
    const char *list_dir; /* of the CMakeLists.txt that is being read */
    struct map seen;
    struct strbuf certain, guessed; /* reads */
    struct memo downloads;
    bool has_install_code;
};

static void watch(struct collector *c, enum read_kind kind, const char *word) {
    const char *path = path_normalize(c->a, path_join(c->a, c->list_dir, word));
    if (path_below(path, c->run->dir) || strpbrk(path, "\r\n") ||
        path_matches_any(ARGV("/proc/**", "/sys/**", "/dev/**"), path))
        return;
    /* Earlier steps have yet to bring these up to date when the certain reads are judged. */
    if (path_below(path, c->run->cell->dir))
        kind = READ_MAYBE;
    if (kind == READ_DOWNLOAD)
        memo_watch(c->a, &c->downloads, WATCH_FILE, path);
    const char *line = str_printf(c->a, "%c%s\n", kind, path);
    if (map_add(c->a, &c->seen, line))
        strbuf_add(c->a, kind == READ_MAYBE ? &c->guessed : &c->certain, line);
}

static void watch_if_file(struct collector *c, const char *word) {
    if (fs_is_file(path_join(c->a, c->list_dir, word)))
        watch(c, READ_CONTENT, word);
}

/* A folder of the project that holds the build folder gains `dist`, and its sources are watched. */
static void watch_pattern(struct collector *c, const char *pattern) {
    const char *dir = path_normalize(c->a, path_join(c->a, c->list_dir, pattern));
    while (path_is_pattern(dir) && !fs_exists(dir))
        dir = path_dir(c->a, dir);
    if (!path_below(dir, c->run->cell->dir) &&
        !(step_owns(c->run, dir) && path_below(c->run->cell->dir, dir)))
        watch(c, READ_MATCHES, pattern);
}

/* The cache keeps what a search found, also after something better was installed. */
static void watch_prefix(struct collector *c, const char *prefix) {
    const char *const *places = ARGV("*", "bin/*", "include/*", "lib*/*", "lib/*-linux-gnu/*",
                                     "lib*/cmake/*", "lib*/pkgconfig/*", "share/cmake/*");
    for (; *places; places++)
        watch_pattern(c, path_join(c->a, prefix, *places));
}

static void watch_glob(struct collector *c, const struct strlist *args, bool recurses) {
    for (size_t i = 2; i < args->count; i++) {
        const char *word = args->items[i];
        if (str_in(word, ARGV("RELATIVE", "LIST_DIRECTORIES")))
            i++;
        else if (recurses)
            watch_pattern(c, str_printf(c->a, "%s/**/%s", path_dir(c->a, word), path_base(word)));
        else
            watch_pattern(c, word);
    }
}

static void on_file(struct collector *c, const struct strlist *args) {
    const char *verb = args->items[0];
    bool copies = str_in(verb, ARGV("COPY", "INSTALL"));
    bool reads = path_matches_any(ARGV("READ*", "STRINGS", "MD5", "SHA*", "SIZE", "TIMESTAMP",
                                       "COPY_FILE", "GENERATE", "ARCHIVE_*", "CREATE_LINK"),
                                  verb);
    if (str_starts(verb, "GLOB"))
        watch_glob(c, args, str_eq(verb, "GLOB_RECURSE"));
    for (size_t i = 1; copies && i < args->count && !str_eq(args->items[i], "DESTINATION"); i++)
        watch(c, READ_CONTENT, args->items[i]);
    for (size_t i = 1; reads && i < args->count; i++)
        watch_if_file(c, args->items[i]);
}

static void on_condition(struct collector *c, const struct strlist *args) {
    for (size_t i = 1; i < args->count; i++)
        if (str_in(args->items[i - 1], ARGV("EXISTS", "IS_DIRECTORY")) &&
            path_is_absolute(args->items[i]))
            watch_pattern(c, args->items[i]);
}

static void on_include(struct collector *c, const struct strlist *args) {
    if (strlist_has(args, "OPTIONAL"))
        watch_pattern(c, args->items[0]);
}

static void on_search(struct collector *c, const struct strlist *args) {
    for (size_t i = 1; i < args->count; i++)
        if (path_is_absolute(args->items[i]))
            watch_prefix(c, args->items[i]);
}

/* A word may be a whole line for a shell. */
static void on_program(struct collector *c, const struct strlist *args) {
    for (size_t i = 0; i < args->count; i++) {
        struct strlist pieces = str_split(c->a, args->items[i], " \t\"'()<|=,");
        watch_if_file(c, args->items[i]);
        for (size_t j = 0; j < pieces.count; j++)
            watch_if_file(c, pieces.items[j]);
    }
}

static void on_dependency(struct collector *c, const struct strlist *args) {
    for (size_t i = 0; i < args->count; i++) {
        const char *path = str_after(args->items[i], "file://");
        path = path ? path : args->items[i];
        if (fs_is_file(path_join(c->a, c->list_dir, path)))
            watch(c, READ_DOWNLOAD, path);
    }
}

static void on_install(struct collector *c, const struct strlist *args) {
    for (size_t i = 0; i < args->count; i++)
        c->has_install_code |= str_in(args->items[i], ARGV("CODE", "SCRIPT")) ||
                               str_starts(args->items[i], "RUNTIME_DEPENDENC") ||
                               strchr(args->items[i], '{');
}

static const struct {
    const char *command;
    void (*take)(struct collector *c, const struct strlist *args);
} readers[] = {
    {"file", on_file},
    {"if", on_condition},
    {"elseif", on_condition},
    {"include", on_include},
    {"install", on_install},
    {"find_*", on_search},
    {"execute_process", on_program},
    {"try_*", on_program},
    {"fetchcontent_declare", on_dependency},
    {"externalproject_add", on_dependency},
};

static void take_call(struct collector *c, const json_t *call) {
    struct arena *a = c->a;
    const char *name = json_string_value(json_object_get(call, "cmd"));
    const char *file = json_string_value(json_object_get(call, "file"));
    if (!name || !file)
        return;
    if (str_eq(path_base(file), "CMakeLists.txt"))
        c->list_dir = path_dir(a, file);
    name = str_lower(a, name);
    /* A program of the project's may read anything. */
    if (str_eq(name, "execute_process") && step_owns(c->run, file)) {
        watch(c, READ_MAYBE, c->run->cell->project->dir);
        watch(c, READ_MAYBE, c->run->source);
    }
    for (size_t i = 0; i < ARRAY_LEN(readers); i++) {
        if (!path_matches(readers[i].command, name))
            continue;
        struct strlist lists = json_strings(a, json_object_get(call, "args"));
        struct strlist args = str_split(a, strlist_join(a, &lists, ";"), ";");
        if (args.count)
            readers[i].take(c, &args);
    }
}

static struct error *take_trace(struct collector *c, const char *path) {
    struct os_mapping trace = {0};
    TRY(os_map(c->a, path, &trace));
    for (size_t at = 0; at < trace.size;) {
        const char *line = (const char *)trace.data + at;
        const char *end = memchr(line, '\n', trace.size - at);
        size_t length = end ? (size_t)(end - line) : trace.size - at;
        json_t *call = json_loadb(line, length, 0, NULL);
        take_call(c, call);
        json_decref(call);
        at += length + 1;
    }
    os_unmap(&trace);
    return NULL;
}

static void watch_prefixes(struct collector *c, struct strlist prefixes) {
    for (size_t i = 0; i < prefixes.count; i++)
        watch_prefix(c, prefixes.items[i]);
}

/* A line is `NAME:TYPE=VALUE`. */
static void take_cache(struct collector *c) {
    struct arena *a = c->a;
    const char *text = fs_try_read(a, path_join(a, c->run->dir, "CMakeCache.txt"));
    struct strlist lines = str_lines(a, text ? text : "");
    for (size_t i = 0; i < lines.count; i++) {
        const char *line = lines.items[i], *value = strchr(line, '=');
        const char *name = str_slice(a, line, strcspn(line, ":"));
        if (!value++ || !path_is_absolute(value))
            continue;
        if (str_in(name, ARGV("CMAKE_C_COMPILER", "CMAKE_CXX_COMPILER")))
            watch(c, READ_COMPILER, value);
        else if (path_matches("CMAKE_*_PATH", name))
            watch_prefixes(c, str_split(a, value, ";"));
        else if (strstr(line, ":FILEPATH="))
            watch_if_file(c, value);
    }
}

static void take_environment(struct collector *c) {
    struct strlist names = variable_names(c->a, VAR_SEARCH_PATH);
    STRLIST_ADD(c->a, &names, "CMAKE_PREFIX_PATH", "CMAKE_INCLUDE_PATH", "CMAKE_LIBRARY_PATH");
    for (const char **name = names.items; *name; name++)
        watch_prefixes(c, path_list_split(c->a, os_env(*name)));
    watch_prefixes(c, str_split(c->a, "/usr /usr/local", " "));
    struct strlist dirs = path_list_split(c->a, os_env("PATH"));
    for (size_t i = 0; i < dirs.count; i++)
        watch_pattern(c, path_join(c->a, dirs.items[i], "*"));
    dirs = path_list_split(c->a, os_env("PKG_CONFIG_PATH"));
    for (size_t i = 0; i < dirs.count; i++)
        watch(c, READ_CONTENT, dirs.items[i]);
}

static struct error *collect_reads(struct collector *c, const char *trace_path) {
    const struct step_run *run = c->run;
    watch(c, READ_SOURCES, run->cell->project->dir);
    if (!path_below(run->source, run->cell->project->dir))
        watch(c, READ_SOURCES, run->source);
    watch(c, READ_CONTENT, run->configure.items[0]);
    for (size_t i = 0; i < run->edges.configure_reads.count; i++)
        watch(c, READ_CONTENT, step_path(c->a, run, run->edges.configure_reads.items[i]));
    take_cache(c);
    take_environment(c);
    return take_trace(c, trace_path);
}

/* The project's files are often touched and left the same, and so are the stage's. */
static void watch_file(struct arena *a, const struct step_run *run, struct memo *memo,
                       const char *path) {
    bool is_ours = step_owns(run, path) || path_below(path, run->cell->dir);
    memo_watch(a, memo, is_ours ? WATCH_FILE : WATCH_IDENTITY, path);
}

/* A build in place leaves its own binaries among the sources, and their names do not count. */
static void watch_folder(struct arena *a, const struct step_run *run, struct memo *memo,
                         enum read_kind kind, const char *dir) {
    struct strlist names = step_sources(a, run, memo, dir);
    for (size_t i = 0; i < names.count; i++)
        if (kind != READ_SOURCES)
            watch_file(a, run, memo, path_join(a, dir, names.items[i]));
        else if (!cell_is_local(run->cell) || !file_is_binary(names.items[i]))
            memo_watch(a, memo, WATCH_TYPE, path_join(a, dir, names.items[i]));
}

static struct memo memo_of_reads(struct arena *a, const struct step_run *run, const char *reads) {
    struct strlist lines = str_split(a, reads, "\n");
    struct memo memo = memo_begin();
    memo.answer = reads;
    for (size_t i = 0; i < lines.count; i++) {
        enum read_kind kind = (enum read_kind)lines.items[i][0];
        const char *path = lines.items[i] + 1;
        if (kind == READ_COMPILER)
            link_watch_driver(a, &run->cell->session, &memo, path);
        else if (kind == READ_MATCHES)
            memo_watch(a, &memo, WATCH_MATCHES, path);
        else if (fs_is_dir(path))
            watch_folder(a, run, &memo, kind, path);
        else
            watch_file(a, run, &memo, path);
        if (kind == READ_MAYBE && step_owns(run, path))
            watch_history(a, &memo, path);
    }
    return memo;
}

/* The reads that a saved memo was made from; none if it is absent or damaged. */
static const char *saved_reads(struct arena *a, const char *path) {
    struct memo last = {0};
    return memo_load(a, path, &last) ? last.answer : "";
}

static void read_edges(struct arena *a, struct step_run *run) {
    const char *text = fs_try_read(a, step_path(a, run, "build.ninja"));
    run->edges = cmake_edges_parse(a, text ? text : "");
}

static struct memo configure_memo(struct arena *a, const struct step_run *run, const char *reads) {
    struct memo memo = memo_of_reads(a, run, reads);
    struct strlist words = {0};
    for (size_t i = 0; i < run->edges.count; i++) {
        const struct cmake_edge *edge = &run->edges.items[i];
        /* One of these lists the scripts that CMake read, and later runs read fewer. */
        if (str_eq(edge->rule, "phony"))
            continue;
        strlist_extend(a, &words, &edge->outputs);
        strlist_add(a, &words, ":");
        strlist_extend(a, &words, &edge->inputs);
        /* The first run of CMake may name these differently from the later ones. */
        for (size_t j = 0; j < edge->variables.count; j++)
            if (!str_ends(edge->variables.items[j].key, "_PDB"))
                strlist_add(a, &words, edge->variables.items[j].value);
    }
    memo_note_words(a, &memo, "`build.ninja`", &words);
    memo_watch(a, &memo, WATCH_OUTPUT, step_path(a, run, "CMakeFiles/rules.ninja"));
    return memo;
}

bool configure_is_fresh(struct arena *a, struct step_run *run) {
    const char *path = step_path(a, run, CONFIGURE_MEMO);
    read_edges(a, run);
    struct memo memo = configure_memo(a, run, saved_reads(a, path));
    return memo_is_fresh(a, &memo, path,
                         str_printf(a, "configuring the CMake step `%s`", run->step->name));
}

/* Tracing takes time, and CMake's own modules ask only programs that are watched. */
static bool may_run_programs(struct arena *a, const struct step_run *run) {
    struct strlist names = step_sources(a, run, &(struct memo){0}, run->source);
    for (size_t i = 0; i < names.count; i++) {
        const char *text =
            path_matches_any(ARGV("CMakeLists.txt", "*.cmake"), path_base(names.items[i]))
                ? fs_try_read(a, path_join(a, run->source, names.items[i]))
                : NULL;
        if (text && strstr(str_lower(a, text), "execute_process"))
            return true;
    }
    return false;
}

static struct os_command configure_command(struct arena *a, const struct step_run *run,
                                           bool is_traced) {
    struct trace_settings settings = {step_path(a, run, PROGRAMS_MEMO), .only_children = true};
    strlist_add(a, &settings.ignored_dirs, run->dir);
    struct strlist argv = is_traced ? trace_command(a, &settings, &run->configure) : run->configure;
    return step_command(a, run, &argv);
}

static bool has_run_programs(struct arena *a, const struct step_run *run, const char *guesses) {
    return strstr(guesses, str_printf(a, "%c%s\n", READ_MAYBE, run->source)) != NULL;
}

/* With its cache, CMake is quick. If it fails, it fails afresh too, and is heard then. */
bool configure_confirm(struct arena *a, struct step_run *run) {
    const char *path = step_path(a, run, GUESSES_MEMO), *reads = saved_reads(a, path);
    const char *work =
        str_printf(a, "checking the configuration of the CMake step `%s`", run->step->name);
    struct memo memo = memo_of_reads(a, run, reads);
    bool is_traced = has_run_programs(a, run, reads);
    const char *programs = step_path(a, run, PROGRAMS_MEMO);
    bool are_reads_known = is_traced && memo_load(a, programs, &(struct memo){0});
    const char *change = memo.doubt = is_traced ? trace_why_stale(a, programs) : NULL;
    if (memo_is_fresh(a, &memo, path, work))
        return true;
    /* CMake's cache may hold a program's earlier answer. */
    if (are_reads_known && change)
        return false;
    struct os_command command = configure_command(a, run, is_traced);
    if (!*reads || failed(run_capture(a, &command, NULL)) || !configure_is_fresh(a, run))
        return false;
    memo = memo_of_reads(a, run, reads);
    memo_write(a, &memo, path);
    return true;
}

/* Any other file may have been written by the scripts themselves. */
static bool has_script_changed_since(const struct step_run *run, int64_t time_ns) {
    for (size_t i = 0; i < run->edges.configure_reads.count; i++) {
        const char *path = run->edges.configure_reads.items[i];
        if (step_owns(run, path) &&
            path_matches_any(ARGV("CMakeLists.txt", "*.cmake"), path_base(path)) &&
            os_stat(path).changed_ns >= time_ns)
            return true;
    }
    return false;
}

static struct error *write_memos(struct arena *a, struct step_run *run, const char *trace_path,
                                 int64_t started_ns) {
    struct collector c = {a, run, run->source};
    TRY(collect_reads(&c, trace_path));
    if (c.has_install_code)
        TRY(fs_write_text(a, step_path(a, run, INSTALL_CODE_MARK), ""));
    struct memo certain = configure_memo(a, run, strbuf_text(&c.certain));
    struct memo guessed = memo_of_reads(a, run, strbuf_text(&c.guessed));
    os_remove(step_path(a, run, DOWNLOADS_MEMO));
    if (c.downloads.count)
        memo_write(a, &c.downloads, step_path(a, run, DOWNLOADS_MEMO));
    memo_write(a, &guessed, step_path(a, run, GUESSES_MEMO));
    memo_observe(a, &certain);
    if (!has_script_changed_since(run, started_ns))
        memo_write(a, &certain, step_path(a, run, CONFIGURE_MEMO));
    return NULL;
}

bool configure_has_install_code(struct arena *a, const struct step_run *run) {
    return fs_exists(step_path(a, run, INSTALL_CODE_MARK));
}

struct error *configure_afresh(struct arena *a, struct step_run *run) {
    report_status("Configuring", "the CMake step `%s`", run->step->name);
    TRY(fs_write_text(a, step_path(a, run, "warpwheel.cmake"), strbuf_text(&run->handover.script)));
    const char *trace = step_path(a, run, "warpwheel-trace.json");
    struct os_command command = configure_command(a, run, may_run_programs(a, run));
    STRLIST_ADD(a, &command.argv, "--trace-expand", "--trace-format=json-v1",
                str_printf(a, "--trace-redirect=%s", trace));
    int64_t started_ns = os_now_ns();
    TRY(step_run_cmake(a, run, &command));
    read_edges(a, run);
    TRY(write_memos(a, run, trace, started_ns));
    os_remove(trace);
    return NULL;
}

/* Empties a step's folder, but for what FetchContent and ExternalProject have downloaded. */
static struct error *clear_folder(struct arena *a, const struct step_run *run, const char *below) {
    const char *const *emptied = ARGV("CMakeFiles", "_deps", "_deps/*-build", "*-prefix",
                                      "*-prefix/src", "*-prefix/src/*-build");
    const char *const *kept =
        ARGV(DOWNLOADS_MEMO, "_deps/*", "CMakeFiles/fc-*", "*-prefix/src/*", "*-prefix/tmp");
    struct strlist names = {0};
    if (fs_is_dir(step_path(a, run, below)))
        TRY(os_list_dir(a, step_path(a, run, below), &names));
    for (size_t i = 0; i < names.count; i++) {
        const char *name = path_join(a, below, names.items[i]), *path = step_path(a, run, name);
        if (path_matches_any(emptied, name) && os_stat_link(path).kind == OS_DIR)
            TRY(clear_folder(a, run, name));
        else if (!path_matches_any(kept, name))
            TRY(fs_remove_tree(a, path));
    }
    return NULL;
}

struct error *configure_clear(struct arena *a, const struct step_run *run) {
    const char *path = step_path(a, run, DOWNLOADS_MEMO);
    struct memo downloads = memo_begin();
    if (fs_exists(path) && !memo_is_fresh(a, &downloads, path, "unpacking CMake's dependencies"))
        return fs_remove_tree(a, run->dir);
    return clear_folder(a, run, "");
}
