/* A merged wheel holds a variant for each of several CUDA majors, and a process loads one. */
#ifndef WARPWHEEL_WHEEL_INSPECT_VARIANTS_H
#define WARPWHEEL_WHEEL_INSPECT_VARIANTS_H

#include "wheel/inspect/survey.h"

/* A set of CUDA majors, ascending. Empty when zeroed. */
struct majors {
    VEC_FIELDS(unsigned);
};
void majors_add(struct arena *a, struct majors *majors, unsigned major); /* passes over 0 */
bool majors_has(const struct majors *majors, unsigned major);
const char *majors_text(struct arena *a, const struct majors *majors); /* "11, 12 and 13" */

/* The length of the start of `path` that ends with its first component `cuNN`, or 0. */
size_t variant_folder_size(const char *path);
/* 12 for `pkg/cu12` and all below it; else 0. */
unsigned variant_of_path(const char *path);
/* The same for `NAME.libs`, where repair tools put the libraries that they bundle. */
size_t libs_folder_size(const char *path);

/* Sets each binary's `variant`, and gives the majors; none for an ordinary wheel. */
struct majors variants_assign(struct arena *a, struct survey *survey);
/* Those of its variants, or else the one that its binaries agree on, if any. */
struct majors survey_majors(struct arena *a, const struct survey *survey);
bool binary_is_in_variant(const struct surveyed_binary *binary,
                          unsigned variant); /* all are in 0 */
/* What a binary can be loaded with: its variant, or else the whole. */
const struct survey *survey_around(const struct survey *survey,
                                   const struct surveyed_binary *binary);

#endif
