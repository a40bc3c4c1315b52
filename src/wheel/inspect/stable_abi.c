#include "wheel/inspect/stable_abi.h"

#include "base/embedded.h"
#include "wheel/providers.h"

#include <ctype.h>
#include <stdlib.h>

/* In a table, each version stands on a line of its own, before the symbols that came with it. */
struct stable_abi stable_abi_load(struct arena *a, const char *name) {
    struct stable_abi abi = {0};
    struct strlist lines = str_lines(a, embedded_text(str_printf(a, "stable_abi/%s.txt", name)));
    for (size_t i = 0; i < lines.count; i++) {
        const char *line = lines.items[i];
        if (isdigit((unsigned char)*line)) {
            abi.newest = line;
        } else if (*line != '#') {
            struct strlist symbols = str_split(a, line, " ");
            for (size_t k = 0; k < symbols.count; k++)
                map_put(a, &abi.since, symbols.items[k], (void *)abi.newest);
        }
    }
    return abi;
}

void stable_abi_note_own(struct arena *a, struct stable_abi *abi,
                         const struct binary_facts *facts) {
    for (size_t i = 0; i < facts->abi_namesakes.count; i++)
        map_add(a, &abi->own, facts->abi_namesakes.items[i]);
}

bool stable_abi_must_supply(const struct stable_abi *abi, const struct symbol *import) {
    return !import->weak && !map_has(&abi->own, import->name);
}

static bool links_torch(struct arena *a, const struct binary_facts *facts) {
    for (size_t i = 0; i < facts->needed.count; i++)
        if (provider_of(a, facts->needed.items[i], 0).kind == PROVIDER_TORCH)
            return true;
    return false;
}

static const char *next_minor(struct arena *a, const char *version) {
    char *rest = NULL;
    unsigned long major = strtoul(version, &rest, 10);
    return str_printf(a, "%lu.%lu", major, strtoul(rest + 1, NULL, 10) + 1);
}

void torch_floor_raise(struct arena *a, const struct stable_abi *abi,
                       const struct binary_facts *facts, const char *built_for,
                       struct torch_floor *floor) {
    for (size_t i = 0; i < facts->imports.count; i++) {
        const struct symbol *import = &facts->imports.items[i];
        if (!symbol_is_torch_c(import->name) || !stable_abi_must_supply(abi, import))
            continue;
        const char *since = map_get(&abi->since, import->name);
        /* Anyone may call a function `torch_something`. */
        if (!since && (str_starts(import->name, "aoti_") || links_torch(a, facts)))
            since = built_for ? built_for : next_minor(a, abi->newest);
        if (since && (!floor->version || version_compare_numbers(since, floor->version) > 0))
            *floor = (struct torch_floor){since, import->name};
    }
}
