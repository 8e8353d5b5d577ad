#include "core/report/trend.h"

const char *const trend_names[] = {"flat", "rising", "falling", NULL};

/* A change is noise unless it is above both. */
enum { FLAT_SUBJECTS = 10, FLAT_PERCENT = 25 };

double pace_per_day(struct pace pace)
{
    return pace.days ? (double)pace.subjects / (double)pace.days : 0;
}

double trend_excess(struct pace before, struct pace now)
{
    return (double)now.subjects - pace_per_day(before) * (double)now.days;
}

/* Both sides are multiplied by the earlier days, so that the limits are exact. */
enum trend trend_between(struct pace before, struct pace now)
{
    const int64_t expected = before.subjects * now.days;
    const int64_t excess = now.subjects * before.days - expected;
    const int64_t change = excess < 0 ? -excess : excess;

    if (!before.days || !now.days || change <= FLAT_SUBJECTS * before.days
        || 100 * change <= FLAT_PERCENT * expected)
        return TREND_FLAT;
    return excess > 0 ? TREND_RISING : TREND_FALLING;
}

size_t trend_onset(const int64_t *counts, size_t days)
{
    struct pace earlier = {0};
    struct pace later = {0, (int64_t)days};
    size_t onset = days;
    double best = 0;

    for (size_t day = 0; day < days; day++)
        later.subjects += counts[day];
    for (size_t day = 0; day < days; day++) {
        const double step = pace_per_day(later) - pace_per_day(earlier);
        const double fit = step > 0 ? step * step * (double)(earlier.days * later.days) : 0;

        if (counts[day] && (onset == days || fit > best)) {
            onset = day;
            best = fit;
        }
        earlier = (struct pace){earlier.subjects + counts[day], earlier.days + 1};
        later = (struct pace){later.subjects - counts[day], later.days - 1};
    }
    return onset;
}
