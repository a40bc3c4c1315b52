#include "base/path.h"
#include "base/report.h"
#include "cli/command.h"
#include "cli/output.h"
#include "wheel/index/index.h"

#include <stdio.h>

struct index_arguments {
    struct index_options index;
    bool json;
};

#define FIELD(name) offsetof(struct index_arguments, name)

static const struct option_spec options[] = {
    {"out-dir", 'o', OPTION_TEXT, FIELD(index.site), "DIR",
     "The site to make or add to (default: site)"},
    {"base-url", 0, OPTION_TEXT, FIELD(index.base_url), "URL",
     "Where the site will be served, for the install commands"},
    {"title", 0, OPTION_TEXT, FIELD(index.title), "TEXT", "The front page's heading"},
    {"replace", 0, OPTION_FLAG, FIELD(index.replace), NULL,
     "Let a changed wheel replace the published one"},
    {"json", 0, OPTION_FLAG, FIELD(json), NULL, "Print JSON"},
    {0},
};

static const char *subindex_address(struct arena *a, const char *site,
                                    const struct index_result *result,
                                    const struct subindex *subindex) {
    const char *base = result->catalog.base_url;
    return str_printf(a, "%s/",
                      base ? str_printf(a, "%s%s", base, subindex->name)
                           : path_join(a, site, subindex->name));
}

static json_t *result_json(struct arena *a, const char *site, const struct index_result *result) {
    json_t *indexes = json_array();
    for (size_t i = 0; i < result->subindexes.count; i++) {
        const struct subindex *subindex = &result->subindexes.items[i];
        struct strlist files = {0};
        for (size_t j = 0; j < subindex->wheels.count; j++)
            strlist_add(a, &files, subindex->wheels.items[j]->file);
        json_array_append_new(
            indexes, json_pack("{ss ss ss? ss? so}", "name", subindex->name, "url",
                               str_printable(a, subindex_address(a, site, result, subindex)),
                               "platform", subindex->platform, "torch", subindex->torch, "wheels",
                               json_from_list(a, &files)));
    }
    return json_pack("{so so so so}", "added", json_from_list(a, &result->added), "replaced",
                     json_from_list(a, &result->replaced), "unchanged",
                     json_from_list(a, &result->unchanged), "indexes", indexes);
}

static struct error *run(struct arena *a, struct invocation *call) {
    const struct index_arguments *given = call->options;
    struct index_options index = given->index;
    struct index_result result;
    index.inputs = call->operands;
    index.site = index.site ? index.site : "site";
    TRY(index_update(a, &index, &result));
    for (size_t i = 0; i < result.replaced.count; i++)
        report_status("Replaced", "%s", result.replaced.items[i]);
    report_status("Indexed", "%zu wheel%s in `%s`, %zu of them new", result.catalog.wheels.count,
                  str_plural(result.catalog.wheels.count), index.site,
                  result.added.count + result.replaced.count);
    if (given->json)
        output_json(result_json(a, index.site, &result));
    for (size_t i = 0; !given->json && i < result.subindexes.count; i++)
        puts(str_printable(a,
                           subindex_address(a, index.site, &result, &result.subindexes.items[i])));
    return NULL;
}

const struct command command_index = {
    .name = "index",
    .operands = "[DIR|WHEEL]...",
    .summary = "Add wheels to a static package index",
    .notes = "The JSON has `added`, `replaced`, `unchanged` and `indexes`.",
    .options = options,
    .options_size = sizeof(struct index_arguments),
    .max_operands = ANY_NUMBER,
    .run = run,
};
