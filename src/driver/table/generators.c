/* `[[tool.warpwheel.generate]]`: the project's own commands that write sources. */
#include "driver/table/generation.h"

#include "base/fs.h"
#include "base/path.h"
#include "base/run.h"

static struct strlist absolute_paths(struct arena *a, const struct cell *cell,
                                     const struct strlist *paths) {
    struct strlist all = {0};
    for (size_t i = 0; i < paths->count; i++)
        strlist_add(a, &all, path_normalize(a, path_join(a, cell->project_dir, paths->items[i])));
    return all;
}

/* A command names its own outputs too, which exist from its second run on. */
static struct strlist inputs_of(struct arena *a, const struct cell *cell,
                                const struct generator *generator) {
    struct strlist named = generator_inputs(a, cell->project_dir, generator), inputs = {0};
    named = absolute_paths(a, cell, &named);
    for (size_t i = 0; i < named.count; i++)
        if (i < generator->inputs.count || !path_below(named.items[i], cell->dir))
            strlist_add(a, &inputs, named.items[i]);
    return inputs;
}

static struct error *plan(struct arena *a, const struct cell *cell,
                          const struct generator *generator, struct generation *out) {
    *out = (struct generation){.argv = generator->command,
                               .inputs = inputs_of(a, cell, generator),
                               .outputs = absolute_paths(a, cell, &generator->outputs),
                               .may_read_anything = true};
    struct strlist names = {0};
    for (size_t i = 0; i < out->outputs.count; i++) {
        const char *name = path_below(out->outputs.items[i], cell_generated(a, cell));
        if (!name || !*name) /* An option's value led out of the folder. */
            return toml_error(a, generator->place, "the output `%s` is not in `{generated}`",
                              generator->outputs.items[i]);
        strlist_add(a, &names, name);
    }
    out->subject = quoted_list(a, &names);
    return NULL;
}

static struct error *check_order(struct arena *a, const struct cell *cell,
                                 const struct generations *all) {
    const struct generator *declared = cell->settings.generators.items;
    for (size_t i = 0; i < all->count; i++)
        for (size_t j = i; j < all->count; j++) {
            const struct strlist *later = &all->items[j].outputs;
            if (i != j && generation_paths_overlap(&all->items[i].outputs, later))
                return toml_error(a, declared[j].place,
                                  "the generator on line %u declares one of these outputs too",
                                  declared[i].place.line);
            if (generation_paths_overlap(&all->items[i].inputs, later))
                return error_hint(
                    a,
                    toml_error(a, declared[i].place,
                               "`inputs` matches an output of the generator on line %u",
                               declared[j].place.line),
                    "a generator can read only the outputs of those above it");
        }
    return NULL;
}

/* The files in `{generated}` that are no generator's outputs. */
static struct strlist strays(struct arena *a, const struct cell *cell,
                             const struct generations *all) {
    struct map declared = {0};
    struct strlist folder = {0}, found = {0};
    for (size_t i = 0; i < all->count; i++) {
        struct strlist outputs = generation_files(a, &all->items[i].outputs);
        for (size_t j = 0; j < outputs.count; j++)
            map_add(a, &declared, outputs.items[j]);
    }
    strlist_add(a, &folder, cell_generated(a, cell));
    struct strlist present = generation_files(a, &folder);
    for (size_t i = 0; i < present.count; i++)
        if (!map_has(&declared, present.items[i]))
            strlist_add(a, &found, present.items[i]);
    return found;
}

/* The next build would remove an undeclared file, and not know which command brings it back. */
static struct error *refuse_strays(struct arena *a, const struct cell *cell,
                                   const struct generations *all) {
    struct strlist found = strays(a, cell, all);
    if (!found.count)
        return NULL;
    TRY(fs_remove_tree(a, cell_generated(a, cell)));
    const char *name = path_below(found.items[0], cell_generated(a, cell));
    return error_hint(
        a, error_usage(a, "a generator wrote `%s`, which is in no generator's `outputs`", name),
        "add `{generated}/%s` to its `outputs`", name);
}

struct error *generators_run(struct arena *a, struct cell *cell) {
    struct generations all = {0};
    for (size_t i = 0; i < cell->settings.generators.count; i++)
        TRY(plan(a, cell, &cell->settings.generators.items[i], VEC_ADD(a, &all)));
    TRY(check_order(a, cell, &all));
    struct strlist left = strays(a, cell, &all);
    for (size_t i = 0; i < left.count; i++)
        TRY(fs_remove_tree(a, left.items[i]));
    TRY(generations_run(a, cell, &all));
    return refuse_strays(a, cell, &all);
}
