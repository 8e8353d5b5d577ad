#include "core/ports/key.h"

#include "base/text.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>

const char *const key_type_names[] = {"uuid", "integer", "text", NULL};

enum { UUID_DIGITS = 32, UUID_DASHED = 36 };
static const size_t uuid_groups[] = {4, 2, 2, 2, 6};

/* From here on a floating-point number may be a neighbouring key, rounded. */
static const double inexact_real = 9007199254740992.0;

unsigned key_forms(enum key_type type)
{
    switch (type) {
    case KEY_UUID:
        return (FORM_BIT(FORM_UNUSUAL) - 1) & ~FORM_BIT(FORM_NUMBER);
    case KEY_INTEGER:
        return FORM_BIT(FORM_TEXT) | FORM_BIT(FORM_NUMBER);
    case KEY_TEXT:
        break;
    }
    return FORM_BIT(FORM_TEXT);
}

static bool read_uuid_digits(const char *digits, size_t size, unsigned char *uuid)
{
    if (size != UUID_DASHED)
        return size == UUID_DIGITS && text_from_hex(uuid, digits, UUID_SIZE);
    for (size_t i = 0; i < LENGTH(uuid_groups); i++) {
        if ((i && *digits++ != '-') || !text_from_hex(uuid, digits, uuid_groups[i]))
            return false;
        uuid += uuid_groups[i];
        digits += 2 * uuid_groups[i];
    }
    return true;
}

static enum key_form uuid_form(const char *digits, size_t size, bool braced)
{
    /* Digits, capitals and small letters each have a row of 32 in ASCII. */
    enum { ROW = 32 };
    unsigned rows = 0;

    for (size_t i = 0; i < size; i++)
        rows |= 1U << (unsigned char)digits[i] / ROW;
    const bool lower = rows & 1U << 'a' / ROW;
    const bool upper = rows & 1U << 'A' / ROW;
    if ((lower && upper) || (braced && size == UUID_DIGITS))
        return FORM_UNUSUAL;
    if (braced)
        return upper ? FORM_BRACED_UPPER : FORM_BRACED;
    if (size == UUID_DIGITS)
        return upper ? FORM_BARE_UPPER : FORM_BARE;
    return upper ? FORM_UPPER : FORM_TEXT;
}

static enum key_verdict parse_uuid(struct value value, struct key *key, enum key_form *form)
{
    static const unsigned char nil[UUID_SIZE];

    key->size = UUID_SIZE;
    if (value.type == VALUE_BLOB && value.size == UUID_SIZE) {
        memcpy(key->uuid, value.bytes, UUID_SIZE);
        *form = FORM_BLOB;
    } else if (value.type == VALUE_TEXT) {
        const char *digits = value.bytes;
        size_t size = value.size;

        text_trim(&digits, &size);
        const bool padded = size != value.size;
        const bool braced = size > 2 && digits[0] == '{' && digits[size - 1] == '}';
        digits += braced;
        size -= braced ? 2 : 0;
        if (!read_uuid_digits(digits, size, key->uuid))
            return KEY_MALFORMED;
        *form = padded ? FORM_UNUSUAL : uuid_form(digits, size, braced);
    } else {
        return KEY_MALFORMED;
    }
    return memcmp(key->uuid, nil, UUID_SIZE) == 0 ? KEY_NOBODY : KEY_VALID;
}

/* Reads " +007.0 " and the like. */
static bool read_integer(struct value value, int64_t *integer, enum key_form *form)
{
    const char *at = value.bytes;
    size_t size = value.size;
    uint64_t magnitude = 0;

    text_trim(&at, &size);
    const char *const end = at + size;
    const bool negative = size && *at == '-';
    at += negative || (size && *at == '+');
    const char *const digits = at;
    for (; at < end && isdigit((unsigned char)*at); at++) {
        if (magnitude > INT64_MAX / 10)
            return false;
        magnitude = 10 * magnitude + (uint64_t)(*at - '0');
    }
    if (at == digits || magnitude > (uint64_t)INT64_MAX + negative)
        return false;
    *form = (size_t)(at - digits) == value.size && *digits != '0' ? FORM_TEXT : FORM_UNUSUAL;
    *integer = (int64_t)(negative ? 0 - magnitude : magnitude);
    if (at < end && *at == '.')
        for (at++; at < end && *at == '0';)
            at++;
    return at == end;
}

