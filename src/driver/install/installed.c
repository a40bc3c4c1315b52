/* The packages of the environment, and the notes in those that were built for it. */
#include "driver/install/job.h"

#include "base/fs.h"
#include "base/json.h"
#include "base/path.h"
#include "base/report.h"
#include "base/run.h"
#include "base/variables.h"
#include "engine/memo.h"
#include "toolchain/arch.h"
#include "toolchain/torch.h"
#include "wheel/check/installed.h"
#include "wheel/providers.h"
#include "wheel/wheel.h"

#include <string.h>

/* Both are in the `.dist-info` folder and its RECORD, so they go when the package does. */
#define NOTE_FILE "warpwheel.json"
#define ORIGIN_FILE "direct_url.json"

struct plan installed_packages(struct install_job *job) {
    struct arena *a = job->arena;
    struct plan packages = {0};
    for (size_t i = 0; i < job->python.site_dirs.count; i++) {
        const char *site = job->python.site_dirs.items[i];
        struct strlist names = fs_glob(a, site, "*-*.dist-info");
        for (size_t k = 0; k < names.count; k++) {
            const char *dir = path_join(a, site, names.items[k]), *stem = path_stem(a, dir);
            json_t *origin = json_try_read(a, path_join(a, dir, ORIGIN_FILE));
            struct item item = item_from_origin(a, origin);
            json_decref(origin);
            item.name = name_normalize(a, str_slice(a, stem, strcspn(stem, "-")));
            item.version = strchr(stem, '-') + 1;
            item.dist_info = dir;
            item.has_note = fs_exists(path_join(a, dir, NOTE_FILE));
            if (!plan_find(&packages, item.name))
                *VEC_ADD(a, &packages) = item;
        }
    }
    return packages;
}

/* What is asked for. Each is "" if nothing is. */

static const char *named_archs(const struct install_job *job) {
    const char *named = job->request.build.arch;
    for (const char **name = variable_names(job->arena, VAR_ARCHS).items; !named && *name; name++)
        named = os_env(*name);
    return named ? named : "";
}

static const char *named_toolkit(const struct install_job *job) {
    const char *named = job->request.build.cuda ? job->request.build.cuda : os_env("CUDA_HOME");
    return named ? named : "";
}

static struct strlist present_gpus(struct arena *a) {
    struct strlist gpus = gpus_as_items(a, VENDOR_CUDA), amd = gpus_as_items(a, VENDOR_ROCM);
    strlist_extend(a, &gpus, &amd);
    return gpus;
}

static const char *wanted_archs(const struct install_job *job) {
    if (*named_archs(job) && !str_eq(named_archs(job), "native"))
        return named_archs(job);
    struct strlist gpus = present_gpus(job->arena);
    return strlist_join(job->arena, &gpus, ";");
}

/* Staleness. */

static const char *present_torch(const struct install_job *job) {
    const char *root = python_find(job->arena, &job->python, "torch", NULL);
    struct torch torch;
    return root && succeeded(torch_open(job->arena, root, &torch)) ? torch.version_text : NULL;
}

/* A wheel for more GPUs than this machine's need not give way to one for those alone. */
static bool suits_gpus(const struct install_job *job, const json_t *note) {
    struct arena *a = job->arena;
    const char *built = json_text_at(a, note, "arch"), *wanted = built ? wanted_archs(job) : "";
    if (!*wanted || str_eq(wanted, json_text_at(a, note, "wanted_arch")))
        return true;
    struct strlist gpus = arch_items(a, wanted),
                   has = arch_items(a, str_replace(a, built, "+PTX", ""));
    for (size_t i = 0; i < gpus.count; i++)
        if (!strlist_has(&has, gpus.items[i]))
            return false;
    return !*named_archs(job);
}

static const char *why_stale(const struct install_job *job, const json_t *note,
                             bool torch_changes) {
    struct arena *a = job->arena;
    const char *torch = json_text_at(a, note, "torch"), *cuda = json_text_at(a, note, "cuda");
    const char *settings = strlist_join(a, &job->request.build.config_settings, "\n");
    const char *old_settings = json_text_at(a, note, "settings");
    if (torch && (torch_changes || !str_eq(torch, present_torch(job))))
        return str_printf(a, "was built for torch %s", torch);
    if (!suits_gpus(job, note))
        return str_printf(a, "was built for the architectures %s", json_text_at(a, note, "arch"));
    if (cuda && *named_toolkit(job) &&
        !str_eq(named_toolkit(job), json_text_at(a, note, "wanted_cuda")))
        return str_printf(a, "was built with another toolkit, CUDA %s", cuda);
    if (*settings && old_settings && !str_starts(old_settings, settings))
        return "was built with other settings";
    return NULL;
}

