/* A value as a store holds it. It borrows its bytes, which end in a NUL that `size` does not
 * count. */
#pragma once

#include "base/arena.h"

#include <stdbool.h>
#include <stdint.h>

enum value_type { VALUE_NULL, VALUE_INTEGER, VALUE_REAL, VALUE_TEXT, VALUE_BLOB };

struct value {
    enum value_type type;
    uint32_t size;
    union {
        int64_t integer;
        double real;
        const char *bytes;
    };
};

struct values {
    struct value *items;
    size_t count;
};

/* A NULL pointer gives a NULL value. */
struct value value_text(const char *text);
struct value value_bytes(enum value_type type, const void *bytes, size_t size);
struct value value_integer(int64_t integer);
struct value value_malformed(void); /* no key of any type */
struct value value_copy(struct arena *arena, struct value value);

/* Adds the value to a set, and gives whether it is new there. */
struct set;
bool value_set_add(struct set *set, struct value value);
bool value_set_has(const struct set *set, struct value value);

/* The bytes that tell this value from the others of its type. */
const void *value_identity(const struct value *value, size_t *size);

/* Of the same type and bytes. */
bool value_same(const struct value *a, const struct value *b);

/* For engines that answer in text: the number in a value, or 0; the text in one, or NULL. */
int64_t value_as_integer(struct value value);
const char *value_as_text(struct value value);
