/* The commands that rewrite a wheel, or take it apart and put it together again. */
#include "base/fs.h"
#include "base/path.h"
#include "base/report.h"
#include "cli/command.h"
#include "cli/output.h"
#include "wheel/merge/merge.h"
#include "wheel/pack.h"
#include "wheel/repair/repair.h"

#include <stdio.h>

/* `unpack`. */

struct unpack_options {
    const char *out_dir;
};

static struct error *run_unpack(struct arena *a, struct invocation *call) {
    const struct unpack_options *options = call->options;
    const char *path = NULL;
    TRY(wheel_unpack(a, call->operands.items[0], options->out_dir ? options->out_dir : ".", &path));
    puts(str_printable(a, path));
    return NULL;
}

static const struct option_spec unpack_specs[] = {
    {"out-dir", 'o', OPTION_TEXT, offsetof(struct unpack_options, out_dir), "DIR",
     "Where the folder NAME-VERSION goes (default: the current folder)"},
    {0},
};

const struct command command_unpack = {
    .name = "unpack",
    .operands = "WHEEL",
    .summary = "Verify a wheel and extract it",
    .options = unpack_specs,
    .options_size = sizeof(struct unpack_options),
    .min_operands = 1,
    .max_operands = 1,
    .run = run_unpack,
};

/* `pack`. */

struct pack_options {
    const char *out_dir, *build;
};

static struct error *run_pack(struct arena *a, struct invocation *call) {
    const struct pack_options *options = call->options;
    const char *path = NULL;
    TRY(wheel_pack(a, call->operands.items[0], options->build,
                   options->out_dir ? options->out_dir : ".", &path));
    puts(str_printable(a, path));
    return NULL;
}

static const struct option_spec pack_specs[] = {
    {"out-dir", 'o', OPTION_TEXT, offsetof(struct pack_options, out_dir), "DIR",
     "Where the wheel goes (default: the current folder)"},
    {"build-number", 0, OPTION_TEXT, offsetof(struct pack_options, build), "TAG",
     "Set the build tag; an empty one removes it"},
    {0},
};

const struct command command_pack = {
    .name = "pack",
    .operands = "DIR",
    .summary = "Make a wheel from an unpacked one",
    .options = pack_specs,
    .options_size = sizeof(struct pack_options),
    .min_operands = 1,
    .max_operands = 1,
    .run = run_pack,
};

/* `retag`. */

static struct error *run_retag(struct arena *a, struct invocation *call) {
    struct strlist kept = {0};
    strlist_extend(a, &kept, &call->operands);
    for (size_t i = 0; i < call->operands.count; i++) {
        const char *path = NULL;
        TRY(wheel_retag(a, call->operands.items[i], call->options, &kept, &path));
        strlist_add(a, &kept, path);
        puts(str_printable(a, path));
    }
    return NULL;
}

#define RETAG(name) offsetof(struct retag_options, name)

static const struct option_spec retag_specs[] = {
    {"out-dir", 'o', OPTION_TEXT, RETAG(out_dir), "DIR",
     "Where the wheels go (default: beside the originals)"},
    {"python-tag", 0, OPTION_TEXT, RETAG(python), "TAGS",
     "Set the Python tags, joined with dots; +TAGS adds, -TAGS removes"},
    {"abi-tag", 0, OPTION_TEXT, RETAG(abi), "TAGS", "Set the ABI tags likewise"},
    {"platform-tag", 0, OPTION_TEXT, RETAG(platform), "TAGS", "Set the platform tags likewise"},
    {"build", 0, OPTION_TEXT, RETAG(build), "TAG", "Set the build tag; an empty one removes it"},
    {"local-version", 0, OPTION_TEXT, RETAG(local_version), "TEXT",
     "Set the local version; an empty one removes it"},
    {"remove", 0, OPTION_FLAG, RETAG(remove_input), NULL, "Delete the originals afterwards"},
    {0},
};

const struct command command_retag = {
    .name = "retag",
    .operands = "WHEEL...",
    .summary = "Change a wheel's tags, build tag or local version",
    .options = retag_specs,
    .options_size = sizeof(struct retag_options),
    .min_operands = 1,
    .max_operands = ANY_NUMBER,
    .run = run_retag,
};

/* `repair`. */

struct repair_arguments {
    struct repair_options repair;
    bool json;
};

static json_t *repair_json(struct arena *a, const struct repair_result *result) {
    return json_pack("{so ss so so so so}", "path", json_from_text(a, result->path), "platform",
                     result->platform, "platform_reason",
                     json_from_text(a, result->platform_reason), "bundled",
                     json_from_list(a, &result->bundled), "edited",
                     json_from_list(a, &result->edited), "pins", json_from_list(a, &result->pins));
}

static struct error *run_repair(struct arena *a, struct invocation *call) {
    const struct repair_arguments *arguments = call->options;
    struct repair_options options = arguments->repair;
    options.pin |= options.torch_version != NULL;
    if (!options.out_dir)
        options.out_dir = "wheelhouse";

