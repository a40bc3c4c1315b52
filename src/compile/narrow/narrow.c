#include "compile/narrow/narrow.h"

#include "compile/narrow/emit.h"
#include "compile/narrow/libraries.h"
#include "compile/narrow/reach.h"

bool narrow_applies(const char *text, size_t size) {
    return bytes_find(text, size, TORCH_LANDMARK "\" 1") != NULL;
}

bool narrow_text(struct arena *a, const char *text, size_t size, enum level level,
                 struct narrowed *out) {
    struct arena scratch = {0};
    struct tokens tokens;
    struct outline outline;
    bool is_understood =
        tokens_read(&scratch, text, size, &tokens) && outline_read(&scratch, &tokens, &outline);
    *out = (struct narrowed){0};
    if (is_understood) {
        libraries_mark_own(&scratch, &outline);
        reach_mark(&scratch, &outline, level == LEVEL_TIGHT);
        out->tokens_before = tokens.end - FIRST_TOKEN;
        out->tokens_after = emit_kept(a, &outline, &out->text);
    }
    arena_free(&scratch);
    return is_understood;
}
