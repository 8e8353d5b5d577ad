#include "tests/unit/unit.h"

#include "base/memory.h"
#include "core/report/calendar.h"
#include "core/report/trend.h"

TEST(every_day_reads_back_and_lies_in_its_quarter)
{
    for (int64_t day = 0; day < calendar_quarter_start(2401 * 4); day++) {
        const int64_t quarter = calendar_quarter(day);
        int64_t read = -1;

        assert_true(calendar_parse_day(calendar_day_name(day).text, &read));
        assert_int_equal(read, day);
        assert_in_range(day, calendar_quarter_start(quarter),
                        calendar_quarter_start(quarter + 1) - 1);
        assert_true(calendar_parse_quarter(calendar_quarter_name(quarter).text, &read));
        assert_int_equal(read, quarter);
    }
}

TEST(the_trend_is_flat_within_a_quarter_or_ten_subjects)
{
    static const struct {
        struct pace before;
        struct pace now;
        enum trend trend;
    } cases[] = {
        {{100, 90}, {125, 90}, TREND_FLAT}, {{100, 90}, {126, 90}, TREND_RISING},
        {{100, 90}, {75, 90}, TREND_FLAT},  {{100, 90}, {74, 90}, TREND_FALLING},
        {{0, 90}, {10, 90}, TREND_FLAT},    {{0, 90}, {11, 90}, TREND_RISING},
        {{10, 90}, {0, 90}, TREND_FLAT},    {{11, 90}, {0, 90}, TREND_FALLING},
        {{900, 90}, {100, 10}, TREND_FLAT}, {{900, 90}, {200, 10}, TREND_RISING},
        {{0, 0}, {1000, 90}, TREND_FLAT},   {{1000, 90}, {0, 0}, TREND_FLAT},
    };

    for (size_t i = 0; i < LENGTH(cases); i++)
        assert_int_equal(trend_between(cases[i].before, cases[i].now), cases[i].trend);
}

TEST(the_onset_of_a_step_is_found_through_noise)
{
    int64_t counts[180];

    for (size_t onset = 1; onset < LENGTH(counts); onset++) {
        for (size_t day = 0; day < LENGTH(counts); day++)
            counts[day] = (int64_t)(day * day % 7 % 3) + (day >= onset ? 8 : 0);
        assert_int_equal(trend_onset(counts, LENGTH(counts)), onset);
    }
}

TEST(without_a_step_up_the_onset_is_the_first_count)
{
    assert_int_equal(trend_onset((const int64_t[]){9, 5, 1}, 3), 0);
    assert_int_equal(trend_onset((const int64_t[]){0, 0, 7, 0, 0, 0, 0}, 7), 2);
    assert_int_equal(trend_onset((const int64_t[]){0, 0, 0}, 3), 3);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_day_reads_back_and_lies_in_its_quarter),
        cmocka_unit_test(the_trend_is_flat_within_a_quarter_or_ten_subjects),
        cmocka_unit_test(the_onset_of_a_step_is_found_through_noise),
        cmocka_unit_test(without_a_step_up_the_onset_is_the_first_count),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
