/* An sdist holds what git tracks, what is neither ignored nor left by a build, and all that the
 * settings name under any condition. */
#include "project/files.h"

#include "base/fs.h"
#include "base/path.h"
#include "base/report.h"
#include "project/checkout.h"
#include "project/file_choice.h"
#include "project/file_rules.h"
#include "project/mentions.h"
#include "project/requirement.h"
#include "project/settings.h"

#include <string.h>

struct collection {
    struct arena *a;
    const struct project *project;
    struct file_choice choice;
    struct strlist for_wheels; /* the files of packages and of `include` */
    struct strlist used;       /* those that builds start from, or that `sdist-include` names */
    struct strlist others;
    struct map needed; /* the sources and the generators' inputs, whatever their endings */
};

static bool is_leftover(const void *context, const char *path, bool is_dir) {
    static const char *const outputs[] = {"build", "dist", "wheelhouse", NULL};
    const struct collection *c = context;
    const char *own_sdists =
        str_printf(c->a, "%s-*.tar.gz", name_for_file(c->a, c->project->metadata.name));
    return str_in(path, outputs) ||
           (!is_dir && (file_is_binary(path) || path_matches(own_sdists, path_base(path))));
}

static bool is_binary(const void *context, const char *path, bool is_dir) {
    (void)context;
    return !is_dir && file_is_binary(path);
}

static bool is_no_build_input(const void *context, const char *path, bool is_dir) {
    (void)context;
    return !is_dir && !file_is_build_input(path) && !file_is_cython_header(path);
}

static void warn_of_empty_submodules(struct collection *c) {
    struct checkout *checkout = &c->choice.checkout;
    struct strlist tracked = checkout_tracked(checkout, checkout->dir);
    for (size_t i = 0; i < tracked.count; i++) {
        const char *path = path_join(c->a, checkout->dir, tracked.items[i]);
        struct strlist names = {0};
        if (fs_is_dir(path) && succeeded(os_list_dir(c->a, path, &names)) && !names.count)
            report_warning("`%s` is empty; if it is a submodule, run `git submodule update --init`",
                           tracked.items[i]);
    }
}

static struct error *check_place(struct arena *a, const char *path) {
    TRY(file_check_name(a, path));
    if (path_stays_inside(path))
        return NULL;
    return error_hint(
        a, error_usage(a, "an sdist cannot hold `%s`, which is outside the project", path),
        "link to it from inside the project and name the link; an sdist holds what "
        "a link leads to");
}

/* Adds what a setting names. A placeholder that is still open may be anything. */
static struct error *collect_named(struct collection *c, struct file_search search,
                                   struct strlist *into) {
    char *pattern = project_relative(c->a, c->project->dir, search.pattern);
    if (*search.pattern == '!' || *pattern == '{' || path_is_absolute(pattern) ||
        str_eq(pattern, "."))
        return NULL;
    for (char *open, *close; (open = strchr(pattern, '{')) && (close = strchr(open, '}'));) {
        *open = '*';
        memmove(open + 1, close + 1, strlen(close + 1) + 1);
    }
    struct strlist files = {0};
    search.pattern = pattern;
    TRY(file_choice_search(&c->choice, &search, &files));
    for (size_t i = 0; i < files.count; i++) {
        /* Of a folder outside the project, only what a build would miss is worth an error. */
        if (!path_stays_inside(files.items[i]) && search.is_unwanted &&
            search.is_unwanted(NULL, files.items[i], false))
            continue;
        TRY(check_place(c->a, files.items[i]));
        strlist_add(c->a, into, files.items[i]);
    }
    return NULL;
}

static struct error *collect_all_named(struct collection *c, const struct strlist *items,
                                       struct file_search search, struct strlist *into) {
    for (size_t i = 0; i < items->count; i++) {
        search.pattern = items->items[i];
        TRY(collect_named(c, search, into));
    }
    return NULL;
}

