/* What must be in a program before an overload or a specialisation can apply to anything in it.
 * `operator<<(ostream &, const Graph &)` is of no use until something else brings in `Graph`. */
#ifndef WARPWHEEL_COMPILE_NARROW_PREREQUISITES_H
#define WARPWHEEL_COMPILE_NARROW_PREREQUISITES_H

#include "compile/narrow/shape.h"

/* `open` is the `<` of the template arguments, or 0 if there are none. */
void prerequisites_from_arguments(const struct subject *subject, uint32_t open);
/* Also counts the arguments that a call must give. */
void prerequisites_from_parameters(const struct subject *subject);
/* For a deduction guide, which no call finds by its arguments. */
void prerequisites_from_guided_class(const struct subject *subject);
/* The word of the class from which a template's argument must derive, or 0. */
uint32_t prerequisites_required_base(const struct subject *subject);

/* Remembers which class, if any, an alias at namespace scope stands for. */
void prerequisites_note_alias(const struct subject *subject, uint32_t name);
/* The same for a name whose target is not read. */
void prerequisites_note_unknown_alias(const struct subject *subject, uint32_t name);
/* The traits of the classes that aliases of this name stand for, as far as they are known by now.
 */
unsigned prerequisites_aliased_traits(const struct outline *outline, uint32_t name);
/* The class in that namespace which an alias there stands for; else `name` itself. */
uint32_t prerequisites_aliased_class(const struct outline *outline, uint32_t name, uint32_t scope);
/* Remembers that the subject's class can be made from its first parameter, or from anything. */
void prerequisites_note_conversion(const struct subject *subject);

#endif
