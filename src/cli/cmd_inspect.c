#include "base/path.h"
#include "cli/command.h"
#include "cli/output.h"
#include "wheel/contents.h"
#include "wheel/inspect/inspect.h"
#include "wheel/inspect/resources.h"
#include "wheel/policy.h"

#include <stdio.h>
#include <string.h>

/* The contents as text. */

enum { PAGE_WIDTH = 100, LABEL_WIDTH = 10, BAR_WIDTH = 28, NAME_WIDTH = 46 };
enum { FILES_SHOWN = 10, BINARIES_SHOWN_IN_FULL = 8 };

static const char *paint(struct arena *a, enum color color, const char *text) {
    return output_paint(a, OS_STDOUT, color, text);
}

static void print_heading(struct arena *a, const char *text) {
    printf("\n%s\n", paint(a, COLOR_BOLD, text));
}

/* A label and its items, which wrap under the first. */
static void print_items(struct arena *a, const char *label, const struct strlist *items) {
    size_t indent = 2 + LABEL_WIDTH, column = indent;
    if (!items->count)
        return;
    printf("  %s", paint(a, COLOR_DIM, str_printf(a, "%-*s", LABEL_WIDTH, label)));
    for (size_t i = 0; i < items->count; i++) {
        const char *item = str_printable(a, items->items[i]);
        if (i && column + strlen(item) + 3 > PAGE_WIDTH) {
            printf(",\n%*s", (int)indent, "");
            column = indent;
        } else if (i) {
            column += (size_t)printf(", ");
        }
        column += (size_t)printf("%s", item);
    }
    putchar('\n');
}

static void print_field(struct arena *a, const char *label, const char *text) {
    if (text)
        print_items(a, label, &(struct strlist){&text, 1, 1});
}

static void print_targets(struct arena *a, const struct binary_facts *facts) {
    static const char *const labels[] = {[GPU_SASS] = "SASS",
                                         [GPU_PTX] = "PTX",
                                         [GPU_LTO] = "LTO IR",
                                         [GPU_HIP] = "HIP",
                                         [GPU_UNKNOWN] = "not judged"};
    struct strlist names[ARRAY_LEN(labels)] = {0}, relocatable = {0};
    struct gpu_target_uses uses = {0};
    binary_add_targets(a, facts, &uses);
    for (size_t i = 0; i < uses.count; i++) {
        const struct gpu_target *target = &uses.items[i].target;
        size_t total = 0, lacking = binary_containers_lacking(facts, target, &total);
        const char *share = lacking == total ? " (empty)"
                            : lacking ? str_printf(a, " (%zu of %zu)", total - lacking, total)
                                      : "";
        strlist_addf(a, &names[target->kind], "%s%s", gpu_target_name(a, target), share);
    }
    for (size_t kind = 0; kind < ARRAY_LEN(labels); kind++)
        print_items(a, labels[kind], &names[kind]);
    for (size_t c = 0; c < facts->containers.count; c++) {
        const struct gpu_container *container = &facts->containers.items[c];
        for (size_t i = 0; container->relocatable && i < container->image_count; i++)
            strlist_add_unique(a, &relocatable, gpu_target_name(a, &container->images[i].target));
    }
    print_items(a, "unlinked", &relocatable);
    if (facts->external_gpu_code)
        print_field(a, "HIP", "in separate kpack files, which are not read");
}

static void print_abis(struct arena *a, const struct binary_facts *facts) {
    unsigned built = facts->cuda_version;
    if (built)
        print_field(
            a, "CUDA",
            str_printf(a, "%u, device code from %u.%u", facts->cuda_major, built / 10, built % 10));
    else if (facts->cuda_major)
        print_field(a, "CUDA", str_printf(a, "%u", facts->cuda_major));
    const char *strings = facts->string_abi == STRING_ABI_CXX11 ? ", with C++11 strings"
                          : facts->string_abi == STRING_ABI_OLD ? ", with the old strings"
                                                                : "";
    if (facts->torch_abi == TORCH_ABI_STABLE)
        print_field(a, "torch", "stable ABI");
    else if (facts->torch_abi == TORCH_ABI_VERSIONED)
        print_field(a, "torch", str_printf(a, "C++ ABI of one minor version%s", strings));
}

