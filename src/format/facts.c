#include "format/facts.h"

#include "format/bytes.h"
#include "format/containers.h"
#include "format/facts_parts.h"
#include "format/limits.h"

#include <string.h>

static enum binary_format format_of(const unsigned char *head, size_t size) {
    enum { FEWEST_JAVA_VERSIONS = 45 };
    if (size < 8)
        return BINARY_NONE;
    if (!memcmp(head, "\177ELF", 4))
        return BINARY_ELF;
    if (!memcmp(head, "MZ", 2))
        return BINARY_PE;
    /* A Java class starts as a universal binary does, but goes on with a larger number. */
    if (!memcmp(head, "\xcf\xfa\xed\xfe", 4) ||
        (!memcmp(head, "\xca\xfe\xba\xbe\0\0\0", 7) && head[7] < FEWEST_JAVA_VERSIONS))
        return BINARY_MACH_O;
    if (le32(head) == FATBIN_MAGIC || !memcmp(head, BUNDLE_MAGIC, 8) ||
        (!memcmp(head, COMPRESSED_BUNDLE_MAGIC, 4) && head[5] == 0))
        return BINARY_DEVICE;
    return BINARY_NONE;
}

bool binary_sniff(const void *head, size_t size) {
    return format_of(head, size) != BINARY_NONE;
}

static struct error *read_format(struct arena *a, struct source *source, unsigned flags,
                                 struct binary_facts *out, struct symbol_list *symbols) {
    unsigned char head[BINARY_SNIFF_SIZE];
    size_t size = source->size < sizeof head ? (size_t)source->size : sizeof head;
    TRY(source_read(a, source, 0, head, size));
    enum binary_format format = format_of(head, size);
    if (format == BINARY_ELF)
        return facts_from_elf(a, source, flags, out, symbols);
    if (format == BINARY_PE)
        return facts_from_pe(a, source, flags, out, symbols);
    out->format = format;
    if (format != BINARY_DEVICE)
        return NULL;
    const struct container_scan none = {0};
    out->role = BINARY_OBJECT;
    return containers_read(a, source, &none, 0, source->size, &out->containers);
}

static struct error *spend_list(struct arena *a, const struct strlist *list, uint64_t *allowance) {
    for (size_t i = 0; i < list->count; i++)
        TRY(limit_spend_name(a, list->items[i], allowance));
    return NULL;
}

/* Until they are kept, names only point into the file's tables, and any number can share a text. */
static struct error *limit_names(struct arena *a, const struct binary_facts *facts,
                                 const struct symbol_list *symbols) {
    uint64_t allowance = limit_name_bytes(facts->size);
    TRY(spend_list(a, &facts->needed, &allowance));
    TRY(spend_list(a, &facts->version_definitions, &allowance));
    for (size_t i = 0; i < facts->sections.count; i++)
        TRY(limit_spend_name(a, facts->sections.items[i].name, &allowance));
    for (size_t i = 0; i < facts->version_needs.count; i++) {
        TRY(limit_spend_name(a, facts->version_needs.items[i].library, &allowance));
        TRY(limit_spend_name(a, facts->version_needs.items[i].name, &allowance));
    }
    for (size_t i = 0; i < symbols->count; i++) {
        TRY(limit_spend_name(a, symbols->items[i].name, &allowance));
        TRY(limit_spend_name(a, symbols->items[i].version, &allowance));
        TRY(limit_spend_name(a, symbols->items[i].library, &allowance));
    }
    return NULL;
}

static struct strlist keep_list(struct arena *a, const struct strlist *list) {
    struct strlist kept = {0};
    for (size_t i = 0; i < list->count; i++)
        strlist_add(a, &kept, str_dup(a, list->items[i]));
    return kept;
}

/* Copies the items of a vector, though not what they point to. */
#define KEEP_ITEMS(a, vec)           \
    ((vec)->capacity = (vec)->count, \
     (vec)->items =                  \
         (vec)->count ? arena_copy((a), (vec)->items, (vec)->count * sizeof *(vec)->items) : NULL)

