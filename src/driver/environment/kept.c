/* An environment cannot be moved, so it is made in its place, under a lock. It counts only while it
 * has its record, which is written last and removed before any change. */
#include "driver/environment/kept.h"

#include "base/fs.h"
#include "base/path.h"
#include "base/report.h"
#include "base/run.h"
#include "driver/environment/inputs.h"
#include "driver/environment/upkeep.h"
#include "toolchain/search.h"

#include <string.h>

/* Lists the local wheels that the environment was made from. The number is the format's. */
#define RECORD "warpwheel-environment-1"

struct job {
    const struct env_spec *spec;
    const struct torch_choice *torch; /* if that is all it holds */
    struct local_wheels wheels;       /* the spec's, and those that its requirements name */
    struct strlist pins;
    struct install install;
    struct venv venv;
};

static void hash_words(struct hasher *hasher, const struct strlist *words) {
    hasher_add(hasher, &words->count, sizeof words->count);
    for (size_t i = 0; i < words->count; i++)
        hasher_add_field(hasher, words->items[i]);
}

/* The name is the same in every version of warpwheel, so that an upgrade downloads nothing. */
static const char *folder_of(struct arena *a, const struct job *job) {
    const struct python *python = job->spec->python;
    struct memo inputs = memo_begin();
    struct hasher hasher;
    hasher_start(&hasher);
    hasher_add_field(&hasher, RECORD);
    /* Containers share this folder with the host, and each has its own Python at the same path. */
    hasher_add_field(&hasher, os_env("WARPWHEEL_CONTAINER") ? os_env("WARPWHEEL_CONTAINER") : "");
    hasher_add_field(&hasher, python->executable);
    hasher_add_field(&hasher, release_text(a, python->version));
    hasher_add_field(&hasher, job->install.index ? job->install.index : "");
    hash_words(&hasher, &job->spec->below);
    hash_words(&hasher, &job->install.requirements);
    hash_words(&hasher, &job->install.find_links);
    if (job->install.replacements.count)
        hash_words(&hasher, &job->install.replacements);
    if (job->install.requirements.count)
        install_note_inputs(a, &inputs, &job->install);
    memo_hash(a, &inputs, &hasher);
    struct digest digest = hasher_finish(&hasher);
    return str_printf(a, "%s/%s%s-%.16s", envs_dir(a), python->abi_tag, job->torch ? "-torch" : "",
                      digest_hex(a, &digest));
}

static struct strlist fingerprint(struct arena *a, const struct job *job) {
    return local_wheels_fingerprint(a, &job->wheels, &job->pins, job->venv.site);
}

static void add_names_not_in(struct arena *a, const struct strlist *lines,
                             const struct strlist *others, struct strlist *names) {
    for (size_t i = 0; i < lines->count; i++)
        if (!strlist_has(others, lines->items[i]))
            strlist_add_unique(a, names,
                               str_slice(a, lines->items[i], strcspn(lines->items[i], " ")));
}

/* False unless the environment is complete. `changed` gets the packages that are out of date. */
static bool examine(struct arena *a, const struct job *job, struct strlist *changed) {
    const char *record = fs_try_read(a, path_join(a, job->venv.root, RECORD));
    if (!record || !fs_is_file(job->venv.python))
        return false;
    struct strlist then = str_split(a, record, "\n"), now = fingerprint(a, job);
    add_names_not_in(a, &then, &now, changed);
    add_names_not_in(a, &now, &then, changed);
    return true;
}

static struct error *create(struct arena *a, const struct job *job) {
    const struct env_spec *spec = job->spec;
    if (spec->requirements.count)
        report_status("Installing", "%s for %s%s", quoted_list(a, &spec->requirements),
                      spec->python->abi_tag,
                      job->install.index
                          ? str_printf(a, ", from PyTorch's `%s`", path_base(job->install.index))
                          : "");
    return venv_create(a, &job->venv, &spec->below);
}

