#include "core/ports/id.h"

#include "base/text.h"

#include <inttypes.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>

static struct value from_hex(enum value_type type, const char *digits, size_t count,
                             struct arena *arena)
{
    char *bytes = ARENA_NEW(arena, char, count / 2 + 1);

    text_from_hex(bytes, digits, count / 2);
    return value_bytes(type, bytes, count / 2);
}

struct values id_split(struct value joined, struct arena *arena)
{
    struct values parts = {0};

    for (const char *at = value_as_text(joined); at && *at;) {
        const size_t size = strcspn(at + 1, ",");

        *ARENA_PUSH(arena, parts.items, parts.count) =
            from_hex(*at == 'b' ? VALUE_BLOB : VALUE_TEXT, at + 1, size, arena);
        at += 1 + size + (at[1 + size] == ',');
    }
    return parts;
}

struct values id_parts(struct value id, size_t column_count, struct arena *arena)
{
    if (column_count > 1)
        return id_split(id, arena);
    const struct values parts = {ARENA_NEW(arena, struct value, 1), 1};
    parts.items[0] = id;
    return parts;
}

/* Some drivers bind a string as a blob. */
static enum key_verdict read_key(struct value part, struct key *key)
{
    enum key_verdict verdict = key_parse(KEY_UUID, part, key, NULL);

    if (verdict == KEY_MALFORMED)
        verdict = key_parse(KEY_INTEGER, part, key, NULL);
    if (verdict == KEY_MALFORMED && part.type == VALUE_BLOB)
        verdict = read_key(value_bytes(VALUE_TEXT, part.bytes, part.size), key);
    return verdict;
}

bool id_is_nobody(struct value part)
{
    struct key key;

    return read_key(part, &key) == KEY_NOBODY;
}

bool id_as_key(struct value part, struct key *key)
{
    return read_key(part, key) == KEY_VALID;
}

static void fold_text(struct buffer *out, const char *bytes, size_t size)
{
    text_trim(&bytes, &size);
    while (size) {
        const unsigned letter = text_next_folded(&bytes, &size);

        if (letter <= SCHAR_MAX && letter != '&')
            buffer_putc(out, (char)letter);
        else
            buffer_printf(out, "&%x;", letter);
    }
}

void id_fold(struct buffer *out, struct values parts)
{
    for (const struct value *part = parts.items; part < parts.items + parts.count; part++) {
        struct key key;

        if (id_as_key(*part, &key))
            buffer_hex(out, key_bytes(&key), key.size);
        else if (part->type == VALUE_REAL)
            buffer_printf(out, "%.15g", part->real);
        else if (part->type == VALUE_INTEGER)
            buffer_printf(out, "%" PRId64, part->integer);
        else if (part->type != VALUE_NULL && text_valid(part->bytes, part->size))
            fold_text(out, part->bytes, part->size);
        else if (part->type != VALUE_NULL)
            buffer_add(out, part->bytes, part->size);
        buffer_putc(out, ',');
    }
}

bool id_to_key(struct value id, const char *tag, struct arena *arena, struct key *key)
{
    struct buffer text = {0};

    if (*tag)
        buffer_printf(&text, "@%s ", tag);
    if (id.type == VALUE_INTEGER) {
        buffer_printf(&text, "i%" PRId64, id.integer);
    } else if (id.type == VALUE_REAL) {
        buffer_printf(&text, "r%a", id.real);
    } else if (id.type == VALUE_TEXT && text_valid(id.bytes, id.size)) {
        buffer_printf(&text, "t%s", id.bytes);
    } else {
        buffer_putc(&text, id.type == VALUE_BLOB ? 'b' : 'x');
        buffer_hex(&text, id.bytes, id.size);
    }
    return key_parse(KEY_TEXT, value_text(buffer_finish(&text, arena)), key, NULL) == KEY_VALID;
}

bool id_key_has_tag(const struct key *key, const char *tag)
{
    if (key->text[0] != '@')
        return !*tag;
    return *tag && key->size > strlen(tag) && memcmp(key->text + 1, tag, strlen(tag)) == 0;
}

struct value id_from_key(const struct key *key, struct arena *arena)
{
    const char *whole = arena_copy(arena, key->text, key->size);
    const char *type = *whole == '@' ? whole + strcspn(whole, " ") + 1 : whole;
    const char *rest = type + 1;

    switch (*type) {
    case 'i':
        return value_integer(strtoll(rest, NULL, 10));
    case 'r':
        return (struct value){.type = VALUE_REAL, .real = strtod(rest, NULL)};
    case 't':
        return value_text(rest);
    default:
        return from_hex(*type == 'b' ? VALUE_BLOB : VALUE_TEXT, rest, strlen(rest), arena);
    }
}
