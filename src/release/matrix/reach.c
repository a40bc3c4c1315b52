/* How many cells one wheel serves. The files give a forecast, which decides who waits for whom.
 * The last word is that of the tags of the wheel that was built. */
#include "release/matrix/planning.h"

#include "base/fs.h"
#include "base/path.h"
#include "base/run.h"
#include "driver/table/configure.h"
#include "project/file_rules.h"
#include "wheel/wheel.h"

#include <string.h>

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

enum reach member_reach(struct arena *a, const struct member *member) {
    const struct project *project = &member->project;
    const struct toml_value *table = project->settings.table;
    if (project->native) {
        if (toml_get(table, "extension") || toml_get(table, "cmake"))
            return REACH_ONE_PYTHON;
        /* `include` may bring binaries, and `when` may bring other files for each toolkit. */
        return toml_get(table, "include") || toml_get(table, "when") ? REACH_PERHAPS_MORE_PYTHONS
                                                                     : REACH_PURE;
    }
    if (is_surely_pure(a, project))
        return REACH_PURE;
    if (!has_sources_to_compile(a, project->dir))
        return REACH_PERHAPS_PURE;
    return hints_at_wider_tags(a, member) ? REACH_PERHAPS_MORE_PYTHONS : REACH_ONE_PYTHON;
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
                       toml_find(project->document, "tool.hatch.metadata.hooks"));
}

bool member_metadata_may_follow_gpu(struct arena *a, const struct member *member) {
    const struct project *project = &member->project;
    const struct toml_value *own = toml_get(project->settings.table, "matrix");
    bool is_told = toml_get(own, "env") || toml_get(own, "config-settings");
    if (project->native)
        return false;
    if (project->settings.local_version || (!project->metadata.version && is_told))
        return true;
    return works_out_requirements(a, member);
}

static bool may_have_cuda_sources(struct arena *a, const struct project *project) {
    const struct strlist *patterns = &project->settings.possible_sources;
    for (size_t i = 0; i < patterns->count; i++) {
        struct strlist files = files_glob(a, project->dir, patterns->items[i]);
        strlist_add(a, &files, patterns->items[i]);
        for (size_t j = 0; j < files.count; j++)
            if (str_ends(files.items[j], ".cu") || strchr(files.items[j], '{'))
                return true;
    }
    return false;
}

/* For a project that uses torch, the toolkit also chooses which build of it. */
bool member_may_use(struct arena *a, const struct member *member, enum axis axis) {
    const struct project *project = &member->project;
    const struct settings *settings = &project->settings;
    if (!project->native || toml_get(settings->table, "cmake") ||
        uses_has_kind(a, &settings->possible_uses, "torch"))
        return true;
    return axis == AXIS_CUDA &&
           (uses_has_kind(a, &settings->possible_uses, "cuda") ||
            uses_has_kind(a, &settings->backends, "cuda") || may_have_cuda_sources(a, project));
}

enum reach native_reach(const struct settings *resolved) {
    for (size_t i = 0; i < resolved->extensions.count; i++)
        if (!resolved->extensions.items[i].abi3)
            return REACH_ONE_PYTHON;
    return resolved->steps.count || !resolved->extensions.count ? REACH_PERHAPS_MORE_PYTHONS
                                                                : REACH_STABLE_ABI;
}

bool cells_share_gpu(const struct planned_cell *left, const struct planned_cell *right) {
    return str_eq(left->torch, right->torch) && str_eq(left->cuda, right->cuda) &&
           str_eq(left->backend, right->backend);
}

static bool is_free_threaded(const struct planned_cell *cell) {
    return cell->python_tag && str_ends(cell->python_tag, "t");
}

static bool have_one_version(const struct planned_cell *left, const struct planned_cell *right) {
    return left->member == right->member && str_eq(left->local_version, right->local_version);
}

static bool may_serve(const struct planned_cell *first, const struct planned_cell *cell) {
    if (cell->reach == REACH_ONE_PYTHON || first->reach != cell->reach ||
        !have_one_version(first, cell))
        return false;
    if (cell->reach == REACH_STABLE_ABI && (is_free_threaded(first) || is_free_threaded(cell)))
        return false;
    return cells_share_gpu(first, cell) ||
           (cell->reach == REACH_PERHAPS_PURE && !cell->member->metadata_may_follow_gpu);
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
    if (!have_one_version(first, cell) || wheel_name_parse(a, wheel, &name))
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
