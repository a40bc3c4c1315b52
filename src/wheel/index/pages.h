/* The pages of a site. A page that would not change keeps its time. */
#ifndef WARPWHEEL_WHEEL_INDEX_PAGES_H
#define WARPWHEEL_WHEEL_INDEX_PAGES_H

#include "wheel/index/catalog.h"

#define PAGE_GENERATOR "<meta name=\"generator\" content=\"warpwheel\">"

/* For installers: PEP 503, 658, 691, 700 and 714. */
struct error *pages_write_shelf(struct arena *a, const char *site, const struct shelf *shelf);
/* Removes the installers' pages that no shelf has any more. */
void pages_remove_stale(struct arena *a, const char *site, const struct shelves *before,
                        const struct shelves *now);
/* For people. */
struct error *pages_write_front(struct arena *a, const char *site, const struct catalog *catalog,
                                const struct shelves *shelves);

/* For the text of an element, or of an attribute in quotes. */
const char *html_escape(struct arena *a, const char *text);
const char *listing_url(struct arena *a, const struct listing *listing); /* relative to the site */

#endif
