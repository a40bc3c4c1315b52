/* The system and machine that a wheel is tagged for, and which of its binaries are for them. */
#ifndef WARPWHEEL_WHEEL_INSPECT_PLATFORM_H
#define WARPWHEEL_WHEEL_INSPECT_PLATFORM_H

#include "wheel/inspect/survey.h"

/* What a platform tag such as `manylinux_2_28_x86_64` or `win_amd64` stands for. */
struct platform {
    enum binary_format format; /* BINARY_NONE for `any`, and for tags that we do not know */
    const char *machine;
    unsigned policy; /* POLICY_NONE unless it is manylinux */
};
struct platform platform_of_tag(const char *tag);
/* Of the wheel's tags, the one with the lowest policy; for a single binary, its own platform. */
struct platform survey_platform(struct arena *a, const struct survey *survey);
/* A loadable binary for that platform. A wheel may carry others as data, such as launchers. */
bool binary_is_for(const struct binary_facts *facts, const struct platform *platform);

#endif
