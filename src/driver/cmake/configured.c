/* Whether a step's configuration is still the one that a clean build would get. */
#include "driver/cmake/run.h"

#include "base/fs.h"
#include "base/path.h"
#include "base/run.h"
#include "driver/stamp.h"
#include "project/file_rules.h"

/* The record has the stamp of what is certain, that of what is in doubt, and the watches. */
enum { LINE_CERTAIN, LINE_DOUBTS, LINE_FIRST_WATCH };

static struct strlist output_dirs(struct arena *a, const struct cell *cell) {
    struct strlist dirs = {0};
    strlist_extend(a, &dirs, &cell->request->outputs);
    STRLIST_ADD(a, &dirs, path_dir(a, cell->dir), path_join(a, cell->project->dir, "dist"));
    if (cell->request->out_dir)
        strlist_add(a, &dirs, fs_absolute(a, cell->request->out_dir));
    return dirs;
}

struct strlist step_sources(struct arena *a, const struct step_run *run, const char *dir) {
    struct strlist outputs = output_dirs(a, run->cell);
    return stamp_list_sources(a, dir, &outputs);
}

bool step_owns(const struct step_run *run, const char *path) {
    return (path_below(path, run->cell->project->dir) || path_below(path, run->source)) &&
           !path_below(path, run->cell->dir);
}

/* The project's files are often touched and left the same, and so are the stage's. */
static void add_file(struct arena *a, struct hasher *stamp, const struct step_run *run,
                     const char *path) {
    hasher_add_field(stamp, path);
    if (step_owns(run, path) || path_below(path, run->cell->dir))
        stamp_add_contents(a, stamp, path);
    else
        stamp_add_file(stamp, path);
}

/* A build in place leaves its own binaries among the sources. */
static void add_source_names(struct arena *a, struct hasher *stamp, const struct step_run *run,
                             const char *dir) {
    struct strlist names = step_sources(a, run, dir);
    for (size_t i = 0; i < names.count; i++)
        if (!cell_is_local(run->cell) || !file_is_binary(names.items[i]))
            hasher_add_field(stamp, names.items[i]);
}

static void add_watch(struct arena *a, struct hasher *stamp, const struct step_run *run,
                      const char *watch) {
    const char *path = watch + 1;
    hasher_add_field(stamp, watch);
    if (*watch == TRACE_COMPILER) {
        stamp_add_compiler(a, stamp, path);
    } else if (*watch == TRACE_MATCHES) {
        struct strlist names = fs_glob(a, "", path);
        stamp_add_words(stamp, &names);
    } else if (*watch == TRACE_SOURCES) {
        add_source_names(a, stamp, run, path);
    } else if (fs_is_dir(path)) {
        struct strlist names = step_sources(a, run, path);
        for (size_t i = 0; i < names.count; i++)
            add_file(a, stamp, run, path_join(a, path, names.items[i]));
    } else {
        add_file(a, stamp, run, path);
    }
}

static void add_edges(struct hasher *stamp, const struct cmake_edges *edges) {
    for (size_t i = 0; i < edges->count; i++) {
        const struct cmake_edge *edge = &edges->items[i];
        stamp_add_words(stamp, &edge->outputs);
        stamp_add_words(stamp, &edge->inputs);
        /* The first run of CMake may name these differently from the later ones. */
        for (size_t j = 0; j < edge->variables.count; j++)
            if (!str_ends(edge->variables.items[j].key, "_PDB"))
                hasher_add_field(stamp, edge->variables.items[j].value);
    }
}

static const char *stamp_certain(struct arena *a, const struct step_run *run) {
    struct hasher stamp;
    stamp_start(&stamp);
    for (size_t i = 0; i < run->watches.count; i++)
        if (*run->watches.items[i] != TRACE_DOUBT)
            add_watch(a, &stamp, run, run->watches.items[i]);
    add_edges(&stamp, &run->edges);
    stamp_add_contents(a, &stamp, path_join(a, run->dir, "CMakeFiles/rules.ninja"));
    return stamp_finish(a, &stamp);
}

static const char *stamp_doubts(struct arena *a, const struct step_run *run) {
    struct hasher stamp;
    stamp_start(&stamp);
    for (size_t i = 0; i < run->watches.count; i++) {
        const char *watch = run->watches.items[i];
        if (*watch != TRACE_DOUBT)
            continue;
        add_watch(a, &stamp, run, watch);
        if (step_owns(run, watch + 1))
            stamp_add_history(a, &stamp, watch + 1);
    }
    return stamp_finish(a, &stamp);
}

static const char *record_path(struct arena *a, const struct step_run *run) {
    return path_join(a, run->dir, "warpwheel-configured");
}

static struct strlist read_record(struct arena *a, const struct step_run *run) {
    const char *text = fs_try_read(a, record_path(a, run));
    return str_split(a, text ? text : "", "\n");
}

static struct error *write_record(struct arena *a, const struct step_run *run,
                                  const char *certain) {
    return fs_write_text(a, record_path(a, run),
                         str_printf(a, "%s\n%s\n%s\n", certain, stamp_doubts(a, run),
                                    strlist_join(a, &run->watches, "\n")));
}

static void read_edges(struct arena *a, struct step_run *run) {
    const char *text = fs_try_read(a, path_join(a, run->dir, "build.ninja"));
    run->edges = cmake_edges_parse(a, text ? text : "");
}

bool configured_holds(struct arena *a, struct step_run *run) {
    struct strlist lines = read_record(a, run);
    if (lines.count <= LINE_FIRST_WATCH)
        return false;
    run->watches = (struct strlist){0};
    strlist_add_array(a, &run->watches, lines.items + LINE_FIRST_WATCH);
    read_edges(a, run);
    return str_eq(lines.items[LINE_CERTAIN], stamp_certain(a, run));
}

bool configured_is_in_doubt(struct arena *a, const struct step_run *run) {
    struct strlist lines = read_record(a, run);
    return lines.count <= LINE_DOUBTS || !str_eq(lines.items[LINE_DOUBTS], stamp_doubts(a, run));
}

/* Each such watch, and the digest of its file on the next line. */
static const char *downloads_text(struct arena *a, const struct strlist *watches) {
    struct strbuf text = {0};
    for (size_t i = 0; i < watches->count; i++) {
        struct digest digest = {0};
        if (*watches->items[i] != TRACE_DOWNLOAD)
            continue;
        (void)hash_file(a, watches->items[i] + 1, &digest);
        strbuf_addf(a, &text, "%s\n%s\n", watches->items[i], digest_hex(a, &digest));
    }
    return strbuf_text(&text);
}

bool configured_downloads_hold(struct arena *a, const struct step_run *run) {
    const char *text = fs_try_read(a, path_join(a, run->dir, DOWNLOADS_RECORD));
    struct strlist lines = str_split(a, text ? text : "", "\n");
    return !text || str_eq(text, downloads_text(a, &lines));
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

struct error *configured_begin(struct arena *a, struct step_run *run, const char *trace_path,
                               int64_t started_ns) {
    read_edges(a, run);
    TRY(watches_collect(a, run, trace_path));
    TRY(fs_write_text(a, path_join(a, run->dir, DOWNLOADS_RECORD),
                      downloads_text(a, &run->watches)));
    const char *certain = stamp_certain(a, run);
    return has_script_changed_since(run, started_ns) ? NULL : write_record(a, run, certain);
}

struct error *configured_settle_doubt(struct arena *a, const struct step_run *run) {
    struct strlist lines = read_record(a, run);
    return lines.count ? write_record(a, run, lines.items[LINE_CERTAIN]) : NULL;
}
