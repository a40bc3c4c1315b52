#include "project/file_rules.h"

#include "base/fs.h"
#include "base/map.h"
#include "base/path.h"

#include <string.h>

char *project_relative(struct arena *a, const char *project_dir, const char *path) {
    char *normal = path_normalize(a, path);
    const char *below = path_is_absolute(normal) ? path_below(normal, project_dir) : NULL;
    return below ? path_normalize(a, below) : normal;
}

bool folder_is_environment(struct arena *a, const char *dir) {
    return fs_exists(path_join(a, dir, "pyvenv.cfg")) || fs_exists(path_join(a, dir, "conda-meta"));
}

bool folder_is_generated(struct arena *a, const char *dir) {
    if (folder_is_environment(a, dir) || fs_exists(path_join(a, dir, "meson-private")) ||
        fs_exists(path_join(a, dir, "CACHEDIR.TAG")))
        return true;
    /* After `cmake .`, the cache lies among the sources. */
    return fs_exists(path_join(a, dir, "CMakeCache.txt")) &&
           !fs_exists(path_join(a, dir, "CMakeLists.txt"));
}

bool file_is_clutter(struct arena *a, const char *root, const char *relative, bool is_dir) {
    static const char *const names[] = {".*",
                                        "__pycache__",
                                        "*.py[co]",
                                        "*.egg-info",
                                        "*~",
                                        "#*#",
                                        "*.orig",
                                        "*.rej",
                                        "Thumbs.db",
                                        "node_modules",
                                        "CMakeFiles",
                                        "CMakeCache.txt",
                                        "compile_commands.json",
                                        NULL};
    return path_matches_any(names, path_base(relative)) ||
           (is_dir && folder_is_generated(a, path_join(a, root, relative)));
}

bool file_is_binary(const char *path) {
    static const char *const names[] = {"*.so",  "*.so.[0-9]*", "*.pyd", "*.dll", "*.dylib", "*.a",
                                        "*.lib", "*.o",         "*.pdb", "*.whl", NULL};
    return path_matches_any(names, path_base(path));
}

bool file_is_header(const char *path) {
    static const char *const extensions[] = {".h",   ".hh",  ".hpp", ".hxx", ".cuh",
                                             ".inl", ".inc", ".ipp", ".tpp", NULL};
    return str_in(path_extension(path), extensions);
}

bool file_is_cython_header(const char *path) {
    return str_ends(path, ".pxd") || str_ends(path, ".pxi");
}

bool file_is_build_input(const char *path) {
    static const char *const extensions[] = {".c", ".cc", ".cpp",   ".cxx", ".c++",   ".cu", ".hip",
                                             ".m", ".mm", ".metal", ".asc", ".cmake", NULL};
    return str_in(path_extension(path), extensions) || file_is_header(path) ||
           str_eq(path_base(path), "CMakeLists.txt");
}

struct error *file_check_name(struct arena *a, const char *path) {
    if (!strchr(path, '\\'))
        return NULL;
    return error_hint(a, error_usage(a, "cannot pack `%s`: a name cannot hold a backslash", path),
                      "rename it; Windows would take the backslash for the end of a folder's name");
}

/* The pattern as it applies from the root, keeping any `/` at its end. */
static const char *anchor(struct arena *a, const char *pattern) {
    const char *slash = strchr(pattern, '/');
    if (!slash || !slash[1])
        return str_printf(a, "**/%s", pattern);
    return pattern + (*pattern == '/' ? 1 : str_starts(pattern, "./") ? 2 : 0);
}

static bool matches_itself(struct arena *a, const char *pattern, const char *path, bool is_dir) {
    const char *anchored = anchor(a, pattern);
    if (str_ends(anchored, "/"))
        return is_dir && path_matches(str_slice(a, anchored, strlen(anchored) - 1), path);
    return path_matches(anchored, path);
}

static bool pattern_matches(struct arena *a, const char *pattern, const char *path, bool is_dir) {
    return matches_itself(a, pattern, path, is_dir) ||
           path_matches(path_join(a, anchor(a, pattern), "**"), path);
}

bool file_patterns_match(struct arena *a, const struct strlist *patterns, const char *path,
                         bool is_dir) {
    for (size_t i = patterns->count; i-- > 0;) {
        bool negated = *patterns->items[i] == '!';
        if (pattern_matches(a, patterns->items[i] + negated, path, is_dir))
            return !negated;
    }
    return false;
}

/* Spaces at the end do not count, and a backslash takes the meaning from the next character. */
static const char *gitignore_pattern(struct arena *a, const char *line) {
    struct strbuf pattern = {0};
    for (; line[strspn(line, " ")]; line++) {
        bool is_escaped = *line == '\\' && line[1];
        line += is_escaped;
        if (is_escaped && strchr("*?[", *line))
            strbuf_addf(a, &pattern, "[%c]", *line);
        else
            strbuf_add_char(a, &pattern, *line);
    }
    return strbuf_text(&pattern);
}

bool gitignore_decides(const struct strlist *lines, const char *path, bool is_dir, bool *ignored) {
    struct arena scratch = {0};
    bool decides = false;
    for (size_t i = lines->count; !decides && i-- > 0;) {
        const char *line = lines->items[i];
        const char *pattern = gitignore_pattern(&scratch, line + (*line == '!'));
        decides = *pattern && *line != '#' && matches_itself(&scratch, pattern, path, is_dir);
        *ignored = decides && *line != '!';
    }
    arena_free(&scratch);
    return decides;
}

/* Looks at `dir` and the folders above it, as far as they are longer than `named` characters.
 * `verdicts` has the folders that were asked about, with a value for those that do. */
static bool lies_in_generated(struct arena *a, const char *root, const char *dir, size_t named,
                              struct map *verdicts) {
    if (strlen(dir) <= named || str_eq(dir, ".") || !dir[path_root_size(dir)])
        return false;
    if (!map_has(verdicts, dir)) {
        bool does = folder_is_generated(a, path_join(a, root, dir)) ||
                    lies_in_generated(a, root, path_dir(a, dir), named, verdicts);
        map_put(a, verdicts, dir, does ? (void *)dir : NULL);
    }
    return map_get(verdicts, dir) != NULL;
}

struct strlist files_glob(struct arena *a, const char *root, const char *pattern) {
    struct strlist matches = fs_glob(a, root, pattern), kept = {0};
    const char *any_depth = strstr(pattern, "**");
    struct map verdicts = {0};
    if (!any_depth)
        return matches;
    for (size_t i = 0; i < matches.count; i++) {
        const char *path = matches.items[i],
                   *dir = fs_is_dir(path_join(a, root, path)) ? path : path_dir(a, path);
        if (!lies_in_generated(a, root, dir, (size_t)(any_depth - pattern), &verdicts))
            strlist_add(a, &kept, path);
    }
    return kept;
}
