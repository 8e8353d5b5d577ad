/* The right to work alone. A thread renews it, so a long query does not lose it; a stalled or dead
 * process does. Leases nest, and every write of the session checks the one that it took last.
 *
 *     lease_take()    held, until
 *     lease_drop()    or until another process takes it over. Every later write then fails.
 *
 * A lease is taken over when it has expired or its holder is known to be dead. One that ends more
 * than two terms ahead was written under a wrong clock: it goes after a term without renewal. */
#pragma once

#include "core/evidence/evidence.h"

/* Tries for up to `wait_ms`. */
bool lease_take(struct session *session, const char *name, int64_t wait_ms, bool *won,
                struct error *err);

/* Gives up the lease taken last. If that fails, it expires by itself. */
void lease_drop(struct session *session);

/* The name of the lease under which the job's batches of that origin are carried out. */
const char *lease_name(const char *job, enum origin origin, struct arena *arena);

/* Whether the run that wrote an intent still has the lease under which it did. */
bool lease_is_still_held(const struct session *session, const struct entry *intent,
                         const cJSON *body, bool *held, struct error *err);