    struct repair_result *results = arena_array(a, call->operands.count, sizeof *results);
    for (size_t i = 0; i < call->operands.count; i++) {
        TRY(wheel_repair(a, call->operands.items[i], &options, &results[i]));
        if (!arguments->json)
            puts(str_printable(a, results[i].path));
    }
    if (arguments->json) {
        json_t *array = json_array();
        for (size_t i = 0; i < call->operands.count; i++)
            json_array_append_new(array, repair_json(a, &results[i]));
        output_json(array);
    }
    return NULL;
}

#define REPAIR(name) offsetof(struct repair_arguments, name)

static const struct option_spec repair_specs[] = {
    {"out-dir", 'o', OPTION_TEXT, REPAIR(repair.out_dir), "DIR",
     "Where the wheels go (default: wheelhouse)"},
    {"plat", 0, OPTION_TEXT, REPAIR(repair.platform), "TAG",
     "Give this platform tag, or fail (default: the lowest that holds)"},
    {"exclude", 0, OPTION_LIST, REPAIR(repair.exclude), "SONAME",
     "Do not bundle this library or path; `*` matches any text"},
    {"library-dir", 'L', OPTION_LIST, REPAIR(repair.library_dirs), "DIR",
     "Look here first for libraries to bundle"},
    {"strip", 0, OPTION_FLAG, REPAIR(repair.strip), NULL, "Remove debug information and symbols"},
    {"pin", 0, OPTION_FLAG, REPAIR(repair.pin), NULL,
     "Require the packages that provide the libraries left out"},
    {"torch", 0, OPTION_TEXT, REPAIR(repair.torch_version), "VERSION",
     "The torch that the wheel was built for; implies --pin"},
    {"local-version", 0, OPTION_TEXT, REPAIR(repair.local_version), "TEXT",
     "Set the local version"},
    {"json", 0, OPTION_FLAG, REPAIR(json), NULL, "Print JSON"},
    {0},
};

const struct command command_repair = {
    .name = "repair",
    .operands = "WHEEL...",
    .summary = "Bundle outside libraries, set search paths and give the platform tag",
    .notes = "The JSON lists `path`, `platform`, `platform_reason`, `bundled`, `edited` and\n"
             "`pins` for each wheel.",
    .options = repair_specs,
    .options_size = sizeof(struct repair_arguments),
    .min_operands = 1,
    .max_operands = ANY_NUMBER,
    .run = run_repair,
};

/* `merge`. */

enum { FORMAT_VERSION = 1 };

struct merge_arguments {
    struct merge_options merge;
    bool json;
};

static json_t *merge_json(struct arena *a, const struct merge_result *result) {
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

/* A pure wheel needs no other wheel to merge with. For any other wheel, having none means that a
 * build is missing. */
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
            json_array_append_new(wheels, merge_json(&scratch, &result));
        else if (!err)
            puts(str_printable(&scratch, result.path));
        arena_free(&scratch);
    }
    if (!err && arguments->json)
        output_json(json_pack("{si sO}", "format_version", FORMAT_VERSION, "wheels", wheels));
    json_decref(wheels);
    return err;
}

#define MERGE(name) offsetof(struct merge_arguments, name)

static const struct option_spec merge_specs[] = {
    {"out-dir", 'o', OPTION_TEXT, MERGE(merge.out_dir), "DIR",
     "Where the wheels go (default: wheelhouse)"},
    {"package", 0, OPTION_TEXT, MERGE(merge.package), "NAME",
     "The package to relocate (default: each that differs)"},
    {"keep", 0, OPTION_LIST, MERGE(merge.keep), "PATTERN",
     "Files of the package that stay shared, and must not differ"},
    {"move", 0, OPTION_LIST, MERGE(merge.move), "PATTERN",
     "Files of the package that every variant gets, even if identical"},
    {"select-by", 0, OPTION_TEXT, MERGE(merge.select_by), "NAME",
     "Choose at import by torch's CUDA, or by this package's major version"},
    {"local-version", 0, OPTION_TEXT, MERGE(merge.local_version), "TEXT",
     "Set the local version (default: the inputs', without its CUDA part)"},
    {"json", 0, OPTION_FLAG, MERGE(json), NULL, "Print JSON"},
    {0},
};

const struct command command_merge = {
    .name = "merge",
    .operands = "WHEEL...",
    .summary = "Make one wheel from builds for several CUDA majors",
    .notes = "The JSON has `wheels` (`path`, `layout`, `majors`, `inputs`, `packages`,\n"
             "`select_by`, `extras`, `shared_files`, `size`).",
    .options = merge_specs,
    .options_size = sizeof(struct merge_arguments),
    .min_operands = 2,
    .max_operands = ANY_NUMBER,
    .run = run_merge,
};
