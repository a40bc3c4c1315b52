/* Edits the binaries of a repaired wheel. */
#include "base/path.h"
#include "base/report.h"
#include "base/run.h"
#include "wheel/repair/internal.h"

/* Reading an edited binary back, since patchelf and strip can damage one without a word. */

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

/* A hash of the sections that hold host and GPU code and constants. */
static struct error *repair_hash_code(struct arena *a, const char *path,
                                      const struct binary_facts *facts, struct digest *out) {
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

/* Returns the name that a needed library has after the edit, or NULL if the need is dropped. */
static const char *renamed(const struct repaired_binary *binary, const char *library) {
    for (size_t i = 0; i < binary->renamings.count; i++)
        if (str_eq(binary->renamings.items[i].from, library))
            return binary->renamings.items[i].to;
    return library;
}

static bool needs_agree(struct arena *a, const struct repaired_binary *binary,
                        const struct binary_facts *after) {
    struct strlist expected = {0};
    for (size_t i = 0; i < binary->facts->needed.count; i++) {
        const char *library = renamed(binary, binary->facts->needed.items[i]);
        if (library)
            strlist_add(a, &expected, library);
    }
    return str_eq(strlist_join(a, &expected, "\n"), strlist_join(a, &after->needed, "\n"));
}

static bool version_needs_agree(const struct repaired_binary *binary,
                                const struct binary_facts *after) {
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

static bool search_path_agrees(struct arena *a, const struct repaired_binary *binary,
                               const struct binary_facts *after) {
    if (!binary->sets_search_path)
        return str_eq(after->rpath, binary->facts->rpath) &&
               str_eq(after->runpath, binary->facts->runpath);
    const char *wanted = strlist_join(a, &binary->search_path, ":");
    return !after->runpath && str_eq(after->rpath, *wanted ? wanted : NULL);
}

/* Checks that `edited` is what `binary` was meant to become, and nothing else has changed. */
static struct error *repair_verify(struct arena *a, const struct repaired_binary *binary,
                                   const struct digest *code_before, const char *edited) {
    const struct binary_facts *before = binary->facts;
    struct binary_facts after;
    struct digest code;
    TRY(error_wrap(
        a, binary_read_file(a, edited, BINARY_WITH_EXPORTS | BINARY_WITHOUT_GPU_CODE, &after),
        "the edit damaged it"));
    if (after.load_fault && !before->load_fault)
        return error_new(a, "the edit made it unloadable: %s", after.load_fault);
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
            return error_new(a, "the edit left it with the wrong %s", checks[i].what);
    return NULL;
}

/* One binary on its way through patchelf, which gets one edit a call: given several, version 0.14
 * can corrupt the file and still report success. */
struct patching {
    const struct repaired_binary *binary;
    const char *patchelf, *path;
};

static struct error *find_patchelf(struct arena *a, const struct repair *repair, const char **out) {
    const char *own_path = os_own_path(a);
    const char *beside = own_path ? path_join(a, path_dir(a, own_path), "patchelf") : NULL;
    *out = repair->options->patchelf;
    if (!*out)
        *out = beside && fs_is_file(beside) ? beside : fs_which(a, "patchelf");
    if (*out)
        return NULL;
    return error_hint(a, error_new(a, "`patchelf` is not on `PATH`"),
                      "install it: `pip install patchelf`, or your system's package");
}

static bool is_ending_of(const char *text, const char *name) {
    return name && *name && str_ends(text, name);
}

/* A linker stores a name that ends another string only once: `lib` inside `/opt/x/lib`. */
static bool shares_storage(const struct binary_facts *facts, const char *path) {
    const struct symbol_list *lists[] = {&facts->imports, &facts->exports};
    for (size_t i = 0; i < ARRAY_LEN(lists); i++)
        for (size_t j = 0; j < lists[i]->count; j++)
            if (is_ending_of(path, lists[i]->items[j].name))
                return true;
    return is_ending_of(path, facts->soname);
}

/* Setting the path also blanks the old one's text, which would otherwise leak a build folder. */
static struct error *set_search_path(struct arena *a, const struct patching *p) {
    const struct binary_facts *facts = p->binary->facts;
    const char *old = facts->runpath ? facts->runpath : facts->rpath;
    const char *wanted = strlist_join(a, &p->binary->search_path, ":");
    bool must_keep_text = old && (shares_storage(facts, old) || (facts->runpath && facts->rpath));
    if (must_keep_text)
        TRY(run_argv(a, ARGV(p->patchelf, "--remove-rpath", p->path), NULL));
    if (*wanted || !must_keep_text)
        TRY(run_argv(a, ARGV(p->patchelf, "--force-rpath", "--set-rpath", wanted, p->path), NULL));
    return *wanted ? NULL : run_argv(a, ARGV(p->patchelf, "--remove-rpath", p->path), NULL);
}

static struct error *patch(struct arena *a, const struct patching *p) {
    const struct repaired_binary *binary = p->binary;
    if (!str_eq(binary->soname, binary->facts->soname))
        TRY(run_argv(a, ARGV(p->patchelf, "--set-soname", binary->soname, p->path), NULL));
    for (size_t i = 0; i < binary->renamings.count; i++) {
        const struct renaming *change = &binary->renamings.items[i];
        TRY(run_argv(a,
                     change->to
                         ? ARGV(p->patchelf, "--replace-needed", change->from, change->to, p->path)
                         : ARGV(p->patchelf, "--remove-needed", change->from, p->path),
                     NULL));
    }
    return binary->sets_search_path ? set_search_path(a, p) : NULL;
}

static bool needs_patching(const struct repaired_binary *binary) {
    return !binary->own || binary->renamings.count || binary->sets_search_path;
}

static bool needs_stripping(const struct repair *repair, const struct repaired_binary *binary) {
    return repair->options->strip && binary->facts->debug_size;
}

static struct error *strip(struct arena *a, const char *path) {
    const char *program = os_env("STRIP");
    struct error *err = run_argv(a, ARGV(program ? program : "strip", "--strip-all", path), NULL);
    return error_hint(a, err, "set `STRIP` to a `strip` program for the wheel's machine");
}

/* Stripping comes first, as `strip` can misplace the segments that patchelf adds. */
static struct error *edit_copy(struct arena *a, const struct repair *repair,
                               struct repaired_binary binary, const char *path) {
    TRY(binary.own ? zip_extract(a, &repair->edit.wheel.zip, binary.own->content, path, NULL)
                   : fs_copy_unflushed(a, binary.outside_path, path));
    struct binary_facts before;
    struct digest code;
    TRY(binary_read_file(a, path, BINARY_WITH_EXPORTS | BINARY_WITHOUT_GPU_CODE, &before));
    TRY(repair_hash_code(a, path, &before, &code));
    binary.facts = &before;

    if (needs_stripping(repair, &binary))
        TRY(strip(a, path));
    if (needs_patching(&binary)) {
        struct patching patching = {.binary = &binary, .path = path};
        TRY(find_patchelf(a, repair, &patching.patchelf));
        TRY(patch(a, &patching));
    }
    return error_hint(a, repair_verify(a, &binary, &code, path),
                      "a newer patchelf may do better: `pip install --upgrade patchelf`");
}

static void record_edit(struct arena *a, struct repair *repair,
                        const struct repaired_binary *binary, const char *path) {
    if (binary->own) {
        binary->own->replacement = path;
        strlist_add(a, &repair->result->edited, binary->member);
        report_detail("edited `%s`; its search path is `%s`", binary->member,
                      strlist_join(a, &binary->search_path, ":"));
    } else {
        zip_add_file(a, &repair->edit.added, binary->member, path)->executable = true;
        report_status("Bundled", "%s as %s", binary->outside_path, binary->member);
    }
}

struct error *repair_apply(struct arena *a, struct repair *repair) {
    for (size_t i = 0; i < repair->binaries.count; i++) {
        const struct repaired_binary *binary = repair->binaries.items[i];
        if (!needs_patching(binary) && !needs_stripping(repair, binary))
            continue;
        if (!repair->scratch.path)
            TRY(scratch_dir_begin(a, NULL, &repair->scratch));
        const char *path = str_printf(a, "%s/%zu", repair->scratch.path, i);
        struct arena scratch = {0};
        struct error *err = error_copy(a, edit_copy(&scratch, repair, *binary, path));
        arena_free(&scratch);
        TRY(error_wrap(a, err, "cannot edit `%s`", binary->member));
        record_edit(a, repair, binary, path);
    }
    return NULL;
}
