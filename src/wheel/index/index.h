/* A static package index, with one sub-index for each pair of a GPU platform and a torch. */
#ifndef WARPWHEEL_WHEEL_INDEX_INDEX_H
#define WARPWHEEL_WHEEL_INDEX_INDEX_H

#include "wheel/index/catalog.h"

struct index_options {
    struct strlist inputs; /* wheels, and folders to search for them */
    const char *site;
    const char *base_url, *title; /* NULL keeps what the site has */
    bool replace;                 /* other bytes may take over a published name */
};

struct index_result {
    struct catalog catalog;
    struct subindexes subindexes;
    struct strlist added, replaced, unchanged; /* file names */
};

/* Nothing is published unless every input can be. No wheel is ever deleted. */
struct error *index_update(struct arena *a, const struct index_options *options,
                           struct index_result *result);

#endif
