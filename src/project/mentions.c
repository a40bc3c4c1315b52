#include "project/mentions.h"

#include "base/fs.h"
#include "base/map.h"
#include "base/path.h"
#include "project/file_rules.h"

#include <string.h>

static bool is_cmake(const char *name) {
    return str_ends(name, ".cmake") || str_eq(path_base(name), "CMakeLists.txt");
}

static const char *with_wildcards(struct arena *a, const char *line) {
    for (const char *open, *close; (open = strstr(line, "${")) && (close = strchr(open, '}'));)
        line = str_printf(a, "%.*s*%s", (int)(open - line), line, close + 1);
    return line;
}

/* A name in quotes may hold spaces, so it counts whole as well. */
static void add_words(struct arena *a, const char *line, struct strlist *words) {
    struct strlist bare = str_split(a, line, " \t\"'`<>()[],;=\\");
    struct strlist pieces = str_split(a, line, "\"'");
    strlist_extend(a, words, &bare);
    for (size_t i = 1; i < pieces.count; i++)
        if (strchr(pieces.items[i], ' '))
            strlist_add(a, words, pieces.items[i]);
}

static struct strlist telling_lines(struct arena *a, const char *file_name, const char *text) {
    bool is_source = file_is_build_input(file_name) && !is_cmake(file_name);
    struct strlist lines = str_lines(a, str_after_bom(text)), kept = {0};
    for (size_t i = 0; i < lines.count; i++) {
        const char *line = lines.items[i] + strspn(lines.items[i], " \t");
        if (is_source ? *line == '#' && strpbrk(line, "\"<") : *line != '#')
            strlist_add(a, &kept, is_cmake(file_name) ? with_wildcards(a, line) : line);
    }
    return kept;
}

struct strlist mentions_in(struct arena *a, const char *file_name, const char *text) {
    struct strlist lines = telling_lines(a, file_name, text), words = {0};
    for (size_t i = 0; i < lines.count; i++)
        add_words(a, lines.items[i], &words);
    return words;
}

/* The longest row of `..`, as in `../..` or `"..", ".."`. */
static int count_dots(struct arena *a, const char *line) {
    struct strlist parts = str_split(a, line, " \t\"'<>()[],;=/\\");
    int most = 0, row = 0;
    for (size_t i = 0; i < parts.count; i++) {
        const char *part = parts.items[i];
        bool climbs = str_in(part, (const char *const[]){"..", "-I..", "-L..", NULL});
        row = climbs || str_ends(part, "pardir") ? row + 1 : 0;
        most = row > most ? row : most;
    }
    return most;
}

/* `heights` has Python's variables that hold a path. A file counts as one below its folder. */
static int line_height(struct arena *a, const char *line, struct map *heights) {
    enum { MOST = 32 };
    struct strlist words = str_split(a, line, " \t.,:=/+()[]{}");
    const int *start = NULL;
    int steps = 0, dots = count_dots(a, line);
    for (size_t i = 0; i < words.count; i++) {
        const char *word = words.items[i];
        const int *known = i || !strchr(line, '=') ? map_get(heights, word) : NULL;
        uint64_t index = 0;
        start = known && (!start || *known > *start) ? known : start;
        steps += str_eq(word, "parent") || str_eq(word, "dirname");
        if (str_eq(word, "parents") && i + 1 < words.count &&
            str_to_u64(words.items[i + 1], &index) && index < MOST)
            steps += (int)index + 1;
    }
    int *height = ARENA_NEW(a, int);
    *height = start && *start + steps > 0 ? *start + steps + dots : dots;
    *height = *height < MOST ? *height : MOST;
    if (start && !dots && *start + steps < 0)
        *height = -1;
    if ((start || dots) && words.count && strchr(line, '=') && !map_has(heights, words.items[0]))
        map_put(a, heights, words.items[0], height);
    return *height;
}

unsigned mentions_height(struct arena *a, const char *file_name, const char *text) {
    struct strlist lines = telling_lines(a, file_name, text);
    struct map heights = {0};
    int own_file = -1, own_folder = 0, most = 0;
    map_put(a, &heights, "__file__", &own_file);
    map_put(a, &heights, "cwd", &own_folder);
    map_put(a, &heights, "getcwd", &own_folder);
    for (size_t i = 0; i < lines.count; i++) {
        const char *line = lines.items[i];
        /* A `..` in a library's search path applies where it is installed, not among the sources.
         */
        if (strstr(line, "ORIGIN") || strstr(line, "@loader_path"))
            continue;
        int height = line_height(a, line, &heights);
        most = height > most ? height : most;
    }
    return (unsigned)most;
}

struct mentioned {
    struct map endings;
    struct strlist patterns;
};

/* Where a path starts is not known, so only what follows its last `..` or variable is kept. */
static void add_mention(struct arena *a, struct mentioned *all, const char *word) {
    word = path_normalize(a, word);
    while (str_starts(word, "../") || str_starts(word, "*/"))
        word = strchr(word, '/') + 1;
    if (!word[strspn(word, "*/.")] || !map_add(a, &all->endings, word) || !strchr(word, '*'))
        return;
    strlist_addf(a, &all->patterns, "**/%s",
                 path_normalize(a, str_printf(a, "%s/**/%s", path_dir(a, word), path_base(word))));
}

static bool is_mentioned_as(const struct mentioned *all, const char *path) {
    for (const char *ending = path; ending; ending = strchr(ending, '/'))
        if (map_has(&all->endings, ending += *ending == '/'))
            return true;
    return all->patterns.count && path_matches_any(all->patterns.items, path);
}

/* CMake names a folder for its list, and a module without `Find` and `.cmake`. */
static bool is_mentioned(struct arena *a, const struct mentioned *all, const char *path) {
    const char *stem = str_ends(path, ".cmake") ? path_stem(a, path) : NULL;
    if (stem && map_has(&all->endings, str_starts(stem, "Find") ? stem + strlen("Find") : stem))
        return true;
    return is_mentioned_as(all, path) ||
           (!stem && is_cmake(path) && is_mentioned_as(all, path_dir(a, path)));
}

static void read_mentions(struct arena *a, const char *path, struct mentioned *all) {
    struct arena scratch = {0};
    const char *text = fs_try_read(&scratch, path);
    struct strlist words = mentions_in(&scratch, path, text ? text : "");
    for (size_t i = 0; i < words.count; i++)
        add_mention(a, all, words.items[i]);
    arena_free(&scratch);
}

struct strlist mentions_follow(struct arena *a, const char *dir, const struct strlist *roots,
                               const struct strlist *files) {
    struct mentioned all = {0};
    struct map is_reached = {0};
    struct strlist reached = {0};
    strlist_extend(a, &reached, roots);
    for (size_t read = 0; read < reached.count;) {
        while (read < reached.count)
            read_mentions(a, path_join(a, dir, reached.items[read++]), &all);
        for (size_t i = 0; i < files->count; i++)
            if (!map_has(&is_reached, files->items[i]) && is_mentioned(a, &all, files->items[i])) {
                map_add(a, &is_reached, files->items[i]);
                strlist_add(a, &reached, files->items[i]);
            }
    }
    return reached;
}
