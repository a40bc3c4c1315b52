/* Whether an interpreter would install a wheel, by the tags in its file name. */
#ifndef WARPWHEEL_WHEEL_INTERPRETER_H
#define WARPWHEEL_WHEEL_INTERPRETER_H

#include "toolchain/python.h"
#include "wheel/name.h"

bool wheel_suits_abi(struct arena *a, const struct wheel_name *name, const struct python *python);
/* The system and the machine; not the version of its C library. */
bool wheel_suits_machine(struct arena *a, const struct wheel_name *name,
                         const struct python *python);

#endif
