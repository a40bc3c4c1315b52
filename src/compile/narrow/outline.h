/* A translation unit cut into declarations, each with the names that it declares. This is no C++
 * parser: whatever it does not recognise becomes a DECL_FIXED, which is never left out. */
#ifndef WARPWHEEL_COMPILE_NARROW_OUTLINE_H
#define WARPWHEEL_COMPILE_NARROW_OUTLINE_H

#include "base/arena.h"
#include "compile/narrow/tokens.h"

/* Namespaces, and the sets of them that a name lookup searches. Where C++ stops at the first
 * namespace that has the name, these sets go on: they may be too large, never too small. */

enum { GLOBAL_SCOPE = 0, MAX_SCOPES = 1024, ANY_SCOPE = MAX_SCOPES };

struct scope_set {
    uint64_t bits[MAX_SCOPES / 64];
};

struct scope {
    uint32_t name, parent;
    uint16_t earlier_alike;
    bool is_inline;
    struct scope_set exports; /* itself, and all that `using namespace` and `inline` put in it */
};

struct scopes {
    VEC_FIELDS(struct scope);
    uint16_t last_alike[MAX_SCOPES]; /* chains those whose names leave the same remainder */
    bool overflowed;
};

void scopes_start(struct arena *a, struct scopes *scopes);
/* Finds or adds the namespace, or namespace alias, of that name directly in `parent`. */
uint32_t scopes_enter(struct arena *a, struct scopes *scopes, uint32_t parent, uint32_t name);
/* Lookups in `scope` now search `more` too. */
void scopes_nominate(struct scopes *scopes, uint32_t scope, const struct scope_set *more);
/* What an unqualified lookup from inside `scope` searches. */
struct scope_set scopes_visible(const struct scopes *scopes, uint32_t scope);
/* What a call searches for an argument whose class is in `scope`. */
const struct scope_set *scopes_associated(const struct scopes *scopes, uint32_t scope);
/* What `name::` searches when `name` was looked up in `among`. Gives one of the namespaces that
 * it may be, or GLOBAL_SCOPE and an empty set if it is none. */
uint32_t scopes_qualify(const struct scopes *scopes, const struct scope_set *among, uint32_t name,
                        struct scope_set *out);

/* Most names need no set, so theirs is NULL until the first call. */
void scope_set_extend(struct arena *a, struct scope_set **set, const struct scope_set *more);
void scope_set_merge(struct scope_set *set, const struct scope_set *more);
struct scope_set scope_set_of(uint32_t scope);
/* For these two, NULL is the empty set. */
bool scope_sets_meet(const struct scope_set *left, const struct scope_set *right);
static inline bool scope_set_has(const struct scope_set *set, uint32_t scope) {
    return set && set->bits[scope / 64] >> scope % 64 & 1;
}

enum decl_kind {
    DECL_FIXED,     /* has an effect though nothing names it: data, constructors, initialisers */
    DECL_NAMESPACE, /* a namespace or linkage block around other declarations */
    DECL_TYPE,      /* a class or an enumeration */
    DECL_NAMED,     /* an alias, a concept, a constant or an `extern` variable */
    DECL_FUNCTION,
    DECL_USING,    /* `using a::b;` */
    DECL_OPERATOR, /* at namespace scope; also `using a::operator+;` */
    DECL_FRIEND,
    DECL_FRIEND_CLASS,
    DECL_INERT, /* a lone `;`, or an assertion at namespace scope */
};

/* How much of a declaration is kept: nothing, a forward declaration, or all of it. */
enum need { NEED_NOTHING, NEED_FORWARD, NEED_WHOLE };

/* What the code that runs may do with a class: copy and destroy its objects, call their members
 * too, or also make new ones. Any other declaration passes this on to the classes that it names. */
enum presence { ABSENT, CARRIED, HELD, MADE };

/* A class that must be in the program before a specialisation or an overload can apply. */
struct prerequisite {
    uint32_t outermost, name; /* they differ for a nested class; 0 for "may be anything" */
    uint32_t scope;
    bool takes_temporary; /* so braces will do too, or whatever its constructors convert */
    bool is_deduced;      /* so nothing converts, unless the call spells out template arguments */
    bool is_aliased;      /* named by an alias, whose target may not deduce its arguments */
    uint32_t pointee;     /* the class in a smart pointer, or in any template that is an operand */
};

