/* `--verify`: holds a narrowed compile against one of the untouched text. GPU code must be equal
 * byte for byte. The host's side is compared with inlining off; where gcc folded a standard
 * `constexpr` call on one side only, that function must just use the same other symbols. */
#include "base/path.h"
#include "compile/job.h"
#include "compile/narrow/listing.h"

#include <string.h>

/* Each image that goes into the object, by the name of its file. */
static struct error *read_images(struct arena *a, const struct job *job, struct map *images) {
    for (size_t i = 0; i < job->plan.steps.count; i++) {
        const struct plan_step *step = &job->plan.steps.items[i];
        for (size_t j = 0; step->kind == STEP_PACK && j < step->argv.count; j++) {
            const char *file = strstr(step->argv.items[j], ",file=");
            if (!file)
                continue;
            struct digest *digest = ARENA_NEW(a, struct digest);
            TRY(hash_file(a, job_path(a, job, file + strlen(",file=")), digest));
            map_put(a, images, path_base(file), digest);
        }
    }
    return NULL;
}

/* What one way of compiling gave. */
struct observation {
    struct map images;
    const char *assembly; /* of the host's code */
};

static struct error *observe(struct arena *a, struct job *job, enum step_kind first,
                             struct observation *out) {
    struct product product;
    TRY(job_run(a, job, first, STEP_HOST, &product));
    if (product.status)
        return error_new(a,
                         "it compiles only with narrowed headers, and not with the whole ones:\n%s",
                         product.messages);
    TRY(read_images(a, job, &out->images));
    out->assembly = str_slice(a, product.object, product.object_size);
    return NULL;
}

static struct error *compare(struct arena *a, struct job *job) {
    struct observation narrowed = {0}, untouched = {0};
    struct strlist differences = {0};
    TRY(observe(a, job, STEP_HOST, &narrowed));
    TRY(job_move_to_level(a, job, LEVEL_UNTOUCHED));
    TRY(observe(a, job, STEP_SPLIT, &untouched));
    for (size_t i = 0; i < narrowed.images.count; i++)
        if (!digest_eq(narrowed.images.items[i].value, untouched.images.items[i].value))
            strlist_addf(a, &differences, "the GPU code in `%s` differs",
                         narrowed.images.items[i].key);
    listings_compare(a, narrowed.assembly, untouched.assembly, &differences);
    return differences.count ? error_new(a, "%s", strlist_join(a, &differences, "\n")) : NULL;
}

struct error *verify_narrowing(struct arena *a, struct job *job) {
    enum level level = job->level;
    job->writes_assembly = true;
    struct error *err =
        error_wrap(a, compare(a, job), "`%s` does not pass `--verify`", job->line->source);
    job->writes_assembly = false;
    job->level = level;
    return error_hint(
        a, err, "build with `--no-narrow --no-share`, and report this with the source if you can");
}
