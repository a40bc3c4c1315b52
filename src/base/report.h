/* What the layers tell the user while they work. They only raise events; the command line
 * installs the sink that draws them. Without a sink, events are dropped. */
#ifndef WARPWHEEL_BASE_REPORT_H
#define WARPWHEEL_BASE_REPORT_H

#include "base/arena.h"

enum report_kind {
    REPORT_STATUS,   /* `verb` and `text`: "Compiled", "14 sources in 41.2s" */
    REPORT_NOTE,     /* a choice that was made for the user */
    REPORT_WARNING,  /* the job goes on, but the user should look */
    REPORT_DETAIL,   /* shown with `-v` */
    REPORT_OUTPUT,   /* another program's words, shown whole */
    REPORT_PROGRESS, /* redrawn on a terminal, left out of a log; a NULL `verb` ends it */
};

struct report_event {
    enum report_kind kind;
    const char *verb, *text;
    uint64_t done, total;
};

typedef void report_sink(const struct report_event *event);
void report_set_sink(report_sink *sink, bool verbose);
bool report_is_verbose(void);

void report_status(const char *verb, const char *format, ...) PRINTF_LIKE(2, 3);
void report_note(const char *format, ...) PRINTF_LIKE(1, 2);
void report_warning(const char *format, ...) PRINTF_LIKE(1, 2);
void report_detail(const char *format, ...) PRINTF_LIKE(1, 2);
void report_output(const char *text);
void report_progress(const char *verb, uint64_t done, uint64_t total, const char *running_now);
void report_progress_end(void);

#endif
