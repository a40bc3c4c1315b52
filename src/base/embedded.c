#include "base/embedded.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

const struct embedded_file *embedded_find(const char *name) {
    for (const struct embedded_file *file = embedded_files; file->name; file++)
        if (strcmp(file->name, name) == 0)
            return file;
    return NULL;
}

const char *embedded_text(const char *name) {
    const struct embedded_file *file = embedded_find(name);
    if (!file) {
        fprintf(stderr, "internal error: `%s` was not built into warpwheel\n", name);
        abort();
    }
    return file->data;
}
