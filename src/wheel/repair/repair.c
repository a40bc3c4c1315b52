/* The steps of a repair in their order, with the first of them and the choice of the tag. */
#include "base/path.h"
#include "base/report.h"
#include "wheel/patterns.h"
#include "wheel/policy.h"
#include "wheel/repair/internal.h"

#include <ctype.h>
#include <string.h>

/* A wheel may carry a broken binary as test data, but not as a library. */
static struct error *judge_damage(struct arena *a, const char *name,
                                  const struct surveyed_member *member) {
    if (member->damage)
        return error_new(a, "cannot read `%s`: %s", name, member->damage);
    if (member->binary_damage && strstr(path_base(name), ".so"))
        return error_new(a, "cannot read `%s`: %s", name, member->binary_damage);
    if (member->binary_damage)
        report_warning("`%s` is left as it is: %s", name, member->binary_damage);
    return NULL;
}

/* The member that a symbolic link leads to, or NULL. */
static const struct zip_entry *link_target(struct arena *a, const struct zip *zip,
                                           const struct zip_entry *entry) {
    enum { MAX_HOPS = 16, MAX_TARGET = 4096 };
    for (int hop = 0; hop < MAX_HOPS && entry && entry->is_link; hop++) {
        char *target = NULL;
        if (entry->size > MAX_TARGET || zip_read(a, zip, entry, &target, NULL))
            return NULL;
        entry = zip_find(zip, path_normalize(a, path_join(a, path_dir(a, entry->name), target)));
    }
    return entry && !entry->is_link ? entry : NULL;
}

/* Installers turn a link into a file that holds the target's name. Make it a copy instead. */
static void follow_links(struct arena *a, struct repair_job *job) {
    const struct zip *zip = &job->edit.wheel.zip;
    for (size_t i = 0; i < zip->count; i++) {
        if (!zip->entries[i].is_link)
            continue;
        const struct zip_entry *target = link_target(a, zip, &zip->entries[i]);
        if (!target) {
            report_warning("`%s` is a link to no file of the wheel", zip->entries[i].name);
            continue;
        }
        job->edit.members[i] = job->edit.members[target - zip->entries];
        job->facts[i] = job->facts[target - zip->entries];
    }
}

static bool is_linked_elf(const struct binary_facts *facts) {
    return facts && facts->format == BINARY_ELF && facts->role != BINARY_OBJECT && facts->machine;
}

/* The tag's machine if some binary is for it; a cross build's tag may name the build machine. */
static const char *choose_machine(struct arena *a, const struct repair_job *job) {
    const char *platform = job->edit.name.platform, *first = NULL;
    if (!strstr(platform, "linux") && !str_eq(platform, "any"))
        return NULL;
    for (size_t i = 0; i < job->edit.wheel.zip.count; i++) {
        if (!is_linked_elf(job->facts[i]))
            continue;
        if (str_ends(platform, str_printf(a, "_%s", job->facts[i]->machine)))
            return job->facts[i]->machine;
        if (!first)
            first = job->facts[i]->machine;
    }
    return first;
}

static struct error *list_binaries(struct arena *a, struct repair_job *job) {
    const struct wheel *wheel = &job->edit.wheel;
    job->machine = choose_machine(a, job);
    job->cuda_major = job->options->cuda_major;
    for (size_t i = 0; i < wheel->zip.count; i++) {
        const struct binary_facts *facts = job->facts[i];
        const char *member = wheel->zip.entries[i].name;
        if (facts && !job->cuda_major)
            job->cuda_major = facts->cuda_major;
        if (!job->machine || !is_linked_elf(facts))
            continue;
        if (!str_eq(facts->machine, job->machine)) {
            report_warning("`%s` is for %s, not %s, and is left as it is", member, facts->machine,
                           job->machine);
            continue;
        }
        struct linked *binary = *VEC_ADD(a, &job->binaries) = ARENA_NEW(a, struct linked);
        *binary = (struct linked){.member = member,
                                  .installed = wheel_installed_path(a, wheel, member),
                                  .facts = facts,
                                  .own = &job->edit.members[i],
                                  .soname = facts->soname};
    }
    if (job->machine && !str_eq(job->machine, "x86_64") && !str_eq(job->machine, "aarch64"))
        return error_new(a, "its binaries are for %s; only x86_64 and aarch64 can be repaired",
                         job->machine);
    return NULL;
}

