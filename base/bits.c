#include "base/bits.h"

#include "base/memory.h"

#include <stdlib.h>
#include <string.h>

enum {
    WORD_BITS = 32,
    LONGEST_LIST = 4096, /* a longer one is slow to insert into */
    MAP_SLACK = 4,       /* a bitmap becomes a list again only at this many words a member */
};

static void reserve(struct bits *bits, size_t words)
{
    size_t capacity = bits->capacity;

    if (bits->words && words <= capacity)
        return;
    bits->words = memory_reserve(bits->words, &capacity, words, sizeof *bits->words);
    memset(bits->words + bits->capacity, 0, (capacity - bits->capacity) * sizeof *bits->words);
    bits->capacity = (uint32_t)capacity;
}

static size_t place_in_list(const struct bits *bits, size_t number)
{
    size_t low = 0;

    for (size_t high = bits->count; low < high;) {
        const size_t middle = (low + high) / 2;

        if (bits->words[middle] < number)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

static void insert(struct bits *bits, size_t number)
{
    if (bits->mapped) {
        reserve(bits, number / WORD_BITS + 1);
        bits->words[number / WORD_BITS] |= 1U << number % WORD_BITS;
    } else {
        const size_t place = place_in_list(bits, number);

        reserve(bits, bits->count + 1);
        memmove(bits->words + place + 1, bits->words + place,
                (bits->count - place) * sizeof *bits->words);
        bits->words[place] = (uint32_t)number;
    }
    bits->count++;
}

static bool has_wrong_form(const struct bits *bits, size_t coming)
{
    if (bits->count >= LONGEST_LIST)
        return !bits->mapped;
    if (bits->mapped)
        return coming / WORD_BITS >= MAX(bits->capacity, MAP_SLACK * (size_t)bits->count);
    return bits->count && MAX(coming, bits->words[bits->count - 1]) / WORD_BITS < bits->count;
}

void bits_add(struct bits *bits, size_t number)
{
    if (bits_has(bits, number))
        return;
    if (has_wrong_form(bits, number)) {
        struct bits other = {.mapped = !bits->mapped};

        FOR_EACH_BIT (member, bits)
            insert(&other, member);
        bits_free(bits);
        *bits = other;
    }
    insert(bits, number);
}

void bits_add_all(struct bits *bits, const struct bits *more)
{
    FOR_EACH_BIT (number, more)
        bits_add(bits, number);
}

bool bits_has(const struct bits *bits, size_t number)
{
    if (!bits->mapped)
        return bits_next(bits, number) == number;
    return number / WORD_BITS < bits->capacity
           && bits->words[number / WORD_BITS] & 1U << number % WORD_BITS;
}

size_t bits_next(const struct bits *bits, size_t number)
{
    if (!bits->mapped) {
        const size_t place = place_in_list(bits, number);

        return place < bits->count ? bits->words[place] : SIZE_MAX;
    }
    for (; number / WORD_BITS < bits->capacity; number += WORD_BITS - number % WORD_BITS) {
        const uint32_t rest = bits->words[number / WORD_BITS] >> number % WORD_BITS;

        if (rest)
            return number + (size_t)__builtin_ctz(rest);
    }
    return SIZE_MAX;
}

size_t bits_memory(const struct bits *bits)
{
    return bits->capacity * sizeof *bits->words;
}

void bits_free(struct bits *bits)
{
    free(bits->words);
    *bits = (struct bits){0};
}
