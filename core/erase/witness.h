/* Counts cannot tell a batch that rolled back from one whose subjects have written as many rows
 * since. Its copy for undo can, and would be destroyed by the wrong answer. */
#pragma once

#include "core/evidence/intent.h"
#include "core/ports/store.h"

/* Sets `committed` if the store has none of a sample of the saved rows as they were, and not all
 * of them edited. Only the ledger can make it fail. */
bool witness_ask(const struct session *session, struct store *store, const struct intent *intent,
                 bool *committed, struct error *err);
