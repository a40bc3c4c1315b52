#include "project/spdx.h"

#include "base/str.h"

#include <ctype.h>
#include <string.h>

/* Not SPDX's whole list, which grows with each release: the ones that packages mostly carry. */
static const char well_known[] =
    "0BSD AGPL-3.0-only AGPL-3.0-or-later Apache-2.0 Artistic-2.0 BSD-2-Clause BSD-3-Clause "
    "BSD-3-Clause-Clear BSD-4-Clause BSL-1.0 BUSL-1.1 CC-BY-4.0 CC-BY-NC-4.0 CC-BY-NC-SA-4.0 "
    "CC-BY-SA-4.0 CC0-1.0 EPL-2.0 EUPL-1.2 GPL-2.0-only GPL-2.0-or-later GPL-3.0-only "
    "GPL-3.0-or-later ISC LGPL-2.1-only LGPL-2.1-or-later LGPL-3.0-only LGPL-3.0-or-later MIT "
    "MIT-0 MPL-2.0 NCSA PSF-2.0 Python-2.0 Unlicense Zlib LLVM-exception GCC-exception-3.1";
/* Families that people write in place of one licence. */
static const char *const families[] = {"apache", "apache2", "apache-2",    "bsd",   "bsd-2",
                                       "bsd-3",  "bsd3",    "gpl",         "gplv2", "gplv3",
                                       "lgpl",   "mpl",     "proprietary", NULL};

enum expecting { LICENSE, EXCEPTION, OPERATOR_OR_WITH, OPERATOR };

/* NULL if the word cannot be an identifier. */
static const char *normalize_identifier(struct arena *a, const char *word) {
    const char *lower = str_lower(a, word);
    const char *rest = lower + strspn(lower, "abcdefghijklmnopqrstuvwxyz0123456789.-");
    const char *own_name = str_after(lower, "licenseref-");
    if (own_name)
        return *own_name && !*rest ? str_printf(a, "LicenseRef-%s", word + (own_name - lower))
                                   : NULL;
    if (!isalnum((unsigned char)*word) || (*rest && !str_eq(rest, "+")) || str_in(lower, families))
        return NULL;
    const char *stem = str_slice(a, word, (size_t)(rest - lower));
    struct strlist known = str_split(a, well_known, " ");
    for (size_t i = 0; i < known.count; i++)
        if (str_eq_nocase(known.items[i], stem))
            return str_printf(a, "%s%s", known.items[i], rest);
    return word;
}

/* The word as it should be spelled, or NULL if it cannot stand here. */
static const char *accept_word(struct arena *a, const char *word, enum expecting *state,
                               size_t *depth) {
    const char *upper = str_upper(a, word);
    enum expecting before = *state;
    if (str_eq(word, "(")) {
        ++*depth;
        return before == LICENSE ? word : NULL;
    }
    if (str_eq(word, ")")) {
        *state = OPERATOR;
        return before >= OPERATOR_OR_WITH && (*depth)-- > 0 ? word : NULL;
    }
    if (str_eq(upper, "AND") || str_eq(upper, "OR")) {
        *state = LICENSE;
        return before >= OPERATOR_OR_WITH ? upper : NULL;
    }
    if (str_eq(upper, "WITH")) {
        *state = EXCEPTION;
        return before == OPERATOR_OR_WITH ? upper : NULL;
    }
    *state = before == LICENSE ? OPERATOR_OR_WITH : OPERATOR;
    return before < OPERATOR_OR_WITH ? normalize_identifier(a, word) : NULL;
}

struct error *spdx_normalize(struct arena *a, const char *expression, const char **out) {
    const char *spaced = str_replace(a, str_replace(a, expression, "(", " ( "), ")", " ) ");
    struct strlist words = str_split(a, spaced, " \t\r\n");
    enum expecting state = LICENSE;
    size_t depth = 0, accepted = 0;
    while (accepted < words.count &&
           (words.items[accepted] = accept_word(a, words.items[accepted], &state, &depth)))
        accepted++;
    if (accepted < words.count || state < OPERATOR_OR_WITH || depth)
        return error_hint(a, error_usage(a, "`%s` is not an SPDX licence expression", expression),
                          "write identifiers such as `MIT`, `BSD-3-Clause` or `Apache-2.0 OR MIT`,"
                          " or `LicenseRef-NAME` for a licence of your own");
    *out = str_replace(a, str_replace(a, strlist_join(a, &words, " "), "( ", "("), " )", ")");
    return NULL;
}
