/* Keys are compared by value and erased by stored spelling. This module goes from one to the
 * other. */
#pragma once

#include "base/set.h"
#include "core/ports/value.h"

enum key_type { KEY_UUID, KEY_INTEGER, KEY_TEXT };
extern const char *const key_type_names[];

enum { UUID_SIZE = 16, KEY_TEXT_LIMIT = 512 };

/* A key's value: a uuid's 16 bytes, an integer's 8, or the text itself, which is borrowed. */
struct key {
    enum key_type type;
    uint32_t size;
    union {
        unsigned char uuid[UUID_SIZE];
        int64_t integer;
        const char *text;
    };
};

enum key_verdict {
    KEY_MALFORMED, /* not a key of its type */
    KEY_NOBODY,    /* NULL, empty text, the nil uuid or an integer below 1 */
    KEY_VALID,
};

/* The usual spellings, each of which can be written from the key alone. */
enum key_form {
    FORM_TEXT, /* a uuid in lower case with dashes, an integer's digits, a text key */
    FORM_NUMBER,
    FORM_BLOB,
    FORM_UPPER,
    FORM_BARE, /* without dashes */
    FORM_BARE_UPPER,
    FORM_BRACED,
    FORM_BRACED_UPPER,
    FORM_UNUSUAL, /* padded, in mixed case, with leading zeros: remembered as it is stored */
};
#define FORM_BIT(form) (1U << (form))

/* The bits of the usual forms that keys of this type have. */
unsigned key_forms(enum key_type type);

/* `form` may be NULL. */
enum key_verdict key_parse(enum key_type type, struct value value, struct key *key,
                           enum key_form *form);

/* Writes a usual spelling. */
struct value key_spell(const struct key *key, enum key_form form, struct arena *arena);

/* The FORM_TEXT spelling. */
struct key_text {
    char text[KEY_TEXT_LIMIT + 1];
};
void key_to_text(const struct key *key, struct key_text *out);

/* The `size` bytes of its value. */
const void *key_bytes(const struct key *key);

struct key key_copy(struct arena *arena, const struct key *key);
bool key_equal(const struct key *a, const struct key *b);

/* Equal, or text that a case-insensitive or padding column could take for the other. */
bool key_resembles(const struct key *a, const struct key *b);

/* Sets of keys of one type. A text key from key_set_member lasts until the next key_set_add. */
struct set key_set(enum key_type type);
size_t key_set_add(struct set *set, const struct key *key);
bool key_set_find(const struct set *set, const struct key *key, size_t *number);
struct key key_set_member(const struct set *set, enum key_type type, size_t number);
