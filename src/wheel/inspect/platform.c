#include "wheel/inspect/platform.h"

#include "wheel/policy.h"

#include <string.h>

struct platform platform_of_tag(const char *tag) {
    static const struct {
        const char *tag, *machine;
    } windows[] = {{"win_amd64", "x86_64"}, {"win_arm64", "aarch64"}, {"win32", "i686"}};
    struct platform platform = {BINARY_ELF};
    if (policy_parse_tag(tag, &platform.policy, &platform.machine))
        return platform;
    const char *rest = str_after(tag, "musllinux_");
    if (rest)
        return (struct platform){BINARY_ELF, rest + strspn(rest, "0123456789_"), POLICY_NONE};
    for (size_t i = 0; i < ARRAY_LEN(windows); i++)
        if (str_eq(tag, windows[i].tag))
            return (struct platform){BINARY_PE, windows[i].machine, POLICY_NONE};
    return (struct platform){str_starts(tag, "macosx_") ? BINARY_MACH_O : BINARY_NONE};
}

struct platform survey_platform(struct arena *a, const struct survey *survey) {
    if (!survey->is_wheel) {
        const struct binary_facts *facts = &survey->binaries.items[0].facts;
        return (struct platform){facts->format, facts->machine, POLICY_NONE};
    }
    struct strlist tags = str_split(a, survey->wheel.name.platform, ".");
    struct platform lowest = {BINARY_NONE};
    for (size_t i = 0; i < tags.count; i++) {
        struct platform platform = platform_of_tag(tags.items[i]);
        if (!i || (platform.policy && (!lowest.policy || platform.policy < lowest.policy)))
            lowest = platform;
    }
    return lowest;
}

bool binary_is_for(const struct binary_facts *facts, const struct platform *platform) {
    if (!binary_is_loadable(facts))
        return false;
    return platform->format == BINARY_NONE ||
           (facts->format == platform->format && str_eq(facts->machine, platform->machine));
}
