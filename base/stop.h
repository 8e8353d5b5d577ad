/* The request to stop early: SIGTERM, SIGINT, SIGHUP or the time limit. Nothing is interrupted;
 * work looks for it between pages, batches and retries. */
#pragma once

#include "base/error.h"

/* Catches the signals and starts the time limit. Call it before any thread starts. */
void stop_watch(int64_t time_limit_ms);

/* False, with ERROR_STOPPED, once the process should stop. */
bool stop_check(struct error *err);

/* Sleeps, unless the process should stop. */
bool stop_sleep(int64_t ms, struct error *err);
