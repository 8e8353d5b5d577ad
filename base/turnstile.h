/* Lets the processes of one host through one at a time, by an advisory lock on a file that they all
 * read. It only spreads load, so whoever cannot have the lock goes on without it. */
#pragma once

#include <stdint.h>

struct turnstile {
    int descriptor;
    int64_t waited_ms;
};

/* Waits for up to `patience_ms`, or until the process should stop. */
struct turnstile turnstile_enter(const char *path, int64_t patience_ms);

/* It may be called again. */
void turnstile_leave(struct turnstile *turnstile);
