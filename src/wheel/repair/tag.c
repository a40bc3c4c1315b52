#include "base/report.h"
#include "wheel/policy.h"
#include "wheel/repair/job.h"

#include <string.h>

static struct policy_need lowest_policy(struct arena *a, const struct repair_job *job) {
    struct policy_need floor = {policy_lowest(job->machine)};
    for (size_t i = 0; i < job->binaries.count; i++) {
        const struct linked *binary = job->binaries.items[i];
        if (policy_raise(a, binary->facts, &binary->from_system, &floor))
            floor.reason = str_printf(a, "`%s` needs %s", binary->member, floor.reason);
    }
    return floor;
}

static bool links_musl(const struct repair_job *job) {
    for (size_t i = 0; i < job->binaries.count; i++)
        if (binary_c_library(job->binaries.items[i]->facts) == C_LIBRARY_MUSL)
            return true;
    return false;
}

static struct error *check_requested(struct arena *a, const struct repair_job *job,
                                     const struct policy_need *floor, const char **tag) {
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
    if (policy != POLICY_NONE && links_musl(job))
        return error_new(a, "it cannot be `%s`: its binaries link musl, not glibc", wanted);
    if (!policy_is_above(floor->policy, policy))
        return NULL;
    struct error *err = error_new(a, "it cannot be `%s`: %s", wanted,
                                  floor->reason ? floor->reason : "there is no such policy");
    if (floor->is_for_processor)
        return error_hint(a, err, "%s", PORTABLE_PROCESSOR_FIX);
    return error_hint(a, err,
                      "its lowest tag is `%s`; for a lower one, compile all of it with `warpwheel "
                      "build --manylinux`, or on an older system",
                      policy_tag(a, floor->policy, arch));
}

struct error *repair_choose_tag(struct arena *a, struct repair_job *job) {
    struct repair_result *result = job->result;
    result->platform = job->edit.name.platform;
    if (job->options->platform && !strstr(result->platform, "linux") && !job->machine)
        return error_usage(a, "`--plat` is for Linux wheels, not `%s` ones", result->platform);
    bool is_musl = str_starts(result->platform, "musllinux") || links_musl(job);
    if (!job->options->platform && (!job->machine || is_musl))
        return NULL;

    struct policy_need floor = lowest_policy(a, job);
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