/* A constructor that converts. */
struct conversion {
    uint32_t scope; /* of the class that it makes */
    struct prerequisite from;
    const struct conversion *next;
    bool is_from_list; /* an `initializer_list` */
};

/* All that classes of one name declare under one name. They are kept or left out together, since
 * a definition outside the class cannot be matched to one declaration inside it. */
struct member {
    uint32_t key[2];
    bool is_virtual;
    struct scope_set *class_scopes; /* of the outermost classes in which it is a class */
    struct decl *last_function;     /* that a class declares in its body */
    enum need need;
    enum presence used, found; /* by a name that can mean no other class's; by any */
};

/* The members that run without being named. */
enum special {
    SPECIAL_NONE,
    SPECIAL_CONSTRUCTOR, /* that is neither of the next two */
    SPECIAL_CONVERTING,
    SPECIAL_COPYING, /* also one that moves, or takes no arguments */
    SPECIAL_UPKEEP,  /* a destructor or an assignment */
    SPECIAL_CALL,
    SPECIAL_OPERATOR, /* any other */
};

/* Token positions are 0 where there is none. */
struct decl {
    enum decl_kind kind;
    uint32_t first, end; /* its tokens */
    uint32_t body;       /* the `{` around its members */
    uint32_t header_end; /* of its `template <...>` */
    uint32_t scope;
    struct decl *outer; /* the class or block that it stands in */
    uint32_t owner;     /* for a member defined outside its class: the name of the class */
    VEC(uint32_t) names;
    VEC(struct prerequisite) prerequisites;
    bool is_member, is_variable, is_enum, has_c_linkage;
    bool is_signature_only;  /* a forward declaration, an alias, or a function with no code */
    bool is_templated;       /* a template, or a member of one */
    bool is_misplaced;       /* it is not known where its names are looked up */
    bool runs_at_start_up;   /* a static data member or variable template that takes code to set */
    bool seems_constant;     /* a variable that takes no code to set, by the text before it */
    bool injects_friend;     /* deduces its type, and needs no object of its class */
    bool tests_completeness; /* a template that may ask whether a class has its definition */
    bool converts_to_anything; /* `template <class T> operator T()` */
    bool holds_assertion; /* a `static_assert` that is checked whether or not anything is used */
    bool opens_scope;     /* the first block of a namespace */

    struct decl *earlier_namesake; /* of a class, or of a member function in classes of one name */

    /* Of a class. */
    uint32_t bases; /* the `:` */
    bool was_declared;
    bool resists_sketch; /* what converts to it takes more than some constructors' first parameters
                          */

    /* Of a function. */
    struct member *member;
    uint32_t name_at, parameters, member_initializers, required_arguments;
    uint32_t symbol; /* the token after `operator` */
    enum special special;
    uint32_t pointee;                   /* that of its only parameter, or of its last operand */
    uint32_t declarator, signature_end; /* also where it has no name */
    uint32_t interface_end; /* of all that a caller sees: with the body, if that gives its type */
    uint32_t required_base; /* the class from which a template's argument must derive */
    uint32_t code; /* where a stub would end: at a body that says nothing about the function */
    uint32_t
        sketch_end; /* of an operator's signature, or a converting constructor's first parameter */
    bool is_pure;   /* has that attribute, or `const` */
    bool needs_arguments;  /* a template that can deduce none */
    bool loses_definition; /* as a stub */
    bool is_static, is_inline, is_virtual, is_kernel, is_on_device;
    bool has_later_base; /* no template itself, in a class template that has bases */
    bool is_overload; /* stands under a plain name, and neither specialises nor defines another */

    /* The verdict. */
    bool is_own;
    bool is_standard;       /* stands in the C++ standard library, libcu++ or Thrust */
    bool is_thrusts;        /* stands in Thrust, and that has kernels to launch */
    bool is_costly;         /* stands in a library whose idle functions become stubs */
    bool may_launch;        /* its body may instantiate a kernel, or name a GPU's variable */
    bool is_anchored;       /* stays, if its class does, though nothing names it */
    bool is_kept_last;      /* a constant that stays, though the program cannot reach it */
    bool is_forced_library; /* a library's text in the preamble, as nvcc puts the runtime's there */
    bool is_pythons;        /* stands in Python's headers, or is a C type that they bring */
    enum presence presence;
    enum need need;
    bool hides_name;      /* left out as it cannot apply, yet lookups must still stop at its name */
    bool is_out_of_reach; /* kept only after all that the program can reach */
    bool is_passed_on;    /* a function whose type may get to a template or another lookup */
    bool is_stub;         /* a function that is kept without its code */
    bool is_sketched;     /* a class that an operator needs only for the sake of its conversions */
};

