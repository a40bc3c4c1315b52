#include "compile/command_line.h"
#include "engine/path_map.h"
#include "unit.h"

static struct command_line read_line(void **state, const char *text) {
    struct strlist argv = str_split(unit_arena(state), text, " ");
    struct command_line line;
    command_line_read(unit_arena(state), command_family(argv.items[0]), &argv, &line);
    return line;
}

static const char *flags_of(void **state, const struct command_line *line, enum flag_role role) {
    struct strlist words = {0};
    command_line_add_flags(unit_arena(state), line, FLAGS_OF(role), &words);
    return strlist_join(unit_arena(state), &words, " ");
}

static void sorts_flags_by_who_reads_them(void **state) {
    struct command_line line =
        read_line(state, "g++-12 -DA -D B=1 -Iinc -isystem sys -include p.h -O2 -c a.cc -oout.o");
    assert_null(line.obstacle);
    assert_string_equal(line.source, "a.cc");
    assert_string_equal(line.output, "out.o");
    assert_string_equal(flags_of(state, &line, FLAG_DEFINE), "-DA -D B=1");
    assert_string_equal(flags_of(state, &line, FLAG_SEARCH), "-Iinc -isystem sys");
    assert_string_equal(flags_of(state, &line, FLAG_FORCED), "-include p.h");
    assert_string_equal(flags_of(state, &line, FLAG_CODE), "-O2");
}

static void names_outputs_as_the_compiler_does(void **state) {
    assert_string_equal(read_line(state, "cc -c src/a.c").output, "a.o");
    assert_string_equal(read_line(state, "cc -MD -c a.c -o x.y/a.c.o").deps.path, "x.y/a.c.d");
    assert_string_equal(read_line(state, "cc -MD -c a.c -o x.y/a").deps.path, "x.y/a.d");
}

static void keeps_the_values_of_nvcc_flags(void **state) {
    struct command_line line = read_line(state, "nvcc -Xptxas -v -t 4 -arch sm_80 -dc k.cu");
    assert_null(line.obstacle);
    assert_true(line.compiles);
    assert_string_equal(flags_of(state, &line, FLAG_CODE), "-Xptxas -v -arch sm_80 -dc");
}

static void refuses_what_it_does_not_understand(void **state) {
    static const char *const lines[] = {"gcc -c a.c b.c",
                                        "gcc -c @more a.c",
                                        "gcc -c a.c -o",
                                        "gcc -c a.c -o /dev/null",
                                        "gcc -c a.c -x c++",
                                        "gcc -c a.c -MF a.d",
                                        "gcc -c a.c --coverage",
                                        "gcc -c a.c -g3",
                                        "gcc -c a.c -Wp,-DX,-MD,a.d",
                                        "gcc -c a.c -Wa,--64,-al=list",
                                        "gcc -c a.c -specs=mine",
                                        "clang -c a.c -Xclang -load",
                                        "gcc -c -x c -",
                                        "nvcc -c k.cu --keep",
                                        "nvcc -c k.cu l.cu",
                                        "icx -c a.c"};
    for (size_t i = 0; i < ARRAY_LEN(lines); i++)
        if (!read_line(state, lines[i]).obstacle)
            fail_msg("`%s` was taken as understood", lines[i]);
}

static void reads_back_the_depfile_that_it_writes(void **state) {
    struct arena *a = unit_arena(state);
    struct depfile_request request = {.has_phony_targets = true};
    struct strlist files = {0};
    strlist_add(a, &request.targets, "a.o");
    STRLIST_ADD(a, &files, "a.c", "b $#.h");
    const char *text = depfile_text(a, &request, &files);
    assert_string_equal(text, "a.o: a.c \\\n b\\ $$\\#.h\nb\\ $$\\#.h:\n");
    files = depfile_parse(a, text);
    assert_string_equal(strlist_join(a, &files, "|"), "a.c|b $#.h");
    files = depfile_parse(a, "k.o : k.cu \\\r\n    v.h\r\n\r\nv.h:\r\nl.o: w.h");
    assert_string_equal(strlist_join(a, &files, "|"), "k.cu|v.h|w.h");
}

static void moves_only_paths_that_start_at_a_root(void **state) {
    SKIP_ON_WINDOWS();
    struct arena *a = unit_arena(state);
    struct path_map here = {0}, there = {0};
    path_map_add(a, &here, "/here", ".");
    path_map_add(a, &there, "/there", ".");
    const char *text = "/here/a -I/here x=/here/b \033[K/here/c lib/here/d /x/here /here2 ../here";
    assert_string_equal(
        path_map_reveal(a, &there, path_map_hide(a, &here, text)),
        "/there/a -I/there x=/there/b \033[K/there/c lib/here/d /x/here /here2 ../here");
}

UNIT_MAIN(UNIT(sorts_flags_by_who_reads_them), UNIT(names_outputs_as_the_compiler_does),
          UNIT(keeps_the_values_of_nvcc_flags), UNIT(refuses_what_it_does_not_understand),
          UNIT(reads_back_the_depfile_that_it_writes), UNIT(moves_only_paths_that_start_at_a_root))
