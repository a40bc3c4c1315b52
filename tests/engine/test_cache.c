#include "unit.h"

#include "engine/cache.h"
#include "engine/runner.h"

#define ENTRY_SIZE 10000

static struct digest key_for(unsigned number) {
    return hash_bytes(&number, sizeof number);
}

static void use_cache(void **state, const char *cap) {
    os_set_env("WARPWHEEL_CACHE_DIR", unit_path(state, "cache"));
    os_set_env(CACHE_SIZE_VARIABLE, cap);
}

static const char *file_of(void **state, unsigned number) {
    struct digest key = key_for(number);
    const char *hex = digest_hex(unit_arena(state), &key);
    return unit_path(state, str_printf(unit_arena(state), "cache/objects/%.2s/%s", hex, hex));
}

/* Random, so that it does not compress. */
static bool put(struct arena *a, unsigned number) {
    uint64_t *noise = arena_alloc(a, ENTRY_SIZE);
    for (size_t i = 0; i < ENTRY_SIZE / sizeof *noise; i++)
        noise[i] = os_random();
    struct cache_entry entry = {0};
    cache_entry_add(a, &entry, "object", noise, ENTRY_SIZE);
    struct digest key = key_for(number);
    return cache_put(&key, &entry);
}

static bool has(struct arena *a, unsigned number) {
    struct digest key = key_for(number);
    struct cache_entry entry;
    return cache_get(a, &key, &entry);
}

static void parts_come_back(void **state) {
    struct arena *a = unit_arena(state);
    use_cache(state, NULL);
    struct digest key = key_for(1);
    struct cache_entry entry = {0}, read;
    cache_entry_add(a, &entry, "object", "a\0b", 3);
    cache_entry_add(a, &entry, "empty", NULL, 0);
    cache_entry_add(a, &entry, "warnings", "unused", 6);
    assert_false(cache_get(a, &key, &read));
    assert_true(cache_put(&key, &entry));
    assert_true(cache_get(a, &key, &read));
    assert_int_equal(cache_entry_find(&read, "object")->size, 3);
    assert_memory_equal(cache_entry_find(&read, "object")->data, "a\0b", 4);
    assert_int_equal(cache_entry_find(&read, "empty")->size, 0);
    assert_string_equal(cache_entry_find(&read, "warnings")->data, "unused");
    assert_null(cache_entry_find(&read, "other"));
}

static void damage_is_a_miss(void **state) {
    struct arena *a = unit_arena(state);
    use_cache(state, NULL);
    assert_true(put(a, 1));
    char *bytes;
    size_t size;
    assert_ok(fs_read(a, file_of(state, 1), &bytes, &size));
    const size_t places[] = {0, 7, 8, 39, 40, 45, size / 2, size - 1};
    for (size_t i = 0; i < ARRAY_LEN(places); i++) {
        assert_ok(fs_write(a, file_of(state, 1), bytes, places[i]));
        assert_false(has(a, 1));
        bytes[places[i]] ^= 1;
        assert_ok(fs_write(a, file_of(state, 1), bytes, size));
        assert_false(has(a, 1));
        bytes[places[i]] ^= 1;
    }
    assert_ok(fs_write(a, file_of(state, 2), bytes, size));
    assert_false(has(a, 2));
    assert_true(put(a, 1));
    assert_true(has(a, 1));
}

static void the_least_recently_used_go_first(void **state) {
    struct arena *a = unit_arena(state);
    use_cache(state, "55000");
    for (unsigned number = 0; number < 20; number++) {
        assert_true(put(a, number));
        assert_true(has(a, 0));
        struct cache_usage usage;
        assert_ok(cache_measure(a, &usage));
        assert_true(usage.bytes <= 55000);
    }
    assert_false(has(a, 1));
    assert_true(has(a, 18));
    assert_true(has(a, 19));
}

