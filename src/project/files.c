#include "project/files.h"

#include "base/fs.h"
#include "base/path.h"
#include "base/report.h"
#include "project/checkout.h"
#include "project/file_choice.h"
#include "project/file_rules.h"
#include "project/requirement.h"
#include "project/settings.h"

#include <stdlib.h>
#include <string.h>

/* The files that an extension's `sources` name. */

static struct error *missing_source(struct arena *a, const char *project_dir,
                                    const struct extension *extension, const char *path) {
    if (fs_is_dir(path_join(a, project_dir, path)))
        return error_hint(a, toml_error(a, extension->place, "the source `%s` is a folder", path),
                          "name its files with a pattern such as `%s`", path_join(a, path, "*.cu"));
    struct error *err = toml_error(a, extension->place, "the source `%s` does not exist", path);
    struct strlist siblings = fs_glob(a, project_dir, path_join(a, path_dir(a, path), "*"));
    const char *nearest = str_nearest(path, &siblings);
    if (strpbrk(path, " ,;"))
        return error_hint(a, err, "several sources make a list: `[\"a.cpp\", \"b.cu\"]`");
    return nearest ? error_hint(a, err, "did you mean `%s`?", nearest) : err;
}

static struct strlist without_matches(struct arena *a, const struct strlist *files,
                                      const char *pattern) {
    struct strlist kept = {0};
    for (size_t i = 0; i < files->count; i++)
        if (!path_matches(pattern, files->items[i]))
            strlist_add(a, &kept, files->items[i]);
    return kept;
}

struct error *extension_sources(struct arena *a, const char *project_dir,
                                const struct extension *extension, struct strlist *out) {
    struct strlist files = {0};
    struct map listed = {0};
    for (size_t i = 0; i < extension->sources.count; i++) {
        const char *item = extension->sources.items[i];
        const char *pattern = project_relative(a, project_dir, item + (*item == '!'));
        if (*item == '!') {
            files = without_matches(a, &files, pattern);
            listed = (struct map){0};
            for (size_t j = 0; j < files.count; j++)
                map_add(a, &listed, files.items[j]);
            continue;
        }
        if (!path_is_pattern(pattern) && !fs_is_file(path_join(a, project_dir, pattern)))
            return missing_source(a, project_dir, extension, pattern);
        struct strlist matches = files_glob(a, project_dir, pattern);
        for (size_t j = 0; j < matches.count; j++)
            if (fs_is_file(path_join(a, project_dir, matches.items[j])) &&
                map_add(a, &listed, matches.items[j]))
                strlist_add(a, &files, matches.items[j]);
    }
    if (!files.count)
        return toml_error(a, extension->place, "no file matches `sources = [%s]`",
                          strlist_join(a, &extension->sources, ", "));
    strlist_extend(a, out, &files);
    return NULL;
}

/* The files of a wheel. */

static const char *const package_roots[] = {"", "src", "python"};

static const char *first_part(struct arena *a, const char *text, const char *separators) {
    return str_slice(a, text, strcspn(text, separators));
}

/* Where the package or module `name` ("ops", or "ns/ops" in a namespace) lies, or NULL. */
static const char *find_package(struct arena *a, const char *dir, const char *name) {
    static const char *const evidence[] = {"/__init__.py", ".py", "/**/*.py", "/**/*.pyi"};
    for (size_t i = 0; i < ARRAY_LEN(evidence); i++) {
        for (size_t j = 0; j < ARRAY_LEN(package_roots); j++) {
            const char *stem = path_join(a, package_roots[j], name);
            const char *pattern = str_printf(a, "%s%s", stem, evidence[i]);
            if (!fs_glob(a, dir, pattern).count)
                continue;
            if (evidence[i][0] == '.' && !strchr(name, '/'))
                return pattern;
            return path_join(a, package_roots[j], first_part(a, name, "/"));
        }
    }
    return NULL;
}

static void add_package(struct arena *a, struct package_files *packages, const char *source,
                        bool is_guess) {
    for (size_t i = 0; i < packages->count; i++)
        if (path_below(source, packages->items[i].source))
            return;
    *VEC_ADD(a, packages) = (struct package_file){source, path_base(source), is_guess};
}

