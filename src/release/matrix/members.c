/* The projects of a workspace, the order in which they are built, and how many cells one wheel of
 * each can serve. The files give a forecast of that, which decides which cell waits for which. The
 * tags of the built wheel decide in the end. */
#include "release/matrix/internal.h"

#include "base/fs.h"
#include "base/path.h"
#include "base/run.h"
#include "driver/table/table.h"
#include "project/file_rules.h"
#include "project/requirement.h"
#include "wheel/wheel.h"

#include <ctype.h>
#include <string.h>

struct members {
    VEC_FIELDS(struct member *);
};

static const char *member_name(struct arena *a, const struct project *project) {
    char *name =
        str_dup(a, project->metadata.name ? project->metadata.name : path_base(project->dir));
    for (char *at = name; *at; at++)
        if (!isalnum((unsigned char)*at))
            *at = '-';
    name += strspn(name, "-");
    return *name ? name_normalize(a, name) : "project";
}

/* A backend of the project's own may ask for more than the file says, as it runs. */
static const char *scripts_of(struct arena *a, const struct project *project) {
    struct strlist dirs = {0};
    struct strbuf all = {0};
    strlist_add(a, &dirs, ".");
    strlist_extend(a, &dirs, &project->build_system.backend_path);
    for (size_t i = 0; !project->is_table && i < dirs.count; i++) {
        const char *dir = path_join(a, project->dir, dirs.items[i]);
        struct strlist scripts = fs_glob(a, dir, "*.py");
        for (size_t j = 0; j < scripts.count; j++) {
            const char *text = fs_try_read(a, path_join(a, dir, scripts.items[j]));
            strbuf_addf(a, &all, "%s\n", text ? text : "");
        }
    }
    return name_normalize(a, strbuf_text(&all));
}

static struct error *load_member(struct arena *a, const struct matrix_plan *plan, const char *dir,
                                 struct member *member) {
    const char *real = os_real_path(a, dir);
    member->matrix = *plan->root_matrix;
    if (str_eq(real, plan->root->dir)) {
        member->project = *plan->root;
    } else {
        TRY(project_load(a, real ? real : dir, NULL, &member->project));
        TRY(matrix_settings_read(a, &member->project.settings, &member->matrix));
        const struct toml_value *nested = toml_get(member->project.settings.table, "workspace");
        if (nested)
            return error_hint(a, toml_error(a, nested->key_place, "a member cannot be a workspace"),
                              "list its members in `%s/pyproject.toml`", plan->root->dir);
    }
    member->name = member_name(a, &member->project);
    member->scripts = scripts_of(a, &member->project);
    return NULL;
}

bool requirements_name(struct arena *a, const struct strlist *requirements, const char *name) {
    for (size_t i = 0; i < requirements->count; i++)
        if (requirement_names(a, requirements->items[i], name))
            return true;
    return false;
}

static bool builds_on(struct arena *a, const struct member *member, const struct member *other) {
    return requirements_name(a, &member->project.build_system.requirements, other->name);
}

static bool runs_with(struct arena *a, const struct member *member, const char *name) {
    const struct project *project = &member->project;
    const struct toml_value *extras = toml_find(project->document, "project.optional-dependencies");
    struct strlist all = {0};
    strlist_extend(a, &all, &project->metadata.dependencies);
    for (size_t i = 0; extras && i < extras->table.count; i++)
        (void)toml_as_list(a, "", extras->table.items[i].value, &all); /* the build will object */
    return requirements_name(a, &all, name);
}

/* Whether a string in its scripts starts as a requirement does: `"NAME"` or `f"NAME=={major}.*"`.
 */
static bool may_ask_for(const struct member *member, const char *name) {
    for (const char *at = member->scripts; (at = strstr(at, name)); at++) {
        char next = at[strlen(name)];
        if (at > member->scripts && strchr("\"'", at[-1]) && next && strchr("\"'[<=>~!;", next))
            return true;
    }
    return false;
}

/* Each counts the needs of those before it too. */
enum strictness { BUILD_NEEDS, RUN_TIME_NEEDS, LIKELY_NEEDS };

