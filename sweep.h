#pragma once

#include "core/run/run.h"

/* Does the night's work, or a replay, and leaves the result in `run`. False only for a usage
 * error, before anything was touched. */
bool sweep(struct run *run, struct error *err);