static void find_default_packages(struct arena *a, const struct project *project,
                                  struct package_files *out) {
    const char *name = project->metadata.name, *normal = name_for_file(a, name), *found = NULL;
    const char *const spellings[] = {
        normal,
        str_replace(a, str_replace(a, name, "-", "_"), ".", "_"),
        str_replace(a, normal, "_", "/"),
        str_replace(a, str_replace(a, name, "-", "_"), ".", "/"),
    };
    for (size_t i = 0; !found && i < ARRAY_LEN(spellings); i++)
        found = find_package(a, project->dir, spellings[i]);
    if (found)
        add_package(a, out, found, false);
    const struct strlist *modules = &project->settings.possible_modules;
    for (size_t i = 0; i < modules->count; i++) {
        found = strchr(modules->items[i], '.')
                    ? find_package(a, project->dir, first_part(a, modules->items[i], "."))
                    : NULL;
        if (found)
            add_package(a, out, found, false);
    }
}

static struct error *add_named_package(struct arena *a, const struct project *project,
                                       const char *item, struct package_files *out) {
    const struct toml_value *key = toml_get(project->settings.table, "packages");
    struct toml_place place = key ? key->place : (struct toml_place){0};
    const char *path = project_relative(a, project->dir, item);
    if (str_eq(path, "."))
        return error_hint(
            a,
            toml_error(a, place, "`packages` names the packages' own folders, not the project's"),
            "name each package, as in `packages = [\"src/NAME\"]`");
    struct strlist matches = fs_glob(a, project->dir, path);
    const char *by_name = !matches.count && name_is_dotted_identifier(item)
                              ? find_package(a, project->dir, str_replace(a, item, ".", "/"))
                              : NULL;
    if (by_name)
        strlist_add(a, &matches, by_name);
    if (!matches.count)
        return toml_error(a, place, "the package `%s` does not exist", item);
    for (size_t i = 0; i < matches.count; i++)
        if (!path_is_pattern(path) || !file_is_clutter(a, project->dir, matches.items[i], true))
            add_package(a, out, matches.items[i], str_ends(path, "*"));
    return NULL;
}

struct error *files_packages(struct arena *a, const struct project *project,
                             const struct settings *settings, struct package_files *out) {
    *out = (struct package_files){0};
    if (!settings->has_packages)
        find_default_packages(a, project, out);
    for (size_t i = 0; i < settings->packages.count; i++)
        TRY(add_named_package(a, project, settings->packages.items[i], out));
    return NULL;
}

struct selection {
    struct arena *a;
    const struct project *project;
    const struct settings *settings;
    struct file_choice choice;
    struct package_files packages;
    struct map sources; /* by target */
};

static struct error *select_file(struct selection *s, const char *source, const char *target) {
    if (file_patterns_match(s->a, &s->settings->exclude, source, false) ||
        file_patterns_match(s->a, &s->settings->exclude, target, false))
        return NULL;
    TRY(file_check_name(s->a, target));
    if (!path_stays_inside(target))
        return error_hint(s->a, error_usage(s->a, "`%s` has no place inside the wheel", source),
                          "give it one: `include = [{ from = \"%s\", to = \"FOLDER\" }]`", source);
    const char *other = map_get(&s->sources, target);
    if (other && !str_eq(other, source))
        return error_hint(
            s->a,
            error_usage(s->a, "both `%s` and `%s` would be `%s` in the wheel", other, source,
                        target),
            "leave one out with `exclude`, or give it another `to` folder in `include`");
    map_put(s->a, &s->sources, target, str_dup(s->a, source));
    return NULL;
}

/* A file outside every package keeps its path. */
static const char *usual_target(const struct selection *s, const char *source) {
    for (size_t i = 0; i < s->packages.count; i++) {
        const char *below = path_below(source, s->packages.items[i].source);
        if (below)
            return path_join(s->a, s->packages.items[i].target, below);
    }
    return source;
}

static bool is_for_builds(const void *context, const char *path, bool is_dir) {
    (void)context;
    return !is_dir && (file_is_binary(path) || file_is_build_input(path));
}

static struct error *select_package(struct selection *s, const struct package_file *package) {
    struct strlist files = {0};
    struct file_search search = {package->source, package->is_guess, is_for_builds};
    TRY(file_choice_search(&s->choice, &search, &files));
    for (size_t i = 0; i < files.count; i++)
        TRY(select_file(s, files.items[i], usual_target(s, files.items[i])));
    return NULL;
}

/* The folder that paths are taken from: what comes before the pattern's first wildcard. */
static const char *fixed_folder(struct arena *a, const char *dir, const char *pattern) {
    if (fs_is_dir(path_join(a, dir, pattern)))
        return pattern;
    return path_dir(a, first_part(a, pattern, "*?["));
}

