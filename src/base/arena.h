/* Region allocation: everything taken from an arena is released together.
 * A zeroed `struct arena` is ready for use. An arena belongs to one thread. */
#ifndef WARPWHEEL_BASE_ARENA_H
#define WARPWHEEL_BASE_ARENA_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct arena {
    struct arena_block *blocks;
};

/* Zeroed memory. Never NULL: running out of memory ends the program. */
void *arena_alloc(struct arena *a, size_t size);
void *arena_array(struct arena *a, size_t count, size_t item_size);
void *arena_copy(struct arena *a, const void *data, size_t size);
/* Releases everything; the arena can be used again. */
void arena_free(struct arena *a);
/* Moves the memory of `other`, such as a finished thread's arena, into `a`. */
void arena_adopt(struct arena *a, struct arena *other);

#define ARENA_NEW(a, type) ((type *)arena_alloc((a), sizeof(type)))
#define ARRAY_LEN(array) (sizeof(array) / sizeof((array)[0]))

/* A growable array, empty when zeroed: `VEC(struct member) members;`, or for a named type
 * `struct member_list { VEC_FIELDS(struct member); };`. Growing moves the items. */
#define VEC_FIELDS(type) \
    type *items;         \
    size_t count, capacity
#define VEC(type)         \
    struct {              \
        VEC_FIELDS(type); \
    }
/* Appends a zeroed item and gives its address. Evaluates `vec` more than once. */
#define VEC_ADD(a, vec)                                                                     \
    ((vec)->items =                                                                         \
         vec_grow((a), (vec)->items, (vec)->count, &(vec)->capacity, sizeof *(vec)->items), \
     &(vec)->items[(vec)->count++])
void *vec_grow(struct arena *a, void *items, size_t count, size_t *capacity, size_t item_size);

#if defined(__MINGW32__) && !defined(__clang__)
/* Its plain `printf` means the old runtime's dialect, which the build replaces. */
#define PRINTF_LIKE(format_index, first) __attribute__((format(gnu_printf, format_index, first)))
#elif defined(__GNUC__)
#define PRINTF_LIKE(format_index, first) __attribute__((format(printf, format_index, first)))
#else
#define PRINTF_LIKE(format_index, first)
#endif

#endif