static enum key_verdict parse_integer(struct value value, struct key *key, enum key_form *form)
{
    key->size = sizeof key->integer;
    *form = FORM_NUMBER;
    if (value.type == VALUE_INTEGER)
        key->integer = value.integer;
    else if (value.type == VALUE_REAL && value.real > -inexact_real && value.real < inexact_real
             && (double)(int64_t)value.real == value.real)
        key->integer = (int64_t)value.real;
    else if (value.type != VALUE_TEXT || !read_integer(value, &key->integer, form))
        return KEY_MALFORMED;
    return key->integer < 1 ? KEY_NOBODY : KEY_VALID;
}

enum key_verdict key_parse(enum key_type type, struct value value, struct key *key,
                           enum key_form *form)
{
    enum key_form unwanted = FORM_TEXT;

    form = form ? form : &unwanted;
    *form = FORM_TEXT;
    *key = (struct key){.type = type};
    if (value.type == VALUE_NULL || (value.type == VALUE_TEXT && !value.size))
        return KEY_NOBODY;
    if (value.type == VALUE_TEXT && value.size > KEY_TEXT_LIMIT)
        return KEY_MALFORMED;
    if (type == KEY_UUID)
        return parse_uuid(value, key, form);
    if (type == KEY_INTEGER)
        return parse_integer(value, key, form);
    /* A number is no text key: a numeric column keeps a living "007" as 7. */
    if (value.type != VALUE_TEXT || !text_valid(value.bytes, value.size))
        return KEY_MALFORMED;
    key->text = value.bytes;
    key->size = value.size;
    return KEY_VALID;
}

static void write_uuid(const unsigned char *uuid, enum key_form form, char *out)
{
    const bool bare = form == FORM_BARE || form == FORM_BARE_UPPER;
    const bool braced = form == FORM_BRACED || form == FORM_BRACED_UPPER;
    char *at = out;

    if (braced)
        *at++ = '{';
    for (size_t i = 0; i < LENGTH(uuid_groups); i++) {
        if (i && !bare)
            *at++ = '-';
        text_to_hex(at, uuid, uuid_groups[i]);
        uuid += uuid_groups[i];
        at += 2 * uuid_groups[i];
    }
    if (braced)
        *at++ = '}';
    *at = '\0';
    if (form == FORM_UPPER || form == FORM_BARE_UPPER || form == FORM_BRACED_UPPER)
        for (at = out; *at; at++)
            *at = (char)toupper((unsigned char)*at);
}

void key_to_text(const struct key *key, struct key_text *out)
{
    if (key->type == KEY_UUID)
        write_uuid(key->uuid, FORM_TEXT, out->text);
    else if (key->type == KEY_INTEGER)
        snprintf(out->text, sizeof out->text, "%" PRId64, key->integer);
    else
        snprintf(out->text, sizeof out->text, "%.*s", (int)key->size, key->text);
}

struct value key_spell(const struct key *key, enum key_form form, struct arena *arena)
{
    struct key_text spelling;

    if (form == FORM_NUMBER)
        return value_integer(key->integer);
    if (form == FORM_BLOB)
        return value_copy(arena, value_bytes(VALUE_BLOB, key->uuid, UUID_SIZE));
    if (key->type == KEY_UUID)
        write_uuid(key->uuid, form, spelling.text);
    else
        key_to_text(key, &spelling);
    return value_copy(arena, value_text(spelling.text));
}

const void *key_bytes(const struct key *key)
{
    return key->type == KEY_TEXT ? (const void *)key->text : key->uuid;
}

struct key key_copy(struct arena *arena, const struct key *key)
{
    struct key copy = *key;

    if (key->type == KEY_TEXT)
        copy.text = arena_copy(arena, key->text, key->size);
    return copy;
}

bool key_equal(const struct key *a, const struct key *b)
{
    return a->size == b->size && memcmp(key_bytes(a), key_bytes(b), a->size) == 0;
}

bool key_resembles(const struct key *a, const struct key *b)
{
    return a->type == KEY_TEXT ? text_resembles(a->text, a->size, b->text, b->size)
                               : key_equal(a, b);
}

struct set key_set(enum key_type type)
{
    static const size_t widths[] = {
        [KEY_UUID] = UUID_SIZE, [KEY_INTEGER] = sizeof(int64_t), [KEY_TEXT] = 0};

    return (struct set){.width = widths[type]};
}

size_t key_set_add(struct set *set, const struct key *key)
{
    return set_add(set, key_bytes(key), key->size);
}

bool key_set_find(const struct set *set, const struct key *key, size_t *number)
{
    return set_find(set, key_bytes(key), key->size, number);
}

struct key key_set_member(const struct set *set, enum key_type type, size_t number)
{
    size_t size = 0;
    const char *bytes = set_member(set, number, &size);
    struct key key = {.type = type, .size = (uint32_t)size};

    if (type == KEY_TEXT)
        key.text = bytes;
    else
        memcpy(key.uuid, bytes, size);
    return key;
}
