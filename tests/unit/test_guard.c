#include "core/run/guard.h"
#include "tests/unit/unit.h"

static const struct guard_limits limits = {.max_subjects = 1000, .max_share = 0.1, .max_surge = 10};

static const char *kind_guard(int64_t orphans, int64_t keys, double usual_night)
{
    return guard_kind(&limits, (struct kind_counts){orphans, keys, true, usual_night}).guard;
}

static const char *target_guard(int64_t orphans, int64_t keys, bool trusted)
{
    return guard_target(&limits, (struct target_counts){orphans, keys, trusted}).guard;
}

TEST(max_subjects_is_the_last_count_that_passes)
{
    assert_null(kind_guard(1000, 1000000, USUAL_NIGHT_UNKNOWN));
    assert_string_equal(kind_guard(1001, 1000000, USUAL_NIGHT_UNKNOWN), "max_subjects");
}

TEST(a_share_counts_only_above_ten_orphans)
{
    assert_null(kind_guard(10, 11, USUAL_NIGHT_UNKNOWN));
    assert_null(kind_guard(11, 110, USUAL_NIGHT_UNKNOWN));
    assert_string_equal(kind_guard(11, 109, USUAL_NIGHT_UNKNOWN), "max_share");
    assert_null(target_guard(10, 11, true));
    assert_null(target_guard(11, 110, true));
    assert_string_equal(target_guard(11, 109, true), "target_share");
}

TEST(a_surge_counts_only_above_twenty_five_orphans)
{
    assert_null(kind_guard(25, 1000000, 0));
    assert_string_equal(kind_guard(26, 1000000, 0), "max_surge");
    assert_null(kind_guard(45, 1000000, 4.5));
    assert_string_equal(kind_guard(46, 1000000, 4.5), "max_surge");
}

TEST(orphans_without_a_living_key_are_held_but_emptiness_is_not)
{
    const struct kind_counts lone = {1, 1, false, USUAL_NIGHT_UNKNOWN};
    const struct kind_counts empty = {0, 0, false, USUAL_NIGHT_UNKNOWN};

    assert_string_equal(guard_kind(&limits, lone).guard, "no_living_key");
    assert_null(guard_kind(&limits, empty).guard);
    assert_string_equal(target_guard(1, 1, false), "target_unproven");
    assert_null(target_guard(0, 0, false));
}

TEST(the_usual_night_is_the_median_of_at_least_seven)
{
    int64_t nights[] = {900, 1, 5, 2, 4, 3, 0, 6};

    assert_true(guard_usual_night(nights, 6) == USUAL_NIGHT_UNKNOWN);
    assert_true(guard_usual_night(nights, 7) == 3);
    assert_true(guard_usual_night(nights, 8) == 3.5);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(max_subjects_is_the_last_count_that_passes),
        cmocka_unit_test(a_share_counts_only_above_ten_orphans),
        cmocka_unit_test(a_surge_counts_only_above_twenty_five_orphans),
        cmocka_unit_test(orphans_without_a_living_key_are_held_but_emptiness_is_not),
        cmocka_unit_test(the_usual_night_is_the_median_of_at_least_seven),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
