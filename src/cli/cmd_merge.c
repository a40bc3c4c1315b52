#include "base/fs.h"
#include "base/path.h"
#include "base/report.h"
#include "cli/command.h"
#include "cli/inspect_view.h"
#include "wheel/merge/merge.h"

#include <stdio.h>

enum { FORMAT_VERSION = 1 };

struct merge_arguments {
    struct merge_options merge;
    bool json;
};

static json_t *json_of(struct arena *a, const struct merge_result *result) {
    static const char *const layouts[] = {[MERGE_OVERLAY] = "overlay",
                                          [MERGE_RELOCATING] = "relocating",
                                          [MERGE_IDENTICAL] = "identical"};
    json_t *majors = json_array();
    for (size_t i = 0; i < result->majors.count; i++)
        json_array_append_new(majors, json_integer(result->majors.items[i]));
    struct strlist packages = str_split(a, result->package ? result->package : "", ", ");
    return json_pack("{so ss so so so so so sI sI}", "path", json_from_text(a, result->path),
                     "layout", layouts[result->layout], "majors", majors, "inputs",
                     json_from_list(a, &result->inputs), "packages", json_from_list(a, &packages),
                     "select_by", json_from_text(a, result->select_by), "extras",
                     json_from_list(a, &result->extras), "shared_files",
                     (json_int_t)result->shared_count, "size", (json_int_t)result->size);
}

/* A pure wheel among the others needs no partner. Any other that has none is a missing build. */
static struct error *expect_partners(struct arena *a, const struct strlist *paths,
                                     const struct merge_groups *groups) {
    for (size_t i = 0; i < groups->count; i++) {
        const struct strlist *group = &groups->items[i].paths;
        bool is_bystander = str_ends(group->items[0], "-any.whl") && groups->count < paths->count;
        if (group->count == 1 && !is_bystander)
            return merge_explain_lone(a, group->items[0], paths);
    }
    return NULL;
}

static struct error *pass_on(struct arena *a, const struct strlist *group, const char *out_dir,
                             struct merge_result *result) {
    const char *path = group->items[0];
    *result = (struct merge_result){.path = path_join(a, out_dir, path_base(path)),
                                    .layout = MERGE_IDENTICAL,
                                    .inputs = *group,
                                    .size = os_stat(path).size};
    if (!fs_is_same_file(path, result->path))
        TRY(fs_copy(a, path, result->path));
    report_status("Copied", "%s, which is pure", path_base(path));
    return NULL;
}

static struct error *run_merge(struct arena *a, struct invocation *call) {
    const struct merge_arguments *arguments = call->options;
    struct merge_options options = arguments->merge;
    if (!options.out_dir)
        options.out_dir = "wheelhouse";
    struct merge_groups groups;
    TRY(merge_group_wheels(a, &call->operands, &groups));
    TRY(expect_partners(a, &call->operands, &groups));

    json_t *wheels = json_array();
    struct error *err = NULL;
    for (size_t i = 0; !err && i < groups.count; i++) {
        const struct strlist *group = &groups.items[i].paths;
        struct arena scratch = {0};
        struct merge_result result;
        err = error_copy(a, group->count == 1 ? pass_on(&scratch, group, options.out_dir, &result)
                                              : wheel_merge(&scratch, group, &options, &result));
        if (!err && arguments->json)
            json_array_append_new(wheels, json_of(&scratch, &result));
        else if (!err)
            puts(str_printable(&scratch, result.path));
        arena_free(&scratch);
    }
    if (!err && arguments->json)
        output_json(json_pack("{si sO}", "format_version", FORMAT_VERSION, "wheels", wheels));
    json_decref(wheels);
    return err;
}

#define FIELD(name) offsetof(struct merge_arguments, name)

static const struct option_spec option_specs[] = {
    {"out-dir", 'o', OPTION_TEXT, FIELD(merge.out_dir), "DIR",
     "Where the wheels go (default: wheelhouse)"},
    {"package", 0, OPTION_TEXT, FIELD(merge.package), "NAME",
     "The package to relocate (default: each that differs)"},
    {"keep", 0, OPTION_LIST, FIELD(merge.keep), "PATTERN",
     "Files of the package that stay on top, and must not differ"},
    {"move", 0, OPTION_LIST, FIELD(merge.move), "PATTERN",
     "Files of the package that every variant gets, even if identical"},
    {"select-by", 0, OPTION_TEXT, FIELD(merge.select_by), "NAME",
     "Follow torch's CUDA, or the major version of a package"},
    {"local-version", 0, OPTION_TEXT, FIELD(merge.local_version), "TEXT",
     "Set what follows `+` (default: the inputs', less its CUDA part)"},
    {"json", 0, OPTION_FLAG, FIELD(json), NULL, "Print JSON"},
    {0},
};

const struct command command_merge = {
    .name = "merge",
    .operands = "WHEEL...",
    .summary = "Make one wheel from builds for several CUDA majors",
    .options = option_specs,
    .options_size = sizeof(struct merge_arguments),
    .min_operands = 2,
    .max_operands = ANY_NUMBER,
    .run = run_merge,
};