static struct strlist floors_of(struct arena *a, const struct binary_facts *facts) {
    static const char *const families[][2] = {
        {"GLIBC", "glibc "}, {"GLIBCXX", "GLIBCXX_"}, {"CXXABI", "CXXABI_"}};
    struct strlist floors = {0};
    for (size_t i = 0; i < ARRAY_LEN(families); i++) {
        const char *floor = binary_version_floor(facts, families[i][0]);
        if (floor)
            strlist_addf(a, &floors, "%s%s", families[i][1], floor);
    }
    return floors;
}

/* From each provider to the `struct strlist` of its libraries. */
static struct map needs_by_provider(struct arena *a, const struct contents *contents,
                                    const struct wheel_binary *binary) {
    struct map groups = {0};
    for (size_t i = 0; i < binary->facts.needed.count; i++) {
        const char *name = binary->facts.needed.items[i];
        struct library_need need = need_resolve(a, contents, binary, name);
        const char *label = need_label(contents, &need);
        if (!map_has(&groups, label))
            map_put(a, &groups, label, ARENA_NEW(a, struct strlist));
        strlist_add(a, map_get(&groups, label), name);
    }
    return groups;
}

static void print_needs(struct arena *a, const struct contents *contents,
                        const struct wheel_binary *binary) {
    struct map groups = needs_by_provider(a, contents, binary);
    for (size_t i = 0; i < groups.count; i++) {
        struct strlist *names = groups.items[i].value;
        names->items[0] = str_printf(a, "%s: %s", groups.items[i].key, names->items[0]);
        print_items(a, i ? "" : "needs", names);
    }
}

static const char *kind_text(struct arena *a, const struct binary_facts *facts) {
    static const char *const roles[] = {[BINARY_LIBRARY] = "library",
                                        [BINARY_PROGRAM] = "program",
                                        [BINARY_OBJECT] = "object file"};
    if (facts->format == BINARY_DEVICE)
        return "device code";
    if (facts->format == BINARY_MACH_O)
        return "Mach-O, which is not read";
    return str_printf(a, "%s %s %s", facts->format == BINARY_PE ? "PE" : "ELF",
                      facts->machine ? facts->machine : "(unknown machine)",
                      facts->python_modules.count ? "Python module" : roles[facts->role]);
}

static void print_binary(struct arena *a, const struct contents *contents,
                         const struct wheel_binary *binary) {
    const struct binary_facts *facts = &binary->facts;
    struct strlist floors = floors_of(a, facts), search_path = binary_search_path(a, facts);
    printf("\n%s  %s, %s\n", paint(a, COLOR_CYAN, binary->name), kind_text(a, facts),
           str_from_size(a, facts->size));
    print_targets(a, facts);
    print_abis(a, facts);
    print_items(a, "floors", &floors);
    print_needs(a, contents, binary);
    print_items(a, "searches", &search_path);
}

/* The end of a long name says more than its start. */
static const char *shortened(struct arena *a, const char *name, size_t width) {
    name = str_printable(a, name);
    if (strlen(name) <= width)
        return name;
    const char *tail = name + strlen(name) - (width - 3);
    while (((unsigned char)*tail & 0xc0) == 0x80) /* not from the middle of a character */
        tail++;
    return str_printf(a, "...%s", tail);
}

/* Providers other than the system and Python, which nearly every binary needs. */
static struct strlist notable_providers(struct arena *a, const struct contents *contents,
                                        const struct wheel_binary *binary) {
    struct strlist labels = {0};
    for (size_t i = 0; i < binary->facts.needed.count; i++) {
        const char *name = binary->facts.needed.items[i];
        struct library_need need = need_resolve(a, contents, binary, name);
        enum provider_kind kind = need.provider.kind;
        if (!need.in_wheel && (kind == PROVIDER_NONE || kind == PROVIDER_DEVELOPER))
            strlist_addf(a, &labels, "%s (missing)", name);
        else if (need.in_wheel || (kind != PROVIDER_SYSTEM && kind != PROVIDER_PYTHON))
            strlist_add_unique(a, &labels, need_label(contents, &need));
    }
    return labels;
}

