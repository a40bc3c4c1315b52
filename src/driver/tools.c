#include "driver/tools.h"

#include "base/outcome.h"
#include "base/run.h"
#include "toolchain/search.h"

struct error *tool_find(struct arena *a, struct cell *cell, const char *name, const char **path) {
    *path = sdk_tool(&cell->sdk, name);
    if (*path)
        return NULL;
    struct error *err = error_new(a, "this build needs `%s`, which is not on `PATH`", name);
    return error_hint(a, err, "install it with `pip install %s` or `apt install %s`", name,
                      str_eq(name, "ninja") ? "ninja-build" : name);
}

bool tool_works(struct arena *a, struct cell *cell, const char *name) {
    const char *path = sdk_tool(&cell->sdk, name);
    return path && succeeded(run_argv(a, ARGV(path, "--version"), NULL));
}
