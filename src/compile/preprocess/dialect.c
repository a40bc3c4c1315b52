#include "compile/preprocess/dialect.h"

#include "base/embedded.h"
#include "base/fs.h"
#include "base/path.h"
#include "base/run.h"
#include "compile/markers.h"
#include "compile/preprocess/agreement.h"

#include <stdlib.h>

/* The releases of gcc that tests/compile/test_preprocess.py has been run with. */
enum { OLDEST_RELEASE = 11, NEWEST_RELEASE = 15 };

#define TOURING_HEADER "warpwheel-tour.h"
#define UP_8 "../../../../../../../../"
#define UP_TO_ROOT UP_8 UP_8 UP_8 UP_8

static const char *path_in(const struct dialect_probe *probe, const char *name) {
    return path_join(probe->arena, probe->folder, name);
}

/* gcc lists its folders, but only a header's line marker says how much of a system's one is. By
 * way of the root, our header is in all of them, and includes its next self. It first takes back
 * its own flags, which that would inherit. Two folders of ours come last: it stops in the first,
 * as gcc refuses to look past the second. */
struct error *dialect_command(struct dialect_probe *probe, struct os_command *command) {
    struct arena *a = probe->arena;
    const char *sample = embedded_text("preprocessor_sample.txt");
    const char *path = path_in(probe, TOURING_HEADER),
               *name = str_printf(a, UP_TO_ROOT "%s", path + 1);
    const char *header = str_printf(a,
                                    "# 2 \"<next>\"\n#if __has_include_next(<" TOURING_HEADER ">)\n"
                                    "#include_next <%s>\n#endif\n",
                                    name);
    *command = probe_command(probe, ALL_FLAGS & ~FLAGS_OF(FLAG_FORCED));
    STRLIST_ADD(a, &command->argv, "-v", "-dD", "-idirafter", probe->folder, "-idirafter",
                path_in(probe, "last"), "-include", name, path_in(probe, "sample.cpp"));
    TRY(fs_make_dirs(a, path_in(probe, "last")));
    TRY(fs_write_unflushed(a, path, header, strlen(header)));
    return fs_write_unflushed(a, path_in(probe, "sample.cpp"), sample, strlen(sample));
}

/* What `-v` says. */

/* Flags whose effect the sample does not show. gcc ranks `-fmacro-prefix-map` in its own way. */
static bool read_options(struct dialect_probe *probe, const char *options) {
    struct strlist words = {0};
    if (!shell_split(probe->arena, options, &words))
        return false;
    for (size_t i = 0; i < words.count; i++) {
        const char *word = words.items[i], *map = str_after(word, "-ffile-prefix-map=");
        if (map)
            strlist_add(probe->arena, &probe->dialect.prefix_maps, map);
        if (str_starts(word, "-fmacro-prefix-map") || str_starts(word, "-fmax-include-depth") ||
            str_starts(word, "-fcanon-prefix-map") || str_starts(word, "-fno-canonical-system") ||
            str_ends(word, "-whitespace") || strstr(word, "-whitespace=") ||
            str_ends(word, "invalid-utf8"))
            return false;
    }
    return true;
}

static bool read_report(struct dialect_probe *probe, const char *report) {
    static const char label[] = "COLLECT_GCC_OPTIONS=";
    struct arena *a = probe->arena;
    const char *options = strstr(report, label);
    if (!options || !search_list_read(a, report, &probe->search))
        return false;
    for (size_t i = 0; i < probe->search.folders.count; i++)
        VEC_ADD(a, &probe->dialect.folders)->path = probe->search.folders.items[i];
    probe->dialect.first_angled = probe->search.first_angled;
    options += strlen(label);
    return read_options(probe, str_slice(a, options, strcspn(options, "\n"))) &&
           !strstr(report, "--disable-canonical-system-headers");
}

/* The output, up to the sample's own. */

static bool names(const struct marker *marker, const char *ending) {
    size_t size = strlen(ending);
    return marker->quoted_size > size &&
           memcmp(marker->quoted + marker->quoted_size - 1 - size, ending, size) == 0;
}

