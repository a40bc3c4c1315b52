/* One function for each parser: it gives the parser arbitrary bytes, and aborts if a promise about
 * the result is broken. libFuzzer calls them (main.c), and so does `make unit`, for the inputs
 * under cases/NAME/. */
#ifndef WARPWHEEL_TESTS_FUZZ_TARGETS_H
#define WARPWHEEL_TESTS_FUZZ_TARGETS_H

#include "base/arena.h"

#include <stdio.h>
#include <stdlib.h>

struct fuzz_input {
    const char *bytes; /* nothing follows them */
    size_t size;
    const char *text;    /* the bytes up to the first NUL */
    const char *scratch; /* an empty folder */
};

// clang-format off
#define FUZZ_TARGETS(ROW) \
    ROW(arch) \
    ROW(arch_filter) \
    ROW(assembly) \
    ROW(cmake_edges) \
    ROW(coff) \
    ROW(command_line) \
    ROW(complaints) \
    ROW(cubin) \
    ROW(cubin_lines) \
    ROW(depfile) \
    ROW(dist_info) \
    ROW(elf) \
    ROW(excerpts) \
    ROW(fatbin) \
    ROW(gitignore) \
    ROW(hip_bundle) \
    ROW(include_notes) \
    ROW(listing) \
    ROW(lock) \
    ROW(macho) \
    ROW(memo) \
    ROW(mentions) \
    ROW(narrow) \
    ROW(pe) \
    ROW(preprocess) \
    ROW(ptx_lines) \
    ROW(recorded_macros) \
    ROW(reply) \
    ROW(requirement) \
    ROW(same_program) \
    ROW(secrets) \
    ROW(toml) \
    ROW(toml_merge) \
    ROW(windows_line) \
    ROW(zip)
// clang-format on

#define FUZZ_DECLARE(name) void fuzz_##name(struct arena *a, const struct fuzz_input *input);
FUZZ_TARGETS(FUZZ_DECLARE)

struct fuzz_target {
    const char *name;
    void (*run)(struct arena *a, const struct fuzz_input *input);
};
/* Ends with a zeroed row. */
extern const struct fuzz_target fuzz_targets[];

void fuzz_run(const struct fuzz_target *target, const char *scratch, const void *data, size_t size);

#define PROMISE(condition) \
    ((condition)           \
         ? (void)0         \
         : (fprintf(stderr, "%s:%d: broken: %s\n", __FILE__, __LINE__, #condition), abort()))

#endif
