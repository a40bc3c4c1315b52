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
                                  const struct wheel_member *member) {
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
        if (entry->size > MAX_TARGET || failed(zip_read(a, zip, entry, &target, NULL)))
            return NULL;
        entry = zip_find(zip, path_normalize(a, path_join(a, path_dir(a, entry->name), target)));
    }
    return entry && !entry->is_link ? entry : NULL;
}

/* Installers turn a link into a file that holds the target's name. Make it a copy instead. */
static void follow_links(struct arena *a, struct repair *repair) {
    const struct zip *zip = &repair->edit.wheel.zip;
    for (size_t i = 0; i < zip->count; i++) {
        if (!zip->entries[i].is_link)
            continue;
        const struct zip_entry *target = link_target(a, zip, &zip->entries[i]);
        if (!target) {
            report_warning("`%s` is a link to no file of the wheel", zip->entries[i].name);
            continue;
        }
        repair->edit.members[i] = repair->edit.members[target - zip->entries];
        repair->facts[i] = repair->facts[target - zip->entries];
    }
}

static bool is_linked_elf(const struct binary_facts *facts) {
    return facts && facts->format == BINARY_ELF && facts->role != BINARY_OBJECT && facts->machine;
}

/* Chooses the machine of the repair: the tag's, if some binary is for it. A cross build's tag may
 * name the build machine. */
static const char *choose_machine(struct arena *a, const struct repair *repair) {
    const char *platform = repair->edit.name.platform, *first = NULL;
    if (!strstr(platform, "linux") && !str_eq(platform, "any"))
        return NULL;
    for (size_t i = 0; i < repair->edit.wheel.zip.count; i++) {
        if (!is_linked_elf(repair->facts[i]))
            continue;
        if (str_ends(platform, str_printf(a, "_%s", repair->facts[i]->machine)))
            return repair->facts[i]->machine;
        if (!first)
            first = repair->facts[i]->machine;
    }
    return first;
}

static struct error *list_binaries(struct arena *a, struct repair *repair) {
    const struct wheel *wheel = &repair->edit.wheel;
    repair->machine = choose_machine(a, repair);
    repair->cuda_major = repair->options->cuda_major;
    for (size_t i = 0; i < wheel->zip.count; i++) {
        const struct binary_facts *facts = repair->facts[i];
        const char *member = wheel->zip.entries[i].name;
        if (facts && !repair->cuda_major)
            repair->cuda_major = facts->cuda_major;
        if (!repair->machine || !is_linked_elf(facts))
            continue;
        if (!str_eq(facts->machine, repair->machine)) {
            report_warning("`%s` is for %s, not %s, and is left as it is", member, facts->machine,
                           repair->machine);
            continue;
        }
        struct repaired_binary *binary = *VEC_ADD(a, &repair->binaries) =
            ARENA_NEW(a, struct repaired_binary);
        *binary = (struct repaired_binary){.member = member,
                                           .installed = wheel_installed_path(a, wheel, member),
                                           .facts = facts,
                                           .own = &repair->edit.members[i],
                                           .soname = facts->soname};
    }
    if (repair->machine && !str_eq(repair->machine, "x86_64") &&
        !str_eq(repair->machine, "aarch64"))
        return error_new(a, "its binaries are for %s; only x86_64 and aarch64 can be repaired",
                         repair->machine);
    return NULL;
}

/* Verifies the members and reads the binaries among them, in one pass. */
static struct error *repair_scan(struct arena *a, struct repair *repair) {
    const struct zip *zip = &repair->edit.wheel.zip;
    repair->facts = arena_array(a, zip->count, sizeof(struct binary_facts *));
    struct wheel_member *members = NULL;
    TRY(contents_read_members(a, zip, CONTENTS_HASHES, &members));
    for (size_t i = 0; i < zip->count; i++) {
        TRY(judge_damage(a, zip->entries[i].name, &members[i]));
        repair->edit.members[i].digest = members[i].digest;
        repair->facts[i] = members[i].facts;
    }
    TRY(wheel_edit_compare(a, &repair->edit));
    follow_links(a, repair);
    return list_binaries(a, repair);
}

/* A wheel cannot hold links, so an installed chain of links `libx.so`, `libx.so.0`, `libx.so.0.0.0`
 * arrives as three copies. They waste room, and the loader would take them for three libraries. */

struct duplicates {
    VEC_FIELDS(struct repaired_binary *);
};

