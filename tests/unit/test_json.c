#include "base/json.h"
#include "tests/unit/unit.h"

#include <string.h>

static cJSON *parse(const char *text, struct error *err)
{
    cJSON *root = NULL;

    return json_parse(text, strlen(text), &root, err) ? root : NULL;
}

TEST(what_cjson_would_let_through_is_refused)
{
    static const char *const bad[] = {
        "",           "[",         "[] []", "[]x", "[1,]", "[\"a\\u0000b\"]", "[\"\\uZZZZ\"]",
        "[\"\xff\"]", "[\"a\nb\"]"};
    struct error err = {0};
    cJSON *root = NULL;

    for (size_t i = 0; i < LENGTH(bad); i++)
        assert_null(parse(bad[i], &err));
    assert_false(json_parse("[]\0[]", 5, &root, &err));
}

TEST(an_error_gives_the_place_but_not_the_text)
{
    struct error err = {0};

    assert_null(parse("{\n  \"a\": private\n}", &err));
    assert_non_null(strstr(err.message, "line 2, column 8"));
    assert_null(strstr(err.message, "private"));
}

TEST(integers_are_read_and_written_digit_for_digit)
{
    static const int64_t numbers[] = {0,         -1,       5000000000000001, 9007199254740993,
                                      INT64_MAX, INT64_MIN};
    struct arena arena = {0};
    struct error err = {0};

    for (size_t i = 0; i < LENGTH(numbers); i++) {
        cJSON *written = cJSON_CreateObject();

        json_add_string(written, "decoy", "\\\" 12");
        json_add_integer(written, "n", numbers[i]);
        cJSON *read = parse(json_text(&arena, written), &err);
        assert_non_null(read);
        assert_int_equal(json_integer(read, "n"), numbers[i]);
        cJSON_Delete(written);
        cJSON_Delete(read);
    }
    arena_free(&arena);
}

TEST(names_are_exact_and_repeats_are_found)
{
    struct error err = {0};
    cJSON *root = parse("{\"ID\": \"upper\", \"id\": \"lower\", \"a\": 1, \"a\": 2}", &err);

    assert_string_equal(json_string(root, "id"), "lower");
    assert_null(json_string(root, "Id"));
    assert_null(json_string(root, "a"));
    assert_string_equal(json_repeated_name(root), "a");
    cJSON_Delete(root);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(what_cjson_would_let_through_is_refused),
        cmocka_unit_test(an_error_gives_the_place_but_not_the_text),
        cmocka_unit_test(integers_are_read_and_written_digit_for_digit),
        cmocka_unit_test(names_are_exact_and_repeats_are_found),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
