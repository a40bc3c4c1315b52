#include "unit.h"

#include "driver/request.h"

static struct error *settle(void **state, struct build_request *request, bool bare_keys,
                            const char *settings, struct strlist *others) {
    request->config_settings = str_split(unit_arena(state), settings, " ");
    return request_settle(unit_arena(state), request, bare_keys, others);
}

static unsigned settled_jobs(void **state, unsigned flag, const char *settings) {
    struct build_request request = {.jobs = flag};
    assert_ok(settle(state, &request, true, settings, &(struct strlist){0}));
    return request.jobs;
}

static void a_flag_beats_a_setting_which_beats_the_environment(void **state) {
    os_set_env("MAX_JOBS", "");
    os_set_env("CMAKE_BUILD_PARALLEL_LEVEL", "5");
    assert_int_equal(settled_jobs(state, 0, ""), 5);
    os_set_env("MAX_JOBS", " 4");
    assert_int_equal(settled_jobs(state, 0, ""), 4);
    assert_int_equal(settled_jobs(state, 0, "jobs=9 warpwheel.jobs=3"), 3);
    assert_int_equal(settled_jobs(state, 2, "jobs=3"), 2);
    os_set_env("MAX_JOBS", NULL);
    os_set_env("CMAKE_BUILD_PARALLEL_LEVEL", NULL);
    assert_int_equal(settled_jobs(state, 0, ""), 0);
}

static void a_setting_can_turn_off_what_a_variable_turned_on(void **state) {
    struct build_request request = {0};
    os_set_env("WARPWHEEL_NO_CACHE", "1");
    assert_ok(
        settle(state, &request, true, "no-cache=false verify memory=2G", &(struct strlist){0}));
    os_set_env("WARPWHEEL_NO_CACHE", NULL);
    assert_false(request.no_cache);
    assert_true(request.verify);
    assert_int_equal(request.memory, 2ULL << 30U);
}

static void bare_keys_may_belong_to_another_backend(void **state) {
    struct build_request request = {0};
    struct strlist others = {0};
    assert_ok(
        settle(state, &request, false, "build-dir=x warpwheel.arch=8.0 warpwheel.pin=0", &others));
    assert_null(request.build_dir);
    assert_string_equal(request.arch, "8.0");
    assert_string_equal(strlist_join(unit_arena(state), &others, " "), "pin=0");
}

static void bad_values_are_named(void **state) {
    struct strlist others = {0};
    assert_error(settle(state, &(struct build_request){0}, true, "jobs=4294967297", &others),
                 "`jobs` is `4294967297`");
    assert_error(settle(state, &(struct build_request){0}, true, "memory=lots", &others),
                 "a size such as");
    assert_error(settle(state, &(struct build_request){0}, true, "verify=maybe", &others),
                 "`true` or `false`");
}

UNIT_MAIN(UNIT(a_flag_beats_a_setting_which_beats_the_environment),
          UNIT(a_setting_can_turn_off_what_a_variable_turned_on),
          UNIT(bare_keys_may_belong_to_another_backend), UNIT(bad_values_are_named))
