/* Memory that is freed all at once. A zeroed arena is empty and ready; one thread uses it at a
 * time. */
#pragma once

#include "base/memory.h"

#include <stdarg.h>

struct arena {
    struct arena_block *blocks;
};

/* Zeroed room for `count` items. */
void *arena_alloc(struct arena *arena, size_t count, size_t size) __attribute__((returns_nonnull));
#define ARENA_NEW(arena, type, count) ((type *)arena_alloc((arena), (count), sizeof(type)))

/* Copies end in a NUL, which `size` does not count. */
char *arena_copy(struct arena *arena, const void *bytes, size_t size);
char *arena_string(struct arena *arena, const char *text);
char *arena_printf(struct arena *arena, const char *format, ...) PRINTF_LIKE(2);
char *arena_vprintf(struct arena *arena, const char *format, va_list arguments)
    __attribute__((format(printf, 2, 0)));

/* Appends a zeroed item to an array that only this macro has grown, and gives its address. */
#define ARENA_PUSH(arena, items, count) \
    ((items) = arena_extend((arena), (items), (count), sizeof *(items)), &(items)[(count)++])
void *arena_extend(struct arena *arena, void *items, size_t count, size_t size)
    __attribute__((returns_nonnull));

/* The same as the next, but it keeps a little room, for a loop that would only take that again. */
void arena_reset(struct arena *arena);

/* Leaves the arena empty and ready. */
void arena_free(struct arena *arena);
