#include "base/report.h"
#include "cli/command.h"
#include "cli/output.h"
#include "toolchain/store/store.h"

#include <stdio.h>

struct toolkit_options {
    const char *from, *mirror, *platform;
    struct strlist components;
    bool offline, json;
};

static const struct option_spec options[] = {
    {"from", 0, OPTION_TEXT, offsetof(struct toolkit_options, from), "SOURCE",
     "nvidia, conda-forge, pypi or pytorch (default: the first that has it)"},
    {"mirror", 0, OPTION_TEXT, offsetof(struct toolkit_options, mirror), "URL",
     "A mirror of the source that --from names"},
    {"components", 0, OPTION_LIST, offsetof(struct toolkit_options, components), "LIST",
     "More parts of CUDA, such as cublas,nvrtc; `torch` is the headers that torch needs"},
    {"platform", 0, OPTION_TEXT, offsetof(struct toolkit_options, platform), "NAME",
     "linux-x86_64, linux-sbsa, windows-x86_64, macos-arm64 or macos-x86_64; by default this "
     "machine's"},
    {"offline", 0, OPTION_FLAG, offsetof(struct toolkit_options, offline), NULL,
     "Fail instead of downloading"},
    {"json", 0, OPTION_FLAG, offsetof(struct toolkit_options, json), NULL, "Print JSON"},
    {0},
};

static json_t *toolkit_json(const struct toolkit *toolkit) {
    json_t *components = json_array();
    for (size_t i = 0; i < toolkit->components.count; i++)
        json_array_append_new(components, json_string(toolkit->components.items[i]));
    return json_pack("{ss ss ss? ss ss so? so}", "name", toolkit->name, "version", toolkit->version,
                     "variant", toolkit->variant, "platform", toolkit->platform, "source",
                     toolkit->source, "root", json_string(toolkit->root), "components", components);
}

static void print_root(const struct toolkit *toolkit, bool json) {
    if (json)
        output_json(toolkit_json(toolkit));
    else
        puts(toolkit->root);
}

static struct error *matching(struct arena *a, const char *text, struct toolkit_request request,
                              struct toolkit_list *out) {
    TRY(toolkit_request_check(a, &request));
    struct toolkit_list all = toolkits_everywhere(a);
    for (size_t i = 0; i < all.count; i++)
        if (toolkit_matches(&all.items[i], &request))
            *VEC_ADD(a, out) = all.items[i];
    if (out->count)
        return NULL;
    return error_hint(a, error_new(a, "`%s` is not installed", text),
                      "`warpwheel toolkit list` shows what is, and `warpwheel toolkit install` "
                      "adds to it");
}

static struct error *install(struct arena *a, const char *text,
                             const struct toolkit_request *request, bool json) {
    (void)text;
    const struct toolkit *found = toolkit_find(a, request);
    if (found)
        report_status("Found", "%s from %s, which is already installed", found->name,
                      found->source);
    struct toolkit toolkit;
    TRY(toolkit_ensure(a, request, &toolkit));
    print_root(&toolkit, json);
    return NULL;
}

static struct error *path(struct arena *a, const char *text, const struct toolkit_request *request,
                          bool json) {
    struct toolkit_list list = {0};
    TRY(matching(a, text, *request, &list));
    const struct toolkit *found = toolkit_find(a, request);
    if (!found)
        return error_new(a, "%s lacks some of those components", list.items[0].name);
    print_root(found, json);
    return NULL;
}

static struct error *remove_one(struct arena *a, const char *text,
                                const struct toolkit_request *request, bool json) {
    struct toolkit_list list = {0}, exact = {0};
    TRY(matching(a, text, *request, &list));
    struct strlist choices = {0};
    for (size_t i = 0; i < list.count; i++) {
        if (str_eq(list.items[i].name, text))
            *VEC_ADD(a, &exact) = list.items[i];
        strlist_addf(a, &choices, "`%s --from %s`", list.items[i].name, list.items[i].source);
    }
    if (list.count > 1 && exact.count != 1)
        return error_hint(a, error_usage(a, "`%s` names %zu toolkits", text, list.count),
                          "choose among %s", strlist_join(a, &choices, ", "));
    const struct toolkit *toolkit = exact.count ? exact.items : list.items;
    TRY(toolkit_remove(a, toolkit));
    report_status("Removed", "%s", toolkit->name);
    if (json)
        output_json(toolkit_json(toolkit));
    return NULL;
}

static void list_all(struct arena *a, bool json) {
    struct toolkit_list all = toolkits_everywhere(a);
    if (json) {
        json_t *array = json_array();
        for (size_t i = 0; i < all.count; i++)
            json_array_append_new(array, toolkit_json(&all.items[i]));
        output_json(array);
        return;
    }
    if (!all.count)
        report_note("no toolkits are installed; try `warpwheel toolkit install cuda@13`");
    for (size_t i = 0; i < all.count; i++) {
        const struct toolkit *toolkit = &all.items[i];
        puts(str_printable(a, str_printf(a, "%-22s %-14s %-11s %s", toolkit->name,
                                         toolkit->platform, toolkit->source, toolkit->root)));
    }
}

static const struct action {
    const char *name;
    struct error *(*run)(struct arena *a, const char *text, const struct toolkit_request *request,
                         bool json);
} actions[] = {{"install", install}, {"path", path}, {"remove", remove_one}};

static struct error *run_action(struct arena *a, const struct action *action,
                                const struct invocation *call) {
    const struct toolkit_options *given = call->options;
    if (call->operands.count < 2)
        return error_usage(a, "name a toolkit, as in `warpwheel toolkit %s cuda@12.9`",
                           action->name);
    if (given->mirror && !given->from)
        return error_usage(a, "`--mirror` needs `--from`, to say which source it mirrors");
    for (size_t i = 1; i < call->operands.count; i++) {
        struct toolkit_request request = {.components = given->components,
                                          .platform = given->platform,
                                          .source = given->from,
                                          .mirror = given->mirror,
                                          .offline = given->offline};
        TRY(toolkit_parse(a, call->operands.items[i], &request));
        TRY(action->run(a, call->operands.items[i], &request, given->json));
    }
    return NULL;
}

static struct error *run(struct arena *a, struct invocation *call) {
    const char *name = call->operands.items[0];
    if (str_eq(name, "list")) {
        if (call->operands.count > 1)
            return error_usage(a, "`toolkit list` takes no names");
        list_all(a, ((const struct toolkit_options *)call->options)->json);
        return NULL;
    }
    for (size_t i = 0; i < ARRAY_LEN(actions); i++)
        if (str_eq(name, actions[i].name))
            return run_action(a, &actions[i], call);
    return error_hint(a, error_usage(a, "unknown action `%s`", name),
                      "the actions are `install`, `list`, `path` and `remove`");
}

const struct command command_toolkit = {
    .name = "toolkit",
    .operands = "install|list|path|remove [cuda@12.9 | libtorch@2.11+cpu | manylinux@2.28]...",
    .summary = "Fetch and manage CUDA toolkits, libtorch and manylinux compilers",
    .options = options,
    .options_size = sizeof(struct toolkit_options),
    .min_operands = 1,
    .max_operands = ANY_NUMBER,
    .run = run,
};
