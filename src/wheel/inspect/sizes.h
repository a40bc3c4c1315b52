/* Where the bytes go. */
#ifndef WARPWHEEL_WHEEL_INSPECT_SIZES_H
#define WARPWHEEL_WHEEL_INSPECT_SIZES_H

#include "wheel/inspect/survey.h"

struct size_share {
    const char *label;
    uint64_t size;   /* unpacked */
    uint64_t packed; /* in the wheel; only of a member */
};
struct size_shares {
    VEC_FIELDS(struct size_share);
};

/* A wheel's members, or a single binary's sections, the largest first. */
struct size_shares sizes_by_file(struct arena *a, const struct survey *survey);
/* Each GPU target, then all else, so that the shares add up to the unpacked size. */
struct size_shares sizes_by_architecture(struct arena *a, const struct survey *survey);
uint64_t survey_unpacked_size(const struct survey *survey);

#endif
