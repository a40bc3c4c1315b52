/* The inputs of a merge: their files, their CUDA majors and their differences. */
#include "base/path.h"
#include "base/report.h"
#include "project/requirement.h"
#include "toolchain/nvidia.h"
#include "wheel/inspect/inspect.h"
#include "wheel/merge/internal.h"
#include "wheel/python_source.h"
#include "wheel/wheel.h"

#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

/* Showing why wheels do not belong together. */

enum { LONGEST_SHOWN = 100, CONTEXT = 30, LARGEST_TEXT = 4 << 20, OTHERS_SHOWN = 5 };

static const char *side(struct arena *a, const struct merge_input *input, const char *value) {
    return str_printf(a, "\n    %s\n      %s", input->path, value ? value : "(none)");
}

struct error *difference_in(struct arena *a, const char *what, const struct merge_input *left,
                            const char *left_value, const struct merge_input *right,
                            const char *right_value) {
    return error_new(a, "%s differs:%s%s", what, side(a, left, left_value),
                     side(a, right, right_value));
}

static const char *excerpt(struct arena *a, const char *line, size_t skip) {
    if (!*line)
        return "(the end)";
    size_t length = strcspn(line + skip, "\n");
    return str_printf(a, "%s%.*s%s", skip ? "..." : "",
                      (int)(length < LONGEST_SHOWN ? length : LONGEST_SHOWN), line + skip,
                      length > LONGEST_SHOWN ? "..." : "");
}

struct error *difference_in_text(struct arena *a, const char *what, const struct merge_input *left,
                                 const char *left_text, const struct merge_input *right,
                                 const char *right_text) {
    size_t line = 1, start = 0, at = 0;
    for (; left_text[at] && left_text[at] == right_text[at]; at++)
        if (left_text[at] == '\n') {
            line++;
            start = at + 1;
        }
    size_t skip = at - start > LONGEST_SHOWN - CONTEXT ? at - start - CONTEXT : 0;
    return difference_in(a, str_printf(a, "line %zu of %s", line, what), left,
                         excerpt(a, left_text + start, skip), right,
                         excerpt(a, right_text + start, skip));
}

/* NULL for anything else. */
static const char *plain_text(struct arena *a, const struct copy *copy) {
    const char *text = NULL;
    if (!copy || copy->entry->size > LARGEST_TEXT || copy_text(a, copy, &text))
        return NULL;
    bool is_whole = copy->text || strlen(text) == copy->entry->size;
    return is_whole && str_is_utf8(text, strlen(text)) ? text : NULL;
}

static const char *summary(struct arena *a, const struct copy *copy) {
    return copy ? str_printf(a, "%s, SHA-256 %.16s", str_from_size(a, copy->entry->size),
                             digest_hex(a, &copy->digest))
                : NULL;
}

struct error *difference_in_file(struct arena *a, const struct merge_job *job,
                                 const struct merge_file *file, const struct strlist *others) {
    const struct copy *newest = file->newest;
    size_t odd = 0;
    for (size_t i = 0; i < job->inputs.count; i++)
        if (file->copies[i] ? !digest_eq(&file->copies[i]->digest, &newest->digest)
                            : !file->conflicts)
            odd = i;
    const struct merge_input *input = job->inputs.items[odd];
    const char *what = str_printf(a, "`%s`", file->member);
    const char *odd_text = plain_text(a, file->copies[odd]), *text = plain_text(a, newest);
    struct error *err = odd_text && text
                            ? difference_in_text(a, what, input, odd_text, newest->input, text)
                            : difference_in(a, what, input, summary(a, file->copies[odd]),
                                            newest->input, summary(a, newest));
    if (!others || !others->count)
        return err;
    struct strlist shown = *others;
    shown.count = others->count < OTHERS_SHOWN ? others->count : OTHERS_SHOWN;
    return error_new(a, "%s\n    also: `%s`%s", err->message, strlist_join(a, &shown, "`, `"),
                     others->count > shown.count
                         ? str_printf(a, " and %zu more", others->count - shown.count)
                         : "");
}

/* Reading the inputs, and lining up their files. */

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

/* Which CUDA major each input was built for. */

static unsigned major_of_binary(const struct binary_facts *facts) {
    unsigned major = facts->cuda_major;
    for (size_t i = 0; !major && i < facts->needed.count; i++)
        major = nvidia_soname_major(facts->needed.items[i]);
    return major;
}

/* Bundled libraries count only if the project's own binaries tell nothing. */
static struct majors from_binaries(struct arena *a, const struct survey *survey) {
    struct majors own = {0}, bundled = {0};
    for (size_t i = 0; i < survey->binaries.count; i++) {
        const struct surveyed_binary *binary = &survey->binaries.items[i];
        bool is_bundled = libs_folder_size(binary->installed) || binary_picks_kernels(binary);
        majors_add(a, is_bundled ? &bundled : &own, major_of_binary(&binary->facts));
    }
    return own.count ? own : bundled;
}

/* A project's sources may have a folder for every major; the binaries are in the built one. */
static struct majors from_folders(struct arena *a, const struct merge_input *input) {
    struct majors with_binaries = {0}, all = {0};
    for (size_t i = 0; i < input->copies.count; i++) {
        const char *installed = input->copies.items[i].key;
        const struct copy *copy = input->copies.items[i].value;
        majors_add(a, copy->facts ? &with_binaries : &all, variant_of_path(path_dir(a, installed)));
    }
    bool is_plain = !input->survey.binaries.count && all.count == 1;
    return is_plain ? all : with_binaries;
}

