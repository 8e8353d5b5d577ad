/* Every spelling of a key reads as that key, and a usual one is written back byte for byte. */
#include "core/ports/key.h"
#include "tests/fuzz/fuzz.h"

static bool same_value(struct value a, struct value b)
{
    size_t a_size = 0;
    size_t b_size = 0;
    const void *a_bytes = value_identity(&a, &a_size);
    const void *b_bytes = value_identity(&b, &b_size);

    return a.type == b.type && a_size == b_size && memcmp(a_bytes, b_bytes, a_size) == 0;
}

static void try_value(enum key_type type, struct value value)
{
    struct arena arena = {0};
    enum key_form stored = FORM_UNUSUAL;
    struct key key;
    struct key again;

    if (key_parse(type, value, &key, &stored) != KEY_VALID)
        return;
    REQUIRE(key_resembles(&key, &key));
    for (enum key_form form = FORM_TEXT; form < FORM_UNUSUAL; form++) {
        if (!(key_forms(type) & FORM_BIT(form)))
            continue;

        const struct value spelt = key_spell(&key, form, &arena);
        REQUIRE(key_parse(type, spelt, &again, NULL) == KEY_VALID && key_equal(&key, &again));
        REQUIRE(form != stored || value.type == VALUE_REAL || same_value(spelt, value));
    }
    arena_free(&arena);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    char *text = fuzz_text(data, size);
    struct value values[] = {value_bytes(VALUE_TEXT, text, size),
                             value_bytes(VALUE_BLOB, text, size),
                             {.type = VALUE_INTEGER},
                             {.type = VALUE_REAL}};

    memcpy(&values[2].integer, text, MIN(size, sizeof(int64_t)));
    memcpy(&values[3].real, text, MIN(size, sizeof(double)));
    for (enum key_type type = KEY_UUID; type <= KEY_TEXT; type++)
        for (size_t i = 0; i < LENGTH(values); i++)
            try_value(type, values[i]);
    free(text);
    return 0;
}
