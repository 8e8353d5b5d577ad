/* Days are counted from 1970, and quarters from the year 0. */
#pragma once

#include "base/clock.h"

struct time_text calendar_day_name(int64_t day);

/* Reads 2026-12-25. */
bool calendar_parse_day(const char *text, int64_t *day);

int64_t calendar_quarter(int64_t day);
int64_t calendar_quarter_start(int64_t quarter);
struct time_text calendar_quarter_name(int64_t quarter);

/* Reads 2026Q4, also written 2026q4 or 2026-Q4. */
bool calendar_parse_quarter(const char *text, int64_t *quarter);
