/* Reading an edited binary back, since patchelf and strip can damage one without a word. */
#include "wheel/repair/job.h"

static const char *const code_sections[] = {
    ".text", ".rodata", ".nv_fatbin", "__nv_relfatbin", ".hip_fatbin",
};

static struct error *hash_section(struct arena *a, const struct os_file *file,
                                  const struct section *section, struct hasher *hasher) {
    unsigned char buffer[64 << 10];
    for (uint64_t done = 0; done < section->size; done += sizeof buffer) {
        size_t size = section->size - done < sizeof buffer ? section->size - done : sizeof buffer;
        TRY(os_read_at(a, file, section->offset + done, buffer, size));
        hasher_add(hasher, buffer, size);
    }
    /* Code finds these by address, so they must not have moved in memory. */
    hasher_add(hasher, &section->address, sizeof section->address);
    return NULL;
}

struct error *repair_hash_code(struct arena *a, const char *path, const struct binary_facts *facts,
                               struct digest *out) {
    struct os_file file = {0};
    TRY(os_open(a, path, OS_READ, &file));
    struct hasher hasher;
    hasher_start(&hasher);
    struct error *err = NULL;
    for (size_t i = 0; !err && i < ARRAY_LEN(code_sections); i++) {
        const struct section *section = section_find(&facts->sections, code_sections[i]);
        if (section)
            err = hash_section(a, &file, section, &hasher);
    }
    os_close(&file);
    *out = hasher_finish(&hasher);
    return err;
}

/* NULL for a need that is dropped. */
static const char *renamed(const struct linked *binary, const char *library) {
    for (size_t i = 0; i < binary->renamings.count; i++)
        if (str_eq(binary->renamings.items[i].from, library))
            return binary->renamings.items[i].to;
    return library;
}

static bool needs_agree(struct arena *a, const struct linked *binary,
                        const struct binary_facts *after) {
    struct strlist expected = {0};
    for (size_t i = 0; i < binary->facts->needed.count; i++) {
        const char *library = renamed(binary, binary->facts->needed.items[i]);
        if (library)
            strlist_add(a, &expected, library);
    }
    return str_eq(strlist_join(a, &expected, "\n"), strlist_join(a, &after->needed, "\n"));
}

static bool version_needs_agree(const struct linked *binary, const struct binary_facts *after) {
    const struct version_need_list *old = &binary->facts->version_needs;
    if (old->count != after->version_needs.count)
        return false;
    for (size_t i = 0; i < old->count; i++) {
        const struct version_need *need = &after->version_needs.items[i];
        if (!str_eq(need->name, old->items[i].name) ||
            !str_eq(need->library, renamed(binary, old->items[i].library)))
            return false;
    }
    return true;
}

static bool symbols_agree(const struct symbol_list *before, const struct symbol_list *after) {
    if (before->count != after->count)
        return false;
    for (size_t i = 0; i < before->count; i++)
        if (!str_eq(before->items[i].name, after->items[i].name))
            return false;
    return true;
}

static bool search_path_agrees(struct arena *a, const struct linked *binary,
                               const struct binary_facts *after) {
    if (!binary->sets_search_path)
        return str_eq(after->rpath, binary->facts->rpath) &&
               str_eq(after->runpath, binary->facts->runpath);
    const char *wanted = strlist_join(a, &binary->search_path, ":");
    return !after->runpath && str_eq(after->rpath, *wanted ? wanted : NULL);
}

struct error *repair_verify(struct arena *a, const struct linked *binary,
                            const struct digest *code_before, const char *edited) {
    const struct binary_facts *before = binary->facts;
    struct binary_facts after;
    struct digest code;
    TRY(error_wrap(
        a, binary_read_file(a, edited, BINARY_WITH_EXPORTS | BINARY_WITHOUT_GPU_CODE, &after),
        "it came out damaged"));
    if (after.load_fault && !before->load_fault)
        return error_new(a, "it came out unloadable: %s", after.load_fault);
    TRY(repair_hash_code(a, edited, &after, &code));

    const struct {
        const char *what;
        bool is_right;
    } checks[] = {
        {"soname", str_eq(after.soname, binary->soname)},
        {"needed libraries", needs_agree(a, binary, &after)},
        {"version needs", version_needs_agree(binary, &after)},
        {"search path", search_path_agrees(a, binary, &after)},
        {"symbols", symbols_agree(&before->imports, &after.imports) &&
                        symbols_agree(&before->exports, &after.exports)},
        {"stack permissions", after.executable_stack == before->executable_stack},
        {"host or GPU code", digest_eq(code_before, &code)},
    };
    for (size_t i = 0; i < ARRAY_LEN(checks); i++)
        if (!checks[i].is_right)
            return error_new(a, "it came out with the wrong %s", checks[i].what);
    return NULL;
}
