#include "base/path.h"
#include "base/report.h"
#include "wheel/repair/job.h"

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
