/* The manylinux policies: which system libraries and symbol versions a platform tag promises.
 * `arch` is the end of a platform tag: "x86_64" or "aarch64". */
#ifndef WARPWHEEL_WHEEL_POLICY_H
#define WARPWHEEL_WHEEL_POLICY_H

#include "base/str.h"
#include "format/facts.h"

/* A policy is named by its glibc: 28 stands for `manylinux_2_28`. */
#define POLICY_NONE 0U /* no policy allows it: the tag is `linux_ARCH` */

/* Whether `policy` asks for a newer system than `other`; POLICY_NONE is above all. */
bool policy_is_above(unsigned policy, unsigned other);

/* Each gives the lowest policy that allows something, or POLICY_NONE. */
unsigned policy_for_library(const char *soname);
/* `version` is needed from a library that some policy allows: "GLIBCXX_3.4.29". */
unsigned policy_for_version(const char *arch, const char *version);
/* A tag may name a glibc between those that have a policy, and then promises all of that one. */
bool policy_has_glibc_version(unsigned policy, const char *version);
/* For the few undefined symbols that are barred whatever their version. */
unsigned policy_for_symbol(const char *symbol);
/* What a binary that needs nothing gets. */
unsigned policy_lowest(const char *arch);

/* "manylinux_2_28_x86_64"; with its older alias, after a dot, where there is one. */
char *policy_tag(struct arena *a, unsigned policy, const char *arch);
/* Reads one `manylinux_2_N_ARCH`, `manylinux2014_ARCH` (and the older two) or `linux_ARCH`. */
bool policy_parse_tag(const char *tag, unsigned *policy, const char **arch);

/* What a platform tag such as `manylinux_2_28_x86_64` or `win_amd64` stands for. */
struct platform {
    enum binary_format format; /* BINARY_NONE for `any`, and for tags that we do not know */
    const char *machine;
    unsigned policy; /* POLICY_NONE unless it is manylinux */
};
struct platform platform_of_tag(const char *tag);

#endif
