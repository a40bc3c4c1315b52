/* A wheel cannot hold links, so an installed chain `libx.so`, `libx.so.0`, `libx.so.0.0.0` arrives
 * as three copies. They waste room, and the loader would take them for three libraries. */
#include "base/path.h"
#include "base/report.h"
#include "wheel/patterns.h"
#include "wheel/repair/job.h"

#include <ctype.h>
#include <string.h>

struct chain {
    VEC_FIELDS(struct linked *);
};

/* The same for all copies in one chain; NULL for a file that is not named like a library. */
static const char *chain_key(struct arena *a, const struct linked *binary) {
    const char *ending = strstr(path_base(binary->member), ".so");
    if (!ending || strspn(ending + 3, ".0123456789") != strlen(ending + 3))
        return NULL;
    return str_printf(a, "%s %.*s", digest_hex(a, &binary->own->digest),
                      (int)(ending - binary->member), binary->member);
}

/* Whether the code may load that name. One that it completes at run time, as in `libx.so.{major}`,
 * stands for all that start so. */
static bool mentions(struct arena *a, const char *text, const char *name) {
    const char *stem = str_slice(a, name, (size_t)(strstr(name, ".so") - name) + strlen(".so"));
    for (const char *at = text; (at = strstr(at, stem)); at++) {
        size_t length = strlen(stem) + strspn(at + strlen(stem), ".0123456789");
        bool ends_in_dot = at[length - 1] == '.';
        bool is_open =
            at[length] == '*' || (ends_in_dot && at[length] && strchr("{%\"'", at[length]));
        if (is_open ? !strncmp(name, at, length)
                    : !isalnum((unsigned char)at[length]) && strlen(name) == length - ends_in_dot &&
                          str_starts(at, name))
            return true;
    }
    return false;
}

/* Adds the names that must stay: the wheel's Python code loads them, or they are excluded. */
static struct error *find_fixed_names(struct arena *a, const struct repair_job *job,
                                      const struct strlist *names, struct strlist *fixed) {
    for (size_t i = 0; i < names->count; i++)
        if (patterns_match(a, &job->options->exclude, names->items[i]))
            strlist_add(a, fixed, names->items[i]);
    const struct zip *zip = &job->edit.wheel.zip;
    struct error *err = NULL;
    for (size_t i = 0; !err && i < zip->count; i++) {
        if (!str_ends(zip->entries[i].name, ".py"))
            continue;
        struct arena scratch = {0};
        char *text = NULL;
        err = error_copy(a, zip_read(&scratch, zip, &zip->entries[i], &text, NULL));
        for (size_t j = 0; !err && j < names->count; j++)
            if (mentions(&scratch, text, names->items[j]))
                strlist_add_unique(a, fixed, names->items[j]);
        arena_free(&scratch);
    }
    return err;
}

static bool is_needed(const struct repair_job *job, const char *name) {
    for (size_t i = 0; i < job->binaries.count; i++)
        if (strlist_has(&job->binaries.items[i]->facts->needed, name))
            return true;
    return false;
}

/* `import` looks only for `NAME.so`. */
static bool is_fixed(const struct linked *copy, const struct strlist *fixed) {
    return strlist_has(fixed, path_base(copy->member)) ||
           (copy->facts->python_modules.count && str_ends(copy->member, ".so"));
}

/* The name that Python asks for, else one that a binary does, else the soname, which is what
 * `dlopen` is usually given, else the shortest. */
static struct linked *choose_keeper(const struct repair_job *job, const struct chain *chain,
                                    const struct strlist *fixed) {
    struct linked *best = chain->items[0];
    int best_rank = -1;
    for (size_t i = 0; i < chain->count; i++) {
        struct linked *copy = chain->items[i];
        const char *name = path_base(copy->member);
        int rank = 4 * is_fixed(copy, fixed) + 2 * is_needed(job, name) +
                   str_eq(name, copy->facts->soname);
        if (rank > best_rank ||
            (rank == best_rank && strlen(copy->member) < strlen(best->member))) {
            best = copy;
            best_rank = rank;
        }
    }
    return best;
}

static void fold(struct arena *a, const struct repair_job *job, const struct chain *chain,
                 const struct strlist *fixed) {
    struct linked *keeper = choose_keeper(job, chain, fixed);
    for (size_t i = 0; i < chain->count; i++) {
        struct linked *copy = chain->items[i];
        if (copy == keeper || is_fixed(copy, fixed))
            continue;
        copy->own->dropped = true;
        strlist_add(a, &keeper->aliases, path_base(copy->member));
    }
    if (keeper->aliases.count)
        report_note("kept `%s` and left out the same library's other names: `%s`", keeper->member,
                    strlist_join(a, &keeper->aliases, "`, `"));
}

struct error *repair_fold_chains(struct arena *a, struct repair_job *job) {
    struct map chains = {0};
    struct strlist names = {0}, fixed = {0};
    for (size_t i = 0; i < job->binaries.count; i++) {
        struct linked *binary = job->binaries.items[i];
        const char *key = chain_key(a, binary);
        if (!key)
            continue;
        struct chain *chain = map_get(&chains, key);
        if (chain) {
            strlist_add_unique(a, &names, path_base(chain->items[0]->member));
            strlist_add_unique(a, &names, path_base(binary->member));
        } else {
            map_put(a, &chains, key, chain = ARENA_NEW(a, struct chain));
        }
        *VEC_ADD(a, chain) = binary;
    }
    if (!names.count)
        return NULL;
    TRY(find_fixed_names(a, job, &names, &fixed));
    for (size_t i = 0; i < chains.count; i++)
        fold(a, job, chains.items[i].value, &fixed);

    size_t kept = 0;
    for (size_t i = 0; i < job->binaries.count; i++)
        if (!job->binaries.items[i]->own->dropped)
            job->binaries.items[kept++] = job->binaries.items[i];
    job->binaries.count = kept;
    return NULL;
}
