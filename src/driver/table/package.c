/* Puts what was built where the goal wants it: beside the sources, or in a wheel. */
#include "driver/table/module.h"

#include "base/fs.h"
#include "base/hash.h"
#include "base/map.h"
#include "base/path.h"
#include "base/report.h"
#include "base/run.h"
#include "driver/table/table.h"
#include "driver/watch.h"
#include "format/facts.h"
#include "project/files.h"
#include "project/requirement.h"
#include "toolchain/search.h"
#include "wheel/python_source.h"
#include "wheel/wheel.h"

#include <string.h>

/* In-place and editable builds: the binaries go beside the Python sources. */

/* Lists what the last build placed, one `SHA256 PATH` a line, so that we replace and remove only
 * what is still ours. */
#define PLACED_HEADER "warpwheel placed 1"

/* Scripts, headers and the like, which an installer places outside site-packages. */
static bool package_is_data(const char *target) {
    const char *slash = strchr(target, '/');
    size_t ending = strlen(".data");
    return slash && (size_t)(slash - target) > ending && str_starts(slash - ending, ".data/");
}

/* The folder that holds a package, and so must be on `sys.path`. */
static const char *import_dir(struct arena *a, const struct cell *cell,
                              const struct package_file *package) {
    const char *dir = path_normalize(a, path_join(a, cell->project->dir, package->source));
    for (size_t depth = str_split(a, package->target, "/").count; depth > 0; depth--)
        dir = path_dir(a, dir);
    return dir;
}

/* A file that belongs to no package goes beside the first. */
static const char *import_dir_for(struct arena *a, const struct cell *cell,
                                  const struct package_files *packages, const char *target) {
    for (size_t i = 0; i < packages->count; i++)
        if (path_below(target, packages->items[i].target))
            return import_dir(a, cell, &packages->items[i]);
    return packages->count ? import_dir(a, cell, &packages->items[0]) : cell->project->dir;
}

/* Where that would put them. */
static struct strlist package_places(struct arena *a, const struct cell *cell,
                                     const struct built_files *files) {
    struct package_files packages = {0};
    struct strlist places = {0};
    if (failed(files_packages(a, cell->project, &cell->settings, &packages)))
        return places;
    for (size_t i = 0; i < files->count; i++) {
        const char *target = files->items[i].target;
        strlist_add(a, &places, path_join(a, import_dir_for(a, cell, &packages, target), target));
    }
    return places;
}

/* NULL if the file cannot be read. */
static const char *record_line(struct arena *a, const char *content, const char *place) {
    struct digest digest;
    return failed(hash_file(a, content, &digest))
               ? NULL
               : str_printf(a, "%s %s", digest_hex(a, &digest), place);
}

static bool is_binary(struct arena *a, const char *path) {
    struct binary_facts facts = {0};
    return failed(binary_read_file(a, path, BINARY_WITHOUT_GPU_CODE, &facts)) ||
           facts.format != BINARY_NONE;
}

/* A binary that we have no record of is most often another configuration's, and must give way.
 * It may be the user's only copy, though, so the first of each name is saved. */
static struct error *save_replaced(struct arena *a, const struct cell *cell,
                                   const struct built_file *file, const char *to) {
    const char *copy = str_printf(a, "%s/replaced/%s", cell->dir, file->target);
    if (fs_exists(copy))
        return NULL;
    TRY(fs_copy(a, to, copy));
    report_note("the `%s` that was there is saved as `%s`", cell_short_path(a, cell, to),
                cell_short_path(a, cell, copy));
    return NULL;
}

static struct error *place_file(struct arena *a, const struct cell *cell,
                                const struct built_file *file, const char *to,
                                const struct strlist *before, struct strlist *placed) {
    const char *wanted = record_line(a, file->path, to), *present = record_line(a, to, to);
    bool is_ours = !fs_exists(to) || (present && strlist_has(before, present)) ||
                   fs_starts_with(to, STUB_BANNER);
    if (present && str_eq(present, wanted)) {
        /* One that we did not place may be the user's own, which a step only copies. */
        if (is_ours)
            strlist_add(a, placed, present);
        return NULL;
    }
    if (!is_ours && !(present && is_binary(a, to))) {
        report_warning("`%s` was kept, though the build made a different file of that name; remove "
                       "it to get the build's",
                       cell_short_path(a, cell, to));
        return NULL;
    }
    if (!is_ours)
        TRY(save_replaced(a, cell, file, to));
    TRY(fs_copy(a, file->path, to));
    if (wanted)
        strlist_add(a, placed, wanted);
    report_status("Placed", "%s", cell_short_path(a, cell, to));
    return NULL;
}

