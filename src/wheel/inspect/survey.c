#include "wheel/inspect/survey.h"

#include "base/fs.h"
#include "base/path.h"
#include "wheel/inspect/alternatives.h"
#include "wheel/inspect/source_paths.h"
#include "wheel/inspect/variants.h"

#include <ctype.h>
#include <libdeflate.h>
#include <string.h>

struct visit {
    const struct zip *zip;
    struct surveyed_member *members;
    unsigned flags;
};

struct sums {
    struct hasher hasher;
    uint32_t crc;
    struct source_path_scan *paths; /* or NULL */
};

static void add_to_sums(void *context, const void *data, size_t size) {
    struct sums *sums = context;
    hasher_add(&sums->hasher, data, size);
    sums->crc = libdeflate_crc32(sums->crc, data, size);
    if (sums->paths)
        source_path_scan_add(sums->paths, data, size);
}

static struct error *scan_for_paths(struct arena *a, void *context, const unsigned char *data,
                                    size_t size, bool *stop) {
    (void)a;
    source_path_scan_add(context, data, size);
    *stop = false;
    return NULL;
}

/* Thousands of headers need not be inflated to learn that they are no binaries. */
static bool is_source_text(const char *name) {
    static const char *const extensions[] = {".py",  ".pyi", ".pyx", ".pxd",   ".h", ".hpp",
                                             ".cuh", ".inl", ".c",   ".cmake", NULL};
    return str_in(path_extension(name), extensions);
}

static void read_as_binary(struct arena *a, struct arena *lasting, struct source *source,
                           unsigned flags, struct surveyed_member *member) {
    unsigned char head[BINARY_SNIFF_SIZE];
    size_t size = source->size < sizeof head ? (size_t)source->size : sizeof head;
    struct error *err = source_read(a, source, 0, head, size);
    if (err) {
        member->damage = error_text(lasting, err);
        return;
    }
    member->starts_as_text = size && (isprint(head[0]) || isspace(head[0]));
    if (!binary_sniff(head, size))
        return;
    struct binary_facts facts;
    err = binary_read(lasting, source, flags & SURVEY_EXPORTS ? BINARY_WITH_EXPORTS : 0, &facts);
    if (err)
        member->binary_damage = error_text(lasting, err);
    else if (facts.format != BINARY_NONE)
        member->facts = arena_copy(lasting, &facts, sizeof facts);
    if (member->facts && flags & SURVEY_LAYOUTS && (facts.rpath || facts.runpath) &&
        (err = elf_layout_read(lasting, source, &member->layout)))
        member->binary_damage = error_text(lasting, err);
}

/* The sums have seen all that the binary's reader asked for; this shows them the rest. */
static struct error *finish_sums(struct arena *a, struct source *source, struct sums *sums,
                                 const struct zip_entry *entry, struct digest *out) {
    unsigned char last;
    TRY(source_read(a, source, entry->size - 1, &last, 1));
    *out = hasher_finish(&sums->hasher);
    return sums->crc == entry->crc ? NULL : error_new(a, "its CRC does not match its bytes");
}

static struct error *visit_member(struct arena *a, struct arena *lasting, void *context,
                                  size_t index) {
    const struct visit *visit = context;
    const struct zip *zip = visit->zip;
    const struct zip_entry *entry = &zip->entries[index];
    struct surveyed_member *member = &visit->members[index];
    bool hashes = visit->flags & SURVEY_HASHES;
    if (entry->oddities & ZIP_ODD_METHOD) {
        member->damage = str_printf(lasting, "it %s", zip_oddity_text(ZIP_ODD_METHOD));
        return NULL;
    }
    if (!hashes && is_source_text(entry->name))
        return NULL;

    struct source_path_scan paths = {0};
    struct sums sums = {.paths = visit->flags & SURVEY_PATHS ? &paths : NULL};
    hasher_start(&sums.hasher);
    struct deflated_range range = {entry->data_offset, entry->compressed_size, entry->size,
                                   hashes ? add_to_sums : NULL, &sums};
    bool deflated = entry->method == ZIP_DEFLATED && entry->size;
    struct source *source = deflated
                                ? source_from_deflated(a, &zip->file, &range)
                                : source_from_range(a, &zip->file, entry->data_offset, entry->size);
    read_as_binary(a, lasting, source, visit->flags, member);
    if (hashes && !member->damage) {
        zip_sink *sink = sums.paths ? scan_for_paths : NULL;
        struct error *err = deflated ? finish_sums(a, source, &sums, entry, &member->digest)
                                     : zip_stream(a, zip, entry, sink, &paths, &member->digest);
        member->damage = err ? error_text(lasting, err) : NULL;
    }
    if (paths.found && member->facts)
        member->source_path = str_dup(lasting, paths.text);
    source_close(source);
    return NULL;
}

