/* `--verify`: holds a narrowed compile against one of the untouched text. */
#include "base/path.h"
#include "binary/elf.h"
#include "compile/job.h"

#include <string.h>

/* Each image that goes into the object, by the name of its file. */
static struct error *read_images(struct arena *a, const struct job *job, struct map *images) {
    for (size_t i = 0; i < job->plan.steps.count; i++) {
        const struct step *step = &job->plan.steps.items[i];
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

/* What the object calls, inline functions and templates included, and what it offers. */
static struct error *read_symbols(struct arena *a, const struct product *product,
                                  struct map *names) {
    struct elf elf;
    struct symbol_list symbols = {0};
    TRY(elf_open(a, source_from_memory(a, product->object, product->object_size), &elf));
    TRY(elf_read_static_symbols(a, &elf, &symbols));
    for (size_t i = 0; i < symbols.count; i++) {
        const struct symbol *symbol = &symbols.items[i];
        if (!symbol->local)
            map_add(
                a, names,
                str_printf(a, "%c%s", symbol->defined && !symbol->weak ? 'D' : 'U', symbol->name));
    }
    return NULL;
}

static void add_missing(struct arena *a, const struct map *these, const struct map *from,
                        const char *side, struct strlist *differences) {
    for (size_t i = 0; i < these->count; i++) {
        const char *name = these->items[i].key;
        if (!map_has(from, name))
            strlist_addf(a, differences, "only the %s object %s `%s`", side,
                         name[0] == 'D' ? "defines" : "calls", symbol_demangle(a, name + 1));
    }
}

static struct error *observe(struct arena *a, struct job *job, enum step_kind first,
                             struct map *images, struct map *symbols) {
    struct product product;
    TRY(job_run(a, job, first, STEP_HOST, &product));
    if (product.status)
        return error_new(a, "only the narrowed text compiles:\n%s", product.messages);
    TRY(read_images(a, job, images));
    return read_symbols(a, &product, symbols);
}

static struct error *compare(struct arena *a, struct job *job) {
    struct map images[2] = {0}, symbols[2] = {0};
    struct strlist differences = {0};
    TRY(observe(a, job, STEP_HOST, &images[0], &symbols[0]));
    TRY(job_move_to_rung(a, job, RUNG_UNTOUCHED));
    TRY(observe(a, job, STEP_SPLIT, &images[1], &symbols[1]));
    for (size_t i = 0; i < images[0].count; i++)
        if (!digest_eq(images[0].items[i].value, images[1].items[i].value))
            strlist_addf(a, &differences, "the GPU code in `%s` differs", images[0].items[i].key);
    add_missing(a, &symbols[0], &symbols[1], "narrowed", &differences);
    add_missing(a, &symbols[1], &symbols[0], "untouched", &differences);
    return differences.count ? error_new(a, "%s", strlist_join(a, &differences, "\n")) : NULL;
}

struct error *verify_narrowing(struct arena *a, struct job *job) {
    enum rung rung = job->rung;
    job->shows_calls = true;
    struct error *err =
        error_wrap(a, compare(a, job), "`%s` does not pass `--verify`", job->line->source);
    job->shows_calls = false;
    job->rung = rung;
    return error_hint(a, err,
                      "build with `--no-narrow`, and report this with the source if you can");
}