struct error *repair_scan(struct arena *a, struct repair_job *job) {
    const struct zip *zip = &job->edit.wheel.zip;
    job->facts = arena_array(a, zip->count, sizeof(struct binary_facts *));
    struct surveyed_member *members = NULL;
    TRY(survey_members(a, zip, SURVEY_HASHES, &members));
    for (size_t i = 0; i < zip->count; i++) {
        TRY(judge_damage(a, zip->entries[i].name, &members[i]));
        job->edit.members[i].digest = members[i].digest;
        job->facts[i] = members[i].facts;
    }
    TRY(wheel_edit_compare(a, &job->edit));
    follow_links(a, job);
    return list_binaries(a, job);
}

/* A wheel cannot hold links, so an installed chain `libx.so`, `libx.so.0`, `libx.so.0.0.0` arrives
 * as three copies. They waste room, and the loader would take them for three libraries. */

struct chain {
    VEC_FIELDS(struct linked *);
};

/* The same for all copies in one chain; NULL for a file that is not named like a library. */
static const char *chain_key(struct arena *a, const struct linked *binary) {
    const char *ending = strstr(path_base(binary->member), ".so");
    if (!ending || strspn(ending + 3, ".0123456789") != strlen(ending + 3))
        return NULL;
    return str_printf(a, "%s %.*s", digest_hex(a, &binary->own->digest),
                      (int)(ending - binary->member), binary->member);
}

/* Whether the code may load that name. One that it completes at run time, as in `libx.so.{major}`,
 * stands for all that start so. */
static bool mentions(struct arena *a, const char *text, const char *name) {
    const char *stem = str_slice(a, name, (size_t)(strstr(name, ".so") - name) + strlen(".so"));
    for (const char *at = text; (at = strstr(at, stem)); at++) {
        size_t length = strlen(stem) + strspn(at + strlen(stem), ".0123456789");
        bool ends_in_dot = at[length - 1] == '.';
        bool is_open =
            at[length] == '*' || (ends_in_dot && at[length] && strchr("{%\"'", at[length]));
        if (is_open ? !strncmp(name, at, length)
                    : !isalnum((unsigned char)at[length]) && strlen(name) == length - ends_in_dot &&
                          str_starts(at, name))
            return true;
    }
    return false;
}

/* Adds the names that must stay: the wheel's Python code loads them, or they are excluded. */
static struct error *find_fixed_names(struct arena *a, const struct repair_job *job,
                                      const struct strlist *names, struct strlist *fixed) {
    for (size_t i = 0; i < names->count; i++)
        if (patterns_match(a, &job->options->exclude, names->items[i]))
            strlist_add(a, fixed, names->items[i]);
    const struct zip *zip = &job->edit.wheel.zip;
    struct error *err = NULL;
    for (size_t i = 0; !err && i < zip->count; i++) {
        if (!str_ends(zip->entries[i].name, ".py"))
            continue;
        struct arena scratch = {0};
        char *text = NULL;
        err = error_copy(a, zip_read(&scratch, zip, &zip->entries[i], &text, NULL));
        for (size_t j = 0; !err && j < names->count; j++)
            if (mentions(&scratch, text, names->items[j]))
                strlist_add_unique(a, fixed, names->items[j]);
        arena_free(&scratch);
    }
    return err;
}

static bool is_needed(const struct repair_job *job, const char *name) {
    for (size_t i = 0; i < job->binaries.count; i++)
        if (strlist_has(&job->binaries.items[i]->facts->needed, name))
            return true;
    return false;
}

/* `import` looks only for `NAME.so`. */
static bool is_fixed(const struct linked *copy, const struct strlist *fixed) {
    return strlist_has(fixed, path_base(copy->member)) ||
           (copy->facts->python_modules.count && str_ends(copy->member, ".so"));
}

/* The name that Python asks for, else one that a binary does, else the soname, which is what
 * `dlopen` is usually given, else the shortest. */
