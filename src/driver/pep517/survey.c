/* The toolkit has to be chosen before the backend starts, so its needs are read from its files. */
#include "driver/pep517/job.h"

#include "base/dirs.h"
#include "base/fs.h"
#include "base/path.h"
#include "base/run.h"
#include "project/file_rules.h"
#include "project/mentions.h"
#include "project/requirement.h"

#include <string.h>

/* `build` and `dist` are not here whole, because some projects keep sources under those names. */
static const char *const leftover_dirs[] = {
    "build/lib",      "build/lib.*",   "build/temp.*", "build/bdist.*", "build/scripts-*",
    "_skbuild",       ".mesonpy-*",    ".eggs",        ".tox",          ".nox",
    "**/__pycache__", "**/CMakeFiles", NULL,
};
static const char *const leftover_files[] = {"**/CMakeCache.txt", "dist/*.whl", "dist/*.tar.gz",
                                             NULL};

/* Our own folders may have been put inside the project. */
bool pep517_is_ours(struct arena *a, const struct cell *cell, const char *path) {
    return str_ends(path, "/build/warpwheel") || str_eq(path, cell->dir) ||
           str_eq(path, dirs_cache(a)) || strlist_has(&cell->request->outputs, path) ||
           str_eq(path, dirs_home(a)) || str_starts(path_base(path), "warpwheel-builds-");
}

bool pep517_is_leftover(struct arena *a, const struct cell *cell, const char *path, bool is_dir) {
    const char *dir = cell->project->dir, *below = path_below(path, dir);
    if (path_matches_any(is_dir ? leftover_dirs : leftover_files, below ? below : path_base(path)))
        return true;
    if (!is_dir)
        return false;
    /* An sdist's list of files is all that some builds know of its package data. */
    if (str_ends(path, ".egg-info"))
        return !fs_exists(path_join(a, dir, "PKG-INFO"));
    return folder_is_generated(a, path) || pep517_is_ours(a, cell, path);
}

/* Patterns for paths in the project. */
static const char *const build_scripts[] = {
    "*.py",
    "setup.cfg",
    "pyproject.toml",
    "**/CMakeLists.txt",
    "**/*.cmake",
    "**/meson.build",
    "**/Makefile",
    "*build*/**/*.py",
    "*/*build*.py",
    "*/*setup*.py",
    NULL,
};
static const char *const top_scripts[] = {"setup.py",       "setup.cfg",   "pyproject.toml",
                                          "CMakeLists.txt", "meson.build", NULL};
/* Whose sources are not meant for the wheel. */
static const char *const side_folders[] = {"**/test/**",      "**/tests/**",      "**/testing/**",
                                           "**/example/**",   "**/examples/**",   "**/samples/**",
                                           "**/benchmark/**", "**/benchmarks/**", "**/bench/**",
                                           "**/doc/**",       "**/docs/**",       NULL};

static const char *const other_sources[] = {".s",   ".sx",  ".asm", ".nasm", ".f",   ".for",
                                            ".f77", ".f90", ".f95", ".f03",  ".f08", ".ispc",
                                            ".rs",  ".go",  ".zig", NULL};

/* Words are in lower case. */
static const struct clue {
    size_t finding; /* a flag in `struct findings` */
    const char *const *files;
    const char *words[16];
} clues[] = {
    {offsetof(struct findings, mentions_torch),
     build_scripts,
     {"torch.utils", "cpp_extension", "find_package(torch"}},
    {offsetof(struct findings, mentions_torch),
     top_scripts,
     {"import torch", "from torch.", "from torch import"}},
    {offsetof(struct findings, mentions_cuda),
     build_scripts,
     {"nvcc", "cudaextension", "cuda_home", "cuda_path", "cudatoolkit", "find_package(cuda",
      "cmake_cuda"}},
    {offsetof(struct findings, mentions_cuda), top_scripts, {"dependency('cuda'"}},
    {offsetof(struct findings, reads_repository),
     top_scripts,
     {"../", "/..", "\"..\"", "'..'", "parent.parent", "parents[", "scm", "vcs", "versioneer",
      "\"git", "'git", "versioning", "dunamai"}},
    {offsetof(struct findings, reads_repository), build_scripts, {"dirty"}},
    {offsetof(struct findings, has_setup_requires), build_scripts, {"setup_requires"}},
};

struct walk {
    struct arena *arena;
    const struct cell *cell;
    const char *dir;
};

