#include "base/clock.h"
#include "base/hash.h"
#include "base/retry.h"
#include "base/text.h"
#include "tests/unit/unit.h"

#include <string.h>

static bool resembles(const char *a, const char *b)
{
    return text_resembles(a, strlen(a), b, strlen(b));
}

TEST(valid_text_is_strict_utf8_without_nul)
{
    static const char *const bad[] = {"\x80",         "\xc3", "\xc0\xaf",        "\xe0\x80\xaf",
                                      "\xed\xa0\x80", "\xff", "\xf4\x90\x80\x80"};

    assert_true(text_valid("aé日😀", strlen("aé日😀")));
    assert_false(text_valid("a\0b", 3));
    assert_false(text_valid("é", 1));
    for (size_t i = 0; i < LENGTH(bad); i++)
        assert_false(text_valid(bad[i], strlen(bad[i])));
}

TEST(texts_resemble_each_other_across_case_and_padding)
{
    assert_true(resembles("Bob ", " bob"));
    assert_true(resembles("ÉVA", "éva"));
    assert_false(resembles("bob", "bobby"));
    assert_false(resembles("b ob", "bob"));
}

TEST(the_nearest_name_is_the_one_fewest_slips_away)
{
    struct nearest nearest = {.wanted = "wher"};

    text_consider(&nearest, "owner");
    text_consider(&nearest, "where");
    text_consider(&nearest, "via");
    assert_string_equal(nearest.name, "where");
}

TEST(a_duration_is_a_whole_number_and_a_unit)
{
    static const struct {
        const char *text;
        int64_t ms;
    } good[] = {{"0s", 0},       {"250ms", 250},     {"90s", 90000},
                {"10m", 600000}, {"36h", 129600000}, {"7d", 604800000}};
    static const char *const bad[] = {"",     "7",     "d",      "-1s",
                                      "1.5h", "1h30m", "99999d", "99999999999999999999s"};
    int64_t ms = -1;

    for (size_t i = 0; i < LENGTH(good); i++) {
        assert_true(clock_parse_duration(good[i].text, &ms));
        assert_int_equal(ms, good[i].ms);
    }
    for (size_t i = 0; i < LENGTH(bad); i++)
        assert_false(clock_parse_duration(bad[i], &ms));
}

TEST(instants_are_written_in_utc_beyond_2038)
{
    assert_string_equal(clock_timestamp(4107556800).text, "2100-03-01T04:00:00Z");
    assert_string_equal(clock_date(DAY_SECONDS - 1).text, "1970-01-01");
}

TEST(a_keyed_hash_is_the_hmac_of_label_nul_and_bytes)
{
    struct hasher *hasher = hasher_new("secret", strlen("secret"));
    const struct hash hash = hasher_hash(hasher, "profile", "7", 1);
    struct hash read;

    /* printf 'profile\0%s' 7 | openssl dgst -sha256 -hmac secret */
    assert_string_equal(hash_to_text(&hash).text,
                        "036d288812f1a68c70c687ff2013b2b4dd954cae968acb01f87d0fdfcde0679e");
    assert_true(hash_from_text(&read, hash_to_text(&hash).text));
    assert_int_equal(hash_compare(&read, &hash), 0);
    assert_false(hash_from_text(&read, "abc"));
    hasher_free(hasher);
}

TEST(an_error_gains_context_and_loses_credentials)
{
    struct error err = {0};

    error_conceal("hunter2-hunter2");
    assert_false(error_set(&err, ERROR_BUSY, "password %s refused", "hunter2-hunter2"));
    assert_false(error_context(&err, "store \"%s\"", "app"));
    assert_true(text_starts(err.message, "store \"app\": password "));
    assert_null(strstr(err.message, "hunter2"));
    assert_int_equal(err.kind, ERROR_BUSY);
}

TEST(only_a_transient_error_is_retried_and_only_so_often)
{
    struct retry retry = {.left = 1};
    struct error permanent = {.kind = ERROR_PERMANENT};
    struct error transient = {.kind = ERROR_TRANSIENT};
    struct error for_a_day = {.kind = ERROR_TRANSIENT, .retry_after_ms = DAY_SECONDS * SECOND_MS};

    assert_false(retry_wait(&retry, &permanent));
    assert_false(retry_wait(&retry, &for_a_day));
    assert_true(retry_wait(&retry, &transient));
    assert_false(retry_wait(&retry, &transient));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(valid_text_is_strict_utf8_without_nul),
        cmocka_unit_test(texts_resemble_each_other_across_case_and_padding),
        cmocka_unit_test(the_nearest_name_is_the_one_fewest_slips_away),
        cmocka_unit_test(a_duration_is_a_whole_number_and_a_unit),
        cmocka_unit_test(instants_are_written_in_utc_beyond_2038),
        cmocka_unit_test(a_keyed_hash_is_the_hmac_of_label_nul_and_bytes),
        cmocka_unit_test(an_error_gains_context_and_loses_credentials),
        cmocka_unit_test(only_a_transient_error_is_retried_and_only_so_often),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
