/* Whether the wheel's requirement on torch rules out the versions that cannot load its binaries. */
#include "wheel/check/checker.h"
#include "wheel/inspect/stable_abi.h"

typedef bool bound_test(struct arena *a, const struct requirement *torch, const char *version);

static bool has_ceiling(struct arena *a, const struct requirement *torch, const char *version) {
    (void)a, (void)version;
    for (size_t i = 0; i < torch->specifiers.count; i++)
        if (specifier_is_ceiling(&torch->specifiers.items[i]))
            return true;
    return torch->url != NULL;
}

static bool is_torch(struct arena *a, const struct requirement *requirement) {
    return str_eq(name_normalize(a, requirement->name), "torch");
}

/* Installers meet all the lines that apply, so one line can bound another. */
static bool is_bounded(struct checker *c, const struct requirement *torch, bound_test *test,
                       const char *version) {
    for (size_t i = 0; i < c->requirements.count; i++) {
        const struct requirement *other = &c->requirements.items[i];
        if (is_torch(c->a, other) && requirement_applies_with(c->a, other, torch) &&
            test(c->a, other, version))
            return true;
    }
    return false;
}

static bool accepts_too_much(struct checker *c, bound_test *test, const char *version) {
    for (size_t i = 0; i < c->requirements.count; i++)
        if (is_torch(c->a, &c->requirements.items[i]) &&
            !is_bounded(c, &c->requirements.items[i], test, version))
            return true;
    return false;
}

static void check_ceiling(struct checker *c) {
    struct strlist tied = {0};
    for (size_t i = 0; i < c->survey.binaries.count; i++) {
        const struct surveyed_binary *binary = &c->survey.binaries.items[i];
        if (binary->facts.torch_abi == TORCH_ABI_VERSIONED && !is_optional(c, binary) &&
            binary_is_for(&binary->facts, &c->platform))
            strlist_add(c->a, &tied, binary->name);
    }
    if (tied.count && accepts_too_much(c, has_ceiling, NULL))
        found(c, CODE_TORCH_UNPINNED, tied.items[0],
              "require `torch==X.Y.*`, as `warpwheel build` does, or use torch's stable ABI",
              "it works with one minor version of torch, but the wheel accepts later ones too%s",
              and_so_for_others(c->a, tied.count));
}

static void check_floor(struct checker *c) {
    struct stable_abi abi = stable_abi_load(c->a, "torch");
    for (size_t i = 0; i < c->survey.binaries.count; i++)
        stable_abi_note_own(c->a, &abi, &c->survey.binaries.items[i].facts);
    struct torch_floor floor = {0};
    const char *file = NULL;
    for (size_t i = 0; i < c->survey.binaries.count; i++) {
        const struct surveyed_binary *binary = &c->survey.binaries.items[i];
        const char *before = floor.version;
        if (binary_is_for(&binary->facts, &c->platform) && !is_optional(c, binary))
            torch_floor_raise(c->a, &abi, &binary->facts, NULL, &floor);
        if (floor.version != before)
            file = binary->name;
    }
    if (file && accepts_too_much(c, requirement_starts_at, floor.version))
        found(c, CODE_TORCH_FLOOR, file,
              str_printf(c->a, "require `torch>=%s`, as `warpwheel build` does", floor.version),
              "it calls `%s`, which torch lacks before %s, but the wheel accepts older ones",
              floor.function, floor.version);
}

void check_torch(struct checker *c) {
    check_ceiling(c);
    check_floor(c);
}
