#include "base/dirs.h"
#include "base/report.h"
#include "cli/command.h"
#include "cli/output.h"
#include "compile/store.h"
#include "sdk/probe.h"

#include <inttypes.h>
#include <stdio.h>

struct cache_options {
    const char *size;
    bool json;
};

static json_t *usage_json(const struct store_usage *usage) {
    return json_pack("{sIsI}", "entries", (json_int_t)usage->entries, "bytes",
                     (json_int_t)usage->bytes);
}

static const char *usage_text(struct arena *a, const struct store_usage *usage) {
    return str_printf(a, "%" PRIu64 " %s (%s)", usage->entries,
                      usage->entries == 1 ? "entry" : "entries", str_from_size(a, usage->bytes));
}

static struct error *show_info(struct arena *a, const struct cache_options *options) {
    uint64_t cap;
    struct store_usage usage;
    TRY(store_size_cap(a, &cap));
    TRY(store_measure(a, &usage));
    const char *dir = str_printable(a, dirs_cache(a));
    if (options->json) {
        json_t *info = usage_json(&usage);
        json_object_set_new(info, "cap", json_integer((json_int_t)cap));
        json_object_set_new(info, "dir", json_string(dir));
        output_json(info);
    } else {
        printf("Folder:  %s\nEntries: %" PRIu64 "\nSize:    %s of %s\n", dir, usage.entries,
               str_from_size(a, usage.bytes), str_from_size(a, cap));
    }
    return NULL;
}

static struct error *shrink_to(struct arena *a, const struct cache_options *options,
                               uint64_t keep_bytes) {
    struct store_usage removed, kept;
    TRY(store_prune(a, keep_bytes, &removed, &kept));
    probes_prune(a, keep_bytes == 0);
    if (options->json)
        output_json(
            json_pack("{soso}", "removed", usage_json(&removed), "kept", usage_json(&kept)));
    else
        report_status("Removed", "%s, leaving %s", usage_text(a, &removed), usage_text(a, &kept));
    return NULL;
}

static struct error *prune(struct arena *a, const struct cache_options *options) {
    uint64_t keep_bytes;
    if (!options->size)
        TRY(store_size_cap(a, &keep_bytes));
    else if (!str_to_size(options->size, &keep_bytes))
        return error_hint(a, error_usage(a, "`--size` is `%s`, not a size", options->size),
                          "write it like `500M` or `20G`");
    return shrink_to(a, options, keep_bytes);
}

static struct error *clear(struct arena *a, const struct cache_options *options) {
    return shrink_to(a, options, 0);
}

static const struct action {
    const char *name;
    bool takes_size;
    struct error *(*run)(struct arena *a, const struct cache_options *options);
} actions[] = {
    {"info", false, show_info},
    {"prune", true, prune},
    {"clear", false, clear},
};

static struct error *run_cache(struct arena *a, struct invocation *call) {
    const struct cache_options *options = call->options;
    const char *name = call->operands.items[0];
    for (size_t i = 0; i < ARRAY_LEN(actions); i++) {
        if (!str_eq(name, actions[i].name))
            continue;
        if (options->size && !actions[i].takes_size)
            return error_usage(a, "`--size` is for `cache prune`, not `cache %s`", name);
        return actions[i].run(a, options);
    }
    return error_hint(a, error_usage(a, "`cache` has no action `%s`", name),
                      "use `info`, `prune` or `clear`");
}

static const struct option_spec option_specs[] = {
    {"size", 0, OPTION_TEXT, offsetof(struct cache_options, size), "SIZE",
     "What `prune` may leave (default: " STORE_SIZE_VARIABLE ")"},
    {"json", 0, OPTION_FLAG, offsetof(struct cache_options, json), NULL, "Print JSON"},
    {0},
};

const struct command command_cache = {
    .name = "cache",
    .operands = "info|prune|clear",
    .summary = "Show, shrink or empty the object cache",
    .options = option_specs,
    .options_size = sizeof(struct cache_options),
    .min_operands = 1,
    .max_operands = 1,
    .run = run_cache,
};
