/* Which followed values must be left alone: those that a row which stays also leads to, and those
 * that could lead anywhere. To be erased a value must match exactly; to be spared it need only
 * resemble. */
#pragma once

#include "core/ports/store.h"

/* Asks one parent database, which has planned the same subjects, and spares what its other rows
 * hold. Every follower counts whose values mean the same things. */
bool sharing_spare(struct batch *batch, struct store *parent, struct plan *plan, struct error *err);

/* Sets `any` if other rows of that parent lead into the batch's store at all. */
bool sharing_find_any(const struct batch *batch, struct store *parent, struct plan *plan, bool *any,
                      struct error *err);

/* Whether the follower's store can be given the value. */
bool sharing_is_fit(const struct target *follower, struct span value);

/* Whether the values of two followers of one store mean the same things. */
bool sharing_is_possible(const struct target *a, const struct target *b);

/* Outside stores of names: what resembling values have in common, in `scratch`. */
struct span sharing_fold(struct span value, struct buffer *scratch);
