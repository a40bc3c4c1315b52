/* The OS layer keeps the same promises on every system. This program is also its own child. */
#include "unit.h"

#include "base/hash.h"
#include "base/os/system.h"
#include "base/run.h"

#include <stdio.h>

#define ODD_NAME "sp ace \xc3\xa9\xe6\x97\xa5\xf0\x9f\x98\x80"
enum { HELD_BYTES = 40 << 20 };

static void say(const char *line) {
    puts(line);
    fflush(stdout);
}

static void hold_lock(struct arena *a, const char *path) {
    struct os_file file;
    if (!os_open(a, path, OS_UPDATE, &file) && !os_lock(a, &file))
        say("locked");
    os_sleep(600);
}

static void hold_memory(struct arena *a, const char *until) {
    volatile char *bytes = arena_alloc(a, HELD_BYTES);
    for (size_t i = 0; i < HELD_BYTES; i += 1024)
        bytes[i] = 1;
    say("full");
    while (!fs_exists(until))
        os_sleep(0.01);
}

static void describe_parent(struct arena *a) {
    struct os_ancestor parent;
    if (os_parent_of(a, os_process_id(), &parent))
        printf("%s|%s|%s", parent.argv.items[parent.argv.count - 1], path_base(parent.cwd),
               os_ancestor_variable(a, &parent, "UNIT_ONE"));
}

static int run_nested(struct arena *a, const char *const *words) {
    struct os_command command = unit_child(a, words);
    struct os_result result;
    command.output = OS_OUTPUT_INHERIT;
    return os_run(a, &command, &result) ? 1 : result.status;
}

static int act_as_child(struct arena *a, const char *const *words) {
    const char *role = *words++;
    if (str_eq(role, "nest"))
        return run_nested(a, words);
    if (str_eq(role, "lock"))
        hold_lock(a, *words);
    else if (str_eq(role, "hold"))
        hold_memory(a, *words);
    else if (str_eq(role, "parent"))
        describe_parent(a);
    else if (str_eq(role, "cwd"))
        fputs(os_cwd(a), stdout);
    for (; str_eq(role, "echo") && *words; words++)
        printf("[%s]", *words);
    for (; str_eq(role, "env") && *words; words++)
        printf("[%s]", os_env(*words) ? os_env(*words) : "unset");
    for (int i = 0; str_eq(role, "flood") && i < 40000; i++)
        fputs("0123456\r\n", i % 2 ? stderr : stdout);
    return str_eq(role, "flood") ? 3 : 0;
}

static const char *output_of(void **state, struct os_command command) {
    const char *out = NULL;
    assert_ok(run_capture(unit_arena(state), &command, &out));
    return out;
}

static void arguments_arrive_as_they_are(void **state) {
    struct os_command command =
        unit_child(unit_arena(state), ARGV("echo", "", "a b", "a\"b", "c:\\d e\\", "\\\\\"", "*",
                                           "%PATH% ^&", "x\ny", ODD_NAME));
    assert_string_equal(output_of(state, command),
                        "[][a b][a\"b][c:\\d e\\][\\\\\"][*][%PATH% ^&][x\ny][" ODD_NAME "]");
}

static void a_child_gets_its_own_variables_and_folder(void **state) {
    struct arena *a = unit_arena(state);
    os_set_env("UNIT_ONE", ODD_NAME);
    os_set_env("UNIT_TWO", "2");
    struct os_command command = unit_child(a, ARGV("env", "UNIT_ONE", "UNIT_TWO", "UNIT_THREE"));
    STRLIST_ADD(a, &command.env, "UNIT_TWO", "UNIT_THREE=first", "UNIT_THREE=a=b");
    assert_string_equal(output_of(state, command), "[" ODD_NAME "][unset][a=b]");
    assert_int_equal(os_env("unit_two") != NULL, os_is_windows());

    command = unit_child(a, ARGV("cwd"));
    command.cwd = path_dir(a, unit_write(state, ODD_NAME "/file", ""));
    assert_string_equal(output_of(state, command), os_real_path(a, command.cwd));
}