static const char *brief_text(struct arena *a, const struct contents *contents,
                              const struct wheel_binary *binary) {
    if (binary->facts.format == BINARY_DEVICE)
        return binary_targets_text(a, &binary->facts);
    struct strlist parts = floors_of(a, &binary->facts);
    struct strlist providers = notable_providers(a, contents, binary);
    if (parts.count > 2)
        parts.count = 2;
    strlist_extend(a, &parts, &providers);
    return parts.count ? strlist_join(a, &parts, ", ") : kind_text(a, &binary->facts);
}

static void print_binaries(struct arena *a, const struct contents *contents, bool all) {
    struct strlist lines = {0};
    all = all || contents->binaries.count <= BINARIES_SHOWN_IN_FULL;
    for (size_t i = 0; i < contents->binaries.count; i++) {
        const struct wheel_binary *binary = &contents->binaries.items[i];
        if (all || (binary->facts.format != BINARY_DEVICE && binary->facts.containers.count))
            print_binary(a, contents, binary);
        else
            strlist_addf(a, &lines, "  %-*s  %s", NAME_WIDTH,
                         shortened(a, binary->name, NAME_WIDTH),
                         str_printable(a, brief_text(a, contents, binary)));
    }
    if (lines.count)
        print_heading(a, "Other binaries (in full with `--all`)");
    for (size_t i = 0; i < lines.count; i++)
        puts(lines.items[i]);
}

static void print_gpus(struct arena *a, const struct gpu_support_list *table) {
    static const struct {
        const char *text;
        enum color color;
    } fits[] = {[FIT_NONE] = {"no", COLOR_RED},
                [FIT_PARTLY] = {"in part", COLOR_YELLOW},
                [FIT_UNJUDGED] = {"not judged", COLOR_YELLOW},
                [FIT_JIT] = {"by JIT", COLOR_YELLOW},
                [FIT_NATIVE] = {"natively", COLOR_GREEN}};
    if (!table->count)
        return;
    print_heading(
        a, str_printf(a, "%-10s %-10s %-18s %-10s %s", "GPU", "", "for example", "runs", "driver"));
    for (size_t i = 0; i < table->count; i++) {
        const struct gpu_support *row = &table->items[i];
        struct gpu_model model = gpu_model_of(&row->gpu);
        const char *driver = row->fit ? row->verdict.driver.version : NULL;
        const char *fit = str_printf(a, "%-*s", driver ? 11 : 0, fits[row->fit].text);
        const char *remark = row->fit == FIT_PARTLY && row->lacking
                                 ? str_printf(a, "  not all of %s", path_base(row->lacking->name))
                                 : "";
        printf("  %-8s %-10s %-18s %s%s%s%s\n", str_printable(a, gpu_name(a, &row->gpu)),
               model.generation ? model.generation : "", model.examples ? model.examples : "",
               paint(a, fits[row->fit].color, fit), driver ? driver : "", driver ? "+" : "",
               str_printable(a, remark));
    }
}

static const char *bar(struct arena *a, uint64_t size, uint64_t largest) {
    static const char *const eighths[] = {"", "▏", "▎", "▍", "▌", "▋", "▊", "▉"};
    size_t length = (size_t)((double)size / (double)largest * BAR_WIDTH * 8);
    struct strbuf text = {0};
    for (size_t i = 0; i < length / 8; i++)
        strbuf_add(a, &text, "█");
    strbuf_add(a, &text, eighths[length ? length % 8 : 1]);
    return paint(a, COLOR_CYAN, strbuf_text(&text));
}