static struct error *select_included(struct selection *s, const struct include_rule *rule) {
    struct arena *a = s->a;
    const char *pattern = project_relative(a, s->project->dir, rule->from);
    struct strlist files = {0};
    TRY(file_choice_search(&s->choice, &(struct file_search){pattern}, &files));
    if (!files.count && !path_is_pattern(pattern))
        return toml_error(a, rule->place, "`include` names `%s`, which does not exist", pattern);
    if (!files.count)
        report_warning("no file matches `%s` in `include`", pattern);
    const char *base = fixed_folder(a, s->project->dir, pattern);
    for (size_t i = 0; i < files.count; i++) {
        const char *source = files.items[i];
        const char *target = rule->to ? path_join(a, rule->to, path_relative(a, base, source))
                                      : usual_target(s, source);
        TRY(select_file(s, source, path_normalize(a, target)));
    }
    return NULL;
}

static int by_target(const void *left, const void *right) {
    return strcmp(((const struct package_file *)left)->target,
                  ((const struct package_file *)right)->target);
}

/* A wheel without the project's Python code would install, and fail only at import. */
static struct error *check_nothing_is_missed(const struct selection *s) {
    static const char *const never_shipped[] = {"test",     "tests",      "docs",
                                                "examples", "benchmarks", NULL};
    struct arena *a = s->a;
    if (s->settings->has_packages || s->sources.count)
        return NULL;
    const char *wanted = name_for_file(a, s->project->metadata.name);
    if (!toml_get(s->settings->table, "extension") && !toml_get(s->settings->table, "cmake"))
        return error_hint(a,
                          error_usage(a, "found no package `%s` in `.`, `src` or `python`", wanted),
                          "name its folder under `[tool.warpwheel]`: `packages = [\"src/NAME\"]`");
    for (size_t i = 0; i < ARRAY_LEN(package_roots); i++) {
        struct strlist found =
            fs_glob(a, s->project->dir, path_join(a, package_roots[i], "*/__init__.py"));
        for (size_t j = 0; j < found.count; j++) {
            const char *folder = path_dir(a, found.items[j]);
            if (!str_in(path_base(folder), never_shipped))
                report_warning("`%s` is not in the wheel; to ship it, set `packages = [%s]`",
                               folder, toml_quote(a, folder));
        }
    }
    return NULL;
}

static struct error *select_all(struct selection *s, struct package_files *out) {
    TRY(files_packages(s->a, s->project, s->settings, &s->packages));
    for (size_t i = 0; i < s->packages.count; i++)
        TRY(select_package(s, &s->packages.items[i]));
    for (size_t i = 0; i < s->settings->include.count; i++)
        TRY(select_included(s, &s->settings->include.items[i]));
    *out = (struct package_files){0};
    for (size_t i = 0; i < s->sources.count; i++)
        *VEC_ADD(s->a, out) =
            (struct package_file){s->sources.items[i].value, s->sources.items[i].key};
    if (out->count)
        qsort(out->items, out->count, sizeof *out->items, by_target);
    return NULL;
}

/* An ignored file that the settings put into the sdist would be in a wheel built from that sdist,
 * so this wheel takes it too. */
static struct error *allow_named(struct selection *s, const struct strlist *made) {
    const struct strlist *patterns = &s->settings->sdist_include;
    struct file_choice apart = {s->choice.checkout};
    struct strlist named = {0};
    for (size_t i = 0; i < patterns->count; i++) {
        struct file_search search = {project_relative(s->a, s->project->dir, patterns->items[i])};
        TRY(file_choice_search(&apart, &search, &named));
    }
    s->choice.checkout = apart.checkout;
    strlist_extend(s->a, &named, &s->project->metadata.files_read);
    strlist_extend(s->a, &named, made);
    for (size_t i = 0; i < named.count; i++)
        file_choice_allow(&s->choice, named.items[i]);
    return NULL;
}

struct error *files_for_wheel(struct arena *a, const struct project *project,
                              const struct settings *settings, const struct strlist *made,
                              struct package_files *out) {
    struct selection s = {
        a, project, settings, {checkout_open(a, project->dir), &settings->exclude}};
    /* A downloaded source archive has only tracked files, and its wheel must not lack any of them.
     */
    s.choice.holds_nothing_back = !repository_top(a, s.choice.checkout.dir);
    TRY(allow_named(&s, made));
    TRY(select_all(&s, out));
    if (s.choice.holds_nothing_back && s.choice.ignored.count) {
        struct selection strict = {a, project, settings, {s.choice.checkout, &settings->exclude}};
        TRY(allow_named(&strict, made));
        TRY(select_all(&strict, &(struct package_files){0}));
        TRY(file_choice_check_download(&s.choice, &strict.choice));
    }
    file_choice_report(&s.choice, "wheel", "include");
    return check_nothing_is_missed(&s);
}