static void an_entry_over_the_cap_evicts_nothing(void **state) {
    struct arena *a = unit_arena(state);
    use_cache(state, "5000");
    history_remember("small", &(struct cost){1, 1});
    assert_false(put(a, 1));
    assert_true(history_predict("small", &(struct cost){0}));
}

static void prune_removes_what_killed_builds_left(void **state) {
    struct arena *a = unit_arena(state);
    use_cache(state, NULL);
    assert_true(put(a, 1));
    const char *old = unit_write(state, "cache/objects/00/.old.partial", "half");
    const char *being_written = unit_write(state, "cache/objects/00/.new.partial", "half");
    const char *unheld = unit_write(state, "cache/object-locks/00", "");
    assert_true(os_set_modified(old, 1));
    struct digest key = key_for(2);
    struct cache_lock held;
    cache_lock(a, &key, &held);
    struct cache_usage removed, kept;
    assert_ok(cache_prune(a, UINT64_MAX, &removed, &kept));
    assert_int_equal(kept.entries, 1);
    assert_false(fs_exists(old) || fs_exists(unheld));
    assert_true(fs_exists(being_written) && fs_exists(held.file.path));
    cache_unlock(&held);
}

static void an_unusable_folder_only_misses(void **state) {
    struct arena *a = unit_arena(state);
    use_cache(state, NULL);
    unit_write(state, "cache", "a file where the folder should be");
    struct digest key = key_for(1);
    struct cache_lock lock;
    cache_lock(a, &key, &lock);
    assert_false(put(a, 1));
    assert_false(has(a, 1));
    cache_unlock(&lock);
}

enum { RACERS = 6, RACED_KEYS = 25 };

static void make_each_once(void *context, unsigned index) {
    unsigned *made_by = context;
    struct arena a = {0};
    for (unsigned number = 0; number < RACED_KEYS; number++) {
        struct digest outer_key = key_for(number), inner_key = key_for(number + RACED_KEYS);
        struct cache_lock outer, inner;
        cache_lock(&a, &outer_key, &outer);
        cache_lock(&a, &inner_key, &inner);
        if (!has(&a, number)) {
            os_sleep(0.001);
            made_by[index] += put(&a, number);
        }
        cache_unlock(&inner);
        cache_unlock(&outer);
    }
    arena_free(&a);
}

static void racers_make_an_entry_once(void **state) {
    use_cache(state, NULL);
    unsigned made_by[RACERS] = {0}, made = 0;
    os_run_threads(RACERS, make_each_once, made_by);
    for (unsigned i = 0; i < RACERS; i++)
        made += made_by[i];
    assert_int_equal(made, RACED_KEYS);
    struct strlist left = {0};
    assert_ok(os_list_dir(unit_arena(state), unit_path(state, "cache/object-locks"), &left));
    assert_int_equal(left.count, 0);
}

static void history_rises_at_once_and_falls_slowly(void **state) {
    use_cache(state, NULL);
    struct cost cost = {7, 7};
    assert_false(history_predict("a.cu", &cost));
    assert_int_equal(cost.peak_bytes, 7);
    history_remember("a.cu", &(struct cost){1000, 2});
    history_remember("a.cu", &(struct cost){3000, 4.5});
    assert_true(history_predict("a.cu", &cost));
    assert_int_equal(cost.peak_bytes, 3300);
    assert_int_equal((int)(cost.seconds * 10), 45);
    history_remember("a.cu", &(struct cost){1000, 2});
    assert_true(history_predict("a.cu", &cost));
    assert_int_equal(cost.peak_bytes, 2200);
}

UNIT_MAIN(UNIT(parts_come_back), UNIT(damage_is_a_miss), UNIT(the_least_recently_used_go_first),
          UNIT(an_entry_over_the_cap_evicts_nothing), UNIT(prune_removes_what_killed_builds_left),
          UNIT(an_unusable_folder_only_misses), UNIT(racers_make_an_entry_once),
          UNIT(history_rises_at_once_and_falls_slowly))
