#include "wheel/inspect/variants.h"

#include "base/path.h"

#include <stdlib.h>
#include <string.h>

bool majors_has(const struct majors *majors, unsigned major) {
    for (size_t i = 0; i < majors->count; i++)
        if (majors->items[i] == major)
            return true;
    return false;
}

void majors_add(struct arena *a, struct majors *majors, unsigned major) {
    if (!major || majors_has(majors, major))
        return;
    unsigned *slot = VEC_ADD(a, majors);
    for (; slot > majors->items && slot[-1] > major; slot--)
        *slot = slot[-1];
    *slot = major;
}

const char *majors_text(struct arena *a, const struct majors *majors) {
    struct strbuf text = {0};
    for (size_t i = 0; i < majors->count; i++) {
        const char *joint = i + 1 == majors->count ? " and " : ", ";
        strbuf_addf(a, &text, "%s%u", i ? joint : "", majors->items[i]);
    }
    return strbuf_text(&text);
}

enum { VARIANT_NAME_SIZE = 4, VARIANT_DIGITS = 2 };

size_t variant_folder_size(const char *path) {
    for (const char *at = path; *at; at += *at == '/') {
        size_t size = strcspn(at, "/");
        if (size == VARIANT_NAME_SIZE && str_starts(at, "cu") && at[2] != '0' &&
            strspn(at + 2, "0123456789") == VARIANT_DIGITS)
            return (size_t)(at - path) + size;
        at += size;
    }
    return 0;
}

unsigned variant_of_path(const char *path) {
    size_t size = variant_folder_size(path);
    return size ? (unsigned)strtoul(path + size - VARIANT_DIGITS, NULL, 10) : 0;
}

size_t libs_folder_size(const char *path) {
    const char *found = strstr(path, ".libs/");
    return found ? (size_t)(found - path) + strlen(".libs") : 0;
}

static struct majors majors_by_folder(struct arena *a, const struct survey *survey) {
    struct majors majors = {0};
    for (size_t i = 0; i < survey->binaries.count; i++)
        majors_add(a, &majors, variant_of_path(survey->binaries.items[i].installed));
    return majors;
}

/* Without such folders, the sign is one file name, or one family, that occurs for several majors.
 */
static struct majors majors_by_name(struct arena *a, const struct survey *survey) {
    struct majors majors = {0};
    struct map first_of_name = {0};
    for (size_t i = 0; i < survey->binaries.count; i++) {
        struct surveyed_binary *binary = &survey->binaries.items[i];
        if (!binary->facts.cuda_major)
            continue;
        const char *name = path_base(binary->family ? binary->family : binary->name);
        const struct surveyed_binary *first = map_get(&first_of_name, name);
        if (!first) {
            map_put(a, &first_of_name, name, binary);
        } else if (first->facts.cuda_major != binary->facts.cuda_major) {
            majors_add(a, &majors, first->facts.cuda_major);
            majors_add(a, &majors, binary->facts.cuda_major);
        }
    }
    return majors;
}

/* A module with no alternative, beside or above those for another major, is imported under all. */
static bool is_common(struct arena *a, const struct survey *survey,
                      const struct surveyed_binary *module) {
    if (module->family || !module->facts.python_modules.count)
        return false;
    const char *folder = path_dir(a, module->installed);
    for (size_t i = 0; i < survey->binaries.count; i++) {
        const struct surveyed_binary *other = &survey->binaries.items[i];
        if (other->family && other->facts.cuda_major != module->facts.cuda_major &&
            (str_eq(folder, ".") || path_below(other->installed, folder)))
            return true;
    }
    return false;
}

struct majors variants_assign(struct arena *a, struct survey *survey) {
    struct majors majors = majors_by_folder(a, survey);
    bool has_folders = majors.count > 1;
    if (!has_folders)
        majors = majors_by_name(a, survey);
    for (size_t i = 0; majors.count && i < survey->binaries.count; i++) {
        struct surveyed_binary *binary = &survey->binaries.items[i];
        unsigned own = binary->facts.cuda_major;
        binary->variant = has_folders                    ? variant_of_path(binary->installed)
                          : is_common(a, survey, binary) ? 0
                                                         : own;
        if (!binary->variant && libs_folder_size(binary->installed) && majors_has(&majors, own))
            binary->variant = own;
    }
    return majors;
}

struct majors survey_majors(struct arena *a, const struct survey *survey) {
    struct majors majors = {0};
    for (size_t i = 0; i < survey->variants.count; i++)
        majors_add(a, &majors, survey->variants.items[i].cuda_major);
    if (!majors.count)
        majors_add(a, &majors, survey->cuda_major);
    return majors;
}

bool binary_is_in_variant(const struct surveyed_binary *binary, unsigned variant) {
    return !variant || !binary->variant || binary->variant == variant;
}

const struct survey *survey_around(const struct survey *survey,
                                   const struct surveyed_binary *binary) {
    for (size_t i = 0; i < survey->variants.count; i++)
        if (survey->variants.items[i].cuda_major == binary->variant)
            return &survey->variants.items[i];
    return survey;
}
