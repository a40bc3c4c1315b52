#include "base/path.h"
#include "base/report.h"
#include "wheel/policy.h"
#include "wheel/repair/job.h"

#include <string.h>

struct floor {
    unsigned policy;
    const char *reason; /* NULL while it is the lowest policy */
};

static bool is_above(unsigned policy, unsigned other) {
    return other != POLICY_NONE && (policy == POLICY_NONE || policy > other);
}

static const char *version_reason(struct arena *a, const struct linked *binary,
                                  const struct version_need *need) {
    const struct symbol_list *imports = &binary->facts->imports;
    for (size_t i = 0; i < imports->count; i++)
        if (str_eq(imports->items[i].version, need->name))
            return str_printf(a, "`%s` needs `%s@%s`", binary->member,
                              symbol_demangle(a, imports->items[i].name), need->name);
    return str_printf(a, "`%s` needs `%s` of `%s`", binary->member, need->name, need->library);
}

static void raise_for_name(struct arena *a, struct floor *floor, const struct linked *binary,
                           const char *name, unsigned policy) {
    if (is_above(policy, floor->policy))
        *floor = (struct floor){policy, str_printf(a, "`%s` needs `%s`", binary->member, name)};
}

static void raise_for(struct arena *a, struct floor *floor, const struct linked *binary) {
    const struct binary_facts *facts = binary->facts;
    for (size_t i = 0; i < facts->version_needs.count; i++) {
        const struct version_need *need = &facts->version_needs.items[i];
        unsigned policy = policy_for_version(facts->machine, need->name);
        if (!need->weak && strlist_has(&binary->from_system, need->library) &&
            is_above(policy, floor->policy))
            *floor = (struct floor){policy, version_reason(a, binary, need)};
    }
    for (size_t i = 0; i < binary->from_system.count; i++) {
        const char *library = binary->from_system.items[i];
        raise_for_name(a, floor, binary, library, policy_for_library(path_base(library)));
    }
    for (size_t i = 0; i < facts->imports.count; i++) {
        const struct symbol *symbol = &facts->imports.items[i];
        if (!symbol->weak)
            raise_for_name(a, floor, binary, symbol->name, policy_for_symbol(symbol->name));
    }
    if (facts->x86_level > 1)
        raise_for_name(a, floor, binary, str_printf(a, "x86-64-v%u", facts->x86_level),
                       POLICY_NONE);
}

static struct error *check_requested(struct arena *a, const struct repair_job *job,
                                     const struct floor *floor, const char **tag) {
    const char *wanted = job->options->platform, *arch;
    unsigned policy;
    if (!policy_parse_tag(wanted, &policy, &arch) || strchr(wanted, '.'))
        return error_hint(a, error_usage(a, "`%s` is not a Linux platform tag", wanted),
                          "write it like `manylinux_2_28_x86_64`");
    *tag = policy_tag(a, policy, arch);
    if (!job->machine)
        return NULL;
    if (!str_eq(arch, job->machine))
        return error_new(a, "it cannot be `%s`: its binaries are for %s", wanted, job->machine);
    if (!is_above(floor->policy, policy))
        return NULL;
    struct error *err = error_new(a, "it cannot be `%s`: %s", wanted,
                                  floor->reason ? floor->reason : "there is no such policy");
    return error_hint(a, err, "its lowest tag is `%s`; for a lower one, build on an older system",
                      policy_tag(a, floor->policy, arch));
}

static bool uses_musl(const struct repair_job *job) {
    for (size_t i = 0; i < job->binaries.count; i++) {
        const struct strlist *needed = &job->binaries.items[i]->facts->needed;
        for (size_t j = 0; j < needed->count; j++)
            if (strstr(needed->items[j], "musl-"))
                return true;
    }
    return str_starts(job->edit.name.platform, "musllinux");
}

struct error *repair_choose_tag(struct arena *a, struct repair_job *job) {
    struct repair_result *result = job->result;
    result->platform = job->edit.name.platform;
    if (job->options->platform && !strstr(result->platform, "linux") && !job->machine)
        return error_usage(a, "`--plat` is for Linux wheels, not `%s` ones", result->platform);
    if (!job->options->platform && (!job->machine || uses_musl(job)))
        return NULL;

    struct floor floor = {policy_lowest(job->machine)};
    for (size_t i = 0; i < job->binaries.count; i++)
        raise_for(a, &floor, job->binaries.items[i]);
    if (job->options->platform) {
        TRY(check_requested(a, job, &floor, &result->platform));
    } else {
        result->platform = policy_tag(a, floor.policy, job->machine);
        result->platform_reason = floor.reason;
    }
    if (str_eq(job->edit.name.platform, "any"))
        headers_set(a, &job->edit.info, "Root-Is-Purelib", "false");
    job->edit.name.platform = result->platform;

    if (!result->platform_reason)
        report_status("Tagged", "%s", result->platform);
    else if (floor.policy == POLICY_NONE)
        report_warning("no manylinux tag fits, so it is `%s`: %s", result->platform, floor.reason);
    else
        report_status("Tagged", "%s, and no lower because %s", result->platform, floor.reason);
    return NULL;
}