static struct error *collect_for_wheels(struct collection *c) {
    const struct settings *settings = &c->project->settings;
    struct package_files packages;
    TRY(files_packages(c->a, c->project, settings, &packages));
    for (size_t i = 0; i < packages.count; i++) {
        const struct package_file *package = &packages.items[i];
        TRY(collect_named(c, (struct file_search){package->source, package->is_guess, is_binary},
                          &c->for_wheels));
    }
    for (size_t i = 0; i < settings->possible_include.count; i++)
        TRY(collect_named(c, (struct file_search){settings->possible_include.items[i].from},
                          &c->for_wheels));
    return collect_all_named(c, &settings->possible_packages,
                             (struct file_search){.is_unwanted = is_binary}, &c->for_wheels);
}

/* A pattern's `!` takes files back, which are then used by nothing. */
static struct error *collect_sources(struct collection *c) {
    const struct strlist *patterns = &c->project->settings.possible_sources;
    struct strlist sources = {0}, rules = {0};
    TRY(collect_all_named(c, patterns, (struct file_search){0}, &sources));
    strlist_add(c->a, &rules, "*");
    for (size_t i = 0; i < patterns->count; i++) {
        bool negated = *patterns->items[i] == '!';
        strlist_addf(c->a, &rules, "%s/%s", negated ? "!" : "",
                     project_relative(c->a, c->project->dir, patterns->items[i] + negated));
    }
    for (size_t i = 0; i < sources.count; i++) {
        bool is_used = file_patterns_match(c->a, &rules, sources.items[i], false);
        strlist_add(c->a, is_used ? &c->used : &c->others, sources.items[i]);
        if (is_used)
            map_add(c->a, &c->needed, sources.items[i]);
    }
    return NULL;
}

static struct error *collect_generator_inputs(struct collection *c) {
    struct strlist inputs = {0};
    TRY(collect_all_named(c, &c->project->settings.possible_inputs, (struct file_search){0},
                          &inputs));
    for (size_t i = 0; i < inputs.count; i++)
        map_add(c->a, &c->needed, inputs.items[i]);
    strlist_extend(c->a, &c->used, &inputs);
    return NULL;
}

static struct error *collect_step(struct collection *c, const char *source) {
    const char *dir = project_relative(c->a, c->project->dir, source);
    if (!path_stays_inside(dir))
        return NULL;
    TRY(collect_named(c, (struct file_search){path_join(c->a, dir, "CMakeLists.txt")}, &c->used));
    return collect_named(c, (struct file_search){dir, false, is_binary}, &c->others);
}

static struct error *collect(struct collection *c) {
    const struct settings *settings = &c->project->settings;
    TRY(file_choice_search(&c->choice, &(struct file_search){"", false, is_leftover, c},
                           &c->others));
    TRY(collect_for_wheels(c));
    TRY(collect_sources(c));
    TRY(collect_generator_inputs(c));
    for (size_t i = 0; i < settings->possible_steps.count; i++)
        TRY(collect_step(c, settings->possible_steps.items[i]));
    TRY(collect_all_named(c, &settings->possible_include_dirs,
                          (struct file_search){.is_unwanted = is_no_build_input}, &c->others));
    return collect_all_named(c, &settings->sdist_include, (struct file_search){0}, &c->used);
}

/* A flag or a macro may name a header that no text does. So one that lies where the compiler looks
 * counts as used, if `exclude` has only its ending against it. */
static void assume_headers_used(struct collection *c, const struct strlist *inputs) {
    const struct settings *settings = &c->project->settings;
    struct strlist by_place = {0}, dirs = {0};
    for (size_t i = 0; i < settings->exclude.count; i++)
        if (!str_starts(path_base(settings->exclude.items[i]), "*."))
            strlist_add(c->a, &by_place, settings->exclude.items[i]);
    for (size_t i = 0; i < c->used.count; i++)
        strlist_add_unique(c->a, &dirs, path_dir(c->a, c->used.items[i]));
    for (size_t i = 0; i < settings->possible_include_dirs.count; i++)
        strlist_add(
            c->a, &dirs,
            project_relative(c->a, c->project->dir, settings->possible_include_dirs.items[i]));
    for (size_t i = 0; i < inputs->count; i++) {
        const char *path = inputs->items[i];
        if (file_is_header(path) && strlist_has(&dirs, path_dir(c->a, path)) &&
            !file_patterns_match(c->a, &by_place, path, false))
            strlist_add(c->a, &c->used, path);
    }
}

