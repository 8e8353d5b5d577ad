/* Taking a sweep's erasure back.
 *
 *     list the copies -> ask the truth -> for each database, a few subjects at a time:
 *         open -> leave out what is others' -> look for conflicts -> put back -> record
 *
 * What is put back follows from what the database holds now, never from a note of progress. So an
 * undo that was killed is finished by the next, and one that has nothing to do changes nothing. */
#pragma once

#include "core/undo/work.h"

/* A store's failure is noted in the session's diagnostics, and the others go on. */
bool undo_perform(struct undo *undo, const struct subject *subjects, size_t count,
                  struct error *err);
void undo_free(struct undo *undo);
