#include "adapters/d1/pace.h"

#include "base/clock.h"
#include "base/stop.h"

#include <pthread.h>

enum { MINUTE_MS = MINUTE_SECONDS * SECOND_MS };

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static int64_t paid_until; /* when the calls so far would have ended, had they been evenly spaced */
static int64_t closed_until;

bool d1_wait_turn(int64_t calls_per_minute, struct error *err)
{
    pthread_mutex_lock(&mutex);
    const int64_t now = clock_elapsed_ms();
    paid_until = MAX(paid_until, now) + MINUTE_MS / calls_per_minute;
    const int64_t turn = MAX(paid_until - MINUTE_MS, closed_until);
    pthread_mutex_unlock(&mutex);
    return turn <= now || stop_sleep(turn - now, err);
}

bool d1_wait_open(struct error *err)
{
    pthread_mutex_lock(&mutex);
    const int64_t left = closed_until - clock_elapsed_ms();
    pthread_mutex_unlock(&mutex);
    return left <= 0 || stop_sleep(left, err);
}

void d1_hold_off(int64_t ms)
{
    pthread_mutex_lock(&mutex);
    const int64_t until = clock_elapsed_ms() + ms;
    closed_until = MAX(closed_until, until);
    pthread_mutex_unlock(&mutex);
}
