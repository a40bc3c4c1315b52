/* Reading the inputs, and lining up their files. */
#include "base/path.h"
#include "wheel/dll_hook.h"
#include "wheel/merge/job.h"
#include "wheel/verify.h"

#include <stdatomic.h>
#include <string.h>

struct surveying {
    const struct merge_job *job;
    struct arena *arenas; /* these two, for each input */
    struct error **errors;
    atomic_size_t next;
};

static void survey_some(void *context, unsigned thread) {
    (void)thread;
    struct surveying *s = context;
    for (size_t i; (i = atomic_fetch_add(&s->next, 1)) < s->job->inputs.count;) {
        struct merge_input *input = s->job->inputs.items[i];
        s->errors[i] = survey_wheel(&s->arenas[i], input->path, SURVEY_HASHES | SURVEY_LAYOUTS,
                                    &input->survey);
    }
}

/* Side by side, since one library is often most of a wheel and keeps only one core busy. */
static struct error *survey_all(struct arena *a, const struct merge_job *job) {
    size_t count = job->inputs.count;
    struct surveying s = {job, arena_array(a, count, sizeof(struct arena)),
                          arena_array(a, count, sizeof(struct error *))};
    os_run_threads(count < os_cpu_count() ? (unsigned)count : os_cpu_count(), survey_some, &s);
    for (size_t i = 0; i < count; i++)
        arena_adopt(a, &s.arenas[i]);
    for (size_t i = 0; i < count; i++)
        TRY(s.errors[i]);
    return NULL;
}

static struct error *verify(struct arena *a, const struct merge_input *input) {
    const struct wheel *wheel = &input->survey.wheel;
    struct digest *digests = arena_array(a, wheel->zip.count, sizeof *digests);
    for (size_t i = 0; i < wheel->zip.count; i++) {
        const struct surveyed_member *member = &input->survey.members[i];
        const char *damage = member->damage, *name = wheel->zip.entries[i].name;
        if (!damage && (strstr(path_base(name), ".so") || str_ends(name, ".pyd")))
            damage = member->binary_damage;
        if (damage)
            return error_new(a, "cannot read `%s` in `%s`: %s", name, input->path, damage);
        digests[i] = member->digest;
    }
    return wheel_compare_record(a, wheel, digests);
}

static struct error *read_headers(struct arena *a, struct merge_input *input) {
    TRY(wheel_read_headers(a, &input->survey.wheel, &input->metadata, &input->info));
    if (!headers_get(&input->metadata, "Name"))
        return error_new(a, "METADATA in `%s` has no `Name`", input->path);
    return NULL;
}

struct error *copy_text(struct arena *a, const struct copy *copy, const char **text) {
    char *data = NULL;
    if (!copy->text)
        TRY(zip_read(a, copy->zip, copy->entry, &data, NULL));
    *text = data ? data : copy->text;
    return NULL;
}

/* A hook names one build's folders, so it is no part of what is compared. */
static struct error *remove_dll_hook(struct arena *a, struct merge_job *job, struct copy *copy) {
    const char *text = NULL;
    TRY(copy_text(a, copy, &text));
    copy->text = dll_hook_remove(a, text, &job->dll_dirs);
    copy->had_dll_hook = copy->text != NULL;
    if (copy->text)
        copy->digest = hash_bytes(copy->text, strlen(copy->text));
    return NULL;
}

/* NULL for the files that are written anew. */
static const char *installed_path(struct arena *a, const struct merge_job *job,
                                  const struct wheel *wheel, const char *member) {
    const char *info_file = path_below(member, wheel->dist_info);
    if (!info_file)
        return wheel_installed_path(a, wheel, member);
    bool is_rewritten = str_eq(info_file, "METADATA") || str_eq(info_file, "WHEEL") ||
                        wheel_is_record(wheel->dist_info, member);
    return is_rewritten ? NULL : path_join(a, wheel_dist_info(a, &job->name), info_file);
}

static struct error *list_copies(struct arena *a, struct merge_job *job,
                                 struct merge_input *input) {
    const struct wheel *wheel = &input->survey.wheel;
    for (size_t i = 0; i < wheel->zip.count; i++) {
        const struct zip_entry *entry = &wheel->zip.entries[i];
        const struct surveyed_member *member = &input->survey.members[i];
        const char *installed = entry->is_dir ? NULL : installed_path(a, job, wheel, entry->name);
        if (!installed)
            continue;
        if (map_has(&input->copies, installed))
            return error_new(a, "`%s` installs two files as `%s`", input->path, installed);
        struct copy *copy = ARENA_NEW(a, struct copy);
        *copy = (struct copy){input,          &wheel->zip,   entry,         NULL,
                              member->digest, member->facts, member->layout};
        map_put(a, &input->copies, installed, copy);
        if (str_starts(job->name.platform, "win") && str_ends(installed, "/__init__.py"))
            TRY(remove_dll_hook(a, job, copy));
    }
    return NULL;
}

struct error *merge_read_inputs(struct arena *a, struct merge_job *job) {
    TRY(survey_all(a, job));
    for (size_t i = 0; i < job->inputs.count; i++) {
        TRY(verify(a, job->inputs.items[i]));
        TRY(read_headers(a, job->inputs.items[i]));
        TRY(list_copies(a, job, job->inputs.items[i]));
    }
    return NULL;
}

/* What goes to site-packages lies at the top of the output, wherever an input had it. */
static const char *member_name(struct arena *a, const struct merge_job *job, const char *installed,
                               const struct copy *copy) {
    const char *data = path_below(copy->entry->name, copy->input->survey.wheel.data_dir);
    if (!data || str_starts(data, "purelib/") || str_starts(data, "platlib/"))
        return installed;
    return path_join(a, wheel_data_dir(a, &job->name), data);
}

static void add_copy(struct arena *a, struct merge_job *job, size_t input, const char *installed,
                     struct copy *copy) {
    struct merge_file *file = map_get(&job->files, installed);
    if (!file) {
        file = ARENA_NEW(a, struct merge_file);
        *file = (struct merge_file){installed, member_name(a, job, installed, copy),
                                    arena_array(a, job->inputs.count, sizeof(struct copy *))};
        map_put(a, &job->files, installed, file);
    }
    file->conflicts |= file->newest && !digest_eq(&file->newest->digest, &copy->digest);
    file->newest = file->copies[input] = copy;
    file->is_everywhere = true;
    for (size_t i = 0; i < job->inputs.count; i++)
        file->is_everywhere &= file->copies[i] != NULL;
}

void merge_index_files(struct arena *a, struct merge_job *job) {
    for (size_t i = 0; i < job->inputs.count; i++) {
        const struct map *copies = &job->inputs.items[i]->copies;
        for (size_t k = 0; k < copies->count; k++)
            add_copy(a, job, i, copies->items[k].key, copies->items[k].value);
    }
}

struct merge_file *file_at(const struct merge_job *job, size_t index) {
    return job->files.items[index].value;
}

bool file_differs(const struct merge_file *file) {
    return file->conflicts || !file->is_everywhere;
}

bool file_is_source(const struct merge_file *file) {
    return str_ends(file->installed, ".py");
}

bool file_is_init(const struct merge_file *file) {
    return str_ends(file->installed, "/__init__.py");
}

bool file_is_extension(const struct merge_file *file) {
    return file->newest->facts && file->newest->facts->python_modules.count;
}

bool file_is_loadable(const struct merge_file *file) {
    return file->newest->facts && binary_is_loadable(file->newest->facts);
}