/* A module that was renamed, or became abi3, would otherwise still be imported. */
static void remove_leftovers(struct arena *a, const struct strlist *before,
                             const struct strlist *placed) {
    for (size_t i = 1; i < before->count; i++) {
        const char *line = before->items[i], *space = strchr(line, ' ');
        if (space && !strlist_has(placed, line) &&
            str_eq(record_line(a, space + 1, space + 1), line))
            os_remove(space + 1);
    }
}

struct error *package_place(struct arena *a, const struct cell *cell,
                            const struct built_files *files, const struct strlist *places) {
    const char *record_path = path_join(a, cell->dir, "placed");
    const char *record = fs_try_read(a, record_path);
    /* A build folder that was copied with its project lists the other copy's files. */
    const char *header = str_printf(a, PLACED_HEADER " %s", cell->project->dir);
    struct strlist before = str_lines(a, record ? record : ""), placed = {0};
    if (before.count && !str_eq(before.items[0], header))
        before = (struct strlist){0};
    strlist_add(a, &placed, header);
    for (size_t i = 0; i < files->count; i++)
        if (!package_is_data(files->items[i].target))
            TRY(place_file(a, cell, &files->items[i], places->items[i], &before, &placed));
    remove_leftovers(a, &before, &placed);
    return fs_write_text(a, record_path, strlist_join(a, &placed, "\n"));
}

struct error *package_in_place(struct arena *a, const struct cell *cell,
                               const struct built_files *files, struct strlist *import_dirs,
                               struct strlist *binaries) {
    struct package_files packages = {0};
    TRY(files_packages(a, cell->project, &cell->settings, &packages));
    for (size_t i = 0; i < packages.count; i++)
        strlist_add_unique(a, import_dirs, import_dir(a, cell, &packages.items[i]));
    for (size_t i = 0; i < files->count; i++)
        if (!package_is_data(files->items[i].target))
            strlist_add_unique(a, import_dirs,
                               import_dir_for(a, cell, &packages, files->items[i].target));
    struct strlist places = package_places(a, cell, files);
    for (size_t i = 0; i < files->count; i++)
        if (!package_is_data(files->items[i].target) && is_binary(a, files->items[i].path))
            strlist_add(a, binaries, places.items[i]);
    return package_place(a, cell, files, &places);
}

/* Each ties a wheel to Python more closely than the one before. */
enum tie { TIE_NONE, TIE_PLATFORM, TIE_STABLE_ABI, TIE_INTERPRETER };

struct tagging {
    enum tie tie;
    const char *oldest_python; /* under the stable ABI: "cp310" */
};

static void tie_to(struct tagging *tagging, enum tie tie, const char *python_tag) {
    if (tie > tagging->tie)
        tagging->tie = tie;
    const char *oldest = tagging->oldest_python;
    if (tie == TIE_STABLE_ABI &&
        (!oldest || version_compare_numbers(python_tag + strlen("cp"), oldest + strlen("cp")) > 0))
        tagging->oldest_python = python_tag;
}

static bool calls_python(const struct binary_facts *facts) {
    for (size_t i = 0; i < facts->imports.count; i++)
        if (str_starts(facts->imports.items[i].name, "Py") ||
            str_starts(facts->imports.items[i].name, "_Py"))
            return true;
    return facts->python_modules.count > 0;
}

/* For a file that is none of our modules, only its bytes can tell. */
static struct error *tie_by_content(struct arena *a, const struct cell *cell,
                                    const struct zip_member *member, struct tagging *tagging) {
    if (str_ends(member->name, ".py"))
        return NULL;
    struct binary_facts facts = {0};
    TRY(binary_read_file(a, member->path, BINARY_WITHOUT_GPU_CODE, &facts));
    if (facts.format == BINARY_NONE || facts.format == BINARY_DEVICE)
        return NULL;
    if (strstr(member->name, ".abi3."))
        tie_to(tagging, TIE_STABLE_ABI, cell->target.python->python_tag);
    else if (calls_python(&facts) || str_ends(member->name, cell->target.python->extension_suffix))
        tie_to(tagging, TIE_INTERPRETER, NULL);
    else
        tie_to(tagging, TIE_PLATFORM, NULL);
    return NULL;
}

