#include "base/report.h"

#include "base/str.h"

static report_sink *current_sink;
static bool is_verbose;

void report_set_sink(report_sink *sink, bool verbose) {
    current_sink = sink;
    is_verbose = verbose;
}

bool report_is_verbose(void) {
    return is_verbose;
}

static void raise_event(struct report_event event) {
    if (current_sink && (event.kind != REPORT_DETAIL || is_verbose))
        current_sink(&event);
}

#define RAISE_FORMATTED(kind, verb, format)                                                  \
    do {                                                                                     \
        struct arena scratch = {0};                                                          \
        va_list args;                                                                        \
        va_start(args, format);                                                              \
        raise_event((struct report_event){kind, verb, str_vprintf(&scratch, format, args)}); \
        va_end(args);                                                                        \
        arena_free(&scratch);                                                                \
    } while (0)

void report_status(const char *verb, const char *format, ...) {
    RAISE_FORMATTED(REPORT_STATUS, verb, format);
}

void report_note(const char *format, ...) {
    RAISE_FORMATTED(REPORT_NOTE, NULL, format);
}

void report_warning(const char *format, ...) {
    RAISE_FORMATTED(REPORT_WARNING, NULL, format);
}

void report_detail(const char *format, ...) {
    RAISE_FORMATTED(REPORT_DETAIL, NULL, format);
}

void report_output(const char *text) {
    if (*text)
        raise_event((struct report_event){REPORT_OUTPUT, NULL, text});
}

void report_progress(const char *verb, uint64_t done, uint64_t total, const char *running_now) {
    raise_event((struct report_event){REPORT_PROGRESS, verb, running_now, done, total});
}

void report_progress_end(void) {
    raise_event((struct report_event){REPORT_PROGRESS});
}
