#include "core/erase/budget.h"

#include "base/memory.h"

enum { MOST_SLOW_BATCHES = 3, BLIND_CUT = 4, TRIAL_GROWTH = 4, MOST_TRIAL_PAUSES = 10 };

static int64_t unavoidable_ms(const struct budget *budget)
{
    return MAX(budget->fixed_ms, budget->scan_ms);
}

/* Below the limit, so that a slower moment does not undo a batch. */
static int64_t aim_ms(const struct budget *budget)
{
    return MAX(MAX(budget->ms * 7 / 10, unavoidable_ms(budget) * 3 / 2), 1);
}

size_t budget_size(const struct budget *budget, size_t most)
{
    return budget->size ? MIN(budget->size, most) : most;
}

/* Far below TRIAL_GROWTH times as long, so that noise does not decide. */
static int64_t trial_limit_ms(struct batch_cost before)
{
    return before.ms * 7 / 4;
}

int64_t budget_limit_ms(const struct budget *budget)
{
    return MAX(MAX(budget->ms, 2 * budget->fixed_ms), trial_limit_ms(budget->trial));
}

bool budget_rules_out(const struct budget *budget, int64_t rows)
{
    return budget->rows && rows > 2 * budget->rows;
}

static void scale_to_aim(struct budget *budget, struct batch_cost cost)
{
    const double factor = (double)aim_ms(budget) / (double)MAX(cost.ms, 1);
    const size_t size = (size_t)MAX(MIN((double)cost.size * factor, UINT32_MAX), 1);
    const int64_t rows = (int64_t)MIN((double)cost.rows * factor, UINT32_MAX);
    /* A small batch is mostly overhead, and says little of a larger one. */
    const bool small = factor > 2;

    budget->size = small ? MAX(budget->size, size) : size;
    budget->rows = small ? MAX(budget->rows, rows) : rows;
}

static void fail_trial(struct budget *budget)
{
    budget->failed_trials++;
    budget->until_trial = (size_t)1 << MIN(budget->failed_trials, MOST_TRIAL_PAUSES);
    budget->trial = (struct batch_cost){0};
}

/* A fixed cost is rarely quite fixed: a scan takes longer with a longer list. So once there is one,
 * trials go on at any size. */
static bool has_fixed_cost(const struct budget *budget)
{
    return budget->fixed_ms || BLIND_CUT * budget->scan_ms > budget->ms;
}

/* Gives whether it has settled the next size. */
static bool judge_trial(struct budget *budget, struct batch_cost cost)
{
    const struct batch_cost before = budget->trial;
    const bool as_long = cost.ms <= trial_limit_ms(before) && before.ms <= trial_limit_ms(cost);

    if (as_long && cost.rows >= 3 * before.rows) {
        const bool first = !budget->fixed_ms && before.size == 1;

        *budget = (struct budget){.ms = budget->ms,
                                  .size = first ? 0 : TRIAL_GROWTH * cost.size,
                                  .fixed_ms = MAX(budget->fixed_ms, MIN(before.ms, cost.ms)),
                                  .scan_ms = cost.scan_ms,
                                  .tried_one = true,
                                  .trial = first ? (struct batch_cost){0} : cost};
        return true;
    }
    if (as_long && cost.size == budget->size) {
        budget->size *= 2;
        return true;
    }
    fail_trial(budget);
    return false;
}

static bool starts_trial(struct budget *budget, struct batch_cost cost)
{
    if ((cost.size > 1 && !has_fixed_cost(budget)) || 2 * cost.ms <= aim_ms(budget))
        return false;
    if (budget->until_trial) {
        budget->until_trial--;
        return false;
    }
    budget->trial = cost;
    budget->size = TRIAL_GROWTH * cost.size;
    budget->rows = 0;
    return true;
}

void budget_took(struct budget *budget, struct batch_cost cost)
{
    budget->scan_ms = cost.scan_ms;
    if (!budget->size && cost.ms <= MAX(budget->ms, aim_ms(budget)))
        return;
    if (budget->trial.size ? judge_trial(budget, cost) : starts_trial(budget, cost))
        return;
    budget->slow_batches = 10 * cost.ms > 11 * aim_ms(budget) ? budget->slow_batches + 1 : 0;
    scale_to_aim(budget, cost);
    /* Shrinking has not helped. A batch of one shows whether it ever would. */
    if (budget->slow_batches >= MOST_SLOW_BATCHES && !budget->fixed_ms) {
        budget->slow_batches = 0;
        budget->size = 1;
    }
}

void budget_overran(struct budget *budget, struct batch_cost cost)
{
    const struct batch_cost before = budget->trial;

    budget->scan_ms = cost.scan_ms;
    budget->size = 0;
    budget->rows = 0;
    if (before.size)
        fail_trial(budget);
    if (before.size || cost.ms) {
        scale_to_aim(budget, before.size ? before : cost);
        budget->size = MIN(budget->size, MAX(cost.size * 3 / 4, 1));
        return;
    }
    budget->size = budget->tried_one || has_fixed_cost(budget) ? MAX(cost.size / BLIND_CUT, 1) : 1;
    budget->tried_one = true;
}

bool budget_was_exceeded(const struct budget *budget, int64_t held_ms)
{
    return 2 * held_ms > 3 * budget->ms;
}
