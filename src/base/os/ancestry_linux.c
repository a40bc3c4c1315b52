#include "base/os/ancestry.h"

#include "base/os/file.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

static const char *process_path(struct arena *a, uint64_t id, const char *name) {
    return str_printf(a, "/proc/%" PRIu64 "/%s", id, name);
}

/* The NUL-separated fields of one of the kernel's files about a process. */
static struct strlist read_fields(struct arena *a, uint64_t id, const char *name) {
    struct strlist fields = {0};
    struct os_file file = {0};
    if (os_open(a, process_path(a, id, name), OS_READ, &file))
        return fields;
    struct strbuf text = {0};
    char block[4096];
    size_t got = 0;
    while (!os_read(a, &file, block, sizeof block, &got) && got > 0)
        strbuf_add_bytes(a, &text, block, got);
    os_close(&file);
    for (size_t at = 0; at < text.size; at += strlen(text.data + at) + 1)
        strlist_add(a, &fields, text.data + at);
    return fields;
}

bool os_parent_of(struct arena *a, uint64_t id, struct os_ancestor *out) {
    static const char label[] = "\nPPid:";
    struct strlist status = read_fields(a, id, "status");
    const char *line = status.count ? strstr(status.items[0], label) : NULL;
    if (!line)
        return false;
    out->id = strtoull(line + strlen(label), NULL, 10);
    out->argv = read_fields(a, out->id, "cmdline");
    out->cwd = os_read_link(a, process_path(a, out->id, "cwd"));
    return out->argv.count > 0 && out->cwd;
}

const char *os_ancestor_variable(struct arena *a, const struct os_ancestor *process,
                                 const char *name) {
    struct arena scratch = {0};
    struct strlist entries = read_fields(&scratch, process->id, "environ");
    const char *prefix = str_printf(&scratch, "%s=", name), *value = NULL;
    for (size_t i = 0; !value && i < entries.count; i++)
        value = str_after(entries.items[i], prefix);
    value = value && *value ? str_dup(a, value) : NULL;
    arena_free(&scratch);
    return value;
}
