/* A set of byte strings, numbered in the order of their arrival. It is packed tightly, because it
 * holds every key seen. A zeroed set is ready for strings of any size; set `width` first if all
 * have the same size. */
#pragma once

#include "base/buffer.h"

#include <stdint.h>

struct set {
    size_t width;
    size_t count;
    struct buffer bytes;
    uint32_t *ends; /* where each string ends, unless `width` tells */
    size_t ends_capacity;
    uint32_t *slots; /* open addressing: a member's number plus one */
    size_t slot_count;
};

/* The member's number; it equals the former `count` if the member is new. */
size_t set_add(struct set *set, const void *bytes, size_t size);

/* `number` may be NULL. */
bool set_find(const struct set *set, const void *bytes, size_t size, size_t *number);

/* Valid until the next set_add. */
const char *set_member(const struct set *set, size_t number, size_t *size);
size_t set_memory(const struct set *set);

/* Leaves the set empty, with its width. */
void set_free(struct set *set);
