/* Narrowing: leaves out of preprocessed text the library declarations that the program cannot
 * reach, so that the compiler parses a fifth as much. Of the program's own text, only an empty
 * namespace or linkage block may go.
 *
 * What C++ finds without a name stays with its class, or always: data members, constructors,
 * virtual functions, unnamed types, start-up code, kernels, `__device__` variables and pragmas. A
 * library's `static_assert` stays unless it would bring in an unused class that has functions.
 * Where the program tests an expression, in `requires` or `decltype`, every overload of its
 * functions stays, as do the vector forms of the C library's mathematics. Templates, `constexpr`
 * functions and those that deduce their type or are `pure` or `const` never become stubs. */
#ifndef WARPWHEEL_COMPILE_NARROW_NARROW_H
#define WARPWHEEL_COMPILE_NARROW_NARROW_H

#include "base/str.h"

/* A header that every use of torch reads. */
#define TORCH_LANDMARK "/c10/macros/Macros.h"

/* How much narrowing leaves out, in the order in which the levels are tried. */
enum level { LEVEL_TIGHT, LEVEL_LOOSE, LEVEL_UNTOUCHED };

/* Which of a library's functions are kept without their code, as stubs. A stub that gets into the
 * object fails the compile. That takes gcc or clang 14, and an object that holds machine code.
 * clang lets a call of a function with the attribute `error` pass where an exception needs cleaning
 * up after, so it gets only the stubs that the assembler refuses. */
enum stubs {
    STUBS_NONE,
    STUBS_IDLE, /* those that nothing seems to call */
    STUBS_IDLE_FOR_CLANG,
    STUBS_HOST, /* those of the host, in a GPU's pass */
};

struct narrowed {
    struct strbuf text;
    size_t tokens_before, tokens_after;
    const char *blocker; /* why text that was understood must stay whole, or NULL */
};

struct outline;
/* Sets `is_own` on each declaration. */
void libraries_mark_own(struct arena *a, struct outline *outline);

/* Whether the text reads torch's headers or CUB's, the ones that make narrowing worth its while. */
bool narrow_applies(const char *text, size_t size);
/* A NUL must follow the text. False if it could not be understood, or has a blocker. */
bool narrow_text(struct arena *a, const char *text, size_t size, enum level level, enum stubs stubs,
                 struct narrowed *out);

#endif
