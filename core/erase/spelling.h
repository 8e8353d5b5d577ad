/* Without a walk of its own, a batch looks its keys up in their usual spellings. Only a target in
 * which the last sweep met others, such as padded ones, is walked. */
#pragma once

#include "core/evidence/job_state.h"
#include "core/ports/store.h"

/* Gives the hints by target, in `arena`, with the unusual spellings of these distinct subjects. */
bool spelling_search(const struct job_state *job_state, struct store *store,
                     const struct subject *subjects, size_t count, struct arena *arena,
                     const struct spelling_hints **hints, struct error *err);

/* The same, but only in the targets from which others hang. */
bool spelling_search_parents(const struct job_state *job_state, struct store *store,
                             const struct subject *subjects, size_t count, struct arena *arena,
                             const struct spelling_hints **hints, struct error *err);
