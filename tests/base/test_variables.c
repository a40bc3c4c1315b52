#include "unit.h"

#include "base/os/system.h"
#include "base/variables.h"

static void a_name_matches_whole_or_by_its_pattern(void **state) {
    (void)state;
    assert_true(variable_has_role("CL", VAR_DRIVER));
    assert_true(variable_has_role("CL=/O2", VAR_DRIVER));
    assert_true(variable_has_role("HIPCC_COMPILE_FLAGS_APPEND=-O1", VAR_ANY_COMPILER));
    assert_false(variable_has_role("CLASSPATH=x", VAR_DRIVER));
    assert_false(variable_has_role("C", VAR_DRIVER));
    assert_false(variable_has_role("=C:", VAR_DRIVER));
    assert_false(variable_has_role("CL", VAR_TRANSIENT));
}

static void names_leave_patterns_out(void **state) {
    struct arena *a = unit_arena(state);
    struct strlist names = variable_names(a, VAR_PORTABLE);
    struct strlist patterns = variable_patterns(a, VAR_PORTABLE);
    assert_true(strlist_has(&names, "GPU_TARGETS"));
    assert_false(strlist_has(&names, "WARPWHEEL_*"));
    assert_true(strlist_has(&patterns, "WARPWHEEL_*"));
}

static void reads_are_recorded_once_each(void **state) {
    struct arena *a = unit_arena(state);
    struct strlist read = {0};
    os_set_env("UNIT_SET", "1");
    os_record_env(a, &read);
    assert_string_equal(os_env("UNIT_SET"), "1");
    assert_null(os_env("UNIT_UNSET"));
    assert_non_null(os_env("UNIT_SET"));
    os_record_env(NULL, NULL);
    assert_null(os_env("UNIT_LATE"));
    assert_string_equal(strlist_join(a, &read, " "), "UNIT_SET UNIT_UNSET");
}
UNIT_MAIN(UNIT(a_name_matches_whole_or_by_its_pattern), UNIT(names_leave_patterns_out),
          UNIT(reads_are_recorded_once_each))
