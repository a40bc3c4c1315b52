/* Windows' rules for words, which hold anywhere, and for paths and programs, which hold there. */
#include "unit.h"

#include "base/run.h"
#include "base/windows_words.h"
#include "toolchain/usage.h"

#include <stdio.h>
#include <string.h>

#define SKIP_ELSEWHERE()  \
    if (!os_is_windows()) \
    skip()

static int act_as_child(struct arena *a, const char *const *words) {
    if (str_eq(words[0], "replace-self"))
        return fs_write_text(a, os_own_path(a), "new") != NULL;
    for (; *words; words++)
        printf("[%s]", *words);
    return 0;
}

static const char *split(void **state, const char *line) {
    struct strlist words = windows_split(unit_arena(state), line);
    return strlist_join(unit_arena(state), &words, "|");
}

static void splits_as_the_c_runtime_does(void **state) {
    assert_string_equal(split(state, "\"a b c\" d  e"), "a b c|d|e");
    assert_string_equal(split(state, "\"ab\\\"c\" \"\\\\\" d"), "ab\"c|\\|d");
    assert_string_equal(split(state, "a\\\\\\b d\"e f\"g h"), "a\\\\\\b|de fg|h");
    assert_string_equal(split(state, "a\\\\\\\"b c"), "a\\\"b|c");
    assert_string_equal(split(state, "a\\\\\\\\\"b c\" d"), "a\\\\b c|d");
    assert_string_equal(split(state, "a\"b\"\" c d"), "ab\" c d");
    assert_string_equal(split(state, "\"\" end\\"), "|end\\");
    assert_int_equal(windows_split(unit_arena(state), "a\nb\tc").count, 3);
    assert_int_equal(windows_split_command_line(unit_arena(state), "a\nb\tc").count, 2);
}

static void a_response_file_keeps_its_words(void **state) {
    struct arena *a = unit_arena(state);
    const char *path = unit_path(state, "words.rsp");
    struct strlist words = {0};
    STRLIST_ADD(a, &words, "/D", "A=\"b c\"", "C:\\my dir\\", "", "/link", "x.lib");
    for (int wide = 0; wide < 2; wide++) {
        struct strlist read = {0};
        assert_ok(windows_response_write(a, path, &words));
        assert_int_equal(str_starts(fs_try_read(a, path), "\xff\xfe"), wide);
        assert_ok(windows_response_read(a, path, &read));
        assert_string_equal(strlist_join(a, &read, "|"), strlist_join(a, &words, "|"));
        strlist_add(a, &words, "\xc3\xa9\xe6\x97\xa5\xf0\x9f\x98\x80.obj");
    }
}

static void standards_are_those_that_cl_knows(void **state) {
    SKIP_ELSEWHERE();
    static const char *const pairs[][2] = {{"c++98", "-std:c++14"},
                                           {"gnu++1y", "-std:c++14"},
                                           {"c++1z", "-std:c++17"},
                                           {"c++2a", "-std:c++20"},
                                           {"c++2b", "-std:c++latest"},
                                           {"c++23", "-std:c++latest"},
                                           {"c++latest", "-std:c++latest"},
                                           {"gnu99", "-std:c11"},
                                           {"c18", "-std:c17"},
                                           {"c2x", "-std:c17"},
                                           {"clatest", "-std:clatest"}};
    for (size_t i = 0; i < ARRAY_LEN(pairs); i++) {
        enum language language = strchr(pairs[i][0], '+') ? LANGUAGE_CXX : LANGUAGE_C;
        assert_string_equal(usage_standard_flag(unit_arena(state), language, pairs[i][0]),
                            pairs[i][1]);
    }
}

