/* Which CUDA major each input was built for. */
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

static unsigned major_of_binary(const struct binary_facts *facts) {
    unsigned major = facts->cuda_major;
    for (size_t i = 0; !major && i < facts->needed.count; i++)
        major = nvidia_soname_major(facts->needed.items[i]);
    return major;
}

/* Bundled libraries count only if the project's own binaries tell nothing. */
static struct majors from_binaries(struct arena *a, const struct contents *contents) {
    struct majors own = {0}, bundled = {0};
    for (size_t i = 0; i < contents->binaries.count; i++) {
        const struct wheel_binary *binary = &contents->binaries.items[i];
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
    bool is_plain = !input->contents.binaries.count && all.count == 1;
    return is_plain ? all : with_binaries;
}

static unsigned from_requirement(struct arena *a, const char *text) {
    static const char *const numbered_as_cuda[] = {"cuda-bindings",     "cuda-python",
                                                   "cuda-toolkit",      "nvidia-cuda-runtime",
                                                   "nvidia-cuda-nvrtc", NULL};
    struct requirement requirement;
    if (failed(requirement_parse(a, text, &requirement)))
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

/* Reads the major from names, for binaries that use CUDA only through `dlopen` or another package.
 */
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
    struct majors told = from_binaries(a, &input->contents), folders = from_folders(a, input);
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

struct error *merge_find_majors(struct arena *a, struct merge *merge) {
    const unsigned *given = merge->options->majors;
    for (size_t i = 0; i < merge->inputs.count; i++)
        TRY(find_major(a, merge->inputs.items[i], given ? given[i] : 0));
    qsort((void *)merge->inputs.items, merge->inputs.count, sizeof(struct merge_input *), by_major);
    return NULL;
}

static bool are_interchangeable(struct arena *a, const struct merge *merge) {
    for (size_t i = 0; i < merge->files.count; i++)
        if (file_differs(file_at(merge, i)))
            return false;
    return !merge->inputs.items[0]->binaries_tell && requirements_agree(a, merge);
}

struct error *merge_expect_majors(struct arena *a, const struct merge *merge) {
    if (are_interchangeable(a, merge))
        return NULL;
    for (size_t i = 0; i < merge->inputs.count; i++) {
        const struct merge_input *input = merge->inputs.items[i];
        if (!input->major)
            return error_hint(
                a, error_new(a, "nothing in `%s` tells its CUDA major", input->path),
                "say it in the file's name, by ending that in `.cu12.whl` or `.cu13.whl`");
        if (i && input->major == merge->inputs.items[i - 1]->major)
            return error_hint(a,
                              error_new(a, "`%s` and `%s` are both for CUDA %u",
                                        merge->inputs.items[i - 1]->path, input->path,
                                        input->major),
                              "give one wheel for each major; `warpwheel inspect` shows a wheel's");
    }
    return NULL;
}