static void count_line(void *context, const char *line) {
    *(size_t *)context += str_eq(line, "0123456");
}

static void both_streams_are_read_at_once(void **state) {
    size_t lines = 0;
    struct os_command command = unit_child(unit_arena(state), ARGV("flood"));
    command.on_line = count_line;
    command.context = &lines;
    struct os_result result;
    assert_ok(os_run(unit_arena(state), &command, &result));
    assert_int_equal(result.status, 3);
    assert_int_equal(lines, 20000);
    assert_int_equal(result.out.size, 20000 * 9);
    assert_int_equal(result.err.size, 20000 * 9);
}

static void says_why_a_program_cannot_start(void **state) {
    struct arena *a = unit_arena(state);
    assert_error(run_argv(a, ARGV("no-such-program"), NULL), "not on `PATH`");
    assert_error(run_argv(a, ARGV(unit_path(state, "absent")), NULL), "no such file");
    assert_error(run_argv(a, ARGV(unit_write(state, "text", "text")), NULL), "cannot run");
}

struct siege {
    struct os_command *command;
    struct os_file file;
    bool was_locked_out;
};

static void try_lock_then_give_up(void *context, const char *line) {
    struct siege *siege = context;
    siege->was_locked_out = str_eq(line, "locked") && !os_try_lock(&siege->file);
    siege->command->timeout_seconds = 0.001;
}

static void a_timeout_ends_grandchildren_and_their_locks(void **state) {
    struct arena *a = unit_arena(state);
    const char *path = unit_write(state, "lock", "readable");
    struct os_command command = unit_child(a, ARGV("nest", "lock", path));
    struct siege siege = {&command};
    command.on_line = try_lock_then_give_up;
    command.context = &siege;
    assert_ok(os_open(a, path, OS_UPDATE, &siege.file));
    assert_error(run_capture(a, &command, NULL), "gave no answer");
    assert_true(siege.was_locked_out);
    for (int waited = 0; !os_try_lock(&siege.file); waited++) {
        assert_true(waited < 3000);
        os_sleep(0.01);
    }
    assert_string_equal(fs_try_read(a, path), "readable");
    os_close(&siege.file);
}

struct weighing {
    void **state;
    uint64_t bytes;
};

static void weigh_descendants(void *context, const char *line) {
    (void)line;
    struct weighing *weighing = context;
    weighing->bytes = os_memory_of_descendants(unit_arena(weighing->state), os_process_id());
    unit_write(weighing->state, "weighed", "");
}

static void the_memory_of_grandchildren_is_counted(void **state) {
    struct arena *a = unit_arena(state);
    struct weighing weighing = {state};
    struct os_command command = unit_child(a, ARGV("nest", "hold", unit_path(state, "weighed")));
    command.on_line = weigh_descendants;
    command.context = &weighing;
    output_of(state, command);
    assert_true(weighing.bytes > HELD_BYTES);
    assert_in_range(os_memory_available(a, ""), 1, UINT64_MAX - 1);
}

static void a_parent_can_be_examined(void **state) {
    struct arena *a = unit_arena(state);
    struct os_command command = unit_child(a, ARGV("nest", "parent", ODD_NAME));
    command.cwd = path_dir(a, unit_write(state, "here/file", ""));
    strlist_add(a, &command.env, "UNIT_ONE=given");
    assert_string_equal(output_of(state, command), ODD_NAME "|here|given");
}

static void paths_may_be_long_and_in_any_script(void **state) {
    struct arena *a = unit_arena(state);
    struct strbuf name = {0};
    while (name.size < 600)
        strbuf_add(a, &name, ODD_NAME "/");
    strbuf_add(a, &name, "file");
    const char *path = unit_write(state, name.data, "a\r\nb\n\x1a.");
    assert_string_equal(fs_try_read(a, path), "a\r\nb\n\x1a.");
    assert_true(fs_is_same_file(path, os_real_path(a, path)));
    struct strlist files = fs_glob(a, ".", unit_path(state, "**/f?le"));
    assert_int_equal(files.count, 1);
    assert_string_equal(files.items[0], path);
}