/* The same for all duplicates of one library; NULL for a file that is not named like a library. */
static const char *duplicates_key(struct arena *a, const struct repaired_binary *binary) {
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
static struct error *find_fixed_names(struct arena *a, const struct repair *repair,
                                      const struct strlist *names, struct strlist *fixed) {
    for (size_t i = 0; i < names->count; i++)
        if (patterns_match(a, &repair->options->exclude, names->items[i]))
            strlist_add(a, fixed, names->items[i]);
    const struct zip *zip = &repair->edit.wheel.zip;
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

static bool is_needed(const struct repair *repair, const char *name) {
    for (size_t i = 0; i < repair->binaries.count; i++)
        if (strlist_has(&repair->binaries.items[i]->facts->needed, name))
            return true;
    return false;
}

/* Whether the copy must keep its name: Python code loads it by that name, or `import` needs
 * `NAME.so`. */
static bool is_fixed(const struct repaired_binary *copy, const struct strlist *fixed) {
    return strlist_has(fixed, path_base(copy->member)) ||
           (copy->facts->python_modules.count && str_ends(copy->member, ".so"));
}

/* The name that Python asks for, else one that a binary does, else the soname, which is what
 * `dlopen` is usually given, else the shortest. */
static struct repaired_binary *choose_keeper(const struct repair *repair,
                                             const struct duplicates *group,
                                             const struct strlist *fixed) {
    struct repaired_binary *best = group->items[0];
    int best_rank = -1;
    for (size_t i = 0; i < group->count; i++) {
        struct repaired_binary *copy = group->items[i];
        const char *name = path_base(copy->member);
        int rank = 4 * is_fixed(copy, fixed) + 2 * is_needed(repair, name) +
                   str_eq(name, copy->facts->soname);
        if (rank > best_rank ||
            (rank == best_rank && strlen(copy->member) < strlen(best->member))) {
            best = copy;
            best_rank = rank;
        }
    }
    return best;
}

static void keep_one(struct arena *a, const struct repair *repair, const struct duplicates *group,
                     const struct strlist *fixed) {
    struct repaired_binary *keeper = choose_keeper(repair, group, fixed);
    for (size_t i = 0; i < group->count; i++) {
        struct repaired_binary *copy = group->items[i];
        if (copy == keeper || is_fixed(copy, fixed))
            continue;
        copy->own->dropped = true;
        strlist_add(a, &keeper->aliases, path_base(copy->member));
    }
    if (keeper->aliases.count)
        report_note("kept `%s` and left out the same library's other names: `%s`", keeper->member,
                    strlist_join(a, &keeper->aliases, "`, `"));
}

/* Keeps one copy of a library that is there as `libx.so`, `libx.so.0` and `libx.so.0.0.0`. */
static struct error *drop_duplicate_libraries(struct arena *a, struct repair *repair) {
    struct map groups = {0};
    struct strlist names = {0}, fixed = {0};
    for (size_t i = 0; i < repair->binaries.count; i++) {
        struct repaired_binary *binary = repair->binaries.items[i];
        const char *key = duplicates_key(a, binary);
        if (!key)
            continue;
        struct duplicates *group = map_get(&groups, key);
        if (group) {
            strlist_add_unique(a, &names, path_base(group->items[0]->member));
            strlist_add_unique(a, &names, path_base(binary->member));
        } else {
            map_put(a, &groups, key, group = ARENA_NEW(a, struct duplicates));
        }
        *VEC_ADD(a, group) = binary;
    }
    if (!names.count)
        return NULL;
    TRY(find_fixed_names(a, repair, &names, &fixed));
    for (size_t i = 0; i < groups.count; i++)
        keep_one(a, repair, groups.items[i].value, &fixed);

    size_t kept = 0;
    for (size_t i = 0; i < repair->binaries.count; i++)
        if (!repair->binaries.items[i]->own->dropped)
            repair->binaries.items[kept++] = repair->binaries.items[i];
    repair->binaries.count = kept;
    return NULL;
}

static struct policy_need lowest_policy_from(struct arena *a, const struct repair *repair,
                                             unsigned lowest) {
    struct policy_need floor = {lowest};
    if (repair->options->has_native_code)
        return (struct policy_need){POLICY_NONE, NULL, "its code needs " NATIVE_PROCESSOR, true};
    for (size_t i = 0; i < repair->binaries.count; i++) {
        const struct repaired_binary *binary = repair->binaries.items[i];
        if (policy_raise(a, binary->facts, &binary->from_system, &floor))
            floor.reason = str_printf(a, "`%s` needs %s", binary->member, floor.reason);
    }
    return floor;
}

/* A wheel must install on the machine that built it. That may have a glibc between two policies,
 * whose own tag then serves; or a libstdc++ or zlib that only later policies promise, and then no
 * manylinux tag is both honest and taken there. */
static struct policy_need lowest_policy(struct arena *a, const struct repair *repair) {
    struct policy_need floor = lowest_policy_from(a, repair, policy_lowest(repair->machine));
    struct release glibc;
    if (repair->options->platform || floor.policy == POLICY_NONE ||
        !release_parse(repair->options->glibc, &glibc) || floor.policy <= glibc.minor)
        return floor;
    struct policy_need own = lowest_policy_from(a, repair, glibc.minor);
    if (own.policy == glibc.minor)
        return (struct policy_need){own.policy, .reason = floor.reason};
    return (struct policy_need){
        POLICY_NONE,
        .reason = str_printf(a,
                             "%s, which only `manylinux_2_%u` promises, and this machine's glibc "
                             "%s would refuse that; `--manylinux` builds with compilers that fit",
                             own.reason, own.policy, repair->options->glibc)};
}

static bool links_musl(const struct repair *repair) {
    for (size_t i = 0; i < repair->binaries.count; i++)
        if (binary_c_library(repair->binaries.items[i]->facts) == C_LIBRARY_MUSL)
            return true;
    return false;
}

static struct error *check_requested(struct arena *a, const struct repair *repair,
                                     const struct policy_need *floor, const char **tag) {
    const char *wanted = repair->options->platform, *arch;
    unsigned policy;
    if (!policy_parse_tag(wanted, &policy, &arch) || strchr(wanted, '.'))
        return error_hint(a, error_usage(a, "`%s` is not a Linux platform tag", wanted),
                          "write it like `manylinux_2_28_x86_64`");
    *tag = policy_tag(a, policy, arch);
    if (!repair->machine)
        return NULL;
    if (!str_eq(arch, repair->machine))
        return error_new(a, "it cannot be `%s`: its binaries are for %s", wanted, repair->machine);
    if (policy != POLICY_NONE && links_musl(repair))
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

static struct error *repair_choose_tag(struct arena *a, struct repair *repair) {
    struct repair_result *result = repair->result;
    result->platform = repair->edit.name.platform;
    if (repair->options->platform && !strstr(result->platform, "linux") && !repair->machine)
        return error_usage(a, "`--plat` is for Linux wheels, not `%s` ones", result->platform);
    bool is_musl = str_starts(result->platform, "musllinux") || links_musl(repair);
    if (!repair->options->platform && (!repair->machine || is_musl))
        return NULL;

    struct policy_need floor = lowest_policy(a, repair);
    if (repair->options->platform) {
        TRY(check_requested(a, repair, &floor, &result->platform));
    } else {
        result->platform = policy_tag(a, floor.policy, repair->machine);
        result->platform_reason = floor.reason;
    }
    if (str_eq(repair->edit.name.platform, "any"))
        headers_set(a, &repair->edit.info, "Root-Is-Purelib", "false");
    repair->edit.name.platform = result->platform;

    if (!result->platform_reason)
        report_status("Tagged", "%s", result->platform);
    else if (floor.policy == POLICY_NONE)
        report_warning("no manylinux tag fits, so it is `%s`: %s", result->platform, floor.reason);
    else
        report_status("Tagged", "%s, and no lower because %s", result->platform, floor.reason);
    return NULL;
}

static struct error *repair_fully(struct arena *a, struct repair *repair) {
    TRY(drop_duplicate_libraries(a, repair));
    TRY(repair_plan(a, repair));
    TRY(repair_windows(a, repair));
    TRY(repair_choose_tag(a, repair));
    TRY(repair_pin(a, repair));
    return repair_apply(a, repair);
}

/* The plan is not carried out, but it tells which packages the binaries need. */
static struct error *only_pin(struct arena *a, struct repair *repair) {
    repair->result->platform = repair->edit.name.platform;
    TRY(repair_plan(a, repair));
    return repair_pin(a, repair);
}

static struct error *run_steps(struct arena *a, struct repair *repair) {
    if (repair->options->local_version)
        TRY(wheel_edit_local_version(a, &repair->edit, repair->options->local_version));
    TRY(repair_scan(a, repair));
    repair->loader = loader_new(a, repair->options->python,
                                headers_get_all(a, &repair->edit.metadata, "Requires-Dist"));
    repair->loader.machine = repair->machine;
    repair->loader.library_dirs = repair->options->library_dirs;
    TRY(repair->options->leave_binaries ? only_pin(a, repair) : repair_fully(a, repair));
    return wheel_edit_write(a, &repair->edit, repair->options->out_dir, &repair->result->path);
}

struct error *wheel_repair(struct arena *a, const char *path, const struct repair_options *options,
                           struct repair_result *result) {
    *result = (struct repair_result){0};
    struct repair repair = {.options = options, .result = result};
    struct error *err = wheel_edit_open(a, path, &repair.edit);
    if (!err)
        err = error_wrap(a, run_steps(a, &repair), "cannot repair `%s`", path_base(path));
    loader_close(&repair.loader);
    scratch_dir_end(&repair.scratch);
    wheel_close(&repair.edit.wheel);
    return err;
}

static struct error *finish_through(struct arena *a, const char *path, const char *scratch,
                                    const struct repair_options *options,
                                    const struct check_options *check,
                                    struct repair_result *result) {
    struct repair_options repair = *options;
    repair.out_dir = scratch;
    TRY(wheel_repair(a, path, &repair, result));
    const char *repaired = result->path;
    TRY(check_built_wheel(a, repaired, check));
    result->path = path_join(a, options->out_dir, path_base(repaired));
    return os_rename(a, repaired, result->path);
}

struct error *wheel_finish(struct arena *a, const char *path, const struct repair_options *options,
                           const struct check_options *check, struct repair_result *result) {
    struct scratch_dir scratch = {0};
    TRY(scratch_dir_begin(a, options->out_dir, &scratch));
    struct error *err = finish_through(a, path, scratch.path, options, check, result);
    scratch_dir_end(&scratch);
    return err;
}
