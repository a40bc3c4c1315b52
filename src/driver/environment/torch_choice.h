/* Which torch an environment gets, and from where. */
#ifndef WARPWHEEL_DRIVER_ENVIRONMENT_TORCH_CHOICE_H
#define WARPWHEEL_DRIVER_ENVIRONMENT_TORCH_CHOICE_H

#include "driver/request.h"
#include "format/version.h"
#include "toolchain/python.h"
#include "toolchain/torch.h"

struct torch_choice {
    const char *requirement; /* "torch==2.11.*" */
    const char *index;       /* NULL for the user's own */
    /* What it must turn out to be. */
    const char *backend; /* "cuda", "rocm", "none", or NULL for any */
    unsigned cuda_major; /* or 0 */
};

/* Goes by the request's `torch`, `cuda` and `backend`. Without a `torch`, the release is the newest
 * that `allowed` admits and that is published for them. */
struct error *torch_choose(struct arena *a, const struct build_request *request,
                           const struct python *python, const struct specifiers *allowed,
                           struct torch_choice *out);
/* The same build again, by its own name for itself: "2.11.0+cu130". */
struct torch_choice torch_choice_exact(struct arena *a, const struct python *python,
                                       const char *version);
/* Whether an installed torch is what the request asks for. */
bool torch_answers(struct arena *a, const struct torch *torch, const struct build_request *request);
/* Reads the torch in `site`, since an index may serve another build than the one that was meant. */
struct error *torch_choice_check(struct arena *a, const struct torch_choice *choice,
                                 const char *site);

#endif