static void keep_containers(struct arena *a, struct gpu_container_list *containers) {
    KEEP_ITEMS(a, containers);
    for (size_t c = 0; c < containers->count; c++) {
        struct gpu_container *container = &containers->items[c];
        size_t size = container->image_count * sizeof *container->images;
        container->images = size ? arena_copy(a, container->images, size) : NULL;
        for (size_t i = 0; container->images && i < container->image_count; i++)
            container->images[i].target.hip_id = str_dup(a, container->images[i].target.hip_id);
    }
}

static struct symbol_list keep_symbols(struct arena *a, const struct symbol_list *symbols,
                                       bool defined) {
    struct symbol_list kept = {0};
    for (size_t i = 0; i < symbols->count; i++)
        kept.capacity += symbols->items[i].defined == defined && !symbols->items[i].local;
    kept.items = arena_array(a, kept.capacity, sizeof *kept.items);
    struct symbol last = {0}; /* neighbours mostly share their version and library */
    for (size_t i = 0; i < symbols->count; i++) {
        struct symbol symbol = symbols->items[i];
        if (symbol.defined != defined || symbol.local)
            continue;
        symbol.name = str_dup(a, symbol.name);
        symbol.version =
            str_eq(symbol.version, last.version) ? last.version : str_dup(a, symbol.version);
        symbol.library =
            str_eq(symbol.library, last.library) ? last.library : str_dup(a, symbol.library);
        kept.items[kept.count++] = last = symbol;
    }
    return kept;
}

static void note_export(struct arena *a, const char *name, struct binary_facts *facts) {
    const char *module = str_after(name, "PyInit_");
    if (!module)
        module = str_after(name, "PyModExport_");
    if (module)
        strlist_add(a, &facts->python_modules, str_dup(a, module));
    if (symbol_is_python_c(name) || symbol_is_torch_c(name))
        strlist_add(a, &facts->abi_namesakes, str_dup(a, name));
}

/* Moves the facts out of the scratch arena, and leaves the file's own tables behind. */
static void keep_facts(struct arena *a, const struct symbol_list *symbols, unsigned flags,
                       struct binary_facts *facts) {
    facts->soname = str_dup(a, facts->soname);
    facts->interpreter = str_dup(a, facts->interpreter);
    facts->rpath = str_dup(a, facts->rpath);
    facts->runpath = str_dup(a, facts->runpath);
    facts->needed = keep_list(a, &facts->needed);
    facts->version_definitions = keep_list(a, &facts->version_definitions);
    KEEP_ITEMS(a, &facts->version_needs);
    for (size_t i = 0; i < facts->version_needs.count; i++) {
        struct version_need *need = &facts->version_needs.items[i];
        need->library = str_dup(a, need->library);
        need->name = str_dup(a, need->name);
    }
    KEEP_ITEMS(a, &facts->sections);
    for (size_t i = 0; i < facts->sections.count; i++)
        facts->sections.items[i].name = str_dup(a, facts->sections.items[i].name);
    keep_containers(a, &facts->containers);
    facts->imports = keep_symbols(a, symbols, false);
    if (flags & BINARY_WITH_EXPORTS)
        facts->exports = keep_symbols(a, symbols, true);
    for (size_t i = 0; i < symbols->count; i++)
        if (symbols->items[i].defined && !symbols->items[i].local)
            note_export(a, symbols->items[i].name, facts);
}

struct error *binary_read(struct arena *a, struct source *source, unsigned flags,
                          struct binary_facts *out) {
    struct arena scratch = {0};
    struct symbol_list symbols = {0};
    struct binary_facts facts = {.size = source->size};
    *out = facts;
    struct error *err = error_copy(a, read_format(&scratch, source, flags, &facts, &symbols));
    if (!err)
        err = limit_names(a, &facts, &symbols);
    if (!err) {
        facts_infer(&scratch, source, &symbols, &facts);
        keep_facts(a, &symbols, flags, &facts);
        *out = facts;
    }
    arena_free(&scratch);
    return err;
}

struct error *binary_read_file(struct arena *a, const char *path, unsigned flags,
                               struct binary_facts *out) {
    struct source *source = NULL;
    TRY(source_open(a, path, &source));
    struct error *err = binary_read(a, source, flags, out);
    source_close(source);
    return error_wrap(a, err, "cannot read the binary `%s`", path);
}
