/* Whether it takes code to set a variable up, which then runs though nothing names the variable. */
#ifndef WARPWHEEL_COMPILE_NARROW_START_UP_H
#define WARPWHEEL_COMPILE_NARROW_START_UP_H

#include "compile/narrow/shape.h"

/* Whether a type with NAME_ACTIVE is named. A pointer to one does not count, nor does a variable
 * that is spelled like one. A `decltype` may be any type. */
bool start_up_names_active_type(const struct subject *subject, uint32_t at, uint32_t end);
/* For the body of a type that is declared along with a name, whose members are not read. */
bool start_up_body_has_code(const struct subject *subject);
/* `static Registrar r(name);` looks like a function, but runs at start-up. */
bool start_up_constructs_variable(const struct subject *subject);
/* By its type or by its initialiser. */
bool start_up_takes_code(const struct subject *subject);
/* Whether its type is a template's parameter, so that it takes whatever code the argument does. */
bool start_up_depends_on_argument(const struct subject *subject);
/* Once all declarations are read: finds the types that only later text has made active, and the
 * variables that take code after all. */
void start_up_reconsider(struct outline *outline);

#endif
