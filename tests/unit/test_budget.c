#include "base/memory.h"
#include "core/erase/budget.h"
#include "tests/unit/unit.h"

enum { BUDGET_MS = 500, MOST = 10000 };

/* A store whose batches take a fixed time, and a time for each subject. */
struct night {
    size_t batches;
    size_t given_up;
    int64_t longest_ms;
};

static struct night erase_all(size_t subjects, int64_t fixed_ms, double each_ms, bool interrupts)
{
    struct budget budget = {.ms = BUDGET_MS};
    struct night night = {0};

    while (subjects) {
        const size_t size = budget_size(&budget, MIN(subjects, MOST));
        const int64_t ms = fixed_ms + (int64_t)(each_ms * (double)size);

        if (interrupts && size > 1 && ms > budget_limit_ms(&budget)) {
            night.given_up++;
            night.longest_ms = MAX(night.longest_ms, budget_limit_ms(&budget));
            budget_overran(&budget, (struct batch_cost){size, (int64_t)size, 0, 0});
            continue;
        }
        night.batches++;
        night.longest_ms = MAX(night.longest_ms, ms);
        budget_took(&budget, (struct batch_cost){size, (int64_t)size, ms, 0});
        subjects -= size;
    }
    return night;
}

TEST(a_night_that_fits_is_one_batch)
{
    assert_int_equal(erase_all(9000, 40, 0.05, true).batches, 1);
}

TEST(a_backlog_stays_within_the_budget_at_little_cost)
{
    const struct night night = erase_all(8000, 10, 1, true);

    assert_int_equal(night.given_up, 1);
    assert_in_range(night.batches, 16, 28);
    assert_int_equal(night.longest_ms, BUDGET_MS);
}

TEST(a_fixed_cost_ends_the_shrinking)
{
    for (int64_t fixed_ms = 300; fixed_ms < 20000; fixed_ms += fixed_ms / 4) {
        for (int interrupts = 0; interrupts < 2; interrupts++) {
            const struct night night = erase_all(50000, fixed_ms, 0.03, interrupts);

            assert_in_range(night.batches + night.given_up, 5, 45);
        }
    }
}

/* Each doubling of the list adds a quarter of the first key's time, give or take 15%. */
static int64_t noisy_scan_ms(int64_t first_ms, size_t size, unsigned *seed)
{
    int64_t ms = first_ms;

    for (; size > 1; size /= 2)
        ms += first_ms / 4;
    *seed = *seed * 1103515245 + 12345;
    return ms * (85 + (*seed >> 16) % 31) / 100;
}

TEST(a_scan_that_the_store_underrates_never_leaves_batches_tiny)
{
    for (unsigned round = 0; round < 600; round++) {
        const int64_t first_ms = 250 + 10 * (int64_t)round;
        struct budget budget = {.ms = BUDGET_MS};
        unsigned seed = round;
        size_t tries = 0;

        for (size_t left = 8000; left; tries++) {
            const size_t size = budget_size(&budget, left);
            const int64_t ms = noisy_scan_ms(first_ms, size, &seed);
            const int64_t told_ms = round % 2 ? ms / 4 : 0;

            if (size > 1 && ms > budget_limit_ms(&budget)) {
                budget_overran(&budget, (struct batch_cost){size, (int64_t)size, 0, told_ms});
                continue;
            }
            budget_took(&budget, (struct batch_cost){size, (int64_t)size, ms, told_ms});
            left -= size;
        }
        assert_in_range(tries, 2, 100);
    }
}

TEST(slow_subjects_are_not_taken_for_a_fixed_cost)
{
    const struct night night = erase_all(200, 5, 600, true);

    assert_int_equal(night.batches, 200);
    assert_in_range(night.given_up, 1, 10);
    assert_in_range(night.longest_ms, 600, 1060);
}

TEST(the_time_to_read_a_table_is_no_reason_to_shrink)
{
    struct budget budget = {.ms = BUDGET_MS};

    budget_overran(&budget, (struct batch_cost){8000, 400000, 12000, 2000});
    assert_int_equal(budget_size(&budget, MOST), 2000);
    budget_took(&budget, (struct batch_cost){2000, 100000, 1200, 2000});
    assert_int_equal(budget_size(&budget, MOST), 5000);
}

TEST(a_projection_gives_the_next_size_at_once)
{
    struct budget budget = {.ms = BUDGET_MS};

    budget_overran(&budget, (struct batch_cost){8000, 400000, 7000, 0});
    assert_int_equal(budget_size(&budget, MOST), 400);
    assert_false(budget_rules_out(&budget, 40000));
    assert_true(budget_rules_out(&budget, 40001));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_night_that_fits_is_one_batch),
        cmocka_unit_test(a_backlog_stays_within_the_budget_at_little_cost),
        cmocka_unit_test(a_fixed_cost_ends_the_shrinking),
        cmocka_unit_test(a_scan_that_the_store_underrates_never_leaves_batches_tiny),
        cmocka_unit_test(slow_subjects_are_not_taken_for_a_fixed_cost),
        cmocka_unit_test(the_time_to_read_a_table_is_no_reason_to_shrink),
        cmocka_unit_test(a_projection_gives_the_next_size_at_once),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