static void print_chart(struct arena *a, const char *title, const struct size_shares *shares,
                        uint64_t total) {
    uint64_t largest = 1;
    size_t width = 0;
    for (size_t i = 0; i < shares->count; i++) {
        size_t length = strlen(shortened(a, shares->items[i].label, NAME_WIDTH));
        largest = shares->items[i].size > largest ? shares->items[i].size : largest;
        width = length > width ? length : width;
    }
    if (shares->count)
        print_heading(a, title);
    for (size_t i = 0; i < shares->count; i++) {
        const struct size_share *share = &shares->items[i];
        printf("  %-*s %10s %3.0f%% %s\n", (int)width, shortened(a, share->label, NAME_WIDTH),
               str_from_size(a, share->size), 100 * (double)share->size / (double)total,
               bar(a, share->size, largest));
    }
}

static void print_sizes(struct arena *a, const struct contents *contents, bool all) {
    struct size_shares files = sizes_by_file(a, contents),
                       targets = sizes_by_architecture(a, contents);
    if (!all && files.count > FILES_SHOWN + 1) {
        struct size_share *rest = &files.items[FILES_SHOWN];
        for (size_t i = FILES_SHOWN + 1; i < files.count; i++)
            rest->size += files.items[i].size;
        rest->label = str_printf(a, "%zu others", files.count - FILES_SHOWN);
        files.count = FILES_SHOWN + 1;
    }
    uint64_t total = contents_unpacked_size(contents);
    print_chart(a, contents->is_wheel ? "Size by file" : "Size by section", &files, total);
    if (contents->binaries.count)
        print_chart(a, "Size by architecture", &targets, total);
}

static void print_lowest_tag(struct arena *a, const struct contents *contents) {
    struct platform platform = contents_platform(a, contents);
    if (platform.format != BINARY_ELF || !platform.machine)
        return;
    struct policy_need need = policy_needed(a, contents, platform.machine);
    print_field(a, "allows", policy_tag(a, need.policy, platform.machine));
    if (need.binary)
        print_field(
            a, "",
            str_printf(a, "no lower, as `%s` needs %s", path_base(need.binary->name), need.reason));
}

/* With `all`, no list is cut short. */
static void inspect_print(struct arena *a, const struct contents *contents, bool all) {
    struct gpu_support_list table = gpu_support_table(a, contents);
    struct driver_need driver = gpu_support_lowest_driver(a, contents, &table);
    const struct zip *zip = &contents->wheel.zip;
    puts(paint(a, COLOR_BOLD, path_base(contents->path)));
    if (contents->is_wheel)
        print_field(a, "size",
                    str_printf(a, "%s; unpacked %s in %zu file%s", str_from_size(a, zip->file_size),
                               str_from_size(a, zip->unpacked_size), zip->count,
                               str_plural(zip->count)));
    print_field(
        a, "runs on",
        str_replace(a, runs_on_text(a, contents), "; ", str_printf(a, "\n  %*s", LABEL_WIDTH, "")));
    if (driver.version)
        print_field(a, "", str_printf(a, "(no older one, for %s)", driver.reason));
    for (size_t i = 0; i < contents->variants.count; i++) {
        const struct contents *variant = &contents->variants.items[i];
        print_field(a, str_printf(a, "CUDA %u", variant->cuda_major),
                    runs_on_gpus_text(a, variant));
    }
    print_lowest_tag(a, contents);
    print_binaries(a, contents, all);
    print_gpus(a, &table);
    print_sizes(a, contents, all);
}

/* The contents as JSON. */

enum { FORMAT_VERSION = 1 };

static void set_text(struct arena *a, json_t *object, const char *key, const char *text) {
    json_object_set_new(object, key, json_from_text(a, text));
}

static void set_count(json_t *object, const char *key, uint64_t count) {
    json_object_set_new(object, key, json_integer((json_int_t)count));
}