/* `exclude` is also how sources are kept out of a wheel, so it spares those that a build reads. */
static void apply_excludes(struct collection *c, const struct strlist *all, struct map *kept) {
    const struct settings *settings = &c->project->settings;
    struct strlist inputs = {0};
    struct map excluded_inputs = {0};
    for (size_t i = 0; i < all->count; i++) {
        const char *path = all->items[i];
        if (file_patterns_match(c->a, &settings->sdist_exclude, path, false))
            continue;
        bool is_input = file_is_build_input(path) || map_has(&c->needed, path);
        if (is_input)
            strlist_add(c->a, &inputs, path);
        if (file_is_cython_header(path) ||
            !file_patterns_match(c->a, &settings->exclude, path, false))
            map_add(c->a, kept, path);
        else if (is_input)
            map_add(c->a, &excluded_inputs, path);
    }
    if (!excluded_inputs.count)
        return;
    assume_headers_used(c, &inputs);
    struct strlist used = mentions_follow(c->a, c->project->dir, &c->used, &inputs);
    for (size_t i = 0; i < used.count; i++)
        if (map_has(&excluded_inputs, used.items[i]))
            map_add(c->a, kept, used.items[i]);
}

static bool lies_in_clutter(const struct collection *c, const char *path, bool is_dir) {
    return file_is_clutter(c->a, c->project->dir, path, is_dir) ||
           (strchr(path, '/') && lies_in_clutter(c, path_dir(c->a, path), true));
}

static const char *list_tracked(struct collection *c, const struct map *kept) {
    struct map seen = {0};
    struct strlist lines = {0};
    for (size_t i = 0; i < c->for_wheels.count; i++) {
        const char *path = c->for_wheels.items[i];
        if (map_has(kept, path) && map_add(c->a, &seen, path) &&
            (file_is_binary(path) || file_is_build_input(path) ||
             lies_in_clutter(c, path, false)) &&
            checkout_standing(&c->choice.checkout, path) == FILE_TRACKED)
            strlist_addf(c->a, &lines, "%s\n", path);
    }
    strlist_sort(&lines);
    return strlist_join(c->a, &lines, "");
}

struct error *files_for_sdist(struct arena *a, const struct project *project,
                              struct sdist_files *out) {
    struct strlist unwanted = {0}, all = {0};
    struct collection c = {a, project, {checkout_open(a, project->dir), &unwanted}};
    const struct strlist *read = &project->metadata.files_read;
    struct map kept = {0};
    for (size_t i = 0; i < read->count; i++) {
        TRY(check_place(a, read->items[i]));
        file_choice_allow(&c.choice, read->items[i]);
        map_add(a, &kept, read->items[i]);
    }
    map_add(a, &kept, "pyproject.toml");
    TRY(collect(&c));
    strlist_extend(a, &all, &c.others);
    strlist_extend(a, &all, &c.for_wheels);
    strlist_extend(a, &all, &c.used);
    apply_excludes(&c, &all, &kept);
    strlist_extend(a, &unwanted, &project->settings.exclude);
    strlist_extend(a, &unwanted, &project->settings.sdist_exclude);
    file_choice_report(&c.choice, "sdist", "sdist-include");
    warn_of_empty_submodules(&c);
    *out = (struct sdist_files){.tracked_list = list_tracked(&c, &kept)};
    for (size_t i = 0; i < kept.count; i++)
        if (!str_eq(kept.items[i].key, "PKG-INFO") &&
            !str_eq(kept.items[i].key, SDIST_TRACKED_LIST))
            strlist_add(a, &out->paths, kept.items[i].key);
    strlist_sort(&out->paths);
    return NULL;
}
