#include "core/ports/key.h"
#include "tests/unit/unit.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#define UUID "0a1b2c3d-4e5f-4a6b-8c7d-9e0f1a2b3c4d"

static enum key_verdict verdict_of(enum key_type type, struct value value)
{
    struct key key;

    return key_parse(type, value, &key, NULL);
}

static struct value real(double number)
{
    return (struct value){.type = VALUE_REAL, .real = number};
}

static void assert_reads_as(enum key_type type, struct value value, const char *expected)
{
    struct key key;
    struct key_text text;

    assert_int_equal(key_parse(type, value, &key, NULL), KEY_VALID);
    key_to_text(&key, &text);
    assert_string_equal(text.text, expected);
}

TEST(a_uuid_is_the_same_in_every_spelling)
{
    static const char *const spellings[] = {UUID, "{" UUID "}", " " UUID "\n",
                                            "0A1B2C3D-4E5F-4a6b-8C7D-9E0F1A2B3C4D",
                                            "0a1b2c3d4e5f4a6b8c7d9e0f1a2b3c4d"};

    for (size_t i = 0; i < LENGTH(spellings); i++)
        assert_reads_as(KEY_UUID, value_text(spellings[i]), UUID);
}

TEST(what_is_nearly_a_uuid_is_malformed)
{
    static const char *const near[] = {UUID "0",
                                       "{" UUID,
                                       UUID "}",
                                       "{}",
                                       " ",
                                       "0a1b2c3d-4e5f-4a6b-8c7d-9e0f1a2b3c4",
                                       "0a1b2c3d-4e5f-4a6b-8c7d-9e0f1a2b3c4g",
                                       "0a1b2c3d4-e5f-4a6b-8c7d-9e0f1a2b3c4d"};

    for (size_t i = 0; i < LENGTH(near); i++)
        assert_int_equal(verdict_of(KEY_UUID, value_text(near[i])), KEY_MALFORMED);
    assert_int_equal(verdict_of(KEY_UUID, value_bytes(VALUE_BLOB, UUID, 15)), KEY_MALFORMED);
    assert_int_equal(verdict_of(KEY_UUID, value_integer(7)), KEY_MALFORMED);
}

TEST(an_integer_is_the_same_in_every_spelling)
{
    static const char *const spellings[] = {"7", "007", "+7", " 7 ", "7.0"};

    for (size_t i = 0; i < LENGTH(spellings); i++)
        assert_reads_as(KEY_INTEGER, value_text(spellings[i]), "7");
    assert_reads_as(KEY_INTEGER, real(7), "7");
    assert_reads_as(KEY_INTEGER, value_text("9223372036854775807"), "9223372036854775807");
}

TEST(an_integer_that_may_have_been_rounded_or_wrapped_is_malformed)
{
    static const char *const texts[] = {
        "9223372036854775808", "18446744073709551623", "7.5", "7e0", "0x7", "7 7", "-"};
    const double reals[] = {7.5, 9007199254740992.0, 1e300, INFINITY, NAN};

    for (size_t i = 0; i < LENGTH(texts); i++)
        assert_int_equal(verdict_of(KEY_INTEGER, value_text(texts[i])), KEY_MALFORMED);
    for (size_t i = 0; i < LENGTH(reals); i++)
        assert_int_equal(verdict_of(KEY_INTEGER, real(reals[i])), KEY_MALFORMED);
}

TEST(placeholders_name_nobody)
{
    for (enum key_type type = KEY_UUID; type <= KEY_TEXT; type++) {
        assert_int_equal(verdict_of(type, value_text(NULL)), KEY_NOBODY);
        assert_int_equal(verdict_of(type, value_text("")), KEY_NOBODY);
    }
    assert_int_equal(verdict_of(KEY_UUID, value_text("00000000000000000000000000000000")),
                     KEY_NOBODY);
    assert_int_equal(verdict_of(KEY_INTEGER, value_integer(0)), KEY_NOBODY);
    assert_int_equal(verdict_of(KEY_INTEGER, value_text("-9223372036854775808")), KEY_NOBODY);
}

TEST(text_keys_that_resemble_each_other_are_not_equal)
{
    struct key lower;
    struct key upper;

    key_parse(KEY_TEXT, value_text("bob"), &lower, NULL);
    key_parse(KEY_TEXT, value_text("Bob "), &upper, NULL);
    assert_false(key_equal(&lower, &upper));
    assert_true(key_resembles(&lower, &upper));
}

/* Erasure relies on this: a usual form is not remembered, but written again from the key. */
TEST(a_value_of_a_usual_form_is_spelt_again_byte_for_byte)
{
    static const char slips[] = "0123456789abcdefABCDEF-+{}. ";
    unsigned seed = 1;
    size_t checked = 0;

    for (int round = 0; round < 50000; round++) {
        const enum key_type type = round % 2 ? KEY_UUID : KEY_INTEGER;
        struct arena arena = {0};
        struct key key;
        enum key_form form = (enum key_form)(rand_r(&seed) % FORM_UNUSUAL);

        key_parse(type, value_text(type == KEY_UUID ? UUID : "1007"), &key, NULL);
        if (type == KEY_INTEGER || form < FORM_UPPER)
            form = FORM_TEXT;
        char *stored = arena_string(&arena, key_spell(&key, form, &arena).bytes);
        const size_t place = (size_t)rand_r(&seed) % strlen(stored);
        stored[place] = slips[(size_t)rand_r(&seed) % strlen(slips)];
        if (key_parse(type, value_text(stored), &key, &form) == KEY_VALID && form != FORM_UNUSUAL) {
            assert_string_equal(key_spell(&key, form, &arena).bytes, stored);
            checked++;
        }
        arena_free(&arena);
    }
    assert_true(checked > 10000);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_uuid_is_the_same_in_every_spelling),
        cmocka_unit_test(what_is_nearly_a_uuid_is_malformed),
        cmocka_unit_test(an_integer_is_the_same_in_every_spelling),
        cmocka_unit_test(an_integer_that_may_have_been_rounded_or_wrapped_is_malformed),
        cmocka_unit_test(placeholders_name_nobody),
        cmocka_unit_test(text_keys_that_resemble_each_other_are_not_equal),
        cmocka_unit_test(a_value_of_a_usual_form_is_spelt_again_byte_for_byte),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
