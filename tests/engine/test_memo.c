#include "unit.h"

#include "base/fs.h"
#include "base/path.h"
#include "engine/memo.h"

struct scene {
    struct arena *a;
    const char *dir, *flag;
};

static const char *in(const struct scene *scene, const char *name) {
    return path_join(scene->a, scene->dir, name);
}

static void put(const struct scene *scene, const char *name, const char *text) {
    assert_null(fs_write_text(scene->a, in(scene, name), text));
}

/* Does the work if it is stale, and gives the reason. */
static const char *work(const struct scene *scene) {
    struct arena *a = scene->a;
    struct path_map paths = {0};
    struct memo memo = memo_begin();
    path_map_add(a, &paths, scene->dir, ".");
    memo.paths = &paths;
    memo_note(a, &memo, "the flag", scene->flag);
    memo_watch(a, &memo, WATCH_FILE, in(scene, "source"));
    memo_watch(a, &memo, WATCH_VARIABLE, "MEMO_TEST");
    const char *why = memo_recall(a, &memo, in(scene, "memo"));
    if (!why) {
        assert_string_equal(memo.answer, "two\nlines");
        return "fresh";
    }
    put(scene, "output", "made");
    memo_watch(a, &memo, WATCH_TYPE, in(scene, "shadow"));
    memo_watch(a, &memo, WATCH_MATCHES, in(scene, "*.c"));
    memo_watch(a, &memo, WATCH_OUTPUT, in(scene, "output"));
    memo.answer = "two\nlines";
    memo_save(a, &memo, in(scene, "memo"));
    return why;
}

static void notices(const struct scene *scene, const char *why) {
    assert_string_equal(work(scene), why);
    assert_string_equal(work(scene), "fresh");
}

static void says_why_work_is_stale(void **state) {
    struct scene scene = {unit_arena(state), unit_dir(state), "-O2"};
    put(&scene, "source", "one");
    notices(&scene, "it was not made before");
    put(&scene, "source", "one");
    assert_string_equal(work(&scene), "fresh");
    int64_t time_ns = os_stat(in(&scene, "source")).modified_ns;
    put(&scene, "source", "two");
    os_set_modified(in(&scene, "source"), time_ns);
    notices(&scene, "`source` changed");
    scene.flag = "-O3";
    notices(&scene, "the flag changed");
    os_set_env("MEMO_TEST", "1");
    notices(&scene, "`MEMO_TEST` is new");
    put(&scene, "shadow", "");
    notices(&scene, "`shadow` is new");
    put(&scene, "output", "");
    notices(&scene, "`output` changed");
    os_remove(in(&scene, "output"));
    notices(&scene, "`output` is gone");
    put(&scene, "new.c", "");
    assert_non_null(strstr(work(&scene), "other files match"));
}

static void does_not_vouch_for_a_file_that_changed_meanwhile(void **state) {
    struct scene scene = {unit_arena(state), unit_dir(state)};
    struct memo memo = memo_begin();
    put(&scene, "source", "one");
    memo_watch(scene.a, &memo, WATCH_FILE, in(&scene, "source"));
    assert_non_null(memo_recall(scene.a, &memo, in(&scene, "memo")));
    put(&scene, "source", "two");
    memo_save(scene.a, &memo, in(&scene, "memo"));
    assert_false(fs_exists(in(&scene, "memo")));
}

static void refuses_a_memo_that_is_cut_off(void **state) {
    struct arena *a = unit_arena(state);
    struct memo memo = {.answer = "answer"};
    memo_note(a, &memo, "a fact", "x");
    struct strbuf text = memo_encode(a, &memo);
    for (size_t size = 0; size <= text.size; size++)
        assert_int_equal(memo_decode(a, str_slice(a, text.data, size), size, &(struct memo){0}),
                         size == text.size);
}

UNIT_MAIN(UNIT(says_why_work_is_stale), UNIT(does_not_vouch_for_a_file_that_changed_meanwhile),
          UNIT(refuses_a_memo_that_is_cut_off))