static void reading_at_an_offset_keeps_the_position(void **state) {
    struct arena *a = unit_arena(state);
    const char *path = unit_write(state, "file", "abc");
    struct os_file file;
    assert_ok(os_open(a, path, OS_APPEND, &file));
    assert_ok(os_write(a, &file, "def", 3));
    assert_ok(os_close_checked(a, &file));

    char text[8] = "";
    size_t got = 0;
    assert_ok(os_open(a, path, OS_READ, &file));
    assert_ok(os_read(a, &file, text, 1, &got));
    assert_ok(os_read_at(a, &file, 4, text + 1, 1));
    assert_ok(os_read(a, &file, text + 2, 5, &got));
    assert_string_equal(text, "aebcdef");
    assert_error(os_read_at(a, &file, 4, text, 3), "ends too soon");
    os_close(&file);
    assert_error(os_open(a, path, OS_CREATE_NEW, &file), "file exists");
    assert_true(os_set_modified(path, INT64_C(1500000000000000000)));
    assert_true(os_stat(path).modified_ns == INT64_C(1500000000000000000));
}

static void an_open_file_can_be_replaced(void **state) {
    struct arena *a = unit_arena(state);
    const char *path = unit_write(state, "sub/file", "old");
    struct os_file held;
    char text[4] = "";
    assert_ok(os_open(a, path, OS_READ, &held));
    assert_ok(fs_write_text(a, path, "new"));
    assert_ok(os_read_at(a, &held, 0, text, 3));
    os_close(&held);
    assert_string_equal(text, "old");
    assert_string_equal(fs_try_read(a, path), "new");
    assert_int_equal(fs_glob(a, unit_dir(state), "sub/.*").count, 0);
}

static void a_folder_replaces_only_an_empty_one(void **state) {
    struct arena *a = unit_arena(state);
    const char *from = path_dir(a, unit_write(state, "from/new", ""));
    const char *blocker = unit_write(state, "to/old", "");
    assert_error(os_rename(a, from, path_dir(a, blocker)), "not empty");
    assert_true(os_remove(blocker));
    assert_ok(os_rename(a, from, path_dir(a, blocker)));
    assert_true(fs_is_file(unit_path(state, "to/new")));
}

static void a_link_to_a_file_reads_as_that_file(void **state) {
    struct arena *a = unit_arena(state);
    const char *file = unit_write(state, "file", "text"), *link = unit_path(state, "link");
    assert_ok(os_make_link(a, "file", link));
    assert_true(fs_is_same_file(file, link));
    assert_true(os_remove(link));
    assert_string_equal(fs_try_read(a, file), "text");
}

static void hashes_as_the_standard_says(void **state) {
    struct digest digest = hash_bytes("abc", 3);
    assert_string_equal(digest_hex(unit_arena(state), &digest),
                        "ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad");
}

UNIT_MAIN_WITH_CHILD(act_as_child, UNIT(arguments_arrive_as_they_are),
                     UNIT(a_child_gets_its_own_variables_and_folder),
                     UNIT(both_streams_are_read_at_once), UNIT(says_why_a_program_cannot_start),
                     UNIT(a_timeout_ends_grandchildren_and_their_locks),
                     UNIT(the_memory_of_grandchildren_is_counted), UNIT(a_parent_can_be_examined),
                     UNIT(paths_may_be_long_and_in_any_script),
                     UNIT(reading_at_an_offset_keeps_the_position),
                     UNIT(an_open_file_can_be_replaced), UNIT(a_folder_replaces_only_an_empty_one),
                     UNIT(a_link_to_a_file_reads_as_that_file), UNIT(hashes_as_the_standard_says))
