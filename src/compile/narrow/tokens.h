/* Preprocessed C++ as tokens, with the line markers and pragmas between them. */
#ifndef WARPWHEEL_COMPILE_NARROW_TOKENS_H
#define WARPWHEEL_COMPILE_NARROW_TOKENS_H

#include "base/map.h"

#include <string.h>

// clang-format off
#define PUNCTUATORS(ROW) \
    ROW(SCOPE, "::") ROW(ARROW, "->") ROW(ELLIPSIS, "...") ROW(AND, "&&") ROW(OR, "||") \
    ROW(SHIFT, "<<") ROW(AT_MOST, "<=") ROW(AT_LEAST, ">=") ROW(SAME, "==") ROW(DIFFERENT, "!=")
/* Keywords that act alike share a row. Those before CAST can start a declaration. */
#define KEYWORDS(ROW) \
    ROW(CLASS, "class") ROW(STRUCT, "struct") ROW(UNION, "union") ROW(ENUM, "enum") \
    ROW(NAMESPACE, "namespace") ROW(USING, "using") ROW(TYPEDEF, "typedef") \
    ROW(TEMPLATE, "template") ROW(TYPENAME, "typename") ROW(CONCEPT, "concept") \
    ROW(REQUIRES, "requires") ROW(OPERATOR, "operator") ROW(FRIEND, "friend") \
    ROW(EXTERN, "extern") ROW(STATIC, "static") ROW(VIRTUAL, "virtual") ROW(CONST, "const") \
    ROW(EXPLICIT, "explicit") ROW(NOEXCEPT, "noexcept throw") ROW(TRY, "try") ROW(CATCH, "catch") \
    ROW(INLINE, "inline __inline __inline__ __forceinline") \
    ROW(CONSTEXPR, "constexpr consteval") \
    ROW(VOLATILE, "volatile __volatile__ __restrict __restrict__ __complex__ _Complex " \
                  "__cdecl __stdcall __fastcall __thiscall __vectorcall __unaligned __ptr64") \
    ROW(STORAGE, "mutable thread_local __thread constinit register __extension__") \
    ROW(ASM, "asm __asm __asm__") \
    ROW(ATTRIBUTE, "__attribute__ __attribute alignas __declspec") \
    ROW(DECLTYPE, "decltype __decltype __typeof __typeof__ typeof __underlying_type") \
    ROW(ACCESS, "public protected private") \
    ROW(STATIC_ASSERT, "static_assert") \
    ROW(BUILTIN_TYPE, "void bool char short int long signed unsigned float double auto wchar_t " \
                      "char8_t char16_t char32_t __int128 __float128 __builtin_va_list " \
                      "__int8 __int16 __int32 __int64 __wchar_t") \
    ROW(CAST, "static_cast dynamic_cast const_cast reinterpret_cast __make_integer_seq " \
              "__type_pack_element") \
    ROW(SIZEOF, "sizeof alignof __alignof__") \
    ROW(OTHER_KEYWORD, "if else for while do switch case default break continue goto return new " \
                       "delete typeid this co_await co_return co_yield and or not xor")
// clang-format on

/* What a token is. Below 128, a punctuator of that one character; from WORD_FIRST_NAME on, an
 * identifier, with one number for each spelling. */
#define AS_ENUMERATOR(name, text) WORD_##name,
enum word {
    WORD_END = 0,
    WORD_LITERAL = 128,
    PUNCTUATORS(AS_ENUMERATOR) KEYWORDS(AS_ENUMERATOR) WORD_FIRST_NAME
};

struct token {
    uint32_t word, offset, size, line;
    uint32_t partner; /* for `(`, `[` and `{`: the token that closes it */
};

struct source_file {
    const char *path;     /* unescaped */
    const char *spelling; /* as in a line marker, with the quotes */
};

/* From token `first` on, until the next span, the text comes from one file. */
struct span {
    uint32_t first;
    const struct source_file *file;
    bool is_system, is_c; /* flags 3 and 4 of the marker */
    bool is_preamble;     /* forced in by `-include`, ahead of the source's first line */
};

struct pragma {
    uint32_t before; /* the token that follows it */
    const char *text;
};

struct tokens {
    const char *text;
    struct token *items; /* with a WORD_END before the first and several after the last */
    uint32_t end;        /* the first of those after */
    uint32_t word_count;
    struct map words;    /* spelling to number */
    struct map suffixes; /* of user-defined literals */
    struct map files;    /* spelling to `struct source_file`; the source itself is the first */
    VEC(struct span) spans;
    VEC(struct pragma) pragmas;
};

enum { FIRST_TOKEN = 4 };

/* A NUL must follow the text, which must outlive the tokens. False if brackets do not pair up. */
bool tokens_read(struct arena *a, const char *text, size_t size, struct tokens *out);
/* The number of an identifier, or WORD_END if the text never spells it. */
uint32_t tokens_word(const struct tokens *tokens, const char *spelling, size_t size);
const struct span *tokens_span(const struct tokens *tokens, uint32_t token);

/* `__text__` counts as `text`, as it does in attributes. */
static inline bool tokens_spell(const struct tokens *tokens, uint32_t at, const char *text) {
    const char *spelling = tokens->text + tokens->items[at].offset;
    size_t size = tokens->items[at].size, wanted = strlen(text);
    if (size != wanted && size != wanted + 4)
        return false;
    size_t margin = size > 4 && spelling[0] == '_' && spelling[size - 1] == '_' ? 2 : 0;
    return size - 2 * margin == wanted && memcmp(spelling + margin, text, wanted) == 0;
}

static inline bool word_is_name(uint32_t word) {
    return word >= WORD_FIRST_NAME;
}

static inline bool word_is_type_key(uint32_t word) {
    return word >= WORD_CLASS && word <= WORD_ENUM;
}

#endif
