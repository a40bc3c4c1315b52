/* Which sub-indexes there are, and which wheels each lists. */
#include "base/map.h"
#include "format/facts.h"
#include "wheel/index/catalog.h"

#include <stdlib.h>
#include <string.h>

const char *platform_title(struct arena *a, const char *platform) {
    const char *cuda = platform ? str_after(platform, "cu") : NULL;
    if (!platform)
        return "CPU";
    if (!cuda)
        return str_trim(a, str_printf(a, "ROCm %s", str_after(platform, "rocm")));
    return strlen(cuda) == 3 ? str_printf(a, "CUDA %.2s.%s", cuda, cuda + 2)
                             : str_printf(a, "CUDA %s", cuda);
}

bool listings_clash(const struct listing *left, const struct listing *right) {
    bool share_platform = !left->platforms.count && !right->platforms.count;
    for (size_t i = 0; i < left->platforms.count; i++)
        share_platform |= strlist_has(&right->platforms, left->platforms.items[i]);
    return share_platform && str_eq(left->torch, right->torch) &&
           str_eq_nocase(left->file, right->file);
}

static void add_shelf(struct arena *a, struct shelves *shelves, const char *platform,
                      const char *torch) {
    const char *name = str_printf(a, "%s%s%s", platform ? platform : "cpu", torch ? "-torch" : "",
                                  torch ? torch : "");
    for (size_t i = 0; i < shelves->count; i++)
        if (str_eq(shelves->items[i].name, name))
            return;
    *VEC_ADD(a, shelves) = (struct shelf){name, platform, torch};
}

/* A build for the CPU must not stand in for the same project's GPU builds, unless it is older than
 * all of them. */
static bool is_outdone(const struct catalog *catalog, const struct listing *listing) {
    struct version release = listing->version;
    release.local = NULL;
    for (size_t i = 0; i < catalog->wheels.count; i++) {
        const struct listing *other = &catalog->wheels.items[i];
        struct version others = other->version;
        others.local = NULL;
        if (other->platforms.count && str_eq(other->project, listing->project) &&
            version_compare(&others, &release) <= 0)
            return true;
    }
    return false;
}

enum { MAJOR_LENGTH = 4 }; /* of "cu13", and of "rocm" */

/* From worst to best. */
enum match { MATCH_NONE, MATCH_ANY, MATCH_MAJOR, MATCH_EXACT };

static enum match match_platform(const struct listing *listing, const char *platform) {
    if (!listing->platforms.count)
        return platform ? MATCH_ANY : MATCH_EXACT;
    if (platform && strlist_has(&listing->platforms, platform))
        return MATCH_EXACT;
    for (size_t i = 0; platform && i < listing->platforms.count; i++) {
        const char *own = listing->platforms.items[i];
        bool names_no_minor = strlen(own) == MAJOR_LENGTH,
             is_older_cuda = !listing->torch && str_starts(own, "cu") && strcmp(own, platform) < 0;
        if (!strncmp(own, platform, MAJOR_LENGTH) && (names_no_minor || is_older_cuda))
            return MATCH_MAJOR;
    }
    return MATCH_NONE;
}

/* 0 if the wheel does not belong there. */
static unsigned fitness(const struct listing *listing, const struct shelf *shelf) {
    enum match platform = match_platform(listing, shelf->platform);
    bool is_same_torch = str_eq(listing->torch, shelf->torch);
    return platform && (is_same_torch || !listing->torch) ? 2 * platform + is_same_torch : 0;
}

static int by_project_and_age(const void *left_item, const void *right_item) {
    const struct listing *left = *(const struct listing *const *)left_item,
                         *right = *(const struct listing *const *)right_item;
    int order = strcmp(left->project, right->project);
    order = order ? order : version_compare(&right->version, &left->version);
    order = order ? order : strcmp(left->version_text, right->version_text);
    order = order ? order : strcmp(left->system, right->system);
    return order ? order : strcmp(left->file, right->file);
}

static void fill(struct arena *a, const struct catalog *catalog, struct shelf *shelf) {
    struct map by_file = {0};
    for (size_t i = 0; i < catalog->wheels.count; i++) {
        struct listing *listing = &catalog->wheels.items[i];
        const struct listing *namesake = map_get(&by_file, listing->file);
        if (fitness(listing, shelf) > (namesake ? fitness(namesake, shelf) : 0) &&
            !(shelf->platform && !listing->platforms.count && is_outdone(catalog, listing)))
            map_put(a, &by_file, listing->file, listing);
    }
    for (size_t i = 0; i < by_file.count; i++)
        *VEC_ADD(a, &shelf->wheels) = by_file.items[i].value;
    qsort(shelf->wheels.items, shelf->wheels.count, sizeof *shelf->wheels.items,
          by_project_and_age);
}

static int newest_shelf_first(const void *left_item, const void *right_item) {
    const struct shelf *left = left_item, *right = right_item;
    if (!left->platform != !right->platform)
        return left->platform ? -1 : 1;
    int order = left->platform ? *left->platform - *right->platform : 0;
    if (left->platform && !order)
        order = strcmp(right->platform, left->platform);
    return order ? order
                 : version_compare_numbers(right->torch ? right->torch : "0",
                                           left->torch ? left->torch : "0");
}

struct shelves shelves_of(struct arena *a, const struct catalog *catalog) {
    struct shelves shelves = {0};
    for (size_t i = 0; i < catalog->wheels.count; i++) {
        const struct listing *listing = &catalog->wheels.items[i];
        for (size_t j = 0; j < listing->platforms.count; j++)
            add_shelf(a, &shelves, listing->platforms.items[j], listing->torch);
        if (!listing->platforms.count)
            add_shelf(a, &shelves, NULL, listing->torch);
    }
    for (size_t i = 0; i < shelves.count; i++)
        fill(a, catalog, &shelves.items[i]);
    if (shelves.count)
        qsort(shelves.items, shelves.count, sizeof *shelves.items, newest_shelf_first);
    return shelves;
}

size_t shelf_project_end(const struct shelf *shelf, size_t first) {
    size_t end = first;
    while (end < shelf->wheels.count &&
           str_eq(shelf->wheels.items[end]->project, shelf->wheels.items[first]->project))
        end++;
    return end;
}
