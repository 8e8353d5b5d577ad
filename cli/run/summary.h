/* A run's or a replay's result, for people and for scripts. */
#pragma once

#include "cli/command.h"
#include "core/run/run.h"

enum status summary_status(const struct run *run);

/* The caller frees it. It holds no key. */
cJSON *summary_json(const struct run *run);

/* Prints it as the options ask, with the orphans' keys if `show_keys`. */
void summary_print(const struct invocation *call, const struct run *run, bool show_keys);
