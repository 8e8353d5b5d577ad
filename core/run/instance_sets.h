/* Pairs of an instance and one of its targets, as a named set of hashes in the ledger. There may be
 * a hundred thousand, too many for the job's state. Without instances the ledger is not asked. */
#pragma once

#include "core/run/run.h"

typedef bool target_test(const struct run *run, const struct store_run *store,
                         const struct target *target);

bool instance_set_add(const struct run *run, const char *name, target_test *wanted,
                      struct error *err);

/* Calls `mark` for each pair that is in the set. */
bool instance_set_find(const struct run *run, const char *name,
                       void (*mark)(struct target_run *found), struct error *err);
