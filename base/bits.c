#include "base/bits.h"

#include "base/memory.h"

#include <stdlib.h>
#include <string.h>

void bits_add(struct bits *bits, size_t number)
{
    const size_t byte = number / 8;

    if (byte >= bits->size) {
        bits->bytes = memory_reserve(bits->bytes, &bits->capacity, byte + 1, 1);
        memset(bits->bytes + bits->size, 0, byte + 1 - bits->size);
        bits->size = byte + 1;
    }
    bits->bytes[byte] |= (unsigned char)(1U << number % 8);
}

bool bits_has(const struct bits *bits, size_t number)
{
    return number / 8 < bits->size && bits->bytes[number / 8] & 1U << number % 8;
}

void bits_free(struct bits *bits)
{
    free(bits->bytes);
    *bits = (struct bits){0};
}
