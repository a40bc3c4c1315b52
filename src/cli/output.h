/* Drawing for people: events and errors on standard error, data on standard output. */
#ifndef WARPWHEEL_CLI_OUTPUT_H
#define WARPWHEEL_CLI_OUTPUT_H

#include "base/error.h"
#include "base/os/system.h"

#include <jansson.h>

enum color { COLOR_BOLD, COLOR_DIM, COLOR_RED, COLOR_GREEN, COLOR_YELLOW, COLOR_CYAN };

void output_start(bool verbose, bool quiet);
bool output_is_quiet(void);
void output_error(const struct error *err);
/* Prints the value to standard output and releases it. */
void output_json(json_t *value);
/* `text` made printable, and coloured if the stream is a terminal and `NO_COLOR` is unset. */
const char *output_paint(struct arena *a, enum os_stream stream, enum color color,
                         const char *text);

/* A JSON string, or null for NULL. Bytes that are not UTF-8 are spelled out. */
json_t *json_from_text(struct arena *a, const char *text);
json_t *json_from_list(struct arena *a, const struct strlist *list);

#endif