static struct error *choose_tags(struct arena *a, const struct cell *cell,
                                 const struct modules *modules, const struct zip_members *members,
                                 struct wheel_name *name) {
    struct tagging tagging = {0};
    struct map own = {0};
    for (size_t i = 0; i < modules->count; i++) {
        const struct python_abi *abi = &modules->items[i].abi;
        tie_to(&tagging, str_eq(abi->abi_tag, "abi3") ? TIE_STABLE_ABI : TIE_INTERPRETER,
               abi->python_tag);
        map_add(a, &own, modules->items[i].target);
    }
    if (cell->request->goal == GOAL_EDITABLE && cell->settings.steps.count)
        tie_to(&tagging, TIE_INTERPRETER, NULL);
    for (size_t i = 0; tagging.tie != TIE_INTERPRETER && i < members->count; i++)
        if (members->items[i].path && !map_has(&own, members->items[i].name))
            TRY(tie_by_content(a, cell, &members->items[i], &tagging));

    const struct python *python = cell->target.python;
    name->platform = tagging.tie == TIE_NONE ? "any" : python->platform_tag;
    if (tagging.tie != TIE_NONE && macos_is_target(cell))
        TRY(macos_platform_tag(a, members, &name->platform));
    name->python = "py3";
    name->abi = "none";
    if (tagging.tie == TIE_STABLE_ABI) {
        name->python = tagging.oldest_python;
        name->abi = "abi3";
    } else if (tagging.tie == TIE_INTERPRETER) {
        name->python = python->python_tag;
        name->abi = python->abi_tag;
    }
    return NULL;
}

static void add_metadata(struct arena *a, const struct project *project, const char *dist_info,
                         struct zip_members *members) {
    const struct metadata *metadata = &project->metadata;
    zip_add_text(a, members, path_join(a, dist_info, "METADATA"), metadata_text(a, metadata));
    if (metadata->entry_points)
        zip_add_text(a, members, path_join(a, dist_info, "entry_points.txt"),
                     metadata->entry_points);
    for (size_t i = 0; i < metadata->license_files.count; i++) {
        const char *file = metadata->license_files.items[i];
        zip_add_file(a, members, str_printf(a, "%s/licenses/%s", dist_info, file),
                     path_join(a, project->dir, file));
    }
}

/* One for all cells, since a step may leave alone a file that another cell's has written. */
static const char *generated_record(struct arena *a, const struct cell *cell) {
    return path_join(a, builds_root(a, cell->request, cell->project->dir), "generated.memo");
}

struct memo package_survey(struct arena *a, const struct cell *cell) {
    struct package_files packages = {0};
    struct strlist dirs = {0};
    /* A fault in `packages` is reported when they are packed. */
    if (cell->settings.steps.count &&
        succeeded(files_packages(a, cell->project, &cell->settings, &packages)))
        for (size_t i = 0; i < packages.count; i++)
            strlist_add(a, &dirs, path_join(a, cell->project->dir, packages.items[i].source));
    return generated_survey(a, &dirs, &cell->request->outputs);
}

struct error *package_note_generated(struct arena *a, const struct cell *cell,
                                     const struct memo *before) {
    struct memo after = package_survey(a, cell), earlier = {0};
    if (!generated_between(a, before, &after, &earlier).count)
        return NULL;
    memo_load(a, generated_record(a, cell), &earlier);
    struct memo generated = generated_between(a, before, &after, &earlier);
    return generated_save(a, &generated, generated_record(a, cell));
}

static void add_keys(struct arena *a, struct strlist *list, const struct map *map) {
    for (size_t i = 0; map && i < map->count; i++)
        strlist_add(a, list, map->items[i].key);
}

static struct strlist made_among_sources(struct arena *a, const struct cell *cell,
                                         const struct built_files *built) {
    struct strlist made = package_places(a, cell, built);
    add_keys(a, &made, cell->request->written);
    if (cell->settings.steps.count) {
        struct memo by_steps = {0};
        memo_load(a, generated_record(a, cell), &by_steps);
        add_keys(a, &made, &by_steps.names);
    }
    return made;
}

/* What was built replaces a source file of its name, such as a copy from an in-place build. */
static struct error *add_content(struct arena *a, const struct cell *cell,
                                 const struct built_files *built, struct zip_members *members) {
    struct map taken = {0};
    for (size_t i = 0; i < built->count; i++) {
        if (!map_add(a, &taken, built->items[i].target))
            return error_hint(
                a, error_usage(a, "two extensions or steps both make `%s`", built->items[i].target),
                "rename one, or give them `if` conditions that exclude each other");
        zip_add_file(a, members, built->items[i].target, built->items[i].path);
    }
    struct package_files files = {0};
    struct strlist made = made_among_sources(a, cell, built);
    TRY(files_for_wheel(a, cell->project, &cell->settings, &made, &files));
    for (size_t i = 0; i < files.count; i++)
        if (!map_has(&taken, files.items[i].target))
            zip_add_file(a, members, files.items[i].target,
                         path_join(a, cell->project->dir, files.items[i].source));
    if (members->count)
        return NULL;
    return error_hint(a, error_usage(a, "the wheel would be empty"),
                      "name the Python package in `packages`, or add an extension");
}

