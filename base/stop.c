#include "base/stop.h"

#include "base/clock.h"

#include <poll.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <unistd.h>

enum { NAP_MS = 50, SIGNAL_STATUS = 128 };

static atomic_uint signalled; /* a bit for each signal that has come */
static int64_t deadline_ms = INT64_MAX;

static void end_process(int number)
{
    signal(number, SIG_DFL);
    raise(number);
    _Exit(SIGNAL_STATUS + number);
}

/* A second signal of the same kind ends the process at once, which is safe too. */
static void note_signal(int number)
{
    if (atomic_fetch_or(&signalled, 1U << number) & 1U << number)
        end_process(number);
}

static void catch_signals(void (*handler)(int))
{
    struct sigaction action = {.sa_handler = handler, .sa_flags = SA_RESTART | SA_NODEFER};

    sigemptyset(&action.sa_mask);
    sigaction(SIGTERM, &action, NULL);
    sigaction(SIGINT, &action, NULL);
    sigaction(SIGHUP, &action, NULL);
}

void stop_init(void)
{
    if (getpid() == 1)
        catch_signals(end_process);
}

void stop_watch(int64_t time_limit_ms)
{
    catch_signals(note_signal);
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
