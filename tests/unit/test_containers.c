#include "base/bits.h"
#include "base/set.h"
#include "tests/unit/unit.h"

#include <stdalign.h>
#include <stdio.h>
#include <string.h>

enum { MANY = 50000 };

TEST(an_arena_gives_zeroed_aligned_room_of_any_size)
{
    struct arena arena = {0};

    for (size_t size = 1; size < 1 << 20; size = 3 * size + 1) {
        unsigned char *bytes = arena_alloc(&arena, size, 1);

        assert_null(memchr(bytes, 0xff, size));
        memset(bytes, 0xff, size);
        assert_int_equal((uintptr_t)ARENA_NEW(&arena, int64_t, 1) % alignof(int64_t), 0);
    }
    arena_free(&arena);
    assert_string_equal(arena_printf(&arena, "%s %d", "used", 2), "used 2");
    arena_free(&arena);
}

TEST(a_growing_array_keeps_its_items)
{
    struct arena arena = {0};
    size_t *items = NULL;
    size_t count = 0;

    for (size_t i = 0; i < MANY; i++)
        *ARENA_PUSH(&arena, items, count) = i;
    assert_int_equal(count, MANY);
    for (size_t i = 0; i < MANY; i++)
        assert_int_equal(items[i], i);
    arena_free(&arena);
}

TEST(a_buffer_is_always_a_string)
{
    struct buffer buffer = {0};

    assert_string_equal(buffer_text(&buffer), "");
    buffer_join(&buffer, ", ", "a");
    buffer_join(&buffer, ", ", "b");
    buffer_hex(&buffer, "\x00\xff", 2);
    assert_string_equal(buffer_text(&buffer), "a, b00ff");
    buffer_printf(&buffer, "%*s", MANY, "");
    assert_int_equal(strlen(buffer_text(&buffer)), strlen("a, b00ff") + MANY);
    buffer_truncate(&buffer, 1);
    assert_string_equal(buffer_text(&buffer), "a");
    buffer_free(&buffer);
}

TEST(quoted_text_cannot_close_its_quotes)
{
    struct buffer buffer = {0};

    buffer_quote(&buffer, '"', "\"; DROP 'x\"");
    assert_string_equal(buffer_text(&buffer), "\"\"\"; DROP 'x\"\"\"");
    buffer_free(&buffer);
}

TEST(bits_hold_exactly_what_was_added)
{
    struct bits bits = {0};

    assert_false(bits_has(&bits, 0));
    for (size_t i = 0; i < MANY; i += 7)
        bits_add(&bits, i);
    for (size_t i = 0; i < 2 * MANY; i++)
        assert_int_equal(bits_has(&bits, i), i < MANY && i % 7 == 0);
    bits_free(&bits);
}

TEST(a_set_numbers_its_members_by_arrival)
{
    for (int width = 0; width <= 8; width += 8) {
        struct set set = {.width = (size_t)width};
        char text[16];

        for (size_t i = 0; i < 2 * MANY; i++) {
            size_t size = (size_t)snprintf(text, sizeof text, "%0*zu", width, i % MANY);

            assert_int_equal(set_add(&set, text, size), i % MANY);
            assert_memory_equal(set_member(&set, i % MANY, &size), text, strlen(text));
            assert_int_equal(size, strlen(text));
        }
        assert_int_equal(set.count, MANY);
        assert_false(set_find(&set, "a member", strlen("a member"), NULL));
        set_free(&set);
    }
}

TEST(a_set_tells_apart_prefixes_and_nul_bytes)
{
    struct set set = {0};

    assert_false(set_find(&set, "", 0, NULL));
    for (size_t size = 0; size < 4; size++)
        assert_int_equal(set_add(&set, "a\0\0", size), size);
    set_free(&set);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(an_arena_gives_zeroed_aligned_room_of_any_size),
        cmocka_unit_test(a_growing_array_keeps_its_items),
        cmocka_unit_test(a_buffer_is_always_a_string),
        cmocka_unit_test(quoted_text_cannot_close_its_quotes),
        cmocka_unit_test(bits_hold_exactly_what_was_added),
        cmocka_unit_test(a_set_numbers_its_members_by_arrival),
        cmocka_unit_test(a_set_tells_apart_prefixes_and_nul_bytes),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
