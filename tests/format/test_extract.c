#include "unit.h"

#include "base/run.h"
#include "format/extract.h"

/* Packs `tree` with the system's tar, which is told to keep names as they are. */
static const char *pack(void **state, const char *compression, const char *rename) {
    SKIP_ON_WINDOWS();
    const char *archive = unit_path(state, "archive");
    assert_ok(run_argv(unit_arena(state),
                       ARGV("tar", "-cP", compression, "--sort=name", "--transform", rename, "-f",
                            archive, "-C", unit_dir(state), "tree"),
                       NULL));
    return archive;
}

static struct error *unpack(void **state, const char *archive) {
    struct extract_options options = {.strip_top = true};
    return extract_archive(unit_arena(state), archive, unit_path(state, "out"), &options);
}

static void keeps_content_modes_and_links(void **state) {
    SKIP_ON_WINDOWS();
    struct arena *a = unit_arena(state);
    const char *tool = unit_write(state, "tree/bin/t\xc3\xb6\xc3\xb6l", "text");
    assert_ok(os_make_executable(a, tool));
    assert_ok(run_argv(a, ARGV("ln", tool, unit_path(state, "tree/twin")), NULL));
    assert_ok(os_make_link(a, "../twin", unit_path(state, "tree/bin/link")));
    for (const char *const *flag = ARGV("--gzip", "--xz", "--format=pax"); *flag; flag++) {
        assert_ok(unpack(state, pack(state, *flag, "s,^,,")));
        assert_true(os_stat(unit_path(state, "out/bin/t\xc3\xb6\xc3\xb6l")).executable);
        assert_string_equal(os_read_link(a, unit_path(state, "out/bin/link")), "../twin");
        assert_string_equal(fs_try_read(a, unit_path(state, "out/bin/link")), "text");
        assert_ok(fs_remove_tree(a, unit_path(state, "out")));
    }
}

static void refuses_names_that_leave_the_folder(void **state) {
    struct arena *a = unit_arena(state);
    unit_write(state, "tree/file", "text");
    const char *escaped = unit_path(state, "escaped");
    const char *absolute = str_printf(a, "s,tree/file,%s,", escaped);
    assert_error(unpack(state, pack(state, "--gzip", absolute)), "outside the folder");
    assert_error(unpack(state, pack(state, "--gzip", "s,file,../escaped,")), "outside the folder");
    assert_false(fs_exists(escaped));
}

static void refuses_a_hard_link_to_the_outside(void **state) {
    SKIP_ON_WINDOWS();
    const char *file = unit_write(state, "tree/file", "text");
    unit_write(state, "private", "not for the archive");
    assert_ok(run_argv(unit_arena(state), ARGV("ln", file, unit_path(state, "tree/twin")), NULL));
    assert_error(unpack(state, pack(state, "--gzip", "s,file,../private,RS")), "outside");
    assert_false(fs_exists(unit_path(state, "out/twin")));
}

static void refuses_pipes_and_second_top_folders(void **state) {
    unit_write(state, "tree/file", "text");
    assert_error(unpack(state, pack(state, "--gzip", "s,tree/file,other/file,")), "one top folder");
    assert_ok(run_argv(unit_arena(state), ARGV("mkfifo", unit_path(state, "tree/pipe")), NULL));
    assert_error(unpack(state, pack(state, "--gzip", "s,^,,")), "not a file, a folder or a link");
}

static void names_what_is_no_whole_archive(void **state) {
    struct arena *a = unit_arena(state);
    assert_error(unpack(state, unit_write(state, "page", "<html>Sign in</html>")), "damaged");
    assert_error(unpack(state, unit_path(state, "absent")), "no such file");
    unit_write(state, "tree/file", "text");
    const char *archive = pack(state, "--xz", "s,^,,");
    char *data;
    size_t size;
    assert_ok(fs_read(a, archive, &data, &size));
    assert_ok(fs_write(a, archive, data, size / 2));
    assert_error(unpack(state, archive), "damaged");
}

UNIT_MAIN(UNIT(keeps_content_modes_and_links), UNIT(refuses_names_that_leave_the_folder),
          UNIT(refuses_a_hard_link_to_the_outside), UNIT(refuses_pipes_and_second_top_folders),
          UNIT(names_what_is_no_whole_archive))
