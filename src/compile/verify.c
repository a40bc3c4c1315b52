/* `--verify`: holds a narrowed compile against one of the untouched text. */
#include "base/path.h"
#include "compile/job.h"
#include "format/elf.h"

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
    struct map symbols;   /* all that are not local */
    struct map exports;   /* the functions that no other object may define */
    struct map functions; /* section name to the map of those that it calls */
};

/* Whether gcc folds a call of the standard library's `constexpr` functions depends on what else
 * happened to instantiate them first. */
static bool may_be_folded(const struct symbol *symbol) {
    return symbol->defined && symbol->weak &&
           (str_starts(symbol->name, "_ZSt") || str_starts(symbol->name, "_ZNSt") ||
            str_starts(symbol->name, "_ZNKSt"));
}

#define START_UP ".text.start-up code"

/* Compilers name and split start-up code as they please, so all of it counts as one function. */
static const char *function_in(const char *section) {
    bool is_start_up = strstr(section, "_GLOBAL__sub_I") ||
                       strstr(section, "__static_initialization") ||
                       str_eq(section, ".text.startup");
    return is_start_up ? START_UP : section;
}

static struct error *read_object(struct arena *a, const struct product *product,
                                 struct observation *out) {
    struct elf elf;
    struct symbol_list symbols = {0};
    struct elf_call_list calls = {0};
    TRY(elf_open(a, source_from_memory(a, product->object, product->object_size), &elf));
    TRY(elf_read_static_symbols(a, &elf, &symbols));
    TRY(elf_read_calls(a, &elf, &calls));
    for (const struct symbol *symbol = symbols.items; symbol < symbols.items + symbols.count;
         symbol++) {
        if (!symbol->local && !may_be_folded(symbol))
            map_add(a, &out->symbols, symbol->name);
        if (!symbol->local && symbol->defined && !symbol->weak && symbol->is_function)
            map_add(a, &out->exports, symbol->name);
    }
    map_put(a, &out->functions, START_UP, ARENA_NEW(a, struct map));
    for (size_t i = 0; i < elf.sections.count; i++)
        map_put(a, &out->functions, function_in(elf.sections.items[i].name),
                ARENA_NEW(a, struct map));
    for (const struct elf_call *call = calls.items; call < calls.items + calls.count; call++)
        if (map_has(&out->functions, function_in(call->from)) && !may_be_folded(&call->to))
            map_add(a, map_get(&out->functions, function_in(call->from)), call->to.name);
    return NULL;
}

static struct error *observe(struct arena *a, struct job *job, enum step_kind first,
                             struct observation *out) {
    struct product product;
    TRY(job_run(a, job, first, STEP_HOST, &product));
    if (product.status)
        return error_new(a, "only the narrowed text compiles:\n%s", product.messages);
    TRY(read_images(a, job, &out->images));
    return read_object(a, &product, out);
}

static void add_missing(struct arena *a, const struct map *these, const struct map *from,
                        const char *lead, struct strlist *differences) {
    enum { MOST_SHOWN = 20 };
    for (size_t i = 0; i < these->count && differences->count < MOST_SHOWN; i++)
        if (!map_has(from, these->items[i].key))
            strlist_addf(a, differences, "%s `%s`", lead, symbol_demangle(a, these->items[i].key));
}

/* The untouched object also holds library code that nothing calls, so only the functions of the
 * narrowed one can be held against each other. */
static void compare_calls(struct arena *a, const struct observation *narrowed,
                          const struct observation *untouched, struct strlist *differences) {
    for (size_t i = 0; i < narrowed->functions.count; i++) {
        const struct map_entry *function = &narrowed->functions.items[i];
        const struct map *calls = map_get(&untouched->functions, function->key);
        const char *name = str_after(function->key, ".text.");
        if (!calls || !name)
            continue;
        name = symbol_demangle(a, name);
        add_missing(a, function->value, calls,
                    str_printf(a, "only when narrowed, `%s` calls", name), differences);
        add_missing(a, calls, function->value,
                    str_printf(a, "only when untouched, `%s` calls", name), differences);
    }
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
    compare_calls(a, &narrowed, &untouched, &differences);
    add_missing(a, &narrowed.symbols, &untouched.symbols, "only the narrowed object uses",
                &differences);
    add_missing(a, &untouched.exports, &narrowed.exports, "only the untouched object defines",
                &differences);
    return differences.count ? error_new(a, "%s", strlist_join(a, &differences, "\n")) : NULL;
}

struct error *verify_narrowing(struct arena *a, struct job *job) {
    enum level level = job->level;
    job->shows_calls = true;
    struct error *err =
        error_wrap(a, compare(a, job), "`%s` does not pass `--verify`", job->line->source);
    job->shows_calls = false;
    job->level = level;
    return error_hint(
        a, err, "build with `--no-narrow --no-share`, and report this with the source if you can");
}
