#include "driver/table/macos.h"

#include "base/report.h"
#include "driver/table/module.h"
#include "format/macho.h"

#include <stdlib.h>

#define TARGET_VARIABLE "MACOSX_DEPLOYMENT_TARGET"

bool macos_is_target(const struct cell *cell) {
    return cell->python && str_starts(cell->python->platform_tag, "macosx_");
}

/* From 11 on, installers know only tags whose minor version is 0. */
static uint32_t as_in_tags(uint32_t version) {
    return version & (version >= MACOS_VERSION(11, 0) ? 0xffff0000 : 0xffffff00);
}

/* The oldest system that the interpreter runs on: its tag is like `macosx_10_13_universal2`. */
static uint32_t oldest_for_python(const struct cell *cell) {
    char *rest = NULL;
    unsigned long major = strtoul(str_after(cell->python->platform_tag, "macosx_"), &rest, 10);
    return as_in_tags(MACOS_VERSION(major, *rest ? strtoul(rest + 1, NULL, 10) : 0));
}

static const char *macos_version_text(struct arena *a, uint32_t version, char separator) {
    return str_printf(a, "%u%c%u", version >> 16, separator, version >> 8 & 0xff);
}

/* Left alone, the compiler would build for no system older than its SDK's. */
struct error *macos_add_flags(struct arena *a, const struct cell *cell, struct strlist *argv) {
    if (!macos_is_target(cell))
        return NULL;
    const char *chosen = os_env(TARGET_VARIABLE);
    strlist_addf(a, argv, "-mmacosx-version-min=%s",
                 chosen ? chosen : macos_version_text(a, oldest_for_python(cell), '.'));
    return flags_from_variable(a, "ARCHFLAGS", argv);
}

static struct error *read_member(struct arena *a, const struct zip_member *member,
                                 struct macho_target *out) {
    struct source *source = NULL;
    TRY(source_open(a, member->path, &source));
    struct error *err = source->size >= 8 ? macho_read_target(a, source, out) : NULL;
    source_close(source);
    return error_wrap(a, err, "cannot read the binary `%s`", member->path);
}

/* Narrows `all` to the Macs that every binary runs on, and counts the binaries. */
static struct error *find_common_target(struct arena *a, const struct zip_members *members,
                                        struct macho_target *all, size_t *count) {
    for (size_t i = 0; i < members->count; i++) {
        struct macho_target one = {0};
        if (members->items[i].path)
            TRY(read_member(a, &members->items[i], &one));
        if (!one.has_code[MACHO_X86_64] && !one.has_code[MACHO_ARM64])
            continue;
        ++*count;
        for (int machine = 0; machine < MACHO_MACHINE_COUNT; machine++) {
            all->has_code[machine] &= one.has_code[machine];
            if (one.oldest_macos[machine] > all->oldest_macos[machine])
                all->oldest_macos[machine] = one.oldest_macos[machine];
        }
        if (!all->has_code[MACHO_X86_64] && !all->has_code[MACHO_ARM64])
            return error_hint(a,
                              error_new(a,
                                        "`%s` is for another processor than the wheel's other "
                                        "binaries",
                                        members->items[i].name),
                              "build all of them for arm64, for x86_64, or for both");
    }
    return NULL;
}

struct error *macos_platform_tag(struct arena *a, const struct zip_members *members,
                                 const char **tag) {
    static const char *const names[] = {[MACHO_X86_64] = "x86_64", [MACHO_ARM64] = "arm64"};
    struct macho_target all = {{true, true}, {MACOS_VERSION(10, 9), MACOS_VERSION(11, 0)}};
    size_t count = 0;
    TRY(find_common_target(a, members, &all, &count));
    if (!count) { /* an editable wheel, whose binaries stay in the project */
        bool is_arm = str_eq(os_machine(), "aarch64");
        all.has_code[is_arm ? MACHO_X86_64 : MACHO_ARM64] = false;
    }
    bool is_universal = all.has_code[MACHO_X86_64] && all.has_code[MACHO_ARM64];
    enum macho_machine machine = all.has_code[MACHO_X86_64] ? MACHO_X86_64 : MACHO_ARM64;
    uint32_t oldest = all.oldest_macos[machine], for_arm = all.oldest_macos[MACHO_ARM64];
    /* No arm64 Mac has a system before 11, so only a later need raises a universal tag. */
    if (is_universal && for_arm > MACOS_VERSION(11, 0) && for_arm > oldest)
        oldest = for_arm;
    *tag = str_printf(a, "macosx_%s_%s", macos_version_text(a, as_in_tags(oldest), '_'),
                      is_universal ? "universal2" : names[machine]);
    if (as_in_tags(oldest) >> 8 != oldest >> 8)
        report_warning("the wheel needs macOS %s, but no tag is more exact than `%s`; set `%s` to "
                       "a version that ends in `.0`",
                       macos_version_text(a, oldest, '.'), *tag, TARGET_VARIABLE);
    return NULL;
}
