/* `--verify`: holds a narrowed compile against one of the untouched text. GPU code must be equal
 * byte for byte. The host's side is compared with inlining off, line by line. */
#include "base/path.h"
#include "compile/job.h"
#include "compile/narrow/listing.h"
#include "compile/narrow/tokens.h"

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

static bool starts_instantiation(const struct token *token) {
    uint32_t before = token[-1].word;
    return token->word == WORD_TEMPLATE && token[1].word != '<' &&
           (before == ';' || before == '{' || before == '}' || before == WORD_END);
}

/* Assembly does not tell an explicit instantiation, which other objects may need, from the library
 * code that an object happens to hold. So these are read from the host's text. */
static struct error *read_instantiations(struct arena *a, const struct job *job, struct map *out) {
    char *text;
    size_t size;
    struct tokens tokens;
    TRY(fs_read(a, job_path(a, job, job->plan.steps.items[0].output), &text, &size));
    if (!tokens_read(a, text, size, &tokens))
        return NULL;
    for (const struct token *token = tokens.items + FIRST_TOKEN; token->word != WORD_END; token++) {
        if (!starts_instantiation(token))
            continue;
        struct strlist words = {0};
        for (; token[1].word != WORD_END && token->word != ';'; token++)
            strlist_add(a, &words, str_slice(a, text + token->offset, token->size));
        map_add(a, out, strlist_join(a, &words, " "));
    }
    return NULL;
}

/* What one way of compiling gave. */
struct observation {
    struct map images, instantiations;
    const char *assembly; /* of the host's code */
};

static struct error *observe(struct arena *a, struct job *job, enum step_kind first,
                             struct observation *out) {
    struct product product;
    TRY(job_run(a, job, first, STEP_HOST, &product));
    if (product.status)
        return error_new(a, "%s:\n%s",
                         job->level == LEVEL_UNTOUCHED
                             ? "it compiles only with narrowed headers, and not with the whole ones"
                             : "with inlining off, it needs code that narrowing left out",
                         product.messages);
    TRY(read_images(a, job, &out->images));
    TRY(read_instantiations(a, job, &out->instantiations));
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
    for (size_t i = 0; i < untouched.instantiations.count; i++)
        if (!map_has(&narrowed.instantiations, untouched.instantiations.items[i].key))
            strlist_addf(a, &differences, "only the untouched object has `%s`",
                         untouched.instantiations.items[i].key);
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
