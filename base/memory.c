#include "base/memory.h"

#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#ifdef __GLIBC__
#include <malloc.h>
#endif

void memory_init(void)
{
#ifdef M_ARENA_MAX
    /* Otherwise each thread has a heap of its own, which keeps the room of its largest reply. */
    mallopt(M_ARENA_MAX, 1);
#endif
}

void *memory_check(void *pointer)
{
    if (!pointer) {
        fputs("orphan-sweep: error: out of memory\n", stderr);
        _Exit(1);
    }
    return pointer;
}

void *memory_zeroed(size_t count, size_t size)
{
    return memory_check(calloc(MAX(count, 1), size));
}

void *memory_reserve(void *items, size_t *capacity, size_t needed, size_t size)
{
    if (items && needed <= *capacity)
        return items;
    *capacity = MAX(needed, *capacity + *capacity / 2 + 16);
    return memory_check(*capacity > SIZE_MAX / size ? NULL : realloc(items, *capacity * size));
}
