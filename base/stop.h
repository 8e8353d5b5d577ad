/* The request to stop early: SIGTERM, SIGINT, SIGHUP or the time limit. Nothing is interrupted;
 * work looks for it between pages, batches and retries. */
#pragma once

#include "base/error.h"

/* The kernel drops the signals that process 1 does not catch, as in a container. This makes them
 * end it as they would any other process. Call it first. */
void stop_init(void);

/* Catches the signals and starts the time limit. Call it before any thread starts. */
void stop_watch(int64_t time_limit_ms);

/* False, with ERROR_STOPPED, once the process should stop. */
bool stop_check(struct error *err);

/* Sleeps, unless the process should stop. */
bool stop_sleep(int64_t ms, struct error *err);
