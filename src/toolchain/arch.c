/* Reading and writing NVIDIA's architecture lists. */
#include "toolchain/arch.h"

#include "toolchain/cuda.h"

#include <stdlib.h>
#include <string.h>

/* Lower numbers are majors alone: `12` is 12.0. */
enum { FIRST_TWO_DIGIT_ARCH = 30 };

static const struct family {
    const char *name;
    unsigned members[6]; /* those that the toolkit knows are taken */
    bool ptx;            /* for the last of them */
} families[] = {
    {"kepler", {35}, true},
    {"kepler+tesla", {37}, false},
    {"maxwell", {50, 52}, true},
    {"maxwell+tegra", {53}, false},
    {"pascal", {60, 61}, true},
    {"volta", {70}, true},
    {"volta+tegra", {72}, false},
    {"turing", {75}, true},
    {"ampere", {80, 86}, true},
    {"ampere+tegra", {87}, false},
    {"ada", {89}, true},
    {"hopper", {90}, true},
    {"blackwell", {100, 103, 120, 121}, true},
    {"blackwell+tegra", {101, 110}, false},
    {"rubin", {107}, true},
    {"default", {75, 80, 90, 100, 120}, true},
};

struct parser {
    struct arena *a;
    const struct cuda *cuda; /* NULL to accept any architecture */
    bool cmake_rules;
    struct arch_list *list;
};

struct strlist arch_items(struct arena *a, const char *text) {
    /* The full-width semicolon and comma, which East Asian keyboards type. */
    text = str_replace(a, str_replace(a, text, "\xef\xbc\x9b", ";"), "\xef\xbc\x8c", ",");
    return str_split(a, text, ";, \t\r\n\"'");
}

unsigned arch_capability(unsigned number) {
    return number == 101 ? 110 : number; /* Thor was renumbered in CUDA 13 */
}

enum vendor arch_vendor(struct arena *a, const char *item) {
    item = str_lower(a, item);
    if (str_starts(item, "gfx") || str_eq(item, HIP_PORTABLE_TARGET))
        return VENDOR_ROCM;
    return str_starts(item, "dav-") ? VENDOR_ASCEND : VENDOR_CUDA;
}

static char *arch_name(struct arena *a, const struct arch *arch) {
    return str_printf(a, "%u%.1s", arch->number, &arch->suffix);
}

char *arch_dotted_name(struct arena *a, const struct arch *arch) {
    return str_printf(a, "%u.%u%.1s", arch->number / 10, arch->number % 10, &arch->suffix);
}

static int compare_archs(const void *left_item, const void *right_item) {
    const struct arch *left = left_item, *right = right_item;
    if (left->number != right->number)
        return left->number < right->number ? -1 : 1;
    return left->suffix - right->suffix;
}

void arch_list_add(struct arena *a, struct arch_list *list, struct arch arch) {
    for (size_t i = 0; i < list->count; i++) {
        if (compare_archs(&list->items[i], &arch) == 0) {
            list->items[i].sass |= arch.sass;
            list->items[i].ptx |= arch.ptx;
            return;
        }
    }
    *VEC_ADD(a, list) = arch;
    qsort(list->items, list->count, sizeof *list->items, compare_archs);
}

static bool is_supported(const struct parser *p, struct arch arch) {
    return !p->cuda || p->cuda->targets.count == 0 ||
           strlist_has(&p->cuda->targets, arch_name(p->a, &arch));
}

/* The toolkit's targets that have no suffix, in order. */
static struct arch_list plain_targets(const struct parser *p) {
    struct arch_list list = {0};
    for (size_t i = 0; p->cuda && i < p->cuda->targets.count; i++) {
        uint64_t number;
        if (str_to_u64(p->cuda->targets.items[i], &number))
            arch_list_add(p->a, &list, (struct arch){.number = (unsigned)number, .sass = true});
    }
    return list;
}

static const char *why_unsupported(const struct parser *p, struct arch arch,
                                   const struct arch_list *plain) {
    if (arch.number == 101 && p->cuda->version.major >= 13)
        return "10.1 was renamed 11.0 in CUDA 13; write `11.0`";
    if (arch.number == 110 && p->cuda->version.major < 13)
        return "11.0 is called 10.1 before CUDA 13; write `10.1`";
    if (arch.suffix && is_supported(p, (struct arch){.number = arch.number}))
        return "the `a` targets start at 9.0, and the `f` targets at 10.0 with CUDA 12.9; leave "
               "the letter out";
    if (plain->count && arch.number < plain->items[0].number)
        return str_printf(p->a, "this release dropped it; leave it out, or build with `--cuda %s`",
                          arch.number < 50 ? "11.8" : "12.9");
    return "leave it out, or if it is a new GPU's, choose a newer toolkit with `--cuda`";
}

