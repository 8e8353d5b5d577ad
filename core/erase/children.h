/* A row is the only way to what it points to in other stores, so it goes only when a fresh look
 * finds none of that left. Its transaction then insists on the very pointers that were looked at.
 */
#pragma once

#include "core/erase/follow.h"

/* After a plan without obstacles: adds an OBSTACLE_CHILDREN for each subject whose children are
 * still there, or in a store that cannot be read. */
bool children_await(struct following *following, struct store *store, struct plan *plan,
                    struct batch_findings *findings, struct error *err);