static void set_targets(struct arena *a, json_t *object, const struct binary_facts *facts) {
    static const char *const keys[] = {[GPU_SASS] = "sass",
                                       [GPU_PTX] = "ptx",
                                       [GPU_LTO] = "lto",
                                       [GPU_HIP] = "hip",
                                       [GPU_UNKNOWN] = "unknown"};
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

static json_t *needs_json(struct arena *a, const struct contents *contents,
                          const struct wheel_binary *binary) {
    static const char *const kinds[] = {
        [PROVIDER_NONE] = "none",     [PROVIDER_SYSTEM] = "system",
        [PROVIDER_PYTHON] = "python", [PROVIDER_DRIVER] = "driver",
        [PROVIDER_TORCH] = "torch",   [PROVIDER_NVIDIA] = "nvidia",
        [PROVIDER_VENDOR] = "vendor", [PROVIDER_REDISTRIBUTABLE] = "system",
        [PROVIDER_DEVELOPER] = "none"};
    json_t *array = json_array();
    for (size_t i = 0; i < binary->facts.needed.count; i++) {
        const char *name = binary->facts.needed.items[i];
        struct library_need need = need_resolve(a, contents, binary, name);
        json_t *object = json_object();
        set_text(a, object, "name", name);
        set_text(a, object, "provider", need.in_wheel ? "wheel" : kinds[need.provider.kind]);
        set_text(a, object, "package", need.in_wheel ? NULL : need.provider.package);
        set_text(a, object, "member", need.in_wheel ? need.in_wheel->name : NULL);
        json_array_append_new(array, object);
    }
    return array;
}

static json_t *binary_json(struct arena *a, const struct contents *contents,
                           const struct wheel_binary *binary) {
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
    json_object_set_new(object, "needed", needs_json(a, contents, binary));
    json_object_set_new(object, "search_path", json_from_list(a, &search_path));
    return object;
}

static json_t *gpus_json(struct arena *a, const struct gpu_support_list *table) {
    json_t *array = json_array();
    for (size_t i = 0; i < table->count; i++) {
        const struct gpu_support *row = &table->items[i];
        struct gpu_model model = gpu_model_of(&row->gpu);
        json_t *object = json_object();
        set_text(a, object, "gpu", gpu_name(a, &row->gpu));
        set_text(a, object, "examples", model.examples);
        set_text(a, object, "runs", gpu_fit_name(row->fit));
        set_text(a, object, "driver", row->fit ? row->verdict.driver.version : NULL);
        json_array_append_new(array, object);
    }
    return array;
}

static json_t *variants_json(struct arena *a, const struct contents *contents) {
    json_t *array = json_array();
    for (size_t i = 0; i < contents->variants.count; i++) {
        const struct contents *variant = &contents->variants.items[i];
        struct gpu_support_list table = gpu_support_table(a, variant);
        json_t *object = json_object();
        set_count(object, "cuda_major", variant->cuda_major);
        set_text(a, object, "runs_on", runs_on_gpus_text(a, variant));
        set_text(a, object, "lowest_driver", gpu_support_lowest_driver(a, variant, &table).version);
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

static json_t *wheel_json(struct arena *a, const struct contents *contents) {
    const struct wheel_name *name = &contents->wheel.name;
    struct strlist tags = wheel_name_tags(a, name);
    json_t *object = json_object();
    set_text(a, object, "name", name->distribution);
    set_text(a, object, "version", name->version);
    json_object_set_new(object, "tags", json_from_list(a, &tags));
    set_count(object, "packed_size", contents->wheel.zip.file_size);
    return object;
}

static json_t *inspect_json(struct arena *a, const struct contents *contents) {
    struct gpu_support_list table = gpu_support_table(a, contents);
    struct platform platform = contents_platform(a, contents);
    const char *lowest_tag = NULL;
    if (platform.format == BINARY_ELF && platform.machine)
        lowest_tag =
            policy_tag(a, policy_needed(a, contents, platform.machine).policy, platform.machine);
    json_t *object = json_object(), *binaries = json_array();
    for (size_t i = 0; i < contents->binaries.count; i++)
        json_array_append_new(binaries, binary_json(a, contents, &contents->binaries.items[i]));
    set_count(object, "format_version", FORMAT_VERSION);
    set_text(a, object, "file", contents->path);
    json_object_set_new(object, "wheel",
                        contents->is_wheel ? wheel_json(a, contents) : json_null());
    set_count(object, "size", contents_unpacked_size(contents));
    set_text(a, object, "lowest_tag", lowest_tag);
    set_text(a, object, "lowest_driver", gpu_support_lowest_driver(a, contents, &table).version);
    set_text(a, object, "runs_on", runs_on_text(a, contents));
    json_object_set_new(object, "binaries", binaries);
    json_object_set_new(object, "gpus", gpus_json(a, &table));
    json_object_set_new(object, "variants", variants_json(a, contents));
    json_object_set_new(object, "size_by_file", shares_json(a, sizes_by_file(a, contents)));
    json_object_set_new(object, "size_by_architecture",
                        shares_json(a, sizes_by_architecture(a, contents)));
    return object;
}

/* The command. */

struct inspect_options {
    bool json, all, resource_usage;
};

static const struct option_spec options[] = {
    {"all", 'a', OPTION_FLAG, offsetof(struct inspect_options, all), NULL,
     "Show every binary and every file in full"},
    {"resource-usage", 0, OPTION_FLAG, offsetof(struct inspect_options, resource_usage), NULL,
     "Show only each kernel's registers, spills and shared memory"},
    {"json", 0, OPTION_FLAG, offsetof(struct inspect_options, json), NULL, "Print JSON"},
    {0},
};

/* A damaged binary fails the command, after all that could be read has been shown. */
static struct error *first_damage(struct arena *a, const struct contents *contents) {
    for (size_t i = 0; i < contents->wheel.zip.count; i++) {
        const struct wheel_member *member = &contents->members[i];
        const char *damage = member->damage ? member->damage : member->binary_damage;
        if (damage)
            return error_hint(a,
                              error_wrap(a, error_new(a, "%s", damage), "cannot read `%s`",
                                         contents->wheel.zip.entries[i].name),
                              "`warpwheel check` lists every fault of a wheel");
    }
    return NULL;
}

static json_t *kernel_json(struct arena *a, const char *binary, const struct kernel *kernel) {
    return json_pack(
        "{s:o, s:o, s:o, s:s, s:I, s:I, s:I, s:I, s:I, s:b}", "binary", json_from_text(a, binary),
        "name", json_from_text(a, symbol_demangle(a, kernel->symbol)), "symbol",
        json_from_text(a, kernel->symbol), "arch", gpu_target_name(a, &kernel->target), "registers",
        (json_int_t)kernel->registers, "spill_stores", (json_int_t)kernel->spill_stores,
        "spill_loads", (json_int_t)kernel->spill_loads, "stack", (json_int_t)kernel->stack,
        "shared", (json_int_t)kernel->shared, "spills_are_exact", kernel->spills == SPILLS_EXACT);
}

static struct error *show_resources(struct arena *a, const char *path, bool as_json) {
    struct resources resources = {0};
    TRY(resources_read(a, path, &resources));
    if (!as_json) {
        fputs(str_printable(a, resources_text(a, &resources)), stdout);
        return NULL;
    }
    json_t *kernels = json_array();
    for (size_t i = 0; i < resources.count; i++)
        for (size_t j = 0; j < resources.items[i].kernels.count; j++)
            json_array_append_new(kernels, kernel_json(a, resources.items[i].binary,
                                                       &resources.items[i].kernels.items[j]));
    output_json(json_pack("{s:o}", "kernels", kernels));
    return NULL;
}

static struct error *run(struct arena *a, struct invocation *call) {
    const struct inspect_options *given = call->options;
    struct contents contents;
    if (given->resource_usage)
        return show_resources(a, call->operands.items[0], given->json);
    TRY(contents_read_path(a, call->operands.items[0], &contents));
    if (given->json)
        output_json(inspect_json(a, &contents));
    else
        inspect_print(a, &contents, given->all);
    struct error *err = first_damage(a, &contents);
    contents_close(&contents);
    return err;
}

const struct command command_inspect = {
    .name = "inspect",
    .operands = "FILE",
    .summary = "Show the GPU code, needs and sizes of a wheel or library",
    .notes = "The JSON has `format_version`, `binaries`, `gpus`, `variants`, `lowest_driver`,\n"
             "`lowest_tag`, `size_by_file` and `size_by_architecture`; or `kernels`.",
    .options = options,
    .options_size = sizeof(struct inspect_options),
    .min_operands = 1,
    .max_operands = 1,
    .run = run,
};
