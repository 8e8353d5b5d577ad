/* Rows whose parent is already gone. */
#pragma once

#include "core/run/run.h"

/* Part of a store's walk. Counts them where a target asks for that and, where it erases them,
 * leaves their values as the absent keys of the target's own kind. */
bool dangling_find(struct run *run, struct store_run *store, struct error *err);

/* After the walks: names those that are left alone. */
void dangling_warn(struct run *run, const struct store_config *config);