/* For a package with no note of its torch. One whose wheel was published would only come again. */
static const char *why_broken(const struct install_job *job, const struct item *item) {
    struct arena *a = job->arena;
    const char *text = fs_try_read(a, path_join(a, item->dist_info, "WHEEL"));
    struct check_options options = {.python = job->python.executable};
    struct installed_results results = {0};
    if (!text || !strstr(text, "-linux_") || item->is_wheel || str_eq(item->name, "torch"))
        return NULL;
    const char *installer = fs_try_read(a, path_join(a, item->dist_info, "INSTALLER"));
    if (!installer || !str_in(str_trim(a, installer), ARGV("pip", "uv")))
        return NULL;
    if (job->request.build.arch)
        options.gpus = arch_items(a, str_replace(a, job->request.build.arch, "+PTX", ""));
    if (failed(check_installed(a, item->name, &options, &results)) || !results.count)
        return NULL;
    return results.items[0].is_for_gpus && results.items[0].check.failed
               ? "does not suit this torch or these GPUs"
               : NULL;
}

/* The specs, with each bare address under the name of the package that came from there. */
static struct required find_required(struct install_job *job, const struct plan *packages) {
    struct arena *a = job->arena;
    struct required required = {&job->python};
    for (size_t i = 0; i < job->wanted.count; i++)
        if (job->wanted.items[i].name && !job->wanted.items[i].is_constraint)
            strlist_add(a, &required.requirements, job->wanted.items[i].text);
    for (const struct item *item = packages->items; item < packages->items + packages->count;
         item++)
        if (item->url && wanted_find(a, &job->wanted, NULL, item->url))
            strlist_add(a, &required.requirements, item->name);
    if (!job->request.no_dependencies)
        required_read(a, &required);
    return required;
}

static bool is_required(const struct required *required, const char *name) {
    for (size_t i = 0; i < required->packages.count; i++)
        if (str_eq(required->packages.items[i].name, name))
            return true;
    return false;
}

struct plan installed_stale(struct install_job *job, bool torch_changes, bool checks_others) {
    struct arena *a = job->arena;
    struct plan packages = installed_packages(job), stale = {0};
    struct required required = find_required(job, &packages);
    for (struct item *item = packages.items; item < packages.items + packages.count; item++) {
        bool is_named = wanted_find(a, &job->wanted, item->name, item->url) != NULL;
        if (!is_named && !is_required(&required, item->name))
            continue;
        json_t *note = json_try_read(a, path_join(a, item->dist_info, NOTE_FILE));
        item->why = note ? why_stale(job, note, torch_changes) : NULL;
        if (!item->why && is_named && checks_others && !json_text_at(a, note, "torch"))
            item->why = why_broken(job, item);
        json_decref(note);
        if (item->why)
            *VEC_ADD(a, &stale) = *item;
    }
    return stale;
}

void installed_warn_of_stale(struct install_job *job) {
    struct arena *a = job->arena;
    struct plan packages = installed_packages(job);
    for (const struct item *item = packages.items; item < packages.items + packages.count; item++) {
        json_t *note = json_try_read(a, path_join(a, item->dist_info, NOTE_FILE));
        const char *torch = json_text_at(a, note, "torch");
        json_decref(note);
        if (torch && !str_eq(torch, present_torch(job)))
            report_warning("%s was built for torch %s; `warpwheel install %s` builds it again",
                           item->name, torch, item->name);
    }
}

static void warn_of_conflicts(struct install_job *job, const struct item *item,
                              const struct plan *packages, const struct map *markers) {
    struct arena *a = job->arena;
    const char *text = fs_try_read(a, path_join(a, item->dist_info, "METADATA"));
    struct headers headers = headers_parse(a, text ? text : "");
    struct strlist lines = headers_get_all(a, &headers, "Requires-Dist");
    for (size_t i = 0; i < lines.count; i++) {
        struct requirement needed;
        if (failed(requirement_parse(a, lines.items[i], &needed)) ||
            !marker_holds(a, needed.marker, markers))
            continue;
        const char *name = name_normalize(a, needed.name);
        const struct item *now = plan_find(&job->plan, name) ? plan_find(packages, name) : NULL;
        if (now && !specifiers_allow(a, &needed.specifiers, now->version))
            report_warning("%s %s requires `%s`, but %s is installed; name both to find versions "
                           "that agree",
                           item->name, item->version, lines.items[i], now->version);
    }
}

/* Installers heed only the requirements of what is named, and the last command turns pip's own
 * warning off. */
void installed_warn_of_conflicts(struct install_job *job) {
    struct arena *a = job->arena;
    struct map markers = marker_environment(a, release_text(a, job->python.version));
    struct plan packages = installed_packages(job);
    for (size_t i = 0; !job->request.no_dependencies && i < packages.count; i++)
        warn_of_conflicts(job, &packages.items[i], &packages, &markers);
}

/* Writing. */

static const char *dump(struct arena *a, json_t *json) {
    const char *text = json_dump_text(a, json, JSON_SORT_KEYS);
    json_decref(json);
    return text;
}

