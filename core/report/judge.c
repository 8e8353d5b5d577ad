/* From a quarter's counts to its missed days, its trend and the targets behind a rise. */
#include "core/report/history.h"

#include <stdlib.h>
#include <string.h>

const char *const night_state_names[] = {"not_due", "missed",   "failed",
                                         "blocked", "verified", NULL};

static int compare_texts(const char *a, const char *b)
{
    return strcmp(a ? a : "", b ? b : "");
}

int history_compare_targets(const void *a, const void *b)
{
    const struct target_total *one = a;
    const struct target_total *other = b;
    const int orders[] = {
        compare_texts(one->store, other->store),   compare_texts(one->name, other->name),
        compare_texts(one->column, other->column), (int)one->action - (int)other->action,
        compare_texts(one->reason, other->reason),
    };

    for (size_t i = 0; i < LENGTH(orders); i++)
        if (orders[i])
            return orders[i];
    return 0;
}

static int compare_stores(const void *a, const void *b)
{
    return strcmp(((const struct store_total *)a)->name, ((const struct store_total *)b)->name);
}

/* The first sweep's day is not part of the pace: what it found had gathered for years. */
static void count_days(const struct history *history, struct quarter *quarter)
{
    for (size_t i = 0; i < quarter->day_count; i++) {
        const int64_t day = quarter->first_day + (int64_t)i;
        const bool begun = history->first_sweep_day && day > history->first_sweep_day;
        struct night *night = &quarter->nights[i];

        if (night->state == NIGHT_NOT_DUE && begun && day < history->today)
            night->state = NIGHT_MISSED;
        quarter->days[night->state]++;
        quarter->pace.days += begun && night->state != NIGHT_NOT_DUE;
        quarter->pace.subjects += night->subjects;
    }
}

static struct pace pace_before(const struct quarter *quarter, const struct target_total *target)
{
    return (struct pace){target->before ? target->before->pace.subjects : 0,
                         quarter->pace_before.days};
}

/* A leak often starts late in the quarter before, so the search covers both. */
static int64_t find_onset(const struct history *history, const struct quarter *quarter,
                          const struct quarter *before, const struct target_total *target)
{
    const int64_t first = MAX(before->first_day, history->first_sweep_day + 1);
    const size_t skipped = (size_t)(first - before->first_day);
    int64_t *counts = memory_zeroed(before->day_count + quarter->day_count, sizeof *counts);

    if (target->before)
        memcpy(counts, target->before->daily, before->day_count * sizeof *counts);
    memcpy(counts + before->day_count, target->daily, quarter->day_count * sizeof *counts);
    const size_t onset =
        trend_onset(counts + skipped, (size_t)(before->pace.days + quarter->pace.days));
    free(counts);
    return first + (int64_t)onset;
}

/* Those that rise by themselves or, if the rise is spread thin, the ones that add most to it. */
static void name_causes(const struct history *history, struct quarter *quarter,
                        const struct quarter *before)
{
    bool any_rises = false;
    double most = 0;

    for (size_t i = 0; i < quarter->target_count; i++) {
        const struct target_total *target = &quarter->targets[i];

        any_rises |= trend_between(pace_before(quarter, target), target->pace) == TREND_RISING;
        most = MAX(most, trend_excess(pace_before(quarter, target), target->pace));
    }
    for (size_t i = 0; i < quarter->target_count; i++) {
        struct target_total *target = &quarter->targets[i];
        const struct pace earlier = pace_before(quarter, target);

        if (any_rises ? trend_between(earlier, target->pace) == TREND_RISING
                      : trend_excess(earlier, target->pace) > most / 2)
            target->rising_since = find_onset(history, quarter, before, target);
    }
}

void history_judge(const struct history *history, struct quarter *quarter,
                   const struct quarter *before)
{
    count_days(history, quarter);
    if (quarter->store_count)
        qsort(quarter->stores, quarter->store_count, sizeof *quarter->stores, compare_stores);
    if (quarter->target_count)
        qsort(quarter->targets, quarter->target_count, sizeof *quarter->targets,
              history_compare_targets);
    for (size_t i = 0; i < quarter->target_count; i++) {
        struct target_total *target = &quarter->targets[i];

        target->pace.days = quarter->pace.days;
        if (before && before->target_count)
            target->before = bsearch(target, before->targets, before->target_count, sizeof *target,
                                     history_compare_targets);
    }
    if (!before)
        return;
    quarter->pace_before = before->pace;
    quarter->trend = trend_between(before->pace, quarter->pace);
    if (quarter->trend == TREND_RISING)
        name_causes(history, quarter, before);
}