/* Python runs a line of a `.pth` file that starts with `import`. */
static const char *dll_folder_lines(struct arena *a, const struct cell *cell) {
    struct strlist dirs = dll_dirs_near(a, &cell->library_dirs);
    struct strbuf lines = {0};
    for (size_t i = 0; i < dirs.count; i++)
        strbuf_addf(
            a, &lines,
            "import os; d = os.fsdecode(%s); os.path.isdir(d) and os.add_dll_directory(d)\n",
            python_bytes_literal(a, path_to_native(a, dirs.items[i])));
    return strbuf_text(&lines);
}

static void add_editable_content(struct arena *a, const struct cell *cell,
                                 const struct wheel_name *name, const struct built_files *built,
                                 const struct strlist *import_dirs, struct zip_members *members) {
    zip_add_text(a, members, str_printf(a, "_%s_editable.pth", name->distribution),
                 str_printf(a, "%s\n%s", strlist_join(a, import_dirs, "\n"),
                            os_is_windows() ? dll_folder_lines(a, cell) : ""));
    for (size_t i = 0; i < built->count; i++)
        if (package_is_data(built->items[i].target))
            zip_add_file(a, members, built->items[i].target, built->items[i].path);
}

/* CMake touches every file that it installs, so those of the stage go by their bytes. */
static struct memo wheel_memo(struct arena *a, const struct cell *cell,
                              const struct zip_members *members) {
    const char *stage = cell_stage(a, cell), *names = "the list of the wheel's files";
    struct memo memo = memo_begin();
    memo_watch(a, &memo, WATCH_IDENTITY, cell->program);
    memo_watch(a, &memo, WATCH_VARIABLE, "SOURCE_DATE_EPOCH");
    for (size_t i = 0; i < members->count; i++) {
        const struct zip_member *member = &members->items[i];
        if (!member->path)
            memo_note_bytes(a, &memo, str_printf(a, "`%s`", member->name), member->data,
                            member->size);
        else if (path_below(path_normalize(a, member->path), stage))
            memo_watch(a, &memo, WATCH_FILE, member->path);
        else
            memo_watch(a, &memo, WATCH_IDENTITY, member->path);
        memo_note(a, &memo, names, member->name);
        memo_note(a, &memo, names, member->path);
    }
    return memo;
}

static struct error *write_if_changed(struct arena *a, const struct cell *cell,
                                      const struct wheel_name *name, struct zip_members *members,
                                      const char **path) {
    const char *dir = path_join(a, cell->dir, "wheel"), *memo_path = path_join(a, dir, "memo");
    struct memo memo = wheel_memo(a, cell, members);
    *path = path_join(a, dir, wheel_file_name(a, name));
    memo_watch(a, &memo, WATCH_OUTPUT_IDENTITY, *path);
    if (memo_is_fresh(a, &memo, memo_path, "packing the wheel"))
        return NULL;
    TRY(fs_remove_tree(a, dir));
    TRY(wheel_write(a, name, members, dir, path));
    memo_save(a, &memo, memo_path);
    return NULL;
}

struct error *package_wheel(struct arena *a, const struct cell *cell,
                            const struct table_product *product, const struct strlist *import_dirs,
                            const char **path) {
    const struct metadata *metadata = &cell->project->metadata;
    struct wheel_name name = {.distribution = name_for_file(a, metadata->name),
                              .version = metadata->version};
    struct zip_members members = {0};
    if (import_dirs)
        add_editable_content(a, cell, &name, &product->files, import_dirs, &members);
    else
        TRY(add_content(a, cell, &product->files, &members));
    TRY(choose_tags(a, cell, &product->modules, &members, &name));
    const char *dist_info = wheel_dist_info(a, &name);
    add_metadata(a, cell->project, dist_info, &members);
    zip_add_text(a, &members, path_join(a, dist_info, "WHEEL"),
                 wheel_info_text(a, &name, str_eq(name.platform, "any")));
    return write_if_changed(a, cell, &name, &members, path);
}

struct error *package_metadata(struct arena *a, const struct project *project, const char *out_dir,
                               const char **path) {
    *path = str_printf(a, "%s/%s.dist-info", out_dir, metadata_stem(a, &project->metadata));
    struct zip_members members = {0};
    add_metadata(a, project, *path, &members);
    for (size_t i = 0; i < members.count; i++) {
        const struct zip_member *member = &members.items[i];
        TRY(member->path ? fs_copy(a, member->path, member->name)
                         : fs_write(a, member->name, member->data, member->size));
    }
    return NULL;
}
