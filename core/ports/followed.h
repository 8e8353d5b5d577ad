/* The values that one follower has for a batch. Each is a string of bytes, whatever type its column
 * has. They are personal data: no message may hold one. A zeroed list is empty. */
#pragma once

#include "base/bits.h"
#include "core/ports/config.h"

/* A further subject who holds a value. */
struct co_holder {
    uint32_t value;
    uint32_t place;
};

struct followed {
    struct set values;
    uint32_t *owners; /* by value: the first place in the batch among those who hold it */
    size_t capacity;
    struct co_holder *co_holders;
    size_t co_holder_count;
    size_t co_holder_capacity;
    struct bits spared; /* someone else holds them, or they are unfit */
    bool blobs;         /* some were stored as blobs */
};

/* A stored value's bytes; those of a number are in `scratch`. */
struct span followed_bytes(struct value stored, struct buffer *scratch);

/* As SQL's lower() has it for ASCII. The result is in `lower`. */
struct span followed_lower(struct span text, struct buffer *lower);

void followed_add(struct followed *followed, struct span value, size_t place);
struct span followed_value(const struct followed *followed, size_t number);

/* Both leave out the values that are spared. */
bool followed_find(const struct followed *followed, struct span value, size_t *number);
#define FOR_EACH_FOLLOWED(number, followed)                                   \
    for (size_t(number) = 0; (number) < (followed)->values.count; (number)++) \
        if (!bits_has(&(followed)->spared, (number)))
size_t followed_count(const struct followed *followed);

void followed_free(struct followed *followed);
