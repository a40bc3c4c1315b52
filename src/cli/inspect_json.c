#include "cli/inspect_view.h"
#include "wheel/inspect/needs.h"
#include "wheel/inspect/reach.h"
#include "wheel/inspect/sizes.h"
#include "wheel/policy.h"

enum { FORMAT_VERSION = 1 };

static void set_text(struct arena *a, json_t *object, const char *key, const char *text) {
    json_object_set_new(object, key, json_from_text(a, text));
}

static void set_count(json_t *object, const char *key, uint64_t count) {
    json_object_set_new(object, key, json_integer((json_int_t)count));
}

static void set_targets(struct arena *a, json_t *object, const struct binary_facts *facts) {
    static const char *const keys[] = {
        [GPU_SASS] = "sass", [GPU_PTX] = "ptx", [GPU_LTO] = "lto", [GPU_HIP] = "hip"};
    struct gpu_target_uses uses = {0};
    binary_add_targets(a, facts, &uses);
    json_t *targets = json_array();
    for (size_t kind = 0; kind < ARRAY_LEN(keys); kind++)
        json_object_set_new(object, keys[kind], json_array());
    for (size_t i = 0; i < uses.count; i++) {
        const struct gpu_target_use *use = &uses.items[i];
        const char *name = gpu_target_name(a, &use->target);
        json_array_append_new(json_object_get(object, keys[use->target.kind]),
                              json_from_text(a, name));
        json_t *target = json_object();
        set_text(a, target, "name", name);
        set_count(target, "containers", use->containers);
        set_count(target, "size", use->size);
        json_array_append_new(targets, target);
    }
    size_t relocatable = 0;
    for (size_t i = 0; i < facts->containers.count; i++)
        relocatable += facts->containers.items[i].relocatable;
    json_object_set_new(object, "targets", targets);
    set_count(object, "containers", facts->containers.count - relocatable);
    set_count(object, "relocatable_containers", relocatable);
    json_object_set_new(object, "external_gpu_code", json_boolean(facts->external_gpu_code));
}

static json_t *needs_json(struct arena *a, const struct survey *survey,
                          const struct surveyed_binary *binary) {
    static const char *const kinds[] = {
        [PROVIDER_NONE] = "none",     [PROVIDER_SYSTEM] = "system", [PROVIDER_PYTHON] = "python",
        [PROVIDER_DRIVER] = "driver", [PROVIDER_TORCH] = "torch",   [PROVIDER_NVIDIA] = "nvidia",
        [PROVIDER_VENDOR] = "vendor"};
    json_t *array = json_array();
    for (size_t i = 0; i < binary->facts.needed.count; i++) {
        const char *name = binary->facts.needed.items[i];
        struct library_need need = need_resolve(a, survey, binary, name);
        json_t *object = json_object();
        set_text(a, object, "name", name);
        set_text(a, object, "provider", need.in_wheel ? "wheel" : kinds[need.provider.kind]);
        set_text(a, object, "package", need.in_wheel ? NULL : need.provider.package);
        set_text(a, object, "member", need.in_wheel ? need.in_wheel->name : NULL);
        json_array_append_new(array, object);
    }
    return array;
}

static json_t *binary_json(struct arena *a, const struct survey *survey,
                           const struct surveyed_binary *binary) {
    static const char *const formats[] = {[BINARY_ELF] = "elf",
                                          [BINARY_PE] = "pe",
                                          [BINARY_MACH_O] = "mach-o",
                                          [BINARY_DEVICE] = "device"};
    static const char *const roles[] = {
        [BINARY_LIBRARY] = "library", [BINARY_PROGRAM] = "program", [BINARY_OBJECT] = "object"};
    static const char *const torch_abis[] = {
        [TORCH_ABI_STABLE] = "stable", [TORCH_ABI_VERSIONED] = "versioned"};
    static const char *const string_abis[] = {
        [STRING_ABI_OLD] = "old", [STRING_ABI_CXX11] = "cxx11"};
    const struct binary_facts *facts = &binary->facts;
    struct strlist search_path = binary_search_path(a, facts);
    unsigned cuda = facts->cuda_version;
    json_t *object = json_object();
    set_text(a, object, "path", binary->name);
    set_text(a, object, "format", formats[facts->format]);
    set_text(a, object, "machine", facts->machine);
    set_text(a, object, "role", roles[facts->role]);
    set_count(object, "size", facts->size);
    set_text(a, object, "soname", facts->soname);
    json_object_set_new(object, "python_modules", json_from_list(a, &facts->python_modules));
    set_targets(a, object, facts);
    json_object_set_new(object, "cuda_major",
                        facts->cuda_major ? json_integer(facts->cuda_major) : json_null());
    json_object_set_new(object, "variant",
                        binary->variant ? json_integer(binary->variant) : json_null());
    set_text(a, object, "cuda_version", cuda ? str_printf(a, "%u.%u", cuda / 10, cuda % 10) : NULL);
    set_text(a, object, "torch_abi", torch_abis[facts->torch_abi]);
    set_text(a, object, "string_abi", string_abis[facts->string_abi]);
    set_text(a, object, "glibc", binary_version_floor(facts, "GLIBC"));
    set_text(a, object, "glibcxx", binary_version_floor(facts, "GLIBCXX"));
    set_text(a, object, "cxxabi", binary_version_floor(facts, "CXXABI"));
    json_object_set_new(object, "needed", needs_json(a, survey, binary));
    json_object_set_new(object, "search_path", json_from_list(a, &search_path));
    return object;
}