static bool waits_for_any(struct arena *a, const struct member *member, const struct members *rest,
                          enum strictness strictness) {
    for (size_t i = 0; i < rest->count; i++) {
        const struct member *other = rest->items[i];
        if (other != member &&
            (builds_on(a, member, other) ||
             (strictness >= RUN_TIME_NEEDS && runs_with(a, member, other->name)) ||
             (strictness >= LIKELY_NEEDS && may_ask_for(member, other->name))))
            return true;
    }
    return false;
}

/* Packages may need each other at run time, and a script may name one that it does not need, so
 * those needs give way where they form a cycle. */
static size_t next_to_build(struct arena *a, const struct members *rest) {
    for (int strictness = LIKELY_NEEDS; strictness >= BUILD_NEEDS; strictness--)
        for (size_t i = 0; i < rest->count; i++)
            if (!waits_for_any(a, rest->items[i], rest, (enum strictness)strictness))
                return i;
    return rest->count;
}

static struct error *cycle_error(struct arena *a, const struct members *rest) {
    struct strbuf needs = {0};
    for (size_t i = 0; i < rest->count; i++)
        for (size_t j = 0; j < rest->count; j++)
            if (i != j && builds_on(a, rest->items[i], rest->items[j]))
                strbuf_addf(a, &needs, "\n  `%s` needs `%s`", rest->items[i]->name,
                            rest->items[j]->name);
    return error_hint(a,
                      error_usage(a, "no member can be built first, as they require each other:%s",
                                  strbuf_text(&needs)),
                      "take one of these out of `build-system.requires`");
}

static struct error *add_in_order(struct arena *a, struct members *rest, struct matrix_plan *plan) {
    while (rest->count) {
        size_t next = next_to_build(a, rest);
        if (next == rest->count)
            return cycle_error(a, rest);
        struct member *member = rest->items[next];
        memmove(rest->items + next, rest->items + next + 1,
                (--rest->count - next) * sizeof *rest->items);
        for (size_t i = 0; i < plan->members.count; i++) {
            const struct member *earlier = plan->members.items[i];
            if (str_eq(earlier->name, member->name))
                return error_usage(a, "the members `%s` and `%s` are both named `%s`",
                                   earlier->project.dir, member->project.dir, member->name);
            if (builds_on(a, member, earlier) || strstr(member->scripts, earlier->name))
                strlist_add(a, &member->requires, earlier->name);
        }
        *VEC_ADD(a, &plan->members) = member;
    }
    return NULL;
}

struct error *members_load(struct arena *a, const char *dir, struct matrix_plan *plan) {
    struct project *root = ARENA_NEW(a, struct project);
    struct matrix_settings *root_matrix = ARENA_NEW(a, struct matrix_settings);
    struct strlist dirs = {0};
    struct members members = {0};
    const char *real = os_real_path(a, dir);
    TRY(project_load(a, real ? real : dir, NULL, root));
    TRY(matrix_settings_read(a, &root->settings, root_matrix));
    TRY(workspace_members_read(a, &root->settings, &dirs));
    plan->root = root;
    plan->root_matrix = root_matrix;
    plan->is_workspace = dirs.count > 0;
    if (!plan->is_workspace || root->is_table || toml_get(root->document, "build-system"))
        strlist_add_unique(a, &dirs, root->dir);
    for (size_t i = 0; i < dirs.count; i++) {
        struct member *member = ARENA_NEW(a, struct member);
        TRY(load_member(a, plan, dirs.items[i], member));
        *VEC_ADD(a, &members) = member;
    }
    return add_in_order(a, &members, plan);
}

/* A backend that compiles nothing, unless the project has a script or one of these keys. */
static bool is_surely_pure(struct arena *a, const struct project *project) {
    const char *backend = project->build_system.backend;
    const char *module = str_slice(a, backend, strcspn(backend, ".:"));
    if (project->build_system.backend_path.count ||
        !str_in(module, ARGV("setuptools", "hatchling", "flit_core", "uv_build", "poetry", "pdm")))
        return false;
    for (const char *const *script = ARGV("setup.py", "setup.cfg", "hatch.toml", "pdm_build.py");
         *script; script++)
        if (fs_exists(path_join(a, project->dir, *script)))
            return false;
    for (const char *const *key =
             ARGV("setuptools.ext-modules", "setuptools.cmdclass", "setuptools-rust",
                  "hatch.build.hooks", "hatch.build.targets.wheel.hooks", "poetry.build",
                  "pdm.build.custom-hook");
         *key; key++)
        if (toml_find(toml_get(project->document, "tool"), *key))
            return false;
    return true;
}

