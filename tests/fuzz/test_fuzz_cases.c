/* Edge cases, and inputs that once broke a parser, kept under tests/fuzz/cases/TARGET/. */
#include "unit.h"

#include "targets.h"

static void kept_cases_break_nothing(void **state) {
    struct arena *a = unit_arena(state);
    size_t replayed = 0;
    for (const struct fuzz_target *target = fuzz_targets; target->name; target++) {
        struct strlist cases =
            fs_glob(a, ".", str_printf(a, "tests/fuzz/cases/%s/*", target->name));
        for (size_t i = 0; i < cases.count; i++, replayed++) {
            char *bytes = NULL;
            size_t size = 0;
            print_message("%s\n", cases.items[i]);
            assert_ok(fs_read(a, cases.items[i], &bytes, &size));
            fuzz_run(target, unit_dir(state), bytes, size);
        }
    }
    assert_true(replayed > 0);
    assert_int_equal(replayed, fs_glob(a, ".", "tests/fuzz/cases/*/*").count);
}

UNIT_MAIN(UNIT(kept_cases_break_nothing))