static struct error *unsupported(const struct parser *p, const char *item, struct arch arch) {
    struct arch_list plain = plain_targets(p);
    struct strlist names = {0};
    for (size_t i = 0; i < plain.count; i++)
        strlist_add(p->a, &names, arch_dotted_name(p->a, &plain.items[i]));
    struct error *err = error_usage(p->a, "CUDA %s cannot compile for `%s`; it knows %s",
                                    release_minor_text(p->a, p->cuda->version), item,
                                    strlist_join(p->a, &names, " "));
    return error_hint(p->a, err, "%s", why_unsupported(p, arch, &plain));
}

static struct error *add_family(struct parser *p, const char *item, const struct family *family,
                                bool with_ptx) {
    struct arch last = {0};
    for (const unsigned *number = family->members; *number; number++) {
        struct arch arch = {.number = *number, .sass = true};
        if (is_supported(p, arch))
            arch_list_add(p->a, p->list, last = arch);
    }
    if (!last.number)
        return unsupported(p, item, (struct arch){.number = family->members[0]});
    last.ptx = family->ptx || with_ptx;
    arch_list_add(p->a, p->list, last);
    return NULL;
}

/* As nvcc's own `all` and `all-major`: PTX only for the newest major. */
static struct error *add_all(struct parser *p, const char *item, bool majors_only) {
    struct arch_list plain = plain_targets(p);
    if (plain.count == 0)
        return error_usage(p->a, "`%s` needs an nvcc that lists its targets", item);
    unsigned newest_major = plain.items[plain.count - 1].number / 10 * 10;
    for (size_t i = 0; i < plain.count; i++) {
        struct arch arch = plain.items[i];
        arch.ptx = arch.number == newest_major;
        bool is_major = i == 0 || (arch.number % 10 == 0);
        if (is_major || !majors_only)
            arch_list_add(p->a, p->list, arch);
    }
    return NULL;
}

static struct error *add_native(struct parser *p, const char *item, bool with_ptx) {
    struct nvidia_gpu_list gpus = {0};
    struct error *err = gpus_nvidia(p->a, &gpus);
    if (!err && gpus.count == 0)
        err = error_usage(p->a, "no NVIDIA GPU is visible");
    if (err)
        return error_hint(p->a, error_wrap(p->a, err, "cannot tell what `%s` means here", item),
                          "name the architectures, as in `8.0;9.0`");
    struct arch_list plain = plain_targets(p);
    for (size_t i = 0; i < gpus.count; i++) {
        struct arch arch = {gpus.items[i].arch, 0, true, with_ptx};
        /* A GPU that is newer than the toolkit runs the newest PTX. */
        if (plain.count && arch.number > plain.items[plain.count - 1].number)
            arch = (struct arch){plain.items[plain.count - 1].number, 0, true, true};
        if (!is_supported(p, arch))
            return unsupported(p, arch_dotted_name(p->a, &arch), arch);
        arch_list_add(p->a, p->list, arch);
    }
    return NULL;
}

static bool strip_suffix(char *text, const char *suffix) {
    if (!str_ends(text, suffix))
        return false;
    text[strlen(text) - strlen(suffix)] = 0;
    return true;
}

/* `8`, `8.6`, `86`, `120`, each perhaps with `a` or `f`. */
static bool read_number(const char *text, struct arch *arch) {
    size_t digits = strspn(text, "0123456789");
    if (digits == 0 || digits > 3 || *text == '0')
        return false;
    arch->number = (unsigned)strtoul(text, NULL, 10);
    text += digits;
    if (*text == '.' && strspn(text + 1, "0123456789") == 1) {
        arch->number = arch->number * 10 + (unsigned)(text[1] - '0');
        text += 2;
    } else if (arch->number < FIRST_TWO_DIGIT_ARCH) {
        arch->number *= 10;
    }
    if (*text == 'a' || *text == 'f')
        arch->suffix = *text++;
    return !*text;
}

static bool read_arch(const struct parser *p, char *word, struct arch *arch) {
    *arch = (struct arch){.sass = true};
    const char *number = word;
    if (strip_suffix(word, "-virtual"))
        *arch = (struct arch){.ptx = true};
    else if (!strip_suffix(word, "-real"))
        arch->ptx = p->cmake_rules && !str_starts(word, "sm") && !strchr(word, '.');
    if (str_starts(word, "compute_")) {
        *arch = (struct arch){.ptx = true};
        number += strlen("compute_");
    } else if (str_starts(word, "sm")) {
        number += strlen(str_starts(word, "sm_") ? "sm_" : "sm");
    }
    return read_number(number, arch);
}

