/* Time. Instants are seconds since 1970, UTC; durations are milliseconds. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

enum { SECOND_MS = 1000, MINUTE_SECONDS = 60, HOUR_SECONDS = 3600, DAY_SECONDS = 86400 };

/* By so much the clocks of two hosts may differ without either being wrong. */
enum { CLOCK_SKEW_SECONDS = 60 };

struct time_text {
    char text[32];
};

int64_t clock_now(void);

/* From an arbitrary start; never goes back. */
int64_t clock_elapsed_ms(void);

/* The same, but it goes on while the host is suspended. */
int64_t clock_uptime_ms(void);

/* The processor time that the calling thread has used. */
int64_t clock_worked_ms(void);

/* 2026-12-25T04:00:00Z */
struct time_text clock_timestamp(int64_t instant);

/* 2026-12-25 */
struct time_text clock_date(int64_t instant);

enum instant_verdict { INSTANT_UNREADABLE, INSTANT_WITHOUT_ZONE, INSTANT_VALID };

/* Reads 2026-12-25, which is its first second in UTC, or that with a time and its zone as in
 * 2026-12-25T04:00Z and 2026-12-25 05:00:00.25+01:00. */
enum instant_verdict clock_parse_instant(const char *text, int64_t *instant);

/* Reads "90s", "10m", "36h", "7d" or "250ms", up to a hundred years. */
bool clock_parse_duration(const char *text, int64_t *ms);
