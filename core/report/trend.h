/* Whether orphans are becoming more frequent, and since when. Pure functions. */
#pragma once

#include <stddef.h>
#include <stdint.h>

enum trend { TREND_FLAT, TREND_RISING, TREND_FALLING };
extern const char *const trend_names[];

/* Subjects, without the backlog, over so many days. */
struct pace {
    int64_t subjects;
    int64_t days;
};

double pace_per_day(struct pace pace);

/* How many more subjects there are than the earlier pace would have brought. */
double trend_excess(struct pace before, struct pace now);

/* Flat if either has no days. */
enum trend trend_between(struct pace before, struct pace now);

/* The day from which one step up fits the daily counts best, by least squares. Where none fits,
 * the first day with a count; `days` if there is none. */
size_t trend_onset(const int64_t *counts, size_t days);
