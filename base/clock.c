#include "base/clock.h"

#include "base/memory.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

int64_t clock_now(void)
{
    struct timespec now;

    clock_gettime(CLOCK_REALTIME, &now);
    return now.tv_sec;
}

static int64_t read_ms(clockid_t clock)
{
    struct timespec now;

    clock_gettime(clock, &now);
    return (int64_t)now.tv_sec * SECOND_MS + now.tv_nsec / 1000000;
}

int64_t clock_elapsed_ms(void)
{
    return read_ms(CLOCK_MONOTONIC);
}

int64_t clock_uptime_ms(void)
{
    return read_ms(CLOCK_BOOTTIME);
}

int64_t clock_worked_ms(void)
{
    return read_ms(CLOCK_THREAD_CPUTIME_ID);
}

struct time_text clock_timestamp(int64_t instant)
{
    const time_t seconds = (time_t)instant;
    struct time_text out = {""};
    struct tm parts;

    if (gmtime_r(&seconds, &parts))
        strftime(out.text, sizeof out.text, "%Y-%m-%dT%H:%M:%SZ", &parts);
    return out;
}

struct time_text clock_date(int64_t instant)
{
    struct time_text out = clock_timestamp(instant);

    out.text[strcspn(out.text, "T")] = '\0';
    return out;
}

enum instant_verdict clock_parse_instant(const char *text, int64_t *instant)
{
    struct tm day = {0};
    struct tm time = {0};
    const char *rest = strptime(text, "%Y-%m-%d", &day);

    *instant = timegm(&day);
    /* strptime() takes 26-1-5 and the 30th of February. */
    if (!rest || (size_t)(rest - text) != strlen("2026-12-25")
        || strncmp(text, clock_date(*instant).text, (size_t)(rest - text)) != 0)
        return INSTANT_UNREADABLE;
    if (!*rest)
        return INSTANT_VALID;
    rest = strchr("Tt ", *rest) ? strptime(rest + 1, "%H:%M", &time) : NULL;
    if (rest && *rest == ':')
        rest = strptime(rest, ":%S", &time);
    if (rest && *rest == '.')
        rest += 1 + strspn(rest + 1, "0123456789");
    if (rest && !*rest)
        return INSTANT_WITHOUT_ZONE;
    rest = rest ? strptime(rest, "%z", &time) : NULL;
    *instant +=
        time.tm_hour * HOUR_SECONDS + time.tm_min * MINUTE_SECONDS + time.tm_sec - time.tm_gmtoff;
    return rest && !*rest && labs(time.tm_gmtoff) < DAY_SECONDS ? INSTANT_VALID
                                                                : INSTANT_UNREADABLE;
}

bool clock_parse_duration(const char *text, int64_t *ms)
{
    static const struct {
        const char *suffix;
        int64_t ms;
    } units[] = {{"ms", 1},
                 {"s", SECOND_MS},
                 {"m", MINUTE_SECONDS * SECOND_MS},
                 {"h", HOUR_SECONDS * SECOND_MS},
                 {"d", DAY_SECONDS * SECOND_MS}};
    const int64_t longest = INT64_C(36500) * DAY_SECONDS * SECOND_MS;
    char *suffix = NULL;

    if (!isdigit((unsigned char)text[0]))
        return false;
    const long long count = strtoll(text, &suffix, 10);
    for (size_t i = 0; i < LENGTH(units); i++) {
        if (strcmp(suffix, units[i].suffix) == 0 && count <= longest / units[i].ms) {
            *ms = count * units[i].ms;
            return true;
        }
    }
    return false;
}
