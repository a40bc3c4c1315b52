/* The toolkit has to be chosen before the backend starts, so its needs are read from its files. */
#include "driver/pep517/job.h"

#include "base/fs.h"
#include "base/outcome.h"
#include "base/path.h"
#include "driver/pep517/pep517.h"
#include "project/requirement.h"

#include <string.h>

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
    {offsetof(struct findings, mentions_torch), top_scripts, {"import torch", "from torch"}},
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
           foreign_is_leftover(walk->arena, walk->cell, path, is_dir) ||
           (is_dir && failed(os_list_dir(walk->arena, path, &names)));
}

struct strlist foreign_list_files(struct arena *a, const struct cell *cell, const char *dir) {
    struct strlist files = {0};
    /* Copying the project reports what cannot be read. */
    (void)fs_walk(a, dir, skip, &(struct walk){a, cell, dir}, &files);
    return files;
}

bool foreign_is_script(const char *relative) {
    return path_matches_any(build_scripts, relative);
}

static void read_script(const char *dir, const char *relative, struct findings *found,
                        bool *names_cuda) {
    struct arena scratch = {0};
    const char *text = fs_try_read(&scratch, path_join(&scratch, dir, relative));
    text = str_lower(&scratch, text ? text : "");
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

struct findings foreign_survey(struct arena *a, const struct cell *cell) {
    const struct project *project = cell->project;
    struct findings found = {0};
    const struct strlist *requirements = &project->build_system.requirements;
    for (size_t i = 0; i < requirements->count; i++)
        found.requires_torch |= requirement_names(a, requirements->items[i], "torch");

    struct strlist files = foreign_list_files(a, cell, project->dir);
    bool names_cuda = false;
    for (size_t i = 0; i < files.count; i++) {
        found.has_cuda_sources |= str_ends(files.items[i], ".cu");
        found.has_other_sources |=
            str_in(str_lower(a, path_extension(files.items[i])), other_sources);
        if (foreign_is_script(files.items[i]))
            read_script(project->dir, files.items[i], &found, &names_cuda);
    }
    /* Beside `.cu` files, the bare word is evidence enough. */
    found.mentions_cuda |= found.has_cuda_sources && names_cuda;
    return found;
}

bool foreign_uses_torch(struct arena *a, const struct cell *cell) {
    struct findings found = foreign_survey(a, cell);
    return found.requires_torch || found.mentions_torch;
}
