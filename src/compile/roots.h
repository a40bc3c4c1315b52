/* Keeps this machine's folders out of objects and cache entries. */
#ifndef WARPWHEEL_COMPILE_ROOTS_H
#define WARPWHEEL_COMPILE_ROOTS_H

#include "compile/session.h"

/* Puts a token for each root in place of its path, wherever that stands in the text. */
const char *roots_hide(struct arena *a, const struct session *session, const char *text);
/* The way back, to this session's folders. */
const char *roots_reveal(struct arena *a, const struct session *session, const char *text);
/* A path as objects and people see it: `csrc/k.cu`, `site-packages/torch/...`. */
const char *roots_name(struct arena *a, const struct session *session, const char *path);
/* The flags that make gcc and clang write such names. */
void roots_add_flags(struct arena *a, const struct session *session, struct strlist *flags);
/* Whether any root's path occurs in the bytes. */
bool roots_occur(const struct session *session, const void *bytes, size_t size);

#endif
