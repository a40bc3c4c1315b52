/* Finds the declarations that the program's own text can reach.
 *
 * The rule that keeps the meaning: for every name in the text that is kept, every declaration
 * that its lookup could find and choose is kept too. What C++ finds without a name (constructors,
 * virtual functions, operators, start-up code) is kept whenever it could apply. */
#ifndef WARPWHEEL_COMPILE_NARROW_REACH_H
#define WARPWHEEL_COMPILE_NARROW_REACH_H

#include "compile/narrow/outline.h"

/* Sets each `need`, starting from the declarations that have `is_own`. Unless `is_tight`, a name
 * brings all of its overloads, and a class that is named comes whole. `may_sketch` takes a
 * compiler that refuses stubs. */
void reach_mark(struct arena *a, struct outline *outline, bool is_tight, bool may_sketch);

/* How each name is used by the declarations that are kept so far. */

enum use {
    USE_ANYHOW = 1,
    USE_EXPLICIT_OPERATOR = 2, /* an operator of a namespace, with template arguments */
    USE_MEMBER = 4,            /* where it could be a member of some class */
    USE_METHOD = 8,            /* the same, in a way that a non-static function can be used */
    USE_EXPLICIT = 16,         /* with template arguments */
    USE_BRACED = 32,           /* called with an argument in braces */
    USE_ADDRESSED = 64,        /* as `&a::b`, which needs no arguments to choose a function */
    USE_OWN = 128,             /* by the program's own text */
    USE_WITH_PYTHON = 256,     /* by its C++, or by any text from Python's headers on */
    USE_PROBED = 512,          /* the program's own text tests whether a call would work */
    USE_BESIDE_LIST = 1024,    /* in a declaration that has an `initializer_list` object */
    USE_PASSED_MEMBER = 2048,  /* as a value, where it could be a static member function */
    USE_SHARED = 4096,         /* as what a `shared_ptr` points to, ahead of its definition */
};

struct name_uses {
    unsigned how;
    /* In any call. A function whose address is taken may get any number. */
    uint32_t most_arguments, most_method_arguments;
    /* Token positions. The program and templates count as coming last. */
    uint32_t last_use, last_member_use;
    uint32_t last_open_call; /* unqualified, so the namespaces of its arguments are searched too */
    struct scope_set *searched;     /* the namespaces in which it was looked up */
    struct scope_set *called;       /* the same, where it could be a function */
    struct scope_set *passed;       /* the same, where it could be a function that is not called */
    struct scope_set *forward;      /* the same, where a forward declaration is enough */
    uint32_t *last_lookups;         /* for operators, by namespace: where they were last called */
    const struct decl *variable_in; /* the last declaration that had a variable of this name */
};

/* Indexed by word, and holding the names that the compiler itself looks up. */
struct name_uses *uses_start(struct arena *a, const struct outline *outline);

/* One who tells by itself which names are members of which class. */
struct watcher {
    /* True if the name at `at` is not to be looked up any further. */
    bool (*claims)(void *context, uint32_t at);
    void (*notes)(void *context, uint32_t at, const struct scope_set *among);
    void *context;
};

/* Adds the names in a declaration, apart from those in its members. `watcher` may be NULL. */
void uses_add(struct arena *a, const struct outline *outline, const struct decl *decl,
              struct name_uses *names, const struct watcher *watcher);
/* Takes the names, which spaces part, as called in any way from those namespaces. */
void uses_add_implicit(struct arena *a, const struct outline *outline, struct name_uses *names,
                       const char *spellings, const struct scope_set *among);

/* What is kept so far, and what that lets a lookup find and choose. */

struct reach {
    struct arena *arena;
    struct outline *outline;
    bool is_tight;
    struct name_uses *names;
    struct scope_set **kept_classes; /* by word: the namespaces in which such a class is kept */
    struct scope_set associated;     /* namespaces that a call's arguments may bring in */
    uint32_t last_binding;           /* a structured one; placed as `last_use` is */
    bool converts_to_anything;       /* some class that is kept does */
    bool may_sketch;
    /* No call of the program's gets what the later two add. */
    enum stage { STAGE_PROGRAM, STAGE_ASSERTIONS, STAGE_CONSTANTS } stage;
    bool passes_lists;       /* an `initializer_list` object may get to any call */
    bool tests_completeness; /* some template that is kept does */
};

struct reach reach_start(struct arena *a, struct outline *outline, bool is_tight);
/* Notes the class, the conversions and the lists that the declaration brings into the program. */
void reach_note_types(struct reach *reach, const struct decl *decl);
bool reach_is_named(const struct reach *reach, const struct decl *decl);
bool reach_finds_operator(const struct reach *reach, const struct decl *decl);
bool reach_has_class(const struct reach *reach, const struct prerequisite *needed);
bool reach_may_be_virtual(const struct reach *reach, const struct decl *decl);
/* For an overload or a specialisation. */
bool reach_could_apply(const struct reach *reach, const struct decl *decl);

#endif
