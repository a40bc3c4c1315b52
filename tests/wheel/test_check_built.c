#include "unit.h"

#include "base/report.h"
#include "wheel/check/check.h"
#include "wheel/wheel.h"

#include <stdio.h>

static char last_event[256];

static void keep_event(const struct report_event *event) {
    snprintf(last_event, sizeof last_event, "%s %s", event->verb ? event->verb : "", event->text);
}

static const char *wheel_with(void **state, const char *metadata) {
    struct arena *a = unit_arena(state);
    struct wheel_name name = {"demo", "1.0", NULL, "py3", "none", "any"};
    const char *info = wheel_info_text(a, &name, true), *path = NULL;
    struct zip_members members = {0};
    zip_add_bytes(a, &members, "demo-1.0.dist-info/METADATA", metadata, strlen(metadata));
    zip_add_bytes(a, &members, "demo-1.0.dist-info/WHEEL", info, strlen(info));
    assert_ok(wheel_write(a, &name, &members, unit_dir(state), &path));
    return path;
}

static void ends_with_where_it_runs_and_asks_for_no_readme(void **state) {
    const char *path = wheel_with(state, "Metadata-Version: 2.4\nName: demo\nVersion: 1.0\n");
    report_set_sink(keep_event, false);
    assert_ok(check_built_wheel(unit_arena(state), path, &(struct check_options){.strict = true}));
    assert_string_equal(last_event, "Runs on any Python on any system; no GPU code");
}

static void a_fault_fails_the_build(void **state) {
    const char *path = wheel_with(state, "Metadata-Version: 2.4\nName: demo\nVersion: 2.0\n");
    assert_error(check_built_wheel(unit_arena(state), path, NULL), "[version-mismatch]");
}

UNIT_MAIN(UNIT(ends_with_where_it_runs_and_asks_for_no_readme), UNIT(a_fault_fails_the_build))
