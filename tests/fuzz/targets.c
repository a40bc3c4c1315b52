#include "targets.h"

#include "base/str.h"

#define ROW(name) {#name, fuzz_##name},
const struct fuzz_target fuzz_targets[] = {FUZZ_TARGETS(ROW){0}};

void fuzz_run(const struct fuzz_target *target, const char *scratch, const void *data,
              size_t size) {
    struct arena a = {0};
    const char *bytes = arena_copy(&a, data, size);
    target->run(&a, &(struct fuzz_input){bytes, size, str_slice(&a, bytes, size), scratch});
    arena_free(&a);
}