/* Gives the first marker that enters a file. */
static const char *read_macros(struct dialect_probe *probe, const char *at) {
    struct strbuf predefined = {0}, defines = {0}, *section = &predefined;
    struct marker marker;
    for (size_t size; at[size = strcspn(at, "\n")]; at += size + 1) {
        if (!marker_read(at, &marker))
            strbuf_add_bytes(probe->arena, section, at, size + 1);
        else if (marker.enters)
            break;
        else if (marker.is_working_folder)
            probe->dialect.working_folder =
                str_slice(probe->arena, marker.quoted, marker.quoted_size);
        else if (names(&marker, "<command-line>"))
            section = &defines;
    }
    probe->dialect.predefined = strbuf_text(&predefined);
    probe->dialect.defines = strbuf_text(&defines);
    return at;
}

/* False if gcc read any other file, as a wrapper may make it. The tour starts in the working
 * folder. */
static bool read_entries(struct pp_dialect *dialect, const char *at) {
    struct marker marker;
    size_t found = 0;
    for (; (at = marker_next(at, &marker)); at = marker.quoted) {
        if (!marker.enters || names(&marker, "/sample.cpp"))
            continue;
        if (!found && !dialect->reads_predef_header && names(&marker, "/stdc-predef.h"))
            dialect->reads_predef_header = true;
        else if (!names(&marker, "/" TOURING_HEADER) || found >= dialect->folders.count)
            return false;
        else if (found++)
            dialect->folders.items[found - 2].system = marker.is_system + marker.is_c;
    }
    if (found < 2 || found != dialect->folders.count)
        return false;
    dialect->folders.count -= 2;
    return true;
}

static unsigned long predefined_number(const struct dialect_probe *probe, const char *name) {
    const char *start = str_printf(probe->arena, "#define %s ", name);
    const char *line = strstr(probe->dialect.predefined, start);
    return line ? strtoul(line + strlen(start), NULL, 10) : 0;
}

/* Other processors have pragmas of their own, and some have macros that depend on their context. */
static bool is_known_kind(struct dialect_probe *probe) {
    unsigned long release = predefined_number(probe, "__GNUC__");
    probe->dialect.release = (unsigned)release;
    return release >= OLDEST_RELEASE && release <= NEWEST_RELEASE &&
           !predefined_number(probe, "__clang__") && predefined_number(probe, "__linux__") &&
           predefined_number(probe, "__cplusplus") >= 201703 &&
           predefined_number(probe, "__x86_64__");
}

static const char *try_sample(struct dialect_probe *probe, const char *theirs) {
    struct strbuf ours = {0};
    struct pp_request request = {&probe->dialect, path_in(probe, "sample.cpp"),
                                 .inputs = &(struct memo){0}, .inputs_arena = probe->arena};
    const char *doubt = preprocess(probe->arena, &request, &ours);
    return doubt ? doubt : preprocessed_difference(probe->arena, ours.data, theirs);
}

const char *dialect_read(struct dialect_probe *probe, const struct os_result *result) {
    const char *report = strbuf_text(&result->err), *output = strbuf_text(&result->out);
    probe->dialect = (struct pp_dialect){.ask = probe_answer, .context = probe};
    if (result->status || strstr(report, "warning:") || strstr(report, "note:"))
        return "its flags turn on warnings of the preprocessor";
    const char *entries = read_macros(probe, output);
    if (!is_known_kind(probe))
        return "warpwheel does not know this compiler or standard";
    /* As a line of a file, it would go on into the next. */
    if (strstr(probe->dialect.defines, "\\\n"))
        return "a define ends in a backslash";
    if (!read_report(probe, report) || !read_entries(&probe->dialect, entries))
        return "its flags change how headers are read";
    const char *doubt = try_sample(probe, output);
    if (probe->identity) {
        struct digest identity = probe_identity(probe);
        probe->dialect.identity = digest_hex(probe->arena, &identity);
    }
    return doubt;
}