static void paths_have_drives_and_shares(void **state) {
    SKIP_ELSEWHERE();
    struct arena *a = unit_arena(state);
    assert_string_equal(path_normalize(a, "c:\\a\\..\\..\\b\\"), "C:/b");
    assert_string_equal(path_normalize(a, "\\\\host\\share\\a\\..\\..\\b"), "//host/share/b");
    assert_string_equal(path_normalize(a, "\\\\?\\C:\\a"), "C:/a");
    assert_string_equal(path_normalize(a, "\\\\?\\UNC\\host\\share\\a"), "//host/share/a");
    assert_string_equal(path_dir(a, "C:\\a"), "C:/");
    assert_string_equal(path_dir(a, "C:/"), "C:/");
    assert_string_equal(path_dir(a, "//host/share"), "//host/share");
    assert_string_equal(path_join(a, "C:\\a", "D:\\b"), "D:/b");
    assert_string_equal(path_below("c:/Dir/File", "C:/dir"), "File");
    assert_string_equal(path_relative(a, "C:/a/b", "c:/A/c"), "../c");
    assert_string_equal(path_relative(a, "C:/a", "D:/a"), "D:/a");
    assert_string_equal(fs_absolute(a, "\\a"), str_printf(a, "%.2s/a", os_cwd(a)));
    assert_string_equal(fs_absolute(a, str_printf(a, "%.2sa", os_cwd(a))), fs_absolute(a, "a"));
    struct strlist dirs = path_list_split(a, "C:\\a;;\"D:\\b;c\";");
    assert_string_equal(strlist_join(a, &dirs, "|"), "C:/a|D:/b;c");
}

static void refuses_names_that_mean_something_else(void **state) {
    SKIP_ELSEWHERE();
    struct arena *a = unit_arena(state);
    for (const char *const *name = ARGV("nul", "Con.txt", "COM1", "ab:stream", "dot.", ".. ");
         *name; name++) {
        assert_error(fs_write_text(a, unit_path(state, *name), ""), "does not allow that name");
        assert_error(os_make_dir(a, unit_path(state, *name)), "does not allow that name");
    }
    unit_write(state, "console.txt", "");
}

static void finds_programs_by_their_suffix(void **state) {
    SKIP_ELSEWHERE();
    struct arena *a = unit_arena(state);
    unit_write(state, "first/tool", "#!/bin/sh");
    const char *batch = unit_write(state, "second/tool.cmd", "");
    const char *list = str_printf(a, "%s;%s", unit_path(state, "first"), path_dir(a, batch));
    assert_string_equal(os_find_program(a, "tool", path_to_native(a, list)), batch);
    assert_string_equal(os_find_program(a, unit_path(state, "second\\tool"), NULL), batch);
}

static void a_batch_file_takes_arguments_as_text(void **state) {
    SKIP_ELSEWHERE();
    struct arena *a = unit_arena(state);
    const char *text = str_printf(a, "@\"%s\" %%*\r\n", path_to_native(a, os_own_path(a))), *out;
    const char *batch = unit_write(state, "my tools/pass.bat", text);
    assert_ok(run_argv(a, ARGV(batch, "plain", "a b", "x&echo y", "a|b"), &out));
    assert_string_equal(out, "[plain][a b][x&echo y][a|b]");
    assert_error(run_argv(a, ARGV(batch, "a\nb"), NULL), "line break");
}

static void a_running_program_can_be_replaced(void **state) {
    SKIP_ELSEWHERE();
    struct arena *a = unit_arena(state);
    const char *copy = unit_path(state, "copy.exe");
    assert_ok(fs_copy(a, os_own_path(a), copy));
    assert_ok(run_argv(a, ARGV(copy, "replace-self"), NULL));
    assert_string_equal(fs_try_read(a, copy), "new");
}

UNIT_MAIN_WITH_CHILD(act_as_child, UNIT(splits_as_the_c_runtime_does),
                     UNIT(a_response_file_keeps_its_words), UNIT(standards_are_those_that_cl_knows),
                     UNIT(paths_have_drives_and_shares),
                     UNIT(refuses_names_that_mean_something_else),
                     UNIT(finds_programs_by_their_suffix),
                     UNIT(a_batch_file_takes_arguments_as_text),
                     UNIT(a_running_program_can_be_replaced))