static json_t *gpus_json(struct arena *a, const struct gpu_reach_list *table) {
    json_t *array = json_array();
    for (size_t i = 0; i < table->count; i++) {
        const struct gpu_reach *row = &table->items[i];
        const struct gpu_model *model = gpu_model_of(&row->gpu);
        json_t *object = json_object();
        set_text(a, object, "gpu", gpu_name(a, &row->gpu));
        set_text(a, object, "examples", model ? model->examples : NULL);
        set_text(a, object, "runs", gpu_fit_name(row->fit));
        set_text(a, object, "driver", row->fit ? row->verdict.driver.version : NULL);
        json_array_append_new(array, object);
    }
    return array;
}

static json_t *variants_json(struct arena *a, const struct survey *survey) {
    json_t *array = json_array();
    for (size_t i = 0; i < survey->variants.count; i++) {
        const struct survey *variant = &survey->variants.items[i];
        struct gpu_reach_list table = reach_table(a, variant);
        json_t *object = json_object();
        set_count(object, "cuda_major", variant->cuda_major);
        set_text(a, object, "runs_on", reach_gpu_summary(a, variant));
        set_text(a, object, "lowest_driver", reach_lowest_driver(a, variant, &table).version);
        json_object_set_new(object, "gpus", gpus_json(a, &table));
        json_array_append_new(array, object);
    }
    return array;
}

static json_t *shares_json(struct arena *a, struct size_shares shares) {
    json_t *array = json_array();
    for (size_t i = 0; i < shares.count; i++) {
        json_t *object = json_object();
        set_text(a, object, "name", shares.items[i].label);
        set_count(object, "size", shares.items[i].size);
        if (shares.items[i].packed)
            set_count(object, "packed_size", shares.items[i].packed);
        json_array_append_new(array, object);
    }
    return array;
}

static json_t *wheel_json(struct arena *a, const struct survey *survey) {
    const struct wheel_name *name = &survey->wheel.name;
    struct strlist tags = wheel_name_tags(a, name);
    json_t *object = json_object();
    set_text(a, object, "name", name->distribution);
    set_text(a, object, "version", name->version);
    json_object_set_new(object, "tags", json_from_list(a, &tags));
    set_count(object, "packed_size", survey->wheel.zip.file_size);
    return object;
}

json_t *inspect_json(struct arena *a, const struct survey *survey) {
    struct gpu_reach_list table = reach_table(a, survey);
    struct platform platform = survey_platform(a, survey);
    const char *lowest_tag = NULL;
    if (platform.format == BINARY_ELF && platform.machine)
        lowest_tag =
            policy_tag(a, policy_needed(a, survey, platform.machine).policy, platform.machine);
    json_t *object = json_object(), *binaries = json_array();
    for (size_t i = 0; i < survey->binaries.count; i++)
        json_array_append_new(binaries, binary_json(a, survey, &survey->binaries.items[i]));
    set_count(object, "format_version", FORMAT_VERSION);
    set_text(a, object, "file", survey->path);
    json_object_set_new(object, "wheel", survey->is_wheel ? wheel_json(a, survey) : json_null());
    set_count(object, "size", survey_unpacked_size(survey));
    set_text(a, object, "lowest_tag", lowest_tag);
    set_text(a, object, "lowest_driver", reach_lowest_driver(a, survey, &table).version);
    set_text(a, object, "runs_on", reach_summary(a, survey));
    json_object_set_new(object, "binaries", binaries);
    json_object_set_new(object, "gpus", gpus_json(a, &table));
    json_object_set_new(object, "variants", variants_json(a, survey));
    json_object_set_new(object, "size_by_file", shares_json(a, sizes_by_file(a, survey)));
    json_object_set_new(object, "size_by_architecture",
                        shares_json(a, sizes_by_architecture(a, survey)));
    return object;
}
