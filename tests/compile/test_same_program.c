#include "unit.h"

#include "compile/line_set.h"
#include "compile/same_program.h"

#include <string.h>

static struct strbuf side(struct arena *a, const char *pattern, bool is_second) {
    struct strbuf out = {0};
    bool is_kept = true;
    strbuf_add(a, &out, "# 1 \"k.cu\"\n");
    for (const char *at = pattern; *at; at++) {
        if (strchr("`|$", *at))
            is_kept = *at == '$' || (*at == '|') == is_second;
        else if (is_kept && *at == '@')
            strbuf_add(a, &out, "__attribute__((device)) ");
        else if (is_kept)
            strbuf_add_char(a, &out, *at);
    }
    strbuf_add_char(a, &out, '\n');
    return out;
}

/* In a pattern, `x|y$ is x in the first text and y in the second, and @ is `__device__`. cicc has
 * emitted the second line and no other. */
static const char *doubt_about(void **state, const char *pattern) {
    struct arena *a = unit_arena(state);
    struct strbuf first = side(a, pattern, false), second = side(a, pattern, true);
    return same_program_doubt(a, &first, &second, emitted_lines_read(a, "# 2 \"k.cu\"\n{}\n"));
}

#define KERNEL(code) "\n__attribute__((global)) void k(int *p) { " code " }\n"

static void sets_aside_what_nothing_reaches(void **state) {
    static const char *const patterns[] = {
        "inline @int f() { return `1|2$; }" KERNEL(""),
        "struct S { static @void f() { `|asm(\"nop;\");$ } };" KERNEL("S s;"),
        "`|inline @int added() { return 1; }$" KERNEL(""),
        "constexpr int unused = `1|2$;" KERNEL(""),
        "constexpr int n = `1|2$; inline @int f() { return n; }" KERNEL(""),
        "template <class> struct T {}; `template <> struct T<int> { int x; };|$" KERNEL(""),
        "namespace n { `|struct Added { int x; };$ }" KERNEL(""),
        KERNEL("") "`|#pragma nv_diag_suppress 1\n#pragma GCC diagnostic push$",
    };
    for (size_t i = 0; i < ARRAY_LEN(patterns); i++)
        if (doubt_about(state, patterns[i]))
            fail_msg("%s: %s", patterns[i], doubt_about(state, patterns[i]));
}

static void doubts_all_that_could_change_a_kernel(void **state) {
    static const char *const patterns[] = {
        KERNEL("*p = `1|2$;"),
        "\ninline @int f() { return `1|2$; }",
        "constexpr @int f() { return `1|2$; }" KERNEL("*p = f();"),
        "inline @auto f() { return `1|2.0$; }" KERNEL("*p = sizeof f();"),
        "inline @int f(int n = `1|2$) { return n; }" KERNEL("*p = f();"),
        "inline @int f() `|noexcept$ { return 1; }" KERNEL("*p = noexcept(f());"),
        "constexpr int n = `1|2$; constexpr int m = n;" KERNEL("*p = m;"),
        "enum { A, `B, C|C, B$ };" KERNEL("*p = B;"),
        "typedef `int|long$ T;" KERNEL("*p = sizeof(T);"),
        "template <class> struct T {}; `|template <> struct T<int> { int x[2]; };$" KERNEL(
            "*p = sizeof(T<int>);"),
        "template <class> struct T {}; `template <> struct T<int> { int x[2]; };|$ "
        "struct U : T<int> {};" KERNEL("*p = sizeof(U);"),
        "inline @int f(long) { return 1; } `|inline @int f(int) { return 2; }$" KERNEL(
            "*p = f(0);"),
        "struct S { int x; `|int y;$ };" KERNEL("*p = sizeof(S);"),
        "struct S { `|int : 3;$ int x; };" KERNEL("*p = sizeof(S);"),
        "struct S { `|union { int y; };$ };" KERNEL("*p = sizeof(S);"),
        "struct S { `|private:$ int x; };" KERNEL("*p = __is_aggregate(S);"),
        "struct S { `|@~S() { __trap(); }$ };" KERNEL("S s;"),
        "struct S { `|@S() { __trap(); }$ };" KERNEL("S s;"),
        "struct S { `|virtual void f();$ };" KERNEL("*p = sizeof(S);"),
        "struct S { `|@void operator=(const S &) { __trap(); }$ };" KERNEL("S s; s = s;"),
        "struct S { `|@int *operator&() { return 0; }$ };" KERNEL("S s; *p = !&s;"),
        "struct S { @operator long(); `|@operator int();$ };" KERNEL("*p = S();"),
        "struct S { `|friend @int operator,(S, int) { return 2; }$ };" KERNEL("*p = (S(), 1);"),
        "struct S {}; `|inline @int operator,(S, int) { return 2; }$" KERNEL("*p = (S(), 1);"),
        "struct S { int x; } `|__attribute__((aligned(16)))$;" KERNEL("*p = sizeof(S);"),
        "struct S { int x; }; `|inline @int *begin(S);$" KERNEL("for (int x : S());"),
        "namespace a { enum { n }; } namespace b { enum { m, n }; } namespace c = `a|b$;" KERNEL(
            "*p = c::n;"),
        "namespace a { @int f(int); } @int f(long); `|using namespace a;$" KERNEL("*p = f(0);"),
        "namespace a { @int f(int); } @int f(long); `|using a::f;$" KERNEL("*p = f(0);"),
        "`|inline$ namespace a { @int f(int); } @int f(long);" KERNEL("*p = f(0);"),
        "template <class T> struct S { @S(T); }; `|S(int) -> S<long>;$" KERNEL("S s(1);"),
        "@int variable = `1|2$;" KERNEL(""),
        "`|@int for_other_objects() { return 1; }$" KERNEL(""),
        "`|__attribute__((used)) inline @int kept() { return 1; }$" KERNEL(""),
        "`|template <class> __attribute__((global)) void other() {}$" KERNEL(""),
        "void host() { `|launch<int>();$ }" KERNEL(""),
        "static_assert(`800|900$ < 900, \"\");" KERNEL(""),
        "constexpr int n = `1|2$;" KERNEL("\n#pragma unroll n\nfor (;;);"),
        "constexpr int diagonal = `1|2$;" KERNEL("\n#pragma unroll diagonal\nfor (;;);"),
        KERNEL("\n#pragma unroll `1|2$\nfor (;;);"),
        KERNEL("") "#pragma pack(`1|2$)\nstruct S { char c; int x; };",
        "`|\n$" KERNEL("*p = __builtin_LINE();"),
    };
    size_t missed = 0;
    for (size_t i = 0; i < ARRAY_LEN(patterns); i++)
        if (!doubt_about(state, patterns[i])) {
            print_error("no doubt about %s\n", patterns[i]);
            missed++;
        }
    assert_int_equal(missed, 0);
}

static void doubts_lines_of_a_file_that_the_text_lacks(void **state) {
    struct arena *a = unit_arena(state);
    struct strbuf text = side(a, KERNEL(""), false);
    assert_non_null(same_program_doubt(a, &text, &text, emitted_lines_read(a, "# 2 \"x\"\n{}\n")));
}

UNIT_MAIN(UNIT(sets_aside_what_nothing_reaches), UNIT(doubts_all_that_could_change_a_kernel),
          UNIT(doubts_lines_of_a_file_that_the_text_lacks))