static struct error *not_understood(struct arena *a, const char *item) {
    struct strlist names = {0};
    STRLIST_ADD(a, &names, "native", "all-major");
    for (size_t i = 0; i < ARRAY_LEN(families); i++)
        strlist_add(a, &names, families[i].name);
    const char *nearest = str_nearest(str_lower(a, item), &names);
    struct error *err = error_usage(a, "`%s` is not a GPU architecture", item);
    if (nearest)
        return error_hint(a, err, "did you mean `%s`?", nearest);
    return error_hint(a, err,
                      "write items such as `8.6`, `9.0a`, `8.0+PTX`, `sm_86`, `86-real`, "
                      "`Hopper`, `native` or `all`");
}

static struct error *add_item(struct parser *p, const char *item) {
    char *word = str_lower(p->a, item);
    bool with_ptx = strip_suffix(word, "+ptx");
    if (str_eq(word, "native") || str_eq(word, "auto"))
        return add_native(p, item, with_ptx);
    if (str_eq(word, "all") || str_eq(word, "all-major"))
        return add_all(p, item, !str_eq(word, "all"));
    for (size_t i = 0; i < ARRAY_LEN(families); i++)
        if (str_eq(word, families[i].name))
            return add_family(p, item, &families[i], with_ptx);
    struct arch arch;
    if (!read_arch(p, word, &arch))
        return not_understood(p->a, item);
    if (!is_supported(p, arch))
        return unsupported(p, item, arch);
    arch.ptx |= with_ptx;
    arch_list_add(p->a, p->list, arch);
    return NULL;
}

/* nvcc stops when it is asked for both, since their machine code would be for the same target. */
static struct error *check_clashes(struct arena *a, const struct arch_list *list) {
    for (size_t i = 0; i < list->count; i++) {
        const struct arch *plain = &list->items[i];
        for (size_t j = i + 1; j < list->count && !plain->suffix && plain->sass; j++) {
            const struct arch *other = &list->items[j];
            if (other->number == plain->number && other->suffix == 'f' && other->sass)
                return error_hint(a,
                                  error_usage(a, "nvcc cannot compile for both `%s` and `%s`",
                                              arch_dotted_name(a, plain),
                                              arch_dotted_name(a, other)),
                                  "keep one of them: they run on the same GPUs");
        }
    }
    return NULL;
}

struct error *arch_parse(struct arena *a, const char *text, const struct cuda *cuda,
                         bool cmake_rules, struct arch_list *out) {
    *out = (struct arch_list){0};
    struct parser parser = {a, cuda, cmake_rules, out};
    struct strlist items = arch_items(a, text);
    for (size_t i = 0; i < items.count; i++)
        if (arch_vendor(a, items.items[i]) == VENDOR_CUDA)
            TRY(add_item(&parser, items.items[i]));
    return check_clashes(a, out);
}

void arch_gencode_flags(struct arena *a, const struct arch_list *list, struct strlist *flags) {
    for (size_t i = 0; i < list->count; i++) {
        const char *name = arch_name(a, &list->items[i]);
        if (list->items[i].sass)
            strlist_addf(a, flags, "-gencode=arch=compute_%s,code=sm_%s", name, name);
        if (list->items[i].ptx)
            strlist_addf(a, flags, "-gencode=arch=compute_%s,code=compute_%s", name, name);
    }
}

char *arch_list_text(struct arena *a, const struct arch_list *list) {
    struct strlist names = {0};
    for (size_t i = 0; i < list->count; i++) {
        if (list->items[i].sass)
            strlist_addf(a, &names, "sm_%s", arch_name(a, &list->items[i]));
        if (list->items[i].ptx)
            strlist_addf(a, &names, "compute_%s", arch_name(a, &list->items[i]));
    }
    return strlist_join(a, &names, ", ");
}

char *arch_list_torch(struct arena *a, const struct arch_list *list) {
    struct strlist names = {0};
    for (size_t i = 0; i < list->count; i++)
        strlist_addf(a, &names, "%s%s", arch_dotted_name(a, &list->items[i]),
                     list->items[i].ptx ? "+PTX" : "");
    return strlist_join(a, &names, ";");
}

char *arch_list_cmake(struct arena *a, const struct arch_list *list) {
    struct strlist names = {0};
    for (size_t i = 0; i < list->count; i++) {
        const struct arch *arch = &list->items[i];
        const char *only = arch->sass ? "-real" : "-virtual";
        strlist_addf(a, &names, "%s%s", arch_name(a, arch), arch->sass && arch->ptx ? "" : only);
    }
    return strlist_join(a, &names, ";");
}
