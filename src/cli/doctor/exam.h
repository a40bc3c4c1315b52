/* Private to this folder: what the inventory hands to the search for clashes. */
#ifndef WARPWHEEL_CLI_DOCTOR_EXAM_H
#define WARPWHEEL_CLI_DOCTOR_EXAM_H

#include "cli/doctor/doctor.h"
#include "toolchain/arch.h"

/* Each pointer is what a build would use, or NULL. */
struct exam {
    struct sdk *sdk;
    struct arena *a;
    struct diagnosis *out;
    struct nvidia_gpu_list gpus;
    const struct python *python;
    const struct torch *torch;
    const struct cuda *cuda;
    const struct compiler *cxx;
    const struct arch_list *archs;
};

void exam_problem(struct exam *e, const char *code, const char *message, const char *fix);
void exam_remark(struct exam *e, const char *code, const char *message, const char *fix);
void exam_find_clashes(struct exam *e);

#endif