static const char *note_text(const struct install_job *job, const struct built *built) {
    struct arena *a = job->arena;
    const struct build_result *result = &built->result;
    return dump(a, json_pack("{s:s?, s:s?, s:s?, s:s?, s:s*, s:s*, s:s*}", "wheel",
                             file_state(a, NULL, result->path), "torch", result->torch, "cuda",
                             result->cuda, "arch", result->arch, "wanted_arch",
                             result->arch ? wanted_archs(job) : NULL, "wanted_cuda",
                             result->cuda ? named_toolkit(job) : NULL, "settings",
                             strlist_join(a, &built->settings, "\n")));
}

/* As PEP 610 has it. NULL for a package from an index. */
static const char *origin_text(struct arena *a, const struct item *item) {
    if (!item->url)
        return NULL;
    struct origin origin = origin_parse(a, item->url);
    const char *commit = item->built->commit ? item->built->commit : origin.revision;
    json_t *json = json_pack("{s:s, s:s*}", "url", origin.url, "subdirectory", origin.subdirectory);
    if (origin.vcs)
        json_object_set_new(json, "vcs_info",
                            json_pack("{s:s, s:s, s:s*}", "vcs", origin.vcs, "commit_id",
                                      commit ? commit : "", "requested_revision", origin.revision));
    else if (origin_folder(a, item->url))
        json_object_set_new(json, "dir_info",
                            item->is_editable ? json_pack("{s:b}", "editable", 1) : json_object());
    else
        json_object_set_new(json, "archive_info", json_object());
    return dump(a, json);
}

static const char *dist_info_of(struct install_job *job, const char *name) {
    struct plan packages = installed_packages(job);
    const struct item *item = plan_find(&packages, name);
    return item ? item->dist_info : NULL;
}

bool installed_is_same(struct install_job *job, const struct item *item) {
    struct arena *a = job->arena;
    const char *dir = item->built ? dist_info_of(job, item->name) : NULL;
    const char *note = dir ? fs_try_read(a, path_join(a, dir, NOTE_FILE)) : NULL;
    return note && str_eq(note, note_text(job, item->built)) &&
           str_eq(fs_try_read(a, path_join(a, dir, ORIGIN_FILE)), origin_text(a, item));
}

/* Writes a file of the folder, or with a NULL `text` removes it, and makes RECORD agree. */
static struct error *set_file(struct arena *a, const char *dir, const char *name,
                              const char *text) {
    const char *member = path_join(a, path_base(dir), name), *record = path_join(a, dir, "RECORD");
    struct strbuf rows = {0};
    char *old = NULL;
    TRY(fs_read(a, record, &old, NULL));
    struct strlist lines = str_split(a, old, "\r\n");
    for (size_t i = 0; i < lines.count; i++)
        if (!str_starts(lines.items[i], str_printf(a, "%s,", member)))
            strbuf_addf(a, &rows, "%s\n", lines.items[i]);
    if (text) {
        struct digest digest = hash_bytes(text, strlen(text));
        record_add_row(a, &rows, member, &digest, strlen(text));
    }
    TRY(fs_write(a, record, rows.data, rows.size));
    return text ? fs_write_text(a, path_join(a, dir, name), text)
                : fs_remove_tree(a, path_join(a, dir, name));
}

static const char *pending_path(const struct install_job *job) {
    return path_join(job->arena, job->kept_dir, "pending-notes.json");
}

struct error *installed_prepare_notes(struct install_job *job) {
    struct arena *a = job->arena;
    json_t *notes = json_object();
    for (const struct item *item = job->plan.items; item < job->plan.items + job->plan.count;
         item++)
        if (item->built && !item->is_done)
            json_object_set_new(
                notes, item->name,
                json_pack("{s:s, s:s, s:s*}", "wheel", file_url(a, item->built->result.path),
                          "note", note_text(job, item->built), "origin", origin_text(a, item)));
    return fs_write_text(a, pending_path(job), dump(a, notes));
}

static struct error *annotate(struct arena *a, const struct item *package, const json_t *pending) {
    const char *wheel = json_text_at(a, pending, "wheel");
    if (!wheel || !package->url ||
        !str_eq(origin_parse(a, package->url).path, origin_parse(a, wheel).path))
        return NULL;
    TRY(set_file(a, package->dist_info, NOTE_FILE, json_text_at(a, pending, "note")));
    return set_file(a, package->dist_info, ORIGIN_FILE, json_text_at(a, pending, "origin"));
}

struct error *installed_annotate(struct install_job *job) {
    struct arena *a = job->arena;
    json_t *notes = json_try_read(a, pending_path(job));
    struct plan packages = notes ? installed_packages(job) : (struct plan){0};
    struct error *err = NULL;
    for (size_t i = 0; !err && i < packages.count; i++)
        err = annotate(a, &packages.items[i], json_object_get(notes, packages.items[i].name));
    json_decref(notes);
    return err ? err : fs_remove_tree(a, pending_path(job));
}