/* A wheel that was replaced during the install is left out, and so is installed again next time. */
static struct error *install_and_record(struct arena *a, const struct job *job,
                                        const char *record) {
    struct strlist offered = local_wheels_fingerprint(a, &job->wheels, &job->pins, NULL);
    TRY(local_wheels_install(a, &job->wheels, &job->venv, &job->install));
    if (job->torch)
        TRY(torch_choice_check(a, job->torch, job->venv.site));
    struct strlist lines = fingerprint(a, job), certain = {0};
    for (size_t i = 0; i < lines.count; i++)
        if (strlist_has(&offered, lines.items[i]))
            strlist_add(a, &certain, lines.items[i]);
    return fs_write_text(a, record, strlist_join(a, &certain, "\n"));
}

static struct error *bring_up_to_date(struct arena *a, const struct job *job) {
    const char *record = path_join(a, job->venv.root, RECORD);
    struct strlist changed = {0};
    bool is_complete = examine(a, job, &changed);
    if (is_complete && !changed.count)
        return NULL;
    os_remove(record);
    if (is_complete)
        report_status("Reinstalling", "%s, whose wheel changed", quoted_list(a, &changed));
    TRY(is_complete ? venv_uninstall(a, &job->venv, &changed) : create(a, job));
    return install_and_record(a, job, record);
}

static const char *torch_among(struct arena *a, const struct strlist *sites) {
    const char *version = NULL;
    for (size_t i = 0; !version && i < sites->count; i++)
        version = site_package_version(a, sites->items[i], "torch");
    return version;
}

static struct error *plan(struct arena *a, struct job *job) {
    const struct env_spec *spec = job->spec;
    struct install *install = &job->install;
    struct local_wheels chosen = {0};
    for (size_t i = 0; i < spec->wheels.count; i++)
        *VEC_ADD(a, &job->wheels) = spec->wheels.items[i];
    local_wheels_add_named(a, &spec->requirements, spec->python, &job->wheels);
    TRY(local_wheels_choose(a, &job->wheels, spec->python, &spec->requirements, &chosen));
    job->pins = local_wheels_pins(a, &chosen);
    install->replacements = local_wheels_replacing(a, &chosen, &spec->below);
    strlist_extend(a, &install->requirements, &spec->requirements);
    strlist_extend_unique(a, &install->requirements, &job->pins);
    strlist_sort(&install->requirements);
    if (spec->requirements.count)
        install->find_links = spec->wheels.find_links;
    install->index = job->torch ? job->torch->index : NULL;
    install->torch_below = torch_among(a, &spec->below);
    install->no_cache = spec->no_cache;
    install->offline = spec->offline;
    job->venv = venv_at(a, spec->python, folder_of(a, job));
    return NULL;
}

static struct error *ensure(struct arena *a, struct job *job) {
    TRY(plan(a, job));
    const char *root = job->venv.root;
    struct strlist changed = {0};
    env_note_use(a, root);
    if (examine(a, job, &changed) && !changed.count)
        return NULL;
    struct os_file lock = {0};
    TRY(lock_take(a, str_printf(a, "%s.lock", root), str_printf(a, "`%s`", root), &lock));
    struct error *err = bring_up_to_date(a, job);
    if (err)
        (void)fs_remove_tree(a, root);
    os_close(&lock);
    return error_wrap(a, err, "cannot make an environment for %s%s%s", job->spec->python->abi_tag,
                      job->spec->requirements.count ? " with " : "",
                      quoted_list(a, &job->spec->requirements));
}

struct error *env_ensure(struct arena *a, const struct env_spec *spec, struct venv *out) {
    struct job job = {.spec = spec};
    TRY(ensure(a, &job));
    *out = job.venv;
    return NULL;
}

/* Each set of links would mean another copy of torch, so they count only if they may have one. */
static bool may_offer_torch(struct arena *a, const struct local_wheels *wheels) {
    for (size_t i = 0; i < wheels->find_links.count; i++)
        if (!fs_is_dir(wheels->find_links.items[i]))
            return true;
    return local_wheels_have(a, wheels, "torch");
}

struct error *env_add_torch(struct arena *a, struct env_spec *spec,
                            const struct torch_choice *torch) {
    struct env_spec alone = {.python = spec->python, .offline = spec->offline};
    strlist_add(a, &alone.requirements, torch->requirement);
    if (may_offer_torch(a, &spec->wheels))
        alone.wheels = spec->wheels;
    struct job job = {.spec = &alone, .torch = torch};
    TRY(ensure(a, &job));
    strlist_add(a, &spec->below, job.venv.site);
    return torch_choice_check(a, torch, job.venv.site);
}
