#include "core/report/calendar.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

enum { EPOCH_YEAR = 1970, TM_YEAR_BASE = 1900 };

struct time_text calendar_day_name(int64_t day)
{
    return clock_date(day * DAY_SECONDS);
}

bool calendar_parse_day(const char *text, int64_t *day)
{
    struct tm parts = {0};
    const char *end = text ? strptime(text, "%Y-%m-%d", &parts) : NULL;

    if (end)
        *day = timegm(&parts) / DAY_SECONDS;
    return end && !*end;
}

int64_t calendar_quarter(int64_t day)
{
    const time_t instant = day * DAY_SECONDS;
    struct tm parts = {0};

    gmtime_r(&instant, &parts);
    return ((int64_t)parts.tm_year + TM_YEAR_BASE) * 4 + parts.tm_mon / 3;
}

int64_t calendar_quarter_start(int64_t quarter)
{
    struct tm parts = {.tm_year = (int)(quarter / 4 - TM_YEAR_BASE),
                       .tm_mon = (int)(quarter % 4 * 3),
                       .tm_mday = 1};

    return timegm(&parts) / DAY_SECONDS;
}

struct time_text calendar_quarter_name(int64_t quarter)
{
    struct time_text name;

    snprintf(name.text, sizeof name.text, "%dQ%d", (int)(quarter / 4), (int)(quarter % 4 + 1));
    return name;
}

bool calendar_parse_quarter(const char *text, int64_t *quarter)
{
    char *rest = NULL;

    if (strspn(text, "0123456789") != strlen("2026"))
        return false;
    const long year = strtol(text, &rest, 10);
    rest += *rest == '-' || *rest == ' ';
    if (year < EPOCH_YEAR || (rest[0] != 'Q' && rest[0] != 'q') || rest[1] < '1' || rest[1] > '4'
        || rest[2])
        return false;
    *quarter = year * 4 + (rest[1] - '1');
    return true;
}
