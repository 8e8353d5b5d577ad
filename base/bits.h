/* A set of numbers below 2^32: a bit each where they lie close, else a sorted list. A zeroed one is
 * empty. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct bits {
    uint32_t *words; /* the list, or the bitmap */
    uint32_t count;  /* of members */
    uint32_t capacity;
    bool mapped;
};

void bits_add(struct bits *bits, size_t number);
void bits_add_all(struct bits *bits, const struct bits *more);
bool bits_has(const struct bits *bits, size_t number);

/* The least member from `number` on, or SIZE_MAX. */
size_t bits_next(const struct bits *bits, size_t number);
#define FOR_EACH_BIT(number, bits)                                   \
    for (size_t(number) = bits_next((bits), 0); (number) < SIZE_MAX; \
         (number) = bits_next((bits), (number) + 1))

size_t bits_memory(const struct bits *bits);
void bits_free(struct bits *bits);
