#include "toolchain/store/entry.h"

#include "base/dirs.h"
#include "base/fs.h"
#include "base/json.h"
#include "base/path.h"
#include "format/version.h"
#include "toolchain/store/catalog.h"

#include <stdlib.h>
#include <string.h>

static const char record_name[] = "warpwheel-toolkit.json";
enum { RECORD_FORMAT = 1 };

const char *toolkit_kind_name(enum toolkit_kind kind) {
    static const char *const names[TOOLKIT_KIND_COUNT] = {"cuda", "libtorch", "manylinux"};
    return names[kind];
}

bool toolkit_kind_named(const char *name, enum toolkit_kind *out) {
    for (*out = TOOLKIT_CUDA; *out < TOOLKIT_KIND_COUNT; (*out)++)
        if (str_eq(name, toolkit_kind_name(*out)))
            return true;
    *out = TOOLKIT_CUDA;
    return false;
}

const char *toolkit_name(struct arena *a, enum toolkit_kind kind, const char *version,
                         const char *variant) {
    return str_printf(a, "%s@%s%s%s", toolkit_kind_name(kind), version, variant ? "+" : "",
                      variant ? variant : "");
}

const char *toolkits_dir(struct arena *a) {
    return fs_absolute(a, path_join(a, dirs_home(a), "toolkits"));
}

static bool is_for_host(const struct toolkit *toolkit) {
    const struct store_platform *host = store_host_platform();
    return host && str_eq(toolkit->platform, host->name);
}

const char *toolkit_entry_dir(struct arena *a, const struct toolkit *toolkit) {
    const char *parent = toolkits_dir(a);
    if (!is_for_host(toolkit))
        parent = path_join(a, parent, toolkit->platform);
    const char *name = toolkit_name(a, toolkit->kind, toolkit->version, toolkit->variant);
    return str_printf(a, "%s/%s-%s", parent, str_replace(a, name, "@", "-"), toolkit->source);
}

static const char *text_field(struct arena *a, const json_t *record, const char *key) {
    const char *text = json_text_at(a, record, key);
    return text && path_stays_inside(text) ? text : NULL;
}

bool toolkit_read(struct arena *a, const char *dir, struct toolkit *out) {
    json_t *record = json_try_read(a, path_join(a, dir, record_name));
    const char *kind = text_field(a, record, "kind"), *root = text_field(a, record, "root");
    *out = (struct toolkit){
        .version = text_field(a, record, "version"),
        .variant = text_field(a, record, "variant"),
        .platform = text_field(a, record, "platform"),
        .source = text_field(a, record, "source"),
        .root = root ? path_join(a, dir, root) : dir,
        .dir = dir,
        .components = json_strings(a, json_object_get(record, "components")),
    };
    struct release release;
    bool valid = json_integer_value(json_object_get(record, "format")) == RECORD_FORMAT &&
                 toolkit_kind_named(kind, &out->kind) && out->version &&
                 release_parse(out->version, &release) && out->platform && out->source;
    json_decref(record);
    if (valid)
        out->name = toolkit_name(a, out->kind, out->version, out->variant);
    return valid;
}

struct error *toolkit_write(struct arena *a, const struct toolkit *toolkit, const char *dir,
                            const char *root) {
    json_t *components = json_from_strings(&toolkit->components);
    json_t *record = json_pack("{si ss ss ss* ss ss ss* so}", "format", RECORD_FORMAT, "kind",
                               toolkit_kind_name(toolkit->kind), "version", toolkit->version,
                               "variant", toolkit->variant, "platform", toolkit->platform, "source",
                               toolkit->source, "root", root, "components", components);
    const char *text = json_dump_text(a, record, JSON_INDENT(2));
    json_decref(record);
    if (!text)
        return error_new(a, "cannot describe the toolkit in `%s`", dir);
    return fs_write_text(a, path_join(a, dir, record_name), text);
}

static struct release release_of(const struct toolkit *toolkit) {
    struct release release = {0};
    release_parse(toolkit->version, &release);
    return release;
}

static int compare_entries(const void *left_entry, const void *right_entry) {
    const struct toolkit *left = left_entry, *right = right_entry;
    if (left->kind != right->kind)
        return left->kind < right->kind ? -1 : 1;
    int order = release_compare(release_of(right), release_of(left));
    return order ? order : strcmp(left->dir, right->dir);
}

static void add_entries(struct arena *a, const char *parent, bool descend,
                        struct toolkit_list *list) {
    struct strlist names = fs_glob(a, parent, "*");
    for (size_t i = 0; i < names.count; i++) {
        const char *dir = path_join(a, parent, names.items[i]);
        struct toolkit toolkit;
        if (toolkit_read(a, dir, &toolkit))
            *VEC_ADD(a, list) = toolkit;
        else if (descend)
            add_entries(a, dir, false, list);
    }
}

struct toolkit_list toolkits_everywhere(struct arena *a) {
    struct toolkit_list list = {0};
    add_entries(a, toolkits_dir(a), true, &list);
    if (list.count)
        qsort(list.items, list.count, sizeof *list.items, compare_entries);
    return list;
}

struct toolkit_list toolkits_installed(struct arena *a, enum toolkit_kind kind) {
    struct toolkit_list all = toolkits_everywhere(a), list = {0};
    for (size_t i = 0; i < all.count; i++)
        if (all.items[i].kind == kind && is_for_host(&all.items[i]))
            *VEC_ADD(a, &list) = all.items[i];
    return list;
}

bool toolkit_matches(const struct toolkit *toolkit, const struct toolkit_request *request) {
    struct release wanted = {0}, release = release_of(toolkit);
    if (request->version)
        release_parse(request->version, &wanted);
    return toolkit->kind == request->kind && str_eq(toolkit->platform, request->platform) &&
           wanted.parts <= release.parts && release_starts(release, wanted) &&
           (!request->variant || str_eq(toolkit->variant, request->variant)) &&
           (!request->dir || str_eq(toolkit->dir, request->dir)) &&
           (!request->source || str_eq(toolkit->source, request->source));
}

/* The key leaves out the patch and the variant, which one source learns only by downloading. */
struct error *toolkit_lock(struct arena *a, const struct toolkit *toolkit, struct os_file *lock,
                           const char **work_dir) {
    *work_dir =
        str_printf(a, "%s/.work/%s-%s-%s-%s", toolkits_dir(a), toolkit_kind_name(toolkit->kind),
                   release_minor_text(a, release_of(toolkit)), toolkit->source, toolkit->platform);
    return lock_take(a, str_printf(a, "%s.lock", *work_dir),
                     toolkit_name(a, toolkit->kind, toolkit->version, NULL), lock);
}

/* Renamed away first, so that an interrupt cannot leave part of an entry behind. */
static struct error *remove_entry(struct arena *a, const char *dir, const char *work_dir) {
    TRY(fs_remove_tree(a, work_dir));
    if (fs_exists(dir))
        TRY(os_rename(a, dir, work_dir));
    return fs_remove_tree(a, work_dir);
}

struct error *toolkit_remove(struct arena *a, const struct toolkit *toolkit) {
    struct os_file lock = {0};
    const char *work_dir;
    struct error *err = toolkit_lock(a, toolkit, &lock, &work_dir);
    if (!err)
        err = remove_entry(a, toolkit->dir, work_dir);
    os_close(&lock);
    return error_wrap(a, err, "cannot remove %s", toolkit->name);
}
