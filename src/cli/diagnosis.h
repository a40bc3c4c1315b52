/* Everything that discovery can see on this machine, and what is wrong with it. */
#ifndef WARPWHEEL_CLI_DIAGNOSIS_H
#define WARPWHEEL_CLI_DIAGNOSIS_H

#include "toolchain/target.h"

enum doctor_topic {
    TOPIC_GPUS,
    TOPIC_PYTHON,
    TOPIC_TORCH,
    TOPIC_CUDA,
    TOPIC_COMPILERS,
    TOPIC_ARCHITECTURES,
    TOPIC_OTHER_SDKS,
    TOPIC_TOOLS,
    TOPIC_VARIABLES,
    TOPIC_PROJECT, /* filled in by the command, if it finds a project */
    TOPIC_COUNT,
};

/* Any text but `name` may be NULL. */
struct doctor_item {
    const char *name, *version, *path, *details;
    bool used;          /* a build would take this one */
    const char *reason; /* why it would, or why not */
};

struct doctor_finding {
    bool is_problem; /* otherwise only something absent, or worth knowing */
    const char *code, *message, *fix;
};

struct diagnosis {
    VEC(struct doctor_item) topics[TOPIC_COUNT];
    VEC(struct doctor_finding) findings;
};

/* Cannot fail, and fetches nothing. */
void doctor_examine(struct target *target, struct diagnosis *out);

#endif