enum name_traits {
    NAME_TEMPLATE = 1,
    NAME_CLASS = 2, /* or an enumeration */
    NAME_ALIAS = 4,
    NAME_MEMBER_TYPE = 8,
    NAME_NAMESPACE = 16,
    NAME_VIRTUAL = 32,
    NAME_INSTANTIATED = 64,    /* a class of which all members are compiled */
    NAME_ACTIVE = 128,         /* a type whose objects may take code to make */
    NAME_VALUE = 256,          /* a variable or an enumerator */
    NAME_OBJECT = 512,         /* a variable whose operators and conversions may run code */
    NAME_FUNCTION = 1024,      /* at namespace scope */
    NAME_HAS_FUNCTIONS = 2048, /* a class */
    NAME_POLYMORPHIC = 4096,
    NAME_KEYED = 8192,      /* a class whose table of virtual functions goes where one is defined */
    NAME_ON_DEVICE = 16384, /* a device function that is defined later, or the class of one */
    NAME_PURE = 32768,      /* a function that a library with stubs declares as pure */
    NAME_UNDYING = 65536,   /* a class whose destructor may be deleted or private */
    NAME_BASE_ONLY = 131072, /* a class whose destructor is protected */
    NAME_EXTERN = 262144,    /* a variable that was declared so */
    NAME_FRIEND = 524288,    /* a function that some class names so */
};

/* What is declared under one spelling, in any scope. */
struct name {
    unsigned traits;
    struct scope_set *class_scopes;
    struct decl *last_definition; /* of a class */
    struct decl *first_mention; /* that declares a class in passing, as `void f(struct S *)` does */
    const struct alias *aliases;
    const struct conversion *conversions;
};

struct outline {
    const struct tokens *tokens;
    VEC(struct decl *) decls; /* in the order of the text, so a class precedes its members */
    struct scopes scopes;
    struct name *names; /* by word */
    struct map members;
    uint32_t python_start; /* the first token of Python's headers */
};

/* False if the text is nested too deeply, or has too many namespaces. */
bool outline_read(struct arena *a, const struct tokens *tokens, struct outline *out);

struct member *outline_member(const struct outline *outline, uint32_t owner, uint32_t name);
struct member *outline_add_member(struct arena *a, struct outline *outline, uint32_t owner,
                                  uint32_t name);
/* What the namespace name at `at`, such as `a::b`, searches when it is looked up in `visible`. */
struct scope_set outline_namespace_at(const struct outline *outline, uint32_t at,
                                      const struct scope_set *visible);

/* Whether the name at `at`, looked up in `among`, is of a class that is still incomplete there. */
bool outline_is_defined_only_later(const struct outline *outline, uint32_t at,
                                   const struct scope_set *among);

/* Whether it is an operator or a constructor that is declared just to take part in the choice of an
 * overload. Its class is then a sketch, with no other members. */
static inline bool decl_is_sketch(const struct decl *decl) {
    return decl->sketch_end && decl->need == NEED_FORWARD;
}

/* Where its own tokens end, and those of its members, or what a stub or a sketch lacks, start. */
static inline uint32_t decl_head_end(const struct decl *decl) {
    if (decl_is_sketch(decl))
        return decl->sketch_end;
    return decl->body ? decl->body : decl->is_stub ? decl->code : decl->end;
}

static inline uint32_t decl_after_header(const struct decl *decl) {
    return decl->header_end ? decl->header_end : decl->first;
}

/* Keeps it, and the classes around it, though nothing names them. A template's member stays only
 * if the template does. */
static inline void decl_anchor(struct decl *decl) {
    decl->is_anchored = true;
    if (decl->is_member && !decl->is_templated)
        decl_anchor(decl->outer);
}

static inline uint32_t decl_name_or_symbol(const struct decl *decl) {
    return decl->symbol ? decl->symbol : decl->declarator;
}

static inline uint32_t word_at(const struct outline *outline, uint32_t at) {
    return outline->tokens->items[at].word;
}

static inline unsigned traits_at(const struct outline *outline, uint32_t at) {
    return outline->names[word_at(outline, at)].traits;
}

#endif
