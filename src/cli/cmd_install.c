/* `install`, which takes the options of `build` and the usual ones of `pip install`. */
#include "cli/command.h"
#include "driver/install/install.h"

struct install_options {
    struct install_request request;
    struct strlist files, editables, constraints, extra_indexes, links, no_binary, only_binary,
        hosts;
    const char *index;
    bool no_index, pre, prefer_binary, require_hashes, no_build_isolation;
};

#define OWN(field) offsetof(struct install_options, field)
#define SETTING_ROW(field, key, letter, type, value_name, help, ...) \
    {key, letter, OPTION_##type, OWN(request.build.field), value_name, help},
#define SWITCH_ROW(field, key, variable, help) \
    SETTING_ROW(field, key, 0, FLAG, NULL, help, variable)

// clang-format off
static const struct option_spec specs[] = {
    {"requirement", 'r', OPTION_LIST, OWN(files), "FILE", "Install what a requirements file lists"},
    {"editable", 'e', OPTION_LIST, OWN(editables), "DIR", "Install a project in place"},
    {"constraint", 'c', OPTION_LIST, OWN(constraints), "FILE", "Keep to the versions in a file"},
    {"upgrade", 'U', OPTION_FLAG, OWN(request.upgrade), NULL, "Upgrade the packages that are named"},
    {"reinstall", 0, OPTION_FLAG, OWN(request.reinstall), NULL, "Install the named packages again"},
    {"force-reinstall", 0, OPTION_FLAG, OWN(request.reinstall), NULL, "The same as `--reinstall`"},
    {"no-deps", 0, OPTION_FLAG, OWN(request.no_dependencies), NULL, "Do not install dependencies"},
    {"pre", 0, OPTION_FLAG, OWN(pre), NULL, "Allow pre-releases"},
    {"no-binary", 0, OPTION_LIST, OWN(no_binary), "NAME", "Build this package even if it has a wheel"},
    {"only-binary", 0, OPTION_LIST, OWN(only_binary), "NAME", "Never build this package"},
    {"prefer-binary", 0, OPTION_FLAG, OWN(prefer_binary), NULL, "With pip, take an older wheel before a newer sdist"},
    {"require-hashes", 0, OPTION_FLAG, OWN(require_hashes), NULL, "Demand a hash for each package"},
    {"index-url", 'i', OPTION_TEXT, OWN(index), "URL", "The package index"},
    {"extra-index-url", 0, OPTION_LIST, OWN(extra_indexes), "URL", "A further index"},
    {"find-links", 'f', OPTION_LIST, OWN(links), "DIR|URL", "A folder or page of wheels and sdists"},
    {"no-index", 0, OPTION_FLAG, OWN(no_index), NULL, "Use only --find-links"},
    {"trusted-host", 0, OPTION_LIST, OWN(hosts), "HOST", "Accept this host without valid HTTPS"},
    {"no-cache-dir", 0, OPTION_FLAG, OWN(request.build.no_cache), NULL, "The same as `--no-cache`"},
    {"no-build-isolation", 0, OPTION_FLAG, OWN(no_build_isolation), NULL,
     "Ignored, as builds always see the environment"},
    {"break-system-packages", 0, OPTION_FLAG, OWN(request.break_system_packages), NULL,
     "Change an externally managed Python"},
    {"python", 0, OPTION_TEXT, OWN(request.build.python), "EXE",
     "The environment (default: the active one)"},
    BUILD_SETTINGS(SETTING_ROW) BUILD_LIMITS(SETTING_ROW) COMPILE_SWITCHES(SWITCH_ROW)
    BUILD_FOLDER(SETTING_ROW)
    {"config-settings", 'C', OPTION_LIST, OWN(request.build.config_settings), "KEY=VALUE",
     "Set a key or an option of the project"},
    {0},
};
// clang-format on

static void add_each(struct arena *a, struct strlist *arguments, const char *option,
                     const struct strlist *values) {
    for (size_t i = 0; i < values->count; i++)
        strlist_addf(a, arguments, "--%s=%s", option, values->items[i]);
}

static struct error *run(struct arena *a, struct invocation *call) {
    const struct install_options *given = call->options;
    struct install_request request = given->request;
    struct strlist *arguments = &request.arguments;
    if (!call->operands.count && !given->files.count && !given->editables.count)
        return error_hint(a, error_usage(a, "there is nothing to install"),
                          "name a package, a folder such as `.`, or a file with `-r`");
    add_each(a, arguments, "requirement", &given->files);
    add_each(a, arguments, "editable", &given->editables);
    add_each(a, arguments, "constraint", &given->constraints);
    add_each(a, arguments, "extra-index-url", &given->extra_indexes);
    add_each(a, arguments, "find-links", &given->links);
    add_each(a, arguments, "no-binary", &given->no_binary);
    add_each(a, arguments, "only-binary", &given->only_binary);
    add_each(a, arguments, "trusted-host", &given->hosts);
    if (given->prefer_binary)
        strlist_add(a, arguments, "--prefer-binary");
    if (given->require_hashes)
        strlist_add(a, arguments, "--require-hashes");
    if (given->index)
        strlist_addf(a, arguments, "--index-url=%s", given->index);
    if (given->no_index)
        strlist_add(a, arguments, "--no-index");
    if (given->pre)
        strlist_add(a, arguments, "--pre");
    strlist_add(a, arguments, "--");
    strlist_extend(a, arguments, &call->operands);
    return install_run(a, &request);
}

const struct command command_install = {
    .name = "install",
    .operands = "[SPEC...]",
    .summary = "Install packages into an environment, and build those that have no wheel",
    .options = specs,
    .options_size = sizeof(struct install_options),
    .max_operands = ANY_NUMBER,
    .run = run,
};
