/* What one command works with: the catalog, the ledger and its secret, and the truths. */
#pragma once

#include "core/evidence/diagnostics.h"
#include "core/ports/batch.h"
#include "core/ports/ledger.h"

struct session {
    const struct catalog *catalog;
    struct ledger *ledger;
    struct hasher *hasher;
    bool read_only;
    const char *id; /* 20261225T040000Z-3f9a */
    const char *actor;
    int64_t started;
    struct lease *lease; /* what its writes must hold; NULL if nothing */

    /* The newest entry that it knows; 0 and empty before it has read or written one. */
    int64_t head_seq;
    struct hash_text head;

    struct diagnostics diagnostics;
    struct absence_checker **checkers; /* by kind, opened on demand */
    struct arena arena;                /* for the main thread */
};

/* Opens the ledger, with ACCESS_READ or ACCESS_CREATE, and checks its secret. Contacts no store or
 * truth. The session must not move, and needs session_close() even after a failure. */
bool session_open(struct session *session, const struct catalog *catalog, enum access access,
                  struct error *err);
void session_close(struct session *session);

/* Writes a change that has no entry, under the session's lease. */
bool session_write(struct session *session, struct ledger_change change, struct error *err);

/* The tombstone of a subject. Any thread may call it. */
struct hash session_hash(const struct session *session, const struct subject *subject);

/* The kind's checker, which the session closes. */
struct absence_checker *session_checker(struct session *session, const struct subject_kind *kind);
