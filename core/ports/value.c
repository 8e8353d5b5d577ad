#include "core/ports/value.h"

#include "base/set.h"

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

struct value value_malformed(void)
{
    return value_bytes(VALUE_BLOB, "", 0);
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

bool value_same(const struct value *a, const struct value *b)
{
    size_t a_size = 0;
    size_t b_size = 0;
    const void *a_bytes = value_identity(a, &a_size);
    const void *b_bytes = value_identity(b, &b_size);

    return a->type == b->type && a_size == b_size && memcmp(a_bytes, b_bytes, a_size) == 0;
}

static void name_value(struct buffer *name, struct value value)
{
    size_t size = 0;
    const void *bytes = value_identity(&value, &size);

    buffer_putc(name, (char)value.type);
    buffer_add(name, bytes, size);
}

bool value_set_add(struct set *set, struct value value)
{
    const size_t before = set->count;
    SCOPED(buffer) name = {0};

    name_value(&name, value);
    set_add(set, name.bytes, name.size);
    return set->count > before;
}

bool value_set_has(const struct set *set, struct value value)
{
    SCOPED(buffer) name = {0};

    name_value(&name, value);
    return set_find(set, name.bytes, name.size, NULL);
}
