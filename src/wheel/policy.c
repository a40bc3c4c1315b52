#include "wheel/policy.h"

#include "format/facts.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

enum family { GLIBC, GLIBCXX, CXXABI, GCC, ZLIB, LIBATOMIC, FAMILY_COUNT };
static const char *const family_prefixes[FAMILY_COUNT] = {"GLIBC_", "GLIBCXX_", "CXXABI_",
                                                          "GCC_",   "ZLIB_",    "LIBATOMIC_"};

/* The highest symbol version of each family that all distributions with that glibc have. A policy
 * that allows nothing new has no row. */
struct policy {
    unsigned glibc;
    const char *highest[FAMILY_COUNT];
};

static const struct policy x86_64_policies[] = {
    {5, {"2.5", "3.4.8", "1.3.1", "4.2.0", NULL, NULL}},
    {12, {"2.12", "3.4.13", "1.3.3", "4.3.0", "1.2.2.4", NULL}},
    {17, {"2.17", "3.4.19", "1.3.7", "4.8.0", "1.2.5.2", NULL}},
    {24, {"2.24", "3.4.22", "1.3.10", "4.8.0", "1.2.5.2", "1.2"}},
    {26, {"2.26", "3.4.22", "1.3.10", "4.8.0", "1.2.5.2", "1.2"}},
    {27, {"2.27", "3.4.24", "1.3.11", "7.0.0", "1.2.9", "1.2"}},
    {28, {"2.28", "3.4.24", "1.3.11", "7.0.0", "1.2.9", "1.2"}},
    {31, {"2.31", "3.4.28", "1.3.12", "7.0.0", "1.2.9", "1.2"}},
    {34, {"2.34", "3.4.29", "1.3.13", "7.0.0", "1.2.9", "1.2"}},
    {35, {"2.35", "3.4.30", "1.3.13", "12.0.0", "1.2.9", "1.2"}},
    {36, {"2.36", "3.4.30", "1.3.13", "12.0.0", "1.2.9", "1.2"}},
    {37, {"2.36", "3.4.30", "1.3.13", "12.0.0", "1.2.12", "1.2"}},
    {38, {"2.38", "3.4.30", "1.3.13", "12.0.0", "1.2.12", "1.2"}},
    {39, {"2.39", "3.4.33", "1.3.15", "14.0.0", "1.2.12", "1.2"}},
    {0},
};

static const struct policy aarch64_policies[] = {
    {17, {"2.18", "3.4.19", "1.3.7", "4.7.0", "1.2.5.2", "1.0"}},
    {24, {"2.24", "3.4.22", "1.3.10", "4.7.0", "1.2.5.2", "1.2"}},
    {26, {"2.26", "3.4.24", "1.3.11", "7.0.0", "1.2.5.2", "1.2"}},
    {27, {"2.27", "3.4.24", "1.3.11", "7.0.0", "1.2.9", "1.2"}},
    {28, {"2.28", "3.4.24", "1.3.11", "7.0.0", "1.2.9", "1.2"}},
    {31, {"2.31", "3.4.28", "1.3.12", "7.0.0", "1.2.9", "1.2"}},
    {34, {"2.34", "3.4.29", "1.3.13", "11.0", "1.2.9", "1.2"}},
    {35, {"2.35", "3.4.30", "1.3.13", "11.0", "1.2.9", "1.2"}},
    {36, {"2.36", "3.4.30", "1.3.13", "11.0", "1.2.9", "1.2"}},
    {37, {"2.36", "3.4.30", "1.3.13", "11.0", "1.2.12", "1.2"}},
    {38, {"2.38", "3.4.30", "1.3.13", "11.0", "1.2.12", "1.2"}},
    {39, {"2.39", "3.4.33", "1.3.15", "14.0.0", "1.2.12", "1.2"}},
    {0},
};

enum { OLDEST = 5, OLDEST_FOR_ALL_MACHINES = 17 };

/* A name, and the first policy that allows it. Each list ends with a zeroed row. */
struct allowance {
    const char *name;
    unsigned from;
};

static const struct allowance libraries[] = {
    {"libc.so.6", OLDEST},
    {"libm.so.6", OLDEST},
    {"libdl.so.2", OLDEST},
    {"librt.so.1", OLDEST},
    {"libpthread.so.0", OLDEST},
    {"libutil.so.1", OLDEST},
    {"libnsl.so.1", OLDEST},
    {"libanl.so.1", OLDEST},
    {"libresolv.so.2", OLDEST},
    {"libgcc_s.so.1", OLDEST},
    {"libstdc++.so.6", OLDEST},
    {"libatomic.so.1", OLDEST},
    {"libz.so.1", OLDEST},
    {"libGL.so.1", OLDEST},
    {"libX11.so.6", OLDEST},
    {"libXext.so.6", OLDEST},
    {"libXrender.so.1", OLDEST},
    {"libICE.so.6", OLDEST},
    {"libSM.so.6", OLDEST},
    {"libglib-2.0.so.0", OLDEST},
    {"libgobject-2.0.so.0", OLDEST},
    {"libgthread-2.0.so.0", OLDEST},
    {"libexpat.so.1", 12},
    {"libmvec.so.1", 24},
    {0},
};

static const struct allowance named_versions[] = {
    {"CXXABI_TM_1", 17},
    {"CXXABI_FLOAT128", 24},
    {"GLIBC_ABI_DT_RELR", 36},
    {0},
};

