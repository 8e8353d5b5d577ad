#include "core/ports/followed.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdlib.h>

struct span followed_bytes(struct value stored, struct buffer *scratch)
{
    if (stored.type == VALUE_TEXT || stored.type == VALUE_BLOB)
        return (struct span){stored.bytes, stored.size};
    buffer_truncate(scratch, 0);
    if (stored.type == VALUE_INTEGER)
        buffer_printf(scratch, "%" PRId64, stored.integer);
    else if (stored.type == VALUE_REAL)
        buffer_printf(scratch, "%.17g", stored.real);
    return (struct span){buffer_text(scratch), scratch->size};
}

struct span followed_lower(struct span text, struct buffer *lower)
{
    buffer_truncate(lower, 0);
    for (size_t i = 0; i < text.size; i++)
        buffer_putc(lower, (char)tolower((unsigned char)text.bytes[i]));
    return (struct span){buffer_text(lower), lower->size};
}

void followed_add(struct followed *followed, struct span value, size_t place)
{
    const size_t before = followed->values.count;
    const size_t number = set_add(&followed->values, value.bytes, value.size);

    followed->owners =
        memory_reserve(followed->owners, &followed->capacity, number + 1, sizeof *followed->owners);
    const uint32_t so_far = number == before ? (uint32_t)place : followed->owners[number];
    followed->owners[number] = MIN(so_far, (uint32_t)place);
    if (so_far == place)
        return;
    followed->co_holders =
        memory_reserve(followed->co_holders, &followed->co_holder_capacity,
                       followed->co_holder_count + 1, sizeof *followed->co_holders);
    followed->co_holders[followed->co_holder_count++] =
        (struct co_holder){(uint32_t)number, MAX(so_far, (uint32_t)place)};
}

struct span followed_value(const struct followed *followed, size_t number)
{
    struct span value;

    value.bytes = set_member(&followed->values, number, &value.size);
    return value;
}

bool followed_find(const struct followed *followed, struct span value, size_t *number)
{
    return set_find(&followed->values, value.bytes, value.size, number)
           && !bits_has(&followed->spared, *number);
}

size_t followed_count(const struct followed *followed)
{
    return followed->values.count - followed->spared.count;
}

void followed_free(struct followed *followed)
{
    set_free(&followed->values);
    bits_free(&followed->spared);
    free(followed->owners);
    free(followed->co_holders);
    *followed = (struct followed){0};
}