static struct linked *choose_keeper(const struct repair_job *job, const struct chain *chain,
                                    const struct strlist *fixed) {
    struct linked *best = chain->items[0];
    int best_rank = -1;
    for (size_t i = 0; i < chain->count; i++) {
        struct linked *copy = chain->items[i];
        const char *name = path_base(copy->member);
        int rank = 4 * is_fixed(copy, fixed) + 2 * is_needed(job, name) +
                   str_eq(name, copy->facts->soname);
        if (rank > best_rank ||
            (rank == best_rank && strlen(copy->member) < strlen(best->member))) {
            best = copy;
            best_rank = rank;
        }
    }
    return best;
}

static void fold(struct arena *a, const struct repair_job *job, const struct chain *chain,
                 const struct strlist *fixed) {
    struct linked *keeper = choose_keeper(job, chain, fixed);
    for (size_t i = 0; i < chain->count; i++) {
        struct linked *copy = chain->items[i];
        if (copy == keeper || is_fixed(copy, fixed))
            continue;
        copy->own->dropped = true;
        strlist_add(a, &keeper->aliases, path_base(copy->member));
    }
    if (keeper->aliases.count)
        report_note("kept `%s` and left out the same library's other names: `%s`", keeper->member,
                    strlist_join(a, &keeper->aliases, "`, `"));
}

struct error *repair_fold_chains(struct arena *a, struct repair_job *job) {
    struct map chains = {0};
    struct strlist names = {0}, fixed = {0};
    for (size_t i = 0; i < job->binaries.count; i++) {
        struct linked *binary = job->binaries.items[i];
        const char *key = chain_key(a, binary);
        if (!key)
            continue;
        struct chain *chain = map_get(&chains, key);
        if (chain) {
            strlist_add_unique(a, &names, path_base(chain->items[0]->member));
            strlist_add_unique(a, &names, path_base(binary->member));
        } else {
            map_put(a, &chains, key, chain = ARENA_NEW(a, struct chain));
        }
        *VEC_ADD(a, chain) = binary;
    }
    if (!names.count)
        return NULL;
    TRY(find_fixed_names(a, job, &names, &fixed));
    for (size_t i = 0; i < chains.count; i++)
        fold(a, job, chains.items[i].value, &fixed);

    size_t kept = 0;
    for (size_t i = 0; i < job->binaries.count; i++)
        if (!job->binaries.items[i]->own->dropped)
            job->binaries.items[kept++] = job->binaries.items[i];
    job->binaries.count = kept;
    return NULL;
}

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

static struct error *repair_fully(struct arena *a, struct repair_job *job) {
    TRY(repair_fold_chains(a, job));
    TRY(repair_plan(a, job));
    TRY(repair_windows(a, job));
    TRY(repair_choose_tag(a, job));
    TRY(repair_pin(a, job));
    return repair_apply(a, job);
}

/* The plan is not carried out, but it tells which packages the binaries need. */
static struct error *only_pin(struct arena *a, struct repair_job *job) {
    job->result->platform = job->edit.name.platform;
    TRY(repair_plan(a, job));
    return repair_pin(a, job);
}

static struct error *run_steps(struct arena *a, struct repair_job *job) {
    if (job->options->local_version)
        TRY(wheel_edit_local_version(a, &job->edit, job->options->local_version));
    TRY(repair_scan(a, job));
    job->loader = loader_new(a, job->options->python,
                             headers_get_all(a, &job->edit.metadata, "Requires-Dist"));
    job->loader.machine = job->machine;
    job->loader.library_dirs = job->options->library_dirs;
    TRY(job->options->leave_binaries ? only_pin(a, job) : repair_fully(a, job));
    return wheel_edit_write(a, &job->edit, job->options->out_dir, &job->result->path);
}

struct error *wheel_repair(struct arena *a, const char *path, const struct repair_options *options,
                           struct repair_result *result) {
    *result = (struct repair_result){0};
    struct repair_job job = {.options = options, .result = result};
    struct error *err = wheel_edit_open(a, path, &job.edit);
    if (!err)
        err = error_wrap(a, run_steps(a, &job), "cannot repair `%s`", path_base(path));
    loader_close(&job.loader);
    scratch_dir_end(&job.scratch);
    wheel_close(&job.edit.wheel);
    return err;
}
