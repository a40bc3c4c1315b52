#include "base/embedded.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

const char *embedded_text(const char *name) {
    for (const struct embedded_file *file = embedded_files; file->name; file++)
        if (strcmp(file->name, name) == 0)
            return file->data;
    fprintf(stderr, "internal error: `%s` was not built into warpwheel\n", name);
    abort();
}
