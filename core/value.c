#include "core/value.h"

#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

static bool has_bytes(const struct value *value)
{
    return value->type == VALUE_TEXT || value->type == VALUE_BLOB;
}

struct value value_text(const char *text)
{
    return text ? value_bytes(VALUE_TEXT, text, strlen(text)) : (struct value){0};
}

struct value value_bytes(enum value_type type, const void *bytes, size_t size)
{
    return (struct value){.type = type, .size = (uint32_t)size, .bytes = size ? bytes : ""};
}

struct value value_integer(int64_t integer)
{
    return (struct value){.type = VALUE_INTEGER, .integer = integer};
}

struct value value_copy(struct arena *arena, struct value value)
{
    if (has_bytes(&value))
        value.bytes = arena_copy(arena, value.bytes, value.size);
    return value;
}

const void *value_identity(const struct value *value, size_t *size)
{
    *size = has_bytes(value) ? value->size : sizeof value->integer;
    return has_bytes(value) ? (const void *)value->bytes : &value->integer;
}

int64_t value_as_integer(struct value value)
{
    if (value.type == VALUE_TEXT)
        return strtoll(value.bytes, NULL, 10);
    return value.type == VALUE_INTEGER ? value.integer : 0;
}

const char *value_as_text(struct value value)
{
    return value.type == VALUE_TEXT ? value.bytes : NULL;
}
