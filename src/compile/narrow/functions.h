/* What a function's declaration says: how it can be called, and how little of it a stub or a sketch
 * must keep. */
#ifndef WARPWHEEL_COMPILE_NARROW_FUNCTIONS_H
#define WARPWHEEL_COMPILE_NARROW_FUNCTIONS_H

#include "compile/narrow/shape.h"

/* Whether a call may leave out the parameter between those tokens. */
bool parameter_is_optional(const struct subject *subject, uint32_t at, uint32_t end);
bool function_is_always_explicit(const struct subject *subject);
bool function_deduces_its_type(const struct subject *subject);
/* From one argument. A call in braces is noticed where it is made. */
bool constructor_is_converting(const struct subject *subject);
/* Whether it gets into the object though nothing uses it. */
bool subject_is_emitted_anyway(const struct subject *subject);

/* These two come after the declaration has its kind. */
void function_describe_code(const struct subject *subject);
void class_note_destruction(const struct subject *subject);

#endif
