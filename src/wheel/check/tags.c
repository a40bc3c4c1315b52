/* Whether the file name's tags agree with WHEEL and with the binaries' platform. */
#include "base/path.h"
#include "wheel/check/checker.h"
#include "wheel/policy.h"

static const char *sorted_tags(struct arena *a, const struct strlist *tags) {
    struct strlist expanded = {0};
    for (size_t i = 0; i < tags->count; i++) {
        struct strlist parts = str_split(a, tags->items[i], "-"), each = {0};
        if (parts.count == 3) /* some tools leave the dotted sets unexpanded */
            each = wheel_name_tags(a, &(struct wheel_name){.python = parts.items[0],
                                                           .abi = parts.items[1],
                                                           .platform = parts.items[2]});
        else
            strlist_add(a, &each, tags->items[i]);
        for (size_t k = 0; k < each.count; k++)
            strlist_add_unique(a, &expanded, each.items[k]);
    }
    strlist_sort(&expanded);
    return expanded.count ? quote_some(a, &expanded, expanded.count) : "no tag";
}

static void check_wheel_file(struct checker *c) {
    static const char retag[] = "`warpwheel retag` changes the file name and WHEEL together";
    const struct wheel *wheel = c->wheel;
    const char *path = path_join(c->a, wheel->dist_info, "WHEEL");
    const char *version = wheel->info.wheel_version;
    if (!version || !str_starts(version, "1."))
        found(c, CODE_WHEEL_VERSION, path, "build the wheel again",
              "its `Wheel-Version` is `%s`, and installers take only 1.x", version ? version : "");
    struct strlist tags = wheel_name_tags(c->a, &wheel->name);
    const char *named = sorted_tags(c->a, &tags), *listed = sorted_tags(c->a, &wheel->info.tags);
    if (!str_eq(named, listed))
        found(c, CODE_TAG_MISMATCH, path, retag, "it lists %s, but the file name says %s", listed,
              named);
    if (!str_eq(wheel->info.build, wheel->name.build))
        found(
            c, CODE_TAG_MISMATCH, path, retag, "its build tag is `%s`, but the file name's is `%s`",
            wheel->info.build ? wheel->info.build : "", wheel->name.build ? wheel->name.build : "");
}

static const char *platform_text(struct arena *a, const struct binary_facts *facts) {
    if (facts->format == BINARY_MACH_O)
        return "macOS";
    return str_printf(a, "%s %s", facts->machine ? facts->machine : "another",
                      facts->format == BINARY_PE ? "Windows" : "Linux");
}

/* Binaries for other platforms are fine as data, so long as some are for this one. */
static void check_platform(struct checker *c, const char *tag) {
    struct platform platform = platform_of_tag(tag);
    bool is_any = str_eq(tag, "any");
    const struct surveyed_binary *stranger = NULL;
    bool has_own = false, has_own_module = false;
    for (size_t i = 0; i < c->survey.binaries.count; i++) {
        const struct surveyed_binary *binary = &c->survey.binaries.items[i];
        const struct binary_facts *facts = &binary->facts;
        bool is_module = facts->python_modules.count > 0;
        if (!binary_is_loadable(facts) && facts->format != BINARY_MACH_O)
            continue;
        if (facts->format == platform.format && str_eq(facts->machine, platform.machine)) {
            has_own = true;
            has_own_module |= is_module;
        } else if (is_module || (!stranger && facts->role == BINARY_LIBRARY)) {
            stranger = binary;
        }
    }
    if (!stranger || (!is_any && platform.format == BINARY_NONE))
        return;
    if (stranger->facts.python_modules.count ? !has_own_module : !has_own)
        found(c, CODE_TAG_PLATFORM, stranger->name,
              "build it for that platform, or correct the tag with `warpwheel retag`",
              "it is for %s, but the wheel is tagged `%s`", platform_text(c->a, &stranger->facts),
              tag);
}

/* As with platforms, binaries for the other C library are fine beside some for the tag's. */
static void check_c_library(struct checker *c, const char *tag) {
    struct platform platform = platform_of_tag(tag);
    bool is_musl = str_starts(tag, "musllinux_");
    if (!is_musl && !platform.policy)
        return;
    const struct surveyed_binary *stranger = NULL;
    for (size_t i = 0; i < c->survey.binaries.count; i++) {
        const struct surveyed_binary *binary = &c->survey.binaries.items[i];
        enum c_library library = binary_c_library(&binary->facts);
        if (library == C_LIBRARY_NONE || !binary_is_for(&binary->facts, &platform))
            continue;
        if (is_musl == (library == C_LIBRARY_MUSL))
            return;
        stranger = binary;
    }
    if (stranger)
        found(c, CODE_TAG_PLATFORM, stranger->name,
              "build it for that platform, or correct the tag with `warpwheel retag`",
              "it links %s, but the wheel is tagged `%s`", is_musl ? "glibc" : "musl", tag);
}

static void check_policy(struct checker *c) {
    if (!c->platform.policy)
        return;
    struct policy_need need = policy_needed(c->a, &c->survey, c->platform.machine);
    if (!need.binary || (need.policy != POLICY_NONE && need.policy <= c->platform.policy))
        return;
    found(c, CODE_TAG_TOO_LOW, need.binary->name,
          need.is_for_processor
              ? PORTABLE_PROCESSOR_FIX
              : "build on an older system, or let `warpwheel repair` give the honest tag",
          "it needs %s, which `manylinux_2_%u` does not promise; the lowest honest tag is `%s`",
          need.reason, c->platform.policy, policy_tag(c->a, need.policy, c->platform.machine));
}

void check_tags(struct checker *c) {
    if (c->wheel->info_text)
        check_wheel_file(c);
    struct strlist tags = str_split(c->a, c->wheel->name.platform, ".");
    size_t before = c->result->findings.count;
    for (size_t i = 0; i < tags.count && before == c->result->findings.count; i++) {
        check_platform(c, tags.items[i]);
        check_c_library(c, tags.items[i]);
    }
    check_policy(c);
}