static bool skip(void *context, const char *relative, bool is_dir) {
    const struct walk *walk = context;
    const char *path = path_join(walk->arena, walk->dir, relative);
    struct strlist names = {0};
    return path_base(relative)[0] == '.' ||
           pep517_is_leftover(walk->arena, walk->cell, path, is_dir) ||
           (is_dir && failed(os_list_dir(walk->arena, path, &names)));
}

/* The files below `dir` that may be sources, as far as they can be listed. */
static struct strlist pep517_list_files(struct arena *a, const struct cell *cell, const char *dir) {
    struct strlist files = {0};
    /* Copying the project reports what cannot be read. */
    (void)fs_walk(a, dir, skip, &(struct walk){a, cell, dir}, &files);
    return files;
}

static bool pep517_is_script(const char *relative) {
    return path_matches_any(build_scripts, relative);
}

/* Every kind of script starts a comment with `#`. */
static const char *without_comment_lines(struct arena *a, const char *text) {
    struct strlist lines = str_lines(a, text), kept = {0};
    for (size_t i = 0; i < lines.count; i++)
        if (lines.items[i][strspn(lines.items[i], " \t")] != '#')
            strlist_add(a, &kept, lines.items[i]);
    return strlist_join(a, &kept, "\n");
}

static void read_script(const char *dir, const char *relative, struct findings *found,
                        bool *names_cuda) {
    struct arena scratch = {0};
    const char *text = fs_try_read(&scratch, path_join(&scratch, dir, relative));
    text = str_lower(&scratch, without_comment_lines(&scratch, text ? text : ""));
    for (size_t i = 0; i < ARRAY_LEN(clues); i++) {
        if (!path_matches_any(clues[i].files, relative))
            continue;
        for (const char *const *word = clues[i].words; *word; word++)
            if (strstr(text, *word))
                *(bool *)((char *)found + clues[i].finding) = true;
    }
    *names_cuda |= strstr(text, "cuda") || strstr(text, ".cu");
    arena_free(&scratch);
}

struct findings pep517_survey(struct arena *a, const struct cell *cell) {
    const struct project *project = cell->project;
    struct findings found = {0};
    const struct strlist *requirements = &project->build_system.requirements;
    for (size_t i = 0; i < requirements->count; i++)
        found.requires_torch |= requirement_names(a, requirements->items[i], "torch");

    struct strlist files = pep517_list_files(a, cell, project->dir);
    bool names_cuda = false, has_cuda_files = false;
    for (size_t i = 0; i < files.count; i++) {
        bool is_cuda = str_ends(files.items[i], ".cu");
        has_cuda_files |= is_cuda;
        found.has_cuda_sources |= is_cuda && !path_matches_any(side_folders, files.items[i]);
        found.has_other_sources |=
            str_in(str_lower(a, path_extension(files.items[i])), other_sources);
        if (pep517_is_script(files.items[i]))
            read_script(project->dir, files.items[i], &found, &names_cuda);
    }
    /* Beside `.cu` files, the bare word is evidence enough. */
    found.mentions_cuda |= has_cuda_files && names_cuda;
    return found;
}

bool pep517_uses_torch(struct arena *a, const struct cell *cell) {
    struct findings found = pep517_survey(a, cell);
    return found.requires_torch || found.mentions_torch;
}

/* What a build reaches above its own folder, as in `../../src/a.c`. A download has no repository
 * to bound it, and the folders above may hold anything. So a neighbour is taken only if a script
 * or a source climbs to its folder, and one spells its name. */

static void add_height(struct arena *a, struct neighbours *found, const char *dir, unsigned steps) {
    for (; steps; steps--) {
        dir = path_dir(a, dir);
        if (dir[path_root_size(dir)])
            strlist_add_unique(a, &found->heights, dir);
    }
}

static void add_names(struct arena *a, struct neighbours *found, const char *word) {
    struct arena scratch = {0};
    struct strlist parts = str_split(&scratch, word, "/");
    if (path_is_absolute(word) && !str_starts(word, "/proc/") && fs_is_file(word))
        strlist_add_unique(a, &found->fixed_files, str_dup(a, word));
    for (size_t i = 0; i < parts.count; i++) {
        const char *name = parts.items[i];
        if (map_has(&found->names, name))
            continue;
        map_add(a, &found->names, str_dup(a, name));
        if (str_starts(name, "*.") && str_starts(word, ".."))
            strlist_add(a, &found->patterns, str_dup(a, name));
    }
    arena_free(&scratch);
}

