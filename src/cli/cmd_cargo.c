#include "base/report.h"
#include "cli/command.h"
#include "driver/cargo/cargo.h"

#include <stdio.h>

/* Cargo hides a build script's standard error unless it fails, so what the user must see (a
 * warning, and all that is said about a download) is also given to Cargo as a warning. */
static void tell_cargo(const struct report_event *event) {
    static bool fetching;
    if (event->kind == REPORT_PROGRESS)
        return;
    struct arena scratch = {0};
    const char *text = str_printable(&scratch, event->text);
    if (event->kind == REPORT_STATUS)
        text = str_printf(&scratch, "%s %s", event->verb, text);
    fprintf(stderr, "%s\n", text);
    if (str_eq(event->verb, "Fetching"))
        fetching = true;
    if (fetching || event->kind == REPORT_WARNING)
        printf("cargo:warning=%s\n", str_replace(&scratch, text, "\n", " "));
    if (str_eq(event->verb, "Installed"))
        fetching = false;
    fflush(stdout);
    arena_free(&scratch);
}

static struct error *run(struct arena *a, struct invocation *call) {
    (void)call;
    report_set_sink(tell_cargo, report_is_verbose());
    struct strlist directives = {0};
    TRY(cargo_build(a, &directives));
    puts(strlist_join(a, &directives, "\n"));
    return NULL;
}

const struct command command_cargo = {
    .name = "cargo",
    .operands = "",
    .summary = "Build a crate's C++ and CUDA sources, for its build script",
    .run = run,
};
