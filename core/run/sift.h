/* Where a truth lies in the store's own database, the engine drops the living keys and only counts
 * them. Two rules may need the keys themselves, and then those targets are walked after all. */
#pragma once

#include "core/run/key_queue.h"

/* Sets `sifted` for the targets that it has taken, several at a time. `queues` go by kind. */
void sift_store(struct key_queue *queues, struct store_run *store);

/* Once every key has its answer: sets the kind's `needs_all_keys`, or takes the counts. */
void sift_conclude(struct key_queue *queue);
