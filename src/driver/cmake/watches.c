/* CMake lists the scripts that it read, but not what they read in turn. Its trace shows that. */
#include "driver/cmake/run.h"

#include "base/fs.h"
#include "base/json.h"
#include "base/path.h"
#include "base/run.h"

#include <string.h>

struct collector {
    struct arena *a;
    struct step_run *run;
    const char *list_dir; /* of the CMakeLists.txt that is being read */
    struct map seen;
};

static void watch(struct collector *c, enum trace_kind kind, const char *word) {
    const char *path = path_normalize(c->a, path_join(c->a, c->list_dir, word));
    if (path_below(path, c->run->dir) || strpbrk(path, "\r\n") ||
        path_matches_any(ARGV("/proc/**", "/sys/**", "/dev/**"), path))
        return;
    /* Earlier steps have yet to bring these up to date when the watches are first looked at. */
    if (path_below(path, c->run->cell->dir))
        kind = TRACE_DOUBT;
    const char *line = str_printf(c->a, "%c%s", kind, path);
    if (map_add(c->a, &c->seen, line))
        strlist_add(c->a, &c->run->watches, line);
}

static void watch_if_file(struct collector *c, const char *word) {
    if (fs_is_file(path_join(c->a, c->list_dir, word)))
        watch(c, TRACE_CONTENT, word);
}

/* A folder of the project that holds the build folder gains `dist`, and its sources are watched. */
static void watch_pattern(struct collector *c, const char *pattern) {
    const char *dir = path_normalize(c->a, path_join(c->a, c->list_dir, pattern));
    while (path_is_pattern(dir) && !fs_exists(dir))
        dir = path_dir(c->a, dir);
    if (!path_below(dir, c->run->cell->dir) &&
        !(step_owns(c->run, dir) && path_below(c->run->cell->dir, dir)))
        watch(c, TRACE_MATCHES, pattern);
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
        watch(c, TRACE_CONTENT, args->items[i]);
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
            watch(c, TRACE_DOWNLOAD, path);
    }
}

static const struct {
    const char *command;
    void (*take)(struct collector *c, const struct strlist *args);
} readers[] = {
    {"file", on_file},
    {"if", on_condition},
    {"elseif", on_condition},
    {"include", on_include},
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
        watch(c, TRACE_DOUBT, c->run->cell->project->dir);
        watch(c, TRACE_DOUBT, c->run->source);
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
            watch(c, TRACE_COMPILER, value);
        else if (path_matches("CMAKE_*_PATH", name))
            watch_prefixes(c, str_split(a, value, ";"));
        else if (strstr(line, ":FILEPATH="))
            watch_if_file(c, value);
    }
}

static void take_environment(struct collector *c) {
    const char *const *name = ARGV("CMAKE_PREFIX_PATH", "CMAKE_INCLUDE_PATH", "CMAKE_LIBRARY_PATH",
                                   "CPATH", "C_INCLUDE_PATH", "CPLUS_INCLUDE_PATH", "LIBRARY_PATH");
    for (; *name; name++)
        watch_prefixes(c, path_list_split(c->a, os_env(*name)));
    watch_prefixes(c, str_split(c->a, "/usr /usr/local", " "));
    struct strlist dirs = path_list_split(c->a, os_env("PATH"));
    for (size_t i = 0; i < dirs.count; i++)
        watch_pattern(c, path_join(c->a, dirs.items[i], "*"));
    dirs = path_list_split(c->a, os_env("PKG_CONFIG_PATH"));
    for (size_t i = 0; i < dirs.count; i++)
        watch(c, TRACE_CONTENT, dirs.items[i]);
}

struct error *watches_collect(struct arena *a, struct step_run *run, const char *trace_path) {
    struct collector c = {a, run, run->source};
    run->watches = (struct strlist){0};
    watch(&c, TRACE_SOURCES, run->cell->project->dir);
    if (!path_below(run->source, run->cell->project->dir))
        watch(&c, TRACE_SOURCES, run->source);
    watch(&c, TRACE_CONTENT, run->configure.items[0]);
    for (size_t i = 0; i < run->edges.configure_reads.count; i++)
        watch(&c, TRACE_CONTENT, path_join(a, run->dir, run->edges.configure_reads.items[i]));
    take_cache(&c);
    take_environment(&c);
    return take_trace(&c, trace_path);
}