struct tree {
    struct arena *arena;
    const char *dir;
};

static bool is_clutter(void *context, const char *relative, bool is_dir) {
    const struct tree *tree = context;
    return str_in(relative, ARGV("tests", "test", "docs", "examples", "build", "dist")) ||
           file_is_clutter(tree->arena, tree->dir, relative, is_dir);
}

static bool has_sources_to_compile(struct arena *a, const char *dir) {
    struct strlist files = {0};
    /* The build reports what cannot be read. */
    (void)fs_walk(a, dir, is_clutter, &(struct tree){a, dir}, &files);
    for (size_t i = 0; i < files.count; i++)
        if (file_is_build_input(files.items[i]) ||
            str_in(path_extension(files.items[i]), ARGV(".pyx", ".rs", ".f90", ".so", ".dll")))
            return true;
    return false;
}

static bool hints_at_wider_tags(struct arena *a, const struct member *member) {
    struct strbuf text = {0};
    strbuf_add(a, &text, strlist_join(a, &member->matrix.config_settings, "\n"));
    for (const char *const *name = ARGV("pyproject.toml", "setup.py", "setup.cfg", "Cargo.toml",
                                        "meson.build", "hatch_build.py");
         *name; name++) {
        const char *content = fs_try_read(a, path_join(a, member->project.dir, *name));
        strbuf_add(a, &text, content ? content : "");
    }
    const char *plain = str_replace(a, str_lower(a, strbuf_text(&text)), "_", "-");
    for (const char *const *word = ARGV("limited-api", "abi3", "py-api", "get-tag", "py3-none");
         *word; word++)
        if (strstr(plain, *word))
            return true;
    return false;
}

enum sharing member_sharing(struct arena *a, const struct member *member) {
    const struct project *project = &member->project;
    const struct toml_value *table = project->settings.table;
    if (project->is_table) {
        if (toml_get(table, "extension") || toml_get(table, "cmake"))
            return SHARING_ONE_PYTHON;
        /* `include` may bring binaries, and `when` may bring other files for each toolkit. */
        return toml_get(table, "include") || toml_get(table, "when") ? SHARING_PERHAPS_MORE_PYTHONS
                                                                     : SHARING_PURE;
    }
    if (is_surely_pure(a, project))
        return SHARING_PURE;
    if (!has_sources_to_compile(a, project->dir))
        return SHARING_PERHAPS_PURE;
    return hints_at_wider_tags(a, member) ? SHARING_PERHAPS_MORE_PYTHONS : SHARING_ONE_PYTHON;
}

/* A script or a hook can learn the toolkit and torch in more ways than a reader can see. Without
 * one, a backend only reads the requirements from a file, which `before` may write. */
static bool works_out_requirements(struct arena *a, const struct member *member) {
    const struct project *project = &member->project;
    const struct toml_value *listed = toml_find(project->document, "project.dynamic");
    struct strlist dynamic = {0};
    if (listed)
        (void)toml_as_list(a, "", listed, &dynamic); /* the build will object */
    bool is_open = !toml_get(project->document, "project") ||
                   strlist_has(&dynamic, "dependencies") ||
                   strlist_has(&dynamic, "optional-dependencies");
    return is_open && (!is_surely_pure(a, project) || member->matrix.before.count ||
                       toml_find(project->settings.table, "matrix.when") ||
                       toml_find(project->document, "tool.hatch.metadata.hooks"));
}

bool member_metadata_may_follow_gpu(struct arena *a, const struct member *member) {
    const struct project *project = &member->project;
    const struct toml_value *own = toml_get(project->settings.table, "matrix");
    bool is_told =
        toml_get(own, "env") || toml_get(own, "config-settings") || toml_get(own, "when");
    if (project->is_table)
        return false;
    if (project->settings.local_version || (!project->metadata.version && is_told))
        return true;
    return works_out_requirements(a, member);
}

