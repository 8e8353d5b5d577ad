#include "core/run/guard.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

/* Up to these many orphans, a share or a surge is noise. */
enum { SHARE_FLOOR = 10, SURGE_FLOOR = 25 };
enum { LEAST_NIGHTS = 7, PERCENT = 100 };

static struct verdict hold(const char *guard, const char *format, ...) PRINTF_LIKE(2);

static struct verdict hold(const char *guard, const char *format, ...)
{
    struct verdict verdict = {.guard = guard};
    va_list arguments;

    va_start(arguments, format);
    vsnprintf(verdict.reason, sizeof verdict.reason, format, arguments);
    va_end(arguments);
    return verdict;
}

/* Dividing keeps a share that is exactly the limit from rounding past it. */
bool guard_allows_share(const struct guard_limits *limits, int64_t orphans, int64_t keys)
{
    return orphans <= SHARE_FLOOR
           || (double)orphans / (double)MAX(keys, orphans) <= limits->max_share;
}

static struct verdict judge_share(const char *guard, const struct guard_limits *limits,
                                  int64_t orphans, int64_t keys)
{
    if (guard_allows_share(limits, orphans, keys))
        return (struct verdict){0};
    return hold(guard, "%" PRId64 " of its %" PRId64 " keys are orphans, above max_share (%g%%)",
                orphans, keys, limits->max_share * PERCENT);
}

struct verdict guard_kind(const struct guard_limits *limits, struct kind_counts counts)
{
    if (counts.orphans > limits->max_subjects)
        return hold("max_subjects", "%" PRId64 " orphans are more than max_subjects (%" PRId64 ")",
                    counts.orphans, limits->max_subjects);
    if (counts.orphans && !counts.any_living)
        return hold("no_living_key", "no key in any of its targets is alive; is this their truth?");

    const struct verdict share = judge_share("max_share", limits, counts.orphans, counts.keys);
    if (share.guard || counts.usual_night < 0 || counts.orphans <= SURGE_FLOOR
        || (double)counts.orphans <= limits->max_surge * counts.usual_night)
        return share;
    return hold("max_surge",
                "%" PRId64 " orphans are above max_surge (%g) times the usual night's %g",
                counts.orphans, limits->max_surge, counts.usual_night);
}

struct verdict guard_target(const struct guard_limits *limits, struct target_counts counts)
{
    if (counts.orphans && !counts.trusted)
        return hold("target_unproven",
                    "it has never shown a living key; is this the right column?");
    return judge_share("target_share", limits, counts.orphans, counts.keys);
}

static int compare_counts(const void *a, const void *b)
{
    const int64_t left = *(const int64_t *)a;
    const int64_t right = *(const int64_t *)b;

    return (left > right) - (left < right);
}

double guard_usual_night(int64_t *orphans, size_t nights)
{
    if (nights < LEAST_NIGHTS)
        return USUAL_NIGHT_UNKNOWN;
    qsort(orphans, nights, sizeof *orphans, compare_counts);
    const int64_t middle_two = orphans[(nights - 1) / 2] + orphans[nights / 2];
    return (double)middle_two / 2;
}
