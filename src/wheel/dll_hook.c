#include "wheel/dll_hook.h"

#include "base/embedded.h"
#include "base/run.h"
#include "wheel/providers.h"
#include "wheel/python_source.h"

#include <string.h>

#define BEGIN "# warpwheel's DLL hook, version 1\n"
#define END "del _add_dll_folders\n"
#define INDENT "    "

void dll_hook_add_providers(struct arena *a, const struct strlist *needed, struct strlist *dirs) {
    for (size_t i = 0; i < needed->count; i++) {
        struct provider provider = provider_of(a, needed->items[i], 0);
        if (provider.kind == PROVIDER_TORCH)
            strlist_add_unique(a, dirs, provider.dirs.items[0]);
        if (provider.kind != PROVIDER_NVIDIA)
            continue;
        /* NVIDIA's DLLs need each other, and torch for Windows carries its own copies of them. */
        const char *const *dir = ARGV("torch/lib", "nvidia/*/bin", "nvidia/*/bin/x86_64",
                                      "nvidia/*/nvvm/bin", "cutensor/bin");
        for (; *dir; dir++)
            strlist_add_unique(a, dirs, *dir);
    }
}

const char *dll_hook_remove(struct arena *a, const char *source, struct strlist *dirs) {
    const char *start = strstr(source, BEGIN), *end = start ? strstr(start, END) : NULL;
    if (!end)
        return NULL;
    struct strlist lines = str_lines(a, str_slice(a, start, (size_t)(end - start)));
    for (size_t i = 0; i < lines.count; i++)
        if (str_starts(lines.items[i], INDENT "b\""))
            strlist_add_unique(a, dirs,
                               python_read_bytes_literal(a, lines.items[i] + strlen(INDENT)));
    return str_printf(a, "%.*s%s", (int)(start - source), source, end + strlen(END));
}

const char *dll_hook_insert(struct arena *a, const char *source, const struct strlist *dirs) {
    struct strlist all = {0};
    const char *bare = dll_hook_remove(a, source, &all);
    for (size_t i = 0; i < dirs->count; i++)
        strlist_add_unique(a, &all, dirs->items[i]);
    strlist_sort(&all);
    struct strbuf hook = {0};
    strbuf_addf(a, &hook, BEGIN "%s\n\n_add_dll_folders(\n", embedded_text("add_dll_folders.py"));
    for (size_t i = 0; i < all.count; i++)
        strbuf_addf(a, &hook, INDENT "%s,\n", python_bytes_literal(a, all.items[i]));
    strbuf_add(a, &hook, ")\n" END);
    return python_insert_first(a, bare ? bare : source, hook.data);
}
