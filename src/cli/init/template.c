/* A template is a stack of folders under data/templates/; a later one's file wins. */
#include "cli/init/init.h"

#include "base/embedded.h"
#include "base/fs.h"
#include "base/path.h"
#include "base/report.h"
#include "project/requirement.h"

static const struct project_template {
    bool torch, cuda, cmake;
    const char *layers[5];
} templates[] = {
    {.layers = {"common", "module", "cpu", "plain"}},
    {.cuda = true, .layers = {"common", "module", "gpu", "cuda"}},
    {.cmake = true, .layers = {"common", "module", "cpu", "cmake"}},
    {.cmake = true, .cuda = true, .layers = {"common", "module", "gpu", "cmake-cuda"}},
    {.torch = true, .layers = {"common", "torch"}},
    {.torch = true, .cuda = true, .layers = {"common", "torch", "torch-cuda"}},
};

static const struct project_template *find_template(const struct template_choice *choice) {
    for (size_t i = 0; i < ARRAY_LEN(templates); i++)
        if (templates[i].torch == choice->torch && templates[i].cuda == choice->cuda &&
            templates[i].cmake == choice->cmake)
            return &templates[i];
    return NULL;
}

static bool is_among(struct arena *a, const char *word, const char *words) {
    struct strlist list = str_split(a, words, " ");
    return strlist_has(&list, word);
}

static struct error *check_name(struct arena *a, const char *name) {
    static const char keywords[] =
        "and as assert async await break class continue def del elif else except finally for from "
        "global if import in is lambda nonlocal not or pass raise return try while with yield";
    /* These would shadow the package, or be shadowed by it. */
    static const char modules[] = "array code pytest site test torch warpwheel";
    const char *package = name_for_file(a, name);
    const char *clash = is_among(a, package, keywords)  ? "a keyword of Python"
                        : is_among(a, package, modules) ? "the name of another module"
                                                        : NULL;
    if (clash)
        return error_hint(a,
                          error_usage(a,
                                      "`%s` cannot be the name of a new package, since `%s` is %s",
                                      name, package, clash),
                          "choose another, such as `--name my-%s`", package);
    if (name_is_valid(name) && name_is_dotted_identifier(package))
        return NULL;
    return error_hint(a, error_usage(a, "`%s` cannot be the name of a new package", name),
                      "choose another with `--name`: a letter, then letters, digits, `-` or `_`");
}

/* The files' texts by their paths in the project. */
static struct map render(struct arena *a, const struct project_template *chosen, const char *name) {
    const char *package = name_for_file(a, name);
    struct map files = {0};
    for (const char *const *layer = chosen->layers; *layer; layer++) {
        const char *prefix = str_printf(a, "templates/%s/", *layer);
        for (const struct embedded_file *file = embedded_files; file->name; file++) {
            const char *path = str_after(file->name, prefix);
            if (!path)
                continue;
            /* Under its real name it would apply to our own repository. */
            path =
                str_eq(path, "gitignore") ? ".gitignore" : str_replace(a, path, "PACKAGE", package);
            map_put(
                a, &files, path,
                str_replace(a, str_replace(a, file->data, "@NAME@", name), "@PACKAGE@", package));
        }
    }
    return files;
}

static bool is_taken(struct arena *a, const char *dir, const char *path) {
    return os_stat_link(path_join(a, dir, path)).kind != OS_ABSENT;
}

static struct error *check_room(struct arena *a, const char *dir, const struct map *files) {
    static const char *const keepable[] = {"README.md", ".gitignore", NULL};
    if (fs_exists(dir) && !fs_is_dir(dir))
        return error_usage(a, "`%s` is not a folder", dir);
    if (is_taken(a, dir, "pyproject.toml"))
        return error_hint(a,
                          error_usage(a, "`%s` already has a pyproject.toml", fs_absolute(a, dir)),
                          "`warpwheel build` builds it as it is; for a new project, name a new "
                          "folder: `warpwheel init DIR`");
    for (size_t i = 0; i < files->count; i++)
        if (!str_in(files->items[i].key, keepable) && is_taken(a, dir, files->items[i].key))
            return error_hint(a, error_usage(a, "`%s` already exists", files->items[i].key),
                              "`init` overwrites nothing; name a new folder: `warpwheel init DIR`");
    return NULL;
}

struct error *init_from_template(struct arena *a, const char *dir,
                                 const struct template_choice *choice, struct strlist *written) {
    const struct project_template *chosen = find_template(choice);
    if (!chosen)
        return error_hint(a, error_usage(a, "there is no template for `--torch` with `--cmake`"),
                          "start with `--cmake`, and add `uses = [\"torch\"]` to its step");
    const char *name =
        choice->name ? choice->name : str_replace(a, path_base(fs_absolute(a, dir)), " ", "-");
    struct map files = render(a, chosen, name);
    TRY(check_room(a, dir, &files));
    TRY(check_name(a, name));
    for (size_t i = 0; i < files.count; i++) {
        const char *path = files.items[i].key;
        if (is_taken(a, dir, path)) {
            report_note("kept the `%s` that was there", path);
            continue;
        }
        TRY(fs_write_text(a, path_join(a, dir, path), files.items[i].value));
        strlist_add(a, written, path);
    }
    strlist_sort(written);
    return NULL;
}