/* zlib's internals are exported by some distributions only. */
static const struct allowance symbols[] = {
    {"PyFPE_jbuf", POLICY_NONE},
    {"__cxa_thread_atexit_impl", 24},
    {"__issignaling", 24},
    {"__issignalingf", 24},
    {"__issignalingl", 24},
    {"pthread_getattr_default_np", 24},
    {"pthread_setattr_default_np", 24},
    {"uncompress2", 34},
    {"_dist_code", POLICY_NONE},
    {"_length_code", POLICY_NONE},
    {"_tr_align", POLICY_NONE},
    {"_tr_flush_block", POLICY_NONE},
    {"_tr_init", POLICY_NONE},
    {"_tr_stored_block", POLICY_NONE},
    {"_tr_tally", POLICY_NONE},
    {"deflate_copyright", POLICY_NONE},
    {"inflate_copyright", POLICY_NONE},
    {"inflate_fast", POLICY_NONE},
    {"inflate_table", POLICY_NONE},
    {"z_errmsg", POLICY_NONE},
    {"zcalloc", POLICY_NONE},
    {"zcfree", POLICY_NONE},
    {0},
};

static const struct allowance old_tag_names[] = {
    {"manylinux1_", 5},
    {"manylinux2010_", 12},
    {"manylinux2014_", 17},
    {0},
};

static unsigned look_up(const struct allowance *row, const char *name, unsigned otherwise) {
    for (; row->name; row++)
        if (row->name[0] == name[0] && str_eq(row->name, name))
            return row->from;
    return otherwise;
}

bool policy_is_above(unsigned policy, unsigned other) {
    return other != POLICY_NONE && (policy == POLICY_NONE || policy > other);
}

unsigned policy_lowest(const char *arch) {
    return str_eq(arch, "x86_64") || str_eq(arch, "i686") ? OLDEST : OLDEST_FOR_ALL_MACHINES;
}

unsigned policy_for_library(const char *soname) {
    bool is_loader = str_starts(soname, "ld-linux") || str_starts(soname, "ld64.so.");
    return is_loader ? OLDEST : look_up(libraries, soname, POLICY_NONE);
}

unsigned policy_for_symbol(const char *symbol) {
    return look_up(symbols, symbol, OLDEST);
}

/* Reads a glibc's minor version; 0 if there is none. */
static unsigned read_minor(const char *text, const char **rest) {
    char *end = NULL;
    unsigned long minor = text && isdigit((unsigned char)*text) ? strtoul(text, &end, 10) : 0;
    *rest = end;
    return minor < 1000 ? (unsigned)minor : 0;
}

static unsigned first_allowing(const char *arch, enum family family, const char *number) {
    const struct policy *row = policy_lowest(arch) == OLDEST ? x86_64_policies : aarch64_policies;
    for (; row->glibc; row++)
        if (row->highest[family] && version_compare_numbers(number, row->highest[family]) <= 0)
            return row->glibc;
    /* A glibc that is newer than the table names its own policy. */
    const char *rest;
    return family == GLIBC ? read_minor(str_after(number, "2."), &rest) : POLICY_NONE;
}

bool policy_has_glibc_version(unsigned policy, const char *version) {
    const char *rest;
    unsigned minor = read_minor(str_after(version, "GLIBC_2."), &rest);
    return minor && minor <= policy;
}

unsigned policy_for_version(const char *arch, const char *version) {
    for (enum family family = 0; family < FAMILY_COUNT; family++) {
        const char *number = str_after(version, family_prefixes[family]);
        if (number && isdigit((unsigned char)*number))
            return first_allowing(arch, family, number);
        if (number)
            return look_up(named_versions, version, POLICY_NONE);
    }
    return policy_lowest(arch);
}

char *policy_tag(struct arena *a, unsigned policy, const char *arch) {
    if (policy == POLICY_NONE)
        return str_printf(a, "linux_%s", arch);
    for (const struct allowance *old = old_tag_names; old->name; old++)
        if (old->from == policy)
            return str_printf(a, "%s%s.manylinux_2_%u_%s", old->name, arch, policy, arch);
    return str_printf(a, "manylinux_2_%u_%s", policy, arch);
}

bool policy_parse_tag(const char *tag, unsigned *policy, const char **arch) {
    *policy = POLICY_NONE;
    if ((*arch = str_after(tag, "linux_")))
        return **arch != '\0';
    for (const struct allowance *old = old_tag_names; old->name; old++) {
        *policy = old->from;
        if ((*arch = str_after(tag, old->name)))
            return **arch != '\0';
    }
    const char *rest;
    *policy = read_minor(str_after(tag, "manylinux_2_"), &rest);
    *arch = *policy ? str_after(rest, "_") : NULL;
    return *arch && **arch;
}

struct platform platform_of_tag(const char *tag) {
    static const struct {
        const char *tag, *machine;
    } windows[] = {{"win_amd64", "x86_64"}, {"win_arm64", "aarch64"}, {"win32", "i686"}};
    struct platform platform = {BINARY_ELF};
    if (policy_parse_tag(tag, &platform.policy, &platform.machine))
        return platform;
    const char *rest = str_after(tag, "musllinux_");
    if (rest)
        return (struct platform){BINARY_ELF, rest + strspn(rest, "0123456789_"), POLICY_NONE};
    for (size_t i = 0; i < ARRAY_LEN(windows); i++)
        if (str_eq(tag, windows[i].tag))
            return (struct platform){BINARY_PE, windows[i].machine, POLICY_NONE};
    return (struct platform){str_starts(tag, "macosx_") ? BINARY_MACH_O : BINARY_NONE};
}
