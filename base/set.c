#include "base/set.h"

#include <stdlib.h>
#include <string.h>

enum { FIRST_SLOTS = 64 };

static size_t scatter(const char *bytes, size_t size)
{
    uint64_t hash = size;

    for (size_t done = 0; done < size; done += sizeof hash) {
        uint64_t word = 0;

        if (size - done >= sizeof word)
            memcpy(&word, bytes + done, sizeof word);
        else
            memcpy(&word, bytes + done, size - done);
        hash = (hash ^ word) * UINT64_C(0x9e3779b97f4a7c15);
        hash = (hash ^ hash >> 32) * UINT64_C(0xd6e8feb86659fd93);
        hash ^= hash >> 32;
    }
    return (size_t)hash;
}

const char *set_member(const struct set *set, size_t number, size_t *size)
{
    if (set->width) {
        *size = set->width;
        return set->bytes.bytes + number * set->width;
    }
    const size_t start = number ? set->ends[number - 1] : 0;
    *size = set->ends[number] - start;
    return buffer_text(&set->bytes) + start;
}

/* The slot that holds the string, or the empty one where it belongs. */
static uint32_t *locate(const struct set *set, const void *bytes, size_t size)
{
    for (size_t i = scatter(bytes, size);; i++) {
        uint32_t *slot = &set->slots[i & (set->slot_count - 1)];
        size_t member_size = 0;

        if (!*slot)
            return slot;
        const char *member = set_member(set, *slot - 1, &member_size);
        if (member_size == size && memcmp(member, bytes, size) == 0)
            return slot;
    }
}

static void grow(struct set *set)
{
    free(set->slots);
    set->slot_count = MAX(2 * set->slot_count, FIRST_SLOTS);
    set->slots = memory_zeroed(set->slot_count, sizeof *set->slots);
    for (size_t i = 0; i < set->count; i++) {
        size_t size = 0;
        const char *member = set_member(set, i, &size);

        *locate(set, member, size) = (uint32_t)i + 1;
    }
}

size_t set_add(struct set *set, const void *bytes, size_t size)
{
    if (4 * set->count >= 3 * set->slot_count)
        grow(set);
    uint32_t *slot = locate(set, bytes, size);
    if (!*slot) {
        /* Offsets are 32 bits wide: past them the set is out of memory. */
        memory_check(set->bytes.size + size < UINT32_MAX ? set : NULL);
        buffer_add(&set->bytes, bytes, size);
        if (!set->width) {
            set->ends =
                memory_reserve(set->ends, &set->ends_capacity, set->count + 1, sizeof *set->ends);
            set->ends[set->count] = (uint32_t)set->bytes.size;
        }
        *slot = (uint32_t)++set->count;
    }
    return *slot - 1;
}

bool set_find(const struct set *set, const void *bytes, size_t size, size_t *number)
{
    const uint32_t found = set->count ? *locate(set, bytes, size) : 0;

    if (found && number)
        *number = found - 1;
    return found != 0;
}

size_t set_memory(const struct set *set)
{
    return set->bytes.size + sizeof(uint32_t) * (set->slot_count + (set->width ? 0 : set->count));
}

void set_free(struct set *set)
{
    buffer_free(&set->bytes);
    free(set->ends);
    free(set->slots);
    *set = (struct set){.width = set->width};
}
