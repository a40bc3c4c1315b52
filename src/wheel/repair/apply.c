#include "base/path.h"
#include "base/report.h"
#include "base/run.h"
#include "wheel/repair/job.h"

/* One binary on its way through patchelf, which gets one edit a call: given several, version 0.14
 * can corrupt the file and still report success. */
struct patching {
    const struct linked *binary;
    const char *patchelf, *path;
};

static struct error *find_patchelf(struct arena *a, const struct repair_job *job,
                                   const char **out) {
    const char *own_path = os_own_path(a);
    const char *beside = own_path ? path_join(a, path_dir(a, own_path), "patchelf") : NULL;
    *out = job->options->patchelf;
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
    const struct linked *binary = p->binary;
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

static bool needs_patching(const struct linked *binary) {
    return !binary->own || binary->renamings.count || binary->sets_search_path;
}

static bool needs_stripping(const struct repair_job *job, const struct linked *binary) {
    return job->options->strip && binary->facts->debug_size;
}

static struct error *strip(struct arena *a, const char *path) {
    const char *program = os_env("STRIP");
    struct error *err = run_argv(a, ARGV(program ? program : "strip", "--strip-all", path), NULL);
    return error_hint(a, err, "set `STRIP` to a `strip` program for the wheel's machine");
}

/* Stripping comes first, as `strip` can misplace the segments that patchelf adds. */
static struct error *edit_copy(struct arena *a, const struct repair_job *job, struct linked binary,
                               const char *path) {
    TRY(binary.own ? zip_extract(a, &job->edit.wheel.zip, binary.own->content, path, NULL)
                   : fs_copy(a, binary.outside_path, path));
    struct binary_facts before;
    struct digest code;
    TRY(binary_read_file(a, path, BINARY_WITH_EXPORTS | BINARY_WITHOUT_GPU_CODE, &before));
    TRY(repair_hash_code(a, path, &before, &code));
    binary.facts = &before;

    if (needs_stripping(job, &binary))
        TRY(strip(a, path));
    if (needs_patching(&binary)) {
        struct patching patching = {.binary = &binary, .path = path};
        TRY(find_patchelf(a, job, &patching.patchelf));
        TRY(patch(a, &patching));
    }
    return error_hint(a, repair_verify(a, &binary, &code, path),
                      "a newer patchelf may do better: `pip install --upgrade patchelf`");
}

static void record_edit(struct arena *a, struct repair_job *job, const struct linked *binary,
                        const char *path) {
    if (binary->own) {
        binary->own->replacement = path;
        strlist_add(a, &job->result->edited, binary->member);
        report_detail("edited `%s`; its search path is `%s`", binary->member,
                      strlist_join(a, &binary->search_path, ":"));
    } else {
        zip_add_file(a, &job->edit.added, binary->member, path)->executable = true;
        report_status("Bundled", "%s as %s", binary->outside_path, binary->member);
    }
}

struct error *repair_apply(struct arena *a, struct repair_job *job) {
    for (size_t i = 0; i < job->binaries.count; i++) {
        const struct linked *binary = job->binaries.items[i];
        if (!needs_patching(binary) && !needs_stripping(job, binary))
            continue;
        if (!job->scratch.path)
            TRY(scratch_dir_begin(a, NULL, &job->scratch));
        const char *path = str_printf(a, "%s/%zu", job->scratch.path, i);
        struct arena scratch = {0};
        struct error *err = error_copy(a, edit_copy(&scratch, job, *binary, path));
        arena_free(&scratch);
        TRY(error_wrap(a, err, "cannot edit `%s`", binary->member));
        record_edit(a, job, binary, path);
    }
    return NULL;
}
