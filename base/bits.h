/* A set of small numbers, a bit each. A zeroed one is empty. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

struct bits {
    unsigned char *bytes;
    size_t size;
    size_t capacity;
};

void bits_add(struct bits *bits, size_t number);
bool bits_has(const struct bits *bits, size_t number);
void bits_free(struct bits *bits);
