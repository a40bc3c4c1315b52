#include "base/path.h"
#include "base/report.h"
#include "wheel/repair/job.h"

#include <libdeflate.h>
#include <string.h>

struct checksums {
    struct hasher hasher;
    uint32_t crc;
};

static void add_to_checksums(void *context, const void *data, size_t size) {
    struct checksums *sums = context;
    hasher_add(&sums->hasher, data, size);
    sums->crc = libdeflate_crc32(sums->crc, data, size);
}

struct sniffing {
    bool has_looked, is_binary;
};

static struct error *stop_at_binary(struct arena *a, void *context, const unsigned char *data,
                                    size_t size, bool *stop) {
    (void)a;
    struct sniffing *sniffing = context;
    if (!sniffing->has_looked)
        *stop = sniffing->is_binary = binary_sniff(data, size);
    sniffing->has_looked = true;
    return NULL;
}

static struct error *scan_member(struct arena *a, struct arena *lasting, void *context,
                                 size_t index) {
    struct repair_job *job = context;
    const struct zip *zip = &job->edit.wheel.zip;
    const struct zip_entry *entry = &zip->entries[index];
    struct digest *digest = &job->edit.members[index].digest;
    struct sniffing sniffing = {0};
    TRY(zip_stream(a, zip, entry, stop_at_binary, &sniffing, digest));
    if (!sniffing.is_binary)
        return NULL;

    struct checksums sums = {0};
    hasher_start(&sums.hasher);
    struct deflated_range range = {entry->data_offset, entry->compressed_size, entry->size,
                                   add_to_checksums, &sums};
    struct source *source = entry->method == ZIP_DEFLATED
                                ? source_from_deflated(a, &zip->file, &range)
                                : source_from_range(a, &zip->file, entry->data_offset, entry->size);
    struct binary_facts *facts = ARENA_NEW(lasting, struct binary_facts);
    unsigned char last;
    struct error *err = binary_read(lasting, source, 0, facts);
    if (!err)
        err = source_read(a, source, entry->size - 1, &last, 1);
    source_close(source);
    *digest = hasher_finish(&sums.hasher);
    if (err || entry->method != ZIP_DEFLATED || sums.crc != entry->crc)
        TRY(zip_stream(a, zip, entry, NULL, NULL, digest));
    if (!err)
        job->facts[index] = facts;
    return error_wrap(a, err, "cannot read `%s`", entry->name);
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
    TRY(zip_visit(a, zip, scan_member, job));
    TRY(wheel_edit_compare(a, &job->edit));
    follow_links(a, job);
    return list_binaries(a, job);
}
