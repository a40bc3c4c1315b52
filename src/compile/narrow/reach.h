/* Finds the declarations that the program's own text can reach.
 *
 * The rule that keeps the meaning: for every name in the text that is kept, every declaration
 * that its lookup could find and choose is kept too. What C++ finds without a name (constructors,
 * virtual functions, operators, start-up code) is kept whenever it could apply. */
#ifndef WARPWHEEL_COMPILE_NARROW_REACH_H
#define WARPWHEEL_COMPILE_NARROW_REACH_H

#include "compile/narrow/outline.h"

/* Sets each `need`, starting from the declarations that have `is_own`. Unless `is_tight`, a name
 * brings all of its overloads, and a class that is named comes whole. */
void reach_mark(struct arena *a, struct outline *outline, bool is_tight);

#endif
