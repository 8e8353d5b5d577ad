/* The guards that judge counts: pure functions from a day's findings to a decision. */
#pragma once

#include "core/ports/config.h"

struct verdict {
    const char *guard; /* NULL if nothing is held */
    char reason[256];
};

enum { USUAL_NIGHT_UNKNOWN = -1 };

struct kind_counts {
    int64_t orphans;
    int64_t keys;
    bool any_living;
    double usual_night;
};

struct target_counts {
    int64_t orphans;
    int64_t keys;
    bool trusted; /* it has shown a living key, now or ever, or has been approved */
};

struct verdict guard_kind(const struct guard_limits *limits, struct kind_counts counts);
struct verdict guard_target(const struct guard_limits *limits, struct target_counts counts);

enum { USUAL_NIGHT_RUNS = 30 };

/* The median of the orphans of recent verified nights, which it sorts. Too few are
 * USUAL_NIGHT_UNKNOWN. */
double guard_usual_night(int64_t *orphans, size_t nights);

/* The test of max_share alone. */
bool guard_allows_share(const struct guard_limits *limits, int64_t orphans, int64_t keys);
