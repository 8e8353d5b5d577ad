#include "base/turnstile.h"

#include "base/clock.h"
#include "base/stop.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

enum { LOOK_EVERY_MS = 40 };

struct turnstile turnstile_enter(const char *path, int64_t patience_ms)
{
    const int64_t start = clock_elapsed_ms();
    struct turnstile turnstile = {open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC), 0};
    struct error stopped;

    while (turnstile.descriptor >= 0 && flock(turnstile.descriptor, LOCK_EX | LOCK_NB) != 0
           && errno == EWOULDBLOCK && turnstile.waited_ms < patience_ms
           && stop_sleep(LOOK_EVERY_MS, &stopped))
        turnstile.waited_ms = clock_elapsed_ms() - start;
    return turnstile;
}

void turnstile_leave(struct turnstile *turnstile)
{
    if (turnstile->descriptor >= 0)
        close(turnstile->descriptor);
    turnstile->descriptor = -1;
}