static unsigned from_requirement(struct arena *a, const char *text) {
    static const char *const numbered_as_cuda[] = {"cuda-bindings",     "cuda-python",
                                                   "cuda-toolkit",      "nvidia-cuda-runtime",
                                                   "nvidia-cuda-nvrtc", NULL};
    struct requirement requirement;
    if (requirement_parse(a, text, &requirement))
        return 0;
    const char *name = name_normalize(a, requirement.name);
    if (!str_in(name, numbered_as_cuda))
        return cuda_label_in(a, name, NULL);
    for (size_t i = 0; i < requirement.specifiers.count; i++) {
        const struct specifier *specifier = &requirement.specifiers.items[i];
        uint64_t major = version_part(&specifier->version, 0);
        bool is_bound = specifier->op == SPECIFIER_EQUAL || specifier->op == SPECIFIER_COMPATIBLE;
        if (is_bound && major >= 10 && major < 100)
            return (unsigned)major;
    }
    return 0;
}

static unsigned from_requirements(struct arena *a, const struct merge_input *input) {
    struct strlist texts = headers_get_all(a, &input->metadata, "Requires-Dist");
    struct majors majors = {0};
    for (size_t i = 0; i < texts.count; i++)
        majors_add(a, &majors, from_requirement(a, texts.items[i]));
    return majors.count == 1 ? majors.items[0] : 0;
}

/* `NAME.cu12.whl`, or a local version. The project's own name is the same in all inputs. */
static unsigned from_file_name(struct arena *a, const struct merge_input *input) {
    const char *after_project = strchr(path_base(input->path), '-');
    return cuda_label_in(a, after_project ? after_project : "", NULL);
}

/* For binaries that reach CUDA only through `dlopen` or another package. */
static unsigned from_labels(struct arena *a, const struct merge_input *input) {
    unsigned major = from_file_name(a, input);
    if (!major)
        major = from_requirements(a, input);
    if (!major && !input->binaries_tell &&
        (major = cuda_label_in(a, path_base(path_dir(a, input->path)), NULL)))
        report_note("taking `%s` to be for CUDA %u, by its folder's name", input->path, major);
    return major;
}

static struct error *contradiction(struct arena *a, const struct merge_input *input,
                                   const char *claim) {
    return error_hint(
        a,
        error_new(a, "`%s` %s, but its binaries are for CUDA %u", input->path, claim, input->major),
        "build each major in a folder of its own, with that major's toolkit");
}

static struct error *find_major(struct arena *a, struct merge_input *input, unsigned given) {
    struct majors told = from_binaries(a, &input->survey), folders = from_folders(a, input);
    if (folders.count > 1)
        return error_hint(a,
                          error_new(a, "`%s` already has builds for CUDA %s", input->path,
                                    majors_text(a, &folders)),
                          "merge the wheels that it was made from, all at once");
    unsigned folder = folders.count ? folders.items[0] : 0;
    input->binaries_tell = told.count > 0;
    unsigned claimed = given ? given : folder ? folder : from_labels(a, input);
    if (told.count > 1 && !majors_has(&told, claimed))
        return error_hint(
            a, error_new(a, "`%s` has binaries for CUDA %s", input->path, majors_text(a, &told)),
            "if that is meant, say which it is for by a name that ends in `.cu%u.whl`",
            told.items[told.count - 1]);
    input->major = told.count == 1 ? told.items[0] : claimed;
    input->has_variant_folder = folder != 0;
    if (folder && folder != input->major)
        return contradiction(a, input, str_printf(a, "has a folder `cu%u`", folder));
    if (given && given != input->major)
        return contradiction(a, input, str_printf(a, "was to be built for CUDA %u", given));
    unsigned named = from_file_name(a, input);
    if (named && named != input->major)
        report_warning("`%s` is for CUDA %u, whatever its name says", input->path, input->major);
    return NULL;
}

static int by_major(const void *left, const void *right) {
    const struct merge_input *x = *(struct merge_input *const *)left;
    const struct merge_input *y = *(struct merge_input *const *)right;
    return x->major != y->major ? (x->major < y->major ? -1 : 1) : strcmp(x->path, y->path);
}

struct error *merge_find_majors(struct arena *a, struct merge_job *job) {
    const unsigned *given = job->options->majors;
    for (size_t i = 0; i < job->inputs.count; i++)
        TRY(find_major(a, job->inputs.items[i], given ? given[i] : 0));
    qsort((void *)job->inputs.items, job->inputs.count, sizeof(struct merge_input *), by_major);
    return NULL;
}

static bool are_interchangeable(struct arena *a, const struct merge_job *job) {
    for (size_t i = 0; i < job->files.count; i++)
        if (file_differs(file_at(job, i)))
            return false;
    return !job->inputs.items[0]->binaries_tell && requirements_agree(a, job);
}

struct error *merge_expect_majors(struct arena *a, const struct merge_job *job) {
    if (are_interchangeable(a, job))
        return NULL;
    for (size_t i = 0; i < job->inputs.count; i++) {
        const struct merge_input *input = job->inputs.items[i];
        if (!input->major)
            return error_hint(
                a, error_new(a, "nothing in `%s` tells its CUDA major", input->path),
                "say it in the file's name, by ending that in `.cu12.whl` or `.cu13.whl`");
        if (i && input->major == job->inputs.items[i - 1]->major)
            return error_hint(a,
                              error_new(a, "`%s` and `%s` are both for CUDA %u",
                                        job->inputs.items[i - 1]->path, input->path, input->major),
                              "give one wheel for each major; `warpwheel inspect` shows a wheel's");
    }
    return NULL;
}