bool binary_is_loadable(const struct binary_facts *facts) {
    return (facts->format == BINARY_ELF || facts->format == BINARY_PE) &&
           facts->role != BINARY_OBJECT;
}

static void index_binaries(struct arena *a, struct survey *survey) {
    bool majors_differ = false;
    for (size_t i = 0; i < survey->binaries.count; i++) {
        struct surveyed_binary *binary = &survey->binaries.items[i];
        const struct binary_facts *facts = &binary->facts;
        if (!binary_is_loadable(facts))
            continue;
        const char *name = path_base(binary->name);
        map_put(a, &survey->by_installed_path, binary->installed, binary);
        map_put(a, &survey->by_library_name, facts->format == BINARY_PE ? str_lower(a, name) : name,
                binary);
        if (facts->format == BINARY_ELF && facts->soname &&
            !map_has(&survey->by_library_name, facts->soname))
            map_put(a, &survey->by_library_name, facts->soname, binary);
        if (facts->cuda_major) {
            majors_differ |= survey->cuda_major && survey->cuda_major != facts->cuda_major;
            survey->cuda_major = facts->cuda_major;
        }
    }
    if (majors_differ)
        survey->cuda_major = 0;
}

static void add_variants(struct arena *a, struct survey *survey) {
    struct majors majors = variants_assign(a, survey);
    for (size_t m = 0; m < majors.count; m++) {
        struct survey *view = VEC_ADD(a, &survey->variants);
        *view = (struct survey){survey->path, true, survey->wheel, survey->members};
        for (size_t i = 0; i < survey->binaries.count; i++)
            if (binary_is_in_variant(&survey->binaries.items[i], majors.items[m]))
                *VEC_ADD(a, &view->binaries) = survey->binaries.items[i];
        index_binaries(a, view);
        view->cuda_major = majors.items[m];
    }
}

struct error *survey_members(struct arena *a, const struct zip *zip, unsigned flags,
                             struct surveyed_member **out) {
    *out = arena_array(a, zip->count, sizeof **out);
    return zip_visit(a, zip, visit_member, &(struct visit){zip, *out, flags});
}

struct error *survey_wheel(struct arena *a, const char *path, unsigned flags, struct survey *out) {
    *out = (struct survey){.path = path, .is_wheel = true};
    TRY(wheel_open(a, path, &out->wheel));
    const struct zip *zip = &out->wheel.zip;
    struct error *err = survey_members(a, zip, flags, &out->members);
    if (err) {
        survey_close(out);
        return err;
    }
    for (size_t i = 0; i < zip->count; i++) {
        const char *name = zip->entries[i].name;
        if (out->members[i].facts && !out->members[i].damage)
            *VEC_ADD(a, &out->binaries) = (struct surveyed_binary){
                name, wheel_installed_path(a, &out->wheel, name), i, *out->members[i].facts};
    }
    index_binaries(a, out);
    alternatives_assign(a, out);
    add_variants(a, out);
    return NULL;
}

struct error *survey_file(struct arena *a, const char *path, struct survey *out) {
    if (str_ends(path, ".whl"))
        return survey_wheel(a, path, 0, out);
    *out = (struct survey){.path = path};
    if (fs_is_dir(path))
        return error_usage(a, "`%s` is a folder, not a wheel or a binary", path);
    struct surveyed_binary *binary = VEC_ADD(a, &out->binaries);
    binary->name = binary->installed = path_base(path);
    TRY(binary_read_file(a, path, 0, &binary->facts));
    if (binary->facts.format == BINARY_NONE)
        return error_hint(a, error_new(a, "`%s` is neither a wheel nor a binary", path),
                          "give a `.whl` file, or a library, program, object file or fatbin");
    index_binaries(a, out);
    return NULL;
}

struct error *survey_files(struct arena *a, const struct strlist *paths,
                           const struct strlist *names, struct survey *out) {
    *out = (struct survey){0};
    for (size_t i = 0; i < paths->count; i++) {
        struct surveyed_binary binary = {names->items[i], names->items[i], i};
        if (is_source_text(binary.name))
            continue;
        TRY(binary_read_file(a, paths->items[i], BINARY_WITH_EXPORTS | BINARY_WITHOUT_GPU_CODE,
                             &binary.facts));
        if (binary.facts.format != BINARY_NONE)
            *VEC_ADD(a, &out->binaries) = binary;
    }
    index_binaries(a, out);
    return NULL;
}

void survey_close(struct survey *survey) {
    wheel_close(&survey->wheel);
}