/* Past the string or list that `at` assigns, if it assigns a literal one. */
static const char *skip_value(const char *at) {
    const char *value = at + strspn(at, " ");
    if (*value != '=')
        return at;
    value += 1 + strspn(value + 1, " ");
    const char *openers = "\"'[(", *opener = *value ? strchr(openers, *value) : NULL;
    const char *end = opener ? strchr(value + 1, "\"'])"[opener - openers]) : NULL;
    return end ? end + 1 : at;
}

/* A "fast data loader" does not read `data`, nor does a build that excludes it. */
static const char *without_asides(struct arena *a, const char *text) {
    for (const char *const *key = ARGV("description", "keywords", "exclude"); *key; key++) {
        struct strbuf kept = {0};
        for (const char *at; (at = strstr(text, *key)); text = skip_value(at + strlen(*key)))
            strbuf_add_bytes(a, &kept, text, (size_t)(at - text) + strlen(*key));
        strbuf_add(a, &kept, text);
        text = strbuf_text(&kept);
    }
    return text;
}

static void read_file(struct arena *a, struct neighbours *found, const char *path) {
    struct arena scratch = {0};
    const char *text = fs_try_read(&scratch, path);
    struct strlist words = mentions_in(&scratch, path, without_asides(&scratch, text ? text : ""));
    for (size_t i = 0; i < words.count; i++)
        add_names(a, found, words.items[i]);
    add_height(a, found, path_dir(a, path), mentions_height(&scratch, path, text ? text : ""));
    arena_free(&scratch);
}

/* A folder is named for its CMakeLists.txt, and a module without its `.py`. */
static bool is_named(struct arena *a, const struct neighbours *found, const char *name) {
    return map_has(&found->names, name) || str_eq(name, "CMakeLists.txt") ||
           (str_ends(name, ".py") && !str_eq(name, "setup.py") &&
            map_has(&found->names, path_stem(a, name))) ||
           (found->patterns.count && path_matches_any(found->patterns.items, name));
}

/* A `train.py` or a shell script is a part of the build only if the build names it. */
static bool must_be_named(const char *file) {
    return str_ends(file, ".sh") ||
           (str_ends(file, ".py") && !strstr(file, "setup") && !strstr(file, "build"));
}

static void read_tree(struct arena *a, const struct cell *cell, struct neighbours *found,
                      const char *root) {
    if (!fs_is_dir(root)) {
        if (pep517_is_script(path_base(root)) || file_is_build_input(root))
            read_file(a, found, root);
        return;
    }
    struct strlist files = pep517_list_files(a, cell, root), later = {0};
    for (size_t i = 0; i < files.count; i++) {
        const char *file = files.items[i];
        if (!pep517_is_script(file) && !file_is_build_input(file) && !str_ends(file, ".sh") &&
            !str_eq(file, "MANIFEST.in"))
            continue;
        if (must_be_named(file))
            strlist_add(a, &later, file);
        else
            read_file(a, found, path_join(a, root, file));
    }
    for (size_t i = 0; i < later.count; i++)
        if (is_named(a, found, path_base(later.items[i])))
            read_file(a, found, path_join(a, root, later.items[i]));
}

static bool is_known(const struct neighbours *found, const char *path) {
    for (size_t i = 0; i < found->paths.count; i++)
        if (path_below(path, found->paths.items[i]) || path_below(found->paths.items[i], path))
            return true;
    return false;
}

static void add_named(struct arena *a, const struct cell *cell, struct neighbours *found,
                      const char *dir) {
    struct strlist names = {0};
    (void)os_list_dir(a, dir, &names); /* a build could not look there either */
    for (size_t i = 0; i < names.count; i++) {
        const char *path = path_join(a, dir, names.items[i]);
        if (is_named(a, found, names.items[i]) && !is_known(found, path) &&
            !str_eq(names.items[i], ".git") && !pep517_is_ours(a, cell, path) &&
            !folder_is_environment(a, path))
            strlist_add(a, &found->paths, path);
    }
}

void pep517_find_neighbours(struct arena *a, const struct cell *cell, const char *root,
                            struct neighbours *found) {
    size_t read = found->paths.count;
    strlist_add(a, &found->paths, root);
    while (read < found->paths.count) {
        while (read < found->paths.count)
            read_tree(a, cell, found, found->paths.items[read++]);
        for (size_t i = 0; i < found->heights.count; i++)
            add_named(a, cell, found, found->heights.items[i]);
    }
}
