#include "base/stop.h"

#include "base/clock.h"

#include <poll.h>
#include <signal.h>
#include <stdatomic.h>

enum { NAP_MS = 50 };

static atomic_bool signalled;
static int64_t deadline_ms = INT64_MAX;

static void note_signal(int number)
{
    (void)number;
    signalled = true;
}

void stop_watch(int64_t time_limit_ms)
{
    /* A second signal of the same kind ends the process at once, which is safe too. */
    struct sigaction action = {.sa_handler = note_signal,
                               .sa_flags = (int)(SA_RESTART | SA_RESETHAND)};

    sigemptyset(&action.sa_mask);
    sigaction(SIGTERM, &action, NULL);
    sigaction(SIGINT, &action, NULL);
    sigaction(SIGHUP, &action, NULL);
    deadline_ms = clock_elapsed_ms() + time_limit_ms;
}

bool stop_check(struct error *err)
{
    if (signalled) {
        error_set(err, ERROR_STOPPED, "stopped by a signal");
        return error_hint(err, "Run again to finish the work.");
    }
    if (clock_elapsed_ms() >= deadline_ms) {
        error_set(err, ERROR_STOPPED, "stopped at the time limit");
        return error_hint(err, "Run again to finish the work, or raise \"time_limit\".");
    }
    return true;
}

bool stop_sleep(int64_t ms, struct error *err)
{
    const int64_t end = clock_elapsed_ms() + ms;

    for (int64_t left = ms; stop_check(err); left = end - clock_elapsed_ms()) {
        if (left <= 0)
            return true;
        poll(NULL, 0, (int)MIN(left, NAP_MS));
    }
    return false;
}
