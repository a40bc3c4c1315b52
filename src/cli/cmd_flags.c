#include "base/os/system.h"
#include "cli/command.h"
#include "cli/flags_view.h"
#include "toolchain/target.h"
#include "toolchain/torch.h"

struct flags_options {
    const char *format, *python, *cuda, *arch;
    bool offline, json;
};

static const struct option_spec options[] = {
    {"format", 0, OPTION_TEXT, offsetof(struct flags_options, format), "FORMAT",
     "shell (the default), json, cmake or cargo"},
    {"python", 0, OPTION_TEXT, offsetof(struct flags_options, python), "EXE",
     "The interpreter whose packages are used"},
    {"cuda", 0, OPTION_TEXT, offsetof(struct flags_options, cuda), "VERSION|ROOT",
     "The CUDA toolkit; a missing version is fetched"},
    {"arch", 0, OPTION_TEXT, offsetof(struct flags_options, arch), "LIST",
     "GPU architectures, such as 8.0;9.0+PTX"},
    {"offline", 0, OPTION_FLAG, offsetof(struct flags_options, offline), NULL, "Fetch nothing"},
    {"json", 0, OPTION_FLAG, offsetof(struct flags_options, json), NULL,
     "The same as --format json"},
    {0},
};

static struct error *describe_language(struct arena *a, struct flags_answer *answer, size_t row) {
    enum language language = flags_languages[row].language;
    const struct usage *usage = &answer->usage;
    if ((language == LANGUAGE_CUDA && !usage->cuda) || (language == LANGUAGE_HIP && !usage->rocm))
        return NULL;
    struct strlist command = {0}, *flags = &answer->flags[row];
    TRY(toolchain_command(&answer->sdk, language, &command));
    answer->compilers[row] = command.items[0];
    strlist_add_array(a, flags, command.items + 1);
    if (language != LANGUAGE_C && usage->cxx_standard)
        strlist_add(a, flags,
                    usage_standard_flag(a, language, str_printf(a, "c++%u", usage->cxx_standard)));
    usage_compile_args(a, usage, language, flags);
    return NULL;
}

static struct error *discover(struct arena *a, const struct strlist *uses,
                              struct flags_answer *answer) {
    struct sdk *sdk = &answer->sdk;
    for (size_t i = 0; i < uses->count; i++)
        if (str_starts(uses->items[i], "step:"))
            return error_usage(a, "`%s` exists only inside a project's build", uses->items[i]);
    static const struct libtorch_search search = {.prefers_python = true};
    sdk->libtorch_search = &search;
    TRY(target_resolve(sdk, uses, false));
    return usage_resolve(sdk, uses, &answer->usage);
}

/* Cargo has its own spelling for all of this, and compiles nothing. */
static struct error *describe_commands(struct arena *a, struct flags_answer *answer) {
    for (size_t i = 0; i < FLAGS_LANGUAGE_COUNT; i++)
        TRY(describe_language(a, answer, i));
    /* Nothing refers to libtorch itself, yet it is what loads the GPU kernels. */
    if (answer->usage.torch && str_eq(os_name(), "linux"))
        strlist_add(a, &answer->usage.link_flags,
                    "-Wl,--push-state,--no-as-needed,-ltorch,--pop-state");
    usage_link_args(a, &answer->usage, &answer->link);
    const struct strlist *dirs = &answer->usage.local_runtime_dirs;
    for (size_t i = 0; !os_is_windows() && i < dirs->count; i++)
        STRLIST_ADD(a, &answer->link, "-Xlinker", "-rpath", "-Xlinker", dirs->items[i]);
    return NULL;
}

static struct error *run(struct arena *a, struct invocation *call) {
    const struct flags_options *given = call->options;
    const char *name = given->json ? "json" : given->format ? given->format : "shell";
    const struct flags_format *format = NULL;
    TRY(flags_format_named(a, name, &format));
    struct flags_answer answer = {.sdk = {.arena = a,
                                          .asked.python = given->python,
                                          .without_python = true,
                                          .asked.cuda = given->cuda,
                                          .asked.arch = given->arch,
                                          .offline = given->offline}};
    TRY(discover(a, &call->operands, &answer));
    if (format->needs_commands)
        TRY(describe_commands(a, &answer));
    return format->print(a, &answer);
}

const struct command command_flags = {
    .name = "flags",
    .operands = "USE...",
    .summary = "Print the compile and link flags for torch, cuda and the like",
    .options = options,
    .options_size = sizeof(struct flags_options),
    .min_operands = 1,
    .max_operands = ANY_NUMBER,
    .run = run,
};
