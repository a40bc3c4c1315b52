/* Finding and reading headers, as gcc does. */
#ifndef WARPWHEEL_COMPILE_PREPROCESS_HEADERS_H
#define WARPWHEEL_COMPILE_PREPROCESS_HEADERS_H

#include "compile/preprocess/state.h"

/* Where a search starts. */
enum pp_search { PP_SEARCH_QUOTED, PP_SEARCH_ANGLED, PP_SEARCH_FORCED };

struct pp_found {
    struct pp_header *header; /* NULL if there is none */
    int folder;
    enum pp_system system;
};

struct pp_found pp_header_at(struct preprocessor *p, const char *path);
struct pp_found pp_header_find(struct preprocessor *p, const char *name, enum pp_search search,
                               bool is_next);
/* In the log; 0 without one. */
size_t pp_header_number(struct preprocessor *p, struct pp_header *header);
/* Reads it, unless its guard or a `#pragma once` makes that needless. True if it is to be entered.
 */
bool pp_header_open(struct preprocessor *p, struct pp_found found);
/* The same without its text, for one who knows whether its guard is defined. */
bool pp_header_admit(struct preprocessor *p, struct pp_found found, bool is_guarded);
/* Saves reading it, if it still has that signature. */
void pp_header_recognize(struct preprocessor *p, struct pp_header *header,
                         const struct pp_content *content);
void pp_header_set_guard(struct preprocessor *p, struct pp_header *header,
                         const struct pp_token *guard);
void pp_header_mark_once_only(struct preprocessor *p, struct pp_header *header);
/* For the last one that was marked. */
void pp_header_unmark_once_only(struct preprocessor *p, struct pp_header *header);

/* Makes it the file that is being read, as yet without a text. */
void pp_file_push(struct preprocessor *p, struct pp_found found);
void pp_file_pop(struct preprocessor *p);
/* What `__FILE__` is. */
const char *pp_file_literal(struct preprocessor *p);

#endif
