#include "compile/msvc/msvc.h"
#include "unit.h"
#include "wheel/python_source.h"

#include <string.h>

static struct command_line read_line(void **state, const char *text) {
    struct strlist argv = str_split(unit_arena(state), text, " ");
    struct command_line line;
    command_line_read(unit_arena(state), command_family(argv.items[0]), &argv, &line);
    return line;
}

static void reads_what_cmake_gives_cl(void **state) {
    struct command_line line = read_line(
        state, "CL.EXE /nologo /TP -DA /D B=1 -Iinc -external:Isys /EHsc /O2 -MD /showIncludes "
               "/Foout/a.obj /Fdout/ /FS -c a.c");
    struct strlist flags = {0};
    command_line_add_flags(unit_arena(state), &line, ALL_FLAGS, &flags);
    assert_null(line.obstacle);
    assert_true(line.compiles && line.shows_includes && !line.deps.is_wanted);
    assert_string_equal(line.language, "c++");
    assert_string_equal(line.output, "out/a.obj");
    assert_string_equal(strlist_join(unit_arena(state), &flags, " "),
                        "-D A -D B=1 -I inc -external:I sys /EHsc /O2 -MD");
    assert_string_equal(read_line(state, "cl /TP /c /Tcx/a.cpp").language, "c");
    assert_string_equal(read_line(state, "clang-cl -c -- x/a.cpp").output, "a.obj");
}

static void refuses_what_reads_or_writes_more(void **state) {
    static const char *const words[] = {"/Zi",
                                        "/Yupch.h",
                                        "/FAs",
                                        "/analyze",
                                        "@more.rsp",
                                        "b.cpp",
                                        "/Foout/",
                                        "/Foout",
                                        "/link",
                                        "-Xclang",
                                        "/clr",
                                        "/D",
                                        "/source-charset:.932"};
    for (size_t i = 0; i < ARRAY_LEN(words); i++)
        assert_non_null(
            read_line(state, str_printf(unit_arena(state), "cl /c a.cpp %s", words[i])).obstacle);
}

static void reads_notes_in_any_language(void **state) {
    struct include_notes notes =
        include_notes_read(unit_arena(state),
                           "a.cpp\r\nHinweis: Einlesen der Datei:   src/base/str.h\r\n"
                           "a.cpp(3): warning C4101: README.md\r\n",
                           "x/a.cpp", "");
    assert_true(notes.is_translated && !notes.is_incomplete);
    assert_int_equal(notes.files.count, 1);
    assert_string_equal(notes.files.items[0], "src/base/str.h");
    assert_string_equal(notes.rest, "a.cpp(3): warning C4101: README.md\n");
    assert_true(
        include_notes_read(unit_arena(state), "Note: including file: caf\x82.h\n", "a.c", "")
            .is_incomplete);
}

static const char *narrowed_with(void **state, const char *library) {
    struct arena *a = unit_arena(state);
    const char *text = str_printf(a,
                                  "#line 1 \"a.cpp\"\r\n"
                                  "  #line 1 \"C:\\\\t\\\\c10/macros/Macros.h\"\r\n%s\r\n"
                                  "#line 2 \"a.cpp\"\r\n"
                                  "const char *s = R\"(\n  #line 7 \"x\"\n__pragma(y))\";\r\n"
                                  "int f() { return used(1'000); }\r\n",
                                  library);
    struct narrowed out;
    assert_true(msvc_narrow_applies(text, strlen(text)));
    return msvc_narrow_text(a, text, false, LEVEL_TIGHT, &out) ? out.text.data : NULL;
}

static void narrows_the_text_of_cl(void **state) {
    const char *text = narrowed_with(
        state, "__pragma(pack(push, 1)) __declspec(dllimport) int __cdecl used(__int64);\r\n"
               "  __pragma(pack(pop)) __forceinline unsigned __int64 __cdecl idle() { return 1; }");
    assert_non_null(strstr(text, "used(__int64)"));
    assert_null(strstr(text, "idle"));
    assert_non_null(strstr(text, "\n#pragma pack(push, 1)\n"));
    assert_non_null(strstr(text, "\n#pragma pack(pop)\n"));
    assert_non_null(strstr(text, "R\"(\n  #line 7 \"x\"\n__pragma(y))\""));
    assert_non_null(strstr(text, "\n#line 2 \"a.cpp\"\n"));
    assert_null(strstr(text, "\n# "));
    assert_null(narrowed_with(state, "#pragma pack(push, PACKING)\r\nint used(int);"));
}

static void a_hook_comes_out_as_it_went_in(void **state) {
    struct arena *a = unit_arena(state);
    const char *source = "'''Doc.'''\r\nimport os\r\n";
    struct strlist dirs = {0}, back = {0};
    STRLIST_ADD(a, &dirs, "a \"\xc3\xa9\"/lib", "torch/lib");
    assert_null(dll_hook_remove(a, source, &back));
    assert_string_equal(dll_hook_remove(a, dll_hook_insert(a, source, &dirs), &back), source);
    assert_string_equal(strlist_join(a, &back, "|"), strlist_join(a, &dirs, "|"));
}

UNIT_MAIN(UNIT(reads_what_cmake_gives_cl), UNIT(refuses_what_reads_or_writes_more),
          UNIT(reads_notes_in_any_language), UNIT(narrows_the_text_of_cl),
          UNIT(a_hook_comes_out_as_it_went_in))
