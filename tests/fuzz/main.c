/* libFuzzer's entry points: `fuzz --target=NAME --scratch=DIR [FLAG...] CORPUS...`.
 * libFuzzer leaves alone the flags that start with two dashes. */
#include "targets.h"

#include "base/str.h"

int LLVMFuzzerInitialize(int *argc, char ***argv);
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static const struct fuzz_target *chosen;
static const char *scratch;

int LLVMFuzzerInitialize(int *argc, char ***argv) {
    for (int i = 1; i < *argc; i++) {
        const char *word = (*argv)[i];
        if (str_starts(word, "--scratch="))
            scratch = str_after(word, "--scratch=");
        for (const struct fuzz_target *target = fuzz_targets; target->name; target++)
            if (str_eq(str_after(word, "--target="), target->name))
                chosen = target;
    }
    if (!chosen || !scratch) {
        fputs("usage: fuzz --target=NAME --scratch=DIR [FLAG...] CORPUS...\n", stderr);
        exit(2);
    }
    return 0;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    fuzz_run(chosen, scratch, data, size);
    return 0;
}