static bool may_have_sources(struct arena *a, const struct project *project,
                             const char *extension) {
    const struct strlist *patterns = &project->settings.possible_sources;
    for (size_t i = 0; i < patterns->count; i++) {
        struct strlist files = files_glob(a, project->dir, patterns->items[i]);
        strlist_add(a, &files, patterns->items[i]);
        for (size_t j = 0; j < files.count; j++)
            if (str_ends(files.items[j], extension) || strchr(files.items[j], '{'))
                return true;
    }
    return false;
}

/* For a project that uses torch, the toolkit also chooses which build of it. */
bool member_may_use(struct arena *a, const struct member *member, enum axis axis) {
    const struct project *project = &member->project;
    const struct settings *settings = &project->settings;
    if (!project->is_table || toml_get(settings->table, "cmake") ||
        uses_has_kind(a, &settings->possible_uses, "torch"))
        return true;
    if (axis == AXIS_ROCM)
        return uses_has_kind(a, &settings->possible_uses, "rocm") ||
               uses_has_kind(a, &settings->vendors, "rocm") || may_have_sources(a, project, ".hip");
    return axis == AXIS_CUDA &&
           (uses_has_kind(a, &settings->possible_uses, "cuda") ||
            uses_has_kind(a, &settings->vendors, "cuda") || may_have_sources(a, project, ".cu"));
}

enum sharing native_sharing(const struct settings *resolved) {
    for (size_t i = 0; i < resolved->extensions.count; i++)
        if (!resolved->extensions.items[i].abi3)
            return SHARING_ONE_PYTHON;
    return resolved->steps.count || !resolved->extensions.count ? SHARING_PERHAPS_MORE_PYTHONS
                                                                : SHARING_STABLE_ABI;
}

bool cells_share_gpu(const struct planned_cell *left, const struct planned_cell *right) {
    return str_eq(left->torch, right->torch) && str_eq(left->cuda, right->cuda) &&
           str_eq(left->rocm, right->rocm) && str_eq(left->vendor, right->vendor);
}

static bool is_free_threaded(const struct planned_cell *cell) {
    return cell->python_tag && str_ends(cell->python_tag, "t");
}

static bool have_one_version(const struct planned_cell *left, const struct planned_cell *right) {
    return left->member == right->member && str_eq(left->local_version, right->local_version);
}

static bool may_serve(const struct planned_cell *first, const struct planned_cell *cell) {
    if (cell->sharing == SHARING_ONE_PYTHON || first->sharing != cell->sharing ||
        !have_one_version(first, cell))
        return false;
    if (cell->sharing == SHARING_STABLE_ABI && (is_free_threaded(first) || is_free_threaded(cell)))
        return false;
    return cells_share_gpu(first, cell) ||
           (cell->sharing == SHARING_PERHAPS_PURE && !cell->member->metadata_may_follow_gpu);
}

bool cell_leads_better(const struct planned_cell *first, const struct planned_cell *leader,
                       const struct planned_cell *cell) {
    return may_serve(first, cell) &&
           (!leader || (cells_share_gpu(first, cell) && !cells_share_gpu(leader, cell)));
}

/* 12 for "cp312" and "cp312t"; 0 for any other kind of tag. */
static unsigned python_minor(const char *tag) {
    struct release minor = {0};
    const char *digits = tag ? str_after(tag, "cp3") : NULL;
    return digits && release_parse(digits, &minor) ? minor.major : 0;
}

bool wheel_serves(struct arena *a, const char *wheel, const struct planned_cell *first,
                  const struct planned_cell *cell) {
    struct wheel_name name;
    if (!have_one_version(first, cell) || failed(wheel_name_parse(a, wheel, &name)))
        return false;
    struct strlist pythons = str_split(a, name.python, ".");
    bool is_for_any_python = str_eq(name.abi, "none") && strlist_has(&pythons, "py3");
    if (!cells_share_gpu(first, cell))
        return is_for_any_python && str_eq(name.platform, "any") &&
               !cell->member->metadata_may_follow_gpu;
    if (!str_eq(name.abi, "abi3"))
        return is_for_any_python;
    return !is_free_threaded(cell) && python_minor(name.python) &&
           python_minor(name.python) <= python_minor(cell->python_tag);
}
