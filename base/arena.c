#include "base/arena.h"

#include <stdalign.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { BLOCK_SIZE = 32 * 1024 };

struct arena_block {
    struct arena_block *next;
    size_t used;
    size_t size;
    alignas(max_align_t) char bytes[];
};

static char *take(struct arena *arena, size_t size, size_t alignment)
{
    struct arena_block *block = arena->blocks;
    size_t start = block ? (block->used + alignment - 1) & ~(alignment - 1) : 0;

    if (!block || start + size > block->size) {
        const bool large = size > BLOCK_SIZE / 4;
        const size_t room = large ? size : BLOCK_SIZE;
        /* A large block goes second, so that the first one's free room is not abandoned. */
        struct arena_block **link = large && block ? &block->next : &arena->blocks;

        block = memory_zeroed(1, sizeof *block + room);
        block->size = room;
        block->next = *link;
        *link = block;
        start = 0;
    }
    block->used = start + size;
    return block->bytes + start;
}

void *arena_alloc(struct arena *arena, size_t count, size_t size)
{
    return memory_check(
        count > SIZE_MAX / 2 / size ? NULL : take(arena, count * size, alignof(max_align_t)));
}

char *arena_copy(struct arena *arena, const void *bytes, size_t size)
{
    char *copy = take(arena, size + 1, 1);

    if (size)
        memcpy(copy, bytes, size);
    return copy;
}

char *arena_string(struct arena *arena, const char *text)
{
    return arena_copy(arena, text, strlen(text));
}

char *arena_printf(struct arena *arena, const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    char *text = arena_vprintf(arena, format, arguments);
    va_end(arguments);
    return text;
}

char *arena_vprintf(struct arena *arena, const char *format, va_list arguments)
{
    va_list again;

    va_copy(again, arguments);
    const int length = vsnprintf(NULL, 0, format, arguments);
    const size_t size = (size_t)MAX(length, 0) + 1;
    char *text = take(arena, size, 1);
    vsnprintf(text, size, format, again);
    va_end(again);
    return text;
}

void *arena_extend(struct arena *arena, void *items, size_t count, size_t size)
{
    /* The capacity is the next power of two, so it need not be stored. */
    if (count & (count - 1))
        return items;
    void *grown = arena_alloc(arena, count ? 2 * count : 1, size);
    return count ? memcpy(grown, items, count * size) : grown;
}

void arena_reset(struct arena *arena)
{
    struct arena_block *first = arena->blocks;

    if (!first || first->size != BLOCK_SIZE) {
        arena_free(arena);
        return;
    }
    arena_free(&(struct arena){first->next});
    memset(first->bytes, 0, first->used);
    first->next = NULL;
    first->used = 0;
}

void arena_free(struct arena *arena)
{
    while (arena->blocks) {
        struct arena_block *next = arena->blocks->next;

        free(arena->blocks);
        arena->blocks = next;
    }
}
