#include "core/ports/freshness.h"

#include "base/clock.h"
#include "base/thread.h"

#include <sys/select.h>

enum { TICK_MICROSECONDS = 50000 };

/* No signal tells of a frozen container or a suspended host. A thread's missed ticks do. */
static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static int64_t last_tick;
static int64_t pauses;

static int64_t tick(void)
{
    pthread_mutex_lock(&mutex);
    const int64_t now = clock_uptime_ms();
    pauses += now - last_tick > FRESH_FOR_MS;
    last_tick = now;
    const int64_t so_far = pauses;
    pthread_mutex_unlock(&mutex);
    return so_far;
}

static void *keep_ticking(void *argument)
{
    while (tick() >= 0)
        select(0, NULL, NULL, NULL, &(struct timeval){.tv_usec = TICK_MICROSECONDS});
    return argument;
}

static void start_ticking(void)
{
    pthread_detach(thread_start(keep_ticking, NULL));
}

struct freshness freshness_start(void)
{
    static pthread_once_t started = PTHREAD_ONCE_INIT;

    pthread_once(&started, start_ticking);
    return (struct freshness){.pauses = tick()};
}

void freshness_wait(struct freshness *freshness, int64_t ms)
{
    if (freshness)
        freshness->waited_ms += ms;
}

bool freshness_holds(const struct freshness *freshness, struct error *err)
{
    if (!freshness || (freshness->waited_ms <= FRESH_FOR_MS && tick() == freshness->pauses))
        return true;
    error_format(err, ERROR_TRANSIENT,
                 "the batch waited more than a second after its subjects were confirmed");
    return error_hint(err, "Run when the database is less busy, or raise \"timeout\".");
}
