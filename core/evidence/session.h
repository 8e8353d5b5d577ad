/* One command's hold on the ledger. This is the only caller of the ledger port: core/ports/ledger.h
 * says what each call gives. Threads may share the calls that read, and session_write(). */
#pragma once

#include "core/evidence/diagnostics.h"
#include "core/ports/batch.h"
#include "core/ports/ledger.h"

struct session {
    const struct catalog *catalog;
    struct ledger *ledger;
    struct hasher *hasher;
    bool read_only;
    bool needs_secret; /* the ledger cannot make its own */
    bool lost;         /* it stands in the place of one that was lost, and no run is approved yet */
    const char *id;    /* 20261225T040000Z-3f9a */
    const char *actor;
    int64_t started;
    struct lease_terms *lease; /* what its writes must hold; NULL if nothing. See lease.h */

    /* The newest entry that it knows; 0 and empty before it has read or written one. */
    int64_t head_seq;
    struct hash_text head;

    struct diagnostics diagnostics;
    struct arena arena; /* for the main thread */
};

/* Opens the ledger, with ACCESS_READ or ACCESS_CREATE, and checks its secret. Contacts no store or
 * truth. The session must not move, and needs session_close() even after a failure. */
bool session_open(struct session *session, const struct catalog *catalog, enum access access,
                  struct error *err);
void session_close(struct session *session);

/* The tombstone of a subject. Any thread may call it. */
struct hash session_hash(const struct session *session, const struct subject *subject);

/* A key that must be kept, encrypted for the one record of that name. The second gives NULL for a
 * text that was altered, or is another record's. */
const char *session_seal(const struct session *session, const char *record, const char *key,
                         struct arena *arena);
const char *session_unseal(const struct session *session, const char *record, const char *sealed,
                           struct arena *arena);

/* The same for any bytes. The second gives false, or adds them to `out`. */
const char *session_seal_bytes(const struct session *session, const char *record,
                               const struct buffer *bytes, struct arena *arena);
bool session_unseal_bytes(const struct session *session, const char *record, const char *sealed,
                          struct buffer *out);

/* What to tell while the ledger is `lost`, and the fact whose writing ends that. */
extern const char session_lost_reason[];
extern const char session_lost_release[];
extern const struct fact session_loss_accepted;

/* These write under the session's lease, and renew it. A lost lease is ERROR_STOPPED. Only a change
 * with an entry or a request can meet a conflict. */
bool session_try_write(const struct session *session, struct ledger_change change, bool *conflict,
                       struct error *err);
bool session_write(const struct session *session, struct ledger_change change, struct error *err);
bool session_set_fact(const struct session *session, struct fact fact, struct error *err);

/* These two answer in the session's arena. */
bool session_claim(struct session *session, const char *day, const char **state, struct error *err);
bool session_fact(struct session *session, const char *name, const char **value, struct error *err);

bool session_facts(const struct session *session, const char *prefix, struct arena *arena,
                   struct facts *facts, struct error *err);
bool session_entries(const struct session *session, struct entry_filter filter, struct arena *arena,
                     struct entries *entries, struct error *err);
bool session_attached(const struct session *session, int64_t seq, struct arena *arena,
                      struct hashes *hashes, struct error *err);
bool session_tombstones(const struct session *session, struct hashes subjects, const char *store,
                        enum tombstone_state *states, struct error *err);
bool session_set_times(const struct session *session, const char *name, struct hashes subjects,
                       int64_t *since, struct error *err);
bool session_set_size(const struct session *session, const char *name, int64_t *count,
                      struct error *err);

bool session_erasures(const struct session *session, struct hashes subjects, struct arena *arena,
                      struct past_erasures *erasures, struct error *err);
bool session_holds(const struct session *session, struct arena *arena, struct legal_holds *holds,
                   struct error *err);

/* For undo_log.c. */
bool session_copies(const struct session *session, struct copy_filter filter, struct arena *arena,
                    struct undo_copies *copies, struct error *err);
bool session_sealed_tables(const struct session *session, int64_t seq, struct arena *arena,
                           const char **sealed, struct error *err);
bool session_wipe_copies(const struct session *session, struct error *err);

/* Those of the catalog's job, with their keys. */
bool session_requests(const struct session *session, struct request_filter filter,
                      struct arena *arena, struct requests *requests, struct error *err);

/* Both do nothing where the ledger keeps no record of cancellations. */
bool session_note_cancelled(const struct session *session, const struct request *request,
                            struct error *err);
bool session_were_cancelled(const struct session *session, struct requests requests,
                            bool *cancelled, struct error *err);

/* For lease.c. The first two set the lease's end a term from now. */
bool session_acquire(const struct session *session, struct lease_terms lease,
                     const struct lease_terms *abandoned, struct arena *arena,
                     struct lease_terms *found, bool *won, struct error *err);
bool session_renew(const struct session *session, struct lease_terms lease,
                   enum write_result *result, struct error *err);
bool session_release(const struct session *session, struct lease_terms lease, struct error *err);
bool session_lease_holder(const struct session *session, const char *name, struct arena *arena,
                          const char **holder, struct error *err);
