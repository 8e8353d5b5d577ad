/* Allocation. Running out of memory ends the process: a run may be killed at any instant, so
 * there is nothing to unwind. */
#pragma once

#include <stddef.h>

#define LENGTH(array) (sizeof(array) / sizeof((array)[0]))
#define MIN(a, b) ((a) < (b) ? (a) : (b))
#define MAX(a, b) ((a) > (b) ? (a) : (b))
#define PRINTF_LIKE(format_index) \
    __attribute__((format(printf, (format_index), (format_index) + 1)))

/* Declares a local struct that TAG_free() frees when it goes out of scope, by whatever path. */
#define SCOPED(tag) __attribute__((cleanup(tag##_free))) struct tag

/* Returns `pointer`, or ends the process if an allocator gave NULL. */
void *memory_check(void *pointer) __attribute__((returns_nonnull));
void *memory_zeroed(size_t count, size_t size) __attribute__((returns_nonnull));

/* Makes room for `needed` items in a heap array; the new room is not initialized. */
void *memory_reserve(void *items, size_t *capacity, size_t needed, size_t size)
    __attribute__((returns_nonnull));

/* Call it before the first thread starts. */
void memory_init(void);
